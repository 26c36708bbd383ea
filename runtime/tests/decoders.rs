//! The decoders against brute force.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sharpbit_runtime::decode::{Decision, Pair, listed, nearest, signs, soft, tree};
use sharpbit_runtime::reference::MAX_SCORE;

fn bit(category: u32, [a, b]: Pair) -> bool {
    (category & (1 << a | 1 << b)).count_ones() % 2 == 1
}

/// The lowest category with the highest merit.
fn best(labels: u8, merit: impl Fn(u32) -> i64) -> u32 {
    (0..1 << labels).rev().max_by_key(|&category| merit(category)).unwrap()
}

/// The highest merit, and its lead as far as a confidence tells leads apart.
fn decision(categories: impl Iterator<Item = u32>, merit: impl Fn(u32) -> i64) -> (i64, i64) {
    let mut merits: Vec<i64> = categories.map(merit).chain([i64::MIN / 2]).collect();
    merits.sort_by_key(|&merit| -merit);
    (merits[0], (merits[0] - merits[1]).min(MAX_SCORE.into()))
}

fn run(decoder: impl FnOnce(&mut [u32]) -> Decision) -> (u32, (i64, i64)) {
    let mut words = [u32::MAX];
    let Decision { total, margin } = decoder(&mut words);
    (words[0], (total.into(), margin.min(MAX_SCORE).into()))
}

fn sum(outputs: &[(Pair, i32)], category: u32) -> i64 {
    outputs.iter().filter(|output| bit(category, output.0)).map(|output| i64::from(output.1)).sum()
}

/// Codes with repeats and gaps, and scores that are small enough to tie or large enough to saturate.
fn codes() -> impl Strategy<Value = (u8, Vec<(Pair, i32)>)> {
    (1..=11u8, prop_oneof![Just(2), Just(MAX_SCORE)]).prop_flat_map(|(labels, reach)| {
        (Just(labels), vec(([0..labels, 0..labels], -reach..=reach), 1..=128))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn soft_finds_the_best_sum((labels, outputs) in codes()) {
        let (pairs, scores): (Vec<Pair>, Vec<i32>) = outputs.iter().copied().unzip();
        let merit = |category| sum(&outputs, category);
        prop_assert_eq!(run(|words| soft(&scores, &pairs, labels.into(), words)), (best(labels, merit), decision(0..1 << labels, merit)));
    }

    #[test]
    fn the_tree_finds_the_best_sum(draws in vec((any::<u8>(), -9..=9, -9..=9), 2..=11), turn: u8) {
        let labels = draws.len() as u8;
        let name = |label: u8| (label + turn % labels) % labels;
        let branches: Vec<_> = (1..labels).rev().map(|at| [name(at), name(draws[usize::from(at)].0 % at), at - 1]).collect();
        let singles = (0..labels).map(|label| ([label; 2], draws[usize::from(label)].1));
        let outputs: Vec<_> = singles.chain(branches.iter().rev().map(|&[a, b, at]| ([a, b], draws[usize::from(at)].2))).collect();
        let scores: Vec<i32> = outputs.iter().map(|output| output.1).collect();
        let (category, found) = run(|words| tree(&scores, &branches, &mut vec![7; draws.len()], words));
        prop_assert_eq!((sum(&outputs, category), found), (found.0, decision(0..1 << labels, |category| sum(&outputs, category))));
    }

    #[test]
    fn the_list_finds_the_best_sum_with_bonuses((labels, outputs) in codes(), draws in vec((any::<u32>(), 0..9u32), 1..30), open: bool) {
        let (pairs, scores): (Vec<Pair>, Vec<i32>) = outputs.iter().copied().unzip();
        let bonuses: std::collections::BTreeMap<u32, u32> = draws.iter().map(|&(bits, bonus)| (bits % (1 << labels), bonus)).collect();
        let (mut list, mut last) = (Vec::new(), 0);
        for (&category, &bonus) in &bonuses {
            let turning = |from, to| (0..pairs.len() as u32).filter(|&at| !bit(from, pairs[at as usize]) && bit(to, pairs[at as usize])).collect::<Vec<_>>();
            let (on, off) = (turning(last, category), turning(category, last));
            list.extend([bonus, (on.len() | off.len() << 16) as u32, category]);
            list.extend([on, off].concat().chunks(2).map(|two| two[0] | two.get(1).unwrap_or(&0) << 16));
            last = category;
        }
        let (category, found) = run(|words| {
            let searched = open.then(|| soft(&scores, &pairs, labels.into(), words));
            listed(&scores, &list, searched, words)
        });
        let merit = |category| sum(&outputs, category) + i64::from(*bonuses.get(&category).unwrap_or(&0));
        let allowed = |category: &u32| open || bonuses.contains_key(category);
        prop_assert!(allowed(&category));
        prop_assert_eq!((merit(category), found), (found.0, decision((0..1 << labels).filter(allowed), merit)));
    }

    #[test]
    fn the_table_finds_the_nearest_codeword((labels, outputs) in codes()) {
        let word = |category, chunk: &[(Pair, i32)]| chunk.iter().enumerate().map(|(at, output)| u32::from(bit(category, output.0)) << at).sum();
        let table: Vec<u32> = (0..1 << labels).flat_map(|category| outputs.chunks(32).map(move |chunk| word(category, chunk))).collect();
        let agreeing = |category| outputs.iter().filter(|output| bit(category, output.0) == (output.1 > 0)).count() as i64;
        let scores: Vec<i32> = outputs.iter().map(|output| output.1).collect();
        prop_assert_eq!(run(|words| nearest(&scores, &table, words)).0, best(labels, agreeing));
    }

    #[test]
    fn signs_are_the_best_sum_of_the_identity_code(scores in vec(-2..=2, 1..=10)) {
        let sum = |category: u32| scores.iter().enumerate().map(|(label, &score)| i64::from(category >> label & 1) * i64::from(score)).sum();
        prop_assert_eq!(run(|words| signs(&scores, words)), (best(scores.len() as u8, sum), decision(0..1 << scores.len(), sum)));
    }
}

/// Scores near a codeword are what lets the search skip most of the table.
#[test]
fn the_table_corrects_errors() {
    let pairs: Vec<Pair> =
        (0..7).map(|a| [a, a]).chain((0..7).flat_map(|a| (0..a).map(move |b| [a, b]))).collect();
    let codeword =
        |category| pairs.iter().rfold(0, |word, &pair| word << 1 | u32::from(bit(category, pair)));
    let table: Vec<u32> = (0..128).map(codeword).collect();
    for (category, first) in
        (0..128).flat_map(|category| (0..26).map(move |first| (category, first)))
    {
        // The minimum distance is 7, so three errors cannot win.
        let received = codeword(category) ^ 0b111 << first;
        let scores: Vec<i32> = (0..28).map(|at| (received >> at & 1) as i32).collect();
        assert_eq!(run(|words| nearest(&scores, &table, words)).0, category);
    }
}

#[test]
fn soft_corrects_errors_at_the_most_labels() {
    let pairs: Vec<Pair> = (0..16).flat_map(|a| (a..16).map(move |b| [a, b])).collect();
    for category in [0, 0xffff, 0x8001, 0x5a3c] {
        let mut scores: Vec<i32> = pairs
            .iter()
            .map(|&pair| if bit(category, pair) { MAX_SCORE } else { -MAX_SCORE })
            .collect();
        // The minimum distance is 16, so seven errors cannot win.
        scores.iter_mut().step_by(19).take(7).for_each(|score| *score = -*score);
        assert_eq!(run(|words| soft(&scores, &pairs, 16, words)).0, category);
    }
}
