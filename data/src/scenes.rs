//! Scenes of handwritten digits, where each label says whether a digit is present.

use std::path::Path;

use rand::seq::{IndexedRandom, index};
use rand::{Rng, RngExt};
use sharpbit_model::labels::numbered_labels;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Result, bail, error};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{LabelSet, ReadingType};

use super::read::formats::idx::Idx;

/// The source that needs no files: the UCI 8 × 8 digits (Alpaydin and Kaynak), as `smartcore` carries them.
pub const BUILT_IN: &str = "built-in";
const DIGITS: usize = 10;
const FEW: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Split {
    Train,
    Test,
}

/// Which sets of digits appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    /// Every set, equally often.
    Any,
    /// One to four digits, each count equally often.
    Few,
}

#[derive(Clone, Debug)]
pub struct Digits {
    mix: Mix,
    /// Each digit's images.
    pub(super) pool: [Vec<Vec<u8>>; DIGITS],
    /// The side of an image.
    side: usize,
    canvas: usize,
    /// Any two corners differ by at least this along some axis.
    gap: usize,
}

impl Digits {
    /// `source` is a folder of IDX files, or [`BUILT_IN`].
    pub fn open(mix: Mix, source: &str, split: Split) -> Result<Self> {
        if source == BUILT_IN {
            Ok(Self::built_in(mix, split))
        } else {
            Self::from_idx(mix, Path::new(source), split)
        }
    }

    fn built_in(mix: Mix, split: Split) -> Self {
        let digits = smartcore::dataset::digits::load_dataset();
        let mut pool: [Vec<Vec<u8>>; DIGITS] = Default::default();
        for (index, (image, &digit)) in
            digits.data.chunks(digits.num_features).zip(&digits.target).enumerate()
        {
            if (index % 5 == 0) == (split == Split::Test) {
                pool[digit as usize]
                    .push(image.iter().map(|ink| (ink * 255.0 / 16.0) as u8).collect());
            }
        }
        Self { mix, pool, side: 8, canvas: 36, gap: 8 }
    }

    fn from_idx(mix: Mix, directory: &Path, split: Split) -> Result<Self> {
        let prefix = if split == Split::Train { "train" } else { "t10k" };
        let images = Idx::find(directory, &format!("{prefix}-images-idx3-ubyte"))?;
        let labels = Idx::find(directory, &format!("{prefix}-labels-idx1-ubyte"))?;
        let [count, height, width] = images.sides_of_bytes()?;
        let [labelled] = labels.sides_of_bytes()?;
        if height != width || !(8..=256).contains(&width) {
            bail!(
                File(&images.path),
                "its images are {height} × {width}. Scenes need squares of 8 to 256 pixels"
            );
        }
        if labelled != count {
            bail!(File(&labels.path), "it has {labelled} labels for {count} images");
        }
        let mut pool: [Vec<Vec<u8>>; DIGITS] = Default::default();
        for (index, (image, &digit)) in
            images.bytes.chunks(width * width).zip(&labels.bytes).enumerate()
        {
            let beyond = || {
                error!(File(&labels.path), "label {index} is {digit}. Scenes need classes 0 to 9")
            };
            pool.get_mut(usize::from(digit)).ok_or_else(beyond)?.push(halved(image, width));
        }
        if let Some(digit) = pool.iter().position(|images| images.len() < 2) {
            bail!(
                File(&labels.path),
                "it has fewer than two images of class {digit}. Scenes need classes 0 to 9"
            );
        }
        let side = width / 2;
        Ok(Self { mix, pool, side, canvas: 4 * side, gap: (5 * side).div_ceil(7) })
    }

    pub fn layout(&self) -> Layout {
        Layout {
            reading: ReadingType::U8,
            shape: Shape { height: self.canvas, width: self.canvas, channels: 1 },
        }
    }

    pub fn label_names(&self) -> Vec<String> {
        numbered_labels(DIGITS)
    }

    /// The number of images that scenes are built from.
    pub fn pool_size(&self) -> usize {
        self.pool.iter().map(Vec::len).sum()
    }

    /// A hash of the pool.
    pub fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.pool.concat().concat())
    }

    /// Every category that can appear.
    pub fn scope(&self) -> Vec<LabelSet> {
        let appears =
            |bits: &u32| self.mix == Mix::Any || (1..=FEW as u32).contains(&bits.count_ones());
        (0..1 << DIGITS).filter(appears).map(|bits| LabelSet::from_words(&[bits])).collect()
    }

    /// Splits off a tenth of each digit's images.
    pub fn hold_out(mut self) -> (Self, Self) {
        let pool = self
            .pool
            .each_mut()
            .map(|images| images.split_off(images.len() - images.len().div_ceil(10)));
        let held = Self { pool, ..self };
        (self, held)
    }

    pub(super) fn category(&self, rng: &mut impl Rng) -> LabelSet {
        match self.mix {
            Mix::Any => LabelSet::from_words(&[rng.random_range(0..1 << DIGITS)]),
            Mix::Few => {
                let count = rng.random_range(1..=FEW);
                index::sample(rng, DIGITS, count).into_iter().collect()
            }
        }
    }

    /// A fresh scene of `category`.
    pub fn draw(&self, category: LabelSet, rng: &mut impl Rng) -> Vec<u8> {
        let digits: Vec<usize> = (0..DIGITS).filter(|&digit| category.contains(digit)).collect();
        let mut scene = vec![0; self.canvas * self.canvas];
        for (&digit, [top, left]) in digits.iter().zip(self.corners(digits.len(), rng)) {
            let image = self.pool[digit].choose(rng).expect("every digit has images");
            for (y, row) in image.chunks(self.side).enumerate() {
                let under = &mut scene[(top + y) * self.canvas + left..][..self.side];
                under.iter_mut().zip(row).for_each(|(pixel, &ink)| *pixel = ink.max(*pixel));
            }
        }
        scene
    }

    /// Places corners one at a time, and starts again if they seem to leave no room.
    fn corners(&self, count: usize, rng: &mut impl Rng) -> Vec<[usize; 2]> {
        let (mut corners, mut misses): (Vec<[usize; 2]>, _) = (Vec::new(), 0);
        while corners.len() < count {
            let [y, x] = [(); 2].map(|()| rng.random_range(0..=self.canvas - self.side));
            if corners
                .iter()
                .all(|other| other[0].abs_diff(y).max(other[1].abs_diff(x)) >= self.gap)
            {
                corners.push([y, x]);
            } else if misses == 500 {
                (corners, misses) = (Vec::new(), 0);
            } else {
                misses += 1;
            }
        }
        corners
    }
}

/// The rounded means of 2 × 2 blocks.
fn halved(image: &[u8], width: usize) -> Vec<u8> {
    let blocks = image.chunks_exact(2 * width).flat_map(|rows| {
        rows[..width].as_chunks::<2>().0.iter().zip(rows[width..].as_chunks::<2>().0)
    });
    blocks
        .map(|(upper, lower)| {
            ((upper.iter().chain(lower).map(|&ink| u16::from(ink)).sum::<u16>() + 2) / 4) as u8
        })
        .collect()
}
