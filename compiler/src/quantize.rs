//! From a float model to integers: a scale for each tensor of activations, and for each channel of weights.
//!
//! A multiplier is chosen first, as an integer, and a scale is then derived from it. So rounding the
//! multiplier costs no accuracy. Each bias also takes up the mean error of all the rounding before it.

use rayon::prelude::*;
use sharpbit_model::float::pool;
use sharpbit_model::float::weighted::Weighted;
use sharpbit_model::function::Function;
use sharpbit_model::geometry::{Finish, Stage};
use sharpbit_model::graph::{
    Node, Operator, PAIRED_SUM_LIMIT, Rounding, SUM_LIMIT, TensorSpec, Weights, has_state,
    operators, sums_fit,
};
use sharpbit_model::integer::evaluate::Pass;
use sharpbit_model::network::{Folded, Parameters};
use sharpbit_runtime::reference::imported::{Line, Multiplication, Requant};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::reference::{Addition, Products, Rescale, SCORE_UNIT};

use crate::lstm::quantize_lstm;

/// About how many activations are kept to measure mean errors on.
const COMPARED_VALUES: usize = 1 << 22;
pub const UNBOUNDED: [f32; 2] = [f32::MIN, f32::MAX];
const MIN_COMPARED: usize = 16;
const CLIPPED_ONE_IN: usize = 50;

/// `value = step · (activation − zero_point)`
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub step: f64,
    pub zero_point: u8,
}

impl Scale {
    /// The finest scale that covers `range` with steps of at least `least_step`.
    pub fn covering([low, high]: [f32; 2], least_step: f64) -> Self {
        let step = (f64::from(high - low) / 255.0).max(least_step).max(1e-12);
        Self { step, zero_point: (f64::from(-low) / step).round() as u8 }
    }
}

/// Quantizes `folded`, with these `ranges` for its stages' activations, or else all that the raw inputs in `calibration` reach.
pub fn nodes(folded: &Folded, calibration: &[u8], ranges: &[[f32; 2]]) -> Vec<Node> {
    quantize_graph(folded, calibration, ranges).0
}

