//! The operators of a graph. Each has a file with its parameters, its shape rule, and its integer and float results.

mod add;
mod average;
mod history;
mod input;
mod join;
mod lookup;
mod lstm;
mod max_pool;
mod multiply;
mod outputs;
mod products;
mod reshape;
mod resize;
mod select;
mod softmax;
mod squared_difference;
mod svdf;
mod variable;
mod weighted;

use std::ops::Deref;

pub use join::Block;
pub use lstm::LOGISTIC_TABLE;
pub use resize::Tap;
use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor, Window};

use super::TensorSpec;
use super::rules::RuleError;
use super::weights::{Matrix, Weights};
use crate::float::weighted::Weighted;
use crate::geometry::Stage;

pub trait Operation {
    fn get_name(&self) -> &'static str;

    fn count_inputs(&self) -> usize {
        1
    }

    /// Checks its parameters and shapes. Evaluation and packing rely on that, and check nothing again.
    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError>;

    /// Returns one input's activations by the runtime's reference arithmetic, which defines the right answer.
    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, state: &mut [u8]) -> Vec<u8>;

    /// Returns the `state` that a sequence's first evaluation gets. Each evaluation changes it for the next.
    fn create_state(&self, _output: TensorSpec) -> Vec<u8> {
        Vec::new()
    }

    /// Whether it gives some of the model's scores in place of activations.
    fn is_head(&self) -> bool {
        false
    }

    /// Whether a device only copies runs of bytes for it, at any alignment and in any order.
    fn is_copy(&self) -> bool {
        false
    }

    /// Returns a head's scores for one input.
    fn compute_scores(&self, _inputs: &[Tensor]) -> Vec<i32> {
        Vec::new()
    }

    fn get_window(&self) -> Option<Window> {
        None
    }

    fn get_weights(&self) -> Option<&Weights> {
        None
    }

    /// Returns the matrices that a layer with a memory applies once for each row of its output.
    fn get_matrices(&self) -> &[Matrix] {
        &[]
    }

    fn create_stage(&self, input: Shape, output: Shape) -> Stage {
        let stage = Stage::new(input, output, self.get_window());
        if self.get_weights().is_some() { stage.with_weights(false) } else { stage }
    }

    /// Returns the float outputs of some inputs, before any bias or ReLU, if it has a float form. They are one sequence.
    fn evaluate_float(
        &self,
        stage: &Stage,
        inputs: &[&[f32]],
        weights: &[f32],
    ) -> Option<Vec<f32>> {
        self.get_weights().map(|_| Weighted::new(stage).apply(inputs[0], weights))
    }
}

macro_rules! operators {
    ($($module:ident::$name:ident,)*) => {
        $(pub use $module::$name;)*

        /// It dereferences to its [`Operation`].
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Operator {
            $($name($name),)*
        }

        impl Deref for Operator {
            type Target = dyn Operation;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(operation) => operation,)*
                }
            }
        }

        $(impl From<$name> for Operator {
            fn from(operation: $name) -> Self {
                Self::$name(operation)
            }
        })*
    };
}

// A file stores an operator by its index in this list.
operators! {
    input::Input,
    weighted::Conv,
    weighted::Depthwise,
    weighted::Dense,
    weighted::Scores,
    max_pool::MaxPool,
    max_pool::GlobalMax,
    average::GlobalAverage,
    add::Add,
    products::Products,
    lookup::Lookup,
    select::Select,
    reshape::Reshape,
    average::AveragePool,
    softmax::Softmax,
    outputs::Outputs,
    squared_difference::SquaredDifference,
    multiply::Multiply,
    join::Join,
    history::History,
    variable::ReadVariable,
    variable::WriteVariable,
    lstm::Lstm,
    svdf::Svdf,
    resize::Resize,
}

/// Returns a tensor of `shape`, from a function of each output's pixel and channel.
fn map_outputs<T>(shape: Shape, compute: impl Fn([usize; 2], usize) -> T) -> Vec<T> {
    let get_pixel = |index: usize| [index / shape.width, index % shape.width];
    (0..shape.values())
        .map(|index| compute(get_pixel(index / shape.channels), index % shape.channels))
        .collect()
}
