//! The kernels that only imported models use.

use super::requantizer::Requantizer;
#[cfg(all(dsp, not(helium)))]
use crate::kernels::dsp::term_words;
use crate::kernels::headers::{OutputsHeader, RequantizeHeader};
#[cfg(helium)]
use crate::kernels::helium::term_words;
use crate::kernels::job::{Job, view, view_mut};
use crate::reference::imported::{self, ChannelScale, ExactRescale, Requant};

pub unsafe fn requantize<R: Requantizer>(job: &Job) {
    let len = job.channels();
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let (header, rescales) = job.split_header::<RequantizeHeader>();
        let (mut rescale, step) = (rescales.cast::<R>(), usize::from(header.is_shared == 0));
        for (out, &sum) in view_mut::<u8>(dst, len).iter_mut().zip(view::<i32>(src, len)) {
            (*out, rescale) = ((*rescale).requantize(sum, job.layer.zero_point), rescale.add(step));
        }
    });
}

/// An addition's parameters.
#[repr(C)]
pub struct Terms<R>([[i32; 256]; 2], R);

/// Assembly loads its words, in this order.
#[repr(C)]
pub struct TermRow<R> {
    first: *const u8,
    second: *const u8,
    out: *mut u8,
    words: usize,
    terms: *const Terms<R>,
    zero_point: u8,
}

impl<R> TermRow<R> {
    /// Writes `activation` of each pair of operands.
    #[inline(always)]
    unsafe fn combine(&self, activation: impl Fn(u8, u8) -> u8) {
        let len = 4 * self.words;
        // SAFETY: the job's contract.
        unsafe {
            let operands = view::<u8>(self.first, len).iter().zip(view::<u8>(self.second, len));
            for (out, (&first, &second)) in view_mut::<u8>(self.out, len).iter_mut().zip(operands) {
                *out = activation(first, second);
            }
        }
    }
}

#[inline(always)]
fn each_term_row<R>(job: &Job, visit: impl Fn(&TermRow<R>)) {
    let (mut second, words) = (job.aux.cast_const(), job.cols * job.layer.dst_col as usize / 4);
    let zero_point = job.layer.zero_point;
    job.each_row(|first, out| {
        visit(&TermRow { first, second, out, words, terms: job.params.cast(), zero_point });
        second = second.wrapping_add(job.layer.run_pitch as usize);
    });
}

pub unsafe fn add_exact(job: &Job) {
    // SAFETY: the job's contract.
    each_term_row::<ExactRescale>(job, |row| unsafe { term_words(row) });
}

pub unsafe fn add_general<const IS_SQUARED: bool>(job: &Job) {
    // SAFETY: the job's contract.
    each_term_row::<Requant>(job, |row| unsafe {
        each_term(row, |sum| if IS_SQUARED { sum.wrapping_mul(sum) } else { sum })
    });
}

#[cfg(not(dsp))]
unsafe fn term_words(row: &TermRow<ExactRescale>) {
    // SAFETY: the job's contract.
    unsafe { each_term(row, |sum| sum) }
}

/// Requantizes `map` of each sum of two terms.
#[inline(never)]
unsafe fn each_term<R: Requantizer>(row: &TermRow<R>, map: impl Fn(i32) -> i32) {
    // SAFETY: the job's contract.
    unsafe {
        let (terms, rescale) = (&(*row.terms).0, (*row.terms).1);
        row.combine(|first, second| {
            rescale.requantize(map(imported::sum(terms, first, second)), row.zero_point)
        });
    }
}

pub unsafe fn multiply<R: Requantizer>(job: &Job) {
    // SAFETY: the job's contract.
    each_term_row::<R>(job, |row| unsafe {
        let (zero_points, rescale) =
            (*job.params.cast::<[i32; 2]>(), *job.params.add(8).cast::<R>());
        row.combine(|a, b| {
            rescale.requantize(imported::multiply_centered(zero_points, a, b), row.zero_point)
        });
    });
}

