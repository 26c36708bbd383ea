//! The device image: a model packed for one core, as a program over one arena.
//!
//! After the [`envelope`] come, in order:
//!
//! 1. the kernels that the image needs, as a [`KernelSet`];
//! 2. the [`Header`] in postcard, padded with zeros to a multiple of 4 bytes;
//! 3. the [`Layer`]s, then the [`Op`]s;
//! 4. the steps, each the `u16` index of an op, padded to a multiple of 4 bytes;
//! 5. for a model of recordings, its [front end](crate::signal), and for another any [ranges](crate::ranges) of its readings;
//! 6. the parameters, which layers point into.
//!
//! An inference runs the steps in order. A step computes a band of rows of one layer, and most
//! bands of a layer land in the same place, so there are far fewer ops than steps. Padding is
//! stored around the rows, and no kernel has an edge case.
//!
//! After a run, the arena starts with the scores, an `i32` each, then the decoder's [`Decision`], then the words
//! of its category. With a front end or ranges, it ends with a word that says whether the input is unfamiliar, and then the
//! features, which are the steps' input.
//!
//! A streaming model's state starts with a tag from the model's hash. The first step initializes a state that lacks it.
//!
//! [`KernelSet`]: crate::kernels::KernelSet
//! [`envelope`]: crate::envelope

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::decode::Decision;
use crate::envelope::Format;
use crate::{Calibration, ReadingType};

/// What a device image starts with.
pub const FORMAT: Format = Format { magic: *b"SBIM", version: 3 };

/// The SHA-256 of a model file.
pub type ModelHash = [u8; 32];

/// What firmware must know to feed a model and read its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The model file that the image was packed from.
    pub hash: ModelHash,
    /// The type of one raw reading.
    pub reading: ReadingType,
    /// The size of one input.
    pub input_bytes: u32,
    /// The size of the arena, which does not hold the input.
    pub arena_bytes: u32,
    /// The number of labels.
    pub labels: u32,
    /// The number of scores.
    pub outputs: u32,
    /// The size of the state that a streaming model keeps between steps, or 0. The host knows it, so a hello lacks it.
    #[serde(skip)]
    pub state_bytes: u32,
}

impl Summary {
    /// What a responder needs, which is the input in whole words, the arena, and any [sequence](Self::count_sequence_bytes).
    pub fn buffer_bytes(&self) -> u32 {
        let input_bytes = self.input_bytes.div_ceil(4).saturating_mul(4);
        input_bytes.saturating_add(self.arena_bytes).saturating_add(self.count_sequence_bytes())
    }

    /// Returns what a responder keeps between the steps of a streaming model: a state and the last answer.
    pub fn count_sequence_bytes(&self) -> u32 {
        match self.state_bytes {
            0 => 0,
            bytes => bytes.saturating_add(answer_bytes(self.outputs, self.labels)),
        }
    }
}

/// The summary, the calibration, and the lengths of the tables that follow it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Header {
    pub summary: Summary,
    pub calibration: Calibration,
    pub layers: u32,
    pub ops: u32,
    pub steps: u32,
    pub front_words: u32,
    pub feature_bytes: u32,
    pub state_words: u32,
}

/// What all the bands of a layer share. Distances are in bytes.
///
/// An output pixel is computed from a window of `runs` runs of adjacent input.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Layer {
    /// A [`Kernel`](crate::kernels::Kernel).
    pub kernel: u8,
    /// The output byte that stands for zero.
    pub zero_point: u8,
    /// How far the least activation lies above 0, and the greatest below 255. Outputs are clamped to them after the kernel.
    pub clamp: [u8; 2],
    /// Outputs for each pixel.
    pub channels: u32,
    /// Runs in a window.
    pub runs: u32,
    /// Bytes in a run, or pixels where the kernel keeps channels apart.
    pub run_len: u32,
    /// From one run to the next. For an addition, from one row of the second operand to the next.
    pub run_pitch: u32,
    /// From one input pixel to the next within a run.
    pub tap: u32,
    /// From one window to the one on its right.
    pub src_col: u32,
    /// From one window to the one below.
    pub src_row: u32,
    /// From one output pixel to the one on its right.
    pub dst_col: u32,
    /// From one output pixel to the one below.
    pub dst_row: u32,
    /// Padding to write before and after each output row.
    pub margins: [u32; 2],
    /// Where the layer's parameters start among the image's.
    pub params: u32,
}

/// One band of one layer. Places are byte offsets into the arena.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Op {
    /// The index of a [`Layer`].
    pub layer: u16,
    /// The node of the model that a profile charges the op to.
    pub node: u16,
    /// The height of the band, in output pixels.
    pub rows: u16,
    /// The width of the band, in output pixels.
    pub cols: u16,
    /// The first window. An input kernel reads on where the last one stopped, or from the start if this is 0.
    pub src: u32,
    /// Scratch space, a second operand, or an offset into the state. For a move or a fill, the number of bytes.
    pub aux: u32,
    /// The first output pixel.
    pub dst: u32,
}

/// How much of the arena the answer takes.
pub fn answer_bytes(outputs: u32, labels: u32) -> u32 {
    outputs.saturating_mul(4).saturating_add(size_of::<Decision>() as u32 + labels.div_ceil(32) * 4)
}
