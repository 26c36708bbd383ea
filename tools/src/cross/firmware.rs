//! The programs of `firmware-example`, as ELF files.

use std::fs;
use std::process::Command;

use sharpbit_model::Result;
use sharpbit_runtime::kernels::{Kernel, KernelSet};

use super::Part;
use super::build_cache::BuildCache;
use crate::board::{Board, Machine};
use crate::cpu::Cpu;

/// A board's firmware with every kernel, and no model.
#[derive(Clone, Copy, Debug)]
pub struct Firmware {
    pub board: Board,
    pub uploads: bool,
}

impl Part for Firmware {
    fn file_name(&self) -> String {
        format!("{}{}.elf", self.board, if self.uploads { "-upload" } else { "" })
    }

    fn build(&self) -> Result<Vec<u8>> {
        build(self.board.spec().cpu, &self.board.to_string(), |cargo| {
            cargo.args(self.uploads.then_some("--features=upload"));
        })
    }
}

/// The meter with these kernels.
pub fn meter(machine: &Machine, kernels: KernelSet) -> Result<Vec<u8>> {
    let flags = Kernel::ALL.iter().map(|&kernel| if kernels.contains(kernel) { '1' } else { '0' });
    build(machine.cpu, "meter", |cargo| {
        cargo.args(["--features", &machine.map]).env("SHARPBIT_KERNELS", String::from_iter(flags));
    })
}

/// Each binary is also a feature.
fn build(cpu: Cpu, binary: &str, adjust: impl FnOnce(&mut Command)) -> Result<Vec<u8>> {
    let build_cache = BuildCache::open()?;
    let out = build_cache.build("firmware-example", cpu.usual_abi().target(), |cargo| {
        adjust(cargo.args(["--bin", binary, "--features", binary]))
    })?;
    Ok(fs::read(out.join(binary))?)
}
