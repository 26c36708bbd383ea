//! All that gives a model's scores their meaning.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sharpbit_runtime::LabelSet;

use super::loss::Loss;
use super::posterior::Posterior;
use super::prior::PriorEntry;
use super::{Code, Count, Decoder, Task};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coding {
    pub task: Task,
    /// How many classes an answer names, or 0 if the task has no such number.
    pub k: usize,
    pub code: Code,
    pub decoder: Decoder,
    /// In the order in which the device tries them. It may be empty.
    pub prior: Vec<PriorEntry>,
    pub count: Option<Count>,
    /// Where the scores are the last activations, as in another framework's model. There may then be no labels.
    pub raw_outputs: Option<Outputs>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    pub count: usize,
    /// The log-odds of one step of an output, in the unit of scores.
    pub gain: i32,
    /// The least output at which each label is true. With none, the largest output's is.
    pub limits: Vec<i32>,
}

impl Coding {
    /// For labels, with the soft decoder and nothing else.
    pub fn of(code: Code) -> Self {
        Self {
            task: Task::Labels,
            k: 0,
            code,
            decoder: Decoder::Soft,
            prior: Vec::new(),
            count: None,
            raw_outputs: None,
        }
    }

    /// The number of scores.
    pub fn outputs(&self) -> usize {
        let count = self.code.outputs() + self.count.as_ref().map_or(0, Count::head_outputs);
        self.raw_outputs.as_ref().map_or(count, |outputs| outputs.count)
    }

    /// From inputs' logits to `ln p` of their truths, where the model has one that can be summed.
    pub fn log_likelihoods(&self) -> impl Fn(&[f32], &[LabelSet]) -> Option<Vec<f32>> + Sync {
        let posterior = Posterior::new(&self.code, self.decoder, &self.prior);
        move |logits, true_label_sets| {
            // A label that the model lacks has no probability.
            let has_unknown_label =
                true_label_sets.iter().any(|labels| labels.contains(self.code.labels));
            if self.task.is_ranking() || self.raw_outputs.is_some() || has_unknown_label {
                return None;
            }
            match self.create_loss(true_label_sets, &[]) {
                Some(loss) => Some(loss.assess(logits).0),
                None => Some(posterior.as_ref()?.log_likelihoods(logits, true_label_sets)),
            }
        }
    }

    /// Returns the loss of a batch, if the task or a count decides it. `lists` has the rows of each query.
    pub fn create_loss(
        &self,
        true_label_sets: &[LabelSet],
        lists: &[Range<usize>],
    ) -> Option<Loss<'_>> {
        let counted =
            self.count.as_ref().map(|count| Loss::counted(&self.code, count, true_label_sets));
        counted.or_else(|| self.task.create_loss(self, true_label_sets, lists))
    }
}
