//! The innermost steps of addition, rescaling and pooling. Helium has its own.

use core::arch::naked_asm;

use crate::kernels::portable::imported::TermRow;
use crate::kernels::portable::pointwise::{AddRow, RescaleRow};
use crate::kernels::portable::pool::SumRun;
use crate::reference::imported::ExactRescale;

#[unsafe(naked)]
pub unsafe extern "C" fn add_words(row: &AddRow) {
    naked_asm!(include_str!("target.s"), include_str!("add.s"), options(raw))
}

#[unsafe(naked)]
pub unsafe extern "C" fn term_words(row: &TermRow<ExactRescale>) {
    naked_asm!(
        ".set EXACT, 1",
        include_str!("target.s"),
        include_str!("requantize.s"),
        include_str!("terms.s"),
        options(raw)
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn rescale_words(row: &RescaleRow) {
    naked_asm!(include_str!("target.s"), include_str!("rescale.s"), options(raw))
}

#[unsafe(naked)]
pub unsafe extern "C" fn sum_in_halves(run: &SumRun) {
    naked_asm!(include_str!("target.s"), include_str!("sum.s"), options(raw))
}

#[inline(always)]
pub fn max_of_bytes(a: u32, b: u32) -> u32 {
    let larger;
    // SAFETY: it touches only registers and flags.
    unsafe {
        core::arch::asm!(
            include_str!("target.s"),
            "usub8 {larger}, {a}, {b}",
            "sel {larger}, {a}, {b}",
            a = in(reg) a, b = in(reg) b, larger = out(reg) larger,
            options(pure, nomem, nostack),
        );
    }
    larger
}
