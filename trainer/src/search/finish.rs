//! Training the chosen configuration, making sure of its integer form, and writing it.

use sharpbit_compiler::quantize;
use sharpbit_data::Subset;
use sharpbit_data::seen::list_categories;
use sharpbit_model::integer::TrainingRecord;
use sharpbit_model::network::{FloatModel, Folded};
use sharpbit_model::{Model, Result};

use super::effort::{
    Schedule, {self},
};
use super::resume::Journal;
use super::{Event, EventHandler, Job, Select, Trial, Usage};
use crate::config::Config;
use crate::evaluation::{Scores, Scoring};
use crate::learn::TrainingRun;
use crate::{calibrate, checkpoint};

/// Rounding that costs more than this is trained away.
const TOLERATED: f64 = 0.002;
/// About how many inputs fine-tuning sees.
const TUNING_INPUTS: usize = 40_000;

pub struct Trained {
    pub model: Model,
    pub float: Folded,
    pub config: Config,
    pub trials: Vec<Trial>,
    /// There is none for a model with no limits that is too large to pack.
    pub usage: Option<Usage>,
    /// On inputs that were not trained on.
    pub scores: Scores,
    /// The scores are those of the folds' models.
    pub is_cross_validated: bool,
    pub fine_tuned: bool,
}

impl Job<'_> {
    /// Gives `work` the training of the model itself.
    pub(super) fn with_final_run<T>(
        &self,
        config: &Config,
        schedule: &Schedule,
        work: impl FnOnce(&TrainingRun) -> Result<T>,
    ) -> Result<T> {
        let all =
            schedule.is_cross_validated().then(|| effort::all_of(self.data, self.options.seed));
        let data = all.as_ref().unwrap_or(&schedule.folds[0].training);
        work(&self.training_run(
            config,
            &self.objective(config, data.counts())?,
            data,
            self.epochs(config),
        ))
    }

    /// Trains and quantizes the model itself, unless its members are `assembled`.
    fn train_final_model(
        &self,
        config: &Config,
        schedule: &Schedule,
        assembled: Option<FloatModel>,
        journal: &mut Journal,
        on_event: &mut EventHandler,
    ) -> Result<(FloatModel, (Model, Scoring, bool))> {
        self.with_final_run(config, schedule, |training_run| {
            let trained = match assembled {
                Some(trained) => trained,
                None => {
                    on_event(Event::Chosen {
                        config,
                        macs: self.graph(config)?.macs(),
                        members: training_run.shares().len(),
                    });
                    training_run.train(&journal.state(), &journal.watcher(on_event))?
                }
            };
            let thinned = schedule
                .is_cross_validated()
                .then(|| training_run.data.thinned(TUNING_INPUTS, training_run.seed));
            let checked = thinned.as_ref().unwrap_or(&schedule.folds[0].validation);
            self.best_integers(training_run, &trained.fold(), checked, on_event)
                .map(|integers| (trained, integers))
        })
    }

    pub(super) fn finish(
        &self,
        mut config: Config,
        trials: Vec<Trial>,
        schedule: &Schedule,
        mut assembled: Option<FloatModel>,
        mut journal: Journal,
        on_event: &mut EventHandler,
    ) -> Result<Trained> {
        let is_cross_validated = schedule.is_cross_validated();
        config.training.epochs = self.count_final_epochs(&config)?.try_into().ok();
        for &cycles in journal.get_overruns() {
            config = self.narrow_to_limit(&config, cycles).unwrap_or(config);
        }
        let (mut trained, (model, scoring, fine_tuned), usage) = loop {
            let (trained, integers) = self.train_final_model(
                &config,
                schedule,
                assembled.take(),
                &mut journal,
                on_event,
            )?;
            let usage =
                self.estimate_usage(&self.completed(integers.0.clone())?, self.options.budget);
            if !self.has_limits() {
                break (trained, integers, usage.ok());
            }
            let usage = usage?;
            let Err(error) = self.check_cycles(usage.cycles) else {
                break (trained, integers, Some(usage));
            };
            let narrower = self.options.search.then(|| self.narrow_to_limit(&config, usage.cycles));
            config = narrower.flatten().ok_or(error)?;
            on_event(Event::Narrowing { cycles: usage.cycles });
            journal.record_overrun(usage.cycles)?;
        };
        let (scores, calibration) = match trials.iter().rfind(|trial| trial.kept) {
            Some(trial) if is_cross_validated => (trial.scores, trial.calibration),
            _ => (scoring.scores(), calibrate::fit(&scoring.margins, &model.coding)),
        };
        let mut model = Model { calibration, ..self.completed(model)? };
        trained.input = self.raw_input(&trained.input);
        model.training =
            Some(TrainingRecord { exact_match: (scores.integer.exact_match * 1e4) as u16 });

        let seen = self
            .pretrained
            .as_ref()
            .map(|pretrained| pretrained.seen.clone())
            .unwrap_or_default()
            .with(self.raw.iter().copied());
        let categories = list_categories(self.raw.iter().copied(), model.label_names.len());
        checkpoint::write(journal.output(), &model, &trained, &config, &seen, &categories)?;
        journal.close();
        Ok(Trained {
            model,
            float: trained.fold(),
            config,
            trials,
            usage,
            scores,
            is_cross_validated,
            fine_tuned,
        })
    }

    /// Quantizes `float`, and fine-tunes it if it then does worse on `checked`.
    fn best_integers(
        &self,
        training_run: &TrainingRun,
        float: &Folded,
        checked: &Subset,
        on_event: &mut EventHandler,
    ) -> Result<(Model, Scoring, bool)> {
        let lost = |scoring: &Scoring| {
            let Scores { integer, float, .. } = scoring.scores();
            let (float, select) = (float.unwrap_or(integer), self.options.select);
            let lost = |select: Select| select.of(float) - select.of(integer);
            lost(Select::ExactMatch).max(lost(select))
        };
        let model = self.quantized(training_run, float, &[])?;
        let scoring = Scoring::of(&model, Some(float), checked);
        if lost(&scoring) <= TOLERATED {
            return Ok((model, scoring, false));
        }
        on_event(Event::FineTuning { lost: lost(&scoring) });
        let data = training_run.data.thinned(TUNING_INPUTS, training_run.seed);
        let ranges = quantize::tight_ranges(float, &training_run.sample().raw);
        let epochs = (TUNING_INPUTS / data.len()).clamp(1, training_run.epochs.max(10));
        let tuned =
            TrainingRun { data: &data, epochs, ..*training_run }.fine_tune(float, &ranges)?;
        let tuned = self.quantized(training_run, &tuned, &ranges)?;
        let again = Scoring::of(&tuned, Some(float), checked);
        Ok(if lost(&again) < lost(&scoring) {
            (tuned, again, true)
        } else {
            (model, scoring, false)
        })
    }
}
