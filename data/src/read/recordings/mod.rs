//! The recordings that a manifest names, as [`sound`] or as [`logs`], cut into [`windows`].

mod logs;
mod losses;
mod sound;
mod windows;

use rayon::prelude::*;
use sharpbit_model::columns::Recorded;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Error, Result, bail};
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::reference::layers::Shape;

use super::directory::FileKind;
use super::manifest::{Entry, Manifest};
use super::request::{LabelKind, Request};
use crate::Dataset;

const MAX_CHANNELS: usize = 64;

/// Recordings as the device takes them.
struct Samples {
    /// Of one sample.
    layout: Layout,
    recorded: Recorded,
    /// By file, the bytes of each segment. Blank lines and gaps in a clock divide a log into several.
    files: Vec<Vec<Vec<u8>>>,
    /// Blank lines divided a log, as they do the captures of a gesture.
    has_captures: bool,
}

/// The different files of a manifest.
struct Files<'a> {
    manifest: &'a Manifest,
    entries: &'a [Entry],
    /// The index of each file's first entry.
    first_entries: Vec<usize>,
}

impl Files<'_> {
    /// Maps the files in parallel. The error is that of the first entry that has one.
    fn map_parallel<T: Send>(
        &self,
        function: impl Fn(usize, &Entry) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results: Vec<_> = self
            .first_entries
            .par_iter()
            .map(|&index| (index, function(index, &self.entries[index])))
            .collect();
        results
            .into_iter()
            .map(|(index, result)| result.map_err(|error| self.manifest.add_location(index, error)))
            .collect()
    }
}

pub fn assemble(mut manifest: Manifest, request: Request) -> Result<Dataset> {
    if request.options.label_kind == Some(LabelKind::Grades) {
        bail!(Options, [Task], "recordings cannot be ranked. Choose another task");
    } else if request.expected.is_some_and(|model| model.columns.recorded.is_none()) {
        return Err(manifest.frame.create_error("it has recordings, and the model takes something else. Name data like its training data"));
    }
    let (mut set, entries) = manifest.list_entries(request)?;
    let mut first_entries = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        first_entries.extend((entry.file_index == first_entries.len()).then_some(index));
    }
    let files = Files { manifest: &manifest, entries: &entries, first_entries };
    let is_sound = request
        .expected
        .map_or(manifest.kind == FileKind::Sound, |model| model.columns.features.is_empty());
    files.map_parallel(|_, entry| {
        let problem = || {
            format!(
                "a model takes one kind of file, and this one takes {}. Convert it",
                if is_sound { "WAV" } else { "logs such as CSV" }
            )
        };
        ((FileKind::of(&entry.path) == Some(FileKind::Sound)) == is_sound)
            .ok_or_else(|| Error::file(&entry.path, problem()))
    })?;
    let samples = if is_sound {
        sound::read_files(&files, request, &mut set)?
    } else {
        logs::read_files(&files, request, &mut set)?
    };
    windows::cut_windows(set, &manifest, &entries, samples, request)
}

fn create_sample_layout(reading: ReadingType, channel_count: usize) -> Result<Layout> {
    if channel_count > MAX_CHANNELS {
        bail!(
            Options,
            [Ignore],
            "the recordings have {channel_count} channels, and the limit is {MAX_CHANNELS}. Give each a row for a sample and a column for a channel, or ignore some"
        );
    }
    Ok(Layout { reading, shape: Shape::flat(channel_count) })
}
