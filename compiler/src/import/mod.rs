//! From a TFLite or ONNX model to one of ours.
//!
//! A frontend translates the file to a [`source`] graph, and the [`builder`] turns that into nodes. An int8 model keeps
//! its interpreter's bits: a value `q` becomes the activation `q + 128`. Any other goes through the quantizer, in [`float`].

mod answers;
mod binary;
mod blocks;
mod builder;
mod c_array;
mod elementwise;
mod fault;
mod fit;
mod fixed;
mod float;
mod offsets;
mod onnx;
mod rearrange;
mod recurrent;
mod source;
mod state;
mod tables;
mod tflite;
mod weighted;
mod windows;

use std::path::Path;

pub use answers::Rule;
use builder::Builder;
use fault::Fault;
use fixed::Scale;
pub use float::Agreement;
use float::FloatImport;
use rand::RngExt;
use sharpbit_model::function::Function;
use sharpbit_model::graph::operators::Outputs;
use sharpbit_model::graph::{Node, has_state};
use sharpbit_model::integer::evaluate::Pass;
use sharpbit_model::integer::read_file;
use sharpbit_model::layout::Layout;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::Budget;
use sharpbit_model::{Context, Model, Result, bail, ensure};
use sharpbit_runtime::{Calibration, ReadingType};
use source::{Op, SourceGraph};

/// The inputs of noise that the share of zeros in each layer is guessed from.
const GUESSES: usize = 4;

/// Whose rounding an int8 TFLite model keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Interpreter {
    /// TensorFlow Lite for Microcontrollers, with its reference kernels.
    #[default]
    TfliteMicro,
    /// LiteRT, with its reference kernels.
    Litert,
}

/// What an LSTM does with its memory after each input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum LstmState {
    /// The next input goes on from it, as in an interpreter that is never reset.
    Keep,
    /// Each input starts from zeros, as in Keras and PyTorch.
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// One for each output, or none.
    pub labels: Vec<String>,
    /// By default it follows from the last operator.
    pub answer: Option<Rule>,
    /// For one label or for all, in the outputs' real numbers.
    pub thresholds: Vec<(Option<String>, f64)>,
    /// By default it is the file's.
    pub reading: Option<ReadingType>,
    /// Run a last softmax even where the answer does not need it.
    pub keep_softmax: bool,
    pub interpreter: Interpreter,
    /// By default, only an LSTM whose input is one time step keeps its state.
    pub lstm_state: Option<LstmState>,
    pub budget: Budget,
}

/// An input or an output of the file. Its real numbers are `scale · (integer − zero_point)`.
#[derive(Clone, Debug, serde::Serialize)]
pub struct TensorSummary {
    pub shape: Vec<usize>,
    pub scale: f32,
    pub zero_point: i32,
    /// The least and the greatest real number. An input beyond them is clipped.
    pub range: [f32; 2],
}

#[derive(Clone, Debug)]
pub struct Imported {
    pub model: Model,
    pub rule: Rule,
    /// The scores are those before a last softmax.
    pub before_softmax: bool,
    /// Readings and scores have these one after another.
    pub inputs: Vec<TensorSummary>,
    pub outputs: Vec<TensorSummary>,
    /// Whose bits it has, unless it was quantized here.
    pub interpreter: Option<Interpreter>,
    pub agreement: Option<Agreement>,
    pub warnings: Vec<String>,
}

/// Returns raw inputs of a layout to calibrate on, if the user has any. Only a model that is not int8 asks.
/// The flag says that they must be consecutive steps.
pub type LoadCalibration<'a> = &'a dyn Fn(Layout, bool) -> Result<Option<Vec<u8>>>;

pub fn read(path: &Path, options: &Options) -> Result<Imported> {
    read_calibrated(path, options, &|_, _| Ok(None))
}

pub fn read_calibrated(
    path: &Path,
    options: &Options,
    load_calibration: LoadCalibration,
) -> Result<Imported> {
    convert_file(&read_file(path)?, path.parent(), options, load_calibration).in_file(path)
}

pub fn from_bytes(bytes: &[u8], options: &Options) -> Result<Imported> {
    convert_file(bytes, None, options, &|_, _| Ok(None))
}

/// `directory` has any files of weights that belong to it.
fn convert_file(
    bytes: &[u8],
    directory: Option<&Path>,
    options: &Options,
    load_calibration: LoadCalibration,
) -> Result<Imported> {
    let array;
    let source = if tflite::has_identifier(bytes) {
        tflite::read(bytes)
    } else if onnx::has_version(bytes) {
        onnx::read(bytes, directory)
    } else if let Some(model) = c_array::extract_model(&String::from_utf8_lossy(bytes))? {
        array = model;
        tflite::read(&array)
    } else {
        bail!(
            Data,
            "it is not a TFLite model, an ONNX model, or C source with a TFLite model as an array. Name one of those"
        );
    };
    convert(source.map_err(|fault| fault.of("it"))?, options, load_calibration)
}

