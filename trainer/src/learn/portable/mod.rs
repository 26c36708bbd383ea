//! The backend for CUDA, made of dfdx's own operations. Several members go through each of them together.
//!
//! Nothing here reads from the device but [`Backend::values`] and the saving of moments.

mod ops;

use dfdx::prelude::{AdamConfig, Device, Gradients, WeightDecay};
use ops::{Flat, Op, Ops, Tensor};
use sharpbit_model::geometry::Stage;
use sharpbit_model::network::{Graph, VARIANCE_FLOOR};
use sharpbit_runtime::reference::layers::{Shape, Window};

use super::backend::{Adam, BETAS, Backend, EPSILON, PERIOD, Roll};

/// Members train together until one step's windows and outputs have about this many values.
const TEAM_VALUES: usize = 1 << 26;

pub fn team_size(graphs: &[&Graph], batch: usize) -> usize {
    let values = |stage: &Stage| stage.shape.pixels() * stage.fan_in + 4 * stage.shape.values();
    (TEAM_VALUES
        / batch.saturating_mul(graphs.iter().flat_map(|graph| &graph.stages).map(values).sum()))
    .max(1)
}

pub struct Portable<D: Device<f32>> {
    ops: Ops<D>,
    gradients: Gradients<f32, D>,
}

impl<D: Device<f32>> Portable<D> {
    pub fn new(device: D) -> Self {
        Self { ops: Ops::new(device), gradients: Gradients::leaky() }
    }

    /// Each output pixel's window, by tap and channel.
    fn windows(&self, stage: &Stage, window: Window, x: &Tensor<D>) -> Tensor<D> {
        let (ops, Stage { input, shape, .. }) = (&self.ops, *stage);
        if window.taps() == 1 && input.pixels() == shape.pixels() {
            return x.clone();
        }
        // Padding is read from one more pixel, of zeros.
        let (pixels, channels) = (input.pixels(), input.channels);
        let indices = ops
            .cache_indices(format!("one more than {pixels}"), || (0..pixels).chain([0]).collect());
        let mask = ops.kept(format!("all but the last of {input:?}"), || {
            [vec![1.0; input.values()], vec![0.0; channels]].concat()
        });
        let x = ops.zip(&ops.pick(x, [pixels, channels], &indices), Op::Times, &mask);
        let sources =
            |pixel: usize| window.sources(input, pixel / shape.width, pixel % shape.width);
        let indices = ops.cache_indices(format!("{window:?} on {input:?} for {shape:?}"), || {
            (0..shape.pixels()).flat_map(sources).map(|source| source.unwrap_or(pixels)).collect()
        });
        ops.pick(&x, [pixels + 1, channels], &indices)
    }

    fn rolled(&self, Roll { table, start, len }: Roll<Tensor<D>>) -> Tensor<D> {
        let once = self.ops.slice(table, start..start + len.min(PERIOD));
        if len <= PERIOD {
            return once;
        }
        let indices = self.ops.cache_indices(format!("round to {len}"), || {
            (0..len).map(|index| index % PERIOD).collect()
        });
        self.ops.pick(&once, [PERIOD, 1], &indices)
    }

    /// Gives `values`, with the gradient of `x`.
    fn passing(&self, x: &Tensor<D>, values: &Tensor<D>) -> Tensor<D> {
        self.ops.zip(&self.ops.zip(x, Op::Minus, &x.fixed()), Op::Plus, values)
    }
}

/// Floats of this size have no fraction, so adding it rounds, with ties to even.
fn whole<D: Device<f32>>(x: Flat<D>) -> Flat<D> {
    const LARGE: f32 = (3 << 22) as f32;
    x + LARGE - LARGE
}

/// 1 above zero, and 0 elsewhere.
fn is_positive<D: Device<f32>>(x: Flat<D>) -> Flat<D> {
    (x.clamp(0.0, 1.0) * 1e30).clamp(0.0, 1.0)
}

impl<D: Device<f32>> Backend for Portable<D> {
    type Tensor = Tensor<D>;
    /// dfdx's optimiser takes bare storage, and a gradient is the only one that it lets us fill and read.
    type Moments = [Gradients<f32, D>; 2];
    const KEPT_VALUES: usize = 1 << 28;
    const VALUES_AHEAD: usize = 1 << 24;

