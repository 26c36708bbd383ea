//! Convolutions, dense layers and reductions: the operators that rescale sums.

use sharpbit_model::geometry::POINT;
use sharpbit_model::graph::operators::{
    Conv, Dense, Depthwise, GlobalAverage, GlobalMax, MaxPool, Select,
};
use sharpbit_model::graph::{Operator, Rounding, Weights, get_sum_range};
use sharpbit_model::limits;
use sharpbit_model::network::Parameters;
use sharpbit_runtime::reference::imported::Requant;
use sharpbit_runtime::reference::layers::{Shape, Window};

use super::Interpreter;
use super::builder::{Builder, Value};
use super::fault::Result;
use super::fit::fit;
use super::source::{Op, Padding, Reduction, SourceOperator, Tensor};
use super::windows::turn;
use crate::multiplier::Multiplier;

/// The rescaling of a sum of products of these weights with `x`, and a bias.
/// `rule` takes that sum as the file means it, about both zero points.
fn fit_requant(
    weights: &[i8],
    bias: i64,
    [x, y]: [&Value; 2],
    bounds: [u8; 2],
    scale: f64,
    rule: impl Fn(i64) -> i64,
) -> Result<Requant> {
    let [min, max] = get_sum_range(weights, 0);
    let pivot = i64::from(x.scale.zero) * (min + max) / 255 - bias;
    fit(scale, pivot, min..=max, bounds, |sum| rule(sum - pivot) + i64::from(y.scale.zero))
}

/// A layer's weights, for an int8 graph or for a float one.
type Learned = (Weights, Parameters);

impl<'a> Builder<'a> {
    /// Returns an operator's weights, which have `rank` axes.
    fn get_filter(&self, operator: &SourceOperator, rank: usize) -> Result<&'a Tensor<'a>> {
        let filter = self.source.get_tensor(operator.inputs[1])?;
        (filter.dims.len() == rank && filter.is_constant())
            .ok_or("weights that are not whole and constant")?;
        Ok(filter)
    }

    /// `positions` has the index in `filter` of each weight that is not zero, by output channel. Those are along `axis`.
    fn convert_weights(
        &mut self,
        operator: &SourceOperator,
        [x, y]: [&Value; 2],
        (filter, axis): (&Tensor, usize),
        positions: impl Iterator<Item = Option<usize>>,
    ) -> Result<Learned> {
        let channel_count = filter.dims[axis];
        let bias =
            operator.inputs.get(2).map(|&index| self.source.get_tensor(index)).transpose()?;
        bias.is_none_or(|bias| bias.len() == channel_count)
            .ok_or("biases that do not suit its channels")?;
        let Some(interpreter) = self.interpreter else {
            let (reals, bias) = (
                filter.get_reals()?,
                bias.map_or(Ok(vec![0.0; channel_count]), Tensor::get_reals)?,
            );
            let by_channel = Vec::from_iter(
                positions.map(|position| position.map_or(0.0, |position| reals[position])),
            );
            let fan_in = by_channel.len() / channel_count;
            let weight = Vec::from_fn(by_channel.len(), |index| {
                by_channel[index % channel_count * fan_in + index / channel_count]
            });
            return Ok((Weights::default(), Parameters { weight, bias, ..Parameters::default() }));
        };
        (filter.kind == "int8").ok_or(format!("{} weights and int8 values", filter.kind))?;
        let has_scales = filter.scales.len() == 1
            || filter.scales.len() == channel_count && filter.scaled_axis == axis;
        (has_scales && filter.scales.iter().all(|scale| (0.0..=f32::MAX).contains(scale)))
            .ok_or("weights with no scale for each output channel")?;
        filter
            .zero_points
            .iter()
            .all(|&zero| zero == 0)
            .ok_or("weights whose zero point is not 0")?;
        let (integers, biases) = (
            filter.get_integers()?,
            bias.map_or(Ok(vec![0; channel_count]), Tensor::get_integers)?,
        );
        biases.iter().all(|&bias| i32::try_from(bias).is_ok()).ok_or("biases beyond 32 bits")?;

        let values = Vec::from_iter(
            positions.map(|position| position.map_or(0, |position| integers[position] as i8)),
        );
        let (is_dense, bounds) = (matches!(operator.op, Ok(Op::Dense)), y.get_bounds(operator));
        let channels = values
            .chunks(values.len() / channel_count)
            .zip(biases)
            .zip(filter.scales.iter().cycle());
        let mut requants = Vec::new();
        for (channel, ((weights, bias), &weight_scale)) in channels.enumerate() {
            let scale =
                f64::from(x.scale.scale) * f64::from(weight_scale) / f64::from(y.scale.scale);
            // LiteRT rounds this one operator once, in floats.
            let (rounds_once, multiplier) =
                (is_dense && interpreter == Interpreter::Litert, Multiplier::new(scale));
            let rule = |sum: i64| {
                if rounds_once {
                    ((sum as f64 * scale).round() as i32).into()
                } else {
                    multiplier.apply(sum)
                }
            };
            let slope = if rounds_once { scale } else { multiplier.real() };
            requants.push(fit_requant(weights, bias, [x, y], bounds, slope, rule)?);

            let ([below, above], [min, max]) = (
                get_sum_range(weights, 0).map(|sum| sum / 255),
                [0, 255].map(|value| x.scale.center(value)),
            );
            let activate = |sum: i64| {
                (rule(sum) + i64::from(y.scale.zero)).clamp(bounds[0].into(), bounds[1].into())
            };
            let extremes = [bias + min * above + max * below, bias + max * above + min * below];
            if extremes.into_iter().any(|sum| activate(sum) != activate((sum as i32).into())) {
                self.warnings.push(format!(
                    "In {}, the bias of channel {channel} can overflow the interpreter's 32-bit sum, and so change its output. The imported model does not overflow. Convert it again with more varied data.",
                    operator.node_name
                ));
            }
        }
        Ok((Weights { values, rounding: Rounding::Exact(requants) }, Parameters::default()))
    }

