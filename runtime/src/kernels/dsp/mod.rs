//! Kernels for the DSP extension of the Cortex-M4, M7, M33 and M55.
//!
//! `SMLAD` multiplies two pairs of halfwords and adds both products. A word of four activations
//! `a₀..a₃` widens to an *even* word `(a₀, a₂)` and an *odd* word `(a₁, a₃)`, and weights are
//! packed to match. Long loops are unrolled, and entered part-way to suit the count.
//!
//! With `EXACT`, a kernel's assembly has an `ExactRescale` for each channel in place of a `Rescale`.

/// Defines the two forms of a kernel's assembly, which differ in `EXACT`, and `$name`, which picks one.
macro_rules! requantizing {
    (fn $name:ident($arg:ty) = $($line:expr),*) => {
        #[inline(always)]
        unsafe extern "C" fn $name<R: Requantizer>(arg: &$arg) {
            requantizing!(@form native($arg) = ".set EXACT, 0", $($line),*);
            requantizing!(@form exact($arg) = ".set EXACT, 1", $($line),*);
            // SAFETY: the caller's promise.
            unsafe { if R::IS_EXACT { exact(arg) } else { native(arg) } }
        }
    };
    (@form $name:ident($arg:ty) = $($line:expr),*) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name(arg: &$arg) {
            core::arch::naked_asm!(
                include_str!("target.s"),
                include_str!("requantize.s"),
                $($line,)*
                ".purgem requantize",
                options(raw)
            )
        }
    };
}

mod conv;
mod dense;
mod depthwise;
pub mod fft;
#[cfg(not(helium))]
mod rows;
mod sliding;
mod sparse;
mod winograd;

pub use conv::conv;
pub use dense::{add_products, dense};
pub use depthwise::depthwise;
#[cfg(not(helium))]
pub use rows::{add_words, max_of_bytes, rescale_words, sum_in_halves, term_words};
pub use sliding::sliding;
pub use sparse::sparse;
pub use winograd::winograd;
