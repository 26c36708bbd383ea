//! Answers for samples as they arrive.

use zerocopy::IntoBytes;

use crate::error::{Error, reported};
use crate::signal::Front;
use crate::{Answer, LabelSet, MAX_LABELS, Model, Reading};

/// Runs a model of recordings on a signal with no end. Each frame's features are computed once.
///
/// ```
/// use sharpbit_runtime::{Error, Stream};
///
/// fn on_samples(stream: &mut Stream, samples: &[i16], alarm: &mut bool) -> Result<(), Error> {
///     stream.push(samples, |update| *alarm = update.active.contains(0))
/// }
/// ```
pub struct Stream<'a> {
    model: Model<'a>,
    front: Front<'a>,
    arena: &'a mut [u32],
    /// The samples of the frame that is coming in, and how many of its bytes are there.
    frame: &'a mut [u8],
    filled: usize,
    /// Those whose features are in the arena.
    frames: usize,
    active: LabelSet,
    start: u64,
}

/// What a stream made of its latest window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update<'a> {
    /// The same as [`Model::run`] gives for that window.
    pub answer: Answer<'a>,
    /// The labels that are on, by the model's thresholds. None is while the input is unfamiliar.
    pub active: LabelSet,
    /// Those of them that were off before.
    pub started: LabelSet,
    /// How many samples of each channel came before the window.
    pub start: u64,
}

impl<'a> Stream<'a> {
    /// The memory that a stream of `model` needs, which is the arena and one frame of samples.
    pub fn memory_bytes(model: &Model) -> Result<usize, Error> {
        let plan = model.front().ok_or(Error::NoStream)?.plan;
        Ok((model.summary().arena_bytes as usize)
            .next_multiple_of(4)
            .saturating_add(plan.bytes_of(plan.frame)))
    }

    /// Starts with no samples, and every label off.
    pub fn new(model: Model<'a>, memory: &'a mut [u32]) -> Result<Self, Error> {
        let (front, need) = (model.front().ok_or(Error::NoStream)?, Self::memory_bytes(&model)?);
        let small =
            Error::BufferTooSmall { have: reported(size_of_val(memory)), need: reported(need) };
        let (arena, rest) = memory
            .split_at_mut_checked(model.summary().arena_bytes.div_ceil(4) as usize)
            .ok_or(small)?;
        let frame =
            rest.as_mut_bytes().get_mut(..front.plan.bytes_of(front.plan.frame)).ok_or(small)?;
        Ok(Self {
            model,
            front,
            arena,
            frame,
            filled: 0,
            frames: 0,
            active: LabelSet::default(),
            start: 0,
        })
    }

    /// Takes any number of samples, with their channels interleaved, and calls `tell` for each window that they complete.
    pub fn push<R: Reading>(
        &mut self,
        samples: &[R],
        mut tell: impl FnMut(Update),
    ) -> Result<(), Error> {
        self.model.check_type::<R>()?;
        self.push_bytes(samples.as_bytes(), &mut tell)
    }

    /// As [`Self::push`] on the samples' bytes.
    pub fn push_bytes(
        &mut self,
        mut bytes: &[u8],
        tell: &mut dyn FnMut(Update),
    ) -> Result<(), Error> {
        while !bytes.is_empty() {
            let room = self.frame.get_mut(self.filled..).unwrap_or_default();
            let len = room.len().min(bytes.len());
            room.iter_mut()
                .zip(bytes.split_off(..len).unwrap_or_default())
                .for_each(|(slot, &byte)| *slot = byte);
            self.filled += len;
            if self.filled == self.frame.len() {
                self.next_frame(tell).ok_or(Error::Malformed)?;
            }
        }
        Ok(())
    }

    fn next_frame(&mut self, tell: &mut dyn FnMut(Update)) -> Option<()> {
        let (plan, parts) = (self.front.plan, self.model.parts(self.arena)?);
        self.filled = 0;
        let out =
            parts.features.get_mut(self.frames * plan.width()..(self.frames + 1) * plan.width())?;
        self.front.features(self.frame, parts.work, out)?;
        self.filled = drop_first(self.frame, plan.bytes_of(plan.step));
        self.frames += 1;
        if self.frames < plan.frames.into() {
            return Some(());
        }
        *parts.unfamiliar = self.front.is_unfamiliar(parts.features, parts.work)?.into();
        self.model.program.run(parts.features, &mut [], parts.work, |_| (), |_, _, _| ()).ok()?;
        drop_first(parts.features, usize::from(plan.hop) * plan.width());
        self.frames -= usize::from(plan.hop);

        let (answer, [mut active, mut started]) =
            (self.model.last_answer(self.arena).ok()?, [[0; MAX_LABELS / 32]; 2]);
        for (label, (&score, &[on, off])) in
            answer.scores.iter().zip(self.front.thresholds).enumerate()
        {
            let was_on = self.active.contains(label);
            let is_on = !answer.unfamiliar
                && if was_on { score >= off } else { score >= on && answer.labels.contains(label) };
            *active.get_mut(label / 32)? |= u32::from(is_on) << (label % 32);
            *started.get_mut(label / 32)? |= u32::from(is_on && !was_on) << (label % 32);
        }
        self.active = LabelSet::from_words(&active);
        tell(Update {
            answer,
            active: self.active,
            started: LabelSet::from_words(&started),
            start: self.start,
        });
        self.start = self.start.wrapping_add(u64::from(plan.hop) * u64::from(plan.step));
        Some(())
    }
}

/// Moves the rest to the front, and gives its length.
fn drop_first(bytes: &mut [u8], count: usize) -> usize {
    let count = count.min(bytes.len());
    bytes.copy_within(count.., 0);
    bytes.len() - count
}
