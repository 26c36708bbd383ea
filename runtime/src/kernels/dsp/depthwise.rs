//! Depthwise convolution.

use crate::kernels::job::Job;
use crate::kernels::portable::requantizer::Requantizer;

/// `depthwise.s` copies this to its stack, in this order.
#[repr(C)]
struct DepthwiseRow {
    rounds: u32,
    dst: *mut u8,
    zero_point: u32,
    channel_bytes: u32,
    src: *const u8,
    src_skip: u32,
    dst_skip: u32,
    params: *const u8,
    cols: usize,
}

requantizing!(fn depthwise_row(DepthwiseRow) = include_str!("depthwise.s"));

pub unsafe fn depthwise<R: Requantizer>(job: &Job) {
    let layer = job.layer;
    let channel_bytes = layer.channels.next_multiple_of(4);
    job.each_row(|src, dst| {
        let row = DepthwiseRow {
            dst,
            zero_point: layer.zero_point.into(),
            rounds: layer.runs,
            channel_bytes,
            src,
            src_skip: layer.src_col.wrapping_sub(channel_bytes),
            dst_skip: layer.dst_col.wrapping_sub(channel_bytes),
            params: job.params,
            cols: job.cols,
        };
        // SAFETY: the job's contract.
        unsafe { depthwise_row::<R>(&row) }
    });
}
