//! `train` with no configuration.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit_model::random::{Purpose, stream};

use crate::support::{Array, Desk, number};

/// A CSV file of features `f0…`, and a column that lists the labels that are true.
pub fn table(
    desk: &Desk,
    name: &str,
    rows: usize,
    seed: u64,
    row: impl Fn(&mut ChaCha8Rng) -> (Vec<f64>, Vec<usize>),
) {
    let rng = &mut stream(seed, Purpose::Scene, 0);
    let rows: Vec<_> = (0..rows).map(|_| row(rng)).collect();
    let header: String = (0..rows[0].0.len()).map(|at| format!("f{at},")).collect();
    let line = |(x, y): &(Vec<f64>, Vec<usize>)| {
        let labels: Vec<String> = y.iter().map(|label| format!("l{label}")).collect();
        x.iter().map(|value| format!("{value},")).collect::<String>() + &labels.join(";") + "\n"
    };
    desk.write(name, header + "labels\n" + &rows.iter().map(line).collect::<String>());
}

/// Three noisy labels, each of them rare.
fn lopsided(rng: &mut ChaCha8Rng) -> (Vec<f64>, Vec<usize>) {
    let set = [(); 3].map(|()| rng.random_bool(0.2));
    let x = set.map(|on| f64::from(on) + (0..4).map(|_| rng.random_range(-0.5..0.5)).sum::<f64>());
    (x.to_vec(), (0..3).filter(|&label| set[label]).collect())
}

#[test]
fn each_way_of_selecting_wins_on_its_own_measure_and_confidence_is_calibrated() {
    let desk = Desk::new();
    table(&desk, "train.csv", 1200, 0, lopsided);
    table(&desk, "test.csv", 8000, 1, lopsided);
    let [sharp, exact] = ["sharpness", "exact-match"].map(|select| {
        let trained = desk.json(&format!(
            "train train.csv --select {select} --epochs 10 --max-macs 600 -o m.sbit"
        ));
        assert!(
            trained["trials"].as_array().unwrap().len() > 8 && number(&trained, "macs") <= 600.0
        );
        desk.json("eval m.sbit test.csv")
    });
    let lead = |key: &str| number(&sharp, key) - number(&exact, key);
    assert!(
        lead("mean_category_accuracy") > 0.08 && lead("exact_match") < -0.05,
        "{sharp}\n{exact}"
    );
    assert!(
        [&sharp, &exact].iter().all(|json| number(json, "calibration_error") < 0.05),
        "{sharp}\n{exact}"
    );
    let accuracies: Vec<f64> = exact["per_category"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| number(row, "accuracy"))
        .collect();
    assert!(
        accuracies.len() == 8
            && accuracies.is_sorted()
            && exact["per_label"].as_array().unwrap().len() == 3
    );

    let answers = desk.json("predict m.sbit test.csv --unsure-below 0.6");
    let unsure = |at: usize| {
        (answers["labels"][at].is_null(), answers["confidence"][at].as_f64().unwrap() < 0.6)
    };
    assert!(
        (0..8000).all(|at| unsure(at).0 == unsure(at).1)
            && (1000..7000).contains(&(0..8000).filter(|&at| unsure(at).0).count())
    );
}

