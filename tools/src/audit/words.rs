//! An audit in sentences, for the terminal and the report. Every figure is rounded against the model.

use sharpbit_data::{Generator, Grouping};
use sharpbit_model::metrics::AccuracyCount;

use super::collect_answers::RECHECK_COUNT;
use super::design_options::Method;
use super::findings::{Abstention, Audit, ErrorCount, Headline, LabelRates, Rate};
use super::inputs::Source;
use super::selection::Selection;
use super::{AuditConfig, AuditTarget, ScopeSource};
use crate::output::first_of;

/// The nudge is far below the bounds' accuracy, and keeps 0.95 from reading as 94.9%.
pub fn percent_down(share: f64) -> String {
    let steps = if share > 0.999 { 1e6 } else { 1e3 };
    format!("{}%", (share * steps + 1e-9).floor() / (steps / 100.0))
}

/// A category's labels as one phrase.
pub fn category(names: &[String]) -> String {
    if names.is_empty() { "(none)".to_owned() } else { names.join(" + ") }
}

pub fn percent_up(share: f64) -> String {
    format!("{}%", (share * 1000.0).ceil() / 10.0)
}

/// Formats a measured rate, which is no bound, to the nearest tenth of a percent.
pub fn format_rate(count: u64, total: u64) -> String {
    format!("{}%", (1000.0 * count as f64 / total as f64).round() / 10.0)
}

impl Rate {
    pub fn bound(&self) -> String {
        percent_up(self.at_most)
    }

    /// Returns what was counted, which must never share a cell with the bound.
    pub fn format_counts(&self) -> String {
        let plain = |ErrorCount { errors, inputs }| format!(" (all rows: {errors} of {inputs})");
        format!("{} of {}{}", self.errors, self.inputs, self.all_rows.map_or_default(plain))
    }
}

impl Abstention {
    pub const HEADER: [&str; 5] =
        ["unsure below", "answered", "proven share answered", "right", "proven share right"];

    pub fn format_cells(&self) -> [String; 5] {
        [
            self.threshold.to_string(),
            format!("{} of {}", self.answered, self.inputs),
            format!("at least {}", percent_down(self.answered_at_least)),
            format!("{} of {}", self.right, self.answered),
            format!("at least {}", percent_down(self.right_at_least)),
        ]
    }
}

impl LabelRates {
    pub const HEADER: [&str; 5] =
        ["label", "missed", "proven miss rate", "false alarms", "proven false-alarm rate"];

    pub fn format_cells(&self) -> [String; 5] {
        let Self { miss_rate, false_alarm_rate, .. } = self;
        [
            self.label.clone(),
            miss_rate.format_counts(),
            format!("at most {}", miss_rate.bound()),
            false_alarm_rate.format_counts(),
            format!("at most {}", false_alarm_rate.bound()),
        ]
    }
}

impl AuditTarget {
    pub fn is_device(&self) -> bool {
        !matches!(self, Self::Predictions(_))
    }

    pub fn is_hardware(&self) -> bool {
        matches!(self, Self::Serial(port) if !std::fs::canonicalize(port).is_ok_and(|port| port.starts_with("/dev/pts")))
    }

    pub fn description(&self) -> String {
        match self {
            Self::Serial(port) if !self.is_hardware() => {
                format!(
                    "the device on {port}, a pseudo-terminal: an emulator or a bridge, not a wire to hardware"
                )
            }
            Self::Serial(port) => format!("the hardware on serial port {port}"),
            Self::Emulator(board) => {
                format!("the {board} firmware in an emulator (QEMU), not hardware")
            }
            Self::Firmware { board, file } => {
                format!("{} on an emulated {board} (QEMU), not hardware", file.display())
            }
            Self::Predictions(file) => {
                format!("the predictions in {}, and no device", file.display())
            }
            Self::Simulated => {
                "a simulated device: the runtime's code on this computer, not hardware".to_owned()
            }
        }
    }
}

/// Returns the values that `within` limits the claim to, such as `"machine" A, B`.
pub fn describe_within(config: &AuditConfig) -> Option<String> {
    let values = &config.inputs.get_selection()?.file.summary.within_values;
    Some(format!("{:?} {}", config.within.as_ref()?, first_of(values.iter().cloned())))
}

