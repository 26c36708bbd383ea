//! Recognising readings that were saved again with other rounding, which changes their hashes.
//!
//! A sketch is a few sums of the standardised readings with random signs. Rounding moves each sum by about the
//! root of the summed squared rounding errors, and any other input is far further away.

use std::array;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const SKETCH_LEN: usize = 8;
/// How many nonzero readings of a channel show its precision.
const PRECISION_SAMPLE_COUNT: usize = 64;
/// The squared distance of two sketches that still match, as a multiple of the summed squared error limits.
/// Uniform errors exceed it with a chance below 1e-6.
const MAX_DISTANCE_RATIO: f32 = 15.0;
/// In standard deviations. A channel that seems to be rounded more coarsely only happens to have round values.
const MAX_ROUNDING_ERROR: f32 = 0.2;
/// A decoy is an input moved by this many error limits in each reading. It matches by chance alone.
const DECOY_DISTANCE: f32 = 8.0;

pub type Sketch = [f32; SKETCH_LEN];

/// The digits that a channel's readings were written with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Precision {
    decimal_count: i32,
    digit_count: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(f32, f32, i32, i32)", into = "(f32, f32, i32, i32)")]
pub struct Channel {
    mean: f32,
    /// The reciprocal of the standard deviation.
    scale: f32,
    precision: Precision,
}

/// The sketches of one data set's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct SketchIndex {
    pub channels: Vec<Channel>,
    /// Sorted by their first sums.
    pub sketches: Vec<Sketch>,
}

impl From<(f32, f32, i32, i32)> for Channel {
    fn from((mean, scale, decimal_count, digit_count): (f32, f32, i32, i32)) -> Self {
        Self { mean, scale, precision: Precision { decimal_count, digit_count } }
    }
}

impl From<Channel> for (f32, f32, i32, i32) {
    fn from(Channel { mean, scale, precision }: Channel) -> Self {
        (mean, scale, precision.decimal_count, precision.digit_count)
    }
}

fn iter_readings(raw: &[u8]) -> impl Iterator<Item = f32> {
    raw.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}

/// Returns the most digits that the first readings of each channel of `raw` need.
fn measure_precisions(raw: &[u8], channel_count: usize) -> Vec<Precision> {
    let mut samples = vec![(0, Precision { decimal_count: 0, digit_count: 1 }); channel_count];
    let mut previous = vec![0.0; channel_count];
    for (reading, channel) in iter_readings(raw).zip((0..channel_count).cycle()) {
        let (count, precision) = &mut samples[channel];
        if *count < PRECISION_SAMPLE_COUNT && reading.is_normal() && reading != previous[channel] {
            let text = format!("{:e}", reading.abs());
            let (digits, exponent) = text.split_once('e').expect("scientific notation");
            let digit_count = digits.replace('.', "").len() as i32;
            let decimal_count = digit_count - 1 - exponent.parse::<i32>().expect("an exponent");
            precision.digit_count = precision.digit_count.max(digit_count);
            precision.decimal_count = precision.decimal_count.max(decimal_count);
            (*count, previous[channel]) = (*count + 1, reading);
        }
    }
    samples.into_iter().map(|(_, precision)| precision).collect()
}

impl Precision {
    /// Returns half a unit of the last digit of `reading`.
    fn get_error_limit(self, reading: f32) -> f32 {
        let by_digits = reading.abs().log10().floor().max(-99.0) as i32 + 1 - self.digit_count;
        0.5 * 10f32.powi(by_digits.max(-self.decimal_count))
    }
}

/// Adds `value` to each sum, with signs that depend on `position`.
fn add_signed(sketch: &mut Sketch, position: usize, value: f32) {
    let signs = xxh3_64(&(position as u64).to_le_bytes()) as u32;
    for (bit, sum) in sketch.iter_mut().enumerate() {
        *sum += f32::from_bits(value.to_bits() ^ (signs >> bit << 31));
    }
}

