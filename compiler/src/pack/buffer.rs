//! How a tensor is stored: rows of pixels, with the padding that its readers need around them.

use sharpbit_model::Model;
use sharpbit_model::graph::TensorSpec;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::layers::Shape;

use super::kernels::{Banding, Form, get_descriptor};

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub shape: Shape,
    /// Bytes from one pixel to the next. Those past the channels hold anything, and meet zero weights.
    pub pixel: usize,
    /// Pixels of padding, as `[vertical, horizontal]`.
    pub before: [usize; 2],
    pub after: [usize; 2],
    pub zero_point: u8,
}

impl Buffer {
    /// One `i32` for each channel.
    pub fn sums(channels: usize) -> Self {
        Self { pixel: 4 * channels.next_multiple_of(4), ..Self::scores(Shape::flat(channels)) }
    }

    /// One `i32` for each value, with no gaps.
    pub fn scores(shape: Shape) -> Self {
        let pixel = 4 * shape.channels;
        Self { shape, pixel, before: [0; 2], after: [0; 2], zero_point: 0 }
    }

    /// The buffer of each node's output.
    pub fn of_nodes(model: &Model, kernels: &[Option<Kernel>]) -> Vec<Self> {
        let bare = model.nodes.iter().map(|node| {
            // Convolutions, dense layers and copies read unaligned bytes, so an input stays tight if only they read it.
            let unit = if node.is_input() { 1 } else { 4 };
            let TensorSpec { shape, zero_point, .. } = node.get_output();
            let pixel = shape.channels.next_multiple_of(unit);
            Self { shape, pixel, before: [0; 2], after: [0; 2], zero_point }
        });
        let mut buffers: Vec<Self> = bare.collect();
        for (node, kernel) in model.nodes.iter().zip(kernels) {
            let descriptor = kernel.map(get_descriptor);
            let has_row_pairs =
                descriptor.is_some_and(|descriptor| descriptor.banding == Banding::RowPairs);
            let form =
                descriptor.and_then(|descriptor| descriptor.weighted).map(|weighted| weighted.form);
            if has_row_pairs
                || form.map_or(!node.operator.is_copy(), |form| form == Form::Depthwise)
            {
                for input in &node.inputs {
                    buffers[input.node].pixel = buffers[input.node].pixel.next_multiple_of(4);
                }
            }

            let Some(window) = node.operator.get_window() else { continue };
            let shape = node.get_output().shape;
            let source = &mut buffers[node.inputs[0].node];
            for (axis, (len, outputs)) in
                [(source.shape.height, shape.height), (source.shape.width, shape.width)]
                    .into_iter()
                    .enumerate()
            {
                let outputs = outputs.next_multiple_of(if has_row_pairs { 2 } else { 1 });
                let reach = (outputs - 1) * window.stride[axis] + window.size[axis];
                source.before[axis] = source.before[axis].max(window.before[axis]);
                source.after[axis] =
                    source.after[axis].max(reach.saturating_sub(window.before[axis] + len));
            }
        }
        buffers
    }

    /// Bytes from one row to the next.
    pub fn pitch(&self) -> usize {
        (self.before[1] + self.shape.width + self.after[1]) * self.pixel
    }

    /// The number of rows, padding included.
    pub fn rows(&self) -> usize {
        self.before[0] + self.shape.height + self.after[0]
    }

    /// Bytes of padding on the left and the right of a row.
    pub fn margins(&self) -> [usize; 2] {
        [self.before[1] * self.pixel, self.after[1] * self.pixel]
    }

    /// The offset of the first real pixel of real row `y`.
    pub fn start_of(&self, y: usize) -> usize {
        (self.before[0] + y) * self.pitch() + self.margins()[0]
    }
}
