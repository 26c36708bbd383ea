//! A slot for uploads on a flash driver that implements `embedded-storage`, as those of most HALs do.

use core::cell::RefCell;

use embedded_storage::nor_flash::NorFlash;
use zerocopy::IntoBytes;

use super::upload::{BLOCK_BYTES, Block, Slot};

/// Both slots may share one driver.
pub struct NorFlashSlot<'a, F> {
    driver: &'a RefCell<F>,
    start_offset: u32,
    mapping: *const [u8],
}

impl<'a, F: NorFlash> NorFlashSlot<'a, F> {
    /// `start_offset` is where the slot starts for `driver`, and `mapping` is where the core reads it.
    ///
    /// # Safety
    ///
    /// `mapping` is readable for `'a`, and is whole pages of flash that nothing else changes. A page that
    /// the driver erases or writes at an offset within the slot lies within `mapping`.
    pub unsafe fn new(driver: &'a RefCell<F>, start_offset: u32, mapping: *const [u8]) -> Self {
        const { assert!(BLOCK_BYTES.is_multiple_of(F::WRITE_SIZE) && F::ERASE_SIZE > 0) };
        Self { driver, start_offset, mapping }
    }

    /// Returns the driver's offset, if the slot has `len` bytes from `offset` on.
    fn get_driver_offset(&self, offset: usize, len: usize) -> Option<u32> {
        (offset.checked_add(len)? <= self.mapping.len()).then_some(())?;
        self.start_offset.checked_add(offset.try_into().ok()?)
    }
}

impl<F: NorFlash> Slot for NorFlashSlot<'_, F> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the caller of `new` vouches for the mapping, and it changes only through `&mut self`.
        unsafe { &*self.mapping }
    }

    /// A slot may start within `ERASE_SIZE`, where a driver states the largest of several sector sizes.
    fn erase(&mut self, offset: usize) -> Option<usize> {
        let len = F::ERASE_SIZE - self.get_driver_offset(offset, 0)? as usize % F::ERASE_SIZE;
        let start = self.get_driver_offset(offset, len)?;
        let end = start.checked_add(len.try_into().ok()?)?;
        self.driver.try_borrow_mut().ok()?.erase(start, end).ok().map(|()| len)
    }

    fn write(&mut self, offset: usize, block: &Block) {
        if let Some(start) = self.get_driver_offset(offset, BLOCK_BYTES)
            && let Ok(mut driver) = self.driver.try_borrow_mut()
        {
            // The upload reads the block back, and so finds a failure.
            let _ = driver.write(start, block.as_bytes());
        }
    }
}
