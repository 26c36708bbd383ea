//! Exact soft decoding of a sparse code: each label, and the pairs along a tree that spans them.
//!
//! One pass from the leaves finds what setting each label gains, given the best for all below it.
//! One pass back picks the labels, and finds the best category in which each of them is flipped.

use super::{Decision, contains, set};

/// A label, the label that it hangs from, and the index of their parity among the pairs' scores.
pub type Branch = [u8; 3];

/// Writes the category with the highest sum of scores over its codeword to `words`.
///
/// `scores` has each label's, and then each pair's. A label's branch comes after all that hang from
/// it. `gains` is working space, one for each label.
///
/// ```
/// // Label 1 leans to "no", but label 0 and their parity are sure that it is set.
/// let mut words = [0];
/// let found = sharpbit_runtime::decode::tree(&[90, -5, -80], &[[1, 0, 0]], &mut [0; 2], &mut words);
/// assert_eq!((words, found.total, found.margin), ([0b11], 85, 75));
/// ```
pub fn tree(scores: &[i32], branches: &[Branch], gains: &mut [i32], words: &mut [u32]) -> Decision {
    words.fill(0);
    search(scores, branches, gains, words).unwrap_or_default()
}

fn search(
    scores: &[i32],
    branches: &[Branch],
    gains: &mut [i32],
    words: &mut [u32],
) -> Option<Decision> {
    let (labels, pairs) = scores.split_at_checked(gains.len())?;
    gains.iter_mut().zip(labels).for_each(|(gain, &score)| *gain = score);
    let mut total = 0i32;
    for branch in branches {
        let [label, above, pair] = branch.map(usize::from);
        let (gain, odd) = (*gains.get(label)?, *pairs.get(pair)?);
        total = total.wrapping_add(gain.wrapping_add(odd).max(0));
        let above = gains.get_mut(above)?;
        *above = above.wrapping_add(pull(gain, odd));
    }
    let root = usize::from(branches.last()?[1]);
    let gain = *gains.get(root)?;
    set(words, root, gain > 0);
    let mut margin = gain.wrapping_abs();
    for branch in branches.iter().rev() {
        let [label, above, pair] = branch.map(usize::from);
        let (gain, odd) = (*gains.get(label)?, *pairs.get(pair)?);
        let above_is_set = contains(words, above);
        set(words, label, gain > if above_is_set { odd } else { odd.wrapping_neg() });
        let from_rest = gains.get(above)?.wrapping_sub(pull(gain, odd));
        let whole = gain.wrapping_add(pull(from_rest, odd));
        *gains.get_mut(label)? = whole;
        margin = margin.min(whole.wrapping_abs());
    }
    Some(Decision { total: total.wrapping_add(gain.max(0)), margin })
}

/// What setting a label adds through a neighbour that has this gain, where their parity scores `odd`.
fn pull(gain: i32, odd: i32) -> i32 {
    gain.max(odd).wrapping_sub(gain.wrapping_add(odd).max(0))
}
