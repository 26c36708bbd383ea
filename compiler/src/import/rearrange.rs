//! Operators that only move values, and the nodes that put values in the order that another operator needs.

use sharpbit_model::graph::operators::{Block, Join, Reshape, Select};
use sharpbit_model::limits;
use sharpbit_runtime::reference::layers::Shape;

use super::blocks::find_blocks;
use super::builder::{Builder, Holder, Value, shape_of};
use super::fault::{Result, damaged};
use super::offsets::{Offsets, list_indices};
use super::source::SourceOperator;

/// In an order, it stands for a real zero.
const PADDING: u32 = u32::MAX;
/// Shorter runs of channels are faster to select one by one than to copy.
const MIN_RUN_LEN: usize = 3;

/// Returns the channels to select, if `order` does the same within each of `pixel_count` equal parts of its input.
fn find_channel_order(order: &[u32], input_len: usize, pixel_count: usize) -> Option<Vec<u32>> {
    (order.len().is_multiple_of(pixel_count) && input_len.is_multiple_of(pixel_count))
        .then_some(())?;
    let (first, channel_count) =
        (&order[..order.len() / pixel_count], (input_len / pixel_count) as u32);
    let is_repeated = order.chunks(first.len()).zip(0..).all(|(indices, pixel)| {
        indices.iter().zip(first).all(|(&index, &channel)| match channel {
            PADDING => index == PADDING,
            _ => channel < channel_count && index == channel + pixel * channel_count,
        })
    });
    is_repeated.then(|| first.iter().map(|&channel| channel.min(channel_count)).collect())
}

