//! What a directory holds: files with a manifest, with label tracks or with labels in their paths, or tables.

pub mod listing;
pub mod tree;

use std::path::{Path, PathBuf};

use sharpbit_model::{Result, bail, error};
pub use tree::{FileKind, Tree};

use super::formats::{
    audacity, delimited, edge_impulse, {self},
};
use super::frame::{Column, Frame};
use super::manifest::Manifest;
use super::request::Request;
use super::schema::labels::find_label_columns;
use super::{Source, read_table, sidecars};
use crate::read::frame::names::list_some;
use crate::summary::ExclusionReason;

/// A table with such a word in its path is tried as a manifest however many other tables there are.
const MANIFEST_WORDS: [&str; 7] = ["label", "attr", "meta", "manifest", "list", "index", "annot"];
const MAX_SNIFFED_TABLES: usize = 16;

pub fn open(root: &Path, request: Request) -> Result<Source> {
    let tree = Tree::walk(root)?;
    let kind = choose_kind(&tree, request).ok_or_else(|| {
        let is_compressed =
            |path: &PathBuf| tree::has_extension(path, &["mp3", "flac", "ogg", "m4a", "opus"]);
        let remedy = if tree.files.iter().any(is_compressed) {
            formats::CONVERT_SOUND
        } else {
            "Name a data file"
        };
        error!(
            File(root),
            "it is a directory with no WAV files, images or logs that suit the request. {remedy}"
        )
    })?;
    let files = tree.list_files(kind);
    let mut source = if kind == FileKind::Log
        && let Some(frames) = open_matrices(root, &files, request)?
    {
        Source::Tables(frames)
    } else if let Some(manifest) = open_manifest(&tree, kind, request)? {
        Source::Manifest(manifest)
    } else if kind == FileKind::Log && holds_tables(&files, request)? {
        Source::Tables(
            files.iter().map(|path| read_table(path, &[], request)).collect::<Result<_>>()?,
        )
    } else {
        Source::Manifest(listing::list_files(Some(&tree), files, kind, request)?)
    };

    let (used, summary) = match &mut source {
        Source::Tables(frames) => (
            Vec::from_iter(frames.iter().flat_map(|frame| frame.summary.input_paths.clone())),
            &mut frames[0].summary,
        ),
        Source::Manifest(Manifest { frame, paths, .. }) => (
            paths.iter().flatten().chain(&frame.summary.input_paths).cloned().collect(),
            &mut frame.summary,
        ),
        Source::Arrays(_) => unreachable!("a directory holds no arrays"),
    };
    let used =
        std::collections::HashSet::<PathBuf>::from_iter(used.iter().flat_map(std::path::absolute));
    for path in tree
        .files
        .iter()
        .filter(|path| !std::path::absolute(path).is_ok_and(|path| used.contains(&path)))
    {
        let reason = if FileKind::of(path) == Some(kind) {
            ExclusionReason::UnlistedFile
        } else {
            ExclusionReason::OtherFileType
        };
        summary.exclude(reason, path, None);
    }
    Ok(source)
}

/// Returns the kind that the model takes, or else the most numerous. Tables beside sounds or images describe those.
fn choose_kind(tree: &Tree, request: Request) -> Option<FileKind> {
    let weigh =
        |kind: &FileKind| tree.list_files(*kind).len() * if *kind == FileKind::Log { 1 } else { 3 };
    let kinds = match request.expected {
        Some(model) if !model.columns.features.is_empty() => &[FileKind::Log][..],
        Some(model) if model.columns.recorded.is_some() => &[FileKind::Sound],
        Some(_) => &[FileKind::Image],
        None => &[FileKind::Log, FileKind::Sound, FileKind::Image],
    };
    kinds.iter().copied().filter(|kind| weigh(kind) > 0).max_by_key(weigh)
}

/// Whether each file is a table with its own label columns, or has the rows of a model of tables.
fn holds_tables(files: &[PathBuf], request: Request) -> Result<bool> {
    Ok(match request.expected {
        Some(model) => model.columns.recorded.is_none(),
        None if request.options.labels.is_some() => true,
        None => !find_label_columns(&formats::read_frame(&files[0], &[], request)?, request)?
            .0
            .is_empty(),
    })
}

/// Opens matrices such as `train/X_train.txt` that have a file of labels, or one matrix for each channel.
fn open_matrices(root: &Path, files: &[PathBuf], request: Request) -> Result<Option<Vec<Frame>>> {
    let mut frames = Vec::new();
    for path in files.iter().filter(|path| sidecars::find_label_file(path).is_some()) {
        // `body_acc_x_train.txt` is a channel, whose sibling with a y is another channel.
        if !path.file_name().is_some_and(|name| {
            name.as_encoded_bytes().starts_with(b"X") || name.as_encoded_bytes().starts_with(b"x")
        }) {
            continue;
        }
        let (mut frame, mut splits) = (read_table(path, &[], request)?, Column::new("split", true));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        frame
            .rows
            .iter()
            .for_each(|_| splits.push_text(stem[1..].trim_start_matches(['_', '-']), None, 0));
        frame.columns.push(splits);
        frames.push(frame);
    }
    if !frames.is_empty() {
        return Ok(Some(frames));
    }
    let name = files[0].file_name().unwrap_or_default().to_string_lossy();
    let suffix = name.rfind('_').map_or("", |start| &name[start..]);
    let label_path = root.join("..").join(format!("y{suffix}"));
    if suffix.is_empty()
        || !label_path.is_file()
        || !files.iter().all(|path| path.to_string_lossy().ends_with(suffix))
    {
        return Ok(None);
    }
    let mut frame = sidecars::join_channels(files, suffix, request)?;
    sidecars::attach_labels(&mut frame, &label_path, request)?;
    Ok(Some(vec![frame]))
}

