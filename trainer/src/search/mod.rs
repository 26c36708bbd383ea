//! From data to the best integer model that fits a chip.
//!
//! The search starts from one configuration, makes each of a list of [`changes`] to the best so far,
//! and keeps those that validate better. Its effort is counted from the networks' shapes, not by a
//! clock, so a seed gives the same choice on any machine.

mod changes;
mod effort;
mod feature_datasets;
mod finish;
mod fit;
mod members;
mod resume;
mod search_configs;

use std::num::NonZeroUsize;
use std::path::Path;

use effort::Schedule;
pub use effort::usual_epochs;
use feature_datasets::FeatureDatasets;
pub use feature_datasets::Threshold;
pub use finish::Trained;
pub use fit::Usage;
pub use members::train_member;
use resume::Journal;
pub use resume::{RESUME_FILE, path_for as resume_path_for};
use serde::{Deserialize, Serialize};
use sharpbit_data::{Data, Subset};
use sharpbit_model::code::Counts;
use sharpbit_model::input::fit_ranges;
use sharpbit_model::metrics::Metrics;
use sharpbit_model::signal::Signal;
use sharpbit_model::target::{Budget, Core};
use sharpbit_model::{Result, network};
use sharpbit_runtime::Calibration;
use sharpbit_runtime::ranges::ReadingRange;

use crate::checkpoint::{Checkpoint, pretrained};
use crate::config::Config;
use crate::evaluation::Scores;
use crate::learn::{Device, Objective, Progress, TrainingRun};

/// The inputs that show whether features are flags, and an imported backbone's range.
const SAMPLE: usize = 2048;

/// What a model is chosen by. A ranking one goes by its mean NDCG at 3, 5 and 10.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Select {
    /// Mean accuracy per category, so that rare combinations count as much as common ones.
    #[default]
    Sharpness,
    /// The share of inputs with every label right.
    ExactMatch,
}

impl Select {
    pub fn of(self, metrics: Metrics) -> f64 {
        match self {
            _ if let Some(ranking) = metrics.ranking => ranking.ndcg[1..].iter().sum::<f64>() / 3.0,
            Self::Sharpness => metrics.mean_category_accuracy,
            Self::ExactMatch => metrics.exact_match,
        }
    }
}

#[derive(Clone, Debug)]
pub struct TrainOptions {
    /// A search keeps only its task and its count rule.
    pub config: Config,
    pub search: bool,
    pub epochs: Option<NonZeroUsize>,
    pub select: Select,
    pub core: Core,
    pub budget: Budget,
    pub max_macs: Option<usize>,
    /// For an average inference, with the waits for flash. They are instructions on a core with no cycle model.
    pub max_cycles: Option<usize>,
    pub seed: u64,
    pub device: Device,
    /// Take each member from the file that [`train_member`] wrote.
    pub assemble: bool,
    /// For a stream.
    pub thresholds: Vec<Threshold>,
}

/// A search with no limits.
impl Default for TrainOptions {
    fn default() -> Self {
        Self { search: true, ..Self::of(Config::default()) }
    }
}

impl TrainOptions {
    /// For this configuration, with no search and no limits.
    pub fn of(config: Config) -> Self {
        Self {
            config,
            search: false,
            epochs: None,
            select: Select::default(),
            core: Core::M4,
            budget: Budget::default(),
            max_macs: None,
            max_cycles: None,
            seed: 0,
            device: Device::Cpu,
            assemble: false,
            thresholds: Vec::new(),
        }
    }
}

/// How a configuration did on validation data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// How it differs from the best before it.
    pub change: String,
    pub macs: usize,
    /// There is none for a model that cannot be packed.
    pub usage: Option<Usage>,
    pub scores: Scores,
    calibration: Calibration,
    /// It was the best so far.
    pub kept: bool,
}

