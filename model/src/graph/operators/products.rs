//! The product of every two features, for a quadratic head.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};
use sharpbit_runtime::reference::{self};

use super::Operation;
use crate::float::pool;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_range, check_rescale, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Products(pub reference::Products);

impl Operation for Products {
    fn get_name(&self) -> &'static str {
        "products"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let feature_count = inputs[0].shape.channels;
        check_count("input pixels", inputs[0].shape.pixels(), 1)?;
        check_shape(output.shape, Shape::flat(feature_count * (feature_count - 1) / 2))?;
        check_range("input zero point", self.0.input_zero, 0..=255)?;
        check_rescale(self.0.rescale)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        let mut activations = vec![0; output.shape.channels];
        self.0.apply(inputs[0].values, output.zero_point, &mut activations);
        activations
    }

    fn create_stage(&self, input: Shape, output: Shape) -> Stage {
        Stage { term_count: 1, ..Stage::new(input, output, None) }
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(pool::products(stage.input.channels, inputs[0]))
    }
}
