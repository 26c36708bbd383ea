//! Raspberry Pi Pico at 125 MHz: UART0 at 115,200 baud, TX on GP0 and RX on GP1.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::mem::transmute;
use embedded_storage::nor_flash::{NorFlash, NorFlashErrorKind};
use zerocopy::FromBytes;

use embedded_hal_nb::serial::Read;
use panic_halt as _;
use rp2040_hal::clocks::{Clock as _, init_clocks_and_plls};
use rp2040_hal::fugit::HertzU32;
use rp2040_hal::gpio::Pins;
use rp2040_hal::uart::{DataBits, StopBits, UartConfig, UartPeripheral};
use rp2040_hal::{Sio, Timer, Watchdog, pac, rom_data};
use sharpbit_firmware::{Bytewise, impl_mapped_flash, serve};
use sharpbit_runtime::link::Clock;
use sharpbit_runtime::link::upload::{BLOCK_BYTES, Block};

const CRYSTAL_HERTZ: u32 = 12_000_000;

/// The boot ROM runs this to make the flash readable in place.
#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

struct Microseconds(Timer);

impl Clock for Microseconds {
    fn now(&mut self) -> u32 {
        self.0.get_counter_low()
    }

    fn ticks_per_second(&self) -> u32 {
        1_000_000
    }
}

const FLASH_START: usize = 0x1000_0000;
const SECTOR_BYTES: usize = 4096;

/// The boot ROM's flash routines (RP2040 datasheet, 2.8.3.1.3). They are looked up while the flash is still readable.
struct FlashRoutines {
    connect: unsafe extern "C" fn(),
    exit_xip: unsafe extern "C" fn(),
    erase: unsafe extern "C" fn(u32, usize, u32, u8),
    program: unsafe extern "C" fn(u32, *const u8, usize),
    flush_cache: unsafe extern "C" fn(),
    enter_xip: unsafe extern "C" fn(),
}

/// Programs `block` at `address`. With no `block`, erases the sector at `address`.
///
/// # Safety
///
/// The sector is in a slot that nothing borrows. `block` is in RAM, and no interrupt, DMA or second core reads the flash meanwhile.
unsafe fn modify_flash(address: usize, block: Option<&Block>) {
    // A copy in RAM restores the fast read mode. The ROM's own routine would leave a slow one.
    let boot2: [u32; 64] = zerocopy::transmute!(BOOT2);
    let thumb_entry = black_box(&raw const boot2).wrapping_byte_add(1);
    let routines = FlashRoutines {
        connect: rom_data::connect_internal_flash::ptr(),
        exit_xip: rom_data::flash_exit_xip::ptr(),
        erase: rom_data::flash_range_erase::ptr(),
        program: rom_data::flash_range_program::ptr(),
        flush_cache: rom_data::flash_flush_cache::ptr(),
        // SAFETY: the second stage is position-independent Thumb code, which returns to a caller that sets LR.
        enter_xip: unsafe { transmute::<*const [u32; 64], unsafe extern "C" fn()>(thumb_entry) },
    };
    // SAFETY: the caller's promise is the same.
    unsafe { run_from_ram(&routines, (address - FLASH_START) as u32, block) }
}

/// The flash is unreadable between `exit_xip` and `enter_xip`, so this function calls nothing but `routines`.
#[inline(never)]
#[unsafe(link_section = ".data.run_from_ram")]
unsafe fn run_from_ram(routines: &FlashRoutines, offset: u32, block: Option<&Block>) {
    const BLOCK_ERASE_BYTES: u32 = 1 << 16;
    const BLOCK_ERASE_COMMAND: u8 = 0xD8;
    // SAFETY: this is the datasheet's sequence. A `Block` is one 256-byte page.
    unsafe {
        (routines.connect)();
        (routines.exit_xip)();
        match block {
            Some(block) => (routines.program)(offset, block as *const _ as *const u8, BLOCK_BYTES),
            None => (routines.erase)(offset, SECTOR_BYTES, BLOCK_ERASE_BYTES, BLOCK_ERASE_COMMAND),
        }
        (routines.flush_cache)();
        (routines.enter_xip)();
    }
}

struct Qspi;
impl_mapped_flash!(Qspi);

impl NorFlash for Qspi {
    const WRITE_SIZE: usize = size_of::<Block>();
    const ERASE_SIZE: usize = SECTOR_BYTES;

    fn erase(&mut self, start: u32, end: u32) -> Result<(), NorFlashErrorKind> {
        for address in (start..end).step_by(SECTOR_BYTES) {
            // SAFETY: a slot asks only for its own sectors, and this firmware enables no interrupt, DMA or second core.
            unsafe { modify_flash(address as usize, None) };
        }
        Ok(())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        let block = Block::ref_from_bytes(bytes).or(Err(NorFlashErrorKind::NotAligned))?;
        // SAFETY: as above, and an upload keeps its block in RAM.
        unsafe { modify_flash(address as usize, Some(block)) };
        Ok(())
    }
}

#[rp2040_hal::entry]
fn main() -> ! {
    static mut MEMORY: [u32; 240 * 256] = [0; 240 * 256];

    let mut chip = pac::Peripherals::take().expect("taken once");
    let (resets, mut watchdog) = (&mut chip.RESETS, Watchdog::new(chip.WATCHDOG));
    let clocks = init_clocks_and_plls(
        CRYSTAL_HERTZ,
        chip.XOSC,
        chip.CLOCKS,
        chip.PLL_SYS,
        chip.PLL_USB,
        resets,
        &mut watchdog,
    )
    .expect("valid rates");
    let pins = Pins::new(chip.IO_BANK0, chip.PADS_BANK0, Sio::new(chip.SIO).gpio_bank0, resets);
    let config = UartConfig::new(HertzU32::Hz(115_200), DataBits::Eight, None, StopBits::One);
    let (mut receiver, sender) = UartPeripheral::new(
        chip.UART0,
        (pins.gpio0.into_function(), pins.gpio1.into_function()),
        resets,
    )
    .enable(config, clocks.peripheral_clock.freq())
    .expect("a valid rate")
    .split();

    let port = Bytewise::new(|| receiver.read().ok(), |byte| sender.write_full_blocking(&[byte]));
    serve(port, 0, Microseconds(Timer::new(chip.TIMER, resets, &clocks)), MEMORY, Qspi)
}
