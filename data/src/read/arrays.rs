//! Arrays: inputs in `x`, labels in `y`, and optionally their names in `labels`. They are in one NPZ
//! file, or in an NPY or IDX file each.

use std::fs::File;
use std::io::{
    BufReader, Read, {self},
};
use std::path::{Path, PathBuf};

use npyz::{NpyFile, TypeChar};
use sharpbit_model::labels::numbered_labels;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Context, Result, bail, error};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{LabelSet, MAX_LABELS, ReadingType};
use zip::ZipArchive;

use super::formats::idx::Idx;
use super::formats::npy::{kind, sides, values};
use super::formats::{Format, SAVE_SHEET, UNPACK};
use super::frame::names::list_some;
use super::frame::{Column, Frame, cell};
use super::request::{LabelKind, Options, Request};
use super::schema::hints::{Hint, get_hint};
use super::schema::label_text::says_none;
use super::schema::{Usage, infer_schema};
use super::sidecars::find_label_file;
use super::source::{create_damage_error, open_bytes};
use crate::Dataset;
use crate::summary::{ExclusionReason, Role};

const HOW_TO_SAVE: &str = "Save it with numpy.savez(file, x=inputs, y=labels)";

type Archive = ZipArchive<BufReader<File>>;

/// The inputs, and the arrays that have a text or a number for each of them.
struct Arrays {
    set: Dataset,
    columns: Vec<Column>,
}

pub fn read(path: &Path, format: Format, request: Request) -> Result<Dataset> {
    let Options { window, features, rate, hop, .. } = request.options;
    if window.is_some() || features.is_some() || rate.is_some() || hop.is_some() {
        bail!(
            File(path),
            [Window, Hop, Rate, Features],
            "a window, a hop, a rate and features are options for logs and recordings. Leave them out"
        );
    }
    let Arrays { mut set, columns } = match format {
        Format::Npz => read_archive(&mut open_archive(path)?, request).in_file(path)?,
        _ => read_separate_files(path, format, request)?,
    };
    let mut frame = Frame::with_verbatim(path, &[], |_| true)?;
    set.summary.input_paths.push(path.to_owned());
    (0..set.raw.len() / set.layout.bytes())
        .filter(|&row| set.starts.binary_search(&(row as u32)).is_err())
        .for_each(|_| {
            set.summary.exclude(ExclusionReason::UnknownLabel, path, None);
        });
    if columns.is_empty() && request.options.group.is_none() {
        return Ok(set);
    }
    // The schema step takes the labels that are texts, and chooses the group.
    let has_text_labels = columns.first().is_some_and(|column| column.name == "y");
    frame.columns = columns;
    (0..set.raw.len() / set.layout.bytes()).try_for_each(|_| frame.end_row(0, false))?;
    frame.declarations.has_literal_labels = true;
    frame.declarations.label_columns = Vec::from_iter(has_text_labels.then(|| "y".to_owned()));
    let is_listed = |name: &&str| frame.index_names().find(name).is_some();
    let group = request
        .options
        .group
        .clone()
        .or(["groups", "group"].into_iter().find(is_listed).map(str::to_owned));
    let options = &Options { labels: None, group, splits: Vec::new(), ..request.options.clone() };
    let usage = if has_text_labels { Usage::References } else { Usage::Annotations };
    let schema = infer_schema(&mut frame, Request { options, ..request }, usage, &[])?;
    let starts = set.starts.clone();
    schema.describe_inputs(&mut frame, starts.iter().map(|&row| row as usize), &mut set);
    set.columns.list = None;
    Ok(set)
}

fn open_archive(path: &Path) -> Result<Archive> {
    let mut file = File::open(path).in_file(path)?;
    // An archive is read from its end, which a gzip stream does not allow.
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        file = tempfile::tempfile().in_file(path)?;
        io::copy(&mut open_bytes(path)?, &mut file)
            .map_err(|error| create_damage_error(path, error))?;
    }
    ZipArchive::new(BufReader::new(file))
        .map_err(|_| error!(File(path), "it is not a whole NPZ file. {HOW_TO_SAVE}"))
}

