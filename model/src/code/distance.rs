//! A code's minimum distance: the fewest outputs in which two categories differ.

use sharpbit_runtime::LabelSet;

use super::Code;

/// The most sets of labels that are tried.
const EFFORT: usize = 1 << 23;

impl Code {
    /// 0 means that two categories cannot be told apart. `None` means that the search is too long.
    pub fn distance(&self) -> Option<usize> {
        match self.repeats() {
            Some(repeats) => return Some(repeats),
            None if *self == Self::all_pairs(self.labels) => return Some(self.labels),
            None => {}
        }
        // The code is linear, so that is the least weight of a codeword, which is a sum of its labels'.
        let column = |label: usize| {
            let bits: Vec<bool> = self.codeword(LabelSet::from_iter([label])).collect();
            bits.chunks(64)
                .map(|bits| bits.iter().fold(0, |word, &bit| word << 1 | u64::from(bit)))
                .collect()
        };
        let columns: Vec<Vec<u64>> = (0..self.labels).map(column).collect();
        let (mut floor, mut effort) = (usize::MAX, EFFORT);
        // Where the labels are outputs, a codeword weighs at least its number of labels.
        for size in 1..=self.labels {
            if size < floor || !self.is_systematic() {
                floor = floor.min(lightest(
                    &columns,
                    size,
                    &mut vec![0; columns[0].len()],
                    &mut effort,
                )?);
            }
        }
        Some(floor)
    }
}

/// The least weight of `sum` with `size` of the columns added to it.
fn lightest(
    columns: &[Vec<u64>],
    size: usize,
    sum: &mut [u64],
    effort: &mut usize,
) -> Option<usize> {
    if size == 0 {
        *effort = effort.checked_sub(1)?;
        return Some(sum.iter().map(|word| word.count_ones() as usize).sum());
    }
    let mut floor = usize::MAX;
    for first in 0..=columns.len() - size {
        let toggle = |sum: &mut [u64]| {
            sum.iter_mut().zip(&columns[first]).for_each(|(sum, word)| *sum ^= word)
        };
        toggle(sum);
        floor = floor.min(lightest(&columns[first + 1..], size - 1, sum, effort)?);
        toggle(sum);
    }
    Some(floor)
}
