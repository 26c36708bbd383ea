//! Format version 2. These types are frozen: postcard stores fields and variants by their order.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::Error;

use super::convert_unchanged;
use crate::graph::{Operator, Rounding, TensorSpec, operators};
use crate::{code, columns, graph, input, integer};

/// The label names, the input, its features, and its sample rate in millihertz.
pub type Interface = (Vec<String>, Layout, Vec<Feature>, Option<u64>);

#[derive(Serialize, Deserialize)]
pub struct Model {
    label_names: Vec<String>,
    columns: Columns,
    input: Input,
    nodes: Vec<Node>,
    coding: Coding,
    calibration: Calibration,
    budget: Budget,
    validated: u16,
}

#[derive(Serialize, Deserialize)]
struct Columns {
    features: Vec<Feature>,
    list: Option<String>,
    group: Option<String>,
    id: Option<String>,
    window: Option<[usize; 2]>,
    recorded: Option<Recorded>,
}

#[derive(Serialize, Deserialize)]
pub struct Feature {
    column: String,
    level: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    millihertz: Option<u64>,
    features: Features,
    mixed: Option<(usize, u64)>,
}

#[derive(Serialize, Deserialize)]
enum Features {
    LogMel,
    Bands,
}

#[derive(Serialize, Deserialize)]
struct Input {
    layout: Layout,
    flat: bool,
    scalings: Vec<Scaling>,
    signal: Option<Signal>,
    steps: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    reading: ReadingType,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
enum ReadingType {
    U8,
    I16,
    I32,
    F32,
    I8,
}

#[derive(Serialize, Deserialize)]
struct Shape {
    height: usize,
    width: usize,
    channels: usize,
}

#[derive(Serialize, Deserialize)]
struct Scaling {
    origin: i32,
    multiplier: i32,
    exponent: i16,
    curve: u16,
}

#[derive(Serialize, Deserialize)]
struct Signal {
    framing: Framing,
    edges: Vec<u32>,
    scalings: Vec<Scaling>,
    floor: i32,
    novelty_detector: NoveltyDetector,
    thresholds: Vec<[i32; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Framing {
    frame: usize,
    step: usize,
    frames: usize,
    hop: usize,
}

#[derive(Serialize, Deserialize)]
struct NoveltyDetector {
    centre: Vec<i32>,
    whitening: Vec<i16>,
    limit: u32,
}

#[derive(Serialize, Deserialize)]
struct Node {
    operation: Operation,
    source: usize,
    shape: Shape,
    zero_point: u8,
    density: u8,
}

#[derive(Serialize, Deserialize)]
enum Operation {
    Input,
    Conv(Window, Weights),
    Depthwise(Window, Weights),
    Dense(Weights),
    Scores(Weights),
    MaxPool(Window),
    GlobalMax,
    GlobalAverage(Rescale),
    Add(usize, Addition),
    Products(Products),
    Imported(ImportedOperation),
}

#[derive(Serialize, Deserialize)]
enum ImportedOperation {
    Mean(Requant),
    Add(usize, Vec<i32>, Requant),
    Lookup(Vec<u8>),
    Select(Vec<u32>),
    Reshape,
    AveragePool(Window),
    Softmax(Vec<i32>),
    Outputs(u8),
}

#[derive(Serialize, Deserialize)]
struct Window {
    size: [usize; 2],
    stride: [usize; 2],
    before: [usize; 2],
}

#[derive(Serialize, Deserialize)]
struct Weights {
    values: Vec<i8>,
    rescales: Vec<Rescale>,
    exact: Vec<Requant>,
}

#[derive(Serialize, Deserialize)]
struct Rescale {
    bias: i32,
    multiplier: i32,
}

#[derive(Serialize, Deserialize)]
struct Addition {
    multipliers: [i32; 2],
    offset: i32,
}

#[derive(Serialize, Deserialize)]
struct Products {
    input_zero: i32,
    rescale: Rescale,
}

#[derive(Serialize, Deserialize)]
struct Requant {
    offset: [u32; 2],
    multiplier: i32,
    shift: i32,
    pivot: i32,
    drop: u32,
    fine: u16,
    bounds: [u8; 2],
}

#[derive(Serialize, Deserialize)]
struct Coding {
    task: Task,
    code: Code,
    decoder: Decoder,
    prior: Vec<PriorEntry>,
    count: Option<Count>,
    imported: Option<Outputs>,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Labels,
    TopK(usize),
    Rank,
}

#[derive(Serialize, Deserialize)]
struct Code {
    labels: usize,
    subsets: Vec<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
enum Decoder {
    Soft,
    Table,
    Listed,
}

#[derive(Serialize, Deserialize)]
struct PriorEntry {
    category: [u32; 8],
    score: i32,
}

#[derive(Serialize, Deserialize)]
struct Count {
    min: usize,
    max: usize,
    prior: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
struct Outputs {
    count: usize,
    gain: i32,
    limits: Vec<i32>,
}

/// Each is a little-endian `i32`.
#[derive(Serialize, Deserialize)]
struct Calibration {
    slope: [u8; 4],
    offset: [u8; 4],
}

#[derive(Serialize, Deserialize)]
struct Budget {
    flash: Option<usize>,
    ram: Option<usize>,
}

impl Model {
    /// Version 3 adds the readings' ranges and the files' conversions. Without them a model answers as it did.
    /// It also has one list of operators for trained and imported models.
    pub fn migrate(self) -> Result<integer::Model, Error> {
        let Self { label_names, columns, input, nodes, coding, calibration, budget, validated } =
            self;
        Ok(integer::Model {
            label_names,
            columns: columns::Columns {
                features: convert_unchanged(&columns.features)?,
                list: columns.list,
                group: columns.group,
                id: columns.id,
                window: columns.window,
                recorded: convert_unchanged(&columns.recorded)?,
                has_classes: false,
                conversion: columns::Conversion::default(),
            },
            input: input::Input {
                layout: convert_unchanged(&input.layout)?,
                flat: input.flat,
                scalings: convert_unchanged(&input.scalings)?,
                signal: convert_unchanged(&input.signal)?,
                steps: input.steps,
                ranges: Vec::new(),
            },
            nodes: nodes.into_iter().map(Node::migrate).collect::<Result<_, _>>()?,
            training: coding
                .imported
                .is_none()
                .then_some(integer::TrainingRecord { exact_match: validated }),
            coding: coding.migrate()?,
            calibration: convert_unchanged(&calibration)?,
            budget: convert_unchanged(&budget)?,
            migration_source: None,
        })
    }
}

impl Coding {
    fn migrate(self) -> Result<code::Coding, Error> {
        let (task, k) = match self.task {
            Task::Labels => (code::Task::Labels, 0),
            Task::TopK(k) => (code::Task::TopK, k),
            Task::Rank => (code::Task::Rank, 0),
        };
        convert_unchanged(&(
            task,
            k,
            self.code,
            self.decoder,
            self.prior,
            self.count,
            self.imported,
        ))
    }
}

impl Node {
    fn migrate(self) -> Result<graph::Node, Error> {
        let mut inputs = vec![self.source];
        let operator: Operator = match self.operation {
            Operation::Input => {
                inputs.clear();
                operators::Input.into()
            }
            Operation::Conv(window, weights) => {
                operators::Conv { window: convert_unchanged(&window)?, weights: weights.migrate()? }
                    .into()
            }
            Operation::Depthwise(window, weights) => operators::Depthwise {
                window: convert_unchanged(&window)?,
                weights: weights.migrate()?,
            }
            .into(),
            Operation::Dense(weights) => operators::Dense { weights: weights.migrate()? }.into(),
            Operation::Scores(weights) => operators::Scores { weights: weights.migrate()? }.into(),
            Operation::MaxPool(window) => Operator::MaxPool(convert_unchanged(&window)?),
            Operation::GlobalMax => operators::GlobalMax.into(),
            Operation::GlobalAverage(rescale) => {
                let rounding = Rounding::Native(vec![convert_unchanged(&rescale)?]);
                operators::GlobalAverage { rounding }.into()
            }
            Operation::Add(other, addition) => {
                inputs.push(other);
                operators::Add::Native(convert_unchanged(&addition)?).into()
            }
            Operation::Products(products) => Operator::Products(convert_unchanged(&products)?),
            Operation::Imported(operation) => match operation {
                ImportedOperation::Mean(requant) => {
                    let rounding = Rounding::Exact(vec![convert_unchanged(&requant)?]);
                    operators::GlobalAverage { rounding }.into()
                }
                ImportedOperation::Add(other, terms, requant) => {
                    inputs.push(other);
                    operators::Add::Exact { terms, requant: convert_unchanged(&requant)? }.into()
                }
                ImportedOperation::Lookup(table) => operators::Lookup { table }.into(),
                ImportedOperation::Select(indices) => operators::Select { indices }.into(),
                ImportedOperation::Reshape => operators::Reshape.into(),
                ImportedOperation::AveragePool(window) => {
                    Operator::AveragePool(convert_unchanged(&window)?)
                }
                ImportedOperation::Softmax(powers) => operators::Softmax { powers }.into(),
                ImportedOperation::Outputs(offset) => operators::Outputs { offset }.into(),
            },
        };
        let output = TensorSpec {
            shape: convert_unchanged(&self.shape)?,
            zero_point: self.zero_point,
            density: self.density,
        };
        Ok(graph::Node::new(operator, &inputs, output))
    }
}

impl Weights {
    /// Where `exact` is not empty, `rescales` are all zero.
    fn migrate(self) -> Result<graph::Weights, Error> {
        let rounding = match self.exact.is_empty() {
            true => Rounding::Native(convert_unchanged(&self.rescales)?),
            false => Rounding::Exact(convert_unchanged(&self.exact)?),
        };
        Ok(graph::Weights { values: self.values, rounding })
    }
}
