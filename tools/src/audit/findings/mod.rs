//! All that an audit found. It is the JSON output, and the report is made from it.

mod categories;
mod headline;
mod labels;
mod provenance;
mod views;

pub use categories::{Census, Example, Point, Weak};
pub use headline::{Abstention, AllRows, CategoryBound, Headline};
pub use labels::{ErrorCount, LabelRates, Rate, Together};
pub use provenance::Provenance;
use serde::Serialize;
use serde_json::Number;
use sharpbit_model::Result;
use sharpbit_model::integer::hex;
use views::{View, Views};

use super::bounds::tail;
use super::design_options::Method;
use super::gate::Requirement;
use super::inputs::Source;
use super::rule::Rule;
use super::selection::LeftOut;
use super::{Answers, AuditConfig, AuditTarget, ScopeSource, order, summary, words};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Audit {
    /// The count of categories as a sentence, whose figure is `lower_bound`.
    pub claim: String,
    /// What was tested, and what that proves.
    pub summary: String,
    /// The inputs that would strengthen a weak claim.
    pub advice: Vec<String>,
    pub provenance: Provenance,
    pub lower_bound: f64,
    #[serde(flatten)]
    pub headline: Headline,
    pub method: Method,
    pub alpha: f64,
    pub confidence: f64,
    /// The number of categories that the claim is about.
    pub scope: Number,
    pub scope_is_declared: bool,
    pub scope_source: ScopeSource,
    /// For a top-k model, whose categories are classes.
    pub k: Option<usize>,
    pub assumptions: Vec<String>,
    /// What an audit of a sharpbit model checks, and this one could not.
    pub not_checked: Vec<String>,
    pub tested: AuditTarget,
    /// Its hash, if it is a sharpbit model.
    pub model: Option<String>,
    pub seed: u64,
    /// Those that were judged.
    pub categories: u64,
    pub passed: u64,
    /// Those that the budget ran out on. They count as failed.
    pub undecided: usize,
    /// The most inputs that one could get, and the right ones that it needed, where all had one number.
    pub instances: u64,
    pub threshold: Option<u64>,
    pub false_pass: f64,
    pub eps2: Option<f64>,
    pub inferences: usize,
    /// Inputs on which the device's scores, labels or confidence were not the host's, if the host has the model.
    pub mismatches: Option<usize>,
    pub first_differing_layer: Option<String>,
    /// Those that the device kept failing on. They count as wrong.
    pub failed_inputs: Vec<Example>,
    /// The number of images that scenes were built from.
    pub pool: Option<usize>,
    pub left_out: Option<LeftOut>,
    /// The inferences on inputs that repeat a training row or another input.
    pub repeats: usize,
    #[serde(flatten)]
    pub census: Option<Census>,
    pub per_label: Vec<LabelRates>,
    pub failing_together: Vec<Together>,
    pub sharpness_by_alpha: Vec<Point>,
    pub weakest: Vec<Weak>,
    pub comparison: Option<Comparison>,
    pub latency: Option<Latency>,
    /// What was required of the audit, and whether it was met.
    pub requirements: Vec<Requirement>,
    pub bytes_sent: usize,
    pub requests_resent: usize,
    pub resumed_answers: usize,
    pub device_free_bytes: u32,
    pub trials: Vec<Trial>,
}

/// One test of one category.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Trial {
    pub labels: Vec<String>,
    pub inputs: usize,
    pub right: usize,
    pub passed: bool,
}

/// Another model on the same independent inputs, run on the host.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub model: String,
    pub lower_bound: f64,
    pub inputs: usize,
    pub only_this_right: u64,
    pub only_other_right: u64,
    /// Of McNemar's exact test, two-sided.
    pub p_value: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Latency {
    pub unit: &'static str,
    pub median: f64,
    pub worst: f64,
}

/// How the link fared.
#[derive(Default)]
pub struct Link {
    pub bytes_sent: usize,
    pub requests_resent: usize,
    pub resumed_answers: usize,
    pub free_bytes: u32,
    pub ticks_per_second: u32,
}

fn get_weakest_count<'v, 'a>(config: &AuditConfig, views: &'v Views<'a>) -> (&'v View<'a>, f64) {
    let bound = |view: &'v View<'a>| (view, view.design.lower_bound(&view.shares, config.scope()));
    views.get_weakest(bound, |&(_, bound)| bound)
}

/// Returns the share of the scope's categories that are accurate at least.
pub(super) fn bound_categories(config: &AuditConfig, answers: &Answers) -> f64 {
    get_weakest_count(config, &Views::new(config, answers)).1
}

fn check_order(config: &AuditConfig, answers: &Answers) -> Result<()> {
    let mut record = Vec::from_iter(&answers.record);
    record.sort_by_key(|(input_id, _)| config.inputs.get_index(*input_id));
    order::check_answers(record.into_iter().map(|(input_id, record)| {
        (config.inputs.categories[input_id.trial], config.is_right(*input_id, record))
    }))
}

fn number(count: f64) -> Number {
    Number::from_f64(count).filter(|_| count >= u64::MAX as f64).unwrap_or((count as u64).into())
}

