//! `sharpbit flash`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use sharpbit::board::Board;
use sharpbit::flash::Contents;
use sharpbit::flash::probe::Probe;
use sharpbit::link::serial::{DEFAULT_BAUD, Serial};
use sharpbit::link::upload::Uploader;
use sharpbit::log;
use sharpbit_compiler::pack::{Image, pack, pack_into};
use sharpbit_model::Model;
use sharpbit_model::atomic::OutputKind;
use sharpbit_model::integer::hex;

use super::{Outcome, check_output, progress_bar};

/// An Intel HEX file that starts with an extended address, or a UF2 file.
const FIRMWARE_FILE: OutputKind = OutputKind {
    description: "firmware in HEX or UF2",
    matches: |bytes| bytes.starts_with(b":02000004") || bytes.starts_with(b"UF2\n"),
};

#[derive(clap::Args)]
pub struct Args {
    /// A .sbit file
    model: PathBuf,
    /// Program this board with the example firmware and the model
    #[arg(long, value_enum, required_unless_present = "port")]
    board: Option<Board>,
    /// Write a .hex or .uf2 file instead of using a probe
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Let that firmware take new models from anyone on its serial port
    #[arg(long)]
    allow_upload: bool,
    /// Which of several debug probes, as `probe-rs list` shows it
    #[arg(long, value_name = "VID:PID[:SERIAL]", conflicts_with = "output")]
    probe: Option<String>,
    /// Send only the model, to running firmware that allows it. The device says what fits
    #[arg(long, conflicts_with_all = ["output", "allow_upload", "probe"])]
    port: Option<String>,
    #[arg(long, default_value_t = DEFAULT_BAUD)]
    baud: u32,
}

pub fn run(args: Args) -> Result<Outcome> {
    let model = Model::read(&args.model)?;
    let (image, text, running) = match (&args.port, args.board) {
        (Some(port), _) => upload(&model, port, args.baud)?,
        (None, board) => program(&model, board.expect("clap asks for one"), &args)?,
    };
    let json = json!({ "model": hex(&image.summary.hash), "image_bytes": image.bytes().len(), "running": running });
    Outcome::new(text, json)
}

/// The image, what happened to it, and whether a device was seen to run it.
type Done = (Image, String, bool);

fn upload(model: &Model, port: &str, baud: u32) -> Result<Done> {
    let mut device =
        Uploader::connect(Box::new(Serial::open(port, baud)?)).map_err(sharpbit::Error::from)?;
    let (flash, buffer) = (device.room.flash_bytes as usize, device.room.buffer_bytes as usize);
    let image =
        pack_into(model, device.core(), flash, buffer).context("the device keeps its model")?;
    let bar = progress_bar(image.bytes().len() as u64).with_message("Sending");
    let running = device.send(&image, model.interface(), |bytes| bar.inc(bytes as u64));
    bar.finish_and_clear();
    let running = running.map_err(sharpbit::Error::from)?;
    let state =
        if running { "now runs it" } else { "has stored it, and will run it when it starts again" };
    let text = format!("Sent {} bytes. The device on {port} {state}.", image.bytes().len());
    Ok((image, text, running))
}

fn program(model: &Model, board: Board, args: &Args) -> Result<Done> {
    let spec = board.spec();
    let image = match args.allow_upload {
        true => pack_into(model, board.core(), board.upload_bytes(), spec.buffer_bytes)?,
        false => pack(model, board.core(), board.budget())?,
    };
    let contents = || Contents::new(board, image.bytes(), args.allow_upload);
    let text = if let Some(path) = &args.output {
        check_output(path, FIRMWARE_FILE, [args.model.as_path()])?;
        let bytes = match (extension(path).as_str(), spec.uf2_family) {
            ("hex", _) => contents()?.hex().into_bytes(),
            ("uf2", Some(family)) => contents()?.uf2(family),
            (_, Some(_)) => bail!("{}: end its name in .uf2 or .hex", path.display()),
            _ => bail!("{}: the {board} takes a HEX file. End its name in .hex", path.display()),
        };
        FIRMWARE_FILE.write(path, &bytes)?;
        format!(
            "Wrote {}: the {board} firmware, with an image of {} bytes.",
            path.display(),
            image.bytes().len()
        )
    } else {
        let probe = Probe::new(board, args.probe.clone())?;
        let contents = contents()?;
        log!("Programming the {board}");
        probe.program(&contents)?;
        format!("Programmed the {board}. Test it with `sharpbit audit` and its --port.")
    };
    Ok((image, text, false))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
