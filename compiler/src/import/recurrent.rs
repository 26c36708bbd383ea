//! LSTM and SVDF layers.

use sharpbit_model::graph::Matrix;
use sharpbit_model::graph::operators::{Lstm, Svdf};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::reference::recurrent::{GATE_COUNT, SvdfFilter};

use super::builder::{Builder, Holder, Value};
use super::fault::{Result, damaged};
use super::fixed::Scale;
use super::source::{SourceOperator, Tensor};
use super::{Interpreter, LstmState};
use crate::lstm::{create_cell, set_gains};
use crate::multiplier::Multiplier;

/// A float LSTM's cells get a range within these, as a power of two. Its tanh is flat beyond the first.
const CELL_RANGES: [f32; 2] = [8.0, 128.0];

fn get_only_scale(tensor: &Tensor) -> Result<f64> {
    match tensor.scales[..] {
        [scale] if (0.0..=f32::MAX).contains(&scale) => Ok(scale.into()),
        _ => Err("a tensor with no single scale".into()),
    }
}

/// Returns the integers of a constant whose type is one of `kinds`.
fn get_symmetric<T: TryFrom<i64>>(tensor: &Tensor, kinds: &[&str]) -> Result<Vec<T>> {
    kinds.contains(&tensor.kind).ok_or(format!("{} weights and int8 values", tensor.kind))?;
    tensor.zero_points.iter().all(|&zero| zero == 0).ok_or("weights whose zero point is not 0")?;
    Ok(tensor.get_integers()?.into_iter().filter_map(|value| value.try_into().ok()).collect())
}

impl<'a> Builder<'a> {
    fn list_tensors(&self, operator: &SourceOperator) -> Result<Vec<&'a Tensor<'a>>> {
        operator.inputs.iter().map(|&index| self.source.get_tensor(index)).collect()
    }

    pub fn add_lstm(
        &mut self,
        operator: &SourceOperator,
        cell_clip: f32,
        has_variables: bool,
        [x, y]: [&Value; 2],
    ) -> Result<Holder> {
        let tensors = self.list_tensors(operator)?;
        let (&[input_weights, recurrent_weights, biases], &[last_output, cells]) =
            tensors[1..].as_chunks::<GATE_COUNT>()
        else {
            return Err(damaged("an operator has too few inputs"));
        };
        let (input_count, unit_count) =
            (x.dims.last().copied().unwrap_or(1), y.dims.last().copied().unwrap_or(1));
        (last_output.len() == unit_count).ok_or("a batch of several sequences")?;
        let groups = [(input_weights, input_count), (recurrent_weights, unit_count), (biases, 1)];
        groups
            .iter()
            .all(|(tensors, len)| tensors.iter().all(|tensor| tensor.len() == unit_count * len))
            .ok_or("weights that do not suit its channels")?;
        let shape = Shape { height: x.len() / input_count, width: 1, channels: input_count };
        let (source, shape) = (self.get_shaped(x, shape)?, Shape { channels: unit_count, ..shape });
        let keeps_state = self
            .lstm_state
            .map_or(has_variables && shape.height == 1, |state| state == LstmState::Keep);

        let Some(interpreter) = self.interpreter else {
            // A cell grows by less than 1 in each step.
            let range = if keeps_state { f32::MAX } else { shape.height as f32 }
                .min(if cell_clip > 0.0 { cell_clip } else { f32::MAX });
            let cell_step = f64::from(
                (range.clamp(CELL_RANGES[0], CELL_RANGES[1]).ceil() as u32).next_power_of_two(),
            ) / 32768.0;
            let lstm =
                Lstm { cell: create_cell(cell_step, cell_clip), keeps_state, ..Lstm::default() };
            let node = self.push(lstm, &[source], shape, 0);
            for gate in 0..GATE_COUNT {
                let parts = groups
                    .iter()
                    .map(|(tensors, _)| tensors[gate].get_reals())
                    .collect::<Result<Vec<_>>>()?;
                let get_row = |unit: usize| {
                    parts
                        .iter()
                        .zip(&groups)
                        .flat_map(move |(reals, &(_, len))| &reals[unit * len..][..len])
                };
                self.float_parts[node].0.weight.extend((0..unit_count).flat_map(get_row));
            }
            return Ok(node.into());
        };
        (interpreter == Interpreter::TfliteMicro).ok_or("LiteRT's rounding")?;
        (cells.kind == "int16").ok_or(format!("{} cells", cells.kind))?;
        let output_scale = Scale::of(last_output)?;
        let (mut lstm, mut sum_steps) = (
            Lstm {
                cell: create_cell(get_only_scale(cells)?, cell_clip),
                keeps_state,
                ..Lstm::default()
            },
            [[0.0; GATE_COUNT]; 2],
        );
        for (side, (weights, scale)) in
            [(input_weights, x.scale), (recurrent_weights, output_scale)].into_iter().enumerate()
        {
            let (mut values, mut side_biases) = (Vec::new(), Vec::new());
            for gate in 0..GATE_COUNT {
                values.extend(get_symmetric::<i8>(weights[gate], &["int8"])?);
                side_biases.extend(if side == 0 {
                    get_symmetric(biases[gate], &["int32"])?
                } else {
                    vec![0; unit_count]
                });
                sum_steps[side][gate] = f64::from(scale.scale) * get_only_scale(weights[gate])?;
            }
            lstm.matrices[side] = Matrix::new(values, side_biases, scale.zero);
        }
        set_gains(&mut lstm.cell, sum_steps, output_scale.scale.into());
        let node = self.push(lstm, &[source], shape, output_scale.zero);
        Ok(self.map_activations(node.into(), y.scale.zero, |value| value))
    }

