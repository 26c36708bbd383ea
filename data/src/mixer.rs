//! Clips added together, for combinations that nobody recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use sharpbit_model::layout::Layout;
use sharpbit_model::signal::Extractor;
use sharpbit_model::{Result, bail};
use sharpbit_runtime::LabelSet;
use xxhash_rust::xxh3::xxh3_64;
use zerocopy::IntoBytes;

use super::scenes::Split;
use super::{Clip, Dataset};

const USUAL_MOST: usize = 2;
const MAX_RECIPES: usize = 1 << 20;
/// One recording in this many is kept for tests.
const TEST_SHARE: usize = 5;

/// Which kinds of clip make each category. A kind is a category that was recorded.
#[derive(Debug, Default)]
struct Recipes {
    of_category: BTreeMap<LabelSet, Vec<Vec<usize>>>,
    /// The categories that each number of clips can make.
    by_count: Vec<Vec<LabelSet>>,
    /// The kind that has no label.
    background: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Mixer {
    pub set: Arc<Dataset>,
    /// Each kind's clips.
    pub(super) pool: Vec<Vec<usize>>,
    recipes: Arc<Recipes>,
    /// It gives features, where it has this.
    extractor: Option<Arc<Extractor>>,
}

impl Mixer {
    /// Training leaves some recordings alone. They are the test split, unless the model was `trained` on another manifest.
    pub(super) fn new(
        mut set: Dataset,
        split: Split,
        max: Option<usize>,
        trained: Option<(usize, u64)>,
    ) -> Result<Self> {
        let (max, hash) =
            (max.or(trained.map(|mixed| mixed.0)).unwrap_or(USUAL_MOST), set.fingerprint());
        set.columns.has_classes = false;
        let Some(recorded) = &mut set.columns.recorded else {
            bail!(
                Options,
                "mix: needs a manifest of recordings. Give one with a column of WAV or CSV files"
            );
        };
        recorded.mixed = Some((max, hash));
        let mut kinds = BTreeMap::<LabelSet, Vec<usize>>::new();
        for (index, clip) in set
            .clips
            .iter()
            .enumerate()
            .filter(|(_, clip)| !set.labels_of(clip).contains(set.label_names.len()))
        {
            kinds.entry(set.labels_of(clip)).or_default().push(index);
        }
        let (kinds, pool): (Vec<_>, _) = kinds.into_iter().unzip();
        let all = Self {
            set: set.into(),
            pool,
            recipes: Recipes::new(&kinds, max)?.into(),
            extractor: None,
        };
        if split == Split::Test && trained.is_none_or(|mixed| mixed.1 != hash) {
            return Ok(all);
        }
        let [training, test] = all.split(TEST_SHARE)?;
        Ok(if split == Split::Train { training } else { test })
    }

    /// Sets aside whole groups, until they have about one in `shares` of each kind's. Both sides have every kind.
    pub(super) fn split(&self, shares: usize) -> Result<[Self; 2]> {
        let mut kinds_of = BTreeMap::<u32, BTreeSet<usize>>::new();
        for (kind, clips) in self.pool.iter().enumerate() {
            clips.iter().for_each(|&clip| {
                _ = kinds_of.entry(self.set.clips[clip].group).or_default().insert(kind)
            });
        }
        let (mut all, mut taken, mut held) =
            (vec![0usize; self.pool.len()], vec![0; self.pool.len()], BTreeSet::new());
        kinds_of.values().flatten().for_each(|&kind| all[kind] += 1);
        for (group, kinds) in &kinds_of {
            if kinds.iter().any(|&kind| taken[kind] < all[kind].div_ceil(shares))
                && kinds.iter().all(|&kind| taken[kind] + 1 < all[kind])
            {
                kinds.iter().for_each(|&kind| taken[kind] += 1);
                held.insert(group);
            }
        }
        if let Some(kind) = taken.iter().position(|&count| count == 0) {
            let clip = &self.set.clips[self.pool[kind][0]];
            bail!(
                Options,
                "too few recordings have the labels of {:?} to set some aside. Mixing needs 3 recordings or groups of each category, so add some",
                self.set.ids[clip.row]
            );
        }
        Ok([false, true].map(|side| {
            let select_clips = |clips: &Vec<usize>| {
                clips
                    .iter()
                    .copied()
                    .filter(|&clip| held.contains(&self.set.clips[clip].group) == side)
                    .collect()
            };
            Self { pool: self.pool.iter().map(select_clips).collect(), ..self.clone() }
        }))
    }

