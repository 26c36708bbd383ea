//! Imported models, against the reference kernels of TFLite Micro and LiteRT.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rand::RngExt;
use serde_json::json;
use sharpbit::link::Device;
use sharpbit::link::simulated::Simulated;
use sharpbit_compiler::import::{self, Interpreter, Options};
use sharpbit_compiler::pack::pack;
use sharpbit_compiler::prune::prune_channels;
use sharpbit_model::Model;
use sharpbit_model::graph::operators::{Add, Conv, Dense, Depthwise, Multiply};
use sharpbit_model::graph::{Operator, Rounding, Weights};
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::integer::reference;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::Kernels;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::imported::{Multiplication, Requant};

use crate::random::Case;
use crate::support::{Desk, ROOT, number};

/// The models from this seed on have the rarer operators.
pub const COMMON_MODELS: usize = 600;
const MODELS: usize = 1000;
/// For the further ones, only LiteRT is a reference.
const LITERT_MODELS: usize = 1020;
pub const FLOAT_MODELS: usize = 100;
/// There are also a quarter as many in floats.
pub const STREAMING_MODELS: usize = 200;

pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    let mut python = Command::new(format!("{ROOT}/tests/tflite/python.sh"));
    let counts = [COMMON_MODELS, MODELS, LITERT_MODELS, FLOAT_MODELS, STREAMING_MODELS]
        .map(|count| count.to_string());
    let output = python.arg("models.py").args(counts).arg(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder
});

pub fn file(name: impl std::fmt::Display, extension: &str) -> Vec<u8> {
    fs::read(FOLDER.join(format!("{name}.{extension}"))).unwrap()
}

pub fn read_outputs(name: impl std::fmt::Display, extension: &str) -> Vec<i32> {
    file(name, extension).as_chunks().0.iter().copied().map(i32::from_le_bytes).collect()
}

/// A random model, with the inputs that the interpreter ran.
pub fn imported(seed: usize) -> Case {
    import_case(seed, Interpreter::TfliteMicro)
}

fn import_case(seed: usize, interpreter: Interpreter) -> Case {
    let (bytes, options) =
        (file(seed, "tflite"), Options { keep_softmax: true, interpreter, ..Options::default() });
    let unlabelled = Options { answer: Some(import::Rule::None), ..options.clone() };
    let thresholds = Options { thresholds: vec![(None, 0.3)], ..options.clone() };
    // Not every model suits every kind of answer.
    let imported =
        import::from_bytes(&bytes, if seed.is_multiple_of(2) { &options } else { &thresholds })
            .or_else(|_| import::from_bytes(&bytes, &unlabelled));
    let model = imported.unwrap_or_else(|problem| panic!("model {seed}: {problem}")).model;
    Case { model, members: Vec::new(), usual: Vec::new(), raw: file(seed, "inputs") }
}

/// Calls `edit` with each channel's weights and requantization, in each of a model's layers that has both.
fn edit_channels(model: &mut Model, mut edit: impl FnMut(&mut [i8], &mut Requant)) {
    for node in &mut model.nodes {
        if let Operator::Conv(Conv { weights, .. })
        | Operator::Depthwise(Depthwise { weights, .. })
        | Operator::Dense(Dense { weights }) = &mut node.operator
            && let Weights { values, rounding: Rounding::Exact(requants) } = weights
        {
            let fan_in = values.len() / requants.len();
            values
                .chunks_mut(fan_in)
                .zip(requants)
                .for_each(|(values, requant)| edit(values, requant));
        }
    }
}

/// A random model whose activations fall as its sums rise. A file may hold one, and only the general kernels run it.
pub fn create_reversed_case(seed: usize) -> Case {
    let (mut case, reverse) =
        (imported(seed), |requant: &mut Requant| requant.line.multiplier *= -1);
    edit_channels(&mut case.model, |_, requant| reverse(requant));
    for node in &mut case.model.nodes {
        if let Operator::Add(Add::Exact { requant, .. })
        | Operator::Multiply(Multiply(Multiplication { requant, .. })) = &mut node.operator
        {
            reverse(requant);
        }
    }
    case
}

