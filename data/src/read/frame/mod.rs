//! Typed columns: what every reader of tables, logs and directories yields.

mod annotations;
pub mod cell;
mod column;
pub mod names;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cell::Mark;
pub use column::{Column, Encoded, RoundingLoss, Value};
use names::{Names, fold, list_some};
use sharpbit_model::{Context, Error, Location, Result, bail, error};

use super::limits::{MAX_COLUMNS, MAX_ROWS, check_size};
use super::request::Request;
use super::schema::hints::get_hint;
use crate::summary::{ExclusionReason, Summary};

/// Memory is probed whenever the number of values passes a power of two from here on.
const FIRST_PROBED_VALUE_COUNT: u64 = 1 << 22;

/// Where a row came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    /// Its index among the data rows of all files, which `predict` prints.
    pub number: u32,
    pub file_index: u32,
    /// From 1. It is 0 in a file that has no lines.
    pub line: u32,
    /// Every cell is empty.
    pub is_empty: bool,
    /// A blank line or a repeated header comes before it.
    pub follows_blank: bool,
    /// A row of readings before it was excluded.
    pub follows_gap: bool,
}

/// What a format says of its columns.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub label_columns: Vec<String>,
    /// The columns have no names but their positions.
    pub is_headerless: bool,
    /// Every column but the labels and the query is a feature, and the labels are a list.
    pub is_indexed: bool,
    /// Labels are names of directories or files, so no word means "unknown" and no space separates.
    pub has_literal_labels: bool,
    /// A row with a label that the model lacks counts as wrong, though the labels are literal.
    pub allows_new_labels: bool,
    /// The rows are consecutive samples, to be cut into windows of this length.
    pub window_len: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Frame {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub paths: Vec<PathBuf>,
    /// By file, the sample rate in hertz that its format declares.
    pub declared_rates: Vec<Option<f64>>,
    pub declarations: Declarations,
    pub summary: Summary,
    /// The first line that only a log may skip, such as a cut last one.
    pub log_defect: Option<Error>,
    /// The mark between thousands, if the other mark plainly stands for decimals.
    pub thousands: Option<char>,
    /// The files whose columns are not in this order, by their indices in ascending order.
    reordered_files: Vec<u32>,
    /// The next row follows a blank line.
    pub is_after_blank: bool,
}

impl Frame {
    /// Returns a frame with no rows. The columns that may hold labels, groups, identifiers or times keep their text.
    pub fn new(path: &Path, names: &[String], request: Request) -> Result<Self> {
        let mut named = request.get_label_columns()?;
        named.extend(request.options.group.clone());
        named.extend(
            request
                .expected
                .iter()
                .flat_map(|model| [&model.columns.group, &model.columns.id])
                .flatten()
                .cloned(),
        );
        let named = HashSet::<String>::from_iter(
            named.iter().flat_map(|name| [fold(name), format!("column{name}")]),
        );
        Self::with_verbatim(path, names, |name| {
            get_hint(name).is_some() || named.contains(&fold(name))
        })
    }

    pub fn with_verbatim(
        path: &Path,
        names: &[String],
        is_verbatim: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        if names.len() > MAX_COLUMNS + 2 {
            bail!(
                File(path),
                "it has {} columns, and the limit is {MAX_COLUMNS}. Select fewer features",
                names.len()
            );
        }
        Ok(Self {
            columns: names.iter().map(|name| Column::new(name, is_verbatim(name))).collect(),
            paths: vec![path.to_owned()],
            declared_rates: vec![None],
            summary: Summary { input_paths: vec![path.to_owned()], ..Summary::default() },
            ..Self::default()
        })
    }

    /// Adds a row that has a cell for each column.
    pub fn push_row(&mut self, line: u32, cells: &[impl AsRef<str>]) -> Result<()> {
        for (column, text) in self.columns.iter_mut().zip(cells) {
            column.push_text(text.as_ref(), self.thousands, line);
        }
        self.end_row(line, cells.iter().all(|text| text.as_ref().is_empty()))
    }

    /// Ends a row whose cells the caller has pushed to the columns.
    pub fn end_row(&mut self, line: u32, is_empty: bool) -> Result<()> {
        let (number, follows_blank) =
            (self.rows.len() as u32, std::mem::take(&mut self.is_after_blank));
        self.rows.push(Row { number, line, is_empty, follows_blank, ..Row::default() });
        self.check_growth(1)
    }