/// Reads inputs from one file, and labels from the one that is named or has a matching name.
fn read_separate_files(path: &Path, format: Format, request: Request) -> Result<Arrays> {
    let open_array = |path: &Path, format: Format| match format {
        Format::Idx => Idx::read(path)?.into_npy(),
        Format::Npy => NpyFile::new(Box::new(open_bytes(path)?) as Box<dyn Read>).in_file(path),
        _ => Err(error!(
            File(path),
            [Labels],
            "it is not an NPY or IDX file. Name the array of labels"
        )),
    };
    if request.options.group.is_some() {
        bail!(
            File(path),
            "one array has no room for groups. Save x, y and the groups in an NPZ file"
        );
    }
    let mut arrays =
        Arrays { set: read_inputs(open_array(path, format)?).in_file(path)?, columns: Vec::new() };
    let label_path =
        request.options.labels.as_ref().map(PathBuf::from).or_else(|| find_label_file(path));
    if let Some(label_path) = label_path.filter(|_| request.needs_labels()) {
        let y = open_array(&label_path, Format::detect(&label_path, request.options)?)?;
        add_labels(&mut arrays, y, request).in_file(&label_path)?;
        arrays.set.summary.add_note(format!("The labels are from {}.", label_path.display()));
        arrays.set.summary.input_paths.push(label_path);
    }
    Ok(arrays)
}

fn read_archive(archive: &mut Archive, request: Request) -> Result<Arrays> {
    let mut names: Vec<String> = array_names(archive).collect();
    names.sort();
    if archive.file_names_raw().any(|name| name.starts_with(b"xl/") || name == b"mimetype") {
        bail!(
            Data,
            "it is an Excel or OpenDocument spreadsheet, which sharpbit does not read. {SAVE_SHEET}"
        );
    } else if names.is_empty() && !archive.is_empty() {
        bail!(Data, "it is a ZIP archive, which sharpbit does not read. {UNPACK}");
    }
    let absent =
        || error!(Data, "it has no array named x, only [{}]. {HOW_TO_SAVE}", list_some(&names));
    let mut arrays =
        Arrays { set: read_inputs(array(archive, "x")?.ok_or_else(absent)?)?, columns: Vec::new() };
    let row_count = arrays.set.len();
    if let Some(y) = array(archive, "y")?.filter(|_| request.needs_labels()) {
        add_labels(&mut arrays, y, request)?;
    }
    let label_count = arrays.set.label_names.len();
    let named = match (&request.options.labels, array(archive, "labels")?) {
        (_, Some(given)) => Some(given.into_vec().unwrap_or_default()),
        (Some(given), None) if given != "y" => {
            Some(given.split(',').map(|name| name.trim().to_owned()).collect())
        }
        _ => None,
    };
    if let Some(given) = named.filter(|_| label_count > 0) {
        let given = Vec::from_iter(given.iter().map(|name: &String| cell::normalize(name)));
        let are_distinct =
            given.iter().enumerate().all(|(index, name)| !given[..index].contains(name));
        arrays.set.label_names = Some(given)
            .filter(|given| given.len() == label_count && are_distinct)
            .ok_or_else(|| {
                error!(
                    Data,
                    "labels must be {label_count} different strings, one for each label in y"
                )
            })?;
    }

    let remembered = request.expected.and_then(|model| model.columns.group.as_ref());
    for name in
        names.iter().filter(|name| !["x", "y", "labels"].contains(&name.to_lowercase().as_str()))
    {
        let is_named = request
            .options
            .group
            .iter()
            .chain(remembered)
            .any(|group| group.eq_ignore_ascii_case(name))
            || ["groups", "group"].contains(&name.to_lowercase().as_str());
        let is_identifier =
            is_named || matches!(get_hint(name.trim_suffix('s')), Some(Hint::Id(_)));
        match array(archive, name) {
            Ok(Some(groups)) if is_identifier && groups.len() == row_count as u64 => {
                arrays.columns.push(read_column(name, groups)?)
            }
            _ if is_named => {
                bail!(Data, "{name} must have one value for each of the {row_count} inputs");
            }
            _ => arrays.set.summary.add_column(
                name,
                Role::Ignored,
                "only x, y, labels and groups are read",
            ),
        }
    }
    Ok(arrays)
}

fn read_column(name: &str, array: NpyFile<impl Read>) -> Result<Column> {
    let mut column = Column::new(name, true);
    let texts: Vec<String> = match kind(&array) {
        Some((TypeChar::UnicodeStr, _)) => array.into_vec()?,
        Some((TypeChar::Int, 8)) => array.into_vec::<i64>()?.iter().map(i64::to_string).collect(),
        _ => {
            let numbers = values(array, name, ReadingType::I32, "Use whole numbers or strings")?;
            numbers
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| i32::from_le_bytes(bytes).to_string())
                .collect()
        }
    };
    texts.iter().for_each(|text| column.push_text(text, None, 0));
    Ok(column)
}

fn has_strings(array: &NpyFile<impl Read>) -> bool {
    matches!(kind(array), Some((TypeChar::UnicodeStr, _)))
}

