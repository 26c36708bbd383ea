//! From samples to a network's input: log energies in bands, a frame at a time.
//!
//! The host makes the tables, and runs this same code to train. A front end is a [`Plan`], and then the
//! tables in the order of [`Front`]'s fields, each starting at a multiple of 4 bytes.

pub mod familiar;
mod spectrum;

use zerocopy::little_endian::{F32, I16};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::reference::input::Scaling;
use crate::reference::saturate;
use familiar::{OVERALL, TRAITS};
use spectrum::{Point, Twiddle};

/// The fewest samples in a frame.
pub const MIN_FRAME: usize = 16;
/// The most.
pub const MAX_FRAME: usize = 1024;

/// The sizes and constants of a front end.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Plan {
    /// The samples in a frame, a power of two.
    pub frame: u16,
    /// From one frame to the next, which is no more than a frame.
    pub step: u16,
    /// The frames in a window.
    pub frames: u16,
    /// The frames from one answer of a stream to the next, which are no more than a window's.
    pub hop: u16,
    /// Interleaved in the samples.
    pub channels: u16,
    /// 2 for `i16` samples, and 4 for `f32`.
    pub sample_bytes: u8,
    /// If not 0, each channel has a scaling, and its RMS and its mean follow its bands.
    pub scaled: u8,
    /// For each channel.
    pub bands: u16,
    /// Of the first band.
    pub first_bin: u16,
    /// What is added to a band's level and to the RMS's, with 8 fraction bits.
    pub offsets: [i32; 2],
    /// The number of thresholds.
    pub labels: u32,
    /// A window is unfamiliar beyond this [`familiar::distance`].
    pub limit: u32,
}

impl Plan {
    /// The features of one frame.
    pub fn width(&self) -> usize {
        usize::from(self.channels) * (usize::from(self.bands) + 2 * usize::from(self.scaled != 0))
    }

    /// The features of one window.
    pub fn feature_bytes(&self) -> usize {
        self.width().saturating_mul(self.frames.into())
    }

    /// The bytes of this many samples of every channel.
    pub fn bytes_of(&self, samples: u16) -> usize {
        (usize::from(self.channels) * usize::from(self.sample_bytes)).saturating_mul(samples.into())
    }

    /// The numbers that sum up a window.
    pub fn traits(&self) -> usize {
        TRAITS * self.width().div_ceil(familiar::zone_len(self.width())) + OVERALL
    }

    /// The working space that a [`Front`] needs.
    pub fn scratch_words(&self) -> usize {
        let frame = usize::from(self.frame);
        (frame + usize::from(self.scaled != 0) * frame / 2)
            .max(self.width().saturating_add(self.traits()))
    }

    /// The quarter of each stage of the FFT that has twiddles.
    pub fn quarters(&self) -> impl Iterator<Item = usize> {
        let points = (self.frame / 2).trailing_zeros();
        (2 - points % 2..points).step_by(2).map(|bits| 1 << bits)
    }
}

/// A front end whose tables are all there.
#[derive(Clone, Copy)]
pub struct Front<'a> {
    /// Its sizes.
    pub plan: &'a Plan,
    scalings: &'a [Scaling],
    /// Two weights to a word, times 2¹⁵.
    window: &'a [u32],
    twiddles: &'a [[Twiddle; 3]],
    /// `exp(−2πik / frame)`, for `k` from 1 to below a quarter of the frame.
    turns: &'a [Twiddle],
    /// The number of bins from each edge to the next. A band rises over one such run, and falls over the next.
    runs: &'a [u16],
    /// How far each bin is along its run, out of 256.
    weights: &'a [u16],
    /// The scores at which each label of a stream turns on, and off.
    pub(crate) thresholds: &'a [[i32; 2]],
    centre: &'a [i32],
    whitening: &'a [i16],
}

