//! Code for a device: from the `prebuilt` folder of a release archive, or built by cargo from the sources that
//! this program carries.

mod build_cache;
pub mod firmware;
pub mod library;
pub mod toolchain;

use std::path::PathBuf;
use std::{env, fs};

use sharpbit_model::Result;
use xxhash_rust::xxh3::Xxh3;

/// Each file by its path in a checkout.
const SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

pub(crate) fn source(path: &str) -> Option<&'static [u8]> {
    SOURCES.iter().find(|file| file.0 == path).map(|file| file.1)
}

/// The files whose paths start so, by the rest of their paths.
pub(crate) fn sources_in(directory: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    SOURCES.iter().filter_map(move |&(path, bytes)| Some((path.strip_prefix(directory)?, bytes)))
}

/// Tells these sources from those of any other build.
fn fingerprint() -> String {
    let mut hash = Xxh3::new();
    SOURCES
        .iter()
        .flat_map(|&(path, bytes)| [path.as_bytes(), bytes])
        .for_each(|bytes| hash.update(bytes));
    format!("{:016x}", hash.digest())
}

/// A file that needs no model, so that a release can bring it.
pub trait Part {
    fn file_name(&self) -> String;

    fn build(&self) -> Result<Vec<u8>>;

    /// Where a release archive has it, from the folder of the program.
    fn prebuilt_path(&self) -> PathBuf {
        ["prebuilt", &fingerprint(), &self.file_name()].iter().collect()
    }

    fn get(&self) -> Result<Vec<u8>> {
        let program = env::current_exe().and_then(fs::canonicalize);
        program
            .and_then(|program| fs::read(program.with_file_name(self.prebuilt_path())))
            .or_else(|_| self.build())
    }
}