    fn check_growth(&self, added_row_count: usize) -> Result<()> {
        // A row's own record takes as much as four values.
        let count_values = |row_count: usize| row_count as u64 * (self.columns.len() as u64 + 4);
        let [before, after] =
            [self.rows.len() - added_row_count, self.rows.len()].map(count_values);
        if self.rows.len() > MAX_ROWS {
            return Err(self.create_error(format!(
                "it has over {MAX_ROWS} rows, which is the limit. Use fewer"
            )));
        } else if after >= FIRST_PROBED_VALUE_COUNT
            && before.checked_ilog2() != after.checked_ilog2()
        {
            // Until the next probe the columns double, and then the inputs are allocated beside them.
            check_size(after, 24).in_file(&self.paths[0])?;
        }
        Ok(())
    }

    pub fn exclude_line(&mut self, reason: ExclusionReason, line: u32) {
        self.summary.exclude(reason, &self.paths[0], Some(line));
    }

    /// Ends a file of text: removes its rows of units and totals, and notes the ambiguous decimal marks.
    pub fn finish_text(mut self) -> Self {
        annotations::exclude_annotation_rows(&mut self);
        self.rows.iter_mut().zip(0..).for_each(|(row, number)| row.number = number);
        let commas_are_decimal =
            self.columns.iter().any(|column| column.marks[Mark::Comma as usize].is_some());
        for (index, column) in self.columns.iter_mut().enumerate() {
            let (line, problem) = match std::mem::take(&mut column.marks) {
                [_, Some(point), Some(comma), _] | [_, Some(point), _, Some(comma)] => (
                    comma.0,
                    format!(
                        "the column has both {:?} and {:?}. Use one decimal mark, and none between thousands",
                        comma.1, point.1
                    ),
                ),
                [.., Some(comma)] if !commas_are_decimal => (
                    comma.0,
                    format!(
                        "the comma in {:?} could mark decimals or thousands. Save it with a decimal point, and no mark between thousands",
                        comma.1
                    ),
                ),
                _ => continue,
            };
            let location = Location {
                column_name: Some(column.name.clone()),
                ..Location::new(line, Some(index + 1))
            };
            column.ambiguity = Some((self.paths[0].clone(), location, problem));
        }
        self
    }

    /// Joins the rows of several files, whose columns are matched by name.
    pub fn concatenate(frames: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut frames = frames.into_iter();
        let mut all = frames.next().ok_or(error!(Options, "name a data file"))??;
        frames.try_for_each(|frame| all.append(frame?))?;
        Ok(all)
    }

    fn append(&mut self, mut other: Self) -> Result<()> {
        other.check_unique_names()?;
        let names = other.index_names();
        let matches = Vec::from_iter(self.columns.iter().map(|column| names.find(&column.name)));
        let is_in_order = other.reordered_files.is_empty()
            && matches.iter().copied().eq((0..other.columns.len()).map(Some));
        self.reordered_files
            .extend((self.paths.len() as u32..).take(other.paths.len()).filter(|_| !is_in_order));
        let mut others = Vec::from_iter(std::mem::take(&mut other.columns).into_iter().map(Some));
        let create_absent = |name: &str, row_count: usize| {
            let mut column = Column::new(name, false);
            (0..row_count).for_each(|_| column.push_text("", None, 0));
            column
        };
        for (column, index) in self.columns.iter_mut().zip(matches) {
            let appended = index.and_then(|index| others[index].take());
            if appended.is_none() && !column.name.is_empty() {
                column.absent_from.get_or_insert_with(|| other.paths[0].clone());
            }
            column.append(appended.unwrap_or_else(|| create_absent("", other.rows.len())));
        }
        for added in others.into_iter().flatten() {
            let mut column = create_absent(&added.name, self.rows.len());
            column.append(added);
            column.absent_from = Some(self.paths[0].clone());
            self.columns.push(column);
        }
        let (first_number, file_index) =
            (self.rows.last().map_or(0, |row| row.number + 1), self.paths.len() as u32);
        self.rows.extend(other.rows.iter().map(|row| Row {
            number: first_number + row.number,
            file_index: file_index + row.file_index,
            ..*row
        }));
        self.paths.extend(other.paths);
        self.declared_rates.extend(other.declared_rates);
        self.summary.merge(other.summary);
        self.log_defect = self.log_defect.take().or(other.log_defect);
        self.check_growth(other.rows.len())
    }

    pub fn check_unique_names(&self) -> Result<()> {
        let names = self.index_names();
        for (index, Column { name, .. }) in self.columns.iter().enumerate() {
            if let Some(first) =
                names.find(name).filter(|&first| first != index && !name.is_empty())
            {
                let (first, second) = (first + 1, index + 1);
                return Err(self.create_error(format!(
                    "columns {first} and {second} are both named {name:?}. Rename or remove one"
                )));
            }
        }
        Ok(())
    }

