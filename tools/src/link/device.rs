//! A device that is known to hold the right model, or the same classifier throughout.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use sharpbit_model::Model;
use sharpbit_model::graph::{Operator, State};
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::integer::reference;
use sharpbit_runtime::image::ModelHash;
use sharpbit_runtime::link::frame::{
    Frame, {self},
};
use sharpbit_runtime::link::{Hello, MAX_SCORES, Reply, Request, checksum, compress};
use sharpbit_runtime::{Error as Refusal, LabelSet};

use super::channel::{Channel, HELLO_TIMEOUT, HELLO_TRIES};
use super::{LinkError, Port, Signature};

/// How often a frame is sent before the device is greeted again.
const TRIES: u32 = 6;
/// Allowed on top of the slowest reply so far.
const LEEWAY: Duration = Duration::from_millis(30);
/// How long a callback may take.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(10);

/// What the device made of one input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub labels: LabelSet,
    pub log_odds: i32,
    pub unfamiliar: bool,
    pub scores: Vec<i32>,
    pub ticks: u32,
}

impl Answer {
    /// Whether the unpacked model gives the same scores, labels and confidence for `raw`.
    pub fn agrees_with(&self, host: &Evaluator, raw: &[u8]) -> bool {
        self.agrees_on_step(host, raw, &mut host.create_state())
    }

    /// The same for the next input of a sequence.
    pub fn agrees_on_step(&self, host: &Evaluator, raw: &[u8], state: &mut State) -> bool {
        let Self { labels, log_odds, unfamiliar, ref scores, .. } = *self;
        host.agrees_on_step(
            raw,
            state,
            sharpbit_runtime::Answer { labels, scores, log_odds, unfamiliar },
        )
    }
}

#[derive(Clone)]
enum Holds {
    Model(ModelHash),
    /// With its signature, once that has been asked for.
    Callback(Option<Signature>),
}

pub struct Device<'a> {
    pub(super) channel: Channel<'a>,
    hello: Hello,
    holds: Holds,
    outputs: usize,
    /// How long an inference may take, and the longest that one has taken.
    timeout: Duration,
    slowest: Option<Duration>,
    /// Requests that have no reply yet, oldest first. The first `sent` have gone out.
    waiting: VecDeque<(u16, Frame)>,
    sent: usize,
    /// The input that the last of them belong to, if it was sent before its turn.
    ahead: Option<Vec<u8>>,
    /// For a streaming model, the step of a sequence that the next input is.
    pub(super) step_index: Option<u32>,
    /// How many requests had to be sent again.
    pub resent: usize,
}

impl<'a> Device<'a> {
    pub fn connect(port: Box<dyn Port + 'a>, model: &Model) -> Result<Self, LinkError> {
        // A microsecond for each multiply-add, and 50 for each reading, is slower than a Cortex-M0 at 16 MHz.
        let timeout = Duration::from_secs(2)
            + Duration::from_micros((model.macs() + 50 * model.input.layout.shape.values()) as u64);
        let device = Self::open(port, Holds::Model(model.hash()), model.coding.outputs(), timeout)?;
        Ok(Self { step_index: model.has_state().then_some(0), ..device })
    }

    /// For firmware that answers through a callback.
    pub fn connect_foreign(port: Box<dyn Port + 'a>) -> Result<(Self, Signature), LinkError> {
        let device = Self::open(port, Holds::Callback(None), 0, CALLBACK_TIMEOUT)?;
        let Holds::Callback(Some(signature)) = device.holds.clone() else {
            unreachable!("opening asks for it")
        };
        Ok((device, signature))
    }

    fn open(
        port: Box<dyn Port + 'a>,
        holds: Holds,
        outputs: usize,
        timeout: Duration,
    ) -> Result<Self, LinkError> {
        let (channel, hello) = Channel::open(port)?;
        let mut device = Self {
            channel,
            hello,
            holds,
            outputs,
            timeout,
            slowest: None,
            waiting: VecDeque::new(),
            sent: 0,
            ahead: None,
            step_index: None,
            resent: 0,
        };
        device.check_model().map(|()| device)
    }

