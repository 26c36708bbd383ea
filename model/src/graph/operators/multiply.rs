//! The product of two tensors of one shape.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::imported::Multiplication;
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_range, check_requant, check_shape};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Multiply(pub Multiplication);

impl Operation for Multiply {
    fn get_name(&self) -> &'static str {
        "multiply"
    }

    fn count_inputs(&self) -> usize {
        2
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        for (input, zero_point) in inputs.iter().zip(self.0.zero_points) {
            check_shape(output.shape, input.shape)?;
            check_range("zero point", zero_point, 0..=255)?;
        }
        check_requant(&self.0.requant)
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        inputs[0].values.iter().zip(inputs[1].values).map(|(&a, &b)| self.0.apply(a, b)).collect()
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].iter().zip(inputs[1]).map(|(a, b)| a * b).collect())
    }
}
