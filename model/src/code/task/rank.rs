//! A candidate gets one score, to sort a list by. A row's one label is its grade.

use std::ops::Range;

use sharpbit_runtime::LabelSet;

use super::Definition;
use crate::code::loss::{Choice, Loss};
use crate::code::{Coding, Search};
use crate::labels::{LabelKind, class_of};
use crate::{Result, ensure};

pub struct Rank;

impl Definition for Rank {
    fn get_name(&self) -> &'static str {
        "rank"
    }

    fn get_summary(&self) -> &'static str {
        "A score to sort each query's candidates by"
    }

    fn describe(&self, _: &Coding) -> String {
        "It gives a candidate one score, to rank by.".to_owned()
    }

    fn get_label_kind(&self) -> Option<LabelKind> {
        Some(LabelKind::Grades)
    }

    fn name_labels(&self, _: &[String]) -> Vec<String> {
        vec!["relevance".to_owned()]
    }

    fn create_search(&self, coding: &Coding) -> Result<Option<Search>> {
        ensure!(coding.code.labels == 1, Options, "a ranking model has one score");
        Ok(Some(Search::Signs))
    }

    /// The ordinal model: from a list's highest grade down, its candidates are chosen from those that remain.
    fn create_loss(
        &self,
        _: &Coding,
        true_label_sets: &[LabelSet],
        lists: &[Range<usize>],
    ) -> Option<Loss<'static>> {
        let (mut chosen, mut choices) = (Vec::new(), Vec::new());
        let get_grade = |index: usize| class_of(true_label_sets[index]);
        for list in lists {
            let mut remaining = Vec::from_iter(list.clone());
            remaining.sort_by_key(|&index| get_grade(index));
            // The lowest grade is all that remains, and is certain.
            while let Some(grade) = remaining.last().copied().map(get_grade)
                && let lower_count @ 1.. =
                    remaining.partition_point(|&index| get_grade(index) < grade)
            {
                choices.push(Choice::of(remaining.iter().copied(), remaining.len() - lower_count));
                chosen.extend(remaining.drain(lower_count..));
            }
        }
        Some(Loss::of_choices([true_label_sets.len(), 1], &chosen, choices))
    }
}