#[test]
fn pruning_removes_constant_and_unread_channels_and_changes_no_score() {
    let (rng, mut pruned_count) = (&mut stream(0, Purpose::Noise, 0), 0);
    for seed in 0..MODELS / 2 {
        let mut case = imported(seed);
        edit_channels(&mut case.model, |values, requant| match rng.random_range(0..6) {
            0 => values.fill(0),
            1 => requant.pivot += 1 << 24,
            2 => requant.pivot -= 1 << 24,
            _ => values.iter_mut().step_by(3).for_each(|weight| *weight = 0),
        });
        let (model, pruned) = (&case.model, prune_channels(&case.model));
        pruned.validate().unwrap();
        pruned_count += usize::from(pruned.macs() < model.macs());
        let image = pack(model, Core::Rv32, Budget::default()).unwrap();
        let mut memory = vec![0; image.buffer_bytes() / 4];
        let port = Box::new(Simulated::new(image.bytes(), &mut memory));
        let mut device = Device::connect(port, model).unwrap();
        for (raw, scores) in case.raw.chunks(model.input.layout.bytes()).zip(case.expected()) {
            assert_eq!(reference::scores(&pruned, raw), scores, "model {seed}");
            assert!(
                device.infer(raw).unwrap().agrees_with(&Evaluator::new(model), raw),
                "model {seed}"
            );
        }
        // The device's checksums are of the pruned layers.
        let difference =
            device.first_difference(model, &case.raw[..model.input.layout.bytes()]).unwrap();
        assert_eq!(difference, None, "model {seed}");
    }
    assert!(pruned_count > MODELS / 30, "{pruned_count}");
}

/// The general kernels are several times slower, and only a scale of 1 or more should need them.
#[test]
fn convolutions_of_ordinary_scales_requantize_in_their_kernels() {
    let mut exact_count = 0;
    for seed in 0..COMMON_MODELS {
        let model = imported(seed).model;
        let image = pack(&model, Core::M4, Budget::default()).unwrap();
        for (node, plan) in model.nodes.iter().zip(&image.nodes) {
            let requants =
                node.operator.get_weights().and_then(|weights| weights.rounding.get_requants());
            let is_general =
                matches!(plan.kernel, Some(Kernel::ConvGeneral | Kernel::DepthwiseGeneral));
            if requants
                .is_some_and(|requants| requants.iter().all(|requant| requant.line.shift >= -1))
            {
                assert!(!is_general, "model {seed}: {requants:?}");
                exact_count += 1;
            }
        }
    }
    assert!(exact_count > COMMON_MODELS / 2, "{exact_count}");
}

#[test]
fn every_way_to_run_an_import_gives_the_interpreters_bits() {
    let (mut names, mut varied, mut wrong) = (BTreeSet::new(), 0, Vec::new());
    for seed in 0..MODELS {
        let (case, expected) = (imported(seed), read_outputs(seed, "outputs"));
        let model = &case.model;
        let operations = Vec::from_iter(model.nodes.iter().map(|node| node.operator.get_name()));
        if case.expected().concat() != expected {
            wrong.push(format!("{seed} {operations:?}"));
            continue;
        }
        assert_eq!(Evaluator::new(model).scores(&case.raw), expected, "model {seed}");
        assert_eq!(&Model::from_bytes(&model.to_bytes()).unwrap(), model);
        for image in case.images(Core::Rv32, seed as u64) {
            let (loaded, mut arena) = (
                sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL).unwrap(),
                vec![0xdead_beef; image.summary.arena_bytes as usize / 4],
            );
            for raw in case.raw.chunks(model.input.layout.bytes()) {
                let answer = loaded.run_observed(raw, &mut arena, |_| ()).unwrap();
                assert!(Evaluator::new(model).agrees(raw, answer), "model {seed} {operations:?}");
            }
        }
        varied += usize::from(BTreeSet::from_iter(&expected).len() > 5);
        names.extend(operations);
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(names.len() == 18 && varied > MODELS * 3 / 4, "{varied} of {names:?}");
}

#[test]
fn litert_rounding_gives_the_bits_of_litert() {
    let differs = |&seed: &usize| {
        import_case(seed, Interpreter::Litert).expected().concat() != read_outputs(seed, "litert")
    };
    assert_eq!(Vec::from_iter((0..LITERT_MODELS).filter(differs)), [0; 0]);
    let is_distinct = |&seed: &usize| file(seed, "litert") != file(seed, "outputs");
    assert!((0..MODELS).filter(is_distinct).count() > 50);
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_model_that_runs() {
    let (rng, mut refused) = (&mut stream(0, Purpose::Noise, 0), 0);
    for round in 0..6000 {
        let mut bytes = match round % 3 {
            0 => file(format!("streaming-{}", round % STREAMING_MODELS), "tflite"),
            _ => file(round % MODELS, "tflite"),
        };
        let at = rng.random_range(0..bytes.len());
        match round % 8 {
            0 => bytes.truncate(at),
            1..4 => bytes[at] = rng.random(),
            _ => bytes[at & !3] ^= 1 << rng.random_range(0..3),
        }
        let Ok(import::Imported { model, .. }) = import::from_bytes(&bytes, &Options::default())
        else {
            refused += 1;
            continue;
        };
        let (image, raw) = (
            pack(&model, Core::Rv32, Budget::default()).unwrap(),
            vec![7; model.input.layout.bytes()],
        );
        let (loaded, mut arena) = (
            sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL).unwrap(),
            vec![0; image.summary.arena_bytes as usize / 4],
        );
        assert_eq!(
            loaded
                .run_step_bytes(
                    &raw,
                    &mut vec![0; image.summary.state_bytes as usize / 4],
                    &mut arena
                )
                .unwrap()
                .scores,
            reference::scores(&model, &raw),
            "round {round}"
        );
    }
    assert!((1000..5000).contains(&refused), "{refused}");
}