/// What the claim is about, and what it rests on.
pub fn assumptions(config: &AuditConfig) -> Vec<String> {
    let mut lines = match &config.inputs.source {
        Source::Scenes(generator @ Generator::Mixer(_)) => vec![format!(
            "The claim is about synthetic mixtures of {} test clips, added together at random gains and offsets. It is not about new clips, or about things that really happen at once.",
            generator.pool_size()
        )],
        Source::Scenes(generator) => vec![format!(
            "The claim is about scenes built from a pool of {} test images, not about new handwriting.",
            generator.pool_size()
        )],
        Source::File(Selection { file, grouping, .. }) => vec![
            "The claim is about new inputs that are collected as the test file's were, with its mix of categories.".to_owned(),
            match (&file.columns.group, grouping) {
                (Some(column), _) => format!("Each group by {column:?} gave one input, so the claim is about a random input of a random group. Groups are taken to be independent."),
                (None, Grouping::Groups) => "Each recording gave one window. Recordings are taken to be independent.".to_owned(),
                (None, Grouping::Stretches) => "Each stretch of the log with the same labels gave one input. Stretches are taken to be independent.".to_owned(),
                (None, _) => "The file names no groups, so its rows are taken to be independent.".to_owned(),
            },
        ],
    };
    lines.push(match config.classifier.top_k() {
        Some(1) => "Each category is one class. An answer is right if it names that class and no other.".to_owned(),
        Some(k) => format!("Each category is one class. An answer is right if that is among the {k} that it names."),
        _ => "A category is one combination of the labels. An answer is right only if every label is right.".to_owned(),
    });
    lines
        .extend(describe_within(config).map(|values| format!("The claim is only about {values}.")));
    lines.extend(match config.scope_source {
        ScopeSource::All => None,
        ScopeSource::Training => {
            Some("Only the combinations seen in training are counted.".to_owned())
        }
        ScopeSource::Declared => {
            Some("Only the combinations that were declared possible are counted.".to_owned())
        }
    });
    lines.extend(config.assumptions.iter().cloned());
    lines.push(
        "The accuracy and the shares of inputs hold together. Each other bound has that confidence on its own. Picking the best of several seeds, settings or models voids the confidence.".to_owned(),
    );
    lines
}

/// What cannot be checked without a sharpbit model, or across an interruption.
pub fn not_checked(config: &AuditConfig, resumed_count: usize) -> Vec<String> {
    let unseen = "that training used none of these inputs. The training data is not known, and the claim is void if it had them";
    let lines: &[&str] = match config.tested {
        _ if let Some(model) = config.classifier.model() => {
            if model.training.is_none() {
                &[unseen]
            } else {
                &[]
            }
        }
        AuditTarget::Predictions(_) => &[
            unseen,
            "that a device gives these answers. No model was run, and there is no comparison with the host",
            "that no input is in the file twice, and that no wrong answer was removed from it",
            "that the file names every label. One that it never names is outside the claim",
        ],
        _ => &[
            unseen,
            "that the firmware computes what its model should. With no .sbit file, there is no comparison with the host",
        ],
    };
    let is_resumed_blind =
        resumed_count > RECHECK_COUNT && matches!(config.tested, AuditTarget::Serial(_));
    let firmware = is_resumed_blind.then(|| {
        format!("that the firmware is the one from before the interruption, beyond {RECHECK_COUNT} answers that it repeated")
    });
    let lines = lines.iter().copied().chain(firmware.as_deref());
    lines.map(|line| format!("Not checked: {line}.")).collect()
}

fn count(number: &serde_json::Number) -> String {
    number.as_u64().map_or_else(
        || format!("{:.2e}", number.as_f64().unwrap_or_default()),
        |count| count.to_string(),
    )
}

impl Audit {
    pub fn claim(&self) -> String {
        let claim = self.describe_count();
        format!("With {} confidence, {claim}.", percent_down(self.confidence))
    }

