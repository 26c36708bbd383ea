//! Every objective. The host computes it from the logits, whichever device trains the network.
//!
//! Each is an exponential family: `ln p = constant + Σ targetₙ·zₙ − Σ normalisers`, for logits `z`. A [`Loss`]
//! states that for a batch from its truths alone, so it is made ahead of the step.

use rayon::prelude::*;
use sharpbit_runtime::LabelSet;
use sharpbit_runtime::reference::SCORE_UNIT;

use super::choose::choose;
use super::posterior::{ListEntry, Posterior, by_transform, log_add, sigmoid};
use super::{Code, Count, Counts};

/// The fewest choices that are worth handing to another thread.
const PIECE: usize = 16;

pub struct Loss<'a> {
    /// By input. It is −∞ where the model cannot give the truth.
    pub constants: Vec<f32>,
    /// By logit.
    targets: Vec<f32>,
    normalisers: Vec<Normaliser<'a>>,
}

enum Normaliser<'a> {
    /// `weight · ln(1 + exp(z))` for each logit.
    Outputs(Vec<f32>),
    Choices(Vec<Choice>),
    /// For each input, `ln Σ exp(Σ zₙ·cₙ(y))` over the categories with this many labels.
    Counted(&'a Code, Vec<usize>),
    /// For each input, that of the soft decoder's distribution.
    Decoder(&'a Posterior, Vec<ListEntry>),
}

/// `sign · ln Z_k` of the logits at some places in the batch.
pub struct Choice {
    pub among: Vec<usize>,
    pub k: usize,
    pub sign: f32,
}

impl Choice {
    pub fn of(among: impl Iterator<Item = usize>, k: usize) -> Self {
        Self { among: among.collect(), k, sign: 1.0 }
    }
}

impl<'a> Loss<'a> {
    fn blank(inputs: usize, outputs: usize) -> Self {
        Self {
            constants: vec![0.0; inputs],
            targets: vec![0.0; inputs * outputs],
            normalisers: Vec::new(),
        }
    }

    /// Each truth's codeword is the start of its targets.
    fn of_codewords(code: &Code, true_label_sets: &[LabelSet], outputs: usize) -> Self {
        let mut loss = Self::blank(true_label_sets.len(), outputs);
        for (targets, &true_labels) in loss.targets.chunks_mut(outputs).zip(true_label_sets) {
            targets
                .iter_mut()
                .zip(code.codeword(true_labels))
                .for_each(|(target, bit)| *target = bit.into());
        }
        loss
    }

    fn with(mut self, normaliser: Normaliser<'a>) -> Self {
        self.normalisers.push(normaliser);
        self
    }

    /// For an answer that is made of `choices`, in which the logits at `chosen_indices` are the true ones.
    pub fn of_choices(
        [inputs, outputs]: [usize; 2],
        chosen_indices: &[usize],
        choices: Vec<Choice>,
    ) -> Self {
        let mut loss = Self::blank(inputs, outputs);
        chosen_indices.iter().for_each(|&index| loss.targets[index] = 1.0);
        loss.with(Normaliser::Choices(choices))
    }

    /// Binary cross-entropy, from each logit's true bit and weight.
    pub fn outputs(inputs: usize, bits: impl Iterator<Item = (bool, f32)>) -> Self {
        let (targets, weights) =
            bits.map(|(bit, weight)| (f32::from(bit) * weight, weight)).unzip();
        Self { targets, ..Self::blank(inputs, 0) }.with(Normaliser::Outputs(weights))
    }

    /// `p(y) ∝ exp(Σ zₙ·cₙ(y) + bonus(y))`. [`Posterior::find_entry`] says what `counts` are for.
    pub fn decoder(
        posterior: &'a Posterior,
        true_label_sets: &[LabelSet],
        counts: Option<&Counts>,
    ) -> Self {
        let (entries, constants) = true_label_sets
            .iter()
            .map(|&true_labels| posterior.find_entry(true_labels, counts))
            .unzip();
        Self {
            constants,
            ..Self::of_codewords(&posterior.code, true_label_sets, posterior.code.outputs())
        }
        .with(Normaliser::Decoder(posterior, entries))
    }

    /// The binary n-choose-k model: `p(y) = p(k) · exp(Σ zₙ·cₙ(y)) / Z_k`.
    pub fn counted(code: &'a Code, count: &Count, true_label_sets: &[LabelSet]) -> Self {
        let outputs = code.outputs() + count.head_outputs();
        let (mut loss, mut choices) =
            (Self::of_codewords(code, true_label_sets, outputs), Vec::new());
        let prior: Vec<f32> =
            count.prior.iter().map(|&score| score as f32 / SCORE_UNIT as f32).collect();
        let total = prior.iter().copied().fold(f32::NEG_INFINITY, log_add);
        let ks: Vec<usize> =
            true_label_sets.iter().map(|true_labels| true_labels.iter().count()).collect();
        for (input, &k) in ks.iter().enumerate() {
            let head = input * outputs + code.outputs()..(input + 1) * outputs;
            if code.is_identity() {
                choices.push(Choice::of(input * outputs..head.start, k));
            }
            if !(count.least..=count.most).contains(&k) {
                loss.constants[input] = f32::NEG_INFINITY;
            } else if head.is_empty() {
                loss.constants[input] = prior[k - count.least] - total;
            } else {
                loss.targets[head.start + k - count.least] = 1.0;
                choices.push(Choice::of(head, 1));
            }
        }
        loss.normalisers.extend((!code.is_identity()).then_some(Normaliser::Counted(code, ks)));
        loss.with(Normaliser::Choices(choices))
    }

    /// Returns `ln p` by input, and the gradient of `−ln p` for the logits. A list's is spread over its inputs.
    pub fn assess(&self, logits: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let outputs = logits.len() / self.constants.len().max(1);
        let mut logs: Vec<f64> = self.constants.iter().map(|&constant| constant.into()).collect();
        let mut slope: Vec<f32> = self.targets.iter().map(|target| -target).collect();
        for (index, (&target, &logit)) in
            self.targets.iter().zip(logits).enumerate().filter(|(_, (target, _))| **target != 0.0)
        {
            logs[index / outputs] += f64::from(target * logit);
        }
        for normaliser in &self.normalisers {
            let rows = logits.chunks(outputs).zip(slope.chunks_mut(outputs)).zip(&mut logs);
            match normaliser {
                Normaliser::Outputs(weights) => {
                    for (((z, slope), log), weights) in rows.zip(weights.chunks(outputs)) {
                        for ((&z, slope), weight) in z.iter().zip(slope).zip(weights) {
                            *log -= f64::from(weight * log_add(0.0, z));
                            *slope += weight * sigmoid(z);
                        }
                    }
                }
                Normaliser::Counted(code, ks) => {
                    let mut means = vec![0.0; code.outputs()];
                    for (((z, slope), log), &k) in rows.zip(ks) {
                        *log -= f64::from(by_transform(code, z, Some(k), &mut means));
                        slope.iter_mut().zip(&means).for_each(|(slope, mean)| *slope += mean);
                    }
                }
                Normaliser::Decoder(posterior, entries) => {
                    let (normalisers, means) = posterior.normalisers(logits, entries);
                    logs.iter_mut()
                        .zip(normalisers)
                        .for_each(|(log, normaliser)| *log -= f64::from(normaliser));
                    slope.iter_mut().zip(means).for_each(|(slope, mean)| *slope += mean);
                }
                Normaliser::Choices(choices) => {
                    let take = |choice: &Choice| {
                        choose(
                            &Vec::from_iter(choice.among.iter().map(|&index| logits[index])),
                            choice.k,
                        )
                    };
                    let taken: Vec<_> = choices.par_iter().with_min_len(PIECE).map(take).collect();
                    for (Choice { among, sign, .. }, (normaliser, probabilities)) in
                        choices.iter().zip(taken)
                    {
                        logs[among.first().map_or(0, |index| index / outputs)] -=
                            f64::from(*sign) * normaliser;
                        among
                            .iter()
                            .zip(probabilities)
                            .for_each(|(&index, probability)| slope[index] += sign * probability);
                    }
                }
            }
        }
        (logs.into_iter().map(|log| log as f32).collect(), slope)
    }
}
