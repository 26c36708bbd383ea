//! The options that say which device answers.

use std::path::PathBuf;

use anyhow::{Result, bail};
use sharpbit::audit::AuditTarget;
use sharpbit::board::Board;
use sharpbit::link::serial::{self};

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct TargetArgs {
    /// The serial port of a flashed device
    #[arg(long, num_args = 0..=1, default_missing_value = "")]
    port: Option<String>,
    /// Run this board's firmware in QEMU
    #[arg(long, value_enum, value_name = "BOARD")]
    emulate: Option<Board>,
    /// Run the device's code in this process
    #[arg(long)]
    host: bool,
    /// Audit a table of true and predicted labels, with no model or device
    #[arg(long, value_name = "FILE.csv", conflicts_with_all = ["model", "against", "log", "firmware"])]
    predictions: Option<PathBuf>,
}

impl TargetArgs {
    /// `firmware` is what the emulator runs instead of the example.
    pub fn subject(&self, firmware: Option<PathBuf>) -> Result<AuditTarget> {
        Ok(match (self, firmware) {
            (&Self { emulate: Some(board), .. }, Some(file)) => {
                AuditTarget::Firmware { board, file }
            }
            (_, Some(_)) => {
                bail!("--firmware runs in the emulator. Name its board with --emulate BOARD")
            }
            (Self { port: Some(port), .. }, _) if !port.is_empty() => {
                AuditTarget::Serial(port.clone())
            }
            (Self { emulate: Some(board), .. }, _) => AuditTarget::Emulator(*board),
            (Self { host: true, .. }, _) => AuditTarget::Simulated,
            (Self { predictions: Some(file), .. }, _) => AuditTarget::Predictions(file.clone()),
            _ => bail!(
                "say what to audit, with --port PORT, --emulate BOARD, --host or --predictions FILE. {}",
                serial::ports()
            ),
        })
    }
}
