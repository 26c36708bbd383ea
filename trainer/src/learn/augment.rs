//! Random changes to inputs and activations, so that a network cannot learn its rows by heart.
//!
//! Each step takes its random values from another place in tables that stay on the device. So it draws
//! only a few numbers, and every device gets the same ones. So does every member.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::reference::layers::Shape;

use super::backend::{Backend, PERIOD, Roll};
use crate::config::Training;

pub struct Augmenter<B: Backend> {
    dropout: Option<B::Tensor>,
    input_dropout: Option<B::Tensor>,
    noise: Option<B::Tensor>,
    shift: usize,
    flip: bool,
    seed: u64,
    rng: ChaCha8Rng,
}

impl<B: Backend> Augmenter<B> {
    pub fn new(backend: &B, training: &Training, seed: u64) -> Self {
        let mut rng = stream(seed, Purpose::Noise, u64::MAX);
        let mut table = |amount: f64, value: fn(f32, f32) -> f32| {
            let values = (0..2 * PERIOD).map(|_| value(amount as f32, rng.random()));
            (amount > 0.0).then(|| backend.constant(&Vec::from_iter(values)))
        };
        let factor = |chance: f32, uniform: f32| f32::from(uniform >= chance) / (1.0 - chance);
        Self {
            dropout: table(training.dropout, factor),
            input_dropout: table(training.input_dropout, factor),
            noise: table(training.noise, |deviation, uniform| {
                (uniform - 0.5) * deviation * 12f32.sqrt()
            }),
            shift: training.shift,
            flip: training.flip,
            seed,
            rng,
        }
    }

    /// So that a run which resumes here has the same numbers.
    pub fn start_epoch(&mut self, epoch: usize) {
        self.rng = stream(self.seed, Purpose::Noise, epoch as u64);
    }

    /// Turns some units off. Each member has `len` of them.
    pub fn drop_out(&mut self, backend: &mut B, x: B::Tensor, len: usize) -> B::Tensor {
        roll(&self.dropout, len, &mut self.rng).map(|roll| backend.times(&x, roll)).unwrap_or(x)
    }

    /// Changes a batch of inputs of this shape for each member.
    pub fn augment(
        &mut self,
        backend: &mut B,
        mut x: B::Tensor,
        shape: Shape,
        [members, samples]: [usize; 2],
    ) -> B::Tensor {
        if self.shift > 0 || self.flip {
            // Each input moves along each axis, with its edges drawn out.
            let most = self.shift.min(shape.height.max(shape.width));
            let mut picks = [shape.height, shape.width].map(|len| {
                let moves = (0..samples).map(|_| self.rng.random_range(0..=2 * most));
                Vec::from_iter(moves.flat_map(|by| {
                    (0..len).map(move |index| (index + by).saturating_sub(most).min(len - 1))
                }))
            });
            for columns in picks[1].chunks_mut(shape.width) {
                if self.flip && self.rng.random() {
                    columns.reverse();
                }
            }
            x = backend.resampled(&x, shape, &picks.map(|picks| picks.repeat(members)));
        }
        let len = samples * shape.values();
        x = roll(&self.input_dropout, len, &mut self.rng)
            .map(|roll| backend.times(&x, roll))
            .unwrap_or(x);
        roll(&self.noise, len, &mut self.rng).map(|roll| backend.plus(&x, roll)).unwrap_or(x)
    }
}

fn roll<'a, T>(table: &'a Option<T>, len: usize, rng: &mut ChaCha8Rng) -> Option<Roll<'a, T>> {
    table.as_ref().map(|table| Roll { table, start: rng.random_range(0..PERIOD), len })
}
