//! Convolutions and dense layers, forward and backward, on one thread.
//!
//! Samples go through in groups that stay in cache. Each group is copied into a frame of zeros, so that
//! no window has an edge.

use std::ops::Range;

use sharpbit_runtime::reference::layers::{Shape, Window};

use super::buffer::Buffer;
use super::product::{Product, steps, transpose};
use crate::geometry::{Stage, whole};

/// A group has about this many pixels of output, unless it would have more values than this.
const GROUP_PIXELS: usize = 192;
const GROUP_VALUES: usize = 1 << 16;

/// A tensor with a margin around each sample.
#[derive(Clone, Copy)]
struct Frame {
    inner: Shape,
    before: [usize; 2],
    sides: [usize; 2],
}

impl Frame {
    /// `reach` gives the side that windows need along each axis, the margin before included.
    fn new(inner: Shape, before: [usize; 2], reach: impl Fn(usize) -> usize) -> Self {
        let sides = [0, 1].map(|axis| reach(axis).max(before[axis] + sides(inner)[axis]));
        Self { inner, before, sides }
    }

    fn offset(self, sample: usize, [row, col]: [usize; 2]) -> usize {
        ((sample * self.sides[0] + row) * self.sides[1] + col) * self.inner.channels
    }

    /// The offsets of a grid of pixels in each sample.
    fn grid(self, samples: usize, [rows, cols]: &[Vec<usize>; 2]) -> Vec<usize> {
        let mut offsets = Vec::with_capacity(samples * rows.len() * cols.len());
        for sample in 0..samples {
            for &row in rows {
                offsets.extend(cols.iter().map(|&col| self.offset(sample, [row, col])));
            }
        }
        offsets
    }

    /// The offsets of a window's values. A depthwise layer has one for each pixel.
    fn taps(self, pixels: &[Vec<usize>; 2], depthwise: bool) -> Vec<usize> {
        let channels = if depthwise { 1 } else { self.inner.channels };
        self.grid(1, pixels).into_iter().flat_map(|pixel| pixel..pixel + channels).collect()
    }

    /// Room for some samples, unless they can be read where they are.
    fn room(self, samples: usize, depthwise: bool) -> Option<Buffer> {
        let is_needed = depthwise || self.sides != sides(self.inner);
        is_needed.then(|| Buffer::zeros(self.offset(samples, [0, 0])))
    }

    fn around<'a>(self, values: &'a [f32], room: &'a mut Option<Buffer>) -> &'a [f32] {
        let Some(room) = room else { return values };
        // With no margin at the sides, a sample's rows are one run.
        let rows = if self.sides[1] == self.inner.width { self.inner.height } else { 1 };
        for (sample, values) in values.chunks(self.inner.values()).enumerate() {
            for (row, run) in
                values.chunks(rows * self.inner.width * self.inner.channels).enumerate()
            {
                let index = self.offset(sample, [self.before[0] + row, self.before[1]]);
                room[index..][..run.len()].copy_from_slice(run);
            }
        }
        room.with_slack()
    }
}

fn sides(shape: Shape) -> [usize; 2] {
    [shape.height, shape.width]
}

pub struct Weighted {
    window: Window,
    input: Frame,
    output: Shape,
    depthwise: bool,
    /// In samples.
    group: usize,
    /// Of a group's windows, and of the values in one.
    corners: Vec<usize>,
    taps: Vec<usize>,
}

/// The layer that takes the output's gradient to the input's.
pub struct Reversed {
    output: Frame,
    phases: Vec<Phase>,
}

/// The input pixels that lie at one place within the stride, and so meet the same taps.
struct Phase {
    indices: Vec<usize>,
    corners: Vec<usize>,
    taps: Vec<usize>,
    weights: Buffer,
}

/// Where the input's gradient goes.
pub struct Inflow<'a> {
    pub reversed: &'a Reversed,
    pub gradient: &'a mut [f32],
    /// Otherwise it is overwritten.
    pub add: bool,
}

impl Weighted {
    pub fn new(stage: &Stage) -> Self {
        let (flat, output) = (Shape::flat(stage.input.values()), stage.shape);
        let (input, window) =
            stage.window.map_or((flat, whole(flat)), |window| (stage.input, window));
        let depthwise = stage.is_depthwise;
        let Window { size, stride, before } = window;
        let input =
            Frame::new(input, before, |axis| (sides(output)[axis] - 1) * stride[axis] + size[axis]);
        let group = (GROUP_PIXELS / output.pixels())
            .min(GROUP_VALUES / input.offset(1, [0, 0]).max(output.values()))
            .max(1);
        let corners =
            input.grid(group, &[0, 1].map(|axis| steps(sides(output)[axis], stride[axis])));
        let taps = input.taps(&size.map(|side| steps(side, 1)), depthwise);
        Self { window, input, output, depthwise, group, corners, taps }
    }