    /// Removes and counts the rows for which `is_excluded` holds.
    pub fn exclude_rows(
        &mut self,
        reason: ExclusionReason,
        is_excluded: impl Fn(&Self, usize) -> bool,
    ) {
        let is_kept = Vec::from_fn(self.rows.len(), |row| !is_excluded(self, row));
        if !is_kept.contains(&false) {
            return;
        }
        self.columns.iter_mut().for_each(|column| column.retain(&is_kept));
        let (mut is_kept, mut follows_blank, mut follows_gap) = (is_kept.into_iter(), false, false);
        self.rows.retain_mut(|row| {
            (row.follows_blank, row.follows_gap) =
                (row.follows_blank | follows_blank, row.follows_gap | follows_gap);
            let is_removed = is_kept.next() == Some(false);
            follows_blank = is_removed && (row.follows_blank || row.is_empty);
            follows_gap = is_removed && (row.follows_gap || !row.is_empty);
            if is_removed {
                let line = Some(row.line).filter(|&line| line > 0);
                self.summary.exclude(reason, &self.paths[row.file_index as usize], line);
            }
            !is_removed
        });
    }

    pub fn exclude_empty_rows(&mut self) {
        self.exclude_rows(ExclusionReason::EmptyRow, |frame, row| frame.rows[row].is_empty);
    }

    pub fn index_names(&self) -> Names<'_> {
        Names::new(self.columns.iter().map(|column| &column.name))
    }

    /// Returns the index of each of the `expected` columns, which the user named for `purpose`.
    pub fn find_columns(&self, expected: &[String], purpose: &str) -> Result<Vec<usize>> {
        let names = self.index_names();
        let find_column = |name: &String| {
            let by_position = || {
                names.find(&format!("column {name}")).filter(|_| self.declarations.is_headerless)
            };
            let index = names
                .find(name)
                .or_else(by_position)
                .ok_or_else(|| self.create_absence_error(name, purpose))?;
            self.check_present(index, purpose).map(|()| index)
        };
        expected.iter().map(find_column).collect()
    }

    fn create_absence_error(&self, name: &str, purpose: &str) -> Error {
        let remedy = match self.declarations.is_headerless {
            true => {
                "Its first row holds readings, so add a header or name a column by its position"
            }
            false => "Check the name",
        };
        self.create_error(format!(
            "it has no column {name:?} for {purpose}, only {}. {remedy}",
            self.list_names()
        ))
    }

    /// Fails unless every file has the column.
    pub fn check_present(&self, index: usize, purpose: &str) -> Result<()> {
        let Column { name, absent_from, .. } = &self.columns[index];
        absent_from.as_ref().map_or(Ok(()), |path| {
            Err(error!(File(path), [Ignore = name], "it has no column {name:?} for {purpose}, and another file has. Give every file the same columns, or ignore it"))
        })
    }

    pub fn list_names(&self) -> String {
        list_some(&Vec::from_iter(self.columns.iter().map(|column| &column.name)))
    }

    /// Returns the rows of each file that has any.
    pub fn iter_file_rows(&self) -> impl Iterator<Item = Range<usize>> {
        let runs = self.rows.chunk_by(|a, b| a.file_index == b.file_index);
        runs.scan(0, |end, run| Some(std::mem::replace(end, *end + run.len())..*end))
    }

    pub fn get_path(&self, row: usize) -> &Path {
        &self.paths[self.rows[row].file_index as usize]
    }

    /// Returns an error about the data as a whole.
    pub fn create_error(&self, problem: impl Display) -> Error {
        Error::file(&self.paths[0], problem)
    }

    pub fn create_row_error(&self, row: usize, problem: impl Display) -> Error {
        match self.rows[row].line {
            0 => Error::file(self.get_path(row), problem),
            line => error!(Data, "{problem}").at(self.get_path(row), Location::new(line, None)),
        }
    }

    pub fn create_cell_error(&self, row: usize, column: usize, problem: impl Display) -> Error {
        let (name, Row { line, number, file_index, .. }) =
            (&self.columns[column].name, self.rows[row]);
        if line == 0 {
            return error!(File(self.get_path(row)), "{name}[{number}]: {problem}");
        }
        let column = self.reordered_files.binary_search(&file_index).is_err().then_some(column + 1);
        let location = Location { column_name: Some(name.clone()), ..Location::new(line, column) };
        error!(Data, "{problem}").at(self.get_path(row), location)
    }
}