impl Audit {
    pub(super) fn new(
        config: &AuditConfig,
        answers: &Answers,
        baseline: Option<&Answers>,
        link: Link,
        first_differing_layer: Option<String>,
    ) -> Result<Self> {
        if config.checks_order {
            check_order(config, answers)?;
        }
        let AuditConfig { classifier, inputs, .. } = config;
        let (views, all_rows) =
            (Views::new(config, answers), views::observe_all_rows(config, answers));
        let (view, lower_bound) = get_weakest_count(config, &views);
        let (design, verdicts) = (view.design, view.design.verdicts(&view.shares));
        let trial = |trial: usize| Trial {
            labels: classifier.names(inputs.categories[trial]),
            inputs: view.shares[trial].inputs,
            right: view.shares[trial].right,
            passed: verdicts[trial] == Some(true),
        };
        let pool = match inputs.source {
            Source::Scenes(generator) => Some(generator.pool_size()),
            Source::File(_) => None,
        };
        let failed = answers.record.iter().filter(|(_, record)| record.labels.is_none());
        let mut audit = Self {
            claim: String::new(),
            summary: String::new(),
            advice: Vec::new(),
            provenance: Provenance::new(config)?,
            lower_bound,
            headline: Headline::new(config, &views, &all_rows),
            method: design.method,
            alpha: design.alpha,
            confidence: design.confidence,
            scope: number(config.scope()),
            scope_is_declared: config.scope_source == ScopeSource::Declared,
            scope_source: config.scope_source,
            k: classifier.top_k(),
            assumptions: words::assumptions(config),
            not_checked: words::not_checked(config, link.resumed_answers),
            tested: config.tested.clone(),
            model: classifier.model().map(|model| hex(&model.hash())),
            seed: inputs.seed,
            categories: design.judged(),
            passed: design.passed(&view.shares),
            undecided: verdicts.iter().filter(|verdict| verdict.is_none()).count(),
            instances: design.rules.iter().map(|rule| rule.most_inputs()).max().unwrap_or(0),
            threshold: match design.rules[..] {
                [Rule::Fixed { threshold, .. }, ..] if pool.is_some() => Some(threshold),
                _ => None,
            },
            false_pass: design.false_pass,
            eps2: design.eps2,
            inferences: answers.record.len(),
            mismatches: classifier
                .model()
                .map(|_| answers.record.iter().filter(|(_, record)| !record.agrees).count()),
            first_differing_layer,
            failed_inputs: failed
                .map(|(input_id, record)| Example::new(config, *input_id, record))
                .collect(),
            pool,
            left_out: inputs.get_selection().map(|selection| selection.left_out),
            repeats: inputs.get_selection().map_or(0, |selection| selection.count_repeats()),
            census: (design.method == Method::Census).then(|| Census::new(config, &views, view)),
            per_label: labels::rates(config, &views, &all_rows),
            failing_together: labels::together(config, answers),
            sharpness_by_alpha: categories::curve(config, answers),
            weakest: categories::weakest(config, answers),
            comparison: config
                .baseline
                .zip(baseline)
                .map(|(other, theirs)| Comparison::new(config, &views, hex(&other.hash()), theirs)),
            latency: Latency::new(&config.tested, answers, link.ticks_per_second),
            requirements: Vec::new(),
            bytes_sent: link.bytes_sent,
            requests_resent: link.requests_resent,
            resumed_answers: link.resumed_answers,
            device_free_bytes: link.free_bytes,
            trials: (0..design.counted_trial_count).map(trial).collect(),
        };
        audit.claim = audit.claim();
        audit.summary = summary::summarize(&audit, config);
        audit.advice = summary::list_advice(&audit, config);
        Ok(audit)
    }

    /// The device disagreed with the host, or a requirement was not met.
    pub fn failed(&self) -> bool {
        self.mismatches.is_some_and(|count| count > 0)
            || self.requirements.iter().any(|requirement| !requirement.met)
    }
}

impl Comparison {
    fn new(config: &AuditConfig, ours: &Views, model: String, theirs: &Answers) -> Self {
        // Independent inputs come in an order that all models share. Repeats could favour the model that trained on them.
        let list_results = |views: &Views| {
            let observations = views.iter().take(1).flat_map(|view| &view.observations);
            Vec::from_iter(observations.map(|observation| observation.is_right))
        };
        let their_views = Views::new(config, theirs);
        let pairs = Vec::from_iter(list_results(ours).into_iter().zip(list_results(&their_views)));
        let [this, other] = [(true, false), (false, true)]
            .map(|kind| pairs.iter().filter(|&&pair| pair == kind).count() as u64);
        Self {
            model,
            lower_bound: get_weakest_count(config, &their_views).1,
            inputs: pairs.len(),
            only_this_right: this,
            only_other_right: other,
            p_value: (2.0 * tail(0.5, this + other, this.max(other))).min(1.0),
        }
    }
}

impl Latency {
    fn new(tested: &AuditTarget, answers: &Answers, ticks_per_second: u32) -> Option<Self> {
        let (unit, ticks_in_one) = match tested {
            AuditTarget::Emulator(board) => {
                ("instructions", board.emulated_ticks_per_instruction())
            }
            // The emulator's timers do not keep the rates that firmware sets.
            AuditTarget::Firmware { .. } => return None,
            _ => ("ms", Some(f64::from(ticks_per_second) / 1e3).filter(|&rate| rate > 0.0)?),
        };
        let answered = answers.record.iter().filter(|(_, record)| record.labels.is_some());
        let mut ticks: Vec<u32> = answered.map(|(_, record)| record.ticks).collect();
        ticks.sort_unstable();
        let [median, worst] = [*ticks.get(ticks.len() / 2)?, *ticks.last()?]
            .map(|ticks| f64::from(ticks) / ticks_in_one);
        Some(Self { unit, median, worst })
    }
}
