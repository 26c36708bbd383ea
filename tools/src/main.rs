//! The `sharpbit` command.

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

mod cmd;

use std::io::{
    ErrorKind, Write, {self},
};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use sharpbit::log;
use sharpbit::output::escape_lines;
use sharpbit_model::atomic::temporary::remove_temporaries_and_exit;

/// What a shell reports after SIGINT.
const INTERRUPTED_EXIT_CODE: i32 = 130;

/// Trains multi-label models for microcontrollers, and audits the flashed device.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 an audit failed or the device disagreed with the host, 2 any other error."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Train on digit scenes, and audit the result
    #[command(after_help = examples(&[
        "demo",
        "demo --mnist mnist --emulate stm32f405",
    ]))]
    Demo(cmd::demo::Args),
    /// Write generated scenes to an NPZ file
    #[command(after_help = examples(&[
        "generate multi-digit:built-in --split test --count 1000 --seed 1 -o scenes.npz",
    ]))]
    Generate(cmd::generate::Args),
    /// Show what `train` would understand of some data, without training
    #[command(after_help = examples(&[
        "check faults.csv --labels cooler,valve,pump",
    ]))]
    Check(cmd::check::Args),
    /// Train and quantize a model
    #[command(after_help = examples(&[
        "train faults.csv --labels cooler,valve,pump --board microbit -o faults.sbit",
        "train shapes.npz --task top-k --k 3 -o shapes.sbit",
    ]))]
    Train(cmd::train::Args),
    /// Turn a TFLite or ONNX model into one that runs on sharpbit's kernels
    #[command(after_help = examples(&[
        "import keywords.tflite --labels labels.txt --board stm32f405 -o keywords.sbit",
    ]))]
    Import(cmd::import::Args),
    /// Compare parity codes, bagging and transfer over several seeds
    #[command(after_help = examples(&[
        "study faults.csv --labels cooler,valve,pump --test test.csv --parts ablation -o study",
    ]))]
    Study(cmd::study::Args),
    /// Score a model on labelled data
    #[command(after_help = examples(&[
        "eval faults.sbit test.csv",
    ]))]
    Eval(cmd::eval::Args),
    /// Write a model's answers as CSV
    #[command(after_help = examples(&[
        "predict faults.sbit new.csv > answers.csv",
    ]))]
    Predict(cmd::predict::Args),
    /// Show a model's layers and sizes
    #[command(after_help = examples(&[
        "inspect faults.sbit --board microbit",
    ]))]
    Inspect(cmd::inspect::Args),
    /// Write the device image that firmware runs
    #[command(after_help = examples(&[
        "pack faults.sbit --core m4 -o faults.bin",
    ]))]
    Pack(cmd::pack::Args),
    /// Write a C or Rust bundle for your own firmware
    #[command(after_help = examples(&[
        "export faults.sbit --core m4 --float-abi hard -o bundle",
        "export faults.sbit --lang rust --core m4 -o models",
    ]))]
    Export(cmd::export::Args),
    /// Put a model on a board: through a probe, as a file, or over serial
    #[command(after_help = examples(&[
        "flash faults.sbit --board microbit --allow-upload",
        "flash faults.sbit --board pico -o faults.uf2",
        "flash faults.sbit --port /dev/ttyACM0",
    ]))]
    Flash(cmd::flash::Args),
    /// Measure one inference, layer by layer
    #[command(after_help = examples(&[
        "profile faults.sbit test.csv --core m4",
    ]))]
    Profile(cmd::profile::Args),
    /// State what share of all label combinations a device recognises
    #[command(after_help = examples(&[
        "audit faults.sbit test.csv --port /dev/ttyACM0 --report report.html",
        "audit faults.sbit test.csv --emulate microbit",
        "audit --predictions results.csv",
    ]))]
    Audit(Box<cmd::audit::Args>),
    /// Work out what an audit will take, or what a budget can show
    #[command(after_help = examples(&[
        "plan faults.sbit test.csv",
        "plan --budget 2000 --accuracy 0.9",
    ]))]
    Plan(cmd::plan::Args),
    /// Do an audit's arithmetic alone
    #[command(after_help = examples(&[
        "bound --alpha 0.5 --categories 100 --instances 20 --threshold 14 --passed 93 --confidence 0.95",
    ]))]
    Bound(cmd::bound::Args),
    /// Print a shell's completion script
    #[command(after_help = examples(&[
        "completions bash > sharpbit.bash",
    ]))]
    Completions(cmd::completions::Args),
    /// Build the C libraries and firmware that let a copy of this program work without Rust
    #[command(after_help = examples(&[
        "prebuild portable --board microbit",
    ]))]
    Prebuild(cmd::prebuild::Args),
    /// Run cargo with the Rust toolchain that has the given --target
    #[command(after_help = examples(&[
        "cargo check --target thumbv7em-none-eabihf",
    ]))]
    Cargo(cmd::cargo::Args),
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  sharpbit {line}"))
}

fn main() -> ExitCode {
    // This fails where the parent process has a signal ignored, as nohup does. It then stays ignored.
    let _ = ctrlc::try_set_handler(|| remove_temporaries_and_exit(INTERRUPTED_EXIT_CODE));
    run_command(Cli::parse()).unwrap_or_else(|error| {
        log!("error: {error:#}");
        let hints =
            error.downcast_ref::<sharpbit::Error>().map_or_default(|error| &error.hints[..]);
        cmd::hints::format_hints(hints).iter().for_each(|line| log!("{line}"));
        ExitCode::from(2)
    })
}

fn run_command(cli: Cli) -> anyhow::Result<ExitCode> {
    let outcome = match cli.command {
        Command::Demo(args) => cmd::demo::run(args),
        Command::Generate(args) => cmd::generate::run(args),
        Command::Check(args) => cmd::check::run(args),
        Command::Train(args) => cmd::train::run(args),
        Command::Import(args) => cmd::import::run(args),
        Command::Study(args) => cmd::study::run(args),
        Command::Eval(args) => cmd::eval::run(args),
        Command::Predict(args) => cmd::predict::run(args, cli.json),
        Command::Inspect(args) => cmd::inspect::run(args),
        Command::Pack(args) => cmd::pack::run(args),
        Command::Export(args) => cmd::export::run(args),
        Command::Flash(args) => cmd::flash::run(args),
        Command::Profile(args) => cmd::profile::run(args),
        Command::Audit(args) => cmd::audit::run(*args),
        Command::Plan(args) => cmd::plan::run(args),
        Command::Bound(args) => cmd::bound::run(args),
        Command::Completions(args) => cmd::completions::run(args, Cli::command()),
        Command::Prebuild(args) => cmd::prebuild::run(args),
        Command::Cargo(args) => return cmd::cargo::run(args),
    }?;
    let text = if cli.json { outcome.json } else { outcome.text };
    match writeln!(io::stdout(), "{}", escape_lines(text.trim_end_matches('\n'))) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(outcome.failed))),
    }
}
