//! Fitting an [`ExactRescale`] to a [`Requant`], with a proof that they agree on every sum that can occur.

use sharpbit_model::graph::SUM_LIMIT;
use sharpbit_runtime::reference::imported::{ExactRescale, Requant};

use crate::multiplier::first_above;
use crate::prune::is_monotonic;

/// An `ExactRescale`'s product has this many fraction bits.
const FRACTION_BITS: u32 = 31;
const HALF: i128 = 1 << (FRACTION_BITS - 1);
/// With this, the offset and a product cannot overflow.
const MAX_OFFSET: i128 = 1 << 30;
/// How many biases are tried for each multiplier. A few hundred are usually enough.
const MAX_BIAS_TRIALS: i128 = 1 << 14;

/// What a rescaling must give, as pairs of a sum and an activation. It never falls, so these are enough.
#[derive(Default)]
struct Constraints {
    /// It reaches the activation at the sum.
    reached: Vec<(i128, i128)>,
    /// It is below the activation at the sum.
    unreached: Vec<(i128, i128)>,
}

impl Constraints {
    fn new(requant: &Requant, [first, last]: [i64; 2], gain_bits: u32) -> Self {
        let apply = |sum: i64| requant.apply(sum as i32);
        let (mut constraints, mut sum) = (Self::default(), first);
        loop {
            let activation = apply(sum);
            let next = first_above(sum, last + 1, |sum| apply(sum) == activation);
            if activation > requant.bounds[0] {
                constraints.reached.push(((sum << gain_bits).into(), activation.into()));
            }
            if activation < requant.bounds[1] {
                constraints
                    .unreached
                    .push((((next - 1) << gain_bits).into(), i128::from(activation) + 1));
            }
            if next > last {
                return constraints;
            }
            sum = next;
        }
    }

    /// Returns the least and the greatest `offset` for which `(map(sum) + offset) >> shift` meets them all.
    fn bound_offset(&self, shift: u32, limit: i128, map: impl Fn(i128) -> i128) -> [i128; 2] {
        let gap = |&(sum, activation): &(i128, i128)| (activation << shift) - map(sum);
        [
            self.reached.iter().map(gap).fold(-limit, i128::max),
            self.unreached.iter().map(|point| gap(point) - 1).fold(limit, i128::min),
        ]
    }
}

