//! The kernels of layers that remember earlier steps.

use super::memory::{copy_bytes, copy_pixels};
use crate::kernels::job::{Job, view, view_mut};
use crate::reference::recurrent::{GATE_COUNT, LogisticTable, LstmCell, SvdfFilter};

pub unsafe fn initialize(job: &Job) {
    // SAFETY: the job's contract.
    let (params, state) = unsafe {
        (
            view::<u32>(job.params, 1 + 2 * job.layer.runs as usize),
            view_mut::<u32>(job.state.add(job.len), 1 + job.layer.run_len as usize),
        )
    };
    let ([tag, runs @ ..], [stored_tag, words @ ..]) = (params, state) else { return };
    if core::mem::replace(stored_tag, *tag) != *tag {
        let mut words = words.iter_mut();
        for &[count, word] in runs.as_chunks().0 {
            words.by_ref().take(count as usize).for_each(|slot| *slot = word);
        }
    }
}

pub unsafe fn load(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { copy_pixels(&Job { src: job.state.add(job.len), ..*job }) }
}

pub unsafe fn store(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { copy_pixels(&Job { dst: job.state.add(job.len), ..*job }) }
}

pub unsafe fn lstm(job: &Job) {
    let (len, sum_count) = (job.channels(), 2 * GATE_COUNT * job.channels());
    // SAFETY: the job's contract. The three parts of its scratch space follow each other.
    unsafe {
        let (cell, table) =
            (&*job.params.cast::<LstmCell>(), job.params.add(size_of::<LstmCell>()));
        let biases = view::<i32>(table.add(size_of::<LogisticTable>()), sum_count);
        let (cells, outputs) = (job.aux.add(4 * sum_count), job.aux.add(4 * sum_count + 2 * len));
        cell.step(
            (&*table.cast(), biases),
            view_mut(job.aux, sum_count),
            view_mut(cells, len),
            (view_mut(outputs, len), job.layer.zero_point),
        );
        copy_bytes(outputs, job.dst, len);
    }
}

pub unsafe fn svdf(job: &Job) {
    let (rank, len) = (job.layer.runs as usize, job.layer.run_len as usize);
    // SAFETY: the job's contract.
    unsafe {
        let filter = &*job.params.cast::<SvdfFilter>();
        let output_biases = job.params.add(size_of::<SvdfFilter>()).cast::<i32>();
        let feature_biases = output_biases.add(job.channels());
        let weights = feature_biases.add(job.channels() * rank).cast::<u8>();
        for channel in 0..job.channels() {
            let mut total = *output_biases.add(channel);
            for index in channel * rank..(channel + 1) * rank {
                let sum =
                    (*job.src.cast::<i32>().add(index)).wrapping_add(*feature_biases.add(index));
                let memory = view_mut(job.state.add(job.len + 2 * index * len), len);
                total = total.wrapping_add(filter.advance(
                    sum,
                    memory,
                    view(weights.add(2 * index * len), len),
                ));
            }
            *job.dst.add(channel) = filter.activate(total, job.layer.zero_point);
        }
    }
}