    pub(super) fn describe_count(&self) -> String {
        let [bound, alpha] = [self.lower_bound, self.alpha].map(percent_down);
        let (kind, recognised) = match self.k {
            None => ("label combinations", "recognised".to_owned()),
            Some(1) => ("classes", "recognised".to_owned()),
            Some(k) => ("classes", format!("among the top {k}")),
        };
        let kind = match self.scope_source {
            ScopeSource::All => kind.to_owned(),
            ScopeSource::Training => format!("{kind} seen in training"),
            ScopeSource::Declared => format!("possible {kind}"),
        };
        let scope = count(&self.scope);
        match self.census.as_ref().map(|census| census.accurate_at_least) {
            Some(0) => format!(
                "these inputs cannot show that any of the {scope} {kind} is {recognised} at least {alpha} of the time"
            ),
            Some(min) => format!(
                "at least {min} of the {scope} {kind} ({bound}) {} {recognised} at least {alpha} of the time",
                if min == 1 { "is" } else { "are" }
            ),
            None => format!(
                "at least {bound} of the {scope} {kind} are {recognised} at least {alpha} of the time"
            ),
        }
    }

    /// Returns the measured accuracy and its bound, in separate sentences.
    pub fn describe_accuracy(&self) -> Vec<String> {
        let Headline { accuracy_sample: sample, all_rows, .. } = &self.headline;
        let describe = |AccuracyCount { right, inputs }: AccuracyCount| {
            format!("{right} of {inputs} ({})", format_rate(right as u64, inputs as u64))
        };
        let rows = all_rows.as_ref().map_or_default(|rows| {
            let source = if self.model.is_some() { ", computed on this computer" } else { "" };
            format!(" Over all rows{source}: {}.", describe(rows.total))
        });
        let shares = self.headline.share_lower_bounds.iter().filter(|(_, share)| **share >= 0.001);
        let shares = shares.map(|(alpha, &share)| {
            format!(
                "At least {} of new inputs are in categories that are right at least {} of the time.",
                percent_down(share),
                percent_down(alpha.parse().unwrap_or_default())
            )
        });
        let bound = percent_down(self.headline.accuracy_lower_bound);
        let accuracy = [
            format!("Right answers to independent inputs: {}.{rows}", describe(*sample)),
            format!("The proven accuracy on new inputs is at least {bound}."),
        ];
        accuracy.into_iter().chain(shares).collect()
    }

    pub fn describe_outside_scope(&self) -> Option<String> {
        let bound = self.headline.outside_scope_at_most?;
        (self.scope_source != ScopeSource::All).then(|| {
            format!("At most {} of new inputs have another combination.", percent_up(bound))
        })
    }

    pub fn method_sentence(&self) -> String {
        if self.census.as_ref().is_some_and(|census| census.is_pooled) {
            return "Pooled evidence. Most inputs are in categories too thin to judge alone, so the count comes from all categories together, and does not say which are accurate.".to_owned();
        }
        let drawn = format!("{} categories were drawn at random with replacement", self.categories);
        let max = self.instances;
        let fixed = || {
            format!(
                "{drawn}, and each got {max} fresh inputs. One passes with {} right",
                self.threshold.unwrap_or_default()
            )
        };
        let how = match self.method {
            Method::Sequential => format!(
                "Sequential. {drawn}, and each got fresh inputs until a likelihood-ratio test decided, {max} at most"
            ),
            Method::Sampled => format!("The exact bound for sampled categories. {}", fixed()),
            Method::FixedMargin => format!(
                "Fixed margin: the share that passed, less {}. {}",
                self.eps2.unwrap_or_default(),
                fixed()
            ),
            Method::Census => {
                "Census. Each category with enough inputs was tested once, on inputs of its own"
                    .to_owned()
            }
        };
        format!(
            "{how}. The bound allows for a category below α passing by luck, with a chance of up to {:.4}.",
            self.false_pass
        )
    }

