//! Finding the [`Requant`] that gives a rule's activation for every sum that can occur.

use std::ops::RangeInclusive;

use sharpbit_runtime::reference::imported::{Line, Requant};

use super::fault::Result;
use crate::multiplier::first_above;

/// With these, no product of 64 bits overflows.
const MAX_SHIFT: i32 = 52;
const MAX_OFFSET: i64 = 1 << 62;

/// `rule` never falls, rises by about `scale` a step, and may round differently before `pivot`.
/// Its activations are clamped to `bounds`.
pub fn fit(
    scale: f64,
    pivot: i64,
    sums: RangeInclusive<i64>,
    bounds: [u8; 2],
    rule: impl Fn(i64) -> i64,
) -> Result<Requant> {
    let (first, last) = sums.into_inner();
    let rule = |sum: i64| rule(sum).max(bounds[0].into()).min(bounds[1].into());
    let pivot = pivot.clamp(first, last);
    // A line never falls either, so it is right wherever it is right at both ends of each stretch.
    let mut ends = vec![first, last, pivot, first.max(pivot - 1)];
    for level in rule(first) + 1..=rule(last) {
        let above = first_above(first, last, |sum| rule(sum) < level);
        ends.extend([above - 1, above]);
    }
    let points = Vec::from_iter(ends.into_iter().map(|sum| (sum - pivot, rule(sum))));

    let top = (30 - libm::ilogb(scale.max(f64::MIN_POSITIVE))).min(MAX_SHIFT);
    let slope = |shift: i32| libm::scalbn(scale, shift).round() as i64;
    let coarse = [top, top - 1]
        .into_iter()
        .flat_map(|shift| [0, 1, -1].map(|by| (shift, (slope(shift) + by) << 16)));
    let fine = [0, 1, -1].map(|by| (top, slope(top + 16) + by));
    let slopes =
        coarse.chain(fine).filter(|&(shift, slope)| shift >= 0 && (0..1 << 47).contains(&slope));
    slopes
        .filter(|_| last - first < 1 << 30)
        .find_map(|(shift, slope)| through(&points, shift, slope, bounds))
        .map(|requant| Requant { pivot: pivot as i32, ..requant })
        .ok_or_else(|| format!("sums that cannot be rescaled exactly by {scale:e}").into())
}

/// `slope` has 16 more fraction bits than `shift`.
fn through(points: &[(i64, i64)], shift: i32, slope: i64, bounds: [u8; 2]) -> Option<Requant> {
    // The offsets that suit the sums from the pivot on, and those before it.
    let mut offsets = [[-MAX_OFFSET, MAX_OFFSET]; 2];
    for &(sum, level) in points {
        let product = ((i128::from(sum) * i128::from(slope)) >> 16) as i64;
        let [floor, limit] = &mut offsets[usize::from(sum < 0)];
        if level > bounds[0].into() {
            *floor = ((level << shift) - product).max(*floor);
        }
        if level < bounds[1].into() {
            *limit = (((level + 1) << shift) - product - 1).min(*limit);
        }
    }
    let [[floor, limit], [least_before, most_before]] = offsets;
    let offset = floor.max(least_before);
    (offset <= limit && least_before <= most_before).then_some(Requant {
        line: Line {
            offset: [offset as u32, (offset >> 32) as u32],
            multiplier: (slope >> 16) as i32,
            shift: shift - 32,
        },
        pivot: 0,
        drop: offset.saturating_sub(most_before).max(0).try_into().ok()?,
        fine: slope as u16,
        bounds,
    })
}
