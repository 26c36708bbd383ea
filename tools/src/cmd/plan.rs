//! `sharpbit plan`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rust_decimal::Decimal;
use serde_json::json;
use sharpbit::audit::bounds::{first_where, float};
use sharpbit::audit::classifier::USUAL_ACCURACY;
use sharpbit::audit::design::Design;
use sharpbit::audit::design_options::{DesignOptions, Method, share};
use sharpbit::audit::planner::LIKELY;
use sharpbit::audit::shares::{bound_accuracy, sum_shares};
use sharpbit::audit::terms::{Terms, check_auditable};
use sharpbit::audit::{AuditConfig, AuditRequest, percent_down};
use sharpbit::evaluate::{open_test_data, read_labelled_model};
use sharpbit::link::serial::DEFAULT_BAUD;
use sharpbit_data::Data;
use sharpbit_data::read::Options;
use sharpbit_model::Model;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::link::{MAX_PIECE, compress};

use super::Outcome;
use super::data::{Reading, print_notes};

/// Without a model.
const INPUT_BYTES: usize = 400;
const OUTPUTS: usize = 10;
/// About what a request and its reply take beside their input and scores, and what a score takes.
const FRAMING: usize = 28;
const SCORE_BYTES: usize = 3;
const MAX_INFERENCES: u64 = 1 << 24;

#[derive(clap::Args)]
pub struct Args {
    /// A .sbit file, for its accuracy on validation data and its sizes
    model: Option<PathBuf>,
    /// A generator, for how well its inputs compress, or a test file, for what a census of it can show
    data: Option<String>,
    /// The share of all label combinations that the claim should reach
    #[arg(long, value_parser = share, value_name = "SHARE", visible_alias = "claim", conflicts_with_all = ["budget", "categories"])]
    require: Option<Decimal>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    terms: Terms,
    #[arg(long, default_value_t = DEFAULT_BAUD, value_parser = clap::value_parser!(u32).range(1..))]
    baud: u32,
    /// The size of one input on the link [default: measured on DATA, the model's, or 400]
    #[arg(long, value_name = "BYTES")]
    input_bytes: Option<u32>,
    /// The device's time for one inference
    #[arg(long, default_value_t = 0, value_name = "MS")]
    latency: u32,
}

