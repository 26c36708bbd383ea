//! Trains the five networks in `tests/networks`, profiles them in the emulator, and compares them with CMSIS-NN.
//!
//! `cargo bench --bench networks -- MNIST_DIR`. `docs/benchmarks.md` gives the method.

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use npyz::{WriteOptions, WriterBuilder};
use rand::RngExt;
use serde_json::Value;
use sharpbit_model::random::{Purpose, stream};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// A network's size, and what CMSIS-NN at commit 99f736a6 spends on its layers.
struct Peer {
    name: &'static str,
    input: &'static [u64],
    labels: u64,
    macs: u64,
    weights: u64,
    ram: u64,
    m0: u64,
    m4: u64,
    m55: u64,
    m4_cycles: u64,
}

#[rustfmt::skip]
const PEERS: [Peer; 5] = [
    Peer { name: "digits", input: &[56, 56, 1], labels: 10, macs: 3_726_208, weights: 33_040, ram: 19_392, m0: 27_053_387, m4: 8_136_197, m55: 1_356_875, m4_cycles: 10_154_624 },
    Peer { name: "keywords", input: &[49, 10, 1], labels: 12, macs: 2_656_768, weights: 22_016, ram: 16_000, m0: 24_286_381, m4: 7_406_267, m55: 1_725_928, m4_cycles: 9_150_401 },
    Peer { name: "resnet8", input: &[32, 32, 3], labels: 10, macs: 12_501_632, weights: 77_360, ram: 49_728, m0: 97_022_018, m4: 28_605_908, m55: 4_512_586, m4_cycles: 35_616_728 },
    Peer { name: "sensors", input: &[60, 8], labels: 4, macs: 322_816, weights: 12_800, ram: 3_520, m0: 2_518_138, m4: 745_127, m55: 124_470, m4_cycles: 933_303 },
    Peer { name: "table", input: &[294], labels: 6, macs: 46_208, weights: 46_208, ram: 422, m0: 270_761, m4: 98_100, m55: 10_360, m4_cycles: 121_543 },
];
/// The flash that its kernels take on the M4.
const PEER_CODE: u64 = 25_000;
const RANDOM_ROWS: u64 = 2048;

/// A trained network, and the data to profile it on.
struct Subject<'a> {
    peer: &'a Peer,
    model: String,
    data: String,
}

fn sharpbit(args: &[&str], threads: Option<&str>) -> Result<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sharpbit"));
    let output = command
        .args(args)
        .arg("--json")
        .envs(threads.map(|count| ("RAYON_NUM_THREADS", count)))
        .output()?;
    ensure!(
        output.status.success(),
        "sharpbit {args:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn random_bytes(path: &Path, peer: &Peer) -> Result<()> {
    let (mut archive, mut rng) =
        (ZipWriter::new(File::create(path)?), stream(0, Purpose::Scene, 0));
    for (name, sides, most) in [("x", peer.input, 255u8), ("y", &[peer.labels], 1)] {
        let shape = [&[RANDOM_ROWS], sides].concat();
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default())?;
        let mut array = WriteOptions::<u8>::new()
            .default_dtype()
            .shape(&shape)
            .writer(BufWriter::new(&mut archive))
            .begin_nd()?;
        array.extend((0..shape.iter().product()).map(|_| rng.random_range(0..=most)))?;
        array.finish()?;
    }
    archive.finish()?;
    Ok(())
}

fn train<'a>(peer: &'a Peer, mnist: Option<&Path>, folder: &Path) -> Result<Subject<'a>> {
    eprintln!("Training {}", peer.name);
    let file =
        |extension: &str| folder.join(peer.name).with_extension(extension).display().to_string();
    let (data, epochs): (_, &[&str]) = match mnist.filter(|_| peer.name == "digits") {
        Some(mnist) => (format!("multi-digit:{}", mnist.display()), &[]),
        None => random_bytes(Path::new(&file("npz")), peer)
            .map(|()| (file("npz"), &["--epochs", "1"][..]))?,
    };
    let (config, model) = (format!("tests/networks/{}.toml", peer.name), file("sbit"));
    let trained =
        sharpbit(&[&["train", &data, "--config", &config, "-o", &model], epochs].concat(), None)?;
    ensure!(trained["macs"] == peer.macs, "{} is not the peer's network", peer.name);
    Ok(Subject { peer, model, data })
}

