//! Functions of one value, and the softmax.

use sharpbit_model::function::Function;
use sharpbit_model::graph::Operator;
use sharpbit_model::graph::operators::{Lookup, Softmax};

use super::builder::{Builder, Holder, Value};
use super::fault::Result;
use super::fixed::powers;
use super::source::{SourceOperator, UNBOUNDED};
use super::tables::create_function;
use crate::multiplier::Multiplier;
use crate::quantize::has_own_range;

/// An exponential has 12 bits of room above it.
const MAX_CLASSES: usize = 4095;

impl Builder<'_> {
    /// Returns the holder of `map` of each activation. It adds no node where it can change a table, or need change nothing.
    pub fn map_activations(
        &mut self,
        holder: Holder,
        zero_point: u8,
        map: impl Fn(u8) -> u8,
    ) -> Holder {
        let (node, table) = (&mut self.nodes[holder.node], Vec::from_iter((0..=255).map(&map)));
        match &mut node.operator {
            Operator::Lookup(lookup) if holder.is_exclusive => {
                lookup.table.iter_mut().for_each(|value| *value = map(*value));
                node.outputs[0].zero_point = zero_point;
                holder
            }
            _ if zero_point == node.outputs[0].zero_point && table.iter().copied().eq(0..=255) => {
                holder
            }
            _ => Holder {
                node: self.push_same_shape(Lookup { table }, &[holder.node], zero_point),
                ..holder
            },
        }
    }

    /// Appends a lookup to a float graph.
    pub fn map_reals(&mut self, holder: Holder, function: Option<Function>) -> Holder {
        let node = self.push_same_shape(Lookup { table: Vec::new() }, &[holder.node], 0);
        self.float_parts[node].1.function = function;
        Holder { node, is_exclusive: true, ..holder }
    }

    fn can_clamp(&self, holder: &Holder) -> bool {
        holder.is_exclusive
            && has_own_range(&self.nodes[holder.node].operator, self.float_parts[holder.node].1)
    }

    /// Clamps the values of a float graph, in their own node if it can.
    pub fn clamp_reals(&mut self, holder: Holder, [min, max]: [f32; 2]) -> Holder {
        if [min, max] == UNBOUNDED {
            return holder;
        }
        // A range holds zero, so only a lookup can clamp to one that does not.
        let is_fused = self.can_clamp(&holder) && (min..=max).contains(&0.0);
        let holder =
            if is_fused { holder } else { self.map_reals(holder, Some(Function::Identity)) };
        let bounds = self.float_parts[holder.node].1.bounds.get_or_insert(UNBOUNDED);
        *bounds = bounds.map(|end| end.max(min).min(max));
        holder
    }

    /// Takes the range that the file's own quantization gives the values of a float graph.
    pub fn note_range(&mut self, holder: Holder, range: [f32; 2]) -> Holder {
        if holder.node == 0 && self.source.inputs.len() == 1 {
            self.input_range.get_or_insert(range);
            return holder;
        }
        // A node that only moves or pools values has its input's range, unless this one hides a ReLU.
        let is_relu = range[0] == 0.0 && !self.is_nonnegative(holder.node);
        if self.can_clamp(&holder) || is_relu { self.clamp_reals(holder, range) } else { holder }
    }

    fn is_nonnegative(&self, index: usize) -> bool {
        let (node, finish) = (&self.nodes[index], self.float_parts[index].1);
        match (node.inputs.first(), &node.operator) {
            (None, _) => self.input_range.is_some_and(|range| range[0] >= 0.0),
            (_, Operator::Softmax(_)) => true,
            _ if has_own_range(&node.operator, finish) => {
                finish.bounds.is_some_and(|bounds| bounds[0] >= 0.0)
            }
            (Some(input), _) => self.is_nonnegative(input.node),
        }
    }

    pub fn add_function(
        &mut self,
        operator: &SourceOperator,
        function: Function,
        [x, y]: [&Value; 2],
    ) -> Result<Holder> {
        let holder = self.get_unordered(x)?;
        Ok(match self.interpreter {
            None if function == Function::Identity => holder,
            None => self.map_reals(holder, Some(function)),
            Some(interpreter) => {
                let map =
                    create_function(interpreter, function, operator.bounds, [x.scale, y.scale])?;
                self.map_activations(holder, y.scale.zero, |value| map(value).clamp(0, 255) as u8)
            }
        })
    }

    pub fn add_requantization(&mut self, [x, y]: [&Value; 2]) -> Result<Holder> {
        if self.interpreter.is_none() || x.scale == y.scale {
            return self.get_holder(x);
        }
        let (holder, is_float) =
            (self.get_unordered(x)?, self.source.get_tensor(x.index)?.is_float());
        (!is_float || holder.node > 0).ok_or("a second scale for the float input")?;
        let multiplier = Multiplier::new(f64::from(x.scale.scale) / f64::from(y.scale.scale));
        Ok(self.map_activations(holder, y.scale.zero, |value| match is_float {
            true => y.scale.activation(x.scale.real(value)),
            false => (multiplier.apply(x.scale.center(value)) + i64::from(y.scale.zero))
                .clamp(0, 255) as u8,
        }))
    }

    pub fn add_softmax(&mut self, beta: f32, [x, y]: [&Value; 2]) -> Result<usize> {
        let class_count = x.dims.last().copied().filter(|&len| len <= MAX_CLASSES);
        let class_count = class_count.ok_or(format!("more than {MAX_CLASSES} classes"))?;
        (beta == 1.0 || beta > 0.0 && self.interpreter.is_some())
            .ok_or(format!("a beta of {beta}"))?;
        let (source, step) =
            (self.get_in_rows_of(x, class_count)?, f64::from(beta) * f64::from(x.scale.scale));
        Ok(self.push_same_shape(Softmax { powers: powers(step) }, &[source], y.scale.zero))
    }
}
