//! A file's inputs in memory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use sharpbit_model::columns::Columns;
use sharpbit_model::labels::numbered_labels;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Result, bail, error};
use sharpbit_runtime::{LabelSet, ReadingType};
use xxhash_rust::xxh3::Xxh3;
use zerocopy::IntoBytes;

use super::summary::Summary;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dataset {
    pub layout: Layout,
    /// Every row of the file, as a device takes it. Windows of a log share their rows.
    pub(super) raw: Vec<u8>,
    /// The row at which each input starts, from 0 and rising.
    pub starts: Vec<u32>,
    /// Empty, like the truths, where the data has no labels.
    pub label_names: Vec<String>,
    /// A label that the model lacks is the one after its last, so that no answer matches.
    pub(super) categories: Vec<LabelSet>,
    /// Each input's place among the categories.
    pub(super) true_label_sets: Vec<u32>,
    /// The labels came as one number for each row, so the highest classes may be absent.
    pub(super) class_numbers: bool,
    /// Each row's one label is its grade, and a group is a list to rank.
    pub graded: bool,
    pub grouping: Grouping,
    /// A hash of each input's group, unless there are no ties.
    pub groups: Vec<u32>,
    /// By input, the hashes of the column that was the group in training, where `groups` is a coarser one.
    pub(super) training_groups: Vec<u32>,
    /// Each row's number in the file, where some were excluded.
    pub(super) row_numbers: Vec<u32>,
    /// The rows whose readings only stand in for cells that the model cannot be given.
    pub(super) substitutions: BTreeMap<u32, Substitution>,
    /// Each row's or clip's name, where it was asked for.
    pub ids: Vec<String>,
    /// For recordings: each row of the manifest, and the one that each input is from.
    pub clips: Vec<Clip>,
    pub(super) clip_of: Vec<u32>,
    /// Training may take this many forms of each input. Take `t` of input `i` has the index `i + t · len`.
    pub takes: usize,
    /// For the features of recordings: the sample at which each window started, and the windows' length.
    pub(super) source_windows: Option<(Vec<u32>, usize)>,
    pub columns: Columns,
    pub summary: Summary,
}

/// A row of a manifest. Ranges count the data set's samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clip {
    pub samples: Range<usize>,
    /// All of its recording, without padding.
    pub recording: Range<usize>,
    /// A hash of that, which a renamed copy has too.
    pub hash: u64,
    /// Its place among the data set's categories, unless there are no labels.
    pub(super) category: Option<u32>,
    pub(super) group: u32,
    /// Among the manifest's, from 0.
    pub row: usize,
}

/// Zeros stand for what a flag or a nominal feature cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Substitution {
    /// A missing flag, or a nominal value that training never had.
    Partial,
    /// The row has no reading.
    Whole,
}

/// Which inputs are too alike to count as independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    None,
    /// Those with one value in the group column.
    Groups,
    /// In a log with no such column, the windows between two changes of the labels.
    Stretches,
}

impl Dataset {
    /// Returns the inputs that a streaming model takes as consecutive steps: those of each group, or else all.
    pub fn list_sequences(&self) -> Vec<Vec<usize>> {
        let get_group =
            |index: &usize| (self.grouping == Grouping::Groups).then(|| self.groups[*index]);
        let mut indices = Vec::from_iter(0..self.len());
        indices.sort_by_key(get_group);
        indices.chunk_by(|a, b| get_group(a) == get_group(b)).map(<[_]>::to_vec).collect()
    }

