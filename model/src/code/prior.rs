//! A prior over categories, from how often each occurs in training.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use sharpbit_runtime::LabelSet;
use sharpbit_runtime::reference::{MAX_SCORE, SCORE_UNIT};

use super::{Counts, Decoder};

/// The most categories in a prior. Each costs the device time and flash.
pub const MAX_LISTED: usize = 1024;

/// What a category gets on top of its codeword's scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriorEntry {
    pub category: LabelSet,
    pub score: i32,
}

/// The share of inputs that have each label, kept off 0 and 1.
pub fn label_rates(labels: usize, counts: &Counts) -> Vec<f64> {
    let mut ones = vec![1.0; labels];
    for (category, &count) in counts {
        category.iter().for_each(|label| ones[label] += count as f64);
    }
    let total = counts.values().sum::<usize>() as f64 + 2.0;
    ones.iter().map(|ones| ones / total).collect()
}

/// Bonuses for the commonest categories, whose counts are first raised to `power`.
///
/// A listed decoder's are the logarithms of those counts. A soft decoder's turn independent labels
/// into a mixture with the counts. The labels' share of it is that of categories seen just once,
/// which is Good and Turing's estimate of how often a new one comes.
pub fn prior(labels: usize, counts: &Counts, decoder: Decoder, power: f64) -> Vec<PriorEntry> {
    let mut listed: Vec<(LabelSet, usize)> =
        counts.iter().map(|(&category, &count)| (category, count)).collect();
    listed.sort_by_key(|&(_, count)| Reverse(count));
    listed.truncate(MAX_LISTED);
    let total = counts.values().sum::<usize>();
    let repeated: usize = listed.iter().map(|&(_, count)| count).filter(|&count| count > 1).sum();
    let odds_of_old = (repeated + 1) as f64 / (total - repeated + 1) as f64;
    let rates = label_rates(labels, counts);
    let mass = listed.iter().map(|&(_, count)| (count as f64).powf(power)).sum::<f64>();
    let bonus = |(category, count): (LabelSet, usize)| {
        let mut logit = power * (count as f64).ln();
        if decoder != Decoder::Listed {
            let probability = |(label, rate): (usize, &f64)| {
                if category.contains(label) { rate.ln() } else { (1.0 - rate).ln() }
            };
            logit = (odds_of_old / mass
                * (logit - rates.iter().enumerate().map(probability).sum::<f64>()).exp())
            .ln_1p();
        }
        PriorEntry {
            category,
            score: ((logit * f64::from(SCORE_UNIT)).round() as i32).min(MAX_SCORE),
        }
    };

    // Each category follows its nearest neighbour, since the device pays for their differences.
    let (mut path, mut last) = (Vec::new(), LabelSet::default());
    let distance = |a: LabelSet, b: LabelSet| {
        a.words().iter().zip(b.words()).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>()
    };
    while let Some(next) = (0..listed.len()).min_by_key(|&index| distance(last, listed[index].0)) {
        last = listed[next].0;
        path.push(bonus(listed.remove(next)));
    }
    path
}
