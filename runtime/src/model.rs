//! Checking a device image once, and running it.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::error::{Error, reported};
use crate::image::{FORMAT, Header, Layer, Op, Summary, answer_bytes};
use crate::kernels::{FrontFn, Kernel, KernelSet, Kernels, Program};
use crate::ranges::{Familiarity, ReadingRange, check_ranges};
use crate::signal::Front;
use crate::{Answer, Calibration, LabelSet, MAX_LABELS, Reading, decode};

/// A device image that has been checked, every offset included.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    summary: Summary,
    calibration: Calibration,
    pub(crate) program: Program<'a>,
    front: Option<(FrontFn, &'a [u32])>,
    feature_bytes: u32,
}

/// The arena of a model with a front end.
pub(crate) struct Parts<'m> {
    /// For the front end, and then for the steps.
    pub work: &'m mut [u32],
    pub unfamiliar: &'m mut u32,
    pub features: &'m mut [u8],
}

/// Checks the model's front end, and runs it if there is an input and an arena.
pub(crate) fn run_front(model: &Model, job: Option<(&[u8], &mut [u32])>) -> Option<()> {
    let front = model.front()?;
    let Some((input, arena)) = job else {
        let (plan, work) = (front.plan, model.work_words());
        let needed = plan
            .bytes_of(plan.step)
            .saturating_mul(usize::from(plan.frames) - 1)
            .saturating_add(plan.bytes_of(plan.frame));
        let sizes_agree = plan.feature_bytes() == model.feature_bytes as usize
            && usize::from(plan.sample_bytes) == model.summary.reading.size();
        return (sizes_agree
            && plan.scratch_words() <= work
            && needed <= model.summary.input_bytes as usize)
            .then_some(());
    };
    let parts = model.parts(arena)?;
    front.features(input, parts.work, parts.features)?;
    *parts.unfamiliar = front.is_unfamiliar(parts.features, parts.work)?.into();
    Some(())
}

/// The front end of a model with no features: compares the readings with their ranges in training.
pub(crate) fn run_range_check(model: &Model, job: Option<(&[u8], &mut [u32])>) -> Option<()> {
    let ranges = <[ReadingRange]>::ref_from_bytes(model.front?.1.as_bytes()).ok()?;
    if let Some((input, arena)) = job {
        *model.parts(arena)?.unfamiliar = check_ranges(model.summary.reading, input, ranges) as u32;
    }
    Some(())
}

/// The words of an arena that are not a front end's results.
fn work_words(summary: &Summary, has_front: bool, feature_bytes: u32) -> u32 {
    (summary.arena_bytes / 4).saturating_sub(feature_bytes.div_ceil(4) + u32::from(has_front))
}

impl<'a> Model<'a> {
    /// Checks `image`, which stays where it is. Only the `kernels` given are linked into the firmware.
    pub fn load(image: &'a [u8], kernels: &'a Kernels) -> Result<Self, Error> {
        let body = FORMAT.open(image)?;
        if !body.as_ptr().cast::<u32>().is_aligned() {
            return Err(Error::Misaligned);
        }
        let rest = KernelSet::skip(body).ok_or(Error::Malformed)?;
        let (header, rest) = postcard::take_from_bytes::<Header>(rest).or(Err(Error::Malformed))?;
        let (layers, rest) = table::<Layer>(rest, header.layers)?;
        let (ops, rest) = table::<Op>(rest, header.ops)?;
        let (steps, rest) = table::<u16>(rest, header.steps)?;
        let (front_words, rest) = table::<u32>(rest, header.front_words)?;
        let (params, _) = table::<u32>(rest, reported(rest.len() / 4))?;

        let Header { mut summary, calibration, feature_bytes, .. } = header;
        summary.state_bytes = header.state_words.saturating_mul(4);
        let has_front = feature_bytes > 0 || !front_words.is_empty();
        let work = 4 * work_words(&summary, has_front, feature_bytes);
        if summary.labels as usize > MAX_LABELS
            || answer_bytes(summary.outputs, summary.labels) > work
        {
            return Err(Error::Malformed);
        }
        let (kernel, taken) = match feature_bytes {
            0 => (Kernel::Ranges, summary.input_bytes),
            _ => (Kernel::Signal, feature_bytes),
        };
        let front = match kernels.front(kernel) {
            _ if !has_front => None,
            Some(run) => Some((run, front_words)),
            None => return Err(Error::MissingKernel { kernel: kernel as u8 }),
        };
        let program = Program::check(
            [taken, work, summary.state_bytes],
            kernels,
            layers,
            ops,
            steps,
            params,
        )?;
        let model = Self { summary, calibration, program, front, feature_bytes };
        front
            .map_or(Some(()), |(check, _)| check(&model, None))
            .map(|()| model)
            .ok_or(Error::Malformed)
    }

