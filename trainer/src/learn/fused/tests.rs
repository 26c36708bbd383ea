//! Each vectorised pass against its formula, at each vector width.

use sharpbit_model::float::buffer::Buffer;
use sharpbit_model::simd::testing::{check_each_width, random_integers, random_len};

use super::channels::{
    Affine, {self},
};
use super::{Adam, BETAS, EPSILON, PIECE, adam_step, combine, zipped};

#[test]
fn channel_passes_match_their_formulas() {
    const PENALTY: f32 = 0.5;
    check_each_width(60, |rng| {
        let (len, period) = (random_len(rng, 400), 1 + random_len(rng, 70));
        let [z, dy] = [(); 2].map(|()| random_integers(rng, len));
        let [scale, mean, bias, offset, slope] = [(); 5].map(|()| random_integers(rng, period));
        let distance = |i: usize| z[i] - mean[i % period];
        let activation = |i: usize| (scale[i % period] * distance(i) + bias[i % period]).max(0.0);
        let gradient = |i: usize| if activation(i) > 0.0 { dy[i] + PENALTY } else { 0.0 };
        let sum_by_channel = |term: &dyn Fn(usize) -> f32| {
            Vec::from_fn(period, |channel| (channel..len).step_by(period).map(term).sum::<f32>())
        };
        let affine = Affine {
            scale: Buffer::of(&scale),
            mean: Buffer::of(&mean),
            bias: Buffer::of(&bias),
            floor: 0.0,
        };

        let [mut sums, mut squares] = [(); 2].map(|()| vec![0.0; period]);
        channels::moments(&z, &mean, &mut sums, &mut squares);
        assert_eq!(sums, sum_by_channel(&distance));
        assert_eq!(squares, sum_by_channel(&|i| distance(i).powi(2)));

        let [mut sums, mut centred_sums] = [(); 2].map(|()| vec![0.0; period]);
        channels::sum_gradients(&affine, PENALTY, &z, &dy, &mut sums, &mut centred_sums);
        assert_eq!(sums, sum_by_channel(&gradient));
        assert_eq!(centred_sums, sum_by_channel(&|i| gradient(i) * distance(i)));

        let mut output = vec![0.25; len];
        channels::activate(&affine, &z, &mut output);
        assert_eq!(output, Vec::from_fn(len, activation));
        channels::through(&affine, PENALTY, [&offset, &slope], &z, &dy, &mut output);
        let expected_dz = |i: usize| {
            scale[i % period] * (gradient(i) - offset[i % period] - slope[i % period] * distance(i))
        };
        assert_eq!(output, Vec::from_fn(len, expected_dz));
    });
}

#[test]
fn elementwise_passes_match_their_formulas() {
    check_each_width(30, |rng| {
        let len = random_len(rng, 3 * PIECE);
        let [a, b] = [(); 2].map(|()| random_integers(rng, len));
        let function = |a: f32, b: f32| (a / 4.0).round_ties_even().max(b);
        let expected = Vec::from_fn(len, |i| function(a[i], b[i]));
        assert_eq!(*zipped(&a, &b, function), expected);
        let [mut combined, mut sums] = [a.clone(), a.clone()];
        combine(&mut combined, &b, function);
        assert_eq!(combined, expected);
        channels::add(&mut sums, &b);
        assert_eq!(sums, Vec::from_fn(len, |i| a[i] + b[i]));
    });
}

#[test]
fn adam_step_matches_adamw_in_double_precision() {
    check_each_width(30, |rng| {
        let (len, step) = (random_len(rng, 100), 1 + random_len(rng, 50) as i32);
        let [mut values, gradient, mut first, mut second] =
            [(); 4].map(|()| random_integers(rng, len));
        second.iter_mut().for_each(|moment| *moment = 1.0 + moment.abs());
        let (adam, [beta1, beta2]) = (Adam { step, rate: 0.01, decay: 0.1 }, BETAS);
        let expected = Vec::from_fn(len, |i| {
            let [value, gradient, m, v] =
                [values[i], gradient[i], first[i], second[i]].map(f64::from);
            let m = beta1 * m + (1.0 - beta1) * gradient;
            let v = beta2 * v + (1.0 - beta2) * gradient * gradient;
            let update =
                m / (1.0 - beta1.powi(step)) / ((v / (1.0 - beta2.powi(step))).sqrt() + EPSILON);
            [value - adam.rate * (update + adam.decay * value), m, v]
        });
        adam_step(adam, &mut values, &gradient, &mut first, &mut second);
        for (i, expected) in expected.into_iter().enumerate() {
            for (actual, expected) in [values[i], first[i], second[i]].into_iter().zip(expected) {
                assert!((f64::from(actual) - expected).abs() < 1e-4, "{actual} against {expected}");
            }
        }
    });
}
