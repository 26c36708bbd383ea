//! The checks that operators share, and what they report.

use std::ops::RangeInclusive;

use sharpbit_runtime::reference::Rescale;
use sharpbit_runtime::reference::imported::Requant;
use sharpbit_runtime::reference::layers::{Shape, Window};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("its output has the shape {actual:?}, and must have {expected:?}")]
    Shape { actual: Shape, expected: Shape },
    #[error("it has {actual} {name}, and must have {expected}")]
    Count { name: &'static str, actual: usize, expected: usize },
    #[error("its {name} is {actual}, and must be in {range:?}")]
    Range { name: &'static str, actual: i64, range: RangeInclusive<i64> },
    #[error("its window {window:?} does not map {input:?} to {output:?}")]
    Window { window: Window, input: Shape, output: Shape },
}

pub fn check_shape(actual: Shape, expected: Shape) -> Result<(), RuleError> {
    (actual == expected).ok_or(RuleError::Shape { actual, expected })
}

pub fn check_count(name: &'static str, actual: usize, expected: usize) -> Result<(), RuleError> {
    (actual == expected).ok_or(RuleError::Count { name, actual, expected })
}

pub fn check_range(
    name: &'static str,
    actual: impl Into<i64>,
    range: RangeInclusive<i64>,
) -> Result<(), RuleError> {
    let actual = actual.into();
    range.contains(&actual).ok_or(RuleError::Range { name, actual, range })
}

/// Fails unless every core computes the same activation with `rescale`.
pub fn check_rescale(rescale: Rescale) -> Result<(), RuleError> {
    check_range("multiplier", rescale.multiplier, 0..=Rescale::MAX_MULTIPLIER.into())?;
    check_range("bias", rescale.bias, 1 - (1 << 30)..=(1 << 30) - 1)
}

/// Fails unless every core's shift gives the same result.
pub fn check_requant(requant: &Requant) -> Result<(), RuleError> {
    check_range("shift", requant.line.shift, -32..=31)
}

/// Checks that `window` is not empty, and that `is_valid` holds of each axis, its input length and the start of its last window.
pub fn check_axes(
    window: Window,
    [input, output]: [Shape; 2],
    is_valid: impl Fn(usize, usize, usize) -> bool,
) -> Result<(), RuleError> {
    let lens = [(input.height, output.height), (input.width, output.width)];
    let is_valid = lens.into_iter().enumerate().all(|(axis, (len, output_len))| {
        let stride = window.stride[axis];
        window.taps() > 0 && stride > 0 && is_valid(axis, len, (output_len - 1) * stride)
    });
    is_valid.ok_or(RuleError::Window { window, input, output })
}

/// Whether no window reaches into the padding.
pub fn is_inside(window: Window, shapes: [Shape; 2]) -> bool {
    check_axes(window, shapes, |axis, len, last_start| {
        window.before[axis] == 0 && last_start + window.size[axis] <= len
    })
    .is_ok()
}

/// Fails unless every window overlaps the input.
pub fn check_overlap(window: Window, shapes: [Shape; 2]) -> Result<(), RuleError> {
    check_axes(window, shapes, |axis, len, last_start| {
        window.before[axis] < window.size[axis] && last_start < len + window.before[axis]
    })
}
