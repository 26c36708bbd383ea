//! Training and the other commands, as users run them.

use rand::RngExt;
use sharpbit_model::Model;
use sharpbit_model::integer::FORMAT;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::envelope::Format;

use crate::support::{Array, Desk, SCENES, digits, number};

/// Windows of four sensors of very different scales. Label `n` says that sensor `n` has a spike.
fn sensors(desk: &Desk, name: &str, rows: usize, shape: &[usize], seed: u64) {
    let (mut rng, steps) = (stream(seed, Purpose::Scene, 0), shape.iter().product::<usize>() / 4);
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for _ in 0..rows {
        let spikes = [(); 4].map(|()| rng.random_bool(0.5).then(|| rng.random_range(0..steps)));
        y.extend(spikes[..3].iter().map(|spike| f64::from(spike.is_some())));
        for at in 0..4 * steps {
            let value = rng.random_range(-0.2..0.2) + f64::from(spikes[at % 4] == Some(at / 4));
            x.push((value + 50.0) * [1e-4, 1.0, -30.0, 1e5][at % 4]);
        }
    }
    let arrays = [
        Array::new("x", "<f8", &[&[rows], shape].concat(), x),
        Array::new("y", "|b1", &[rows, 3], y),
        Array::labels(&["=1+1", "pump, \"left\"", "valve"]),
    ];
    desk.npz(name, &arrays);
}

#[test]
fn every_kind_of_network_learns_and_keeps_its_accuracy_in_integers() {
    let networks: [(&[usize], &str); 4] = [
        (&[4], "code = 'identity'"),
        (
            &[4],
            "code = 'all-pairs'\ndecoder = 'table'\nhead = { kind = 'quadratic', features = 8 }",
        ),
        (
            &[12, 4],
            "code = 'all-pairs'\nnetwork.layers = [{ kind = 'conv', channels = 12, kernel = 3 }, { kind = 'max-pool' }, { kind = 'global-max' }, { kind = 'dense', units = 24 }]",
        ),
        (
            &[4, 3, 4],
            "network.layers = [{ kind = 'residual', channels = 24 }, { kind = 'depthwise', kernel = 2 }, { kind = 'global-max' }]",
        ),
    ];
    for (shape, config) in networks {
        let desk = Desk::new();
        sensors(&desk, "train.npz", 1000, shape, 0);
        sensors(&desk, "test.npz", 400, shape, 1);
        desk.write("net.toml", config);
        let report = desk.text("train train.npz --config net.toml --epochs 25 -o m.sbit");
        assert!(report.contains("float  integer"), "{report}");
        let json = desk.json("eval m.sbit test.npz");
        let (integer, float) = (number(&json, "exact_match"), number(&json, "float_exact_match"));
        assert!(integer > 0.9 && (integer - float).abs() < 0.015, "{config}: {json}");
    }
}

#[test]
fn a_seed_gives_the_same_model_on_any_number_of_threads() {
    let desk = Desk::new();
    desk.text(&format!("generate {SCENES} --split train --count 300 -o rows.npz"));
    sensors(&desk, "series.npz", 200, &[12, 4], 0);
    desk.write(
        "net.toml",
        "ensemble.members = 3\ntraining = { shift = 1, noise = 0.1, teachers = 2 }",
    );
    for job in ["rows.npz --config net.toml", "series.npz --valid series.npz"] {
        let train = |seed: u64, threads: &str| {
            let mut command =
                desk.command(&format!("train {job} --epochs 1 --seed {seed} -o m.sbit --json"));
            let output = command.env("RAYON_NUM_THREADS", threads).output().unwrap();
            assert!(output.status.success());
            [desk.read("m.sbit"), desk.read("m.sbit.safetensors"), output.stdout]
        };
        let alone = train(5, "1");
        assert!(alone == train(5, "3") && alone != train(6, "2"), "{job}");
    }
}

#[test]
fn the_sparsity_penalty_turns_activations_off() {
    let desk = Desk::new();
    sensors(&desk, "rows.npz", 500, &[12, 4], 0);
    let density = |sparsity: f64| {
        desk.write("net.toml", format!("training.sparsity = {sparsity:?}"));
        desk.text("train rows.npz --config net.toml -o m.sbit");
        Model::read(&desk.path("m.sbit")).unwrap().nodes[1].get_output().density
    };
    assert!(density(0.3) < density(0.0) / 2);
}

