//! Frames to and from a port that may lose, damage or add to them.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use sharpbit_runtime::link::frame::{
    Frame, Rejected, {self},
};
use sharpbit_runtime::link::{Hello, Reply, Request};

use super::{LinkError, Port};

/// A board that resets when its port opens can be deaf for seconds.
pub const HELLO_TRIES: u32 = 24;
pub const HELLO_TIMEOUT: Duration = Duration::from_millis(250);
/// Rates to look for a silent device at. 1,200 is left out, since it starts some boards' boot loaders.
const BAUDS: [u32; 9] =
    [115_200, 9600, 19_200, 38_400, 57_600, 230_400, 460_800, 921_600, 1_000_000];
const RECEIVED_PREFIX_LEN: usize = 4096;

pub struct Channel<'a> {
    port: BufReader<Box<dyn Port + 'a>>,
    reader: frame::Reader,
    sequence: u16,
    pub sent: usize,
    /// The first bytes received, to tell what a device that does not answer is.
    received: Vec<u8>,
}

impl<'a> Channel<'a> {
    fn new(port: Box<dyn Port + 'a>) -> Self {
        Self {
            port: BufReader::new(port),
            reader: frame::Reader::default(),
            sequence: 0,
            sent: 0,
            received: Vec::new(),
        }
    }

    /// Greets the device, or says why it does not answer.
    pub fn open(port: Box<dyn Port + 'a>) -> Result<(Self, Hello), LinkError> {
        let mut channel = Self::new(port);
        match channel.handshake(HELLO_TRIES) {
            Err(LinkError::Silent) => Err(channel.diagnose()),
            outcome => Ok((channel, outcome?)),
        }
    }

    /// A request with a new sequence number.
    pub fn frame(&mut self, request: &Request) -> (u16, Frame) {
        self.sequence = self.sequence.wrapping_add(1);
        (self.sequence, frame::encode(self.sequence, request).expect("a piece fits in a frame"))
    }

    pub fn send(&mut self, frame: &[u8]) -> Result<(), LinkError> {
        self.sent += frame.len();
        Ok(self.port.get_mut().write_all(frame)?)
    }

    /// How long these bytes take, with a start and a stop bit each.
    pub fn wire_time(&self, bytes: usize) -> Duration {
        self.port
            .get_ref()
            .baud()
            .map_or(Duration::ZERO, |baud| Duration::from_secs(10 * bytes as u64) / baud.max(1))
    }

    /// The next reply that is `wanted`. It skips noise, and replies to earlier requests.
    pub fn reply(
        &mut self,
        timeout: Duration,
        expected: impl Fn(u16) -> bool,
    ) -> Result<Option<(u16, Reply)>, LinkError> {
        let (deadline, mut byte) = (Instant::now() + timeout, [0]);
        // What has arrived is read to its end, so the clock is asked once for each read of the port.
        while !self.port.buffer().is_empty() || Instant::now() < deadline {
            match self.port.read(&mut byte) {
                Ok(0) => break,
                Ok(_) => {
                    self.received
                        .extend(byte.iter().take(RECEIVED_PREFIX_LEN - self.received.len()));
                    match self.reader.push(byte[0]) {
                        Some(Ok((sequence, reply))) if expected(sequence) => {
                            return Ok(Some((sequence, reply)));
                        }
                        Some(Err(Rejected::Version(version))) => {
                            return Err(LinkError::Protocol(version));
                        }
                        _ => {}
                    }
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Sends a request once, and waits for its own reply.
    pub fn send_request(
        &mut self,
        sequence: u16,
        frame: &[u8],
        timeout: Duration,
    ) -> Result<Option<Reply>, LinkError> {
        self.send(frame)?;
        Ok(self.reply(timeout, |reply| reply == sequence)?.map(|(_, reply)| reply))
    }

    /// Says hello until the device does. A port that breaks is opened again, since some boards' ports
    /// go away while they reset.
    pub fn handshake(&mut self, tries: u32) -> Result<Hello, LinkError> {
        let (sequence, frame) = self.frame(&Request::Hello);
        let (timeout, mut failure) = (HELLO_TIMEOUT + self.wire_time(80), LinkError::Silent);
        for tried in 1..=tries {
            // A port that has gone does not always say so.
            if tried % (HELLO_TRIES + 1) == 0 {
                let _ = self.port.get_mut().reopen();
            }
            match self.send_request(sequence, &frame, timeout) {
                Ok(Some(Reply::Hello(hello))) => return Ok(hello),
                Ok(_) if self.received.windows(frame.len()).any(|received| *received == *frame) => {
                    failure = LinkError::Echo
                }
                Ok(_) => failure = LinkError::Silent,
                Err(LinkError::Broken(error)) => {
                    failure = LinkError::Broken(error);
                    if self.port.get_mut().reopen().is_err() {
                        std::thread::sleep(HELLO_TIMEOUT);
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Err(failure)
    }

    /// Why a device has never answered.
    fn diagnose(&mut self) -> LinkError {
        let received = std::mem::take(&mut self.received);
        let current_baud = self.port.get_ref().baud();
        for baud in BAUDS
            .into_iter()
            .filter(|&baud| current_baud.is_some_and(|current_baud| current_baud != baud))
        {
            if self.port.get_mut().set_baud(baud).is_ok() && self.handshake(1).is_ok() {
                return LinkError::Baud(baud);
            }
        }
        let printable = received
            .iter()
            .filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
            .count();
        let text = String::from_utf8_lossy(&received);
        match text.lines().map(str::trim).find(|line| !line.is_empty()) {
            None => LinkError::Silent,
            Some(line) if 10 * printable > 8 * received.len() => {
                LinkError::OtherFirmware(line.chars().take(60).collect())
            }
            Some(_) => LinkError::Noise,
        }
    }
}
