//! Which input is asked for next. It depends on earlier answers alone, not on when they came.

use std::collections::VecDeque;

use sharpbit_model::metrics::AccuracyCount;

use super::design::Design;
use super::rule::Rule;

/// How many inputs are settled at once, so that the link always has the next one to send.
const BATCH: usize = 32;

/// An input: the trial that it belongs to, and its place there.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct InputId {
    pub trial: usize,
    pub input: u64,
}

/// Runs every trial of `design`. `ask` says whether each of some inputs is answered right.
///
/// Every trial gets its first input before any gets a second. Those that the budget leaves undecided fail.
pub fn run<E>(
    design: &Design,
    mut ask: impl FnMut(&[InputId]) -> Result<Vec<bool>, E>,
) -> Result<Vec<AccuracyCount>, E> {
    let (mut shares, mut left) =
        (vec![AccuracyCount::default(); design.rules.len()], design.budget.unwrap_or(u64::MAX));
    let (mut fresh, mut open) = (0..shares.len(), VecDeque::<usize>::new());
    loop {
        let mut input_ids: Vec<InputId> =
            fresh.by_ref().take(BATCH).map(|trial| InputId { trial, input: 0 }).collect();
        open.extend(input_ids.iter().map(|input_id| input_id.trial));
        if input_ids.is_empty() {
            let mut asked = Vec::new();
            while input_ids.len() < BATCH
                && let Some(trial) = open.pop_front()
            {
                let (rule, done) = (design.rules[trial], shares[trial].inputs as u64);
                if rule.verdict(shares[trial].right as u64, done).is_none() {
                    let end =
                        if let Rule::Fixed { instances, .. } = rule { instances } else { done + 1 };
                    input_ids.extend((done..end).take(BATCH).map(|input| InputId { trial, input }));
                    asked.push(trial);
                }
            }
            asked.into_iter().rev().for_each(|trial| open.push_front(trial));
        }
        input_ids.truncate(left.min(input_ids.len() as u64) as usize);
        if input_ids.is_empty() {
            return Ok(shares);
        }
        left -= input_ids.len() as u64;
        input_ids
            .iter()
            .zip(ask(&input_ids)?)
            .for_each(|(input_id, right)| shares[input_id.trial].add(right));
    }
}
