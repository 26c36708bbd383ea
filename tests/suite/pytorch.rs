//! Checkpoints on their way to PyTorch and back.

use std::process::Command;

use rand::RngExt;
use serde_json::Value;
use sharpbit_data::Subset;
use sharpbit_model::Model;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_trainer::checkpoint;

use crate::support::{Array, Desk, ROOT, number};

const ROWS: usize = 200;

/// `None` where PyTorch cannot be had.
fn pytorch(desk: &Desk, mode: &str, weights: &str) -> Option<Value> {
    let output = Command::new(format!("{ROOT}/scripts/pytorch/python.sh"))
        .args([&format!("{ROOT}/tests/round_trip.py"), mode, "net.toml", "rows.npz", weights])
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(
        matches!(output.status.code(), Some(0 | 77)),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
}

/// The float model's stage, counted from its last, must give these values.
#[track_caller]
fn assert_gives(desk: &Desk, model: &str, from_last: usize, expected: &Value) {
    let (path, set) = (desk.path(model), desk.data("rows.npz", "").unwrap());
    let float = checkpoint::read(&checkpoint::path_for(&path), &Model::read(&path).unwrap())
        .unwrap()
        .float
        .fold();
    let trace = float.trace(&Subset::File(&set, (0..ROWS as u32).collect()).rows(0..ROWS).raw, &[]);
    let (found, expected): (_, Vec<f32>) =
        (&trace[trace.len() - 1 - from_last], serde_json::from_value(expected.clone()).unwrap());
    assert!(found.len() == expected.len() && expected.iter().any(|value| value.abs() > 0.5));
    let gap = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(gap < 2e-3, "{model}: {gap}");
}

#[test]
fn pytorch_runs_our_checkpoint_and_we_transfer_its_backbone() {
    let image = "{ kind = 'conv', channels = 6, kernel = [4, 3], stride = [2, 1] }, { kind = 'depthwise', kernel = 3 },
        { kind = 'residual', channels = 6 }, { kind = 'residual', channels = 8, stride = 2 }, { kind = 'max-pool', stride = 1 },
        { kind = 'dense', units = 10 }";
    let series = "{ kind = 'conv', channels = 8, kernel = 4, stride = 2 }, { kind = 'global-max' }";
    for (dtype, sides, layers) in
        [("|u1", &[ROWS, 11, 6, 3][..], image), ("<f4", &[ROWS, 14, 3], series)]
    {
        // Each label raises one channel. Floats also have a scale and an offset for each.
        let (desk, rng, each) =
            (Desk::new(), &mut stream(0, Purpose::Scene, 0), sides[1..].iter().product::<usize>());
        let true_label_sets =
            Vec::from_iter((0..ROWS * 3).map(|_| f64::from(rng.random::<bool>())));
        let reading = |at: usize| {
            let level =
                100.0 * true_label_sets[at / each * 3 + at % 3] + rng.random_range(0.0..150.0);
            if dtype == "|u1" { level } else { level * [0.01, 1.0, 30.0][at % 3] + 500.0 }
        };
        desk.npz(
            "rows.npz",
            &[
                Array::new("x", dtype, sides, (0..ROWS * each).map(reading)),
                Array::new("y", "|u1", &[ROWS, 3], true_label_sets.clone()),
            ],
        );
        let network = format!("network.layers = [{layers}]");
        let line = "train rows.npz --valid rows.npz --config net.toml";
        desk.write("net.toml", &network);
        desk.text(&format!("{line} -o ours.sbit"));
        let Some(loaded) = pytorch(&desk, "load", "ours.sbit.safetensors") else {
            // The harness captures `eprintln!`, and would hide this.
            let message = b"Skipped: no PyTorch. scripts/pytorch/python.sh says how to get it.\n";
            return std::io::Write::write_all(&mut std::io::stderr(), message).unwrap();
        };
        assert_gives(&desk, "ours.sbit", 0, &loaded["logits"]);

        let trained = pytorch(&desk, "train", "theirs.safetensors").unwrap();
        desk.write("net.toml", format!("transfer = 'theirs.safetensors'\n{network}"));
        assert!(number(&desk.json(&format!("{line} -o m.sbit")), "exact_match") > 0.9);
        assert_gives(&desk, "m.sbit", 1, &trained["features"]);

        for (network, words) in [
            (String::new(), "[network]"),
            (network.replace("channels = 8", "channels = 9"), "has the shape"),
            ("network.layers = []".to_owned(), "no place for its layers.0"),
            (network.replace("}]", "}, { kind = 'dense', units = 2 }]"), "no tensor layers."),
        ] {
            desk.write("net.toml", format!("transfer = 'theirs.safetensors'\n{network}"));
            desk.refuses(&format!("{line} -o m.sbit"), &["theirs.safetensors", words]);
        }
    }
}
