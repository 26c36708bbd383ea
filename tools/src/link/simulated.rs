//! The device's own code, run in this process behind the same frames.

use std::collections::VecDeque;
use std::io::{
    Read, Write, {self},
};

use sharpbit_runtime::link::Responder;
use sharpbit_runtime::{Kernels, Model};

pub struct Simulated<'a> {
    /// It has no clock, since the host's speed says nothing of a device's.
    responder: Responder<'a, ()>,
    replies: VecDeque<u8>,
}

impl<'a> Simulated<'a> {
    /// `image` is packed for the portable kernels.
    pub fn new(image: &'a [u8], memory: &'a mut [u32]) -> Self {
        Self {
            responder: Responder::new(Model::load(image, &Kernels::ALL), memory, ()),
            replies: VecDeque::new(),
        }
    }

    /// Has it say that it queues this many bytes.
    pub fn with_queue(self, bytes: u32) -> Self {
        Self { responder: self.responder.with_queue(bytes), ..self }
    }
}

impl super::Port for Simulated<'_> {}

impl Write for Simulated<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            self.replies.extend(self.responder.receive(byte).unwrap_or_default());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Simulated<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.replies.read(buffer)
    }
}
