//! Users' files.
//!
//! A parser in [`formats`], or a [`directory`], yields a [`frame`] of typed columns. [`schema`] gives each column
//! its role. Then [`table`], [`recordings`] or [`images`] assembles the inputs, the last two through a [`manifest`].

mod arrays;
mod directory;
pub(super) mod formats;
mod frame;
mod images;
pub mod limits;
mod manifest;
pub mod possible;
mod recordings;
mod request;
pub mod results;
mod schema;
mod sidecars;
mod source;
mod table;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use directory::listing::{get_label_in_name, list_files};
use directory::{FileKind, find_label_track, open_label_track};
pub use encoding_rs::Encoding;
use formats::{Format, edge_impulse};
use frame::Frame;
use frame::names::{fold, list_some};
use manifest::Manifest;
use rayon::prelude::*;
use request::Request;
pub use request::{Expected, LabelKind, Options, Span};
use schema::hints::{Hint, get_hint};
use schema::labels::find_label_columns;
use schema::profile::Profile;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Context, Result, bail, error};

use super::{Dataset, Grouping};

/// What one path holds.
#[expect(clippy::large_enum_variant, reason = "there is one for each path that the user names")]
enum Source {
    Arrays(Dataset),
    Tables(Vec<Frame>),
    Manifest(Manifest),
}

/// Reads files as one data set.
pub fn read(names: &[String], options: &Options, expected: Option<Expected>) -> Result<Dataset> {
    let (request, paths) =
        (Request { options, expected }, Vec::from_iter(names.iter().map(Path::new)));
    let (mut sets, mut frames, mut manifests, mut lone_files) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let sources: Vec<_> = paths.par_iter().map(|path| open_source(path, &paths, request)).collect();
    for (path, source) in paths.iter().zip(sources) {
        match source? {
            Some(Source::Arrays(set)) => sets.push((path.to_path_buf(), set)),
            Some(Source::Tables(tables)) => frames.extend(tables),
            Some(Source::Manifest(manifest)) => manifests.push(manifest),
            None => lone_files.push(path.to_path_buf()),
        }
    }
    if are_recordings(&frames, request)? {
        lone_files.extend(frames.drain(..).map(|mut frame| frame.paths.swap_remove(0)));
    }
    if let Some(first) = lone_files.first() {
        let kind = FileKind::of(first).unwrap_or(FileKind::Log);
        manifests.push(list_files(None, lone_files, kind, request)?);
    }
    if !manifests.is_empty() {
        let manifest = Manifest::concatenate(manifests.into_iter().map(Ok))?;
        let path = manifest.frame.paths[0].clone();
        let set = match manifest.kind {
            FileKind::Image => images::assemble(manifest, request)?,
            _ if sets.is_empty() && frames.is_empty() => recordings::assemble(manifest, request)?,
            _ => {
                bail!(
                    File(&path),
                    "recordings cannot be used together with other data. Name them alone"
                );
            }
        };
        sets.insert(0, (path, set));
    }
    if !frames.is_empty() {
        let frame = Frame::concatenate(frames.into_iter().map(Ok))?;
        sets.insert(0, (frame.paths[0].clone(), table::assemble(frame, request)?));
    }
    let mut set = merge_sets(sets, request)?;
    if let Some(range) = request.expected.and_then(|model| model.input_range) {
        note_clipped_readings(&mut set, range);
    }
    check_options_used(&set, options).in_file(paths[0])?;
    Ok(set)
}

/// Returns `None` for one recording or image with no labels beside it.
fn open_source(path: &Path, all_paths: &[&Path], request: Request) -> Result<Option<Source>> {
    Ok(Some(match Format::detect(path, request.options)? {
        Format::Directory => directory::open(path, request)?,
        format @ (Format::Npz | Format::Npy | Format::Idx) => {
            Source::Arrays(arrays::read(path, format, request)?)
        }
        Format::Wav
            if request.needs_labels()
                && let Some(track) = request
                    .get_label_file()
                    .map(Path::to_owned)
                    .or_else(|| find_label_track(path)) =>
        {
            Source::Manifest(open_label_track(&track, path, request)?)
        }
        Format::Wav | Format::Image => return Ok(None),
        Format::EdgeImpulse if path.ends_with(edge_impulse::MANIFEST_NAME) => {
            Source::Manifest(Manifest::new(edge_impulse::read_manifest(path)?, 0, None)?)
        }
        _ => match Manifest::detect(read_table(path, all_paths, request)?, request)? {
            Ok(manifest) => Source::Manifest(manifest),
            Err(frame) => Source::Tables(vec![frame]),
        },
    }))
}

/// Reads a file of rows, with the labels, groups and names that lie beside it.
fn read_table(path: &Path, all_paths: &[&Path], request: Request) -> Result<Frame> {
    let mut frame = formats::read_frame(path, all_paths, request)?;
    if frame.declarations.is_headerless {
        sidecars::attach_feature_names(&mut frame, request)?;
    }
    let lacks_labels = || {
        request.options.labels.is_none()
            && !find_label_columns(&frame, request).is_ok_and(|found| !found.0.is_empty())
    };
    let label_path = request
        .get_label_file()
        .map(Path::to_owned)
        .or_else(|| sidecars::find_label_file(path).filter(|_| lacks_labels()));
    if let Some(label_path) = label_path.filter(|_| request.needs_labels()) {
        sidecars::attach_labels(&mut frame, &label_path, request)?;
    }
    Ok(frame)
}

