//! What each step reads from its image, for a profile's model of the flash cache.
//!
//! An emulator's log has no data addresses, so they follow from each kernel's [`Traversal`] and the reference's activations.

use std::ops::Range;

use sharpbit_model::Model;
use sharpbit_model::geometry::whole;
use sharpbit_model::graph::State;
use sharpbit_model::integer::reference;
use sharpbit_runtime::image::{Layer, Op};
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::imported::StepEstimate;

use super::kernels::{Form, SPARSE_GROUP, Traversal, get_descriptor};

/// One step. Its ranges are of bytes in the image.
#[derive(Clone, Debug)]
pub struct Step {
    pub node: usize,
    /// Its `Op` and its `Layer`.
    pub(super) records: [Range<usize>; 2],
    pub(super) params: Range<usize>,
    pub(super) pattern: Pattern,
}

/// How a step reads its parameters.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pattern {
    /// From start to end, this many times.
    Passes(usize),
    /// Only this many bytes at their start, as a rule.
    Header(usize),
    /// As [`Traversal::Sparse`]. A dense kernel's window is the next part of its input.
    Sparse { pixel_count: usize, window_len: usize, group_count: usize, is_dense: bool },
    /// An entry of a table for each of the next activations of each input.
    Tables { value_count: usize, entry_bytes: usize },
}

impl Pattern {
    pub(super) fn new(layer: &Layer, op: &Op, max_tile: usize) -> Self {
        let (kernel, grid) =
            (Kernel::ALL[usize::from(layer.kernel)], [op.rows, op.cols].map(usize::from));
        let (pixel_count, channels) = (grid[0] * grid[1], layer.channels as usize);
        let value_count = pixel_count * channels;
        match (kernel, get_descriptor(kernel).weighted) {
            (_, Some(weighted)) if weighted.traversal == Traversal::Sparse => Self::Sparse {
                pixel_count,
                window_len: layer.runs as usize
                    * (layer.run_len as usize).next_multiple_of(weighted.run_unit),
                group_count: channels.div_ceil(SPARSE_GROUP),
                is_dense: weighted.form == Form::Dense,
            },
            (_, Some(weighted)) => Self::Passes(weighted.traversal.count_passes(grid, max_tile)),
            (Kernel::AddExact | Kernel::AddGeneral | Kernel::SquareTerms, _) => {
                Self::Tables { value_count, entry_bytes: 4 }
            }
            (Kernel::InputSteps, _) => Self::Header(size_of::<StepEstimate>()),
            (Kernel::Lookup, _) => Self::Tables { value_count, entry_bytes: 1 },
            (Kernel::InputI16 | Kernel::InputI32 | Kernel::InputF32 | Kernel::Select, _) => {
                Self::Passes(pixel_count)
            }
            _ => Self::Passes(1),
        }
    }
}

/// Follows one inference through its steps.
pub struct ReadTracer<'a> {
    model: &'a Model,
    /// By node.
    activations: Vec<Vec<u8>>,
    /// By node, how many pixels or values its steps have taken.
    positions: Vec<usize>,
}

impl<'a> ReadTracer<'a> {
    /// `model` is [pruned](crate::prune::prune_channels), as that of an image is.
    pub fn new(model: &'a Model, raw: &[u8], state: &mut State) -> Self {
        let activations = reference::trace_step(model, raw, state).0;
        Self { model, activations, positions: vec![0; model.nodes.len() + 1] }
    }

    /// Calls `read` with each range of the image that the next step reads, in order.
    pub fn trace_step(&mut self, step: &Step, mut read: impl FnMut(Range<usize>)) {
        step.records.iter().cloned().for_each(&mut read);
        let mut take = |count: usize| {
            self.positions[step.node] += count;
            self.positions[step.node] - count..self.positions[step.node]
        };
        match step.pattern {
            Pattern::Passes(count) => (0..count).for_each(|_| read(step.params.clone())),
            Pattern::Header(len) => read(step.params.start..step.params.start + len),
            Pattern::Tables { value_count, entry_bytes } => {
                for index in take(value_count) {
                    for (table, input) in self.model.nodes[step.node].inputs.iter().enumerate() {
                        let entry = 256 * table + usize::from(self.activations[input.node][index]);
                        let start = step.params.start + entry * entry_bytes;
                        read(start..start + entry_bytes);
                    }
                }
            }
            // A matrix's activations are in no node, and seldom 0.
            Pattern::Sparse { .. }
                if self.model.nodes[step.node].operator.get_weights().is_none() =>
            {
                read(step.params.clone())
            }
            Pattern::Sparse { pixel_count, window_len, group_count, is_dense } => {
                let positions = take(if is_dense { window_len } else { pixel_count });
                let windows = match is_dense {
                    true => vec![
                        self.get_window(step.node, 0)
                            .into_iter()
                            .skip(positions.start)
                            .take(window_len)
                            .collect(),
                    ],
                    false => {
                        Vec::from_iter(positions.map(|pixel| self.get_window(step.node, pixel)))
                    }
                };
                let group_bytes = step.params.len() / group_count;
                for window in &windows {
                    for group_start in step.params.clone().step_by(group_bytes) {
                        // The kernel's window has padding spread through it.
                        let listed = (0..window.len()).filter(|&k| window[k] != 0);
                        for start in listed
                            .map(|k| group_start + SPARSE_GROUP * (k * window_len / window.len()))
                        {
                            read(start..start + SPARSE_GROUP);
                        }
                        read(group_start + SPARSE_GROUP * window_len..group_start + group_bytes);
                    }
                }
            }
        }
    }

    /// Returns the activations that a node's output `pixel` multiplies.
    fn get_window(&self, node: usize, pixel: usize) -> Vec<u8> {
        let node = &self.model.nodes[node];
        let (input, values) =
            (node.get_inputs(&self.model.nodes)[0], &self.activations[node.inputs[0].node]);
        let (width, channels) = (node.get_output().shape.width, input.shape.channels);
        let window = node.operator.get_window().unwrap_or(whole(input.shape));
        let get_tap = |source: Option<usize>| {
            (0..channels).map(move |channel| {
                source.map_or(input.zero_point, |source| values[source * channels + channel])
            })
        };
        window.sources(input.shape, pixel / width, pixel % width).flat_map(get_tap).collect()
    }
}
