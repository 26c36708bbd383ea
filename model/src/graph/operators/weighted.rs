//! Convolutions and dense layers. A trained one and an imported one differ only in their rounding.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor, Window};

use super::{Operation, map_outputs};
use crate::geometry::{Stage, whole};
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_overlap};
use crate::graph::weights::Weights;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conv {
    pub window: Window,
    pub weights: Weights,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depthwise {
    pub window: Window,
    pub weights: Weights,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dense {
    pub weights: Weights,
}

/// A dense layer that gives the next of the model's scores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scores {
    pub weights: Weights,
}

fn check_weights(
    operation: &dyn Operation,
    input: TensorSpec,
    output: TensorSpec,
) -> Result<(), RuleError> {
    operation.get_weights().into_iter().try_for_each(|weights| {
        weights.rounding.check()?;
        weights.check(operation.create_stage(input.shape, output.shape))
    })
}

/// `compute_sum` is given an output's pixel, its channel and that channel's weights.
fn apply_weights(
    weights: &Weights,
    output: TensorSpec,
    compute_sum: impl Fn([usize; 2], usize, &[i8]) -> i32,
) -> Vec<u8> {
    let channels = Vec::from_iter(weights.iter_channels());
    map_outputs(output.shape, |pixel, channel| {
        weights.rounding.apply(
            channel,
            compute_sum(pixel, channel, channels[channel].0),
            output.zero_point,
        )
    })
}

impl Operation for Conv {
    fn get_name(&self) -> &'static str {
        "conv"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_overlap(self.window, [inputs[0].shape, output.shape])?;
        check_weights(self, inputs[0], output)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        apply_weights(&self.weights, output, |pixel, _, values| {
            inputs[0].convolve(self.window, pixel, values)
        })
    }

    fn get_window(&self) -> Option<Window> {
        Some(self.window)
    }

    fn get_weights(&self) -> Option<&Weights> {
        Some(&self.weights)
    }
}

impl Operation for Depthwise {
    fn get_name(&self) -> &'static str {
        "depthwise"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_overlap(self.window, [inputs[0].shape, output.shape])?;
        check_count("channels", output.shape.channels, inputs[0].shape.channels)?;
        check_weights(self, inputs[0], output)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        apply_weights(&self.weights, output, |pixel, channel, values| {
            inputs[0].depthwise(self.window, pixel, channel, values)
        })
    }

    fn get_window(&self) -> Option<Window> {
        Some(self.window)
    }

    fn get_weights(&self) -> Option<&Weights> {
        Some(&self.weights)
    }

    fn create_stage(&self, input: Shape, output: Shape) -> Stage {
        Stage::new(input, output, Some(self.window)).with_weights(true)
    }
}

impl Operation for Dense {
    fn get_name(&self) -> &'static str {
        "dense"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("pixels", output.shape.pixels(), 1)?;
        check_weights(self, inputs[0], output)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        apply_weights(&self.weights, output, |pixel, _, values| {
            inputs[0].convolve(whole(inputs[0].shape), pixel, values)
        })
    }

    fn get_weights(&self) -> Option<&Weights> {
        Some(&self.weights)
    }
}

impl Operation for Scores {
    fn get_name(&self) -> &'static str {
        "scores"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("pixels", output.shape.pixels(), 1)?;
        check_count(
            "exact roundings",
            self.weights.rounding.get_requants().map_or(0, <[_]>::len),
            0,
        )?;
        self.weights.check(self.create_stage(inputs[0].shape, output.shape))
    }

    fn evaluate(&self, _: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        Vec::new()
    }

    fn is_head(&self) -> bool {
        true
    }

    fn compute_scores(&self, inputs: &[Tensor]) -> Vec<i32> {
        let sum = |values| inputs[0].convolve(whole(inputs[0].shape), [0, 0], values);
        self.weights.iter_channels().map(|(values, rescale)| rescale.score(sum(values))).collect()
    }

    fn get_weights(&self) -> Option<&Weights> {
        Some(&self.weights)
    }
}
