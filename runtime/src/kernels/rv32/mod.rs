//! Inner loops for RISC-V with the M extension. Their packings are the portable kernels'.

use core::arch::asm;

use super::portable::sparse::{Entry, Sums};

/// The sparse kernel's inner loop: returns `start` plus each channel's products with the list at `entry`.
#[inline(always)]
pub unsafe fn sum_list(entry: *const Entry, weights: *const u8, start: i32) -> Sums {
    // `sparse.s` keeps each lower channel's sum with 2¹⁶ times the next channel's in it.
    let both = start.wrapping_add(start << 16);
    // A build for size would fill `[start; 4]` by a loop over memory.
    let (mut lower, mut upper) = ([both, both, both, both], [start, start, start, start]);
    // SAFETY: it reads the list, which ends as `Entry` says, and the weights at each entry's offset.
    unsafe {
        asm!(
            include_str!("sparse.s"),
            entry = inout(reg) entry => _,
            weights = in(reg) weights,
            mask = in(reg) 0x00ff_00ff,
            sum0 = inout(reg) lower[0], sum1 = inout(reg) upper[0],
            sum2 = inout(reg) lower[1], sum3 = inout(reg) upper[1],
            sum4 = inout(reg) lower[2], sum5 = inout(reg) upper[2],
            sum6 = inout(reg) lower[3], sum7 = inout(reg) upper[3],
            even0 = out(reg) _, odd0 = out(reg) _, even1 = out(reg) _, odd1 = out(reg) _,
            activation = out(reg) _, address = out(reg) _, word = out(reg) _, spare = out(reg) _,
            options(pure, readonly, nostack),
        );
    }
    let separate = |pair: usize| lower[pair].wrapping_sub(upper[pair] << 16);
    [[separate(0), upper[0], separate(1), upper[1]], [separate(2), upper[2], separate(3), upper[3]]]
}
