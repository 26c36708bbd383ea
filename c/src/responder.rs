//! What the three kinds of responder share, and the kind that has one model.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use sharpbit_runtime::link::{Clock, Responder};

use crate::buffers::{borrow, borrow_mut};
use crate::model::{Answer, Image, answer_with};
use crate::status::{Status, require_non_null, to_status_code};

/// What else the firmware can offer. Zeros leave each part out. It is copied.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Board {
    /// A free-running counter, which times each inference. It gets a classifier's context, or NULL.
    now: Option<unsafe extern "C" fn(context: *mut c_void) -> u32>,
    ticks_per_second: u32,
    /// How many bytes an interrupt or DMA keeps while an inference runs. The host sends that far ahead.
    queue_bytes: u32,
}

/// Something of the caller's, with the context that its function takes.
pub struct Bound<T>(pub T, pub *mut c_void);

impl Board {
    /// With the clock and the size of the queue.
    pub fn parts(board: Option<&Self>, context: *mut c_void) -> (Bound<Self>, u32) {
        let board = board.copied().unwrap_or_default();
        (Bound(board, context), board.queue_bytes)
    }
}

impl Clock for Bound<Board> {
    fn now(&mut self) -> u32 {
        // SAFETY: the caller gave this function together with this context.
        self.0.now.map_or(0, |now| unsafe { now(self.1) })
    }

    fn ticks_per_second(&self) -> u32 {
        self.0.now.map_or(0, |_| self.0.ticks_per_second)
    }
}

/// Called through a table, so that only the kinds that a firmware starts are linked.
pub trait Kind {
    fn receive(&mut self, byte: u8) -> Option<&[u8]>;

    fn run_step(
        &mut self,
        _input: &[u8],
        _state: &mut [u32],
    ) -> Result<sharpbit_runtime::Answer<'_>, Status> {
        Err(Status::SHARPBIT_BAD_ARGUMENT)
    }

    fn has_new_model(&self) -> bool {
        false
    }
}

type Storage = MaybeUninit<[u64; 103 * crate::POINTER_WORDS]>;

/// `sharpbit_responder`. One that is all zeros is silent.
#[repr(C)]
pub struct State {
    kind: Option<fn(*mut Storage) -> *mut dyn Kind>,
    storage: Storage,
}
const _: () = assert!(crate::fits::<State>(104));

impl State {
    /// `build` gives the responder, and why it cannot answer if it cannot.
    pub fn start<K: Kind + 'static>(
        state: Option<&mut MaybeUninit<Self>>,
        build: impl FnOnce() -> Result<(Option<sharpbit_runtime::Error>, K), Status>,
    ) -> c_int {
        const { assert!(crate::fits::<K>(size_of::<Storage>() / 8 / crate::POINTER_WORDS)) };
        to_status_code(|| {
            let state =
                require_non_null(state)?.write(Self { kind: None, storage: Storage::uninit() });
            let (error, responder) = build()?;
            // SAFETY: it fits, as asserted.
            unsafe { state.storage.as_mut_ptr().cast::<K>().write(responder) };
            state.kind = Some(|storage| storage.cast::<K>());
            error.map_or(Ok(()), |error| Err(error.into()))
        })
    }

    fn kind(state: Option<&mut Self>) -> Option<&mut (dyn Kind + 'static)> {
        // SAFETY: `start` stored a responder of the type that the function casts to.
        state.and_then(|state| unsafe { state.kind?(&raw mut state.storage).as_mut() })
    }
}

impl Kind for Responder<'static, Bound<Board>> {
    fn receive(&mut self, byte: u8) -> Option<&[u8]> {
        self.receive(byte)
    }

    fn run_step(
        &mut self,
        input: &[u8],
        state: &mut [u32],
    ) -> Result<sharpbit_runtime::Answer<'_>, Status> {
        Ok(self.run_step_bytes(input, state)?)
    }
}

/// For a sharpbit model. `memory` needs its RESPONDER_WORDS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_init_model(
    responder: Option<&mut MaybeUninit<State>>,
    image: Option<&Image>,
    board: Option<&Board>,
    memory: *mut u32,
    memory_bytes: usize,
) -> c_int {
    State::start(responder, || {
        // SAFETY: the memory is the responder's alone from now on.
        let memory = unsafe { borrow_mut(memory, memory_bytes / 4) }?;
        let (clock, queue_bytes) = Board::parts(board, ptr::null_mut());
        let responder =
            Responder::new(require_non_null(image)?.load()?, memory, clock).with_queue(queue_bytes);
        Ok((responder.error(), responder))
    })
}

/// Takes one byte from the host, and returns how many bytes to send from `*reply`, mostly 0. They are
/// valid until the next call. The last byte of an input runs the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_receive(
    responder: Option<&mut State>,
    byte: u8,
    reply: Option<&mut MaybeUninit<*const u8>>,
) -> usize {
    let (Some(responder), Some(reply)) = (State::kind(responder), reply) else { return 0 };
    let frame = responder.receive(byte).unwrap_or_default();
    reply.write(frame.as_ptr());
    frame.len()
}

/// As sharpbit_run with the responder's model and arena, so that the firmware needs no second one. An audit
/// may be under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_run(
    responder: Option<&mut State>,
    input: *const c_void,
    input_bytes: usize,
    answer: Option<&mut MaybeUninit<Answer>>,
) -> c_int {
    // SAFETY: the caller gave the size, and no state has none.
    unsafe {
        sharpbit_responder_run_step(responder, input, input_bytes, ptr::dangling_mut(), 0, answer)
    }
}

/// The same for sharpbit_run_step. An audit has a state of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_run_step(
    responder: Option<&mut State>,
    input: *const c_void,
    input_bytes: usize,
    state: *mut u32,
    state_bytes: usize,
    answer: Option<&mut MaybeUninit<Answer>>,
) -> c_int {
    // SAFETY: the caller gave these sizes.
    let (input, state) =
        unsafe { (borrow(input.cast::<u8>(), input_bytes), borrow_mut(state, state_bytes / 4)) };
    answer_with(answer, || require_non_null(State::kind(responder))?.run_step(input?, state?))
}

/// An upload is complete. Send the last reply, then start the responder again to use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_has_new_model(responder: Option<&mut State>) -> bool {
    State::kind(responder).is_some_and(|responder| responder.has_new_model())
}
