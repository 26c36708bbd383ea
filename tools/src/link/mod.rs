//! The host's end of the link, the same for hardware, the emulator and a simulated device.

mod channel;
mod device;
mod diagnosis;
mod foreign;
mod sequence;
pub mod serial;
pub mod simulated;
pub mod upload;

use std::io::{
    Read, Write, {self},
};
use std::time::Duration;

pub use device::{Answer, Device};
pub use diagnosis::Retry;
pub use foreign::Signature;
use sharpbit_model::integer::hex;
use sharpbit_model::{Error, ErrorKind, hints};
use sharpbit_runtime::Error as Refusal;
use sharpbit_runtime::image::ModelHash;
use sharpbit_runtime::link::PROTOCOL_VERSION;

pub const READ_SLICE: Duration = Duration::from_millis(10);

/// Reads end with [`io::ErrorKind::TimedOut`] after a silence of [`READ_SLICE`], or with 0 if no reply can come.
pub trait Port: Read + Write {
    /// Opens it again after an error, as when a cable is put back.
    fn reopen(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Its rate, if it is a wire.
    fn baud(&self) -> Option<u32> {
        None
    }

    fn set_baud(&mut self, _: u32) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the link to the device broke: {0}. Check the cable")]
    Broken(io::Error),
    #[error("the emulator stopped. Check that the firmware is for this board. QEMU said: {0}")]
    Emulator(String),
    #[error(
        "the device does not answer. Check its power, that TX and RX are crossed, and that its firmware runs a sharpbit responder on this port"
    )]
    Silent,
    #[error(
        "the link carries a short hello, and loses a frame of {0} bytes. Check the adapter, turn flow control off, make the firmware's receive buffer larger, or lower the baud rate"
    )]
    LongFramesLost(usize),
    #[error(
        "the link keeps losing one input or its answer, though the device neither restarts nor refuses it. Check the cable and the adapter, turn flow control off, or lower the baud rate. A callback must answer within 10 seconds"
    )]
    Lossy,
    #[error(
        "the device keeps losing its place in a sequence. Check the cable, and that it does not restart or fail on an input"
    )]
    SequenceLost,
    #[error("the device answers at {0} baud. Use that rate")]
    Baud(u32),
    #[error("the device sends only noise, as it would at another baud rate. Give its rate")]
    Noise,
    #[error(
        "the device runs other firmware, which says {0:?}. Flash firmware that has a sharpbit responder"
    )]
    OtherFirmware(String),
    #[error(
        "the port sends back what it is sent, like a shell or a loopback plug. Flash firmware that has a sharpbit responder"
    )]
    Echo,
    #[error(
        "the device speaks protocol version {0}, and this build speaks {PROTOCOL_VERSION}. Build both from one release"
    )]
    Protocol(u8),
    #[error(
        "the device cannot run what it holds: {0}. Pack the model for this board and flash it again"
    )]
    Refused(Refusal),
    #[error("the device holds another model: {}, not {}. Flash this model, or audit that one", &hex(.held)[..16], &hex(.expected)[..16])]
    OtherModel { held: ModelHash, expected: ModelHash },
    #[error("the device holds a sharpbit model, {}. Name its .sbit file before the data", &hex(.0)[..16])]
    OwnModel(ModelHash),
    #[error(
        "the device answers through a callback, not with a sharpbit model. Leave out the .sbit file"
    )]
    Callback,
    #[error("the firmware's responder cannot start: {0}. Correct that in the firmware")]
    NotStarted(Refusal),
    #[error("the firmware has two labels named {0:?}. Give each a name of its own")]
    LabelTwice(String),
    #[error(
        "the device came back with another classifier. Flash the first again, or start a new audit"
    )]
    Changed,
    #[error("the device's reply does not fit the request. Flash its firmware again")]
    Unexpected,
}

/// A port may give a cause of its own.
impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Broken)
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        let hints = match error {
            LinkError::Baud(baud) => Some(hints![Baud = baud]),
            LinkError::Noise | LinkError::Lossy | LinkError::LongFramesLost(_) => {
                Some(hints![Baud])
            }
            _ => None,
        };
        Self::from(ErrorKind::Device(error.into())).with_hints(hints.into_iter().flatten())
    }
}
