//! The choice of the Rust toolchain that builds for a device.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use sharpbit_model::{Context, Error, Result, bail, ensure};

/// The name under which `scripts/targets.sh` installs a second toolchain, where rustup cannot add a target.
const DEVICE_TOOLCHAIN: &str = "sharpbit-device";

/// A toolchain that has `core` for one target.
pub struct Toolchain {
    /// `None` for the default toolchain, whose programs are on `PATH`.
    directory: Option<PathBuf>,
    working_directory: PathBuf,
}

/// Returns the default toolchain of `working_directory` if it has `target`, and otherwise the device toolchain.
pub fn select_toolchain(target: &str, working_directory: &Path) -> Result<Toolchain> {
    let rustup_home = env::var_os("RUSTUP_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".rustup")));
    let device_directory = rustup_home.map(|home| home.join("toolchains").join(DEVICE_TOOLCHAIN));
    let mut is_rust_installed = false;
    for directory in [None].into_iter().chain(device_directory.map(Some)) {
        let toolchain = Toolchain { directory, working_directory: working_directory.to_owned() };
        let arguments = ["--target".to_owned(), target.to_owned()];
        let Ok(library_directory) =
            toolchain.get_library_directory(arguments.into_iter().chain(get_rustflags(target)))
        else {
            continue;
        };
        if library_directory.is_dir() {
            return Ok(toolchain);
        }
        is_rust_installed = true;
    }
    if is_rust_installed {
        bail!(
            External,
            "Rust has no {target} target. Run `rustup target add {target}`. If rustup cannot download it, run `scripts/targets.sh` in sharpbit's sources"
        );
    }
    bail!(
        External,
        "cannot start rustc for the target {target}. Install Rust from https://rustup.rs and run `rustup target add {target}`"
    )
}

/// Returns the environment's compiler flags for `target`. They may name the system root that has its `core`.
pub(super) fn get_rustflags(target: &str) -> Vec<String> {
    let name = format!("CARGO_TARGET_{}_RUSTFLAGS", target.to_uppercase().replace(['-', '.'], "_"));
    env::var(name).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

impl Toolchain {
    /// Returns a command for `cargo`, whose subcommands and compiler are also this toolchain's.
    pub fn create_cargo_command(&self) -> Result<Command> {
        let mut cargo = Command::new(self.get_program_path("cargo"));
        cargo.current_dir(&self.working_directory);
        if let Some(directory) = &self.directory {
            let search_path = env::var_os("PATH").unwrap_or_default();
            let search_path =
                [directory.join("bin")].into_iter().chain(env::split_paths(&search_path));
            cargo
                .env("PATH", env::join_paths(search_path).map_err(Error::wrap)?)
                .env("RUSTUP_TOOLCHAIN", directory)
                .env("RUSTC", self.get_program_path("rustc"));
        }
        Ok(cargo)
    }

    /// Returns the path of `rust-lld`.
    pub(super) fn get_linker_path(&self) -> Result<PathBuf> {
        let host_directory = self.get_library_directory([])?.with_file_name("bin");
        Ok(host_directory.join("rust-lld").with_extension(env::consts::EXE_EXTENSION))
    }

    fn get_program_path(&self, name: &str) -> PathBuf {
        match &self.directory {
            Some(directory) => directory.join("bin").join(name),
            None if name == "rustc"
                && let Some(path) = env::var_os("RUSTC") =>
            {
                path.into()
            }
            None => name.into(),
        }
    }

    /// Returns the directory in which `rustc`, given `arguments`, looks for `core`. It need not exist.
    fn get_library_directory(
        &self,
        arguments: impl IntoIterator<Item = String>,
    ) -> Result<PathBuf> {
        let output = Command::new(self.get_program_path("rustc"))
            .args(["--print", "target-libdir"])
            .args(arguments)
            .current_dir(&self.working_directory)
            .output()
            .with_context(|| "cannot start rustc")?;
        ensure!(output.status.success(), External, "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout).map_err(Error::wrap)?.trim_end().into())
    }
}
