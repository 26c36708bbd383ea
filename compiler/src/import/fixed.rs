//! How TFLite's reference kernels turn real numbers into integers.

use sharpbit_model::input::{Input, unrank};
use sharpbit_model::layout::Layout;
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::reference::imported::{halved, rank_of, times};

use super::fault::Result;
use super::source::Tensor;
use crate::multiplier::{Multiplier, first_above};

/// A tensor's real numbers are `scale · (activation − zero)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub scale: f32,
    /// As an activation: a signed tensor's is 128 more than the file's.
    pub zero: u8,
}

impl Scale {
    /// A float tensor has that of the int8 one that it is converted to or from.
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let offset = match tensor.kind {
            "int8" | "float32" => 128,
            "uint8" => 0,
            kind => return Err(format!("{kind} values").into()),
        };
        let scale = tensor
            .scales
            .first()
            .filter(|scale| scale.is_normal() && **scale > 0.0 && tensor.scales.len() == 1);
        let zero =
            tensor.zero_points.first().and_then(|zero| zero.checked_add(offset)?.try_into().ok());
        let (&scale, zero) = scale.zip(zero).ok_or("values with no single scale and zero point")?;
        Ok(Self { scale, zero })
    }

    /// Returns the number of steps from the real zero.
    pub fn center(self, activation: u8) -> i64 {
        i64::from(activation) - i64::from(self.zero)
    }

    pub fn real(self, activation: u8) -> f32 {
        self.scale * (f32::from(activation) - f32::from(self.zero))
    }

    pub fn activation(self, real: f32) -> u8 {
        ((real / self.scale).round() + f32::from(self.zero)) as u8
    }

    /// Returns an input whose floats are quantized to this scale.
    pub fn create_input(self, layout: Layout) -> Input {
        let steps = if layout.reading == ReadingType::F32 { self.steps() } else { Vec::new() };
        Input { steps, ..Input::bare(layout, false) }
    }

    /// The rank of the least float that gives each activation from 1 on.
    fn steps(self) -> Vec<i32> {
        let [min, max] = [f32::NEG_INFINITY, f32::INFINITY].map(|end| rank_of(end).into());
        let step = |level: u8| {
            first_above(min, max, |rank| self.activation(unrank(rank as i32)) < level) as i32
        };
        (1..=255).map(step).collect()
    }
}

/// For a softmax: the exponential of each number of steps below the largest, where a step is `step` wide.
pub fn powers(step: f64) -> Vec<i32> {
    let multiplier = Multiplier::new(libm::scalbn(step, 26).min(i32::MAX.into()));
    let reach = multiplier.compute_radius(26);
    (0..256)
        .map(
            |below| {
                if below <= reach { exponential(multiplier.apply(-below) as i32, 26) } else { 0 }
            },
        )
        .collect()
}

/// Of a number up to 0 with these `fraction_bits`. The result has 31.
pub fn exponential(number: i32, fraction_bits: u32) -> i32 {
    let quarter = 1 << (fraction_bits - 2);
    let fixed = |real: f64| libm::scalbn(real, 31).round() as i32;
    if number == 0 {
        return i32::MAX;
    }
    // Taylor's series about −1/8 covers the last quarter, and each whole quarter before it is a factor.
    let part = (number & (quarter - 1)) - quarter;
    let x = (part << (31 - fraction_bits)) + (1 << 28);
    let square = times(x, x);
    let higher = times(halved(times(square, square), 2) + times(square, x), fixed(1.0 / 3.0));
    let middle = fixed(libm::exp(-0.125));
    let start = middle + times(middle, x + halved(higher + square, 1));
    let bits = (0..33 - fraction_bits).filter(|bit| (part - number) & quarter << bit != 0);
    bits.fold(start, |product, bit| times(product, fixed(libm::exp(-f64::from(1 << bit) / 4.0))))
}
