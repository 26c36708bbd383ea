//! The slot on a flash driver, against a simulated flash with the STM32F4's mixed sector sizes.

use std::cell::{Cell, RefCell};

use sharpbit_runtime::embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash,
};
use sharpbit_runtime::link::upload::{BLOCK_BYTES, NorFlashSlot, Slot};

const SECTOR_STARTS: [u32; 5] = [0, 512, 1024, 2048, 3072];

struct Driver<'a>(&'a [Cell<u8>]);

impl ErrorType for Driver<'_> {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Driver<'_> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, _: u32, _: &mut [u8]) -> Result<(), Self::Error> {
        unreachable!("a slot reads in place")
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

impl NorFlash for Driver<'_> {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, start: u32, end: u32) -> Result<(), Self::Error> {
        assert!(SECTOR_STARTS.contains(&start) && SECTOR_STARTS.contains(&end));
        self.0[start as usize..end as usize].iter().for_each(|cell| cell.set(0xff));
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0[offset as usize..]
            .iter()
            .zip(bytes)
            .for_each(|(cell, byte)| cell.set(cell.get() & byte));
        Ok(())
    }
}

#[test]
fn a_slot_changes_only_its_own_sectors() {
    let memory = vec![Cell::new(0x55); 3072];
    let driver = RefCell::new(Driver(&memory));
    let mapping = std::ptr::slice_from_raw_parts(memory[512..].as_ptr().cast::<u8>(), 2048);
    // SAFETY: the cells outlive the slot, and only the slot changes them. Its last sector is not whole, and stays as it is.
    let mut slot = unsafe { NorFlashSlot::new(&driver, 512, mapping) };

    assert_eq!(
        [0, 512, 1536, 2048].map(|offset| slot.erase(offset)),
        [Some(512), Some(1024), None, None]
    );
    slot.write(BLOCK_BYTES, &[0x0707_0707; _]);
    slot.write(2048, &[0; _]);

    let expected =
        [vec![0x55; 512], vec![0xff; 256], vec![7; 256], vec![0xff; 1024], vec![0x55; 1024]]
            .concat();
    assert_eq!(slot.bytes(), &expected[512..2560]);
    assert_eq!(Vec::from_iter(memory.iter().map(Cell::get)), expected);
}
