//! Temporary files and directories, which are removed after an interrupt too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, process};

use tempfile::TempDir;

static REGISTRY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// `value` removes its path when it is dropped.
pub struct Temporary<T> {
    pub(super) value: T,
    pub(super) registration: Registration,
}

pub type TemporaryDirectory = Temporary<TempDir>;

pub(super) struct Registration(PathBuf);

impl<T: AsRef<Path>> Temporary<T> {
    pub(super) fn create(create_value: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let mut registry = lock_registry();
        let value = create_value()?;
        registry.insert(value.as_ref().to_owned());
        Ok(Self { registration: Registration(value.as_ref().to_owned()), value })
    }

    pub fn path(&self) -> &Path {
        self.value.as_ref()
    }
}

impl TemporaryDirectory {
    pub fn new() -> io::Result<Self> {
        Self::create(TempDir::new)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock_registry().remove(&self.0);
    }
}

pub(super) fn lock_registry() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a signal handler's thread. It holds the lock until the exit, so no other thread creates another.
pub fn remove_temporaries_and_exit(exit_code: i32) -> ! {
    let registry = lock_registry();
    for path in registry.iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    process::exit(exit_code)
}
