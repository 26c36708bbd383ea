//! Whole layers, written plainly. Tensors are stored by row, then column, then channel.

use serde::{Deserialize, Serialize};

/// The size of a tensor. A time series is one column, and a flat input is one pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Shape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Shape {
    /// A single pixel.
    pub const fn flat(channels: usize) -> Self {
        Self { height: 1, width: 1, channels }
    }

    /// Rows times columns.
    pub const fn pixels(self) -> usize {
        self.height.saturating_mul(self.width)
    }

    /// The number of values.
    pub const fn values(self) -> usize {
        self.pixels().saturating_mul(self.channels)
    }
}

/// Which input pixels each output pixel sees. Pairs are `[vertical, horizontal]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The window's extent.
    pub size: [usize; 2],
    /// The step from one window to the next.
    pub stride: [usize; 2],
    /// Padding above and on the left. That below and on the right follows from the output's shape.
    pub before: [usize; 2],
}

impl Window {
    /// The number of pixels in the window.
    pub const fn taps(self) -> usize {
        self.size[0].saturating_mul(self.size[1])
    }

    /// The input pixel under each tap of output pixel `(y, x)`, or `None` for padding.
    pub fn sources(self, input: Shape, y: usize, x: usize) -> impl Iterator<Item = Option<usize>> {
        let along = move |axis: usize, at: usize, len: usize| {
            (0..self.size[axis]).map(move |tap| {
                let padded = at.checked_mul(self.stride[axis])?.checked_add(tap)?;
                padded.checked_sub(self.before[axis]).filter(|&source| source < len)
            })
        };
        along(0, y, input.height).flat_map(move |row| {
            along(1, x, input.width)
                .map(move |col| row?.checked_mul(input.width)?.checked_add(col?))
        })
    }
}

/// Activations with their shape.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Tensor<'a> {
    pub values: &'a [u8],
    pub shape: Shape,
    /// What padding holds.
    pub zero_point: u8,
}

impl Tensor<'_> {
    fn at(&self, pixel: Option<usize>, channel: usize) -> u8 {
        let index = pixel.and_then(|at| at.checked_mul(self.shape.channels)?.checked_add(channel));
        index.and_then(|at| self.values.get(at)).copied().unwrap_or(self.zero_point)
    }

    /// One output's sum in a convolution, with its `weights` by tap and then input channel.
    /// A dense layer is a convolution whose window is the whole input.
    pub fn convolve(&self, window: Window, [y, x]: [usize; 2], weights: &[i8]) -> i32 {
        let taps = window.sources(self.shape, y, x);
        dot(
            taps.flat_map(|pixel| (0..self.shape.channels).map(move |c| self.at(pixel, c))),
            weights,
        )
    }

    /// One output's sum in a depthwise convolution, with its `weights` by tap.
    pub fn depthwise(
        &self,
        window: Window,
        [y, x]: [usize; 2],
        channel: usize,
        weights: &[i8],
    ) -> i32 {
        dot(window.sources(self.shape, y, x).map(|pixel| self.at(pixel, channel)), weights)
    }

    /// The largest activation of `channel` in a window, padding included.
    pub fn max(&self, window: Window, [y, x]: [usize; 2], channel: usize) -> u8 {
        window.sources(self.shape, y, x).map(|pixel| self.at(pixel, channel)).max().unwrap_or(0)
    }

    /// The mean of `channel` in a window, padding left out.
    pub fn average(&self, window: Window, [y, x]: [usize; 2], channel: usize) -> u8 {
        let pixels = || window.sources(self.shape, y, x).filter(Option::is_some);
        let total = pixels().map(|pixel| self.at(pixel, channel).into()).fold(0, u32::wrapping_add);
        super::imported::average(total, pixels().count() as u32)
    }

    /// The sum of `channel` over all pixels, which a `Rescale` turns into their average.
    pub fn total(&self, channel: usize) -> i32 {
        (0..self.shape.pixels())
            .fold(0, |sum, at| sum.wrapping_add(self.at(Some(at), channel).into()))
    }
}

fn dot(activations: impl Iterator<Item = u8>, weights: &[i8]) -> i32 {
    activations.zip(weights).fold(0, |sum, (a, &w)| sum.wrapping_add(i32::from(a) * i32::from(w)))
}
