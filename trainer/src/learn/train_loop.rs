//! The loop that trains members of one shape together, with a warm-up and a cosine decay.

use std::f64::consts::PI;
use std::ops::Range;
use std::time::{Duration, Instant};

use sharpbit_data::{Rows, Subset};
use sharpbit_model::network::{FloatModel, Folded, Graph, Parameters};
use sharpbit_model::{ErrorKind, Result};

use super::augment::Augmenter;
use super::backend::{Backend, Device};
use super::feed::{
    Batch, Feed, Inputs, {self},
};
use super::fused::Fused;
use super::network::Network;
use super::optimiser::{Optimiser, OptimizerSnapshot};
use super::portable::Portable;
use super::{Progress, TrainingRun, Watcher, cuda};

const WARM_UP: f64 = 0.05;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct TrainLoop<'a> {
    pub training_run: TrainingRun<'a>,
    /// A model that has the input's scaling.
    pub scaled: &'a FloatModel,
    /// The backbone that inputs go through first.
    pub frozen: Option<&'a Folded>,
    pub graph: &'a Graph,
    /// The index of the first member, and each one's data and outputs.
    pub first: usize,
    pub data: &'a [Subset<'a>],
    pub shares: &'a [Range<usize>],
    /// Each has a model for each member.
    pub teachers: &'a [Vec<Folded>],
    /// How much of each target comes from them.
    pub taught: f32,
    /// Each stage's range, if inputs, weights and activations are rounded as on the device.
    pub ranges: &'a [[f32; 2]],
    /// What batch norm's statistics are measured on at the end.
    pub sample: &'a Rows,
}

/// The loop's tensors on the device.
struct DeviceState<'a, B: Backend> {
    backend: B,
    network: Network<'a, B>,
    optimiser: Optimiser<B>,
    augmenter: Augmenter<B>,
    frozen: Option<Network<'a, B>>,
    teachers: Vec<Network<'a, B>>,
    /// Every input of the file, scaled.
    kept: Option<B::Tensor>,
}

impl<'a> TrainLoop<'a> {
    /// Gives each member's learned values. It starts from `initial`, or from where it had got to.
    pub fn run(
        &self,
        initial: &[Vec<Parameters>],
        from: &OptimizerSnapshot,
        watcher: &dyn Watcher,
    ) -> Result<Vec<Vec<Parameters>>> {
        match self.training_run.device {
            // From outside the pool, every parallel operation would put this thread to sleep.
            Device::Cpu => rayon::scope(|_| self.run_on(Fused::default(), initial, from, watcher)),
            Device::Cuda => {
                cuda::with_gpu(|gpu| self.run_on(Portable::new(gpu), initial, from, watcher))
            }
            #[cfg(feature = "portable")]
            Device::Portable => {
                self.run_on(Portable::new(dfdx::tensor::Cpu::default()), initial, from, watcher)
            }
        }
    }

