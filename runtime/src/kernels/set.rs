//! A set of kernels, as an image lists those that it needs.
//!
//! It is stored as `u64`s. Each has a bit for each of the next 63 kernels, and its top bit is set if another follows.

use super::Kernel;
use crate::envelope;

const KERNELS_PER_WORD: usize = 63;
const CONTINUATION_BIT: u64 = 1 << KERNELS_PER_WORD;
const WORD_COUNT: usize = Kernel::ALL.len().div_ceil(KERNELS_PER_WORD);

/// Some of the [`Kernel`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelSet([u64; WORD_COUNT]);

impl KernelSet {
    /// No kernel.
    pub const EMPTY: Self = Self([0; _]);
    /// Every kernel.
    pub const ALL: Self = Self([!CONTINUATION_BIT; _]);

    /// Returns the kernels that `image` says it needs. Nothing is checked, so this can run at compile time.
    pub const fn from_image(image: &[u8]) -> Self {
        let (mut set, mut index) = (Self::EMPTY, 0);
        while index < WORD_COUNT
            && let Some((_, rest)) =
                image.split_at_checked(envelope::LEN + index * size_of::<u64>())
            && let Some(bytes) = rest.first_chunk()
        {
            let word = u64::from_le_bytes(*bytes);
            set.0[index] = word & !CONTINUATION_BIT;
            index = if word & CONTINUATION_BIT == 0 { WORD_COUNT } else { index + 1 };
        }
        set
    }

    /// Returns what follows the set that `bytes` start with.
    pub(crate) fn skip(mut bytes: &[u8]) -> Option<&[u8]> {
        loop {
            let (&[.., top_byte], rest) = bytes.split_first_chunk::<{ size_of::<u64>() }>()?;
            if top_byte.cast_signed() >= 0 {
                return Some(rest);
            }
            bytes = rest;
        }
    }

    /// Yields its stored form, which ends with the last word that has a kernel.
    pub fn iter_words(self) -> impl Iterator<Item = u64> {
        let last = self.0.iter().rposition(|&word| word != 0).unwrap_or(0);
        let words = self.0.into_iter().enumerate().take(last + 1);
        words.map(move |(index, word)| if index < last { word | CONTINUATION_BIT } else { word })
    }

    /// Returns a bit for each of the first 63 kernels, among which every core has some of its own.
    pub const fn get_first_word(self) -> u64 {
        self.0[0]
    }

    /// Returns the set with `kernel` in it.
    pub const fn with(self, kernel: Kernel) -> Self {
        self.with_number(kernel as usize)
    }

    pub(super) const fn with_number(mut self, number: usize) -> Self {
        if number / KERNELS_PER_WORD < WORD_COUNT {
            self.0[number / KERNELS_PER_WORD] |= 1 << (number % KERNELS_PER_WORD);
        }
        self
    }

    /// Whether it has `kernel`.
    pub const fn contains(self, kernel: Kernel) -> bool {
        Self::EMPTY.with(kernel).is_subset(self)
    }

    /// Whether `other` has all of its kernels.
    pub const fn is_subset(self, other: Self) -> bool {
        let mut index = 0;
        while index < WORD_COUNT && self.0[index] & !other.0[index] == 0 {
            index += 1;
        }
        index == WORD_COUNT
    }

    /// Yields its kernels by number.
    pub fn iter(self) -> impl Iterator<Item = Kernel> + Clone {
        Kernel::ALL.iter().copied().filter(move |&kernel| self.contains(kernel))
    }
}

impl FromIterator<Kernel> for KernelSet {
    fn from_iter<I: IntoIterator<Item = Kernel>>(kernels: I) -> Self {
        kernels.into_iter().fold(Self::EMPTY, Self::with)
    }
}
