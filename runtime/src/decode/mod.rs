//! From scores to labels.
//!
//! A category is numbered with label `i` as bit `i`, and a decoder writes it to a slice of words.
//! Where categories tie, the lowest number wins, unless a decoder says otherwise.

mod count;
mod list;
mod pairs;
mod syndrome;
mod top;
mod tree;
mod walk;

pub use count::{Level, counted, log_add};
pub use list::listed;
pub use pairs::{MAX_PAIR_LABELS, Pair, soft};
pub use syndrome::syndrome;
pub use top::{rank, top};
pub use tree::{Branch, tree};
pub use walk::any;

use crate::reference::SCORE_UNIT;

/// How a decoder's category fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Decision {
    /// The sum of the scores over its codeword.
    pub total: i32,
    /// How far the runner-up's total is behind.
    pub margin: i32,
}

/// The most scores that [`nearest`] reads.
pub const MAX_TABLE_OUTPUTS: usize = 32 * WORDS;
const WORDS: usize = 4;
/// The table's search rules out this many categories at a time.
const BLOCK: usize = 16;

/// Sets bit `n` of `words` where score `n` is positive. This decodes the identity code, hard or soft.
///
/// ```
/// let mut words = [0];
/// sharpbit_runtime::decode::signs(&[5, 0, -3, 1], &mut words);
/// assert_eq!(words, [0b1001]);
/// ```
pub fn signs(scores: &[i32], words: &mut [u32]) -> Decision {
    let mut decision = Decision { total: 0, margin: i32::MAX };
    for (word, scores) in words.iter_mut().zip(scores.chunks(32)) {
        *word = scores.iter().rfold(0, |bits, &score| {
            decision.total = decision.total.wrapping_add(score.max(0));
            decision.margin = decision.margin.min(score.wrapping_abs());
            bits << 1 | u32::from(score > 0)
        });
    }
    decision
}

/// Decodes an imported model's outputs: the labels that reach their `limits` or, with none, the first of the largest.
/// A step of the margin counts as `gain`.
///
/// ```
/// let mut words = [0];
/// let found = sharpbit_runtime::decode::outputs(&[5, 9, -3], &[5, 20, -9], 100, &mut words);
/// assert_eq!((words, found.margin), ([0b101], 50));
/// ```
pub fn outputs(outputs: &[i32], limits: &[i32], gain: i32, words: &mut [u32]) -> Decision {
    words.fill(0);
    let mut halves =
        if limits.is_empty() { top(outputs, 1, words).margin.saturating_mul(2) } else { i32::MAX };
    for (label, (output, limit)) in outputs.iter().zip(limits).enumerate() {
        set(words, label, output >= limit);
        halves = halves.min((output.wrapping_sub(*limit) << 1 | 1).wrapping_abs());
    }
    Decision { total: 0, margin: halves.min(512).wrapping_mul(gain) / 2 }
}

/// Decodes a repetition code, whose scores are several rounds of one for each label. A label is set if
/// the sum of its scores is positive or, if `hard`, if most of them are.
///
/// ```
/// let mut words = [0];
/// sharpbit_runtime::decode::votes(&[1, 1, -900, 1, 1, -1], 2, true, &mut words);
/// assert_eq!(words, [0b11]);
/// ```
pub fn votes(scores: &[i32], labels: usize, hard: bool, words: &mut [u32]) -> Decision {
    words.fill(0);
    let mut decision = Decision { total: 0, margin: i32::MAX };
    for label in 0..labels {
        let (mut sum, mut at) = (0i32, label);
        while let Some(&score) = scores.get(at) {
            let vote = if score > 0 { SCORE_UNIT } else { -SCORE_UNIT };
            (sum, at) = (sum.wrapping_add(if hard { vote } else { score }), at + labels);
        }
        set(words, label, sum > 0);
        decision = Decision {
            total: decision.total.wrapping_add(sum.max(0)),
            margin: decision.margin.min(sum.wrapping_abs()),
        };
    }
    decision
}

fn contains(words: &[u32], label: usize) -> bool {
    words.get(label / 32).is_some_and(|word| word >> (label % 32) & 1 == 1)
}

fn set(words: &mut [u32], label: usize, value: bool) {
    if let Some(word) = words.get_mut(label / 32) {
        *word |= u32::from(value) << (label % 32);
    }
}

fn write(words: &mut [u32], category: u32) {
    if let Some(first) = words.first_mut() {
        *first = category;
    }
}

/// Hard decoding: the category whose codeword differs from the scores' signs in the fewest places.
///
/// `codewords` lists every category's codeword in turn, each in as many words as [`signs`] fills. The
/// code must be a parity code. The search skips the runner-up, so each difference counts as a margin
/// of one logit below zero.
///
/// ```
/// // One label, repeated three times: two positive scores outvote a very negative one.
/// let mut words = [0];
/// sharpbit_runtime::decode::nearest(&[1, -900, 1], &[0b000, 0b111], &mut words);
/// assert_eq!(words, [1]);
/// ```
pub fn nearest(scores: &[i32], codewords: &[u32], answer: &mut [u32]) -> Decision {
    let mut received = [0; WORDS];
    signs(scores, &mut received);
    let words = scores.len().div_ceil(32).clamp(1, WORDS);
    let codeword = |category: usize| codewords.get(category * words..(category + 1) * words);
    let distance = |codeword: &[u32], mask: &[u32; WORDS]| differences(codeword, &received, mask);

    // Outputs that none of the lowest labels affect are the same throughout a block of categories.
    let mut fixed = [u32::MAX; _];
    for label in 0..BLOCK.ilog2() {
        fixed
            .iter_mut()
            .zip(codeword(1 << label).unwrap_or_default())
            .for_each(|(fixed, word)| *fixed &= !word);
    }
    // The first outputs are usually the labels themselves, so their signs give a close bound to beat.
    let count = codewords.len() / words;
    let guess = codeword(received[0] as usize & count.wrapping_sub(1));
    let (mut best, mut least) =
        (0, guess.map_or(u32::MAX, |guess| distance(guess, &[u32::MAX; _]) + 1));
    for first in (0..count).step_by(BLOCK) {
        if codeword(first).is_none_or(|codeword| distance(codeword, &fixed) >= least) {
            continue;
        }
        for (category, codeword) in
            (first..first + BLOCK).map_while(|category| Some((category, codeword(category)?)))
        {
            let distance = distance(codeword, &[u32::MAX; _]);
            if distance < least {
                (best, least) = (category as u32, distance);
            }
        }
    }
    write(answer, best);
    Decision { total: 0, margin: (least as i32).wrapping_mul(-SCORE_UNIT) }
}

#[inline(never)]
fn differences(codeword: &[u32], received: &[u32; WORDS], mask: &[u32; WORDS]) -> u32 {
    codeword
        .iter()
        .zip(received)
        .zip(mask)
        .map(|((word, bits), mask)| ((word ^ bits) & mask).count_ones())
        .sum()
}
