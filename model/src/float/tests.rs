//! Each vectorised layer against its formula, at each vector width.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit_runtime::reference::layers::{Shape, Window};

use super::buffer::{Buffer, LINE};
use super::product::{Product, steps, transpose};
use super::weighted::{Inflow, Weighted};
use super::{add_bias, pool};
use crate::geometry::{Stage, whole};
use crate::simd::testing::{check_each_width, random_integers, random_len};

#[test]
fn product_matches_its_formula() {
    check_each_width(300, |rng| {
        let (width, depthwise, add) = (1 + random_len(rng, 150), rng.random(), rng.random());
        let [rows, depth] = [20, 500]
            .map(|limit| Vec::from_fn(random_len(rng, limit), |_| rng.random_range(0..100usize)));
        // `a` is as short as the product permits, so that a memory checker sees any read past it.
        let last_offset = rows.iter().max().zip(depth.iter().max()).map(|(row, tap)| row + tap);
        let a_len = last_offset.map_or(0, |last| last + if depthwise { width + LINE } else { 1 });
        let [a, b, initial] = [a_len, depth.len() * width, rows.len() * (width + 1)]
            .map(|len| random_integers(rng, len));
        let (mut expected, output_offsets) = (initial.clone(), steps(rows.len(), width + 1));
        for (row, start) in rows.iter().zip(&output_offsets) {
            for c in 0..width {
                let term =
                    |(k, offset)| a[row + offset + usize::from(depthwise) * c] * b[k * width + c];
                expected[start + c] = f32::from(add) * initial[start + c]
                    + depth.iter().enumerate().map(term).sum::<f32>();
            }
        }
        let mut actual = initial;
        Product { a: &a, rows: &rows, depth: &depth, b: &Buffer::of(&b), width, depthwise }.run(
            &mut actual,
            &output_offsets,
            add,
        );
        assert_eq!(actual, expected);
    });
}

#[test]
fn transpose_swaps_rows_and_columns() {
    check_each_width(30, |rng| {
        let [height, width] = [40, 40].map(|limit| 1 + random_len(rng, limit));
        let (matrix, mut actual) =
            (random_integers(rng, height * width), vec![0.5; height * width]);
        transpose(&matrix, width, &mut actual);
        let expected = Vec::from_fn(matrix.len(), |i| matrix[i % height * width + i / height]);
        assert_eq!(actual, expected);
    });
}

fn random_shape(rng: &mut ChaCha8Rng) -> Shape {
    let [height, width, channels] = [7, 6, 70].map(|limit| 1 + random_len(rng, limit));
    Shape { height, width, channels }
}

/// A stride may exceed the kernel, which leaves some input pixels with no tap.
fn random_weighted_stage(rng: &mut ChaCha8Rng) -> (Stage, Window) {
    let input = random_shape(rng);
    let [size, stride] = [(); 2].map(|()| [(); 2].map(|()| rng.random_range(1..=3usize)));
    let window = Window { size, stride, before: size.map(|side| rng.random_range(0..side)) };
    let shape = Shape {
        height: input.height.div_ceil(stride[0]),
        width: input.width.div_ceil(stride[1]),
        channels: 1 + random_len(rng, 70),
    };
    let stage = match rng.random_range(0..4) {
        0 => Stage::new(input, Shape::flat(shape.channels), None).with_weights(false),
        1 => Stage::new(input, Shape { channels: input.channels, ..shape }, Some(window))
            .with_weights(true),
        _ => Stage::new(input, shape, Some(window)).with_weights(false),
    };
    (stage, stage.window.unwrap_or(whole(input)))
}

/// Returns the indices into the input, the weights and the output of each multiply-add of one sample.
fn list_terms(stage: &Stage, window: Window) -> Vec<[usize; 3]> {
    let (Stage { input, shape, .. }, mut terms) = (*stage, Vec::new());
    for pixel in 0..shape.pixels() {
        let sources = window.sources(input, pixel / shape.width, pixel % shape.width);
        for (tap, source) in sources.enumerate().filter_map(|(tap, source)| Some((tap, source?))) {
            for channel in 0..shape.channels {
                let output = pixel * shape.channels + channel;
                if stage.is_depthwise {
                    let weight = tap * shape.channels + channel;
                    terms.push([source * input.channels + channel, weight, output]);
                    continue;
                }
                terms.extend((0..input.channels).map(|k| {
                    let weight = (tap * input.channels + k) * shape.channels + channel;
                    [source * input.channels + k, weight, output]
                }));
            }
        }
    }
    terms
}

