//! The rule, and the prior, for how many labels are true at once.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::SCORE_UNIT;

use super::Counts;

/// How many labels are true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub least: usize,
    pub most: usize,
    /// `ln p(k)` from the least on, as scores. Without it, a head gives them after the code's outputs.
    pub prior: Vec<i32>,
}

impl Count {
    /// With the share of inputs that have each count as its prior, kept off 0.
    pub fn fixed(least: usize, most: usize, counts: &Counts) -> Self {
        let mut inputs = vec![0.5; most + 1];
        counts.iter().for_each(|(category, &count)| {
            inputs[category.iter().count().min(most)] += count as f64
        });
        let total: f64 = inputs[least..].iter().sum();
        Self {
            least,
            most,
            prior: inputs[least..]
                .iter()
                .map(|inputs| ((inputs / total).ln() * f64::from(SCORE_UNIT)).round() as i32)
                .collect(),
        }
    }

    pub fn head_outputs(&self) -> usize {
        if self.prior.is_empty() { self.most + 1 - self.least } else { 0 }
    }
}