/// It takes a channel at a time, so that its parameters stay in registers.
pub unsafe fn scale_channels(job: &Job) {
    let [src_col, dst_col] = [job.layer.src_col as usize, job.layer.dst_col as usize];
    // SAFETY: the job's contract.
    job.each_row(|src, dst| unsafe {
        for (channel, &ChannelScale { weight, rescale }) in
            view::<ChannelScale>(job.params, job.channels()).iter().enumerate()
        {
            let (mut src, mut dst) = (src.add(channel), dst.add(channel));
            for _ in 0..job.cols {
                *dst = rescale.activation(weight.wrapping_mul((*src).into()));
                (src, dst) = (src.wrapping_add(src_col), dst.wrapping_add(dst_col));
            }
        }
    });
}

pub unsafe fn resize(job: &Job) {
    let reach = |pitch: u32, weight: u32| if weight == 0 { 0 } else { pitch as usize };
    let row_weight = job.len as u32;
    // SAFETY: the job's contract.
    job.each_row(|upper, mut dst| unsafe {
        let lower = upper.add(reach(job.layer.run_pitch, row_weight));
        for &[offset, weight] in view::<[u32; 2]>(job.params, job.cols) {
            for (channel, out) in view_mut::<u8>(dst, job.channels()).iter_mut().enumerate() {
                let left = offset as usize + channel;
                let read_pair = |row: *const u8| {
                    [*row.add(left), *row.add(left + reach(job.layer.tap, weight))]
                };
                *out = imported::interpolate(
                    [read_pair(upper), read_pair(lower)],
                    [row_weight, weight],
                );
            }
            dst = dst.wrapping_add(job.layer.dst_col as usize);
        }
    });
}

pub unsafe fn lookup(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        (0..job.channels()).for_each(|at| *dst.add(at) = *job.params.add((*src.add(at)).into()));
    });
}

pub unsafe fn select(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let pixel = view::<u8>(src, job.layer.run_len as usize);
        for (at, &place) in view::<u32>(job.params, job.channels()).iter().enumerate() {
            *dst.add(at) = pixel.get(place as usize).copied().unwrap_or(job.layer.zero_point);
        }
    });
}

pub unsafe fn reshape(job: &Job) {
    let (layer, mut run, mut col, mut channel) = (job.layer, job.src, 0, 0);
    // SAFETY: the job's contract. Both tensors have the same number of values.
    job.each_pixel(|_, dst| unsafe {
        for out in view_mut::<u8>(dst, job.channels()) {
            *out = *run.add((col * layer.tap + channel) as usize);
            channel += 1;
            if channel == *job.params.cast::<u32>() {
                (channel, col) = (0, col + 1);
            }
            if col == layer.run_len {
                (col, run) = (0, run.wrapping_add(layer.run_pitch as usize));
            }
        }
    });
}

pub unsafe fn average_pool(job: &Job) {
    let (taps, counts) = (job.layer.runs * job.layer.run_len, job.params.cast::<u16>());
    let (mut y, mut x) = (job.len, 0);
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let count = u32::from(*counts.add(1 + x)) * u32::from(*counts.add(1 + job.cols + y));
        let start = count.wrapping_sub(taps).wrapping_mul((*counts).into());
        for channel in 0..job.channels() {
            let mut total = start;
            job.each_tap(src.add(channel), |tap| total = total.wrapping_add((*tap).into()));
            *dst.add(channel) = imported::average(total, count);
        }
        (y, x) = if x + 1 == job.cols { (y + 1, 0) } else { (y, x + 1) };
    });
}

pub unsafe fn softmax(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        imported::softmax(
            &*job.params.cast(),
            view(src, job.channels()),
            view_mut(dst, job.channels()),
        );
    });
}

pub unsafe fn outputs(job: &Job) {
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe {
        let offset = job.split_header::<OutputsHeader>().0.offset;
        for (out, &byte) in
            view_mut::<i32>(dst, job.channels()).iter_mut().zip(view::<u8>(src, job.channels()))
        {
            *out = i32::from(byte).wrapping_sub_unsigned(offset);
        }
    });
}
