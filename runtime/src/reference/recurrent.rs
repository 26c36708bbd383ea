//! The arithmetic of layers with a memory, which must round as TFLite Micro's reference kernels do.

use core::mem::take;

use serde::{Deserialize, Serialize};
use zerocopy::{Immutable, IntoBytes};

use super::{multiply_wide, saturate};

/// The gates of an LSTM: input, forget, candidate and output.
pub const GATE_COUNT: usize = 4;
const CANDIDATE_GATE: usize = 2;

/// The logistic function of each multiple of 1/24, with 16 fraction bits.
pub type LogisticTable = [u16; 256];

/// A real factor, `fraction · 2^(left_shift − right_shift − 31)`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoBytes, Immutable,
)]
#[repr(C)]
pub struct Gain {
    /// Not negative.
    pub fraction: i32,
    /// From 0 to 31, before the product.
    pub left_shift: u32,
    /// From 0 to 31, after it.
    pub right_shift: u32,
}

impl Gain {
    /// Multiplies `value`. The product rounds halves up, and the shift then rounds them away from 0.
    ///
    /// ```
    /// let quarter = sharpbit_runtime::reference::recurrent::Gain { fraction: 1 << 30, left_shift: 0, right_shift: 1 };
    /// assert_eq!([-6, -5, 4, 5].map(|value| quarter.apply(value)), [-2, -1, 1, 2]);
    /// ```
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        let product = multiply_wide(value.wrapping_shl(self.left_shift), self.fraction);
        let product = ((product + (1 << 30)) >> 31) as i32;
        let half = (1u32.wrapping_shl(self.right_shift) >> 1).cast_signed();
        let tie_correction = (product >> 31) & -half.min(1);
        product.wrapping_add(half + tie_correction).wrapping_shr(self.right_shift)
    }
}

#[inline(always)]
fn saturate_halfword(value: i32) -> i32 {
    value.clamp(i16::MIN.into(), i16::MAX.into())
}

/// As `clamp`, which could panic.
#[inline(always)]
fn limit(value: i32, [min, max]: [i32; 2]) -> i32 {
    value.max(min).min(max)
}

/// Interpolates `table` at `position`, which has `fraction_bits`. The result has that many more than the table.
#[inline(always)]
fn interpolate(table: &LogisticTable, position: u32, fraction_bits: u32) -> Option<i32> {
    let &[below, above] = table.get((position >> fraction_bits) as usize..)?.first_chunk()?;
    let (below, fraction) = (i32::from(below), position & ((1 << fraction_bits) - 1));
    Some((below << fraction_bits) + fraction.cast_signed() * (i32::from(above) - below))
}

/// Of `tripled / (3 · 2¹²)`. The result has 15 fraction bits.
#[inline(always)]
fn compute_logistic(table: &LogisticTable, tripled: i32) -> i32 {
    let magnitude = interpolate(table, tripled.unsigned_abs(), 9).unwrap_or(0x7fff << 10);
    let rounded = (magnitude + (1 << 9)) >> 10;
    if tripled < 0 { (1 << 15) - rounded } else { rounded }
}

/// Likewise, by tanh(x) = 2 · logistic(2x) − 1.
#[inline(always)]
fn compute_tanh(table: &LogisticTable, tripled: i32) -> i32 {
    let magnitude = interpolate(table, tripled.unsigned_abs(), 8).unwrap_or(0xffff << 8);
    let rounded = (magnitude - (1 << 23) + (1 << 7)) >> 8;
    if tripled < 0 { -rounded } else { rounded }
}

/// All of an LSTM that follows its sums of products. Its cells have 16 bits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoBytes, Immutable,
)]
#[repr(C)]
pub struct LstmCell {
    /// By gate, for the sum over the input and for that over the last output. Each gives 12 fraction bits.
    pub gate_gains: [[Gain; 2]; GATE_COUNT],
    /// What each of those two terms is clamped to.
    pub term_bounds: [i32; 2],
    /// From the product of the input gate and the candidate to the cell's scale.
    pub update_gain: Gain,
    /// What a cell is clamped to.
    pub cell_bounds: [i32; 2],
    /// A cell is shifted left and then right by these, to have 12 fraction bits.
    pub cell_shifts: [u32; 2],
    /// From the product of the output gate and the cell's tanh to the output's scale.
    pub output_gain: Gain,
}

