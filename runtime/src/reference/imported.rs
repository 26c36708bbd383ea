//! The arithmetic of imported models, which must round as TFLite's reference kernels do.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::multiply_wide;

/// From a sum to an activation: `(sum · multiplier + offset) >> (32 + shift)`, clamped to a byte.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
)]
#[repr(C)]
pub struct Line {
    /// The low word, then the high one.
    pub offset: [u32; 2],
    /// Not negative.
    pub multiplier: i32,
    /// From −32 to 31.
    pub shift: i32,
}

/// A [`Line`] about a pivot. It is a little lower before that, so that halves can round away from it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
)]
#[repr(C)]
pub struct Requant {
    /// Of the sum less the pivot.
    pub line: Line,
    /// The least sum that is not lowered.
    pub pivot: i32,
    /// Taken off the offset for sums before the pivot.
    pub drop: u32,
    /// Further fraction bits of the multiplier.
    pub fine: u16,
    /// The least and the greatest activation.
    pub bounds: [u8; 2],
}

impl Requant {
    /// The activation for `sum`.
    #[inline(always)]
    pub fn apply(&self, sum: i32) -> u8 {
        let (sum, [low, high]) = (sum.wrapping_sub(self.pivot), self.line.offset);
        let mut product = multiply_wide(sum, self.line.multiplier)
            .wrapping_add_unsigned(u64::from(high) << 32 | u64::from(low))
            .wrapping_sub((self.drop & (sum >> 31).cast_unsigned()).into());
        if self.fine != 0 {
            product = product.wrapping_add(multiply_wide(sum, self.fine.into()) >> 16);
        }
        let value = match self.line.shift {
            shift @ 0.. => ((product >> 32) as i32).wrapping_shr(shift as u32),
            shift => product.wrapping_shr((32 + shift) as u32).clamp(0, 255) as i32,
        };
        value.max(self.bounds[0].into()).min(self.bounds[1].into()) as u8
    }
}

/// A [`Requant`] in the form that kernels apply as they finish each sum. With `x = sum + bias`, it is
/// `(round(x · multiplier / 2³¹) + offset − [x < 0]) >> shift`, clamped to a byte.
///
/// The host derives it, and proves that it gives the `Requant`'s activation for every sum that can occur.
/// Where the zero point is 0, it also proves that a kernel may write 0 for any negative `x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoBytes, Immutable)]
#[repr(C)]
pub struct ExactRescale {
    /// Keeps `x` within ±2²⁹.
    pub bias: i32,
    /// Not negative.
    pub multiplier: i32,
    /// The zero point and the rounding of the shift.
    pub offset: i32,
    /// From 0 to 31.
    pub shift: u32,
}

impl ExactRescale {
    /// The activation for `sum`.
    ///
    /// ```
    /// use sharpbit_runtime::reference::imported::ExactRescale;
    ///
    /// // A quarter, about a zero point of 10, with halves rounded away from it.
    /// let rescale = ExactRescale { bias: 0, multiplier: 1 << 30, offset: 21, shift: 1 };
    /// assert_eq!([-6, -4, 4, 6, 5000].map(|sum| rescale.activation(sum)), [8, 9, 11, 12, 255]);
    /// ```
    #[inline(always)]
    pub fn activation(&self, sum: i32) -> u8 {
        let x = sum.wrapping_add(self.bias);
        let doubled = (multiply_wide(x << 2, self.multiplier) >> 32) as i32;
        let value = ((doubled + 1) >> 1).wrapping_add(self.offset).wrapping_add(x >> 31);
        let value = value.wrapping_shr(self.shift);
        // One branch, which is seldom taken, serves for both bounds.
        (if value.cast_unsigned() > 255 { !value >> 31 } else { value }) as u8
    }
}

/// One channel's arithmetic with a constant: the `rescale` of its activation times `weight`.
#[derive(Clone, Copy, Debug, IntoBytes, Immutable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct ChannelScale {
    pub weight: i32,
    pub rescale: ExactRescale,
}

/// The product of two activations, each about its zero point.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoBytes, Immutable,
)]
#[repr(C)]
pub struct Multiplication {
    /// From 0 to 255.
    pub zero_points: [i32; 2],
    /// Of the product.
    pub requant: Requant,
}

impl Multiplication {
    /// The activation for the operands `a` and `b`.
    #[inline(always)]
    pub fn apply(&self, a: u8, b: u8) -> u8 {
        self.requant.apply(multiply_centered(self.zero_points, a, b))
    }
}

/// The product of `a` and `b`, each less its zero point.
#[inline(always)]
pub fn multiply_centered(zero_points: [i32; 2], a: u8, b: u8) -> i32 {
    i32::from(a)
        .wrapping_sub(zero_points[0])
        .wrapping_mul(i32::from(b).wrapping_sub(zero_points[1]))
}

/// The sum of two activations, each as its entry in its own table of `terms`.
#[inline(always)]
pub fn sum(terms: &[[i32; 256]; 2], a: u8, b: u8) -> i32 {
    terms[0][usize::from(a)].wrapping_add(terms[1][usize::from(b)])
}

