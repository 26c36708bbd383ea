//! The square of the difference of two tensors of one shape.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::imported::Requant;
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use super::add::{check_terms, sum_terms};
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_requant};

/// With this, a square is at most 2³⁰.
const MAX_TERM: i64 = 1 << 14;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SquaredDifference {
    /// A table of 256 for each operand. The second is negated, so that two terms add up to the difference.
    pub terms: Vec<i32>,
    pub requant: Requant,
}

impl Operation for SquaredDifference {
    fn get_name(&self) -> &'static str {
        "squared-difference"
    }

    fn count_inputs(&self) -> usize {
        2
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_terms(inputs, output, &self.terms, MAX_TERM)?;
        check_requant(&self.requant)
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        sum_terms(inputs, &self.terms)
            .map(|difference| self.requant.apply(difference.pow(2)))
            .collect()
    }
}
