//! The CPU's backend: a vectorised kernel for each operation, on every core, for one member at a time.

mod channels;
mod layer;
mod tape;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::prelude::*;
use sharpbit_model::float::buffer::Buffer;
use sharpbit_model::float::{join_rows, pool};
use sharpbit_model::geometry::Stage;
use sharpbit_model::simd::vectorize;
use sharpbit_runtime::reference::layers::Shape;
use tape::{Recording, Tensor};

use super::backend::{Adam, BETAS, Backend, EPSILON, PERIOD, Roll};

/// The fewest values that are worth handing to another thread.
const PIECE: usize = 1 << 15;

/// It gets a piece's input, output, output gradient and input gradient.
type Backward = fn(&Stage, &[f32], &[f32], &mut [f32], &mut [f32]);

#[derive(Default)]
pub struct Fused(Recording);

impl Fused {
    /// A stage with no weights.
    fn pooled(
        &mut self,
        stage: Stage,
        input: &Tensor,
        forward: fn(&Stage, &[f32]) -> Vec<f32>,
        backward: Backward,
    ) -> Tensor {
        let x = input.values.clone();
        let [x_piece, y_piece] = layer::piece(&stage, x.len());
        let mut y = Buffer::used(x.len() / stage.input.values() * stage.shape.values());
        y.par_chunks_mut(y_piece)
            .zip(x.par_chunks(x_piece))
            .for_each(|(y, x)| y.copy_from_slice(&forward(&stage, x)));
        let y = Arc::new(y);
        self.0.record([input], y.clone(), move |mut dy, [dx]| {
            let ((dx, add), values) = (dx.open(), x.par_chunks(x_piece).zip(y.par_chunks(y_piece)));
            dx.par_chunks_mut(x_piece).zip(dy.par_chunks_mut(y_piece)).zip(values).for_each(
                |((dx, dy), (x, y))| {
                    if !add {
                        dx.fill(0.0);
                    }
                    backward(&stage, x, y, dy, dx);
                },
            );
        })
    }
}

impl Backend for Fused {
    type Tensor = Tensor;
    type Moments = [Buffer; 2];
    const KEPT_VALUES: usize = 0;
    const VALUES_AHEAD: usize = 1 << 17;

    fn constant(&self, values: &[f32]) -> Tensor {
        Buffer::of(values).into()
    }

    fn variable(&self, values: &[f32]) -> Tensor {
        self.0.variable(Buffer::of(values).into())
    }

    fn values(&self, tensor: &Tensor) -> Vec<f32> {
        tensor.values.to_vec()
    }

    fn rows(&mut self, all: &Tensor, width: usize, rows: &[usize]) -> Tensor {
        self.constant(
            &Vec::from_iter(rows.iter().map(|row| &all.values[row * width..][..width])).concat(),
        )
    }

    fn resampled(&mut self, x: &Tensor, shape: Shape, [rows, cols]: &[Vec<usize>; 2]) -> Tensor {
        let (mut y, line) = (Buffer::used(x.values.len()), shape.width * shape.channels);
        let picks = rows.par_chunks(shape.height).zip(cols.par_chunks(shape.width));
        let inputs = y.par_chunks_mut(shape.values()).zip(x.values.par_chunks(shape.values()));
        inputs.zip(picks).with_min_len(PIECE.div_ceil(shape.values())).for_each(
            |((y, x), (rows, cols))| {
                let within = Vec::from_iter(
                    cols.iter().flat_map(|col| col * shape.channels..(col + 1) * shape.channels),
                );
                for (y, row) in y.chunks_mut(line).zip(rows) {
                    y.iter_mut().zip(&within).for_each(|(y, index)| *y = x[row * line + index]);
                }
            },
        );
        y.into()
    }

    fn times(&mut self, x: &Tensor, Roll { table, start, .. }: Roll<Tensor>) -> Tensor {
        let table = table.values.clone();
        let multiply = move |mut x: Buffer| {
            x.par_chunks_mut(PERIOD)
                .for_each(|x| combine(x, &table[start..], |x, factor| x * factor));
            x
        };
        self.0.record([x], multiply((*x.values).clone()), move |dy, [dx]| dx.add(multiply(dy)))
    }

    fn plus(&mut self, x: &Tensor, Roll { table, start, .. }: Roll<Tensor>) -> Tensor {
        let (mut y, terms) = ((*x.values).clone(), &table.values[start..]);
        y.par_chunks_mut(PERIOD).for_each(|y| channels::add(y, terms));
        y.into()
    }

    fn layer(
        &mut self,
        stage: &Stage,
        x: &Tensor,
        [weights, bias]: [&Tensor; 2],
        gain: Option<&Tensor>,
        sparsity: f32,
    ) -> (Tensor, Option<[Tensor; 2]>) {
        layer::record(&mut self.0, stage, [x, weights, bias], gain, sparsity)
    }

    fn max(&mut self, stage: &Stage, x: &Tensor) -> Tensor {
        self.pooled(*stage, x, pool::max, pool::max_backward)
    }

    fn average(&mut self, stage: &Stage, x: &Tensor) -> Tensor {
        self.pooled(
            *stage,
            x,
            |stage, x| pool::average(stage.input, x),
            |stage, _, _, dy, dx| pool::average_backward(stage.input, dy, dx),
        )
    }

    fn products(&mut self, stage: &Stage, x: &Tensor) -> Tensor {
        self.pooled(
            *stage,
            x,
            |stage, x| pool::products(stage.input.channels, x),
            |stage, x, _, dy, dx| pool::products_backward(stage.input.channels, x, dy, dx),
        )
    }

