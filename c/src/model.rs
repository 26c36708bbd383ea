//! Loading a model, running it, and reading its answer.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use sharpbit_runtime::{Error, Kernels, LabelSet, decode};

use crate::buffers::{borrow, borrow_mut};
use crate::status::{Status, require_non_null, to_status_code};

/// A model packed for one core. `sharpbit export` writes one. For a file from `sharpbit pack`, give its
/// bytes at a multiple of 4, and sharpbit_all_kernels. They must last as long as whatever is made from them.
#[repr(C)]
pub struct Image {
    start: *const c_void,
    bytes: usize,
    kernels: Option<&'static Kernels>,
    /// Stands for the model's labels and inputs. An upload must have the same.
    pub interface_hash: u32,
}

impl Image {
    pub fn bytes(&self) -> Result<&'static [u8], Status> {
        // SAFETY: only C makes an image, and the header has its bytes last as long as anything loaded from it.
        unsafe { borrow(self.start.cast(), self.bytes) }
    }

    /// The outer error is the caller's, and the inner one the image's.
    pub fn load(&self) -> Result<Result<Model, Error>, Status> {
        Ok(Model::load(self.bytes()?, require_non_null(self.kernels)?))
    }
}

pub type Model = sharpbit_runtime::Model<'static>;

/// `sharpbit_model`. One that is all zeros is not loaded.
#[repr(C)]
pub struct Loaded {
    is_loaded: bool,
    model: MaybeUninit<Model>,
}
const _: () = assert!(crate::fits::<Loaded>(18));

pub fn loaded(model: Option<&Loaded>) -> Result<&Model, Status> {
    // SAFETY: the flag is set only with the model.
    require_non_null(
        model.filter(|model| model.is_loaded).map(|model| unsafe { model.model.assume_init_ref() }),
    )
}

/// Label i is bit i % 32 of word i / 32.
#[repr(C)]
pub struct Labels {
    words: [u32; 8],
}

impl From<LabelSet> for Labels {
    fn from(labels: LabelSet) -> Self {
        Self { words: *labels.words() }
    }
}

/// After an error it has no labels and no confidence.
#[repr(C)]
pub struct Answer {
    labels: Labels,
    /// Each output's logit times 4096. They lie in the arena, until its next use.
    scores: *const i32,
    score_count: usize,
    /// The logit of the confidence times 4096, for firmware with no floats.
    log_odds: i32,
    /// The input is unlike the training data: an odd spectrum, or a reading that is out of range or missing.
    unfamiliar: bool,
}

impl From<sharpbit_runtime::Answer<'_>> for Answer {
    fn from(answer: sharpbit_runtime::Answer) -> Self {
        let sharpbit_runtime::Answer { labels, scores, log_odds, unfamiliar } = answer;
        Self {
            labels: labels.into(),
            scores: scores.as_ptr(),
            score_count: scores.len(),
            log_odds,
            unfamiliar,
        }
    }
}

/// After a failure the answer has no labels and no confidence, for a caller that does not look at the status.
pub fn answer_with<'a>(
    answer: Option<&mut MaybeUninit<Answer>>,
    run: impl FnOnce() -> Result<sharpbit_runtime::Answer<'a>, Status>,
) -> c_int {
    to_status_code(|| {
        let (answer, outcome) = (require_non_null(answer)?, run());
        let none = sharpbit_runtime::Answer {
            labels: LabelSet::default(),
            scores: &[],
            log_odds: i32::MIN,
            unfamiliar: false,
        };
        answer.write(outcome.unwrap_or(none).into());
        outcome.map(drop)
    })
}

/// Checks the checksum and every offset, so call it once. The image is read in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_load(
    model: Option<&mut MaybeUninit<Loaded>>,
    image: Option<&Image>,
) -> c_int {
    to_status_code(|| {
        let loaded = require_non_null(model)?
            .write(Loaded { is_loaded: false, model: MaybeUninit::uninit() });
        loaded.model.write(require_non_null(image)?.load()??);
        loaded.is_loaded = true;
        Ok(())
    })
}

/// Answers one input of raw readings, in the type and order of the training data. The arena keeps nothing
/// between runs, and must not overlap the input. A model's own header has this with types for both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_run(
    model: Option<&Loaded>,
    input: *const c_void,
    input_bytes: usize,
    arena: *mut u32,
    arena_bytes: usize,
    answer: Option<&mut MaybeUninit<Answer>>,
) -> c_int {
    // SAFETY: the caller gave these sizes, and no state has none.
    unsafe {
        sharpbit_run_step(
            model,
            input,
            input_bytes,
            ptr::dangling_mut(),
            0,
            arena,
            arena_bytes,
            answer,
        )
    }
}

/// As sharpbit_run, for the next input of a streaming model. `state` has its STATE_WORDS, and keeps what the
/// model remembers. Set it to zeros to start a new sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_run_step(
    model: Option<&Loaded>,
    input: *const c_void,
    input_bytes: usize,
    state: *mut u32,
    state_bytes: usize,
    arena: *mut u32,
    arena_bytes: usize,
    answer: Option<&mut MaybeUninit<Answer>>,
) -> c_int {
    answer_with(answer, || {
        // SAFETY: the caller gave these sizes.
        let (input, state, arena) = unsafe {
            (
                borrow(input.cast::<u8>(), input_bytes)?,
                borrow_mut(state, state_bytes / 4)?,
                borrow_mut(arena, arena_bytes / 4)?,
            )
        };
        Ok(loaded(model)?.run_step_bytes(input, state, arena)?)
    })
}

/// The chance that every label is right, as calibrated on validation data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_confidence(answer: Option<&Answer>) -> f32 {
    answer.map_or(0.0, |answer| sharpbit_runtime::confidence(answer.log_odds))
}

/// For a top-k model: writes up to `count` classes, likeliest first, and returns how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_best(
    answer: Option<&Answer>,
    order: *mut u16,
    count: usize,
) -> usize {
    // SAFETY: we made the answer, and the caller gave the size.
    match unsafe {
        (answer.map(|answer| borrow(answer.scores, answer.score_count)), borrow_mut(order, count))
    } {
        (Some(Ok(scores)), Ok(order)) => decode::rank(scores, order).len(),
        _ => 0,
    }
}

/// For a ranking model: scores `count` inputs that follow each other, up to 65,536. `scores` gets a score for
/// each, and `order` all their indices, best first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_rank(
    model: Option<&Loaded>,
    candidates: *const c_void,
    count: usize,
    arena: *mut u32,
    arena_bytes: usize,
    scores: *mut i32,
    order: *mut u16,
) -> c_int {
    to_status_code(|| {
        let model = loaded(model)?;
        let bytes = require_non_null(count.checked_mul(model.summary().input_bytes as usize))?;
        // SAFETY: the caller gave these sizes.
        unsafe {
            model.rank_bytes(
                borrow(candidates.cast::<u8>(), bytes)?,
                borrow_mut(arena, arena_bytes / 4)?,
                borrow_mut(scores, count)?,
                borrow_mut(order, count)?,
            )?;
        }
        Ok(())
    })
}
