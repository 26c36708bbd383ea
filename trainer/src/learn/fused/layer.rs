//! One operation for a whole layer: weights, then batch norm or a bias, then ReLU.
//!
//! A batch is cut into pieces by its shape alone, and their sums are added in order. So the number
//! of threads does not change the result.

use std::sync::Arc;

use rayon::prelude::*;
use sharpbit_model::float::add_bias;
use sharpbit_model::float::buffer::{Buffer, LINE};
use sharpbit_model::float::weighted::{Inflow, Weighted};
use sharpbit_model::geometry::Stage;
use sharpbit_model::network::VARIANCE_FLOOR;

use super::channels::{
    Affine, repeated, {self},
};
use super::tape::{Gradient, Recording, Tensor};

/// About the least work that is worth handing to another thread, in multiply-adds.
const PIECE_WORK: usize = 1 << 20;
/// What the passes over a value cost, likewise.
const VALUE_WORK: usize = 32;
/// With fewer, a piece spends its time on its own copy of the weights' gradient.
const PIECE_PIXELS: usize = 32;
const MAX_PIECES: usize = 16;

/// How many values of a stage's input and of its output a piece has.
pub fn piece(stage: &Stage, inputs: usize) -> [usize; 2] {
    let work = stage.macs() + VALUE_WORK * stage.input.values().max(stage.shape.values());
    let least =
        (PIECE_WORK / work).max(PIECE_PIXELS / stage.input.pixels().min(stage.shape.pixels()));
    let samples =
        (inputs / stage.input.values()).div_ceil(MAX_PIECES).max(least.next_power_of_two());
    [stage.input, stage.shape].map(|shape| samples * shape.values())
}

/// What the backward pass needs.
struct Layer {
    stage: Stage,
    weighted: Weighted,
    x: Arc<Buffer>,
    weights: Arc<Buffer>,
    /// Without batch norm, this is the output.
    z: Arc<Buffer>,
    affine: Affine,
    /// With batch norm, one over each channel's deviation.
    precisions: Vec<f32>,
    penalty: f32,
}

pub fn record(
    recording: &mut Recording,
    stage: &Stage,
    [x, weights, bias]: [&Tensor; 3],
    gain: Option<&Tensor>,
    sparsity: f32,
) -> (Tensor, Option<[Tensor; 2]>) {
    let (weighted, channels, [x_piece, y_piece]) =
        (Weighted::new(stage), stage.shape.channels, piece(stage, x.values.len()));
    let mut z = Buffer::used(x.values.len() / stage.input.values() * stage.shape.values());
    let (of_weights, pieces) =
        (&*weights.values, z.par_chunks_mut(y_piece).zip(x.values.par_chunks(x_piece)));
    let floor = if stage.finish.relu { 0.0 } else { f32::NEG_INFINITY };
    let (shifts, same) =
        (repeated(channels, |channel| bias.values[channel]), |value| repeated(channels, |_| value));

    let (affine, precisions, y, statistics) = if let Some(gain) = gain {
        let parts: Vec<Moments> =
            pieces.map(|(z, x)| Moments::of(&weighted, x, of_weights, z, channels)).collect();
        let (mean, variance): (Vec<f32>, Vec<f32>) =
            (0..channels).map(|channel| Moments::pooled(&parts, channel)).unzip();
        let precisions: Vec<f32> =
            variance.iter().map(|variance| (variance + VARIANCE_FLOOR).sqrt().recip()).collect();
        let scale = repeated(channels, |channel| gain.values[channel] * precisions[channel]);
        let affine = Affine {
            scale,
            mean: repeated(channels, |channel| mean[channel]),
            bias: shifts,
            floor,
        };
        let mut y = Buffer::used(z.len());
        y.par_chunks_mut(y_piece)
            .zip(z.par_chunks(y_piece))
            .for_each(|(y, z)| channels::activate(&affine, z, y));
        (
            affine,
            precisions,
            Some(Arc::new(y)),
            Some([mean, variance].map(|values| Buffer::of(&values).into())),
        )
    } else {
        pieces
            .for_each(|(z, x)| weighted.forward(x, of_weights, z, |z| add_bias(z, &shifts, floor)));
        (
            Affine { scale: same(1.0), mean: same(0.0), bias: same(0.0), floor },
            Vec::new(),
            None,
            None,
        )
    };

    let (z, nothing) = (Arc::new(z), Buffer::used(0).into());
    let (y, penalty) = (y.unwrap_or(z.clone()), sparsity / z.len() as f32);
    let layer = Layer {
        stage: *stage,
        weighted,
        x: x.values.clone(),
        weights: weights.values.clone(),
        z,
        affine,
        precisions,
        penalty,
    };
    let inputs = [x, weights, bias, gain.unwrap_or(&nothing)];
    (recording.record(inputs, y, move |dy, gradients| layer.backward(&dy, gradients)), statistics)
}

/// Of one piece: its pixels, and each channel's mean and sum of squares about that.
struct Moments(f64, Vec<[f64; 2]>);

