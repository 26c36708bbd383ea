//! The device's end of the link.

use zerocopy::IntoBytes;

use super::frame::{self, Rejected};
use super::sequence::Sequence;
use super::upload::{Slot, Spare, Step};
use super::{Callback, Classify, Hello, Reply, Request, Signature, compress};
use crate::error::reported;
use crate::image::Summary;
use crate::{Answer, Error, Model, Reading};

/// A free-running 32-bit counter. One that counts the core's cycles makes a profile show cycles.
pub trait Clock {
    /// The counter's value.
    fn now(&mut self) -> u32;
    /// The counter's rate.
    fn ticks_per_second(&self) -> u32;
}

impl<C: Clock> Clock for &mut C {
    fn now(&mut self) -> u32 {
        (**self).now()
    }

    fn ticks_per_second(&self) -> u32 {
        (**self).ticks_per_second()
    }
}

/// No clock. An audit then gives no latency.
impl Clock for () {
    fn now(&mut self) -> u32 {
        0
    }

    fn ticks_per_second(&self) -> u32 {
        0
    }
}

/// What takes a new model.
pub trait Uploads {
    fn take(&mut self, step: Step, buffer_bytes: u32) -> Result<Reply, Error>;
}

impl Uploads for () {
    fn take(&mut self, _: Step, _: u32) -> Result<Reply, Error> {
        Err(Error::NoUploads)
    }
}

/// What computes a responder's answers.
pub trait Engine {
    fn summary(&self) -> &Summary;

    fn answer(
        &mut self,
        input: &[u8],
        sequence: &mut Sequence,
        arena: &mut [u32],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error>;

    /// Any request but a hello, a piece of input, a step's index or an upload. `input` is the last one, if all of it has arrived.
    fn inspect(
        &mut self,
        request: Request,
        input: Option<&[u8]>,
        sequence: &mut Sequence,
        arena: &mut [u32],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error>;
}

/// Answers the host's requests. It owns no port: [poll](Self::poll) one, or [give](Self::receive) it each byte.
pub struct Responder<'a, C, E = Model<'a>, U = ()> {
    reader: frame::Reader,
    session: Result<Session<'a, E>, Error>,
    clock: C,
    queue_bytes: u32,
    memory_bytes: u32,
    uploads: U,
}

struct Session<'a, E> {
    engine: E,
    input: &'a mut [u8],
    sequence: Sequence<'a>,
    arena: &'a mut [u32],
    /// How much of the input has arrived. When all has, the arena holds its answer.
    filled: usize,
    /// The firmware has used the arena since.
    lent: bool,
}

impl<'a, C: Clock> Responder<'a, C> {
    /// `memory` must hold [`Summary::buffer_bytes`]. If it cannot, or `model` is an error, the host is told why.
    pub fn new(model: Result<Model<'a>, Error>, memory: &'a mut [u32], clock: C) -> Self {
        Self::with_engine(model, memory, clock)
    }

    /// Lets the host [send a new model](super::upload). Anyone who reaches the port can then replace it.
    pub fn with_uploads<S: Slot>(
        self,
        uploads: Spare<'a, S>,
    ) -> Responder<'a, C, Model<'a>, Spare<'a, S>> {
        let Self { reader, session, clock, queue_bytes, memory_bytes, uploads: () } = self;
        Responder { reader, session, clock, queue_bytes, memory_bytes, uploads }
    }
}

impl<C, S: Slot> Responder<'_, C, Model<'_>, Spare<'_, S>> {
    /// An upload is complete. It takes effect when the slots are [opened](super::upload::open) again.
    pub fn has_new_model(&self) -> bool {
        self.uploads.is_committed()
    }
}

impl<C, U> Responder<'_, C, Model<'_>, U> {
    /// As [`Model::run`], in the responder's arena, so that firmware needs no second one. An audit may be under way.
    pub fn run<R: Reading>(&mut self, input: &[R]) -> Result<Answer<'_>, Error> {
        self.run_step(input, &mut [])
    }

    /// As [`Model::run_step`], likewise. An audit has a state of its own.
    pub fn run_step<R: Reading>(
        &mut self,
        input: &[R],
        state: &mut [u32],
    ) -> Result<Answer<'_>, Error> {
        self.session.as_ref().map_err(|error| *error)?.engine.check_type::<R>()?;
        self.run_step_bytes(input.as_bytes(), state)
    }

    /// As [`Self::run`] on the readings' bytes.
    pub fn run_bytes(&mut self, input: &[u8]) -> Result<Answer<'_>, Error> {
        self.run_step_bytes(input, &mut [])
    }

    /// As [`Self::run_step`] on the readings' bytes.
    pub fn run_step_bytes(&mut self, input: &[u8], state: &mut [u32]) -> Result<Answer<'_>, Error> {
        let session = self.session.as_mut().map_err(|error| *error)?;
        session.lent = true;
        session.engine.run_step_bytes(input, state, session.arena)
    }
}