/// Returns one that, clamped to the bounds of `requant`, gives its activation for every sum from `sums[0]` to `sums[1]`.
/// It takes each sum shifted left by `gain_bits`.
pub fn fit_exact_rescale(
    requant: &Requant,
    sums: [i64; 2],
    gain_bits: u32,
) -> Option<ExactRescale> {
    (is_monotonic(requant, sums) && requant.bounds.is_sorted()).then_some(())?;
    let [first, last] = sums.map(|sum| i32::from(requant.apply(sum as i32)));
    let (given_sums, sums) = (sums, sums.map(|sum| sum << gain_bits));
    if first == last {
        // This bias keeps `x` from being negative only where that matters.
        let bias = if first == requant.bounds[0].into() { 0 } else { -sums[0] };
        let rescale =
            ExactRescale { bias: bias as i32, multiplier: 0, offset: 2 * first + 1, shift: 1 };
        return sums.iter().all(|sum| (sum + bias).abs() < SUM_LIMIT).then_some(rescale);
    }
    let shift = u32::try_from(requant.line.shift + 1 + gain_bits as i32)
        .ok()
        .filter(|&shift| shift < 32)?;
    let constraints = Constraints::new(requant, given_sums, gain_bits);
    let create = |multiplier: i128, shift: u32, bias: i128, offset: i128| {
        let fits = sums.iter().all(|&sum| (i128::from(sum) + bias).abs() < SUM_LIMIT.into());
        (fits && offset.abs() <= MAX_OFFSET).then_some(ExactRescale {
            bias: bias as i32,
            multiplier: multiplier.try_into().ok().filter(|&multiplier| multiplier >= 0)?,
            offset: offset as i32,
            shift,
        })
    };

    // Rounding twice about the pivot is the form itself.
    let about_pivot = |multiplier: i128, shift: u32| {
        let bias = -i128::from(requant.pivot) << gain_bits;
        let [min, max] = constraints.bound_offset(shift, MAX_OFFSET, |sum| {
            (((sum + bias) * multiplier + HALF) >> FRACTION_BITS) - i128::from(sum + bias < 0)
        });
        create(multiplier, shift, bias, min.max(0).min(max)).filter(|_| min <= max)
    };
    // For a straight line, the bias keeps `x` from being negative, and its product supplies the offset's fraction.
    let as_line = |multiplier: i128, shift: u32| {
        let limit = MAX_OFFSET << FRACTION_BITS;
        let [min, max] =
            constraints.bound_offset(shift + FRACTION_BITS, limit, |sum| sum * multiplier + HALF);
        let points = constraints.reached.iter().chain(&constraints.unreached);
        let min_bias = -points.map(|point| point.0).min().filter(|_| min <= max)?;
        (min_bias..min_bias + MAX_BIAS_TRIALS).find_map(|bias| {
            let offset = (max - bias * multiplier) >> FRACTION_BITS;
            (bias * multiplier + (offset << FRACTION_BITS) >= min).then_some(())?;
            create(multiplier, shift, bias, offset)
        })
    };
    // A mean's multiplier may be below 2³⁰ in the reference, which then first rounds at one bit less.
    let multiplier = i128::from(requant.line.multiplier);
    let halved = shift.checked_sub(1).map(|shift| (multiplier / 2, shift));
    let mut candidates =
        [0, 1, -1].map(|step| (multiplier + step, shift)).into_iter().chain(halved);
    candidates.find_map(|(multiplier, shift)| {
        about_pivot(multiplier, shift).or_else(|| as_line(multiplier, shift))
    })
}

#[cfg(test)]
mod tests {
    use sharpbit_runtime::reference::imported::Line;

    use super::*;
    use crate::pack::requantization::{Requantization, RescaleKind};

    const SUMS: [i64; 2] = [-150_000, 170_000];

    fn create_requant(multiplier: i32, shift: i32, drop: u32, bounds: [u8; 2]) -> Requant {
        let offset = (201i64 << (31 + shift)) + i64::from(drop / 2);
        let line = Line { offset: [offset as u32, (offset >> 32) as u32], multiplier, shift };
        Requant { line, pivot: 777, drop, fine: 0, bounds }
    }

    #[test]
    fn a_fitted_rescale_gives_the_same_activation_for_every_sum() {
        for (drop, bounds) in [(0, [0, 255]), (1 << 31, [0, 255]), (1 << 31, [100, 180])] {
            for (multiplier, shift) in
                [(1 << 30, 3), (1_234_567_891, 8), (2_000_000_011, 0), (1 << 30, 20)]
            {
                let requant = create_requant(multiplier, shift, drop, bounds);
                let rescale = fit_exact_rescale(&requant, SUMS, 0).unwrap();
                for sum in SUMS[0] as i32..=SUMS[1] as i32 {
                    let activation = rescale.activation(sum).clamp(bounds[0], bounds[1]);
                    assert_eq!(activation, requant.apply(sum), "{sum} with {requant:?}");
                }
            }
        }
    }

    #[test]
    fn a_large_or_negative_scale_keeps_the_general_form() {
        for (multiplier, shift) in [(1 << 30, -3), (-1 << 30, 8)] {
            let requants = [
                create_requant(1 << 30, 8, 0, [0, 255]),
                create_requant(multiplier, shift, 0, [0, 255]),
            ];
            assert_eq!(
                Requantization::from_requants(&requants, &[SUMS; 2], 100).get_kind(),
                RescaleKind::General
            );
        }
    }
}
