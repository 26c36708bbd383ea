//! The largest activation of each window, or of each channel.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor, Window};

use super::{Operation, map_outputs};
use crate::float::pool;
use crate::geometry::{Stage, whole};
use crate::graph::TensorSpec;
use crate::graph::rules::{
    RuleError, check_axes, check_count, check_range, check_shape, is_inside,
};
use crate::limits::MAX_TAPS;

/// With a window of one pixel, it pads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaxPool {
    pub window: Window,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GlobalMax;

impl Operation for MaxPool {
    fn get_name(&self) -> &'static str {
        "max-pool"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        check_count("channels", output.shape.channels, inputs[0].shape.channels)?;
        // A window may lie wholly in the padding, within a limit.
        check_axes(self.window, [inputs[0].shape, output.shape], |axis, len, last_start| {
            self.window.before[axis] <= MAX_TAPS && last_start < len + 2 * MAX_TAPS
        })
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        map_outputs(output.shape, |pixel, channel| inputs[0].max(self.window, pixel, channel))
    }

    fn get_window(&self) -> Option<Window> {
        Some(self.window)
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        if is_inside(self.window, [stage.input, stage.shape]) {
            return Some(pool::max(stage, inputs[0]));
        }
        // Only a window that lies wholly in the padding gives a zero.
        Some(pool::reduce_windows(stage, inputs[0], |values| {
            values.iter().copied().reduce(f32::max).unwrap_or(0.0)
        }))
    }
}

impl Operation for GlobalMax {
    fn get_name(&self) -> &'static str {
        "global-max"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let zero_point = inputs[0].zero_point.into();
        check_range("zero point", output.zero_point, zero_point..=zero_point)?;
        check_shape(output.shape, Shape::flat(inputs[0].shape.channels))
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        map_outputs(output.shape, |pixel, channel| {
            inputs[0].max(whole(inputs[0].shape), pixel, channel)
        })
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        Some(pool::max(stage, inputs[0]))
    }
}
