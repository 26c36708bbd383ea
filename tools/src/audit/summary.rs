//! The sentence that an audit opens with, and the inputs that would strengthen it.

use std::path::Path;

use sharpbit_data::Grouping;
use sharpbit_model::metrics::AccuracyCount;

use super::bounds::{first_where, sampled_bound};
use super::design_options::Method;
use super::findings::{Audit, Trial};
use super::shares::bound_accuracy;
use super::words::{category, describe_within, percent_down};
use super::{AuditConfig, AuditTarget};
use crate::output::first_of;

/// A bound this far below its measured rate is weak.
const WEAK_GAP: f64 = 0.05;
/// The advice looks at most this many times beyond the present number of inputs.
const MAX_GROWTH: u64 = 64;

fn describe_target(tested: &AuditTarget) -> String {
    match tested {
        AuditTarget::Serial(port) if tested.is_hardware() => format!("on the hardware at {port}"),
        AuditTarget::Serial(port) => format!("on an emulator or a bridge at {port}"),
        AuditTarget::Emulator(board) | AuditTarget::Firmware { board, .. } => {
            format!("on an emulated {board}, not on hardware,")
        }
        AuditTarget::Simulated => "on a desktop computer, not on hardware,".to_owned(),
        AuditTarget::Predictions(_) => "by its saved answers, not on a device,".to_owned(),
    }
}

/// Returns what was tested, on which inputs, what is proven and what is not.
pub fn summarize(audit: &Audit, config: &AuditConfig) -> String {
    let (target, confidence) = (describe_target(&audit.tested), percent_down(audit.confidence));
    if let Some(count @ 1..) = audit.mismatches {
        return format!(
            "Tested {target} with {} inputs, the firmware computed other results than its model on {count}, so this audit proves nothing that a release can rely on.",
            audit.inferences
        );
    } else if config.inputs.get_selection().is_none() && audit.lower_bound == 0.0 {
        return format!(
            "Tested {target} with {} generated inputs, the model is not proven to recognise any category at least {} of the time.",
            audit.inferences,
            percent_down(audit.alpha)
        );
    } else if config.inputs.get_selection().is_none() {
        return format!(
            "Tested {target} with {} generated inputs, it is proven with {confidence} confidence that {}, but nothing is proven about inputs that the generator does not make.",
            audit.inferences,
            audit.describe_count()
        );
    }
    let name = Path::new(&config.data_name).file_name().unwrap_or_default().display();
    let (success, category) = match audit.k {
        None if audit.per_label.len() == 1 => ("give the right answer".to_owned(), "rare cases"),
        None => ("get every label right".to_owned(), "each combination of labels"),
        Some(1) => ("name the right class".to_owned(), "each class"),
        Some(k) => (format!("have the right class among its top {k}"), "each class"),
    };
    let mut origin = describe_within(config).map_or_default(|values| format!(" from {values}"));
    match config
        .inputs
        .get_selection()
        .map(|selection| (&selection.file.columns.group, selection.grouping))
    {
        Some((Some(column), _)) => origin += &format!(", counting each {column:?} equally"),
        Some((None, Grouping::Stretches)) => origin += ", counting each stretch of the log equally",
        _ => {}
    }
    let bound = audit.headline.accuracy_lower_bound;
    let proof = match bound < 0.001 {
        true => format!(
            "is not proven to {success} for any share of new inputs{origin}, and nothing is proven"
        ),
        false => format!(
            "is proven, with {confidence} confidence, to {success} for at least {} of new inputs that are collected the same way{origin}, but that average proves nothing",
            percent_down(bound)
        ),
    };
    format!(
        "Tested {target} with {} inputs from {name}, the model {proof} about {category} or about other conditions.",
        audit.headline.accuracy_sample.inputs
    )
}

/// Returns a plural noun phrase for a file's independent inputs.
fn describe_unit(config: &AuditConfig) -> Option<String> {
    let selection = config.inputs.get_selection()?;
    Some(match (&selection.file.columns.group, selection.grouping) {
        (Some(column), _) => format!("inputs, each with a new {column:?},"),
        (None, Grouping::Groups) => "recordings".to_owned(),
        (None, Grouping::Stretches) => "stretches of the log".to_owned(),
        (None, Grouping::None) => "independent inputs".to_owned(),
    })
}

/// Returns the least count, and its bound, at which a weak bound on the rate of `sample` is half as far from `limit`.
fn halve_gap(
    sample: AccuracyCount,
    limit: f64,
    bound: impl Fn(AccuracyCount) -> f64,
) -> Option<(usize, f64)> {
    let scale = |inputs: u64| {
        let inputs = inputs as usize;
        bound(AccuracyCount { right: inputs * sample.right / sample.inputs, inputs })
    };
    let (gap, end) = (limit - bound(sample), MAX_GROWTH * sample.inputs as u64);
    let count = first_where(end, |inputs| scale(inputs) >= limit - gap / 2.0);
    (gap > WEAK_GAP && (sample.inputs as u64..end).contains(&count))
        .then(|| (count as usize, scale(count)))
}

/// In a sentence, "(none)" would read as an empty list.
fn describe_category(labels: &[String]) -> String {
    if labels.is_empty() { "(all labels false)".to_owned() } else { category(labels) }
}

/// Returns how many more inputs of which kind would strengthen each weak bound.
pub fn list_advice(audit: &Audit, config: &AuditConfig) -> Vec<String> {
    let get_rate = |share: AccuracyCount| share.right as f64 / share.inputs as f64;
    let mut lines = Vec::new();
    if let Some(unit) = describe_unit(config) {
        let sample = audit.headline.accuracy_sample;
        let bound = |share: AccuracyCount| bound_accuracy(share, 1.0 - audit.confidence);
        lines.extend(halve_gap(sample, get_rate(sample), bound).map(|(count, bound)| {
            format!(
                "About {} more {unit} would raise the proven accuracy to {}, if the answers stay as good.",
                count - sample.inputs,
                percent_down(bound)
            )
        }));
    } else if matches!(audit.method, Method::Sequential | Method::Sampled) {
        let sample =
            AccuracyCount { right: audit.passed as usize, inputs: audit.categories as usize };
        let bound = |AccuracyCount { right, inputs }| {
            sampled_bound(audit.false_pass, inputs as u64, right as u64, audit.confidence)
        };
        let limit = (get_rate(sample) - audit.false_pass) / (1.0 - audit.false_pass);
        lines.extend(halve_gap(sample, limit, bound).map(|(count, bound)| {
            format!(
                "About {} generated inputs, as the budget, would raise the claim to {}, if the answers stay as good.",
                audit.inferences * count / sample.inputs,
                percent_down(bound)
            )
        }));
    }
    let Some(census) = &audit.census else { return lines };
    if !census.thin.is_empty() {
        let needs = census
            .thin
            .iter()
            .map(|thin| format!("{} of {}", thin.needs_more, describe_category(&thin.labels)));
        lines.push(format!(
            "To judge each category on its own, add these numbers of independent inputs: {}.",
            first_of(needs)
        ));
    }
    let is_poor = |trial: &&Trial| {
        trial.inputs as u64 >= census.inputs_needed
            && (trial.right as f64) < audit.alpha * trial.inputs as f64
    };
    let poor = Vec::from_iter(
        audit.trials.iter().filter(is_poor).map(|trial| describe_category(&trial.labels)),
    );
    lines.extend((!poor.is_empty()).then(|| {
        format!(
            "These were right less than {} of the time, and need a better model rather than more test inputs: {}.",
            percent_down(audit.alpha),
            first_of(poor.into_iter())
        )
    }));
    lines
}
