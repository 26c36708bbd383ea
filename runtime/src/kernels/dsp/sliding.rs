//! Depthwise convolution of 3 × 3, a channel at a time.

use crate::kernels::job::Job;
use crate::kernels::portable::requantizer::Requantizer;

/// `sliding.s` loads this whole, in this order.
#[repr(C)]
struct SlidingRow {
    src: *const u8,
    run_pitch: u32,
    tap: u32,
    params: *const u8,
    /// From a channel's first column to one past its last.
    row_bytes: usize,
    params_end: *const u8,
    dst: *mut u8,
    cols: usize,
}

const CHANNEL_BYTES: usize = 32;

requantizing!(fn slide_by_one(SlidingRow) = ".set STRIDE, 1", include_str!("sliding.s"));
requantizing!(fn slide_by_two(SlidingRow) = ".set STRIDE, 2", include_str!("sliding.s"));

pub unsafe fn sliding<R: Requantizer>(job: &Job) {
    let layer = job.layer;
    job.each_row(|src, dst| {
        let row = SlidingRow {
            src,
            run_pitch: layer.run_pitch,
            tap: layer.tap,
            params: job.params,
            row_bytes: (job.cols - 1) * layer.src_col as usize + 3 * layer.tap as usize,
            params_end: job.params.wrapping_add(CHANNEL_BYTES * job.channels()),
            dst,
            cols: job.cols,
        };
        // SAFETY: the job's contract.
        unsafe {
            if layer.src_col == layer.tap {
                slide_by_one::<R>(&row)
            } else {
                slide_by_two::<R>(&row)
            }
        }
    });
}