impl LstmCell {
    /// Advances `cells` by one step, and writes their activations to `outputs`.
    ///
    /// `sums` are by matrix, gate and unit, and `biases` likewise. It leaves `sums` as zeros, for the next step.
    #[inline(always)]
    pub fn step(
        &self,
        (table, biases): (&LogisticTable, &[i32]),
        sums: &mut [i32],
        cells: &mut [i16],
        (outputs, zero_point): (&mut [u8], u8),
    ) -> Option<()> {
        const FORGET_GAIN: Gain = Gain { fraction: 1 << 30, left_shift: 0, right_shift: 14 };
        let len = cells.len();
        let (gates, recurrent) = sums.split_at_mut_checked(GATE_COUNT * len)?;
        let (input_biases, recurrent_biases) = biases.split_at_checked(GATE_COUNT * len)?;
        for (gate, &[input_gain, recurrent_gain]) in self.gate_gains.iter().enumerate() {
            let units = gate * len..(gate + 1) * len;
            let (sums, biases) =
                (recurrent.get_mut(units.clone())?, recurrent_biases.get(units.clone())?);
            for (sum, &bias) in sums.iter_mut().zip(biases) {
                *sum = limit(recurrent_gain.apply(sum.wrapping_add(bias)), self.term_bounds);
            }
            let inputs = gates.get_mut(units.clone())?.iter_mut().zip(input_biases.get(units)?);
            for ((sum, &bias), recurrent_term) in inputs.zip(sums) {
                let term = limit(input_gain.apply(sum.wrapping_add(bias)), self.term_bounds);
                let tripled = 3 * saturate_halfword(term.wrapping_add(take(recurrent_term)));
                *sum = match gate {
                    CANDIDATE_GATE => compute_tanh(table, tripled),
                    _ => compute_logistic(table, tripled),
                };
            }
        }
        let [left_shift, right_shift] = self.cell_shifts;
        let half = (1u32.wrapping_shl(right_shift) >> 1).cast_signed();
        for (unit, (cell, output)) in cells.iter_mut().zip(outputs).enumerate() {
            let mut take_gate = |gate: usize| gates.get_mut(gate * len + unit).map(take);
            let update = take_gate(0)?.wrapping_mul(take_gate(CANDIDATE_GATE)?);
            let kept = FORGET_GAIN.apply(take_gate(1)?.wrapping_mul((*cell).into()));
            let sum = saturate_halfword(kept) + saturate_halfword(self.update_gain.apply(update));
            *cell = limit(sum, self.cell_bounds) as i16;
            let tripled = (3 * i32::from(*cell)).wrapping_shl(left_shift).wrapping_add(half);
            let product =
                compute_tanh(table, tripled.wrapping_shr(right_shift)).wrapping_mul(take_gate(3)?);
            *output = saturate(self.output_gain.apply(product).wrapping_add(zero_point.into()));
        }
        Some(())
    }
}

/// All of an SVDF layer that follows the sums of its features. Each filter remembers its last features in 16 bits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoBytes, Immutable,
)]
#[repr(C)]
pub struct SvdfFilter {
    /// From a sum to a feature.
    pub feature_gain: Gain,
    /// The bits that a feature lacks of 32: 16 or 24. It saturates to the others.
    pub unused_bits: u32,
    /// It is added to a feature, which then wraps around.
    pub feature_zero_point: i32,
    /// From the sum over an output's filters to its scale.
    pub output_gain: Gain,
}

impl SvdfFilter {
    /// Appends the feature of `sum` to `memory`, drops the oldest, and returns the sum of their products with `weights`.
    #[inline(always)]
    pub fn advance(&self, sum: i32, memory: &mut [i16], weights: &[i16]) -> i32 {
        let (max, zero_point) = (i32::MAX.wrapping_shr(self.unused_bits), self.feature_zero_point);
        let stored = limit(self.feature_gain.apply(sum), [!max, max]).wrapping_add(zero_point);
        let wrapped = stored.wrapping_shl(self.unused_bits).wrapping_shr(self.unused_bits);
        let (mut feature, mut total) = (wrapped.wrapping_sub(zero_point) as i16, 0i32);
        for (slot, &weight) in memory.iter_mut().zip(weights).rev() {
            total = total.wrapping_add(i32::from(feature) * i32::from(weight));
            feature = core::mem::replace(slot, feature);
        }
        total
    }

    /// Returns the activation for `total`, which is over an output's filters and its bias.
    #[inline(always)]
    pub fn activate(&self, total: i32, zero_point: u8) -> u8 {
        saturate(self.output_gain.apply(total).wrapping_add(zero_point.into()))
    }
}
