//! Trying each change on the best configuration so far.
//!
//! Spare cores try the next few at the same time, as if none will be kept. A trial's result depends only on
//! its configuration, so the choice is that of one core alone.

use sharpbit_data::split::Fold;
use sharpbit_model::{Error, Model, Result};

use super::changes::{
    Change, {self},
};
use super::effort::Schedule;
use super::resume::Journal;
use super::{Event, EventHandler, Job, Trial};
use crate::calibrate;
use crate::config::Config;
use crate::evaluation::Scoring;
use crate::learn::{Device, State};

/// Guesses further ahead than this are seldom right.
const MAX_AT_ONCE: usize = 4;

struct Candidate {
    config: Config,
    name: String,
    cost: f64,
    /// The change after its own.
    next: usize,
}

impl Job<'_> {
    pub(super) fn search_configs(
        &self,
        mut best: Config,
        schedule: &Schedule,
        journal: &mut Journal,
        on_event: &mut EventHandler,
    ) -> Result<(Config, Vec<Trial>)> {
        let mut changes = if self.options.search { changes::list(self) } else { Vec::new() };
        // A lone configuration needs a trial only where the model itself will have no validation data.
        if schedule.is_cross_validated() || !changes.is_empty() {
            changes.insert(0, Change::named("the start", |_| ()).require());
        }
        let cores =
            if self.options.device == Device::Cuda { 1 } else { rayon::current_num_threads() };
        let at_once = cores.div_ceil(schedule.folds.len()).min(MAX_AT_ONCE);
        let merit = |trial: &Trial| {
            (
                self.options.select.of(trial.scores.integer),
                trial.scores.integer.exact_match,
                usize::MAX - trial.macs,
            )
        };
        let (mut trials, mut tried, mut left, mut next) =
            (Vec::<Trial>::new(), Vec::new(), schedule.allowance, 0);
        while next < changes.len() {
            let mut candidates: Vec<Candidate> = Vec::new();
            while next < changes.len() && candidates.len() < at_once {
                let (config, name) = changes[next].applied_to(&best);
                next += 1;
                let is_new = |config: &Config| {
                    !tried.contains(config)
                        && candidates.iter().all(|other| other.config != *config)
                };
                let Some(config) = self.shrunk(config).filter(is_new) else { continue };
                let room = left - candidates.iter().map(|other| other.cost).sum::<f64>();
                if let Some(cost) = schedule
                    .trial_cost(self, &config)
                    .ok()
                    .filter(|&cost| changes[next - 1].is_required || cost <= room)
                {
                    candidates.push(Candidate { config, name, cost, next });
                }
            }
            let known = journal.trials().get(trials.len()..).unwrap_or_default().to_vec();
            let attempt = |(index, candidate): (usize, &Candidate)| {
                Ok::<_, Error>(match known.get(index) {
                    Some(trial) => Some(Ok(trial.clone())),
                    // What follows a known trial may never be wanted.
                    None => known
                        .is_empty()
                        .then(|| self.run_trial(&candidate.config, schedule, &candidate.name)),
                })
            };
            let results = self
                .options
                .device
                .map_parallel(candidates.iter().enumerate().collect(), attempt)?;
            let mut resume_at = None;
            for (candidate, result) in candidates.into_iter().zip(results) {
                let Some(mut trial) = result.transpose()? else { break };
                journal.record(trials.len(), &trial)?;
                let is_on_time = |trial: &Trial| {
                    trial.usage.is_none_or(|usage| self.check_cycles(usage.cycles).is_ok())
                };
                let best_trial = trials.iter().rfind(|trial| trial.kept);
                let is_better = best_trial.filter(|best| is_on_time(best)).is_none_or(|best| {
                    let tolerance = changes[candidate.next - 1].tolerance;
                    merit(&trial) > merit(best)
                        || 1.0 - merit(&trial).0 < (1.0 + tolerance) * (1.0 - merit(best).0)
                });
                trial.kept = best_trial.is_none() || is_better && is_on_time(&trial);
                let narrower = (is_better && !is_on_time(&trial) && self.options.search)
                    .then(|| self.narrow_to_limit(&candidate.config, trial.usage?.cycles))
                    .flatten();
                let is_retried = narrower.is_some();
                if let Some(narrower) = narrower {
                    let retry = Change::named("the same, narrower", move |config| {
                        *config = narrower.clone()
                    });
                    changes.insert(
                        candidate.next,
                        Change {
                            tolerance: changes[candidate.next - 1].tolerance,
                            ..retry.require()
                        },
                    );
                }
                on_event(Event::Tried(&trial));
                let (moves, is_perfect) = (
                    trial.kept && candidate.config != best,
                    trial.kept && !is_retried && merit(&trial).0 == 1.0,
                );
                (left, resume_at) = (
                    left - candidate.cost,
                    Some(if is_perfect { changes.len() } else { candidate.next }),
                );
                if trial.kept {
                    best = candidate.config.clone();
                }
                tried.push(candidate.config);
                trials.push(trial);
                if moves || is_perfect || is_retried {
                    break;
                }
            }
            next = resume_at.unwrap_or(next);
        }
        Ok((best, trials))
    }

    fn run_trial(&self, config: &Config, schedule: &Schedule, change: &str) -> Result<Trial> {
        let train = |fold: &Fold| {
            let objective = self.objective(config, fold.training.counts())?;
            let (data, epochs) = schedule.shortened(self, config, &fold.training);
            let training_run = self.training_run(config, &objective, &data, epochs);
            let float = training_run.train(&State::new(), &())?.fold();
            Ok::<_, Error>((self.quantized(&training_run, &float, &[])?, float))
        };
        let models: Vec<(Model, _)> =
            self.options.device.map_parallel(schedule.folds.iter().collect(), train)?;
        let mut scoring = Scoring::new(&models[0].0);
        for ((model, float), fold) in models.iter().zip(&schedule.folds) {
            scoring.add(model, Some(float), &fold.validation);
        }
        let calibration = calibrate::fit(&scoring.margins, &models[0].0.coding);
        Ok(Trial {
            change: change.to_owned(),
            macs: models[0].0.macs(),
            usage: self
                .estimate_usage(&self.completed(models[0].0.clone())?, self.options.budget)
                .ok(),
            scores: scoring.scores(),
            calibration,
            kept: false,
        })
    }
}