    fn create_state<B: Backend>(
        &self,
        backend: B,
        initial: &[Vec<Parameters>],
        from: &OptimizerSnapshot,
    ) -> DeviceState<'a, B> {
        let (training, members) =
            (&self.training_run.config.training, Vec::from_iter(initial.iter().map(Vec::as_slice)));
        let mut network = Network::new(self.graph, &members, |values| backend.variable(values));
        (network.sparsity, network.ranges) = (training.sparsity as f32, self.ranges);
        let fixed = |models: &'a [Folded]| {
            let members = Vec::from_iter(models.iter().map(|model| &model.model().parameters[..]));
            Network::new(&models[0].model().graph, &members, |values| backend.constant(values))
        };
        let kept = match self.data[0] {
            Subset::File(file, _)
                if file.len() * file.takes * file.layout.shape.values() <= B::KEPT_VALUES =>
            {
                Some(backend.constant(&Vec::from_iter(
                    (0..file.len() * file.takes).flat_map(|row| self.floats(file.input(row))),
                )))
            }
            _ => None,
        };
        DeviceState {
            optimiser: Optimiser::new(&backend, &mut network, from),
            augmenter: Augmenter::new(&backend, training, self.training_run.seed),
            frozen: self.frozen.map(|frozen| fixed(std::slice::from_ref(frozen))),
            teachers: self.teachers.iter().map(|models| fixed(models)).collect(),
            network,
            kept,
            backend,
        }
    }

    fn floats(&self, raw: &[u8]) -> Vec<f32> {
        self.scaled.input.floats(raw, self.scaled.input_step)
    }

    fn run_on<B: Backend>(
        &self,
        backend: B,
        initial: &[Vec<Parameters>],
        from: &OptimizerSnapshot,
        watcher: &dyn Watcher,
    ) -> Result<Vec<Vec<Parameters>>> {
        let (Self { scaled, data, shares, .. }, mut state) =
            (*self, self.create_state(backend, initial, from));
        let feed = Feed {
            training_run: &self.training_run,
            scaled,
            data,
            shares,
            by_row: state.kept.is_some(),
            values_ahead: B::VALUES_AHEAD,
        };
        let (len, epochs) = (data[0].len(), self.training_run.epochs);
        for epoch in from.epochs_done..epochs {
            let (mut total, mut last_report) = (0.0, Instant::now());
            state.augmenter.start_epoch(epoch);
            feed.epoch(epoch, |batch| {
                let middle =
                    (epoch * len) as f64 + (batch.range.start + batch.range.end) as f64 / 2.0;
                total += self.step(&mut state, &batch, middle / (epochs as f64 * len as f64));
                total.is_finite().ok_or(ErrorKind::Diverged { epoch: epoch + 1 })?;
                if batch.range.end == len || last_report.elapsed() > PROGRESS_INTERVAL {
                    watcher.progress(Progress {
                        first_member: self.first + 1,
                        members: data.len(),
                        epoch: epoch + 1,
                        epochs,
                        epoch_done: batch.range.end as f64 / len as f64,
                        loss: total / (batch.range.end * data.len() * shares[0].len()) as f64,
                    });
                    last_report = Instant::now();
                }
                Ok(())
            })?;
            watcher.epoch(self.first, &|| {
                state.optimiser.snapshot(&state.backend, &state.network, epoch + 1)
            })?;
        }
        let ranges = Vec::from_iter(feed::batches(
            self.sample.len(),
            self.training_run.config.training.batch.get(),
        ));
        let bytes = self.sample.layout.bytes();
        Ok(state.network.finish(&mut state.backend, ranges.len(), |backend, number| {
            let raw = &self.sample.raw[ranges[number].start * bytes..ranges[number].end * bytes];
            let x = backend.constant(&self.floats(raw).repeat(data.len()));
            features(backend, &state.frozen, x)
        }))
    }

    /// Returns the batch's loss. `share` of the run is done.
    fn step<B: Backend>(&self, state: &mut DeviceState<B>, batch: &Batch, share: f64) -> f64 {
        let DeviceState { backend, network, optimiser, augmenter, frozen, teachers, kept } = state;
        let (shape, samples, training) =
            (self.scaled.input.layout.shape, batch.range.len(), self.training_run.config.training);
        let x = match &batch.inputs {
            Inputs::Scaled(values) => backend.constant(values),
            Inputs::Rows(rows) => backend.rows(
                kept.as_ref().expect("the feed knows what is kept"),
                shape.values(),
                rows,
            ),
        };
        let x = augmenter.augment(backend, x, shape, [self.data.len(), samples]);
        let x = features(backend, frozen, x);
        let rounded = match self.ranges {
            [] => x.clone(),
            _ => backend.rounded(&x, [f32::MIN, f32::MAX], self.scaled.input_step),
        };
        let logits = network.forward(backend, rounded, Some((augmenter, samples))).output;
        let (log_likelihoods, mut gradient) = batch.loss.assess(&backend.values(&logits));
        // A gradient is what the logits expect less the target, so this moves the target towards the teachers.
        for teacher in teachers.iter() {
            let logits = teacher.forward(backend, x.clone(), None).output;
            let factor = -self.taught / teachers.len() as f32;
            let terms = batch.loss.assess(&backend.values(&logits)).1;
            gradient.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
        let factor = 1.0 / (samples * self.shares[0].len()) as f32;
        gradient.iter_mut().for_each(|value| *value *= factor);
        backend.backward(logits, &gradient);
        let rate =
            training.learning_rate * (share / WARM_UP).min(1.0) * (1.0 + (PI * share).cos()) / 2.0;
        optimiser.update(backend, network, rate, training.weight_decay);
        -f64::from(log_likelihoods.iter().sum::<f32>())
    }
}

/// What the network takes.
fn features<B: Backend>(backend: &mut B, frozen: &Option<Network<B>>, x: B::Tensor) -> B::Tensor {
    match frozen {
        Some(frozen) => frozen.forward(backend, x, None).output,
        None => x,
    }
}
