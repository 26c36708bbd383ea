//! Everything that the runtime can refuse.

use serde::{Deserialize, Serialize};

use crate::ReadingType;

/// Why a model could not be loaded or run. It also crosses the link, so variants are only appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)] // Each message documents its variant.
pub enum Error {
    #[error("it is not a sharpbit model")]
    NotAModel,
    #[error("the model is cut short: it has {have} of its {need} bytes")]
    Truncated { have: u32, need: u32 },
    #[error("the model is damaged: its checksum does not match")]
    Damaged,
    #[error("the model has format version {found}, and this build reads version {supported}")]
    Version { found: u32, supported: u32 },
    #[error("the model does not start at an address that is a multiple of 4")]
    Misaligned,
    #[error("the model needs kernel {kernel}, which this firmware was built without")]
    MissingKernel { kernel: u8 },
    #[error("the model's contents contradict each other")]
    Malformed,
    #[error("the input has {have} bytes, and the model takes {need}")]
    InputLength { have: u32, need: u32 },
    #[error("the input holds {have} readings, and the model takes {need}")]
    InputType { have: ReadingType, need: ReadingType },
    #[error("the buffer has {have} bytes, and the model needs {need}")]
    BufferTooSmall { have: u32, need: u32 },
    #[error("the request is out of order or cannot be read")]
    BadRequest,
    #[error("the model was not trained on recordings, so it takes whole inputs only")]
    NoStream,
    #[error(
        "the signature needs 1 to 256 label names with commas between, and a shape with no side of 0"
    )]
    BadSignature,
    #[error("the callback gave no answer")]
    CallbackFailed,
    #[error("the firmware takes no uploads")]
    NoUploads,
    #[error("the model's labels or inputs are not those that the firmware was written for")]
    OtherInterface,
    #[error("the flash did not keep what was written")]
    FlashFailed,
    #[error("the model is a streaming one, so each step needs its state")]
    NeedsState,
}

/// A length as errors report it.
pub(crate) fn reported(len: usize) -> u32 {
    u32::try_from(len).unwrap_or(u32::MAX)
}