#[test]
fn the_model_fits_its_limits_or_the_least_need_is_named() {
    let desk = Desk::new();
    table(&desk, "rows.csv", 60, 0, lopsided);
    let line =
        |flash: &str| format!("train rows.csv --epochs 2 --core m0 --max-flash {flash} -o m.sbit");
    let message = String::from_utf8(desk.exits(2, &line("1000")).stderr).unwrap();
    let need = message
        .split("nothing fits: the model needs at least ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    desk.refuses(&line(&(need.parse::<usize>().unwrap() - 1).to_string()), &["nothing fits"]);
    for flash in [need, "14000"] {
        desk.text(&line(flash));
        assert!(
            number(&desk.json("inspect m.sbit --core m0"), "flash_bytes") <= flash.parse().unwrap()
        );
    }
}

#[test]
fn outliers_and_long_tails_cost_no_accuracy() {
    let desk = Desk::new();
    let row = |rng: &mut ChaCha8Rng| {
        let [a, b, c]: [f64; 3] = [(); 3].map(|()| rng.random_range(-1.0..1.0));
        let glitch = if rng.random_bool(0.03) { -9999.0 } else { a };
        (
            vec![glitch, 10f64.powf(2.0 * b), 5e6 + 3.0 * c],
            [a > 0.2, b > -0.3, c > 0.0]
                .iter()
                .zip(0..)
                .filter(|on| *on.0)
                .map(|on| on.1)
                .collect(),
        )
    };
    table(&desk, "train.csv", 1500, 0, row);
    table(&desk, "test.csv", 3000, 1, row);
    desk.write("net.toml", "training.weight-decay = 0.01");
    desk.text("train train.csv --config net.toml -o m.sbit");
    let json = desk.json("eval m.sbit test.csv");
    assert!(
        number(&json, "exact_match") > 0.9
            && number(&json, "float_exact_match") - number(&json, "exact_match") < 0.01,
        "{json}"
    );
}

/// Bytes are not scaled, so a few full ones stretch the ranges that small ones need.
#[test]
fn fine_tuning_wins_back_what_rounding_loses() {
    use crate::support::Array;
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 0));
    let x: Vec<f64> = (0..8000 * 12)
        .map(|at| if at / 12 % 150 == 0 { 255.0 } else { rng.random_range(0..3).into() })
        .collect();
    let y = x.chunks(6).map(|half| f64::from(half.iter().sum::<f64>() > 6.0));
    desk.npz(
        "rows.npz",
        &[Array::new("y", "|u1", &[8000, 2], y), Array::new("x", "|u1", &[8000, 12], x)],
    );
    desk.write(
        "net.toml",
        "network.layers = [{ kind = 'dense', units = 8 }, { kind = 'dense', units = 8 }]",
    );
    let output = desk.exits(0, "train rows.npz --config net.toml -o m.sbit --json");
    let (json, told) = (
        serde_json::from_slice(&output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    );
    let before: f64 =
        told.split("Rounding to integers cost ").nth(1).expect(&told)[..6].parse().unwrap();
    let after = number(&json, "float_exact_match") - number(&json, "exact_match");
    assert!(before > 0.03 && after < 0.005 && json["fine_tuned"] == true, "{before}, {json}");
}

#[test]
fn the_most_labels_train_with_a_sparse_code_and_a_distilled_ensemble() {
    let desk = Desk::new();
    let row = |rng: &mut ChaCha8Rng| {
        let (first, second) = (rng.random_range(0..64), rng.random_range(0..64));
        let x = (0..128).map(|at| f64::from(at == first || at == 64 + second)).collect();
        (x, vec![first, 64 + first, 128 + second, 192 + second])
    };
    table(&desk, "train.csv", 1000, 0, row);
    table(&desk, "test.csv", 500, 1, row);
    desk.write("net.toml", "code = 'sparse'\ntraining = { loss = 'decoder', teachers = 2, epochs = 30, weight-decay = 0.01, dropout = 0.3 }");
    desk.text("train train.csv --valid test.csv --config net.toml --board microbit -o m.sbit");
    let model = desk.json("inspect m.sbit");
    assert_eq!(
        (number(&model, "outputs"), &model["code"], &model["exact_decoder"]),
        (511.0, &"sparse".into(), &true.into())
    );
    let json = desk.json("eval m.sbit test.csv");
    assert!(number(&json, "exact_match") > 0.95, "{}", json["exact_match"]);
}

#[test]
fn an_interrupted_run_leaves_the_old_model_and_resumes_to_the_same_new_one() {
    let desk = Desk::new();
    table(&desk, "rows.csv", 400, 0, lopsided);
    desk.write("net.toml", "training = { epochs = 1200, noise = 0.1, dropout = 0.2 }");
    for (line, cue) in [
        ("train rows.csv --epochs 20 -o m.sbit", "weight-decay"),
        ("train rows.csv --valid rows.csv --config net.toml -o m.sbit", "Epoch"),
    ] {
        desk.text(&line.replace("m.sbit", "unbroken.sbit"));
        desk.write("m.sbit", "SBIT, the old model");
        let mut child =
            desk.command(line).stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        assert!(
            BufReader::new(child.stderr.as_mut().unwrap())
                .lines()
                .any(|line| line.unwrap().starts_with(cue))
        );
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(desk.read("m.sbit"), b"SBIT, the old model");
        assert!(String::from_utf8(desk.exits(0, line).stderr).unwrap().contains("Resuming after"));
        assert!(
            desk.read("m.sbit") == desk.read("unbroken.sbit")
                && !desk.path("m.sbit.resume").exists()
        );
    }
}

