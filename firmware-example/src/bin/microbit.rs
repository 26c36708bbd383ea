//! BBC micro:bit v1: the UART behind its USB port, at 115,200 baud.
#![no_std]
#![no_main]

use embedded_storage::nor_flash::{NorFlash, NorFlashErrorKind};
use nrf51_hal::clocks::Clocks;
use nrf51_hal::gpio::{Level, p0};
use nrf51_hal::pac::{NVMC, Peripherals, TIMER0, UART0};
use nrf51_hal::uart::{Baudrate, Parity, Pins, Uart};
use panic_halt as _;
use sharpbit_firmware::{impl_mapped_flash, serve};
use sharpbit_runtime::link::Clock;

/// TIMER0 with no prescaler, which counts the core's cycles.
struct Cycles(TIMER0);

impl Cycles {
    fn start(timer: TIMER0) -> Self {
        timer.bitmode.write(|mode| mode.bitmode()._32bit());
        // SAFETY: 0 is a valid prescaler, and 1 triggers a task.
        unsafe {
            timer.prescaler.write(|prescaler| prescaler.bits(0));
            timer.tasks_start.write(|task| task.bits(1));
        }
        Self(timer)
    }
}

impl Clock for Cycles {
    fn now(&mut self) -> u32 {
        // SAFETY: 1 triggers a task.
        self.0.tasks_capture[0].write(|task| unsafe { task.bits(1) });
        self.0.cc[0].read().bits()
    }

    fn ticks_per_second(&self) -> u32 {
        16_000_000
    }
}

/// The core stalls while its flash is busy.
struct Nvmc;
impl_mapped_flash!(Nvmc);

impl NorFlash for Nvmc {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, start: u32, end: u32) -> Result<(), NorFlashErrorKind> {
        // SAFETY: nothing else uses the controller, and a slot asks only for its own pages.
        unsafe {
            let nvmc = &*NVMC::ptr();
            nvmc.config.write(|config| config.wen().een());
            for address in (start..end).step_by(Self::ERASE_SIZE) {
                nvmc.erasepage().write(|page| page.bits(address));
                while nvmc.ready.read().ready().is_busy() {}
            }
            nvmc.config.write(|config| config.wen().ren());
        }
        Ok(())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        // SAFETY: as above.
        unsafe {
            let nvmc = &*NVMC::ptr();
            nvmc.config.write(|config| config.wen().wen());
            for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
                let target =
                    core::ptr::with_exposed_provenance_mut::<u32>(address as usize).add(index);
                target.write_volatile(u32::from_le_bytes(word));
                while nvmc.ready.read().ready().is_busy() {}
            }
            nvmc.config.write(|config| config.wen().ren());
        }
        Ok(())
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [u32; 12 * 256] = [0; 12 * 256];

    let chip = Peripherals::take().expect("taken once");
    // The internal oscillator is too loose for a UART.
    Clocks::new(chip.CLOCK).enable_ext_hfosc();
    let gpio = p0::Parts::new(chip.GPIO);
    let txd = gpio.p0_24.into_push_pull_output(Level::High).degrade();
    let pins = Pins { txd, rxd: gpio.p0_25.into_floating_input().degrade(), cts: None, rts: None };
    let port = Uart::new(chip.UART0, pins, Parity::EXCLUDED, Baudrate::BAUD115200);
    // The driver waits for a first byte to have gone, and QEMU drops the one written before the UART is on.
    // SAFETY: nothing else is using the UART yet, and a zero between frames means nothing.
    unsafe { (*UART0::ptr()).txd.write(|txd| txd.bits(0)) };

    serve(port, 0, Cycles::start(chip.TIMER0), MEMORY, Nvmc)
}
