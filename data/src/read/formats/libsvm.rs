//! Multi-label LIBSVM: `label,label index:value index:value …`, where a row may have no label.
//!
//! A feature's column is named by its index, so files of either base are read as they are.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use sharpbit_model::{Context, Location, Result, bail, error};

use super::Format;
use crate::read::frame::Frame;
use crate::read::limits::{MAX_COLUMNS, check_size};
use crate::read::request::{Expected, Options, Request};
use crate::read::source::read_lines;

/// Past this index, a file that uses under half of its indices gets a column only for those that it uses.
const MAX_PADDED_INDEX: usize = 1 << 14;
const LABELS: &str = "labels";
const QUERY: &str = "qid";

struct Row<'a> {
    labels: &'a str,
    query: Option<&'a str>,
    values: Vec<(usize, &'a str)>,
}

impl<'a> Row<'a> {
    /// Fails with the place of the bad word on the line, and that word.
    fn parse(line: &'a str) -> std::result::Result<Self, (usize, &'a str)> {
        let line = line.split('#').next().unwrap_or_default();
        let first = line
            .find(':')
            .map_or(line.len(), |colon| line[..colon].rfind([' ', '\t']).unwrap_or(0));
        let mut row = Self { labels: line[..first].trim(), query: None, values: Vec::new() };
        for (position, word) in line[first..].split_whitespace().enumerate() {
            match word.split_once(':') {
                Some((QUERY, query)) => row.query = Some(query),
                Some((index, value))
                    if let Ok(index) = index.parse()
                        && !value.is_empty() =>
                {
                    row.values.push((index, value))
                }
                _ => return Err((position + 1 + usize::from(!row.labels.is_empty()), word)),
            }
        }
        Ok(row)
    }
}

/// The Extreme Classification Repository's first line: rows, features and labels.
fn is_sizes(line: &str) -> bool {
    line.split_whitespace().map(|word| word.parse::<u64>().is_ok()).eq([true; 3])
}

/// Whether a file with these lines is in this format. A title or a last column with a time in it is not enough.
pub fn is_match<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let is_bare = |row: &Row| row.values.is_empty() && !row.labels.contains(char::is_alphabetic);
    let has_values = |row: std::result::Result<Row, (usize, &str)>| match row {
        Ok(row) => row.values.first().is_some_and(|(_, value)| value.parse::<f64>().is_ok()),
        Err((column, _)) => column > 2,
    };
    let telling: Vec<bool> = lines
        .map(Row::parse)
        .filter(|row| !row.as_ref().is_ok_and(is_bare))
        .map(has_values)
        .collect();
    telling.first() == Some(&true) && telling.get(1) != Some(&false)
}

fn visit_rows(
    path: &Path,
    options: &Options,
    mut visit: impl FnMut(u32, Row) -> Result<()>,
) -> Result<()> {
    for line in read_lines(path, options.encoding)? {
        let (number, line) = line?;
        // A lone space is how a row with no label and no feature is written.
        let is_blank = line != " " && line.trim().is_empty();
        if is_blank || line.trim_start().starts_with('#') || (number == 1 && is_sizes(&line)) {
            continue;
        }
        let row = Row::parse(&line).map_err(|(column, word)| {
            error!(Data, "{word:?} is not index:value. Correct it")
                .at(path, Location::new(number, Some(column)))
        })?;
        visit(number, row)?;
    }
    Ok(())
}

/// `all_paths` are the files of the data set, which share their columns.
pub fn read(path: &Path, all_paths: &[&Path], request: Request) -> Result<Frame> {
    let (mut used, mut row_count, mut has_queries) = (BTreeSet::new(), 0, false);
    let is_libsvm = |path: &&&Path| {
        Format::detect(path, request.options).is_ok_and(|format| format == Format::Libsvm)
    };
    for path in all_paths.iter().filter(is_libsvm) {
        visit_rows(path, request.options, |line, row| {
            (row_count, has_queries) = (row_count + 1, has_queries || row.query.is_some());
            used.extend(row.values.iter().map(|&(index, _)| index));
            let max_index = u32::MAX as usize;
            (used.len() < MAX_COLUMNS && used.last() <= Some(&max_index)).ok_or_else(|| error!(Data, "it has over {MAX_COLUMNS} features or an index over {max_index}, which are the limits. Select fewer features").at(path, Location::new(line, None)))
        })?;
    }
    let (lowest, highest) =
        (used.first().map_or(1, |&index| index), used.last().map_or(0, |&index| index));
    let number_features =
        |indices: Vec<usize>| indices.into_iter().map(|index| (index, index.to_string())).collect();
    let features: Vec<(usize, String)> = match request.expected {
        Some(expected) => match_model(expected, lowest, highest).in_file(path)?,
        None if highest > MAX_PADDED_INDEX && 2 * used.len() < highest => {
            number_features(used.iter().copied().collect())
        }
        None => number_features((lowest.min(1)..=highest).collect()),
    };
    check_size(row_count * features.len() as u64, 12).in_file(path)?;
    let (indices, mut names): (Vec<usize>, Vec<String>) = features.into_iter().unzip();
    let columns = HashMap::<usize, usize>::from_iter(indices.into_iter().zip(0..));
    names.push(LABELS.to_owned());
    names.extend(has_queries.then(|| QUERY.to_owned()));
    let mut frame = Frame::with_verbatim(path, &names, |name| [LABELS, QUERY].contains(&name))?;
    (frame.declarations.label_columns, frame.declarations.is_indexed) =
        (vec![LABELS.to_owned()], true);
    if let unknown_count @ 1.. = used.iter().filter(|index| !columns.contains_key(index)).count() {
        frame.summary.add_note(format!(
            "The model does not use {unknown_count} indices that training never had."
        ));
    }
    visit_rows(path, request.options, |line, row| {
        let mut cells = vec!["0"; columns.len()];
        for (index, value) in row.values {
            columns.get(&index).into_iter().for_each(|&column| cells[column] = value);
        }
        cells.push(row.labels);
        cells.extend(has_queries.then(|| row.query.unwrap_or_default()));
        frame.push_row(line, &cells)
    })?;
    Ok(frame)
}

/// Returns the index and the name of each of the model's features, in a file with indices from `lowest` to `highest`.
fn match_model(expected: Expected, lowest: usize, highest: usize) -> Result<Vec<(usize, String)>> {
    let (features, len) = (&expected.columns.features, expected.layout.shape.values());
    if features.iter().any(|feature| feature.level.is_some()) || expected.layout.shape.pixels() > 1
    {
        bail!(
            Data,
            "its features have no names, and the model's are not one row of numbers. Save it as the training data was"
        );
    }
    let names: Vec<String> = match features.is_empty() {
        true => (1..=len).map(|index| index.to_string()).collect(),
        false => features.iter().map(|feature| feature.column.clone()).collect(),
    };
    let trained =
        features.iter().map(|feature| feature.column.parse().ok()).collect::<Option<Vec<usize>>>();
    let base = (0..2).find(|&base| (lowest, highest) == (base, base + len - 1));
    let indices = match (base, trained.filter(|indices| !indices.is_empty())) {
        (Some(base), _) => Vec::from_iter(base..base + len),
        (None, Some(indices)) => indices,
        _ if lowest == 0 => Vec::from_iter(0..len),
        _ if highest == len => Vec::from_iter(1..=len),
        _ => {
            bail!(
                Data,
                "it has neither index 0 nor index {len}, so its features could count from 0 or from 1. Add 0:0 or {len}:0 to a row"
            );
        }
    };
    Ok(indices.into_iter().zip(names).collect())
}