impl SketchIndex {
    /// Sketches each of `chunks`, which are parts of the `f32` readings in `raw` that start at its first channel.
    pub fn new(raw: &[u8], channel_count: usize, chunks: &[&[u8]]) -> Self {
        // Welford's running count, mean and sum of squared deviations.
        let mut moments = vec![[0.0f64; 3]; channel_count];
        for (reading, channel) in iter_readings(raw).zip((0..channel_count).cycle()) {
            if reading.is_finite() {
                let [count, mean, squares] = &mut moments[channel];
                let deviation = f64::from(reading) - *mean;
                *count += 1.0;
                *mean += deviation / *count;
                *squares += deviation * (f64::from(reading) - *mean);
            }
        }
        let create_channel = |([count, mean, squares], precision): ([f64; 3], Precision)| {
            let scale = Some((count / squares).sqrt() as f32).filter(|scale| scale.is_normal());
            Channel { mean: mean as f32, scale: scale.unwrap_or(1.0), precision }
        };
        let channels = moments.into_iter().zip(measure_precisions(raw, channel_count));
        let mut index =
            Self { channels: channels.map(create_channel).collect(), sketches: Vec::new() };
        index.sketches = chunks.par_iter().map(|chunk| index.compute_sketch(chunk)).collect();
        index.sketches.par_sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        index
    }

    fn compute_sketch(&self, chunk: &[u8]) -> Sketch {
        let mut sketch = Sketch::default();
        let readings = iter_readings(chunk).zip(self.channels.iter().cycle()).enumerate();
        for (position, (reading, channel)) in readings {
            // A missing reading gets a value that is unlike the mean.
            let value = Some((reading - channel.mean) * channel.scale).filter(|v| v.is_finite());
            add_signed(&mut sketch, position, value.unwrap_or(1.0));
        }
        sketch
    }

    fn contains(&self, sketch: Sketch, max_squared_distance: f32) -> bool {
        let radius = max_squared_distance.sqrt();
        let first = self.sketches.partition_point(|other| other[0] < sketch[0] - radius);
        let mut candidates =
            self.sketches[first..].iter().take_while(|other| other[0] <= sketch[0] + radius);
        candidates.any(|other| {
            other.iter().zip(sketch).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
                <= max_squared_distance
        })
    }

    /// Returns whether `chunk` and whether its decoy match a sketch, if its channels have these `precisions`.
    fn match_piece(&self, chunk: &[u8], precisions: &[Precision]) -> [bool; 2] {
        let (sketch, seed) = (self.compute_sketch(chunk), xxh3_64(chunk));
        let (mut shift, mut squared_errors) = (Sketch::default(), 0.0);
        let readings = iter_readings(chunk).zip(self.channels.iter().zip(precisions).cycle());
        for (position, (reading, (channel, &precision))) in readings.enumerate() {
            if !reading.is_finite() {
                continue;
            }
            // The same number, written twice with the same precision, is equal.
            let rounding_error = match precision == channel.precision {
                true => 0.0,
                false => precision
                    .get_error_limit(reading)
                    .max(channel.precision.get_error_limit(reading)),
            } * channel.scale;
            let float_error = 2.0 * f32::EPSILON * (1.0 + reading.abs() * channel.scale);
            let error = float_error
                + if rounding_error > MAX_ROUNDING_ERROR { 0.0 } else { rounding_error };
            squared_errors += error * error;
            let is_negative = xxh3_64_with_seed(&(position as u64).to_le_bytes(), seed) % 2 == 1;
            add_signed(&mut shift, position, if is_negative { -error } else { error });
        }
        let decoy = array::from_fn(|index| sketch[index] + DECOY_DISTANCE * shift[index]);
        [sketch, decoy].map(|sketch| self.contains(sketch, MAX_DISTANCE_RATIO * squared_errors))
    }

    /// Returns whether each of `item_count` items has a piece that was sketched. `raw` has all their readings.
    ///
    /// None is reported unless matches are clearly more frequent than those of decoys, since dense inputs match by chance.
    pub fn find_matches<'a, P: Iterator<Item = &'a [u8]>>(
        &self,
        raw: &[u8],
        item_count: usize,
        iter_pieces: impl Fn(usize) -> P + Sync,
    ) -> Vec<bool> {
        let precisions = measure_precisions(raw, self.channels.len());
        let match_item = |item: usize| {
            let matches = iter_pieces(item).map(|chunk| self.match_piece(chunk, &precisions));
            matches.fold((false, false), |any, [is_match, decoy]| (any.0 | is_match, any.1 | decoy))
        };
        let (matches, decoy_matches): (Vec<bool>, Vec<bool>) =
            (0..item_count).into_par_iter().map(match_item).unzip();
        let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count();
        let chance_count = 2 * count(&decoy_matches) + (item_count / 25).min(4);
        if count(&matches) > chance_count { matches } else { vec![false; item_count] }
    }
}
