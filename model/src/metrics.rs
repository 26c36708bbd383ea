//! How well answers match the truth.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sharpbit_runtime::LabelSet;

use crate::labels::class_of;
use crate::ranking::{
    Lists, Ranking, TOPS, {self},
};

/// Counts that grow with the number of categories, not of inputs.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// By true category.
    pub categories: BTreeMap<LabelSet, AccuracyCount>,
    pub labels: Vec<LabelCounts>,
    groups: BTreeMap<u32, AccuracyCount>,
    wrong_labels: usize,
    is_ranking: bool,
    /// How often the class is within each of the [`TOPS`], where every input has one and scores are for classes.
    tops: [AccuracyCount; 3],
    lists: Lists,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct AccuracyCount {
    pub right: usize,
    pub inputs: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LabelCounts {
    pub hits: usize,
    pub misses: usize,
    pub false_alarms: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    pub inputs: usize,
    /// The share of inputs with every label right, or with their class among the top k.
    pub exact_match: f64,
    /// The same with each category that occurs weighted equally.
    pub mean_category_accuracy: f64,
    /// The same with each group weighted equally, if there are groups.
    pub mean_group_accuracy: Option<f64>,
    pub mean_wrong_labels: f64,
    pub hamming_loss: f64,
    pub micro_f1: f64,
    /// Over the labels that are ever true or answered.
    pub macro_f1: f64,
    pub tops: Option<[f64; 3]>,
    pub ranking: Option<Ranking>,
    /// Neither accuracy is above that of always giving the commonest category by more than chance.
    pub is_no_better_than_constant: bool,
}

impl Metrics {
    /// Yields the share of right answers under `name`, and its means by category and by group.
    pub fn list_accuracies(self, name: &'static str) -> impl Iterator<Item = (&'static str, f64)> {
        [(name, self.exact_match), ("mean category accuracy", self.mean_category_accuracy)]
            .into_iter()
            .chain(self.mean_group_accuracy.map(|mean| ("mean group accuracy", mean)))
    }
}

impl AccuracyCount {
    pub fn add(&mut self, right: bool) {
        self.right += usize::from(right);
        self.inputs += 1;
    }

    pub fn accuracy(&self) -> f64 {
        self.right as f64 / self.inputs as f64
    }
}

impl LabelCounts {
    /// `None` if the label was never true or answered.
    pub fn f1(&self) -> Option<f64> {
        let whole = 2 * self.hits + self.misses + self.false_alarms;
        (whole > 0).then(|| (2 * self.hits) as f64 / whole as f64)
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Whether `accuracy` is three standard errors above `baseline`. The best of a search's trials can reach two by chance.
fn is_above_chance(accuracy: f64, baseline: f64, input_count: f64) -> bool {
    accuracy > baseline + 3.0 * (baseline * (1.0 - baseline) / input_count).sqrt()
}

impl Tally {
    pub fn new(is_ranking: bool, labels: usize) -> Self {
        Self { is_ranking, labels: vec![LabelCounts::default(); labels], ..Self::default() }
    }

    pub fn add(
        &mut self,
        true_labels: LabelSet,
        (answer, is_right): (LabelSet, bool),
        scores: &[i32],
        group: Option<u32>,
    ) {
        if self.is_ranking {
            self.lists
                .0
                .entry(group.unwrap_or(0))
                .or_default()
                .push((scores[0], class_of(true_labels)));
        } else if true_labels.iter().count() == 1 && scores.len() == self.labels.len() {
            let index = ranking::get_position(scores, class_of(true_labels));
            self.tops.iter_mut().zip(TOPS).for_each(|(share, top)| {
                share.add(index < top && class_of(true_labels) < scores.len())
            });
        }
        self.categories.entry(true_labels).or_default().add(is_right);
        group.into_iter().for_each(|group| self.groups.entry(group).or_default().add(is_right));
        for (label, counts) in self.labels.iter_mut().enumerate() {
            let (is, answered) = (true_labels.contains(label), answer.contains(label));
            counts.hits += usize::from(is && answered);
            counts.misses += usize::from(is && !answered);
            counts.false_alarms += usize::from(!is && answered);
        }
        self.wrong_labels += true_labels
            .words()
            .iter()
            .zip(answer.words())
            .map(|(a, b)| (a ^ b).count_ones() as usize)
            .sum::<usize>();
    }

    pub fn metrics(&self) -> Metrics {
        let total =
            |of: fn(&AccuracyCount) -> usize| self.categories.values().map(of).sum::<usize>();
        let all = AccuracyCount {
            right: total(|share| share.right),
            inputs: total(|share| share.inputs),
        };
        let hits = self.labels.iter().map(|counts| counts.hits).sum();
        let mean_wrong_labels = self.wrong_labels as f64 / all.inputs as f64;
        let mean_category_accuracy =
            mean(self.categories.values().map(AccuracyCount::accuracy)).unwrap_or(0.0);
        let sizes = self.categories.values().map(|count| count.inputs as f64);
        let (input_count, category_count) = (all.inputs as f64, self.categories.len() as f64);
        // The mean over categories varies as an accuracy over this many inputs does.
        let effective_count = category_count.powi(2) / sizes.clone().map(f64::recip).sum::<f64>();
        let is_better =
            is_above_chance(all.accuracy(), sizes.fold(0.0, f64::max) / input_count, input_count)
                || is_above_chance(mean_category_accuracy, category_count.recip(), effective_count);
        Metrics {
            inputs: all.inputs,
            exact_match: all.accuracy(),
            mean_category_accuracy,
            mean_group_accuracy: mean(self.groups.values().map(AccuracyCount::accuracy)),
            mean_wrong_labels,
            hamming_loss: mean_wrong_labels / self.labels.len() as f64,
            micro_f1: LabelCounts { hits, misses: self.wrong_labels, false_alarms: 0 }
                .f1()
                .unwrap_or(0.0),
            macro_f1: mean(self.labels.iter().filter_map(LabelCounts::f1)).unwrap_or(0.0),
            tops: (self.tops[0].inputs == all.inputs)
                .then(|| self.tops.map(|share| share.accuracy())),
            ranking: self.lists.ranking(),
            is_no_better_than_constant: !self.is_ranking && !is_better,
        }
    }
}