    pub(crate) fn front(&self) -> Option<Front<'a>> {
        Front::new(self.front.filter(|_| self.feature_bytes > 0)?.1)
    }

    fn work_words(&self) -> usize {
        work_words(&self.summary, self.front.is_some(), self.feature_bytes) as usize
    }

    pub(crate) fn parts<'m>(&self, arena: &'m mut [u32]) -> Option<Parts<'m>> {
        let (work, [unfamiliar, features @ ..]) = arena.split_at_mut_checked(self.work_words())?
        else {
            return None;
        };
        Some(Parts {
            work,
            unfamiliar,
            features: features.as_mut_bytes().get_mut(..self.feature_bytes as usize)?,
        })
    }

    pub(crate) fn check_type<R: Reading>(&self) -> Result<(), Error> {
        let (have, need) = (R::TYPE, self.summary.reading);
        if have == need { Ok(()) } else { Err(Error::InputType { have, need }) }
    }

    /// The model's hash and sizes.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Answers one input of raw readings, in the order in which they were trained: rows, columns, channels.
    ///
    /// `arena` needs [`Summary::arena_bytes`] bytes, and keeps nothing between runs.
    pub fn run<'m, R: Reading>(
        &self,
        input: &[R],
        arena: &'m mut [u32],
    ) -> Result<Answer<'m>, Error> {
        self.check_type::<R>()?;
        self.run_bytes(input.as_bytes(), arena)
    }

    /// As [`Self::run`] on the readings' bytes, whose type it cannot check.
    pub fn run_bytes<'m>(&self, input: &[u8], arena: &'m mut [u32]) -> Result<Answer<'m>, Error> {
        self.run_step_bytes(input, &mut [], arena)
    }

    /// As [`Self::run`], for the next input of a streaming model.
    ///
    /// `state` needs [`Summary::state_bytes`] bytes, and keeps what the model remembers. Zeros start a new sequence.
    pub fn run_step<'m, R: Reading>(
        &self,
        input: &[R],
        state: &mut [u32],
        arena: &'m mut [u32],
    ) -> Result<Answer<'m>, Error> {
        self.check_type::<R>()?;
        self.run_step_bytes(input.as_bytes(), state, arena)
    }

    /// As [`Self::run_step`] on the readings' bytes.
    pub fn run_step_bytes<'m>(
        &self,
        input: &[u8],
        state: &mut [u32],
        arena: &'m mut [u32],
    ) -> Result<Answer<'m>, Error> {
        self.run_step_observed(input, state, arena, |_| ())
    }

    /// Has a ranking model score `candidates`, which are inputs one after another, and gives the indices of
    /// the best, best first, as far as `order` holds them. `scores` needs room for every candidate.
    pub fn rank<'o, R: Reading>(
        &self,
        candidates: &[R],
        arena: &mut [u32],
        scores: &mut [i32],
        order: &'o mut [u16],
    ) -> Result<&'o [u16], Error> {
        self.check_type::<R>()?;
        self.rank_bytes(candidates.as_bytes(), arena, scores, order)
    }

    /// As [`Self::rank`] on the readings' bytes.
    pub fn rank_bytes<'o>(
        &self,
        candidates: &[u8],
        arena: &mut [u32],
        scores: &mut [i32],
        order: &'o mut [u16],
    ) -> Result<&'o [u16], Error> {
        let inputs = candidates.chunks((self.summary.input_bytes as usize).max(1));
        let (room, need) = (scores.len().min(1 << u16::BITS), inputs.len());
        let small = Error::BufferTooSmall {
            have: reported(4 * room),
            need: reported(need.saturating_mul(4)),
        };
        let scores = scores.get_mut(..need).filter(|_| need <= room).ok_or(small)?;
        for (score, input) in scores.iter_mut().zip(inputs) {
            *score = self.run_bytes(input, arena)?.scores.first().copied().unwrap_or(0);
        }
        Ok(decode::rank(scores, order))
    }

    /// As [`Self::run_bytes`], calling `observe` with the node of each step before it runs.
    pub fn run_observed<'m>(
        &self,
        input: &[u8],
        arena: &'m mut [u32],
        observe: impl FnMut(u16),
    ) -> Result<Answer<'m>, Error> {
        self.run_step_observed(input, &mut [], arena, observe)
    }

    /// The same for [`Self::run_step_bytes`].
    pub fn run_step_observed<'m>(
        &self,
        input: &[u8],
        state: &mut [u32],
        arena: &'m mut [u32],
        observe: impl FnMut(u16),
    ) -> Result<Answer<'m>, Error> {
        self.run_program(input, state, arena, observe, |_, _, _| ())?;
        self.last_answer(arena)
    }

    /// A front end is one more step of the first node. `inspect` gets the arena after each of the others.
    #[inline(always)]
    pub(crate) fn run_program(
        &self,
        input: &[u8],
        state: &mut [u32],
        arena: &mut [u32],
        mut observe: impl FnMut(u16),
        inspect: impl FnMut(&Layer, &Op, &[u8]),
    ) -> Result<(), Error> {
        let (have, need) = (reported(input.len()), self.summary.input_bytes);
        if have != need {
            return Err(Error::InputLength { have, need });
        }
        let (have, need) = (reported(size_of_val(arena)), self.summary.arena_bytes);
        if have < need {
            return Err(Error::BufferTooSmall { have, need });
        }
        let (have, need) = (reported(size_of_val(state)), self.summary.state_bytes);
        if have < need {
            return Err(if have == 0 {
                Error::NeedsState
            } else {
                Error::BufferTooSmall { have, need }
            });
        }
        let (mut input, mut arena) = (input, arena);
        if let Some((run, _)) = self.front {
            observe(0);
            let parts = run(self, Some((input, arena)))
                .and_then(|()| self.parts(arena))
                .ok_or(Error::Malformed)?;
            (input, arena) =
                (if parts.features.is_empty() { input } else { parts.features }, parts.work);
        }
        self.program.run(input, state, arena, observe, inspect)
    }

    /// The answer that a run left in `arena`.
    pub(crate) fn last_answer<'m>(&self, arena: &'m [u32]) -> Result<Answer<'m>, Error> {
        let small = Error::BufferTooSmall {
            have: reported(size_of_val(arena)),
            need: self.summary.arena_bytes,
        };
        let (scores, rest) = arena.split_at_checked(self.summary.outputs as usize).ok_or(small)?;
        let (&[_total, margin], rest) = rest.split_first_chunk().ok_or(small)?;
        let words = rest.get(..self.summary.labels.div_ceil(32) as usize).ok_or(small)?;
        let familiarity =
            arena.get(self.work_words()).filter(|_| self.front.is_some()).map_or(0, |&word| word);
        Ok(Answer {
            labels: LabelSet::from_words(words),
            scores: zerocopy::transmute_ref!(scores),
            log_odds: match familiarity == Familiarity::NoReading as u32 {
                true => Answer::NO_CONFIDENCE,
                false => self.calibration.log_odds(margin.cast_signed()),
            },
            unfamiliar: familiarity != Familiarity::Familiar as u32,
        })
    }
}

/// Splits off `len` records, which start at the next multiple of 4.
fn table<T: FromBytes + Immutable>(bytes: &[u8], len: u32) -> Result<(&[T], &[u8]), Error> {
    let aligned = bytes.get(bytes.as_ptr().addr().wrapping_neg() % 4..).ok_or(Error::Malformed)?;
    <[T]>::ref_from_prefix_with_elems(aligned, len as usize).or(Err(Error::Malformed))
}
