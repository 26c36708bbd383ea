//! Tasks that only copy values, within the arena or to and from the state.

use std::ops::Range;

use sharpbit_model::graph::operators::Join;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::layers::Shape;

use super::{Lowering, ranges};
use crate::pack::buffer::Buffer;
use crate::pack::task::{Band, BufferRef, Task, UnresolvedOp};

/// One side of a copy.
#[derive(Clone, Copy)]
pub struct View {
    /// With none, it is in the state.
    pub buffer: Option<usize>,
    pub offset: usize,
    /// In bytes, to the next row and to the next column.
    pub strides: [usize; 2],
}

impl View {
    /// The pixels of the buffer of `task`, from real row `y` on.
    pub fn from_row(task: usize, buffer: Buffer, y: usize) -> Self {
        Self {
            buffer: Some(task),
            offset: buffer.start_of(y),
            strides: [buffer.pitch(), buffer.pixel],
        }
    }

    /// The same of a tensor of `shape` at `offset` in the state, where it has no padding.
    pub fn from_state_row(offset: usize, shape: Shape, y: usize) -> Self {
        let row_len = shape.width * shape.channels;
        Self { buffer: None, offset: offset + y * row_len, strides: [row_len, shape.channels] }
    }

    /// Starts at `origin`, and takes `steps`. Each is in rows, columns and channels.
    fn select(self, origin: [usize; 3], steps: [[usize; 3]; 2]) -> Self {
        let measure =
            |[y, x, channel]: [usize; 3]| y * self.strides[0] + x * self.strides[1] + channel;
        Self { offset: self.offset + measure(origin), strides: steps.map(measure), ..self }
    }
}

impl Lowering {
    /// Copies a box of `size`, in rows, columns and channels. At most one side is in the state.
    pub(super) fn copy(&mut self, mut views: [View; 2], size: [usize; 3]) -> UnresolvedOp {
        let [mut rows, mut cols, mut len] = size;
        // Pixels that are adjacent on both sides are one run, and then rows may be too.
        for _ in 0..2 {
            if cols == 1 || views.iter().all(|view| view.strides[1] == len) {
                (rows, cols, len) = (1, rows, cols * len);
                views.iter_mut().for_each(|view| view.strides = [0, view.strides[0]]);
            }
        }
        let [[src_row, src_col], [dst_row, dst_col]] =
            views.map(|view| view.strides.map(|stride| stride as u32));
        let layer =
            Layer { channels: len as u32, src_col, src_row, dst_col, dst_row, ..Layer::default() };
        let (kernel, state_offset) = match views {
            [View { buffer: None, offset, .. }, _] => (Kernel::Load, offset),
            [_, View { buffer: None, offset, .. }] => (Kernel::Store, offset),
            _ => (Kernel::Copy, 0),
        };
        let [src, dst] = views.map(|View { buffer, offset, .. }| {
            buffer.map_or(BufferRef::Fixed(0), |buffer| BufferRef::In { buffer, offset })
        });
        let layer = self.out.add_layer(kernel, layer, &[]);
        UnresolvedOp { layer, rows, cols, src, aux: BufferRef::Fixed(state_offset), dst }
    }

    /// Adds a task whose bands have `step` rows. `add_ops` gives each band its ops and its reads, after any padding is written.
    pub(super) fn add_bands(
        &mut self,
        out: Buffer,
        step: usize,
        has_gaps: bool,
        mut add_ops: impl FnMut(&mut Self, &mut Band, Range<usize>),
    ) -> &mut Task {
        let mut bands = Vec::new();
        for ys in ranges(out.shape.height, step) {
            let start = if ys.start == 0 { 0 } else { out.before[0] + ys.start };
            let end = if ys.end == out.shape.height { out.rows() } else { out.before[0] + ys.end };
            let mut band = Band { writes: start..end, ready: end, ..Band::default() };
            if has_gaps || end - start > ys.len() || out.margins() != [0, 0] {
                band.unresolved_ops
                    .push(self.fill(start * out.pitch()..end * out.pitch(), out.zero_point));
            }
            add_ops(self, &mut band, ys);
            bands.push(band);
        }
        self.out.tasks.push_mut(Task::new(self.node, Some(out), bands))
    }

    pub(super) fn add_join(&mut self, join: &Join, sources: &[usize], out: Buffer) {
        let step = self.style.count_band_rows(out.pitch());
        self.add_bands(out, step, join.has_padding(out.shape), |lowering, band, ys| {
            for block in &join.blocks {
                let count_rows_above = |y: usize| {
                    y.saturating_sub(block.target[0]).div_ceil(block.spacing[0]).min(block.size[0])
                };
                let rows = count_rows_above(ys.start)..count_rows_above(ys.end);
                if rows.is_empty() {
                    continue;
                }
                let (source, [_, cols, len], [down, across]) =
                    (sources[block.input], block.size, block.spacing);
                let (input, origin) = (lowering.buffer(source), block.locate_source(rows.start, 0));
                let last_row = block.locate_source(rows.end - 1, cols - 1)[0];
                band.reads
                    .push((source, input.before[0] + origin[0]..input.before[0] + last_row + 1));
                let from = View::from_row(source, input, 0).select(origin, block.steps);
                let to = View::from_row(lowering.next(), out, 0)
                    .select(block.locate_target(rows.start, 0), [[down, 0, 0], [0, across, 0]]);
                band.unresolved_ops.push(lowering.copy([from, to], [rows.len(), cols, len]));
            }
        });
    }
}
