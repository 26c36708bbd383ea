//! `sharpbit bound`

use anyhow::{Result, bail, ensure};
use rust_decimal::Decimal;
use serde_json::json;
use sharpbit::audit::bounds::{census_bound, fixed_margin_confidence, float, sampled_bound, tail};
use sharpbit::audit::design_options::{count, share, threshold};

use super::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// A category counts if it is answered right at least this often
    #[arg(long, value_parser = share)]
    alpha: Decimal,
    /// Categories tested
    #[arg(long, value_parser = count())]
    categories: u64,
    /// Inputs of each
    #[arg(long, value_parser = count())]
    instances: u64,
    /// Fixed margin: a category passes with a share of alpha + eps1 right
    #[arg(long, value_parser = share, conflicts_with_all = ["threshold", "passed", "confidence", "census"])]
    eps1: Option<Decimal>,
    /// Fixed margin: what the claim takes off the share that passed
    #[arg(long, value_parser = share, requires = "eps1")]
    eps2: Option<Decimal>,
    /// Exact: the right answers that a category needs
    #[arg(long, value_parser = count())]
    threshold: Option<u64>,
    /// Exact: the categories that passed
    #[arg(long)]
    passed: Option<u64>,
    /// Exact: how sure the bound must be
    #[arg(long, value_parser = share, default_value = "0.95")]
    confidence: Decimal,
    /// Exact: each category was tested once, not drawn at random
    #[arg(long)]
    census: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Args { alpha, categories, instances, .. } = args;
    let (threshold, eps2, passed) = match args {
        Args { eps1: Some(eps1), eps2: Some(eps2), .. } => {
            (threshold(alpha, eps1, instances)?, Some(eps2), 0)
        }
        Args { threshold: Some(threshold), passed: Some(passed), .. } => (threshold, None, passed),
        _ => bail!(
            "give --eps1 and --eps2 for the fixed margin, or --threshold and --passed for an exact bound"
        ),
    };
    ensure!(threshold <= instances, "--threshold cannot be more than --instances");
    ensure!(passed <= categories, "--passed cannot be more than --categories");
    let false_pass = tail(float(alpha), instances, threshold);
    let confidence = eps2.map_or(float(args.confidence), |eps2| {
        fixed_margin_confidence(false_pass, categories, eps2)
    });
    let mut json =
        json!({ "threshold": threshold, "false_pass": false_pass, "confidence": confidence });
    if args.census {
        json["accurate_at_least"] = json!(census_bound(false_pass, categories, passed, confidence));
    } else if eps2.is_none() {
        json["lower_bound"] = json!(sampled_bound(false_pass, categories, passed, confidence));
    }
    let lines = json
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{}: {value}\n", key.replace('_', " ")));
    Outcome::new(lines.collect(), json)
}
