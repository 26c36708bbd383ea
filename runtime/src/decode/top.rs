//! The highest scores, as a set or in order. Among equal scores, the lowest index comes first.

use super::{Decision, contains, set};

/// Writes the `k` labels with the highest scores to `words`. The margin is the highest score's lead
/// over the best that is left out.
///
/// ```
/// let mut words = [0];
/// let found = sharpbit_runtime::decode::top(&[5, 9, -3, 5], 2, &mut words);
/// assert_eq!((words, found.margin), ([0b0011], 4));
/// ```
pub fn top(scores: &[i32], k: usize, words: &mut [u32]) -> Decision {
    let [total, highest, _, next] = take(scores, k, words);
    Decision { total, margin: highest.saturating_sub(next) }
}

/// Gives the sum of the `k` that it sets, the highest and the lowest of them, and the highest of the rest.
pub(super) fn take(scores: &[i32], k: usize, words: &mut [u32]) -> [i32; 4] {
    words.fill(0);
    let [mut total, mut highest, mut lowest] = [0i32, i32::MIN, i32::MAX];
    for taken in 0..=k.min(scores.len()) {
        let (mut best, mut score) = (0, i32::MIN);
        for (label, &other) in scores.iter().enumerate() {
            if other > score && !contains(words, label) {
                (best, score) = (label, other);
            }
        }
        if taken == k {
            return [total, highest, lowest, score];
        }
        set(words, best, true);
        [total, highest, lowest] = [total.wrapping_add(score), highest.max(score), score];
    }
    [total, highest, lowest, i32::MIN]
}

/// Fills `order` with the indices of the highest scores, best first, and gives that part of it.
///
/// ```
/// assert_eq!(sharpbit_runtime::decode::rank(&[5, 9, -3, 5], &mut [0; 3]), [1, 0, 3]);
/// ```
pub fn rank<'a>(scores: &[i32], order: &'a mut [u16]) -> &'a [u16] {
    let mut filled = 0;
    for (index, &score) in (0..=u16::MAX).zip(scores) {
        filled = order.len().min(filled + 1);
        let is_last_free = usize::from(index) < order.len();
        let ranked = order.get_mut(..filled).unwrap_or_default();
        let held = ranked.get(..filled.saturating_sub(is_last_free.into())).unwrap_or_default();
        let place = held.partition_point(|&other| scores.get(usize::from(other)) >= Some(&score));
        let mut carried = index;
        ranked.iter_mut().skip(place).for_each(|slot| core::mem::swap(slot, &mut carried));
    }
    order.get(..filled).unwrap_or_default()
}
