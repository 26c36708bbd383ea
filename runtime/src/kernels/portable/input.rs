//! Taking in raw readings, which may lie at any address.

use crate::Reading;
use crate::kernels::job::{Job, view_mut};
use crate::reference::imported::{StepEstimate, quantized};
use crate::reference::input::Scaling;

/// Returns how many runs of adjacent activations a row has, and their length.
#[inline(always)]
fn split_row(job: &Job) -> (usize, usize) {
    if job.layer.dst_col == job.layer.channels {
        (1, job.cols * job.channels())
    } else {
        (job.cols, job.channels())
    }
}

/// Inverts the bits of `FLIP` in each byte. The top bit turns a signed byte into an activation.
pub unsafe fn copy<const FLIP: u8>(job: &Job) {
    let (pieces, len) = split_row(job);
    let mut src = job.src;
    job.each_row(|_, mut dst| {
        for _ in 0..pieces {
            // SAFETY: the job's contract.
            unsafe {
                let word = |at: usize| {
                    let bytes = src.add(at).cast::<u32>().read_unaligned();
                    dst.add(at).cast::<u32>().write_unaligned(bytes ^ u32::from_ne_bytes([FLIP; 4]))
                };
                // Only where an unaligned word is one instruction is the longer loop worth its flash.
                let fours = if cfg!(dsp) { len & !15 } else { 0 };
                for at in (0..fours).step_by(16) {
                    word(at);
                    word(at + 4);
                    word(at + 8);
                    word(at + 12);
                }
                (fours..len & !3).step_by(4).for_each(word);
                for at in len & !3..len {
                    *dst.add(at) = *src.add(at) ^ FLIP;
                }
                src = src.add(len);
            }
            dst = dst.wrapping_add(job.layer.dst_col as usize);
        }
    });
}

pub unsafe fn scale<R: Reading>(job: &Job) {
    let mut src = job.src.cast::<R>();
    // SAFETY: the job's contract.
    job.each_pixel(|_, dst| unsafe {
        for (channel, out) in view_mut::<u8>(dst, job.channels()).iter_mut().enumerate() {
            *out = src.read_unaligned().scaled(&*job.params.cast::<Scaling>().add(channel));
            src = src.add(1);
        }
    });
}

pub unsafe fn stepped(job: &Job) {
    #[cold]
    #[inline(never)]
    fn search(reading: f32, steps: &[i32; 255]) -> u8 {
        quantized(reading, steps)
    }

    let ((run_count, len), mut src) = (split_row(job), job.src.cast::<f32>());
    // SAFETY: the job's contract.
    let (estimate, steps) =
        unsafe { (*job.params.cast::<StepEstimate>(), job.params.add(size_of::<StepEstimate>())) };
    job.each_row(|_, row| {
        for run in 0..run_count {
            // SAFETY: the job's contract.
            unsafe {
                for out in view_mut::<u8>(row.add(run * job.layer.dst_col as usize), len) {
                    let reading = src.read_unaligned();
                    *out = estimate
                        .quantize(reading)
                        .unwrap_or_else(|| search(reading, &*steps.cast()));
                    src = src.add(1);
                }
            }
        }
    });
}
