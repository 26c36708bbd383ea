//! Gives activations as the model's scores.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    /// It is subtracted from each.
    pub offset: u8,
}

impl Operation for Outputs {
    fn get_name(&self) -> &'static str {
        "outputs"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, inputs[0].shape)
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        inputs[0].values.to_vec()
    }

    fn is_head(&self) -> bool {
        true
    }

    fn compute_scores(&self, inputs: &[Tensor]) -> Vec<i32> {
        inputs[0].values.iter().map(|&value| i32::from(value) - i32::from(self.offset)).collect()
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].to_vec())
    }
}
