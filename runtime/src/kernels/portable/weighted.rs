//! Convolutions and dense layers on byte weights, one or two words of channels at a time.
//!
//! Lanes are written out, since a build for size unrolls no loop.

use super::requantizer::{Requantizer, requantize_word};
#[cfg(dsp)]
use crate::kernels::dsp::add_products;
use crate::kernels::job::{Job, view, view_mut};

type Sums = [i32; 4];

/// Walks through a layer's parameters.
struct Params(*const u8);

impl Params {
    #[inline(always)]
    unsafe fn take<'a, T>(&mut self, len: usize) -> &'a [T] {
        // SAFETY: callers take what their `Needs` counts, in whole words.
        unsafe {
            let taken = view(self.0, len);
            self.0 = self.0.add(size_of_val(taken));
            taken
        }
    }
}

#[inline(always)]
fn accumulate(sums: Sums, x: [u8; 4], weights: &[i8; 4]) -> Sums {
    let lane = |at: usize| sums[at].wrapping_add(i32::from(x[at]) * i32::from(weights[at]));
    [lane(0), lane(1), lane(2), lane(3)]
}

/// Returns eight channels' products with the window at `src`.
#[cfg_attr(target_arch = "arm", inline(never))]
#[cfg_attr(not(target_arch = "arm"), inline(always))]
unsafe fn dot(job: &Job, src: *const u8, params: &mut Params) -> [Sums; 2] {
    let (len, mut sums) = (job.layer.run_len as usize, [[0, 0, 0, 0], [0, 0, 0, 0]]);
    for run in job.runs(src) {
        // SAFETY: the job's contract.
        let (run, weights) = unsafe { (view::<u8>(run, len), params.take::<[[i8; 4]; 2]>(len)) };
        for (&x, [first, second]) in run.iter().zip(weights) {
            // Most activations after a ReLU are 0, and a branch costs less than their products.
            if x != 0 {
                sums = [
                    accumulate(sums[0], [x, x, x, x], first),
                    accumulate(sums[1], [x, x, x, x], second),
                ];
            }
        }
    }
    // A copy keeps the running sums in registers, where a caller takes their address.
    let copy = |sums: Sums| [sums[0], sums[1], sums[2], sums[3]];
    [copy(sums[0]), copy(sums[1])]
}

pub unsafe fn conv<R: Requantizer>(job: &Job) {
    let (channels, zero_point) = (job.channels(), job.layer.zero_point);
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let mut params = Params(job.params);
        for group in 0..channels.div_ceil(8) {
            let (rescales, dst) = (&params.take::<[[R; 4]; 2]>(1)[0], dst.add(8 * group));
            let sums = dot(job, src, &mut params);
            requantize_word(&sums[0], &rescales[0], zero_point, &mut *dst.cast());
            if 8 * group + 4 < channels {
                requantize_word(&sums[1], &rescales[1], zero_point, &mut *dst.add(4).cast());
            }
        }
    });
}

pub unsafe fn depthwise<R: Requantizer>(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let mut params = Params(job.params);
        for group in 0..job.channels().div_ceil(4) {
            let (rescales, mut sums) = (&params.take::<[R; 4]>(1)[0], [0; 4]);
            job.each_tap(src.add(4 * group), |tap| {
                let x = [*tap, *tap.add(1), *tap.add(2), *tap.add(3)];
                sums = accumulate(sums, x, &params.take(1)[0]);
            });
            requantize_word(&sums, rescales, job.layer.zero_point, &mut *dst.add(4 * group).cast());
        }
    });
}

pub unsafe fn dense(job: &Job) {
    let mut params = Params(job.params);
    // SAFETY: the job's contract.
    unsafe {
        for totals in view_mut::<i32>(job.dst, job.channels()).chunks_mut(8) {
            for (total, &sum) in
                totals.iter_mut().zip(dot(job, job.src, &mut params).as_flattened())
            {
                *total = total.wrapping_add(sum);
            }
        }
    }
}

pub unsafe fn dot_each_channel(job: &Job) {
    let len = (job.layer.run_len as usize).next_multiple_of(8);
    // SAFETY: the job's contract.
    unsafe {
        for (channel, total) in view_mut::<i32>(job.dst, job.channels()).iter_mut().enumerate() {
            *total = add_products(job.src, job.params.add(channel * len), len, *total);
        }
    }
}

#[cfg(not(dsp))]
unsafe fn add_products(
    activations: *const u8,
    weights: *const u8,
    len: usize,
    mut total: i32,
) -> i32 {
    // SAFETY: both have `len` bytes, which is a multiple of 8.
    let (activations, weights) =
        unsafe { (view::<[u8; 4]>(activations, len / 4), view::<[i8; 4]>(weights, len / 4)) };
    for (x, w) in activations.iter().zip(weights) {
        let multiply = |k: usize| i32::from(x[k]) * i32::from(w[k]);
        total = total.wrapping_add(multiply(0) + multiply(1) + multiply(2) + multiply(3));
    }
    total
}
