//! An audit as the terminal shows it.

use sharpbit::audit::ScopeSource;
use sharpbit::audit::findings::{Abstention, Audit, LabelRates};

use crate::cmd::table;

/// The labels in the printed table. The report has them all.
const LABELS: usize = 12;

pub fn describe(audit: &Audit) -> Vec<String> {
    let mut lines = vec![format!("{}\n", audit.summary)];
    lines.extend(audit.describe_accuracy());
    lines.push(audit.claim.clone());
    lines.extend(audit.describe_outside_scope());
    lines.extend(audit.advice.iter().cloned());
    let has_absent_categories =
        audit.census.iter().flat_map(|census| &census.thin).any(|thin| thin.inputs == 0);
    if audit.scope_source == ScopeSource::All && has_absent_categories {
        lines.push("If some cannot occur, list those that can with --possible.".to_owned());
    } else if audit.scope_source == ScopeSource::Training {
        lines.push("--possible lists the combinations to count.".to_owned());
    }
    lines.push(format!("\n{}", audit.assumptions.join("\n")));
    lines.push(format!("\nTested: {}.", audit.tested.description()));
    lines.extend(audit.results());
    lines.extend(audit.latency_sentence().into_iter().chain(audit.comparison_sentence()));

    let mut labels: Vec<_> = audit.per_label.iter().collect();
    labels.sort_by(|a, b| b.miss_rate.at_most.total_cmp(&a.miss_rate.at_most));
    let rows = labels.iter().take(LABELS).map(|rates| rates.format_cells());
    lines.push(format!("\n{}", table(LabelRates::HEADER, 1, rows)));
    let hidden = match labels.len().saturating_sub(LABELS) {
        0 => String::new(),
        count => format!(" --report has {count} more labels."),
    };
    lines.push(format!("Each of these bounds holds on its own.{hidden}\n"));
    if !audit.headline.abstention.is_empty() {
        let rows = audit.headline.abstention.iter().map(Abstention::format_cells);
        lines.push(format!("{}\n", table(Abstention::HEADER, 1, rows)));
    }
    lines.extend(audit.verdicts().into_iter().map(|(line, _)| line));
    lines
}
