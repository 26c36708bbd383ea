//! Firmware under QEMU: a board behind a socket, or the meter that counts instructions.

mod board;
pub mod flash;
pub mod meter;
mod trace;

use std::process::{Command, Stdio};

pub use board::EmulatedBoard;
use sharpbit_model::{Result, error};

use crate::board::{Board, Machine};
use crate::cpu::Cpu;

impl Machine {
    /// The start of QEMU's command line, once it is known to be installed.
    fn command_line(&self) -> Result<Vec<&'static str>> {
        let (program, package, more) = match self.cpu {
            Cpu::Rv32 => ("qemu-system-riscv32", "qemu-system-misc", &["-bios", "none"][..]),
            _ => ("qemu-system-arm", "qemu-system-arm", &[][..]),
        };
        let install = match std::env::consts::OS {
            "macos" => "`brew install qemu`".to_owned(),
            "windows" => {
                "`winget install SoftwareFreedomConservancy.QEMU`, and add its folder to PATH"
                    .to_owned()
            }
            _ => format!("`sudo apt-get install {package}`"),
        };
        Command::new(program)
            .arg("--version")
            .stdout(Stdio::null())
            .status()
            .map_err(|_| error!(External, "cannot start {program}. Install QEMU with {install}"))?;
        Ok([&[program, "-machine", self.name, "-display", "none", "-monitor", "none"], more]
            .concat())
    }
}

impl Board {
    pub fn emulated_ticks_per_instruction(self) -> f64 {
        self.spec()
            .qemu
            .map_or(f64::NAN, |(_, gigahertz)| gigahertz * f64::from(EmulatedBoard::NANOSECONDS))
    }
}
