//! Programming a chip through the `probe-rs` command.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use sharpbit_model::atomic::temporary::TemporaryDirectory;
use sharpbit_model::{Result, bail, ensure, error};

use super::Contents;
use crate::board::Board;

pub struct Probe {
    chip: &'static str,
    selector: Option<String>,
    /// What to write with no probe.
    file_name: String,
}

impl Probe {
    /// Fails now if `probe-rs` is not installed. `selector` is as its `--probe` takes it.
    pub fn new(board: Board, selector: Option<String>) -> Result<Self> {
        let spec = board.spec();
        let file_name = format!("firmware.{}", spec.uf2_family.map_or("hex", |_| "uf2"));
        let chip = spec.chip.ok_or_else(|| {
            error!(
                Options,
                [Emulate = board, Output = file_name],
                "the {board} firmware is for the emulator. Audit it there, or write a file"
            )
        })?;
        let is_installed = Command::new("probe-rs").arg("--version").output().is_ok();
        ensure!(
            is_installed,
            External,
            [Output = file_name],
            "cannot start probe-rs. Install it with `cargo install probe-rs-tools --locked`, or write a file"
        );
        Ok(Self { chip, selector, file_name })
    }

    /// Writes the flash, reads it back, and starts the firmware.
    pub fn program(&self, contents: &Contents) -> Result<()> {
        let directory = TemporaryDirectory::new()?;
        let file = directory.path().join("firmware.hex");
        fs::write(&file, contents.hex())?;
        self.run(
            "download",
            &["--binary-format=hex".as_ref(), "--verify".as_ref(), file.as_ref()],
        )?;
        self.run("reset", &[])
    }

    fn run(&self, action: &str, more: &[&OsStr]) -> Result<()> {
        let output = Command::new("probe-rs")
            .args([action, "--non-interactive", "--chip", self.chip])
            .args(self.selector.iter().map(|selector| format!("--probe={selector}")))
            .args(more)
            .output()?;
        let error_text = String::from_utf8_lossy(&output.stderr);
        if error_text.contains("No connected probes") {
            bail!(
                Device,
                [Output = self.file_name],
                "no debug probe is connected. Plug one in and check that `probe-rs list` shows it, or write a file"
            );
        } else if !output.status.success() {
            bail!(
                External,
                [Probe],
                "probe-rs failed. If `probe-rs list` shows several probes, choose one. It said:\n{}",
                error_text.trim_end()
            );
        }
        Ok(())
    }
}
