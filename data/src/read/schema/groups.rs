//! The one rule for groups: the coarsest unit that repeats.

use std::collections::{HashMap, HashSet};

use super::hints::{GroupLevel, Hint, get_hint};
use super::profile::Profile;
use crate::read::frame::Frame;

/// A column whose name and values both say that it identifies something.
pub struct Identifier {
    pub column: usize,
    level: GroupLevel,
    /// By row.
    pub hashes: Vec<u32>,
    distinct_count: usize,
}

impl Identifier {
    pub fn new(frame: &Frame, column: usize, level: GroupLevel) -> Self {
        let hashes = frame.columns[column].hash_rows();
        Self { column, level, distinct_count: HashSet::<&u32>::from_iter(&hashes).len(), hashes }
    }

    /// Returns `None` for a measurement, and for a count or a flag such as how often the word "id" occurs.
    pub fn detect(frame: &Frame, column: usize, profile: &Profile) -> Option<Self> {
        let Some(Hint::Id(level)) = get_hint(&frame.columns[column].name) else { return None };
        let is_count = profile.is_count()
            && level != GroupLevel::Subject
            && frame.columns[column].name.chars().all(char::is_alphabetic);
        let is_measurement =
            profile.word_count == 0 && (profile.has_fractions || profile.min < -1.0);
        (profile.count_filled() > 0 && !is_count && !is_measurement)
            .then(|| Self::new(frame, column, level))
    }

    /// Hashes of different names collide now and then.
    pub fn is_repeating(&self) -> bool {
        100 * self.distinct_count <= 99 * self.hashes.len()
    }

    pub fn is_constant(&self) -> bool {
        self.distinct_count == 1
    }

    fn is_nested_in(&self, other: &Self) -> bool {
        other.distinct_count < self.distinct_count && is_function(&self.hashes, &other.hashes)
    }
}

/// Whether rows with equal `keys` have equal `values`.
pub fn is_function(keys: &[u32], values: &[u32]) -> bool {
    let mut first_values = HashMap::new();
    keys.iter().zip(values).all(|(key, value)| *first_values.entry(key).or_insert(value) == value)
}

/// Returns the coarsest of the `candidates`.
///
/// Names decide first, since trials are often numbered from 1 within each subject and so have fewer values.
/// A unit that contains the chosen one, such as the site of each machine, is coarser still.
pub fn select_group(mut candidates: Vec<Identifier>) -> Option<Identifier> {
    candidates.sort_by_key(|candidate| (candidate.level, candidate.distinct_count));
    let is_coarser = |best: &Identifier, next: &Identifier| {
        !next.is_constant() && next.level != GroupLevel::Trial && best.is_nested_in(next)
    };
    candidates.into_iter().reduce(|best, next| if is_coarser(&best, &next) { next } else { best })
}
