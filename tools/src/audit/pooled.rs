//! A count of α-accurate categories that pools the evidence of all, so that one input is enough to contribute.
//!
//! In order of rising accuracy, the running product of the categories' evidence at their true accuracies is a
//! supermartingale, so by Ville's inequality it stays below 1 / risk. The categories below any α are a prefix of that
//! order, and their evidence at α is no higher. The count therefore holds for every α at once.

use sharpbit_model::metrics::AccuracyCount;

/// The fractions that are bet on each answer being right.
const BETS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];

/// Returns the logarithm of the evidence that a category's accuracy is above `alpha`. Below it, the mean evidence is at most 1.
pub fn compute_log_evidence(AccuracyCount { right, inputs }: AccuracyCount, alpha: f64) -> f64 {
    let log_power =
        |base: f64, count: usize| if count == 0 { 0.0 } else { count as f64 * base.ln() };
    let terms = BETS.map(|bet| {
        log_power(1.0 - bet + bet / alpha, right) + log_power(1.0 - bet, inputs - right)
    });
    let max = terms.into_iter().fold(0.0, f64::max);
    max + (terms.iter().map(|term| (term - max).exp()).sum::<f64>() / BETS.len() as f64).ln()
}

/// Returns how many of `categories` are `alpha`-accurate at least.
pub fn count_accurate(categories: &[AccuracyCount], alpha: f64, risk: f64) -> u64 {
    let tested = categories.iter().filter(|share| share.inputs > 0);
    let mut evidence = Vec::from_iter(tested.map(|&share| compute_log_evidence(share, alpha)));
    evidence.sort_unstable_by(f64::total_cmp);
    let mut log_product = 0.0;
    let is_rejected = evidence.iter().map(|log_evidence| {
        log_product += log_evidence;
        log_product >= -risk.ln()
    });
    Vec::from_iter(is_rejected).into_iter().rev().take_while(|&is_rejected| is_rejected).count()
        as u64
}
