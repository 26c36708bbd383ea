//! `sharpbit generate`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use sharpbit_data::read::Options;
use sharpbit_data::read::limits::MAX_VALUES;
use sharpbit_data::scenes::Split;
use sharpbit_data::{Data, Generator, write};

use super::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// multi-digit:DIR or few-digit:DIR, where DIR holds MNIST's four IDX files or is `built-in`
    source: String,
    /// Which images the scenes are built from
    #[arg(long, value_enum)]
    split: Split,
    #[arg(long)]
    count: NonZeroUsize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(short, long, value_name = "FILE.npz")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Data::Scenes(generator @ Generator::Digits(_)) =
        Data::open(std::slice::from_ref(&args.source), args.split, &Options::default(), None)?
    else {
        bail!("{} gives no digit scenes. Name a generator such as multi-digit:DIR", args.source);
    };
    let most = MAX_VALUES as usize / generator.layout().bytes();
    ensure!(args.count.get() <= most, "a file holds at most {most} of these scenes. Lower --count");
    write::write_scenes(&args.output, &generator, args.seed, args.count.get())?;
    Outcome::new(
        format!("Wrote {} scenes to {}", args.count, args.output.display()),
        json!({ "count": args.count }),
    )
}
