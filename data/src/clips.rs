//! The labelled stretches of recordings, and new windows made from them.

use std::ops::Range;

use rand::{Rng, RngExt};
use sharpbit_model::columns::Features;
use sharpbit_runtime::{LabelSet, ReadingType};

use super::{Clip, Dataset};

impl Dataset {
    /// The clip that an input was cut from.
    pub fn clip(&self, index: usize) -> Option<&Clip> {
        self.clips.get(*self.clip_of.get(index)? as usize)
    }

    pub fn labels_of(&self, clip: &Clip) -> LabelSet {
        clip.category.map(|index| self.categories[index as usize]).unwrap_or_default()
    }

    /// As a device takes them.
    pub fn samples(&self, range: Range<usize>) -> &[u8] {
        let each = self.layout.bytes() / self.span();
        &self.raw[range.start * each..range.end * each]
    }

    /// The input with its clip elsewhere in the window, at another gain, and perhaps with other background.
    pub fn retaken(&self, index: usize, rng: &mut impl Rng) -> Vec<u8> {
        let start = self.starts[index] as usize;
        let whole = &self.clip(index).expect("it is of recordings").recording;
        let stretch = start.max(whole.start)..(start + self.span()).min(whole.end);
        self.blend(std::slice::from_ref(&stretch), rng)
    }

    /// One window with all these stretches added together, each at a random gain and offset.
    ///
    /// A short one is kept whole, and a long one gives a random part. Half of all windows of sound also get a quiet hiss.
    pub(super) fn blend(&self, stretches: &[Range<usize>], rng: &mut impl Rng) -> Vec<u8> {
        let (layout, len) = (self.layout, self.span());
        let channels = layout.shape.channels;
        let is_sound =
            self.columns.recorded.is_some_and(|recorded| recorded.features == Features::LogMel);
        let (mut sums, mut quietest) = (vec![0.0; layout.shape.values()], f32::MAX);
        for (number, stretch) in stretches.iter().enumerate() {
            let (clip_len, by) =
                (stretch.len().min(len), rng.random_range(0..=stretch.len().abs_diff(len)));
            let (from, to) =
                if stretch.len() > len { (stretch.start + by, 0) } else { (stretch.start, by) };
            let values = Vec::from_iter(
                layout.numbers(self.samples(from..from + clip_len)).map(|number| number as f32),
            );
            // How strongly a machine shakes can be its fault, and how loud a sound is seldom says what it is.
            let gain = decibels(rng.random_range(-1.0..1.0) * if is_sound { 6.0 } else { 1.0 });
            for channel in 0..channels {
                let values = || values[channel..].iter().step_by(channels);
                let mean = values().sum::<f32>() / clip_len as f32;
                // An offset, such as gravity's, is there once.
                sums[channel..]
                    .iter_mut()
                    .step_by(channels)
                    .filter(|_| number == 0)
                    .for_each(|sum| *sum += mean);
                sums[to * channels + channel..]
                    .iter_mut()
                    .step_by(channels)
                    .zip(values())
                    .for_each(|(sum, value)| *sum += gain * (value - mean));
                quietest = quietest.min(
                    gain * (values().map(|value| (value - mean).powi(2)).sum::<f32>()
                        / clip_len as f32)
                        .sqrt(),
                );
            }
        }
        if is_sound && rng.random() {
            let level = quietest * decibels(rng.random_range(-50.0..-25.0));
            let pole = rng.random_range(0.0..0.95f32);
            // A uniform byte has a deviation of 256 / √12.
            let (step, mut bytes, mut hiss) =
                (level * (12.0 * (1.0 - pole * pole)).sqrt() / 256.0, vec![0u8; sums.len()], 0.0);
            rng.fill_bytes(&mut bytes);
            for (sum, byte) in sums.iter_mut().zip(bytes) {
                hiss = pole * hiss + step * (f32::from(byte) - 127.5);
                *sum += hiss;
            }
        }
        let mut raw = Vec::with_capacity(layout.bytes());
        sums.into_iter().for_each(|sum| push_sample(&mut raw, layout.reading, sum));
        raw
    }
}

fn decibels(gain: f32) -> f32 {
    libm::exp10f(gain / 20.0)
}

/// Recordings are `i16` or `f32`. The former clips, as a converter does.
pub(super) fn push_sample(raw: &mut Vec<u8>, reading: ReadingType, value: f32) {
    match reading {
        ReadingType::F32 => raw.extend(value.to_le_bytes()),
        _ => raw.extend(((value + 0.5f32.copysign(value)) as i16).to_le_bytes()),
    }
}