/// Prints each network's figure with the peer's over it, and the geometric mean of those ratios.
fn row(title: &str, profiles: &[Value], key: &str, of_peer: fn(&Peer) -> u64) -> Result<()> {
    print!("| {title} |");
    let mut product = 1.0;
    for (profile, peer) in profiles.iter().zip(&PEERS) {
        let ours =
            profile.pointer(key).and_then(Value::as_u64).with_context(|| format!("no {key}"))?;
        let ratio = of_peer(peer) as f64 / ours as f64;
        print!(" {ours} ({:.2}×) |", hundredths_down(ratio));
        product *= ratio;
    }
    println!(" **{:.2}×** |", hundredths_down(product.powf(1.0 / PEERS.len() as f64)));
    Ok(())
}

fn hundredths_down(ratio: f64) -> f64 {
    (ratio * 100.0).floor() / 100.0
}

fn main() -> Result<()> {
    // Cargo starts a benchmark in its package's folder.
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let mnist = std::env::args().skip(1).find(|arg| !arg.starts_with("--")).map(PathBuf::from);
    let folder = TempDir::new()?;
    let subjects = PEERS
        .iter()
        .map(|peer| train(peer, mnist.as_deref(), folder.path()))
        .collect::<Result<Vec<_>>>()?;
    let profiles = |core: &str, count: &str, flash: fn(&Peer) -> u64| {
        eprintln!("Profiling on {core}");
        let profile = |Subject { peer, model, data }: &Subject| {
            sharpbit(
                &[
                    "profile",
                    model,
                    data,
                    "--core",
                    core,
                    "--count",
                    count,
                    "--max-flash",
                    &flash(peer).to_string(),
                ],
                None,
            )
        };
        subjects.iter().map(profile).collect::<Result<Vec<_>>>()
    };
    let (unlimited, peer_flash) =
        (|_: &Peer| u64::from(u32::MAX), |peer: &Peer| peer.weights + PEER_CODE);
    let (m4, tight) = (profiles("m4", "32", unlimited)?, profiles("m4", "32", peer_flash)?);
    let (m0, m55) = (profiles("m0", "2", unlimited)?, profiles("m55", "2", unlimited)?);

    println!("| | {} | geometric mean |", PEERS.each_ref().map(|peer| peer.name).join(" | "));
    println!("|---|{}", "--:|".repeat(PEERS.len() + 1));
    // The peer's cycles with waits were not measured on these networks.
    for (title, profiles) in [("M4 cycles with waits", &m4), ("M0 cycles with waits", &m0)] {
        let cells = profiles.iter().map(|profile| profile["cycles_with_waits"].to_string());
        println!("| {title} | {} | |", Vec::from_iter(cells).join(" | "));
    }
    row("M4 instructions", &m4, "/network_instructions", |peer| peer.m4)?;
    row("M4, worst input, with decoding", &m4, "/worst_instructions", |peer| peer.m4)?;
    row("M4 modelled cycles", &m4, "/network_cycles", |peer| peer.m4_cycles)?;
    row("M0 instructions", &m0, "/network_instructions", |peer| peer.m0)?;
    row("M55 instructions", &m55, "/network_instructions", |peer| peer.m55)?;
    row("M4 RAM, bytes", &m4, "/ram_bytes", |peer| peer.ram)?;
    row("M4 flash, bytes", &m4, "/flash_bytes", peer_flash)?;
    row("M4 flash with `--max-flash`", &tight, "/flash_bytes", peer_flash)?;
    row("M4 cycles with `--max-flash`", &tight, "/network_cycles", |peer| peer.m4_cycles)?;

    if mnist.is_none() {
        println!(
            "\nNo MNIST folder was given, so digits too was trained on random bytes, and `eval` was not timed."
        );
        return Ok(());
    }
    let (Subject { model, data, .. }, start) = (&subjects[0], Instant::now());
    let scores = sharpbit(&["eval", model, data, "--count", "50000"], Some("1"))?;
    println!(
        "\nDigits, every label right on 50,000 test scenes: {} in integers, {} in floats.",
        scores["exact_match"], scores["float_exact_match"]
    );
    println!(
        "`eval` on one thread, both models: {:.0} scenes a second.",
        50_000.0 / start.elapsed().as_secs_f64()
    );
    Ok(())
}
