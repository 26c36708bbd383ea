//! The last rows of earlier steps, followed by those of this one.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// The rows before a sequence's first. In a float graph they are real zeros.
    pub initial: Vec<u8>,
}

fn append<T: Copy>(kept: &mut [T], values: &[T]) -> Vec<T> {
    let outputs = [kept, values].concat();
    kept.copy_from_slice(&outputs[values.len()..]);
    outputs
}

impl Operation for History {
    fn get_name(&self) -> &'static str {
        "history"
    }

    fn is_copy(&self) -> bool {
        true
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_shape(output.shape, Shape { height: output.shape.height, ..inputs[0].shape })?;
        check_count(
            "values",
            output.shape.values(),
            self.initial.len() + inputs[0].shape.values(),
        )?;
        check_count("empty histories", self.initial.is_empty().into(), 0)
    }

    fn evaluate(&self, inputs: &[Tensor], _: TensorSpec, state: &mut [u8]) -> Vec<u8> {
        append(state, inputs[0].values)
    }

    fn create_state(&self, _: TensorSpec) -> Vec<u8> {
        self.initial.clone()
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        let mut kept = vec![0.0; self.initial.len()];
        Some(
            inputs[0]
                .chunks(stage.input.values())
                .flat_map(|values| append(&mut kept, values))
                .collect(),
        )
    }
}
