//! Hashes of all that a model was trained or validated on, so that an audit can leave it out.

use std::collections::BTreeSet;

use sharpbit_runtime::{LabelSet, ReadingType};
use xxhash_rust::xxh3::xxh3_64;

use super::sketch::SketchIndex;
use super::{Clip, Data, Dataset, Generator, Grouping};

/// A log is searched at every row, so only about this many readings of each piece are sketched.
const LOG_SKETCH_READINGS: usize = 128;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrainingHashes {
    /// Of each input, of both halves of each window of a log, of each recording, and of each pool of digits. Sorted.
    pub inputs: Vec<u64>,
    /// Sorted.
    pub groups: Vec<u32>,
    /// The same inputs again, for each data set of floats.
    pub sketch_indexes: Vec<SketchIndex>,
}

/// Returns the categories that occur in `all`, of those that a model with `label_count` labels can answer.
pub fn list_categories<'a>(
    all: impl IntoIterator<Item = &'a Data>,
    label_count: usize,
) -> Vec<LabelSet> {
    let mut categories = BTreeSet::new();
    for data in all {
        match data {
            Data::Scenes(generator) => categories.extend(generator.scope()),
            Data::File(file) => {
                let true_label_sets = BTreeSet::from_iter(&file.true_label_sets).into_iter();
                categories.extend(true_label_sets.map(|&index| file.categories[index as usize]));
            }
        }
    }
    categories.into_iter().filter(|category| !category.contains(label_count)).collect()
}

impl TrainingHashes {
    pub fn with<'a>(self, all: impl IntoIterator<Item = &'a Data>) -> Self {
        let mut seen = self;
        for data in all {
            seen.sketch_indexes.extend(data.source().and_then(create_sketch_index));
            match data {
                Data::Scenes(Generator::Mixer(mixer)) => seen.add_clips(mixer.clips()),
                Data::Scenes(generator) => seen.inputs.push(generator.fingerprint()),
                Data::File(file) if !file.clips.is_empty() => seen.add_clips(file.clips.iter()),
                Data::File(file) => {
                    for index in 0..file.len() {
                        seen.inputs.extend(get_outer_pieces(file, index).map(xxh3_64));
                    }
                    seen.groups
                        .extend(file.groups.iter().filter(|_| file.grouping == Grouping::Groups));
                }
            }
        }
        seen.inputs.sort_unstable();
        seen.inputs.dedup();
        seen.groups.sort_unstable();
        seen.groups.dedup();
        seen
    }

    fn add_clips<'a>(&mut self, clips: impl Iterator<Item = &'a Clip>) {
        for clip in clips {
            self.inputs.push(clip.hash);
            self.groups.push(clip.group);
        }
    }

    /// Whether training had a group with the name of this input's.
    pub fn has_group(&self, file: &Dataset, index: usize) -> bool {
        let group = match file.clip(index) {
            Some(clip) => Some(&clip.group),
            None if file.grouping == Grouping::Groups => {
                file.training_groups.get(index).or(file.groups.get(index))
            }
            None => None,
        };
        group.is_some_and(|group| self.groups.binary_search(group).is_ok())
    }

    /// Returns whether training had each input's readings, with any rounding, or half of them in a window that was cut elsewhere.
    pub fn find_inputs(&self, file: &Dataset) -> Vec<bool> {
        let has_hash = |hash: u64| self.inputs.binary_search(&hash).is_ok();
        let item_count = count_items(file);
        let mut is_seen = Vec::from_iter((0..item_count).map(|item| match file.clips.get(item) {
            Some(clip) => has_hash(clip.hash),
            None => iter_pieces(file, item).map(xxh3_64).any(has_hash),
        }));
        for index in &self.sketch_indexes {
            if file.layout.reading == ReadingType::F32
                && file.layout.shape.channels == index.channels.len()
            {
                let matches = index.find_matches(&file.raw, item_count, |item| {
                    iter_pieces(file, item).map(|chunk| trim_for_sketch(file, chunk))
                });
                is_seen
                    .iter_mut()
                    .zip(matches)
                    .for_each(|(is_seen, is_match)| *is_seen |= is_match);
            }
        }
        let get_item = |index: usize| file.clip_of.get(index).map_or(index, |&clip| clip as usize);
        (0..file.len()).map(|index| is_seen[get_item(index)]).collect()
    }

    pub fn has_pool(&self, generator: &Generator) -> bool {
        match generator {
            Generator::Mixer(mixer) => mixer.clips().any(|clip| {
                self.inputs.binary_search(&clip.hash).is_ok()
                    || self.groups.binary_search(&clip.group).is_ok()
            }),
            Generator::Digits(_) => self.inputs.binary_search(&generator.fingerprint()).is_ok(),
        }
    }
}

/// An item is a clip of recordings, and otherwise an input.
fn count_items(file: &Dataset) -> usize {
    if file.clips.is_empty() { file.len() } else { file.clips.len() }
}

/// Yields a clip's samples, a whole input, or each run of half a window's rows.
fn iter_pieces(file: &Dataset, item: usize) -> impl DoubleEndedIterator<Item = &[u8]> {
    let (readings, row_count) = match file.clips.get(item) {
        Some(clip) => (file.samples(clip.samples.clone()), 1),
        None => (file.input(item), file.span()),
    };
    let (row_len, half) = (readings.len() / row_count, row_count.div_ceil(2));
    (0..=row_count - half).map(move |first| &readings[first * row_len..][..half * row_len])
}

/// Returns an item's first piece and its last, if they differ.
fn get_outer_pieces(file: &Dataset, item: usize) -> impl Iterator<Item = &[u8]> {
    let mut chunks = iter_pieces(file, item);
    [chunks.next(), chunks.next_back()].into_iter().flatten()
}

fn trim_for_sketch<'a>(file: &Dataset, chunk: &'a [u8]) -> &'a [u8] {
    let is_log = file.clips.is_empty() && file.span() > 1;
    let max_len = LOG_SKETCH_READINGS.max(file.layout.shape.channels) * size_of::<f32>();
    if is_log { &chunk[..chunk.len().min(max_len)] } else { chunk }
}

fn create_sketch_index(file: &Dataset) -> Option<SketchIndex> {
    (file.layout.reading == ReadingType::F32).then(|| {
        let chunks = (0..count_items(file)).flat_map(|item| get_outer_pieces(file, item));
        let chunks = Vec::from_iter(chunks.map(|chunk| trim_for_sketch(file, chunk)));
        SketchIndex::new(&file.raw, file.layout.shape.channels, &chunks)
    })
}
