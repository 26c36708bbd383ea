//! A model run quickly on the host, unpacked, with the reference kernels' bits.
//!
//! Floats hold whole numbers below 2²⁴ exactly, in any order of addition. So sums of products use
//! the vectorised float layers, on activations less their zero point, and everything that rounds
//! is the runtime's own code.

use std::mem::take;

use sharpbit_runtime::ranges::{Familiarity, check_ranges};
use sharpbit_runtime::reference::Rescale;
use sharpbit_runtime::reference::imported::Requant;
use sharpbit_runtime::{Answer, LabelSet};

use super::Model;
use crate::code::Decoding;
use crate::float::pool;
use crate::float::weighted::Weighted;
use crate::graph::{Node, Operator, State, TensorSpec, create_state, is_inside};
use crate::signal::Extractor;
use crate::simd::vectorize;

const EXACT: i32 = 1 << 24;

pub struct Evaluator<'a> {
    model: &'a Model,
    decoding: Decoding,
    /// By node.
    layers: Vec<Layer>,
    /// For recordings.
    extractor: Option<Extractor>,
}

/// What a model makes of some raw inputs, one input after another.
pub struct Run {
    /// The first activations. For recordings, they are the features.
    pub taken: Vec<u8>,
    pub scores: Vec<i32>,
    pub familiarities: Vec<Familiarity>,
}

#[derive(Default)]
struct Layer {
    /// Float weights that add up to the node's, each small enough for exact sums. Most nodes have one.
    parts: Vec<Vec<f32>>,
    /// With the input's zero point taken back out of the bias.
    rescales: Vec<Rescale>,
}

impl Layer {
    /// A node with no weights gets an empty layer. `nodes` has those before it.
    fn new(node: &Node, nodes: &[Node]) -> Self {
        let Some(weights) = node.operator.get_weights() else { return Self::default() };
        let input_zero = node.get_inputs(nodes)[0].zero_point;
        let (mut layer, channels) = (Self::default(), weights.rounding.count_channels());
        for (channel, (values, rescale)) in weights.iter_channels().enumerate() {
            let (mut part, mut reach) = (0, 0);
            for (k, &value) in values.iter().enumerate() {
                let term = 255 * i32::from(value).abs();
                (part, reach) =
                    if reach + term < EXACT { (part, reach + term) } else { (part + 1, term) };
                if part == layer.parts.len() {
                    layer.parts.push(vec![0.0; weights.values.len()]);
                }
                layer.parts[part][k * channels + channel] = value.into();
            }
            let padding =
                i32::from(input_zero) * values.iter().map(|&value| i32::from(value)).sum::<i32>();
            layer.rescales.push(Rescale { bias: rescale.bias + padding, ..rescale });
        }
        layer
    }

