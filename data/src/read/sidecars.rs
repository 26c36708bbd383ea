//! Files beside a matrix of readings that hold its labels, its groups and its names, as UCI HAR has them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use sharpbit_model::{Result, bail, error};

use super::formats::delimited::{
    HeaderNames, {self},
};
use super::frame::{Column, Frame};
use super::request::Request;
use super::source::read_lines;

const GROUP_PREFIXES: [&str; 4] = ["subject", "subjects", "group", "groups"];
const FEATURE_NAMES: &str = "features.txt";
const LABEL_NAMES: &str = "activity_labels.txt";
/// How many directories, from the file's own upwards, may hold the files of names.
const NAME_SEARCH_DEPTH: usize = 3;

/// Returns the file beside `path` whose name has `word` in place of the word `x`.
pub fn find_sibling(path: &Path, word: &str) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let replace_word =
        |part: &str| match part.trim_end_matches(['_', '-', '.']).eq_ignore_ascii_case("x") {
            true => format!("{word}{}", &part[1..]),
            false => part.to_owned(),
        };
    let sibling = String::from_iter(name.split_inclusive(['_', '-', '.']).map(replace_word));
    Some(path.with_file_name(&sibling)).filter(|path| sibling != name && path.is_file())
}

/// Returns the file of labels whose name has `y` for `x`, or `labels` for `images`.
pub fn find_label_file(path: &Path) -> Option<PathBuf> {
    let for_images = path.with_file_name(
        path.file_name()?.to_str()?.replace("images", "labels").replace("idx3", "idx1"),
    );
    let for_images = Some(for_images).filter(|other| other != path && other.is_file());
    for_images.or_else(|| find_sibling(path, "y")).or_else(|| find_sibling(path, "Y"))
}

/// Reads a file of lines `number name` in or above the directory of `path`.
fn read_numbered_names(
    frame: &mut Frame,
    path: &Path,
    file_name: &str,
    request: Request,
) -> Result<Vec<(String, String)>> {
    let absolute = std::path::absolute(path).unwrap_or_default();
    let candidates = absolute
        .ancestors()
        .skip(1)
        .take(NAME_SEARCH_DEPTH)
        .map(|directory| directory.join(file_name));
    let Some(found) = candidates.into_iter().find(|path| path.is_file()) else {
        return Ok(Vec::new());
    };
    let lines = read_lines(&found, request.options.encoding)?.collect::<Result<Vec<_>>>()?;
    frame.summary.input_paths.push(found.clone());
    let pairs = lines.iter().filter_map(|(_, line)| line.trim().split_once(char::is_whitespace));
    Ok(pairs.map(|(number, name)| (number.to_owned(), name.trim().to_owned())).collect())
}

/// Reads a file that has a row for each of the frame's rows. A lone column with no header gets `name`.
fn read_aligned(
    frame: &mut Frame,
    path: &Path,
    name: &str,
    request: Request,
) -> Result<Vec<Column>> {
    let mut other = delimited::read_verbatim(path, request.options, &HeaderNames::default())?;
    other.exclude_empty_rows();
    // A lone column of names has no header that could be told from its first row, except by the row count.
    if other.rows.len() + 1 == frame.rows.len()
        && let [column] = &mut other.columns[..]
    {
        let mut whole = Column::new(name, true);
        whole.push_text(&column.name, None, 0);
        (0..other.rows.len()).for_each(|row| whole.push_text(&column.get_text(row), None, 0));
        frame.summary.input_paths.push(path.to_owned());
        return Ok(vec![whole]);
    } else if other.rows.len() != frame.rows.len() {
        let (count, expected, inputs) =
            (other.rows.len(), frame.rows.len(), frame.paths[0].display());
        bail!(
            File(path),
            "it has {count} rows, and {inputs} has {expected}. Give it a row for each of those"
        );
    }
    let column_count = other.columns.len();
    for (index, column) in
        other.columns.iter_mut().enumerate().filter(|_| other.declarations.is_headerless)
    {
        column.name =
            if column_count == 1 { name.to_owned() } else { format!("{name} {}", index + 1) };
    }
    frame.summary.merge(other.summary);
    Ok(other.columns)
}

/// Adds the columns of the label file at `label_path`, and of any file of groups beside it.
pub fn attach_labels(frame: &mut Frame, label_path: &Path, request: Request) -> Result<()> {
    frame.exclude_empty_rows();
    let mut columns = read_aligned(frame, label_path, "label", request)?;
    let names =
        HashMap::<_, _>::from_iter(read_numbered_names(frame, label_path, LABEL_NAMES, request)?);
    if let [column] = &mut columns[..]
        && let Some(texts) = (0..frame.rows.len())
            .map(|row| names.get(&*column.get_text(row)))
            .collect::<Option<Vec<_>>>()
    {
        *column = Column::new(&column.name, true);
        texts.into_iter().for_each(|text| column.push_text(text, None, 0));
    }
    frame.declarations.label_columns = columns.iter().map(|column| column.name.clone()).collect();
    frame.summary.add_note(format!("The labels are from {}.", label_path.display()));
    let as_matrix =
        label_path.file_name().unwrap_or_default().to_string_lossy().replacen(['y', 'Y'], "x", 1);
    let group_files = GROUP_PREFIXES.iter().filter_map(|prefix| {
        Some((prefix, find_sibling(&label_path.with_file_name(&as_matrix), prefix)?))
    });
    for (prefix, path) in group_files {
        columns.extend(read_aligned(frame, &path, prefix.trim_suffix('s'), request)?);
    }
    frame.columns.extend(columns);
    Ok(())
}

/// Names the columns of a matrix with no header, if a file nearby lists just as many names.
pub fn attach_feature_names(frame: &mut Frame, request: Request) -> Result<()> {
    let names = read_numbered_names(frame, &frame.paths[0].clone(), FEATURE_NAMES, request)?;
    if names.len() == frame.columns.len() {
        let mut used = HashSet::new();
        for (column, (number, name)) in frame.columns.iter_mut().zip(&names) {
            column.name =
                if used.insert(name) { name.clone() } else { format!("{name} ({number})") };
        }
    }
    Ok(())
}

/// Joins matrices that each hold one channel, with a row for each window and a column for each step.
pub fn join_channels(paths: &[PathBuf], suffix: &str, request: Request) -> Result<Frame> {
    let mut joined = None::<Frame>;
    for path in paths {
        let mut frame = delimited::read(path, request)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        frame.columns.iter_mut().enumerate().for_each(|(step, column)| {
            column.name = format!("{}_{step}", name.trim_suffix(suffix))
        });
        match &mut joined {
            None => joined = Some(frame),
            Some(joined) if joined.rows.len() == frame.rows.len() => {
                joined.columns.extend(frame.columns);
                joined.summary.merge(frame.summary);
            }
            Some(joined) => {
                bail!(
                    File(path),
                    "it has {} rows, and the other channels have {}. Copy it again",
                    frame.rows.len(),
                    joined.rows.len()
                );
            }
        }
    }
    joined.ok_or(error!(Options, "name a data file"))
}
