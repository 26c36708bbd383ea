//! Taking a streaming model through a sequence, on a device that may restart.

use std::time::Duration;

use sharpbit_runtime::link::{Reply, Request};

use super::{Answer, Device, LinkError};

/// How often one step may fail.
const MAX_FAILURES: usize = 8;

impl Device<'_> {
    /// Answers the last of `inputs`, where the calls before this one gave each shorter prefix in turn.
    ///
    /// A device that has lost its state gets all of them again. It is waited for until `timeout`.
    pub fn infer_step(&mut self, inputs: &[&[u8]], timeout: Duration) -> Result<Answer, LinkError> {
        let first_index = self.step_index;
        let outcome = self.send_steps(inputs, timeout);
        self.step_index = first_index;
        outcome
    }

    fn send_steps(&mut self, inputs: &[&[u8]], timeout: Duration) -> Result<Answer, LinkError> {
        let (mut index, mut failure_count) = (inputs.len() - 1, 0);
        while failure_count < MAX_FAILURES {
            self.step_index = Some(index as u32);
            match self.attempt(inputs[index], None)? {
                Some(answer) if index + 1 == inputs.len() => return Ok(answer),
                Some(_) => index += 1,
                None => {
                    self.reconnect(timeout)?;
                    failure_count += 1;
                    if let Some(Reply::Refused(_)) =
                        self.try_request(Request::Sequence(index as u32))?
                    {
                        index = 0;
                    }
                }
            }
        }
        Err(LinkError::SequenceLost)
    }
}
