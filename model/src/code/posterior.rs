//! The soft decoders' distribution over categories: `p(y) ∝ exp(Σ zₙ·cₙ(y) + bonus(y))`.
//!
//! Its normaliser is that of all categories without bonuses, plus what the bonuses add. The gradient of
//! `−ln p(y)` for the logits is the mean codeword less `y`'s.

use std::collections::HashMap;
use std::f32::consts::LN_2;

use sharpbit_runtime::LabelSet;
use sharpbit_runtime::decode::{Branch, MAX_PAIR_LABELS};
use sharpbit_runtime::reference::SCORE_UNIT;

use super::loss::Loss;
use super::prior::PriorEntry;
use super::{Code, Counts, Decoder};
use crate::float::buffer::Buffer;
use crate::float::product::{times, transpose};
use crate::simd::vectorize;

/// How the sum over all categories is taken.
enum Sum {
    /// For one or more rounds of the labels.
    Independent,
    Tree(Vec<Branch>),
    Transform,
}

pub struct Posterior {
    pub code: Code,
    /// A listed decoder has none.
    all: Option<Sum>,
    indices: HashMap<LabelSet, usize>,
    /// Those of the listed categories, one after another, and the same by output.
    codewords: Buffer,
    by_output: Buffer,
    /// The logarithm of what listing adds to each one's weight.
    extra: Vec<f32>,
}

/// The index of an input's category in the list, and what the input adds to that one's `extra`.
pub type ListEntry = Option<(usize, f32)>;

