//! The decoders as kernels, so that firmware links only the ones that it uses.

use crate::decode::{self, Decision};
use crate::kernels::headers::{CountHeader, ListHeader, VotesHeader};
use crate::kernels::job::{Job, view, view_mut};

/// Has `decoder` fill in the answer, from the scores and the decision so far.
#[inline(always)]
unsafe fn decide(job: &Job, decoder: impl FnOnce(&[i32], Decision, &mut [u32]) -> Decision) {
    // SAFETY: the job's contract.
    unsafe {
        let (scores, decision) = (view(job.src, job.layer.run_len as usize), job.dst.cast());
        let words = view_mut(job.dst.add(size_of::<Decision>()), job.channels().div_ceil(32));
        *decision = decoder(scores, *decision, words);
    }
}

pub unsafe fn signs(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { decide(job, |scores, _, words| decode::signs(scores, words)) }
}

pub unsafe fn table(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let codewords =
            view(job.params, (job.layer.run_len as usize).div_ceil(32) << job.channels());
        decide(job, |scores, _, words| decode::nearest(scores, codewords, words));
    }
}

pub unsafe fn pairs(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let pairs = view(job.params, job.layer.run_len as usize);
        decide(job, |scores, _, words| decode::soft(scores, pairs, job.channels(), words));
    }
}

pub unsafe fn tree(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (branches, gains) =
            (view(job.params, job.channels() - 1), view_mut(job.aux, job.channels()));
        decide(job, |scores, _, words| decode::tree(scores, branches, gains, words));
    }
}

pub unsafe fn list(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (header, list) = job.split_header::<ListHeader>();
        let (list, follows_search) =
            (view(list, job.layer.runs as usize), header.follows_search != 0);
        decide(job, |scores, so_far, words| {
            decode::listed(scores, list, follows_search.then_some(so_far), words)
        });
    }
}

pub unsafe fn votes(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let is_hard = job.split_header::<VotesHeader>().0.is_hard != 0;
        decide(job, |scores, _, words| decode::votes(scores, job.channels(), is_hard, words));
    }
}

pub unsafe fn syndrome(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let table = view(job.params, job.layer.runs as usize);
        decide(job, |scores, _, words| decode::syndrome(scores, table, job.channels(), words));
    }
}

pub unsafe fn walk(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (flips, signed) = (
            view(job.params, 2 * job.layer.runs as usize),
            view_mut(job.aux, job.layer.run_len as usize),
        );
        decide(job, |scores, _, words| decode::any(scores, flips, job.channels(), signed, words));
    }
}

pub unsafe fn top(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let label_count = job.split_header::<CountHeader>().0.max_labels as usize;
        decide(job, |scores, _, words| decode::top(scores, label_count, words));
    }
}

/// The parameters after the header are as [`decode::counted`] reads them.
pub unsafe fn count(job: &Job) {
    let outputs = job.layer.run_len as usize;
    // SAFETY: the job's contract.
    unsafe {
        let (header, table) = job.split_header::<CountHeader>();
        let (table, signed) = (view(table, job.layer.runs as usize), view_mut(job.aux, outputs));
        let levels = view_mut(job.aux.add(4 * outputs), header.max_labels as usize + 1);
        decide(job, |scores, _, words| {
            decode::counted(scores, table, job.channels(), signed, levels, words)
        });
    }
}

pub unsafe fn outputs(job: &Job) {
    // SAFETY: the job's contract.
    unsafe {
        let (gain, limits) =
            view::<i32>(job.params, job.layer.runs as usize).split_first().unwrap_or((&0, &[]));
        decide(job, |scores, _, words| decode::outputs(scores, limits, *gain, words));
    }
}