    fn constant(&self, values: &[f32]) -> Tensor<D> {
        self.ops.upload(values.to_vec())
    }

    fn variable(&self, values: &[f32]) -> Tensor<D> {
        Tensor { varies: true, ..self.constant(values) }
    }

    fn values(&self, tensor: &Tensor<D>) -> Vec<f32> {
        tensor.plain.as_vec()
    }

    fn rows(&mut self, all: &Tensor<D>, width: usize, rows: &[usize]) -> Tensor<D> {
        self.ops.pick(all, [all.len() / width, width], &self.ops.upload_indices(1, rows.to_vec()))
    }

    fn resampled(&mut self, x: &Tensor<D>, shape: Shape, picks: &[Vec<usize>; 2]) -> Tensor<D> {
        let [rows, cols] =
            picks.clone().map(|indices| self.ops.upload_indices(x.len() / shape.values(), indices));
        let x = self.ops.pick(x, [shape.height, shape.width * shape.channels], &rows);
        self.ops.pick(&x, [shape.width, shape.channels], &cols)
    }

    fn times(&mut self, x: &Tensor<D>, roll: Roll<Tensor<D>>) -> Tensor<D> {
        self.ops.zip(x, Op::Times, &self.rolled(roll))
    }

    fn plus(&mut self, x: &Tensor<D>, roll: Roll<Tensor<D>>) -> Tensor<D> {
        self.ops.zip(x, Op::Plus, &self.rolled(roll))
    }

    fn layer(
        &mut self,
        stage: &Stage,
        x: &Tensor<D>,
        [weights, bias]: [&Tensor<D>; 2],
        gain: Option<&Tensor<D>>,
        sparsity: f32,
    ) -> (Tensor<D>, Option<[Tensor<D>; 2]>) {
        let (ops, channels, sides) =
            (&self.ops, stage.shape.channels, [stage.fan_in, stage.shape.channels]);
        let mut y = match stage.window {
            Some(window) if stage.is_depthwise => ops.sum(
                &ops.across(&self.windows(stage, window, x), Op::Times, weights, stage.weights()),
                sides,
            ),
            Some(window) => ops.product(&self.windows(stage, window, x), weights, sides),
            None => ops.product(x, weights, sides),
        };
        // Those of one member.
        let (values, mut statistics) = (y.len() / bias.len() * channels, None);
        if let Some(gain) = gain {
            let mean = ops.mean(&y, [values / channels, channels]);
            let centred = ops.across(&y, Op::Minus, &mean, channels);
            let variance =
                ops.mean(&ops.map(&centred, Flat::square), [values / channels, channels]);
            let scale = ops.zip(
                gain,
                Op::Over,
                &ops.map(&variance, |variance| (variance + VARIANCE_FLOOR).sqrt()),
            );
            (y, statistics) =
                (ops.across(&centred, Op::Times, &scale, channels), Some([mean, variance]));
        }
        y = ops.across(&y, Op::Plus, bias, channels);
        if stage.finish.relu {
            y = ops.map(&y, Flat::relu);
        }
        if sparsity > 0.0 {
            ops.pull(&y, sparsity / values as f32);
        }
        (y, statistics)
    }

    fn max(&mut self, stage: &Stage, x: &Tensor<D>) -> Tensor<D> {
        let (ops, channels) = (&self.ops, stage.shape.channels);
        let (x, taps) = match stage.window {
            Some(window) => (self.windows(stage, window, x), window.taps()),
            None => (x.clone(), stage.input.pixels()),
        };
        // dfdx's own maximum gives the whole gradient to each value that ties, as over a blank background.
        let lead = |x: &Tensor<D>| {
            let gaps = ops.across(x, Op::Minus, &ops.most(x, [taps, channels]), channels);
            ops.map(&gaps, |gap| -is_positive(-gap) + 1.0)
        };
        let ranks = ops.kept(format!("{taps} ranks of {channels}"), || {
            (0..taps * channels).map(|index| (taps - index / channels) as f32).collect()
        });
        let first = lead(&ops.zip(&lead(&x.fixed()), Op::Times, &ranks));
        ops.sum(&ops.zip(&x, Op::Times, &first), [taps, channels])
    }

