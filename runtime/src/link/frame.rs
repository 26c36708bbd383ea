//! Frames on the wire: `00`, COBS of (version, sequence number, message, CRC-32), `00`.
//!
//! The version is one byte. The sequence number and the message are postcard, and the CRC of all
//! three is little-endian. The leading zero ends any noise that came before.

use serde::{Deserialize, Serialize};

use super::{MAX_PIECE, PROTOCOL_VERSION};
use crate::envelope::CRC;

const MAX_CONTENT: usize = MAX_PIECE + 24;
/// The longest frame on the wire.
pub const MAX_LEN: usize = cobs::max_encoding_length(MAX_CONTENT) + 2;

/// The bytes of one frame.
pub type Frame = heapless::Vec<u8, MAX_LEN>;

/// Why a frame holds no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejected {
    /// Noise, or a frame that changed on its way.
    Damaged,
    /// A whole frame of this other protocol version.
    Version(u8),
}

/// Writes `message` as a frame. Only a piece over [`MAX_PIECE`] does not fit.
pub fn encode(sequence: u16, message: &impl Serialize) -> Option<Frame> {
    let mut frame = Frame::new();
    encode_into(&mut frame, sequence, message).map(|()| frame)
}

/// Kept out of line, so that its buffer is not on the stack during an inference.
#[inline(never)]
fn encode_into(frame: &mut Frame, sequence: u16, message: &impl Serialize) -> Option<()> {
    let mut content = [0; MAX_CONTENT];
    let content =
        &*postcard::to_slice(&(PROTOCOL_VERSION, sequence, message), &mut content).ok()?;
    frame.clear();
    frame.resize(MAX_LEN, 0).ok()?;
    let mut encoder = cobs::CobsEncoder::new(frame.get_mut(1..MAX_LEN - 1)?);
    encoder.push(content).ok()?;
    encoder.push(&CRC.checksum(content).to_le_bytes()).ok()?;
    let len = encoder.finalize();
    frame.truncate(len + 2);
    frame.last_mut().map(|end| *end = 0)
}

/// Collects bytes into frames.
#[derive(Debug, Default)]
pub struct Reader {
    frame: Frame,
    ended: bool,
}

impl Reader {
    /// Takes one byte. At the end of a frame, gives its sequence number and message.
    ///
    /// ```
    /// use sharpbit_runtime::link::{Request, frame};
    ///
    /// let wire = frame::encode(7, &Request::Hello).unwrap();
    /// let mut reader = frame::Reader::default();
    /// for &byte in &wire[..wire.len() - 1] {
    ///     assert_eq!(reader.push::<Request>(byte), None);
    /// }
    /// assert_eq!(reader.push(0), Some(Ok((7, Request::Hello))));
    /// ```
    pub fn push<'a, T: Deserialize<'a>>(
        &'a mut self,
        byte: u8,
    ) -> Option<Result<(u16, T), Rejected>> {
        if core::mem::take(&mut self.ended) {
            self.frame.clear();
        }
        if byte != 0 {
            // An overlong frame loses its tail, and with it its CRC.
            let _ = self.frame.push(byte);
            return None;
        }
        self.ended = true;
        (!self.frame.is_empty()).then(|| decode(&mut self.frame))
    }

    /// Writes a reply over the frame that has just ended, which saves a device a second buffer.
    pub(super) fn reply(&mut self, sequence: u16, message: &impl Serialize) -> Option<&[u8]> {
        encode_into(&mut self.frame, sequence, message).map(|()| &self.frame[..])
    }
}

fn decode<'a, T: Deserialize<'a>>(frame: &'a mut [u8]) -> Result<(u16, T), Rejected> {
    let len = cobs::decode_in_place(frame).or(Err(Rejected::Damaged))?;
    let (content, crc) =
        frame.get(..len).and_then(<[u8]>::split_last_chunk).ok_or(Rejected::Damaged)?;
    match content {
        _ if CRC.checksum(content) != u32::from_le_bytes(*crc) => Err(Rejected::Damaged),
        [PROTOCOL_VERSION, rest @ ..] => postcard::from_bytes(rest).or(Err(Rejected::Damaged)),
        [other, ..] => Err(Rejected::Version(*other)),
        [] => Err(Rejected::Damaged),
    }
}
