//! Dense layers, on byte weights.

use core::arch::naked_asm;

use crate::kernels::job::{Job, view_mut};

#[repr(C)]
struct DenseRun {
    patch: *const u8,
    params: *const u8,
    sums: *mut u8,
    channel_groups: u32,
    steps: usize,
}

#[unsafe(naked)]
unsafe extern "C" fn dense_run(run: &DenseRun) {
    naked_asm!(include_str!("target.s"), include_str!("dense.s"), options(raw))
}

pub unsafe fn dense(job: &Job) {
    let steps = (job.layer.run_len as usize).div_ceil(8);
    let channel_groups = job.layer.channels.div_ceil(4);
    let run = DenseRun { patch: job.aux, params: job.params, sums: job.dst, channel_groups, steps };
    // SAFETY: the job's contract.
    unsafe {
        for (at, widened) in view_mut::<[u32; 2]>(job.aux, 2 * steps).iter_mut().enumerate() {
            let word = job.src.cast::<u32>().add(at).read_unaligned();
            *widened = [word & 0x00ff_00ff, word >> 8 & 0x00ff_00ff];
        }
        dense_run(&run);
    }
}

/// Returns `total` plus the products of `len` activations and weights. `len` is a multiple of 8, and not 0.
#[unsafe(naked)]
pub unsafe extern "C" fn add_products(
    activations: *const u8,
    weights: *const u8,
    len: usize,
    total: i32,
) -> i32 {
    naked_asm!(
        include_str!("target.s"),
        "push {{r4-r7, lr}}",
        "1: ldr r4, [r0, #4]; ldr r5, [r0], #8; ldrd r7, r6, [r1], #8",
        "uxtb16 r12, r4; sxtb16 lr, r6; smlad r3, r12, lr, r3",
        "uxtb16 r4, r4, ror #8; sxtb16 r6, r6, ror #8; smlad r3, r4, r6, r3",
        "uxtb16 r12, r5; sxtb16 lr, r7; smlad r3, r12, lr, r3",
        "uxtb16 r5, r5, ror #8; sxtb16 r7, r7, ror #8; smlad r3, r5, r7, r3",
        "subs r2, #8; bne 1b",
        "mov r0, r3; pop {{r4-r7, pc}}",
    )
}
