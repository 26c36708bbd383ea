//! Making a configuration fit the limits. Sizes follow from shapes, so an untrained model shows them.
//! Time also depends on how many activations are zero, so it is checked again after training.

use serde::{Deserialize, Serialize};
use sharpbit_compiler::pack::{self};
use sharpbit_compiler::quantize;
use sharpbit_model::columns::Columns;
use sharpbit_model::geometry::Stage;
use sharpbit_model::input::Input;
use sharpbit_model::network::{Folded, Graph};
use sharpbit_model::target::Budget;
use sharpbit_model::{Error, ErrorKind, Model, Result, bail, error};
use sharpbit_runtime::Calibration;

use super::{Job, changes, effort};
use crate::checkpoint::Checkpoint;
use crate::config::{Config, CountKind};
use crate::learn::{Device, State, TrainingRun};
use crate::network::build_graph;

/// Trained weights can call for one more kernel than untrained ones.
const SPARE_FLASH: usize = 1024;
/// Widths shrink by this at a time, down to the narrowest.
const STEP: f64 = 0.95;
const STEPS: usize = 80;

/// Activations are denser after training, and kernels that skip zeros are then slower.
const TRAINED_SLOWDOWN: f64 = 1.04;

/// What a model takes on the chip.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    /// The planner's estimate. They are instructions on a core with no cycle model.
    pub cycles: usize,
    pub flash_bytes: usize,
    pub ram_bytes: usize,
}

