//! What a release requires of an audit. It is judged at the end, and never stops one early.

use rust_decimal::Decimal;
use serde::Serialize;
use sharpbit_model::{Result, bail, ensure};

use super::bounds::float;
use super::classifier::Classifier;
use super::design_options::{label_and_value, share};
use super::findings::{AllRows, Audit, LabelRates, Rate};
use super::words::{format_rate, percent_down};
use super::{AuditConfig, AuditTarget, ScopeSource};
use crate::output::first_of;

#[derive(Clone, Default, clap::Args)]
pub struct Gate {
    /// Exit with status 1 unless this share of new inputs is shown to be answered right
    #[arg(long, value_parser = share, value_name = "SHARE")]
    pub require_accuracy: Option<Decimal>,
    /// The same, unless this share of new inputs is shown to be in categories that reach --alpha
    #[arg(long, value_parser = share, value_name = "SHARE")]
    pub require_share: Option<Decimal>,
    /// The same, unless this share of the categories is shown to reach --alpha
    #[arg(long, value_parser = whole_share, value_name = "SHARE")]
    pub require: Option<Decimal>,
    /// The same, unless the miss rate of this label or of every label is shown to be at most this
    #[arg(long, value_parser = limit, value_name = "[LABEL=]RATE")]
    pub require_miss_rate: Vec<Limit>,
    /// The same, for the false-alarm rate
    #[arg(long, value_parser = limit, value_name = "[LABEL=]RATE")]
    pub require_false_alarm_rate: Vec<Limit>,
}

/// A label, or all of them, and a rate.
pub type Limit = (Option<String>, Decimal);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Requirement {
    pub requirement: String,
    pub met: bool,
}

/// A census can show that every category is accurate.
fn whole_share(text: &str) -> Result<Decimal, &'static str> {
    Decimal::from_str_exact(text)
        .ok()
        .filter(|&share| share == Decimal::ONE)
        .map_or_else(|| share(text), Ok)
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let (label, rate) = label_and_value(text);
    Ok((label, share(rate)?))
}

impl Gate {
    /// Fails, before any answer, for a requirement that this audit cannot judge.
    pub fn check(&self, config: &AuditConfig) -> Result<()> {
        let has_classes_from_file = matches!(config.tested, AuditTarget::Predictions(_))
            && matches!(config.classifier, Classifier::Foreign { one_class: true, .. });
        ensure!(
            self.require.is_none()
                || !has_classes_from_file
                || config.scope_source == ScopeSource::Declared,
            UnsoundAudit,
            [Possible],
            "a required share of the categories is about all classes, and a file of predictions may lack some. List the possible classes in a file, one a line"
        );
        let label_names = config.classifier.label_names();
        let mut named = self
            .require_miss_rate
            .iter()
            .chain(&self.require_false_alarm_rate)
            .flat_map(|(label, _)| label);
        match named.find(|label| !label_names.contains(label)) {
            Some(label) => bail!(
                Options,
                "a rate is required of {label:?}, and the model's labels are {}. Name one of them",
                first_of(label_names.iter().cloned())
            ),
            None => Ok(()),
        }
    }

    /// Where groups have several rows, a requirement that the plain rate over all rows misses is not met either.
    pub fn judge(&self, audit: &Audit) -> Vec<Requirement> {
        let (headline, alpha) = (&audit.headline, percent_down(audit.alpha));
        let judge_share = |name: &str, min: Decimal, bound: f64, get_plain: fn(&AllRows) -> f64| {
            let failure = match headline.all_rows.as_ref().map(get_plain) {
                _ if bound < float(min) => Some(format!("only {} is proven", percent_down(bound))),
                Some(plain) if plain < float(min) => {
                    Some(format!("over all rows it is {}", percent_down(plain)))
                }
                _ => None,
            };
            Requirement::new(format!("{name} must reach {min}"), failure)
        };
        let accuracy = self.require_accuracy.map(|min| {
            judge_share("the accuracy", min, headline.accuracy_lower_bound, |rows| {
                rows.total.right as f64 / rows.total.inputs as f64
            })
        });
        let inputs = self.require_share.map(|min| {
            let name =
                format!("the share of inputs in categories that are right {alpha} of the time");
            let bound = headline.share_lower_bounds[&audit.alpha.to_string()];
            judge_share(&name, min, bound, |rows| rows.share_of_inputs)
        });
        let categories = self.require.map(|min| {
            let name = format!("the share of categories that are right {alpha} of the time");
            judge_share(&name, min, audit.lower_bound, |rows| rows.share_of_categories)
        });
        let misses = self
            .require_miss_rate
            .iter()
            .map(|limit| judge_rate(audit, limit, "miss", |rates| rates.miss_rate));
        let alarms = self
            .require_false_alarm_rate
            .iter()
            .map(|limit| judge_rate(audit, limit, "false-alarm", |rates| rates.false_alarm_rate));
        [accuracy, inputs, categories].into_iter().flatten().chain(misses).chain(alarms).collect()
    }
}

fn judge_rate(
    audit: &Audit,
    (label, max): &Limit,
    name: &str,
    get_rate: fn(&LabelRates) -> Rate,
) -> Requirement {
    let describe_excess = |rates: &LabelRates| match get_rate(rates) {
        rate if rate.at_most > float(*max) => {
            Some(format!("that of {} may be up to {}", rates.label, rate.bound()))
        }
        rate => rate
            .all_rows
            .filter(|plain| Decimal::from(plain.errors) > max * Decimal::from(plain.inputs))
            .map(|plain| {
                let rate = format_rate(plain.errors, plain.inputs);
                format!("that of {} is {rate} over all rows", rates.label)
            }),
    };
    let concerned = audit
        .per_label
        .iter()
        .filter(|rates| label.as_ref().is_none_or(|label| *label == rates.label));
    let excesses = Vec::from_iter(concerned.filter_map(describe_excess));
    let whose = label.as_deref().unwrap_or("every label");
    Requirement::new(
        format!("the {name} rate of {whose} must be at most {max}"),
        (!excesses.is_empty()).then(|| first_of(excesses.into_iter())),
    )
}

impl Requirement {
    fn new(requirement: String, failure: Option<String>) -> Self {
        let met = failure.is_none();
        Self {
            requirement: requirement + &failure.map_or_default(|why| format!(", and {why}")),
            met,
        }
    }
}
