//! The mean of each window, or of each channel.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor, Window};

use super::{Operation, map_outputs};
use crate::float::pool;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_overlap, check_shape};
use crate::graph::weights::Rounding;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AveragePool {
    pub window: Window,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GlobalAverage {
    /// Of each channel's total. One serves for all.
    pub rounding: Rounding,
}

impl Operation for AveragePool {
    fn get_name(&self) -> &'static str {
        "average-pool"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("channels", output.shape.channels, inputs[0].shape.channels)?;
        check_overlap(self.window, [inputs[0].shape, output.shape])
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        map_outputs(output.shape, |pixel, channel| inputs[0].average(self.window, pixel, channel))
    }

    fn get_window(&self) -> Option<Window> {
        Some(self.window)
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(pool::reduce_windows(stage, inputs[0], |values| {
            values.iter().sum::<f32>() / values.len() as f32
        }))
    }
}

impl Operation for GlobalAverage {
    fn get_name(&self) -> &'static str {
        if self.rounding.get_requants().is_some() { "mean" } else { "global-average" }
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, Shape::flat(inputs[0].shape.channels))?;
        check_count("requantizations", self.rounding.count_channels(), 1)?;
        self.rounding.check()
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        map_outputs(output.shape, |_, channel| {
            self.rounding.apply(0, inputs[0].total(channel), output.zero_point)
        })
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(pool::average(stage.input, inputs[0]))
    }
}
