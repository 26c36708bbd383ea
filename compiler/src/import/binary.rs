//! Functions of two values, with broadcasting. Either may be a constant.

use sharpbit_model::function::Function;
use sharpbit_model::geometry::POINT;
use sharpbit_model::graph::operators::{Add, Depthwise, Multiply, SquaredDifference};
use sharpbit_model::graph::{Rounding, Weights};
use sharpbit_model::network::Parameters;
use sharpbit_runtime::reference::Addition;
use sharpbit_runtime::reference::imported::Multiplication;
use sharpbit_runtime::reference::layers::Shape;
use zerocopy::FromZeros;

use super::Interpreter;
use super::builder::{Builder, Holder, Value, shape_of};
use super::fault::Result;
use super::fit::fit;
use super::fixed::Scale;
use super::offsets::{broadcast, list_indices};
use super::source::{Binary, SourceOperator};
use crate::multiplier::Multiplier;

/// The reference's arithmetic: a term for each operand, their combination, and a multiplier.
struct Arithmetic {
    binary: Binary,
    /// By operand and activation. The second is negated for a difference.
    terms: [Vec<i64>; 2],
    /// What one step of each operand adds to its term.
    slopes: [f64; 2],
    multiplier: Multiplier,
    zero_point: i64,
}

impl Arithmetic {
    fn new(binary: Binary, interpreter: Interpreter, [a, b, y]: [Scale; 3]) -> Self {
        // The operands of a sum get a common scale, and this many fraction bits.
        let shift = if binary == Binary::SquaredDifference { 7 } else { 20 };
        let common_scale = 2.0 * f64::from(a.scale.max(b.scale));
        let step = common_scale / f64::from(1 << shift);
        let sign =
            if matches!(binary, Binary::Subtract | Binary::SquaredDifference) { -1 } else { 1 };
        let [(first, first_slope), (second, second_slope)] =
            [(a, 1), (b, sign)].map(|(operand, sign)| {
                let multiplier = Multiplier::new(f64::from(operand.scale) / common_scale);
                let centered = (0..=255).map(|value| operand.center(value));
                match binary {
                    Binary::Multiply => (centered.collect(), 1.0),
                    _ => (
                        centered.map(|value| sign * multiplier.apply(value << shift)).collect(),
                        sign as f64 * multiplier.real() * f64::from(1 << shift),
                    ),
                }
            });
        let real = match (binary, interpreter) {
            (Binary::Multiply, Interpreter::Litert) => (a.scale * b.scale / y.scale).into(),
            (Binary::Multiply, _) => f64::from(a.scale) * f64::from(b.scale) / f64::from(y.scale),
            (Binary::SquaredDifference, _) => step * step / f64::from(y.scale),
            _ => step / f64::from(y.scale),
        };
        let (multiplier, zero_point) = (Multiplier::new(real), y.zero.into());
        Self {
            binary,
            terms: [first, second],
            slopes: [first_slope, second_slope],
            multiplier,
            zero_point,
        }
    }

    fn combine(&self, operands: [u8; 2]) -> i64 {
        let [a, b] = [0, 1].map(|side| self.terms[side][usize::from(operands[side])]);
        match self.binary {
            Binary::Multiply => a * b,
            Binary::SquaredDifference => (a + b).pow(2),
            _ => a + b,
        }
    }

    fn rescale(&self, combined: i64) -> i64 {
        self.multiplier.apply(combined) + self.zero_point
    }
}