    fn push_weighted(
        &mut self,
        create: impl FnOnce(Weights) -> Operator,
        (weights, parameters): Learned,
        source: usize,
        shape: Shape,
        y: &Value,
    ) -> usize {
        let node = self.push(create(weights), &[source], shape, y.scale.zero);
        self.float_parts[node].0 = parameters;
        node
    }

    pub fn add_conv(
        &mut self,
        operator: &SourceOperator,
        steps: (Padding, [usize; 2]),
        dilation: [usize; 2],
        is_depthwise: bool,
        [x, y]: [&Value; 2],
    ) -> Result<usize> {
        let (filter, axis) = (self.get_filter(operator, 4)?, if is_depthwise { 3 } else { 0 });
        let (dims, input_count) = (&filter.dims, x.dims.last().copied().unwrap_or(1));
        let (channels, group_len) = (dims[axis], dims[3 - axis]);
        let group_count = input_count / group_len;
        let is_whole = input_count.is_multiple_of(group_len)
            && channels.is_multiple_of(group_count)
            && (!is_depthwise || group_len == 1);
        (is_whole && y.dims.last() == Some(&channels))
            .ok_or("weights that do not suit its channels")?;
        // A dilated window is a larger one with zeros between its weights. Groups likewise have zeros for other channels.
        let size = [0, 1].map(|side| (dims[1 + side] - 1) * dilation[side] + 1);
        (size[0].saturating_mul(size[1]) <= limits::MAX_TAPS)
            .ok_or(format!("a window of more than {} pixels", limits::MAX_TAPS))?;
        let frame = self.create_frame(steps, size, [x, y])?;
        let (window, taps, depth) =
            (frame.window, frame.window.taps(), if group_len == 1 { 1 } else { input_count });
        let find_position = |index: usize| {
            let (channel, tap, input) = (index / depth / taps, index / depth % taps, index % depth);
            let [row, column] = turn([tap / window.size[1], tap % window.size[1]], frame.turned);
            let [first, last] =
                if is_depthwise { [0, channel] } else { [channel, input % group_len] };
            let is_in_group = depth == 1 || input / group_len == channel / (channels / group_count);
            (is_in_group && row % dilation[0] + column % dilation[1] == 0).then(|| {
                ((first * dims[1] + row / dilation[0]) * dims[2] + column / dilation[1]) * dims[3]
                    + last
            })
        };
        let len = channels.saturating_mul(taps * depth);
        (len <= limits::MAX_WEIGHTS).ok_or(format!("more than {} weights", limits::MAX_WEIGHTS))?;
        let learned =
            self.convert_weights(operator, [x, y], (filter, axis), (0..len).map(find_position))?;
        if depth == input_count {
            return Ok(self.push_weighted(
                |weights| Conv { window, weights }.into(),
                learned,
                frame.source,
                frame.shape,
                y,
            ));
        }
        let mut source = frame.source;
        if channels > input_count {
            let indices =
                Vec::from_fn(channels, |channel| (channel * input_count / channels) as u32);
            let shape = Shape { channels, ..self.get_output(source).shape };
            source = self.push(Select { indices }, &[source], shape, x.scale.zero);
        }
        Ok(self.push_weighted(
            |weights| Depthwise { window, weights }.into(),
            learned,
            source,
            frame.shape,
            y,
        ))
    }

