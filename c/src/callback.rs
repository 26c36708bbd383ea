//! The responder in front of a C function.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;

use sharpbit_runtime::link::{Callback, Classify, Responder, Signature};
use sharpbit_runtime::{LabelSet, MAX_LABELS, ReadingType};

use crate::buffers::borrow_mut;
use crate::responder::{Board, Bound, Kind, State};
use crate::status::require_non_null;

/// The type of one reading.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "C has these names")]
pub enum Reading {
    SHARPBIT_U8,
    SHARPBIT_I16,
    SHARPBIT_I32,
    SHARPBIT_F32,
    SHARPBIT_I8,
}

const READINGS: [(Reading, ReadingType); 5] = [
    (Reading::SHARPBIT_U8, ReadingType::U8),
    (Reading::SHARPBIT_I16, ReadingType::I16),
    (Reading::SHARPBIT_I32, ReadingType::I32),
    (Reading::SHARPBIT_F32, ReadingType::F32),
    (Reading::SHARPBIT_I8, ReadingType::I8),
];

type ClassifyFn = unsafe extern "C" fn(*mut c_void, *const c_void, *mut bool) -> c_int;

#[repr(C)]
pub struct Classifier {
    /// The labels' names with commas between, in the order of their indices.
    labels: *const c_char,
    /// Each input has just one of them.
    one_class: bool,
    /// A sharpbit_reading.
    reading: u32,
    /// Height, width and channels: {1, 1, n} for n features, and {steps, 1, channels} for a series.
    shape: [u32; 3],
    /// Sets those of `labels` that are true, which all start false, and returns 0. Any other value is
    /// a failure, which counts as wrong. `input` is aligned for its readings. It may come more than
    /// once, so the answer must not depend on earlier ones.
    classify: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            input: *const c_void,
            labels: *mut bool,
        ) -> c_int,
    >,
    /// Passed to the callbacks.
    context: *mut c_void,
}

impl Classify for Bound<ClassifyFn> {
    fn classify(&mut self, input: &[u8]) -> Option<LabelSet> {
        let mut labels = [false; MAX_LABELS];
        // SAFETY: the input has the shape that the function declared, and no signature has more labels.
        let status = unsafe { self.0(self.1, input.as_ptr().cast(), labels.as_mut_ptr()) };
        (status == 0).then(|| (0..).zip(labels).filter_map(|(at, set)| set.then_some(at)).collect())
    }
}

impl Kind for Responder<'static, Bound<Board>, Callback<'static, Bound<ClassifyFn>>> {
    fn receive(&mut self, byte: u8) -> Option<&[u8]> {
        self.receive(byte)
    }
}

/// For any other classifier, which is copied. Its labels must last as long as the responder. `memory`
/// holds one input, rounded up to whole words.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_init(
    responder: Option<&mut MaybeUninit<State>>,
    classifier: Option<&Classifier>,
    board: Option<&Board>,
    memory: *mut u32,
    memory_bytes: usize,
) -> c_int {
    State::start(responder, || {
        let Classifier { labels, one_class, reading, shape, classify, context } =
            *require_non_null(classifier)?;
        // SAFETY: the names end in a zero, and the memory is the responder's alone from now on.
        let (labels, memory) = unsafe {
            (
                (!labels.is_null()).then(|| CStr::from_ptr(labels)),
                borrow_mut(memory, memory_bytes / 4)?,
            )
        };
        let (labels, reading) = (
            require_non_null(require_non_null(labels)?.to_str().ok())?,
            require_non_null(READINGS.iter().find(|pair| pair.0 as u32 == reading))?.1,
        );
        let (clock, queue_bytes) = Board::parts(board, context);
        let (signature, classify) = (
            Signature { labels, one_class, reading, shape },
            Bound(require_non_null(classify)?, context),
        );
        let responder =
            Responder::with_callback(signature, classify, memory, clock).with_queue(queue_bytes);
        Ok((responder.error(), responder))
    })
}