impl<'a> Front<'a> {
    /// `None` if the words contradict each other.
    #[inline(never)]
    pub fn new(words: &'a [u32]) -> Option<Self> {
        fn table<'a, T: FromBytes + Immutable>(
            words: &mut &'a [u32],
            len: usize,
        ) -> Option<&'a [T]> {
            let own = words.split_off(..len.checked_mul(size_of::<T>())?.div_ceil(4))?;
            Some(<[T]>::ref_from_prefix_with_elems(own.as_bytes(), len).ok()?.0)
        }
        let words = &mut { words };
        let plan: &Plan = table(words, 1)?.first()?;
        let (frame, scaled) = (usize::from(plan.frame), plan.scaled != 0);
        let is_sound = frame.is_power_of_two()
            && (MIN_FRAME..=MAX_FRAME).contains(&frame)
            && (1..=plan.frame).contains(&plan.step)
            && (1..=plan.frames).contains(&plan.hop)
            && (1..=plan.frame / 2).contains(&plan.bands)
            && plan.channels != 0
            && (scaled && matches!(plan.sample_bytes, 2 | 4)
                || (plan.sample_bytes, plan.channels) == (2, 1));
        is_sound.then_some(())?;
        let front = Self {
            plan,
            scalings: table(words, if scaled { plan.channels.into() } else { 0 })?,
            window: table(words, frame / 2)?,
            twiddles: table(words, plan.quarters().sum())?,
            turns: table(words, frame / 4 - 1)?,
            runs: table(words, usize::from(plan.bands) + 1)?,
            weights: table(words, frame / 2)?,
            thresholds: table(words, plan.labels as usize)?,
            centre: table(words, plan.traits())?,
            whitening: table(words, plan.traits() * (plan.traits() + 1) / 2)?,
        };
        (front.runs.iter().fold(usize::from(plan.first_bin), |end, &run| end + usize::from(run))
            <= frame / 2)
            .then_some(front)
    }

    /// Writes the features of each frame of `samples` that `features` has room for. `None` if something is too short.
    pub fn features(
        &self,
        mut samples: &[u8],
        scratch: &mut [u32],
        mut features: &mut [u8],
    ) -> Option<()> {
        let plan = self.plan;
        while let Some(out) = features.split_off_mut(..plan.width()) {
            self.frame(samples.get(..plan.bytes_of(plan.frame))?, scratch, out)?;
            samples = samples.get(plan.bytes_of(plan.step)..)?;
        }
        Some(())
    }

    fn frame(&self, bytes: &[u8], scratch: &mut [u32], mut out: &mut [u8]) -> Option<()> {
        let (plan, len) = (self.plan, usize::from(self.plan.frame));
        let (points, rest) =
            <[Point]>::mut_from_prefix_with_elems(scratch.as_mut_bytes(), len / 2).ok()?;
        if self.scalings.is_empty() {
            let samples = <[I16]>::ref_from_bytes(bytes).ok()?;
            return self.bands(samples, spectrum::total(samples), points, out);
        }
        let (samples, channels) =
            (<[I16]>::mut_from_prefix_with_elems(rest, len).ok()?.0, self.scalings.len());
        for (channel, scaling) in self.scalings.iter().enumerate() {
            if plan.sample_bytes == 2 {
                let own =
                    <[I16]>::ref_from_bytes(bytes).ok()?.get(channel..)?.iter().step_by(channels);
                samples
                    .iter_mut()
                    .zip(own)
                    .for_each(|(sample, raw)| sample.set(scaling.sample(raw.get().into())));
            } else {
                let own =
                    <[F32]>::ref_from_bytes(bytes).ok()?.get(channel..)?.iter().step_by(channels);
                samples.iter_mut().zip(own).for_each(|(sample, raw)| {
                    sample.set(scaling.fixed(raw.get()).map_or(0, |x| scaling.sample(x)))
                });
            }
            let ([bands @ .., rms, mean], total) =
                (out.split_off_mut(..usize::from(plan.bands) + 2)?, spectrum::total(samples))
            else {
                return None;
            };
            *rms = spectrum::level(spectrum::spread(samples, total), plan.offsets[1]);
            *mean = saturate(((total >> len.trailing_zeros()) + (128 << 7) + 64) >> 7);
            self.bands(samples, total, points, bands)?;
        }
        Some(())
    }

    #[inline(never)]
    fn bands(
        &self,
        samples: &[I16],
        total: i32,
        points: &mut [Point],
        out: &mut [u8],
    ) -> Option<()> {
        spectrum::load(
            samples,
            ((i64::from(total) << 8) >> self.plan.frame.trailing_zeros()) as i32,
            self.window,
            points,
        );
        spectrum::transform(points, self.twiddles);
        spectrum::untangle(points, self.turns);
        let (mut bins, mut weights) = (points.get(self.plan.first_bin.into()..)?, self.weights);
        let mut slopes = |len: u16| {
            Some(spectrum::slopes(bins.split_off(..len.into())?, weights.split_off(..len.into())?))
        };
        let (&first, runs) = self.runs.split_first()?;
        let [mut rising, _] = slopes(first)?;
        for (out, &len) in out.iter_mut().zip(runs) {
            let [next, falling] = slopes(len)?;
            *out = spectrum::level(
                core::mem::replace(&mut rising, next).wrapping_add(falling),
                self.plan.offsets[0],
            );
        }
        Some(())
    }

    /// The numbers that sum up a window's `features`.
    pub fn traits<'s>(&self, features: &[u8], scratch: &'s mut [u32]) -> Option<&'s [i32]> {
        let (sums, rest) = scratch.split_at_mut_checked(self.plan.width())?;
        let traits: &mut [i32] = zerocopy::transmute_mut!(rest.get_mut(..self.plan.traits())?);
        let (zones, overall) = traits.split_last_chunk_mut()?;
        familiar::describe(features, sums, zones.as_chunks_mut().0, overall);
        Some(traits)
    }

    /// Whether a window's `features` are unlike the training data's.
    pub fn is_unfamiliar(&self, features: &[u8], scratch: &mut [u32]) -> Option<bool> {
        Some(
            familiar::distance(self.traits(features, scratch)?, self.centre, self.whitening)
                > self.plan.limit,
        )
    }
}
