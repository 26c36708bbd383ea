//! The audit protocol. Both ends share these types.
//!
//! Each [`Request`] gets the [`Reply`] with the same sequence number, and the device never speaks
//! first. A request may be sent again, with the same result. The host waits for each reply, unless
//! the firmware [queues](Hello::queue_bytes) what it receives.

mod callback;
pub mod compress;
pub mod frame;
#[allow(unsafe_code, reason = "flash is read in place while a driver changes it")]
mod nor_flash;
mod own;
mod port;
mod responder;
mod sequence;
pub mod upload;

use serde::{Deserialize, Serialize};

use crate::image::Summary;
use crate::{Error, LabelSet};

pub use callback::{Callback, Classify, Signature};
pub use responder::{Clock, Responder};

/// The version of the messages below. Every frame starts with it.
pub const PROTOCOL_VERSION: u8 = 2;
/// The most compressed input bytes in one request.
pub const MAX_PIECE: usize = 480;
/// The most scores in one reply.
pub const MAX_SCORES: usize = 64;
/// The most bytes of label names in one reply.
pub const MAX_NAME_BYTES: usize = 128;

/// Some of an answer's scores.
pub type Scores = heapless::Vec<i32, MAX_SCORES>;

/// From the host to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Asks for [`Reply::Hello`].
    Hello,
    /// A piece of an input. The piece that completes it gets a [`Reply::Answer`], and others [`Reply::Stored`].
    Input {
        /// Where the piece starts in the raw input. Pieces come in order.
        offset: u32,
        /// The piece, [compressed](compress).
        packed: &'a [u8],
    },
    /// Asks for the last answer's [`Reply::Scores`], from this index on.
    Scores(u32),
    /// Runs the last input again, and asks for the [`Reply::Ticks`] spent in this node. This and the next end
    /// a streaming model's sequence, and start from a reset state.
    Time(u16),
    /// Runs the last input again, and asks for the [`Reply::Checksum`] of this node's activations.
    Checksum(u16),
    /// Asks a [`Callback`] for its [`Reply::Description`], with the label names from this byte on.
    Describe(u32),
    /// One step of sending a new model.
    Upload(#[serde(borrow)] upload::Step<'a>),
    /// For a streaming model: the next input is this step of a sequence, and step 0 resets the state. It gets
    /// [`Reply::Stored`] if that is the next step, or the last one, whose answer is then repeated.
    Sequence(u32),
}

/// From the device to the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reply {
    Hello(Hello),
    Stored,
    /// An [`Answer`](crate::Answer) with its first scores, and the clock ticks that the inference took.
    Answer {
        labels: LabelSet,
        log_odds: i32,
        unfamiliar: bool,
        scores: Scores,
        ticks: u32,
    },
    Scores(Scores),
    Ticks(u32),
    Refused(Error),
    /// How many activations there were, and their [`checksum`].
    Checksum {
        len: u32,
        crc: u32,
    },
    Description(Description),
    Room(upload::Room),
}

/// What a [`Signature`] has beyond the [`Summary`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Description {
    pub shape: [u32; 3],
    pub one_class: bool,
    /// A part of [`Signature::labels`]. The last one is not full.
    pub names: heapless::Vec<u8, MAX_NAME_BYTES>,
}

/// What a device says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The model that it holds, or why it cannot run it. A [`Callback`] has no scores, and a hash of zeros.
    pub model: Result<Summary, Error>,
    /// What is left of the responder's memory after the input and the arena.
    pub free_bytes: u32,
    /// The rate of its [`Clock`].
    pub ticks_per_second: u32,
    /// How many bytes it can receive while it computes.
    pub queue_bytes: u32,
}

/// The CRC-32 of a node's activations, by row, column and channel.
pub fn checksum(activations: &[u8]) -> u32 {
    crate::envelope::CRC.checksum(activations)
}
