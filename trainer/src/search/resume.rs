//! What an unfinished run has done, in a file beside its model. A run of another job ignores it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sharpbit_model::Result;
use sharpbit_model::atomic::OutputKind;
use sharpbit_model::serialization::serialize_in_envelope;
use sharpbit_runtime::envelope::Format;
use xxhash_rust::xxh3::xxh3_64;

use super::{Event, EventHandler, Job, Trial};
use crate::learn::{OptimizerSnapshot, Progress, State, Watcher};

const FORMAT: Format = Format { magic: *b"SBRS", version: 1 };
pub const RESUME_FILE: OutputKind = OutputKind {
    description: "the state of an unfinished training run",
    matches: |bytes| bytes.starts_with(&FORMAT.magic),
};
/// Short epochs are not each worth a write.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);
/// Nor does a large model spend more than one part in this many on them.
const TIMES_A_SAVE: u32 = 20;

pub fn path_for(model_path: &Path) -> PathBuf {
    model_path.with_added_extension("resume")
}

#[derive(Default, Serialize, Deserialize)]
struct Done {
    /// A hash of the data, the options and this release.
    job: u64,
    trials: Vec<Trial>,
    /// The cycles of each finished model that was over the time limit.
    overruns: Vec<usize>,
    state: State,
}

pub struct Journal {
    output: PathBuf,
    done: Done,
    next_save: Instant,
}

impl Journal {
    /// Tells of what was done before, if anything.
    pub fn open(output: &Path, job: &Job, on_event: &mut EventHandler) -> Self {
        let job = xxh3_64(
            format!("{:?}", (env!("CARGO_PKG_VERSION"), job.sources(), job.options)).as_bytes(),
        );
        let bytes = fs::read(path_for(output)).unwrap_or_default();
        let done =
            FORMAT.open(&bytes).ok().and_then(|body| postcard::from_bytes::<Done>(body).ok());
        let done = done.filter(|done| done.job == job).inspect(|done| {
            on_event(Event::Resumed {
                trials: done.trials.len(),
                epochs: done.state.values().map(|snapshot| snapshot.epochs_done).sum(),
            });
        });
        Self {
            output: output.to_owned(),
            done: done.unwrap_or(Done { job, ..Done::default() }),
            next_save: Instant::now(),
        }
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    pub fn trials(&self) -> &[Trial] {
        &self.done.trials
    }

    /// Keeps the trial with this number, unless it is one from before.
    pub fn record(&mut self, number: usize, trial: &Trial) -> Result<()> {
        if number < self.done.trials.len() {
            return Ok(());
        }
        self.done.trials.push(trial.clone());
        self.save()
    }

    pub fn get_overruns(&self) -> &[usize] {
        &self.done.overruns
    }

    /// Discards the training of a model whose `cycles` are over the limit.
    pub fn record_overrun(&mut self, cycles: usize) -> Result<()> {
        self.done.overruns.push(cycles);
        self.done.state.clear();
        self.save()
    }

    /// Keeps each epoch of a run, and tells of its progress.
    pub fn watcher<'a>(&'a mut self, on_event: &'a mut EventHandler) -> impl Watcher + 'a {
        Keeper(Mutex::new((self, on_event)))
    }

    pub fn state(&self) -> State {
        self.done.state.clone()
    }

    fn epoch(&mut self, first_member: usize, snapshot: OptimizerSnapshot) -> Result<()> {
        let is_first = self.done.state.is_empty();
        self.done.state.insert(first_member, snapshot);
        if is_first || Instant::now() > self.next_save { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        let start = Instant::now();
        RESUME_FILE.write(&path_for(&self.output), &serialize_in_envelope(FORMAT, &self.done))?;
        self.next_save = Instant::now() + BETWEEN_SAVES.max(start.elapsed() * TIMES_A_SAVE);
        Ok(())
    }

    /// A file that stays behind only makes the same job quicker.
    pub fn close(self) {
        let _ = fs::remove_file(path_for(&self.output));
    }
}

struct Keeper<'a>(Mutex<(&'a mut Journal, &'a mut EventHandler<'a>)>);

impl Watcher for Keeper<'_> {
    fn progress(&self, progress: Progress) {
        (self.0.lock().expect("no holder panics").1)(Event::Training(progress));
    }

    fn epoch(&self, first: usize, snapshot: &dyn Fn() -> OptimizerSnapshot) -> Result<()> {
        let snapshot = snapshot();
        self.0.lock().expect("no holder panics").0.epoch(first, snapshot)
    }
}
