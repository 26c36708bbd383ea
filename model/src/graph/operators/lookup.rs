//! Any function of one activation.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lookup {
    /// The output for each of the 256 activations.
    pub table: Vec<u8>,
}

impl Operation for Lookup {
    fn get_name(&self) -> &'static str {
        "lookup"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, inputs[0].shape)?;
        check_count("table entries", self.table.len(), 256)
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        inputs[0].values.iter().map(|&value| self.table[usize::from(value)]).collect()
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].to_vec())
    }
}
