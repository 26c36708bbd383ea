//! `sharpbit export`

use std::path::PathBuf;

use anyhow::Result;
use sharpbit::cpu::FloatAbi;
use sharpbit::export::{Bundle, ExportOptions, Language, export_models};

use super::{Outcome, Target};

#[derive(clap::Args)]
pub struct Args {
    /// .sbit files, whose names become the names in the code. With none, only the library is written
    models: Vec<PathBuf>,
    /// The folder to write. An earlier export in it is replaced
    #[arg(short, long, visible_alias = "out", value_name = "DIR")]
    output: PathBuf,
    /// A static library with headers, or a crate
    #[arg(long, value_enum, ignore_case = true, default_value_t = Language::C)]
    lang: Language,
    #[command(flatten)]
    target: Target,
    /// For C, as your -mfloat-abi: soft, softfp or hard [default: hard, but soft on m0 and rv32]
    #[arg(long, value_enum, hide_possible_values = true)]
    float_abi: Option<FloatAbi>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let options = ExportOptions {
        language: args.lang,
        cpu: args.target.cpu(),
        board: args.target.board,
        budget: args.target.budget(),
        float_abi: args.float_abi,
    };
    let (export, directory) =
        (export_models(&args.models, &options, &args.output)?, args.output.display());
    let mut lines = Vec::from_iter(export.models.iter().map(|sizes| {
        format!(
            "{} takes at most {} bytes of RAM and {} of flash.",
            sizes.name, sizes.ram_bytes, sizes.flash_bytes
        )
    }));
    match &export.bundle {
        Bundle::C { abi, example_board } => {
            lines.push(format!("Wrote {directory}, for {}. Add it to a CMake project with add_subdirectory, and link `sharpbit`.", abi.gcc_flags()));
            let example = args.output.join("example");
            lines.extend(example_board.map(|board| {
                format!("`make` in {} builds firmware for the {board} that answers an audit.", example.display())
            }));
        }
        Bundle::Rust { crate_name } => lines.push(format!("Wrote the crate `{crate_name}` in {directory}, for {}. Add it to your firmware with `cargo add --path`.", export.core)),
    }
    Outcome::new(lines.join("\n"), export)
}