    /// The sums for whole samples, with no bias.
    pub fn apply(&self, x: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut y = vec![0.0; x.len() / self.input.inner.values() * self.output.values()];
        self.forward(x, &Buffer::of(weights), &mut y, |_| ());
        y
    }

    /// As [`Self::apply`], into `y`. `then` sees each part of it while that is still in cache.
    pub fn forward(
        &self,
        x: &[f32],
        weights: &Buffer,
        y: &mut [f32],
        mut then: impl FnMut(&mut [f32]),
    ) {
        let (&Self { group, depthwise, .. }, width) = (self, self.output.channels);
        let (mut room, indices) =
            (self.input.room(group, depthwise), steps(self.corners.len(), width));
        for (x, y) in x
            .chunks(group * self.input.inner.values())
            .zip(y.chunks_mut(group * self.output.values()))
        {
            let (a, rows) = (self.input.around(x, &mut room), &self.corners[..y.len() / width]);
            Product { a, rows, depth: &self.taps, b: weights, width, depthwise }
                .run(y, &indices, false);
            then(y);
        }
    }

    pub fn reversed(&self, weights: &[f32]) -> Reversed {
        let (Window { size, stride, before }, input) = (self.window, self.input.inner);
        // Input pixel i meets tap t of output pixel (i + before − t) / stride, where that is whole.
        let margin = [0, 1].map(|axis| (size[axis] - 1) / stride[axis]);
        let nearest = |axis: usize, pixel: usize| (pixel + before[axis]) / stride[axis];
        let output = Frame::new(self.output, margin, |axis| {
            margin[axis] + nearest(axis, sides(input)[axis] - 1) + 1
        });
        let (bare, of_tap) = (Frame::new(input, [0, 0], |_| 0), weights.len() / self.window.taps());
        let phase = |first: [usize; 2]| {
            let pixels = [0, 1].map(|axis| {
                Vec::from_iter((first[axis]..sides(input)[axis]).step_by(stride[axis]))
            });
            let taps = [0, 1].map(|axis| {
                Vec::from_iter(
                    ((first[axis] + before[axis]) % stride[axis]..size[axis]).step_by(stride[axis]),
                )
            });
            let mut turned = Buffer::used(taps[0].len() * taps[1].len() * of_tap);
            let numbers =
                taps[0].iter().flat_map(|row| taps[1].iter().map(move |col| row * size[1] + col));
            for (number, turned) in numbers.zip(turned.chunks_mut(of_tap)) {
                transpose(&weights[number * of_tap..][..of_tap], self.output.channels, turned);
            }
            let corners =
                [0, 1].map(|axis| pixels[axis].iter().map(|&pixel| nearest(axis, pixel)).collect());
            let taps = [0, 1].map(|axis| {
                taps[axis].iter().map(|tap| margin[axis] - tap / stride[axis]).collect()
            });
            Phase {
                indices: bare.grid(self.group, &pixels),
                corners: output.grid(self.group, &corners),
                taps: output.taps(&taps, self.depthwise),
                weights: turned,
            }
        };
        let [rows, cols] = [0, 1].map(|axis| stride[axis].min(sides(input)[axis]));
        Reversed {
            output,
            phases: (0..rows * cols).map(|index| phase([index / cols, index % cols])).collect(),
        }
    }

    /// Writes the weights' gradient to `dw`. `slope` writes the gradient of a range of the output.
    pub fn backward(
        &self,
        x: &[f32],
        mut slope: impl FnMut(Range<usize>, &mut [f32]),
        inflow: Option<Inflow>,
        dw: &mut [f32],
    ) {
        let (&Self { group, depthwise, output, .. }, input) = (self, self.input.inner);
        let (mut room, mut dy) =
            (self.input.room(group, depthwise), Buffer::used(group * output.values()));
        let mut inflow =
            inflow.map(|inflow| (inflow.reversed.output.room(group, depthwise), inflow));
        let indices = steps(self.taps.len(), output.channels);
        for (x, first) in x.chunks(group * input.values()).zip((0..).step_by(group)) {
            let samples = x.len() / input.values();
            let len = samples * output.values();
            slope(first * output.values()..first * output.values() + len, &mut dy[..len]);
            let (a, depth) =
                (self.input.around(x, &mut room), &self.corners[..samples * output.pixels()]);
            Product { a, rows: &self.taps, depth, b: &dy, width: output.channels, depthwise }.run(
                dw,
                &indices,
                first > 0,
            );

            let Some((room, Inflow { reversed, gradient, add })) = &mut inflow else { continue };
            let a = reversed.output.around(&dy[..len], room);
            for Phase { indices, corners, taps, weights } in &reversed.phases {
                let rows = &corners[..corners.len() / group * samples];
                let product =
                    Product { a, rows, depth: taps, b: weights, width: input.channels, depthwise };
                product.run(&mut gradient[first * input.values()..], indices, *add);
            }
        }
    }
}
