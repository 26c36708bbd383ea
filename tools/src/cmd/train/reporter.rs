//! Telling the user how training goes, on standard error.

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use sharpbit::log;
use sharpbit_model::code::Task;
use sharpbit_trainer::learn::Progress;
use sharpbit_trainer::search::{Event, TrainOptions, Trial};

use crate::cmd::progress_bar;

const STEPS: u64 = 1000;

pub struct ProgressReporter<'a> {
    train_options: &'a TrainOptions,
    /// The table of trials has its heading.
    headed: bool,
    bar: Option<ProgressBar>,
    members: usize,
    /// How many members' worth is done, by the first of those that train together.
    done: BTreeMap<usize, f64>,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(train_options: &'a TrainOptions) -> Self {
        Self { train_options, headed: false, bar: None, members: 1, done: BTreeMap::new() }
    }

    pub fn on_event(&mut self, event: Event) {
        match event {
            Event::Resumed { trials, epochs } => {
                log!("Resuming after {trials} trials and {epochs} epochs.")
            }
            Event::Validating(how) => log!("Validating on {how}."),
            Event::Tried(trial) if self.train_options.search => self.tried(trial),
            Event::Tried(_) => {}
            Event::Chosen { config, macs, members } => {
                log!("\nTraining {macs} multiply-adds: {}.", config.coding());
                self.members = members;
            }
            Event::Training(progress) => self.training(progress),
            Event::Narrowing { cycles } => {
                self.bar.take().inspect(ProgressBar::finish_and_clear);
                log!(
                    "After training it takes about {cycles} cycles, too close to the limit or over it. Training a narrower one."
                );
            }
            Event::FineTuning { lost } => {
                self.bar.take().inspect(ProgressBar::finish_and_clear);
                log!("Rounding to integers cost {lost:.4}. Fine-tuning with it in the loop.");
            }
        }
    }

    fn tried(&mut self, Trial { change, macs, usage, scores, kept, .. }: &Trial) {
        let (metrics, mark) = (scores.integer, if *kept { "  best so far" } else { "" });
        let [(first, a), (second, b)] = match (metrics.ranking, self.train_options.config.task) {
            (Some(ranking), _) => [("NDCG@5", ranking.ndcg[2]), ("NDCG@10", ranking.ndcg[3])],
            (_, Task::TopK) => [
                ("among the k", metrics.exact_match),
                ("per class", metrics.mean_category_accuracy),
            ],
            _ => [
                ("exact match", metrics.exact_match),
                ("per category", metrics.mean_category_accuracy),
            ],
        };
        if !std::mem::replace(&mut self.headed, true) {
            log!(
                "\n{:46} multiply-adds     cycles    flash      RAM {first:>12} {second:>13}",
                "tried, in integers"
            );
        }
        let [cycles, flash_bytes, ram_bytes] = usage.map_or_default(|usage| {
            [usage.cycles, usage.flash_bytes, usage.ram_bytes].map(|count| count.to_string())
        });
        log!(
            "{change:46} {macs:>13} {cycles:>10} {flash_bytes:>8} {ram_bytes:>8} {a:>12.4} {b:>13.4}{mark}"
        );
    }

    fn training(
        &mut self,
        Progress { first_member, members, epoch, epochs, epoch_done, loss }: Progress,
    ) {
        let bar = self.bar.get_or_insert_with(|| progress_bar(STEPS));
        let whose = match (self.members, members) {
            (1, _) => String::new(),
            (all, 1) => format!(", member {first_member} of {all}"),
            (all, _) => {
                format!(", members {first_member} to {} of {all}", first_member + members - 1)
            }
        };
        let message = format!("Epoch {epoch} of {epochs}{whose}: loss {loss:.4}");
        if bar.is_hidden() && epoch_done == 1.0 && epoch.is_multiple_of(epochs.div_ceil(12)) {
            log!("{message}");
        }
        self.done.insert(
            first_member,
            members as f64 * ((epoch - 1) as f64 + epoch_done) / epochs as f64,
        );
        bar.set_position(
            (self.done.values().sum::<f64>() / self.members as f64 * STEPS as f64) as u64,
        );
        bar.set_message(message);
    }
}

impl Drop for ProgressReporter<'_> {
    fn drop(&mut self) {
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }
}
