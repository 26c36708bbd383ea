//! One module for each subcommand, and what they share.

pub mod audit;
pub mod bound;
pub mod cargo;
pub mod check;
pub mod completions;
mod data;
pub mod demo;
pub mod eval;
pub mod export;
pub mod flash;
pub mod generate;
pub mod hints;
pub mod import;
pub mod inspect;
pub mod pack;
pub mod plan;
pub mod prebuild;
pub mod predict;
pub mod profile;
pub mod study;
pub mod train;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use data::Trial;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use sharpbit::audit::category;
use sharpbit::board::Board;
use sharpbit::cpu::Cpu;
use sharpbit::evaluate::SCENE_COUNT;
use sharpbit::output::{check_output, escape_line};
use sharpbit_model::target::{Budget, Core};

/// What a command prints.
pub struct Outcome {
    pub text: String,
    /// Already as text: a tree of values would take over ten times the memory.
    pub json: String,
    /// An audit failed, or the device disagreed with the host.
    pub failed: bool,
}

impl Outcome {
    fn new(text: String, json: impl Serialize) -> Result<Self> {
        Ok(Self { text, json: serde_json::to_string(&json)?, failed: false })
    }
}

/// The chip that a model must fit.
#[derive(Clone, Copy, Default, clap::Args)]
struct Target {
    /// Take the core and the limits from a board
    #[arg(long, value_enum, conflicts_with = "core")]
    board: Option<Board>,
    /// m0 is also for the M0+, M3 and M23 [default: m4]
    #[arg(long, value_enum, ignore_case = true)]
    core: Option<Cpu>,
    /// For the device image and the runtime code that it needs
    #[arg(long, value_name = "BYTES")]
    max_flash: Option<usize>,
    /// For the input, the arena and the stack
    #[arg(long, value_name = "BYTES")]
    max_ram: Option<usize>,
}

impl Target {
    fn cpu(self) -> Cpu {
        self.board.map(|board| board.spec().cpu).or(self.core).unwrap_or(Cpu::M4)
    }

    fn core(self) -> Core {
        self.cpu().core()
    }

    fn budget(self) -> Budget {
        Budget { flash: self.max_flash, ram: self.max_ram, chip: None }
            .within(self.board.map(Board::budget).unwrap_or_default())
    }
}

/// It shows only on a terminal.
fn progress_bar(len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")
        .expect("a valid template");
    ProgressBar::new(len).with_style(style)
}

/// The first `text_columns` are aligned left, and the rest right.
fn table<const N: usize>(
    header: [&str; N],
    text_columns: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| escape_line(&cell))));
    table
        .column_iter_mut()
        .skip(text_columns)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}
