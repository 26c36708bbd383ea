//! A frame's labels: a column for each, or one column that lists them.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use sharpbit_model::{Context, Result, bail, error, hints};
use sharpbit_runtime::{LabelSet, MAX_LABELS};

use super::groups::is_function;
use super::hints::{Hint, LABEL_HEADINGS, get_hint};
use super::label_text::{Flags, is_flag};
use super::lists::{
    MAX_LISTS, {self},
};
use super::profile::Profile;
use crate::read::frame::names::list_some;
use crate::read::frame::{Frame, cell};
use crate::read::request::{LabelKind, Request};
use crate::read::source::open_text;
use crate::summary::ExclusionReason;

#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub names: Vec<String>,
    pub categories: Vec<LabelSet>,
    /// By row, an index into `categories`.
    pub true_label_sets: Vec<u32>,
    /// The name of the column, if one lists the labels.
    pub list: Option<String>,
    pub kind: Option<LabelKind>,
}

/// Returns the names in a Mulan label file.
pub fn read_xml_names(path: &Path) -> Result<Vec<String>> {
    let mut text = String::new();
    open_text(path, None)?.read_to_string(&mut text).in_file(path)?;
    let document = roxmltree::Document::parse(text.trim_start()).in_file(path)?;
    let labels =
        document.descendants().filter(|node| node.tag_name().name().eq_ignore_ascii_case("label"));
    let names: Vec<String> =
        labels.filter_map(|node| node.attribute("name")).map(str::to_owned).collect();
    Some(names).filter(|names| !names.is_empty()).ok_or_else(|| {
        error!(File(path), "it has no <label name=\"…\"> elements. Name a Mulan label file")
    })
}

/// Returns the label columns that an option, the format, the model or a usual heading names, and the reason.
pub fn find_label_columns(frame: &Frame, request: Request) -> Result<(Vec<usize>, &'static str)> {
    let (names, named, declared) =
        (frame.index_names(), request.get_named_labels()?, &frame.declarations.label_columns);
    if !declared.is_empty() && (named.is_empty() || frame.declarations.is_indexed) {
        return Ok((frame.find_columns(declared, "a label")?, "the format declares it"));
    } else if !named.is_empty() && request.needs_labels() {
        return Ok((frame.find_columns(&named, "a label")?, "it is named as a label"));
    }
    let of_model = request.get_label_columns()?;
    // Numbered columns that are just enough for an imported model's input are that input, whatever its labels are called.
    let are_all_readings = request
        .expected
        .is_some_and(|model| model.imported && model.layout.shape.values() == frame.columns.len());
    let found = Vec::from_iter(
        of_model.iter().filter_map(|name| names.find(name)).filter(|_| !are_all_readings),
    );
    let features = request.expected.map_or_default(|model| &model.columns.features[..]);
    let heading = LABEL_HEADINGS
        .iter()
        .filter(|heading| {
            !features.iter().any(|feature| feature.column.eq_ignore_ascii_case(heading))
        })
        .filter(|heading| {
            !request.options.ignore.iter().any(|name| name.eq_ignore_ascii_case(heading))
        })
        .find_map(|heading| names.find(heading));
    Ok(match heading {
        Some(index) if found.is_empty() => (vec![prefer_names(frame, index)], "its name says so"),
        _ if request.needs_labels() => {
            (frame.find_columns(&of_model, "a label")?, "the model has this label")
        }
        _ => (found, "the model has this label"),
    })
}

/// Whether each of two columns follows from the other.
pub fn are_equivalent(frame: &Frame, columns: [usize; 2]) -> bool {
    let [first, second] = columns.map(|index| frame.columns[index].hash_rows());
    is_function(&first, &second) && is_function(&second, &first)
}

/// Returns the column that names the classes which the column `index` numbers, or else `index`.
pub fn prefer_names(frame: &Frame, index: usize) -> usize {
    let has_words = |index: usize| Profile::new(frame, index).word_count > 0;
    let is_renaming = |other: &usize| {
        get_hint(&frame.columns[*other].name) == Some(Hint::Label)
            && has_words(*other)
            && are_equivalent(frame, [index, *other])
    };
    (0..frame.columns.len()).find(is_renaming).filter(|_| !has_words(index)).unwrap_or(index)
}

/// Returns the error for a frame with no label column.
pub fn create_missing_labels_error(frame: &Frame) -> sharpbit_model::Error {
    let is_flag_column = |index: &usize| {
        let profile = Profile::new(frame, *index);
        profile.is_binary() && profile.count_filled() > 0
    };
    let flags = Vec::from_iter(
        (0..frame.columns.len())
            .filter(is_flag_column)
            .take(17)
            .map(|index| frame.columns[index].name.as_str()),
    );
    let (remedy, hints) = match flags.len() {
        1..=16 => ("", hints![Labels = flags.join(",")]),
        _ if frame.declarations.is_headerless => {
            (" by position, or a file with a label for each row", hints![Labels = 5])
        }
        _ => ("", hints![Labels]),
    };
    frame
        .create_error(format!("name its label columns{remedy}. It has {}", frame.list_names()))
        .with_hints(hints)
}

