//! What a responder keeps between the steps of a streaming model, so that a repeated request advances no state.

use crate::Error;

/// Its buffers are empty for a model with no state.
pub struct Sequence<'a> {
    pub state: &'a mut [u32],
    /// A copy of the last step's answer, since the firmware may use the arena before the host has it.
    pub answer: &'a mut [u32],
    pub ticks: u32,
    /// How many steps the state has taken. It is 0 after a reset too.
    step_count: u32,
    /// The next input is a step that has not run yet.
    is_pending: bool,
}

impl<'a> Sequence<'a> {
    pub fn new(state: &'a mut [u32], answer: &'a mut [u32]) -> Self {
        Self { state, answer, ticks: 0, step_count: 0, is_pending: false }
    }

    /// Prepares for the input of step `index`.
    pub fn select_step(&mut self, index: u32) -> Result<(), Error> {
        if index == 0 {
            self.reset();
        }
        self.is_pending = index == self.step_count;
        let is_repeated = Some(index) == self.step_count.checked_sub(1);
        if self.is_pending || is_repeated { Ok(()) } else { Err(Error::BadRequest) }
    }

    /// Returns whether the input that has just arrived must run, and counts it if so.
    pub fn start_step(&mut self) -> Result<bool, Error> {
        let is_new = core::mem::take(&mut self.is_pending);
        self.step_count = self.step_count.saturating_add(is_new.into());
        if self.step_count > 0 { Ok(is_new) } else { Err(Error::BadRequest) }
    }

    /// Returns the words that start with the last answer.
    pub fn get_answer<'m>(&'m self, arena: &'m [u32]) -> &'m [u32] {
        if self.answer.is_empty() { arena } else { self.answer }
    }

    /// Ends the sequence, and returns a state that has taken no step.
    pub fn reset(&mut self) -> &mut [u32] {
        (self.step_count, self.is_pending) = (0, false);
        // No model's tag is 0.
        if let [tag, ..] = self.state {
            *tag = 0;
        }
        self.state
    }
}
