//! A new model over the link, into the one of two slots that is not in use.
//!
//! A slot is a [record](first_record) in one block, and then an image. An upload erases the record first, and
//! writes it last, once the image has loaded from flash. [`open`] takes the slot with the newest record, so an
//! upload that stops anywhere leaves the model as it was.
//!
//! A record is a generation and a tag for the firmware, and then both inverted. An erase or a write that is cut
//! moves bits one way only, which cannot leave such a pair with another value.
//!
//! ```
//! use sharpbit_runtime::link::upload::{self, Slot, Terms};
//! use sharpbit_runtime::link::{Clock, Responder};
//! # use embedded_io::{Read, ReadReady, Write};
//!
//! fn serve(
//!     mut slots: [impl Slot; 2],
//!     memory: &mut [u32],
//!     mut clock: impl Clock,
//!     mut uart: impl Read + ReadReady + Write,
//! ) {
//!     loop {
//!         let (model, spare) = upload::open(&mut slots, Terms::ANY);
//!         let mut responder = Responder::new(model, memory, &mut clock).with_uploads(spare);
//!         while !responder.has_new_model() {
//!             let _ = responder.poll(&mut uart);
//!         }
//!     }
//! }
//! ```

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, IntoBytes};

use super::Reply;
pub use super::nor_flash::NorFlashSlot;
use super::responder::Uploads;
use crate::envelope::claimed_checksum;
use crate::error::reported;
use crate::{Error, Kernels, Model};

/// Flash is written in blocks of this size, each once between two erasures.
pub const BLOCK_BYTES: usize = 256;
/// What one write stores.
pub type Block = [u32; BLOCK_BYTES / 4];

/// Whole pages of flash that the core can read in place. Offsets count from its start.
pub trait Slot {
    /// All of it, from a multiple of 4.
    fn bytes(&self) -> &[u8];
    /// Erases the page that starts at `offset`, and gives its size.
    fn erase(&mut self, offset: usize) -> Option<usize>;
    /// `offset` is a multiple of [`BLOCK_BYTES`]. What it wrote is read back, so it need not check.
    fn write(&mut self, offset: usize, block: &Block);
}

/// Which models a firmware takes.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// What an uploaded model may use.
    pub kernels: &'a Kernels,
    /// The image that runs until there is an upload, if any. Firmware with another one ignores earlier uploads.
    pub built_in: &'a [u8],
    /// The hash of the labels and inputs that the firmware's own code relies on, which `sharpbit export` gives.
    pub interface: Option<u32>,
}

impl Terms<'_> {
    /// For firmware that has no model of its own, and only answers audits.
    pub const ANY: Self = Self { kernels: &Kernels::ALL, built_in: &[], interface: None };

    fn tag(&self) -> u32 {
        claimed_checksum(self.built_in).unwrap_or(0) ^ self.interface.unwrap_or(0)
    }

    fn record(&self, generation: u32) -> Block {
        let pair = [generation, self.tag()];
        core::array::from_fn(|at| match at {
            0 | 1 => pair[at % 2],
            2 | 3 => !pair[at % 2],
            _ => u32::MAX,
        })
    }

    fn generation(&self, slot: &impl Slot) -> Option<u32> {
        let ([generation, tag, inverted @ ..], _) =
            <[u32; 4]>::read_from_prefix(slot.bytes()).ok()?;
        (inverted == [!generation, !tag] && tag == self.tag()).then_some(generation)
    }
}

/// What goes before an image that is programmed into the first slot, for firmware with [`Terms::ANY`].
pub fn first_record() -> Block {
    Terms::ANY.record(0)
}

/// The host's requests. All but the first get [`Reply::Stored`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step<'a> {
    /// Asks for the [`Room`].
    Room,
    /// Starts afresh, for a model with this [interface](Terms::interface).
    Begin(u32),
    /// The image's block at this offset. Blocks come in order, and only the last may be short.
    Block(u32, &'a [u8]),
    /// Checks the image, and makes it the one in use.
    Commit,
}

/// What a model must fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Room {
    /// For the image.
    pub flash_bytes: u32,
    /// For the input and the arena.
    pub buffer_bytes: u32,
    /// The [first word](crate::kernels::KernelSet::get_first_word) of its kernels, which tells its core.
    pub kernels: u64,
}

/// The slot that is not in use, for [`Responder::with_uploads`](super::Responder::with_uploads).
pub struct Spare<'a, S> {
    slot: &'a mut S,
    terms: Terms<'a>,
    generation: u32,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    /// Both are offsets in the slot.
    Receiving {
        written: usize,
        erased: usize,
    },
    Committed,
}

