//! Findings that weigh each input equally: the accuracy, the shares of inputs, and the answers that are confident.

use std::collections::BTreeMap;

use serde::Serialize;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::confidence;

use super::views::{Observation, View, Views, count_by_category};
use crate::audit::AuditConfig;
use crate::audit::bounds::{lower_limit, rate_bound};
use crate::audit::shares::{ShareBounds, sum_shares};

/// The audit's own α is added to these.
const ALPHAS: [f64; 3] = [0.5, 0.8, 0.9];
const CONFIDENCE_THRESHOLDS: [f64; 3] = [0.5, 0.8, 0.9];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Headline {
    pub accuracy_lower_bound: f64,
    /// The independent inputs that it rests on.
    pub accuracy_sample: AccuracyCount,
    /// By α, the share of new inputs whose category is α-accurate.
    pub share_lower_bounds: BTreeMap<String, f64>,
    /// The categories that have an input, the most frequent first.
    pub per_category: Vec<CategoryBound>,
    /// The share of new inputs that are in no category of the scope. It holds on its own.
    pub outside_scope_at_most: Option<f64>,
    /// Empty unless the answers have a confidence.
    pub abstention: Vec<Abstention>,
    pub all_rows: Option<AllRows>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CategoryBound {
    pub labels: Vec<String>,
    #[serde(flatten)]
    pub share: AccuracyCount,
    pub accuracy_lower_bound: f64,
}

/// What firmware gets if it answers "unsure" below a confidence. The bounds of all thresholds hold together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Abstention {
    pub threshold: f64,
    pub inputs: u64,
    pub answered: u64,
    pub right: u64,
    pub answered_at_least: f64,
    /// Among the answered inputs.
    pub right_at_least: f64,
}

/// Plain rates over every row of a file whose groups have several. They are no bounds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AllRows {
    #[serde(flatten)]
    pub total: AccuracyCount,
    /// The share of the rows, and of the scope's categories, in categories that were right at least α of the time.
    pub share_of_inputs: f64,
    pub share_of_categories: f64,
}

impl Headline {
    pub fn new(config: &AuditConfig, views: &Views, all_rows: &[Observation]) -> Self {
        let (alpha, risk) = (config.design.alpha, 1.0 - config.design.confidence);
        let mut alphas = ALPHAS.to_vec();
        alphas.extend((!ALPHAS.contains(&alpha)).then_some(alpha));
        let bound_view = |view: &View| {
            let counts = count_by_category(&view.observations);
            let bounds = ShareBounds::new(&Vec::from_iter(counts.values().copied()), &alphas, risk);
            (counts, bounds)
        };
        let by_view = Vec::from_iter(views.iter().map(bound_view));
        let (counts, bounds) = by_view
            .iter()
            .min_by(|a, b| a.1.accuracy.total_cmp(&b.1.accuracy))
            .expect("there is a view");
        let get_share = |(index, alpha): (usize, &f64)| {
            let shares = by_view.iter().map(|(_, bounds)| bounds.shares[index]);
            (alpha.to_string(), shares.fold(1.0, f64::min))
        };

        // A category that only repeats has no input in the first view, and so no bound.
        let mut category_bounds = BTreeMap::from_iter(
            by_view[by_view.len() - 1]
                .0
                .keys()
                .map(|&category| (category, (AccuracyCount::default(), 1.0))),
        );
        for (counts, bounds) in &by_view {
            let accuracies = BTreeMap::from_iter(counts.keys().zip(&bounds.category_accuracies));
            for (category, weakest) in &mut category_bounds {
                let bound = accuracies.get(category).map_or(0.0, |&&bound| bound);
                if bound < weakest.1 {
                    *weakest = (counts.get(category).copied().unwrap_or_default(), bound);
                }
            }
        }
        let mut per_category =
            Vec::from_iter(category_bounds.into_iter().map(|(category, (share, bound))| {
                CategoryBound {
                    labels: config.classifier.names(category),
                    share,
                    accuracy_lower_bound: bound,
                }
            }));
        per_category.sort_by_key(|category| std::cmp::Reverse(category.share.inputs));

        let bound_outside = |view: &View| {
            let outside = sum_shares(&view.shares[view.design.counted_trial_count..]);
            rate_bound(outside.inputs as u64, view.observations.len() as u64, 1.0 - risk)
        };
        let has_scope = config.inputs.get_selection().is_some() && config.inputs.scope.is_some();
        Self {
            accuracy_lower_bound: bounds.accuracy,
            accuracy_sample: sum_shares(counts.values()),
            share_lower_bounds: alphas.iter().enumerate().map(get_share).collect(),
            per_category,
            outside_scope_at_most: has_scope
                .then(|| views.get_weakest(bound_outside, |bound| -bound)),
            abstention: list_abstentions(views, risk),
            all_rows: (!all_rows.is_empty()).then(|| AllRows::new(config, all_rows)),
        }
    }
}

impl Abstention {
    pub fn new(threshold: f64, inputs: u64, answered: u64, right: u64, risk: f64) -> Self {
        let own_risk = risk / (2 * CONFIDENCE_THRESHOLDS.len()) as f64;
        Self {
            threshold,
            inputs,
            answered,
            right,
            answered_at_least: lower_limit(answered, inputs, own_risk),
            right_at_least: lower_limit(right, answered, own_risk),
        }
    }
}

fn list_abstentions(views: &Views, risk: f64) -> Vec<Abstention> {
    if views
        .iter()
        .flat_map(|view| &view.observations)
        .all(|observation| observation.log_odds.is_none())
    {
        return Vec::new();
    }
    let measure_threshold = |threshold: f64| {
        let measure = |view: &View| {
            let is_sure = |log_odds: i32| confidence(log_odds) >= threshold as f32;
            let mut answered = AccuracyCount::default();
            for observation in view
                .observations
                .iter()
                .filter(|observation| observation.log_odds.is_some_and(is_sure))
            {
                answered.add(observation.is_right);
            }
            let [inputs, answered, right] =
                [view.observations.len(), answered.inputs, answered.right]
                    .map(|count| count as u64);
            Abstention::new(threshold, inputs, answered, right, risk)
        };
        Abstention {
            answered_at_least: views
                .get_weakest(|view| measure(view).answered_at_least, |&bound| bound),
            ..views.get_weakest(measure, |bounds| bounds.right_at_least)
        }
    };
    CONFIDENCE_THRESHOLDS.map(measure_threshold).to_vec()
}

impl AllRows {
    fn new(config: &AuditConfig, all_rows: &[Observation]) -> Self {
        let mut counts = count_by_category(all_rows);
        let total = sum_shares(counts.values());
        counts.retain(|_, share| share.right as f64 >= config.design.alpha * share.inputs as f64);
        let in_scope_count = match &config.inputs.scope {
            Some(scope) => scope.iter().filter(|category| counts.contains_key(category)).count(),
            None => counts.len(),
        };
        Self {
            total,
            share_of_inputs: sum_shares(counts.values()).inputs as f64 / total.inputs as f64,
            share_of_categories: in_scope_count as f64 / config.scope(),
        }
    }
}
