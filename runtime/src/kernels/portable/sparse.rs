//! Convolution that skips activations of 0, a pixel and eight channels at a time.
//!
//! Weights are stored plus 128, so that one multiplication serves two channels in unsigned fields of 16 bits.
//! A pixel's window first becomes a list of its other activations. That is cut into segments, within
//! which no field can overflow.
//!
//! Parameters for each eight channels: for each `k`, the weights of channels 0, 2, 1, 3, 4, 6, 5 and 7, then
//! each channel's requantization. A run is padded to a multiple of 4.

use super::requantizer::{Requantizer, requantize_word};
use crate::kernels::job::{Job, view_mut};
#[cfg(m0)]
use crate::kernels::m0::{list_window, sum_list};
#[cfg(rv32)]
use crate::kernels::rv32::sum_list;

const GROUP_LEN: usize = 8;

/// Those of a group's channels.
pub type Sums = [[i32; 4]; 2];

/// The list ends with a segment whose first activation is 0.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Entry {
    activation: u16,
    /// Of its weights among those of a group. Its bits are inverted where a segment starts.
    offset: i16,
}

/// Lists the window at `src` in scratch, and returns the total of its activations.
#[cfg(not(m0))]
#[inline(never)]
unsafe fn list_window(job: &Job, src: *const u8) -> u32 {
    const MAX_SEGMENT_TOTAL: u32 = u16::MAX as u32 / u8::MAX as u32;
    let (mut entry, mut offset, mut total, mut limit) = (job.aux.cast::<Entry>(), 0usize, 0, 0);
    let run_len = (job.layer.run_len as usize).next_multiple_of(4);
    // SAFETY: the job's contract. Scratch has an entry for each activation, and one more.
    unsafe {
        for mut word in job.runs(src) {
            let end = word.add(run_len);
            while word != end {
                macro_rules! list_lanes {
                    ($($lane:literal)*) => {$(
                        let activation = *word.add($lane);
                        if activation != 0 {
                            total += u32::from(activation);
                            // These writes are volatile so that the compiler keeps the rare one behind a branch.
                            let field = &raw mut (*entry).offset;
                            field.write_volatile((offset + GROUP_LEN * $lane) as i16);
                            (*entry).activation = activation.into();
                            if total > limit {
                                limit = total - u32::from(activation) + MAX_SEGMENT_TOTAL;
                                field.write_volatile(!*field);
                            }
                            entry = entry.add(1);
                        }
                    )*};
                }
                list_lanes!(0 1 2 3);
                (word, offset) = (word.add(4), offset + 4 * GROUP_LEN);
            }
        }
        entry.write(Entry { activation: 0, offset: !0 });
    }
    total
}

/// Returns `start` plus each channel's products with the list at `entry`. Only a core's own version needs the segments.
#[cfg(not(any(m0, rv32)))]
#[inline(never)]
unsafe fn sum_list(mut entry: *const Entry, weights: *const u8, start: i32) -> Sums {
    let mut sums = [[start; 4]; 2];
    // SAFETY: the list ends as `Entry` says, and each offset is that of a group's weights for one `k`.
    unsafe {
        while let Entry { activation: activation @ 1.., offset } = *entry {
            let words = &*weights.add(offset.max(!offset) as usize).cast::<[[u8; 4]; 2]>();
            for (sums, &[a, c, b, d]) in sums.iter_mut().zip(words) {
                for (sum, weight) in sums.iter_mut().zip([a, b, c, d]) {
                    *sum += i32::from(activation) * i32::from(weight);
                }
            }
            entry = entry.add(1);
        }
    }
    sums
}

/// Calls `visit` with the first channel of each group, its sums, and the address of the `trailer_bytes` after its weights.
#[inline(always)]
unsafe fn each_group(
    job: &Job,
    src: *const u8,
    trailer_bytes: usize,
    mut visit: impl FnMut(usize, &Sums, *const u8),
) {
    let weight_bytes =
        GROUP_LEN * (job.layer.runs * job.layer.run_len.next_multiple_of(4)) as usize;
    let (list, mut weights, mut channel, channels) = (job.aux, job.params, 0, job.channels());
    // SAFETY: the job's contract.
    unsafe {
        let start = -128 * list_window(job, src).cast_signed();
        while channel < channels {
            visit(channel, &sum_list(list.cast(), weights, start), weights.add(weight_bytes));
            (weights, channel) = (weights.add(weight_bytes + trailer_bytes), channel + GROUP_LEN);
        }
    }
}

pub unsafe fn conv<R: Requantizer>(job: &Job) {
    let (channels, zero_point) = (job.channels(), job.layer.zero_point);
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        each_group(job, src, GROUP_LEN * size_of::<R>(), |channel, sums, rescales| {
            let (rescales, dst) = (&*rescales.cast::<[[R; 4]; 2]>(), dst.add(channel));
            if R::IS_UNROLLED {
                requantize_word(&sums[0], &rescales[0], zero_point, &mut *dst.cast());
                if channel + 4 < channels {
                    requantize_word(&sums[1], &rescales[1], zero_point, &mut *dst.add(4).cast());
                }
            } else {
                let out = view_mut(dst, if channel + 4 < channels { GROUP_LEN } else { 4 });
                R::requantize_row(sums.as_ptr().cast(), rescales.as_ptr().cast(), zero_point, out);
            }
        });
    });
}

/// Adds one run's products to sums. Its parameters have no requantizations.
pub unsafe fn dense(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let totals = view_mut::<i32>(job.dst, job.channels());
        each_group(job, job.src, 0, |channel, sums, _| {
            for (total, &sum) in totals.iter_mut().skip(channel).zip(sums.as_flattened()) {
                *total = total.wrapping_add(sum);
            }
        });
    }
}
