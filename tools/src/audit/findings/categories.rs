//! Findings about categories: those too thin to judge, the weakest, and the spread of their accuracies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Number;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::LabelSet;

use super::views::{View, Views};
use crate::audit::bounds::rate_bound;
use crate::audit::log::InferenceRecord;
use crate::audit::schedule::InputId;
use crate::audit::{Answers, AuditConfig};

const WEAKEST: usize = 10;
const EXAMPLES: usize = 3;
/// Categories with no input at all are named only in a scope of at most this many.
const NAMED: f64 = 4096.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Census {
    pub accurate_at_least: u64,
    /// Whether that is the pooled count, since most inputs are in categories too thin to judge alone.
    pub is_pooled: bool,
    /// The pooled bound on the share of the scope's categories. It holds for every α at once.
    pub lower_bound_by_alpha: Vec<Point>,
    /// The same among the categories that were judged.
    pub judged_lower_bound: Option<f64>,
    /// How many had too few inputs, those with none included.
    pub too_thin: Number,
    /// The fewest with which a category is judged.
    pub inputs_needed: u64,
    pub thin: Vec<UndersampledCategory>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UndersampledCategory {
    pub labels: Vec<String>,
    pub inputs: u64,
    pub needs_more: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    pub alpha: f64,
    /// Of the categories that are right at least this often.
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Weak {
    pub labels: Vec<String>,
    #[serde(flatten)]
    pub share: AccuracyCount,
    pub examples: Vec<Example>,
}

/// An input that was not answered right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Example {
    #[serde(flatten)]
    pub input_id: InputId,
    /// In a file, from 0.
    pub row: Option<u32>,
    pub labels: Vec<String>,
    pub taken_for: Option<Vec<String>>,
}

impl Example {
    pub fn new(config: &AuditConfig, input_id: InputId, record: &InferenceRecord) -> Self {
        let (classifier, inputs) = (config.classifier, &config.inputs);
        Self {
            input_id,
            row: inputs.row(input_id),
            labels: classifier.names(inputs.categories[input_id.trial]),
            taken_for: record.category().map(|answered| classifier.names(answered)),
        }
    }
}

impl Census {
    /// `view` is the one with the weakest count.
    pub fn new(config: &AuditConfig, views: &Views, view: &View) -> Self {
        let (AuditConfig { classifier, inputs, .. }, design) = (config, view.design);
        let (judged, accurate, needed) =
            (design.judged(), design.count_accurate(&view.shares), design.inputs_needed);
        let bound_point = |fiftieths: u8| {
            let alpha = f64::from(fiftieths) / 50.0;
            let count = |view: &View| view.design.count_pooled(&view.shares, alpha) as f64;
            Point { alpha, share: views.get_weakest(count, |&count| count) / config.scope() }
        };
        let mut counts: BTreeMap<LabelSet, u64> = match &inputs.scope {
            _ if config.scope() > NAMED => BTreeMap::new(),
            Some(scope) => scope.iter().map(|&category| (category, 0)).collect(),
            None => {
                (0..config.scope() as u32).map(|bits| (LabelSet::from_words(&[bits]), 0)).collect()
            }
        };
        let input_counts =
            design.rules[..design.counted_trial_count].iter().map(|rule| rule.most_inputs());
        counts.extend(inputs.categories.iter().copied().zip(input_counts));
        let thin = |(category, inputs): (LabelSet, u64)| {
            (inputs < needed).then(|| UndersampledCategory {
                labels: classifier.names(category),
                inputs,
                needs_more: needed - inputs,
            })
        };
        let mut thin: Vec<UndersampledCategory> = counts.into_iter().filter_map(thin).collect();
        thin.sort_by_key(|thin| thin.needs_more);
        Self {
            accurate_at_least: accurate,
            is_pooled: design.is_pooled,
            lower_bound_by_alpha: (1..50).map(bound_point).collect(),
            judged_lower_bound: (judged > 0 && !design.is_pooled)
                .then(|| accurate as f64 / judged as f64),
            too_thin: super::number(config.scope() - judged as f64),
            inputs_needed: needed,
            thin,
        }
    }
}

/// A category that was drawn twice counts once here.
fn by_category(config: &AuditConfig, answers: &Answers) -> BTreeMap<LabelSet, AccuracyCount> {
    let mut totals: BTreeMap<LabelSet, AccuracyCount> = BTreeMap::new();
    for (&category, share) in
        config.inputs.categories.iter().zip(&answers.shares).filter(|(_, share)| share.inputs > 0)
    {
        let total = totals.entry(category).or_default();
        (total.right, total.inputs) = (total.right + share.right, total.inputs + share.inputs);
    }
    totals
}

pub fn curve(config: &AuditConfig, answers: &Answers) -> Vec<Point> {
    let totals = by_category(config, answers);
    let point = |twentieths: usize| Point {
        alpha: twentieths as f64 / 20.0,
        share: totals.values().filter(|total| 20 * total.right >= twentieths * total.inputs).count()
            as f64
            / totals.len() as f64,
    };
    (0..=20).map(point).collect()
}

/// In order of the best accuracy that their answers allow, so that 2 of 20 comes before 0 of 1.
pub fn weakest(config: &AuditConfig, answers: &Answers) -> Vec<Weak> {
    let mut totals: Vec<_> = by_category(config, answers)
        .into_iter()
        .filter(|(_, total)| total.right < total.inputs)
        .collect();
    totals.sort_by_cached_key(|(_, total)| {
        (rate_bound(total.right as u64, total.inputs as u64, 0.8).to_bits(), Reverse(total.inputs))
    });
    let weak = |(category, share): (LabelSet, AccuracyCount)| {
        let wrong = answers.record.iter().filter(|(input_id, record)| {
            config.inputs.categories[input_id.trial] == category
                && !config.is_right(*input_id, record)
        });
        let examples = wrong
            .take(EXAMPLES)
            .map(|(input_id, record)| Example::new(config, *input_id, record))
            .collect();
        Weak { labels: config.classifier.names(category), share, examples }
    };
    totals.into_iter().take(WEAKEST).map(weak).collect()
}
