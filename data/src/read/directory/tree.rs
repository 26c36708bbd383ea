//! The files in and below a directory, and finding one by the name that a manifest gives.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sharpbit_model::{Result, bail, error};
use walkdir::WalkDir;

use crate::read::frame::cell::normalize;
use crate::read::limits::MAX_FILES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Sound,
    Image,
    /// Text, JSON or CBOR with a row for each sample.
    Log,
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let name = path.as_os_str().to_string_lossy().to_lowercase();
    name.trim_suffix(".gz")
        .rsplit_once('.')
        .is_some_and(|(_, extension)| extensions.contains(&extension))
}

impl FileKind {
    pub fn of(path: &Path) -> Option<Self> {
        let stem = path.file_stem()?.to_string_lossy().to_lowercase();
        if has_extension(path, &["wav", "wave"]) {
            Some(Self::Sound)
        } else if has_extension(
            path,
            &[
                "png", "jpg", "jpeg", "bmp", "gif", "tif", "tiff", "webp", "pgm", "ppm", "pbm",
                "pnm",
            ],
        ) {
            Some(Self::Image)
        } else {
            let is_prose =
                ["readme", "license", "licence", "notes", "requirements"].contains(&stem.as_str());
            (!is_prose && has_extension(path, &["csv", "tsv", "txt", "log", "json", "cbor"]))
                .then_some(Self::Log)
        }
    }
}

pub struct Tree {
    pub root: PathBuf,
    /// In the order of their paths. Hidden files and directories are no data.
    pub files: Vec<PathBuf>,
    kinds: Vec<Option<FileKind>>,
    /// The indices of the files with each name, with and without its extension.
    by_name: OnceCell<HashMap<String, Vec<usize>>>,
}

/// Returns a path as text, without what differs between operating systems.
fn normalize_path(path: &str) -> String {
    normalize(path).to_lowercase().replace('\\', "/").trim_start_matches("./").to_owned()
}

fn get_last_component(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Tree {
    pub fn walk(root: &Path) -> Result<Self> {
        let entries =
            WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(
                |entry| {
                    entry.depth() == 0
                        || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                            || entry.file_name() == "__MACOSX")
                },
            );
        let mut files = Vec::new();
        for (count, entry) in entries.enumerate() {
            let entry = entry
                .map_err(|error| error!(File(root), "{error}. Repair or remove that entry"))?;
            if count == MAX_FILES {
                bail!(
                    File(root),
                    "it has over {MAX_FILES} entries, which is the limit. Name a smaller directory"
                );
            }
            files.extend(entry.file_type().is_file().then(|| entry.into_path()));
        }
        let kinds = files.iter().map(|path| FileKind::of(path)).collect();
        Ok(Self { root: root.to_owned(), files, kinds, by_name: OnceCell::new() })
    }

    pub fn list_files(&self, kind: FileKind) -> Vec<PathBuf> {
        self.files
            .iter()
            .zip(&self.kinds)
            .filter(|file| *file.1 == Some(kind))
            .map(|file| file.0.clone())
            .collect()
    }

    /// Returns the file whose path ends with `name`, with or without its extension, or else all that do.
    pub fn find_file(
        &self,
        name: &str,
        kind: FileKind,
    ) -> std::result::Result<PathBuf, Vec<&PathBuf>> {
        let list_keys = |path: &Path| {
            let key = normalize_path(&path.to_string_lossy());
            [key[..key.rfind('.').unwrap_or(key.len())].to_owned(), key]
        };
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<usize>>::new();
            for (index, path) in
                self.files.iter().enumerate().filter(|(index, _)| self.kinds[*index].is_some())
            {
                for key in list_keys(path) {
                    // With its directory too, since every class may have a file of one name.
                    let name = get_last_component(&key);
                    let directory = get_last_component(key.trim_suffix(name).trim_suffix('/'));
                    [name.to_owned(), format!("{directory}/{name}")]
                        .into_iter()
                        .for_each(|key| by_name.entry(key).or_default().push(index));
                }
            }
            by_name
        });
        let name = normalize_path(name);
        let last_two =
            name.rmatch_indices('/').nth(1).map_or(&name[..], |(slash, _)| &name[slash + 1..]);
        let is_match = |index: &&usize| {
            self.kinds[**index] == Some(kind)
                && list_keys(&self.files[**index]).iter().any(|key| {
                    key.strip_suffix(&name)
                        .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
                })
        };
        match Vec::from_iter(
            by_name
                .get(last_two)
                .into_iter()
                .flatten()
                .filter(is_match)
                .take(2)
                .map(|&index| &self.files[index]),
        ) {
            matches if matches.len() == 1 => Ok(matches[0].clone()),
            matches => Err(matches),
        }
    }
}