impl Job<'_> {
    /// Whether there is a limit that only a packed model can be checked against.
    pub(super) fn has_limits(&self) -> bool {
        self.options.budget != Budget::default() || self.options.max_cycles.is_some()
    }

    /// Packs a [completed](Self::completed) model within `budget`.
    pub(super) fn estimate_usage(&self, model: &Model, budget: Budget) -> Result<Usage> {
        let image = pack::pack(model, self.options.core, budget)?;
        let cycles = image
            .estimate_cycles(model, self.options.core)
            .expect("each trained operator has an estimate");
        Ok(Usage { cycles, flash_bytes: image.flash_bytes(), ram_bytes: image.ram_bytes() })
    }

    /// Fails unless an estimate of `cycles` is within the time limit, with room for its error.
    pub(super) fn check_cycles(&self, cycles: usize) -> Result<()> {
        let core = self.options.core;
        let needed = (cycles as f64 * pack::get_time_margin(core)) as usize;
        match self.options.max_cycles {
            Some(limit) if needed > limit => bail!(
                Options,
                [MaxCycles, MaxLatency],
                "the model needs up to {needed} cycles on {core}, and the limit is {limit}. Raise it, or use smaller inputs or a smaller network"
            ),
            _ => Ok(()),
        }
    }

    /// Returns `config` with the widest layers that save the time by which its trained model's `cycles` are over the limit.
    pub(super) fn narrow_to_limit(&self, config: &Config, cycles: usize) -> Option<Config> {
        let estimate = |config: &Config| {
            Some(self.estimate_untrained(config, self.options.budget).ok()?.cycles as f64)
        };
        let factor = cycles as f64 / estimate(config)?;
        (1..=STEPS).map(|steps| narrowed(config, steps)).filter(|narrower| narrower != config).find(
            |narrower| {
                estimate(narrower)
                    .is_some_and(|cycles| self.check_cycles((factor * cycles) as usize).is_ok())
            },
        )
    }

    fn estimate_untrained(&self, config: &Config, budget: Budget) -> Result<Usage> {
        let (objective, data) = (
            self.objective(config, self.counts.clone())?,
            effort::all_of(self.data, 0).thinned(8, 0),
        );
        let training_run =
            TrainingRun { device: Device::Cpu, ..self.training_run(config, &objective, &data, 0) };
        let model =
            self.quantized(&training_run, &training_run.train(&State::new(), &())?.fold(), &[])?;
        self.estimate_usage(&self.completed(model)?, budget)
    }

    pub(super) fn graph(&self, config: &Config) -> Result<Graph> {
        let input = Input::bare(self.data.layout(), config.flatten);
        let code = config.code(&self.label_names, &self.counts)?;
        let head = config.count(code.labels).filter(|count| {
            count.least <= count.most
                && config.count.is_some_and(|rule| rule.kind == CountKind::Head)
        });
        build_graph(
            config,
            input.shape(),
            code.outputs() + head.map_or(0, |count| count.head_outputs()),
        )
    }

    /// The integer model, not yet calibrated. Without `ranges`, activations' ranges are measured.
    pub(super) fn quantized(
        &self,
        training_run: &TrainingRun,
        float: &Folded,
        ranges: &[[f32; 2]],
    ) -> Result<Model> {
        let model = Model {
            label_names: training_run.config.task.name_labels(&self.label_names),
            columns: Columns::default(),
            migration_source: None,
            input: float.model().input.clone(),
            nodes: quantize::nodes(float, &training_run.sample().raw, ranges),
            coding: training_run.objective.coding.clone(),
            calibration: Calibration::default(),
            budget: self.options.budget,
            training: Some(Default::default()),
        };
        model.validate().map(|()| model)
    }

    /// Says what `config` needs, if it does not fit.
    fn check(&self, config: &Config, spare_flash: usize) -> Result<()> {
        self.objective(config, self.counts.clone())?;
        let macs = self.graph(config)?.macs();
        if let Some(most) = self.options.max_macs.filter(|&most| macs > most) {
            bail!(
                Options,
                [MaxMacs],
                "the network needs at least {macs} multiply-adds, and the limit is {most}. Raise it, or use smaller inputs or a smaller network"
            );
        }
        let budget = self.options.budget;
        if self.has_limits() {
            let flash = budget.flash.map(|flash| flash.saturating_sub(spare_flash));
            let cycles = self.estimate_untrained(config, Budget { flash, ..budget })?.cycles;
            let slowdown = if spare_flash > 0 { TRAINED_SLOWDOWN } else { 1.0 };
            self.check_cycles((slowdown * cycles as f64) as usize)?;
        }
        Ok(())
    }

    /// `config` with its layers as wide as fit, and no wider than they are.
    pub(super) fn shrunk(&self, config: Config) -> Option<Config> {
        if !self.options.search {
            return Some(config);
        }
        let fits = |config: &Config, spare: usize| {
            let weights = self
                .graph(config)
                .map(|graph| graph.stages.iter().map(Stage::weights).sum::<usize>());
            weights
                .is_ok_and(|weights| self.options.budget.flash.is_none_or(|flash| weights < flash))
                && self.check(config, spare).is_ok()
        };
        if fits(&config, SPARE_FLASH) {
            return Some(config);
        }
        let mut narrower: Vec<Config> = (1..=STEPS).map(|steps| narrowed(&config, steps)).collect();
        narrower.dedup();
        let narrowest = narrower.pop().filter(|narrowest| fits(narrowest, 0))?;
        let first = narrower.partition_point(|config| !fits(config, SPARE_FLASH));
        Some(narrower.into_iter().nth(first).unwrap_or(narrowest))
    }

    /// The user's configuration, or the first of ours that fits. If none does, what the smallest needs.
    pub(super) fn first(&self) -> Result<Config> {
        if !self.options.search {
            let mut config = self.options.config.clone();
            if let Some(Checkpoint { config: given, .. }) = &self.pretrained {
                if config.network.is_some() && config.network != given.network {
                    bail!(Options, "`transfer` brings its own network. Remove [network]");
                }
                (config.network, config.flatten) = (given.network.clone(), given.flatten);
            }
            return self.check(&config, 0).map(|()| config);
        }
        self.objective(&self.options.config, self.counts.clone())?;
        let starts = changes::starts(self);
        if let Some(config) = starts.iter().find_map(|start| self.shrunk(start.clone())) {
            return Ok(config);
        }
        let nearness = |error: &Error| match error.kind() {
            ErrorKind::DoesNotFit { resource, need, .. } => {
                (usize::from(*resource == "flash"), *need)
            }
            _ => (2, 0),
        };
        let mut smallest: Vec<Config> = starts.iter().map(|start| narrowed(start, STEPS)).collect();
        smallest.sort_by_key(|config| self.graph(config).map_or(usize::MAX, |graph| graph.macs()));
        let error =
            smallest.iter().filter_map(|config| self.check(config, 0).err()).min_by_key(nearness);
        Err(error.map_or(error!(Options, "no network fits the limits. Raise them"), |error| {
            error.context("nothing fits")
        }))
    }
}

fn narrowed(config: &Config, steps: usize) -> Config {
    config.widened(STEP.powi(steps as i32))
}