/// As [`nodes`], and also returns the scale of each node.
pub fn quantize_graph(
    folded: &Folded,
    calibration: &[u8],
    ranges: &[[f32; 2]],
) -> (Vec<Node>, Vec<Scale>) {
    let model = folded.model();
    let input_bytes = model.input.layout.bytes();
    let input_count = calibration.len() / input_bytes;
    let stats = calibrate(folded, calibration);
    let values: usize = model.graph.stages.iter().map(|stage| stage.shape.values()).sum();
    let compared = &calibration
        [..COMPARED_VALUES.div_ceil(values).max(MIN_COMPARED).min(input_count) * input_bytes];
    let (floats, taken) = (folded.trace(compared, ranges), model.input.activations(compared));
    let mut integers = Pass::new(&taken, compared.len() / input_bytes);
    let (mut nodes, mut scales): (_, Vec<Scale>) = (Vec::new(), Vec::new());
    for (index, (node, stage)) in model.graph.nodes.iter().zip(&model.graph.stages).enumerate() {
        let source_index = node.inputs.first().map_or(0, |outlet| outlet.node);
        let input = Scale {
            step: model.input_step.into(),
            zero_point: model.input.zero_point() + model.graph.nodes[0].get_output().zero_point,
        };
        let source = scales.get(source_index).copied().unwrap_or(input);
        let range = ranges.get(index).copied().unwrap_or(stats[index].range);
        let parameters = &model.parameters[index];
        let weights = |unit: f64, max_multiplier: i32, limit: i64| {
            let means = [&floats, &integers.outputs]
                .map(|outputs| mean_inputs(stage, &outputs[source_index]));
            weights(parameters, &means, source, unit, max_multiplier, limit)
        };
        let activations = |limit: i64, quantized: &mut Weights| {
            let largest =
                parameters.weight.iter().fold(0.0, |most: f32, weight| most.max(weight.abs()));
            let scale = Scale::covering(range, 2.01 * source.step * f64::from(largest) / 127.0);
            let unit = scale.step / f64::from(1 << Rescale::SHIFT);
            *quantized = weights(unit, Rescale::MAX_MULTIPLIER, limit);
            scale
        };
        let mut operator = node.operator.clone();
        let scale = match &mut operator {
            Operator::Input(_) => input,
            Operator::Conv(conv) => activations(PAIRED_SUM_LIMIT, &mut conv.weights),
            Operator::Depthwise(depthwise) => activations(SUM_LIMIT, &mut depthwise.weights),
            Operator::Dense(dense) => activations(SUM_LIMIT, &mut dense.weights),
            Operator::Scores(scores) => {
                let step = 1.0 / f64::from(SCORE_UNIT);
                scores.weights =
                    weights(step / f64::from(1 << Rescale::SCORE_SHIFT), i32::MAX, SUM_LIMIT);
                Scale { step, zero_point: 0 }
            }
            Operator::GlobalAverage(average) => {
                let pixels = stage.input.pixels();
                let (multiplier, scale) = shared_multiplier(source.step / pixels as f64, range);
                let bias = -i32::from(source.zero_point) * pixels as i32;
                average.rounding = Rounding::Native(vec![Rescale { bias, multiplier }]);
                scale
            }
            Operator::Products(products) => {
                let (multiplier, scale) = shared_multiplier(source.step * source.step, range);
                let rescale = Rescale { bias: 0, multiplier };
                products.0 = Products { input_zero: source.zero_point.into(), rescale };
                scale
            }
            Operator::Add(add) => {
                let (addition, scale) = addition([source, scales[node.inputs[1].node]], range);
                *add = operators::Add::Native(addition);
                scale
            }
            Operator::Multiply(multiply) => {
                let (multiplication, scale) =
                    create_multiplication([source, scales[node.inputs[1].node]], range);
                multiply.0 = multiplication;
                scale
            }
            Operator::Lookup(lookup) => {
                let scale = match stage.finish.function {
                    None => source,
                    // Calibration data may have no input whose probability is high.
                    Some(Function::Logistic) => Scale::covering([0.0, 1.0], 0.0),
                    Some(_) => Scale::covering(range, 0.0),
                };
                let [min, max] = stage.finish.bounds.unwrap_or(UNBOUNDED);
                let map = |activation: u8| {
                    let input =
                        source.step * (f64::from(activation) - f64::from(source.zero_point));
                    let output =
                        stage.finish.function.unwrap_or(Function::Identity).apply(input as f32);
                    (f64::from(output.max(min).min(max)) / scale.step + f64::from(scale.zero_point))
                        .round() as u8
                };
                lookup.table = (0..=255).map(map).collect();
                scale
            }
            Operator::Softmax(softmax) => {
                let get_power = |distance: u8| {
                    libm::exp(-source.step * f64::from(distance)) * f64::from(i32::MAX)
                };
                softmax.powers = (0..=255).map(|distance| get_power(distance) as i32).collect();
                Scale { step: 1.0 / 256.0, zero_point: 0 }
            }
            Operator::Lstm(lstm) => {
                let scale = Scale::covering(range, 0.0);
                let scales = [source, scale].map(|scale| (scale.step, scale.zero_point));
                quantize_lstm(
                    lstm,
                    &parameters.weight,
                    stage.input.channels,
                    stage.shape.channels,
                    scales,
                );
                scale
            }
            Operator::History(history) => {
                history.initial.fill(source.zero_point);
                source
            }
            // The others stay within their input's range.
            _ => source,
        };
        let percent = (100 * stats[index].non_zero).div_ceil(input_count * stage.shape.values());
        let density = if scale.zero_point == 0 { percent as u8 } else { 100 };

        // A lookup with no function only gives a maximum the least activation as its padding.
        let is_padding = matches!(operator, Operator::Lookup(_)) && stage.finish.function.is_none();
        let zero_point = if is_padding { 0 } else { scale.zero_point };
        let output = TensorSpec { shape: stage.shape, zero_point, density };
        nodes.push(Node { operator, inputs: node.inputs.clone(), outputs: vec![output] });
        integers.extend(&nodes);
        scales.push(scale);
    }
    (nodes, scales)
}

