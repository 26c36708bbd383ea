//! Files of each released format, with what the release that wrote them made of them.
//!
//! They are never written again. For a new version, `SHARPBIT_KEEP=1 cargo test formats` adds its folder.

use std::collections::HashSet;
use std::fs;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use sharpbit::link::Device;
use sharpbit::link::simulated::Simulated;
use sharpbit_compiler::pack::pack_for_host;
use sharpbit_model::Model;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::integer::{FORMAT, hex};
use sharpbit_trainer::checkpoint;

use crate::imports::imported;
use crate::random::Case;
use crate::recordings::beeps;
use crate::support::ROOT;

/// Floats may round differently on another processor. This is 0.005 of a logit.
const FLOAT_SLACK: i64 = 20;

const RELEASED_VERSIONS: [u32; 1] = [2];

fn folder(version: u32) -> PathBuf {
    format!("{ROOT}/tests/formats/{version}").into()
}

/// With the float scores of its checkpoint apart.
fn describe(path: &Path, raw: &[u8]) -> (Value, Vec<i32>) {
    let model = Model::read(path).unwrap();
    let image = pack_for_host(&model).unwrap();
    let mut memory = vec![0; image.buffer_bytes() / 4];
    let mut device =
        Device::connect(Box::new(Simulated::new(image.bytes(), &mut memory)), &model).unwrap();
    let answers = raw.chunks(model.input.layout.bytes()).map(|raw| {
        let answer = device.infer(raw).unwrap();
        assert!(answer.agrees_with(&Evaluator::new(&model), raw));
        json!([model.names(answer.labels), answer.log_odds, answer.unfamiliar, answer.scores])
    });
    let saved = checkpoint::path_for(path);
    let saved = saved.exists().then(|| checkpoint::read(&saved, &model).unwrap());
    let description = json!({
        "hash": hex(&model.hash()),
        "interface": model.interface(),
        "labels": model.label_names,
        "features": Vec::from_iter(model.columns.features.iter().map(ToString::to_string)),
        "group": model.columns.group,
        "limits": [model.budget.flash, model.budget.ram],
        "validated": model.training.unwrap_or_default().exact_match,
        "answers": Vec::from_iter(answers),
        "checkpoint": saved.as_ref().map(|saved| json!({
            "seen": [saved.seen.inputs.len(), saved.seen.groups.len()],
            "seen_sum": saved.seen.inputs.iter().fold(0u64, |sum, &hash| sum.wrapping_add(hash)),
            "epochs": saved.config.training.epochs,
        })),
    });
    (description, saved.map_or(Vec::new(), |saved| saved.float.fold().scores(raw)))
}

/// Trained models with their checkpoints, and the smallest made-up ones that have each operation and decoder.
fn keep(folder: &Path) {
    let note = |name: &str, raw: &[u8]| {
        let (model, floats) = describe(&folder.join(format!("{name}.sbit")), raw);
        let kept =
            json!({ "model": model, "floats": floats, "inputs": BASE64_STANDARD.encode(raw) });
        fs::write(folder.join(format!("{name}.json")), format!("{kept}\n")).unwrap();
    };
    fs::create_dir_all(folder).unwrap();
    let desk = beeps();
    let row = |row: usize| {
        format!(
            "{},{},{},{},{}\n",
            row / 2,
            row % 2 * 9 + row % 7,
            ["low", "high"][row / 2 % 2],
            row % 2,
            row / 2 % 2
        )
    };
    desk.write(
        "table.csv",
        format!("run,flow,mode,leak,hot\n{}", String::from_iter((0..60).map(row))),
    );
    desk.write(
        "rank.txt",
        String::from_iter(
            (0..60).map(|row| format!("{} qid:{} 1:{} 2:{row}\n", row % 3, row / 6, row % 3)),
        ),
    );
    let format_step = |step: usize| {
        format!("{step},{},{}\n", step % 5 + step / 20 % 2 * 6, ["none", "worn"][step / 20 % 2])
    };
    desk.write(
        "log.csv",
        format!("time_ms,sway,faults\n{}", String::from_iter((0..400).map(format_step))),
    );
    desk.write("dense.toml", "network.layers = [{ kind = 'dense', units = 6 }]");
    desk.write(
        "conv.toml",
        "network.layers = [{ kind = 'conv', channels = 4, kernel = 3 }, { kind = 'global-max' }]",
    );
    for (name, line) in [
        ("table", "table.csv --labels leak,hot --group run --board microbit --config dense.toml"),
        ("rank", "rank.txt --task rank --config dense.toml"),
        ("sound", "train.csv --window 0.1s --task top-k --k 2 --config conv.toml --epochs 3"),
        ("mixture", "mix:train.csv --window 0.1s --config conv.toml --epochs 1"),
        ("log", "log.csv --labels faults --window 8 --config conv.toml --epochs 3"),
    ] {
        let path = folder.join(format!("{name}.sbit"));
        desk.text(&format!("train {line} -o {}", path.display()));
        let layout = Model::read(&path).unwrap().input.layout;
        let numbers = (0..3 * layout.shape.values()).map(|at| (at * at % 11) as i16);
        note(
            name,
            &match name {
                "sound" | "mixture" => {
                    Vec::from_iter(numbers.flat_map(|number| (300 * number).to_le_bytes()))
                }
                _ => Vec::from_iter(numbers.flat_map(|number| f32::from(number).to_le_bytes())),
            },
        );
    }
    let mut cases = Vec::from_iter((0..400).map(Case::random).chain((0..600).map(imported)));
    cases.sort_by_cached_key(|case| case.model.to_bytes().len() + case.raw.len());
    let mut seen = HashSet::new();
    let has_news = |Case { model, .. }: &Case| {
        let (before, coding) = (seen.len(), &model.coding);
        seen.extend(model.nodes.iter().map(|node| {
            format!("{:?} {}", discriminant(&node.operator), node.operator.get_name())
        }));
        seen.extend([
            format!("{:?}", model.input.layout.reading),
            format!("{:?}", coding.decoder),
            format!(
                "{:?}",
                (
                    coding.prior.is_empty(),
                    coding.count.is_some(),
                    coding.raw_outputs.as_ref().map(|outputs| outputs.limits.is_empty())
                )
            ),
        ]);
        seen.len() > before
    };
    for (index, case) in cases.into_iter().filter(has_news).enumerate() {
        let name = format!("random-{index:02}");
        fs::write(folder.join(format!("{name}.sbit")), case.model.to_bytes()).unwrap();
        note(&name, &case.raw);
    }
}

#[test]
fn files_of_every_released_version_give_the_answers_that_they_gave() {
    if std::env::var_os("SHARPBIT_KEEP").is_some() && !folder(FORMAT.version).exists() {
        keep(&folder(FORMAT.version));
    }
    for version in RELEASED_VERSIONS {
        let files = fs::read_dir(folder(version)).unwrap().map(|entry| entry.unwrap().path());
        let notes = Vec::from_iter(files.filter(|path| path.extension().unwrap() == "json"));
        assert!(notes.len() > 10);
        for path in notes {
            let kept: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            let raw = BASE64_STANDARD.decode(kept["inputs"].as_str().unwrap()).unwrap();
            let (model, floats) = describe(&path.with_extension("sbit"), &raw);
            assert_eq!(model, kept["model"], "{path:?}");
            let then = kept["floats"].as_array().unwrap();
            let is_near = |(now, then): (&i32, &Value)| {
                (i64::from(*now) - then.as_i64().unwrap()).abs() <= FLOAT_SLACK
            };
            assert!(floats.len() == then.len() && floats.iter().zip(then).all(is_near), "{path:?}");
        }
    }
}
