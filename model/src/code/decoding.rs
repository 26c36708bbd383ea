//! Choosing the runtime's decoder for a coding, and running it on the host.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::decode::{
    Branch, Level, Pair, {self},
};
use sharpbit_runtime::reference::MAX_SCORE;
use sharpbit_runtime::{LabelSet, MAX_LABELS};

use super::prior::{MAX_LISTED, PriorEntry};
use super::{Code, Coding, Count, Outputs, Task, tables};
use crate::{Result, ensure, error};

/// This keeps sums of saturated scores within an i32.
const MAX_OUTPUTS: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decoder {
    /// The category with the highest sum of scores over its codeword, and of its bonus.
    #[default]
    Soft,
    /// The category whose codeword is nearest to the scores' signs.
    #[serde(alias = "hard")]
    Table,
    /// As the soft one, among the prior's categories alone.
    Listed,
}

/// A search of all categories.
#[derive(Clone, Debug)]
pub enum Search {
    Signs,
    Votes {
        hard: bool,
    },
    Table {
        codewords: Vec<u32>,
    },
    Syndrome {
        table: Vec<u32>,
    },
    Pairs {
        pairs: Vec<Pair>,
    },
    Tree {
        branches: Vec<Branch>,
    },
    Walk {
        flips: Vec<u32>,
    },
    Count {
        most: usize,
        table: Vec<u32>,
    },
    Top {
        k: usize,
    },
    /// The gain, then the limits.
    Outputs {
        table: Vec<i32>,
    },
}

/// A search, a list, or one after the other.
#[derive(Clone, Debug)]
pub struct Decoding {
    labels: usize,
    pub search: Option<Search>,
    /// As [`decode::listed`] reads it.
    pub list: Vec<u32>,
}

impl Search {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Signs => "signs",
            Self::Votes { .. } => "votes",
            Self::Table { .. } => "codeword table",
            Self::Syndrome { .. } => "syndrome table",
            Self::Pairs { .. } | Self::Walk { .. } => "all categories",
            Self::Tree { .. } => "tree",
            Self::Count { .. } => "n-choose-k",
            Self::Top { .. } => "highest scores",
            Self::Outputs { .. } => "outputs",
        }
    }
}

fn check(coding: &Coding) -> Result<()> {
    let Coding { task, code, decoder, prior, count, .. } = coding;
    let (labels, outputs) = (code.labels, code.outputs());
    let is_plain = *decoder == Decoder::Soft && prior.is_empty();
    if let Some(Outputs { count: output_count, gain, limits }) = &coding.raw_outputs {
        let is_largest = (*task, coding.k) == (Task::TopK, 1) && labels > 1;
        let is_valid = [0, *output_count].contains(&labels)
            && (is_largest || (*task, coding.k) == (Task::Labels, 0))
            && labels <= MAX_LABELS
            && *code == Code::identity(labels)
            && (0..=MAX_SCORE).contains(gain)
            && limits.len() == if is_largest { 0 } else { labels }
            && limits.iter().all(|limit| (-256..=256).contains(limit));
        ensure!(
            is_valid && is_plain && count.is_none(),
            Options,
            "an imported model's outputs do not suit its labels"
        );
        return Ok(());
    }
    let is_well_formed = |subset: &Vec<u8>| {
        subset.is_sorted_by(|a, b| a < b)
            && subset.last().is_some_and(|&last| usize::from(last) < labels)
    };
    let is_in_range = |entry: &PriorEntry| {
        (0..=MAX_SCORE).contains(&entry.score) && entry.category.iter().all(|label| label < labels)
    };
    let suits_labels = |Count { least, most, prior }: &Count| {
        least <= most
            && *most <= labels
            && [0, most + 1 - least].contains(&prior.len())
            && prior.iter().all(|score| (-MAX_SCORE..=0).contains(score))
    };
    let is_prior_valid = prior.len() <= MAX_LISTED
        && prior.iter().all(is_in_range)
        && (*decoder != Decoder::Listed || !prior.is_empty());
    let rules = [
        (
            (1..=MAX_LABELS).contains(&labels),
            &*format!("there are {labels} labels, and a model can have 1 to {MAX_LABELS}"),
        ),
        (
            outputs > 0 && code.subsets.iter().all(is_well_formed),
            "the code's subsets are not rising lists of its labels",
        ),
        (
            outputs <= MAX_OUTPUTS,
            &format!(
                "the code has {outputs} outputs, and the limit is {MAX_OUTPUTS}. Use `code = \"sparse\"`"
            ),
        ),
        (is_prior_valid, "the prior does not suit the labels"),
        (
            *decoder != Decoder::Table || prior.is_empty(),
            "table decoding takes no prior. Remove one of them",
        ),
        (
            count.is_none() || is_plain,
            "a count model takes the soft decoder, and no prior over categories. Remove those keys",
        ),
        (
            count.iter().all(suits_labels),
            &format!(
                "the least and the most of a count must rise, and be within the {labels} labels"
            ),
        ),
        (
            task.has_code() || is_plain && count.is_none() && code.is_identity(),
            "top-k and ranking take no code, decoder, prior or count. Remove those keys",
        ),
        (coding.k == 0 || task.get_default_k() > 0, "this task takes no k"),
    ];
    rules
        .into_iter()
        .try_for_each(|(holds, problem)| holds.ok_or_else(|| error!(Options, "{problem}")))
}

impl Decoding {
    /// Prepares the decoder, or says why there is none for `coding`.
    pub fn new(coding: &Coding) -> Result<Self> {
        check(coding)?;
        let search = match &coding.raw_outputs {
            Some(Outputs { gain, limits, .. }) => {
                Some(Search::Outputs { table: [&[*gain], &limits[..]].concat() })
            }
            None => coding.task.create_search(coding)?,
        };
        Ok(Self {
            labels: coding.code.labels,
            search,
            list: tables::list(&coding.code, &coding.prior),
        })
    }

    /// The labels and their margin, by the runtime's own code.
    pub fn decode(&self, scores: &[i32]) -> (LabelSet, i32) {
        let (labels, scratch) = (self.labels, |len: usize| vec![0; len]);
        let words = &mut [0; MAX_LABELS / 32][..labels.div_ceil(32)];
        let searched = self.search.as_ref().map(|search| match search {
            Search::Signs => decode::signs(scores, words),
            Search::Votes { hard } => decode::votes(scores, labels, *hard, words),
            Search::Table { codewords } => decode::nearest(scores, codewords, words),
            Search::Syndrome { table } => decode::syndrome(scores, table, labels, words),
            Search::Pairs { pairs } => decode::soft(scores, pairs, labels, words),
            Search::Tree { branches } => {
                decode::tree(scores, branches, &mut scratch(labels), words)
            }
            Search::Walk { flips } => decode::any(
                scores,
                zerocopy::transmute_ref!(&flips[..]),
                labels,
                &mut scratch(scores.len()),
                words,
            ),
            Search::Count { most, table } => decode::counted(
                scores,
                table,
                labels,
                &mut scratch(scores.len()),
                &mut vec![Level::default(); most + 1],
                words,
            ),
            Search::Top { k } => decode::top(scores, *k, words),
            Search::Outputs { table } => decode::outputs(scores, &table[1..], table[0], words),
        });
        let decision = match searched {
            Some(searched) if self.list.is_empty() => searched,
            _ => decode::listed(scores, &self.list, searched, words),
        };
        (LabelSet::from_words(words), decision.margin.min(MAX_SCORE))
    }
}
