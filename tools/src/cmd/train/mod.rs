//! `sharpbit train`

mod reporter;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use reporter::ProgressReporter;
use serde_json::json;
use sharpbit::audit::design_options::label_and_value;
use sharpbit::evaluate::{Figures, Ndcg};
use sharpbit::log;
use sharpbit::train::{check_outputs, train_model};
use sharpbit_data::Data;
use sharpbit_model::code::Task;
use sharpbit_model::target::Chip;
use sharpbit_trainer::checkpoint::{
    CHECKPOINT_FILE, {self},
};
use sharpbit_trainer::learn::Device;
use sharpbit_trainer::search::{
    Select, Threshold, TrainOptions, Trained, Trial, Usage, {self},
};

use super::data::{
    Detail, TaskOptions, TrainingData, {self},
};
use super::{Outcome, Target, eval};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: TrainingData,
    #[arg(short, long, value_name = "MODEL.sbit")]
    output: PathBuf,
    #[command(flatten)]
    task: TaskOptions,
    /// What to choose the model by
    #[arg(long, value_enum, default_value = "sharpness")]
    select: Select,
    /// Data to validate on [default: parts of DATA, held out]
    #[arg(long, value_name = "DATA")]
    valid: Option<String>,
    /// Passes over the data. A generator's epoch is 50,000 scenes
    #[arg(long)]
    epochs: Option<NonZeroUsize>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The chances at which a stream turns every label, or this one, on and off [default: 0.8,0.4]
    #[arg(long, value_name = "[LABEL=]ON,OFF", value_parser = threshold)]
    threshold: Vec<Threshold>,
    /// Train only this member of the ensemble, from 1, and write it beside the model
    #[arg(long, value_name = "I", requires = "config", conflicts_with = "assemble")]
    member: Option<usize>,
    /// Make the model from the members that --member wrote
    #[arg(long, requires = "config")]
    assemble: bool,
    /// What to train on
    #[arg(long, value_enum, default_value = "cpu")]
    device: Device,
    #[command(flatten)]
    target: Target,
    /// The most multiply-adds for one input
    #[arg(long)]
    max_macs: Option<usize>,
    /// The most cycles for an average inference, with the waits for flash. On m55 and rv32 they are instructions
    #[arg(long)]
    max_cycles: Option<usize>,
    /// The same as a time at the chip's clock, such as 20ms or 500us
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with = "max_cycles")]
    max_latency: Option<Duration>,
}

impl Args {
    fn get_max_cycles(&self) -> Result<Option<usize>> {
        let Some(latency) = self.max_latency else { return Ok(self.max_cycles) };
        let core = self.target.core();
        let Some(chip) = self.target.budget().get_chip(core) else {
            return Err(sharpbit_model::error!(
                Options,
                [MaxCycles],
                "{core} has no cycle model to convert a latency with. Limit its instructions"
            )
            .into());
        };
        Ok(Some((latency.as_secs_f64() * 1e6 * f64::from(chip.megahertz)).round() as usize))
    }
}

fn describe_usage(usage: Usage, train_options: &TrainOptions) -> String {
    let (Usage { cycles, flash_bytes, ram_bytes }, core) = (usage, train_options.core);
    let time = match train_options.budget.get_chip(core) {
        Some(Chip { name, megahertz, .. }) => format!(
            "{cycles} cycles, or {:.3} ms on an {name} at {megahertz} MHz",
            cycles as f64 / (1e3 * f64::from(megahertz))
        ),
        None => format!("{cycles} instructions"),
    };
    format!(
        "Estimated for {core}: {time}. At most {flash_bytes} bytes of flash and {ram_bytes} of RAM.\n"
    )
}

fn threshold(text: &str) -> Result<Threshold, &'static str> {
    let (label, chances) = label_and_value(text);
    let (on, off) = chances.split_once(',').unwrap_or((chances, chances));
    let chances = on
        .trim()
        .parse()
        .ok()
        .zip(off.trim().parse().ok())
        .filter(|&(on, off)| 0.0 < off && off <= on && on < 1.0);
    chances
        .map(|chances| (label, chances.into()))
        .ok_or("give two chances between 0 and 1, the higher first, such as 0.8,0.4")
}

