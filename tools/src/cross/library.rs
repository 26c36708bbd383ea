//! `libsharpbit.a`, as one object in which only `sharpbit_*` is global.
//!
//! Rust's static library also has `memset`, `__aeabi_*` and hundreds more, which would take the place of the
//! C library's or clash with libgcc's. A partial link binds our code to our own copies, which then become local.

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use object::build::elf::Builder;
use object::elf::STB_LOCAL;
use object::read::archive::ArchiveFile;
use sharpbit_model::{BoxedError, Context, Error, Result, ensure};

use super::Part;
use super::build_cache::BuildCache;
use crate::cpu::Abi;

const PREFIX: &str = "sharpbit_";

impl Part for Abi {
    fn file_name(&self) -> String {
        format!(
            "libsharpbit-{}{}.a",
            self.target(),
            self.cpu.feature().map_or_default(|feature| format!("-{feature}"))
        )
    }

    fn build(&self) -> Result<Vec<u8>> {
        let build_cache = BuildCache::open()?;
        let out = build_cache.build("c", self.target(), |cargo| {
            cargo.args(
                self.cpu.feature().map(|feature| format!("--features=sharpbit-runtime/{feature}")),
            );
        })?;
        let object =
            link(&build_cache, self.target(), &out.join("libsharpbit.a")).map_err(Error::wrap)?;
        let member = NewArchiveMember::new(
            localised(&object).map_err(Error::wrap)?,
            &DEFAULT_OBJECT_READER,
            "sharpbit.o".to_owned(),
        );
        let mut archive = Cursor::new(Vec::new());
        write_archive_to_stream(&mut archive, &[member], ArchiveKind::Gnu, false, None)?;
        Ok(archive.into_inner())
    }
}

/// What our functions need, each still in a section of its own so that the user's linker can drop it.
fn link(build_cache: &BuildCache, target: &str, archive: &Path) -> Result<Vec<u8>, BoxedError> {
    let (bytes, object) = (fs::read(archive)?, archive.with_extension("o"));
    let mut linker = Command::new(build_cache.select_toolchain("c", target)?.get_linker_path()?);
    linker.args([
        "-flavor",
        "gnu",
        "--relocatable",
        "--gc-sections",
        "--unique",
        "--force-group-allocation",
    ]);
    for symbol in ArchiveFile::parse(&*bytes)?.symbols()?.into_iter().flatten() {
        let name = str::from_utf8(symbol?.name())?;
        linker.args(name.starts_with(PREFIX).then(|| format!("--undefined={name}")));
    }
    linker.arg("-T").arg(build_cache.source("c/partial.ld")).arg(archive).arg("-o").arg(&object);
    let linked = linker.output().with_context(
        || "cannot start Rust's linker, rust-lld. Install Rust from https://rustup.rs",
    )?;
    ensure!(
        linked.status.success(),
        External,
        "the C library did not link:\n{}",
        String::from_utf8_lossy(&linked.stderr)
    );
    Ok(fs::read(object)?)
}

fn localised(object: &[u8]) -> object::build::Result<Vec<u8>> {
    let (mut elf, mut bytes) = (Builder::read(object)?, Vec::new());
    for symbol in
        elf.symbols.iter_mut().filter(|symbol| !symbol.name.starts_with(PREFIX.as_bytes()))
    {
        symbol.set_st_info(STB_LOCAL, symbol.st_type());
    }
    elf.write(&mut bytes)?;
    Ok(bytes)
}
