//! Arm's MPS3 board with a Cortex-M55, as QEMU has it: UART0 at 115,200 baud.
#![no_std]
#![no_main]

use panic_halt as _;
use sharpbit_firmware::{Bytewise, Ram, serve};
use sharpbit_runtime::link::Clock;
use voladdress::{Safe, VolAddress};

type Register = VolAddress<u32, Safe, Safe>;

// SAFETY: these are UART0's registers and the FPGA's counter, none of which touches memory.
const REGISTERS: [Register; 5] = unsafe {
    [
        Register::new(0x4930_3000),
        Register::new(0x4930_3004),
        Register::new(0x4930_3008),
        Register::new(0x4930_3010),
        Register::new(0x4930_2018),
    ]
};
const TX: u32 = 1;
const RX: u32 = 2;

struct Counter(Register);

impl Clock for Counter {
    fn now(&mut self) -> u32 {
        self.0.read()
    }

    fn ticks_per_second(&self) -> u32 {
        20_000_000
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [u32; 2048 * 256] = [0; 2048 * 256];

    let [data, full, enabled, divider, counter] = REGISTERS;
    divider.write(25_000_000 / 115_200);
    enabled.write(TX | RX);
    let send = |byte: u8| {
        while full.read() & TX != 0 {}
        data.write(byte.into());
    };
    let port = Bytewise::new(|| (full.read() & RX != 0).then(|| data.read() as u8), send);
    // SAFETY: the memory map has its slots in RAM.
    serve(port, 0, Counter(counter), MEMORY, unsafe { Ram::new() })
}
