//! Bounds on the accuracy, and on the share of new inputs whose category is α-accurate. All hold together.
//!
//! The accuracy's limit spends a quarter of the risk. Given the true labels, each category's count is binomial, and
//! the categories' limits spend half. The number of inputs in accurate categories is binomial too, and is at least
//! the number in categories whose limit reaches α. Its limits spend the last quarter.

use sharpbit_model::metrics::AccuracyCount;

use super::bounds::lower_limit;

#[derive(Clone, Debug, PartialEq)]
pub struct ShareBounds {
    pub accuracy: f64,
    /// By category.
    pub category_accuracies: Vec<f64>,
    /// By α.
    pub shares: Vec<f64>,
}

pub fn bound_accuracy(total: AccuracyCount, risk: f64) -> f64 {
    lower_limit(total.right as u64, total.inputs as u64, risk / 4.0)
}

pub fn sum_shares<'a>(shares: impl IntoIterator<Item = &'a AccuracyCount>) -> AccuracyCount {
    shares.into_iter().fold(AccuracyCount::default(), |sum, share| AccuracyCount {
        right: sum.right + share.right,
        inputs: sum.inputs + share.inputs,
    })
}

impl ShareBounds {
    /// `categories` count independent inputs, and `alphas` must be fixed before the answers.
    pub fn new(categories: &[AccuracyCount], alphas: &[f64], risk: f64) -> Self {
        let total = sum_shares(categories);
        let accuracy = bound_accuracy(total, risk);
        let category_accuracies = Vec::from_iter(categories.iter().map(|share| {
            let own_risk = risk * share.inputs as f64 / (2 * total.inputs) as f64;
            lower_limit(share.right as u64, share.inputs as u64, own_risk)
        }));
        let bound_share = |&alpha: &f64| {
            let accurate =
                categories.iter().zip(&category_accuracies).filter(|(_, bound)| **bound >= alpha);
            let input_count = sum_shares(accurate.map(|(counts, _)| counts)).inputs as u64;
            let own_risk = risk / (4 * alphas.len()) as f64;
            // The accuracy is at most share + (1 − share) · α.
            lower_limit(input_count, total.inputs as u64, own_risk)
                .max((accuracy - alpha) / (1.0 - alpha))
        };
        Self { accuracy, shares: alphas.iter().map(bound_share).collect(), category_accuracies }
    }
}
