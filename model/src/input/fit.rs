//! Choosing how each channel's readings are scaled to bytes.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::reference::input::Scaling;

use super::{Input, line};
use crate::layout::Layout;

/// The share of readings that may be clipped, so that outliers do not use up the range.
const TAIL: f64 = 0.002;
/// Room for readings a little outside those seen.
const HEADROOM: f64 = 1.1;
/// A channel that reaches this many times its usual distance from the median gets the logarithmic curve.
const LONG_TAIL: f64 = 12.0;
/// In linear steps: where the curve has the usual distance, and where it ends.
const USUAL_STEPS: f64 = 24.0;
const CURVE_REACH: f64 = 4000.0;

/// Enough to place a channel's range, where inputs are large.
const MAX_READINGS: usize = 1 << 24;

/// What a network sees of a reading that is NaN. The device gives it the activation of its channel's origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    #[default]
    Median,
    /// A value well below the readings, in each channel that has a NaN.
    Distinct,
}

impl Input {
    /// Centres each channel of the inputs in `raw` on its median, and spreads it over a byte.
    pub fn fit(layout: Layout, flat: bool, missing: Missing, raw: &[u8]) -> Self {
        let mut input = Self::bare(layout, flat);
        if layout.reading != ReadingType::U8 {
            let fit = |(numbers, has_nan)| {
                fit_channel(layout.reading, numbers, has_nan && missing == Missing::Distinct)
            };
            input.scalings = input.channels(raw).into_iter().map(fit).collect();
        }
        input
    }

    /// The input, and the step, that give a network `(reading − mean) / deviation`. Each channel has those two.
    pub fn standardised(
        layout: Layout,
        flat: bool,
        raw: &[u8],
        moments: &[[f32; 2]],
    ) -> Option<(Self, f32)> {
        let mut input = Self::bare(layout, flat);
        if layout.reading == ReadingType::U8 {
            return moments
                .iter()
                .all(|&pair| pair == [0.0, moments[0][1]])
                .then(|| (input, moments[0][1].recip()));
        }
        let far = |((numbers, _), [mean, deviation]): ((Vec<f64>, bool), &[f32; 2])| {
            let mut distances = Vec::from_iter(
                numbers
                    .iter()
                    .map(|number| (*number as f32 - mean).abs() / deviation)
                    .filter(|&distance| distance > 0.0),
            );
            distances.sort_unstable_by(f32::total_cmp);
            distances.get(((1.0 - TAIL) * distances.len() as f64) as usize).copied()
        };
        let reach = HEADROOM
            * f64::from(
                input
                    .channels(raw)
                    .into_iter()
                    .zip(moments)
                    .filter_map(far)
                    .reduce(f32::max)
                    .unwrap_or(1.0),
            );
        let of_channel = |&[mean, deviation]: &[f32; 2]| {
            scaling(layout.reading, mean.into(), [reach * f64::from(deviation); 2], false)
        };
        input.scalings = moments.iter().map(of_channel).collect();
        Some((input, reach as f32 / 127.0))
    }

    /// Undoes [`Self::standardised`], unless a channel is on the curve.
    pub fn moments(&self, step: f32) -> Option<Vec<[f32; 2]>> {
        if self.taken().reading == ReadingType::U8 {
            return Some(vec![[0.0, step.recip()]; self.shape().channels]);
        }
        let of_channel = |scaling: &Scaling| {
            let [origin, gain] = line(scaling);
            (scaling.curve == 0).then_some([origin as f32, (gain as f32 * step).recip()])
        };
        self.scalings.iter().map(of_channel).collect()
    }

    /// The readings of each channel that are not missing, and whether any is.
    fn channels(&self, raw: &[u8]) -> Vec<(Vec<f64>, bool)> {
        let mut channels = vec![(Vec::new(), false); self.shape().channels];
        let numbers =
            self.layout.numbers(raw).take(MAX_READINGS.max(64 * self.layout.shape.values()));
        for (number, channel) in numbers.zip((0..channels.len()).cycle()) {
            let (readings, has_nan) = &mut channels[channel];
            *has_nan |= number.is_nan();
            readings.extend((!number.is_nan()).then_some(number));
        }
        channels
    }
}

fn fit_channel(reading: ReadingType, mut numbers: Vec<f64>, is_origin_below: bool) -> Scaling {
    let mut select_quantile = |share: f64| match numbers.len().checked_sub(1) {
        Some(last) => {
            *numbers.select_nth_unstable_by((share * last as f64) as usize, f64::total_cmp).1
        }
        None => 0.0,
    };
    let origin = if is_origin_below {
        let [low, high] = [TAIL, 0.9].map(select_quantile);
        low - if high > low { (high - low) / 2.0 } else { low.abs().max(1.0) }
    } else {
        select_quantile(0.5)
    };
    // Readings at the origin say nothing of the spread. A rare flag or count is mostly those.
    let mut distances: Vec<f64> = numbers
        .iter()
        .map(|&number| (number - origin).abs())
        .filter(|&distance| distance > 0.0)
        .collect();
    distances.sort_unstable_by(f64::total_cmp);
    let quantile = |share: f64| distances.get((share * distances.len() as f64) as usize).copied();
    let (usual, far) = quantile(0.5)
        .zip(quantile(1.0 - TAIL))
        .unwrap_or((origin.abs().max(1.0), origin.abs().max(1.0)));
    let curve = far > LONG_TAIL * usual;

    let distances = match curve {
        true => {
            let reach = (CURVE_REACH / USUAL_STEPS * usual).max(quantile(0.9).unwrap_or(0.0));
            [reach * 127.0 / CURVE_REACH, reach]
        }
        false => [HEADROOM * far; 2],
    };
    scaling(reading, origin, distances, curve)
}

/// A line would take the distance `spread` from the centre to the end of the byte, and `reach` does get there.
pub fn scaling(
    reading: ReadingType,
    centre: f64,
    [spread, reach]: [f64; 2],
    curve: bool,
) -> Scaling {
    // A float's fixed-point form must hold the whole range, and leave the multiplier some precision.
    let bits_of = |value: f64| value.log2().ceil() as i16;
    let exponent = if reading == ReadingType::F32 {
        (30 - bits_of(centre.abs() + reach)).min(20 - bits_of(spread))
    } else {
        0
    };
    let unit = 2f64.powi(exponent.into());
    let multiplier = ((127.0 * f64::from(1 << Scaling::SHIFT) / (spread * unit)) as i32).max(1);
    Scaling { origin: (centre * unit).round() as i32, multiplier, exponent, curve: curve.into() }
}
