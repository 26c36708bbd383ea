//! Signs in the order of a file's rows that they are not independent. Their absence proves nothing.

use std::collections::BTreeMap;

use sharpbit_data::Dataset;
use sharpbit_data::summary::Role;
use sharpbit_model::{Result, error};
use sharpbit_runtime::LabelSet;

/// Independent answers score lower about once in a thousand audits.
const MIN_RUNS_SCORE: f64 = -3.1;
/// A log's labels change less than a quarter as often as those of shuffled rows.
const MAX_CHANGE_RATIO: f64 = 0.25;
/// Below this many changes in shuffled rows, that ratio can be chance.
const MIN_EXPECTED_CHANGES: f64 = 20.0;
/// The fewest rows of an episode that shows without a clock.
const MIN_EPISODE_ROWS: usize = 10;

/// Returns the Wald–Wolfowitz statistic over `sequences`. It is negative where right and wrong answers cluster.
pub fn compute_runs_score<'a>(sequences: impl IntoIterator<Item = &'a Vec<bool>>) -> f64 {
    let (mut excess, mut variance) = (0.0, 0.0);
    for sequence in sequences {
        let (count, right_count) =
            (sequence.len() as f64, sequence.iter().filter(|&&is_right| is_right).count() as f64);
        if 0.0 < right_count && right_count < count {
            let expected = 2.0 * right_count * (count - right_count) / count;
            excess += (sequence.chunk_by(bool::eq).count() - 1) as f64 - expected;
            variance += expected * (expected - 1.0) / (count - 1.0);
        }
    }
    if variance > 0.0 { excess / variance.sqrt() } else { 0.0 }
}

/// `answers` has each input's category and whether it was answered right, in the order of the file.
pub fn check_answers(answers: impl IntoIterator<Item = (LabelSet, bool)>) -> Result<()> {
    let mut sequences = BTreeMap::<LabelSet, Vec<bool>>::new();
    for (category, is_right) in answers {
        sequences.entry(category).or_default().push(is_right);
    }
    (compute_runs_score(sequences.values()) >= MIN_RUNS_SCORE).ok_or_else(|| error!(UnsoundAudit, [Group, AssumeIndependent], "the wrong answers come in runs in the order of the file, so its rows are not independent and would overstate the claim. Name the column of runs, machines or episodes as the group, or vouch for the rows"))
}

/// Returns each row's stretch of equal labels, if the file is a log of episodes. The answers do not reveal one if all are right.
///
/// A file that is only sorted by its labels is none. One that a streaming model takes as a sequence always is.
pub fn find_stretches(file: &Dataset, is_sequence: bool) -> Option<Vec<u32>> {
    let true_label_sets = Vec::from_iter((0..file.len()).map(|index| file.true_labels(index)));
    let run_lengths = Vec::from_iter(true_label_sets.chunk_by(Option::eq).map(<[_]>::len));
    let mut counts = BTreeMap::<_, f64>::new();
    true_label_sets.iter().for_each(|true_labels| *counts.entry(true_labels).or_default() += 1.0);
    let row_count = true_label_sets.len() as f64;
    let expected_changes =
        row_count - counts.values().map(|count| count * count).sum::<f64>() / row_count;
    let has_runs = expected_changes >= MIN_EXPECTED_CHANGES
        && run_lengths.len() as f64 <= MAX_CHANGE_RATIO * expected_changes;
    let has_clock = file.summary.columns.iter().any(|column| column.role == Role::Timestamp);
    let has_recurring_runs = run_lengths.len() >= 2 * counts.len()
        && run_lengths[1..run_lengths.len() - 1].iter().all(|&len| len >= MIN_EPISODE_ROWS);
    let stretches =
        (0..).zip(run_lengths).flat_map(|(stretch, len)| std::iter::repeat_n(stretch, len));
    (is_sequence || has_runs && (has_clock || has_recurring_runs)).then(|| stretches.collect())
}
