//! A softmax over the channels of each pixel.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::imported::{self};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Softmax {
    /// The exponential of each of the 256 distances below the largest activation.
    pub powers: Vec<i32>,
}

impl Operation for Softmax {
    fn get_name(&self) -> &'static str {
        "softmax"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, inputs[0].shape)?;
        check_count("powers", self.powers.len(), 256)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        let (channel_count, mut activations) = (output.shape.channels, inputs[0].values.to_vec());
        let powers = self.powers[..].try_into().expect("the model is valid");
        for (logits, pixel) in
            inputs[0].values.chunks(channel_count).zip(activations.chunks_mut(channel_count))
        {
            imported::softmax(powers, logits, pixel);
        }
        activations
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        let mut outputs = inputs[0].to_vec();
        for pixel in outputs.chunks_mut(stage.shape.channels) {
            let max = pixel.iter().copied().fold(f32::MIN, f32::max);
            pixel.iter_mut().for_each(|value| *value = libm::expf(*value - max));
            let total: f32 = pixel.iter().sum();
            pixel.iter_mut().for_each(|value| *value /= total);
        }
        Some(outputs)
    }
}
