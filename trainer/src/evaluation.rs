//! Running a model over many inputs, on every core of the host.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sharpbit_data::{Dataset, Rows, Subset};
use sharpbit_model::Model;
use sharpbit_model::integer::evaluate::{Evaluator, Run};
use sharpbit_model::metrics::{Metrics, Tally};
use sharpbit_model::network::Folded;
use sharpbit_runtime::ranges::Familiarity;
use sharpbit_runtime::reference::SCORE_UNIT;
use sharpbit_runtime::{Answer, LabelSet};

/// A block's largest tensor has about this many values, so that it stays in cache.
const BLOCK_VALUES: usize = 1 << 15;
const BLOCKS_AT_ONCE: usize = 64;
const STEPS_AT_ONCE: usize = 32;

/// Returns a streaming model's scores for each input of `file`, up to the last of `indices` in its sequence.
fn score_sequences(evaluator: &Evaluator, file: &Dataset, indices: &[u32]) -> Vec<Vec<i32>> {
    let needed = HashSet::<usize>::from_iter(indices.iter().map(|&index| index as usize));
    let score_sequence = |mut sequence: Vec<usize>| {
        sequence.truncate(
            sequence.iter().rposition(|index| needed.contains(index)).map_or(0, |last| last + 1),
        );
        let mut state = evaluator.create_state();
        sequence
            .chunks(STEPS_AT_ONCE)
            .flat_map(|steps| {
                let raw = Vec::from_iter(steps.iter().map(|&index| file.input(index))).concat();
                let scores = evaluator.run_steps(&raw, &mut state).scores;
                Vec::from_iter(
                    steps
                        .iter()
                        .copied()
                        .zip(scores.chunks(scores.len() / steps.len()).map(<[_]>::to_vec)),
                )
            })
            .collect::<Vec<_>>()
    };
    let (mut all_scores, scored) = (
        vec![Vec::new(); file.len()],
        file.list_sequences().into_par_iter().flat_map(score_sequence),
    );
    scored.collect::<Vec<_>>().into_iter().for_each(|(index, scores)| all_scores[index] = scores);
    all_scores
}

/// Runs blocks of inputs in parallel, and gives what `work` makes of them in order.
///
/// A streaming model takes a file's inputs in their [sequences](Dataset::list_sequences), and each scene as one of its own.
fn map_blocks<T: Send>(
    model: &Model,
    part: &Subset,
    work: impl Fn(&Evaluator, Rows, Run) -> Vec<T> + Sync,
) -> impl Iterator<Item = T> {
    let largest = model
        .nodes
        .iter()
        .map(|node| node.get_output().shape.values())
        .chain([model.coding.prior.len()])
        .max()
        .unwrap_or(1);
    let (evaluator, has_state) = (Evaluator::new(model), model.has_state());
    let sequence_scores = match part {
        Subset::File(file, indices) if has_state => {
            Some(score_sequences(&evaluator, file, indices))
        }
        _ => None,
    };
    let (block, len) = (if has_state { 1 } else { BLOCK_VALUES.div_ceil(largest) }, part.len());
    let step = block * BLOCKS_AT_ONCE * rayon::current_num_threads();
    let blocks = (0..len).step_by(step).flat_map(move |first| {
        let starts = (first..len.min(first + step)).into_par_iter().step_by(block);
        let run_block = |start: usize| {
            let rows = part.rows(start..len.min(start + block));
            let run = match &sequence_scores {
                Some(scores) => Run {
                    taken: Vec::new(),
                    scores: scores[part.indices()[start] as usize].clone(),
                    familiarities: vec![Familiarity::Familiar],
                },
                None => evaluator.run(&rows.raw),
            };
            work(&evaluator, rows, run)
        };
        starts.map(run_block).collect::<Vec<_>>()
    });
    blocks.flatten()
}

/// The integer model's scores for each input.
pub fn scores(model: &Model, part: &Subset) -> impl Iterator<Item = Vec<i32>> {
    map_blocks(model, part, move |_, _, run| {
        run.scores.chunks(model.coding.outputs()).map(<[i32]>::to_vec).collect()
    })
}

