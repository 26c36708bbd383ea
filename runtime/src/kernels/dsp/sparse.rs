//! Convolution that skips activations of 0.

use crate::kernels::job::Job;
use crate::kernels::portable::requantizer::Requantizer;

/// `sparse.s` copies this to its stack, in this order.
#[repr(C)]
struct SparseRow {
    dst: *mut u8,
    zero_point: u32,
    list: *mut u8,
    src: *const u8,
    runs: u32,
    run_words: u32,
    run_skip: u32,
    src_col: u32,
    dst_skip: u32,
    channel_bytes: u32,
    params: *const u8,
    cols: usize,
}

requantizing!(fn sparse_row(SparseRow) = include_str!("sparse.s"));

pub unsafe fn sparse<R: Requantizer>(job: &Job) {
    let layer = job.layer;
    let (run_words, channel_bytes) =
        (layer.run_len.div_ceil(4), layer.channels.next_multiple_of(4));
    job.each_row(|src, dst| {
        let row = SparseRow {
            dst,
            zero_point: layer.zero_point.into(),
            list: job.aux,
            src,
            runs: layer.runs,
            run_words,
            run_skip: layer.run_pitch.wrapping_sub(4 * run_words),
            src_col: layer.src_col,
            dst_skip: layer.dst_col.wrapping_sub(channel_bytes),
            channel_bytes,
            params: job.params,
            cols: job.cols,
        };
        // SAFETY: the job's contract.
        unsafe { sparse_row::<R>(&row) }
    });
}
