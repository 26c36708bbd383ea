//! The audit as one self-contained HTML page, with a JSON twin.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use askama::Template;
use sharpbit_model::Result;
use sharpbit_model::atomic::{Draft, OutputKind};

use super::findings::{Abstention, Audit, Example, LabelRates, Point};
use super::words::{category, percent_down};
use super::{AuditConfig, picture};

/// The most rows in a table. The twin has them all.
const ROWS: usize = 40;
static TICKS: [(f64, u8); 5] = [(0.0, 0), (0.25, 25), (0.5, 50), (0.75, 75), (1.0, 100)];

pub const REPORT_FILE: OutputKind = OutputKind {
    description: "a sharpbit report",
    matches: |bytes| String::from_utf8_lossy(bytes).contains("<title>sharpbit audit</title>"),
};
pub const REPORT_JSON_FILE: OutputKind = OutputKind {
    description: "the JSON that is written beside a report",
    matches: |bytes| {
        String::from_utf8_lossy(bytes).split_whitespace().take(2).eq(["{", r#""claim":"#])
    },
};

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    audit: &'a Audit,
    config: &'a AuditConfig<'a>,
}

impl Report<'_> {
    fn category(&self, names: &[String]) -> String {
        category(names)
    }

    fn format_bound(&self, bound: &f64) -> String {
        percent_down(*bound)
    }

    fn get_label_header(&self) -> [&str; 5] {
        LabelRates::HEADER
    }

    fn get_abstention_header(&self) -> [&str; 5] {
        Abstention::HEADER
    }

    /// Returns the chart's polyline. A bound is drawn in steps, since it holds only up to each point's α.
    fn format_points(&self, points: &[Point], has_steps: bool) -> String {
        let mut previous = 0.0;
        let format_point = |point: &Point| {
            let start =
                if has_steps { std::mem::replace(&mut previous, point.alpha) } else { point.alpha };
            let y = self.y(&point.share);
            format!("{},{y} {},{y} ", self.x(&start), self.x(&point.alpha))
        };
        points.iter().map(format_point).collect()
    }

    fn picture(&self, example: &Example) -> Option<String> {
        Some(picture::url(
            self.config.classifier.input()?,
            &self.config.inputs.raw(example.input_id),
        ))
    }

    fn place(&self, example: &Example) -> String {
        example.row.map_or(
            format!("Trial {}, input {}", example.input_id.trial, example.input_id.input),
            |row| format!("Row {row}"),
        )
    }

    /// What the answer lacked and added.
    fn mistake(&self, example: &Example) -> String {
        let Some(answered) = &example.taken_for else { return "No answer.".to_owned() };
        let part = |verb: &str, these: &[String], those: &[String]| {
            let only: Vec<&str> =
                these.iter().filter(|name| !those.contains(name)).map(String::as_str).collect();
            if only.is_empty() { String::new() } else { format!(" {verb} {}.", only.join(", ")) }
        };
        format!(
            "Taken for {}.{}{}",
            category(answered),
            part("Missed", &example.labels, answered),
            part("Added", answered, &example.labels)
        )
    }

    /// The chart's coordinates.
    fn x(&self, alpha: &f64) -> String {
        format!("{:.1}", 52.0 + 330.0 * alpha)
    }

    fn y(&self, share: &f64) -> String {
        format!("{:.1}", 190.0 - 175.0 * share)
    }
}

pub fn html(audit: &Audit, config: &AuditConfig) -> String {
    Report { audit, config }.render().expect("writing to a string")
}

pub fn twin_of(report: &Path) -> PathBuf {
    let is_page = report.extension().is_some_and(|extension| extension != "json");
    if is_page { report.with_extension("json") } else { report.with_added_extension("json") }
}

pub fn write(path: &Path, audit: &Audit, config: &AuditConfig) -> Result<()> {
    let twin = twin_of(path);
    let drafts = [
        REPORT_JSON_FILE.create_draft(&twin, |file| {
            let mut file = BufWriter::new(file);
            serde_json::to_writer_pretty(&mut file, audit)?;
            writeln!(file)?;
            file.flush()
        })?,
        REPORT_FILE.create_draft(path, |file| file.write_all(html(audit, config).as_bytes()))?,
    ];
    Draft::commit_all(drafts)
}
