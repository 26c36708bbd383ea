//! 3 × 3 convolution by Winograd tiles of 2 × 2 outputs.

use core::arch::naked_asm;

use crate::kernels::job::Job;
use crate::kernels::portable::requantizer::Requantizer;

/// One tile, as both halves of the Winograd kernel read it.
#[repr(C)]
struct WinogradTile {
    dst: *mut u8,
    /// Zero where the tile has no second column. The first column is written last.
    dst_col: u32,
    /// Likewise.
    dst_row: u32,
    zero_point: u32,
    channel_groups: u32,
    params: *const u8,
    patch: *mut u8,
    position_bytes: u32,
    src: *const u8,
    tap: u32,
    src_row: u32,
}

#[unsafe(naked)]
unsafe extern "C" fn winograd_transform(tile: &WinogradTile) {
    naked_asm!(include_str!("target.s"), include_str!("winograd_transform.s"), options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn winograd_link(tile: &WinogradTile) {
    naked_asm!(include_str!("target.s"), include_str!("winograd_dot.s"), options(raw))
}

requantizing!(fn winograd_multiply(WinogradTile) = include_str!("winograd_multiply.s"));

pub unsafe fn winograd<R: Requantizer>(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { run_tiles(job, winograd_multiply::<R>) }
}

#[inline(never)]
unsafe fn run_tiles(job: &Job, multiply: unsafe extern "C" fn(&WinogradTile)) {
    let layer = job.layer;
    for y in (0..job.rows).step_by(2) {
        for x in (0..job.cols).step_by(2) {
            let tile = WinogradTile {
                dst: job.dst.wrapping_add(y * layer.dst_row as usize + x * layer.dst_col as usize),
                dst_col: if x + 1 < job.cols { layer.dst_col } else { 0 },
                dst_row: if y + 1 < job.rows { layer.dst_row } else { 0 },
                zero_point: layer.zero_point.into(),
                channel_groups: layer.channels.div_ceil(4),
                params: job.params,
                patch: job.aux,
                position_bytes: 4 + 2 * layer.tap.next_multiple_of(8),
                src: job.src.wrapping_add(y * layer.src_row as usize + x * layer.tap as usize),
                tap: layer.tap,
                src_row: layer.src_row,
            };
            // SAFETY: the job's contract.
            unsafe {
                if x == 0 && y == 0 {
                    winograd_link(&tile);
                }
                winograd_transform(&tile);
                multiply(&tile);
            }
        }
    }
}