    fn check_model(&mut self) -> Result<(), LinkError> {
        match (self.holds.clone(), self.hello.model) {
            (Holds::Model(_), Err(refusal)) => Err(LinkError::Refused(refusal)),
            (Holds::Model(expected), Ok(held)) if held.hash == expected => Ok(()),
            (Holds::Model(_), Ok(held)) if held.outputs == 0 => Err(LinkError::Callback),
            (Holds::Model(expected), Ok(held)) => {
                Err(LinkError::OtherModel { held: held.hash, expected })
            }
            (Holds::Callback(_), Err(refusal)) => Err(LinkError::NotStarted(refusal)),
            (Holds::Callback(_), Ok(held)) if held.outputs > 0 => {
                Err(LinkError::OwnModel(held.hash))
            }
            (Holds::Callback(before), Ok(held)) => {
                let now = Signature::send_request(self, held)?;
                if before.is_some_and(|before| before != now) {
                    return Err(LinkError::Changed);
                }
                self.holds = Holds::Callback(Some(now));
                Ok(())
            }
        }
    }

    /// Waits for the device to come back, with the same model.
    pub fn reconnect(&mut self, wait: Duration) -> Result<(), LinkError> {
        self.hello =
            self.channel.handshake(wait.div_duration_f32(HELLO_TIMEOUT).ceil().max(1.0) as u32)?;
        self.check_model()
    }

    pub fn hello(&self) -> Hello {
        self.hello
    }

    pub fn bytes_sent(&self) -> usize {
        self.channel.sent
    }

    /// Has the device answer one raw input, as the first of a sequence. A device that reboots meanwhile gets it again.
    pub fn infer(&mut self, raw: &[u8]) -> Result<Answer, LinkError> {
        for _ in 0..TRIES {
            match self.attempt(raw, None)? {
                Some(answer) => return Ok(answer),
                None => self.reconnect(HELLO_TRIES * HELLO_TIMEOUT)?,
            }
        }
        Err(LinkError::Silent)
    }

    /// One attempt at `raw`. After `None`, [reconnect](Self::reconnect) before another.
    ///
    /// A device that queues what it receives is sent the `next` input while it computes.
    pub fn attempt(
        &mut self,
        raw: &[u8],
        next: Option<&[u8]>,
    ) -> Result<Option<Answer>, LinkError> {
        let mut outcome = Ok(None);
        if self.hello.queue_bytes > 0 {
            outcome = self.overlapped(raw, next);
        }
        // Later pieces may have gone in over earlier ones, so only the whole input can be sent again.
        if matches!(outcome, Ok(None)) {
            self.resent += std::mem::take(&mut self.sent);
            self.ahead = None;
            outcome = self.send_sequentially(raw).map(Result::ok);
        }
        match outcome {
            Err(LinkError::Broken(_)) => {
                self.ahead = None;
                Ok(None)
            }
            outcome => outcome,
        }
    }

    /// The requests that get one input answered.
    fn frames(&mut self, raw: &[u8]) -> Vec<(u16, Frame)> {
        let (mut frames, mut offset) = (Vec::new(), 0);
        frames.extend(self.step_index.map(|index| self.channel.frame(&Request::Sequence(index))));
        while offset < raw.len() {
            let (chunk, taken) = compress::pack(&raw[offset..]);
            frames.push(
                self.channel.frame(&Request::Input { offset: offset as u32, packed: &chunk }),
            );
            offset += taken;
        }
        let more = (MAX_SCORES..self.outputs).step_by(MAX_SCORES);
        frames.extend(more.map(|from| self.channel.frame(&Request::Scores(from as u32))));
        frames
    }

    /// Sends each request after the reply to the last. With no answer, returns the device's refusal if there was one.
    pub(super) fn send_sequentially(
        &mut self,
        raw: &[u8],
    ) -> Result<Result<Answer, Option<Refusal>>, LinkError> {
        let mut replies = Vec::new();
        for (sequence, frame) in self.frames(raw) {
            match self.exchange(sequence, &frame)? {
                None => return Ok(Err(None)),
                Some(Reply::Refused(refusal)) => return Ok(Err(Some(refusal))),
                Some(reply) => replies.push(reply),
            }
        }
        self.assemble(replies).map(Ok)
    }