pub(super) fn log_add(a: f32, b: f32) -> f32 {
    if a.min(b) == f32::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

impl Posterior {
    /// The three must be part of a valid [`Decoding`](super::Decoding). `None` if the sum is too long.
    pub fn new(code: &Code, decoder: Decoder, prior: &[PriorEntry]) -> Option<Self> {
        let all = match code.branches() {
            _ if decoder == Decoder::Listed => None,
            Some(branches) => Some(Sum::Tree(branches)),
            None if code.repeats().is_some() => Some(Sum::Independent),
            None => Some((code.labels <= MAX_PAIR_LABELS).then_some(Sum::Transform)?),
        };
        let extra = |bonus: &PriorEntry| {
            let logit = f64::from(bonus.score) / f64::from(SCORE_UNIT);
            (if all.is_some() { logit.exp_m1().ln() } else { logit }) as f32
        };
        let codewords = Vec::from_iter(
            prior.iter().flat_map(|bonus| code.codeword(bonus.category)).map(f32::from),
        );
        let mut by_output = Buffer::used(codewords.len());
        transpose(&codewords, code.outputs(), &mut by_output);
        Some(Self {
            code: code.clone(),
            indices: prior.iter().map(|bonus| bonus.category).zip(0..).collect(),
            codewords: Buffer::of(&codewords),
            by_output,
            extra: prior.iter().map(extra).collect(),
            all,
        })
    }

    /// How an input of this category changes the list, and the category's bonus then.
    ///
    /// With the `counts` that the prior came from, the input is taken out of its own category's.
    /// Otherwise training would never meet a new category, and would learn that none comes.
    pub(super) fn find_entry(
        &self,
        true_labels: LabelSet,
        counts: Option<&Counts>,
    ) -> (ListEntry, f32) {
        let count =
            counts.filter(|_| self.all.is_some()).and_then(|counts| counts.get(&true_labels));
        let change = count.map_or(0.0, |&count| (1.0 - 1.0 / count as f32).ln());
        let index = self.indices.get(&true_labels).copied();
        let extra = index.map_or(f32::NEG_INFINITY, |index| self.extra[index] + change);
        (
            index.map(|index| (index, change)),
            if self.all.is_some() { log_add(0.0, extra) } else { extra },
        )
    }

    /// Each input's normaliser, and its mean codeword.
    pub(super) fn normalisers(
        &self,
        logits: &[f32],
        entries: &[ListEntry],
    ) -> (Vec<f32>, Vec<f32>) {
        let (outputs, listed) = (self.code.outputs(), self.extra.len());
        let (mut means, mut weights) = (vec![0.0; logits.len()], vec![0.0; entries.len() * listed]);
        if listed > 0 {
            times(logits, &self.by_output, listed, &mut weights, false);
        }
        let mut normalisers = Vec::new();
        for (row, (z, means)) in logits.chunks(outputs).zip(means.chunks_mut(outputs)).enumerate() {
            let weights = &mut weights[row * listed..][..listed];
            weights.iter_mut().zip(&self.extra).for_each(|(weight, extra)| *weight += extra);
            if let Some((index, change)) = entries[row] {
                weights[index] += change;
            }
            let of_all = self
                .all
                .as_ref()
                .map_or(f32::NEG_INFINITY, |all| all.normaliser(&self.code, z, means));
            let limit = weights.iter().fold(of_all, |limit, &weight| limit.max(weight));
            let total = exponentials(weights, limit) + (of_all - limit).exp();
            weights.iter_mut().for_each(|weight| *weight /= total);
            means.iter_mut().for_each(|mean| *mean *= (of_all - limit).exp() / total);
            normalisers.push(limit + total.ln());
        }
        if listed > 0 {
            times(&weights, &self.codewords, outputs, &mut means, true);
        }
        (normalisers, means)
    }

    /// `ln p` of each truth. A listed decoder keeps one share in (listed + 1) for all categories alike.
    pub fn log_likelihoods(&self, logits: &[f32], true_label_sets: &[LabelSet]) -> Vec<f32> {
        let spare = if self.all.is_some() { 0.0 } else { 1.0 / (self.extra.len() + 1) as f32 };
        let mixed = |log_likelihood: f32| {
            log_add(
                log_likelihood + (1.0 - spare).ln(),
                spare.ln() - self.code.labels as f32 * LN_2,
            )
        };
        Loss::decoder(self, true_label_sets, None).assess(logits).0.into_iter().map(mixed).collect()
    }
}

/// Replaces each value by `exp(value − most)`, and gives their sum.
fn exponentials(values: &mut [f32], max: f32) -> f32 {
    // What is this small changes no sum, and denormal numbers are slow.
    values
        .iter_mut()
        .for_each(|value| *value = if *value - max < -25.0 { 0.0 } else { (*value - max).exp() });
    values.iter().sum()
}

impl Sum {
    /// `ln Σ exp(Σ zₙ·cₙ(y))` over all categories. It writes their mean codeword.
    fn normaliser(&self, code: &Code, z: &[f32], means: &mut [f32]) -> f32 {
        let labels = code.labels;
        match self {
            Self::Independent => {
                let sums: Vec<f32> =
                    (0..labels).map(|label| z[label..].iter().step_by(labels).sum()).collect();
                means
                    .iter_mut()
                    .zip(sums.iter().cycle())
                    .for_each(|(mean, &sum)| *mean = sigmoid(sum));
                sums.iter().map(|&sum| log_add(0.0, sum)).sum()
            }
            // The runtime's search, with sums for maxima. Label 0 is the root.
            Self::Tree(branches) => {
                let pull = |gain: f32, odd: f32| log_add(gain, odd) - log_add(0.0, gain + odd);
                let (mut gains, mut total) = (z[..labels].to_vec(), 0.0);
                for [label, above, pair] in branches.iter().map(|branch| branch.map(usize::from)) {
                    total += log_add(0.0, gains[label] + z[labels + pair]);
                    gains[above] += pull(gains[label], z[labels + pair]);
                }
                means[0] = sigmoid(gains[0]);
                for [label, above, pair] in
                    branches.iter().rev().map(|branch| branch.map(usize::from))
                {
                    let (odd, set) = (z[labels + pair], means[above]);
                    let (if_clear, if_set) =
                        (sigmoid(gains[label] + odd), sigmoid(gains[label] - odd));
                    means[label] = (1.0 - set) * if_clear + set * if_set;
                    means[labels + pair] = (1.0 - set) * if_clear + set * (1.0 - if_set);
                }
                total + log_add(0.0, gains[0])
            }
            Self::Transform => by_transform(code, z, None, means),
        }
    }
}

/// As [`Sum::normaliser`] for any code, over the categories that have `count` labels if that is given.
///
/// A parity is (1 − χ) / 2, where χ is a row of the Walsh–Hadamard transform.
pub(super) fn by_transform(code: &Code, z: &[f32], count: Option<usize>, means: &mut [f32]) -> f32 {
    let masks =
        || code.subsets.iter().map(|subset| subset.iter().map(|label| 1 << label).sum::<usize>());
    let mut values = vec![0.0; 1 << code.labels];
    for (mask, z) in masks().zip(z) {
        values[0] += z / 2.0;
        values[mask] -= z / 2.0;
    }
    walsh_hadamard(&mut values);
    if let Some(count) = count {
        let others = values
            .iter_mut()
            .enumerate()
            .filter(|(category, _)| category.count_ones() as usize != count);
        others.for_each(|(_, value)| *value = f32::NEG_INFINITY);
    }
    let limit = values.iter().fold(f32::NEG_INFINITY, |limit, &value| limit.max(value));
    let total = exponentials(&mut values, limit);
    walsh_hadamard(&mut values);
    means
        .iter_mut()
        .zip(masks())
        .for_each(|(mean, mask)| *mean = (1.0 - values[mask] / total) / 2.0);
    limit + total.ln()
}

fn walsh_hadamard(values: &mut [f32]) {
    vectorize! {
        for half in (0..values.len().ilog2()).map(|bit| 1 << bit) {
            for block in values.chunks_exact_mut(2 * half) {
                let (low, high) = block.split_at_mut(half);
                low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::simd::testing::{check_each_width, random_integers, random_len};

    #[test]
    fn walsh_hadamard_matches_its_definition() {
        check_each_width(20, |rng| {
            let len = 1 << random_len(rng, 9);
            let mut values = random_integers(rng, len);
            let sign = |i: usize, j: usize| if (i & j).count_ones() % 2 == 1 { -1.0 } else { 1.0 };
            let expected =
                Vec::from_fn(len, |i| (0..len).map(|j| sign(i, j) * values[j]).sum::<f32>());
            super::walsh_hadamard(&mut values);
            assert_eq!(values, expected);
        });
    }
}
