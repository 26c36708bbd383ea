//! How a delimited file separates its cells, and where its header is.

use std::collections::HashSet;
use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::read::frame::cell;
use crate::read::frame::names::fold;

/// Spaces come last, since they are in names and titles too.
const SEPARATORS: [u8; 5] = *b",;\t| ";
const SAMPLE_RECORD_COUNT: usize = 100;

pub struct CsvDialect {
    pub separator: u8,
    /// The records above the header, or above the first row where there is no header.
    pub title_count: usize,
    pub has_header: bool,
    pub thousands: Option<char>,
    pub names: Vec<String>,
}

/// The names by which a header is recognised, folded.
#[derive(Default)]
pub struct HeaderNames {
    /// Usual names of a column of labels. They outweigh the others, which a row of labels can match too.
    headings: HashSet<String>,
    labels: HashSet<String>,
    features: HashSet<String>,
    has_numeric_name: bool,
}

impl HeaderNames {
    pub fn new(headings: &[&str], labels: &[String], features: &[String]) -> Self {
        Self {
            headings: headings.iter().map(|name| fold(name)).collect(),
            labels: labels.iter().map(|name| fold(name)).collect(),
            features: features.iter().map(|name| fold(name)).collect(),
            has_numeric_name: labels
                .iter()
                .chain(features)
                .any(|name| cell::number(name).is_some()),
        }
    }

    fn count_matches(&self, row: &[&str]) -> (bool, usize) {
        // Labels that are numbered would match a row of readings.
        let is_named = !self.has_numeric_name
            || !is_data_row(row, None)
            || row
                .iter()
                .all(|text| cell::number(text).is_none_or(|_| self.labels.contains(*text)))
                && row.iter().any(|text| cell::number(text).is_none());
        let is_candidate = |text: &&&str| cell::number(text).is_none() || self.has_numeric_name;
        let folded = Vec::from_iter(row.iter().filter(is_candidate).map(|text| fold(text)));
        let is_match = |name: &&String| {
            self.features.contains(*name) || (is_named && self.labels.contains(*name))
        };
        (
            row.len() > 1 && folded.iter().any(|name| self.headings.contains(name)),
            folded.iter().filter(is_match).collect::<HashSet<_>>().len(),
        )
    }
}

pub fn create_reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

pub fn split_cells(record: &StringRecord, separator: u8) -> Vec<&str> {
    let cells = record.iter().map(|cell| {
        // The parser sees no quotes after a space.
        let cell = cell.trim();
        cell.strip_circumfix('"', '"').unwrap_or(cell)
    });
    cells.filter(|cell| separator != b' ' || !cell.is_empty()).collect()
}

/// Returns the number of cells up to the last that is not empty.
pub fn get_extent(row: &[impl AsRef<str>]) -> usize {
    row.iter().rposition(|cell| !cell.as_ref().is_empty()).map_or(0, |last| last + 1)
}

