//! LSTM and SVDF layers. A dense kernel makes their sums, in a buffer that lasts as long as they do.

use sharpbit_model::graph::Matrix;
use sharpbit_model::graph::operators::{LOGISTIC_TABLE, Lstm, Svdf};
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::Kernel;
use zerocopy::IntoBytes;

use super::copy::View;
use super::reduce::create_dense_layer;
use super::{Lowering, get_weighted, ranges};
use crate::pack::buffer::Buffer;
use crate::pack::kernels::list_channels;
use crate::pack::requantization::Requantization;
use crate::pack::task::{Band, BufferRef, Task, UnresolvedOp};

/// A matrix as a dense kernel has it.
struct PackedMatrix {
    /// The first column of each chunk, and its layer.
    chunks: Vec<(usize, usize)>,
    /// For the sums that the kernel gives.
    biases: Vec<i32>,
}

impl PackedMatrix {
    /// Yields the ops that add its products with the activations at `offset` in `buffer` to the sums at `dst`.
    fn multiply(
        &self,
        buffer: usize,
        offset: usize,
        dst: BufferRef,
    ) -> impl Iterator<Item = UnresolvedOp> {
        self.chunks.iter().map(move |&(column, layer)| {
            let src = BufferRef::In { buffer, offset: offset + column };
            UnresolvedOp { layer, rows: 1, cols: 1, src, aux: BufferRef::Scratch, dst }
        })
    }
}

impl Lowering {
    fn pack_matrix(&mut self, kernel: Kernel, matrix: &Matrix) -> PackedMatrix {
        let weights = matrix.to_weights();
        let channels = list_channels(&weights, &Requantization::from_biases(&weights));
        let chunks = ranges(channels[0].weights.len(), self.style.dense_chunk()).map(|columns| {
            let ks = Vec::from_iter(columns.clone().map(Some));
            (columns.start, create_dense_layer(&mut self.out, kernel, &channels, &ks))
        });
        let biases =
            channels.iter().map(|channel| get_weighted(kernel).get_rescale(channel).get_bias());
        PackedMatrix { chunks: chunks.collect(), biases: biases.collect() }
    }

    /// Adds a task that only prepares `len` bytes for the next one to work in, and returns its index.
    fn add_workspace(&mut self, len: usize, unresolved_ops: Vec<UnresolvedOp>) -> usize {
        let band = Band { reads: Vec::new(), writes: 0..1, ready: 1, unresolved_ops };
        self.out.tasks.push(Task::new(self.node, Some(Buffer::sums(len.div_ceil(4))), vec![band]));
        self.next() - 1
    }

    pub(super) fn add_lstm(
        &mut self,
        lstm: &Lstm,
        kernel: Kernel,
        source: usize,
        state_offset: usize,
        out: Buffer,
    ) {
        let [input_matrix, recurrent_matrix] =
            lstm.matrices.each_ref().map(|matrix| self.pack_matrix(kernel, matrix));
        let biases = [&input_matrix.biases[..], &recurrent_matrix.biases].concat();
        let params = [lstm.cell.as_bytes(), LOGISTIC_TABLE.as_bytes(), biases.as_bytes()].concat();
        let layer = self.out.add_layer(Kernel::Lstm, create_row_layer(out), &params);

        // The workspace has both matrices' sums, the cells, and the last output.
        let (unit_count, cells_start) = (out.shape.channels, size_of_val(&biases[..]));
        let (outputs_start, len) = (cells_start + 2 * unit_count, cells_start + 3 * unit_count);
        let [memory, state] = [(Some(self.next()), cells_start), (None, state_offset)]
            .map(|(buffer, offset)| View { buffer, offset, strides: [0; 2] });
        let memory_size = [1, 1, len - cells_start];
        let preparation = vec![
            self.fill(0..outputs_start, 0),
            match lstm.keeps_state {
                true => self.copy([state, memory], memory_size),
                false => self.fill(outputs_start..len, out.zero_point),
            },
        ];
        let (workspace, input) = (self.add_workspace(len, preparation), self.buffer(source));
        let locate = |offset: usize| BufferRef::In { buffer: workspace, offset };
        let task = self.add_bands(out, 1, false, |lowering, band, ys| {
            band.reads = vec![
                (source, input.before[0] + ys.start..input.before[0] + ys.end),
                (workspace, 0..1),
            ];
            let (ops, dst) = (
                &mut band.unresolved_ops,
                BufferRef::In { buffer: lowering.next(), offset: out.start_of(ys.start) },
            );
            ops.extend(input_matrix.multiply(source, input.start_of(ys.start), locate(0)));
            ops.extend(recurrent_matrix.multiply(
                workspace,
                outputs_start,
                locate(cells_start / 2),
            ));
            ops.push(UnresolvedOp {
                layer,
                rows: 1,
                cols: 1,
                src: BufferRef::Fixed(0),
                aux: locate(0),
                dst,
            });
            if lstm.keeps_state && ys.end == out.shape.height {
                ops.push(lowering.copy([memory, state], memory_size));
            }
        });
        task.writes_state = lstm.keeps_state;
    }

    pub(super) fn add_svdf(
        &mut self,
        svdf: &Svdf,
        kernel: Kernel,
        source: usize,
        state_offset: usize,
        out: Buffer,
    ) {
        let (features, [rank, len]) =
            (self.pack_matrix(kernel, &svdf.features), svdf.get_rank_and_len());
        let params = [
            svdf.filter.as_bytes(),
            svdf.biases.as_bytes(),
            features.biases.as_bytes(),
            svdf.time_weights.as_bytes(),
        ];
        let layer = Layer { runs: rank as u32, run_len: len as u32, ..create_row_layer(out) };
        let layer = self.out.add_layer(Kernel::Svdf, layer, &params.concat());
        let sum_bytes = size_of_val(&features.biases[..]);
        let preparation = vec![self.fill(0..sum_bytes, 0)];
        let (workspace, input) = (self.add_workspace(sum_bytes, preparation), self.buffer(source));
        let task = self.add_bands(out, 1, false, |lowering, band, _| {
            band.reads = vec![(source, input.before[0]..input.before[0] + 1), (workspace, 0..1)];
            let src = BufferRef::In { buffer: workspace, offset: 0 };
            let dst = BufferRef::In { buffer: lowering.next(), offset: out.start_of(0) };
            band.unresolved_ops.extend(features.multiply(source, input.start_of(0), src));
            band.unresolved_ops.push(UnresolvedOp {
                layer,
                rows: 1,
                cols: 1,
                src,
                aux: BufferRef::Fixed(state_offset),
                dst,
            });
        });
        task.writes_state = true;
    }
}

/// Returns the layer of a kernel that writes one pixel of `out`.
fn create_row_layer(out: Buffer) -> Layer {
    Layer { zero_point: out.zero_point, channels: out.shape.channels as u32, ..Layer::default() }
}
