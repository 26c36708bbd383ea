//! The type and the shape of a raw input.

use std::fmt;

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{Reading, ReadingType};

/// What one raw input looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub reading: ReadingType,
    pub shape: Shape,
}

impl Layout {
    /// A stand-in where only labels matter.
    pub const BYTE: Self =
        Self { reading: ReadingType::U8, shape: Shape { height: 1, width: 1, channels: 1 } };

    pub fn bytes(self) -> usize {
        self.shape.values() * self.reading.size()
    }

    /// The value of each reading in `raw`.
    pub fn numbers(self, raw: &[u8]) -> impl Iterator<Item = f64> {
        raw.chunks_exact(self.reading.size()).map(move |bytes| match self.reading {
            ReadingType::U8 => bytes[0].into(),
            ReadingType::I8 => bytes[0].cast_signed().into(),
            ReadingType::I16 => read::<i16>(bytes).into(),
            ReadingType::I32 => read::<i32>(bytes).into(),
            ReadingType::F32 => read::<f32>(bytes).into(),
        })
    }
}

pub(crate) fn read<R: Reading>(bytes: &[u8]) -> R {
    R::read_from_bytes(bytes).expect("the size of a reading")
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            Shape { height: 1, width: 1, channels } => write!(f, "a row of {channels} features"),
            Shape { height, width: 1, channels } => {
                write!(f, "a series of {height} steps × {channels} channels")
            }
            Shape { height, width, channels } => {
                write!(f, "an image of {height} × {width} × {channels}")
            }
        }?;
        write!(f, " ({})", self.reading)
    }
}