fn add_labels(
    Arrays { set, columns: text_columns }: &mut Arrays,
    y: NpyFile<impl Read>,
    request: Request,
) -> Result<()> {
    const REMEDY: &str = "y must have a column of 0 and 1 for each label, or one class number from 0 to 255 for each row";
    let (sides, count) = (sides(&y, "y")?, set.len());
    let columns = match sides[..] {
        [rows] if rows == count => 1,
        [rows, columns @ ..=MAX_LABELS] if rows == count => columns,
        _ => bail!(
            Data,
            "y has shape {sides:?}. It needs {count} rows like x, and at most {MAX_LABELS} columns"
        ),
    };
    if columns == 1 && has_strings(&y) {
        let column = read_column("y", y)?;
        if let Some(row) = (0..count).find(|&row| {
            cell::is_missing(&column.get_text(row)) && !says_none(&column.get_text(row))
        }) {
            bail!(
                Data,
                "y[{row}] is {:?}, which names no class. Remove the row, or write none for no label",
                column.get_text(row)
            );
        }
        text_columns.push(column);
        return Ok(());
    }
    set.summary.add_column("y", Role::Label, "it is the array of labels");
    let values = values(y, "y", ReadingType::F32, REMEDY)?;
    let values: Vec<f32> =
        values.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let classes = values.iter().fold(0.0, |limit: f32, &class| limit.max(class)) as usize + 1;
    let is_classes =
        columns == 1 && (classes > 2 || request.options.label_kind == Some(LabelKind::Classes));
    // −1 is no, unless 0 is.
    let min = if is_classes || values.contains(&0.0) { 0.0 } else { -1.0 };
    let limit = if is_classes { 255.0 } else { 1.0 };
    let is_bad =
        |value: &f32| !value.is_nan() && (value.fract() != 0.0 || !(min..=limit).contains(value));
    if let Some(index) = values.iter().position(is_bad) {
        bail!(Data, "y[{}] holds {}. {REMEDY}", index / columns, values[index]);
    }
    let is_known = |row: &[f32]| !row.iter().any(|value| value.is_nan());
    set.starts.retain(|&row| is_known(&values[row as usize * columns..][..columns]));
    set.add_true_labels(values.chunks(columns).filter(|row| is_known(row)).map(|row| {
        match is_classes {
            true => LabelSet::from_iter([row[0] as usize]),
            false => (0..columns).filter(|&label| row[label] > 0.0).collect(),
        }
    }));
    // A table with one column of 0 and 1 is one label, not two of many classes.
    set.class_numbers = is_classes || sides.len() == 1;
    set.columns.has_classes =
        request.options.label_kind.map_or(is_classes, |kind| kind == LabelKind::Classes);
    set.label_names = numbered_labels(if is_classes { classes } else { columns });
    if set.is_empty() {
        bail!(Data, "every row of y has NaN in it. Fill in the labels")
    } else {
        Ok(())
    }
}

fn array_names(archive: &Archive) -> impl Iterator<Item = String> {
    archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned()))
}

/// The array of this name, or else of this name in another letter case.
fn array<'a>(
    archive: &'a mut Archive,
    expected: &str,
) -> io::Result<Option<NpyFile<impl Read + use<'a>>>> {
    let name = array_names(archive).filter(|name| name.eq_ignore_ascii_case(expected)).max();
    name.map(|name| NpyFile::new(BufReader::new(archive.by_name(&format!("{name}.npy"))?)))
        .transpose()
}

fn read_inputs(x: NpyFile<impl Read>) -> Result<Dataset> {
    let reading = match kind(&x) {
        Some((TypeChar::Bool | TypeChar::Uint, 1)) => ReadingType::U8,
        Some((TypeChar::Int, ..=2)) => ReadingType::I16,
        Some((TypeChar::Int | TypeChar::Uint, _)) => ReadingType::I32,
        _ => ReadingType::F32,
    };
    let sides = sides(&x, "x")?;
    let [height, width, channels] = match sides[..] {
        [_] => [1, 1, 1],
        [_, features] => [1, 1, features],
        [_, height, width] if height == width && (reading == ReadingType::U8 || width >= 16) => {
            [height, width, 1]
        }
        [_, steps, channels] => [steps, 1, channels],
        [_, 1 | 3, height, width] if height == width && width >= 8 => {
            bail!(
                Data,
                "x has shape {sides:?}, which looks channels-first. Save x.transpose(0, 2, 3, 1)"
            );
        }
        [_, height, width, channels] => [height, width, channels],
        _ => {
            bail!(
                Data,
                "x has shape {sides:?}. Give it 2 to 4 axes, with one input along the first"
            );
        }
    };
    let layout = Layout { reading, shape: Shape { height, width, channels } };
    let raw = values(x, "x", reading, "Replace values that are infinite or too large")?;
    let mut set = Dataset::new(layout, raw);
    set.summary.add_column("x", Role::Feature, "it is the array of inputs");
    Ok(set)
}
