//! Counting instructions in QEMU's log, and modelling the cycles that they would take.
//!
//! The log lists a block's instructions when it is translated, and names the block each time it runs.

use std::collections::HashMap;
use std::io::BufRead;
use std::ops::{AddAssign, Range};

use sharpbit_model::target::Core;
use sharpbit_model::{Result, error};

const TAKEN_BRANCH: u64 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub instructions: u64,
    /// With no wait states. There is a model for the M0 and the M4 only, and this is 0 elsewhere.
    pub cycles: u64,
    /// The further cycles that it waits for flash.
    pub waits: u64,
}

/// Says how long each part of a trace waits for flash. It is told of them in order.
pub trait WaitModel {
    /// For a block of code, which a branch reached if `is_target`.
    fn fetch_code(&mut self, addresses: Range<usize>, is_target: bool) -> u64;

    /// For the data that was read since the mark before.
    fn finish_segment(&mut self) -> u64;
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.cycles += other.cycles;
        self.waits += other.waits;
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Block {
    start: u64,
    end: u64,
    cost: Cost,
    after_load: bool,
    /// Whether the next halfword is the second of a Thumb instruction.
    within_instruction: bool,
}

impl Block {
    /// Takes a line such as `0x000007e4:  f44f 0170  mov.w    r1, #0xf00000`.
    fn push(&mut self, line: &str, core: Core) -> Option<()> {
        let (address, rest) = line.strip_prefix("0x")?.split_once(':')?;
        let (encoding, assembly) = rest.trim_start().split_once("  ")?;
        if self.end == 0 {
            self.start = u64::from_str_radix(address, 16).ok()?;
            self.end = self.start;
        }
        // QEMU cannot disassemble Helium and loses step in it, so lengths come from the encoding.
        for unit in encoding.split(' ') {
            self.end += unit.len() as u64 / 2;
            self.cost.instructions += u64::from(!self.within_instruction);
            self.within_instruction = core != Core::Rv32
                && !self.within_instruction
                && u16::from_str_radix(unit, 16).ok()? >= 0xe800;
        }
        if matches!(core, Core::M0 | Core::M4) {
            self.cost.cycles += self.cycles(assembly.trim_start(), core);
        }
        Some(())
    }

    fn cycles(&mut self, assembly: &str, core: Core) -> u64 {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| assembly.starts_with(prefix));
        let after_load = std::mem::take(&mut self.after_load);
        if is(&["ldm", "stm", "push", "pop", "vpush", "vpop"]) {
            1 + assembly.rsplit('{').next().map_or(0, |list| list.split(',').count() as u64)
        } else if is(&["ldrd", "strd"]) {
            3
        } else if is(&["ldr", "vldr", "tbb", "tbh"]) {
            self.after_load = true;
            if after_load && core == Core::M4 { 1 } else { 2 }
        } else if is(&["str"]) && core == Core::M0 {
            2
        } else if is(&["udiv", "sdiv"]) {
            7
        } else {
            1
        }
    }
}

/// The cost of what runs before each call of the function at `mark`, since the call before.
pub fn segments(
    mut log: impl BufRead,
    core: Core,
    mark: u64,
    mut wait_model: Option<&mut (dyn WaitModel + Send)>,
) -> Result<Vec<Cost>> {
    let (mut blocks, mut fresh): (HashMap<u64, Block>, Option<Block>) = (HashMap::new(), None);
    let (mut segments, mut cost, mut falls_to) = (Vec::new(), Cost::default(), None);
    let mut announced: Option<Block> = None;
    let mut line = String::new();
    loop {
        line.clear();
        let ended = log.read_line(&mut line)? == 0;
        let unreadable = || error!(External, "cannot read this line of QEMU's log: {line}");
        // A block counts once the log goes on without saying that it was put off.
        if let Some(block) = announced.take().filter(|_| !line.starts_with("Stopped execution")) {
            let is_target = falls_to != Some(block.start);
            if is_target && falls_to.is_some() && cost.cycles > 0 {
                cost.cycles += TAKEN_BRANCH;
            }
            falls_to = (block.start != mark).then_some(block.end);
            cost.waits += wait_model.as_mut().map_or(0, |model| match block.start == mark {
                true => model.finish_segment(),
                false => model.fetch_code(block.start as usize..block.end as usize, is_target),
            });
            if block.start == mark {
                segments.push(std::mem::take(&mut cost))
            } else {
                cost += block.cost
            }
        }
        if ended {
            return Ok(segments);
        } else if let Some(rest) = line.strip_prefix("Trace 0: 0x") {
            let key = rest
                .split_once(' ')
                .and_then(|(key, _)| u64::from_str_radix(key, 16).ok())
                .ok_or_else(unreadable)?;
            blocks.extend(fresh.take().map(|block| (key, block)));
            announced = Some(*blocks.get(&key).ok_or_else(unreadable)?);
        } else if line.starts_with("IN:") {
            fresh = None;
        } else if line.starts_with("0x") {
            fresh.get_or_insert_default().push(&line, core).ok_or_else(unreadable)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
IN: work
0x00000100:  c838       ldm      r0!, {r3, r4, r5}
0x00000102:  f8d1 2004  ldr.w    r2, [r1, #4]
0x00000106:  680a       ldr      r2, [r1]
0x00000108:  600a       str      r2, [r1]
0x0000010a:  d1f9       bne      #0x100

Trace 0: 0x7f00 [0/00000100/0/0] work
Trace 0: 0x7f00 [0/00000100/0/0] work
Stopped execution of TB chain before 0x7f00 [00000100] work
Trace 0: 0x7f00 [0/00000100/0/0] work
IN: work
0x0000010c:  f000 f878  bl       #0x200

Trace 0: 0x7f40 [0/0000010c/0/0] work
IN: mark
0x00000200:  4770       bx       lr

Trace 0: 0x7f80 [0/00000200/0/0] mark
";

    #[test]
    fn a_loop_costs_what_the_model_says() {
        // Twice round, with the first branch and the call taken.
        let cost = |per_round: u64| {
            vec![Cost { instructions: 11, cycles: 2 * per_round + 2 + 1 + 2, waits: 0 }]
        };
        assert_eq!(
            segments(LOG.as_bytes(), Core::M4, 0x200, None).unwrap(),
            cost(4 + 2 + 1 + 1 + 1)
        );
        assert_eq!(
            segments(LOG.as_bytes(), Core::M0, 0x200, None).unwrap(),
            cost(4 + 2 + 2 + 2 + 1)
        );
    }
}
