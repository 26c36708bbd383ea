//! Addresses for the buffers' live rows, in an arena no larger than their peak.
//!
//! Buffers keep their order. When one must grow and cannot, rows are moved to gather the free space
//! beside it, in whichever of a few ways moves the fewest bytes.

use std::ops::Range;

use super::schedule::{ScheduleEntry, room};

/// What starting a move costs, in bytes moved.
const MOVE_OVERHEAD: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: usize,
    pub to: usize,
    pub len: usize,
}

#[derive(Clone, Debug)]
struct Slot {
    buffer: usize,
    address: usize,
    bytes: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Arena {
    space: Range<usize>,
    slack: usize,
    /// In order of buffer, and of address.
    slots: Vec<Slot>,
}

impl Arena {
    pub fn new(len: usize, slack: usize) -> Self {
        Self { space: 0..len, slack, slots: Vec::new() }
    }

    pub fn address(&self, buffer: usize, offset: usize) -> usize {
        let slot = self
            .slots
            .iter()
            .find(|slot| slot.buffer == buffer)
            .expect("a band touches live buffers");
        slot.address + offset - slot.bytes.start
    }

    /// Makes room for `entry`. Gives the moves that this takes, and the address of its scratch space.
    pub fn prepare(&mut self, entry: &ScheduleEntry) -> (Vec<Move>, usize) {
        let evictions = self.reserve(entry.reserved);
        let ways = (0..8).filter_map(|way| {
            self.clone().arranged(entry, [way & 1 != 0, way & 2 != 0, way & 4 != 0])
        });
        let cost =
            |moves: &[Move]| moves.iter().map(|step| step.len + MOVE_OVERHEAD).sum::<usize>();
        let (arena, moves, scratch) =
            ways.min_by_key(|way| cost(&way.1)).expect("all packed together, they fit the peak");
        *self = arena;
        ([evictions, moves].concat(), scratch)
    }

    /// Gives up the first `len` bytes, and returns the moves that clear them.
    fn reserve(&mut self, len: usize) -> Vec<Move> {
        self.space.start = len;
        let (mut moves, mut floor) = (Vec::new(), len);
        for slot in &mut self.slots {
            if slot.address < floor {
                moves.push(Move { from: slot.address, to: floor, len: slot.bytes.len() });
                slot.address = floor;
            }
            floor = slot.address + room(&slot.bytes, self.slack);
        }
        // Each makes way for the one below it.
        moves.reverse();
        moves
    }

    /// Drops the rows that nothing reads after `entry`.
    pub fn release(&mut self, entry: &ScheduleEntry) {
        for (buffer, kept) in &entry.keeps {
            self.slots.retain(|slot| slot.buffer != *buffer || !kept.is_empty());
            if let Some(slot) = self.slots.iter_mut().find(|slot| slot.buffer == *buffer) {
                slot.address += kept.start - slot.bytes.start;
                slot.bytes = kept.clone();
            }
        }
    }

    fn arranged(
        mut self,
        entry: &ScheduleEntry,
        [own_down, earlier_down, later_up]: [bool; 3],
    ) -> Option<(Self, Vec<Move>, usize)> {
        let position = self.slots.partition_point(|slot| slot.buffer < entry.task);
        let exists = self.slots.get(position).is_some_and(|slot| slot.buffer == entry.task);
        let mut moves = Vec::new();
        let mut shift = |arena: &mut Self, index: usize, to: usize| {
            let slot = &mut arena.slots[index];
            moves.extend((slot.address != to).then(|| Move {
                from: slot.address,
                to,
                len: slot.bytes.len(),
            }));
            slot.address = to;
        };
        for index in
            (0..position).filter(|_| earlier_down).chain((exists && own_down).then_some(position))
        {
            let floor = self.gap(index).start;
            shift(&mut self, index, floor);
        }
        for index in (position + usize::from(exists)..self.slots.len()).rev().filter(|_| later_up) {
            let ceiling = self.gap(index + 1).end - room(&self.slots[index].bytes, self.slack);
            shift(&mut self, index, ceiling);
        }

        if exists {
            self.slots[position].bytes = entry.holds.clone();
        } else if !entry.holds.is_empty() {
            self.slots.insert(
                position,
                Slot {
                    buffer: entry.task,
                    address: self.gap(position).start,
                    bytes: entry.holds.clone(),
                },
            );
        }
        let gaps: Vec<Range<usize>> = (0..=self.slots.len()).map(|index| self.gap(index)).collect();
        let scratch = gaps.iter().find(|gap| gap.len() >= entry.scratch)?.start;
        gaps.iter().all(|gap| gap.start <= gap.end).then_some((
            self,
            moves,
            if entry.scratch == 0 { 0 } else { scratch },
        ))
    }

    /// The free space before slot `index`.
    fn gap(&self, index: usize) -> Range<usize> {
        let end_of = |slot: &Slot| slot.address + room(&slot.bytes, self.slack);
        let start =
            index.checked_sub(1).map_or(self.space.start, |before| end_of(&self.slots[before]));
        start..self.slots.get(index).map_or(self.space.end, |slot| slot.address)
    }
}
