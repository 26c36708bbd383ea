//! What the packings of weights share. The runtime's kernels describe their layouts.

use std::array;

use sharpbit_model::graph::Weights;
use sharpbit_runtime::image::Layer;
use zerocopy::{Immutable, IntoBytes};

use crate::pack::requantization::{ChannelRescale, Requantization};

/// One output channel.
#[derive(Clone, Debug)]
pub struct Channel {
    /// A weight for each byte of the window, or for each tap if it is depthwise.
    pub weights: Vec<i8>,
    pub rescale: ChannelRescale,
}

impl Channel {
    /// Zero past the end.
    pub fn get_weight(&self, k: usize) -> i32 {
        self.weights.get(k).copied().unwrap_or(0).into()
    }

    /// The rescaling for a kernel that takes 128 off each activation.
    pub fn get_centred_rescale(&self) -> ChannelRescale {
        let total: i32 = self.weights.iter().map(|&weight| i32::from(weight)).sum();
        self.rescale.add_bias(128 * total)
    }

    /// With each run padded to a multiple of `unit`.
    pub fn pad_runs(&self, run_len: u32, unit: usize) -> Self {
        let padded =
            |run: &[i8]| [run, &vec![0; run.len().next_multiple_of(unit) - run.len()]].concat();
        Self {
            weights: self.weights.chunks(run_len as usize).flat_map(padded).collect(),
            rescale: self.rescale,
        }
    }
}

pub struct Packer {
    pub bytes: Vec<u8>,
    /// The most pixels that the kernel may gather at once.
    pub max_tile: usize,
}

impl Packer {
    pub fn put<T: IntoBytes + Immutable>(&mut self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.bytes.extend(value.as_bytes()));
    }

    /// Writes the runtime's structures.
    pub fn put_rescales(&mut self, rescales: impl IntoIterator<Item = ChannelRescale>) {
        rescales.into_iter().for_each(|rescale| self.bytes.extend(rescale.as_bytes()));
    }

    /// The even and odd halfword pairs of the groups of 4 within `ks`.
    pub fn put_halfwords(&mut self, ks: std::ops::Range<usize>, weight: impl Fn(usize) -> i32) {
        self.put(ks.step_by(4).flat_map(|k| [k, k + 2, k + 1, k + 3]).map(|k| weight(k) as i16));
    }
}

pub fn list_channels(weights: &Weights, requantization: &Requantization) -> Vec<Channel> {
    let channels = weights.iter_channels().zip(&requantization.rescales);
    channels.map(|((values, _), &rescale)| Channel { weights: values.to_vec(), rescale }).collect()
}

/// Channels in groups of `N`, the last filled with empty ones.
pub fn iter_groups<const N: usize>(channels: &[Channel]) -> impl Iterator<Item = [Channel; N]> {
    let blank = || Channel { weights: Vec::new(), rescale: channels[0].rescale.to_blank() };
    channels
        .chunks(N)
        .map(move |group| array::from_fn(|lane| group.get(lane).cloned().unwrap_or_else(blank)))
}

pub fn get_tap_offset(layer: &Layer, tap: u32) -> u32 {
    tap / layer.run_len * layer.run_pitch + tap % layer.run_len * layer.tap
}
