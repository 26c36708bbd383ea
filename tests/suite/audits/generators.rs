//! Audits of a simulated device, on generated scenes.

use std::sync::LazyLock;
use std::time::Duration;

use sharpbit::audit::classifier::Classifier;
use sharpbit::audit::design_options::DesignOptions;
use sharpbit::audit::findings::Audit;
use sharpbit::audit::log::Log;
use sharpbit::audit::terms::{Terms, Training};
use sharpbit::audit::{
    AuditConfig, AuditRequest, report, {self},
};
use sharpbit::link::Device;
use sharpbit::link::simulated::Simulated;
use sharpbit_compiler::pack::{Image, Style, pack_in_style};
use sharpbit_data::Data;
use sharpbit_data::scenes::{BUILT_IN, Digits, Mix, Split};
use sharpbit_model::Model;
use sharpbit_model::graph::operators::{Conv, Dense, Depthwise, Scores};
use sharpbit_model::graph::{Operator, Rounding};
use sharpbit_model::target::Core;

use crate::support::{Desk, SCENES, digits, number};

/// A sequential audit of 100 categories.
pub fn audit_config(model: &Model) -> AuditConfig<'_> {
    static DATA: LazyLock<Data> = LazyLock::new(|| {
        Data::Scenes(Digits::open(Mix::Any, BUILT_IN, Split::Test).unwrap().into())
    });
    let design_options = DesignOptions {
        alpha: "0.2".parse().unwrap(),
        accuracy: "0.6".parse().ok(),
        categories: Some(100),
        ..DesignOptions::default()
    };
    let terms = Terms { design_options, ..Terms::default() };
    let request =
        AuditRequest { terms, timeout: Duration::from_secs(5), ..AuditRequest::default() };
    AuditConfig::new(&request, Classifier::Own(model), &Training::default(), &DATA, SCENES).unwrap()
}

/// An image of `flashed` that claims to be of `model`.
pub fn image(model: &Model, flashed: &Model, core: Core) -> Image {
    pack_in_style(flashed, model.hash(), core, Style::ALL[0], usize::MAX).unwrap()
}

pub fn audit_of(model: &Model, flashed: &Model) -> Audit {
    let image = image(model, flashed, Core::Rv32);
    let mut memory = vec![0; image.buffer_bytes() / 4];
    let mut device =
        Device::connect(Box::new(Simulated::new(image.bytes(), &mut memory)), model).unwrap();
    audit::run(&mut device, &audit_config(model), &mut Log::default(), |_| ()).unwrap()
}

/// `model` with each bias of one node changed, if it has any.
pub fn with_bias(model: &Model, node: usize, change: i32) -> Model {
    let mut model = model.clone();
    if let Operator::Conv(Conv { weights, .. })
    | Operator::Depthwise(Depthwise { weights, .. })
    | Operator::Dense(Dense { weights })
    | Operator::Scores(Scores { weights }) = &mut model.nodes[node].operator
        && let Rounding::Native(rescales) = &mut weights.rounding
    {
        rescales.iter_mut().for_each(|rescale| rescale.bias += change);
    }
    model
}

#[test]
fn the_device_is_scored_and_its_first_wrong_layer_is_found() {
    let honest = audit_of(digits(), digits());
    assert!(
        honest.mismatches == Some(0) && honest.lower_bound > 0.5 && !honest.failed(),
        "{}",
        honest.claim
    );
    assert!(honest.bytes_sent < honest.inferences * 36 * 36 / 3);

    let slightly_off = audit_of(digits(), &with_bias(digits(), 6, 3));
    assert_eq!(
        (slightly_off.mismatches.unwrap(), slightly_off.first_differing_layer.as_deref()),
        (slightly_off.inferences, Some("6 scores"))
    );
    assert!(report::html(&slightly_off, &audit_config(digits())).contains("FAILED"));
    assert!(slightly_off.summary.contains("proves nothing that a release can rely on"));
    assert_eq!(
        audit_of(digits(), &with_bias(digits(), 2, 40)).first_differing_layer.unwrap(),
        "2 conv"
    );
    assert_eq!(audit_of(digits(), &with_bias(digits(), 6, 1 << 24)).lower_bound, 0.0);
    let mut surer = digits().clone();
    surer.calibration.offset += 1;
    assert_eq!(audit_of(digits(), &surer).first_differing_layer.unwrap(), "7 decoder");
}