fn open_manifest(tree: &Tree, kind: FileKind, request: Request) -> Result<Option<Manifest>> {
    if !request.needs_labels() && request.options.splits.is_empty() {
        return Ok(None);
    }
    let exported = tree.root.join(edge_impulse::MANIFEST_NAME);
    if exported.is_file() {
        return Manifest::new(edge_impulse::read_manifest(&exported)?, 0, Some(tree)).map(Some);
    }
    let read_manifest = |path: &Path| {
        let frame = delimited::read_verbatim(
            path,
            request.options,
            &delimited::list_header_names(request)?,
        )?;
        let names_file = |column: &Column| {
            (0..frame.rows.len().min(20))
                .any(|row| tree.find_file(&column.get_text(row), kind).is_ok())
        };
        let has_extension = |column: &&Column| {
            !frame.rows.is_empty() && FileKind::of(Path::new(&*column.get_text(0))) == Some(kind)
        };
        let position = |is_match: &dyn Fn(&Column) -> bool| {
            frame.columns.iter().position(is_match).filter(|_| frame.columns.len() > 1)
        };
        // A log's readings can equal the stems of its neighbours, such as 0.csv and 1.csv.
        let column = position(&|column| has_extension(&column) && names_file(column))
            .or_else(|| position(&names_file).filter(|_| kind != FileKind::Log));
        column.map(|column| Manifest::new(frame, column, Some(tree))).transpose()
    };
    if let Some(path) = request.get_label_file() {
        let problem = || {
            error!(
                File(path),
                "its first rows name no file in {}. Give it a column of file names",
                tree.root.display()
            )
        };
        return read_manifest(path)?.ok_or_else(problem).map(Some);
    }

    let tracks = tree
        .list_files(FileKind::Sound)
        .into_iter()
        .filter_map(|recording| Some((find_label_track(&recording)?, recording)));
    let tracks = Vec::from_iter(tracks.filter(|_| kind == FileKind::Sound));
    if !tracks.is_empty() {
        return Manifest::concatenate(
            tracks.iter().map(|(track, recording)| open_label_track(track, recording, request)),
        )
        .map(Some);
    }

    let get_relative = |path: &Path| {
        path.strip_prefix(&tree.root).unwrap_or(path).to_string_lossy().to_lowercase()
    };
    let has_word =
        |path: &Path, words: &[&str]| words.iter().any(|word| get_relative(path).contains(word));
    let tables = tree
        .list_files(FileKind::Log)
        .into_iter()
        .filter(|path| !tree::has_extension(path, &["json", "cbor"]));
    let tables = Vec::from_iter(
        tables.filter(|path| path.components().count() <= tree.root.components().count() + 2),
    );
    let candidates = tables.iter().filter(|path| {
        tables.len() <= MAX_SNIFFED_TABLES
            || has_word(path, &MANIFEST_WORDS)
            || kind != FileKind::Log && path.parent() == Some(&tree.root)
    });
    let mut manifests = Vec::new();
    for path in candidates.take(4 * MAX_SNIFFED_TABLES) {
        match read_manifest(path) {
            Ok(manifest) => manifests.extend(manifest),
            // Any other text in the directory, such as a licence, need not parse.
            Err(error)
                if has_word(path, &MANIFEST_WORDS[..4])
                    || tree::has_extension(path, &["csv", "tsv"]) && kind != FileKind::Log =>
            {
                return Err(error);
            }
            Err(_) => {}
        }
    }
    if manifests
        .iter()
        .filter(|manifest| has_word(&manifest.frame.paths[0], &MANIFEST_WORDS[..2]))
        .count()
        == 1
    {
        manifests.retain(|manifest| has_word(&manifest.frame.paths[0], &MANIFEST_WORDS[..2]));
    }
    if manifests.len() > 1 {
        let paths =
            list_some(&Vec::from_iter(manifests.iter().map(|manifest| &manifest.frame.paths[0])));
        bail!(
            File(&tree.root),
            "its labels could be in any of {paths}. Name the table instead of the directory"
        );
    }
    Ok(manifests.pop())
}

/// Returns the text file that has the recording's name.
pub fn find_label_track(recording: &Path) -> Option<PathBuf> {
    Some(recording.with_extension("txt")).filter(|track| track.is_file())
}

pub fn open_label_track(track: &Path, recording: &Path, request: Request) -> Result<Manifest> {
    let frame = audacity::read(track, recording, request.options)?;
    let paths = vec![Ok(recording.to_owned()); frame.rows.len()];
    Ok(Manifest {
        file_column: frame.columns.len() - 1,
        frame,
        paths,
        kind: FileKind::Sound,
        has_sample_times: false,
    })
}
