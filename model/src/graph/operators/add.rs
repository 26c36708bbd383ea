//! The sum of two tensors of one shape.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::Addition;
use sharpbit_runtime::reference::imported::{
    Requant, {self},
};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_range, check_requant, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Add {
    Native(Addition),
    /// Gives another interpreter's bits, by a table of 256 terms for each operand.
    Exact {
        terms: Vec<i32>,
        requant: Requant,
    },
}

/// Checks both operands' shapes, and their tables of terms within ±`max_term`.
pub(super) fn check_terms(
    inputs: &[TensorSpec],
    output: TensorSpec,
    terms: &[i32],
    max_term: i64,
) -> Result<(), RuleError> {
    inputs.iter().try_for_each(|input| check_shape(output.shape, input.shape))?;
    check_count("terms", terms.len(), 2 * 256)?;
    terms.iter().try_for_each(|&term| check_range("term", term, -max_term..=max_term))
}

/// Yields the sum of the two operands' terms for each activation.
pub(super) fn sum_terms(inputs: &[Tensor], terms: &[i32]) -> impl Iterator<Item = i32> {
    let terms = terms.as_chunks().0.try_into().expect("the model is valid");
    inputs[0].values.iter().zip(inputs[1].values).map(move |(&a, &b)| imported::sum(terms, a, b))
}

impl Operation for Add {
    fn get_name(&self) -> &'static str {
        "add"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        match self {
            Self::Native(Addition { multipliers, offset }) => {
                inputs.iter().try_for_each(|input| check_shape(output.shape, input.shape))?;
                let products = multipliers.map(|multiplier| 255 * i64::from(multiplier).abs());
                let max_sum = products[0] + products[1] + i64::from(*offset).abs();
                check_range("most extreme sum", max_sum, 0..=i32::MAX.into())
            }
            Self::Exact { terms, requant } => {
                check_terms(inputs, output, terms, (1 << 29) - 1)?;
                check_requant(requant)
            }
        }
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        match self {
            Self::Native(addition) => inputs[0]
                .values
                .iter()
                .zip(inputs[1].values)
                .map(|(&a, &b)| addition.apply(a, b))
                .collect(),
            Self::Exact { terms, requant } => {
                sum_terms(inputs, terms).map(|sum| requant.apply(sum)).collect()
            }
        }
    }

    fn count_inputs(&self) -> usize {
        2
    }

    fn evaluate_float(&self, _: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(inputs[0].iter().zip(inputs[1]).map(|(a, b)| a + b).collect())
    }
}
