//! A dense layer whose last outputs are filtered over time.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};
use sharpbit_runtime::reference::recurrent::SvdfFilter;
use zerocopy::IntoBytes;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::rules::{RuleError, check_count, check_range};
use crate::graph::{Matrix, TensorSpec};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Svdf {
    /// A row for each filter. Each output has the same number of adjacent ones.
    pub features: Matrix,
    /// By filter, oldest step first.
    pub time_weights: Vec<i16>,
    /// By output.
    pub biases: Vec<i32>,
    pub filter: SvdfFilter,
}

impl Svdf {
    /// Returns the filters of each output, and the steps that each filter spans.
    pub fn get_rank_and_len(&self) -> [usize; 2] {
        let filter_count = self.features.biases.len().max(1);
        [filter_count / self.biases.len().max(1), self.time_weights.len() / filter_count]
    }
}

impl Operation for Svdf {
    fn get_name(&self) -> &'static str {
        "svdf"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let ([rank, len], channel_count) = (self.get_rank_and_len(), output.shape.channels);
        check_count("pixels", inputs[0].shape.pixels().max(output.shape.pixels()), 1)?;
        check_count("biases", self.biases.len(), channel_count)?;
        check_range("rank or length", rank.min(len) as i64, 1..=i64::MAX)?;
        check_count("time weights", self.time_weights.len(), channel_count * rank * len)?;
        self.features.check(channel_count * rank, inputs[0].shape.channels)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, state: &mut [u8]) -> Vec<u8> {
        let ([rank, len], mut memory) =
            (self.get_rank_and_len(), vec![0i16; self.time_weights.len()]);
        memory.as_mut_bytes().copy_from_slice(state);
        let sums = self.features.multiply(inputs[0].values).into_iter().zip(&self.features.biases);
        let filters = sums.zip(memory.chunks_mut(len).zip(self.time_weights.chunks(len)));
        let totals = Vec::from_iter(filters.map(|((sum, &bias), (memory, weights))| {
            self.filter.advance(sum.wrapping_add(bias), memory, weights)
        }));
        state.copy_from_slice(memory.as_bytes());
        let activate = |(totals, &bias): (&[i32], &i32)| {
            self.filter
                .activate(totals.iter().copied().fold(bias, i32::wrapping_add), output.zero_point)
        };
        totals.chunks(rank).zip(&self.biases).map(activate).collect()
    }

    fn create_state(&self, _: TensorSpec) -> Vec<u8> {
        vec![0; 2 * self.time_weights.len()]
    }

    fn get_matrices(&self) -> &[Matrix] {
        std::slice::from_ref(&self.features)
    }

    fn create_stage(&self, input: Shape, output: Shape) -> Stage {
        let [rank, len] = self.get_rank_and_len();
        let fan_in = input.channels.saturating_add(len).saturating_mul(rank);
        Stage { fan_in, term_count: fan_in, ..Stage::new(input, output, None) }
    }
}
