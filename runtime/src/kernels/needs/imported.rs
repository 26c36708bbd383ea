//! The memory that the kernels of imported models touch.

use super::{Aux, NEVER, Needs, Size, aligned, input, n, read_header, size, span};
use crate::image::{Layer, Op};
use crate::kernels::headers::{OutputsHeader, RequantizeHeader};
use crate::reference::imported::{ChannelScale, StepEstimate};

const TABLE: Size = size::<[i32; 256]>();

pub fn input_steps(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    Needs { params: size::<StepEstimate>() + size::<[i32; 255]>(), ..input(layer, 4, n(0)) }
}

pub fn requantize<R>(layer: &Layer, _: &Op, params: &[u32]) -> Needs {
    let (channels, header) = (n(layer.channels), read_header::<RequantizeHeader>(params));
    let count = if header.is_shared == 0 { channels } else { n(1) };
    aligned(channels * n(4), channels, size::<RequantizeHeader>() + size::<R>() * count)
}

pub fn add_terms<R>(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    Needs { params: TABLE * n(2) + size::<R>(), ..super::add(layer, op, params) }
}

pub fn multiply<R>(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    Needs { params: size::<[i32; 2]>() + size::<R>(), ..super::add(layer, op, params) }
}

pub fn scale_channels(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    aligned(n(layer.channels), n(layer.channels), n(layer.channels) * size::<ChannelScale>())
}

pub fn lookup(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    aligned(n(layer.channels), n(layer.channels), n(256))
}

pub fn select(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    aligned(n(layer.run_len), n(layer.channels), n(layer.channels) * n(4))
}

/// Its window is the whole input.
pub fn reshape(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    let channels = n(params.first().copied().unwrap_or(0));
    let values = n(op.rows.into()) * n(op.cols.into()) * n(layer.channels);
    if values != n(layer.runs) * n(layer.run_len) * channels || values.0 == u32::MAX {
        return NEVER;
    }
    let src = span(layer.runs, layer.run_pitch, span(layer.run_len, layer.tap, channels));
    aligned(src, n(layer.channels), n(4))
}

pub fn average_pool(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    let counts = n(1 + u32::from(op.cols) + u32::from(op.rows)) + n(op.aux);
    Needs { params: counts * n(2), aux: Aux::Unused, ..super::max_pool(layer, op, params) }
}

/// It reads a second row and a second column only where their weights are not 0.
pub fn resize(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    let reach = |pitch: u32, weight: u32| n(if weight == 0 { 0 } else { pitch });
    let columns = params.as_chunks().0.iter().take(op.cols.into());
    let farthest =
        columns.fold(n(0), |max, &[offset, weight]| max.max(n(offset) + reach(layer.tap, weight)));
    let src = reach(layer.run_pitch, op.aux) + farthest + n(layer.channels);
    aligned(src, n(layer.channels), n(op.cols.into()) * n(8))
}

pub fn softmax(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    aligned(n(layer.channels), n(layer.channels), TABLE)
}

pub fn outputs(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let channels = n(layer.channels);
    Needs { src_mask: 0, ..aligned(channels, channels * n(4), size::<OutputsHeader>()) }
}