    fn add_relu(&mut self, a: &Tensor, b: &Tensor) -> Tensor {
        let y = Arc::new(zipped(&a.values, &b.values, |a, b| (a + b).max(0.0)));
        self.0.record([a, b], y.clone(), move |mut dy, [da, db]| {
            let mut again = Buffer::used(dy.len());
            again
                .par_chunks_mut(PIECE)
                .zip(dy.par_chunks_mut(PIECE))
                .zip(y.par_chunks(PIECE))
                .for_each(|((again, dy), y)| {
                    combine(dy, y, |dy, y| if y > 0.0 { dy } else { 0.0 });
                    again.copy_from_slice(dy);
                });
            da.add(dy);
            db.add(again);
        })
    }

    fn joined(&mut self, widths: [usize; 2], left: &Tensor, right: &Tensor) -> Tensor {
        let y = Buffer::of(&join_rows(widths, &left.values, &right.values));
        self.0.record([left, right], y, move |dy, [d_left, d_right]| {
            let (left, right): (Vec<_>, Vec<_>) =
                dy.chunks(widths[0] + widths[1]).map(|row| row.split_at(widths[0])).unzip();
            d_left.add(Buffer::of(&left.concat()));
            d_right.add(Buffer::of(&right.concat()));
        })
    }

    fn rounded_weights(&mut self, weights: &Tensor, channels: usize) -> Tensor {
        let (mut y, mut steps) = ((*weights.values).clone(), vec![f32::MIN_POSITIVE; channels]);
        y.chunks(channels).for_each(|row| {
            combine(&mut steps, row, |step, weight| step.max(weight.abs() / 127.0))
        });
        y.chunks_mut(channels).for_each(|row| {
            combine(row, &steps, |weight, step| (weight / step).round_ties_even() * step)
        });
        self.0.record([weights], y, |dy, [dx]| dx.add(dy))
    }

    fn rounded(&mut self, input: &Tensor, [low, high]: [f32; 2], step: f32) -> Tensor {
        let x = input.values.clone();
        let y = zipped(&x, &x, |x, _| (x.max(low).min(high) / step).round_ties_even() * step);
        self.0.record([input], y, move |dy, [dx]| {
            dx.add(zipped(&dy, &x, |dy, x| if low <= x && x <= high { dy } else { 0.0 }))
        })
    }

    fn backward(&mut self, logits: Tensor, gradient: &[f32]) {
        self.0.backward(logits, Buffer::of(gradient));
    }

    fn update(&mut self, variable: &mut Tensor, [first, second]: &mut [Buffer; 2], adam: Adam) {
        let (gradient, values) =
            (self.0.take_gradient(variable), Arc::make_mut(&mut variable.values));
        let moments = first.par_chunks_mut(2 * PIECE).zip(second.par_chunks_mut(2 * PIECE));
        let pieces =
            values.par_chunks_mut(2 * PIECE).zip(gradient.par_chunks(2 * PIECE)).zip(moments);
        pieces.for_each(|((values, gradient), (first, second))| {
            adam_step(adam, values, gradient, first, second)
        });
    }

    fn moments(&self, _: &Tensor, values: &[Vec<f32>; 2]) -> [Buffer; 2] {
        values.each_ref().map(|values| Buffer::of(values))
    }

    fn saved_moments(&self, _: &Tensor, moments: &[Buffer; 2]) -> [Vec<f32>; 2] {
        moments.each_ref().map(|values| values.to_vec())
    }
}

fn combine<F: Fn(f32, f32) -> f32>(values: &mut [f32], others: &[f32], with: F) {
    vectorize! {
        values.iter_mut().zip(others).for_each(|(value, &other)| *value = with(*value, other));
    }
}

fn zipped<F: Fn(f32, f32) -> f32 + Sync + Copy>(a: &[f32], b: &[f32], with: F) -> Buffer {
    fn piece<F: Fn(f32, f32) -> f32>(y: &mut [f32], a: &[f32], b: &[f32], with: F) {
        vectorize! {
            y.iter_mut().zip(a.iter().zip(b)).for_each(|(y, (&a, &b))| *y = with(a, b));
        }
    }
    let mut y = Buffer::used(a.len());
    y.par_chunks_mut(PIECE)
        .zip(a.par_chunks(PIECE).zip(b.par_chunks(PIECE)))
        .for_each(|(y, (a, b))| piece(y, a, b, with));
    y
}

fn adam_step(
    adam: Adam,
    values: &mut [f32],
    gradient: &[f32],
    first: &mut [f32],
    second: &mut [f32],
) {
    vectorize! {
        // A unit that is never on has moments that decay to denormal numbers, which are slow.
        let flushed = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
        let ([b1, b2], [c1, c2]) =
            (BETAS.map(|beta| beta as f32), BETAS.map(|beta| 1.0 / (1.0 - beta.powi(adam.step))));
        let (rate, kept, c2) =
            ((adam.rate * c1) as f32, (1.0 - adam.rate * adam.decay) as f32, c2 as f32);
        for ((value, slope), (first, second)) in
            values.iter_mut().zip(gradient).zip(first.iter_mut().zip(second))
        {
            *first = flushed(b1 * *first + (1.0 - b1) * slope);
            *second = flushed(b2 * *second + (1.0 - b2) * slope * slope);
            *value = kept * *value - rate * *first / ((c2 * *second).sqrt() + EPSILON as f32);
        }
    }
}
