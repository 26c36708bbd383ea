//! Answers for samples as they arrive.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;

use sharpbit_runtime::Stream;

use crate::buffers::{borrow, borrow_mut};
use crate::model::{Answer, Labels, Loaded, loaded};
use crate::status::{require_non_null, to_status_code};

/// `sharpbit_stream`. One that is all zeros has not started.
#[repr(C)]
pub struct StreamState {
    has_started: bool,
    stream: MaybeUninit<Stream<'static>>,
}
const _: () = assert!(crate::fits::<StreamState>(48));

#[repr(C)]
pub struct Update {
    /// The same as sharpbit_run gives for the window.
    answer: Answer,
    /// The labels that are on by the model's thresholds.
    active: Labels,
    /// Those of them that were off before.
    started: Labels,
    /// How many samples of each channel came before the window.
    start: u64,
}

/// `memory` needs the model's STREAM_WORDS, and must last as long as the stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_stream_init(
    stream: Option<&mut MaybeUninit<StreamState>>,
    model: Option<&Loaded>,
    memory: *mut u32,
    memory_bytes: usize,
) -> c_int {
    to_status_code(|| {
        let state = require_non_null(stream)?
            .write(StreamState { has_started: false, stream: MaybeUninit::uninit() });
        // SAFETY: the memory is the stream's alone from now on.
        state
            .stream
            .write(Stream::new(*loaded(model)?, unsafe { borrow_mut(memory, memory_bytes / 4) }?)?);
        state.has_started = true;
        Ok(())
    })
}

/// Takes any number of samples, with their channels interleaved, and calls `tell` for each window that
/// they complete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_stream_push(
    stream: Option<&mut StreamState>,
    samples: *const c_void,
    bytes: usize,
    tell: Option<unsafe extern "C" fn(context: *mut c_void, update: &Update)>,
    context: *mut c_void,
) -> c_int {
    to_status_code(|| {
        let (state, tell) =
            (require_non_null(stream.filter(|state| state.has_started))?, require_non_null(tell)?);
        // SAFETY: the flag is set only with the stream, and the caller gave the size.
        let (stream, samples) =
            unsafe { (state.stream.assume_init_mut(), borrow(samples.cast::<u8>(), bytes)?) };
        Ok(stream.push_bytes(samples, &mut |update| {
            let (active, started) = (update.active.into(), update.started.into());
            // SAFETY: the caller gave this function together with this context.
            unsafe {
                tell(
                    context,
                    &Update { answer: update.answer.into(), active, started, start: update.start },
                )
            }
        })?)
    })
}
