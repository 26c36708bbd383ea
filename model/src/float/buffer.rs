//! Floats that start on a cache line, in memory that each thread uses again.

use std::cell::RefCell;
use std::mem;
use std::ops::{Deref, DerefMut};

/// The floats in a cache line, and in the widest vector.
pub const LINE: usize = 16;

thread_local! {
    /// By the logarithm of their length.
    static SPARE: RefCell<[Vec<Vec<f32>>; 64]> = const { RefCell::new([const { Vec::new() }; 64]) };
}

pub struct Buffer {
    memory: Vec<f32>,
    len: usize,
}

impl Buffer {
    /// With whatever numbers its memory last held.
    pub fn used(len: usize) -> Self {
        let room = (len + 2 * LINE).next_power_of_two();
        let spare = SPARE.with_borrow_mut(|spare| spare[room.ilog2() as usize].pop());
        Self { memory: spare.unwrap_or_else(|| vec![0.0; room]), len }
    }

    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::used(len);
        buffer.fill(0.0);
        buffer
    }

    pub fn of(values: &[f32]) -> Self {
        let mut buffer = Self::used(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    /// The values and a line more, so that a whole vector can be read from any of them.
    pub fn with_slack(&self) -> &[f32] {
        &self.memory[self.start()..][..self.len + LINE]
    }

    pub fn into_memory(mut self) -> Vec<f32> {
        mem::take(&mut self.memory)
    }

    /// Undoes [`Self::into_memory`]. An empty vector was never a buffer.
    pub fn from_memory(memory: Vec<f32>, len: usize) -> Option<Self> {
        (!memory.is_empty()).then_some(Self { memory, len })
    }

    fn start(&self) -> usize {
        (self.memory.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::of(self)
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.memory[self.start()..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        let start = self.start();
        &mut self.memory[start..][..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(class) = self.memory.len().checked_ilog2() {
            SPARE.with_borrow_mut(|spare| spare[class as usize].push(mem::take(&mut self.memory)));
        }
    }
}
