//! The tables that the runtime's decoders read. Each decoder describes its own.

use std::collections::VecDeque;

use sharpbit_runtime::LabelSet;
use zerocopy::IntoBytes;

use super::prior::PriorEntry;
use super::{Code, Count};

fn words_of(halves: &[u16]) -> Vec<u32> {
    let mut words = vec![0u32; halves.len().div_ceil(2)];
    words.as_mut_bytes()[..2 * halves.len()].copy_from_slice(halves.as_bytes());
    words
}

fn ones(code: &Code, category: LabelSet) -> impl Iterator<Item = usize> {
    code.codeword(category).enumerate().filter(|bit| bit.1).map(|bit| bit.0)
}

pub fn codewords(code: &Code) -> Vec<u32> {
    let packed = |number: u32| {
        ones(code, LabelSet::from_words(&[number])).collect::<LabelSet>().words()
            [..code.outputs().div_ceil(32)]
            .to_vec()
    };
    (0..1 << code.labels).flat_map(packed).collect()
}

/// A breadth-first search reaches each syndrome by its fewest errors, and among those by the earliest outputs.
pub fn syndromes(code: &Code) -> Vec<u32> {
    let (labels, checks) = (code.labels, code.outputs() - code.labels);
    let column = |output: usize| match output.checked_sub(labels) {
        Some(check) => 1 << check,
        None => ones(code, LabelSet::from_iter([output]))
            .skip(1)
            .map(|check| 1 << (check - labels))
            .sum(),
    };
    let columns: Vec<u32> = (0..code.outputs()).map(column).collect();
    let (mut leaders, mut queue) =
        (vec![None; 1 << checks], VecDeque::from([(0, 0, LabelSet::default())]));
    leaders[0] = Some((0, LabelSet::default()));
    while let Some((syndrome, errors, wrong)) = queue.pop_front() {
        for (output, column) in columns.iter().enumerate() {
            leaders[(syndrome ^ column) as usize].get_or_insert_with(|| {
                let wrong = wrong.iter().chain((output < labels).then_some(output)).collect();
                queue.push_back((syndrome ^ column, errors + 1, wrong));
                (errors + 1, wrong)
            });
        }
    }
    let entry = |(errors, wrong): (u32, LabelSet)| {
        [&[errors], &wrong.words()[..labels.div_ceil(32)]].concat()
    };
    columns[..labels].iter().copied().chain(leaders.into_iter().flatten().flat_map(entry)).collect()
}

pub fn flips(code: &Code) -> Vec<u32> {
    let mut flips = vec![code.labels as u16 + 1; code.labels + 1];
    for label in 0..code.labels {
        flips.extend(ones(code, LabelSet::from_iter([label])).map(|output| output as u16));
        flips[label + 1] = flips.len() as u16;
    }
    words_of(&flips)
}

pub fn counted(code: &Code, count: &Count) -> Vec<u32> {
    let mut table = vec![count.least as u32, count.prior.len() as u32];
    table.extend(count.prior.iter().map(|score| score.cast_unsigned()));
    table.extend(if code.is_identity() { Vec::new() } else { flips(code) });
    table
}

pub fn list(code: &Code, prior: &[PriorEntry]) -> Vec<u32> {
    let (mut list, mut last) = (Vec::new(), LabelSet::default());
    for &PriorEntry { category, score } in prior {
        let turning = |from: LabelSet, to: LabelSet| -> Vec<u16> {
            let bits = code.codeword(from).zip(code.codeword(to)).zip(0..);
            bits.filter(|&(change, _)| change == (false, true)).map(|(_, output)| output).collect()
        };
        let (on, off) = (turning(last, category), turning(category, last));
        list.extend([score.cast_unsigned(), (on.len() | off.len() << 16) as u32]);
        list.extend(&category.words()[..code.labels.div_ceil(32)]);
        list.extend(words_of(&[on, off].concat()));
        last = category;
    }
    list
}