/// What a stage's output was like in calibration.
#[derive(Clone, Copy, Debug, Default)]
struct ActivationStats {
    /// The least and the greatest value, with zero included.
    range: [f32; 2],
    non_zero: usize,
}

impl ActivationStats {
    fn of(value: f32) -> Self {
        Self { range: [value; 2], non_zero: usize::from(value != 0.0) }
    }

    fn with(self, other: Self) -> Self {
        let range = [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])];
        Self { range, non_zero: self.non_zero + other.non_zero }
    }
}

/// What each stage's output was like for each input.
fn observe(folded: &Folded, calibration: &[u8]) -> Vec<Vec<ActivationStats>> {
    let stages = &folded.model().graph.stages;
    let input_bytes = folded.model().input.layout.bytes();
    let of_block = |raw: &[u8]| {
        let outputs = folded.trace(raw, &[]);
        let of_input = |index: usize| {
            let values = outputs.iter().zip(stages).map(|(values, stage)| {
                &values[index * stage.shape.values()..][..stage.shape.values()]
            });
            values
                .map(|values| {
                    values
                        .iter()
                        .copied()
                        .map(ActivationStats::of)
                        .fold(ActivationStats::default(), ActivationStats::with)
                })
                .collect()
        };
        (0..raw.len() / input_bytes).map(of_input).collect::<Vec<_>>()
    };
    let values: usize = stages.iter().map(|stage| stage.shape.values()).sum();
    // A streaming model's inputs are one sequence.
    let is_sequence = has_state(&folded.model().graph.nodes);
    calibration
        .par_chunks(if is_sequence {
            calibration.len()
        } else {
            (COMPARED_VALUES / 16).div_ceil(values) * input_bytes
        })
        .flat_map_iter(of_block)
        .collect()
}

fn calibrate(folded: &Folded, calibration: &[u8]) -> Vec<ActivationStats> {
    let merge = |a: Vec<ActivationStats>, b: Vec<ActivationStats>| {
        a.into_iter().zip(b).map(|(a, b)| a.with(b)).collect()
    };
    observe(folded, calibration).into_iter().reduce(merge).unwrap_or_default()
}

/// Whether a node's scale follows from a range of its own, and not from its input's.
pub fn has_own_range(operator: &Operator, finish: Finish) -> bool {
    matches!(
        operator,
        Operator::Add(_)
            | Operator::GlobalAverage(_)
            | Operator::Lstm(_)
            | Operator::Multiply(_)
            | Operator::Products(_)
    ) || operator.get_weights().is_some() && !operator.is_head()
        || finish.function.is_some()
}

/// For each stage, the range that holds all but the most extreme inputs' activations.
pub fn tight_ranges(folded: &Folded, calibration: &[u8]) -> Vec<[f32; 2]> {
    let stats = observe(folded, calibration);
    let end = |stage: usize, side: usize| {
        let mut ends: Vec<f32> = stats.iter().map(|input| input[stage].range[side]).collect();
        ends.sort_by(|a, b| b.abs().total_cmp(&a.abs()));
        ends[ends.len() / CLIPPED_ONE_IN]
    };
    let graph = &folded.model().graph;
    let range = |(index, (node, stage)): (usize, (&Node, &Stage))| match has_own_range(
        &node.operator,
        stage.finish,
    ) {
        true => [0, 1].map(|side| end(index, side)),
        false => UNBOUNDED,
    };
    graph.nodes.iter().zip(&graph.stages).enumerate().map(range).collect()
}

/// The mean of the values in `x` that each weight of `stage` meets.
fn mean_inputs(stage: &Stage, x: &[f32]) -> Vec<f32> {
    let (len, mut means) = (stage.input.values(), vec![0.0; stage.weights()]);
    let sample = pool::average(Shape { height: x.len() / len, width: 1, channels: len }, x);
    // That is the gradient of each channel's mean output.
    let share = 1.0 / stage.shape.pixels() as f32;
    Weighted::new(stage).backward(&sample, |_, slope| slope.fill(share), None, &mut means);
    means
}

