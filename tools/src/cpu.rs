//! The processors that the runtime is built for, and how each compiler names them.

use std::fmt;

use clap::ValueEnum;
use sharpbit_model::target::Core;
use sharpbit_model::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Cpu {
    #[value(aliases = ["m0+", "m0plus", "m3", "m23"])]
    M0,
    M4,
    M7,
    M33,
    M55,
    Rv32,
}

/// As `-mfloat-abi` has it. `softfp` passes floats as `soft` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FloatAbi {
    #[value(alias = "softfp")]
    Soft,
    Hard,
}

/// What one build of the runtime suits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    pub cpu: Cpu,
    pub float: FloatAbi,
}

impl Cpu {
    pub fn core(self) -> Core {
        match self {
            Self::M0 => Core::M0,
            Self::M4 | Self::M7 | Self::M33 => Core::M4,
            Self::M55 => Core::M55,
            Self::Rv32 => Core::Rv32,
        }
    }

    /// The runtime's feature for the kernels that the Rust target does not imply.
    pub fn feature(self) -> Option<&'static str> {
        match self {
            Self::M33 => Some("dsp"),
            Self::M55 => Some("helium"),
            _ => None,
        }
    }

    /// What most firmware for it uses.
    pub fn usual_abi(self) -> Abi {
        let float =
            if matches!(self, Self::M0 | Self::Rv32) { FloatAbi::Soft } else { FloatAbi::Hard };
        Abi { cpu: self, float }
    }

    pub fn abi(self, float: FloatAbi) -> Result<Abi> {
        ensure!(
            (self, float) != (Self::M0, FloatAbi::Hard),
            Options,
            [FloatAbi],
            "m0 has no FPU. Leave out the float ABI"
        );
        Ok(Abi { cpu: self, float })
    }
}

impl Abi {
    pub fn all() -> impl Iterator<Item = Self> {
        Cpu::value_variants()
            .iter()
            .flat_map(|cpu| FloatAbi::value_variants().iter().flat_map(|&float| cpu.abi(float)))
    }

    pub fn target(self) -> &'static str {
        match (self.cpu, self.float) {
            (Cpu::M0, _) => "thumbv6m-none-eabi",
            (Cpu::M4 | Cpu::M7, FloatAbi::Soft) => "thumbv7em-none-eabi",
            (Cpu::M4 | Cpu::M7, FloatAbi::Hard) => "thumbv7em-none-eabihf",
            (Cpu::M33 | Cpu::M55, FloatAbi::Soft) => "thumbv8m.main-none-eabi",
            (Cpu::M33 | Cpu::M55, FloatAbi::Hard) => "thumbv8m.main-none-eabihf",
            (Cpu::Rv32, FloatAbi::Soft) => "riscv32imc-unknown-none-elf",
            (Cpu::Rv32, FloatAbi::Hard) => "riscv32imafc-unknown-none-elf",
        }
    }

    /// GCC's flags for the least processor that the library runs on.
    pub fn gcc_flags(self) -> String {
        match (self.cpu, self.float) {
            (Cpu::Rv32, FloatAbi::Soft) => "-march=rv32imc -mabi=ilp32".to_owned(),
            (Cpu::Rv32, FloatAbi::Hard) => "-march=rv32imafc -mabi=ilp32f".to_owned(),
            (Cpu::M7, FloatAbi::Hard) => {
                "-mcpu=cortex-m7+nofp.dp -mthumb -mfloat-abi=hard".to_owned()
            }
            (cpu, float) => format!("-mcpu=cortex-{cpu} -mthumb -mfloat-abi={float}"),
        }
    }
}

/// Writes a value as the command line takes it.
pub(crate) fn write_name(value: &impl ValueEnum, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(value.to_possible_value().expect("none is hidden").get_name())
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for FloatAbi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}