fn count_filled(row: &[&str]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

impl CsvDialect {
    /// Returns `None` if `head` has no cells.
    pub fn detect(head: &str, known: &HeaderNames) -> Option<Self> {
        // Separators that do not occur all give one column, so one of them is enough.
        let is_present = |separator: &u8| *separator == b';' || head.as_bytes().contains(separator);
        let candidates = SEPARATORS.into_iter().rev().filter(is_present);
        let ranked = candidates.filter_map(|separator| Self::try_separator(head, separator, known));
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, dialect)| dialect)
    }

    /// The header is the first full row that has the most of the `known` names.
    fn try_separator(
        head: &str,
        separator: u8,
        known: &HeaderNames,
    ) -> Option<(impl Ord + Copy + use<>, Self)> {
        let records =
            create_reader(head.as_bytes(), separator).into_records().map_while(Result::ok);
        let records = Vec::from_iter(records.take(SAMPLE_RECORD_COUNT));
        let rows = Vec::from_iter(records.iter().map(|record| split_cells(record, separator)));
        let mut widths =
            Vec::from_iter(rows.iter().map(|row| count_filled(row)).filter(|&width| width > 0));
        widths.sort_unstable();
        let usual_width = *widths.get(widths.len() * 2 / 3)?;
        let is_full = |row: &[&str]| {
            4 * (count_filled(row) + 1) >= 3 * usual_width
                && count_filled(row) >= usual_width.min(2)
        };
        let fits = |row: &[&str], names: &[&str]| {
            row.len() >= get_extent(names) && get_extent(row) <= names.len()
        };
        let count_fitting = |index: usize| {
            rows[index..]
                .iter()
                .filter(|row| count_filled(row) > 0 && fits(row, &rows[index]))
                .count()
        };

        let candidates = rows.iter().enumerate().filter(|(_, row)| count_filled(row) > 0);
        let (title_count, (matches, ..)) = candidates
            .map(|(index, row)| {
                // A log's first line may be cut.
                let is_cut = cell::number(row[0]).is_some()
                    && 2 * count_fitting(index) < widths.len().saturating_sub(index);
                (
                    index,
                    (
                        known.count_matches(row),
                        is_full(row) && !row[0].starts_with("# ") && !is_cut,
                    ),
                )
            })
            .rev()
            .max_by_key(|(_, merit)| *merit)?;
        let header = &rows[title_count];
        let below =
            Vec::from_iter(rows[title_count + 1..].iter().filter(|row| count_filled(row) > 0));
        let width = header.len().min(below.first().map_or(usize::MAX, |row| row.len()));
        // Decimal commas split rows evenly too, but not their header.
        let rank = (
            matches,
            width > 1,
            separator != b' ',
            count_fitting(title_count),
            !header.iter().any(|text| text.contains([';', '\t'])),
            width,
        );

        // Without the quotes that R puts around a row's number, an extra cell could be a decimal comma's.
        let has_quoted_number = |row: &[&str]| {
            row[0].parse::<u64>().is_ok() && head.contains(&format!("\n\"{}\"", row[0]))
        };
        let has_header = matches != (false, 0) || !is_data_row(header, below.first().copied());
        let mut names = Vec::from_iter(header.iter().map(|name| name.to_string()));
        if !has_header {
            names = Vec::from_fn(get_extent(header), |index| format!("column {}", index + 1));
        } else if let Some(name) = names[0].strip_prefix("# ") {
            // NumPy writes the header as a comment.
            names[0] = name.trim().to_owned();
        } else if separator == b' ' && names[0] == "#" && width < names.len() {
            names.remove(0);
        } else if below.first().is_some_and(|row| row.len() == names.len() + 1)
            && (separator == b' ' || below.iter().all(|row| has_quoted_number(row)))
        {
            // R and CelebA leave the column of row names without a heading.
            names.insert(0, String::new());
        }
        // A list of labels such as 1,2 is no decimal.
        let is_reading =
            Vec::from_iter(names.iter().map(|name| !known.labels.contains(&fold(name))));
        let readings = below
            .iter()
            .flat_map(|row| row.iter().zip(&is_reading).filter(|pair| *pair.1).map(|pair| *pair.0));
        let thousands = cell::thousands_mark(readings);
        Some((rank, Self { separator, title_count, has_header, thousands, names }))
    }
}

/// Whether `row` has numbers wherever `next_row` has, and is not a header that counts its columns.
fn is_data_row(row: &[&str], next_row: Option<&Vec<&str>>) -> bool {
    let is_number = |text: &str| cell::number(text).is_some();
    let numbers = Vec::from_iter(row.iter().filter_map(|text| text.parse::<u32>().ok()));
    let is_counter = numbers.len() > 2
        && numbers[0] <= 1
        && numbers.is_sorted_by(|a, b| a + 1 == *b)
        && row.iter().filter(|text| is_number(text)).count() == numbers.len();
    let next_cells = next_row.into_iter().flatten();
    row.iter().any(|text| is_number(text))
        && !is_counter
        && row
            .iter()
            .zip(next_cells)
            .all(|(text, below)| is_number(text) || cell::is_missing(text) || !is_number(below))
}
