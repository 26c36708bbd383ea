//! Trains the five networks in `tests/networks` here and in PyTorch in turn, and compares samples a second.
//!
//! `cargo bench --bench training [-- NETWORK...]`. A build with `--features cuda` runs both on the GPU.
//! `docs/benchmarks.md` gives the method.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use rand::RngExt;
use sharpbit_data::{Dataset, Subset};
use sharpbit_model::layout::Layout;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{LabelSet, ReadingType};
use sharpbit_trainer::config::Config;
use sharpbit_trainer::learn::{Device, Objective, OptimizerSnapshot, State, TrainingRun, Watcher};

/// Each one's input and its number of labels.
const NETWORKS: [(&str, [usize; 3], ReadingType, usize); 5] = [
    ("digits", [56, 56, 1], ReadingType::U8, 10),
    ("keywords", [49, 10, 1], ReadingType::F32, 12),
    ("resnet8", [32, 32, 3], ReadingType::U8, 10),
    ("sensors", [60, 1, 8], ReadingType::F32, 4),
    ("table", [1, 1, 294], ReadingType::F32, 6),
];
const SAMPLES: usize = 2048;
const SECONDS: f64 = 2.0;
const ROUNDS: usize = 3;

/// When each epoch ended.
#[derive(Default)]
struct Clock(Mutex<Vec<Instant>>);

impl Watcher for Clock {
    fn epoch(&self, _: usize, _: &dyn Fn() -> OptimizerSnapshot) -> sharpbit_model::Result<()> {
        self.0.lock().expect("no holder panics").push(Instant::now());
        Ok(())
    }
}

fn random_rows(layout: Layout, labels: usize) -> Dataset {
    let rng = &mut stream(0, Purpose::Scene, 0);
    let raw = match layout.reading {
        ReadingType::U8 => (0..SAMPLES * layout.bytes()).map(|_| rng.random()).collect(),
        _ => (0..SAMPLES * layout.shape.values())
            .flat_map(|_| rng.random::<f32>().to_le_bytes())
            .collect(),
    };
    let mut set = Dataset::new(layout, raw);
    set.label_names = (0..labels).map(|label| label.to_string()).collect();
    set.add_true_labels(
        (0..SAMPLES).map(|_| LabelSet::from_words(&[rng.random_range(0..1 << labels)])),
    );
    set
}

/// Samples a second, after one epoch of warming up.
fn ours(config: &Config, set: &Dataset, epochs: usize, device: Device) -> Result<f64> {
    let (data, clock) = (Subset::File(set, (0..SAMPLES as u32).collect()), Clock::default());
    let objective = &Objective::new(config, &set.label_names, data.counts())?;
    TrainingRun {
        config,
        objective,
        data: &data,
        pretrained: None,
        epochs: epochs + 1,
        seed: 0,
        device,
    }
    .train(&State::new(), &clock)?;
    let ends = clock.0.into_inner()?;
    Ok((epochs * SAMPLES) as f64 / (ends[epochs] - ends[0]).as_secs_f64())
}

fn pytorch(config: &str, sizes: [usize; 5], device: Device) -> Result<f64> {
    let output = Command::new("scripts/pytorch/python.sh")
        .args(["scripts/pytorch/throughput.py", config])
        .args(sizes.map(|size| size.to_string()))
        .args([SECONDS.to_string().as_str(), if device == Device::Cuda { "cuda" } else { "cpu" }])
        // PyTorch is faster when glibc keeps what it frees.
        .envs([("MALLOC_MMAP_THRESHOLD_", "33554432"), ("MALLOC_TRIM_THRESHOLD_", "2000000000")])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "PyTorch: {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn main() -> Result<()> {
    // Cargo starts a benchmark in its package's folder.
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let (device, threads) = (
        if cfg!(feature = "cuda") { Device::Cuda } else { Device::Cpu },
        rayon::current_num_threads(),
    );
    println!(
        "| samples a second on {device:?}, {threads} threads | sharpbit | PyTorch | ratio |\n|---|--:|--:|--:|"
    );
    let mut logs = Vec::new();
    for (name, [height, width, channels], reading, labels) in NETWORKS {
        if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted == name) {
            continue;
        }
        let path = format!("tests/networks/{name}.toml");
        let set = random_rows(Layout { reading, shape: Shape { height, width, channels } }, labels);
        let config = Config::read(Path::new(&path))?;
        let epochs = (SECONDS * ours(&config, &set, 1, device)? / SAMPLES as f64).ceil() as usize;
        let mut best = [0.0f64; 2];
        for _ in 0..ROUNDS {
            best[0] = best[0].max(ours(&config, &set, epochs, device)?);
            best[1] =
                best[1].max(pytorch(&path, [height, width, channels, labels, threads], device)?);
        }
        println!("| {name} | {:.0} | {:.0} | {:.2}× |", best[0], best[1], best[0] / best[1]);
        logs.push((best[0] / best[1]).ln());
    }
    println!(
        "| geometric mean | | | **{:.2}×** |",
        (logs.iter().sum::<f64>() / logs.len() as f64).exp()
    );
    Ok(())
}
