//! Codes: which parities of the labels the outputs predict, and how scores become labels.

pub mod choose;
mod coding;
mod count;
mod decoding;
mod distance;
pub mod loss;
pub mod posterior;
pub mod prior;
mod tables;
mod task;

use std::collections::BTreeMap;

pub use coding::{Coding, Outputs};
pub use count::Count;
pub use decoding::{Decoder, Decoding, Search};
use serde::{Deserialize, Serialize};
use sharpbit_runtime::LabelSet;
pub use task::Task;

/// How many inputs each category has.
pub type Counts = BTreeMap<LabelSet, usize>;

/// Output `n` predicts the XOR of the labels in subset `n`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    pub labels: usize,
    pub subsets: Vec<Vec<u8>>,
}

impl Code {
    pub fn identity(labels: usize) -> Self {
        Self { labels, subsets: (0..labels).map(|label| vec![label as u8]).collect() }
    }

    /// Each label, for several rounds.
    pub fn repetition(labels: usize, repeats: usize) -> Self {
        Self { labels, subsets: vec![Self::identity(labels).subsets; repeats].concat() }
    }

    /// Each label, then the fewest checks that can locate any one error.
    pub fn hamming(labels: usize) -> Self {
        // A label is in the checks that its number has bits for. The powers of two are the checks' own.
        let numbers: Vec<usize> =
            (3..).filter(|number: &usize| !number.is_power_of_two()).take(labels).collect();
        let check = |bit: u32| {
            (0..=u8::MAX)
                .zip(&numbers)
                .filter(|(_, number)| *number >> bit & 1 == 1)
                .map(|(label, _)| label)
                .collect()
        };
        let mut code = Self::identity(labels);
        code.subsets.extend((0..=numbers.last().map_or(0, |last| last.ilog2())).map(check));
        code
    }

    /// Each label, then each pair.
    pub fn all_pairs(labels: usize) -> Self {
        let mut code = Self::identity(labels);
        code.subsets
            .extend((0..labels).flat_map(|a| (a + 1..labels).map(move |b| vec![a as u8, b as u8])));
        code
    }

    /// Each label, then the pairs of the tree that has the most mutual information (Chow and Liu).
    pub fn sparse(labels: usize, counts: &Counts) -> Self {
        let mut both = vec![vec![0.0; labels]; labels];
        for (category, &count) in counts {
            let set: Vec<usize> = category.iter().collect();
            set.iter().for_each(|&a| set.iter().for_each(|&b| both[a][b] += count as f64));
        }
        let total = counts.values().sum::<usize>() as f64;
        let information = |a: usize, b: usize| {
            let (x, y, xy) = (both[a][a], both[b][b], both[a][b]);
            let (not_x, not_y) = (total - x, total - y);
            let cells = [
                (xy, x, y),
                (x - xy, x, not_y),
                (y - xy, not_x, y),
                (not_x - y + xy, not_x, not_y),
            ];
            cells
                .iter()
                .filter(|cell| cell.0 > 0.0)
                .map(|(n, row, col)| n * (n * total / (row * col)).ln())
                .sum::<f64>()
        };
        // Prim's method: each label outside the tree, with its best tie to it.
        let mut outside: Vec<_> =
            (1..labels).map(|label| (information(0, label), 0, label)).collect();
        let mut code = Self::identity(labels);
        while let Some(index) =
            (0..outside.len()).max_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0))
        {
            let (_, inside, added) = outside.remove(index);
            code.subsets.push(vec![inside.min(added) as u8, inside.max(added) as u8]);
            for tie in &mut outside {
                let strength = information(added, tie.2);
                *tie = if strength > tie.0 { (strength, added, tie.2) } else { *tie };
            }
        }
        code
    }

    pub fn name(&self) -> &'static str {
        match self {
            _ if self.is_identity() => "identity",
            _ if self.repeats().is_some() => "repetition",
            _ if *self == Self::hamming(self.labels) => "hamming",
            _ if *self == Self::all_pairs(self.labels) => "all-pairs",
            _ if self.branches().is_some() => "sparse",
            _ => "custom",
        }
    }

    pub fn outputs(&self) -> usize {
        self.subsets.len()
    }

    /// Whether its first outputs are its labels.
    fn is_systematic(&self) -> bool {
        self.outputs() >= self.labels
            && self
                .subsets
                .iter()
                .zip(0..self.labels)
                .all(|(subset, label)| *subset == [label as u8])
    }

    /// How many rounds of its labels it is, if it is nothing else.
    fn repeats(&self) -> Option<usize> {
        let repeats = self
            .subsets
            .iter()
            .enumerate()
            .all(|(index, subset)| *subset == [(index % self.labels) as u8]);
        self.outputs()
            .checked_div(self.labels)
            .filter(|_| repeats && self.outputs().is_multiple_of(self.labels))
    }

    pub fn is_identity(&self) -> bool {
        self.outputs() == self.labels && self.is_systematic()
    }

    /// Whether every category has a codeword of its own, by Gaussian elimination.
    pub fn tells_apart(&self) -> bool {
        let mut basis: Vec<Option<LabelSet>> = vec![None; self.labels];
        for subset in &self.subsets {
            let mut row: LabelSet = subset.iter().map(|&label| label.into()).collect();
            while let Some(first) = { row.iter().next() } {
                let pivot = *basis[first].get_or_insert(row);
                row = (0..self.labels)
                    .filter(|&label| row.contains(label) != pivot.contains(label))
                    .collect();
            }
        }
        basis.iter().all(Option::is_some)
    }

    /// What each output should say of `category`.
    pub fn codeword(&self, category: LabelSet) -> impl Iterator<Item = bool> {
        let parity = move |subset: &Vec<u8>| {
            subset.iter().fold(false, |odd, &index| odd ^ category.contains(index.into()))
        };
        self.subsets.iter().map(parity)
    }

    /// The pairs from the leaves up, if the code is its labels and a tree that spans three or more.
    fn branches(&self) -> Option<Vec<sharpbit_runtime::decode::Branch>> {
        let pairs = self.subsets.get(self.labels..)?;
        (self.labels > 2 && pairs.len() == self.labels - 1 && self.is_systematic()).then_some(())?;
        let (mut reached, mut branches) = (vec![0], Vec::new());
        for next in 0..self.labels {
            let above = *reached.get(next)?;
            for (pair, index) in pairs.iter().zip(0..=u8::MAX) {
                let &[a, b] = &pair[..] else { return None };
                let other = a ^ b ^ above;
                if pair.contains(&above) && !reached.contains(&other) {
                    reached.push(other);
                    branches.push([other, above, index]);
                }
            }
        }
        branches.reverse();
        Some(branches)
    }
}
