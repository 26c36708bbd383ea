//! `sharpbit check`

use anyhow::Result;

use super::data::{Detail, TaskOptions, TrainingData, describe_data, describe_json};
use super::{Outcome, Target};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: TrainingData,
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut train_options = args.task.create_train_options(args.target)?;
    let data = args.task.open_data(&args.data, &mut train_options)?.data;
    Outcome::new(describe_data(&data, Detail::Full), describe_json(&data, &train_options.config))
}