    fn sums(&self, geometry: Weighted, x: &[f32]) -> Vec<i32> {
        let parts = self.parts.iter().map(|weights| integers(geometry.apply(x, weights)));
        parts
            .reduce(|sums, part| sums.into_iter().zip(part).map(|(a, b)| a + b).collect())
            .unwrap_or_default()
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(model: &'a Model) -> Self {
        let layer = |node| Layer::new(node, &model.nodes);
        let input = &model.input;
        Self {
            model,
            decoding: model.decoding(),
            layers: model.nodes.iter().map(layer).collect(),
            extractor: input.signal.as_ref().map(|signal| signal.extractor(input.layout)),
        }
    }

    /// The labels and the log-odds for one input's scores.
    pub fn answer(&self, scores: &[i32]) -> (LabelSet, i32) {
        let (labels, margin) = self.decoding.decode(scores);
        (labels, self.model.calibration.log_odds(margin))
    }

    /// Returns the answer that a device gives with these `scores` to an input of this `familiarity`.
    pub fn create_answer<'s>(&self, scores: &'s [i32], familiarity: Familiarity) -> Answer<'s> {
        let (labels, log_odds) = self.answer(scores);
        let log_odds =
            if familiarity == Familiarity::NoReading { Answer::NO_CONFIDENCE } else { log_odds };
        Answer { labels, scores, log_odds, unfamiliar: familiarity != Familiarity::Familiar }
    }

    /// Returns the state at the start of a sequence.
    pub fn create_state(&self) -> State {
        create_state(&self.model.nodes)
    }

    /// Whether a device that said this of one raw input has the same bits.
    pub fn agrees(&self, raw: &[u8], answered: Answer) -> bool {
        self.agrees_on_step(raw, &mut self.create_state(), answered)
    }

    /// The same for the next input of a sequence.
    pub fn agrees_on_step(&self, raw: &[u8], state: &mut State, answered: Answer) -> bool {
        let run = self.run_steps(raw, state);
        answered == self.create_answer(&run.scores, run.familiarities[0])
    }

    /// The scores of some raw inputs, one input after another.
    pub fn scores(&self, raw: &[u8]) -> Vec<i32> {
        self.run(raw).scores
    }

    /// A streaming model takes the inputs as one sequence.
    pub fn run(&self, raw: &[u8]) -> Run {
        self.run_steps(raw, &mut self.create_state())
    }

    /// Runs the next inputs of a sequence.
    pub fn run_steps(&self, raw: &[u8], state: &mut State) -> Run {
        let count = raw.len() / self.model.input.layout.bytes();
        let input = &self.model.input;
        let (taken, familiarities) = match &self.extractor {
            Some(extractor) => {
                let features = extractor.features(raw);
                let to_familiarity = |is_unfamiliar| {
                    if is_unfamiliar { Familiarity::Unfamiliar } else { Familiarity::Familiar }
                };
                let familiarities =
                    extractor.unfamiliar(&features).into_iter().map(to_familiarity).collect();
                (features, familiarities)
            }
            None => {
                let check_input = |raw| check_ranges(input.layout.reading, raw, &input.ranges);
                (
                    input.activations(raw),
                    raw.chunks(input.layout.bytes()).map(check_input).collect(),
                )
            }
        };
        // A node takes a whole batch before the next node starts, unless a later one writes what it reads.
        let nodes = &self.model.nodes;
        let has_feedback =
            nodes.iter().any(|node| matches!(node.operator, Operator::WriteVariable(_)));
        let (batch_len, mut scores) = (if has_feedback { 1 } else { count.max(1) }, Vec::new());
        for batch in taken.chunks(batch_len * input.shape().values()) {
            let mut pass = Pass { state: take(state), ..Pass::new(batch, batch_len) };
            nodes.iter().zip(&self.layers).for_each(|(node, layer)| pass.run(node, nodes, layer));
            scores.extend(pass.scores.into_iter().flatten());
            *state = pass.state;
        }
        Run { scores, taken, familiarities }
    }
}

/// Some inputs on their way through nodes.
pub struct Pass<'a> {
    taken: &'a [u8],
    /// Each node's activations, less its zero point.
    pub outputs: Vec<Vec<f32>>,
    /// By input.
    scores: Vec<Vec<i32>>,
    state: State,
}

impl<'a> Pass<'a> {
    /// From the first activations of `count` inputs.
    pub fn new(taken: &'a [u8], count: usize) -> Self {
        let scores = vec![Vec::new(); count];
        Self { taken, outputs: Vec::new(), scores, state: State::new() }
    }

    /// Runs the next of `nodes`, in a model that is still being made.
    pub fn extend(&mut self, nodes: &[Node]) {
        let node = &nodes[self.outputs.len()];
        self.state.push(node.create_state());
        self.run(node, nodes, &Layer::new(node, nodes));
    }

    fn run(&mut self, node: &Node, nodes: &[Node], layer: &Layer) {
        let (inputs, output) = (node.get_inputs(nodes), node.get_output());
        let stage = node.get_stage(nodes);
        let get_source = || &self.outputs[node.inputs[0].node][..];
        let values = if node.is_input() {
            subtract_zero_point(self.taken, output)
        } else if let Some(weights) = node.operator.get_weights() {
            let sums = layer.sums(Weighted::new(&stage), get_source());
            match weights.rounding.get_requants() {
                Some(requants) => requantized(sums, requants, &layer.rescales, output.zero_point),
                None if node.operator.is_head() => {
                    for (scores, sums) in
                        self.scores.iter_mut().zip(sums.chunks(output.shape.channels))
                    {
                        scores.extend(
                            sums.iter()
                                .zip(&layer.rescales)
                                .map(|(&sum, rescale)| rescale.score(sum)),
                        );
                    }
                    Vec::new()
                }
                None => activations(sums, &layer.rescales, output.zero_point),
            }
        } else if is_plain_maximum(&node.operator, &inputs, output) {
            pool::max(&stage, get_source())
        } else {
            self.run_reference(node, &inputs)
        };
        self.outputs.push(values);
    }

