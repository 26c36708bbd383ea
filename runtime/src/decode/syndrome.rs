//! Hard decoding by a syndrome table, for a code whose first outputs are its labels and whose checks are few.

use super::{Decision, signs};
use crate::reference::SCORE_UNIT;

/// Writes the category whose codeword differs from the scores' signs in the fewest places to `words`.
///
/// `table` starts with a word for each label, that has a bit for each check which the label is in. For
/// each syndrome there follow the fewest errors that give it, and then the words of those among the labels.
///
/// ```
/// // One label with two copies as checks. They both disagree with it, so it is the one in error.
/// let table = [0b11, 0, 0, 1, 0, 1, 0, 1, 1];
/// let mut words = [0];
/// sharpbit_runtime::decode::syndrome(&[-900, 1, 1], &table, 1, &mut words);
/// assert_eq!(words, [1]);
/// ```
pub fn syndrome(scores: &[i32], table: &[u32], labels: usize, words: &mut [u32]) -> Decision {
    let (own, checks) = scores.split_at_checked(labels).unwrap_or_default();
    let (columns, leaders) = table.split_at_checked(labels).unwrap_or_default();
    let mut syndrome = [0];
    signs(checks, &mut syndrome);
    signs(own, words);
    let syndrome = own
        .iter()
        .zip(columns)
        .filter(|(score, _)| **score > 0)
        .fold(syndrome[0], |bits, (_, column)| bits ^ column);
    let leader =
        leaders.get((syndrome as usize).wrapping_mul(words.len() + 1)..).unwrap_or_default();
    let Some((&errors, flips)) = leader.split_first() else { return Decision::default() };
    words.iter_mut().zip(flips).for_each(|(word, flips)| *word ^= flips);
    Decision { total: 0, margin: errors.cast_signed().wrapping_mul(-SCORE_UNIT) }
}
