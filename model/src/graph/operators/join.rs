//! Slices, pads and concatenates, by copying blocks of its inputs.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};

use super::Operation;
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_count, check_range};
use crate::limits::MAX_VALUES;

/// An output that no block covers is the zero point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    pub blocks: Vec<Block>,
}

/// A box of outputs, and where they come from. Triples are by row, column and channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// An index among the node's inputs.
    pub input: usize,
    pub size: [usize; 3],
    /// Its first value in the output, and in the input.
    pub target: [usize; 3],
    pub origin: [usize; 3],
    /// How far apart its rows are in the output, and its columns.
    pub spacing: [usize; 2],
    /// How far the next row lies in the input, and the next column. Channels are adjacent in both.
    pub steps: [[usize; 3]; 2],
}

impl Block {
    /// Returns where the pixel at `row` and `column` of the block starts in the input.
    pub fn locate_source(&self, row: usize, column: usize) -> [usize; 3] {
        [0, 1, 2].map(|axis| {
            self.origin[axis] + row * self.steps[0][axis] + column * self.steps[1][axis]
        })
    }

    /// The same in the output.
    pub fn locate_target(&self, row: usize, column: usize) -> [usize; 3] {
        let [y, x, channel] = self.target;
        [y + row * self.spacing[0], x + column * self.spacing[1], channel]
    }

    /// Yields the index in the input and in the output of each of its pixels.
    fn iter_pixels(&self, shapes: [Shape; 2]) -> impl Iterator<Item = [usize; 2]> {
        let flatten = |shape: Shape, [y, x, channel]: [usize; 3]| {
            (y * shape.width + x) * shape.channels + channel
        };
        let [rows, columns, _] = self.size;
        (0..rows).flat_map(move |row| {
            (0..columns).map(move |column| {
                [
                    flatten(shapes[0], self.locate_source(row, column)),
                    flatten(shapes[1], self.locate_target(row, column)),
                ]
            })
        })
    }

    fn check(&self, [input, output]: [Shape; 2]) -> Result<(), RuleError> {
        let check_size = |name, number: usize, [min, max]: [usize; 2]| {
            check_range(name, number as i64, min as i64..=max as i64)
        };
        let offsets = [self.target, self.origin, self.steps[0], self.steps[1]];
        offsets
            .as_flattened()
            .iter()
            .try_for_each(|&offset| check_size("offset of a block", offset, [0, MAX_VALUES]))?;
        self.size
            .iter()
            .chain(&self.spacing)
            .try_for_each(|&len| check_size("side of a block", len, [1, MAX_VALUES]))?;
        let [row, column, channel] = self.size.map(|len| len - 1);
        let corners =
            [(self.locate_source(row, column), input), (self.locate_target(row, column), output)];
        corners.into_iter().try_for_each(|(corner, shape)| {
            check_size("last row of a block", corner[0], [0, shape.height - 1])?;
            check_size("last column of a block", corner[1], [0, shape.width - 1])?;
            check_size("last channel of a block", corner[2] + channel, [0, shape.channels - 1])
        })
    }
}

impl Join {
    /// Whether some of the outputs in `shape` are in no block.
    pub fn has_padding(&self, shape: Shape) -> bool {
        self.blocks.iter().map(|block| block.size.iter().product::<usize>()).sum::<usize>()
            < shape.values()
    }

    fn copy_blocks<T: Copy>(&self, inputs: &[(&[T], Shape)], shape: Shape, padding: T) -> Vec<T> {
        let mut outputs = vec![padding; shape.values()];
        for block in &self.blocks {
            let ((values, input), len) = (inputs[block.input], block.size[2]);
            for [from, to] in block.iter_pixels([input, shape]) {
                outputs[to..to + len].copy_from_slice(&values[from..from + len]);
            }
        }
        outputs
    }
}

impl Operation for Join {
    fn get_name(&self) -> &'static str {
        "join"
    }

    fn count_inputs(&self) -> usize {
        self.blocks.iter().map(|block| block.input.saturating_add(1)).fold(1, usize::max)
    }

    fn is_copy(&self) -> bool {
        true
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let mut is_covered = vec![false; output.shape.values()];
        for block in &self.blocks {
            let shapes = [inputs[block.input].shape, output.shape];
            block.check(shapes)?;
            for [_, start] in block.iter_pixels(shapes) {
                let pixel = &mut is_covered[start..start + block.size[2]];
                check_count("overlapping blocks", pixel.contains(&true).into(), 0)?;
                pixel.fill(true);
            }
        }
        Ok(())
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| (input.values, input.shape)));
        self.copy_blocks(&inputs, output.shape, output.zero_point)
    }

    /// Several inputs would need one scale.
    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        let [batch] = inputs else { return None };
        let copy_blocks = |values| self.copy_blocks(&[(values, stage.input)], stage.shape, 0.0);
        Some(batch.chunks(stage.input.values()).flat_map(copy_blocks).collect())
    }
}
