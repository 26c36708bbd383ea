//! Writing a bundle into a folder, without the loss of anything that a user put there.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Component, Path};

use sharpbit_model::atomic::{Draft, OutputKind};
use sharpbit_model::{Error, Result, ensure, error};
use xxhash_rust::xxh3::xxh3_64;

use crate::output::create_directory;

/// Has the hash of each file as it was written, which tells ours from the user's.
const MANIFEST: &str = "sharpbit-export.json";

/// The hashes have shown by then that an export wrote the file.
const VERIFIED_FILE: OutputKind = OutputKind { description: "an exported file", matches: |_| true };

/// By path within the folder.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Git may have changed the line ends.
fn hash(bytes: &[u8]) -> String {
    format!(
        "{:016x}",
        xxh3_64(&Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != b'\r')))
    )
}

/// Returns each file's hash. Without a manifest there are none.
fn read_manifest(path: &Path) -> Result<BTreeMap<String, String>> {
    let Ok(bytes) = fs::read(path) else { return Ok(BTreeMap::new()) };
    let is_hash =
        |text: &String| text.len() == hash(&[]).len() && u64::from_str_radix(text, 16).is_ok();
    serde_json::from_slice::<BTreeMap<String, String>>(&bytes).ok().filter(|hashes| hashes.values().all(is_hash)).ok_or_else(|| error!(File(path), "it is not an export's list of files, so it is not replaced. Move it away, or export to another directory"))
}

/// Replaces an earlier export. No file changes until all are on disk.
pub fn write(folder: &Path, mut files: Files) -> Result<()> {
    let before = read_manifest(&folder.join(MANIFEST))?;
    let after = BTreeMap::from_iter(files.iter().map(|(name, bytes)| (name.clone(), hash(bytes))));
    let held = |name: &String| fs::read(folder.join(name)).ok().map(|bytes| hash(&bytes));
    for (name, new) in &after {
        ensure!(
            held(name).is_none_or(|held| held == *new || Some(&held) == before.get(name)),
            File(&folder.join(name)),
            "it is not as an export left it, and this one would replace it. Move it away, or export to another folder"
        );
    }
    let within =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let stale = Vec::from_iter(before.iter().filter(|&(name, old)| {
        !after.contains_key(name) && within(name) && held(name).as_ref() == Some(old)
    }));

    files.insert(
        MANIFEST.to_owned(),
        (serde_json::to_string_pretty(&after).map_err(Error::wrap)? + "\n").into_bytes(),
    );
    // What has not changed keeps its time, so that nothing is built again for it.
    let changed = Vec::from_iter(
        files
            .into_iter()
            .map(|(name, bytes)| (folder.join(name), bytes))
            .filter(|(path, bytes)| !fs::read(path).is_ok_and(|held| held == *bytes)),
    );
    let mut drafts = Vec::new();
    for (path, bytes) in &changed {
        create_directory(path.parent().expect("it was joined"))?;
        drafts.push(VERIFIED_FILE.create_draft(path, |file| file.write_all(bytes))?);
    }
    Draft::commit_all(drafts)?;
    Ok(stale.into_iter().try_for_each(|(name, _)| fs::remove_file(folder.join(name)))?)
}
