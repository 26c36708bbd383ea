//! A user's list of the categories that can occur.

use std::collections::BTreeSet;
use std::path::Path;

use sharpbit_model::{Location, Result, bail, error};
use sharpbit_runtime::{LabelSet, MAX_LABELS};

use super::formats::delimited::{HeaderNames, read_verbatim};
use super::frame::names::{Names, list_some};
use super::frame::{Frame, cell};
use super::request::Options;
use super::schema::label_text::says_none;
use super::schema::labels::parse_flag_columns;
use super::source::read_lines;

const HEADING: &str = "labels";

/// Reads a table with a column for each label or one called `labels`, or lines such as `cooler + valve` and `none`.
pub fn read(path: &Path, label_names: &[String]) -> Result<Vec<LabelSet>> {
    let names = Names::new(label_names);
    let headings = if names.find(HEADING).is_none() { &[HEADING][..] } else { &[] };
    let known = HeaderNames::new(headings, label_names, &[]);
    // A list's rows are ragged, so it need not parse as a table.
    let parsed = read_verbatim(path, &Options::default(), &known);
    let has_flags = |frame: &Frame| {
        let columns = frame.columns.iter().filter(|column| names.find(&column.name).is_some());
        columns
            .flat_map(|column| (0..frame.rows.len()).map(|row| column.get_text(row)))
            .any(|text| cell::flag(&text).is_some() && names.find(&text).is_none())
    };
    let find_list = |frame: &Frame| {
        frame.index_names().find(headings.first()?).filter(|_| frame.columns.len() > 1)
    };
    let categories = match parsed {
        Ok(mut frame) if has_flags(&frame) || find_list(&frame).is_some() => {
            if let Some(error) = frame.log_defect.take() {
                return Err(error);
            }
            frame.exclude_empty_rows();
            match find_list(&frame) {
                Some(column) => read_list_column(&frame, column, label_names)?,
                None => read_flag_columns(&frame, label_names)?,
            }
        }
        _ => lines(path, label_names)?,
    };
    if categories.is_empty() {
        bail!(File(path), "it lists no combination. Write one a line, such as `a + b`, or `none`");
    }
    Ok(categories.into_iter().collect())
}

/// Returns the lines that each name one class which is not among `class_names`.
pub fn list_other_classes(path: &Path, class_names: &[String]) -> Result<Vec<String>> {
    let mut names = class_names.to_vec();
    for line in read_lines(path, None)? {
        let line = line?.1;
        let name = line.trim().trim_matches('"');
        let is_name = !name.starts_with('#')
            && !name.eq_ignore_ascii_case(HEADING)
            && !name.contains([',', ';', '|', '\t', '+']);
        if is_name && names.len() < MAX_LABELS && category(name, &names).is_err() {
            names.push(name.to_owned());
        }
    }
    Ok(names.split_off(class_names.len()))
}

fn read_list_column(
    frame: &Frame,
    column: usize,
    label_names: &[String],
) -> Result<BTreeSet<LabelSet>> {
    let parse_row = |row: usize| {
        let parsed = category(&frame.columns[column].get_text(row), label_names);
        parsed
            .map(Option::unwrap_or_default)
            .map_err(|(_, problem)| frame.create_cell_error(row, column, problem))
    };
    (0..frame.rows.len()).map(parse_row).collect()
}

fn read_flag_columns(frame: &Frame, label_names: &[String]) -> Result<BTreeSet<LabelSet>> {
    let (sets, codes) = parse_flag_columns(frame, &frame.find_columns(label_names, "a label")?)?;
    // Excluding such a row would narrow the claim's scope unseen.
    let get_category = |(row, code): (usize, u32)| {
        sets[code as usize].ok_or_else(|| {
            frame.create_row_error(row, "it has an unknown label. Give 0 or 1 for every label")
        })
    };
    codes.into_iter().enumerate().map(get_category).collect()
}

fn lines(path: &Path, label_names: &[String]) -> Result<BTreeSet<LabelSet>> {
    let mut categories = BTreeSet::new();
    for line in read_lines(path, None)? {
        let (number, line) = line?;
        let is_heading = categories.is_empty()
            && line.trim_matches(|c: char| !c.is_alphabetic()).eq_ignore_ascii_case(HEADING);
        match category(&line, label_names) {
            _ if line.starts_with('#') => {}
            Ok(category) => categories.extend(category),
            Err(_) if is_heading => {}
            Err((column, problem)) => {
                return Err(error!(Data, "{problem}").at(path, Location::new(number, Some(column))));
            }
        }
    }
    Ok(categories)
}

/// `None` for a blank. A complaint comes with the place of its word, from 1.
fn category(
    text: &str,
    label_names: &[String],
) -> std::result::Result<Option<LabelSet>, (usize, String)> {
    let names = Names::new(label_names);
    let plus = if label_names.iter().any(|name| name.contains('+')) { " + " } else { "+" };
    let words = text
        .split([',', ';', '|', '\t'])
        .flat_map(|part| part.split(plus))
        .map(|word| word.trim().trim_matches('"'));
    let mut labels = None::<Vec<usize>>;
    for (index, word) in (1..).zip(words).filter(|(_, word)| !word.is_empty()) {
        // The brackets and quotes of a list from Python may also be part of a name.
        let bare = word.trim_matches(['[', ']', '(', ')', '\'', '"']);
        let label = names.find(word).or_else(|| names.find(bare));
        if label.is_none() && !says_none(word) && !says_none(bare) {
            let problem = format!(
                "the model has no label {word:?}. Use {}, or `none`",
                list_some(label_names)
            );
            return Err((index, problem));
        }
        let labels = labels.get_or_insert_default();
        // Where labels are numbered, a row of 0s and 1s would pass for a list, and narrow the scope unseen.
        if label.is_some_and(|label| labels.contains(&label)) {
            return Err((
                index,
                format!(
                    "{word:?} comes twice. List only the labels that are true, such as `0 + 2`"
                ),
            ));
        }
        labels.extend(label);
    }
    Ok(labels.map(LabelSet::from_iter))
}
