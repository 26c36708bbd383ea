//! The features of a model of recordings: what the model stores, and the runtime's code run on the host.

mod familiar;
mod tables;

pub use familiar::NoveltyDetector;
use serde::{Deserialize, Serialize};
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::reference::input::Scaling;
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::signal::{Front, MAX_FRAME, MIN_FRAME};

use crate::columns::{Features, Recorded};
use crate::error::Result;
use crate::layout::Layout;
use crate::{error, limits};

/// The fraction bits of a band's edge.
pub const EDGE_SHIFT: u32 = 8;
const CHECKED: &str = "the signal is valid";

/// How a window is cut into frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Framing {
    /// In samples.
    pub frame: usize,
    pub step: usize,
    /// In frames: a window, and from one answer of a stream to the next.
    pub frames: usize,
    pub hop: usize,
}

impl Framing {
    /// Sound has frames of about 32 ms, every 20 ms. Vibration's are up to 256 samples, and overlap by half.
    pub fn new(recorded: Recorded, [len, hop]: [usize; 2]) -> Result<Self> {
        let (frame, step) = match (recorded.features, recorded.hertz()) {
            (Features::LogMel, Some(rate)) => (
                ((0.025 * rate) as usize).next_power_of_two().clamp(MIN_FRAME, MAX_FRAME),
                (0.02 * rate).round() as usize,
            ),
            _ => {
                let frame = (1 << (len / 4).max(1).ilog2()).clamp(MIN_FRAME, 256);
                (frame, frame / 2)
            }
        };
        let step = step.clamp(1, frame);
        let frames = len.checked_sub(frame).map(|rest| rest / step + 1).filter(|&frames| (2..=limits::MAX_SIDE).contains(&frames)).ok_or_else(|| {
            error!(Options, [Window], "a window of {len} samples must hold from 2 to {} frames of {frame}. Give another window, in samples or as in 0.5s", limits::MAX_SIDE)
        })?;
        Ok(Self { frame, step, frames, hop: ((hop + step / 2) / step).clamp(1, frames) })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    pub framing: Framing,
    /// In bins, with [`EDGE_SHIFT`] fraction bits. A band is the triangle over three in a row.
    pub edges: Vec<u32>,
    /// For each channel, which then also has its RMS and its mean as features. Sound has none.
    pub scalings: Vec<Scaling>,
    /// The mean square that a level of 0 stands for, as `6 · log₂` of it.
    pub floor: i32,
    pub familiar: NoveltyDetector,
    /// For each label, the scores at which a stream turns it on and off.
    pub thresholds: Vec<[i32; 2]>,
}

impl Signal {
    pub fn shape(&self) -> Shape {
        let bands = self.edges.len().saturating_sub(2);
        let channels = if self.scalings.is_empty() {
            bands
        } else {
            self.scalings.len().saturating_mul(bands + 2)
        };
        Shape { height: self.framing.frames, width: 1, channels }
    }

    /// Whether it suits raw inputs like these.
    pub fn is_valid(&self, layout: Layout) -> bool {
        let (Framing { frame, step, frames, hop }, shape) = (self.framing, layout.shape);
        [frame, step, frames, hop, shape.channels, self.edges.len()]
            .iter()
            .all(|size| (1..=limits::MAX_SIDE).contains(size))
            && frame.is_power_of_two()
            && (MIN_FRAME..=MAX_FRAME).contains(&frame)
            && (frames - 1) * step + frame <= shape.height
            && (shape.width, shape.channels) == (1, self.scalings.len().max(1))
            && shape.values() <= limits::MAX_VALUES
            && matches!(layout.reading, ReadingType::I16 | ReadingType::F32)
            && self.edges.len() > 2
            && self.edges.is_sorted_by(|a, b| a < b)
            && self.edges.last() <= Some(&((frame as u32 / 2) << EDGE_SHIFT))
            && self.floor.unsigned_abs() < 1000
            && Front::new(&tables::words(self, layout)).is_some()
    }

    pub fn extractor(&self, layout: Layout) -> Extractor {
        Extractor {
            words: tables::words(self, layout),
            input_bytes: layout.bytes(),
            shape: self.shape(),
        }
    }
}

/// The runtime's front end, with its tables.
#[derive(Clone, Debug)]
pub struct Extractor {
    pub words: Vec<u32>,
    input_bytes: usize,
    shape: Shape,
}

impl Extractor {
    pub fn front(&self) -> Front<'_> {
        Front::new(&self.words).expect(CHECKED)
    }

    /// Of the features.
    pub fn layout(&self) -> Layout {
        Layout { reading: ReadingType::U8, shape: self.shape }
    }

    /// Of any number of raw inputs.
    pub fn features(&self, raw: &[u8]) -> Vec<u8> {
        let (front, len) = (self.front(), self.shape.values());
        let (mut features, mut scratch) =
            (vec![0; raw.len() / self.input_bytes * len], vec![0; front.plan.scratch_words()]);
        for (raw, features) in raw.chunks(self.input_bytes).zip(features.chunks_mut(len)) {
            front.features(raw, &mut scratch, features).expect(CHECKED);
        }
        features
    }

    /// Whether each input is unlike the training data, from its features.
    pub fn unfamiliar(&self, features: &[u8]) -> Vec<bool> {
        let front = self.front();
        let mut scratch = vec![0; front.plan.scratch_words()];
        features
            .chunks(self.shape.values())
            .map(|window| front.is_unfamiliar(window, &mut scratch).expect(CHECKED))
            .collect()
    }
}
