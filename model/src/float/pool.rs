//! Layers with no weights, forward and backward.

use sharpbit_runtime::reference::layers::Shape;

use crate::geometry::{Stage, whole};
use crate::simd::vectorize;

/// Calls `visit(output offset, input offset)` for each pixel of each window of a pooling stage.
#[inline(always)]
fn each_tap(stage: &Stage, inputs: usize, mut visit: impl FnMut(usize, usize)) {
    let window = stage.window.unwrap_or(whole(stage.input));
    let (input, output) = (stage.input, stage.shape);
    for sample in 0..inputs / input.values() {
        for pixel in 0..output.pixels() {
            let corner = pixel / output.width * window.stride[0] * input.width
                + pixel % output.width * window.stride[1];
            for row in 0..window.size[0] {
                for col in 0..window.size[1] {
                    let source = sample * input.pixels() + corner + row * input.width + col;
                    visit(
                        (sample * output.pixels() + pixel) * input.channels,
                        source * input.channels,
                    );
                }
            }
        }
    }
}

pub fn max(stage: &Stage, x: &[f32]) -> Vec<f32> {
    vectorize! {
        let mut y = vec![f32::NEG_INFINITY; x.len() / stage.input.values() * stage.shape.values()];
        each_tap(stage, x.len(), |to, from| {
            y[to..][..stage.input.channels]
                .iter_mut()
                .zip(&x[from..])
                .for_each(|(limit, &value)| *limit = limit.max(value));
        });
        y
    }
}

/// Where values tie, only the first gets the gradient.
pub fn max_backward(stage: &Stage, x: &[f32], y: &[f32], dy: &mut [f32], dx: &mut [f32]) {
    vectorize! {
        each_tap(stage, x.len(), |to, from| {
            let outputs = dy[to..][..stage.input.channels].iter_mut().zip(&y[to..]);
            for ((dy, max), (dx, value)) in outputs.zip(dx[from..].iter_mut().zip(&x[from..])) {
                let passed = if value == max { *dy } else { 0.0 };
                *dx += passed;
                *dy -= passed;
            }
        });
    }
}

pub fn average(input: Shape, x: &[f32]) -> Vec<f32> {
    vectorize! {
        let mut y = vec![0.0; x.len() / input.pixels()];
        let share = 1.0 / input.pixels() as f32;
        for (means, sample) in y.chunks_mut(input.channels).zip(x.chunks(input.values())) {
            for pixel in sample.chunks(input.channels) {
                means.iter_mut().zip(pixel).for_each(|(mean, value)| *mean += value * share);
            }
        }
        y
    }
}

pub fn average_backward(input: Shape, dy: &[f32], dx: &mut [f32]) {
    vectorize! {
        let share = 1.0 / input.pixels() as f32;
        for (dy, sample) in dy.chunks(input.channels).zip(dx.chunks_mut(input.values())) {
            for pixel in sample.chunks_mut(input.channels) {
                pixel.iter_mut().zip(dy).for_each(|(dx, dy)| *dx += dy * share);
            }
        }
    }
}

/// The product of every two features of each sample, in the runtime's order.
pub fn products(features: usize, x: &[f32]) -> Vec<f32> {
    vectorize! {
        let mut y = Vec::with_capacity(x.len() * (features - 1) / 2);
        for x in x.chunks(features) {
            (1..features)
                .for_each(|next| y.extend(x[next..].iter().map(|second| x[next - 1] * second)));
        }
        y
    }
}

pub fn products_backward(features: usize, x: &[f32], mut dy: &[f32], dx: &mut [f32]) {
    vectorize! {
        for (x, dx) in x.chunks(features).zip(dx.chunks_mut(features)) {
            for next in 1..features {
                let row;
                (row, dy) = dy.split_at(features - next);
                dx[next - 1] += row.iter().zip(&x[next..]).map(|(dy, second)| dy * second).sum::<f32>();
                dx[next..].iter_mut().zip(row).for_each(|(dx, dy)| *dx += dy * x[next - 1]);
            }
        }
    }
}

/// Applies `reduce` to the values of each window that lie inside the input. It is slow, and takes any padding.
pub fn reduce_windows(stage: &Stage, x: &[f32], reduce: impl Fn(&[f32]) -> f32) -> Vec<f32> {
    let (Stage { input, shape, .. }, mut y, mut values) = (*stage, Vec::new(), Vec::new());
    let window = stage.window.unwrap_or(whole(input));
    for sample in x.chunks(input.values()) {
        for pixel in 0..shape.pixels() {
            let sources = Vec::from_iter(
                window.sources(input, pixel / shape.width, pixel % shape.width).flatten(),
            );
            for channel in 0..input.channels {
                values.splice(
                    ..,
                    sources.iter().map(|source| sample[source * input.channels + channel]),
                );
                y.push(reduce(&values));
            }
        }
    }
    y
}
