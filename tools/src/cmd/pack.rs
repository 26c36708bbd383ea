//! `sharpbit pack`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use sharpbit_compiler::pack::{Image, pack};
use sharpbit_model::Model;
use sharpbit_model::atomic::OutputKind;
use sharpbit_model::target::Core;
use sharpbit_runtime::image::FORMAT;

use super::{Outcome, Target, check_output};

const IMAGE_FILE: OutputKind =
    OutputKind { description: "a device image", matches: |bytes| bytes.starts_with(&FORMAT.magic) };

#[derive(clap::Args)]
pub struct Args {
    /// A .sbit file
    model: PathBuf,
    #[arg(short, long, value_name = "IMAGE.bin")]
    output: PathBuf,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<Outcome> {
    check_output(&args.output, IMAGE_FILE, [args.model.as_path()])?;
    let core = args.target.core();
    let image = pack(&Model::read(&args.model)?, core, args.target.budget())?;
    IMAGE_FILE.write(&args.output, image.bytes())?;
    let json = json!({
        "core": core.to_string(),
        "image_bytes": image.bytes().len(),
        "arena_bytes": image.summary.arena_bytes,
        "ram_bytes": image.ram_bytes(),
        "flash_bytes": image.flash_bytes(),
    });
    Outcome::new(
        format!(
            "Wrote {}, {} bytes. {}",
            args.output.display(),
            image.bytes().len(),
            sizes(&image, core)
        ),
        json,
    )
}

pub(super) fn sizes(image: &Image, core: Core) -> String {
    format!(
        "On {core} the arena is {} bytes.\nWith the input, stack and runtime code, it takes at most {} bytes of RAM and {} of flash.",
        image.summary.arena_bytes,
        image.ram_bytes(),
        image.flash_bytes()
    )
}
