//! Kernels with no window.

use super::requantizer::Requantizer;
#[cfg(all(dsp, not(helium)))]
use crate::kernels::dsp::{add_words, rescale_words};
#[cfg(helium)]
use crate::kernels::helium::{add_words, rescale_words};
use crate::kernels::job::{Job, view, view_mut};
use crate::reference::{Addition, Products, Rescale};

/// Assembly loads this whole, in this order.
#[repr(C)]
pub struct AddRow {
    first: *const u8,
    second: *const u8,
    out: *mut u8,
    words: usize,
    addition: Addition,
}

pub unsafe fn add(job: &Job) {
    let (mut second, words) = (job.aux.cast_const(), job.cols * job.layer.dst_col as usize / 4);
    job.each_row(|first, out| {
        // SAFETY: the job's contract.
        unsafe { add_words(&AddRow { first, second, out, words, addition: *job.params.cast() }) }
        second = second.wrapping_add(job.layer.run_pitch as usize);
    });
}

#[cfg(not(dsp))]
#[inline(never)]
unsafe fn add_words(row: &AddRow) {
    let (len, addition) = (4 * row.words, row.addition);
    // SAFETY: the job's contract.
    let (first, second, out) = unsafe {
        (view::<u8>(row.first, len), view::<u8>(row.second, len), view_mut::<u8>(row.out, len))
    };
    for (out, (&a, &b)) in out.iter_mut().zip(first.iter().zip(second)) {
        *out = addition.apply(a, b);
    }
}

pub unsafe fn products(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (features, out) =
            (view(job.src, job.layer.run_len as usize), view_mut(job.dst, job.channels()));
        (*job.params.cast::<Products>()).apply_with(features, out, |rescale, sum| {
            rescale.requantize(sum, job.layer.zero_point)
        });
    }
}

/// Assembly loads this whole, in this order.
#[cfg(dsp)]
#[repr(C)]
pub struct RescaleRow {
    sums: *const u8,
    rescales: *const u8,
    out: *mut u8,
    words: usize,
    zero_point: u32,
}

pub unsafe fn activations(job: &Job) {
    let (words, zero_point) = (job.channels().div_ceil(4), job.layer.zero_point);
    #[cfg(dsp)]
    // SAFETY: the job's contract.
    unsafe {
        rescale_words(&RescaleRow {
            sums: job.src,
            rescales: job.params,
            out: job.dst,
            words,
            zero_point: zero_point.into(),
        });
    }
    #[cfg(not(dsp))]
    // SAFETY: the job's contract.
    unsafe {
        Rescale::requantize_row(
            job.src.cast(),
            job.params.cast(),
            zero_point,
            view_mut(job.dst, 4 * words),
        );
    }
}

/// Applies the layer's `clamp` to the activations that `job` produced.
#[inline(never)]
pub unsafe fn clamp(job: &Job) {
    let [min, max] = [job.layer.clamp[0], u8::MAX - job.layer.clamp[1]];
    job.each_pixel(|_, dst| {
        // SAFETY: where a layer has a clamp, its channels are checked as part of every op's destination.
        for activation in unsafe { view_mut::<u8>(dst, job.channels()) } {
            *activation = (*activation).max(min).min(max);
        }
    });
}

pub unsafe fn scores(job: &Job) {
    let len = job.channels();
    // SAFETY: the job's contract.
    let (sums, rescales, out) = unsafe {
        (view::<i32>(job.src, len), view::<Rescale>(job.params, len), view_mut::<i32>(job.dst, len))
    };
    for (out, (&sum, rescale)) in out.iter_mut().zip(sums.iter().zip(rescales)) {
        *out = rescale.score(sum);
    }
}
