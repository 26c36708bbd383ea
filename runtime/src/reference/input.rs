//! From raw readings to the first activations.

use core::fmt;

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The type of the raw readings that a model takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ReadingType {
    /// Bytes are activations as they are. The other types go through a [`Scaling`].
    U8,
    I16,
    I32,
    F32,
    /// For imported models. An activation is the reading plus 128.
    I8,
}

impl ReadingType {
    /// The size of one reading in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
        }
    }
}

impl fmt::Display for ReadingType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::F32 => "f32",
        })
    }
}

/// A type that firmware can pass as a raw reading.
pub trait Reading: FromBytes + IntoBytes + Immutable + Copy {
    /// How a model names the type.
    const TYPE: ReadingType;

    /// The activation for this reading.
    fn scaled(self, scaling: &Scaling) -> u8;
}

/// One channel's scaling: `round((x − origin) · multiplier / 2²⁴)` about [`Scaling::ZERO_POINT`].
/// The difference saturates, and halves round up. A `curve` other than 0 makes it logarithmic.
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
pub struct Scaling {
    /// The reading that becomes the zero point.
    pub origin: i32,
    /// The activation steps for each unit of `x`, with [`Self::SHIFT`] fraction bits.
    pub multiplier: i32,
    /// A float reading `r` first becomes `x = r · 2^exponent`, truncated and saturated to an `i32`.
    pub exponent: i16,
    /// If not 0, the first [`Self::OCTAVE`] steps on each side are as above, and each further
    /// [`Self::OCTAVE`] are twice as wide as the last. That suits readings with a long tail.
    pub curve: u16,
}

impl Scaling {
    /// The activation of a reading at the origin.
    pub const ZERO_POINT: u8 = 128;
    /// The multiplier's fraction bits.
    pub const SHIFT: u32 = 24;

    /// The steps on the curve for each doubling.
    pub const OCTAVE: u32 = 16;

    /// A float reading's `x`, unless it is NaN.
    #[inline(always)]
    pub(crate) fn fixed(&self, reading: f32) -> Option<i32> {
        let bits = reading.to_bits();
        let (biased, fraction) = (bits >> 23 & 0xff, bits << 9 >> 1);
        // The magnitude is `mantissa · 2^(biased − 158)`.
        let mantissa = match biased {
            0xff if fraction != 0 => return None,
            0 => fraction << 1,
            _ => fraction | 1 << 31,
        };
        let magnitude = match (158 - biased as i32).wrapping_sub(self.exponent.into()) {
            _ if biased == 0xff => i32::MAX,
            shift @ 1.. => mantissa.unbounded_shr(shift as u32) as i32,
            _ if mantissa == 0 => 0,
            shift if shift.unsigned_abs() < mantissa.leading_zeros() => (mantissa << -shift) as i32,
            _ => i32::MAX,
        };
        Some(if bits >> 31 == 1 { -magnitude } else { magnitude })
    }

    /// The same line into 16 bits about 0, for a signal.
    #[inline(always)]
    pub(crate) fn sample(&self, x: i32) -> i16 {
        let product = super::multiply_wide(x.saturating_sub(self.origin), self.multiplier);
        ((product + (1 << (Self::SHIFT - 1))) >> Self::SHIFT)
            .clamp(i16::MIN.into(), i16::MAX.into()) as i16
    }

    #[inline(always)]
    fn apply(&self, x: i32) -> u8 {
        let product = super::multiply_wide(x.saturating_sub(self.origin), self.multiplier);
        if self.curve != 0 {
            return Self::curved(product);
        }
        let shifted = product + (257 << (Self::SHIFT - 1));
        match (shifted >> 32) as i32 {
            0 => (shifted >> Self::SHIFT) as u8,
            ..0 => 0,
            _ => 255,
        }
    }

    #[inline(never)]
    fn curved(product: i64) -> u8 {
        // In half steps, from the start of the octave before the first.
        const START: u32 = 2 * Scaling::OCTAVE;
        let halves = (product.unsigned_abs() >> (Self::SHIFT - 1)).min(1 << 13) as u32;
        let (mut rest, mut steps) = (halves + START, 0);
        while rest >= 2 * START {
            (rest, steps) = (rest / 2, steps + Self::OCTAVE);
        }
        let steps = (steps + (rest - START).div_ceil(2)).min(127) as u8;
        if product < 0 { Self::ZERO_POINT - steps } else { Self::ZERO_POINT + steps }
    }
}

impl Reading for u8 {
    const TYPE: ReadingType = ReadingType::U8;

    fn scaled(self, _: &Scaling) -> u8 {
        self
    }
}

impl Reading for i8 {
    const TYPE: ReadingType = ReadingType::I8;

    #[inline(always)]
    fn scaled(self, _: &Scaling) -> u8 {
        self.cast_unsigned() ^ 128
    }
}

impl Reading for i16 {
    const TYPE: ReadingType = ReadingType::I16;

    #[inline(always)]
    fn scaled(self, scaling: &Scaling) -> u8 {
        scaling.apply(self.into())
    }
}

impl Reading for i32 {
    const TYPE: ReadingType = ReadingType::I32;

    #[inline(always)]
    fn scaled(self, scaling: &Scaling) -> u8 {
        scaling.apply(self)
    }
}

/// Floats are taken apart with integer instructions, so every core agrees. NaN counts as the origin.
impl Reading for f32 {
    const TYPE: ReadingType = ReadingType::F32;

    #[inline(always)]
    fn scaled(self, scaling: &Scaling) -> u8 {
        scaling.fixed(self).map_or(Scaling::ZERO_POINT, |x| scaling.apply(x))
    }
}