/// What a model's last operator means for its answer.
struct Ending {
    rule: Rule,
    /// That of a softmax that was removed.
    beta: Option<f32>,
    gives_probabilities: bool,
}

/// Removes the last operators that cannot change which output is largest, unless the answer needs them.
fn remove_ending(source: &mut SourceGraph, options: &Options) -> Result<Ending, Fault> {
    let mut ending = Ending {
        rule: options.answer.unwrap_or(Rule::None),
        beta: None,
        gives_probabilities: false,
    };
    while let [output] = source.outputs[..] {
        let last = source
            .find_last_operator(output)
            .and_then(|operator| Some((operator.op.as_ref().ok()?, *operator.inputs.first()?)));
        let is_logistic = matches!(last, Some((Op::Function(Function::Logistic), _)));
        ending.gives_probabilities = is_logistic || matches!(last, Some((Op::Softmax(_), _)));
        let Some((op @ (Op::Softmax(_) | Op::LogSoftmax | Op::ArgMax), input)) = last else {
            ending.rule = options.rule(is_logistic, source.get_tensor(output)?.len());
            break;
        };
        let (logits, output_len) = (source.get_tensor(input)?, source.get_tensor(output)?.len());
        ending.rule = options.rule(false, logits.len());
        // A softmax over each of several rows does change which of all outputs is largest.
        let is_one_row =
            logits.dims.last() == Some(&logits.len()) && ending.rule != Rule::Threshold;
        match *op {
            Op::ArgMax if output_len == 1 => {}
            Op::Softmax(beta) if is_one_row && !options.keep_softmax && beta > 0.0 => {
                ending.beta = Some(beta)
            }
            Op::LogSoftmax if is_one_row && !options.keep_softmax => ending.beta = Some(1.0),
            _ => break,
        }
        source.outputs[0] = input;
        source.remove_unused();
    }
    Ok(ending)
}

