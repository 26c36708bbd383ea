//! A model as bands of work on buffers that have no address yet.

use std::ops::Range;

use sharpbit_model::serialization::append_words;
use sharpbit_runtime::image::{Layer, Op};
use sharpbit_runtime::kernels::{Aux, Kernel, Needs};

use super::buffer::Buffer;

#[derive(Clone, Copy, Debug)]
pub enum BufferRef {
    /// This many bytes into a buffer, as if it were whole.
    In {
        buffer: usize,
        offset: usize,
    },
    Scratch,
    /// An address among the scores, an offset into the state, or a length.
    Fixed(usize),
}

/// An [`Op`] before its places are known.
#[derive(Clone, Copy, Debug)]
pub struct UnresolvedOp {
    pub layer: usize,
    pub rows: usize,
    pub cols: usize,
    pub src: BufferRef,
    pub aux: BufferRef,
    pub dst: BufferRef,
}

/// Work that is done in one go. Rows count padding too.
#[derive(Clone, Debug, Default)]
pub struct Band {
    /// The rows that it reads, of each buffer.
    pub reads: Vec<(usize, Range<usize>)>,
    /// The rows that it writes, of its task's buffer.
    pub writes: Range<usize>,
    /// How many rows are final after it.
    pub ready: usize,
    pub unresolved_ops: Vec<UnresolvedOp>,
}

/// All the bands that make one buffer.
#[derive(Clone, Debug)]
pub struct Task {
    pub node: usize,
    /// One that writes only scores or the state has none.
    pub buffer: Option<Buffer>,
    pub bands: Vec<Band>,
    /// All its bands must then run, even if no task reads their rows.
    pub writes_state: bool,
}

impl Task {
    pub fn new(node: usize, buffer: Option<Buffer>, bands: Vec<Band>) -> Self {
        Self { node, buffer, bands, writes_state: false }
    }
}

/// A buffer has the index of its task, and tasks read only earlier ones.
#[derive(Debug, Default)]
pub struct Tasks {
    pub tasks: Vec<Task>,
    pub layers: Vec<Layer>,
    pub params: Vec<u32>,
    pub state_words: usize,
}

impl Tasks {
    /// Stores a layer with its parameters, and gives its index.
    pub fn add_layer(&mut self, kernel: Kernel, layer: Layer, params: &[u8]) -> usize {
        let start = self.params.len();
        append_words(&mut self.params, params);
        let layer = Layer {
            kernel: kernel as u8,
            params: if params.is_empty() { 0 } else { 4 * start as u32 },
            ..layer
        };
        let same = params
            .is_empty()
            .then(|| self.layers.iter().position(|other| *other == layer))
            .flatten();
        same.unwrap_or_else(|| {
            self.layers.push(layer);
            self.layers.len() - 1
        })
    }

    pub fn get_needs(&self, layer: &Layer, op: &Op) -> Needs {
        let params = &self.params[layer.params as usize / 4..];
        Kernel::ALL[usize::from(layer.kernel)].needs(layer, op, params)
    }

    /// The scratch space that `band` needs.
    pub fn scratch(&self, band: &Band) -> usize {
        let of_draft = |unresolved_op: &UnresolvedOp| {
            let (layer, op) = (
                &self.layers[unresolved_op.layer],
                Op {
                    rows: unresolved_op.rows as u16,
                    cols: unresolved_op.cols as u16,
                    ..Op::default()
                },
            );
            match self.get_needs(layer, &op).aux {
                Aux::Scratch(len) => (len.0 as usize).next_multiple_of(4),
                _ => 0,
            }
        };
        let ops = band.unresolved_ops.iter().filter(|op| matches!(op.aux, BufferRef::Scratch));
        ops.map(of_draft).max().unwrap_or(0)
    }
}