/// Parses the label `columns`, and removes the rows whose labels are unknown from `frame`.
pub fn parse_labels(frame: &mut Frame, columns: &[usize], request: Request) -> Result<Labels> {
    if columns.len() > MAX_LABELS {
        bail!(
            File(&frame.paths[0]),
            [Labels],
            "it has {} labels, and the limit is {MAX_LABELS}. Name fewer",
            columns.len()
        );
    }
    let (mut labels, sets, codes) = match columns {
        &[column] if is_list(frame, column, request) => {
            let problem = || {
                format!("the column has over {MAX_LISTS} different values. Name the label columns")
            };
            let encoded =
                frame.columns[column].encode(MAX_LISTS, cell::normalize).ok_or_else(|| {
                    frame.create_cell_error(0, column, problem()).with_hints(hints![Labels])
                })?;
            let (labels, sets) = lists::parse_column(frame, column, &encoded, request)?;
            (labels, sets, encoded.codes)
        }
        _ => {
            let (sets, codes) = parse_flag_columns(frame, columns)?;
            let names = match request.expected {
                // The columns were found by the model's names, in its order.
                Some(model)
                    if request.options.labels.is_none()
                        && model.label_names.len() == columns.len() =>
                {
                    model.label_names.to_vec()
                }
                _ => columns.iter().map(|&index| frame.columns[index].name.clone()).collect(),
            };
            (Labels { names, kind: request.options.label_kind, ..Labels::default() }, sets, codes)
        }
    };
    let mut indices = HashMap::new();
    let mut by_code = vec![None; sets.len()];
    for &code in &codes {
        let Some(set) = sets[code as usize] else { continue };
        labels.true_label_sets.push(*by_code[code as usize].get_or_insert_with(|| {
            *indices.entry(set).or_insert_with(|| {
                labels.categories.push(set);
                labels.categories.len() as u32 - 1
            })
        }));
    }
    if labels.true_label_sets.is_empty() {
        return Err(frame.create_error("every row has an unknown label. Fill in the label columns"));
    } else if labels.names.is_empty() {
        let names =
            list_some(&Vec::from_iter(columns.iter().map(|&index| &frame.columns[index].name)));
        return Err(frame
            .create_error(format!("no row has a label in {names}. Name the label columns"))
            .with_hints(hints![Labels]));
    }
    frame.exclude_rows(ExclusionReason::UnknownLabel, |_, row| sets[codes[row] as usize].is_none());
    Ok(labels)
}

/// Whether a lone label column lists names, and does not say yes or no to one label.
fn is_list(frame: &Frame, column: usize, request: Request) -> bool {
    let is_all_flags = || {
        let encoded = frame.columns[column].encode(32, str::to_owned);
        encoded.is_some_and(|encoded| encoded.texts.iter().all(|text| is_flag(text)))
    };
    frame.declarations.is_indexed
        || frame.declarations.has_literal_labels
        || request.options.label_kind.is_some_and(|kind| kind != LabelKind::Labels)
        || request.expected.map_or_else(
            || !is_all_flags(),
            |model| model.columns.list.is_some() || model.label_names.len() > 1,
        )
}

/// Returns the different categories, with `None` for an unknown one, and each row's index among them.
pub fn parse_flag_columns(
    frame: &Frame,
    columns: &[usize],
) -> Result<(Vec<Option<LabelSet>>, Vec<u32>)> {
    let create_error = |((row, column), problem): ((usize, usize), String)| {
        frame.create_cell_error(row, column, problem)
    };
    let (mut flags, mut sets, mut codes) =
        (Flags::default(), vec![Some(LabelSet::default())], vec![0; frame.rows.len()]);
    for (label, &column) in columns.iter().enumerate() {
        let encoded = frame.columns[column]
            .encode(usize::MAX, str::to_owned)
            .expect("the count has no limit");
        let values = encoded
            .texts
            .iter()
            .zip(&encoded.first_rows)
            .map(|(text, &row)| flags.read(text, (row, column)));
        let values = values.collect::<std::result::Result<Vec<_>, _>>().map_err(create_error)?;
        // Each category so far splits in up to three: unknown, without this label, and with it.
        let (mut next_codes, mut next_sets) = (vec![[None; 3]; sets.len()], Vec::new());
        for (code, &text) in codes.iter_mut().zip(&encoded.codes) {
            let (set, flag) = (sets[*code as usize], values[text as usize]);
            *code =
                *next_codes[*code as usize][flag.map_or(2, usize::from)].get_or_insert_with(|| {
                    next_sets.push(
                        set.zip(flag)
                            .map(|(set, flag)| set.iter().chain(flag.then_some(label)).collect()),
                    );
                    next_sets.len() as u32 - 1
                });
        }
        sets = next_sets;
    }
    flags.finish().map_err(create_error)?;
    Ok((sets, codes))
}
