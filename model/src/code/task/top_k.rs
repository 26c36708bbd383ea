//! One class is true, and the answer names k that it is among.

use std::ops::Range;

use sharpbit_runtime::LabelSet;

use super::Definition;
use crate::code::loss::{Choice, Loss};
use crate::code::{Coding, Search};
use crate::labels::{LabelKind, class_of};
use crate::metrics::Metrics;
use crate::{Result, ensure};

pub struct TopK;

impl Definition for TopK {
    fn get_name(&self) -> &'static str {
        "top-k"
    }

    fn get_summary(&self) -> &'static str {
        "A few classes that the one true class is among"
    }

    fn describe(&self, coding: &Coding) -> String {
        format!("It names the {} likeliest classes.", coding.k)
    }

    fn get_label_kind(&self) -> Option<LabelKind> {
        Some(LabelKind::Classes)
    }

    fn get_default_k(&self) -> usize {
        3
    }

    fn create_search(&self, coding: &Coding) -> Result<Option<Search>> {
        let (k, class_count) = (coding.k, coding.code.labels);
        ensure!(
            (1..class_count).contains(&k),
            Options,
            [K],
            "k is {k}. Give one from 1 to one less than the {class_count} classes"
        );
        Ok(Some(Search::Top { k }))
    }

    /// That the class is among k chosen ones: `exp(s_y) · Z_{k−1}(without y) / Z_k`.
    fn create_loss(
        &self,
        coding: &Coding,
        true_label_sets: &[LabelSet],
        _: &[Range<usize>],
    ) -> Option<Loss<'static>> {
        let (class_count, mut chosen, mut choices) = (coding.outputs(), Vec::new(), Vec::new());
        for (input, &true_labels) in true_label_sets.iter().enumerate() {
            let indices = input * class_count..(input + 1) * class_count;
            let true_index = indices.start + class_of(true_labels);
            let others = indices.clone().filter(|&index| index != true_index);
            chosen.push(true_index);
            choices.push(Choice::of(indices, coding.k));
            choices.push(Choice { sign: -1.0, ..Choice::of(others, coding.k - 1) });
        }
        Some(Loss::of_choices([true_label_sets.len(), class_count], &chosen, choices))
    }

    fn is_right(&self, true_labels: LabelSet, answer: LabelSet) -> bool {
        true_labels.iter().count() == 1 && answer.contains(class_of(true_labels))
    }

    fn list_metrics(&self, coding: &Coding, metrics: Metrics) -> Vec<(&'static str, f64)> {
        metrics.list_accuracies(if coding.k == 1 { "class right" } else { "among the k" }).collect()
    }
}
