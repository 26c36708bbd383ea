//! The boards that the example firmware runs on. These figures match its memory maps.

use std::fmt;

use clap::ValueEnum;
use sharpbit_model::target::{Budget, Chip, Core};
use sharpbit_model::{Result, error};
use sharpbit_runtime::link::upload::BLOCK_BYTES;

use crate::cpu::{Cpu, write_name};

const KB: usize = 1024;
const MB: usize = KB * KB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Board {
    Microbit,
    Stm32f405,
    Mps3An547,
    Riscv32Virt,
    Pico,
}

pub struct Spec {
    pub cpu: Cpu,
    /// Where the slot for a model starts, and its size.
    pub slot: usize,
    pub slot_bytes: usize,
    /// The size of each of the two slots that it becomes for uploads.
    pub half_bytes: usize,
    /// For the input and the arena.
    pub buffer_bytes: usize,
    /// QEMU's machine, and the gigahertz at which it runs the firmware's timer.
    pub qemu: Option<(&'static str, f64)>,
    /// As probe-rs names it.
    pub chip: Option<&'static str>,
    /// For a chip whose boot ROM takes UF2 files.
    pub uf2_family: Option<u32>,
}

/// A QEMU machine, and how firmware is built for it.
#[derive(Clone, Debug)]
pub struct Machine {
    pub name: &'static str,
    pub cpu: Cpu,
    /// The firmware's feature for its memory map.
    pub map: String,
    /// Where the memory map has its slot for models.
    pub slot: usize,
    pub slot_bytes: usize,
}

impl Machine {
    /// A machine with megabytes of RAM that runs the code of `core`.
    pub fn roomy(core: Core) -> Self {
        let mps2 = |name, cpu| {
            Ok(Self { name, cpu, map: "mps2".to_owned(), slot: 0x2100_0000, slot_bytes: 1 << 24 })
        };
        match core {
            // This one is a Cortex-M3, so it does not fault on unaligned access as an M0 would.
            Core::M0 => mps2("mps2-an385", Cpu::M0),
            Core::M4 => mps2("mps2-an386", Cpu::M4),
            Core::M55 => Board::Mps3An547.machine(),
            Core::Rv32 => Board::Riscv32Virt.machine(),
        }
        .expect("QEMU has both boards")
    }
}

impl Board {
    pub fn spec(self) -> Spec {
        let in_ram = |cpu, slot, qemu| Spec {
            cpu,
            slot,
            slot_bytes: 16 * MB,
            half_bytes: 8 * MB,
            buffer_bytes: 2 * MB,
            qemu: Some(qemu),
            chip: None,
            uf2_family: None,
        };
        match self {
            Self::Microbit => Spec {
                cpu: Cpu::M0,
                slot: 56 * KB,
                slot_bytes: 200 * KB,
                half_bytes: 100 * KB,
                buffer_bytes: 12 * KB,
                qemu: Some(("microbit", 0.016)),
                chip: Some("nRF51822_xxAA"),
                uf2_family: None,
            },
            Self::Stm32f405 => Spec {
                cpu: Cpu::M4,
                slot: 0x0801_0000,
                slot_bytes: 960 * KB,
                half_bytes: 448 * KB,
                buffer_bytes: 120 * KB,
                qemu: Some(("netduinoplus2", 1.0)),
                chip: Some("STM32F405RG"),
                uf2_family: None,
            },
            Self::Mps3An547 => in_ram(Cpu::M55, 0x6100_0000, ("mps3-an547", 0.02)),
            Self::Riscv32Virt => in_ram(Cpu::Rv32, 0x8100_0000, ("virt", 0.01)),
            Self::Pico => Spec {
                cpu: Cpu::M0,
                slot: 0x1002_0000,
                slot_bytes: 1920 * KB,
                half_bytes: 960 * KB,
                buffer_bytes: 240 * KB,
                qemu: None,
                chip: Some("RP2040"),
                uf2_family: Some(0xe48b_ff56),
            },
        }
    }

    pub fn core(self) -> Core {
        self.spec().cpu.core()
    }

    pub fn machine(self) -> Result<Machine> {
        let Spec { cpu, slot, slot_bytes, qemu, .. } = self.spec();
        let (name, _) = qemu.ok_or_else(|| {
            error!(
                Options,
                "QEMU has no {self}. Flash one and name its port, or emulate another board"
            )
        })?;
        Ok(Machine { name, cpu, map: self.to_string(), slot, slot_bytes })
    }

    /// What the example firmware leaves for a model.
    pub fn budget(self) -> Budget {
        let chip = self.core().get_modelled_chip().filter(|_| self == Self::Microbit);
        Budget {
            flash: Some(self.spec().slot_bytes),
            ram: Some(self.spec().buffer_bytes),
            chip: chip.map(|chip| Chip { name: "nRF51822", megahertz: 16, miss_cycles: 0, ..chip }),
        }
    }

    /// The largest image, where it takes uploads.
    pub fn upload_bytes(self) -> usize {
        self.spec().half_bytes - BLOCK_BYTES
    }
}

/// Also the name of its firmware's binary, feature and memory map.
impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}
