//! Tasks that take in their input a band of rows at a time: global pooling and dense layers.

use std::ops::Range;

use sharpbit_model::graph::Weights;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::Kernel;

use super::{Lowering, get_weighted, ranges};
use crate::pack::buffer::Buffer;
use crate::pack::kernels::{Channel, DENSE_CHUNK, list_channels};
use crate::pack::requantization::Requantization;
use crate::pack::task::{Band, BufferRef, Task, Tasks, UnresolvedOp};

impl Lowering {
    /// A task that folds all of `source` into one pixel, which starts as zeros. `work` gives a band's drafts.
    fn reduce(
        &mut self,
        source: usize,
        out: Buffer,
        step: usize,
        mut work: impl FnMut(&mut Tasks, Range<usize>, BufferRef) -> Vec<UnresolvedOp>,
    ) {
        let (input, dst) = (self.buffer(source), BufferRef::In { buffer: self.next(), offset: 0 });
        let mut bands = Vec::new();
        for ys in ranges(input.shape.height, step) {
            let mut unresolved_ops =
                Vec::from_iter((ys.start == 0).then(|| self.fill(0..out.pixel, 0)));
            unresolved_ops.extend(work(&mut self.out, ys.clone(), dst));
            let reads = vec![(source, input.before[0] + ys.start..input.before[0] + ys.end)];
            bands.push(Band {
                reads,
                writes: 0..1,
                ready: usize::from(ys.end == input.shape.height),
                unresolved_ops,
            });
        }
        self.out.tasks.push(Task::new(self.node, Some(out), bands));
    }

    pub(super) fn pool(&mut self, kernel: Kernel, source: usize, out: Buffer) {
        let input = self.buffer(source);
        let layer = Layer {
            channels: input.shape.channels as u32,
            src_col: input.pixel as u32,
            src_row: input.pitch() as u32,
            ..Layer::default()
        };
        let layer = self.out.add_layer(kernel, layer, &[]);
        self.reduce(source, out, self.style.count_band_rows(input.pitch()), |_, ys, dst| {
            let (rows, cols) = if input.margins() == [0, 0] {
                (1, ys.len() * input.shape.width)
            } else {
                (ys.len(), input.shape.width)
            };
            let src = BufferRef::In { buffer: source, offset: input.start_of(ys.start) };
            vec![UnresolvedOp { layer, rows, cols, src, aux: BufferRef::Fixed(0), dst }]
        });
    }

    /// Sums a dense layer's products as its input arrives, and gives the requantization of those sums.
    pub(super) fn dense(
        &mut self,
        kernel: Kernel,
        source: usize,
        weights: &Weights,
        requantization: &Requantization,
    ) -> Requantization {
        let (weighted, channels) = (get_weighted(kernel), list_channels(weights, requantization));
        let (input, limit) = (self.buffer(source), self.style.dense_chunk());
        let shape = input.shape;
        // The index of the weight that meets the buffer's byte at `offset`.
        let k_at = |offset: usize| {
            let from_start = offset - input.start_of(0);
            let (y, x, channel) = (
                from_start / input.pitch(),
                from_start % input.pitch() / input.pixel,
                from_start % input.pixel,
            );
            (x < shape.width && channel < shape.channels)
                .then(|| (y * shape.width + x) * shape.channels + channel)
        };
        let step = (DENSE_CHUNK / 2 / input.pitch()).max(1);
        self.reduce(
            source,
            Buffer::sums(weights.rounding.count_channels()),
            step,
            |out, ys, dst| {
                let start = input.start_of(ys.start);
                let len =
                    input.start_of(ys.end - 1) + (shape.width - 1) * input.pixel + shape.channels
                        - start;
                let unresolved_ops = ranges(len, limit).map(|chunk| {
                    let ks: Vec<Option<usize>> =
                        chunk.clone().map(|index| k_at(start + index)).collect();
                    let src = BufferRef::In { buffer: source, offset: start + chunk.start };
                    UnresolvedOp {
                        layer: create_dense_layer(out, kernel, &channels, &ks),
                        rows: 1,
                        cols: 1,
                        src,
                        aux: BufferRef::Scratch,
                        dst,
                    }
                });
                unresolved_ops.collect()
            },
        );
        let rescales = channels.iter().map(|channel| weighted.get_rescale(channel)).collect();
        Requantization { rescales, ..requantization.clone() }
    }
}

/// Returns the layer for a chunk of input, each byte of which meets the weight at its entry of `ks`, if any.
pub(super) fn create_dense_layer(
    tasks: &mut Tasks,
    kernel: Kernel,
    channels: &[Channel],
    ks: &[Option<usize>],
) -> usize {
    let select = |Channel { weights, rescale }: &Channel| Channel {
        weights: ks.iter().map(|k| k.map_or(0, |k| weights[k])).collect(),
        rescale: *rescale,
    };
    let mut layer = Layer {
        channels: channels.len() as u32,
        runs: 1,
        run_len: ks.len() as u32,
        ..Layer::default()
    };
    let params = get_weighted(kernel).pack_parameters(
        &mut layer,
        &Vec::from_iter(channels.iter().map(select)),
        1,
    );
    tasks.add_layer(kernel, layer, &params)
}
