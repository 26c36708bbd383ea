//! Sending a new model to firmware that is running.

use std::time::{Duration, Instant};

use sharpbit_compiler::pack::Image;
use sharpbit_model::target::Core;
use sharpbit_model::{Error, ErrorKind, hints};
use sharpbit_runtime::Error as Refusal;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::link::upload::{BLOCK_BYTES, Room, Step};
use sharpbit_runtime::link::{Reply, Request, frame};

use super::channel::{Channel, HELLO_TIMEOUT, HELLO_TRIES};
use super::{LinkError, Port};

/// Each waits twice as long, and the last 8 seconds: erasing a large sector can take 4.
const TRIES: u32 = 6;
/// How long firmware has to take up a model that it has stored.
const SWITCH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(
        "the firmware takes no uploads. Program it once with firmware that allows them, or turn them on in its source"
    )]
    Off,
    #[error(
        "{}. The device keeps its model. Train on the same columns and labels, or export this model and build the firmware again",
        Refusal::OtherInterface
    )]
    OtherInterface,
    #[error("the device refused the model: {0}. It keeps the one that it had")]
    Refused(Refusal),
    #[error(
        "the upload was cut, and the device keeps its model. Check its cable and power, and send it again"
    )]
    Cut,
    #[error(
        "the device fell silent at the last step, and has either model. Check its cable and power, and send it again"
    )]
    Unconfirmed,
}

pub struct Uploader<'a> {
    channel: Channel<'a>,
    pub room: Room,
}

/// The reply, if one comes within so many tries.
fn exchange(channel: &mut Channel, step: Step, tries: u32) -> Option<Reply> {
    let (sequence, frame) = channel.frame(&Request::Upload(step));
    for tried in 0..tries {
        let timeout = HELLO_TIMEOUT * (1 << tried) + channel.wire_time(frame::MAX_LEN);
        if let Some(reply) = channel.send_request(sequence, &frame, timeout).ok()? {
            return Some(reply);
        }
    }
    None
}

impl<'a> Uploader<'a> {
    pub fn connect(port: Box<dyn Port + 'a>) -> Result<Self, UploadError> {
        let (mut channel, _) = Channel::open(port)?;
        match exchange(&mut channel, Step::Room, TRIES / 2) {
            Some(Reply::Room(room)) => Ok(Self { channel, room }),
            Some(_) => Err(UploadError::Off),
            // Firmware ignores a request that it does not know.
            None => channel.handshake(1).map_err(UploadError::from).and(Err(UploadError::Off)),
        }
    }

    /// The fastest core whose kernels the firmware has.
    pub fn core(&self) -> Core {
        let families = [
            (Kernel::HeliumConv, Core::M55),
            (Kernel::DspConv, Core::M4),
            (Kernel::M0Conv, Core::M0),
        ];
        families
            .into_iter()
            .find(|family| self.room.kernels >> family.0 as u8 & 1 == 1)
            .map_or(Core::Rv32, |family| family.1)
    }

    fn store(&mut self, step: Step) -> Result<(), UploadError> {
        match exchange(&mut self.channel, step, TRIES) {
            Some(Reply::Stored) => Ok(()),
            // It has started again since.
            None | Some(Reply::Refused(Refusal::BadRequest)) => Err(UploadError::Cut),
            Some(Reply::Refused(Refusal::OtherInterface)) => Err(UploadError::OtherInterface),
            Some(Reply::Refused(refusal)) => Err(UploadError::Refused(refusal)),
            Some(_) => Err(LinkError::Unexpected.into()),
        }
    }

    /// Gives whether the device is running the model. If not, it has stored it for its next start.
    pub fn send(
        &mut self,
        image: &Image,
        interface: u32,
        mut sent: impl FnMut(usize),
    ) -> Result<bool, UploadError> {
        self.store(Step::Begin(interface))?;
        for (offset, block) in (0..).step_by(BLOCK_BYTES).zip(image.bytes().chunks(BLOCK_BYTES)) {
            self.store(Step::Block(offset, block))?;
            sent(block.len());
        }
        let is_stored = match self.store(Step::Commit) {
            // Only the reply may have been lost.
            Err(UploadError::Cut) => false,
            outcome => outcome.map(|()| true)?,
        };
        let deadline = Instant::now() + SWITCH_TIMEOUT;
        loop {
            match self.channel.handshake(HELLO_TRIES).map(|hello| hello.model == Ok(image.summary))
            {
                Ok(true) => return Ok(true),
                Ok(false) if !is_stored => return Err(UploadError::Cut),
                Err(_) if !is_stored => return Err(UploadError::Unconfirmed),
                Ok(false) if Instant::now() < deadline => std::thread::sleep(HELLO_TIMEOUT),
                _ => return Ok(false),
            }
        }
    }
}

impl From<UploadError> for Error {
    fn from(error: UploadError) -> Self {
        let hints = hints![AllowUpload].into_iter().take(matches!(error, UploadError::Off).into());
        match error {
            UploadError::Link(error) => error.into(),
            error => Self::from(ErrorKind::Device(error.into())).with_hints(hints),
        }
    }
}