/// The mean of `count` activations with this `total`. Halves round away from 128.
#[inline(always)]
pub fn average(total: u32, count: u32) -> u8 {
    let half = (count - u32::from(total <= count.wrapping_mul(128)).min(count)) / 2;
    total.wrapping_add(half).checked_div(count).unwrap_or(0) as u8
}

/// Whole numbers in the order of their floats.
pub fn rank_of(float: f32) -> i32 {
    let bits = float.to_bits().cast_signed();
    bits ^ (bits >> 31 & i32::MAX)
}

/// How many of the rising `steps`, which are [ranks](rank_of), a reading has reached. NaN counts as 0.
#[inline(always)]
pub fn quantized(reading: f32, steps: &[i32; 255]) -> u8 {
    let is_nan = reading.to_bits() << 1 > 0xff00_0000;
    let rank = if is_nan { 0 } else { rank_of(reading) };
    steps.partition_point(|&step| step <= rank) as u8
}

/// Finds what [`quantized`] gives with one product, for all floats but those that are close to a step.
///
/// The host measures how far off its position is at each step, and that bounds the error everywhere.
#[derive(Clone, Copy, Debug, IntoBytes, Immutable)]
#[repr(C)]
pub struct StepEstimate {
    /// For the first 16 bits of a float's significand. It is below 2¹⁵.
    pub multiplier: u32,
    /// The product is shifted right by this less the float's biased exponent.
    pub shift: u32,
    /// The position of 0, plus half of the `margin`.
    pub offset: i32,
    /// A position that is less than this above a whole number may be on either side of a step.
    pub margin: u32,
}

impl StepEstimate {
    /// Of a position.
    pub const FRACTION_BITS: u32 = 16;

    /// Returns the activation of `reading` with a fraction, unless it is far out of range. It never falls as `reading` rises.
    #[inline(always)]
    pub fn locate(self, reading: f32) -> Option<i32> {
        let (bits, sign) = (reading.to_bits(), reading.to_bits().cast_signed() >> 31);
        let shift = self.shift.checked_sub(bits << 1 >> 24)?;
        let product = ((bits << 8 | 1 << 31) >> 16).wrapping_mul(self.multiplier);
        let magnitude = (product >> 1 >> shift.min(31)).cast_signed();
        Some(((magnitude ^ sign) - sign).wrapping_add(self.offset))
    }

    /// Returns the activation of `reading`, where it is certain.
    #[inline(always)]
    pub fn quantize(self, reading: f32) -> Option<u8> {
        let position = self.locate(reading)?;
        let fraction = position.cast_unsigned() % (1 << Self::FRACTION_BITS);
        (fraction >= self.margin).then(|| super::saturate(position >> Self::FRACTION_BITS))
    }
}

/// The activation between two rows of two pixels. `weights` are of the second row and the second column, in 1,024ths.
#[inline(always)]
pub fn interpolate([upper, lower]: [[u8; 2]; 2], weights: [u32; 2]) -> u8 {
    let blend = |first: u32, second: u32, weight: u32| {
        (first << 10).wrapping_add(second.wrapping_sub(first).wrapping_mul(weight))
    };
    let blend_row = |[left, right]: [u8; 2]| blend(left.into(), right.into(), weights[1]);
    average(blend(blend_row(upper), blend_row(lower), weights[0]), 1 << 20)
}

/// `a · b / 2³¹`, with halves rounded up.
pub fn times(a: i32, b: i32) -> i32 {
    ((multiply_wide(a, b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `value / 2^shift`, with halves rounded away from 0.
pub fn halved(value: i32, shift: u32) -> i32 {
    let magnitude = value.unsigned_abs();
    let half = if shift == 0 { 0 } else { magnitude.unbounded_shr(shift - 1) & 1 };
    ((magnitude.unbounded_shr(shift) + half) as i32).wrapping_mul(value.signum())
}

/// Writes shares of 256. `powers` has the exponential of each distance below the largest, with 31 fraction bits.
pub fn softmax(powers: &[i32; 256], logits: &[u8], out: &mut [u8]) {
    let largest = logits.iter().copied().max().unwrap_or(0);
    let powers = logits.iter().map(|&logit| powers[usize::from(largest.wrapping_sub(logit))]);
    let total = powers.clone().map(|power| halved(power, 12) as u32).fold(0, u32::wrapping_add);
    let zeros = total.leading_zeros();
    // Newton's steps to the reciprocal of a number from ½ to 1, starting at 48/17 − 32/17 of it.
    let number = (total.wrapping_shl(zeros) >> 1) as i32;
    let mut inverse = times(number, -1_010_580_540).wrapping_add(1_515_870_810);
    for _ in 0..3 {
        let error = (1i32 << 29).wrapping_sub(times(number, inverse));
        inverse = inverse.wrapping_add(times(inverse, error).saturating_mul(4));
    }
    for (out, power) in out.iter_mut().zip(powers) {
        *out = super::saturate(halved(times(inverse.saturating_mul(2), power), 35 - zeros));
    }
}