    /// What was counted, and what was not.
    pub fn results(&self) -> Vec<String> {
        let is_pooled = self.census.as_ref().is_some_and(|census| census.is_pooled);
        let mut lines = vec![match is_pooled {
            true => format!(
                "The count pools the evidence of all categories, in {} inferences.",
                self.inferences
            ),
            false => format!(
                "{} of {} categories passed, in {} inferences.",
                self.passed, self.categories, self.inferences
            ),
        }];
        if self.undecided > 0 {
            lines.push(format!(
                "The budget ran out on {} of them, which count as failed.",
                self.undecided
            ));
        }
        if let Some(census) =
            self.census.as_ref().filter(|census| !is_pooled && census.too_thin.as_u64() != Some(0))
        {
            lines.push(format!(
                "{} categories were too thin to judge, and count as failed. Each needs {} independent inputs.",
                count(&census.too_thin),
                census.inputs_needed
            ));
            let among = |bound: f64| {
                format!(
                    "Among the {} that were judged, the claim holds for at least {}.",
                    self.categories,
                    percent_down(bound)
                )
            };
            lines.extend(census.judged_lower_bound.filter(|&bound| bound > 0.0).map(among));
        }
        if let Some(left) = self.left_out {
            let reasons = [
                (left.seen, "that were trained or validated on, or whose group was"),
                (left.outside_scope, "outside the scope, from the count of categories alone"),
                (left.same_group, "from a group that gave another"),
                (left.repeated, "that repeat another"),
                (left.over_budget, "beyond the budget"),
            ];
            let parts: Vec<String> = reasons
                .iter()
                .filter(|reason| reason.0 > 0)
                .map(|(count, why)| format!("{count} {why}"))
                .collect();
            lines.extend(
                (!parts.is_empty()).then(|| format!("Inputs left out: {}.", parts.join("; "))),
            );
        }
        if self.repeats > 0 {
            lines.push(format!(
                "Repeated readings can be real, as from a stuck sensor, so {} such inputs were tested too. Each bound is the weaker of those without and with them.",
                self.repeats
            ));
        }
        if self.resumed_answers > 0 {
            lines.push(format!(
                "{} answers are from the log of an interrupted run.",
                self.resumed_answers
            ));
        }
        lines
    }

    /// What a reader must not miss, and whether it is bad.
    pub fn verdicts(&self) -> Vec<(String, bool)> {
        let answered = self.inferences - self.failed_inputs.len();
        let mut lines = Vec::from_iter(self.mismatches.map(|count| match (count, &self.first_differing_layer) {
            (0, _) => (
                format!("The device's scores equalled the host's on all {answered} inputs."),
                false,
            ),
            (count, layer) => (
                format!(
                    "FAILED: the device differed from the host on {count} of {answered} inputs. First layer that differs: {}. Do not rely on this firmware.",
                    layer.as_deref().unwrap_or_default()
                ),
                true,
            ),
        }));
        lines.extend(self.not_checked.iter().map(|line| (line.clone(), false)));
        if !self.failed_inputs.is_empty() {
            lines.push((
                format!(
                    "{} {} of the inputs, which count as wrong.",
                    if self.tested.is_device() {
                        "The device kept failing on"
                    } else {
                        "There is no prediction for"
                    },
                    self.failed_inputs.len()
                ),
                true,
            ));
        }
        let required = self.requirements.iter();
        lines.extend(required.map(|each| {
            (
                format!("{}: {}.", if each.met { "Met" } else { "FAILED" }, each.requirement),
                !each.met,
            )
        }));
        lines
    }

    pub fn latency_sentence(&self) -> Option<String> {
        let latency = self.latency.as_ref()?;
        let (digits, clock) = if latency.unit == "ms" {
            (3, "the device's own clock")
        } else {
            (0, "the emulator's clock")
        };
        Some(format!(
            "An inference took {:.digits$} {}, and {:.digits$} at worst, by {clock}.",
            latency.median, latency.unit, latency.worst
        ))
    }

    pub fn comparison_sentence(&self) -> Option<String> {
        let other = self.comparison.as_ref()?;
        let verdict = match other.only_this_right > other.only_other_right {
            _ if other.p_value > 1.0 - self.confidence => "That could be chance",
            true => "This model is right more often",
            false => "The other model is right more often",
        };
        Some(format!(
            "Against model {}, run on this computer: of {} shared inputs, only this model got {} right, and only the other {}. {verdict} (p = {:.3}). The other's claim is {}.",
            &other.model[..16],
            other.inputs,
            other.only_this_right,
            other.only_other_right,
            other.p_value,
            percent_down(other.lower_bound)
        ))
    }
}