#[test]
fn predictions_stay_text_in_a_spreadsheet() {
    let desk = Desk::new();
    sensors(&desk, "rows.npz", 300, &[4], 0);
    desk.text("train rows.npz rows.npz --epochs 9 --valid rows.npz -o m.sbit");
    let csv = desk.text("predict m.sbit rows.npz");
    assert!(csv.starts_with("row,labels,confidence,unfamiliar\n0,") && csv.lines().count() == 301);
    assert!(csv.contains(",\"'=1+1;pump, \"\"left\"\";valve\",") && !csv.contains(",="), "{csv}");
}

#[test]
fn generated_files_score_as_their_generator_does() {
    let desk = Desk::with_digits();
    desk.text(&format!("generate {SCENES} --split test --count 1500 --seed 3 -o rows.npz"));
    let json = desk.json("eval digits.sbit rows.npz");
    assert_eq!(json, desk.json(&format!("eval digits.sbit {SCENES} --count 1500 --seed 3")));
    assert!(number(&json, "micro_f1") > 0.8 && json["float_exact_match"].is_null());
}

#[test]
fn a_bad_model_file_gets_a_plain_sentence() {
    let (desk, file) = (Desk::with_digits(), digits().to_bytes());
    assert_eq!(number(&desk.json("inspect digits.sbit"), "model_bytes"), file.len() as f64);
    let (mut damaged, mut newer) = (file.clone(), file.clone());
    damaged[999] ^= 4;
    Format { version: FORMAT.version + 1, ..FORMAT }.seal(&mut newer).unwrap();
    for (bytes, words) in [
        (&file[..999], "cut short"),
        (&damaged, "damaged"),
        (&newer, "Update sharpbit"),
        (b"x,y", "not a sharpbit model"),
    ] {
        desk.write("bad.sbit", bytes);
        desk.refuses("inspect bad.sbit", &["bad.sbit", words]);
    }
    sensors(&desk, "other.npz", 5, &[12, 4], 0);
    desk.refuses("eval digits.sbit other.npz", &["other.npz", "12 steps × 4", "36 × 36"]);
}

#[test]
fn a_bad_configuration_is_refused_and_leaves_the_old_model() {
    let desk = Desk::with_digits();
    let cases: [(&str, &[&str]); 8] = [
        ("", &["net.toml", "empty"]),
        (
            "\n[network]\nlayers = [{ kind = 'conv', chanels = 4, kernel = 3 }]",
            &["net.toml", "line 3", "chanels"],
        ),
        (
            "network.layers = [{ kind = 'conv', channels = 0, kernel = 3 }]",
            &["net.toml", "nonzero"],
        ),
        ("code = 'golay'", &["line 1", "all-pairs"]),
        ("network.layers = [{ kind = 'global-max' }, { kind = 'max-pool' }]", &["layer 2", "flat"]),
        ("network.layers = [{ kind = 'max-pool', kernel = 40 }]", &["layer 1", "larger"]),
        (
            "network.layers = [{ kind = 'conv', channels = 9223372036854775807, kernel = 3 }]",
            &["layer 1", "limit"],
        ),
        ("training.learning-rate = nan", &["learning-rate"]),
    ];
    for (config, words) in cases {
        desk.write("net.toml", config);
        desk.refuses(&format!("train {SCENES} --config net.toml -o digits.sbit"), words);
    }
    desk.refuses(&format!("train {SCENES} --max-ram 900 -o digits.sbit"), &["at least", "RAM"]);
    desk.refuses(&format!("train {SCENES} --max-macs 900 -o digits.sbit"), &["--max-macs"]);
    desk.refuses(&format!("train {SCENES} -o absent/m.sbit"), &["absent"]);
    assert!(desk.read("digits.sbit") == digits().to_bytes());
}

#[test]
fn a_model_remembers_its_limits() {
    let desk = Desk::new();
    sensors(&desk, "rows.npz", 50, &[200, 4], 0);
    desk.text("train rows.npz --epochs 1 -o free.sbit");
    let limit = number(&desk.json("inspect free.sbit"), "ram_bytes") - 100.0;
    desk.text(&format!("train rows.npz --epochs 1 --max-ram {limit} -o tight.sbit"));
    assert!(number(&desk.json("pack tight.sbit -o image.bin"), "ram_bytes") <= limit);
}

#[test]
fn the_demo_audits_a_simulated_device_and_says_so() {
    let desk = Desk::new();
    let text = desk.text("demo --epochs 2 --out out");
    assert!(
        text.contains("simulated")
            && text.contains("With 95% confidence")
            && text.contains("equalled the host's"),
        "{text}"
    );
    assert!(
        desk.read("out/model.sbit") == digits().to_bytes()
            && !desk.read("out/report.html").is_empty()
    );
}