/// What is told as it happens.
pub enum Event<'a> {
    /// An interrupted run had finished this many trials and epochs.
    Resumed {
        trials: usize,
        epochs: usize,
    },
    Validating(&'a str),
    Tried(&'a Trial),
    Chosen {
        config: &'a Config,
        macs: usize,
        /// How many will now be trained.
        members: usize,
    },
    Training(Progress),
    FineTuning {
        lost: f64,
    },
    /// The trained model takes this many cycles, which is over the limit, so a narrower one follows.
    Narrowing {
        cycles: usize,
    },
}

pub type EventHandler<'a> = dyn FnMut(Event) + Send + 'a;

pub struct Job<'a> {
    /// The user's data, and any for validation.
    raw: Vec<&'a Data>,
    signal: Option<&'a Signal>,
    ranges: Vec<ReadingRange>,
    /// The same, as the network takes them.
    data: &'a Data,
    valid: Option<&'a Data>,
    options: &'a TrainOptions,
    label_names: Vec<String>,
    /// Of all the data.
    counts: Counts,
    /// Every feature is 0 or 1.
    flags: bool,
    /// Some reading is NaN.
    has_missing: bool,
    /// What the backbone is transferred from.
    pretrained: Option<Checkpoint>,
}

/// Trains a model and writes it to `output`, with its checkpoint. A run that was interrupted goes on.
pub fn train(
    data: &Data,
    valid: Option<&Data>,
    options: &TrainOptions,
    output: &Path,
    on_event: &mut EventHandler,
) -> Result<Trained> {
    let feature_datasets = FeatureDatasets::new(data, valid, options)?;
    let job = Job::new(data, valid, feature_datasets.as_ref(), options)?;
    let (mut journal, first) = (Journal::open(output, &job, on_event), job.first()?);
    let schedule = Schedule::new(&job, &first)?;
    let assembled =
        options.assemble.then(|| job.assembled(&first, &schedule, output)).transpose()?;
    on_event(Event::Validating(&schedule.description));
    let (best, trials) = job.search_configs(first, &schedule, &mut journal, on_event)?;
    job.finish(best, trials, &schedule, assembled, journal, on_event)
}

impl<'a> Job<'a> {
    fn new(
        data: &'a Data,
        valid: Option<&'a Data>,
        feature_datasets: Option<&'a FeatureDatasets>,
        options: &'a TrainOptions,
    ) -> Result<Self> {
        let raw = Vec::from_iter([data].into_iter().chain(valid));
        let signal = feature_datasets.map(|feature_datasets| &feature_datasets.signal);
        let (data, valid) = feature_datasets.map_or((data, valid), |feature_datasets| {
            (&feature_datasets.data, feature_datasets.valid.as_ref())
        });
        let all = effort::all_of(data, options.seed);
        let (counts, sample) = (all.counts(), all.sample(SAMPLE, options.seed));
        let pretrained = options
            .config
            .transfer
            .as_deref()
            .map(|path| pretrained::read(path, &options.config, raw[0], &sample))
            .transpose()?;
        let files =
            Vec::from_iter(raw.iter().filter_map(|data| data.file()).filter(|_| signal.is_none()));
        let ranges = files.first().map_or_default(|file| {
            fit_ranges(file.layout, files.iter().map(|file| file.get_readings()))
        });
        Ok(Self {
            raw,
            ranges,
            signal,
            data,
            valid,
            options,
            label_names: data.label_names(),
            counts,
            flags: sample.are_flags(),
            has_missing: sample.layout.numbers(&sample.raw).any(f64::is_nan),
            pretrained,
        })
    }

    /// Hashes of the data, and of any backbone.
    fn sources(&self) -> [String; 2] {
        let data = self.raw.iter().map(|data| format!("{:016x}", data.fingerprint()));
        [
            data.collect(),
            self.pretrained
                .iter()
                .map(|pretrained| {
                    network::fingerprint(&pretrained.float.parameters)
                        + &format!("{:?}", pretrained.float.input)
                })
                .collect(),
        ]
    }
}

impl Job<'_> {
    fn objective(&self, config: &Config, counts: Counts) -> Result<Objective> {
        Objective::new(config, &self.label_names, counts)
    }

    fn training_run<'a>(
        &'a self,
        config: &'a Config,
        objective: &'a Objective,
        data: &'a Subset,
        epochs: usize,
    ) -> TrainingRun<'a> {
        TrainingRun {
            config,
            objective,
            data,
            pretrained: self.pretrained.as_ref().map(|pretrained| &pretrained.float),
            epochs,
            seed: self.options.seed,
            device: self.options.device,
        }
    }
}