/// `means` are the float and the integer [`mean_inputs`], and `unit` is the value of a sum of 1 with a
/// multiplier of 1. Weights coarsen until sums are within `limit`.
fn weights(
    parameters: &Parameters,
    means: &[Vec<f32>; 2],
    source: Scale,
    unit: f64,
    max_multiplier: i32,
    limit: i64,
) -> Weights {
    let (mut all_values, mut rescales, most_bias) =
        (Vec::new(), Vec::new(), (SUM_LIMIT / 2) as f64);
    for (channel, &bias) in parameters.bias.iter().enumerate() {
        let column = |all: &[f32]| -> Vec<f64> {
            all.iter()
                .skip(channel)
                .step_by(parameters.bias.len())
                .map(|&value| value.into())
                .collect()
        };
        let (floats, integer_means) = (column(&parameters.weight), column(&means[1]));
        let mean_output = f64::from(bias)
            + floats.iter().zip(column(&means[0])).map(|(weight, mean)| weight * mean).sum::<f64>();
        let largest = floats.iter().fold(0.0, |most, weight| weight.abs().max(most));
        let mut multiplier =
            ((largest / 127.0 * source.step / unit).ceil() as i32).clamp(1, max_multiplier);
        loop {
            let sum_step = f64::from(multiplier) * unit;
            let values: Vec<i8> = floats
                .iter()
                .map(|weight| (weight * source.step / sum_step).round().clamp(-127.0, 127.0) as i8)
                .collect();
            let terms = values
                .iter()
                .zip(&integer_means)
                .map(|(&value, mean)| f64::from(value) * (mean + f64::from(source.zero_point)));
            let bias =
                (mean_output / sum_step - terms.sum::<f64>()).round().clamp(-most_bias, most_bias);
            if multiplier == max_multiplier
                || (bias.abs() < most_bias && sums_fit(&values, bias as i32, limit))
            {
                all_values.extend(values);
                rescales.push(Rescale { bias: bias as i32, multiplier });
                break;
            }
            multiplier = multiplier.saturating_add(multiplier / 16 + 1).min(max_multiplier);
        }
    }
    Weights { values: all_values, rounding: Rounding::Native(rescales) }
}

/// For a stage whose sums all have steps of `sum_step`.
fn shared_multiplier(sum_step: f64, range: [f32; 2]) -> (i32, Scale) {
    let whole = sum_step * f64::from(1 << Rescale::SHIFT);
    let multiplier =
        ((whole / Scale::covering(range, 0.0).step) as i32).clamp(1, Rescale::MAX_MULTIPLIER);
    let step = whole / f64::from(multiplier);
    (multiplier, Scale { step, zero_point: (f64::from(-range[0]) / step).round() as u8 })
}

fn addition(operands: [Scale; 2], range: [f32; 2]) -> (Addition, Scale) {
    let one = 1 << Addition::SHIFT;
    let scale = Scale::covering(range, operands[0].step.max(operands[1].step) / 16.0);
    let multipliers =
        operands.map(|operand| (operand.step / scale.step * f64::from(one)).round() as i32);
    let zeros: i32 = multipliers
        .iter()
        .zip(operands)
        .map(|(multiplier, operand)| multiplier * i32::from(operand.zero_point))
        .sum();
    (Addition { multipliers, offset: i32::from(scale.zero_point) * one + one / 2 - zeros }, scale)
}

fn create_multiplication(operands: [Scale; 2], range: [f32; 2]) -> (Multiplication, Scale) {
    const SHIFT: i32 = 30;
    let product_step = operands[0].step * operands[1].step;
    let scale = Scale::covering(range, product_step);
    let offset = (2 * u64::from(scale.zero_point) + 1) << (SHIFT - 1);
    let line = Line {
        offset: [offset as u32, (offset >> 32) as u32],
        multiplier: libm::scalbn(product_step / scale.step, SHIFT).round() as i32,
        shift: SHIFT - 32,
    };
    let requant = Requant { line, bounds: [0, 255], ..Requant::default() };
    (
        Multiplication { zero_points: operands.map(|operand| operand.zero_point.into()), requant },
        scale,
    )
}
