//! A column of times as seconds, and the sample rate that it shows.

use std::ops::Range;

use super::hints::{Hint, get_hint};
use crate::read::frame::{Frame, Value, cell};

const UNITS: [(f64, &str); 4] =
    [(1.0, "seconds"), (1e-3, "milliseconds"), (1e-6, "microseconds"), (1e-9, "nanoseconds")];
/// Unix times from 2001 to 2096, in seconds.
const EPOCH_SECONDS: Range<f64> = 1e9..4e9;
/// A clock of whole numbers that names no unit has the largest one that gives at least this rate.
const MIN_ASSUMED_RATE: f64 = 2.0;
/// A step this many times the usual longest one is a gap.
const GAP_FACTOR: f64 = 5.0;
/// Two rates may differ by this share, beyond the standard error of the clock's jitter.
const MAX_DRIFT: f64 = 0.02;
const MAX_TOLERANCE: f64 = 0.25;
const DAY_SECONDS: f64 = 86_400.0;

pub struct Clock {
    /// By row, the seconds since the row before. NaN at the start of a file, and where a time is missing.
    steps: Vec<f64>,
    /// The longest step that is no gap.
    max_step: f64,
    /// The unit that was assumed, where neither the name nor the values give it.
    pub assumed_unit: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub struct MeasuredRate {
    pub hertz: f64,
    /// As a share of it.
    tolerance: f64,
}

impl MeasuredRate {
    pub fn exact(hertz: f64) -> Self {
        Self { hertz, tolerance: MAX_DRIFT }
    }

    pub fn matches(self, hertz: f64) -> bool {
        (self.hertz / hertz - 1.0).abs() <= self.tolerance
    }
}

/// Parses `2.5`, `1:02.5` or `12:34:56.789` as seconds.
pub fn parse_seconds(text: &str) -> Option<f64> {
    text.split(':')
        .try_fold(0.0, |total, part| Some(60.0 * total + cell::number(part)?.0))
        .filter(|&total| total >= 0.0)
}

/// Parses the time of day in a text such as `2026-03-01T12:34:56.789Z`.
pub fn parse_time_of_day(text: &str) -> Option<f64> {
    let time = text.split([' ', 'T', '[', ']']).find(|word| word.contains(':'))?;
    parse_seconds(time.split(['Z', '+', '-']).next()?)
}

impl Clock {
    /// Takes each step from the first of the `columns` that has it, as files may name their clocks differently.
    pub fn new(frame: &Frame, columns: &[usize]) -> Option<Self> {
        columns.iter().filter_map(|&column| Self::from_column(frame, column)).reduce(
            |mut best, other| {
                let missing =
                    best.steps.iter_mut().zip(other.steps).filter(|(step, _)| step.is_nan());
                missing.for_each(|(step, other_step)| *step = other_step);
                best
            },
        )
    }

    /// Returns `None` if the column's times never advance.
    fn from_column(frame: &Frame, index: usize) -> Option<Self> {
        let column = &frame.columns[index];
        let is_text = column.iter_values().any(|value| value == Value::Word);
        let times = Vec::from_fn(frame.rows.len(), |row| match is_text {
            true => parse_time_of_day(&column.get_text(row)).unwrap_or(f64::NAN),
            false => column.get_value(row).to_number(),
        });
        let mut steps = Vec::from_fn(times.len(), |row| match row.checked_sub(1) {
            Some(before) if frame.rows[before].file_index == frame.rows[row].file_index => {
                match times[row] - times[before] {
                    step if is_text && step < -DAY_SECONDS / 2.0 => step + DAY_SECONDS,
                    step => step,
                }
            }
            _ => f64::NAN,
        });
        let mut rises = Vec::from_iter(steps.iter().copied().filter(|&step| step > 0.0));
        let [median, long] = [0.5, 0.9].map(|share| {
            let rank = (rises.len().checked_sub(1)? as f64 * share) as usize;
            Some(*rises.select_nth_unstable_by(rank, f64::total_cmp).1)
        });
        let (median, first) = (median?, *times.iter().find(|time| !time.is_nan())?);
        let named = match get_hint(&column.name) {
            _ if is_text => Some(1.0),
            Some(Hint::Clock(unit) | Hint::Timestamp(unit)) => unit,
            _ => None,
        };
        let known = named.or(UNITS
            .into_iter()
            .map(|unit| unit.0)
            .find(|unit| EPOCH_SECONDS.contains(&(first * unit))));
        let assumed = UNITS
            .into_iter()
            .find(|unit| median < 1.0 || median * unit.0 * MIN_ASSUMED_RATE <= 1.0)
            .unwrap_or(UNITS[3]);
        let unit = known.unwrap_or(assumed.0);
        steps.iter_mut().for_each(|step| *step *= unit);
        Some(Self {
            steps,
            max_step: GAP_FACTOR * long? * unit,
            assumed_unit: known.is_none().then_some(assumed.1),
        })
    }

    /// Whether the clock jumps, forwards or back, just before `row`.
    pub fn has_gap_before(&self, row: usize) -> bool {
        self.steps[row] < 0.0 || self.steps[row] > self.max_step
    }

    /// Returns the rate between the gaps of `rows`.
    pub fn measure_rate(&self, rows: Range<usize>) -> Option<MeasuredRate> {
        let steps = || self.steps[rows.clone()].iter().copied().filter(|&step| step >= 0.0);
        // A file with a far slower rate than the others has only gaps.
        let max_step =
            if 2 * steps().filter(|&step| step <= self.max_step).count() >= steps().count() {
                self.max_step
            } else {
                f64::INFINITY
            };
        let (count, total, squares) = steps()
            .filter(|&step| step <= max_step)
            .fold((0.0, 0.0, 0.0), |(count, total, squares), step| {
                (count + 1.0, total + step, squares + step * step)
            });
        let relative_error = ((squares / (total * total)) - 1.0 / count).max(0.0).sqrt();
        (total > 0.0).then(|| MeasuredRate {
            hertz: count / total,
            tolerance: (MAX_DRIFT + 2.0 * relative_error).min(MAX_TOLERANCE),
        })
    }
}
