//! What a reader understood: each column's role, and all that it excluded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;
use sharpbit_model::Hint;

/// Past this many, an exclusion's locations are counted and not listed.
const MAX_LOCATIONS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub columns: Vec<ColumnSummary>,
    pub exclusions: BTreeMap<ExclusionReason, Exclusion>,
    /// Conversions and assumptions, as sentences.
    pub notes: Vec<String>,
    /// The options that would change those.
    pub hints: Vec<Hint>,
    /// Every file that was read.
    pub input_paths: Vec<PathBuf>,
    /// The values of the column that `within` names.
    pub within_values: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ColumnSummary {
    pub name: String,
    pub role: Role,
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Feature,
    Label,
    Group,
    Timestamp,
    Identifier,
    Ignored,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exclusion {
    pub count: usize,
    /// Each a file, with a line number if the exclusion is of a row.
    pub locations: Vec<(PathBuf, Option<u32>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExclusionReason {
    Title,
    Comment,
    RepeatedHeader,
    UnitsRow,
    TotalRow,
    EmptyRow,
    TextLine,
    IncompleteLine,
    UnknownLabel,
    OtherSplit,
    OutsideWindows,
    OtherFileType,
    UnlistedFile,
}

impl ExclusionReason {
    /// Returns a plural noun phrase for what was excluded.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Title => "lines above the header",
            Self::Comment => "comment lines",
            Self::RepeatedHeader => "repeats of the header",
            Self::UnitsRow => "rows of units",
            Self::TotalRow => "rows of totals",
            Self::EmptyRow => "rows of empty cells",
            Self::TextLine => "lines of text with no reading",
            Self::IncompleteLine => "incomplete lines of a log",
            Self::UnknownLabel => "rows with an unknown label",
            Self::OtherSplit => "rows of a split that is not selected",
            Self::OutsideWindows => "rows that no whole window covers",
            Self::OtherFileType => "files of another type",
            Self::UnlistedFile => "files that the manifest does not list",
        }
    }
}

impl Summary {
    pub fn add_column(&mut self, name: &str, role: Role, reason: &'static str) {
        self.columns.push(ColumnSummary { name: name.to_owned(), role, reason });
    }

    pub fn exclude(
        &mut self,
        reason: ExclusionReason,
        path: impl Into<PathBuf>,
        line: Option<u32>,
    ) {
        let exclusion = self.exclusions.entry(reason).or_default();
        exclusion.count += 1;
        if exclusion.locations.len() < MAX_LOCATIONS {
            exclusion.locations.push((path.into(), line));
        }
    }

    pub fn add_note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.columns != other.columns {
            self.columns.extend(other.columns);
        }
        for (reason, Exclusion { count, locations }) in other.exclusions {
            let exclusion = self.exclusions.entry(reason).or_default();
            exclusion.count += count;
            exclusion.locations.extend(locations);
            exclusion.locations.truncate(MAX_LOCATIONS);
        }
        other.notes.into_iter().for_each(|note| self.add_note(note));
        self.hints.extend(other.hints);
        self.input_paths.extend(other.input_paths);
        self.within_values.extend(other.within_values);
    }
}
