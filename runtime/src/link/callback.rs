//! A classifier that is not a sharpbit model, behind a responder.

use super::responder::{Clock, Engine};
use super::sequence::Sequence;
use super::{Description, Reply, Request, Scores};
use crate::error::reported;
use crate::image::Summary;
use crate::{Error, LabelSet, MAX_LABELS, ReadingType};

/// What a classifier takes and answers. The host reads its data by this.
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    /// The labels' names with commas between, in the order of their indices.
    pub labels: &'a str,
    /// Each input has just one of them.
    pub one_class: bool,
    /// The type of one reading.
    pub reading: ReadingType,
    /// Height, width and channels: `[1, 1, n]` for `n` features, and `[steps, 1, channels]` for a series.
    pub shape: [u32; 3],
}

/// Answers one input. Any closure of this form will do.
pub trait Classify {
    /// `input` holds little-endian readings, and starts at a multiple of 4. It may come more than once,
    /// so the answer must not depend on earlier ones. `None` is a failure, which counts as wrong.
    fn classify(&mut self, input: &[u8]) -> Option<LabelSet>;
}

impl<F: FnMut(&[u8]) -> Option<LabelSet>> Classify for F {
    fn classify(&mut self, input: &[u8]) -> Option<LabelSet> {
        self(input)
    }
}

/// The engine of a responder that was made [with a callback](super::Responder::with_callback).
pub struct Callback<'a, F> {
    signature: Signature<'a>,
    summary: Summary,
    classify: F,
}

impl<'a, F> Callback<'a, F> {
    pub(super) fn new(signature: Signature<'a>, classify: F) -> Result<Self, Error> {
        let Signature { labels, reading, shape, .. } = signature;
        let names = || labels.as_bytes().split(|&byte| byte == b',');
        let input_bytes = shape.into_iter().fold(reading.size() as u32, u32::saturating_mul);
        if input_bytes == 0
            || names().count() > MAX_LABELS
            || names().any(|name| name.trim_ascii().is_empty())
        {
            return Err(Error::BadSignature);
        }
        let labels = reported(names().count());
        let summary = Summary {
            hash: [0; 32],
            reading,
            input_bytes,
            arena_bytes: 0,
            labels,
            outputs: 0,
            state_bytes: 0,
        };
        Ok(Self { signature, summary, classify })
    }
}

impl<F: Classify> Engine for Callback<'_, F> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn answer(
        &mut self,
        input: &[u8],
        _: &mut Sequence,
        _: &mut [u32],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error> {
        let start = clock.now();
        let labels = self.classify.classify(input).ok_or(Error::CallbackFailed)?;
        let ticks = clock.now().wrapping_sub(start);
        Ok(Reply::Answer { labels, log_odds: 0, unfamiliar: false, scores: Scores::new(), ticks })
    }

    fn inspect(
        &mut self,
        request: Request,
        _: Option<&[u8]>,
        _: &mut Sequence,
        _: &mut [u32],
        _: &mut impl Clock,
    ) -> Result<Reply, Error> {
        let (Signature { labels, one_class, shape, .. }, Request::Describe(from)) =
            (self.signature, request)
        else {
            return Err(Error::BadRequest);
        };
        let rest = labels.as_bytes().get(from as usize..).ok_or(Error::BadRequest)?;
        let names = rest.iter().copied().take(super::MAX_NAME_BYTES).collect();
        Ok(Reply::Description(Description { shape, one_class, names }))
    }
}