#[test]
fn weighted_layers_and_their_gradients_match_plain_loops() {
    check_each_width(150, |rng| {
        let ((stage, window), sample_count, add) =
            (random_weighted_stage(rng), 1 + random_len(rng, 12), rng.random());
        let [input_len, output_len] = [stage.input, stage.shape].map(Shape::values);
        let [x, mut dx, dy, weights] = [
            sample_count * input_len,
            sample_count * input_len,
            sample_count * output_len,
            stage.weights(),
        ]
        .map(|len| random_integers(rng, len));
        let mut expected_dx = Vec::from_iter(dx.iter().map(|value| f32::from(add) * value));
        let (mut expected_y, mut expected_dw) = (vec![0.0; dy.len()], vec![0.0; weights.len()]);
        for [input, weight, output] in list_terms(&stage, window) {
            for sample in 0..sample_count {
                let (input, output) = (sample * input_len + input, sample * output_len + output);
                expected_y[output] += x[input] * weights[weight];
                expected_dx[input] += dy[output] * weights[weight];
                expected_dw[weight] += dy[output] * x[input];
            }
        }

        let (layer, mut dw) = (Weighted::new(&stage), vec![0.5; weights.len()]);
        assert_eq!(layer.apply(&x, &weights), expected_y, "{stage:?}");
        assert!(layer.apply(&[], &weights).is_empty());
        let inflow = Inflow { reversed: &layer.reversed(&weights), gradient: &mut dx, add };
        layer.backward(&x, |range, out| out.copy_from_slice(&dy[range]), Some(inflow), &mut dw);
        assert_eq!((dx, dw), (expected_dx, expected_dw), "{stage:?}");
    });
}

#[test]
fn max_pooling_gives_the_gradient_to_the_first_maximum() {
    check_each_width(60, |rng| {
        let (input, sample_count) = (random_shape(rng), random_len(rng, 4));
        let size = [input.height, input.width].map(|side| rng.random_range(1..=side));
        let stride = [(); 2].map(|()| rng.random_range(1..=3usize));
        let window = Window { size, stride, before: [0, 0] };
        let (height, width) =
            ((input.height - size[0]) / stride[0] + 1, (input.width - size[1]) / stride[1] + 1);
        let shape = Shape { height, width, ..input };
        let stage = Stage::new(input, shape, Some(window));
        let [x, mut dx, mut dy] =
            [input, input, shape].map(|shape| random_integers(rng, sample_count * shape.values()));
        let mut expected_dx = dx.clone();
        let expected_y = Vec::from_fn(dy.len(), |index| {
            let (sample, pixel) = (index / shape.values(), index % shape.values() / shape.channels);
            let first_maximum = window
                .sources(input, pixel / width, pixel % width)
                .flatten()
                .map(|source| {
                    sample * input.values() + source * input.channels + index % input.channels
                })
                .reduce(|best, next| if x[next] > x[best] { next } else { best })
                .unwrap();
            expected_dx[first_maximum] += dy[index];
            x[first_maximum]
        });
        assert_eq!(pool::max(&stage, &x), expected_y);
        pool::max_backward(&stage, &x, &expected_y, &mut dy, &mut dx);
        assert_eq!(dx, expected_dx);
    });
}

#[test]
fn average_pooling_matches_its_formula() {
    check_each_width(40, |rng| {
        let (input, sample_count) = (random_shape(rng), random_len(rng, 4));
        let [x, dy] =
            [input.values(), input.channels].map(|len| random_integers(rng, sample_count * len));
        let (mut expected_y, mut dx) = (vec![0.0; dy.len()], vec![0.0; x.len()]);
        pool::average_backward(input, &dy, &mut dx);
        for (index, value) in x.iter().enumerate() {
            let output = index / input.values() * input.channels + index % input.channels;
            expected_y[output] += value / input.pixels() as f32;
            assert!((dx[index] - dy[output] / input.pixels() as f32).abs() < 1e-5);
        }
        let y = pool::average(input, &x);
        assert_eq!(y.len(), expected_y.len());
        assert!(
            y.iter().zip(expected_y).all(|(actual, expected)| (actual - expected).abs() < 1e-4)
        );
    });
}

#[test]
fn pairwise_products_match_their_formula() {
    check_each_width(40, |rng| {
        let (feature_count, sample_count) = (2 + random_len(rng, 40), random_len(rng, 4));
        let [x, mut dx] = [(); 2].map(|()| random_integers(rng, sample_count * feature_count));
        let pairs =
            Vec::from_iter((0..x.len()).flat_map(|i| {
                (i + 1..(i + 1).next_multiple_of(feature_count)).map(move |j| (i, j))
            }));
        let (dy, mut expected_dx) = (random_integers(rng, pairs.len()), dx.clone());
        for (&(i, j), dy) in pairs.iter().zip(&dy) {
            expected_dx[i] += dy * x[j];
            expected_dx[j] += dy * x[i];
        }
        let expected_y = Vec::from_iter(pairs.iter().map(|&(i, j)| x[i] * x[j]));
        assert_eq!(pool::products(feature_count, &x), expected_y);
        pool::products_backward(feature_count, &x, &dy, &mut dx);
        assert_eq!(dx, expected_dx);
    });
}

#[test]
fn add_bias_repeats_the_bias() {
    check_each_width(40, |rng| {
        let (len, bias_len) = (random_len(rng, 300), 1 + random_len(rng, 70));
        let [mut values, bias] = [len, bias_len].map(|len| random_integers(rng, len));
        let expected = Vec::from_fn(len, |i| (values[i] + bias[i % bias_len]).max(-2.0));
        add_bias(&mut values, &bias, -2.0);
        assert_eq!(values, expected);
    });
}
