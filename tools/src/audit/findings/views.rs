//! The independent answers that bounds are computed from: without a file's repeats, and with them.

use std::collections::BTreeMap;

use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::LabelSet;

use crate::audit::design::Design;
use crate::audit::{Answers, AuditConfig};

#[derive(Clone, Copy)]
pub struct Observation {
    pub true_labels: LabelSet,
    pub answer: Option<LabelSet>,
    pub is_right: bool,
    pub log_odds: Option<i32>,
}

pub struct View<'a> {
    pub design: &'a Design,
    /// By trial.
    pub shares: Vec<AccuracyCount>,
    pub observations: Vec<Observation>,
}

/// The view without the repeats comes first, and is the only one where there are none.
pub struct Views<'a>(Vec<View<'a>>);

impl<'a> Views<'a> {
    pub fn new(config: &'a AuditConfig, answers: &Answers) -> Self {
        let create_view = |design: &'a Design, has_repeats: bool| {
            let mut view = View {
                design,
                shares: vec![AccuracyCount::default(); answers.shares.len()],
                observations: Vec::new(),
            };
            for (input_id, record) in &answers.record {
                if has_repeats || !config.inputs.is_repeat(*input_id) {
                    let is_right = config.is_right(*input_id, record);
                    view.shares[input_id.trial].add(is_right);
                    view.observations.extend(config.inputs.is_independent(*input_id).then(|| {
                        Observation {
                            true_labels: config.inputs.categories[input_id.trial],
                            answer: record.category(),
                            is_right,
                            log_odds: record.log_odds,
                        }
                    }));
                }
            }
            view
        };
        let distinct = config.distinct_design.iter().map(|design| create_view(design, false));
        Self(distinct.chain([create_view(&config.design, true)]).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &View<'a>> {
        self.0.iter()
    }

    /// Returns the result of `compute` that has the least `strength`.
    pub fn get_weakest<'v, T>(
        &'v self,
        compute: impl Fn(&'v View<'a>) -> T,
        strength: impl Fn(&T) -> f64,
    ) -> T {
        let results = self.iter().map(compute);
        results.min_by(|a, b| strength(a).total_cmp(&strength(b))).expect("there is a view")
    }
}

pub fn count_by_category(observations: &[Observation]) -> BTreeMap<LabelSet, AccuracyCount> {
    let mut shares = BTreeMap::<LabelSet, AccuracyCount>::new();
    observations.iter().for_each(|observation| {
        shares.entry(observation.true_labels).or_default().add(observation.is_right)
    });
    shares
}

/// Returns every row of a file whose groups have several. They are not independent, so they give rates and no bounds.
pub fn observe_all_rows(config: &AuditConfig, answers: &Answers) -> Vec<Observation> {
    let Some(selection) = config.inputs.get_selection() else { return Vec::new() };
    let observe = |(&index, &answer): (&u32, &Option<LabelSet>)| {
        let true_labels = selection.file.true_labels(index as usize).unwrap_or_default();
        let is_right = answer.is_some_and(|answer| config.classifier.is_right(true_labels, answer));
        Observation { true_labels, answer, is_right, log_odds: None }
    };
    selection.all_rows.iter().zip(&answers.all_rows).map(observe).collect()
}
