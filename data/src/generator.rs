//! A source of fresh inputs of any category in its scope.

use std::ops::Range;

use rand::Rng;
use sharpbit_model::Result;
use sharpbit_model::layout::Layout;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;

use super::Rows;
use super::mixer::Mixer;
use super::scenes::Digits;

#[derive(Clone, Debug)]
pub enum Generator {
    Digits(Box<Digits>),
    Mixer(Mixer),
}

/// Both kinds have this method.
macro_rules! either {
    ($generator:expr, $($call:tt)*) => {
        match $generator {
            Generator::Digits(generator) => generator.$($call)*,
            Generator::Mixer(generator) => generator.$($call)*,
        }
    };
}

impl From<Digits> for Generator {
    fn from(digits: Digits) -> Self {
        Self::Digits(digits.into())
    }
}

impl Generator {
    pub fn layout(&self) -> Layout {
        either!(self, layout())
    }

    pub fn label_names(&self) -> Vec<String> {
        either!(self, label_names())
    }

    /// The number of images or clips that inputs are built from.
    pub fn pool_size(&self) -> usize {
        either!(self, pool_size())
    }

    /// A hash of the pool.
    pub fn fingerprint(&self) -> u64 {
        either!(self, fingerprint())
    }

    /// Every category that can appear.
    pub fn scope(&self) -> Vec<LabelSet> {
        either!(self, scope())
    }

    /// A fresh input of a category in its scope.
    pub fn draw(&self, category: LabelSet, rng: &mut impl Rng) -> Vec<u8> {
        either!(self, draw(category, rng))
    }

    /// Splits off a tenth of the pool.
    pub fn hold_out(&self) -> Result<[Self; 2]> {
        Ok(match self {
            Self::Digits(digits) => <[Digits; 2]>::from(digits.clone().hold_out()).map(Self::from),
            Self::Mixer(mixer) => mixer.split(10)?.map(Self::Mixer),
        })
    }

    /// Part of the endless sequence of inputs for `seed`.
    pub fn scenes(&self, seed: u64, range: Range<usize>) -> Rows {
        let (mut raw, mut true_label_sets) =
            (Vec::with_capacity(range.len() * self.layout().bytes()), Vec::new());
        for index in range {
            let (category, mut rng) = self.category(seed, index);
            raw.extend(self.draw(category, &mut rng));
            true_label_sets.push(category);
        }
        Rows { layout: self.layout(), raw, true_label_sets, groups: Vec::new() }
    }

    /// The category of one input, and the random numbers for the rest of it.
    pub(super) fn category(&self, seed: u64, index: usize) -> (LabelSet, impl Rng + use<>) {
        let mut rng = stream(seed, Purpose::Scene, index as u64);
        (either!(self, category(&mut rng)), rng)
    }
}
