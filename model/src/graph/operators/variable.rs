//! A tensor that one step writes and the next reads.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Tensor;

use super::Operation;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadVariable {
    /// What a sequence's first step reads.
    pub initial: Vec<u8>,
}

/// Its first input is the new value. Its second is the variable's [`ReadVariable`], whose state it shares. Nothing reads its output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteVariable;

impl Operation for ReadVariable {
    fn get_name(&self) -> &'static str {
        "read-variable"
    }

    fn count_inputs(&self) -> usize {
        0
    }

    fn is_copy(&self) -> bool {
        true
    }

    fn check(&self, _: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("initial values", self.initial.len(), output.shape.values())
    }

    fn evaluate(&self, _: &[Tensor], _: TensorSpec, state: &mut [u8]) -> Vec<u8> {
        state.to_vec()
    }

    fn create_state(&self, _: TensorSpec) -> Vec<u8> {
        self.initial.clone()
    }
}

impl Operation for WriteVariable {
    fn get_name(&self) -> &'static str {
        "write-variable"
    }

    fn count_inputs(&self) -> usize {
        2
    }

    fn is_copy(&self) -> bool {
        true
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, inputs[0].shape)?;
        check_count("values", output.shape.values(), inputs[1].shape.values())
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, state: &mut [u8]) -> Vec<u8> {
        state.copy_from_slice(inputs[0].values);
        state.to_vec()
    }
}
