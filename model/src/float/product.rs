//! The one kernel behind every layer with weights: a matrix product whose left side is read through tables.
//!
//! `out[indices[r] + c] = Σₖ a[rows[r] + depth[k]] · b[k · width + c]`
//!
//! With windows' corners as rows and taps as depth it is a convolution, and with the two swapped it is the
//! weights' gradient. No window is ever copied.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::buffer::{Buffer, LINE};
use crate::simd::get_arch;

/// How many values of `b` stay in the first cache while every row passes over them.
const PANEL: usize = 6144;

#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub a: &'a [f32],
    pub rows: &'a [usize],
    pub depth: &'a [usize],
    pub b: &'a Buffer,
    pub width: usize,
    /// Column `c` reads `a` that much further on. `a` then needs a line of slack.
    pub depthwise: bool,
}

/// `0, step, 2 · step, …`
pub fn steps(count: usize, step: usize) -> Vec<usize> {
    Vec::from_fn(count, |index| index * step)
}

/// Writes `a · b` to `out`, or adds it. Both are whole rows, and those of `b` have this `width`.
pub fn times(a: &[f32], b: &Buffer, width: usize, out: &mut [f32], add: bool) {
    let (count, inner) = (out.len() / width, b.len() / width);
    let (rows, depth) = (&steps(count, inner), &steps(inner, 1));
    Product { a, rows, depth, b, width, depthwise: false }.run(out, &steps(count, width), add);
}

/// The columns of a matrix whose rows have this `width`, one after another.
pub fn transpose(matrix: &[f32], width: usize, out: &mut [f32]) {
    let height = matrix.len() / width;
    for (band, rows) in matrix.chunks(LINE * width).enumerate() {
        for (column, out) in out.chunks_exact_mut(height).enumerate() {
            let rows = rows.chunks_exact(width);
            out[band * LINE..].iter_mut().zip(rows).for_each(|(out, row)| *out = row[column]);
        }
    }
}

impl Product<'_> {
    /// Writes each row to its place in `out`, or adds it.
    pub fn run(self, out: &mut [f32], indices: &[usize], add: bool) {
        get_arch().dispatch(Job { product: self, out, indices: &indices[..self.rows.len()], add });
    }
}

struct Job<'a> {
    product: Product<'a>,
    out: &'a mut [f32],
    indices: &'a [usize],
    add: bool,
}

impl WithSimd for Job<'_> {
    type Output = ();

    /// A tile has at least eight sums, to hide the latency of each, and fits the registers.
    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (Product { a, rows, depth, b, width, depthwise }, roomy) =
            (self.product, S::REGISTER_COUNT >= 32);
        let reach = furthest(rows) + furthest(depth) + if depthwise { width + LINE } else { 1 };
        // With no row or no depth, `a` is never read.
        assert!(reach <= a.len() || rows.is_empty() || depth.is_empty());
        assert!(depth.len() * width <= b.len());
        let mut column = 0;
        while column < width {
            column += match ((width - column).div_ceil(S::F32_LANES), self.product.depthwise) {
                (1, true) => self.columns::<S, 9, 1, true>(simd, column),
                (_, true) => self.columns::<S, 5, 2, true>(simd, column),
                (1, _) => self.columns::<S, 8, 1, false>(simd, column),
                (2, _) if roomy => self.columns::<S, 8, 2, false>(simd, column),
                (3, _) if roomy => self.columns::<S, 8, 3, false>(simd, column),
                _ if roomy => self.columns::<S, 6, 4, false>(simd, column),
                (3, _) => self.columns::<S, 4, 3, false>(simd, column),
                _ => self.columns::<S, 6, 2, false>(simd, column),
            };
        }
    }
}

impl Job<'_> {
    /// Does `V` vectors of every row from `column` on, `R` rows at a time. Gives how many columns that is.
    #[inline(always)]
    fn columns<S: Simd, const R: usize, const V: usize, const DEPTHWISE: bool>(
        &mut self,
        simd: S,
        column: usize,
    ) -> usize {
        let Product { rows, depth, width, .. } = self.product;
        let (len, panels) =
            (V * S::F32_LANES, (depth.len() * V * S::F32_LANES).div_ceil(PANEL).max(1));
        assert!(column + len <= width + LINE, "a tile reads past the slack");
        for panel in 0..panels {
            let part = panel * depth.len() / panels..(panel + 1) * depth.len() / panels;
            for (rows, indices) in rows.chunks(R).zip(self.indices.chunks(R)) {
                let sums = self.tile::<S, R, V, DEPTHWISE>(simd, rows, part.clone(), column);
                for (row, sums) in sums.into_iter().enumerate() {
                    if let Some(index) = indices.get(row) {
                        let out = &mut self.out[index + column..][..len.min(width - column)];
                        store(simd, sums, out, self.add || panel > 0);
                    }
                }
            }
        }
        len
    }

    /// With fewer than `R` rows, the last is done again.
    #[inline(always)]
    fn tile<S: Simd, const R: usize, const V: usize, const DEPTHWISE: bool>(
        &self,
        simd: S,
        rows: &[usize],
        part: Range<usize>,
        column: usize,
    ) -> [[S::f32s; V]; R] {
        let Product { a, depth, b, width, .. } = self.product;
        // An empty `part` reads nothing, and then these pointers may lie past their slices.
        let a = a.as_ptr().wrapping_add(if DEPTHWISE { column } else { 0 });
        let a: [_; R] = std::array::from_fn(|row| a.wrapping_add(rows[row.min(rows.len() - 1)]));
        let mut b = b.with_slack().as_ptr().wrapping_add(part.start * width + column);
        let mut sums = [[simd.splat_f32s(0.0); V]; R];
        for &offset in &depth[part] {
            // SAFETY: `with_simd` checked the largest offsets, and `columns` that the last vector ends within
            // the slack.
            unsafe {
                let weights = b.cast::<[S::f32s; V]>().read_unaligned();
                for (sums, a) in sums.iter_mut().zip(a) {
                    let values = match DEPTHWISE {
                        true => a.add(offset).cast::<[S::f32s; V]>().read_unaligned(),
                        false => [simd.splat_f32s(a.add(offset).read()); V],
                    };
                    for vector in 0..V {
                        sums[vector] =
                            simd.mul_add_e_f32s(values[vector], weights[vector], sums[vector]);
                    }
                }
            }
            b = b.wrapping_add(width);
        }
        sums
    }
}

#[inline(always)]
fn furthest(offsets: &[usize]) -> usize {
    offsets.iter().fold(0, |limit, &offset| limit.max(offset))
}

/// Only the last vector may reach past `out`.
#[inline(always)]
fn store<S: Simd, const V: usize>(simd: S, sums: [S::f32s; V], out: &mut [f32], add: bool) {
    let (whole, rest) = S::as_mut_simd_f32s(out);
    for (vector, sum) in sums.into_iter().enumerate() {
        match whole.get_mut(vector) {
            Some(out) => *out = if add { simd.add_f32s(*out, sum) } else { sum },
            None if add => {
                simd.partial_store_f32s(rest, simd.add_f32s(simd.partial_load_f32s(rest), sum))
            }
            None => simd.partial_store_f32s(rest, sum),
        }
    }
}
