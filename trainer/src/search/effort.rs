//! How the data is split, and how long trials and the last training may be.
//!
//! Costs are rough seconds on one core of a laptop.

use sharpbit_data::split::{Fold, folds, is_split_by_time};
use sharpbit_data::{Data, Subset};
use sharpbit_model::geometry::Stage;
use sharpbit_model::{Result, bail};

use super::Job;
use super::changes::PLENTY;
use crate::config::{Config, Loss};
use crate::learn::GENERATED_EPOCH;

const FOLDS: usize = 5;
/// One share in this many is held out of a large set.
const SHARES: usize = 10;
/// A set with more inputs validates well enough on one share, unless its groups are few.
const SMALL: usize = 6000;
const FEW_GROUPS: usize = 300;
const MAX_VALIDATED: usize = 20_000;
const VALIDATION_SCENES: usize = 5000;
/// What all trials may cost, and what the first one may.
const ALLOWANCE: f64 = 130.0;
const TRIAL: f64 = 25.0;
/// About how many inputs training sees by default. A search among fresh scenes goes on to three times that.
const INPUTS: usize = 600_000;

/// Under a time limit a network cannot grow, so it gains from longer training: up to this cost, and this many times the usual epochs.
const LONG_TRAINING: f64 = 360.0;
const MAX_LENGTHENING: usize = 6;

pub struct Schedule<'a> {
    pub folds: Vec<Fold<'a>>,
    pub description: String,
    pub allowance: f64,
    /// The share of its inputs that a configuration sees in a trial.
    share: f64,
}

pub fn all_of(data: &Data, seed: u64) -> Subset<'_> {
    data.part(None, GENERATED_EPOCH, seed)
}

pub fn usual_epochs(data: &Data) -> usize {
    (INPUTS / data.file().map_or(GENERATED_EPOCH, |file| file.len())).clamp(3, 40)
}

impl Job<'_> {
    /// How many inputs an epoch has, before any are set aside.
    pub(super) fn len(&self) -> usize {
        self.data.file().map_or(GENERATED_EPOCH, |file| file.len())
    }

    pub(super) fn epochs(&self, config: &Config) -> usize {
        let scenes = self.data.source().is_none() && self.options.search;
        let usual = usual_epochs(self.data) * if scenes { 3 } else { 1 };
        self.options.epochs.or(config.training.epochs).map_or(usual, usize::from)
    }

    /// Whether the model itself gets more epochs than usual.
    pub(super) fn trains_longer(&self) -> bool {
        let options = self.options;
        options.search
            && options.max_cycles.is_some()
            && options.epochs.is_none()
            && self.len() >= PLENTY
    }

    pub(super) fn count_final_epochs(&self, config: &Config) -> Result<usize> {
        let epochs = self.epochs(config);
        let factor = if self.trains_longer() { LONG_TRAINING / self.cost(config)? } else { 1.0 };
        Ok(((epochs as f64 * factor) as usize).clamp(epochs, MAX_LENGTHENING * epochs))
    }

    /// Of training on all the data.
    fn cost(&self, config: &Config) -> Result<f64> {
        let (graph, training) = (self.graph(config)?, config.training);
        let total = |of: fn(&Stage) -> usize| graph.stages.iter().map(of).sum::<usize>() as f64;
        let outputs = graph.stages[graph.stages.len() - 1].shape.channels as f64;
        let decoder = f64::from(training.loss == Loss::Decoder)
            * (self.counts.len().min(1024) as f64 * (8.0 + 0.1 * outputs) + 30.0 * outputs);
        let decoder = if config.task.has_code() && config.count.is_none() {
            decoder
        } else {
            250.0 * outputs
        };
        let per_step = 30e3 + 3.0 * total(Stage::weights);
        let per_input =
            0.045 * total(Stage::macs) + 3.0 * total(|stage| stage.shape.values()) + decoder;
        let nanoseconds = (per_input + per_step / training.batch.get().min(self.len()) as f64)
            * (1.0 + 1.3 * training.teachers as f64);
        Ok(nanoseconds * 1e-9 * self.len() as f64 * self.epochs(config) as f64)
    }
}

impl<'a> Schedule<'a> {
    pub fn new(job: &Job<'a>, first: &Config) -> Result<Self> {
        let (seed, cost) = (job.options.seed, job.cost(first)?);
        let (mut folds, description): (Vec<Fold>, _) = match (job.data, job.valid) {
            (data, Some(valid)) => {
                let fold = Fold {
                    training: all_of(data, seed),
                    validation: valid.part(None, VALIDATION_SCENES, seed),
                };
                (vec![fold], "the validation data".to_owned())
            }
            (Data::Scenes(generator), None) => {
                let [kept, held] = generator.hold_out()?;
                let training =
                    Subset::Scenes { generator: kept.into(), len: GENERATED_EPOCH, seed };
                let validation =
                    Subset::Scenes { generator: held.into(), len: VALIDATION_SCENES, seed };
                (
                    vec![Fold { training, validation }],
                    "inputs made from a tenth of the pool, held out".to_owned(),
                )
            }
            (Data::File(file), None) => {
                let groups = file.group_count();
                let small = file.len() <= SMALL || (1..FEW_GROUPS).contains(&groups);
                let whole = if is_split_by_time(file) {
                    ", split by time since the recordings are too few to hold out whole"
                } else if groups > 0 {
                    ", with groups and overlapping windows kept together"
                } else {
                    ""
                };
                if small && (FOLDS - 1) as f64 * cost <= 2.0 * TRIAL {
                    let folds: Vec<Fold> = folds(file, FOLDS, seed).collect();
                    let description = format!("{} folds{whole}", folds.len());
                    (folds, description)
                } else {
                    let fold = folds(file, SHARES, seed).next();
                    (fold.into_iter().collect(), format!("a tenth of the inputs, held out{whole}"))
                }
            }
        };
        if folds.is_empty() || job.len() < 4 {
            bail!(
                Options,
                [Valid],
                "the data is too small to set any aside for validation. Give 4 rows and 2 groups at least, or give validation data"
            );
        }
        for fold in folds.iter_mut().filter(|fold| fold.validation.len() > MAX_VALIDATED) {
            fold.validation = fold.validation.thinned(MAX_VALIDATED, seed);
        }
        let share = if folds.len() > 1 { 1.0 } else { (TRIAL / cost).min(1.0) };
        Ok(Self { folds, description, allowance: ALLOWANCE, share })
    }

    /// Whether every input is validated on, so that the model is then trained on all of them.
    pub fn is_cross_validated(&self) -> bool {
        self.folds.len() > 1
    }

    pub fn trial_cost(&self, job: &Job, config: &Config) -> Result<f64> {
        let trained: usize = self.folds.iter().map(|fold| fold.training.len()).sum();
        Ok(job.cost(config)? * self.share * trained as f64 / job.len() as f64)
    }

    /// The data and the epochs of a trial.
    pub fn shortened(&self, job: &Job, config: &Config, data: &Subset<'a>) -> (Subset<'a>, usize) {
        let epochs = job.epochs(config) as f64 * self.share;
        let most = (data.len() as f64 * epochs.min(1.0)).ceil() as usize;
        (data.thinned(most.max(2), job.options.seed), (epochs.round() as usize).max(1))
    }
}