pub fn run(args: Args) -> Result<Outcome> {
    args.device.check()?;
    let mut train_options = TrainOptions {
        epochs: args.epochs,
        select: args.select,
        max_macs: args.max_macs,
        max_cycles: args.get_max_cycles()?,
        seed: args.seed,
        device: args.device,
        assemble: args.assemble,
        thresholds: args.threshold.clone(),
        ..args.task.create_train_options(args.target)?
    };
    check_outputs(&args.output, &train_options.config)?;
    let training_set = args.task.open_data(&args.data, &mut train_options)?;
    let data = &training_set.data;
    log!("{}", data::describe_data(data, Detail::Brief));
    if train_options.config.task == Task::Labels
        && training_set.reading.label_kind.is_none()
        && could_be_classes(data)
    {
        log!(
            "Each input has just one label. If two can never be true at once, give --task classes: an audit then counts classes, not combinations."
        );
    }
    let valid = args.valid.as_ref().map(|name| training_set.open_matching(name)).transpose()?;
    valid.iter().for_each(data::print_notes);

    if let Some(number) = args.member {
        CHECKPOINT_FILE.check_writable(&checkpoint::member::path_for(&args.output, number))?;
        let mut reporter = ProgressReporter::new(&train_options);
        let path = search::train_member(
            data,
            valid.as_ref(),
            &train_options,
            number,
            &args.output,
            &mut |event| reporter.on_event(event),
        )?;
        let text = format!(
            "Wrote {}. When every member is there, run this with --assemble in place of --member",
            path.display()
        );
        return Outcome::new(text, json!({ "member": number, "path": path }));
    }
    let Trained { model, config, trials, usage, scores, is_cross_validated, fine_tuned, .. } =
        train(data, valid.as_ref(), &train_options, &args.output)?;
    let heading = match (is_cross_validated, trials.len()) {
        (true, _) => format!(
            "Over {} inputs, each answered by the fold that had not seen it",
            scores.integer.inputs
        ),
        (false, _) => format!("On {} validation inputs", scores.integer.inputs),
    };
    let caveat = if trials.len() > 1 {
        "The best of several trials is a little flattered. Use `eval` on test data.\n"
    } else {
        ""
    };
    let is_trivial = scores.integer.is_no_better_than_constant;
    let warning = if is_trivial {
        "On these inputs the model is no better than always giving the commonest answer, beyond chance. The features may not tell the labels apart, or the rows may be too few.\n"
    } else {
        ""
    };
    let text = format!(
        "{heading}:\n{}\n{caveat}{warning}\n{}Wrote {} and {}",
        eval::format_scores(scores, &model.coding, Ndcg::Usual),
        usage.map_or_default(|usage| describe_usage(usage, &train_options)),
        args.output.display(),
        checkpoint::path_for(&args.output).display()
    );
    let mut json = serde_json::to_value(Figures { scores, ndcg: Ndcg::Usual })?;
    let trial = |trial: &Trial| {
        let metrics = trial.scores.integer;
        json!({ "change": trial.change, "macs": trial.macs, "usage": trial.usage, "exact_match": metrics.exact_match, "mean_category_accuracy": metrics.mean_category_accuracy, "kept": trial.kept })
    };
    (json["macs"], json["config"], json["fine_tuned"]) =
        (json!(model.macs()), json!(config), json!(fine_tuned));
    (json["usage"], json["no_better_than_constant"]) = (json!(usage), json!(is_trivial));
    json["trials"] = trials.iter().map(trial).collect();
    Outcome::new(text, json)
}

fn could_be_classes(data: &Data) -> bool {
    data.file().is_some_and(|file| {
        !file.columns.has_classes
            && (0..file.len())
                .filter_map(|index| file.true_labels(index))
                .all(|true_labels| true_labels.iter().count() == 1)
    })
}

/// Trains and writes a model, and tells the user how it goes.
pub(super) fn train(
    data: &Data,
    valid: Option<&Data>,
    train_options: &TrainOptions,
    output: &Path,
) -> sharpbit::Result<Trained> {
    let mut reporter = ProgressReporter::new(train_options);
    train_model(data, valid, train_options, output, |event| reporter.on_event(event))
}
