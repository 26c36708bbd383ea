//! The memory that each kernel touches. Soundness rests on these being upper bounds.
//!
//! Sizes saturate, and a saturated size fits in no arena.

mod imported;
mod state;

use core::num::Saturating;

pub use imported::*;
pub use state::*;
use zerocopy::{FromBytes, IntoBytes};

use super::headers::{CountHeader, TileHeader};
use crate::MAX_LABELS;
use crate::decode::{Branch, Level, MAX_PAIR_LABELS, MAX_TABLE_OUTPUTS};
use crate::image::{Layer, Op, answer_bytes};
use crate::reference::input::Scaling;
use crate::reference::{Addition, Products, Rescale};

/// The most bytes that a kernel reads past the end of its last window.
pub const SLACK: u32 = 16;
/// The most input channels that the Winograd kernel's unrolled loop covers.
pub const MAX_WINOGRAD_CHANNELS: u32 = 128;
/// The most pixels in a window.
pub const MAX_TAPS: u32 = 512;
/// The longest window that a sparse kernel's list can index.
pub const MAX_SPARSE_WINDOW: u32 = 1 << 12;

type Size = Saturating<u32>;

/// What an op touches, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// Read from the start of each window.
    pub src: Size,
    /// Written, and perhaps read, from the start of each output pixel.
    pub dst: Size,
    /// Read from the start of the layer's parameters.
    pub params: Size,
    /// What [`Op::aux`] points at.
    pub aux: Aux,
    /// The low bits that must be clear in the addresses of windows.
    pub src_mask: u8,
    /// The same for output pixels.
    pub dst_mask: u8,
}

/// The meaning of [`Op::aux`]. Whatever it points at is aligned to 4.
#[derive(Clone, Copy, Debug)]
pub enum Aux {
    /// Nothing that the kernel reads or writes.
    Unused,
    /// Working space of this size.
    Scratch(Size),
    /// A second source of this size.
    Operand(Size),
    /// The length of a move, whose source and destination may overlap.
    Move,
    /// Nothing, and the source is the caller's input, read in sequence with `src_col` bytes to a pixel.
    Input,
    /// The offset of this many bytes of the state.
    State(Size),
    /// An offset into the state, at any alignment, which has the source in place of the arena.
    StateSource,
    /// The same for the destination.
    StateTarget,
}

const NEVER: Needs = aligned(n(u32::MAX), n(u32::MAX), n(u32::MAX));
const RESCALE: Size = size::<Rescale>();

const fn n(value: u32) -> Size {
    Saturating(value)
}

const fn size<T>() -> Size {
    n(size_of::<T>() as u32)
}

const fn aligned(src: Size, dst: Size, params: Size) -> Needs {
    Needs { src, dst, params, aux: Aux::Unused, src_mask: 3, dst_mask: 3 }
}

/// Returns zeros if `params` are too short for a header. The caller counts its size, so the loader then rejects the image.
fn read_header<T: FromBytes>(params: &[u32]) -> T {
    T::read_from_prefix(params.as_bytes()).map_or(T::new_zeroed(), |(header, _)| header)
}

/// `value` rounded up to a multiple of the power of two `unit`. Loops run at least once, so 0 is refused.
fn up(value: u32, unit: u32) -> Size {
    n((value.wrapping_sub(1) | (unit - 1)).saturating_add(1))
}

/// The extent of `count` things that lie `pitch` apart, the last of them `last` long.
pub(super) fn span(count: u32, pitch: u32, last: Size) -> Size {
    if count == 0 { n(u32::MAX) } else { n(count - 1) * n(pitch) + last }
}

/// A kernel that multiplies runs, each rounded up to `run_unit` bytes, for groups of channels.
fn weighted(layer: &Layer, run_unit: u32, dst: Size, params: Size, scratch: Size) -> Needs {
    let src = span(layer.runs, layer.run_pitch, up(layer.run_len, run_unit));
    Needs { aux: Aux::Scratch(scratch), src_mask: 0, ..aligned(src, dst, params) }
}

fn window_len(layer: &Layer, run_unit: u32) -> Size {
    n(layer.runs) * up(layer.run_len, run_unit)
}

/// A kernel that keeps channels apart, and reads `channels` bytes at each tap.
fn tapped(layer: &Layer, channels: Size, params: Size) -> Needs {
    let src = span(layer.runs, layer.run_pitch, span(layer.run_len, layer.tap, channels));
    aligned(src, up(layer.channels, 4), params)
}

pub fn never(_: &Layer, _: &Op, _: &[u32]) -> Needs {
    NEVER
}

pub fn move_words(_: &Layer, op: &Op, _: &[u32]) -> Needs {
    Needs { aux: Aux::Move, ..aligned(n(op.aux), n(op.aux), n(0)) }
}

pub fn fill(_: &Layer, op: &Op, _: &[u32]) -> Needs {
    Needs { dst_mask: 0, ..aligned(n(0), n(op.aux), n(0)) }
}

