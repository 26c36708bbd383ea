//! The definition of every operation. Each tuned kernel must give these bits.
//!
//! An activation is a byte `q` that stands for `scale · (q − zero point)`, and a weight is a signed
//! byte in −127..=127. The host folds the input's zero point into the bias, and proves that no sum
//! overflows. Arithmetic wraps, so that a model which breaks that rule still cannot cause a panic.

pub mod imported;
pub mod input;
pub mod layers;
pub mod recurrent;

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A score is a logit times this.
pub const SCORE_UNIT: i32 = 1 << 12;
/// Scores saturate here, at a logit of ±256, so that decoders can add them freely.
pub const MAX_SCORE: i32 = 1 << 20;

/// Turns a channel's sum of products into its output: `round((sum + bias) · multiplier / 2²⁴)`,
/// with halves rounded up.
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
pub struct Rescale {
    /// Added to the sum.
    pub bias: i32,
    /// Not negative. For an activation, at most [`Self::MAX_MULTIPLIER`].
    pub multiplier: i32,
}

impl Rescale {
    /// The multiplier's fraction bits.
    pub const SHIFT: u32 = 24;
    /// The same for a score, whose steps are finer than the sum's.
    pub const SCORE_SHIFT: u32 = 16;
    /// The largest multiplier for an activation: shifted left by 8, it is still positive.
    pub const MAX_MULTIPLIER: i32 = (1 << 23) - 1;

    /// The activation for `sum`. With a zero point of 0, the clamp is the ReLU.
    ///
    /// ```
    /// let quarter = sharpbit_runtime::reference::Rescale { bias: 2, multiplier: 1 << 22 };
    /// assert_eq!([-90, 7, 8, 5000].map(|sum| quarter.activation(sum, 0)), [0, 2, 3, 255]);
    /// ```
    #[inline(always)]
    pub fn activation(self, sum: i32, zero_point: u8) -> u8 {
        let product = multiply_wide(sum.wrapping_add(self.bias), self.multiplier << 8);
        saturate((((product + (1 << 31)) >> 32) as i32).wrapping_add(zero_point.into()))
    }

    /// The score for `sum`.
    #[inline(always)]
    pub fn score(self, sum: i32) -> i32 {
        let product = multiply_wide(sum.wrapping_add(self.bias), self.multiplier);
        let score = (product + (1 << (Self::SCORE_SHIFT - 1))) >> Self::SCORE_SHIFT;
        score.clamp((-MAX_SCORE).into(), MAX_SCORE.into()) as i32
    }
}

/// Adds two activations of different scales: `(a · m₀ + b · m₁ + offset) >> 16`, clamped to a byte.
#[derive(
    Clone,
    Copy,
    Debug,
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
pub struct Addition {
    /// Each operand's scale over the output's.
    pub multipliers: [i32; 2],
    /// The three zero points and the rounding.
    pub offset: i32,
}

impl Addition {
    /// The multipliers' fraction bits.
    pub const SHIFT: u32 = 16;

    /// The sum's activation.
    #[inline(always)]
    pub fn apply(self, a: u8, b: u8) -> u8 {
        let [first, second] = self.multipliers;
        let sum = self.offset.wrapping_add(first.wrapping_mul(a.into()));
        saturate(sum.wrapping_add(second.wrapping_mul(b.into())) >> Self::SHIFT)
    }
}

/// The quadratic head's products of every two features.
#[derive(
    Clone,
    Copy,
    Debug,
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
pub struct Products {
    /// The features' zero point.
    pub input_zero: i32,
    /// Shared by all products.
    pub rescale: Rescale,
}

impl Products {
    /// Writes `fᵢ · fⱼ` for `i < j`, in the order (0, 1), (0, 2), … (1, 2), …
    pub fn apply(self, features: &[u8], zero_point: u8, out: &mut [u8]) {
        self.apply_with(features, out, |rescale, sum| rescale.activation(sum, zero_point));
    }

    #[inline(always)]
    pub(crate) fn apply_with(
        self,
        mut features: &[u8],
        mut out: &mut [u8],
        activation: impl Fn(Rescale, i32) -> u8,
    ) {
        let centred = |feature: u8| i32::from(feature).wrapping_sub(self.input_zero);
        while let Some((&first, others)) = features.split_first()
            && let Some((row, rest)) = out.split_at_mut_checked(others.len())
        {
            for (product, &second) in row.iter_mut().zip(others) {
                let sum = centred(first).wrapping_mul(centred(second));
                *product = activation(self.rescale, sum);
            }
            (features, out) = (others, rest);
        }
    }
}

/// The full product. The Cortex-M0 has no instruction for it, and four short products cost far less than the
/// compiler's routine for two 64-bit factors.
#[inline(always)]
fn multiply_wide(a: i32, b: i32) -> i64 {
    if cfg!(m0) {
        let ([a_high, b_high], [a_low, b_low]) = ([a >> 16, b >> 16], [a & 0xffff, b & 0xffff]);
        let carry = (a_low.cast_unsigned() * b_low.cast_unsigned()) >> 16;
        let first = a_high * b_low + carry.cast_signed();
        let second = a_low * b_high + (first & 0xffff);
        let high = a_high * b_high + (first >> 16) + (second >> 16);
        i64::from(high) << 32 | i64::from(a.wrapping_mul(b).cast_unsigned())
    } else {
        i64::from(a) * i64::from(b)
    }
}

#[inline(always)]
pub(crate) fn saturate(value: i32) -> u8 {
    value.clamp(0, 255) as u8
}
