//! Setting inputs aside for validation, so that none has a near copy among those trained on.

use std::collections::{HashMap, HashSet};

use rand::seq::SliceRandom;
use sharpbit_model::random::{Purpose, stream};

use super::{Dataset, Grouping, Subset};

/// With this many stretches for each category, whole ones can be set aside.
const ENOUGH_STRETCHES: usize = 4;

/// What one model is trained and validated on.
#[derive(Clone, Debug)]
pub struct Fold<'a> {
    pub training: Subset<'a>,
    pub validation: Subset<'a>,
}

/// Cuts `file` into about `count` shares, and validates on each in turn. A lone group gives none.
pub fn folds(file: &Dataset, count: usize, seed: u64) -> impl Iterator<Item = Fold<'_>> {
    let shares = shares(file, count, seed);
    let fold = move |share: u8| {
        let held = |index: &u32| shares[*index as usize] == share;
        let validation: Vec<u32> = (0..file.len() as u32).filter(held).collect();
        let (starts, window_len) = get_windows(file);
        let mut held_starts =
            Vec::from_iter(validation.iter().map(|&index| starts[index as usize]));
        held_starts.sort_unstable();
        let overlaps = |index: u32| {
            let start = starts[index as usize];
            let near = &held_starts
                [held_starts.partition_point(|&other| other < start).saturating_sub(1)..];
            near.iter().take(2).any(|other| (other.abs_diff(start) as usize) < window_len)
        };
        let apart = |index: &u32| !held(index) && (window_len == 1 || !overlaps(*index));
        let training = (0..file.len() as u32).filter(apart).collect();
        Fold { training: Subset::File(file, training), validation: Subset::File(file, validation) }
    };
    (0..count as u8).map(fold).filter(|fold| fold.training.len() > 1 && !fold.validation.is_empty())
}

/// Returns the row or sample at which each input starts, and how many it spans.
fn get_windows(file: &Dataset) -> (&[u32], usize) {
    file.source_windows.as_ref().map_or((&file.starts, file.span()), |(starts, len)| (starts, *len))
}

/// Whether windows have too few groups to hold out whole ones, so that a part of each group is held out.
pub fn is_split_by_time(file: &Dataset) -> bool {
    if get_windows(file).1 == 1 {
        return false;
    }
    let mut group_counts = HashMap::<u32, usize>::new();
    let pairs = HashSet::<(&u32, &u32)>::from_iter(file.true_label_sets.iter().zip(&file.groups));
    pairs.into_iter().for_each(|(&category, _)| *group_counts.entry(category).or_default() += 1);
    // Holding out the only recording of a category leaves nothing of it to learn from.
    let lone_count = group_counts.values().filter(|&&count| count == 1).count();
    let has_long_recordings = file.columns.group.is_none() && file.len() >= 2 * file.group_count();
    file.group_count() == 1
        || (file.grouping == Grouping::Stretches
            && file.group_count() < ENOUGH_STRETCHES * file.categories.len())
        || (has_long_recordings && 2 * lone_count >= group_counts.len())
}

/// Each input's share. Every category is spread as evenly as its groups allow.
fn shares(file: &Dataset, count: usize, seed: u64) -> Vec<u8> {
    // The first input of each group, and its size.
    let mut groups: HashMap<u32, (u32, usize)> = HashMap::new();
    for (&group, index) in file.groups.iter().zip(0..) {
        groups.entry(group).or_insert((index, 0)).1 += 1;
    }
    if is_split_by_time(file) {
        let mut sequences = HashMap::<_, Vec<usize>>::new();
        (0..file.len()).for_each(|index| {
            sequences
                .entry((file.groups[index], file.true_label_sets[index]))
                .or_default()
                .push(index)
        });
        let mut shares = vec![0; file.len()];
        for sequence in sequences.values_mut() {
            sequence.sort_by_key(|&index| get_windows(file).0[index]);
            sequence
                .iter()
                .enumerate()
                .for_each(|(rank, &index)| shares[index] = (rank * count / sequence.len()) as u8);
        }
        return shares;
    }

    let group =
        |index: u32| file.groups.get(index as usize).map_or((index, 1), |group| groups[group]);
    let mut firsts: Vec<u32> =
        (0..file.len() as u32).filter(|&index| group(index).0 == index).collect();
    firsts.shuffle(&mut stream(seed, Purpose::HoldOut, 0));
    firsts.sort_by_key(|&index| file.true_label_sets[index as usize]);
    let (mut shares, mut sizes) = (vec![0; file.len()], vec![0; count]);
    for round in firsts.chunks_mut(count) {
        // Each share gets one group of a round, and the smallest share the largest.
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&share| sizes[share]);
        round.sort_by_key(|&first| std::cmp::Reverse(group(first).1));
        for (&first, share) in round.iter().zip(order) {
            shares[first as usize] = share as u8;
            sizes[share] += group(first).1;
        }
    }
    (0..file.len()).for_each(|index| shares[index] = shares[group(index as u32).0 as usize]);
    shares
}