    /// The same, giving features.
    pub fn through(&self, extractor: Extractor) -> Self {
        Self { extractor: Some(extractor.into()), ..self.clone() }
    }

    pub fn clips(&self) -> impl Iterator<Item = &Clip> {
        self.pool.iter().flatten().map(|&clip| &self.set.clips[clip])
    }

    pub(super) fn layout(&self) -> Layout {
        self.extractor.as_ref().map_or(self.set.layout, |extractor| extractor.layout())
    }

    pub(super) fn label_names(&self) -> Vec<String> {
        self.set.label_names.clone()
    }

    pub(super) fn pool_size(&self) -> usize {
        self.clips().count()
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.set.fingerprint() ^ xxh3_64(self.pool.concat().as_bytes())
    }

    pub(super) fn scope(&self) -> Vec<LabelSet> {
        self.recipes.of_category.keys().copied().collect()
    }

    /// Each number of clips comes equally often.
    pub(super) fn category(&self, rng: &mut impl Rng) -> LabelSet {
        *self
            .recipes
            .by_count
            .choose(rng)
            .and_then(|categories| categories.choose(rng))
            .expect("there is a kind")
    }

    pub(super) fn draw(&self, category: LabelSet, rng: &mut impl Rng) -> Vec<u8> {
        let recipe =
            self.recipes.of_category[&category].choose(rng).expect("a category has a recipe");
        let background =
            self.recipes.background.filter(|kind| !recipe.contains(kind) && rng.random());
        let clip = |kind: usize| {
            self.set.clips[*self.pool[kind].choose(rng).expect("a kind has clips")].samples.clone()
        };
        let raw = self
            .set
            .blend(&Vec::from_iter(recipe.iter().copied().chain(background).map(clip)), rng);
        self.extractor.as_ref().map(|extractor| extractor.features(&raw)).unwrap_or(raw)
    }
}

impl Recipes {
    /// Every way to take up to `most` kinds that share no label.
    fn new(kinds: &[LabelSet], max: usize) -> Result<Self> {
        let background = kinds.iter().position(|kind| *kind == LabelSet::default());
        let (mut recipes, mut count) = (Self { background, ..Self::default() }, 0);
        let mut level =
            Vec::from_iter(kinds.iter().enumerate().map(|(kind, &labels)| (labels, vec![kind])));
        while !level.is_empty() {
            recipes
                .by_count
                .push(Vec::from_iter(BTreeSet::from_iter(level.iter().map(|recipe| recipe.0))));
            count += level.len();
            let grows = |recipe: &&(LabelSet, Vec<usize>)| {
                recipe.1.len() < max && recipe.0 != LabelSet::default()
            };
            let next = level.iter().filter(grows).flat_map(|(labels, recipe)| {
                let others = (recipe[recipe.len() - 1] + 1..kinds.len())
                    .filter(|&kind| kinds[kind].iter().all(|label| !labels.contains(label)));
                others.map(move |kind| {
                    (
                        labels.iter().chain(kinds[kind].iter()).collect(),
                        [recipe, &[kind][..]].concat(),
                    )
                })
            });
            let next = Vec::from_iter(next.take(MAX_RECIPES));
            if count + next.len() >= MAX_RECIPES {
                bail!(
                    Options,
                    [Mix],
                    "there are over {MAX_RECIPES} ways to mix {max} of these clips. Mix fewer at once"
                );
            }
            std::mem::replace(&mut level, next).into_iter().for_each(|(labels, recipe)| {
                recipes.of_category.entry(labels).or_default().push(recipe)
            });
        }
        Ok(recipes)
    }
}
