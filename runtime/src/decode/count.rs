//! The n-choose-k decoder: `p(y) = p(k) · exp(S(y)) / Z_k`, where `y` has `k` labels, `S` sums the scores
//! over its codeword, and `Z_k` sums `exp(S)` over all categories with `k` labels.
//!
//! `Z_k` depends on the input, so it is computed here, as a logarithm in the unit of scores.

use super::walk::walk;
use super::{Decision, top, write};

/// Stands for the logarithm of 0. Sums of scores stay above it, and adding one does not overflow.
const NONE: i32 = -(1 << 30);
/// `4096 · ln(1 + exp(−n / 8))`
const SOFTPLUS: [u16; 74] = [
    2839, 2591, 2359, 2143, 1942, 1756, 1585, 1427, 1283, 1152, 1032, 923, 825, 736, 656, 584, 520,
    462, 410, 364, 323, 286, 254, 225, 199, 176, 156, 138, 122, 108, 95, 84, 74, 66, 58, 51, 45,
    40, 35, 31, 28, 24, 21, 19, 17, 15, 13, 11, 10, 9, 8, 7, 6, 5, 5, 4, 4, 3, 3, 3, 2, 2, 2, 2, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 0,
];

/// The fewest labels that can be true, and `ln p(k)` from there on, but for a constant.
#[derive(Clone, Copy)]
struct Counts<'a> {
    least: usize,
    logits: &'a [i32],
}

/// What is known of the categories with one number of labels.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Level {
    log_sum: i32,
    highest: i32,
    second: i32,
    best: u32,
}

const EMPTY: Level = Level { log_sum: NONE, highest: NONE, second: NONE, best: 0 };

/// `ln(exp(a) + exp(b))` in the unit of scores, to within 3 of its steps.
pub fn log_add(a: i32, b: i32) -> i32 {
    let gap = a.abs_diff(b) as usize;
    let extra = match SOFTPLUS.get(gap >> 9..) {
        Some(&[near, far, ..]) => {
            usize::from(near) - ((usize::from(near - far) * (gap & 511) + 256) >> 9)
        }
        _ => 0,
    };
    a.max(b).wrapping_add(extra as i32)
}

/// Writes the likeliest category to `words`.
///
/// `table` has the fewest labels that can be true, and the length of the fixed prior that follows. With
/// none, the last scores are those of a count head. Then come the code's flips as [`any`](super::any)
/// reads them, unless it is the identity. `signed` and `levels` are working space: one for each score,
/// and one for each count from 0 to the most.
///
/// ```
/// // Every score is negative, and yet exactly two labels must be true.
/// let (mut words, mut levels) = ([0], [Default::default(); 3]);
/// sharpbit_runtime::decode::counted(&[-9, -2, -5], &[2, 1, 0], 3, &mut [0; 3], &mut levels, &mut words);
/// assert_eq!(words, [0b110]);
/// ```
pub fn counted(
    scores: &[i32],
    table: &[u32],
    labels: usize,
    signed: &mut [i32],
    levels: &mut [Level],
    words: &mut [u32],
) -> Decision {
    let Some((&[least, len], rest)) = table.split_first_chunk() else { return Decision::default() };
    let (least, (prior, flips)) =
        (least as usize, rest.split_at_checked(len as usize).unwrap_or_default());
    let head = if prior.is_empty() { levels.len().saturating_sub(least) } else { 0 };
    let (scores, head) = scores.split_at(scores.len().saturating_sub(head));
    let counts = Counts {
        least,
        logits: if prior.is_empty() { head } else { zerocopy::transmute_ref!(prior) },
    };
    levels.fill(EMPTY);
    if flips.is_empty() {
        by_recursion(scores, counts, levels, words)
    } else {
        by_walk(scores, zerocopy::transmute_ref!(flips), labels, counts, signed, levels, words)
    }
}

/// The categories with `k` of the first `n` labels are those with `k` or `k − 1` of the first `n − 1`.
fn by_recursion(
    scores: &[i32],
    counts: Counts,
    levels: &mut [Level],
    words: &mut [u32],
) -> Decision {
    if let Some(empty) = levels.first_mut() {
        (empty.log_sum, empty.highest) = (0, 0);
    }
    for (seen, &score) in scores.iter().enumerate() {
        let mut below = EMPTY;
        for level in levels.iter_mut().take(seen + 2) {
            let without = *level;
            level.log_sum = log_add(without.log_sum, below.log_sum.wrapping_add(score));
            level.highest = without.highest.max(below.highest.wrapping_add(score));
            below = without;
        }
    }
    let (count, decision) = likeliest(counts, levels);
    let [_, _, lowest, next] = top::take(scores, count, words);
    Decision { margin: decision.margin.min(lowest.saturating_sub(next)), ..decision }
}

fn by_walk(
    scores: &[i32],
    flips: &[u16],
    labels: usize,
    counts: Counts,
    signed: &mut [i32],
    levels: &mut [Level],
    words: &mut [u32],
) -> Decision {
    walk(scores, flips, labels, signed, |category, count, sum| {
        if let Some(level) = levels.get_mut(count) {
            level.log_sum = log_add(level.log_sum, sum);
            level.second = level.second.max(sum.min(level.highest));
            if (sum, level.best) > (level.highest, category) {
                (level.highest, level.best) = (sum, category);
            }
        }
    });
    let (count, decision) = likeliest(counts, levels);
    let level = levels.get(count).copied().unwrap_or_default();
    write(words, level.best);
    Decision { margin: decision.margin.min(level.highest.saturating_sub(level.second)), ..decision }
}

/// The count whose best category is likeliest, and its lead over the other counts'. The fewest win a tie.
fn likeliest(counts: Counts, levels: &[Level]) -> (usize, Decision) {
    let (mut best, mut highest, mut second) = (0, i32::MIN, i32::MIN);
    for ((count, level), logit) in levels.iter().enumerate().skip(counts.least).zip(counts.logits) {
        let merit = logit.wrapping_add(level.highest.wrapping_sub(level.log_sum));
        second = second.max(merit.min(highest));
        if merit > highest {
            (best, highest) = (count, merit);
        }
    }
    (best, Decision { total: highest, margin: highest.saturating_sub(second) })
}
