//! The cores that a model can be packed for, and the room that it has on them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A family of cores that run the same device images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Core {
    M0,
    /// Any core with the DSP extension: M4, M7 and M33.
    M4,
    M55,
    /// RISC-V. Its images use only portable kernels, so any processor runs them.
    Rv32,
}

impl Core {
    pub const ALL: [Self; 4] = [Self::M0, Self::M4, Self::M55, Self::Rv32];

    /// Returns the chip that the planner and the profiler assume where no board is named. Other cores have no cycle model.
    pub fn get_modelled_chip(self) -> Option<Chip> {
        match self {
            Self::M0 => Some(Chip {
                name: "RP2040",
                megahertz: 125,
                miss_cycles: 60,
                data_cache: Cache { line_bytes: 8, set_count: 1024, way_count: 2 },
                code_cache: None,
            }),
            Self::M4 => Some(Chip {
                name: "STM32F4",
                megahertz: 168,
                miss_cycles: 5,
                data_cache: Cache { line_bytes: 16, set_count: 1, way_count: 8 },
                code_cache: Some(Cache { line_bytes: 16, set_count: 1, way_count: 64 }),
            }),
            Self::M55 | Self::Rv32 => None,
        }
    }
}

/// The clock and the flash of a microcontroller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    pub megahertz: u32,
    /// The wait for a line of flash that is not in the cache.
    pub miss_cycles: u64,
    pub data_cache: Cache,
    /// It prefetches, so only a branch's target waits in full. Without one, code goes through the data cache.
    pub code_cache: Option<Cache>,
}

/// A set-associative cache that evicts the least recently used line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cache {
    pub line_bytes: usize,
    pub set_count: usize,
    pub way_count: usize,
}

impl Cache {
    pub fn count_bytes(self) -> usize {
        self.line_bytes * self.set_count * self.way_count
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::M0 => "m0",
            Self::M4 => "m4",
            Self::M55 => "m55",
            Self::Rv32 => "rv32",
        })
    }
}

/// Limits in bytes, and the chip that they are of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// For the image and the runtime code that it needs.
    pub flash: Option<usize>,
    /// For the input, the arena and the stack.
    pub ram: Option<usize>,
    /// Where it is not the core's [usual one](Core::get_modelled_chip). A model's file does not store it.
    #[serde(skip)]
    pub chip: Option<Chip>,
}

impl Budget {
    /// The tighter of each two limits, on the chip of `other`.
    pub fn within(self, other: Self) -> Self {
        let floor = |a: Option<usize>, b: Option<usize>| a.into_iter().chain(b).min();
        Self {
            flash: floor(self.flash, other.flash),
            ram: floor(self.ram, other.ram),
            chip: other.chip,
        }
    }

    /// Returns the chip to plan and profile for.
    pub fn get_chip(self, core: Core) -> Option<Chip> {
        self.chip.or(core.get_modelled_chip())
    }
}
