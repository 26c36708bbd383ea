//! The static library and its header, a source file and a header for each model, a CMake file, and an example.

use askama::Template;
use clap::ValueEnum;
use sharpbit_model::Result;
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::kernels::{Kernel, KernelSet};

use super::folder::Files;
use super::{Exported, licences, rendered};
use crate::board::Board;
use crate::cpu::{Abi, Cpu, FloatAbi};
use crate::cross::{Part, source};

#[derive(Template)]
#[template(path = "export/model.h.txt")]
struct Header<'a> {
    model: &'a Exported,
    abi: Abi,
}

#[derive(Template)]
#[template(path = "export/model.c.txt")]
struct Source<'a> {
    model: &'a Exported,
}

#[derive(Template)]
#[template(path = "export/main.c.txt")]
struct Main<'a> {
    model: &'a Exported,
}

#[derive(Template)]
#[template(path = "export/CMakeLists.txt")]
struct CMake<'a> {
    models: &'a [Exported],
    abi: Abi,
}

#[derive(Template)]
#[template(path = "export/Makefile.txt")]
struct Makefile<'a> {
    models: &'a [Exported],
    abi: Abi,
    board: Board,
}

impl Exported {
    fn prefix(&self) -> String {
        self.name.to_uppercase()
    }

    fn c_reading(&self) -> &'static str {
        match self.image.summary.reading {
            ReadingType::U8 => "uint8_t",
            ReadingType::I8 => "int8_t",
            ReadingType::I16 => "int16_t",
            ReadingType::I32 => "int32_t",
            ReadingType::F32 => "float",
        }
    }

    /// Every kernel by number, where the image uses it.
    fn kernels(&self) -> Vec<Option<Kernel>> {
        let used = KernelSet::from_image(self.image.bytes());
        Kernel::ALL.iter().map(|&kernel| used.contains(kernel).then_some(kernel)).collect()
    }

    fn word_lines(&self) -> impl Iterator<Item = String> {
        let line = |words: &[[u8; 4]]| {
            Vec::from_iter(words.iter().map(|&word| format!("{:#010x},", u32::from_le_bytes(word))))
                .join(" ")
        };
        self.image.bytes().as_chunks().0.chunks(8).map(line)
    }
}

/// The board that the example is for: this one, or else one that the emulator runs the library on.
pub fn example_board(cpu: Cpu, board: Option<Board>) -> Option<Board> {
    let like = match cpu {
        Cpu::M33 => Cpu::M55,
        cpu => cpu,
    };
    let boards = board.map_or(Board::value_variants().to_vec(), |board| vec![board]);
    boards.into_iter().find(|board| {
        board.spec().cpu == like && source(&format!("c/example/{board}/board.c")).is_some()
    })
}

/// With no models, the example audits a classifier of its own.
pub fn bundle(models: &[Exported], abi: Abi, example: Option<Board>) -> Result<Files> {
    let read_source = |path: &str| source(&format!("c/{path}")).expect("it is packaged").to_vec();
    let mut files = licences("");
    let mut add = |name: &str, bytes: Vec<u8>| files.insert(name.to_owned(), bytes);
    add("libsharpbit.a", abi.get()?);
    add("sharpbit.h", read_source("include/sharpbit.h"));
    add("CMakeLists.txt", rendered(CMake { models, abi }));
    for model in models {
        add(&format!("sharpbit_{}.h", model.name), rendered(Header { model, abi }));
        add(&format!("sharpbit_{}.c", model.name), rendered(Source { model }));
    }
    if let Some(board) = example {
        add(
            "example/main.c",
            models.first().map_or_else(
                || read_source("example/callback.c"),
                |model| rendered(Main { model }),
            ),
        );
        add("example/Makefile", rendered(Makefile { models, abi, board }));
        for name in ["example/board.h", "example/start.c"] {
            add(name, read_source(name));
        }
        add("example/board.c", read_source(&format!("example/{board}/board.c")));
        add(
            "example/link.ld",
            [
                read_source(&format!("example/{board}/memory.ld")),
                read_source("example/sections.ld"),
            ]
            .concat(),
        );
    }
    Ok(files)
}
