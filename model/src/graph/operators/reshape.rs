//! The same activations in another shape.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reshape;

impl Operation for Reshape {
    fn get_name(&self) -> &'static str {
        "reshape"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("values", output.shape.values(), inputs[0].shape.values())
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        inputs[0].values.to_vec()
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].to_vec())
    }
}
