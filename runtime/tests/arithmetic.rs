//! The reference arithmetic against floating point and worked examples.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sharpbit_runtime::Reading;
use sharpbit_runtime::reference::input::Scaling;
use sharpbit_runtime::reference::layers::{Shape, Tensor, Window};
use sharpbit_runtime::reference::{MAX_SCORE, Products, Rescale};

fn rounded(value: f64) -> f64 {
    (value + 0.5).floor()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn rescaling_rounds_once(sum in -1 << 24..1 << 24, coarse in 0..24, bias in -999..999, multiplier in 0..=Rescale::MAX_MULTIPLIER, zero: u8) {
        let (sum, rescale): (i32, _) = (sum >> coarse, Rescale { bias, multiplier });
        let product = f64::from(sum + bias) * f64::from(multiplier);
        prop_assert_eq!(rescale.activation(sum, zero), (rounded(product / 2f64.powi(24)) + f64::from(zero)) as u8);
        prop_assert_eq!(rescale.score(sum), (rounded(product / 2f64.powi(16)) as i32).clamp(-MAX_SCORE, MAX_SCORE));
    }

    #[test]
    fn floats_scale_as_their_values_do(bits: u32, magnitude in 0..36, origin in -999..999, multiplier in 1..i32::MAX, coarse in 0..31) {
        let (reading, multiplier): (_, i32) = (f32::from_bits(bits), multiplier >> coarse);
        let exponent = magnitude - (bits >> 23 & 0xff) as i32 + 127;
        let fixed = (f64::from(reading) * 2f64.powi(exponent)).clamp(-f64::from(i32::MAX), i32::MAX.into()).trunc();
        let steps = (fixed - f64::from(origin)).clamp(i32::MIN.into(), i32::MAX.into()) * f64::from(multiplier) / 2f64.powi(24);
        let expected = if reading.is_nan() { 128 } else { (rounded(steps) + 128.0) as u8 };
        let scaling = Scaling { origin, multiplier, exponent: exponent as i16, curve: 0 };
        prop_assert_eq!(reading.scaled(&scaling), expected);
        prop_assert!(reading.is_nan() || (fixed as i32).scaled(&scaling) == expected);
    }
}

#[test]
fn the_curve_follows_the_logarithm() {
    let scaling = Scaling { origin: 0, multiplier: 1 << 22, exponent: 0, curve: 1 };
    for reading in -20_000..20_000i32 {
        let steps = (16.0 * (1.0 + f64::from(reading.abs()) / 64.0).log2()).min(127.0);
        let got = f64::from(reading.scaled(&scaling)) - 128.0;
        // A chord is at most 0.086 of an octave below the logarithm.
        assert!((-0.5..1.9).contains(&(steps - got.abs())) && got * f64::from(reading) >= 0.0);
    }
    assert_eq!([64, 192, i32::MAX, i32::MIN].map(|x| x.scaled(&scaling)), [144, 160, 255, 1]);
}

#[test]
fn confidence_is_the_logistic_function() {
    let tolerance = if cfg!(feature = "micromath") { 3e-3 } else { 1e-6 };
    for log_odds in (-99_999..99_999).step_by(97).chain([i32::MIN, i32::MAX]) {
        let expected = 1.0 / (1.0 + (f64::from(log_odds) / -4096.0).exp());
        assert!((f64::from(sharpbit_runtime::confidence(log_odds)) - expected).abs() < tolerance);
    }
}

#[test]
fn special_floats_have_defined_activations() {
    let scaling = Scaling { origin: 0, multiplier: 1 << 24, exponent: 200, curve: 0 };
    let readings = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, f32::MIN_POSITIVE / 4.0];
    assert_eq!(readings.map(|reading| reading.scaled(&scaling)), [128, 255, 0, 128, 128, 255]);
}

#[test]
fn layers_give_sums_worked_by_hand() {
    // Channel 0 is [[1, 2], [3, 4]], and channel 1 is ten times that.
    let x = Tensor {
        values: &[1, 10, 2, 20, 3, 30, 4, 40],
        shape: Shape { height: 2, width: 2, channels: 2 },
        zero_point: 7,
    };
    let window = Window { size: [2, 2], stride: [1, 1], before: [1, 0] };
    assert_eq!(x.convolve(window, [0, 0], &[1, 1, 1, 1, 2, 0, 0, -1]), 4 * 7 + 2 - 20);
    assert_eq!(x.convolve(window, [1, 1], &[1, 1, 1, 0, 2, 0, 0, -1]), 2 + 20 + 7 + 8 - 7);
    assert_eq!(x.depthwise(window, [1, 0], 1, &[1, 2, 3, -4]), 10 + 40 + 90 - 160);
    // Padding counts in a maximum, and not in an average, whose half rounds away from 128.
    assert_eq!((x.max(window, [0, 0], 0), x.max(window, [1, 0], 0), x.total(1)), (7, 4, 100));
    assert_eq!([0, 1].map(|channel| x.average(window, [0, 0], channel)), [1, 15]);

    let mut products = [0; 3];
    Products { input_zero: 10, rescale: Rescale { bias: 0, multiplier: 1 << 22 } }.apply(
        &[14, 8, 16],
        100,
        &mut products,
    );
    assert_eq!(products, [98, 106, 97]);
}
