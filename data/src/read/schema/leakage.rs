//! Tests of whether a column gives the labels away.

use sharpbit_model::{Result, hints};
use sharpbit_runtime::LabelSet;

use super::hints::is_outcome;
use super::labels::Labels;
use crate::read::frame::names::list_some;
use crate::read::frame::{Column, Frame, cell};

const BIN_COUNT: usize = 8;
/// A χ² with 7 degrees of freedom passes this by chance about once in 70,000 tests.
const MIN_CHI_SQUARED: f64 = 34.0;
/// A table with more yes/no features holds words or flags, some of which predict a label well.
const MAX_FLAG_COLUMNS: usize = 32;
/// With fewer rows on either side, a column can match a label by chance.
const MIN_ROW_COUNT: usize = 8;
const MIN_OVERLAP: f64 = 0.9;

/// Whether any label's rate differs between the column's quantiles.
pub fn is_associated(column: &Column, labels: &Labels) -> bool {
    let numbers = column.iter_values().map(|value| value.to_number());
    let mut rows =
        Vec::from_iter(numbers.zip(&labels.true_label_sets).filter(|row| !row.0.is_nan()));
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let bins = Vec::from_iter(rows.chunks(rows.len().div_ceil(BIN_COUNT)));
    let mut counts = vec![vec![0.0; bins.len()]; labels.names.len()];
    for (index, bin) in bins.iter().enumerate() {
        bin.iter()
            .flat_map(|row| labels.categories[*row.1 as usize].iter())
            .for_each(|label| counts[label][index] += 1.0);
    }
    counts.iter().any(|counts| {
        let rate = counts.iter().sum::<f64>() / rows.len() as f64;
        let terms = counts.iter().zip(&bins).map(|(count, bin)| {
            (count - rate * bin.len() as f64).powi(2) / (rate * (1.0 - rate) * bin.len() as f64)
        });
        // In a small table even a perfect split gives only the number of rows.
        terms.sum::<f64>() > MIN_CHI_SQUARED.min(0.75 * rows.len() as f64)
    })
}

/// Fails if yes/no columns, or nominal ones named like an outcome, restate a label or whether there is any.
///
/// Firmware cannot read such a column, so a model that used it would fail on the device.
pub fn check_leakage(
    frame: &Frame,
    labels: &Labels,
    flag_columns: &[usize],
    nominal_columns: &[usize],
    has_measurements: bool,
) -> Result<()> {
    let is_named_outcome = |column: &&usize| is_outcome(&frame.columns[**column].name);
    let any_name_counts = has_measurements
        && (labels.list.is_none() || labels.categories.contains(&LabelSet::default()));
    let flags = flag_columns.iter().filter(|column| {
        flag_columns.len() <= MAX_FLAG_COLUMNS && (any_name_counts || is_named_outcome(column))
    });
    let suspects = flags.chain(nominal_columns.iter().filter(is_named_outcome));
    let suspects = Vec::from_iter(
        suspects
            .filter_map(|&column| Some((column, frame.columns[column].encode(256, cell::key)?))),
    );
    if suspects.is_empty() {
        return Ok(());
    }
    for label in (0..labels.names.len()).map(Some).chain([None]) {
        let is_true =
            |set: &LabelSet| label.map_or(*set != LabelSet::default(), |label| set.contains(label));
        let target = Vec::from_iter(
            labels
                .true_label_sets
                .iter()
                .map(|&true_labels| is_true(&labels.categories[true_labels as usize])),
        );
        let true_count = target.iter().filter(|&&is_true| is_true).count();
        let (mut union, mut names) = (vec![false; target.len()], Vec::new());
        for (column, encoded) in &suspects {
            let mut counts = vec![[0.0f64; 2]; encoded.texts.len()];
            encoded
                .codes
                .iter()
                .zip(&target)
                .for_each(|(&code, &is_true)| counts[code as usize][usize::from(is_true)] += 1.0);
            // A value implies the target if the target is seldom false with it, both for that value and overall.
            let false_count = (target.len() - true_count) as f64;
            let implies =
                Vec::from_iter(counts.iter().map(|&[no, yes]| {
                    yes >= 4.0 && no <= (1.0 - MIN_OVERLAP) * yes.min(false_count)
                }));
            union
                .iter_mut()
                .zip(&encoded.codes)
                .for_each(|(is_implied, &code)| *is_implied |= implies[code as usize]);
            names.extend(implies.contains(&true).then_some(frame.columns[*column].name.as_str()));
        }
        let min_count = true_count.min(target.len() - true_count);
        let mismatch_count =
            union.iter().zip(&target).filter(|(implied, actual)| implied != actual).count();
        if min_count >= MIN_ROW_COUNT
            && mismatch_count as f64 <= (1.0 - MIN_OVERLAP) * min_count as f64
        {
            let subject = label.map_or("whether any label is true".to_owned(), |label| {
                format!("the label {:?}", labels.names[label])
            });
            return Err(frame.create_error(format!(
                "{} alone can tell {subject}, in {} of {} rows. Ignore that if it is an outcome which the device cannot measure, or else keep it",
                list_some(&names), target.len() - mismatch_count, target.len()
            )).with_hints(hints![Ignore = names.join(","), Keep = names.join(",")]));
        }
    }
    Ok(())
}