#[test]
fn a_small_difference_of_two_large_readings_is_learned() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "before,after,label", 300, |row, rng| {
            let before = rng.random_range(50_000.0..60_000.0);
            let drop = [40.0, 240.0][row % 2] + rng.random_range(-30.0..30.0);
            format!("{before:.1},{:.1},{}", before - drop, row % 2)
        });
    }
    assert!(desk.train_and_score("train.csv", "test.csv") >= 0.98);
}

#[test]
fn a_missing_cell_can_decide_a_label() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "echo,temperature,label", 300, |_, rng| {
            let echo =
                rng.random_bool(0.75).then(|| format!("{:.1}", rng.random_range(20.0..90.0)));
            let label = u8::from(echo.is_none());
            format!("{},{:.1},{label}", echo.unwrap_or_default(), rng.random_range(15.0..25.0))
        });
    }
    assert!(desk.train_and_score("train.csv", "test.csv") >= 0.99);
}

#[test]
fn a_rare_separable_label_gives_few_false_alarms() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "a,b,worn,crack", 500, |row, rng| {
            let [worn, crack] = [rng.random_bool(0.3), row % 100 == 7].map(u8::from);
            let [a, b] =
                [worn, crack].map(|label| 6.0 * f64::from(label) + rng.random_range(-1.5..1.5));
            format!("{a:.2},{b:.2},{worn},{crack}")
        });
    }
    assert!(desk.train_and_score("train.csv --labels worn,crack", "test.csv") >= 0.99);
}

#[test]
fn a_model_of_random_labels_is_reported_as_no_better_than_a_constant() {
    let desk = Desk::new();
    desk.write_table("train.csv", "a,b,random,sign", 400, |_, rng| {
        let [a, b]: [f64; 2] = [(); 2].map(|()| rng.random_range(-1.0..1.0));
        format!("{a:.3},{b:.3},{},{}", u8::from(rng.random_bool(0.3)), u8::from(a > 0.0))
    });
    for (label, ignored, expected) in [("random", "sign", true), ("sign", "random", false)] {
        let text = desk.text(&format!("train train.csv --labels {label} --ignore {ignored} --epochs 10 --max-macs 600 -o m.sbit"));
        assert_eq!(text.contains("no better than always giving the commonest"), expected, "{text}");
    }
}

#[test]
fn flips_teach_mirror_images_that_the_data_lacks() {
    let desk = Desk::new();
    // The label says whether the bright pixel is in the top row. It is always on one side.
    for (name, column) in [("left.npz", 0), ("right.npz", 3)] {
        let pixels = (0..200).flat_map(|row| {
            (0..8).map(move |index| 255 * u8::from(index == 4 * (row % 2) + column))
        });
        let labels = (0..200).map(|row| u8::from(row % 2 == 0));
        desk.npz(
            name,
            &[
                Array::new("x", "|u1", &[200, 2, 4, 1], pixels.map(f64::from)),
                Array::new("y", "|u1", &[200, 1], labels.map(f64::from)),
            ],
        );
    }
    let [plain, flipped] = [false, true].map(|flip| {
        desk.write(
            "c.toml",
            format!("flatten = true\nnetwork.layers = []\ntraining.flip = {flip}"),
        );
        desk.train_and_score("left.npz --config c.toml", "right.npz")
    });
    assert!(plain <= 0.5 && flipped == 1.0, "{plain}, {flipped}");
}

#[test]
fn whitening_folds_into_a_first_layer_with_batch_norm_or_without() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "a,b,label", 300, |row, rng| {
            // The mean is far from the median, so the map has a large offset.
            let a = 1000.0 * rng.random::<f64>().powi(2);
            format!(
                "{a:.1},{:.1},{}",
                a + [0.0, 60.0][row % 2] + rng.random_range(0.0..10.0),
                row % 2
            )
        });
    }
    for network in ["", "network.layers = []\nhead.kind = \"quadratic\""] {
        desk.write("c.toml", format!("training.whiten = true\n{network}"));
        assert!(desk.train_and_score("train.csv --config c.toml", "test.csv") >= 0.98, "{network}");
    }
}
