//! Tasks that turn sums into activations, and activations into scores.

use sharpbit_model::geometry::POINT;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::kernels::headers::{OutputsHeader, RequantizeHeader};
use zerocopy::IntoBytes;

use super::{Lowering, output_layer};
use crate::pack::buffer::Buffer;
use crate::pack::requantization::{Requantization, RescaleKind};
use crate::pack::task::{Band, BufferRef, Task, UnresolvedOp};

impl Lowering {
    /// Makes activations of the sums of the task before.
    pub(super) fn requantize(&mut self, mut requantization: Requantization, out: Buffer) {
        let header = RequantizeHeader { is_shared: (requantization.rescales.len() == 1).into() };
        let (kernel, header) = match requantization.get_kind() {
            RescaleKind::Native => {
                // This kernel has a rescale for each byte of its output.
                let first = requantization.rescales[0];
                requantization.rescales.resize(out.shape.channels, first);
                requantization.rescales.resize(out.pixel, first.to_blank());
                (Kernel::Activations, &[][..])
            }
            RescaleKind::Exact => (Kernel::RequantizeExact, header.as_bytes()),
            RescaleKind::General => (Kernel::RequantizeGeneral, header.as_bytes()),
        };
        let layer = Layer { clamp: requantization.clamp, ..output_layer(out) };
        let params = [header, &requantization.to_bytes()].concat();
        self.rows(kernel, layer, &params, &[self.next() - 1], POINT, out);
    }

    /// Writes all of `source` as the scores at `address`.
    pub(super) fn outputs(&mut self, source: usize, offset: u8, address: usize) {
        let input = self.buffer(source);
        let shape = input.shape;
        let layer = self.window_layer(source, POINT, Buffer::scores(shape));
        let header = OutputsHeader { offset: offset.into() };
        let unresolved_op = UnresolvedOp {
            layer: self.out.add_layer(Kernel::Outputs, layer, header.as_bytes()),
            rows: shape.height,
            cols: shape.width,
            src: BufferRef::In { buffer: source, offset: input.start_of(0) },
            aux: BufferRef::Fixed(0),
            dst: BufferRef::Fixed(address),
        };
        let reads = vec![(source, input.before[0]..input.before[0] + shape.height)];
        let bands =
            vec![Band { reads, writes: 0..0, ready: 1, unresolved_ops: vec![unresolved_op] }];
        self.out.tasks.push(Task::new(self.node, None, bands));
    }
}
