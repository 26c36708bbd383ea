//! A few inputs, copied out of a file or generated.

use std::ops::Range;

use sharpbit_model::layout::Layout;
use sharpbit_runtime::LabelSet;

/// A few inputs, side by side in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    pub layout: Layout,
    /// The raw inputs, one after another, as a device takes them.
    pub raw: Vec<u8>,
    /// Each input's true labels. Empty where the data has none.
    pub true_label_sets: Vec<LabelSet>,
    /// Likewise its group.
    pub groups: Vec<u32>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.raw.len() / self.layout.bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// Whether each input is a row of 0s and 1s, whatever their type.
    pub fn are_flags(&self) -> bool {
        self.layout.shape.pixels() == 1
            && self.layout.numbers(&self.raw).all(|number| number == 0.0 || number == 1.0)
    }

    /// The runs of inputs that have one group.
    pub fn lists(&self) -> impl Iterator<Item = Range<usize>> {
        self.groups
            .chunk_by(|a, b| a == b)
            .scan(0, |end, list| Some(std::mem::replace(end, *end + list.len())..*end))
    }

    pub fn inputs(&self) -> std::slice::ChunksExact<'_, u8> {
        self.raw.chunks_exact(self.layout.bytes())
    }
}
