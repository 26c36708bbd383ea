//! The operations that networks are written in. A device has one [`Backend`].
//!
//! A tensor is a run of floats, whose shape is known from the graph. Where members train together, each
//! tensor has theirs one after another.

use serde::{Deserialize, Serialize};
use sharpbit_model::geometry::Stage;
use sharpbit_runtime::reference::layers::Shape;

pub const BETAS: [f64; 2] = [0.9, 0.99];
pub const EPSILON: f64 = 1e-8;
/// A roll repeats after this many values. It is prime, so that no layer's width divides it.
pub const PERIOD: usize = 65_521;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Device {
    #[default]
    Cpu,
    /// The first NVIDIA GPU, in a build with the feature `cuda`.
    Cuda,
    /// CUDA's operations on the CPU, to test them. It is slow.
    #[cfg(feature = "portable")]
    #[cfg_attr(feature = "clap", value(skip))]
    Portable,
}

/// One step of AdamW.
#[derive(Clone, Copy)]
pub struct Adam {
    /// From 1.
    pub step: i32,
    pub rate: f64,
    pub decay: f64,
}

/// Random values for one member's tensor: [`PERIOD`] of a table's from `start` on, as often as needed.
pub struct Roll<'a, T> {
    pub table: &'a T,
    pub start: usize,
    pub len: usize,
}

/// An operation is recorded for [`Self::backward`] if it depends on a variable.
pub trait Backend {
    type Tensor: Clone;
    /// Adam's two.
    type Moments;
    /// A file with no more values than this is kept on the device, whole.
    const KEPT_VALUES: usize;
    /// About how many values of input are made ready ahead of their steps.
    const VALUES_AHEAD: usize;

    fn constant(&self, values: &[f32]) -> Self::Tensor;
    fn variable(&self, values: &[f32]) -> Self::Tensor;
    /// This alone waits for the device.
    fn values(&self, tensor: &Self::Tensor) -> Vec<f32>;

    /// Some of a constant's rows, which have this width.
    fn rows(&mut self, all: &Self::Tensor, width: usize, rows: &[usize]) -> Self::Tensor;
    /// Makes each input of a constant from the rows, and then the columns, that it has in `picks`.
    fn resampled(
        &mut self,
        x: &Self::Tensor,
        shape: Shape,
        picks: &[Vec<usize>; 2],
    ) -> Self::Tensor;
    fn times(&mut self, x: &Self::Tensor, roll: Roll<Self::Tensor>) -> Self::Tensor;
    /// For a constant.
    fn plus(&mut self, x: &Self::Tensor, roll: Roll<Self::Tensor>) -> Self::Tensor;

    /// A stage with weights and a bias, and with batch norm if it has a gain. That also gives each channel's
    /// mean and variance. The gradient includes that of `sparsity` times the mean activation.
    fn layer(
        &mut self,
        stage: &Stage,
        x: &Self::Tensor,
        weights_and_bias: [&Self::Tensor; 2],
        gain: Option<&Self::Tensor>,
        sparsity: f32,
    ) -> (Self::Tensor, Option<[Self::Tensor; 2]>);
    /// Where values tie, only the first gets the gradient.
    fn max(&mut self, stage: &Stage, x: &Self::Tensor) -> Self::Tensor;
    fn average(&mut self, stage: &Stage, x: &Self::Tensor) -> Self::Tensor;
    fn products(&mut self, stage: &Stage, x: &Self::Tensor) -> Self::Tensor;
    fn add_relu(&mut self, a: &Self::Tensor, b: &Self::Tensor) -> Self::Tensor;
    /// Joins two tensors' rows, which have these widths.
    fn joined(
        &mut self,
        widths: [usize; 2],
        left: &Self::Tensor,
        right: &Self::Tensor,
    ) -> Self::Tensor;
    /// Each channel's weights on 127 steps to its largest. Gradients pass straight through.
    fn rounded_weights(&mut self, weights: &Self::Tensor, channels: usize) -> Self::Tensor;
    /// Values clipped to a range, and on multiples of `step`. Gradients pass straight through, unless clipped.
    fn rounded(&mut self, x: &Self::Tensor, range: [f32; 2], step: f32) -> Self::Tensor;

    /// Ends the recording, with the gradients of a loss whose gradient for `logits` is `gradient`.
    fn backward(&mut self, logits: Self::Tensor, gradient: &[f32]);
    /// Uses the variable's gradient from the last [`Self::backward`].
    fn update(&mut self, variable: &mut Self::Tensor, moments: &mut Self::Moments, adam: Adam);
    fn moments(&self, variable: &Self::Tensor, values: &[Vec<f32>; 2]) -> Self::Moments;
    fn saved_moments(&self, variable: &Self::Tensor, moments: &Self::Moments) -> [Vec<f32>; 2];
}