impl Builder<'_> {
    pub fn add_binary(
        &mut self,
        operator: &SourceOperator,
        binary: Binary,
        y: &Value,
    ) -> Result<Holder> {
        let is_constant = |side: usize| {
            self.source.get_tensor(operator.inputs[side]).map(|tensor| tensor.is_constant())
        };
        let side = match [is_constant(0)?, is_constant(1)?] {
            [false, false] => return self.add_varying_pair(operator, binary, y),
            [is_first_constant, _] => usize::from(is_first_constant),
        };
        let x = &self.get_value(operator.inputs[side])?;
        let constant = self.source.get_tensor(operator.inputs[1 - side])?;
        let mut holder = self.get_broadcast(x, y)?;

        // The index in the constant for each of the node's values, and then for each of its channels.
        let mut indices = list_indices(&broadcast(&constant.dims, &y.dims)?, constant.len())?;
        if let Some(order) = &holder.order {
            order
                .iter()
                .zip(indices.clone())
                .for_each(|(&position, index)| indices[position as usize] = index);
        }
        let channel_count = self.get_output(holder.node).shape.channels;
        if indices.chunks(channel_count).all(|pixel| *pixel == indices[..channel_count]) {
            indices.truncate(channel_count);
        } else {
            holder.node = self.reshape(holder.node, Shape::flat(indices.len()));
        }
        let Some(interpreter) = self.interpreter else {
            let reals = constant.get_reals()?;
            return self.add_real_constants(
                holder,
                binary,
                side,
                Vec::from_iter(indices.iter().map(|&index| reals[index as usize])),
            );
        };

        let integers = constant.get_integers()?;
        let constants =
            Vec::from_iter(indices.iter().map(|&index| (integers[index as usize] + 128) as u8));
        let mut scales = [x.scale, Scale::of(constant)?, y.scale];
        scales.swap(0, side);
        let (arithmetic, bounds) =
            (Arithmetic::new(binary, interpreter, scales), y.get_bounds(operator));
        let combine = |value: u8, constant: u8| {
            arithmetic.combine(if side == 0 { [value, constant] } else { [constant, value] })
        };
        if constants.iter().all(|&constant| constant == constants[0]) {
            return Ok(self.map_activations(holder, y.scale.zero, |value| match binary {
                Binary::Maximum => value.max(constants[0]),
                Binary::Minimum => value.min(constants[0]),
                _ => arithmetic
                    .rescale(combine(value, constants[0]))
                    .clamp(bounds[0].into(), bounds[1].into()) as u8,
            }));
        }
        matches!(binary, Binary::Add | Binary::Subtract | Binary::Multiply)
            .ok_or("a constant that is not one number")?;
        // Each channel's weight has the sign that makes its output rise with the sum.
        let fit_channel = |&constant: &u8| {
            let factor = if binary == Binary::Multiply {
                arithmetic.terms[1 - side][usize::from(constant)]
            } else {
                1
            };
            let slope = arithmetic.slopes[side] * factor as f64;
            let (weight, sums) = if slope < 0.0 { (-1, -255..=0) } else { (1, 0..=255) };
            let combine_sum = |sum: i64| combine((sum * i64::from(weight)) as u8, constant);
            let pivot = sums.clone().find(|&sum| combine_sum(sum) >= 0).unwrap_or(*sums.end());
            let rule = |sum: i64| arithmetic.rescale(combine_sum(sum));
            let scale = slope.abs() * arithmetic.multiplier.real();
            fit(scale, pivot, sums, bounds, rule).map(|requant| (weight, requant))
        };
        let (values, requants): (Vec<i8>, _) =
            constants.iter().map(fit_channel).collect::<Result<_>>()?;
        let weights = Weights { values, rounding: Rounding::Exact(requants) };
        Ok(Holder {
            node: self.push_same_shape(
                Depthwise { window: POINT, weights },
                &[holder.node],
                y.scale.zero,
            ),
            ..holder
        })
    }

    /// Returns a holder whose node has a value of `x` for each value of `y`, in any order.
    fn get_broadcast(&mut self, x: &Value, y: &Value) -> Result<Holder> {
        if x.len() == y.len() {
            return self.get_unordered(x);
        }
        let holder = self
            .reorder(&self.get_holder(x)?, list_indices(&broadcast(&x.dims, &y.dims)?, x.len())?)?;
        Ok(self.materialize(&holder, x.scale.zero, shape_of(&y.dims)).into())
    }

    /// `side` is that of the operand that varies, and `constants` has one for each channel.
    fn add_real_constants(
        &mut self,
        mut holder: Holder,
        binary: Binary,
        side: usize,
        constants: Vec<f32>,
    ) -> Result<Holder> {
        let is_one_number = constants.iter().all(|&constant| constant == constants[0]);
        let to_line: fn(f32) -> [f32; 2] = match (binary, side) {
            (Binary::Maximum, _) if is_one_number => {
                return Ok(self.clamp_reals(holder, [constants[0], f32::MAX]));
            }
            (Binary::Minimum, _) if is_one_number => {
                return Ok(self.clamp_reals(holder, [f32::MIN, constants[0]]));
            }
            (Binary::Add, _) => |constant| [1.0, constant],
            (Binary::Subtract, 0) => |constant| [1.0, -constant],
            (Binary::Subtract, _) => |constant| [-1.0, constant],
            (Binary::Multiply, _) => |constant| [constant, 0.0],
            _ => return Err("these floats".into()),
        };
        let (parameters, finish) = &self.float_parts[holder.node];
        // The line folds into the layer before, unless that clamps.
        if !holder.is_exclusive || parameters.bias.is_empty() || finish.bounds.is_some() {
            holder.node = self.push_same_shape(
                Depthwise { window: POINT, weights: Weights::default() },
                &[holder.node],
                0,
            );
            let [weight, bias] = [1.0, 0.0].map(|value| vec![value; constants.len()]);
            self.float_parts[holder.node].0 = Parameters { weight, bias, ..Parameters::default() };
        }
        let Parameters { weight, bias, .. } = &mut self.float_parts[holder.node].0;
        for (channel, [factor, term]) in constants.iter().copied().map(to_line).enumerate() {
            weight[channel..]
                .iter_mut()
                .step_by(constants.len())
                .for_each(|weight| *weight *= factor);
            bias[channel] = bias[channel] * factor + term;
        }
        Ok(holder)
    }

    fn add_varying_pair(
        &mut self,
        operator: &SourceOperator,
        binary: Binary,
        y: &Value,
    ) -> Result<Holder> {
        let (a, b) = (&self.get_value(operator.inputs[0])?, &self.get_value(operator.inputs[1])?);
        let [mut first, mut second] = [self.get_broadcast(a, y)?, self.get_broadcast(b, y)?];
        if first.order != second.order {
            [first, second] = [(first, a), (second, b)].map(|(holder, x)| {
                self.materialize(&holder, x.scale.zero, shape_of(&y.dims)).into()
            });
        }
        let nodes = [first.node, self.reshape(second.node, self.get_output(first.node).shape)];
        let node = match (binary, self.interpreter) {
            (Binary::Add, None) => self.add_reals(nodes),
            (Binary::Subtract, None) => self.subtract_reals(nodes),
            (Binary::SquaredDifference, None) => {
                let difference = self.subtract_reals(nodes);
                self.map_reals(difference.into(), Some(Function::Power(2.0))).node
            }
            (Binary::Multiply, None) => self.push_same_shape(Multiply::default(), &nodes, 0),
            (Binary::Maximum | Binary::Minimum, _) => {
                self.add_extreme(nodes, binary == Binary::Maximum, y)
            }
            (_, Some(interpreter)) => {
                let arithmetic = Arithmetic::new(binary, interpreter, [a.scale, b.scale, y.scale]);
                let corners = [[0, 0], [0, 255], [255, 0], [255, 255]]
                    .map(|operands| arithmetic.combine(operands));
                let range =
                    corners.into_iter().fold(0, i64::min)..=corners.into_iter().fold(0, i64::max);
                let rule = |combined| arithmetic.rescale(combined);
                let requant =
                    fit(arithmetic.multiplier.real(), 0, range, y.get_bounds(operator), rule)?;
                let terms = arithmetic.terms.concat().into_iter().map(|term| term as i32).collect();
                let zero_points = [a, b].map(|operand| operand.scale.zero.into());
                match binary {
                    Binary::Multiply => self.push_same_shape(
                        Multiply(Multiplication { zero_points, requant }),
                        &nodes,
                        y.scale.zero,
                    ),
                    Binary::SquaredDifference => self.push_same_shape(
                        SquaredDifference { terms, requant },
                        &nodes,
                        y.scale.zero,
                    ),
                    _ => self.push_same_shape(Add::Exact { terms, requant }, &nodes, y.scale.zero),
                }
            }
        };
        Ok(Holder { node, ..first })
    }

    /// The larger is the first plus any excess of the second. The smaller is the second less that.
    fn add_extreme(&mut self, [first, second]: [usize; 2], is_maximum: bool, y: &Value) -> usize {
        if self.interpreter.is_none() {
            let difference =
                Holder { is_exclusive: true, ..self.subtract_reals([second, first]).into() };
            let excess = self.clamp_reals(difference, [0.0, f32::MAX]).node;
            return if is_maximum {
                self.add_reals([first, excess])
            } else {
                self.subtract_reals([second, excess])
            };
        }
        // A sum of bytes saturates at 0.
        let mut add = |nodes: [usize; 2], sign: i32, zero_point: u8| {
            let addition = Addition {
                multipliers: [1, sign].map(|factor| factor << Addition::SHIFT),
                offset: 0,
            };
            self.push_same_shape(Add::Native(addition), &nodes, zero_point)
        };
        let excess = add([second, first], -1, 0);
        if is_maximum {
            add([first, excess], 1, y.scale.zero)
        } else {
            add([second, excess], -1, y.scale.zero)
        }
    }

    fn subtract_reals(&mut self, [first, second]: [usize; 2]) -> usize {
        let negated = self.map_reals(second.into(), Some(Function::Negate)).node;
        self.add_reals([first, negated])
    }

    /// Appends the sum of two nodes to a float graph.
    pub fn add_reals(&mut self, nodes: [usize; 2]) -> usize {
        self.push_same_shape(Add::Native(FromZeros::new_zeroed()), &nodes, 0)
    }
}
