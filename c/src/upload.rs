//! The responder that takes new models.

use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use sharpbit_runtime::link::Responder;
use sharpbit_runtime::link::upload::{self, Block, Spare, Terms};
use sharpbit_runtime::{Answer, Kernels};

use crate::buffers::{borrow, borrow_mut};
use crate::model::{Image, Model};
use crate::responder::{Board, Bound, Kind, State};
use crate::status::{Status, require_non_null};

/// Whole pages of flash that the core can read in place, for an image and 256 bytes more.
#[repr(C)]
pub struct Slot {
    start: *const c_void,
    bytes: usize,
    /// Erases the page that starts at `address`, and returns its size, or 0 if it failed.
    erase: Option<unsafe extern "C" fn(context: *mut c_void, address: Address) -> usize>,
    /// Programs 256 erased bytes from 64 words. They are read back, so both must leave no stale cache.
    write: Option<unsafe extern "C" fn(context: *mut c_void, address: Address, words: *const u32)>,
    context: *mut c_void,
}

type Address = usize;

impl upload::Slot for Slot {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the caller gave the size, and the flash changes only through `&mut self`.
        unsafe { borrow(self.start.cast(), self.bytes) }.unwrap_or_default()
    }

    fn erase(&mut self, offset: usize) -> Option<usize> {
        // SAFETY: the caller gave this function together with this context.
        Some(unsafe { self.erase?(self.context, self.start.addr().wrapping_add(offset)) })
    }

    fn write(&mut self, offset: usize, block: &Block) {
        if let Some(write) = self.write {
            // SAFETY: as above.
            unsafe { write(self.context, self.start.addr().wrapping_add(offset), block.as_ptr()) }
        }
    }
}

impl Kind for Responder<'static, Bound<Board>, Model, Spare<'static, Slot>> {
    fn receive(&mut self, byte: u8) -> Option<&[u8]> {
        self.receive(byte)
    }

    fn run_step(&mut self, input: &[u8], state: &mut [u32]) -> Result<Answer<'_>, Status> {
        Ok(self.run_step_bytes(input, state)?)
    }

    fn has_new_model(&self) -> bool {
        self.has_new_model()
    }
}

/// For the newest model that `sharpbit flash --port` has sent, or else `image`. Anyone who reaches the port
/// can then replace the model, with one of the same labels and inputs. This links every kernel. The
/// array of slots must last as long as the responder.
/// cbindgen:ptrs-as-arrays=[[slots;2]]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sharpbit_responder_init_uploads(
    responder: Option<&mut MaybeUninit<State>>,
    image: Option<&Image>,
    slots: *mut Slot,
    board: Option<&Board>,
    memory: *mut u32,
    memory_bytes: usize,
) -> c_int {
    State::start(responder, || {
        let usable = |slot: &Slot| {
            slot.erase.is_some()
                && slot.write.is_some()
                && !slot.start.is_null()
                && slot.start.cast::<u32>().is_aligned()
        };
        let range = |slot: &Slot| slot.start.addr()..slot.start.addr().saturating_add(slot.bytes);
        let apart = |[a, b]: [core::ops::Range<usize>; 2]| a.end <= b.start || b.end <= a.start;
        // SAFETY: the caller gave two slots, which last as long as the responder.
        let slots = unsafe { slots.cast::<[Slot; 2]>().as_mut() };
        let slots = require_non_null(
            slots.filter(|slots| slots.iter().all(usable) && apart(slots.each_ref().map(range))),
        )?;
        let image = require_non_null(image)?;
        let terms = Terms {
            kernels: &Kernels::ALL,
            built_in: image.bytes()?,
            interface: Some(image.interface_hash),
        };
        // SAFETY: the memory is the responder's alone from now on.
        let memory = unsafe { borrow_mut(memory, memory_bytes / 4) }?;
        let ((model, spare), (clock, queue_bytes)) =
            (upload::open(slots, terms), Board::parts(board, ptr::null_mut()));
        let responder =
            Responder::new(model, memory, clock).with_queue(queue_bytes).with_uploads(spare);
        Ok((responder.error(), responder))
    })
}