fn input(layer: &Layer, reading: u32, scaling: Size) -> Needs {
    let channels = n(layer.channels);
    let (src, params) = (channels * n(reading), channels * scaling);
    if src.0 != layer.src_col {
        return NEVER;
    }
    Needs { src, dst: channels, params, aux: Aux::Input, src_mask: 0, dst_mask: 0 }
}

pub fn input_u8(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    input(layer, 1, n(0))
}

pub fn input_i16(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    input(layer, 2, size::<Scaling>())
}

pub fn input_32(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    input(layer, 4, size::<Scaling>())
}

pub fn conv<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let params = up(layer.channels, 8) * (size::<R>() + window_len(layer, 1));
    weighted(layer, 1, up(layer.channels, 4), params, n(0))
}

pub fn depthwise<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    tapped(layer, channels, channels * (size::<R>() + window_len(layer, 1)))
}

/// The list has a word for each activation, and one that ends it.
pub fn sparse<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let len = window_len(layer, 4);
    if len.0 > MAX_SPARSE_WINDOW {
        return NEVER;
    }
    let params = up(layer.channels, 8) * (size::<R>() + len);
    weighted(layer, 4, up(layer.channels, 4), params, (len + n(1)) * n(4))
}

pub fn sparse_dense(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    let needs = sparse::<()>(layer, op, params);
    Needs { dst: needs.dst * n(4), ..needs }
}

/// It steps through columns by `tap`, in the input and in the output.
fn sliding_of(layer: &Layer, channel_bytes: Size) -> Needs {
    let has_stride = layer.src_col == layer.tap || n(layer.src_col) == n(layer.tap) * n(2);
    if [layer.runs, layer.run_len, layer.dst_col] != [3, 3, layer.tap] || !has_stride {
        return NEVER;
    }
    tapped(layer, up(layer.channels, 1), up(layer.channels, 1) * channel_bytes)
}

pub fn sliding<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    sliding_of(layer, n(12) + size::<R>())
}

pub fn dense(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let params = up(layer.channels, 8) * window_len(layer, 1);
    weighted(layer, 1, up(layer.channels, 4) * n(4), params, n(0))
}

pub fn dot(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    weighted(layer, 8, n(layer.channels) * n(4), n(layer.channels) * up(layer.run_len, 8), n(0))
}

/// It has no weights to bound its window.
pub fn max_pool(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    if window_len(layer, 1).0 > MAX_TAPS {
        return NEVER;
    }
    tapped(layer, up(layer.channels, 4), n(0))
}

pub fn global_max(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    aligned(channels, channels, n(0))
}

pub fn global_sum(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    aligned(channels, channels * n(4), n(0))
}

/// An addition's pixels follow each other with no gap, so it works on whole rows.
pub fn add(layer: &Layer, op: &Op, _: &[u32]) -> Needs {
    let pixel = up(layer.channels, 4);
    if [layer.src_col, layer.dst_col] != [pixel.0; 2] || !layer.run_pitch.is_multiple_of(4) {
        return NEVER;
    }
    let operand = span(op.rows.into(), layer.run_pitch, pixel * n(op.cols.into()));
    Needs { aux: Aux::Operand(operand), ..aligned(pixel, pixel, size::<Addition>()) }
}

pub fn products(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    aligned(n(layer.run_len), n(layer.channels), size::<Products>())
}

pub fn activations(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    aligned(channels * n(4), channels, channels * RESCALE)
}

pub fn scores(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = n(layer.channels);
    aligned(channels * n(4), channels * n(4), channels * RESCALE)
}

fn decoder(layer: &Layer, params: Size) -> Needs {
    if layer.channels as usize > MAX_LABELS {
        return NEVER;
    }
    aligned(n(layer.run_len) * n(4), n(answer_bytes(0, layer.channels)), params)
}

pub fn decode_signs(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    decoder(layer, n(0))
}

pub fn decode_tree(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let branches = n(layer.channels.wrapping_sub(1)) * size::<Branch>();
    Needs { aux: Aux::Scratch(n(layer.channels) * n(4)), ..decoder(layer, branches) }
}

pub fn decode_list(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    decoder(layer, n(layer.runs) * n(4))
}

pub fn decode_walk(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    Needs { aux: Aux::Scratch(n(layer.run_len) * n(4)), ..decode_list(layer, op, params) }
}

/// As [`decode_list`], after a header.
pub fn decode_with<T>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    decoder(layer, size::<T>() + n(layer.runs) * n(4))
}

pub fn decode_count(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    let levels = (n(read_header::<CountHeader>(params).max_labels) + n(1)) * size::<Level>();
    let aux = Aux::Scratch(n(layer.run_len) * n(4) + levels);
    Needs { aux, ..decode_with::<CountHeader>(layer, op, params) }
}

fn decode_search(layer: &Layer, params: impl FnOnce() -> u32) -> Needs {
    if layer.channels as usize > MAX_PAIR_LABELS || layer.run_len > u16::MAX.into() {
        return NEVER;
    }
    decoder(layer, n(params()))
}

