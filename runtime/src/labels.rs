//! The answer to "which of the labels are true?".

use serde::{Deserialize, Serialize};

/// The most labels that a model can have.
pub const MAX_LABELS: usize = 256;

/// A set of labels, by their index. Each set is one category.
///
/// ```
/// let set: sharpbit_runtime::LabelSet = [1, 40].into_iter().collect();
/// assert!(set.contains(40) && !set.contains(0));
/// assert_eq!(set.iter().collect::<Vec<_>>(), [1, 40]);
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LabelSet([u32; MAX_LABELS / 32]);

impl LabelSet {
    /// The set in which label `i` is bit `i % 32` of word `i / 32`.
    pub fn from_words(words: &[u32]) -> Self {
        Self(core::array::from_fn(|at| words.get(at).copied().unwrap_or(0)))
    }

    /// The inverse of [`Self::from_words`].
    pub fn words(&self) -> &[u32; MAX_LABELS / 32] {
        &self.0
    }

    /// Whether `label` is true.
    pub fn contains(&self, label: usize) -> bool {
        self.0.get(label / 32).is_some_and(|word| word >> (label % 32) & 1 == 1)
    }

    /// The labels that are true, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..MAX_LABELS).filter(|&label| self.contains(label))
    }
}

/// Indices from [`MAX_LABELS`] on are ignored.
impl FromIterator<usize> for LabelSet {
    fn from_iter<I: IntoIterator<Item = usize>>(labels: I) -> Self {
        let mut set = Self::default();
        for label in labels {
            if let Some(word) = set.0.get_mut(label / 32) {
                *word |= 1 << (label % 32);
            }
        }
        set
    }
}