impl Moments {
    /// Also writes `z`. Sums about the first pixel keep their precision where the mean is far from zero.
    fn of(
        weighted: &Weighted,
        x: &[f32],
        weights: &Buffer,
        z: &mut [f32],
        channels: usize,
    ) -> Self {
        let ([mut plain, mut squares], mut origin) =
            ([(); 2].map(|()| Buffer::zeros(channels::run(channels))), None);
        weighted.forward(x, weights, z, |z| {
            let origin = origin.get_or_insert_with(|| repeated(channels, |channel| z[channel]));
            channels::moments(z, origin, &mut plain, &mut squares);
        });
        let pixels = (z.len() / channels) as f64;
        let of_channel = |channel: usize| {
            let [plain, squares] =
                [&plain, &squares].map(|sums| channels::total(sums, channels, channel));
            [f64::from(z[channel]) + plain / pixels, squares - plain * plain / pixels]
        };
        Self(pixels, (0..channels).map(of_channel).collect())
    }

    /// A channel's mean and variance over all pieces.
    fn pooled(parts: &[Self], channel: usize) -> (f32, f32) {
        let each = || parts.iter().map(|part| (part.0, part.1[channel]));
        let pixels = parts.iter().map(|part| part.0).sum::<f64>();
        let mean = each().map(|(pixels, [mean, _])| pixels * mean).sum::<f64>() / pixels;
        let squares: f64 = each()
            .map(|(pixels, [part_mean, squares])| squares + pixels * (part_mean - mean).powi(2))
            .sum();
        (mean as f32, (squares / pixels).max(0.0) as f32)
    }
}

impl Layer {
    fn backward(&self, dy: &[f32], [dx, d_weights, d_bias, d_gain]: &mut [Gradient; 4]) {
        let (Self { affine, z, precisions, penalty, .. }, channels) =
            (self, self.stage.shape.channels);
        let ([x_piece, y_piece], run) = (piece(&self.stage, self.x.len()), channels::run(channels));
        let pieces = z.len().div_ceil(y_piece);

        let mut sums = Buffer::zeros(pieces * 2 * run);
        sums.par_chunks_mut(2 * run)
            .zip(dy.par_chunks(y_piece).zip(z.par_chunks(y_piece)))
            .for_each(|(sums, (dy, z))| {
                let (plain, centred) = sums.split_at_mut(run);
                channels::sum_gradients(affine, *penalty, z, dy, plain, centred);
            });
        let sums = in_order(&sums, 2 * run, 2 * run);
        let [plain, centred] = [&sums[..run], &sums[run..]].map(|sums| {
            repeated(channels, |channel| channels::total(sums, channels, channel) as f32)
        });
        d_bias.add(Buffer::of(&plain[..channels]));
        d_gain.add(Buffer::of(&Vec::from_iter(
            centred.iter().zip(precisions).map(|(sum, precision)| sum * precision),
        )));
        let share = channels as f32 / z.len() as f32;
        let offsets = repeated(channels, |channel| {
            precisions.get(channel).map_or(0.0, |_| plain[channel] * share)
        });
        let slopes = repeated(channels, |channel| {
            precisions
                .get(channel)
                .map_or(0.0, |precision| centred[channel] * precision.powi(2) * share)
        });

        let reversed = dx.is_wanted.then(|| self.weighted.reversed(&self.weights));
        let mut inflows: Vec<Option<Inflow>> = Vec::new();
        if let Some(reversed) = &reversed {
            let (gradient, add) = dx.open();
            inflows.extend(
                gradient
                    .chunks_mut(x_piece)
                    .map(|gradient| Some(Inflow { reversed, gradient, add })),
            );
        }
        inflows.resize_with(pieces, || None);
        let (len, stride) = (self.weights.len(), self.weights.len().next_multiple_of(LINE));
        let mut partials = Buffer::used(pieces * stride);
        let parts =
            self.x.par_chunks(x_piece).zip(dy.par_chunks(y_piece).zip(z.par_chunks(y_piece)));
        partials.par_chunks_mut(stride).zip(inflows).zip(parts).for_each(
            |((dw, inflow), (x, (dy, z)))| {
                let slope = |range: std::ops::Range<usize>, dz: &mut [f32]| {
                    channels::through(
                        affine,
                        *penalty,
                        [&offsets, &slopes],
                        &z[range.clone()],
                        &dy[range],
                        dz,
                    );
                };
                self.weighted.backward(x, slope, inflow, dw);
            },
        );
        d_weights.add(in_order(&partials, stride, len));
    }
}

/// The sum of the first `len` values of every `stride`.
fn in_order(parts: &[f32], stride: usize, len: usize) -> Buffer {
    const BLOCK: usize = 4096;
    let mut sum = Buffer::used(len);
    let least = (PIECE_WORK / 8 / BLOCK * stride / parts.len()).max(1);
    sum.par_chunks_mut(BLOCK).with_min_len(least).enumerate().for_each(|(block, sum)| {
        let parts = &parts[block * BLOCK..];
        sum.copy_from_slice(&parts[..sum.len()]);
        parts.chunks(stride).skip(1).for_each(|part| channels::add(sum, part));
    });
    sum
}