    /// Runs the operator's own evaluation, one input at a time.
    fn run_reference(&mut self, node: &Node, specs: &[TensorSpec]) -> Vec<f32> {
        let batches = Vec::from_iter(node.inputs.iter().zip(specs).map(|(outlet, spec)| {
            let values = self.outputs[outlet.node].iter();
            Vec::from_iter(values.map(|&value| (value + f32::from(spec.zero_point)) as u8))
        }));
        let (mut activations, state) =
            (Vec::new(), &mut self.state[node.get_state_owner(self.outputs.len())]);
        for (index, scores) in self.scores.iter_mut().enumerate() {
            let inputs = Vec::from_iter(specs.iter().zip(&batches).map(|(spec, batch)| {
                spec.to_tensor(&batch[index * spec.shape.values()..][..spec.shape.values()])
            }));
            scores.extend(node.operator.compute_scores(&inputs));
            activations.extend(node.operator.evaluate(&inputs, node.get_output(), state));
        }
        subtract_zero_point(&activations, node.get_output())
    }
}

fn subtract_zero_point(activations: &[u8], spec: TensorSpec) -> Vec<f32> {
    activations.iter().map(|&value| f32::from(value) - f32::from(spec.zero_point)).collect()
}

/// Whether it is a maximum that has no padding and keeps the zero point, so that the float kernel gives its bits.
fn is_plain_maximum(operator: &Operator, inputs: &[TensorSpec], output: TensorSpec) -> bool {
    match operator {
        Operator::MaxPool(pool) => {
            inputs[0].zero_point == output.zero_point
                && is_inside(pool.window, [inputs[0].shape, output.shape])
        }
        _ => matches!(operator, Operator::GlobalMax(_)),
    }
}

fn integers(sums: Vec<f32>) -> Vec<i32> {
    vectorize! {
        // SAFETY: each is a whole number within ±2²⁴. The checked cast does not vectorise.
        sums.into_iter().map(|sum| unsafe { sum.to_int_unchecked() }).collect()
    }
}

fn activations(mut sums: Vec<i32>, rescales: &[Rescale], zero_point: u8) -> Vec<f32> {
    vectorize! {
        for pixel in sums.chunks_exact_mut(rescales.len()) {
            for (sum, rescale) in pixel.iter_mut().zip(rescales) {
                *sum = i32::from(rescale.activation(*sum, zero_point)) - i32::from(zero_point);
            }
        }
        sums.into_iter().map(|activation| activation as f32).collect()
    }
}

/// The same for an imported layer, whose `rescales` hold only a bias.
fn requantized(
    mut sums: Vec<i32>,
    requants: &[Requant],
    rescales: &[Rescale],
    zero_point: u8,
) -> Vec<f32> {
    vectorize! {
        for pixel in sums.chunks_exact_mut(requants.len()) {
            for (sum, (requant, rescale)) in pixel.iter_mut().zip(requants.iter().zip(rescales)) {
                *sum = i32::from(requant.apply(sum.wrapping_add(rescale.bias))) - i32::from(zero_point);
            }
        }
        sums.into_iter().map(|activation| activation as f32).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sharpbit_runtime::reference::Rescale;
    use sharpbit_runtime::reference::imported::{Line, Requant};

    use crate::simd::testing::{check_each_width, random_len};

    #[test]
    fn vectorised_requantization_matches_the_scalar_reference() {
        check_each_width(40, |rng| {
            let (channel_count, zero_point) = (1 + random_len(rng, 70), rng.random());
            let sums = Vec::from_fn(channel_count * random_len(rng, 5), |_| {
                rng.random_range(-1 << 24..1 << 24) >> rng.random_range(0..20)
            });
            let rescales = Vec::from_fn(channel_count, |_| Rescale {
                bias: rng.random_range(-999..999),
                multiplier: rng.random_range(0..=Rescale::MAX_MULTIPLIER),
            });
            let requants = Vec::from_fn(channel_count, |_| Requant {
                line: Line {
                    offset: [rng.random(), rng.random_range(0..999)],
                    multiplier: rng.random_range(0..i32::MAX),
                    shift: rng.random_range(-2..9),
                },
                pivot: rng.random_range(-99..99),
                drop: rng.random(),
                fine: rng.random(),
                bounds: [3, 250],
            });
            let compute_expected = |activation: &dyn Fn(i32, usize) -> u8| {
                Vec::from_fn(sums.len(), |i| {
                    f32::from(activation(sums[i], i % channel_count)) - f32::from(zero_point)
                })
            };
            assert_eq!(super::integers(sums.iter().map(|&sum| sum as f32).collect()), sums);
            assert_eq!(
                super::activations(sums.clone(), &rescales, zero_point),
                compute_expected(&|sum, channel| rescales[channel].activation(sum, zero_point))
            );
            assert_eq!(
                super::requantized(sums.clone(), &requants, &rescales, zero_point),
                compute_expected(
                    &|sum, channel| requants[channel].apply(sum + rescales[channel].bias)
                )
            );
        });
    }
}