    fn average(&mut self, stage: &Stage, x: &Tensor<D>) -> Tensor<D> {
        self.ops.mean(x, [stage.input.pixels(), stage.input.channels])
    }

    fn products(&mut self, stage: &Stage, x: &Tensor<D>) -> Tensor<D> {
        let (ops, features) = (&self.ops, stage.input.channels);
        let pairs = || {
            (0..features).flat_map(|first| (first + 1..features).map(move |second| [first, second]))
        };
        let [first, second] = [0, 1].map(|side| {
            let indices = ops
                .cache_indices(format!("side {side} of the pairs of {features}"), || {
                    pairs().map(|pair| pair[side]).collect()
                });
            ops.pick(x, [features, 1], &indices)
        });
        ops.zip(&first, Op::Times, &second)
    }

    fn add_relu(&mut self, a: &Tensor<D>, b: &Tensor<D>) -> Tensor<D> {
        self.ops.map(&self.ops.zip(a, Op::Plus, b), Flat::relu)
    }

    fn joined(&mut self, widths: [usize; 2], left: &Tensor<D>, right: &Tensor<D>) -> Tensor<D> {
        let (ops, width) = (&self.ops, widths[0] + widths[1]);
        let moved = |x: &Tensor<D>, len: usize, by: usize| {
            let ones = || {
                (0..len * width)
                    .map(|index| f32::from(index / width + by == index % width))
                    .collect()
            };
            ops.product(x, &ops.kept(format!("{len} by {by} in {width}"), ones), [len, width])
        };
        ops.zip(&moved(left, widths[0], 0), Op::Plus, &moved(right, widths[1], widths[0]))
    }

    fn rounded_weights(&mut self, weights: &Tensor<D>, channels: usize) -> Tensor<D> {
        let (ops, values) = (&self.ops, weights.fixed());
        let most = ops.most(&ops.map(&values, Flat::abs), [values.len() / channels, channels]);
        let steps = ops.map(&most, |most| (most / 127.0).clamp(f32::MIN_POSITIVE, f32::MAX));
        self.passing(
            weights,
            &ops.zip(&ops.map(&ops.zip(&values, Op::Over, &steps), whole), Op::Times, &steps),
        )
    }

    fn rounded(&mut self, x: &Tensor<D>, [low, high]: [f32; 2], step: f32) -> Tensor<D> {
        let clipped = self.ops.map(x, |x| x.clamp(low, high));
        self.passing(&clipped, &self.ops.map(&clipped.fixed(), |x| whole(x / step) * step))
    }

    fn backward(&mut self, logits: Tensor<D>, gradient: &[f32]) {
        self.gradients =
            self.ops.gradients(&self.ops.zip(&logits, Op::Times, &self.constant(gradient)));
    }

    fn update(
        &mut self,
        variable: &mut Tensor<D>,
        [first, second]: &mut Self::Moments,
        adam: Adam,
    ) {
        let config = AdamConfig {
            lr: adam.rate,
            betas: BETAS,
            eps: EPSILON,
            weight_decay: Some(WeightDecay::Decoupled(adam.decay)),
        };
        let [gradient, first, second] = [&mut self.gradients, first, second]
            .map(|all| all.get_or_alloc_mut(&variable.plain).expect("the device has memory"));
        config
            .try_update(adam.step, &mut variable.plain, first, second, gradient)
            .expect("the device has memory");
    }

    fn moments(&self, variable: &Tensor<D>, values: &[Vec<f32>; 2]) -> Self::Moments {
        values.each_ref().map(|values| {
            self.ops.gradients(&self.ops.zip(variable, Op::Times, &self.constant(values)))
        })
    }

    fn saved_moments(&self, variable: &Tensor<D>, moments: &Self::Moments) -> [Vec<f32>; 2] {
        moments.each_ref().map(|all| all.get(&variable.plain).as_vec())
    }
}
