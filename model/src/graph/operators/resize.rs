//! Bilinear resizing of an image.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::imported::interpolate;
use sharpbit_runtime::reference::layers::{Shape, Tensor};

use super::{Operation, map_outputs};
use crate::geometry::Stage;
use crate::graph::TensorSpec;
use crate::graph::rules::{RuleError, check_range, check_shape};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    /// For each row of the output, and for each column.
    pub taps: [Vec<Tap>; 2],
}

/// A position between two rows or columns of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tap {
    pub index: usize,
    /// Of the one after `index`, in units of 1 / [`Self::UNIT`].
    pub weight: u32,
}

impl Tap {
    pub const UNIT: u32 = 1 << 10;

    /// Returns the tap at `position`, in units of 1 / [`Self::UNIT`], or at the nearer end of `len` pixels.
    pub fn new(position: i64, len: usize) -> Self {
        let position = position.clamp(0, (len as i64 - 1) * i64::from(Self::UNIT)) as u64;
        Self {
            index: (position / u64::from(Self::UNIT)) as usize,
            weight: (position % u64::from(Self::UNIT)) as u32,
        }
    }

    pub fn get_last_index(self) -> usize {
        self.index.saturating_add((self.weight > 0).into())
    }
}

impl Resize {
    /// Returns the four values around an output, by row and column, and the weights of the second of each.
    fn get_corners<T: Copy>(
        &self,
        values: &[T],
        input: Shape,
        [y, x]: [usize; 2],
        channel: usize,
    ) -> ([[T; 2]; 2], [u32; 2]) {
        let taps = [self.taps[0][y], self.taps[1][x]];
        let [rows, columns] = taps.map(|tap| [tap.index, tap.get_last_index()]);
        let corners = rows.map(|row| {
            columns.map(|column| values[(row * input.width + column) * input.channels + channel])
        });
        (corners, taps.map(|tap| tap.weight))
    }
}

impl Operation for Resize {
    fn get_name(&self) -> &'static str {
        "resize"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let ([rows, columns], input) = (&self.taps, inputs[0].shape);
        check_shape(output.shape, Shape { height: rows.len(), width: columns.len(), ..input })?;
        let mut taps = rows
            .iter()
            .map(|tap| (tap, input.height))
            .chain(columns.iter().map(|tap| (tap, input.width)));
        taps.try_for_each(|(tap, len)| {
            check_range("weight", tap.weight, 0..=(Tap::UNIT - 1).into())?;
            check_range("index", tap.get_last_index() as i64, 0..=len as i64 - 1)
        })
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, _: &mut [u8]) -> Vec<u8> {
        map_outputs(output.shape, |pixel, channel| {
            let (corners, weights) =
                self.get_corners(inputs[0].values, inputs[0].shape, pixel, channel);
            interpolate(corners, weights)
        })
    }

    fn evaluate_float(&self, stage: &Stage, inputs: &[&[f32]], _: &[f32]) -> Option<Vec<f32>> {
        let blend = |[first, second]: [f32; 2], weight: u32| {
            first + (second - first) * weight as f32 / Tap::UNIT as f32
        };
        let resize = |values| {
            map_outputs(stage.shape, |pixel, channel| {
                let (corners, [down, across]) =
                    self.get_corners(values, stage.input, pixel, channel);
                blend(corners.map(|row| blend(row, across)), down)
            })
        };
        Some(inputs[0].chunks(stage.input.values()).flat_map(resize).collect())
    }
}