pub fn decode_table(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    if layer.run_len as usize > MAX_TABLE_OUTPUTS {
        return NEVER;
    }
    decode_search(layer, || (layer.run_len.div_ceil(32) * 4) << layer.channels)
}

pub fn decode_pairs(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    decode_search(layer, || layer.run_len * 2)
}

pub fn dsp_conv<R>(layer: &Layer, _: &Op, params: &[u32]) -> Needs {
    let (channels, len) = (up(layer.channels, 2), window_len(layer, 4));
    let patch = len * n(2) * n(read_header::<TileHeader>(params).max_pixels.clamp(1, 3));
    weighted(layer, 4, channels, size::<TileHeader>() + channels * (size::<R>() + len), patch)
}

/// Tiles are 2 × 2 outputs, so a band of odd size reads one more row or column.
pub fn dsp_winograd<R>(layer: &Layer, op: &Op, _: &[u32]) -> Needs {
    let steps_match = [layer.src_col, layer.src_row] == [layer.tap, layer.run_pitch];
    if layer.tap > MAX_WINOGRAD_CHANNELS || !steps_match {
        return NEVER;
    }
    let (channels, position) = (up(layer.channels, 4), up(layer.tap, 8) * n(2));
    let (rows, cols) = (3 + u32::from(op.rows % 2), 3 + u32::from(op.cols % 2));
    let src = span(rows, layer.run_pitch, n(cols * layer.tap));
    let needs = aligned(src, channels, channels * (size::<R>() + position * n(16)));
    Needs { aux: Aux::Scratch((position + n(4)) * n(16) + n(4)), ..needs }
}

pub fn dsp_sliding(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    sliding_of(layer, n(32))
}

/// The taps' offsets are among the weights, so the window is as long as the largest of them says.
pub fn dsp_depthwise<R>(layer: &Layer, _: &Op, params: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    // `runs` counts the rounds of four taps that follow the first tap.
    let words = up(layer.runs, 1) * n(12) + n(4) + size::<R>();
    let groups = params.chunks_exact(words.0 as usize).take(channels.0 as usize / 4);
    let pairs = groups.flat_map(|group| {
        group.get(8..).unwrap_or_default().as_chunks::<6>().0.iter().take(2 * layer.runs as usize)
    });
    let farthest = pairs.fold(0, |most, pair| most.max(pair[0]).max(pair[1]));
    aligned(n(farthest) + channels, channels, channels * words)
}

pub fn dsp_dense(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (channels, len) = (up(layer.channels, 4), up(layer.run_len, 8));
    weighted(layer, 8, channels * n(4), channels * len, len * n(2))
}

pub fn m0_conv<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (channels, patch) = (up(layer.channels, 2), window_len(layer, 4) * n(2));
    weighted(layer, 4, channels, channels * (size::<R>() + patch), patch + channels * n(4))
}

pub fn m0_dense(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (channels, patch) = (up(layer.channels, 2), window_len(layer, 4) * n(2));
    weighted(layer, 4, channels * n(4), channels * patch, patch + channels * n(4))
}

/// As on the DSP cores, the taps' offsets are among the weights.
pub fn m0_depthwise<R>(layer: &Layer, _: &Op, params: &[u32]) -> Needs {
    let channels = up(layer.channels, 4);
    // `runs` counts the rounds of three taps.
    let taps = n(channels.0 / 4) * up(layer.runs, 1) * n(3);
    let offsets = params.iter().step_by(2).take(taps.0 as usize);
    let farthest = offsets.fold(0, |most, &offset| offset.max(most));
    let needs = aligned(n(farthest) + channels, channels, taps * n(8) + channels * size::<R>());
    Needs { aux: Aux::Scratch(channels * n(4)), ..needs }
}

/// Runs are copied in whole vectors, so the patch of each of `pixels` has one to spare.
fn helium_of(layer: &Layer, output: u32, rescale: Size, pixels: u32) -> Needs {
    let (channels, len) = (up(layer.channels, 4), up(window_len(layer, 1).0, 16));
    let patches = (len + n(16)) * n(pixels);
    weighted(layer, 16, channels * n(output), channels * (rescale + len), patches)
}

pub fn helium_conv<R>(layer: &Layer, op: &Op, _: &[u32]) -> Needs {
    helium_of(layer, 1, size::<R>(), op.cols.min(2).into())
}

pub fn helium_dense(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    helium_of(layer, 4, n(0), 1)
}

/// Taps go in rounds of three, so there may be two more than the window has.
pub fn helium_depthwise<R>(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (channels, taps) = (up(layer.channels, 8), n(window_len(layer, 1).0.div_ceil(3)) * n(3));
    let params = channels * (size::<R>() + taps);
    Needs { aux: Aux::Scratch(taps * n(4)), ..tapped(layer, channels, params) }
}