/// What `keep` makes of the answer that a device would give to each input.
pub fn answers<T: Send>(
    model: &Model,
    part: &Subset,
    keep: impl Fn(Answer) -> T + Sync,
) -> impl Iterator<Item = T> {
    map_blocks(model, part, move |evaluator, _, run| {
        let inputs = run.scores.chunks(model.coding.outputs()).zip(run.familiarities);
        inputs
            .map(|(scores, familiarity)| keep(evaluator.create_answer(scores, familiarity)))
            .collect()
    })
}

/// How integer models did, and the float ones on the same inputs.
#[derive(Clone, Debug)]
pub struct Scoring {
    pub integer: Tally,
    pub float: Option<Tally>,
    /// Each integer answer's margin, and whether it was right.
    pub margins: Vec<(i32, bool)>,
    /// How many inputs were unlike the training data.
    pub unfamiliar: usize,
    log_likelihood: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    pub integer: Metrics,
    pub float: Option<Metrics>,
    /// The mean over the inputs, from the integer model's scores, if it has one that is finite.
    pub log_likelihood: Option<f64>,
}

impl Scoring {
    /// With no inputs yet.
    pub fn new(model: &Model) -> Self {
        Self {
            integer: Tally::new(model.coding.task.is_ranking(), model.coding.code.labels),
            float: None,
            margins: Vec::new(),
            unfamiliar: 0,
            log_likelihood: Some(0.0),
        }
    }

    pub fn of(model: &Model, float: Option<&Folded>, part: &Subset) -> Self {
        let mut scoring = Self::new(model);
        scoring.add(model, float, part);
        scoring
    }

    pub fn add(&mut self, model: &Model, float: Option<&Folded>, part: &Subset) {
        let (decoding, coding) = (model.decoding(), &model.coding);
        let log_likelihoods = coding.log_likelihoods();
        let answer = |_: &Evaluator, rows: Rows, Run { taken, scores, familiarities }| {
            let floats = float.map(|float| match model.input.signal {
                Some(_) => float.scores_of_features(&taken),
                None => float.scores(&rows.raw),
            });
            let logits: Vec<f32> =
                scores.iter().map(|&score| score as f32 / SCORE_UNIT as f32).collect();
            let likelihoods = log_likelihoods(&logits, &rows.true_label_sets);
            let row = |(index, true_labels): (usize, LabelSet)| {
                let decode = |scores: &Vec<i32>| {
                    let scores = &scores[index * coding.outputs()..][..coding.outputs()];
                    (decoding.decode(scores), scores.to_vec())
                };
                (
                    true_labels,
                    decode(&scores),
                    floats.as_ref().map(decode),
                    likelihoods.as_ref().map(|all| all[index]),
                    familiarities[index] != Familiarity::Familiar,
                )
            };
            rows.true_label_sets.into_iter().enumerate().map(row).collect()
        };
        for (index, (true_labels, ((labels, margin), scores), float, likelihood, unfamiliar)) in
            map_blocks(model, part, answer).enumerate()
        {
            let judge = |labels| (labels, coding.task.is_right(true_labels, labels));
            self.integer.add(true_labels, judge(labels), &scores, part.group(index));
            self.margins.push((margin, judge(labels).1));
            self.unfamiliar += usize::from(unfamiliar);
            self.log_likelihood =
                self.log_likelihood.zip(likelihood).map(|(sum, term)| sum + f64::from(term));
            if let Some(((labels, _), scores)) = float {
                let tally = self.float.get_or_insert_with(|| Self::new(model).integer);
                tally.add(true_labels, judge(labels), &scores, part.group(index));
            }
        }
    }

    pub fn scores(&self) -> Scores {
        Scores {
            integer: self.integer.metrics(),
            float: self.float.as_ref().map(Tally::metrics),
            log_likelihood: self
                .log_likelihood
                .filter(|sum| sum.is_finite())
                .map(|sum| sum / self.margins.len() as f64),
        }
    }
}
