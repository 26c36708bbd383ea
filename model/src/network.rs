//! The float model: a graph, and the values that it has learned.

use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::reference::{MAX_SCORE, SCORE_UNIT};

use crate::float::{add_bias, join_rows};
use crate::geometry::{Finish, Stage};
use crate::graph::{Node, Operator, TensorSpec};
use crate::input::{Input, byte_floats};

/// Each member is a chain from an input to a head, unless the members share one frozen backbone.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// By node.
    pub stages: Vec<Stage>,
    /// Of each stage with weights, in order, as a checkpoint has them.
    pub names: Vec<String>,
}

impl Graph {
    /// Appends a node, and returns its index.
    pub fn push(
        &mut self,
        operator: impl Into<Operator>,
        inputs: &[usize],
        shape: Shape,
        finish: Finish,
    ) -> usize {
        let node = Node::new(operator, inputs, TensorSpec::new(shape, 0));
        self.stages.push(Stage { finish, ..node.get_stage(&self.nodes) });
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn macs(&self) -> usize {
        self.stages.iter().map(Stage::macs).sum()
    }

    pub fn last(&self) -> (usize, Shape) {
        (self.stages.len() - 1, self.stages[self.stages.len() - 1].shape)
    }

    /// Yields the width of each head, with its entry in `outputs`.
    pub fn select_heads<T>(&self, outputs: Vec<T>) -> impl Iterator<Item = (usize, T)> {
        let heads = self.nodes.iter().zip(outputs).filter(|(node, _)| node.operator.is_head());
        heads.map(|(node, output)| (node.get_output().shape.values(), output))
    }
}

/// Added to a variance before its root is taken.
pub const VARIANCE_FLOOR: f32 = 1e-5;

/// A stage's learned values. Those that it lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Parameters {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
    /// Batch norm's scale.
    pub gain: Vec<f32>,
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Parameters {
    /// The same function with batch norm folded into the weights and the bias.
    pub fn folded(&self) -> Self {
        let (mut weight, mut bias) = (self.weight.clone(), self.bias.clone());
        for (channel, gain) in self.gain.iter().enumerate() {
            let factor = gain / (self.variance[channel] + VARIANCE_FLOOR).sqrt();
            weight
                .iter_mut()
                .skip(channel)
                .step_by(self.gain.len())
                .for_each(|weight| *weight *= factor);
            bias[channel] -= self.mean[channel] * factor;
        }
        Self { weight, bias, ..Self::default() }
    }
}

/// A hash of some stages' values.
pub fn fingerprint(parameters: &[Parameters]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&crate::serialization::serialize(&parameters)))
}

/// What training produces.
#[derive(Clone, Debug)]
pub struct FloatModel {
    pub graph: Graph,
    pub input: Input,
    /// The value of one step of an input activation.
    pub input_step: f32,
    /// By stage.
    pub parameters: Vec<Parameters>,
}

/// A float model with batch norm folded away, ready to run.
#[derive(Clone, Debug)]
pub struct Folded(FloatModel);

impl FloatModel {
    pub fn fold(&self) -> Folded {
        let mut graph = self.graph.clone();
        graph.stages.iter_mut().for_each(|stage| stage.finish.batch_norm = false);
        Folded(Self {
            graph,
            parameters: self.parameters.iter().map(Parameters::folded).collect(),
            ..self.clone()
        })
    }
}

impl Folded {
    pub fn model(&self) -> &FloatModel {
        &self.0
    }

    /// Every stage's output for some raw inputs, each clipped to its range if there are `ranges`.
    pub fn trace(&self, raw: &[u8], ranges: &[[f32; 2]]) -> Vec<Vec<f32>> {
        let mut floats = self.0.input.floats(raw, self.0.input_step);
        // The input node has any zero point beyond that of the readings' type.
        let offset = f32::from(self.0.graph.nodes[0].get_output().zero_point) * self.0.input_step;
        floats.iter_mut().for_each(|value| *value -= offset);
        self.outputs(floats, ranges)
    }

    /// The logits of some inputs that are already scaled.
    pub fn logits(&self, input: Vec<f32>) -> Vec<f32> {
        self.0
            .graph
            .select_heads(self.outputs(input, &[]))
            .reduce(|(a, left), (b, right)| (a + b, join_rows([a, b], &left, &right)))
            .unwrap_or_default()
            .1
    }

    fn outputs(&self, input: Vec<f32>, ranges: &[[f32; 2]]) -> Vec<Vec<f32>> {
        let model = &self.0;
        let mut outputs: Vec<Vec<f32>> = Vec::new();
        for ((node, stage), parameters) in
            model.graph.nodes.iter().zip(&model.graph.stages).zip(&model.parameters)
        {
            let inputs = node.inputs.iter().map(|outlet| &outputs[outlet.node][..]);
            let inputs = Vec::from_iter(inputs.chain(node.is_input().then_some(&input[..])));
            let mut y = node
                .operator
                .evaluate_float(stage, &inputs, &parameters.weight)
                .expect("a float graph has only operators with a float form");
            if !parameters.bias.is_empty() {
                add_bias(
                    &mut y,
                    &parameters.bias,
                    if stage.finish.relu { 0.0 } else { f32::NEG_INFINITY },
                );
            } else if stage.finish.relu {
                y.iter_mut().for_each(|value| *value = value.max(0.0));
            }
            if let Some(function) = stage.finish.function {
                y.iter_mut().for_each(|value| *value = function.apply(*value));
            }
            for [low, high] in
                stage.finish.bounds.into_iter().chain(ranges.get(outputs.len()).copied())
            {
                y.iter_mut().for_each(|value| *value = value.max(low).min(high));
            }
            outputs.push(y);
        }
        outputs
    }

    /// The logits of some raw inputs in the integer model's unit, so that the same decoder serves.
    pub fn scores(&self, raw: &[u8]) -> Vec<i32> {
        self.scores_of(self.0.input.floats(raw, self.0.input_step))
    }

    /// The same for recordings whose features are at hand.
    pub fn scores_of_features(&self, features: &[u8]) -> Vec<i32> {
        self.scores_of(byte_floats(features, self.0.input_step))
    }

    fn scores_of(&self, input: Vec<f32>) -> Vec<i32> {
        self.logits(input)
            .iter()
            .map(|logit| ((logit * SCORE_UNIT as f32).round() as i32).clamp(-MAX_SCORE, MAX_SCORE))
            .collect()
    }
}
