//! The vectorised float layers that training and evaluation share.
//!
//! Tensors are stored by sample, row, column and channel. Weights are stored by tap and input
//! channel, and then by output channel.

pub mod buffer;
pub mod pool;
pub mod product;
#[cfg(test)]
mod tests;
pub mod weighted;

use crate::simd::vectorize;

/// Joins two tensors' rows, which have these widths.
pub fn join_rows(widths: [usize; 2], left: &[f32], right: &[f32]) -> Vec<f32> {
    left.chunks(widths[0])
        .zip(right.chunks(widths[1]))
        .flat_map(|(left, right)| left.iter().chain(right))
        .copied()
        .collect()
}

/// `value = max(value + bias, floor)`, with `bias` repeated along `values`.
pub fn add_bias(values: &mut [f32], bias: &[f32], floor: f32) {
    vectorize! {
        for chunk in values.chunks_mut(bias.len()) {
            chunk.iter_mut().zip(bias).for_each(|(value, bias)| *value = (*value + bias).max(floor));
        }
    }
}