/// Whether each table is one recording: the model takes those, or they have no label column and their names differ.
fn are_recordings(frames: &[Frame], request: Request) -> Result<bool> {
    if let Some(model) = request.expected {
        return Ok(model.columns.recorded.is_some());
    }
    let Some(first) = frames.first().filter(|_| request.options.labels.is_none()) else {
        return Ok(false);
    };
    let could_be_label = |column: usize| {
        let profile = Profile::new(first, column);
        let is_clock = matches!(
            get_hint(&first.columns[column].name),
            Some(Hint::Clock(_) | Hint::Timestamp(_))
        );
        !is_clock && profile.count_filled() > 0 && (profile.is_binary() || profile.word_count > 0)
    };
    let labels = frames
        .iter()
        .map(|frame| get_label_in_name(&frame.paths[0], FileKind::Log))
        .collect::<Option<HashSet<_>>>();
    let is_sample = first.declared_rates[0].is_some() && first.declarations.window_len.is_none();
    Ok(is_sample
        || labels.is_some_and(|labels| labels.len() > 1)
            && find_label_columns(first, request)?.0.is_empty()
            && !(0..first.columns.len()).any(could_be_label))
}

/// Joins the data sets in the model's layout, or else in that of the first.
fn merge_sets(sets: Vec<(PathBuf, Dataset)>, request: Request) -> Result<Dataset> {
    let mut all: Option<Dataset> = None;
    for (path, mut set) in sets {
        if set.label_names.is_empty() && request.needs_labels() {
            bail!(
                File(&path),
                [Labels],
                "it has no labels. Save them with numpy.savez(file, x=inputs, y=labels), or name their file"
            );
        }
        if request.options.label_kind == Some(LabelKind::Grades)
            && (!set.graded || set.grouping != Grouping::Groups)
            && request.needs_labels()
        {
            bail!(
                File(&path),
                [Labels, Group],
                "ranking needs a table with a grade and a query for each row. Give `qid:` in each row, or name the columns of the labels and of the group"
            );
        }
        match (&mut all, request.expected) {
            (None, None) => all = Some(set),
            (None, Some(Expected { layout, label_names, imported, .. })) => {
                let is_row = |layout: Layout| layout.shape.pixels() == 1;
                if imported
                    && (is_row(layout) || is_row(set.layout))
                    && set.layout.shape.values() == layout.shape.values()
                    && set.span() == 1
                {
                    set.layout.shape = layout.shape;
                }
                all = Some(set.conformed(layout, label_names).in_file(&path)?)
            }
            (Some(all), _) if all.grouping != set.grouping => {
                bail!(
                    File(&path),
                    "only some of the files have groups. Give groups in all or none"
                );
            }
            (Some(all), _) => {
                all.append(set.conformed(all.layout, &all.label_names).in_file(&path)?)
            }
        }
    }
    all.ok_or(error!(Options, "name a data file"))
}

fn note_clipped_readings(set: &mut Dataset, [min, max]: [f32; 2]) {
    let is_clipped = |&number: &f64| number < min.into() || number > max.into();
    let clipped_count = set.layout.numbers(&set.raw).filter(is_clipped).count();
    if clipped_count > 0 {
        set.summary.notes.push(format!(
            "warning: {clipped_count} of {} readings are outside the model's input range, {min:.3} to {max:.3}, and are clipped to it. Scale the data as it was scaled for training.",
            set.raw.len() / set.layout.reading.size()
        ));
    }
}

/// Fails if an option names a column that no file has, or does not apply to this kind of data.
fn check_options_used(set: &Dataset, options: &Options) -> Result<()> {
    let names = Vec::from_iter(set.summary.columns.iter().map(|column| &column.name));
    for (action, expected_names) in [("ignore", &options.ignore), ("keep", &options.keep)] {
        let folded = HashSet::<String>::from_iter(
            names.iter().filter(|_| !expected_names.is_empty()).map(|name| fold(name)),
        );
        if let Some(name) = expected_names.iter().find(|name| !folded.contains(&fold(name))) {
            bail!(
                Options,
                "it has no column {name:?} to {action}, only {}. Check the name",
                list_some(&names)
            );
        }
    }
    if !options.splits.is_empty() && !names.iter().any(|name| get_hint(name) == Some(Hint::Split)) {
        bail!(
            Options,
            [Split],
            "it has no published splits, such as a column `split` or `fold`. Select none"
        );
    }
    if (options.gain.is_some() || options.channel.is_some())
        && set.columns.conversion.min_wav_rate.is_none()
    {
        bail!(
            Options,
            [Gain, Channel],
            "a gain and a channel are options for WAV files. Leave them out"
        );
    }
    Ok(())
}
