//! `sharpbit prebuild`

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;
use sharpbit::board::Board;
use sharpbit::cpu::Abi;
use sharpbit::cross::Part;
use sharpbit::cross::firmware::Firmware;
use sharpbit::output::create_directory;
use sharpbit_model::atomic::OutputKind;

use super::Outcome;

const PREBUILT_FILE: OutputKind = OutputKind {
    description: "a static library or an ELF program",
    matches: |bytes| {
        bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::elf::ELFMAG)
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds a copy of this program
    folder: PathBuf,
    /// Only this board's firmware, and its usual C library
    #[arg(long, value_enum)]
    board: Option<Board>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (boards, abis) = match args.board {
        Some(board) => (vec![board], vec![board.spec().cpu.usual_abi()]),
        None => (Board::value_variants().to_vec(), Abi::all().collect()),
    };
    let firmware = Vec::from_iter(
        boards
            .into_iter()
            .flat_map(|board| [false, true].map(|uploads| Firmware { board, uploads })),
    );
    let mut written = Vec::new();
    for part in
        abis.iter().map(|abi| abi as &dyn Part).chain(firmware.iter().map(|firmware| firmware as _))
    {
        let path = args.folder.join(part.prebuilt_path());
        // The M4 and the M7 share a library.
        if !written.contains(&path) {
            create_directory(path.parent().expect("it was joined"))?;
            PREBUILT_FILE.write(&path, &part.build()?)?;
            written.push(path);
        }
    }
    Outcome::new(
        format!("Wrote {} files in {}.", written.len(), args.folder.join("prebuilt").display()),
        json!({ "files": written }),
    )
}
