//! Copies, reorders and pads channels.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Select {
    /// Each output channel's index in the input. One past those gives the zero point.
    pub indices: Vec<u32>,
}

impl Select {
    fn select<T: Copy>(&self, values: &[T], channel_count: usize, padding: T) -> Vec<T> {
        let get_value =
            |pixel: &[T], index: u32| pixel.get(index as usize).copied().unwrap_or(padding);
        values
            .chunks(channel_count)
            .flat_map(|pixel| self.indices.iter().map(move |&index| get_value(pixel, index)))
            .collect()
    }
}

impl Operation for Select {
    fn get_name(&self) -> &'static str {
        "select"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, Shape { channels: self.indices.len(), ..inputs[0].shape })
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        self.select(inputs[0].values, inputs[0].shape.channels, output.zero_point)
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(self.select(inputs[0], stage.input.channels, 0.0))
    }
}
