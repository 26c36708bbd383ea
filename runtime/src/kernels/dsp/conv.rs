//! Direct convolution, in tiles of up to three pixels.

use crate::kernels::headers::TileHeader;
use crate::kernels::job::Job;
use crate::kernels::portable::requantizer::Requantizer;

/// `conv.s` copies this to its stack, in this order.
#[repr(C)]
struct ConvRow {
    dst: *mut u8,
    dst_col: u32,
    zero_point: u32,
    channel_bytes: u32,
    src: *const u8,
    src_col: u32,
    patch: *mut u8,
    runs: u32,
    run_words: u32,
    run_skip: u32,
    params: *const u8,
    tiles: usize,
    groups: u32,
}

// Each fits in the 1 KiB code cache of an STM32F4.
requantizing!(fn conv_threes(ConvRow) = ".set PIXELS, 3; .set UNROLL, 8", include_str!("conv.s"));
requantizing!(fn conv_twos(ConvRow) = ".set PIXELS, 2; .set UNROLL, 8", include_str!("conv.s"));
requantizing!(fn conv_ones(ConvRow) = ".set PIXELS, 1; .set UNROLL, 4", include_str!("conv.s"));

pub unsafe fn conv<R: Requantizer>(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { run_tiles(job, &[conv_ones::<R>, conv_twos::<R>, conv_threes::<R>]) }
}

/// `kernels` are for tiles of one, two and three pixels.
#[inline(never)]
unsafe fn run_tiles(job: &Job, kernels: &[unsafe extern "C" fn(&ConvRow); 3]) {
    let layer = job.layer;
    // SAFETY: the job's contract.
    let (TileHeader { max_pixels }, params) = unsafe { job.split_header() };
    // Tiles of three pixels are the cheapest, and a pixel alone the dearest: 7 is 3 + 2 + 2.
    let threes = match job.cols % 3 {
        _ if max_pixels < 3 => 0,
        1 => (job.cols / 3).saturating_sub(1),
        _ => job.cols / 3,
    };
    let twos = if max_pixels < 2 { 0 } else { (job.cols - 3 * threes) / 2 };
    let ones = job.cols - 3 * threes - 2 * twos;
    let run_words = layer.run_len.div_ceil(4);
    let mut row = ConvRow {
        dst: job.dst,
        dst_col: layer.dst_col,
        zero_point: layer.zero_point.into(),
        channel_bytes: layer.channels.next_multiple_of(2),
        src: job.src,
        src_col: layer.src_col,
        patch: job.aux,
        runs: layer.runs,
        run_words,
        run_skip: layer.run_pitch.wrapping_sub(4 * run_words),
        params,
        tiles: 0,
        groups: layer.runs * run_words,
    };
    job.each_row(|src, dst| {
        (row.src, row.dst) = (src, dst);
        let mut run = |kernel: unsafe extern "C" fn(&ConvRow), pixels: usize, tiles: usize| {
            if tiles != 0 {
                row.tiles = tiles;
                // SAFETY: the job's contract.
                unsafe { kernel(&row) };
                row.src = row.src.wrapping_add(pixels * tiles * layer.src_col as usize);
                row.dst = row.dst.wrapping_add(pixels * tiles * layer.dst_col as usize);
            }
        };
        run(kernels[2], 3, threes);
        run(kernels[1], 2, twos);
        run(kernels[0], 1, ones);
    });
}
