//! A graph with parameters on a device, for one member or for several of one shape.

use rand::{Rng, RngExt};
use sharpbit_compiler::quantize::UNBOUNDED;
use sharpbit_model::geometry::Stage;
use sharpbit_model::graph::{Node, Operator};
use sharpbit_model::network::{Graph, Parameters};

use super::augment::Augmenter;
use super::backend::Backend;

/// Where a convolution's batch norm starts. More ReLUs are then off, which kernels that skip zeros gain from.
const SPARSE_BIAS: f32 = -0.5;

/// Small random weights, and each output at its base rate's logit.
pub fn initial(graph: &Graph, base_logits: &[f32], rng: &mut impl Rng) -> Vec<Parameters> {
    let mut base_logits = base_logits.iter();
    let of_stage = |(node, stage): (&Node, &Stage)| {
        let channels = if stage.fan_in == 0 { 0 } else { stage.shape.channels };
        let reach = (1.0 / stage.fan_in as f32).sqrt();
        let weight = (0..stage.weights()).map(|_| rng.random_range(-reach..reach)).collect();
        let bias = if node.operator.is_head() {
            base_logits.by_ref().take(channels).copied().collect()
        } else if stage.finish.batch_norm && stage.window.is_some() {
            vec![SPARSE_BIAS; channels]
        } else {
            vec![0.0; channels]
        };
        let gain = vec![1.0; if stage.finish.batch_norm { channels } else { 0 }];
        Parameters { weight, bias, gain, ..Parameters::default() }
    };
    graph.nodes.iter().zip(&graph.stages).map(of_stage).collect()
}

pub struct Network<'a, B: Backend> {
    graph: &'a Graph,
    members: usize,
    /// Each stage's weights, bias and gain, as far as it has them.
    pub parameters: Vec<Vec<B::Tensor>>,
    /// The weight, in the loss, of each convolution's mean activation.
    pub sparsity: f32,
    /// Each stage's range, if weights and activations are rounded as in the integer model.
    pub ranges: &'a [[f32; 2]],
}

/// A forward pass over one batch.
pub struct Pass<B: Backend> {
    /// The logits, or the last stage's output in a graph with no head.
    pub output: B::Tensor,
    /// The mean and the variance of each stage with batch norm.
    statistics: Vec<[B::Tensor; 2]>,
}

impl<'a, B: Backend> Network<'a, B> {
    /// `tensor` makes either variables or constants.
    pub fn new(
        graph: &'a Graph,
        members: &[&[Parameters]],
        tensor: impl Fn(&[f32]) -> B::Tensor,
    ) -> Self {
        let of_stage = |index: usize| {
            let fields = members
                .iter()
                .map(|member| [&member[index].weight, &member[index].bias, &member[index].gain]);
            let joined = (0..3).map(|field| {
                Vec::from_iter(fields.clone().map(|fields| &fields[field][..])).concat()
            });
            joined.take_while(|values| !values.is_empty()).map(|values| tensor(&values)).collect()
        };
        let parameters = (0..graph.stages.len()).map(of_stage).collect();
        Self { graph, members: members.len(), parameters, sparsity: 0.0, ranges: &[] }
    }

    /// Each member has as many samples as `augmenter` says. Without them, nothing is dropped out.
    pub fn forward(
        &self,
        backend: &mut B,
        input: B::Tensor,
        mut augmenter: Option<(&mut Augmenter<B>, usize)>,
    ) -> Pass<B> {
        let (mut outputs, mut statistics) = (vec![input], Vec::new());
        for (index, (node, stage)) in
            self.graph.nodes.iter().zip(&self.graph.stages).enumerate().skip(1)
        {
            let x = &outputs[node.inputs.first().map_or(0, |outlet| outlet.node)];
            let mut y = match &node.operator {
                Operator::Input(_) => x.clone(),
                operator if operator.get_weights().is_some() => {
                    let variables = &self.parameters[index];
                    let rounded = (!self.ranges.is_empty())
                        .then(|| backend.rounded_weights(&variables[0], stage.shape.channels));
                    let sparsity = if stage.finish.batch_norm && stage.finish.relu {
                        self.sparsity
                    } else {
                        0.0
                    };
                    let (y, moments) = backend.layer(
                        stage,
                        x,
                        [rounded.as_ref().unwrap_or(&variables[0]), &variables[1]],
                        variables.get(2),
                        sparsity,
                    );
                    statistics.extend(moments);
                    y
                }
                Operator::MaxPool(_) | Operator::GlobalMax(_) => backend.max(stage, x),
                Operator::GlobalAverage(_) => backend.average(stage, x),
                Operator::Add(_) => backend.add_relu(x, &outputs[node.inputs[1].node]),
                Operator::Products(_) => backend.products(stage, x),
                operator => unreachable!("no layer expands to {}", operator.get_name()),
            };
            if let Some((augmenter, samples)) = augmenter
                .as_mut()
                .filter(|_| matches!(node.operator, Operator::Dense(_)) && stage.finish.relu)
            {
                y = augmenter.drop_out(backend, y, *samples * stage.shape.values());
            }
            if let Some(&[low, high]) = self.ranges.get(index).filter(|&&range| range != UNBOUNDED)
            {
                y = backend.rounded(&y, [low, high], ((high - low) / 255.0).max(f32::MIN_POSITIVE));
            }
            outputs.push(y);
        }
        let last = outputs[outputs.len() - 1].clone();
        let logits = self
            .graph
            .select_heads(outputs)
            .reduce(|(a, left), (b, right)| (a + b, backend.joined([a, b], &left, &right)));
        Pass { output: logits.map_or(last, |logits| logits.1), statistics }
    }

    /// Each member's learned values, with batch norm's statistics measured afresh over some batches.
    pub fn finish(
        mut self,
        backend: &mut B,
        batches: usize,
        mut batch: impl FnMut(&mut B, usize) -> B::Tensor,
    ) -> Vec<Vec<Parameters>> {
        let values = |stage: &Vec<B::Tensor>| {
            Vec::from_iter(stage.iter().map(|tensor| backend.values(tensor)))
        };
        let mut learned: Vec<Vec<Vec<f32>>> = self.parameters.iter().map(values).collect();
        self.parameters = learned
            .iter()
            .map(|stage| stage.iter().map(|values| backend.constant(values)).collect())
            .collect();
        let mut normed: Vec<_> = learned.iter_mut().filter(|stage| stage.len() == 3).collect();
        normed.iter_mut().for_each(|stage| stage.extend(vec![vec![0.0; stage[2].len()]; 2]));
        for number in 0..if normed.is_empty() { 0 } else { batches } {
            let input = batch(backend, number);
            for (stage, statistics) in
                normed.iter_mut().zip(self.forward(backend, input, None).statistics)
            {
                for (means, tensor) in stage[3..].iter_mut().zip(&statistics) {
                    means
                        .iter_mut()
                        .zip(backend.values(tensor))
                        .for_each(|(mean, value)| *mean += value / batches as f32);
                }
            }
        }
        let extract_member = |member: usize, stage: &[Vec<f32>]| {
            let part = |all: &Vec<f32>| {
                all[member * all.len() / self.members..][..all.len() / self.members].to_vec()
            };
            let [weight, bias, gain, mean, variance] =
                std::array::from_fn(|field| stage.get(field).map_or_default(part));
            Parameters { weight, bias, gain, mean, variance }
        };
        (0..self.members)
            .map(|member| learned.iter().map(|stage| extract_member(member, stage)).collect())
            .collect()
    }
}
