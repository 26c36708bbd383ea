//! Kernels for Helium, the Cortex-M55's vector extension.
//!
//! A callee need not save `q0` to `q3`. `VQRDMULH` by 128 times a multiplier is exactly
//! a `Rescale`'s rounded product.

use core::arch::naked_asm;

use super::job::{Job, view_mut};
use super::portable::imported::TermRow;
use super::portable::pointwise::{AddRow, RescaleRow};
use super::portable::requantizer::Requantizer;
use crate::reference::imported::ExactRescale;

/// Defines a function by a file of assembly, or by one named part of `rows.s`.
macro_rules! assembly {
    ($($visibility:vis fn $name:ident($($arg:ident: $type:ty),*) = $setting:literal, $file:literal;)*) => {$(
        #[unsafe(naked)]
        $visibility unsafe extern "C" fn $name($($arg: $type),*) {
            naked_asm!(
                ".cpu cortex-m55",
                include_str!("requantize.s"),
                $setting,
                include_str!($file),
                ".purgem requantize",
                options(raw)
            )
        }
    )*};
}

assembly! {
    fn conv_twos(row: &ConvRow) = ".set DENSE, 0; .set PIXELS, 2; .set EXACT, 0", "conv.s";
    fn conv_one(row: &ConvRow) = ".set DENSE, 0; .set PIXELS, 1; .set EXACT, 0", "conv.s";
    fn conv_twos_exact(row: &ConvRow) = ".set DENSE, 0; .set PIXELS, 2; .set EXACT, 1", "conv.s";
    fn conv_one_exact(row: &ConvRow) = ".set DENSE, 0; .set PIXELS, 1; .set EXACT, 1", "conv.s";
    fn dense_one(row: &ConvRow) = ".set DENSE, 1; .set PIXELS, 1", "conv.s";
    fn depthwise_row(row: &DepthwiseRow) = ".set EXACT, 0", "depthwise.s";
    fn depthwise_row_exact(row: &DepthwiseRow) = ".set EXACT, 1", "depthwise.s";
    pub fn add_words(row: &AddRow) = ".set PART, 0", "rows.s";
    pub fn rescale_words(row: &RescaleRow) = ".set PART, 1", "rows.s";
    fn raise_bytes(so_far: *const u32, pixel: *const u32, out: *mut u32, len: usize) = ".set PART, 2", "rows.s";
    fn sum_words(row: &SumRow) = ".set PART, 3", "rows.s";
    pub fn term_words(row: &TermRow<ExactRescale>) = ".set PART, 4", "rows.s";
}

/// `conv.s` copies this to its stack, in this order.
#[repr(C)]
struct ConvRow {
    dst_col: u32,
    zero_point: u32,
    patch: *mut u8,
    channel_bytes: u32,
    second_patch: *mut u8,
    src: *const u8,
    dst: *mut u8,
    tiles: usize,
    src_col: u32,
    runs: u32,
    run_len: u32,
    run_pitch: u32,
    params: *const u8,
}

impl ConvRow {
    #[inline(always)]
    fn new(job: &Job) -> Self {
        let layer = job.layer;
        let patch_bytes = (layer.runs * layer.run_len).next_multiple_of(16) + 16;
        Self {
            dst_col: layer.dst_col,
            zero_point: layer.zero_point.into(),
            patch: job.aux,
            channel_bytes: layer.channels.next_multiple_of(4),
            second_patch: job.aux.wrapping_add(patch_bytes as usize),
            src: job.src,
            dst: job.dst,
            tiles: 1,
            src_col: layer.src_col,
            runs: layer.runs,
            run_len: layer.run_len,
            run_pitch: layer.run_pitch,
            params: job.params,
        }
    }
}

pub unsafe fn conv<R: Requantizer>(job: &Job) {
    let (mut row, last) = (ConvRow::new(job), job.cols - 1);
    // SAFETY: the job's contract.
    job.each_row(|src, dst| unsafe {
        if job.cols > 1 {
            (row.src, row.dst, row.tiles) = (src, dst, job.cols / 2);
            if R::IS_EXACT { conv_twos_exact(&row) } else { conv_twos(&row) }
        }
        if job.cols % 2 == 1 {
            row.src = src.add(last * row.src_col as usize);
            (row.dst, row.tiles) = (dst.add(last * row.dst_col as usize), 1);
            if R::IS_EXACT { conv_one_exact(&row) } else { conv_one(&row) }
        }
    });
}

pub unsafe fn dense(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { dense_one(&ConvRow::new(job)) }
}

/// `depthwise.s` loads this whole, in this order.
#[repr(C)]
struct DepthwiseRow {
    src_col: u32,
    dst_col: u32,
    params: *const u8,
    channel_bytes: u32,
    offsets: *const u8,
    rounds: u32,
    zero_point: u32,
    src: *const u8,
    dst: *mut u8,
    cols: usize,
}

pub unsafe fn depthwise<R: Requantizer>(job: &Job) {
    let layer = job.layer;
    let rounds = (layer.runs * layer.run_len).div_ceil(3);
    // SAFETY: the job's contract.
    let mut offsets = unsafe { view_mut::<usize>(job.aux, 3 * rounds as usize) }.iter_mut();
    job.each_tap(core::ptr::null(), |tap| {
        offsets.next().into_iter().for_each(|offset| *offset = tap.addr())
    });
    offsets.take(2).for_each(|offset| *offset = 0);
    job.each_row(|src, dst| {
        let row = DepthwiseRow {
            src_col: layer.src_col,
            dst_col: layer.dst_col,
            params: job.params,
            channel_bytes: layer.channels.next_multiple_of(4),
            offsets: job.aux,
            rounds,
            zero_point: layer.zero_point.into(),
            src,
            dst,
            cols: job.cols,
        };
        // SAFETY: the job's contract.
        unsafe { if R::IS_EXACT { depthwise_row_exact(&row) } else { depthwise_row(&row) } }
    });
}

/// Writes the larger of each two bytes. `so_far` may be `out`, and both are as long as `pixel`, which is not empty.
pub unsafe fn raise(so_far: *const u32, pixel: &[u32], out: *mut u32) {
    // SAFETY: the caller's promise.
    unsafe { raise_bytes(so_far, pixel.as_ptr(), out, size_of_val(pixel)) }
}

#[repr(C)]
struct SumRow(*const u8, usize, usize, *mut [i32; 4], usize);

/// Adds `count` pixels that lie `step` apart to `sums`. There is at least one of each.
pub unsafe fn sum_pixels(src: *const u8, count: usize, step: usize, sums: &mut [[i32; 4]]) {
    // SAFETY: the caller's promise.
    unsafe { sum_words(&SumRow(src, count, step, sums.as_mut_ptr(), sums.len())) }
}
