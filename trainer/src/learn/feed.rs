//! Making batches on other threads while the steps before them run.

use std::ops::Range;

use rayon::prelude::*;
use sharpbit_data::{Rows, Subset};
use sharpbit_model::Result;
use sharpbit_model::code::loss::Loss;
use sharpbit_model::network::FloatModel;

use super::TrainingRun;

const MAX_AHEAD: usize = 32;

/// Batches of nearly equal size, since batch norm cannot use a tiny last one.
pub fn batches(len: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let count = len.div_ceil(most);
    (0..count).map(move |batch| batch * len / count..(batch + 1) * len / count)
}

/// Those of each member, one after another.
pub enum Inputs {
    Scaled(Vec<f32>),
    /// Of a file that the device keeps.
    Rows(Vec<usize>),
}

pub struct Batch<'a> {
    /// Within the epoch.
    pub range: Range<usize>,
    pub inputs: Inputs,
    pub loss: Loss<'a>,
}

pub struct Feed<'a> {
    pub training_run: &'a TrainingRun<'a>,
    pub scaled: &'a FloatModel,
    /// By member.
    pub data: &'a [Subset<'a>],
    pub shares: &'a [Range<usize>],
    pub by_row: bool,
    pub values_ahead: usize,
}

impl<'a> Feed<'a> {
    /// Gives `step` an epoch's batches in order, on this thread.
    pub fn epoch(&self, epoch: usize, mut step: impl FnMut(Batch<'a>) -> Result<()>) -> Result<()> {
        let by_list = self.training_run.objective.coding.task.is_ranking();
        let most = self.training_run.config.training.batch.get();
        let order = |data: &Subset<'a>| {
            let (order, offset) = data.epoch(self.training_run.seed, epoch);
            (if by_list { order.in_lists() } else { order }, offset)
        };
        let orders: Vec<(Subset, usize)> = self.data.iter().map(order).collect();
        let boundary =
            |index: usize| if by_list { orders[0].0.list_start_from(index) } else { index };
        let ranges = batches(self.data[0].len(), most)
            .map(|range| boundary(range.start)..boundary(range.end));
        let mut ranges = ranges.filter(|range| !range.is_empty());

        let values = most.saturating_mul(self.data.len() * self.scaled.input.shape().values());
        let (mut ready, ahead) = (Vec::new(), (self.values_ahead / values).clamp(1, MAX_AHEAD));
        loop {
            let (coming, mut made): (Vec<_>, _) =
                (ranges.by_ref().take(ahead).collect(), Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    made = coming.into_par_iter().map(|range| self.batch(&orders, range)).collect()
                });
                ready.into_iter().try_for_each(&mut step)
            })?;
            if made.is_empty() {
                return Ok(());
            }
            ready = made;
        }
    }

    fn batch(&self, orders: &[(Subset, usize)], range: Range<usize>) -> Batch<'a> {
        let rows = |(order, offset): &(Subset, usize)| {
            order.rows(offset + range.start..offset + range.end)
        };
        let rows: Vec<Rows> = orders.iter().map(rows).collect();
        let inputs = if self.by_row {
            Inputs::Rows(
                orders
                    .iter()
                    .flat_map(|(order, _)| &order.indices()[range.clone()])
                    .map(|&row| row as usize)
                    .collect(),
            )
        } else {
            let scaled =
                rows.iter().map(|rows| self.scaled.input.floats(&rows.raw, self.scaled.input_step));
            Inputs::Scaled(
                scaled
                    .reduce(|mut all, more| {
                        all.extend(more);
                        all
                    })
                    .unwrap_or_default(),
            )
        };
        Batch { loss: self.training_run.objective.loss(&rows, self.shares), range, inputs }
    }
}
