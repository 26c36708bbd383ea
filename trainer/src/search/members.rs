//! Training one member of an ensemble alone, and putting such members together.

use std::path::{Path, PathBuf};

use sharpbit_data::Data;
use sharpbit_model::network::FloatModel;
use sharpbit_model::{Result, error};
use xxhash_rust::xxh3::xxh3_64;

use super::effort::Schedule;
use super::feature_datasets::FeatureDatasets;
use super::resume::Journal;
use super::{Event, EventHandler, Job, TrainOptions};
use crate::checkpoint::member::{
    Origin, {self},
};
use crate::config::Config;

/// Trains the member with this `number`, from 1, as [`train`](super::train) would. Gives the file that it wrote.
pub fn train_member(
    data: &Data,
    valid: Option<&Data>,
    options: &TrainOptions,
    number: usize,
    output: &Path,
    on_event: &mut EventHandler,
) -> Result<PathBuf> {
    let feature_datasets = FeatureDatasets::new(data, valid, options)?;
    let job = Job::new(data, valid, feature_datasets.as_ref(), options)?;
    let (config, path) = (job.first()?, member::path_for(output, number));
    job.with_final_run(&config, &Schedule::new(&job, &config)?, |training_run| {
        let (shares, sample) = (training_run.shares(), training_run.sample());
        let share = shares.get(number.wrapping_sub(1)).ok_or_else(|| {
            error!(
                Options,
                "there is no member {number}. This ensemble's are 1 to {}",
                shares.len()
            )
        })?;
        let (start, mut journal) =
            (training_run.start(&sample)?, Journal::open(&path, &job, on_event));
        let graph = training_run.member_graph(&start, share.len())?;
        on_event(Event::Chosen { config: &config, macs: graph.macs(), members: 1 });
        let learned = training_run.train_members(
            &start,
            &sample,
            number - 1..number,
            &journal.state(),
            &journal.watcher(on_event),
        )?;
        member::write(output, Origin { number, ..job.origin(&config) }, &graph, &learned[0])?;
        journal.close();
        Ok(path)
    })
}

impl Job<'_> {
    /// That of every member, but for its number. Paths, limits and the device may differ between machines.
    fn origin(&self, config: &Config) -> Origin {
        let ([data, pretrained], mut config, epochs) =
            (self.sources(), Config { transfer: None, ..config.clone() }, self.epochs(config));
        config.training.epochs = epochs.try_into().ok();
        Origin {
            number: 0,
            release: env!("CARGO_PKG_VERSION").to_owned(),
            data,
            config: format!("{:016x}", xxh3_64((config.to_toml() + &pretrained).as_bytes())),
            seed: self.options.seed.to_string(),
        }
    }

    pub(super) fn assembled(
        &self,
        config: &Config,
        schedule: &Schedule,
        output: &Path,
    ) -> Result<FloatModel> {
        self.with_final_run(config, schedule, |training_run| {
            let (start, origin) =
                (training_run.start(&training_run.sample())?, self.origin(config));
            let members = training_run.shares().into_iter().zip(1..).map(|(share, number)| {
                member::read(
                    output,
                    &Origin { number, ..origin.clone() },
                    &training_run.member_graph(&start, share.len())?,
                )
            });
            let members = members.collect::<Result<_>>()?;
            training_run.assemble(start, members)
        })
    }
}