/// The newest model that is whole, or else the built-in one, and the slot for the next.
pub fn open<'a, S: Slot>(
    [first, second]: &'a mut [S; 2],
    terms: Terms<'a>,
) -> (Result<Model<'a>, Error>, Spare<'a, S>) {
    fn image(slot: &impl Slot) -> &[u8] {
        slot.bytes().get(BLOCK_BYTES..).unwrap_or_default()
    }
    let generations = [terms.generation(first), terms.generation(second)];
    let newest_first = if generations[0] > generations[1] { [0, 1] } else { [1, 0] };
    // Loading reads a whole image, so the older one is tried only if it has to be.
    let in_use = newest_first.into_iter().find(|&at| {
        generations[at].is_some()
            && Model::load(image([&*first, &*second][at]), terms.kernels).is_ok()
    });
    let (image, slot) = match in_use {
        None => (terms.built_in, first),
        Some(0) => (image(first), second),
        Some(_) => (image(second), first),
    };
    let generation = generations[newest_first[0]].map_or(0, |newest| newest.wrapping_add(1));
    (Model::load(image, terms.kernels), Spare { slot, terms, generation, state: State::Idle })
}

impl<S: Slot> Spare<'_, S> {
    pub(super) fn is_committed(&self) -> bool {
        self.state == State::Committed
    }

    fn capacity(&self) -> usize {
        (self.slot.bytes().len() / BLOCK_BYTES).saturating_sub(1) * BLOCK_BYTES
    }

    /// Moves `erased` on until it has reached `end`.
    fn erase(&mut self, mut erased: usize, end: usize) -> Result<usize, Error> {
        if end > self.slot.bytes().len() {
            let (have, need) = (reported(self.capacity()), reported(end - BLOCK_BYTES));
            return Err(Error::BufferTooSmall { have, need });
        }
        while erased < end {
            let page = self.slot.erase(erased).filter(|&page| page > 0);
            erased = erased.saturating_add(page.ok_or(Error::FlashFailed)?);
        }
        Ok(erased)
    }

    fn holds(&self, offset: usize, bytes: &[u8]) -> bool {
        self.slot.bytes().get(offset..).is_some_and(|held| held.starts_with(bytes))
    }

    fn write(&mut self, offset: usize, block: &Block) -> Result<(), Error> {
        // After a failure, the block must be erased before another try.
        self.state = State::Idle;
        self.slot.write(offset, block);
        self.holds(offset, block.as_bytes()).then_some(()).ok_or(Error::FlashFailed)
    }

    fn advance(&mut self, step: Step, buffer_bytes: u32) -> Result<State, Error> {
        match (step, self.state) {
            (Step::Begin(offered), _) => {
                if self.terms.interface.is_some_and(|own| own != offered) {
                    return Err(Error::OtherInterface);
                }
                self.state = State::Idle;
                Ok(State::Receiving { written: BLOCK_BYTES, erased: self.erase(0, BLOCK_BYTES)? })
            }
            (Step::Block(offset, bytes), state @ State::Receiving { written, erased }) => {
                let offset = (offset as usize).saturating_add(BLOCK_BYTES);
                // The host did not hear that it was stored.
                if offset == written - BLOCK_BYTES && self.holds(offset, bytes) {
                    return Ok(state);
                }
                let mut block = [u32::MAX; BLOCK_BYTES / 4];
                bytes
                    .write_to_prefix(block.as_mut_bytes())
                    .ok()
                    .filter(|()| offset == written)
                    .ok_or(Error::BadRequest)?;
                let erased = self.erase(erased, written + BLOCK_BYTES)?;
                self.write(offset, &block)?;
                Ok(State::Receiving { written: written + BLOCK_BYTES, erased })
            }
            (Step::Commit, State::Receiving { written, .. }) => {
                let image = self.slot.bytes().get(BLOCK_BYTES..written).unwrap_or_default();
                let need = Model::load(image, self.terms.kernels)?.summary().buffer_bytes();
                if need > buffer_bytes {
                    return Err(Error::BufferTooSmall { have: buffer_bytes, need });
                }
                self.write(0, &self.terms.record(self.generation)).map(|()| State::Committed)
            }
            (Step::Commit, State::Committed) => Ok(State::Committed),

            _ => Err(Error::BadRequest),
        }
    }
}

impl<S: Slot> Uploads for Spare<'_, S> {
    /// Kept out of line, so that its block is not on the stack during an inference.
    #[inline(never)]
    fn take(&mut self, step: Step, buffer_bytes: u32) -> Result<Reply, Error> {
        if step == Step::Room {
            let (flash_bytes, kernels) =
                (reported(self.capacity()), self.terms.kernels.to_set().get_first_word());
            return Ok(Reply::Room(Room { flash_bytes, buffer_bytes, kernels }));
        }
        self.state = self.advance(step, buffer_bytes)?;
        Ok(Reply::Stored)
    }
}