pub fn desk() -> Desk {
    let desk = Desk::new();
    for name in ["softmax", "logistic", "exotic", "float", "huge", "hybrid", "row", "series"] {
        desk.write(&format!("{name}.tflite"), file(name, "tflite"));
    }
    desk.write("rows.csv", "a,b,c\n40,0,-1\n-5,3,3\n-90,20,30\n");
    desk
}

#[test]
fn outputs_become_answers_as_the_user_says() {
    let desk = desk();
    desk.write("names.txt", "\u{feff}cat\r\ndog\r\n\r\nowl\r\n");
    for (options, expected) in [
        ("softmax.tflite --labels cat,dog,owl", json!([["cat"], ["dog"], ["owl"]])),
        ("softmax.tflite --labels names.txt --threshold 0.7", json!([["cat"], [], []])),
        (
            "logistic.tflite --labels names.txt",
            json!([["cat", "dog"], ["dog", "owl"], ["dog", "owl"]]),
        ),
        ("logistic.tflite --threshold 0.8 --threshold 0=0.1", json!([["0"], ["0"], ["2"]])),
        ("softmax.tflite --answer none", json!([[], [], []])),
    ] {
        desk.text(&format!("import {options} -o m.sbit"));
        assert_eq!(desk.json("predict m.sbit rows.csv")["labels"], expected, "{options}");
    }
    assert!(desk.text("predict m.sbit rows.csv").contains("score_2\n0,,"));
    assert_eq!(desk.json("import softmax.tflite --input f32")["before_softmax"], true);
    desk.write("reals.csv", "a,b,c\n0.5,-1,100\n");
    assert_eq!(
        desk.json("predict softmax.sbit reals.csv --scores")["scores"],
        json!([[8, -16, 127]])
    );
}

#[test]
fn an_import_is_scored_profiled_and_audited_like_any_model() {
    let desk = desk();
    desk.text("import softmax.tflite --labels cat,dog,owl --board microbit -o m.sbit");
    // The model finds the largest value, and the owls' is never theirs.
    let row = |at: i32| format!("{0},-1,-2,cat\n-1,{0},-2,dog\n{0},-3,-4,owl\n", at + 1);
    desk.write("test.csv", "a,b,c,labels\n".to_owned() + &(0..60).map(row).collect::<String>());
    assert_eq!(number(&desk.json("eval m.sbit test.csv"), "exact_match"), 2.0 / 3.0);
    assert!(desk.text("inspect m.sbit").contains("(i8)"));
    assert_eq!(number(&desk.json("profile m.sbit test.csv"), "mismatches"), 0.0);
    let audit = desk.json("audit m.sbit test.csv --emulate microbit");
    assert_eq!([&audit["scope"], &audit["passed"], &audit["mismatches"]], [3, 2, 0]);
    assert!(audit["not_checked"][0].as_str().unwrap().contains("training data is not known"));
}

#[test]
fn what_cannot_be_imported_is_refused_with_its_cause() {
    let desk = desk();
    desk.write("cut.tflite", &file(1, "tflite")[..300]);
    for (options, words) in [
        ("exotic.tflite", "SIN: node 0 \"1\"\n  COS: node 2"),
        ("float.tflite", "hint: --calibrate"),
        ("huge.tflite", "CONV_2D with more than 33554432 weights"),
        ("hybrid.tflite", "CONV_2D with float32 weights and int8 values"),
        ("cut.tflite", "damaged"),
        ("rows.csv", "not a TFLite model"),
        ("softmax.tflite --labels a,b", "3 outputs"),
        ("softmax.tflite --labels a,b,A", "repeats"),
        ("softmax.tflite --threshold 80", "decides nothing"),
        ("softmax.tflite --threshold x=0.5", "names \"x\""),
        ("softmax.tflite --threshold 0.5 --answer largest", "belongs to"),
    ] {
        desk.refuses(
            &format!("import {options} -o m.sbit"),
            &[options.split(' ').next().unwrap(), words],
        );
    }
    desk.refuses(
        "import softmax.tflite --labels gone.txt -o m.sbit",
        &["gone.txt", "no such file"],
    );
    desk.write("empty.txt", "\n");
    desk.refuses("import softmax.tflite --labels empty.txt -o m.sbit", &["empty.txt", "empty."]);
    desk.refuses("import softmax.tflite --max-ram 9 -o m.sbit", &["RAM"]);
    assert!(!desk.path("m.sbit").exists());
    desk.text("import softmax.tflite --answer none -o m.sbit");
    for line in ["eval m.sbit rows.csv", "plan m.sbit", "plan m.sbit rows.csv"] {
        desk.refuses(line, &["no labels", "--labels"]);
    }
}
