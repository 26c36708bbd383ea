//! The ways in which a kernel turns a finished sum into an activation.

use crate::kernels::job::view;
#[cfg(m0)]
use crate::kernels::m0::native_activation;
use crate::reference::Rescale;
use crate::reference::imported::{ExactRescale, Requant};

/// One channel's parameters, as an image stores them.
pub trait Requantizer: Copy {
    /// Chooses between the two forms of a kernel in assembly.
    #[cfg(dsp)]
    const IS_EXACT: bool = true;
    /// Whether it is worth a copy of its code for each channel of a group. Arm cores have kernels of their own.
    const IS_UNROLLED: bool = !cfg!(target_arch = "arm");

    /// `zero_point` is the layer's.
    fn requantize(&self, sum: i32, zero_point: u8) -> u8;

    /// # Safety
    /// There is a sum and a rescale for each of `out`, which is not empty.
    #[inline(never)]
    unsafe fn requantize_row(
        sums: *const i32,
        rescales: *const Self,
        zero_point: u8,
        out: &mut [u8],
    ) {
        // SAFETY: the caller's promise.
        let (sums, rescales) = unsafe {
            (view::<i32>(sums.cast(), out.len()), view::<Self>(rescales.cast(), out.len()))
        };
        for (out, (&sum, rescale)) in out.iter_mut().zip(sums.iter().zip(rescales)) {
            *out = rescale.requantize(sum, zero_point);
        }
    }
}

impl Requantizer for Rescale {
    #[cfg(dsp)]
    const IS_EXACT: bool = false;

    #[inline(always)]
    fn requantize(&self, sum: i32, zero_point: u8) -> u8 {
        native_activation(*self, sum, zero_point)
    }
}

impl Requantizer for ExactRescale {
    #[inline(always)]
    fn requantize(&self, sum: i32, zero_point: u8) -> u8 {
        // After a ReLU, about half of all sums need no product.
        let floor = if zero_point == 0 { 0 } else { i32::MIN };
        if sum.wrapping_add(self.bias) < floor { 0 } else { self.activation(sum) }
    }

    #[cfg(m0)]
    #[inline(always)]
    unsafe fn requantize_row(
        sums: *const i32,
        rescales: *const Self,
        zero_point: u8,
        out: &mut [u8],
    ) {
        // SAFETY: the caller's promise.
        unsafe { crate::kernels::m0::requantize_row(sums, rescales, zero_point, out) }
    }
}

impl Requantizer for Requant {
    const IS_UNROLLED: bool = false;

    #[inline(never)]
    fn requantize(&self, sum: i32, _: u8) -> u8 {
        self.apply(sum)
    }
}

#[cfg(not(m0))]
#[inline(always)]
fn native_activation(rescale: Rescale, sum: i32, zero_point: u8) -> u8 {
    rescale.activation(sum, zero_point)
}

/// Requantizes four channels. Lanes are written out, since a build for size unrolls no loop.
#[inline(always)]
pub fn requantize_word<R: Requantizer>(
    sums: &[i32; 4],
    rescales: &[R; 4],
    zero_point: u8,
    out: &mut [u8; 4],
) {
    if R::IS_UNROLLED {
        out[0] = rescales[0].requantize(sums[0], zero_point);
        out[1] = rescales[1].requantize(sums[1], zero_point);
        out[2] = rescales[2].requantize(sums[2], zero_point);
        out[3] = rescales[3].requantize(sums[3], zero_point);
    } else {
        // SAFETY: all three have four elements.
        unsafe { R::requantize_row(sums.as_ptr(), rescales.as_ptr(), zero_point, out) }
    }
}
