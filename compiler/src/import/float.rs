//! A float graph's way through the quantizer, and how well its integer form agrees with it.

use rand::RngExt;
use serde::Serialize;
use sharpbit_model::graph::Node;
use sharpbit_model::input::Input;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::layout::Layout;
use sharpbit_model::network::{FloatModel, Folded, Graph};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::{Model, Result, bail, ensure, limits};
use sharpbit_runtime::ReadingType;

use super::builder::Builder;
use super::fixed::Scale;
use crate::quantize::{self, UNBOUNDED, has_own_range, quantize_graph};

/// The inputs of noise that stand in for data, where the file has every range.
const NOISE_COUNT: usize = 16;
/// How many inputs are compared at once.
const BATCH_LEN: usize = 8;

/// The integer model against the float one, on the calibration data.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Agreement {
    pub input_count: usize,
    /// The inputs with the same answer, or with the same largest output if the model has no labels.
    pub same_count: usize,
    /// Of the outputs, in their real units.
    pub rms_error: f64,
}

pub struct FloatImport {
    folded: Folded,
    pub input_scale: Scale,
    /// The file itself clips and rounds its input.
    is_input_quantized: bool,
    /// The first activations of the calibration data, or of noise.
    activations: Vec<u8>,
    /// The ranges to try. An empty list stands for all that the data reaches.
    pub candidate_ranges: Vec<Vec<[f32; 2]>>,
}

impl FloatImport {
    /// `calibration` has raw inputs in `layout`. Integer readings have the file's `input_scale`, if it has one.
    pub fn new(
        builder: Builder,
        layout: Layout,
        input_scale: Option<Scale>,
        calibration: Option<&[u8]>,
    ) -> Result<Self> {
        let measured = calibration.map(|raw| {
            layout
                .numbers(raw)
                .filter(|number| number.is_finite())
                .fold([0f32; 2], |[min, max], number| {
                    [min.min(number as f32), max.max(number as f32)]
                })
        });
        let input_scale = match (input_scale, layout.reading) {
            (None, ReadingType::U8) => Some(Scale { scale: 1.0, zero: 0 }),
            (None, ReadingType::I8) => Some(Scale { scale: 1.0, zero: 128 }),
            (None, _) => builder
                .input_range
                .or(measured)
                .map(|range| quantize::Scale::covering(range, 0.0).into()),
            (given, _) => given,
        };
        let (mut graph, mut parameters, mut file_ranges) =
            (Graph::default(), Vec::new(), Vec::new());
        for (node, (values, finish)) in builder.nodes.into_iter().zip(builder.float_parts) {
            let has_both_ends = |bounds: &[f32; 2]| bounds[0] > f32::MIN && bounds[1] < f32::MAX;
            let bounds =
                finish.bounds.filter(has_both_ends).map(|[min, max]| [min.min(0.0), max.max(0.0)]);
            file_ranges.push(if has_own_range(&node.operator, finish) {
                bounds
            } else {
                Some(UNBOUNDED)
            });
            let inputs = Vec::from_iter(node.inputs.iter().map(|outlet| outlet.node));
            graph.push(node.operator.clone(), &inputs, node.get_output().shape, finish);
            parameters.push(values);
        }
        let is_finite = parameters
            .iter()
            .flat_map(|values| values.weight.iter().chain(&values.bias))
            .all(|value| value.is_finite());
        ensure!(is_finite, Data, "it has a weight that is infinite. Train or convert it again");
        limits::check(&graph.stages)?;
        let file_ranges = file_ranges.into_iter().collect::<Option<Vec<_>>>();
        let Some(input_scale) =
            input_scale.filter(|_| calibration.is_some() || file_ranges.is_some())
        else {
            bail!(
                Options,
                [Calibrate],
                "it computes in float, so its ranges must be measured. Give some typical inputs to calibrate it on"
            );
        };
        graph.nodes[0].outputs[0].zero_point = input_scale.zero;
        let rng = &mut stream(0, Purpose::Noise, 0);
        let activations = match calibration {
            Some(raw) => input_scale.create_input(layout).activations(raw),
            None => Vec::from_fn(NOISE_COUNT * layout.shape.values(), |_| rng.random()),
        };
        let input = Input::bare(Layout { reading: ReadingType::U8, ..layout }, false);
        let folded = FloatModel { graph, input, input_step: input_scale.scale, parameters }.fold();
        // The file's own ranges are from more data, and its runtime clips to them too.
        let candidate_ranges = file_ranges.map_or_else(
            || vec![Vec::new(), quantize::tight_ranges(&folded, &activations)],
            |ranges| vec![ranges],
        );
        Ok(Self {
            folded,
            input_scale,
            is_input_quantized: builder.input_range.is_some(),
            activations,
            candidate_ranges,
        })
    }