pub fn run(args: Args) -> Result<Outcome> {
    let model = args.model.as_deref().map(read_labelled_model).transpose()?;
    model.iter().try_for_each(check_auditable)?;
    let reading = Options { within: args.terms.within.clone(), ..args.reading.options() };
    let open = |(name, model): (&String, &Model)| open_test_data(model, name, reading, true);
    let data = args.data.as_ref().zip(model.as_ref()).map(open).transpose()?;
    data.iter().for_each(print_notes);
    let mut design_options = args.terms.design_options;
    let accuracy = model.as_ref().and_then(Model::validated_accuracy).unwrap_or(USUAL_ACCURACY);

    let mut accuracy_bound = None;
    let (design, bound, sentence) = match (&args.model, &model, &data) {
        (Some(path), Some(model), Some(data))
            if data.file().is_some() || design_options.method == Some(Method::Census) =>
        {
            let request = AuditRequest { terms: args.terms.clone(), ..AuditRequest::default() };
            let audit_config = AuditConfig::for_models(
                &request,
                &[(path, model)],
                data,
                args.data.as_deref().unwrap_or_default(),
            )?;
            let [with_repeats, design] = audit_config.get_designs();
            let (scope, inferences, design) =
                (audit_config.scope(), with_repeats.inferences, design.clone());
            let perfect = Vec::from_iter(design.rules.iter().map(|rule| {
                let inputs = rule.most_inputs() as usize;
                AccuracyCount { right: inputs, inputs }
            }));
            let accuracy = bound_accuracy(sum_shares(&perfect), 1.0 - design.confidence);
            accuracy_bound = data.file().map(|_| accuracy);
            let sentence = format!(
                "A category needs {} independent inputs to be judged on its own. If every answer is right, {}the share of categories is at least",
                design.inputs_needed,
                accuracy_bound.map_or_default(|bound| format!(
                    "the proven accuracy is {}, and ",
                    percent_down(bound)
                ))
            );
            let bound = design.lower_bound(&perfect, scope);
            (Design { inferences, ..design }, bound, sentence)
        }
        _ => {
            ensure!(
                design_options.method() == Method::Sequential,
                "a plan is for the sequential method, or for a census of DATA. `sharpbit bound` has the others' arithmetic"
            );
            if let Some(expected) = args.require {
                design_options.budget =
                    Some(least_budget(design_options, accuracy, float(expected))?);
            }
            let design = Design::sampled(design_options, accuracy)?;
            let accuracy = percent_down(design_options.accuracy.map_or(accuracy, float));
            let bound = design.likely_bound.unwrap_or(0.0);
            (
                design,
                bound,
                format!(
                    "If {accuracy} of answers are right, {} of such audits claim at least",
                    percent_down(LIKELY)
                ),
            )
        }
    };

    let input_bytes = match (args.input_bytes, &data, &model) {
        (Some(given), ..) => given as usize,
        (_, Some(data), _) => packed_bytes(data),
        (_, _, model) => model.as_ref().map_or(INPUT_BYTES, |model| model.input.layout.bytes()),
    };
    let bytes = input_bytes
        + FRAMING * input_bytes.div_ceil(MAX_PIECE)
        + SCORE_BYTES * model.map_or(OUTPUTS, |model| model.coding.outputs());
    let minutes = design.inferences as f64
        * (10.0 * bytes as f64 / f64::from(args.baud) + f64::from(args.latency) / 1e3)
        / 60.0;
    let mut lines = vec![
        format!("{} categories take about {} inferences.", design.judged(), design.inferences),
        format!(
            "{sentence} {}, at α = {} and {} confidence.",
            percent_down(bound),
            design.alpha,
            percent_down(design.confidence)
        ),
        format!(
            "That is {minutes:.1} minutes, with {bytes} bytes an inference at {} baud and {} ms on the device (--latency).",
            args.baud, args.latency
        ),
    ];
    lines.extend(design.budget.map(|budget| {
        format!("Audit with --budget {budget}, and the same --alpha, --confidence and --accuracy.")
    }));
    let json = json!({
        "lower_bound": bound, "accuracy_lower_bound": accuracy_bound,
        "method": design.method, "alpha": design.alpha, "confidence": design.confidence,
        "categories": design.judged(), "inferences": design.inferences, "budget": design.budget,
        "false_pass": design.false_pass, "bytes_per_inference": bytes, "minutes": minutes,
    });
    Outcome::new(lines.join("\n"), json)
}

fn least_budget(design_options: DesignOptions, accuracy: f64, expected: f64) -> Result<u64> {
    let planner = design_options.planner(accuracy);
    let candidates = planner.candidates();
    let reaches = |budget: u64| {
        planner.for_budget(&candidates, budget).is_some_and(|plan| plan.likely_bound >= expected)
    };
    let enough = (0..=MAX_INFERENCES.ilog2()).map(|bits| 1 << bits).find(|&budget| reaches(budget));
    let enough = enough.context("a model of that accuracy is not likely to support this claim, however long the audit. Lower --require or --alpha, or improve the model")?;
    Ok(first_where(enough, reaches))
}

/// The mean size of an input once it is compressed.
fn packed_bytes(data: &Data) -> usize {
    let (rows, mut total) = (data.part(None, 200, 0).sample(200, 0), 0);
    for mut raw in rows.inputs() {
        while !raw.is_empty() {
            let (piece, taken) = compress::pack(raw);
            (total, raw) = (total + piece.len(), &raw[taken..]);
        }
    }
    total.div_ceil(rows.len())
}