    /// One input a row, with no labels yet.
    pub fn new(layout: Layout, raw: Vec<u8>) -> Self {
        Self {
            layout,
            starts: (0..(raw.len() / layout.bytes()) as u32).collect(),
            raw,
            label_names: Vec::new(),
            categories: Vec::new(),
            true_label_sets: Vec::new(),
            class_numbers: false,
            graded: false,
            grouping: Grouping::None,
            groups: Vec::new(),
            ids: Vec::new(),
            clips: Vec::new(),
            clip_of: Vec::new(),
            takes: 1,
            columns: Columns::default(),
            training_groups: Vec::new(),
            row_numbers: Vec::new(),
            substitutions: BTreeMap::new(),
            source_windows: None,
            summary: Summary::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// A hash of its inputs, labels and groups.
    pub fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3::new();
        let rest =
            format!("{:?}", (self.layout, &self.label_names, &self.categories, self.grouping));
        for part in [
            &self.raw,
            self.starts.as_bytes(),
            self.true_label_sets.as_bytes(),
            self.groups.as_bytes(),
            rest.as_bytes(),
        ] {
            hash.update(part);
        }
        hash.digest()
    }

    pub fn group_count(&self) -> usize {
        self.groups.iter().collect::<HashSet<_>>().len()
    }

    /// The same labels and groups, with other inputs. `raw` has whole takes of them.
    pub fn with_inputs(&self, layout: Layout, raw: Vec<u8>) -> Self {
        Self {
            takes: raw.len() / layout.bytes() / self.len(),
            starts: (0..self.len() as u32).collect(),
            label_names: self.label_names.clone(),
            categories: self.categories.clone(),
            true_label_sets: self.true_label_sets.clone(),
            grouping: self.grouping,
            groups: self.groups.clone(),
            source_windows: Some((self.starts.clone(), self.span())),
            columns: Columns { group: self.columns.group.clone(), ..Columns::default() },
            ..Self::new(layout, raw)
        }
    }

    /// The row of the file, or of the manifest, at which an input starts.
    pub fn row(&self, index: usize) -> usize {
        let start = self.starts[index];
        self.clip(index)
            .map_or(*self.row_numbers.get(start as usize).unwrap_or(&start) as usize, |clip| {
                clip.row
            })
    }

    /// Returns the name of an input's row, recording or image.
    pub fn get_id(&self, index: usize) -> Option<&str> {
        self.ids
            .get(*self.clip_of.get(index).unwrap_or(&self.starts[index]) as usize)
            .map(String::as_str)
    }

    /// Returns what was substituted in the rows of an input.
    pub fn get_substitution(&self, index: usize) -> Option<Substitution> {
        let start = self.starts[index];
        let (_, &first) = self.substitutions.range(start..start + self.span() as u32).next()?;
        Some(if self.span() == 1 { first } else { Substitution::Partial })
    }

    /// How many rows one input spans.
    pub fn span(&self) -> usize {
        self.columns.window.map_or(1, |[len, _]| len)
    }

    pub fn input(&self, index: usize) -> &[u8] {
        let len = self.layout.bytes();
        let start = self.starts.get(index).map_or(index, |&start| start as usize);
        &self.raw[start * (len / self.span())..][..len]
    }

    /// Returns every stored row, as a device takes them.
    pub fn get_readings(&self) -> &[u8] {
        &self.raw
    }

    pub fn true_labels(&self, index: usize) -> Option<LabelSet> {
        self.true_label_sets.get(index).map(|&position| self.categories[position as usize])
    }

    /// Gives the next inputs their labels.
    pub fn add_true_labels(&mut self, true_label_sets: impl IntoIterator<Item = LabelSet>) {
        let mut indices: HashMap<LabelSet, u32> =
            self.categories.iter().copied().zip(0..).collect();
        for true_labels in true_label_sets {
            self.true_label_sets.push(*indices.entry(true_labels).or_insert_with(|| {
                self.categories.push(true_labels);
                self.categories.len() as u32 - 1
            }));
        }
    }

    /// Appends inputs that were [conformed](Self::conformed) to these.
    pub(super) fn append(&mut self, more: Self) {
        let first = (self.raw.len() / self.layout.bytes()) as u32;
        self.add_true_labels((0..more.len()).filter_map(|index| more.true_labels(index)));
        self.starts.extend(more.starts.iter().map(|start| first + start));
        self.raw.extend(more.raw);
        self.groups.extend(more.groups);
        self.ids.extend(more.ids);
        self.training_groups.extend(more.training_groups);
        self.columns.has_classes &= more.columns.has_classes;
        self.summary.merge(more.summary);
    }

    /// The same data in `layout`, with its labels in the order of `label_names`.
    pub fn conformed(mut self, layout: Layout, label_names: &[String]) -> Result<Self> {
        let sides = |Layout { shape, .. }| {
            [shape.height, shape.width, shape.channels].into_iter().filter(|&side| side > 1)
        };
        if !sides(self.layout).eq(sides(layout)) {
            bail!(Data, "each input is {}, and the model takes {layout}", self.layout);
        }
        if self.layout.reading != layout.reading {
            let mut raw = Vec::new();
            for (index, number) in self.layout.numbers(&self.raw).enumerate() {
                push_reading(&mut raw, layout.reading, number).ok_or_else(|| {
                    let row = index / (layout.shape.values() / self.span());
                    error!(Data, "x[{row}] holds {number}, and the model takes {} readings. Pass them raw, as in training", layout.reading)
                })?;
            }
            self.raw = raw;
        }
        self.layout = layout;
        if !self.graded && !self.label_names.is_empty() && self.label_names != label_names {
            self.match_labels(label_names)?;
        }
        Ok(self)
    }

    fn match_labels(&mut self, expected: &[String]) -> Result<()> {
        let numbered = |names: &[String]| names == numbered_labels(names.len());
        if self.class_numbers
            && numbered(&self.label_names)
            && self.label_names.len() < expected.len()
        {
            if self.label_names.len() == 1 {
                // A column of 0 and 1 was taken for one label, and it is two classes.
                self.categories.iter_mut().for_each(|true_labels| {
                    *true_labels = LabelSet::from_iter([true_labels.contains(0).into()])
                });
            }
            self.label_names = numbered_labels(expected.len());
        }
        if self.label_names.len() != expected.len() {
            let (have, need) = (self.label_names.len(), expected.len());
            bail!(Data, "it has {have} labels, and the model has {need}. Give a column for each");
        }
        if !numbered(&self.label_names) && !numbered(expected) {
            let index = |name: &String| {
                expected.iter().position(|other| other == name).ok_or_else(|| {
                    error!(Data, "the model has no label {name:?}; it has {expected:?}")
                })
            };
            let indices = self.label_names.iter().map(index).collect::<Result<Vec<_>, _>>()?;
            for true_labels in &mut self.categories {
                *true_labels = true_labels.iter().map(|label| indices[label]).collect();
            }
        }
        self.label_names = expected.to_vec();
        Ok(())
    }
}

/// Appends `number`, unless an integer type cannot hold it exactly or a float cannot hold it at all.
/// NaN stands for a missing reading.
#[inline(always)]
pub(super) fn push_reading(raw: &mut Vec<u8>, reading: ReadingType, number: f64) -> Option<()> {
    let whole = || Some(number as i64).filter(|&whole| whole as f64 == number);
    match reading {
        ReadingType::U8 => raw.push(whole()?.try_into().ok()?),
        ReadingType::I8 => raw.extend(i8::try_from(whole()?).ok()?.to_le_bytes()),
        ReadingType::I16 => raw.extend(i16::try_from(whole()?).ok()?.to_le_bytes()),
        ReadingType::I32 => raw.extend(i32::try_from(whole()?).ok()?.to_le_bytes()),
        ReadingType::F32 => {
            raw.extend(Some(number as f32).filter(|float| !float.is_infinite())?.to_le_bytes())
        }
    }
    Some(())
}
