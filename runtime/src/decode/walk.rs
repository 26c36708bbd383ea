//! Exact soft decoding of any code, by a Gray-code walk: each step flips one label, and so a few outputs.

use super::{Decision, MAX_PAIR_LABELS, write};

/// Writes the category with the highest sum of scores over its codeword to `words`.
///
/// `flips` starts with `labels + 1` places in itself. Between each two lie the outputs that one label is
/// in. `signed` is working space, one for each score.
///
/// ```
/// // The outputs are label 0, label 1, and their parity.
/// let mut words = [0];
/// sharpbit_runtime::decode::any(&[90, -5, -80], &[3, 5, 7, 0, 2, 1, 2], 2, &mut [0; 3], &mut words);
/// assert_eq!(words, [0b11]);
/// ```
pub fn any(
    scores: &[i32],
    flips: &[u16],
    labels: usize,
    signed: &mut [i32],
    words: &mut [u32],
) -> Decision {
    let (mut best, mut highest, mut second) = (0, i32::MIN, i32::MIN);
    walk(scores, flips, labels, signed, |category, _, sum| {
        if sum >= second {
            second = sum.min(highest);
            if (sum, best) > (highest, category) {
                (best, highest) = (category, sum);
            }
        }
    });
    write(words, best);
    Decision { total: highest, margin: highest.saturating_sub(second) }
}

/// Calls `visit(category, its number of labels, its sum)` for every category.
#[inline(always)]
pub(super) fn walk(
    scores: &[i32],
    flips: &[u16],
    labels: usize,
    signed: &mut [i32],
    mut visit: impl FnMut(u32, usize, i32),
) {
    // What flipping each output would add.
    signed.iter_mut().zip(scores).for_each(|(signed, &score)| *signed = score);
    let (mut category, mut count, mut sum) = (0u32, 0, 0i32);
    for step in 1..=1u32 << labels.min(MAX_PAIR_LABELS) {
        visit(category, count, sum);
        let label = step.trailing_zeros() as usize;
        let Some(&[start, end, ..]) = flips.get(label..).filter(|_| label < labels) else { return };
        for &output in flips.get(start.into()..end.into()).unwrap_or_default() {
            if let Some(gain) = signed.get_mut(usize::from(output)) {
                (sum, *gain) = (sum.wrapping_add(*gain), gain.wrapping_neg());
            }
        }
        category ^= 1 << label;
        count = if category >> label & 1 == 1 { count + 1 } else { count - 1 };
    }
}
