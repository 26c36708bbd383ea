//! How an imported model's outputs become answers.

use sharpbit_model::code::{Code, Coding, Outputs, Task};
use sharpbit_model::labels::numbered_labels;
use sharpbit_model::thresholds::by_label;
use sharpbit_model::{Result, bail, error};
use sharpbit_runtime::MAX_LABELS;
use sharpbit_runtime::reference::{MAX_SCORE, SCORE_UNIT};

use super::Options;
use super::fixed::Scale;

/// A label's threshold, unless the user says.
const THRESHOLD: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Rule {
    /// The one label with the largest output.
    Largest,
    /// Each label whose output reaches its threshold.
    Threshold,
    /// There are no labels, only outputs.
    None,
}

impl Options {
    /// `is_logistic` says whether the last operator that computes anything is a logistic.
    pub(super) fn rule(&self, is_logistic: bool, outputs: usize) -> Rule {
        self.answer.unwrap_or(match outputs {
            _ if !self.thresholds.is_empty() => Rule::Threshold,
            _ if outputs > MAX_LABELS && self.labels.is_empty() => Rule::None,
            _ if is_logistic => Rule::Threshold,
            1 if self.labels.is_empty() => Rule::None,
            _ => Rule::Largest,
        })
    }

    /// The labels' names and their coding. An output is its activation less `offset`, and a step of it is `logit` wide.
    pub(super) fn coding(
        &self,
        rule: Rule,
        count: usize,
        scale: Scale,
        offset: u8,
        logit: f64,
    ) -> Result<(Vec<String>, Coding)> {
        let (given, labels) = (self.labels.len(), if rule == Rule::None { 0 } else { count });
        match rule {
            Rule::None if given > 0 => bail!(
                Options,
                [Answer, Labels],
                "a model that gives only outputs has no labels. Leave out their names"
            ),
            Rule::None | Rule::Largest if !self.thresholds.is_empty() => bail!(
                Options,
                [Threshold, Answer = "threshold"],
                "a threshold belongs to the answer `threshold`. Leave one out"
            ),
            _ if labels > MAX_LABELS => bail!(
                Options,
                [Answer = "none"],
                "it has {count} outputs, and the limit for labels is {MAX_LABELS}. Import it with no labels"
            ),
            _ if given > 0 && given != count => bail!(
                Options,
                [Labels],
                "it has {count} outputs, and there are {given} names. Give one for each"
            ),
            Rule::Largest if count == 1 => bail!(
                Options,
                [Threshold],
                "its one output is always the largest. Give a threshold"
            ),
            _ => {}
        }
        let names = if given > 0 { self.labels.clone() } else { numbered_labels(labels) };
        let is_taken = |index: usize| {
            names[..index].iter().any(|other| other.to_lowercase() == names[index].to_lowercase())
        };
        if let Some(index) =
            (0..names.len()).find(|&index| names[index].is_empty() || is_taken(index))
        {
            bail!(
                Options,
                "label {} is {:?}, which is empty or repeats another. Give each its own name",
                index + 1,
                names[index]
            );
        }
        let thresholds = by_label(&names, &self.thresholds, THRESHOLD)?;
        let limit = |threshold: f64| {
            let floor = (0..=255)
                .find(|&value| scale.real(value) >= threshold as f32)
                .filter(|&floor| floor > 0);
            floor.map(|floor| i32::from(floor) - i32::from(offset)).ok_or_else(|| error!(Options, [Threshold],
                "its outputs go from {} to {}, so a threshold of {threshold} decides nothing. Give one between them",
                scale.real(0),
                scale.real(255)
            ))
        };
        let outputs = Outputs {
            count,
            gain: ((logit * f64::from(SCORE_UNIT)).round() as i32).min(MAX_SCORE),
            limits: thresholds
                .into_iter()
                .filter(|_| rule == Rule::Threshold)
                .map(limit)
                .collect::<Result<_, _>>()?,
        };
        let (task, k) = if rule == Rule::Largest { (Task::TopK, 1) } else { (Task::Labels, 0) };
        Ok((
            names,
            Coding { task, k, raw_outputs: Some(outputs), ..Coding::of(Code::identity(labels)) },
        ))
    }
}
