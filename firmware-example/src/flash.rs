//! The flash that the memory map sets aside for models.

use core::cell::RefCell;
use core::ptr;

use embedded_storage::nor_flash::{NorFlash, NorFlashErrorKind};
use sharpbit_runtime::link::upload::{BLOCK_BYTES, NorFlashSlot};

unsafe extern "C" {
    static _slot_start: [u8; 0];
    static _slot_middle: [u8; 0];
    static _slot_end: [u8; 0];
}

/// Implements the reading half of `NorFlash` for a driver whose offsets are the core's addresses.
///
/// A slot is read in place, so this refuses every read.
#[macro_export]
macro_rules! impl_mapped_flash {
    ($driver:ty) => {
        impl embedded_storage::nor_flash::ErrorType for $driver {
            type Error = embedded_storage::nor_flash::NorFlashErrorKind;
        }

        impl embedded_storage::nor_flash::ReadNorFlash for $driver {
            const READ_SIZE: usize = 1;

            fn read(&mut self, _: u32, _: &mut [u8]) -> Result<(), Self::Error> {
                Err(Self::Error::Other)
            }

            fn capacity(&self) -> usize {
                usize::MAX
            }
        }
    };
}

/// For a machine whose slots are in RAM.
pub struct Ram(());
impl_mapped_flash!(Ram);

impl Ram {
    /// # Safety
    ///
    /// Only [`crate::serve`] may use it, and the memory map must have its slots in RAM.
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

impl NorFlash for Ram {
    const WRITE_SIZE: usize = 1;
    const ERASE_SIZE: usize = BLOCK_BYTES;

    fn erase(&mut self, start: u32, end: u32) -> Result<(), NorFlashErrorKind> {
        (start..end).try_for_each(|address| self.write(address, &[u8::MAX]))
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        for (address, &byte) in (address as usize..).zip(bytes) {
            // SAFETY: a slot asks only for its own addresses, which nothing borrows meanwhile.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(byte) }
        }
        Ok(())
    }
}

/// Returns the two slots for uploads. The offsets of `driver` are the core's addresses.
pub fn create_slots<F: NorFlash>(driver: &RefCell<F>) -> [NorFlashSlot<'_, F>; 2] {
    let (start, middle) = ((&raw const _slot_start).addr(), (&raw const _slot_middle).addr());
    // SAFETY: the memory map makes each whole pages that are readable, and only an upload changes them.
    [start, middle].map(|address| unsafe {
        NorFlashSlot::new(driver, address as u32, map_bytes(address, middle - start))
    })
}

/// All of it as one slot, for firmware that takes no uploads.
pub fn slot() -> &'static [u8] {
    let (start, end) = ((&raw const _slot_start).addr(), (&raw const _slot_end).addr());
    // SAFETY: the memory map makes it readable, and only an upload writes to it.
    unsafe { &*map_bytes(start, end - start) }
}

fn map_bytes(address: usize, len: usize) -> *const [u8] {
    ptr::slice_from_raw_parts(ptr::with_exposed_provenance(address), len)
}
