//! The audit: draw categories, have the device answer inputs of each, and state a claim.
//!
//! [`terms`] fix the [`design`] and the [`inputs`] first → [`schedule`] asks the device, into the [`log`] →
//! [`findings`] → [`gate`] → [`report`].

pub mod bounds;
pub mod classifier;
mod collect_answers;
pub mod design;
pub mod design_options;
pub mod findings;
pub mod gate;
pub mod inputs;
pub mod log;
pub mod order;
mod picture;
pub mod planner;
pub mod pooled;
pub mod report;
mod request;
pub mod rule;
pub mod schedule;
pub mod selection;
mod sequences;
pub mod shares;
mod summary;
pub mod terms;
mod words;

use std::path::PathBuf;
use std::time::Duration;

use classifier::Classifier;
pub use collect_answers::{Event, claim_on_host, run, score_predictions};
use design::Design;
use inputs::Inputs;
use log::InferenceRecord;
pub use request::{AuditRequest, Records};
use schedule::InputId;
use serde::Serialize;
use sharpbit_model::Model;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::LabelSet;
pub use words::{category, percent_down};

use crate::board::Board;

/// How long to wait for a device that stops answering.
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 30;

/// What answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "kebab-case")]
pub enum AuditTarget {
    Serial(String),
    Emulator(Board),
    /// The user's own firmware, in the emulator.
    Firmware {
        board: Board,
        file: PathBuf,
    },
    Simulated,
    /// A file of answers that were given earlier.
    Predictions(PathBuf),
}

/// Where the categories that a claim counts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScopeSource {
    /// Every combination or class, or all that a generator can make.
    All,
    Training,
    /// The user named those that are possible.
    Declared,
}

/// What an audit is of. [`AuditConfig::new`] makes the checks that keep its claim sound.
pub struct AuditConfig<'a> {
    classifier: Classifier<'a>,
    design: Design,
    /// The same without the repeats, where a file has any.
    distinct_design: Option<Design>,
    inputs: Inputs<'a>,
    tested: AuditTarget,
    scope_source: ScopeSource,
    /// The column whose values in the file are all that the claim is about.
    within: Option<String>,
    /// Whether answers that cluster in the order of the file are refused.
    checks_order: bool,
    /// What the user vouches for, where it could not be checked.
    assumptions: Vec<String>,
    model_path: Option<PathBuf>,
    /// The file, directory or generator, as the user named it.
    data_name: String,
    /// A model to run on the host, on the same inputs.
    baseline: Option<&'a Model>,
    /// How long to wait for a device that has gone.
    timeout: Duration,
}

/// Each trial's count, and every answer.
pub struct Answers {
    shares: Vec<AccuracyCount>,
    record: Vec<(InputId, InferenceRecord)>,
    /// For the first of [`selection::Selection::all_rows`].
    all_rows: Vec<Option<LabelSet>>,
}

impl AuditConfig<'_> {
    /// Returns the design, and the same without a file's repeats.
    pub fn get_designs(&self) -> [&Design; 2] {
        [&self.design, self.distinct_design.as_ref().unwrap_or(&self.design)]
    }

    pub fn get_input(&self, input_id: InputId) -> Vec<u8> {
        self.inputs.raw(input_id)
    }

    /// A hash of all that must be the same for one run to go on with another's log. A port's name may change.
    pub fn digest(&self) -> String {
        let kind = if let AuditTarget::Serial(_) = self.tested { None } else { Some(&self.tested) };
        let hash = self.classifier.model().map_or_default(Model::hash);
        log::digest(&(hash, &self.design, self.inputs.fingerprint(), kind))
    }

    /// How many categories the claim is about.
    pub fn scope(&self) -> f64 {
        let all = 2f64.powi(self.classifier.label_names().len() as i32);
        self.inputs.scope.as_ref().map_or(all, |scope| scope.len() as f64)
    }

    fn is_right(&self, input_id: InputId, record: &InferenceRecord) -> bool {
        record.category().is_some_and(|answered| {
            self.classifier.is_right(self.inputs.categories[input_id.trial], answered)
        })
    }
}