fn convert(
    mut source: SourceGraph,
    options: &Options,
    load_calibration: LoadCalibration,
) -> Result<Imported> {
    let (of_input, of_output) =
        (|fault: Fault| fault.of("its input"), |fault: Fault| fault.of("its output"));
    source.fold_padding();
    source.remove_unused();
    // An output's fault may follow from an operator's, which is reported first.
    let ending = remove_ending(&mut source, options);
    let interpreter = source.is_int8().then_some(options.interpreter);
    interpreter.iter().for_each(|_| source.propagate_scales());
    let mut builder = Builder::new(&source, interpreter).map_err(of_input)?;
    builder.lstm_state = options.lstm_state;
    builder.add_operators()?;
    let Ending { rule, beta, gives_probabilities } = ending.map_err(of_output)?;

    let get_values = |indices: &[usize]| {
        indices.iter().map(|&index| builder.get_value(index)).collect::<Result<Vec<_>, _>>()
    };
    let (inputs, outputs) = (
        get_values(&source.inputs).map_err(of_input)?,
        get_values(&source.outputs).map_err(of_output)?,
    );
    ensure!(!outputs.is_empty(), Data, "it has no output. Convert it again");
    let get_kind = |index: usize| source.get_tensor(index).map_or("", |tensor| tensor.kind);
    // A score is an activation less this.
    let get_offset =
        |index: usize| if interpreter.is_some() && get_kind(index) == "uint8" { 0 } else { 128 };
    for output in &outputs {
        let node = builder.get_node(output).map_err(of_output)?;
        builder.push_same_shape(
            Outputs { offset: get_offset(output.index) },
            &[node],
            output.scale.zero,
        );
    }
    let reading = options.reading.unwrap_or(match get_kind(inputs[0].index) {
        "uint8" => ReadingType::U8,
        "int8" => ReadingType::I8,
        _ => ReadingType::F32,
    });
    let is_alike = |input: &builder::Value| match reading {
        ReadingType::F32 => input.scale == inputs[0].scale,
        _ => options.reading.is_some() || get_kind(input.index) == get_kind(inputs[0].index),
    };
    ensure!(
        inputs.iter().all(is_alike),
        Options,
        [Input = "i8"],
        "its inputs differ in their scales or types. Give it the quantized values of each"
    );
    let layout = Layout { reading, shape: builder.get_output(0).shape };

    let warnings = std::mem::take(&mut builder.warnings);
    let assemble = |nodes: Vec<Node>, input_scales: &[Scale], output_scales: &[Scale]| {
        let (scale, offset) = (output_scales[0], get_offset(outputs[0].index));
        let are_comparable = rule == Rule::None
            || outputs
                .iter()
                .zip(output_scales)
                .all(|(output, other)| (*other, get_offset(output.index)) == (scale, offset));
        ensure!(
            are_comparable,
            Options,
            [Answer = "none"],
            "its outputs have different scales, so they cannot be one list of labels. Import it with no labels"
        );
        // Near a probability of ½, a logit moves four times as fast. It is never slower.
        let step = f64::from(scale.scale)
            * if gives_probabilities { 4.0 } else { beta.unwrap_or(1.0).into() };
        let (label_names, coding) = options.coding(
            rule,
            outputs.iter().map(builder::Value::len).sum(),
            scale,
            offset,
            step,
        )?;
        let model = Model {
            label_names,
            columns: Default::default(),
            migration_source: None,
            input: input_scales[0].create_input(layout),
            nodes,
            coding,
            calibration: Calibration { slope: Calibration::UNIT, offset: 0 },
            budget: options.budget,
            training: None,
        };
        model.validate()?;
        let summarize = |value: &builder::Value, scale: &Scale, offset: u8| TensorSummary {
            shape: value.dims.clone(),
            scale: scale.scale,
            zero_point: i32::from(scale.zero) - i32::from(offset),
            range: [0, 255].map(|activation| scale.real(activation)),
        };
        let input_offset = if reading == ReadingType::U8 { 0 } else { 128 };
        Result::<_>::Ok(Imported {
            model,
            rule,
            before_softmax: beta.is_some(),
            inputs: inputs
                .iter()
                .zip(input_scales)
                .map(|(value, scale)| summarize(value, scale, input_offset))
                .collect(),
            outputs: outputs
                .iter()
                .zip(output_scales)
                .map(|(value, scale)| summarize(value, scale, get_offset(value.index)))
                .collect(),
            interpreter,
            agreement: None,
            warnings: warnings.clone(),
        })
    };
    if interpreter.is_some() {
        let [input_scales, output_scales] = [&inputs, &outputs]
            .map(|values| Vec::from_iter(values.iter().map(|value| value.scale)));
        let mut imported = assemble(builder.nodes, &input_scales, &output_scales)?;
        guess_densities(&mut imported.model);
        return Ok(imported);
    }

    let file_scales = Vec::from_iter(
        source.inputs.iter().map(|&index| source.get_tensor(index).and_then(Scale::of).ok()),
    );
    ensure!(
        file_scales.iter().all(|scale| *scale == file_scales[0]),
        Unsupported,
        "its inputs have different scales, and it is not an int8 model. Export it with float inputs"
    );
    let calibration = load_calibration(layout, has_state(&builder.nodes))?;
    let float = FloatImport::new(builder, layout, file_scales[0], calibration.as_deref())?;
    let try_ranges = |ranges: &Vec<[f32; 2]>| {
        let (nodes, scales) = float.quantize(ranges);
        let imported = assemble(nodes, &vec![float.input_scale; inputs.len()], &scales)?;
        let agreement =
            calibration.as_ref().map(|raw| float.compare(&imported.model, &scales, raw));
        Ok(Imported { agreement, ..imported })
    };
    let candidates = float.candidate_ranges.iter().map(try_ranges).collect::<Result<Vec<_>>>()?;
    let get_error =
        |imported: &Imported| imported.agreement.map_or(0.0, |agreement| agreement.rms_error);
    Ok(candidates
        .into_iter()
        .min_by(|a, b| get_error(a).total_cmp(&get_error(b)))
        .expect("there are ranges to try"))
}

/// They guide the choice of kernels, and change no result.
fn guess_densities(model: &mut Model) {
    let (len, rng) = (model.input.layout.shape.values(), &mut stream(0, Purpose::Noise, 0));
    let noise = Vec::from_iter((0..GUESSES * len).map(|_| rng.random::<u8>()));
    let mut pass = Pass::new(&noise, GUESSES);
    for _ in &model.nodes {
        pass.extend(&model.nodes);
    }
    for (node, values) in model.nodes.iter_mut().zip(&pass.outputs) {
        let output = &mut node.outputs[0];
        let nonzero_count =
            values.iter().filter(|&&value| value != -f32::from(output.zero_point)).count();
        output.density = (100 * nonzero_count / values.len()) as u8;
    }
}
