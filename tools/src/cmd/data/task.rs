//! The options that say what a model answers, and what the data implies where they do not.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use sharpbit::train::{TrainOptions, TrainingSet};
use sharpbit_data::read::{LabelKind, Options};
use sharpbit_model::code::Task;
use sharpbit_trainer::config::{Config, CountRule};

use super::TrainingData;
use crate::cmd::Target;

#[derive(clap::Args)]
pub struct TaskOptions {
    /// What the model answers [default: classes if the data names one for each input, or else labels]
    #[arg(long, value_parser = list_tasks())]
    task: Option<String>,
    /// How many classes a top-k model names [default: 3]
    #[arg(long)]
    k: Option<NonZeroUsize>,
    /// A rule for how many labels are true at once, such as 1-4. It makes an n-choose-k model
    #[arg(long, value_name = "LEAST-MOST", value_parser = parse_count_rule)]
    true_labels: Option<[usize; 2]>,
    /// Train this network and code, instead of choosing them
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
}

/// Short for top-k with a k of 1.
const CLASSES: &str = "classes";

fn list_tasks() -> PossibleValuesParser {
    let tasks =
        Task::ALL.iter().map(|task| PossibleValue::new(task.get_name()).help(task.get_summary()));
    PossibleValuesParser::new(tasks.chain([PossibleValue::new(CLASSES).help("The one true class")]))
}

fn parse_count_rule(text: &str) -> Result<[usize; 2], &'static str> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let rule = least.parse().ok().zip(most.parse().ok()).filter(|(least, most)| least <= most);
    rule.map(Into::into).ok_or("give a number, or the least and the most, such as 1-4")
}

impl TaskOptions {
    fn get_task(&self) -> Option<Task> {
        Task::ALL.iter().copied().find(|task| Some(task.get_name()) == self.task.as_deref())
    }

    fn read_config(&self) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let is_classes = self.task.as_deref() == Some(CLASSES);
        config.task = self.get_task().or(is_classes.then_some(Task::TopK)).unwrap_or(config.task);
        ensure!(
            self.k.is_none() || config.task == Task::TopK && !is_classes,
            "--k belongs to --task top-k"
        );
        config.k = is_classes.then_some(NonZeroUsize::MIN).or(self.k).or(config.k);
        let create_rule = |[least, most]: [usize; 2]| CountRule {
            least,
            most: Some(most),
            ..config.count.unwrap_or_default()
        };
        config.count = self.true_labels.map(create_rule).or(config.count);
        Ok(config)
    }

    /// Returns the options for `target`, with the default for all that only `train` takes.
    pub fn create_train_options(&self, target: Target) -> Result<TrainOptions> {
        let (search, core, budget) = (self.config.is_none(), target.core(), target.budget());
        Ok(TrainOptions { search, core, budget, ..TrainOptions::of(self.read_config()?) })
    }

    pub fn open_data(
        &self,
        source: &TrainingData,
        train_options: &mut TrainOptions,
    ) -> sharpbit::Result<TrainingSet> {
        let label_kind = (self.get_task() == Some(Task::Labels)).then_some(LabelKind::Labels);
        TrainingSet::open(
            &source.names,
            Options { label_kind, ..source.get_options() },
            train_options,
        )
    }
}
