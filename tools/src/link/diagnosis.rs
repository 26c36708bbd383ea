//! Telling a device that fails on an input from a link that loses it.
//!
//! A responder counts the input bytes that it holds, and accepts an empty piece only at an offset within them.
//! A byte that is stored beforehand is therefore a marker, which only a restart removes.

use sharpbit_runtime::Error as Refusal;
use sharpbit_runtime::link::{Reply, Request, compress};

use super::channel::{HELLO_TIMEOUT, HELLO_TRIES};
use super::{Answer, Device, LinkError};

/// How often a frame is sent between two greetings, and how many such rounds must fail.
const PROBE_TRIES: usize = 8;
const PROBE_ROUNDS: usize = 2;

pub enum Retry {
    Answered(Answer),
    /// The device received the input, and said that it failed on it.
    Refused,
    /// [Reconnect](Device::reconnect) next. If `is_marked`, [`Device::has_restarted`] then gives the cause.
    Unanswered {
        is_marked: bool,
    },
}

impl Device<'_> {
    /// Fails if the device answers a hello, and never a frame as long as the first of `raw`.
    pub fn check_link(&mut self, raw: &[u8]) -> Result<(), LinkError> {
        // The device refuses this offset at once, so the input itself can do no harm.
        let request = Request::Input { offset: u32::MAX, packed: &compress::pack(raw).0 };
        let (sequence, frame) = self.channel.frame(&request);
        let timeout = HELLO_TIMEOUT + self.channel.wire_time(2 * frame.len());
        for _ in 0..PROBE_ROUNDS {
            for _ in 0..PROBE_TRIES {
                match self.channel.send_request(sequence, &frame, timeout) {
                    Ok(Some(_)) => return Ok(()),
                    Ok(None) | Err(LinkError::Broken(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            self.reconnect(HELLO_TRIES * HELLO_TIMEOUT)?;
        }
        Err(LinkError::LongFramesLost(frame.len()))
    }

    /// One more attempt at `raw`, whose failure can be attributed.
    pub fn retry(&mut self, raw: &[u8]) -> Result<Retry, LinkError> {
        let marker = Request::Input { offset: 0, packed: &compress::pack(&[0]).0 };
        let is_marked = self.try_request(marker)?.is_some();
        match self.send_sequentially(raw) {
            Ok(Ok(answer)) => Ok(Retry::Answered(answer)),
            Ok(Err(Some(refusal))) if refusal != Refusal::BadRequest => Ok(Retry::Refused),
            Ok(Err(_)) | Err(LinkError::Broken(_)) => Ok(Retry::Unanswered { is_marked }),
            Err(error) => Err(error),
        }
    }

    /// Whether the device says that it has lost the marker.
    pub fn has_restarted(&mut self) -> Result<bool, LinkError> {
        let reply = self.try_request(Request::Input { offset: 1, packed: &[] })?;
        Ok(reply == Some(Reply::Refused(Refusal::BadRequest)))
    }

    pub(super) fn try_request(&mut self, request: Request) -> Result<Option<Reply>, LinkError> {
        match self.send_request(request) {
            Err(LinkError::Silent | LinkError::Broken(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}