impl Builder<'_> {
    /// Returns the holder of the values at these `indices` among those of `holder`.
    pub fn reorder(
        &mut self,
        holder: &Holder,
        indices: impl IntoIterator<Item = u32>,
    ) -> Result<Holder> {
        let resolve = |index: u32| match &holder.order {
            Some(order) if index != PADDING => order[index as usize],
            _ => index,
        };
        let order = Vec::from_iter(indices.into_iter().map(resolve));
        let is_in_order =
            order.iter().copied().eq(0..self.get_output(holder.node).shape.values() as u32);
        self.order_len += if is_in_order { 0 } else { order.len() };
        (self.order_len <= 4 * limits::MAX_WEIGHTS).ok_or("too many values to rearrange")?;
        Ok(Holder { order: (!is_in_order).then(|| order.into()), ..holder.clone() })
    }

    pub fn add_copy(&mut self, offsets: Option<&Offsets>, [x, y]: [&Value; 2]) -> Result<Holder> {
        let mut holder = self.get_holder(x)?;
        if let Some(offsets) = offsets {
            holder = self.reorder(&holder, list_indices(offsets, x.len())?)?;
        }
        Ok(if x.scale.zero == y.scale.zero {
            holder
        } else {
            self.map_activations(holder, y.scale.zero, |value| value)
        })
    }

    /// Returns a node with the values of `holder` in order. It has `preferred_shape` only if that costs nothing.
    pub fn materialize(
        &mut self,
        holder: &Holder,
        zero_point: u8,
        preferred_shape: Shape,
    ) -> usize {
        let Some(order) = &holder.order else { return holder.node };
        let input = self.get_output(holder.node).shape;
        let find_source =
            |index: usize| (order[index] != PADDING).then(|| (0, order[index] as usize));
        let is_fast = |blocks: &Vec<Block>| {
            MIN_RUN_LEN * blocks.len() <= blocks.iter().map(|block| block.size[2]).sum()
                || find_channel_order(order, input.values(), input.pixels()).is_none()
        };
        if preferred_shape.values() == order.len()
            && let Some(blocks) =
                find_blocks(&[input], preferred_shape, &find_source).filter(is_fast)
        {
            return self.push(Join { blocks }, &[holder.node], preferred_shape, zero_point);
        }
        let pixel_counts =
            [input.pixels()].into_iter().chain((1..=order.len().min(limits::MAX_SIDE)).rev());
        let (pixel_count, indices) = pixel_counts
            .filter(|&count| count > 1)
            .chain([1])
            .find_map(|count| Some((count, find_channel_order(order, input.values(), count)?)))
            .expect("one pixel has every order");
        let shape = match pixel_count == input.pixels() {
            true => input,
            false => {
                Shape { height: pixel_count, width: 1, channels: input.values() / pixel_count }
            }
        };
        let (source, channels) = (self.reshape(holder.node, shape), indices.len());
        self.push(Select { indices }, &[source], Shape { channels, ..shape }, zero_point)
    }

    pub fn reshape(&mut self, node: usize, shape: Shape) -> usize {
        let output = self.get_output(node);
        if output.shape == shape {
            node
        } else {
            self.push(Reshape, &[node], shape, output.zero_point)
        }
    }

    /// Returns a node with `value` in order, in any shape.
    pub fn get_node(&mut self, value: &Value) -> Result<usize> {
        Ok(self.materialize(&self.get_holder(value)?, value.scale.zero, shape_of(&value.dims)))
    }

    /// Returns a node with `value` in this shape. A flat input takes the shape that is first asked of it.
    pub fn get_shaped(&mut self, value: &Value, shape: Shape) -> Result<usize> {
        (shape.values() == value.len()).ok_or("operands of different sizes")?;
        let node = self.materialize(&self.get_holder(value)?, value.scale.zero, shape);
        let list_sides = |shape: Shape| {
            [shape.height, shape.width, shape.channels].into_iter().filter(|&side| side > 1)
        };
        if let [input] = &mut self.nodes[..]
            && let sides = Vec::from_iter(list_sides(input.get_output().shape))
            && (sides.len() <= 1 || list_sides(shape).eq(sides))
        {
            input.outputs[0].shape = shape;
        }
        Ok(self.reshape(node, shape))
    }

    /// Returns a node with `len` values of `x` to a pixel.
    pub fn get_in_rows_of(&mut self, x: &Value, len: usize) -> Result<usize> {
        let holder = self.get_holder(x)?;
        let shape = self.get_output(holder.node).shape;
        let is_same = shape.channels == len && holder.order.is_none();
        self.get_shaped(
            x,
            if is_same { shape } else { Shape { height: x.len() / len, width: 1, channels: len } },
        )
    }

    /// Returns a holder whose node has each value of `value` once, in any order.
    pub fn get_unordered(&mut self, value: &Value) -> Result<Holder> {
        let holder = self.get_holder(value)?;
        let mut indices = holder.order.as_deref().unwrap_or_default().to_vec();
        indices.sort_unstable();
        let output = self.get_output(holder.node);
        let is_permutation = output.zero_point == value.scale.zero
            && indices.into_iter().eq(0..output.shape.values() as u32);
        Ok(if holder.order.is_none() || is_permutation {
            holder
        } else {
            self.get_node(value)?.into()
        })
    }

    /// `amounts` are the zeros before and after each axis.
    pub fn add_pad(&mut self, amounts: &[[usize; 2]], [x, y]: [&Value; 2]) -> Result<usize> {
        let lens = amounts.iter().zip(&x.dims).map(|([before, after], len)| before + len + after);
        (amounts.len() == x.dims.len() && lens.fold(1, usize::saturating_mul) == y.len())
            .ok_or_else(|| damaged("its padding does not fill its output"))?;
        let list_axis = |(&[before, after], &len): (&[usize; 2], &usize)| {
            Vec::from_fn(before + len + after, |index| {
                index.checked_sub(before).filter(|&index| index < len)
            })
        };
        self.add_zeros(amounts.iter().zip(&x.dims).map(list_axis), [x, y])
    }

    pub fn add_spread(&mut self, [down, across]: [usize; 2], [x, y]: [&Value; 2]) -> Result<usize> {
        let list_axis = |(factor, &len): (usize, &usize)| {
            Vec::from_fn(factor * len, |index| {
                index.is_multiple_of(factor).then_some(index / factor)
            })
        };
        self.add_zeros([1, down, across, 1].into_iter().zip(&x.dims).map(list_axis), [x, y])
    }

    /// `axes` have the index in `x` for each index in `y`, or none for zeros.
    fn add_zeros(
        &mut self,
        axes: impl Iterator<Item = Vec<Option<usize>>>,
        [x, y]: [&Value; 2],
    ) -> Result<usize> {
        let mut indices = vec![0];
        for (axis, &len) in axes.zip(&x.dims) {
            let add_axis = |outer: u32| {
                axis.iter().map(move |index| {
                    index
                        .filter(|_| outer != PADDING)
                        .map_or(PADDING, |index| outer * len as u32 + index as u32)
                })
            };
            indices = indices.into_iter().flat_map(add_axis).collect();
        }
        let holder = self.add_copy(None, [x, y])?;
        let holder = self.reorder(&holder, indices)?;
        Ok(self.materialize(&holder, y.scale.zero, shape_of(&y.dims)))
    }

    pub fn add_concatenation(
        &mut self,
        operator: &SourceOperator,
        run_count: usize,
        y: &Value,
    ) -> Result<usize> {
        let get_operand = |&index: &usize| {
            self.get_value(index).or(Err("a constant operand, or one of another type"))
        };
        let operands = operator.inputs.iter().map(get_operand).collect::<Result<Vec<_>, _>>()?;
        // For each value of an output's run: its operand, and its index in that one's run.
        let run_lens = Vec::from_iter(operands.iter().map(|x| x.len() / run_count));
        (run_lens.iter().sum::<usize>() * run_count == y.len()
            && operands.iter().all(|x| x.len().is_multiple_of(run_count)))
        .ok_or_else(|| damaged("its inputs do not fill its output"))?;
        let run = Vec::from_iter(
            run_lens
                .iter()
                .enumerate()
                .flat_map(|(input, &len)| (0..len).map(move |index| (input, index))),
        );
        let find_source = |index: usize| {
            let (input, offset) = run[index % run.len()];
            (input, index / run.len() * run_lens[input] + offset)
        };
        let shape = shape_of(&y.dims);
        if self.interpreter.is_none() {
            // An addition gives the operands one scale. Each is padded with zeros to the whole output.
            let mut sum = None;
            for (input, x) in operands.iter().enumerate() {
                let indices = (0..y.len())
                    .map(find_source)
                    .map(|source| if source.0 == input { source.1 as u32 } else { PADDING });
                let holder = self.reorder(&self.get_holder(x)?, indices)?;
                let node = self.materialize(&holder, 0, shape);
                let node = self.reshape(node, shape);
                sum = Some(sum.map_or(node, |sum| self.add_reals([sum, node])));
            }
            return sum.ok_or_else(|| damaged("it has no input"));
        }
        (!self.source.get_tensor(y.index)?.is_float()
            || operands.iter().all(|x| x.scale == y.scale))
        .ok_or("floats that were quantized with different scales")?;

        let holders = operands.iter().map(|x| self.get_holder(x)).collect::<Result<Vec<_>>>()?;
        let mut nodes = Vec::from_iter(holders.iter().map(|holder| holder.node));
        let shapes = Vec::from_iter(nodes.iter().map(|&node| self.get_output(node).shape));
        let find_in_node = |index: usize| {
            let (input, index) = find_source(index);
            Some((
                input,
                holders[input].order.as_ref().map_or(index, |order| order[index] as usize),
            ))
        };
        if let Some(blocks) = find_blocks(&shapes, shape, &find_in_node) {
            return Ok(self.push(Join { blocks }, &nodes, shape, y.scale.zero));
        }
        // With a run to a row, each operand is one block.
        let to_shape = |channels: usize| Shape { height: run_count, width: 1, channels };
        let shapes = Vec::from_iter(run_lens.iter().copied().map(to_shape));
        for ((node, x), &shape) in nodes.iter_mut().zip(&operands).zip(&shapes) {
            *node = self.get_shaped(x, shape)?;
        }
        let blocks = find_blocks(&shapes, to_shape(run.len()), &|index| Some(find_source(index)));
        Ok(self.push(
            Join { blocks: blocks.expect("there is one for each input") },
            &nodes,
            to_shape(run.len()),
            y.scale.zero,
        ))
    }
}
