//! How each interpreter computes a function of one int8 value.

use sharpbit_model::function::Function;
use sharpbit_runtime::reference::imported::{halved, times};

use super::Interpreter;
use super::fault::Result;
use super::fixed::{Scale, exponential};
use crate::multiplier::Multiplier;

/// The fraction bits of the input of a logistic or a tanh in fixed point.
const INPUT_BITS: u32 = 27;
/// The fraction bits of an inverse square root.
const ROOT_BITS: i32 = 20;
/// 1, with two integer bits.
const ONE: i32 = 1 << 29;

/// Returns the function from an activation to the output's, which is not yet saturated. `bounds` are those of a ReLU.
pub fn create_function(
    interpreter: Interpreter,
    function: Function,
    bounds: [f32; 2],
    [x, y]: [Scale; 2],
) -> Result<Box<dyn Fn(u8) -> i64>> {
    let (is_micro, zero) = (interpreter == Interpreter::TfliteMicro, i64::from(y.zero));
    let create_multiplier = |slope: f32| match is_micro {
        true => Multiplier::new(f64::from(x.scale) * f64::from(slope) / f64::from(y.scale)),
        false => Multiplier::new((x.scale * slope / y.scale).into()),
    };
    let ratio = create_multiplier(1.0);
    Ok(match function {
        // It takes the output to have the input's scale.
        Function::Identity if is_micro && bounds == [0.0, 6.0] => {
            Box::new(move |value| value.max(x.zero).min(x.activation(6.0)).into())
        }
        Function::Identity => {
            let [min, max] = bounds.map(|real| y.activation(real).into());
            Box::new(move |value| (ratio.apply(x.center(value)) + zero).clamp(min, max))
        }
        Function::Abs => Box::new(move |value| ratio.apply(x.center(value).abs()) + zero),
        Function::LeakyRelu(alpha) => {
            alpha.is_finite().ok_or("a slope that is not a number")?;
            let negative = create_multiplier(alpha);
            Box::new(move |value| {
                if value < x.zero { negative } else { ratio }.apply(x.center(value)) + zero
            })
        }
        Function::HardSwish => {
            Box::new(move |value| compute_hard_swish(x.center(value), [x, y]) + zero)
        }
        Function::Logistic | Function::Tanh if is_micro => {
            let multiplier = Multiplier::new(libm::scalbn(x.scale.into(), INPUT_BITS as i32));
            let radius = multiplier.compute_radius(INPUT_BITS);
            Box::new(move |value| match x.center(value) {
                input if input <= -radius => 0,
                input if input >= radius => 255,
                input if function == Function::Tanh => compute_tanh(multiplier.apply(input) as i32),
                input => compute_logistic(multiplier.apply(input) as i32),
            })
        }
        Function::Logistic | Function::Tanh | Function::Elu(_) | Function::Exp => {
            Box::new(move |value| {
                ((function.apply(x.real(value)) * y.scale.recip()).round() as i32) as i64 + zero
            })
        }
        Function::Power(-0.5) => {
            let root = if is_micro {
                f64::from(x.scale).sqrt() * f64::from(y.scale)
            } else {
                (x.scale.sqrt() * y.scale).into()
            };
            let multiplier = Multiplier::new(libm::scalbn(root.recip(), -ROOT_BITS));
            Box::new(move |value| match x.center(value) {
                ..=0 => 255,
                input => multiplier.apply(compute_inverse_root(input as i32)) + zero,
            })
        }
        _ => return Err("int8 values".into()),
    })
}

/// Returns 1 / √`input`, by five of Newton's steps from 1, on a number from ¼ to 1 with three integer bits.
fn compute_inverse_root(input: i32) -> i64 {
    if input == 1 {
        return 1 << ROOT_BITS;
    }
    let pair_count = (input.leading_zeros() as i32 - 1) / 2 - 1;
    let half_input = halved(input << (2 * pair_count) >> 1, 1);
    let root = (0..5).fold(1 << 28, |root, _| {
        let cube = times(times(root, root), root).saturating_mul(64);
        (times(3 << 27, root) - times(half_input, cube)).saturating_mul(8)
    });
    let shift = pair_count - 11;
    let fraction = times(root, 1_518_500_250) << shift.max(0);
    Multiplier { fraction, exponent: ROOT_BITS + shift.min(0) }.apply(1)
}

/// Returns 2 / (1 + `x`) with two integer bits, by Newton's steps from 48/17 − 32/17 of the half.
fn invert_half_sum(x: i32) -> i32 {
    let half_sum = ((i64::from(x) + (1 << 31)) / 2) as i32;
    (0..3).fold(times(half_sum, -1_010_580_540) + 1_515_870_810, |inverse, _| {
        inverse + times(inverse, ONE - times(half_sum, inverse)).saturating_mul(4)
    })
}

/// Returns the activation in steps of 1/256.
fn compute_logistic(input: i32) -> i64 {
    let of_magnitude = invert_half_sum(exponential(-input.abs(), INPUT_BITS)).saturating_mul(2);
    let output = match input {
        ..0 => i32::MAX - of_magnitude,
        0 => 1 << 30,
        1.. => of_magnitude,
    };
    halved(output, 23).into()
}

/// Returns the activation in steps of 1/128, about 128.
fn compute_tanh(input: i32) -> i64 {
    // With one fraction bit less, the number is doubled.
    let of_magnitude =
        (invert_half_sum(exponential(-input.abs(), INPUT_BITS - 1)) - ONE).saturating_mul(4);
    i64::from(halved(of_magnitude * input.signum(), 24)) + 128
}

/// Both interpreters compute it in 16 bits: the input at the output's scale, times a gate from 0 to 1.
fn compute_hard_swish(input: i64, [x, y]: [Scale; 2]) -> i64 {
    let (fine_input, fine_scale) = (input << 7, f64::from(x.scale / 128.0));
    let saturate = |value: i64| value.clamp(i16::MIN.into(), i16::MAX.into());
    let multiply = |value: i64, multiplier: Multiplier| {
        saturate(
            (value * saturate((i64::from(multiplier.fraction) + (1 << 15)) >> 16) + (1 << 14))
                >> 15,
        )
    };
    let [to_output, to_gate] =
        [y.scale, 3.0 / 32768.0].map(|scale| Multiplier::new(fine_scale / f64::from(scale)));
    let gate = match to_gate.exponent {
        shift @ 1.. => saturate(2 * multiply(saturate(fine_input << (shift - 1).min(32)), to_gate)),
        shift => halved(multiply(fine_input, to_gate) as i32, shift.unsigned_abs()).into(),
    };
    let product = ((gate + (1 << 15)) >> 1) * multiply(fine_input, to_output) / (1 << 15);
    halved(product as i32, (-to_output.exponent).max(0) as u32).into()
}
