//! A table that names recordings or images, with their labels and perhaps their groups and times.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sharpbit_model::atomic::get_directory;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Error, Location, Result, error, hints};

use super::directory::{FileKind, Tree};
use super::frame::{Frame, Value, cell};
use super::request::Request;
use super::schema::clock::parse_seconds;
use super::schema::hints::get_hint;
use super::schema::profile::Profile;
use super::schema::{Claim, Usage, infer_schema};
use crate::Dataset;
use crate::summary::Role;

const TIME_HEADINGS: [&[&str]; 2] = [
    &["start sample", "start", "start s", "start time", "onset", "begin"],
    &["end sample", "end", "end s", "end time", "offset", "stop"],
];
/// A table of features may name the file that each row came from. It has at least this many measurements.
const MIN_FEATURE_COUNT: usize = 8;
/// A manifest may have this many, such as a duration.
const MAX_MANIFEST_MEASUREMENTS: usize = 2;
/// Where the files are not beside a manifest, they are looked for in these directories beside its own.
const MEDIA_DIRECTORIES: [&str; 10] =
    ["audio", "wav", "wavs", "sounds", "clips", "recordings", "images", "img", "data", "files"];

pub struct Manifest {
    pub frame: Frame,
    pub file_column: usize,
    /// By row number, each file or why it was not found.
    pub paths: Vec<std::result::Result<PathBuf, String>>,
    pub kind: FileKind,
    /// Its starts and ends count samples, not seconds.
    pub has_sample_times: bool,
}

/// A row that is used.
pub struct Entry {
    pub path: PathBuf,
    /// Among the different paths, in order of appearance.
    pub file_index: usize,
    pub id: String,
    pub times: [Option<f64>; 2],
}

fn find_time_columns(frame: &Frame) -> [Option<usize>; 2] {
    let names = frame.index_names();
    TIME_HEADINGS.map(|headings| headings.iter().find_map(|heading| names.find(heading)))
}

