//! `sharpbit import`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use sharpbit::audit::design_options::label_and_value;
use sharpbit::import::{
    CalibrationData, Imported, Interpreter, LstmState, Options, Rule, TensorSummary, import_model,
};
use sharpbit_model::graph::Operator;
use sharpbit_model::integer::hex;
use sharpbit_runtime::ReadingType;

use super::{Outcome, Target};

#[derive(clap::Args)]
pub struct Args {
    /// A .tflite or .onnx file, or C source with a TFLite model as an array
    model: PathBuf,
    /// [default: the model's name, with .sbit]
    #[arg(short, long, value_name = "MODEL.sbit")]
    output: Option<PathBuf>,
    /// A name for each output, with commas between them, or a file with one to a line [default: 0,1,…]
    #[arg(long, value_name = "NAMES|FILE")]
    labels: Option<String>,
    /// How outputs become answers [default: threshold after a logistic, or else largest]
    #[arg(long, value_enum)]
    answer: Option<Rule>,
    /// The real output from which a label is true, for all labels or for one [default: 0.5]
    #[arg(long, value_parser = threshold, value_name = "[LABEL=]VALUE", allow_hyphen_values = true)]
    threshold: Vec<(Option<String>, f64)>,
    /// The type of a reading [default: that of the model's input]
    #[arg(long, value_enum)]
    input: Option<Reading>,
    /// Run a last softmax, even where the answer does not need it
    #[arg(long)]
    keep_softmax: bool,
    /// Typical inputs, to measure the ranges of a float model on. They need no labels
    #[arg(long, value_name = "DATA")]
    calibrate: Option<String>,
    /// Columns of that data that are no inputs
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "calibrate")]
    ignore: Vec<String>,
    /// Whose bits an int8 model gives
    #[arg(long, value_enum, default_value = "tflite-micro")]
    rounding: Interpreter,
    /// What an LSTM does with its memory after each input [default: keep if an input is one time step, or else reset]
    #[arg(long, value_enum)]
    lstm_state: Option<LstmState>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reading {
    /// The quantized values
    I8,
    /// The quantized values plus 128, as pixels usually are
    U8,
    /// Real numbers, which the device quantizes
    F32,
}

fn threshold(text: &str) -> Result<(Option<String>, f64)> {
    let (label, value) = label_and_value(text);
    Ok((label, value.parse().context("give a number, as in 0.8 or dog=0.8")?))
}

fn names(given: &str) -> Result<Vec<String>> {
    if !Path::new(given).is_file() {
        ensure!(
            given.contains(',') || !given.ends_with(".txt"),
            "{given}: there is no such file. Check its path"
        );
        return Ok(given.split(',').map(|name| name.trim().to_owned()).collect());
    }
    let text = std::fs::read_to_string(given)
        .with_context(|| format!("{given}: save the names as UTF-8 text"))?;
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
    let names = Vec::from_iter(lines.filter(|name| !name.is_empty()).map(str::to_owned));
    ensure!(!names.is_empty(), "{given}: it is empty. Write a name for each output, one to a line");
    Ok(names)
}

pub fn run(args: Args) -> Result<Outcome> {
    let (output, core) =
        (args.output.unwrap_or(args.model.with_extension("sbit")), args.target.core());
    let options = Options {
        labels: args.labels.as_deref().map(names).transpose()?.unwrap_or_default(),
        answer: args.answer,
        thresholds: args.threshold,
        reading: args.input.map(|reading| match reading {
            Reading::I8 => ReadingType::I8,
            Reading::U8 => ReadingType::U8,
            Reading::F32 => ReadingType::F32,
        }),
        keep_softmax: args.keep_softmax,
        interpreter: args.rounding,
        lstm_state: args.lstm_state,
        budget: args.target.budget(),
    };
    let reading = sharpbit_data::read::Options { ignore: args.ignore, ..Default::default() };
    let calibration = args.calibrate.map(|name| CalibrationData { name, reading });
    let (imported, image) =
        import_model(&args.model, &options, calibration.as_ref(), core, &output)?;
    let Imported { model, rule, before_softmax, inputs, outputs, interpreter, agreement, warnings } =
        imported;
    warnings.iter().for_each(|warning| sharpbit::log!("warning: {warning}"));
    let describe_tensors = |tensors: &[TensorSummary]| {
        String::from_iter(tensors.iter().map(|TensorSummary { shape, scale, zero_point, range: [min, max] }| {
            format!("\n  {shape:?}, from {min} to {max}, with a scale of {scale} and a zero point of {zero_point}")
        }))
    };
    let has_lstm = model.nodes.iter().any(|node| matches!(node.operator, Operator::Lstm(_)));
    let state_line = match (model.has_state(), has_lstm) {
        (true, _) => format!("\nIt is a streaming model, with {} bytes of state. A file's rows are consecutive steps.", image.summary.state_bytes),
        (false, true) => "\nIts LSTM starts each input from zeros, as after an interpreter's Reset. --lstm-state keep carries it on.".to_owned(),
        (false, false) => String::new(),
    };
    let lines = [
        format!("Input: {}{}{state_line}", model.input.layout, describe_tensors(&inputs)),
        format!("Outputs: {}{}{}", model.coding.outputs(), if before_softmax { ", before the softmax" } else { "" }, describe_tensors(&outputs)),
        match (interpreter, agreement) {
            (Some(Interpreter::TfliteMicro), _) => "It gives the bits of TFLite Micro.".to_owned(),
            (Some(Interpreter::Litert), _) => "It gives the bits of LiteRT's reference kernels.".to_owned(),
            (None, None) => "It was quantized anew with the file's ranges, so its outputs differ a little. --calibrate measures how much.".to_owned(),
            (None, Some(agreement)) if rule == Rule::None && model.coding.outputs() == 1 => {
                format!("On {} calibration inputs, its output is off the float model's by {:.4} (RMS).", agreement.input_count, agreement.rms_error)
            }
            (None, Some(agreement)) => format!(
                "It agrees with the float model on {} of {} calibration inputs ({:.1}%). Its outputs are off by {:.4} (RMS).",
                agreement.same_count, agreement.input_count, 100.0 * agreement.same_count as f64 / agreement.input_count as f64, agreement.rms_error
            ),
        },
        match rule {
            Rule::Largest => format!("It answers the largest of {:?}.", model.label_names),
            Rule::Threshold => {
                format!("It answers each of {:?} that reaches its threshold.", model.label_names)
            }
            Rule::None => "It has no labels, and gives only outputs.".to_owned(),
        },
        format!(
            "Wrote {}, with {} multiply-adds. {}",
            output.display(),
            model.macs(),
            super::pack::sizes(&image, core)
        ),
    ];
    let json = json!({
        "hash": hex(&model.hash()),
        "input": model.input.layout,
        "outputs": model.coding.outputs(),
        "before_softmax": before_softmax,
        "scale": outputs[0].scale,
        "zero_point": outputs[0].zero_point,
        "input_tensors": inputs,
        "output_tensors": outputs,
        "rounding": interpreter,
        "agreement": agreement,
        "warnings": warnings,
        "answer": rule,
        "labels": model.label_names,
        "state_bytes": image.summary.state_bytes,
        "macs": model.macs(),
        "ram_bytes": image.ram_bytes(),
        "flash_bytes": image.flash_bytes(),
    });
    Outcome::new(lines.join("\n"), json)
}