    /// Gives up at the first reply that is missing or out of turn.
    fn overlapped(&mut self, raw: &[u8], next: Option<&[u8]>) -> Result<Option<Answer>, LinkError> {
        if self.ahead.take().is_none_or(|ahead| ahead != raw) {
            (self.waiting, self.sent) = (self.frames(raw).into(), 0);
        }
        let (frame_count, mut replies) = (self.waiting.len(), Vec::new());
        if let Some(next) = next {
            let frames = self.frames(next);
            self.waiting.extend(frames);
            self.ahead = Some(next.to_vec());
        }
        while replies.len() < frame_count {
            // The oldest request is being carried out, and the others lie in the queue.
            while let Some((_, frame)) = self.waiting.get(self.sent)
                && self
                    .waiting
                    .iter()
                    .take(self.sent + 1)
                    .skip(1)
                    .map(|(_, frame)| frame.len())
                    .sum::<usize>()
                    <= self.hello.queue_bytes as usize
            {
                self.channel.send(frame)?;
                self.sent += 1;
            }
            let (oldest, sent, start) = (self.waiting[0].0, self.sent, Instant::now());
            match self
                .channel
                .reply(self.wait(0), |sequence| usize::from(sequence.wrapping_sub(oldest)) < sent)?
            {
                Some((sequence, reply))
                    if sequence == oldest && !matches!(reply, Reply::Refused(_)) =>
                {
                    self.timed(&reply, start);
                    replies.push(reply);
                }
                _ => return Ok(None),
            }
            self.waiting.pop_front();
            self.sent -= 1;
        }
        self.assemble(replies).map(Some)
    }

    fn assemble(&self, replies: Vec<Reply>) -> Result<Answer, LinkError> {
        let mut answer: Option<Answer> = None;
        for reply in replies {
            match (reply, &mut answer) {
                (Reply::Stored, None) => {}
                (Reply::Answer { labels, log_odds, unfamiliar, scores, ticks }, None) => {
                    answer = Some(Answer {
                        labels,
                        log_odds,
                        unfamiliar,
                        scores: scores.to_vec(),
                        ticks,
                    })
                }
                (Reply::Scores(more), Some(answer)) => answer.scores.extend(more),
                _ => return Err(LinkError::Unexpected),
            }
        }
        answer.filter(|answer| answer.scores.len() == self.outputs).ok_or(LinkError::Unexpected)
    }

    /// Returns (2 × the slowest inference + `LEEWAY`) × 2^`tried`, at most `timeout`, plus the wire time. The last try gets `timeout`.
    fn wait(&self, tried: u32) -> Duration {
        let usual = self
            .slowest
            .filter(|_| tried + 1 < TRIES)
            .map(|slowest| (2 * slowest + LEEWAY) * (1 << tried));
        usual.map_or(self.timeout, |usual| usual.min(self.timeout))
            + self.channel.wire_time(2 * frame::MAX_LEN)
    }

    fn timed(&mut self, reply: &Reply, since: Instant) {
        if matches!(reply, Reply::Answer { .. }) {
            self.slowest = self.slowest.max(Some(since.elapsed()));
        }
    }

    fn exchange(&mut self, sequence: u16, frame: &[u8]) -> Result<Option<Reply>, LinkError> {
        for tried in 0..TRIES {
            self.resent += usize::from(tried > 0);
            let start = Instant::now();
            if let Some(reply) = self.channel.send_request(sequence, frame, self.wait(tried))? {
                self.timed(&reply, start);
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    pub(super) fn send_request(&mut self, request: Request) -> Result<Reply, LinkError> {
        let (sequence, frame) = self.channel.frame(&request);
        self.exchange(sequence, &frame)?.ok_or(LinkError::Silent)
    }

    /// The ticks that `node` takes on the last input.
    pub fn time(&mut self, node: u16) -> Result<u32, LinkError> {
        let Reply::Ticks(ticks) = self.send_request(Request::Time(node))? else {
            return Err(LinkError::Unexpected);
        };
        Ok(ticks)
    }

    /// The first node whose output for `raw` is not the reference's. The decoder counts as one more.
    pub fn first_difference(
        &mut self,
        model: &Model,
        raw: &[u8],
    ) -> Result<Option<usize>, LinkError> {
        // An image has only the channels that pruning keeps.
        let model = &sharpbit_compiler::prune::prune_channels(model);
        let (answer, (outputs, scores)) = (self.infer(raw)?, reference::trace(model, raw));
        let mut compared = 0;
        for (index, (node, output)) in model.nodes.iter().zip(outputs).enumerate() {
            let same = if let Operator::Scores(_) = node.operator {
                compared += node.get_output().shape.channels;
                answer.scores[..compared] == scores[..compared]
            } else if node.operator.is_copy() || node.operator.is_head() {
                // The device has no checksum of it, so a fault shows at the next node.
                true
            } else {
                let Reply::Checksum { len, crc } =
                    self.send_request(Request::Checksum(index as u16))?
                else {
                    return Err(LinkError::Unexpected);
                };
                // Last rows that nothing reads are never computed.
                output
                    .get(..len as usize)
                    .is_some_and(|computed| len > 0 && checksum(computed) == crc)
            };
            if !same {
                return Ok(Some(index));
            }
        }
        Ok((!answer.agrees_with(&Evaluator::new(model), raw)).then_some(model.nodes.len()))
    }
}
