//! Which of a file's inputs an audit uses: one of each group that training did not name.
//!
//! Some of them may repeat a training row or each other. That can be a leak, or a sensor that is stuck at one value,
//! and dropping the latter would hide its errors. So all are answered, and each bound is the weaker of those without
//! and with the repeats. That is valid if either is.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rand::seq::SliceRandom;
use serde::Serialize;
use sharpbit_data::seen::TrainingHashes;
use sharpbit_data::{Dataset, Grouping};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;

use super::order::find_stretches;

pub struct Selection<'a> {
    pub file: &'a Dataset,
    /// The file's, unless its rows turn out to be a log.
    pub grouping: Grouping,
    /// One for each category. Those outside the scope come last.
    pub trials: Vec<TrialInputs>,
    /// The inputs of every row of the groups, in a random order. It is empty unless a group has several.
    pub all_rows: Vec<u32>,
    pub budget: usize,
    pub left_out: LeftOut,
}

pub struct TrialInputs {
    pub category: LabelSet,
    pub is_in_scope: bool,
    /// The repeats come last.
    pub indices: Vec<u32>,
    pub distinct_count: usize,
}

/// How many of a file's inputs are not among the distinct ones in scope, by the first reason that applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// They, or their group, were trained or validated on.
    pub seen: usize,
    /// Another input stands for their group.
    pub same_group: usize,
    pub over_budget: usize,
    pub repeated: usize,
    /// Only the count of categories leaves these out.
    pub outside_scope: usize,
}

impl<'a> Selection<'a> {
    pub fn new(
        file: &'a Dataset,
        assumes_independence: bool,
        is_sequence: bool,
        scope: Option<&[LabelSet]>,
        seen: &[TrainingHashes],
        budget: Option<u64>,
        seed: u64,
    ) -> Self {
        let stretches = (file.grouping == Grouping::None && !assumes_independence)
            .then(|| find_stretches(file, is_sequence))
            .flatten();
        let (grouping, groups) = stretches
            .as_ref()
            .map_or((file.grouping, &file.groups), |stretches| (Grouping::Stretches, stretches));
        let get_group = |index: u32| groups.get(index as usize).map_or(index, |&group| group);
        let all_indices = 0..file.len() as u32;
        let collect_groups = |is_member: &dyn Fn(usize) -> bool| -> HashSet<u32> {
            all_indices.clone().filter(|&index| is_member(index as usize)).map(get_group).collect()
        };
        let named_groups =
            collect_groups(&|index| seen.iter().any(|seen| seen.has_group(file, index)));
        // A group is known by any one of its inputs, whatever it is called here.
        let matches = Vec::from_iter(seen.iter().map(|seen| seen.find_inputs(file)));
        let seen_groups = collect_groups(&|index| matches.iter().any(|is_seen| is_seen[index]));
        let is_seen = |index: u32| seen_groups.contains(&get_group(index));

        // The first of a group in a random order is a uniform draw from it.
        let rng = &mut stream(seed, Purpose::Audit, u64::MAX);
        let mut all_rows = Vec::from_iter(all_indices.clone());
        all_rows.shuffle(rng);
        all_rows.retain(|&index| !named_groups.contains(&get_group(index)));
        let mut drawn_groups = HashSet::new();
        let mut drawn = all_rows.clone();
        drawn.retain(|&index| drawn_groups.insert(get_group(index)));
        let count_unseen =
            |indices: &[u32]| indices.iter().filter(|&&index| !is_seen(index)).count();
        let unseen_count = count_unseen(&all_rows);
        let mut left_out = LeftOut {
            seen: file.len() - unseen_count,
            same_group: unseen_count - count_unseen(&drawn),
            ..LeftOut::default()
        };
        if drawn.len() == all_rows.len() {
            all_rows = Vec::new();
        }
        // Large groups came early in that order, and a budget must not favour them.
        drawn.shuffle(rng);
        let budget = budget.map_or(usize::MAX, |budget| budget as usize);
        left_out.over_budget = count_unseen(&drawn.split_off(budget.min(drawn.len())));

        let scope = scope.map(BTreeSet::from_iter);
        let mut readings = HashSet::new();
        let mut by_category = BTreeMap::<(bool, LabelSet), [Vec<u32>; 2]>::new();
        for index in drawn {
            let category = file.true_labels(index as usize).unwrap_or_default();
            let is_outside =
                scope.as_ref().map_or(category.contains(file.label_names.len()), |scope| {
                    !scope.contains(&category)
                });
            let is_distinct = !is_seen(index) && readings.insert(file.input(index as usize));
            left_out.repeated += usize::from(!is_distinct && !is_seen(index));
            left_out.outside_scope += usize::from(is_distinct && is_outside);
            by_category.entry((is_outside, category)).or_default()[usize::from(!is_distinct)]
                .push(index);
        }
        let create_trial =
            |((is_outside, category), parts): ((bool, _), [Vec<u32>; 2])| TrialInputs {
                category,
                is_in_scope: !is_outside,
                distinct_count: parts[0].len(),
                indices: parts.concat(),
            };
        let trials = by_category.into_iter().map(create_trial).collect();
        Self { file, grouping, trials, all_rows, budget, left_out }
    }

    pub fn count_repeats(&self) -> usize {
        self.trials.iter().map(|trial| trial.indices.len() - trial.distinct_count).sum()
    }
}
