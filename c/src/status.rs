//! What a function returns.

use core::ffi::{c_char, c_int};

use sharpbit_runtime::Error;

#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "C has these names")]
pub enum Status {
    SHARPBIT_OK = 0,
    /// A null or misaligned pointer, a model that is not loaded, slots that overlap, an unknown reading
    /// type, or names that are not UTF-8.
    SHARPBIT_BAD_ARGUMENT = -1,
    /// A classifier with an empty name, over 256 labels, or a side of 0.
    SHARPBIT_BAD_SIGNATURE = -2,
    SHARPBIT_BUFFER_TOO_SMALL = -3,
    /// The image is damaged or cut short, or is not one.
    SHARPBIT_BAD_MODEL = -4,
    /// The image and this library are from different releases. Export both again.
    SHARPBIT_OTHER_VERSION = -5,
    /// The image needs a kernel that its table lacks, or it is for another core.
    SHARPBIT_MISSING_KERNEL = -6,
    /// The input has the wrong size.
    SHARPBIT_BAD_INPUT = -7,
    /// The model was not trained on recordings.
    SHARPBIT_NO_STREAM = -8,
    /// The model is a streaming one. Call a step function, with its state.
    SHARPBIT_NEEDS_STATE = -9,
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::BadSignature => Self::SHARPBIT_BAD_SIGNATURE,
            Error::BufferTooSmall { .. } => Self::SHARPBIT_BUFFER_TOO_SMALL,
            Error::NotAModel | Error::Truncated { .. } | Error::Damaged | Error::Malformed => {
                Self::SHARPBIT_BAD_MODEL
            }
            Error::Version { .. } => Self::SHARPBIT_OTHER_VERSION,
            Error::MissingKernel { .. } => Self::SHARPBIT_MISSING_KERNEL,
            Error::InputLength { .. } => Self::SHARPBIT_BAD_INPUT,
            Error::NoStream => Self::SHARPBIT_NO_STREAM,
            Error::NeedsState => Self::SHARPBIT_NEEDS_STATE,
            _ => Self::SHARPBIT_BAD_ARGUMENT,
        }
    }
}

/// For a pointer that must not be null.
pub fn require_non_null<T>(argument: Option<T>) -> Result<T, Status> {
    argument.ok_or(Status::SHARPBIT_BAD_ARGUMENT)
}

pub fn to_status_code(work: impl FnOnce() -> Result<(), Status>) -> c_int {
    work().err().unwrap_or(Status::SHARPBIT_OK) as c_int
}

/// A few words for a log.
#[unsafe(no_mangle)]
pub extern "C" fn sharpbit_status_text(status: c_int) -> *const c_char {
    const TEXTS: [&core::ffi::CStr; 10] = [
        c"no error",
        c"an argument is null, misaligned or not ready",
        c"the classifier's labels or shape are not valid",
        c"a buffer is too small",
        c"the image is damaged, or is not one",
        c"the image is from another release",
        c"the image needs a kernel that is not linked, or is for another core",
        c"the input has the wrong size",
        c"the model was not trained on recordings",
        c"the model is a streaming one, and needs its state",
    ];
    TEXTS.get(status.wrapping_neg() as usize).unwrap_or(&c"not a status").as_ptr()
}
