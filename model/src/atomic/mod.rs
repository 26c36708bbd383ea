//! Files that are either written whole or left as they were. An output replaces only a file of its own kind.

pub mod temporary;

use std::fs::{
    File, {self},
};
use std::io::{
    Read, Seek, SeekFrom, Write, {self},
};
use std::iter::successors;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use temporary::Temporary;

use crate::error::{Context, Result};
use crate::{bail, error};

/// Linux's limit.
const MAX_SYMLINK_COUNT: usize = 40;
/// How many bytes at each end of a file identify its kind.
const EXCERPT_LEN: u64 = 512;

/// A kind of file that is written. Each is declared beside its writer.
#[derive(Clone, Copy)]
pub struct OutputKind {
    /// With an article, as in "a sharpbit model".
    pub description: &'static str,
    /// Takes a file's first bytes followed by its last.
    pub matches: fn(&[u8]) -> bool,
}

impl OutputKind {
    /// Fails now if [`Self::write`] would, so that a long job does not end with nowhere to put its result.
    pub fn check_writable(self, path: &Path) -> Result<()> {
        self.create_draft(path, |_| Ok(())).map(drop)
    }

    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.create_draft(path, |file| file.write_all(bytes))?.commit()
    }

    /// Calls `fill` on a temporary file, which has the permissions of any file that it is to replace.
    pub fn create_draft(
        self,
        path: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<Draft> {
        let permissions = self.check_replaceable(path)?;
        let target = resolve_symlinks(path);
        let directory = get_directory(&target);
        // Opening it ourselves gives the usual permissions, where a temporary file would be private.
        let create_file =
            || tempfile::Builder::new().make_in(directory, |draft| File::create_new(draft));
        let mut temporary = Temporary::create(create_file).map_err(|error| {
            error!(
                File(path),
                "cannot write in {}: {}. Check that directory",
                directory.display(),
                error.kind()
            )
        })?;
        let file = temporary.value.as_file_mut();
        permissions
            .map_or(Ok(()), |permissions| file.set_permissions(permissions))
            .in_file(path)?;
        fill(file).and_then(|()| file.sync_all()).in_file(path)?;
        Ok(Draft { temporary, target })
    }

    /// Returns the permissions of the file at `path`, if there is one.
    fn check_replaceable(self, path: &Path) -> Result<Option<fs::Permissions>> {
        let metadata = match fs::metadata(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            other => other.in_file(path)?,
        };
        if !metadata.is_file() {
            bail!(File(path), "it is not an ordinary file. Name a file to write");
        }
        let excerpt = read_excerpt(path, metadata.len()).in_file(path)?;
        if !excerpt.is_empty() && !(self.matches)(&excerpt) {
            bail!(
                File(path),
                "it exists and is not {}, so it is not replaced. Name another output, or move it away",
                self.description
            );
        }
        Ok(Some(metadata.permissions()))
    }
}

/// A whole file that has not yet replaced the one at its path.
pub struct Draft {
    temporary: Temporary<NamedTempFile>,
    target: PathBuf,
}

impl Draft {
    pub fn commit(self) -> Result<()> {
        Self::commit_all([self])
    }

    /// An interrupt waits until every draft has replaced its target.
    pub fn commit_all(drafts: impl IntoIterator<Item = Self>) -> Result<()> {
        let (files, _registrations): (Vec<_>, Vec<_>) = drafts
            .into_iter()
            .map(|Self { temporary, target }| ((temporary.value, target), temporary.registration))
            .unzip();
        let _guard = temporary::lock_registry();
        files
            .into_iter()
            .try_for_each(|(file, target)| file.persist(&target).map(drop).in_file(&target))
    }
}

pub fn get_directory(file: &Path) -> &Path {
    file.parent().filter(|directory| !directory.is_empty()).unwrap_or(Path::new("."))
}

/// Returns the file that writing to `path` reaches. It need not exist.
fn resolve_symlinks(path: &Path) -> PathBuf {
    let follow_link = |link: &PathBuf| Some(get_directory(link).join(link.read_link().ok()?));
    successors(Some(path.to_owned()), follow_link)
        .take(MAX_SYMLINK_COUNT)
        .last()
        .unwrap_or_default()
}

fn read_excerpt(path: &Path, file_len: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut excerpt) = (File::open(path)?, Vec::new());
    let head_len = (&file).take(EXCERPT_LEN).read_to_end(&mut excerpt)? as u64;
    file.seek(SeekFrom::Start(file_len.saturating_sub(EXCERPT_LEN).max(head_len)))?;
    file.take(EXCERPT_LEN).read_to_end(&mut excerpt)?;
    Ok(excerpt)
}
