//! Findings about single labels, and about pairs of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use sharpbit_runtime::LabelSet;

use super::views::{Observation, Views};
use crate::audit::bounds::rate_bound;
use crate::audit::{Answers, AuditConfig};

const PAIRS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LabelRates {
    pub label: String,
    /// Among the inputs that have the label.
    pub miss_rate: Rate,
    /// Among those that do not.
    pub false_alarm_rate: Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub errors: u64,
    pub inputs: u64,
    /// At the audit's confidence, for this rate on its own.
    pub at_most: f64,
    /// The plain count over every row, where groups have several.
    pub all_rows: Option<ErrorCount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ErrorCount {
    pub errors: u64,
    pub inputs: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Together {
    pub labels: [String; 2],
    pub both_wrong: usize,
    /// If their errors had nothing to do with each other.
    pub expected: f64,
}

/// Returns each label's false alarms and misses. An input that got no answer is wrong in every label.
fn count_errors(observations: &[Observation], label_count: usize) -> Vec<[ErrorCount; 2]> {
    let mut counts = vec![[ErrorCount::default(); 2]; label_count];
    for Observation { true_labels, answer, .. } in observations {
        for (label, counts) in counts.iter_mut().enumerate() {
            let count = &mut counts[usize::from(true_labels.contains(label))];
            count.errors +=
                u64::from(answer.is_none_or(|answered| {
                    answered.contains(label) != true_labels.contains(label)
                }));
            count.inputs += 1;
        }
    }
    counts
}

pub fn rates(config: &AuditConfig, views: &Views, all_rows: &[Observation]) -> Vec<LabelRates> {
    let names = config.classifier.label_names();
    let by_view =
        Vec::from_iter(views.iter().map(|view| count_errors(&view.observations, names.len())));
    let plain_counts = (!all_rows.is_empty()).then(|| count_errors(all_rows, names.len()));
    let get_rate = |label: usize, is_true: bool| {
        let rates = by_view.iter().map(|counts| {
            let ErrorCount { errors, inputs } = counts[label][usize::from(is_true)];
            Rate {
                errors,
                inputs,
                at_most: rate_bound(errors, inputs, config.design.confidence),
                all_rows: plain_counts.as_ref().map(|counts| counts[label][usize::from(is_true)]),
            }
        });
        rates.max_by(|a, b| a.at_most.total_cmp(&b.at_most)).expect("there is a view")
    };
    let of_label = |(label, name): (usize, &String)| LabelRates {
        label: name.clone(),
        miss_rate: get_rate(label, true),
        false_alarm_rate: get_rate(label, false),
    };
    names.iter().enumerate().map(of_label).collect()
}

/// The pairs that were most often wrong in the same answer.
pub fn together(config: &AuditConfig, answers: &Answers) -> Vec<Together> {
    let names = config.classifier.label_names();
    let (mut alone, mut pairs) = (vec![0.0; names.len()], BTreeMap::<[usize; 2], usize>::new());
    for (input_id, record) in
        answers.record.iter().filter(|(input_id, record)| !config.is_right(*input_id, record))
    {
        let true_labels = config.inputs.categories[input_id.trial];
        let answered: LabelSet = record.category().unwrap_or(true_labels);
        let wrong: Vec<usize> = (0..names.len())
            .filter(|&label| answered.contains(label) != true_labels.contains(label))
            .collect();
        for (index, &label) in wrong.iter().enumerate() {
            alone[label] += 1.0;
            wrong[..index].iter().for_each(|&other| *pairs.entry([other, label]).or_default() += 1);
        }
    }
    let mut pairs: Vec<_> = pairs.into_iter().filter(|&(_, count)| count > 1).collect();
    pairs.sort_by_key(|&(_, count)| Reverse(count));
    let pair = |([a, b], both_wrong): ([usize; 2], usize)| Together {
        labels: [a, b].map(|label| names[label].clone()),
        both_wrong,
        expected: alone[a] * alone[b] / answers.record.len() as f64,
    };
    pairs.into_iter().take(PAIRS).map(pair).collect()
}
