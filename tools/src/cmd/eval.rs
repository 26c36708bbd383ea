//! `sharpbit eval`

use std::num::NonZeroUsize;

use anyhow::Result;
use sharpbit::evaluate::{
    Details, EvaluateOptions, EventRates, Ndcg, StreamResult, evaluate_model, list_order_metrics,
};
use sharpbit::log;
use sharpbit_model::code::Coding;
use sharpbit_model::metrics::Metrics;
use sharpbit_trainer::checkpoint;
use sharpbit_trainer::evaluation::Scores;

use super::{Outcome, Trial, category, table};

/// The rows of each table. JSON has them all.
const WORST: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trial: Trial,
    /// How many inputs to score [default: all rows, or 10,000 scenes]
    #[arg(long)]
    count: Option<NonZeroUsize>,
    /// The definition for a ranking model
    #[arg(long, value_enum, default_value = "usual")]
    ndcg: Ndcg,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (model, data) = args.trial.open(true)?;
    let checkpoint = checkpoint::read(&checkpoint::path_for(&args.trial.model), &model);
    let float = checkpoint
        .inspect_err(|error| {
            if model.training.is_some() {
                log!("No float figures: {error}")
            }
        })
        .ok()
        .map(|checkpoint| checkpoint.float.fold());
    let options = EvaluateOptions {
        count: args.count.map(usize::from),
        seed: args.trial.seed,
        ndcg: args.ndcg,
    };
    let evaluation = evaluate_model(&model, float.as_ref(), &data, options)?;
    let scores = evaluation.figures.scores;
    let mut lines = vec![
        format!("On {} inputs:", scores.integer.inputs),
        format_scores(scores, &model.coding, args.ndcg),
    ];
    lines.extend(evaluation.details.iter().flat_map(|details| describe_details(details, scores)));
    Outcome::new(lines.join("\n"), evaluation)
}

fn format_optional(value: Option<f64>, digit_count: usize) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.digit_count$}"))
}

fn describe_details(details: &Details, scores: Scores) -> Vec<String> {
    let label_rows = details.per_label.iter().take(WORST).map(|result| {
        let [true_count, misses, false_alarms] =
            [result.hits + result.misses, result.misses, result.false_alarms]
                .map(|count| count.to_string());
        [result.label.clone(), true_count, misses, false_alarms, format_optional(result.f1, 4)]
    });
    let category_rows = details.per_category.iter().take(WORST).map(|result| {
        let [inputs, right] = [result.inputs, result.right].map(|count| count.to_string());
        [category(&result.labels), inputs, right, format!("{:.4}", result.accuracy)]
    });
    let format_heading = |name: &str, len: usize| match len {
        ..=WORST => format!("\n{name}, worst first:"),
        _ => format!("\n{name}, the worst {WORST} of {len} (--json has all):"),
    };
    let mut lines = vec![
        format!(
            "\nMean log-likelihood: {}. Confidence is off accuracy by {:.4} on average.",
            format_optional(scores.log_likelihood, 4),
            details.calibration_error
        ),
        format_heading("Labels", details.per_label.len()),
        table(["label", "true", "missed", "false alarms", "F1"], 1, label_rows),
        format_heading("Categories", details.per_category.len()),
        table(["category", "inputs", "right", "accuracy"], 1, category_rows),
    ];
    lines.extend(details.unfamiliar.map(|share| {
        format!("\nUnfamiliar: {share:.4} of the inputs. They are scored like the others.")
    }));
    lines.extend(details.stream.as_ref().map(describe_stream));
    lines
}

fn describe_stream(stream: &StreamResult) -> String {
    let format_row = |label: &str, rates: &EventRates| {
        [
            label.to_owned(),
            rates.counts.events.to_string(),
            rates.counts.missed.to_string(),
            format_optional(rates.missed_per_hour, 1),
            rates.counts.false_alarms.to_string(),
            format_optional(rates.false_alarms_per_hour, 1),
        ]
    };
    let label_rows =
        stream.per_label.iter().take(WORST).map(|(label, rates)| format_row(label, rates));
    let rows = [format_row("(all)", &stream.total)].into_iter().chain(label_rows);
    let length = stream.hours.map_or(format!("{} samples", stream.sample_count), |hours| {
        format!("{:.1} minutes", 60.0 * hours)
    });
    format!(
        "\nStreamed through {} long recordings, {length} in all:\n{}",
        stream.recording_count,
        table(["label", "events", "missed", "an hour", "false alarms", "an hour"], 1, rows)
    )
}

pub(super) fn format_scores(
    Scores { integer, float, .. }: Scores,
    coding: &Coding,
    ndcg: Ndcg,
) -> String {
    let figures = |metrics: Metrics| {
        let named = coding
            .task
            .list_metrics(coding, metrics)
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value));
        let keyed = list_order_metrics(metrics, ndcg).into_iter();
        Vec::from_iter(named.chain(keyed.map(|(key, value)| (key.replace('_', " "), value))))
    };
    let floats = float.map_or_default(figures);
    let row = |(index, (name, value)): (usize, (String, f64))| {
        [
            name,
            floats.get(index).map_or("-".to_owned(), |float| format!("{:.4}", float.1)),
            format!("{value:.4}"),
        ]
    };
    table(["", "float", "integer"], 1, figures(integer).into_iter().enumerate().map(row))
}
