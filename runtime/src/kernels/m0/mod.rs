//! Kernels for the Cortex-M0, which has one 32-bit multiply and no unaligned access.

use core::arch::naked_asm;
use core::mem::MaybeUninit;

use super::job::{Job, view, view_mut};
use super::portable::requantizer::Requantizer;
use super::portable::sparse::{Entry, Sums};
use crate::reference::imported::ExactRescale;
use crate::reference::{Rescale, saturate};

/// [`Rescale::activation`] with no 64-bit product: the sum is split so that each part's product fits.
#[inline(always)]
pub fn native_activation(rescale: Rescale, sum: i32, zero_point: u8) -> u8 {
    let (sum, multiplier) = (sum.wrapping_add(rescale.bias), rescale.multiplier);
    if sum < 0 && zero_point == 0 {
        return 0;
    }
    let over_2_16 = if multiplier >> 16 == 0 {
        (sum >> 16)
            .wrapping_mul(multiplier)
            .wrapping_add(((sum as u16 as u32 * multiplier as u32) >> 16) as i32)
    } else {
        // With a multiplier this large, any sum beyond these saturates.
        let sum = sum.clamp(-0xffff, 0xffff);
        (sum >> 8).wrapping_mul(multiplier).wrapping_add((sum & 0xff).wrapping_mul(multiplier) >> 8)
            >> 8
    };
    saturate((((over_2_16 >> 7) + 1) >> 1) + i32::from(zero_point))
}

/// Requantizes a row that is not empty.
#[inline(always)]
pub unsafe fn requantize_row(
    sums: *const i32,
    rescales: *const ExactRescale,
    zero_point: u8,
    out: &mut [u8],
) {
    #[repr(C)]
    struct Row(*const i32, *const ExactRescale, *mut u8, usize, u32);

    #[unsafe(naked)]
    unsafe extern "C" fn requantize(row: &Row) {
        naked_asm!(include_str!("requantize.s"), options(raw))
    }
    // SAFETY: the caller's promise.
    unsafe { requantize(&Row(sums, rescales, out.as_mut_ptr(), out.len(), zero_point.into())) }
}

/// For the sparse kernel: lists the window at `src` in scratch, and returns the total of its activations.
#[inline(always)]
pub unsafe fn list_window(job: &Job, src: *const u8) -> u32 {
    #[repr(C)]
    struct Window(*const u8, *mut u8, u32, u32, u32);

    #[unsafe(naked)]
    unsafe extern "C" fn list(window: &Window) -> u32 {
        naked_asm!(include_str!("list.s"), options(raw))
    }
    let (layer, run_len) = (job.layer, job.layer.run_len.next_multiple_of(4));
    // SAFETY: the job's contract.
    unsafe {
        list(&Window(src, job.aux, layer.runs, run_len, layer.run_pitch.wrapping_sub(run_len)))
    }
}

/// For the sparse kernel: returns `start` plus each channel's products with the list at `entry`.
#[inline(always)]
pub unsafe fn sum_list(entry: *const Entry, weights: *const u8, start: i32) -> Sums {
    #[unsafe(naked)]
    unsafe extern "C" fn sum(entry: *const Entry, weights: *const u8, sums: *mut Sums, start: i32) {
        naked_asm!(include_str!("sparse.s"), options(raw))
    }
    let mut sums = MaybeUninit::uninit();
    // SAFETY: the caller's promise. The assembly writes every sum.
    unsafe {
        sum(entry, weights, sums.as_mut_ptr(), start);
        sums.assume_init()
    }
}

#[repr(C)]
struct Dot {
    patch: *const u8,
    params: *const u8,
    sums: *mut u8,
    sums_end: *const u8,
    groups: usize,
}

/// Returns the end of the weights.
#[unsafe(naked)]
unsafe extern "C" fn dot(dot: &Dot) -> *const u8 {
    naked_asm!(include_str!("frame.s"), include_str!("dot.s"), options(raw))
}

/// Computes each channel's sum for the window at `src`, in scratch. Also gives the end of the weights.
#[inline(never)]
unsafe fn window_sums<'a>(job: &Job, src: *const u8) -> (&'a [i32], *const u8) {
    const CENTRE: u32 = 0x0080_0080;
    let centred = |bytes: u32| (bytes & 0x00ff_00ff).wrapping_sub(CENTRE);
    let widen = |word: u32| [centred(word), centred(word >> 8)];
    let (words, channels) =
        ((job.layer.run_len as usize).div_ceil(4), job.channels().next_multiple_of(2));
    let mut patch = job.aux;
    // SAFETY: the job's contract.
    unsafe {
        for run in job.runs(src) {
            let widened = view_mut::<[u32; 2]>(patch, words).iter_mut();
            if run.cast::<u32>().is_aligned() {
                widened.zip(view::<u32>(run, words)).for_each(|(out, &word)| *out = widen(word));
            } else {
                let bytes = view::<[u8; 4]>(run, words);
                widened
                    .zip(bytes)
                    .for_each(|(out, &bytes)| *out = widen(u32::from_le_bytes(bytes)));
            }
            patch = patch.add(8 * words);
        }
        let groups = job.layer.runs as usize * words;
        let sums_end = patch.add(4 * channels);
        let end = dot(&Dot { patch: job.aux, params: job.params, sums: patch, sums_end, groups });
        (view(patch, channels), end)
    }
}

/// Writes a pixel's activations.
#[inline(always)]
unsafe fn finish<R: Requantizer>(job: &Job, sums: &[i32], rescales: *const u8, dst: *mut u8) {
    // SAFETY: the job's contract.
    unsafe {
        R::requantize_row(
            sums.as_ptr(),
            rescales.cast(),
            job.layer.zero_point,
            view_mut(dst, sums.len()),
        )
    }
}

pub unsafe fn conv<R: Requantizer>(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let (sums, rescales) = window_sums(job, src);
        finish::<R>(job, sums, rescales, dst);
    });
}

pub unsafe fn dense(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (sums, _) = window_sums(job, job.src);
        for (total, &sum) in view_mut::<i32>(job.dst, sums.len()).iter_mut().zip(sums) {
            *total = total.wrapping_add(sum);
        }
    }
}

#[repr(C)]
struct Depthwise {
    src: *const u8,
    params: *const u8,
    sums: *mut u8,
    sums_end: *const u8,
    group_bytes: u32,
}

/// Returns the end of the weights.
#[unsafe(naked)]
unsafe extern "C" fn depthwise_sums(pixel: &Depthwise) -> *const u8 {
    naked_asm!(include_str!("frame.s"), include_str!("depthwise.s"), options(raw))
}

pub unsafe fn depthwise<R: Requantizer>(job: &Job) {
    let (channels, group_bytes) = (job.channels().next_multiple_of(4), 24 * job.layer.runs);
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let sums_end = job.aux.add(4 * channels);
        let rescales = depthwise_sums(&Depthwise {
            src,
            params: job.params,
            sums: job.aux,
            sums_end,
            group_bytes,
        });
        finish::<R>(job, view(job.aux, channels), rescales, dst);
    });
}
