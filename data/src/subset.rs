//! Some of a data set's inputs, without a copy of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Dataset, Generator, Rows};

#[derive(Clone, Debug)]
pub enum Subset<'a> {
    /// These inputs, in this order.
    File(&'a Dataset, Vec<u32>),
    Scenes {
        generator: Arc<Generator>,
        len: usize,
        seed: u64,
    },
}

impl Subset<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::File(_, indices) => indices.len(),
            Self::Scenes { len, .. } => *len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A generator's range may reach past its length.
    pub fn rows(&self, range: Range<usize>) -> Rows {
        match self {
            Self::File(file, indices) => {
                let indices = indices[range].iter().map(|&index| index as usize);
                Rows {
                    layout: file.layout,
                    raw: indices
                        .clone()
                        .map(|index| file.input(index))
                        .collect::<Vec<_>>()
                        .concat(),
                    groups: indices
                        .clone()
                        .filter_map(|index| file.groups.get(index % file.len()).copied())
                        .collect(),
                    true_label_sets: indices
                        .filter_map(|index| file.true_labels(index % file.len()))
                        .collect(),
                }
            }
            Self::Scenes { generator, seed, .. } => generator.scenes(*seed, range),
        }
    }

    /// Which of a file's inputs it has. Scenes have none.
    pub fn indices(&self) -> &[u32] {
        if let Self::File(_, indices) = self { indices } else { &[] }
    }

    /// The group of the input at `position`, where inputs have groups.
    pub fn group(&self, position: usize) -> Option<u32> {
        let Self::File(file, indices) = self else { return None };
        file.groups.get(indices[position] as usize % file.len()).copied()
    }

    /// The `number`th pass: a file in a new order and in new takes, or fresh scenes. Its inputs start at the offset given.
    pub fn epoch(&self, seed: u64, number: usize) -> (Self, usize) {
        let mut epoch = self.clone();
        let Self::File(file, indices) = &mut epoch else { return (epoch, number * self.len()) };
        let (rng, len) = (&mut stream(seed, Purpose::Shuffle, number as u64), file.len() as u32);
        indices.shuffle(rng);
        if file.takes > 1 {
            indices.iter_mut().for_each(|index| {
                *index = *index % len + len * rng.random_range(0..file.takes as u32)
            });
        }
        (epoch, 0)
    }

    /// The same inputs with each group's together, in an order that changes with theirs.
    pub fn in_lists(mut self) -> Self {
        if let Self::File(file, indices) = &mut self {
            let salt = u64::from(indices.first().copied().unwrap_or(0));
            indices.sort_by_cached_key(|&index| {
                file.groups
                    .get(index as usize)
                    .map(|group| xxh3_64_with_seed(&group.to_le_bytes(), salt))
            });
        }
        self
    }

    /// The first position from `at` on where a group starts.
    pub fn list_start_from(&self, index: usize) -> usize {
        (index..self.len())
            .find(|&index| index == 0 || self.group(index) != self.group(index - 1))
            .unwrap_or(self.len())
    }

    /// The `share` of the inputs, or of a generator's images, that one of several members trains on.
    /// The members' shares are spread evenly round one order, so they overlap as little as they can.
    pub fn bag(&self, [member, members]: [usize; 2], share: f64, seed: u64) -> Self {
        fn keep<T>(all: &mut Vec<T>, turn: f64, share: f64) {
            let len = all.len() as f64;
            all.rotate_left((len * turn) as usize);
            all.truncate(((len * share).ceil() as usize).max(2));
        }
        let (mut bag, turn) = (self.epoch(seed, 0).0, member as f64 / members as f64);
        match &mut bag {
            Self::File(_, indices) => keep(indices, turn, share),
            Self::Scenes { generator, seed, .. } => {
                match Arc::make_mut(generator) {
                    Generator::Digits(digits) => {
                        digits.pool.iter_mut().for_each(|images| keep(images, turn, share))
                    }
                    Generator::Mixer(mixer) => {
                        mixer.pool.iter_mut().for_each(|clips| keep(clips, turn, share))
                    }
                }
                *seed ^= (member as u64 + 1) << 32;
            }
        }
        bag
    }

    /// At most `most` of the inputs, drawn evenly.
    pub fn thinned(&self, max: usize, seed: u64) -> Self {
        let (mut thinned, _) = self.epoch(seed, 0);
        if matches!(self, Self::File(file, _) if file.graded) {
            thinned = thinned.in_lists();
        }
        match &mut thinned {
            Self::File(_, indices) => {
                indices.truncate(max);
                indices.shrink_to_fit();
            }
            Self::Scenes { len, .. } => *len = max.min(*len),
        }
        thinned
    }

    /// At most `most` of the inputs, drawn evenly, in memory.
    pub fn sample(&self, max: usize, seed: u64) -> Rows {
        self.thinned(max, seed).rows(0..max.min(self.len()))
    }

    /// How many inputs each category has.
    pub fn counts(&self) -> BTreeMap<LabelSet, usize> {
        let mut counts = BTreeMap::new();
        let mut add = |true_labels: LabelSet| *counts.entry(true_labels).or_default() += 1;
        match self {
            Self::File(file, indices) => indices
                .iter()
                .filter_map(|&index| file.true_labels(index as usize % file.len()))
                .for_each(add),
            Self::Scenes { generator, len, seed } => {
                (0..*len).for_each(|index| add(generator.category(*seed, index).0))
            }
        }
        counts
    }
}
