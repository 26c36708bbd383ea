//! A prior over categories: a list of those that get a bonus.
//!
//! Each entry says how its codeword differs from the one before, so that neighbours cost little.
//!
//! | words | field |
//! |---|---|
//! | 1 | the bonus, an `i32` that is not negative |
//! | 1 | how many outputs turn on, and how many turn off, as two `u16` |
//! | ⌈labels / 32⌉ | the category |
//! | the rest | those outputs' indices as `u16`, padded to a whole word |

use super::Decision;

/// Writes the category with the highest sum of scores and bonus to `words`.
///
/// With `searched`, `words` holds the best of all categories without bonuses, and it competes too.
/// Where categories tie, a listed one wins, and then the earliest.
///
/// ```
/// // Label 0 alone has a bonus of 7, and both labels together have none.
/// let list = [7, 1, 0b01, 0, 0, 1, 0b11, 1];
/// let mut words = [0];
/// let found = sharpbit_runtime::decode::listed(&[-20, 3], &list, None, &mut words);
/// assert_eq!((words, found.total, found.margin), ([0b01], -13, 4));
/// ```
pub fn listed(
    scores: &[i32],
    mut list: &[u32],
    searched: Option<Decision>,
    words: &mut [u32],
) -> Decision {
    let (mut best, mut highest, mut second) = (None, i32::MIN, i32::MIN);
    let (mut sum, mut unlisted) = (0i32, searched.map(|searched| searched.total));
    let add = |outputs: &[u16]| {
        let score = |&output: &u16| scores.get(usize::from(output)).copied().unwrap_or(0);
        outputs.iter().map(score).fold(0, i32::wrapping_add)
    };
    while let Some((&[bonus, counts], rest)) = list.split_first_chunk()
        && let (on, off) = ((counts & 0xffff) as usize, (counts >> 16) as usize)
        && let Some((category, rest)) = rest.split_at_checked(words.len())
        && let Some((outputs, rest)) = rest.split_at_checked((on + off).div_ceil(2))
    {
        let outputs: &[u16] = zerocopy::transmute_ref!(outputs);
        let part = |range| outputs.get(range).map_or(0, add);
        sum = sum.wrapping_add(part(0..on)).wrapping_sub(part(on..on + off));
        if unlisted == Some(sum) && category.iter().eq(&*words) {
            unlisted = None;
        }
        let total = sum.wrapping_add(bonus.cast_signed());
        second = second.max(total.min(highest));
        if total > highest {
            (best, highest) = (Some(category), total);
        }
        list = rest;
    }
    // If the search's runner-up is listed, it was counted above with more, or it is the winner, and
    // then the search's best is the closer rival.
    if let Some(searched) = searched {
        second = second.max(searched.total.wrapping_sub(searched.margin));
    }
    if let Some(total) = unlisted {
        second = second.max(total.min(highest));
        if total > highest {
            (best, highest) = (None, total);
        }
    }
    words.iter_mut().zip(best.unwrap_or_default()).for_each(|(word, &listed)| *word = listed);
    Decision { total: highest, margin: highest.saturating_sub(second) }
}
