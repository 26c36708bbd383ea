//! A manifest made from paths alone: labels, splits and speakers are in the names of directories and files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use sharpbit_model::{Result, error, hints};

use super::{FileKind, Tree};
use crate::read::frame::{Frame, Row};
use crate::read::manifest::Manifest;
use crate::read::request::Request;
use crate::read::source::read_lines;

const SPLIT_DIRECTORIES: [&str; 8] =
    ["train", "training", "test", "testing", "val", "valid", "validation", "dev"];
/// Speech Commands lists these splits' files. The others are its training split.
const SPLIT_LISTS: [(&str, &str); 2] =
    [("validation_list.txt", "validation"), ("testing_list.txt", "test")];
/// Its recordings with no word in them.
const BACKGROUND_DIRECTORY: &str = "_background_noise_";
/// In its file names, the speaker comes before this.
const SPEAKER_END: &str = "_nohash_";

/// Returns the label in a name such as `wave.1.json`, or for a log in `wave_01.csv` too.
pub fn get_label_in_name(path: &Path, kind: FileKind) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let (stem, _) = name.trim_suffix(".gz").rsplit_once('.').unwrap_or((&name, ""));
    let label = match stem.split_once('.') {
        Some((label, _)) => label,
        None if kind == FileKind::Log => {
            stem.trim_end_matches(|c: char| c.is_ascii_digit() || "_- ()".contains(c))
        }
        None => return None,
    };
    (!label.is_empty() && !SPLIT_DIRECTORIES.contains(&label.to_lowercase().as_str()))
        .then(|| label.to_owned())
}

/// Lists `files`, which are in `tree` or were named one by one.
pub fn list_files(
    tree: Option<&Tree>,
    files: Vec<PathBuf>,
    kind: FileKind,
    request: Request,
) -> Result<Manifest> {
    let subject = tree.map_or(&files[0], |tree| &tree.root);
    let create_error = |cause: String| {
        let remedy = "Name a CSV file with a row `file,labels` for each file, or a directory that has one subdirectory for each class";
        error!(File(subject), "it has no table of labels, {cause}. {remedy}")
    };
    if request.needs_labels() && request.options.labels.is_some() {
        return Err(create_error("and the labels are named as a table's columns".into())
            .with_hints(hints![Labels]));
    }
    let mut listed_splits = HashMap::new();
    let lists = tree
        .into_iter()
        .flat_map(|tree| SPLIT_LISTS.map(|(name, split)| (tree.root.join(name), split)));
    let lists = Vec::from_iter(lists.filter(|(path, _)| path.is_file()));
    for (path, split) in &lists {
        for line in read_lines(path, request.options.encoding)? {
            listed_splits.insert(PathBuf::from(line?.1.trim()), *split);
        }
    }

    let mut rows = Vec::new();
    for path in &files {
        let relative = tree.and_then(|tree| path.strip_prefix(&tree.root).ok());
        let directories = Vec::from_iter(
            relative
                .and_then(Path::parent)
                .into_iter()
                .flatten()
                .map(|name| name.to_string_lossy()),
        );
        let is_split = |name: &str| SPLIT_DIRECTORIES.contains(&name.to_lowercase().as_str());
        let name_label = get_label_in_name(path, kind);
        let (split, label) = match &directories[..] {
            [] => (None, name_label),
            [split] if is_split(split) && tree.is_some_and(has_only_split_directories) => {
                (Some(split), name_label)
            }
            [class] if class == BACKGROUND_DIRECTORY => (None, Some("none".to_owned())),
            [class] => (None, Some(class.to_string())),
            [split, class] if is_split(split) => (Some(split), Some(class.to_string())),
            _ => (None, None),
        };
        let id = relative.unwrap_or(path).display().to_string();
        if label.is_none() && request.needs_labels() {
            return Err(create_error(format!("and the path {id:?} names no one class")));
        }
        let listed = relative
            .and_then(|path| listed_splits.get(path).copied())
            .or(lists.first().map(|_| "train"));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let speaker = name.split_once(SPEAKER_END).map(|(speaker, _)| speaker.to_owned());
        rows.push([
            Some(id),
            label,
            split.map(|split| split.to_string()).or(listed.map(str::to_owned)),
            speaker,
        ]);
    }
    let labels = HashSet::<&String>::from_iter(rows.iter().filter_map(|row| row[1].as_ref()));
    if request.expected.is_none() && labels.len() < 2 && files.len() > 1 {
        return Err(create_error("and its paths name only one class".into()));
    }

    let present =
        Vec::from_iter((0..4).filter(|&index| rows.iter().any(|row| row[index].is_some())));
    let names = Vec::from_iter(
        present.iter().map(|&index| ["file", "label", "split", "speaker"][index].to_owned()),
    );
    let mut frame = Frame::with_verbatim(subject, &names, |_| true)?;
    frame.declarations.has_literal_labels = true;
    frame.declarations.label_columns =
        Vec::from_iter(labels.iter().next().map(|_| "label".to_owned()));
    frame.summary.input_paths = lists.into_iter().map(|(path, _)| path).collect();
    for (path, row) in files.iter().zip(&rows) {
        // A file with no speaker is a group of its own.
        let get_cell = |index: usize| {
            row[index].as_deref().or(row[0].as_deref().filter(|_| index == 3)).unwrap_or_default()
        };
        frame.push_row(0, &Vec::from_iter(present.iter().map(|&index| get_cell(index))))?;
        frame
            .rows
            .last_mut()
            .into_iter()
            .for_each(|row: &mut Row| row.file_index = frame.paths.len() as u32);
        frame.paths.push(path.clone());
        frame.declared_rates.push(None);
    }
    if request.needs_labels() {
        frame.summary.add_note("The labels are from the names of the directories or files.");
    }
    Ok(Manifest {
        frame,
        file_column: 0,
        paths: files.into_iter().map(Ok).collect(),
        kind,
        has_sample_times: false,
    })
}

/// A class may be called `train` too.
fn has_only_split_directories(tree: &Tree) -> bool {
    let has_directory = |names: &[&str]| names.iter().any(|name| tree.root.join(name).is_dir());
    has_directory(&SPLIT_DIRECTORIES[..2]) && has_directory(&SPLIT_DIRECTORIES[2..])
}