    /// Returns the integer nodes, and the scale of each head.
    pub fn quantize(&self, ranges: &[[f32; 2]]) -> (Vec<Node>, Vec<Scale>) {
        let (nodes, scales) = quantize_graph(&self.folded, &self.activations, ranges);
        (
            nodes,
            self.folded.model().graph.select_heads(scales).map(|(_, scale)| scale.into()).collect(),
        )
    }

    /// `scales` are those of the heads of `model`, which is this one in integers.
    pub fn compare(&self, model: &Model, scales: &[Scale], raw: &[u8]) -> Agreement {
        let (evaluator, layout) = (Evaluator::new(model), model.input.layout);
        let heads = model.nodes.iter().filter(|node| node.operator.is_head()).zip(scales);
        let scales = Vec::from_iter(
            heads.flat_map(|(node, &scale)| vec![scale; node.get_output().shape.values()]),
        );
        let has_thresholds =
            model.coding.raw_outputs.as_ref().is_some_and(|outputs| !outputs.limits.is_empty());
        let find_largest =
            |reals: &[f32]| (0..reals.len()).rev().max_by(|&a, &b| reals[a].total_cmp(&reals[b]));
        let (mut same_count, mut squares) = (0, 0.0);
        for batch in
            raw.chunks(if model.has_state() { raw.len() } else { BATCH_LEN * layout.bytes() })
        {
            let inputs = match layout.reading {
                ReadingType::F32 if !self.is_input_quantized => layout
                    .numbers(batch)
                    .map(|number| if number.is_nan() { 0.0 } else { number as f32 })
                    .collect(),
                _ => model
                    .input
                    .activations(batch)
                    .into_iter()
                    .map(|value| self.input_scale.real(value))
                    .collect(),
            };
            let (all_expected, all_scores) = (self.folded.logits(inputs), evaluator.scores(batch));
            for (expected, scores) in
                all_expected.chunks(scales.len()).zip(all_scores.chunks(scales.len()))
            {
                let actual = Vec::from_iter(
                    scores
                        .iter()
                        .zip(&scales)
                        .map(|(score, scale)| scale.real((score + 128) as u8)),
                );
                let rounded = Vec::from_iter(
                    expected
                        .iter()
                        .zip(&scales)
                        .map(|(&real, scale)| i32::from(scale.activation(real)) - 128),
                );
                same_count += usize::from(match has_thresholds {
                    true => evaluator.answer(scores).0 == evaluator.answer(&rounded).0,
                    false => find_largest(&actual) == find_largest(expected),
                });
                squares +=
                    actual.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>();
            }
        }
        let input_count = raw.len() / layout.bytes();
        Agreement {
            input_count,
            same_count,
            rms_error: (squares / (input_count * scales.len()) as f64).sqrt(),
        }
    }
}

impl From<quantize::Scale> for Scale {
    fn from(scale: quantize::Scale) -> Self {
        Self { scale: scale.step as f32, zero: scale.zero_point }
    }
}
