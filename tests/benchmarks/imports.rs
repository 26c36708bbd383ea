//! Each `.tflite` file of a directory, against the reference interpreter, and against CMSIS-NN on each emulated core.
//!
//! `cargo bench --bench imports -- DIRECTORY`. A model is profiled on the array `x` of `inputs/NAME.npz` there,
//! or else on random inputs.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use sharpbit::profile::{Profile, measure};
use sharpbit_compiler::import::{self, Options};
use sharpbit_compiler::pack::pack;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::{Budget, Core};
use zerocopy::IntoBytes;
use zip::ZipArchive;

const INPUTS: usize = 1000;
/// How many of them each emulated core runs, where a model has no inputs of its own.
const SAMPLE: usize = 4;
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// What CMSIS-NN at commit 99f736a6 spends on a model of MLPerf Tiny.
struct Peer {
    name: &'static str,
    /// By core: cycles with waits where they are modelled, and else instructions.
    costs: [u64; 4],
    m4_ram: u64,
    m4_flash: u64,
}

#[rustfmt::skip]
const PEERS: [Peer; 4] = [
    Peer { name: "keywords", costs: [35_272_320, 10_223_258, 1_701_694, 15_648_602], m4_ram: 16_000, m4_flash: 45_880 },
    Peer { name: "resnet8", costs: [153_753_733, 39_033_885, 4_502_707, 63_463_895], m4_ram: 49_728, m4_flash: 94_858 },
    Peer { name: "wake-words", costs: [107_181_155, 31_854_491, 6_055_777, 46_816_608], m4_ram: 55_296, m4_flash: 257_856 },
    Peer { name: "anomaly", costs: [4_540_099, 811_044, 60_271, 1_465_690], m4_ram: 768, m4_flash: 273_276 },
];

/// A model's profile on each core.
struct Measured {
    name: String,
    profiles: Vec<Profile>,
}

fn main() -> Result<()> {
    let folder = env::args()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .context("name a folder of .tflite files")?;
    let mut paths = fs::read_dir(Path::new(ROOT).join(folder))?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "tflite"));
    paths.sort();
    let measure = |path: &Path| measure_model(path).with_context(|| path.display().to_string());
    let models = paths.iter().map(|path| measure(path.as_path())).collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(models.iter().map(|model| model.name.as_str()));
    println!(
        "| | {} | geometric mean |\n|---|{}",
        names.join(" | "),
        "--:|".repeat(names.len() + 1)
    );
    for core in Core::ALL {
        let unit =
            if core.get_modelled_chip().is_some() { "cycles with waits" } else { "instructions" };
        let get_cost =
            |profile: &Profile| profile.cycles_with_waits.unwrap_or(profile.instructions);
        print_row(unit, &models, core, get_cost, |peer| peer.costs[core as usize]);
    }
    print_row(
        "RAM, bytes",
        &models,
        Core::M4,
        |profile| profile.ram_bytes as u64,
        |peer| peer.m4_ram,
    );
    print_row(
        "flash, bytes",
        &models,
        Core::M4,
        |profile| profile.flash_bytes as u64,
        |peer| peer.m4_flash,
    );
    Ok(())
}

/// Prints each model's figure with the peer's over it, if it has one, and the geometric mean of those ratios.
fn print_row(
    unit: &str,
    models: &[Measured],
    core: Core,
    get_figure: impl Fn(&Profile) -> u64,
    get_peer_figure: impl Fn(&Peer) -> u64,
) {
    let format_ratio = |ratio: f64| format!("{:.2}×", (ratio * 100.0).floor() / 100.0);
    let mut ratios = Vec::new();
    print!("| {} {unit} |", core.to_string().to_uppercase());
    for model in models {
        let figure = get_figure(&model.profiles[core as usize]);
        let peer = PEERS.iter().find(|peer| peer.name == model.name);
        let ratio = peer.map(|peer| get_peer_figure(peer) as f64 / figure as f64);
        print!(
            " {figure}{} |",
            ratio.map_or_default(|ratio| format!(" ({})", format_ratio(ratio)))
        );
        ratios.extend(ratio);
    }
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!(" {} |", if ratios.is_empty() { String::new() } else { format_ratio(mean) });
}

fn read_inputs(path: &Path) -> Result<Vec<u8>> {
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let values: Vec<i8> = npyz::NpyFile::new(archive.by_name("x.npy")?)?.into_vec()?;
    Ok(values.as_bytes().to_vec())
}

fn measure_model(path: &Path) -> Result<Measured> {
    let folder = tempfile::tempdir()?;
    let stem = folder.path().join("run");
    let mut python = Command::new(format!("{ROOT}/tests/tflite/python.sh"));
    ensure!(
        python.arg("reference.py").arg(path).arg(INPUTS.to_string()).arg(&stem).status()?.success(),
        "the interpreter failed"
    );
    let (raw, outputs) =
        (fs::read(stem.with_extension("inputs"))?, fs::read(stem.with_extension("outputs"))?);
    let expected =
        Vec::from_iter(outputs.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)));

    let model = import::read(path, &Options::default())?.model;
    let (host, len) = (Evaluator::new(&model), model.input.layout.bytes());
    let found: Vec<i32> = raw.par_chunks(len).flat_map_iter(|raw| host.scores(raw)).collect();
    ensure!(
        found.len() == INPUTS * model.coding.outputs() && found == expected,
        "the host differs from the interpreter"
    );
    let name = path.file_stem().unwrap_or_default().display().to_string();
    let inputs_path = path.with_file_name("inputs").join(format!("{name}.npz"));
    let inputs = if inputs_path.exists() {
        read_inputs(&inputs_path)?
    } else {
        raw[..SAMPLE * len].to_vec()
    };
    let profiles = Core::ALL.into_iter().map(|core| {
        let profile = measure(&model, core, &pack(&model, core, Budget::default())?, &inputs)?;
        ensure!(profile.mismatches == 0, "{core} differs from the host");
        Ok(profile)
    });
    Ok(Measured { name, profiles: profiles.collect::<Result<_>>()? })
}