impl Manifest {
    /// Returns the frame back if it is a table of features.
    pub fn detect(frame: Frame, request: Request) -> Result<std::result::Result<Self, Frame>> {
        if let Some(name) = &request.options.file_column {
            let column = frame.find_columns(std::slice::from_ref(name), "the files")?[0];
            return Self::new(frame, column, None).map(Ok);
        }
        let takes_rows = request.expected.is_some_and(|model| {
            model.columns.recorded.is_none()
                && (!model.columns.features.is_empty() || model.layout.shape.width == 1)
        });
        let Some(first_row) =
            frame.rows.iter().position(|row| !row.is_empty).filter(|_| !takes_rows)
        else {
            return Ok(Err(frame));
        };
        let names_file = |column: &super::frame::Column| {
            column.get_value(first_row) == Value::Word
                && FileKind::of(Path::new(&*column.get_text(first_row))).is_some()
                && !request
                    .options
                    .ignore
                    .iter()
                    .chain(&request.options.group)
                    .any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let Some(column) = frame.columns.iter().position(names_file) else { return Ok(Err(frame)) };
        if request.expected.is_some() {
            return Self::new(frame, column, None).map(Ok);
        }
        let times = find_time_columns(&frame);
        let others = (0..frame.columns.len()).filter(|&index| {
            !times.contains(&Some(index)) && get_hint(&frame.columns[index].name).is_none()
        });
        let numeric = others
            .map(|index| Profile::new(&frame, index))
            .filter(|profile| profile.word_count == 0 && !profile.is_binary());
        let numeric = Vec::from_iter(numeric.take(2 * MIN_FEATURE_COUNT));
        let measurement_count = numeric.iter().filter(|profile| profile.has_fractions).count();
        let has_repeats =
            frame.columns[column].encode(frame.rows.len() / 2, str::to_owned).is_some();
        let is_image = FileKind::of(Path::new(&*frame.columns[column].get_text(first_row)))
            == Some(FileKind::Image);
        let has_many =
            measurement_count >= MIN_FEATURE_COUNT || numeric.len() == 2 * MIN_FEATURE_COUNT;
        if (has_many && !is_image) || (has_repeats && times == [None; 2] && !numeric.is_empty()) {
            return Ok(Err(frame));
        }
        let manifest = Self::new(frame, column, None)?;
        let is_found = manifest.paths.iter().any(std::result::Result::is_ok);
        if !is_found
            && (has_many
                || measurement_count > 0
                || manifest.kind == FileKind::Log && !numeric.is_empty())
        {
            Ok(Err(manifest.frame))
        } else if measurement_count > MAX_MANIFEST_MEASUREMENTS && !is_image {
            let name = &manifest.frame.columns[column].name;
            Err(manifest.frame.create_error(format!(
                "it names recordings in {name:?}, and has {measurement_count} columns of measurements too. Take it as the files to train on the recordings, or ignore it to train on the columns"
            )).with_hints(hints![Files = name, Ignore = name]))
        } else {
            Ok(Ok(manifest))
        }
    }

    /// Finds each row's file: beside the manifest, below it or in `tree`, or in a directory such as `../audio`.
    pub fn new(frame: Frame, file_column: usize, tree: Option<&Tree>) -> Result<Self> {
        let (directory, names) = (get_directory(&frame.paths[0]), &frame.columns[file_column]);
        let named_kind = (0..frame.rows.len().min(20))
            .find_map(|row| FileKind::of(Path::new(&*names.get_text(row))));
        let mut roots = vec![directory.to_owned()];
        roots.extend(
            MEDIA_DIRECTORIES
                .map(|name| directory.join("..").join(name))
                .into_iter()
                .filter(|path| path.is_dir()),
        );
        let trees = std::cell::LazyCell::new(|| {
            Vec::from_iter(
                roots.iter().filter(|_| tree.is_none()).flat_map(|root| Tree::walk(root)),
            )
        });
        let list_trees = || tree.into_iter().chain(trees.iter());
        let find_kind = || {
            let is_found = |kind: &FileKind| {
                (0..frame.rows.len().min(20)).any(|row| {
                    list_trees().any(|tree| tree.find_file(&names.get_text(row), *kind).is_ok())
                })
            };
            [FileKind::Sound, FileKind::Image, FileKind::Log]
                .into_iter()
                .find(is_found)
                .unwrap_or(FileKind::Sound)
        };
        let kind = named_kind.unwrap_or_else(find_kind);
        let find_file = |row: usize| {
            let name = names.get_text(row);
            let beside = directory.join(name.replace('\\', "/"));
            if beside.is_file() {
                return Ok(beside);
            }
            match list_trees()
                .map(|tree| tree.find_file(&name, kind))
                .find(|found| !found.as_ref().is_err_and(Vec::is_empty))
            {
                Some(Ok(path)) => Ok(path),
                Some(Err(matches)) => Err(format!(
                    "{name:?} could be {:?} or {:?}. Give its directory too",
                    matches[0], matches[1]
                )),
                None if Path::new(&*name).is_file() && kind == FileKind::Image => {
                    Ok(name.into_owned().into())
                }
                None => Err(format!(
                    "there is no such file as {name:?} in or below {:?}. Correct the path, which counts from the manifest's directory, or remove the row",
                    Vec::from_iter(list_trees().map(|tree| &tree.root))
                )),
            }
        };
        let paths = Vec::from_fn(frame.rows.len(), find_file);
        let has_sample_times = find_time_columns(&frame)[0]
            .is_some_and(|column| frame.columns[column].name.to_lowercase().ends_with("sample"));
        Ok(Self { frame, file_column, paths, kind, has_sample_times })
    }

    pub fn concatenate(manifests: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut manifests = manifests.into_iter();
        let mut all = manifests.next().ok_or(error!(Options, "name a data file"))??;
        for manifest in manifests {
            let Self { mut frame, file_column, paths, kind, .. } = manifest?;
            if kind != all.kind {
                return Err(frame.create_error("a model takes one kind of file, and the other data names another kind. Convert them"));
            }
            frame.columns[file_column].name = all.frame.columns[all.file_column].name.clone();
            all.frame = Frame::concatenate([Ok(all.frame), Ok(frame)])?;
            all.paths.extend(paths);
        }
        Ok(all)
    }

    /// Infers the schema. Returns a data set with the labels and groups of the rows that are used, and those rows.
    pub fn list_entries(&mut self, request: Request) -> Result<(Dataset, Vec<Entry>)> {
        if let Some(error) = self.frame.log_defect.take() {
            return Err(error);
        }
        let time_columns =
            if self.kind == FileKind::Image { [None; 2] } else { find_time_columns(&self.frame) };
        let mut claims: Vec<Claim> =
            vec![(self.file_column, Role::Identifier, "it names the files")];
        claims.extend(
            time_columns
                .into_iter()
                .flatten()
                .map(|column| (column, Role::Timestamp, "it says when a clip starts or ends")),
        );
        let schema = infer_schema(&mut self.frame, request, Usage::References, &claims)?;

        let (frame, mut file_indices, mut entries) = (&self.frame, HashMap::new(), Vec::new());
        let is_ignored = |column: &usize| {
            request
                .options
                .ignore
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&frame.columns[*column].name))
        };
        for (index, row) in frame.rows.iter().enumerate() {
            let path = self.paths[row.number as usize]
                .clone()
                .map_err(|problem| frame.create_cell_error(index, self.file_column, problem))?;
            let mut times = [None; 2];
            for (time, column) in times.iter_mut().zip(time_columns) {
                let Some(column) = column.filter(|column| !is_ignored(column)) else { continue };
                let text = frame.columns[column].get_text(index);
                // A spreadsheet's error stands for a time that was meant to be there.
                if !cell::is_missing(&text) || text.starts_with('#') {
                    let problem =
                        || format!("{text:?} is not a time. Write seconds, such as 2.5 or 1:02.5");
                    *time = Some(
                        parse_seconds(&text)
                            .ok_or_else(|| frame.create_cell_error(index, column, problem()))?,
                    );
                }
            }
            let next_index = file_indices.len();
            let file_index = *file_indices.entry(path.clone()).or_insert(next_index);
            entries.push(Entry {
                path,
                file_index,
                id: frame.columns[self.file_column].get_text(index).into_owned(),
                times,
            });
        }
        let mut set = Dataset::new(Layout::BYTE, Vec::new());
        set.starts = (0..entries.len() as u32).collect();
        schema.describe_inputs(&mut self.frame, 0..entries.len(), &mut set);
        set.summary.input_paths.extend(file_indices.into_keys());
        Ok((set, entries))
    }

    /// Adds the manifest's line to an error about the file of `row`.
    pub fn add_location(&self, row: usize, error: Error) -> Error {
        match self.frame.rows[row].line {
            0 => error,
            line => error.at(self.frame.get_path(row), Location::new(line, None)),
        }
    }
}