#[test]
fn the_report_shows_the_claim_and_keeps_names_as_text() {
    let mut model = digits().clone();
    model.label_names.iter_mut().for_each(|name| *name += "<script>&\"");
    let audit = audit_of(&model, &model);
    let html = report::html(&audit, &audit_config(&model));
    assert!(
        html.contains(&audit.claim)
            && html.contains("not hardware")
            && html.contains("script")
            && !html.contains("<script")
    );
    assert_eq!(
        html.matches("src=\"data:image/png;base64,").count(),
        audit.weakest.iter().map(|weak| weak.examples.len()).sum::<usize>()
    );
    assert!(audit.weakest.len() == 10 && !html.contains("http"));
    // Only each trial's first input is independent of the answers.
    assert!(audit.per_label.iter().all(|rates| rates.miss_rate.inputs + rates.false_alarm_rate.inputs == audit.categories));
    assert!(
        Audit { lower_bound: 0.89999, ..audit }
            .claim()
            .contains("With 95% confidence, at least 89.9% of the 1024")
    );
}

#[test]
fn the_command_repeats_and_keeps_to_its_options() {
    let desk = Desk::with_digits();
    let line = format!("audit digits.sbit {SCENES} --host --budget 410");
    let json = desk.json(&format!("{line} --report report.html"));
    assert_eq!(
        [0.0, 0.95, 0.5],
        ["mismatches", "confidence", "alpha"].map(|key| number(&json, key))
    );
    assert!(
        json["method"] == "sequential" && (100.0..=410.0).contains(&number(&json, "inferences"))
    );
    assert!(desk.read("report.html").starts_with(b"<!DOCTYPE html>"));
    assert_eq!(
        json,
        serde_json::from_slice::<serde_json::Value>(&desk.read("report.json")).unwrap()
    );
    assert_eq!(json["trials"], desk.json(&line)["trials"]);
    assert_ne!(json["trials"], desk.json(&format!("{line} --seed 1"))["trials"]);
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 3, "no log is left behind");

    let gated: serde_json::Value =
        serde_json::from_slice(&desk.exits(1, &format!("{line} --require 0.99 --json")).stdout)
            .unwrap();
    assert_eq!(gated["trials"], json["trials"]);
    desk.exits(0, &format!("{line} --require-miss-rate 0.9 --require-false-alarm-rate 3=0.9"));
    desk.exits(1, &format!("{line} --require-false-alarm-rate 3=0.01"));
    desk.refuses(&format!("{line} --require-miss-rate x=0.1"), &["\"x\""]);

    assert_eq!(desk.json(&format!("{line} --instances 20"))["inferences"], 400);
    let paper =
        desk.json(&format!("audit digits.sbit {SCENES} --host --method fixed-margin --eps2 0.19"));
    assert!((number(&paper, "confidence") - 0.963091).abs() < 1e-6 && paper["inferences"] == 2000);
    assert_eq!(number(&paper, "lower_bound"), (number(&paper, "passed") / 100.0 - 0.19).max(0.0));
    assert_eq!(
        desk.json("audit digits.sbit few-digit:built-in --host --categories 1")["scope"],
        385
    );
    desk.write("some.txt", "none\n1 + 2\n7\n2;1\n");
    let census = desk.json(&format!("{line} --possible some.txt --method census"));
    assert_eq!(
        [3.0, 3.0, 408.0],
        ["scope", "categories", "inferences"].map(|key| number(&census, key))
    );
}

#[test]
fn two_models_are_compared_on_the_same_inputs() {
    let desk = Desk::with_digits();
    desk.write("worse.sbit", with_bias(digits(), 6, 9000).to_bytes());
    let against = |other: &str| {
        desk.json(&format!("audit digits.sbit {SCENES} --host --categories 150 --against {other}"))
    };
    let (same, worse) = (against("digits.sbit"), against("worse.sbit")["comparison"].clone());
    assert_eq!(
        [150.0, 0.0, 0.0, 1.0, number(&same, "lower_bound")],
        ["inputs", "only_this_right", "only_other_right", "p_value", "lower_bound"]
            .map(|key| number(&same["comparison"], key))
    );
    assert!(
        number(&worse, "only_this_right") > number(&worse, "only_other_right")
            && number(&worse, "p_value") < 0.01,
        "{worse}"
    );
}

#[test]
fn what_cannot_be_audited_is_refused() {
    let desk = Desk::with_digits();
    let line = format!("audit digits.sbit {SCENES}");
    desk.refuses(&line, &["--port", "serial ports"]);
    desk.refuses(&format!("{line} --host --method sampled --budget 19"), &["20 inferences"]);
    desk.refuses(&format!("{line} --host --budget 1"), &["too small"]);
    desk.refuses(&format!("{line} --host --report digits.sbit"), &["also an input"]);
    desk.write("notes.txt", "mine");
    desk.refuses(&format!("{line} --host --log notes.txt"), &["not an audit's log"]);
    assert_eq!(desk.read("notes.txt"), b"mine");

    desk.write("net.toml", "network.layers = []\ntraining.epochs = 1");
    desk.text(&format!("train {SCENES} --valid {SCENES} --config net.toml -o digits.sbit"));
    desk.refuses(&format!("{line} --host"), &["validated on these test images"]);
}
