//! Quantized weights, and how their sums become activations.

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::Rescale;
use sharpbit_runtime::reference::imported::Requant;
use sharpbit_runtime::reference::layers::Shape;

use super::rules::{RuleError, check_count, check_range, check_requant, check_rescale};
use crate::geometry::Stage;
use crate::simd::vectorize;

/// No sum, with or without its bias, reaches this. The two spare bits are Winograd's.
pub const SUM_LIMIT: i64 = 1 << 29;
/// Sums below this let a DSP core keep two weights in a halfword.
pub const PAIRED_SUM_LIMIT: i64 = 1 << 23;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weights {
    /// By output channel, then by tap, then by input channel.
    pub values: Vec<i8>,
    pub rounding: Rounding,
}

/// The requantization of each output channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rounding {
    /// The quantizer's own, which kernels apply as they finish each sum.
    Native(Vec<Rescale>),
    /// Gives another interpreter's bits.
    Exact(Vec<Requant>),
}

impl Default for Rounding {
    fn default() -> Self {
        Self::Native(Vec::new())
    }
}

impl Rounding {
    pub fn count_channels(&self) -> usize {
        match self {
            Self::Native(rescales) => rescales.len(),
            Self::Exact(requants) => requants.len(),
        }
    }

    pub fn get_requants(&self) -> Option<&[Requant]> {
        if let Self::Exact(requants) = self { Some(requants) } else { None }
    }

    pub fn apply(&self, channel: usize, sum: i32, zero_point: u8) -> u8 {
        match self {
            Self::Native(rescales) => rescales[channel].activation(sum, zero_point),
            Self::Exact(requants) => requants[channel].apply(sum),
        }
    }

    pub(super) fn check(&self) -> Result<(), RuleError> {
        match self {
            Self::Native(rescales) => rescales.iter().copied().try_for_each(check_rescale),
            Self::Exact(requants) => requants.iter().try_for_each(check_requant),
        }
    }
}

impl Weights {
    /// Yields each output channel's weights and what a kernel applies to their sum, which is zero for exact rounding.
    pub fn iter_channels(&self) -> impl Iterator<Item = (&[i8], Rescale)> {
        let rescales =
            if let Rounding::Native(rescales) = &self.rounding { &rescales[..] } else { &[] };
        let channels = self.values.chunks(self.values.len() / self.rounding.count_channels());
        channels
            .enumerate()
            .map(|(index, values)| (values, rescales.get(index).copied().unwrap_or_default()))
    }

    /// Checks the number of weights and the range of their sums.
    pub(super) fn check(&self, stage: Stage) -> Result<(), RuleError> {
        let channel_count = stage.shape.channels;
        check_count("weights", self.values.len(), stage.weights())?;
        check_count("requantizations", self.rounding.count_channels(), channel_count)?;
        let mut sums =
            self.iter_channels().flat_map(|(values, rescale)| get_sum_range(values, rescale.bias));
        sums.try_for_each(|sum| check_range("most extreme sum", sum, 1 - SUM_LIMIT..=SUM_LIMIT - 1))
    }
}

/// Weights whose sums a layer with a memory rescales by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matrix {
    /// By row.
    pub values: Vec<i8>,
    /// They include the zero point of the activations.
    pub biases: Vec<i32>,
}

impl Matrix {
    /// `biases` are for activations less their `zero_point`.
    pub fn new(values: Vec<i8>, mut biases: Vec<i32>, zero_point: u8) -> Self {
        let shifts = Self { values, biases: Vec::new() };
        let sums = shifts.multiply(&vec![zero_point; shifts.values.len() / biases.len()]);
        biases.iter_mut().zip(sums).for_each(|(bias, sum)| *bias = bias.wrapping_sub(sum));
        Self { biases, ..shifts }
    }

    /// Returns each row's sum of products, without its bias.
    pub fn multiply(&self, activations: &[u8]) -> Vec<i32> {
        vectorize! {
            let mut sums = vec![0i32; self.values.len() / activations.len()];
            for (sum, row) in sums.iter_mut().zip(self.values.chunks(activations.len())) {
                for (&weight, &activation) in row.iter().zip(activations) {
                    *sum = sum.wrapping_add(i32::from(weight).wrapping_mul(activation.into()));
                }
            }
            sums
        }
    }

    /// Returns it as a dense kernel takes it, with each bias in a rescale that has no multiplier.
    pub fn to_weights(&self) -> Weights {
        let rescales = self.biases.iter().map(|&bias| Rescale { bias, multiplier: 0 });
        Weights { values: self.values.clone(), rounding: Rounding::Native(rescales.collect()) }
    }

    pub(super) fn check(&self, row_count: usize, column_count: usize) -> Result<(), RuleError> {
        self.to_weights().check(
            Stage::new(Shape::flat(column_count), Shape::flat(row_count), None).with_weights(false),
        )
    }
}

/// Returns the least and the greatest `Σ weight · activation + bias`.
pub fn get_sum_range(weights: &[i8], bias: i32) -> [i64; 2] {
    let sum = |select: fn(i8, i8) -> i8| {
        weights.iter().map(|&weight| i64::from(select(weight, 0))).sum::<i64>()
    };
    [sum(i8::min), sum(i8::max)].map(|sum| i64::from(bias) + 255 * sum)
}

/// Whether `Σ weight · activation + bias` lies strictly within ±`limit` for any activations.
pub fn sums_fit(weights: &[i8], bias: i32, limit: i64) -> bool {
    get_sum_range(weights, bias).iter().all(|sum| sum.abs() < limit)
}
