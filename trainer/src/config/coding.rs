//! The keys that say what a model's outputs mean, and which member gives each.

use std::num::NonZeroUsize;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sharpbit_model::code::{Code, Count, Counts};
use sharpbit_model::{Context, Result, bail, error};

use super::Config;

const REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodeKind {
    #[default]
    Identity,
    Repetition,
    Hamming,
    AllPairs,
    Sparse,
    Custom,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a label is its name, or its number from 0")]
pub enum Label {
    Number(usize),
    Name(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CountRule {
    pub kind: CountKind,
    pub least: usize,
    pub most: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CountKind {
    /// How often each count occurs in training.
    #[default]
    Prior,
    /// More outputs, that predict the count.
    Head,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ensemble {
    /// One, or one for each round of a repetition code, where absent.
    pub members: Option<Members>,
    pub bagging: bool,
    /// How much of the data a member gets with bagging.
    pub share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`members` is a positive whole number, or \"each\"")]
pub enum Members {
    Count(NonZeroUsize),
    Word(Each),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Each {
    /// One for each output.
    Each,
}

impl Default for Ensemble {
    fn default() -> Self {
        Self { members: None, bagging: false, share: 0.6 }
    }
}

impl Config {
    /// Returns 0 for a task that takes none.
    pub fn get_k(&self) -> usize {
        match self.task.get_default_k() {
            0 => 0,
            default => self.k.map_or(default, usize::from),
        }
    }

    fn repeats(&self) -> usize {
        self.repeats.map_or(REPEATS, usize::from)
    }

    /// The count rule, with a head.
    pub fn count(&self, labels: usize) -> Option<Count> {
        self.count.map(|rule| Count {
            least: rule.least,
            most: rule.most.unwrap_or(labels),
            prior: Vec::new(),
        })
    }

    /// The outputs of each member: equal runs, with the longer ones first.
    pub fn shares(&self, outputs: usize) -> Vec<Range<usize>> {
        let members = match self.ensemble.members {
            Some(Members::Count(count)) => count.get().min(outputs),
            Some(Members::Word(Each::Each)) => outputs,
            None if self.code == CodeKind::Repetition => self.repeats(),
            None => 1,
        };
        let start = |member: usize| member * (outputs / members) + member.min(outputs % members);
        (0..members).map(|member| start(member)..start(member + 1)).collect()
    }

    pub fn code(&self, names: &[String], counts: &Counts) -> Result<Code> {
        let labels = self.task.name_labels(names).len();
        Ok(match self.code {
            CodeKind::Identity => Code::identity(labels),
            CodeKind::Repetition => Code::repetition(labels, self.repeats()),
            CodeKind::Hamming => Code::hamming(labels),
            CodeKind::AllPairs => Code::all_pairs(labels),
            CodeKind::Sparse => Code::sparse(labels, counts),
            CodeKind::Custom => self.custom(&names[..labels]).with_context(|| "`subsets`")?,
        })
    }

    fn custom(&self, names: &[String]) -> Result<Code> {
        let find = |label: &Label| match label {
            Label::Number(number) => Some(*number)
                .filter(|&number| number < names.len())
                .ok_or_else(|| error!(Options, "there is no label number {number}. Count from 0")),
            Label::Name(name) => names
                .iter()
                .position(|other| other == name)
                .ok_or_else(|| error!(Options, "there is no label {name:?}. Use {names:?}")),
        };
        let mut code = Code { labels: names.len(), subsets: Vec::new() };
        for (subset, number) in self.subsets.iter().zip(1..) {
            let mut labels =
                subset.iter().map(|label| Ok(find(label)? as u8)).collect::<Result<Vec<_>>>()?;
            labels.sort_unstable();
            if labels.is_empty() || !labels.is_sorted_by(|a, b| a < b) {
                bail!(Options, "subset {number} is empty, or has a label twice. Name each once");
            }
            code.subsets.push(labels);
        }
        if !code.tells_apart() {
            bail!(
                Options,
                "two categories would have the same codeword. Add a subset for each label alone"
            );
        }
        Ok(code)
    }
}
