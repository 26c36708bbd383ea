//! A copy of the sources in the user's cache, and cargo run on it.

use std::fs::{
    File, {self},
};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use sharpbit_model::{Context, Result, ensure, error};

use super::SOURCES;
use super::toolchain::{Toolchain, get_rustflags, select_toolchain};
use crate::log;

/// Builds share their outputs' names, so only one is open at a time.
pub struct BuildCache {
    directory: PathBuf,
    _lock: File,
}

impl BuildCache {
    pub fn open() -> Result<Self> {
        const REMEDY: &str = "Name a folder in SHARPBIT_CACHE";
        let cache = env::var_os("SHARPBIT_CACHE")
            .map(PathBuf::from)
            .filter(|path| !path.is_empty())
            .or_else(dirs::cache_dir);
        let directory = std::path::absolute(
            cache.ok_or_else(|| error!(External, "there is no directory for caches. {REMEDY}"))?,
        )?
        .join("sharpbit");
        let lock = Self::fill(&directory)
            .with_context(|| format!("cannot write in {}. {REMEDY}", directory.display()))?;
        Ok(Self { directory, _lock: lock })
    }

    fn fill(directory: &Path) -> io::Result<File> {
        fs::create_dir_all(directory)?;
        let lock = File::create(directory.join("lock"))?;
        lock.lock()?;
        let sources = directory.join("sources");
        // Cargo builds again whatever is written again. Another release's files could clash with ours.
        if !SOURCES
            .iter()
            .all(|(path, bytes)| fs::read(sources.join(path)).is_ok_and(|held| held == *bytes))
        {
            fs::create_dir_all(&sources).and_then(|()| fs::remove_dir_all(&sources))?;
            for (path, bytes) in SOURCES {
                let path = sources.join(path);
                fs::create_dir_all(path.parent().expect("it was joined"))?;
                fs::write(path, bytes)?;
            }
        }
        Ok(lock)
    }

    pub fn source(&self, path: &str) -> PathBuf {
        self.directory.join("sources").join(path)
    }

    /// The toolchain is chosen in the sources' directory, where the user's own project pins none.
    pub fn select_toolchain(&self, package: &str, target: &str) -> Result<Toolchain> {
        select_toolchain(target, &self.source(package))
    }

    /// Builds `package` with whatever `adjust` adds, and gives the folder of its outputs.
    pub fn build(
        &self,
        package: &str,
        target: &str,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<PathBuf> {
        let out = self.directory.join("target");
        let mut cargo = self.select_toolchain(package, target)?.create_cargo_command()?;
        cargo
            .args(["build", "--release", "--locked", "--target", target, "--target-dir"])
            .arg(&out);
        // Settings for the host's programs mean nothing here, and the planner's sizes rest on our profile.
        let unwanted = ["CARGO_PROFILE_", "SHARPBIT_"];
        for (name, _) in env::vars_os().filter(|(name, _)| {
            unwanted.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        }) {
            cargo.env_remove(name);
        }
        // This replaces every other source of flags.
        adjust(cargo.env("CARGO_ENCODED_RUSTFLAGS", get_rustflags(target).join("\x1f")));
        if !out.join(target).exists() {
            log!("Building for {target}. This is slow only the first time");
        }
        let output = cargo
            .output()
            .with_context(|| "cannot start cargo. Install Rust from https://rustup.rs")?;
        ensure!(
            output.status.success(),
            External,
            "the code for the device did not build:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(out.join(target).join("release"))
    }
}