impl<'a, C: Clock, F: Classify> Responder<'a, C, Callback<'a, F>> {
    /// Answers with any classifier. `memory` must hold one input.
    ///
    /// ```
    /// use sharpbit_runtime::link::{Clock, Responder, Signature};
    /// use sharpbit_runtime::{LabelSet, ReadingType};
    ///
    /// fn serve(clock: impl Clock, received: &[u8], mut send: impl FnMut(&[u8])) {
    ///     let signature =
    ///         Signature { labels: "hot,wet", one_class: false, reading: ReadingType::U8, shape: [1, 1, 2] };
    ///     let classify = |input: &[u8]| Some(LabelSet::from_iter((0..2).filter(|&at| input[at] > 127)));
    ///     let mut memory = [0; 1];
    ///     let mut responder = Responder::with_callback(signature, classify, &mut memory, clock);
    ///     for &byte in received {
    ///         responder.receive(byte).map(&mut send);
    ///     }
    /// }
    /// ```
    pub fn with_callback(
        signature: Signature<'a>,
        classify: F,
        memory: &'a mut [u32],
        clock: C,
    ) -> Self {
        Self::with_engine(Callback::new(signature, classify), memory, clock)
    }
}

impl<'a, C: Clock, E: Engine> Responder<'a, C, E> {
    fn with_engine(engine: Result<E, Error>, memory: &'a mut [u32], clock: C) -> Self {
        let memory_bytes = reported(size_of_val(memory));
        let session = engine.and_then(|engine| Session::new(engine, memory));
        Self {
            reader: frame::Reader::default(),
            session,
            clock,
            queue_bytes: 0,
            memory_bytes,
            uploads: (),
        }
    }
}

impl<C: Clock, E: Engine, U: Uploads> Responder<'_, C, E, U> {
    /// Why it cannot answer, as the host will be told.
    pub fn error(&self) -> Option<Error> {
        self.session.as_ref().err().copied()
    }

    /// Says that the firmware keeps this many bytes that arrive during a call to [`Self::receive`], by an
    /// interrupt or DMA. The host then sends the next input while this one is computed.
    pub fn with_queue(self, queue_bytes: u32) -> Self {
        Self { queue_bytes, ..self }
    }

    /// Takes one byte from the host. The last byte of a request carries it out, and gives the reply.
    pub fn receive(&mut self, byte: u8) -> Option<&[u8]> {
        let (sequence, request) = match self.reader.push(byte)? {
            Ok(message) => message,
            // The host learns our version from any frame of ours.
            Err(Rejected::Version(_)) => (0, Request::Hello),
            Err(Rejected::Damaged) => return None,
        };
        let clock = &mut self.clock;
        let session = self.session.as_mut().map_err(|error| *error);
        let reply = match request {
            Request::Hello => Ok(Reply::Hello(Hello {
                free_bytes: session.as_ref().map_or(0, |session| session.free_bytes()),
                model: session.map(|session| *session.engine.summary()),
                ticks_per_second: clock.ticks_per_second(),
                queue_bytes: self.queue_bytes,
            })),
            Request::Input { offset, packed } => {
                session.and_then(|s| s.store(offset, packed, clock))
            }
            Request::Sequence(index) => session.and_then(|session| {
                // No piece of an earlier input may complete this step.
                session.filled = 0;
                session.sequence.select_step(index).map(|()| Reply::Stored)
            }),
            Request::Upload(step) => self.uploads.take(step, self.memory_bytes),
            _ => session.and_then(|s| s.inspect(request, clock)),
        };
        self.reader.reply(sequence, &reply.unwrap_or_else(Reply::Refused))
    }
}

impl<'a, E: Engine> Session<'a, E> {
    fn new(engine: E, memory: &'a mut [u32]) -> Result<Self, Error> {
        let summary = engine.summary();
        let input_words = summary.input_bytes.div_ceil(4);
        let need = summary.buffer_bytes();
        let have = reported(size_of_val(memory));
        let small = Error::BufferTooSmall { have, need };
        let mut rest = (have >= need).then_some(memory).ok_or(small)?;
        let mut take_words = |count: u32| rest.split_off_mut(..count as usize).ok_or(small);
        let input = take_words(input_words)?.as_mut_bytes();
        let input = input.get_mut(..summary.input_bytes as usize).ok_or(small)?;
        let answer_bytes = summary.count_sequence_bytes() - summary.state_bytes;
        let sequence =
            Sequence::new(take_words(summary.state_bytes / 4)?, take_words(answer_bytes / 4)?);
        Ok(Self { engine, input, sequence, arena: rest, filled: 0, lent: false })
    }

    fn free_bytes(&self) -> u32 {
        reported(size_of_val(self.arena)).saturating_sub(self.engine.summary().arena_bytes)
    }

    fn store(
        &mut self,
        offset: u32,
        packed: &[u8],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error> {
        let offset = offset as usize;
        // A gap means that we rebooted or missed a piece, so what came before is not to be trusted.
        let follows = offset <= core::mem::take(&mut self.filled);
        let rest = self.input.get_mut(offset..).filter(|_| follows).ok_or(Error::BadRequest)?;
        self.filled = offset + compress::unpack(packed, rest).ok_or(Error::BadRequest)?;
        if self.filled < self.input.len() {
            return Ok(Reply::Stored);
        }
        self.lent = false;
        self.engine.answer(self.input, &mut self.sequence, self.arena, clock)
    }

    fn inspect(&mut self, request: Request, clock: &mut impl Clock) -> Result<Reply, Error> {
        let input = Some(&*self.input).filter(|input| input.len() == self.filled);
        // The other requests run the input again anyway.
        if let (Request::Scores(_), Some(input)) = (request, input)
            && core::mem::take(&mut self.lent)
        {
            self.engine.answer(input, &mut self.sequence, self.arena, clock)?;
        }
        self.engine.inspect(request, input, &mut self.sequence, self.arena, clock)
    }
}
