//! QEMU's `virt` machine with a 32-bit RISC-V core, and its 16550 UART.
#![no_std]
#![no_main]

use panic_halt as _;
use sharpbit_firmware::{Bytewise, Ram, serve};
use sharpbit_runtime::link::Clock;
use voladdress::{Safe, VolAddress};

// SAFETY: it is the UART's data register.
const DATA: VolAddress<u8, Safe, Safe> = unsafe { VolAddress::new(0x1000_0000) };
// SAFETY: it is the UART's line status.
const STATUS: VolAddress<u8, Safe, ()> = unsafe { VolAddress::new(0x1000_0005) };
// SAFETY: it is the low word of the machine's timer.
const TIME: VolAddress<u32, Safe, ()> = unsafe { VolAddress::new(0x0200_bff8) };
const RECEIVED: u8 = 1;
const CAN_SEND: u8 = 1 << 5;

struct Timer;

impl Clock for Timer {
    fn now(&mut self) -> u32 {
        TIME.read()
    }

    fn ticks_per_second(&self) -> u32 {
        10_000_000
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    let send = |byte| {
        while STATUS.read() & CAN_SEND == 0 {}
        DATA.write(byte);
    };
    let port = Bytewise::new(|| (STATUS.read() & RECEIVED != 0).then(|| DATA.read()), send);
    // The stack has all 4 MB of the RAM.
    // SAFETY: the memory map has its slots in RAM.
    serve(port, 0, Timer, &mut [0; 2048 * 256], unsafe { Ram::new() })
}
