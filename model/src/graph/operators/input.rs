//! The model's input, as its first activations.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::RuleError;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input;

impl Operation for Input {
    fn get_name(&self) -> &'static str {
        "input"
    }

    fn check(&self, _: &[TensorSpec], _: TensorSpec) -> Result<(), RuleError> {
        Ok(())
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        // The caller gives it the scaled readings, which are no node's output.
        inputs[0].values.to_vec()
    }

    fn count_inputs(&self) -> usize {
        0
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].to_vec())
    }
}
