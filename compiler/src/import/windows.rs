//! Windows on images: their geometry, pooling and resizing.

use sharpbit_model::graph::operators::{AveragePool, GlobalAverage, MaxPool, Resize, Tap};
use sharpbit_model::graph::{Operator, Rounding, is_inside};
use sharpbit_runtime::reference::imported::average;
use sharpbit_runtime::reference::layers::{Shape, Window};

use super::builder::{Builder, Holder, Value};
use super::fault::Result;
use super::fit::fit;
use super::offsets::{copy_all, select};
use super::source::{Padding, Reduction, SourceOperator};

/// A window on a node. An image of one row is stored as a column, and then each pair is `turned`.
pub struct Frame {
    pub source: usize,
    pub window: Window,
    pub shape: Shape,
    pub turned: bool,
}

pub fn turn<T>([down, across]: [T; 2], turned: bool) -> [T; 2] {
    if turned { [across, down] } else { [down, across] }
}

impl Builder<'_> {
    /// Returns the node of an image, its rows, columns and channels, and whether it is turned. Only one that stays one row can be.
    fn get_image(
        &mut self,
        value: &Value,
        output_height: usize,
    ) -> Result<(usize, [usize; 3], bool)> {
        let [1, height, width, channels] = value.dims[..] else {
            return Err("an input that is not one image".into());
        };
        let upright = Shape { height, width, channels };
        let turned = [height, output_height] == [1, 1]
            && (self.nodes.len() == 1
                || self.get_output(self.get_holder(value)?.node).shape != upright);
        let shape = if turned { Shape { height: width, width: 1, channels } } else { upright };
        Ok((self.get_shaped(value, shape)?, [height, width, channels], turned))
    }

    pub fn create_frame(
        &mut self,
        (padding, stride): (Padding, [usize; 2]),
        size: [usize; 2],
        [x, y]: [&Value; 2],
    ) -> Result<Frame> {
        let [_, output_height, output_width, channels] = y.dims[..] else {
            return Err("an output that is not one image".into());
        };
        let (source, sides, turned) = self.get_image(x, output_height)?;
        let [(height, top), (width, left)] = [0, 1].map(|axis| match padding {
            Padding::Valid => {
                ((sides[axis] + 1).saturating_sub(size[axis]).div_ceil(stride[axis]), 0)
            }
            Padding::Before(before) => ([output_height, output_width][axis], before[axis]),
            Padding::Same => {
                let len = sides[axis].div_ceil(stride[axis]);
                (len, ((len - 1) * stride[axis] + size[axis]).saturating_sub(sides[axis]) / 2)
            }
        });
        (height * width > 0).ok_or("a window that is larger than its input")?;
        let is_overlapping = |axis: usize, len: usize, before: usize| {
            before < size[axis] && (len - 1) * stride[axis] < sides[axis] + before
        };
        (is_overlapping(0, height, top) && is_overlapping(1, width, left))
            .ok_or("a window that lies wholly in the padding")?;
        let [size, stride, before, [height, width]] =
            [size, stride, [top, left], [height, width]].map(|pair| turn(pair, turned));
        Ok(Frame {
            source,
            window: Window { size, stride, before },
            shape: Shape { height, width, channels },
            turned,
        })
    }

    pub fn add_resize(&mut self, taps: &[Vec<Tap>; 2], [x, y]: [&Value; 2]) -> Result<Holder> {
        if taps.iter().flatten().all(|tap| tap.weight == 0) {
            let mut offsets = copy_all(&x.dims);
            for (axis, taps) in (1..).zip(taps) {
                select(&mut offsets, axis, taps.iter().map(|tap| tap.index as i64))?;
            }
            return self.add_copy(Some(&offsets), [x, y]);
        }
        let (source, [.., channels], turned) = self.get_image(x, taps[0].len())?;
        let taps = turn(taps.clone(), turned);
        let shape = Shape { height: taps[0].len(), width: taps[1].len(), channels };
        Ok(self.push(Resize { taps }, &[source], shape, y.scale.zero).into())
    }

    pub fn add_pool(
        &mut self,
        operator: &SourceOperator,
        steps: (Padding, [usize; 2]),
        size: [usize; 2],
        reduction: Reduction,
        [x, y]: [&Value; 2],
    ) -> Result<usize> {
        let Frame { mut source, window, shape, .. } = self.create_frame(steps, size, [x, y])?;
        let input = self.get_output(source).shape;
        (input.channels == shape.channels).ok_or("an output with other channels")?;
        let is_global = shape.pixels() == 1
            && (0..2).all(|axis| {
                window.size[axis] >= window.before[axis] + [input.height, input.width][axis]
            });
        let pooling: Operator = match reduction {
            Reduction::Max => {
                // Padding must never win, so it holds the least activation.
                source = match self.interpreter {
                    _ if is_inside(window, [input, shape]) => source,
                    Some(_) => self.map_activations(source.into(), 0, |value| value).node,
                    None => self.map_reals(source.into(), None).node,
                };
                MaxPool { window }.into()
            }
            _ if is_global => {
                let count = input.pixels() as i64;
                let rule = |total: i64| average(total as u32, count as u32).into();
                let requant =
                    fit(1.0 / count as f64, 128 * count, 0..=255 * count, [0, 255], rule)?;
                GlobalAverage { rounding: Rounding::Exact(vec![requant]) }.into()
            }
            _ => AveragePool { window }.into(),
        };
        let pooled = self.push(pooling, &[source], shape, y.scale.zero);
        let [min, max] = self.interpreter.map_or([0, 255], |_| y.get_bounds(operator));
        Ok(self.map_activations(pooled.into(), y.scale.zero, |value| value.clamp(min, max)).node)
    }
}
