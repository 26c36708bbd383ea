//! The layout of a streaming model's state, and the tasks that keep activations in it.

use sharpbit_model::graph::Node;
use sharpbit_model::serialization::append_words;
use sharpbit_runtime::image::{Layer, ModelHash};
use sharpbit_runtime::kernels::Kernel;
use zerocopy::IntoBytes;

use super::Lowering;
use super::copy::View;
use crate::pack::buffer::Buffer;
use crate::pack::task::{Band, BufferRef, Task, UnresolvedOp};

/// A history's bands are this much taller than others, since each has two ops that do little for each byte.
const HISTORY_BAND_FACTOR: usize = 2;

impl Lowering {
    fn add_state_writer(&mut self, band: Band) {
        self.out.tasks.push(Task {
            writes_state: true,
            ..Task::new(self.node, None, vec![Band { ready: 1, ..band }])
        });
    }

    /// Returns the offset of each node's state. If any has one, it adds the task that initializes them.
    pub(super) fn add_initial_state(&mut self, nodes: &[Node], hash: ModelHash) -> Vec<usize> {
        let mut words: Vec<u32> = Vec::new();
        let offsets = Vec::from_iter(nodes.iter().map(|node| {
            let offset = 4 * (1 + words.len());
            append_words(&mut words, &node.create_state());
            offset
        }));
        if !words.is_empty() {
            let runs =
                Vec::from_iter(words.chunk_by(u32::eq).map(|run| [run.len() as u32, run[0]]));
            let tag = u32::from_le_bytes(hash.as_chunks().0[0]).max(1);
            let layer =
                Layer { runs: runs.len() as u32, run_len: words.len() as u32, ..Layer::default() };
            let layer = self.out.add_layer(
                Kernel::InitializeState,
                layer,
                &[tag.as_bytes(), runs.as_bytes()].concat(),
            );
            let [src, aux, dst] = [BufferRef::Fixed(0); 3];
            let unresolved_ops = vec![UnresolvedOp { layer, rows: 1, cols: 1, src, aux, dst }];
            self.add_state_writer(Band { unresolved_ops, ..Band::default() });
            self.out.state_words = 1 + words.len();
        }
        offsets
    }

    /// Each band stores its rows further up the state than any that a later band loads.
    pub(super) fn add_history(&mut self, source: usize, state_offset: usize, out: Buffer) {
        let (input, shape) = (self.buffer(source), out.shape);
        let (new_count, kept_count) = (input.shape.height, shape.height - input.shape.height);
        let step = HISTORY_BAND_FACTOR * self.style.count_band_rows(out.pitch());
        let task = self.add_bands(out, step, false, |lowering, band, ys| {
            let task = lowering.next();
            let output = |y| View::from_row(task, out, y);
            let state = |y| View::from_state_row(state_offset, shape, y);
            let mut copy_rows = |views, count: usize| {
                band.unresolved_ops.extend(
                    (count > 0).then(|| lowering.copy(views, [count, shape.width, shape.channels])),
                );
            };
            let [first_new, first_stored] =
                [kept_count, new_count].map(|y| y.clamp(ys.start, ys.end));
            let new_rows = first_new.saturating_sub(kept_count)..ys.end.saturating_sub(kept_count);
            copy_rows([state(ys.start), output(ys.start)], first_new - ys.start);
            copy_rows(
                [View::from_row(source, input, new_rows.start), output(first_new)],
                new_rows.len(),
            );
            copy_rows(
                [output(first_stored), state(first_stored.saturating_sub(new_count))],
                ys.end - first_stored,
            );
            if !new_rows.is_empty() {
                band.reads.push((
                    source,
                    input.before[0] + new_rows.start..input.before[0] + new_rows.end,
                ));
            }
        });
        task.writes_state = true;
    }

    pub(super) fn add_variable_read(&mut self, state_offset: usize, out: Buffer) {
        self.add_bands(
            out,
            self.style.count_band_rows(out.pitch()),
            false,
            |lowering, band, ys| {
                let views = [
                    View::from_state_row(state_offset, out.shape, ys.start),
                    View::from_row(lowering.next(), out, ys.start),
                ];
                band.unresolved_ops
                    .push(lowering.copy(views, [ys.len(), out.shape.width, out.shape.channels]));
            },
        );
    }

    /// It waits for the last row of `reader`, so that the old value has been loaded.
    pub(super) fn add_variable_write(&mut self, [source, reader]: [usize; 2], state_offset: usize) {
        let (input, row_count) = (self.buffer(source), self.buffer(reader).rows());
        let shape = input.shape;
        let views =
            [View::from_row(source, input, 0), View::from_state_row(state_offset, shape, 0)];
        let unresolved_ops = vec![self.copy(views, [shape.height, shape.width, shape.channels])];
        let reads = vec![
            (source, input.before[0]..input.before[0] + shape.height),
            (reader, row_count - 1..row_count),
        ];
        self.add_state_writer(Band { reads, unresolved_ops, ..Band::default() });
    }
}