    pub fn add_dense(&mut self, operator: &SourceOperator, [x, y]: [&Value; 2]) -> Result<usize> {
        let filter = self.get_filter(operator, 2)?;
        let (channels, len) = (filter.dims[0], filter.dims[1]);
        if x.len() != len {
            let learned =
                self.convert_weights(operator, [x, y], (filter, 0), (0..filter.len()).map(Some))?;
            let source = self.get_in_rows_of(x, len)?;
            let shape = Shape { channels, ..self.get_output(source).shape };
            return Ok(self.push_weighted(
                |weights| Conv { window: POINT, weights }.into(),
                learned,
                source,
                shape,
                y,
            ));
        }
        // The weights take the order of the node, so that no value need move.
        let (holder, mut columns) = (self.get_unordered(x)?, Vec::from_iter(0..len));
        holder
            .order
            .iter()
            .flat_map(|order| order.iter().enumerate())
            .for_each(|(column, &index)| columns[index as usize] = column);
        let positions =
            (0..filter.len()).map(|index| Some(index - index % len + columns[index % len]));
        let learned = self.convert_weights(operator, [x, y], (filter, 0), positions)?;
        Ok(self.push_weighted(
            |weights| Dense { weights }.into(),
            learned,
            holder.node,
            Shape::flat(channels),
            y,
        ))
    }

    pub fn add_reduction(
        &mut self,
        axes: &[usize],
        reduction: Reduction,
        [x, y]: [&Value; 2],
    ) -> Result<usize> {
        let is_reduced = |axis: &usize| axes.contains(axis);
        let long = Vec::from_iter((0..x.dims.len()).filter(|&axis| x.dims[axis] > 1));
        let (kept, rest) = long.split_at(long.iter().position(is_reduced).unwrap_or(0));
        let (reduced, rest) =
            rest.split_at(rest.iter().take_while(|axis| is_reduced(axis)).count());
        (!rest.iter().any(is_reduced)).ok_or("axes that are not next to each other")?;
        let [height, count, channels] =
            [kept, reduced, rest].map(|axes| axes.iter().map(|&axis| x.dims[axis]).product());
        let source = match height {
            1 => self.get_in_rows_of(x, channels)?,
            _ => self.get_shaped(x, Shape { height, width: count, channels })?,
        };
        let (window, shape) =
            (Window { size: [1, count], ..POINT }, Shape { height, width: 1, channels });
        if reduction == Reduction::Max {
            (x.scale == y.scale).ok_or("an output of another scale")?;
            let maximum: Operator =
                if height == 1 { GlobalMax.into() } else { MaxPool { window }.into() };
            return Ok(self.push(maximum, &[source], shape, y.scale.zero));
        }
        let divisor = if reduction == Reduction::Mean { count } else { 1 };
        let (ones, multiplier) = (
            vec![1; count],
            Multiplier::new(f64::from(x.scale.scale) / f64::from(y.scale.scale)).over(divisor),
        );
        let requant = fit_requant(&ones, 0, [x, y], [0, 255], multiplier.real(), |sum| {
            multiplier.apply(sum)
        })?;
        if height == 1 && (divisor == count || self.interpreter.is_some()) {
            return Ok(self.push(
                GlobalAverage { rounding: Rounding::Exact(vec![requant]) },
                &[source],
                shape,
                y.scale.zero,
            ));
        }
        let weights = Weights {
            values: ones.repeat(channels),
            rounding: Rounding::Exact(vec![requant; channels]),
        };
        let parameters = Parameters {
            weight: vec![1.0 / divisor as f32; count * channels],
            bias: vec![0.0; channels],
            ..Parameters::default()
        };
        let source = self.reshape(source, Shape { height, width: count, channels });
        Ok(self.push_weighted(
            |weights| Depthwise { window, weights }.into(),
            (weights, parameters),
            source,
            shape,
            y,
        ))
    }
}