    /// Neither interpreter applies an int8 layer's fused activation.
    pub fn add_svdf(&mut self, operator: &SourceOperator, [x, y]: [&Value; 2]) -> Result<usize> {
        let interpreter = self.interpreter.ok_or("int8 values in a float model")?;
        let [_, features, time_weights, memory, ref bias @ ..] = self.list_tensors(operator)?[..]
        else {
            return Err(damaged("an operator has too few inputs"));
        };
        let filter_count = features.len() / x.len();
        let biases =
            bias.first().map_or(Ok(vec![0; y.len()]), |bias| get_symmetric(bias, &["int32"]))?;
        let is_whole = features.dims == [filter_count, x.len()]
            && time_weights.dims.first() == Some(&filter_count);
        (is_whole && filter_count.is_multiple_of(y.len()) && biases.len() == y.len())
            .ok_or("weights that do not suit its channels")?;
        let create_gain = |[first, second, output]: [f64; 3]| match interpreter {
            Interpreter::TfliteMicro => Multiplier::new(first * second / output).to_gain(),
            Interpreter::Litert => {
                Multiplier::new((first as f32 * second as f32 / output as f32).into()).to_gain()
            }
        };
        (time_weights.kind == "int16" || interpreter == Interpreter::TfliteMicro)
            .ok_or("an 8-bit memory and LiteRT's rounding")?;
        let memory_scale = get_only_scale(memory)?;
        let filter = SvdfFilter {
            feature_gain: create_gain([
                x.scale.scale.into(),
                get_only_scale(features)?,
                memory_scale,
            ]),
            unused_bits: if time_weights.kind == "int8" { 24 } else { 16 },
            feature_zero_point: memory.zero_points.first().map_or(0, |&zero| zero as i32),
            output_gain: create_gain([
                memory_scale,
                get_only_scale(time_weights)?,
                y.scale.scale.into(),
            ]),
        };
        (time_weights.kind == "int8" || filter.feature_zero_point == 0)
            .ok_or("a 16-bit memory whose zero point is not 0")?;
        let features =
            Matrix::new(get_symmetric(features, &["int8"])?, vec![0; filter_count], x.scale.zero);
        let svdf = Svdf {
            features,
            time_weights: get_symmetric(time_weights, &["int8", "int16"])?,
            biases,
            filter,
        };
        let source = self.get_shaped(x, Shape::flat(x.len()))?;
        Ok(self.push(svdf, &[source], Shape::flat(y.len()), y.scale.zero))
    }
}
