//! Real factors in fixed point, as TFLite has them, and the search for the sums at which their results step.

use sharpbit_runtime::reference::imported::{halved, times};
use sharpbit_runtime::reference::recurrent::Gain;

/// A real number, as `fraction · 2^(exponent − 31)`.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    pub fraction: i32,
    pub exponent: i32,
}

impl Multiplier {
    pub fn new(real: f64) -> Self {
        let (fraction, exponent) = libm::frexp(real);
        let (fraction, exponent) = match libm::scalbn(fraction, 31).round() as i64 {
            0x8000_0000 => (1 << 30, exponent + 1),
            fraction => (fraction as i32, exponent),
        };
        if exponent < -31 { Self { fraction: 0, exponent: 0 } } else { Self { fraction, exponent } }
    }

    /// For a mean of `count` values.
    pub fn over(self, count: usize) -> Self {
        let shift = (count.ilog2() as i32).min(31 + self.exponent);
        Self {
            fraction: ((i64::from(self.fraction) << shift) / count as i64) as i32,
            exponent: self.exponent - shift,
        }
    }

    /// Returns the largest input whose product has room beside these `fraction_bits`.
    pub fn compute_radius(self, fraction_bits: u32) -> i64 {
        libm::scalbn(
            f64::from((1 << (31 - fraction_bits)) - 1),
            fraction_bits as i32 - self.exponent,
        ) as i64
    }

    pub fn real(self) -> f64 {
        libm::scalbn(self.fraction.into(), self.exponent - 31)
    }

    pub fn to_gain(self) -> Gain {
        let [left_shift, right_shift] =
            [self.exponent, -self.exponent].map(|shift| shift.clamp(0, 31) as u32);
        Gain { fraction: self.fraction, left_shift, right_shift }
    }

    /// It rounds twice. Where the reference would overflow, it saturates.
    pub fn apply(self, value: i64) -> i64 {
        let lifted = value
            .saturating_mul(1 << self.exponent.clamp(0, 32))
            .clamp(i32::MIN.into(), i32::MAX.into());
        halved(times(lifted as i32, self.fraction), (-self.exponent).max(0) as u32).into()
    }
}

/// The least number that is not below, where `below` is and `above` is not.
pub fn first_above(mut below: i64, mut above: i64, is_below: impl Fn(i64) -> bool) -> i64 {
    while above - below > 1 {
        let middle = below.midpoint(above);
        *(if is_below(middle) { &mut below } else { &mut above }) = middle;
    }
    above
}
