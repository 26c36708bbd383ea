//! Depthwise convolution of 3 × 3, a channel at a time, with its weights in registers.
//!
//! Each column of three activations is loaded once, and adds to every output whose window has it.

use super::requantizer::Requantizer;
use crate::kernels::job::{Job, view};

/// One channel's parameters.
#[repr(C)]
struct Channel<R> {
    /// By column, then by row. The fourth of each is padding.
    weights: [[i8; 4]; 3],
    rescale: R,
}

type Column = [i32; 3];

#[inline(always)]
fn dot(weights: Column, column: Column) -> i32 {
    weights[0] * column[0] + weights[1] * column[1] + weights[2] * column[2]
}

pub unsafe fn depthwise<R: Requantizer>(job: &Job) {
    let is_unit_stride = job.layer.src_col == job.layer.tap;
    // SAFETY: the job's contract.
    job.each_row(|src, dst| unsafe {
        // Arm cores have kernels of their own, so there the code is not worth a copy for each stride.
        if cfg!(target_arch = "arm") {
            slide::<R>(job, src, dst, is_unit_stride)
        } else if is_unit_stride {
            specialize::<R, true>(job, src, dst)
        } else {
            specialize::<R, false>(job, src, dst)
        }
    });
}

#[inline(never)]
unsafe fn specialize<R: Requantizer, const IS_UNIT_STRIDE: bool>(
    job: &Job,
    src: *const u8,
    dst: *mut u8,
) {
    // SAFETY: the job's contract.
    unsafe { slide::<R>(job, src, dst, IS_UNIT_STRIDE) }
}

/// Computes one row, at a horizontal stride of 1 or 2.
#[inline(always)]
unsafe fn slide<R: Requantizer>(
    job: &Job,
    mut src: *const u8,
    mut dst: *mut u8,
    is_unit_stride: bool,
) {
    let layer = job.layer;
    let (pitch, tap, zero_point) = (layer.run_pitch as usize, layer.tap as usize, layer.zero_point);
    let row_bytes = job.cols * tap;
    // SAFETY: the job's contract.
    unsafe {
        for Channel { weights, rescale } in view::<Channel<R>>(job.params, job.channels()) {
            let widen =
                |weights: &[i8; 4]| [weights[0].into(), weights[1].into(), weights[2].into()];
            let (left, middle, right) =
                (widen(&weights[0]), widen(&weights[1]), widen(&weights[2]));
            let (rescale, mut top, mut out, end) =
                (*rescale, src, dst, dst.wrapping_add(row_bytes));
            let mut load_column = || -> Column {
                let column =
                    [(*top).into(), (*top.add(pitch)).into(), (*top.add(2 * pitch)).into()];
                top = top.wrapping_add(tap);
                column
            };
            // The sums of the windows that have had one column so far, and two.
            let (mut one_column, mut two_columns) = (dot(left, load_column()), 0);
            if is_unit_stride {
                let column = load_column();
                (one_column, two_columns) = (dot(left, column), one_column + dot(middle, column));
            }
            while out != end {
                if !is_unit_stride {
                    two_columns = one_column + dot(middle, load_column());
                }
                let column = load_column();
                let sum = two_columns + dot(right, column);
                (one_column, two_columns) = (dot(left, column), one_column + dot(middle, column));
                *out = rescale.requantize(sum, zero_point);
                out = out.wrapping_add(tap);
            }
            (src, dst) = (src.add(1), dst.add(1));
        }
    }
}
