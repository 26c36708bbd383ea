//! Moving rows, copying blocks and writing padding.

use crate::kernels::Job;

pub unsafe fn move_words(job: &Job) {
    // SAFETY: the job's contract. The direction keeps overlapping words from being lost.
    unsafe {
        let words = job.len & !3;
        if job.dst.cast_const() < job.src {
            move_down(job.src, job.dst, job.src.add(words));
        } else {
            move_up(job.src.add(words), job.dst.add(words), job.src);
        }
    }
}

/// Returns the four words at `src`. The reads are volatile so that the compiler does not call `memmove`.
#[cfg(not(target_arch = "arm"))]
#[inline(always)]
unsafe fn read_block(src: *const u8) -> [u32; 4] {
    // SAFETY: the caller's promise.
    let read = |index: usize| unsafe { src.cast::<u32>().add(index).read_volatile() };
    [read(0), read(1), read(2), read(3)]
}

#[cfg(not(target_arch = "arm"))]
unsafe fn move_down(mut src: *const u8, mut dst: *mut u8, src_end: *const u8) {
    // SAFETY: the job's contract. Each block is read before it is written.
    unsafe {
        let blocks_end = src.add(src_end.offset_from_unsigned(src) & !15);
        while src != blocks_end {
            dst.cast::<[u32; 4]>().write(read_block(src));
            (src, dst) = (src.add(16), dst.add(16));
        }
        while src != src_end {
            dst.cast::<u32>().write(src.cast::<u32>().read_volatile());
            (src, dst) = (src.add(4), dst.add(4));
        }
    }
}

#[cfg(not(target_arch = "arm"))]
unsafe fn move_up(mut src_end: *const u8, mut dst_end: *mut u8, src: *const u8) {
    // SAFETY: as in `move_down`.
    unsafe {
        let blocks_start = src.add(src_end.offset_from_unsigned(src) & 15);
        while src_end != blocks_start {
            (src_end, dst_end) = (src_end.sub(16), dst_end.sub(16));
            dst_end.cast::<[u32; 4]>().write(read_block(src_end));
        }
        while src_end != src {
            (src_end, dst_end) = (src_end.sub(4), dst_end.sub(4));
            dst_end.cast::<u32>().write(src_end.cast::<u32>().read_volatile());
        }
    }
}

/// The compiler's `memmove` takes over a kilobyte, and several times as many instructions.
#[cfg(target_arch = "arm")]
#[unsafe(naked)]
unsafe extern "C" fn move_down(src: *const u8, dst: *mut u8, src_end: *const u8) {
    core::arch::naked_asm!(
        "push {{r4-r7, lr}}; subs r2, r0; b 2f",
        "1: .rept 2; ldm r0!, {{r3-r6}}; stm r1!, {{r3-r6}}; .endr",
        "2: subs r2, #32; bhs 1b",
        "adds r2, #32; b 4f",
        "3: ldm r0!, {{r3}}; stm r1!, {{r3}}",
        "4: subs r2, #4; bhs 3b",
        "pop {{r4-r7, pc}}",
    )
}

#[cfg(target_arch = "arm")]
#[unsafe(naked)]
unsafe extern "C" fn move_up(src_end: *const u8, dst_end: *mut u8, src: *const u8) {
    core::arch::naked_asm!(
        "push {{r4-r7, lr}}; subs r2, r0, r2; b 2f",
        #[cfg(dsp)]
        "1: .rept 2; ldmdb r0!, {{r3-r6}}; stmdb r1!, {{r3-r6}}; .endr",
        #[cfg(not(dsp))]
        "1: .rept 2; subs r0, #16; subs r1, #16; ldm r0!, {{r3-r6}}; stm r1!, {{r3-r6}}; subs r0, #16; subs r1, #16; .endr",
        "2: subs r2, #32; bhs 1b",
        "adds r2, #32; b 4f",
        "3: subs r0, #4; subs r1, #4; ldr r3, [r0]; str r3, [r1]",
        "4: subs r2, #4; bhs 3b",
        "pop {{r4-r7, pc}}",
    )
}

#[inline(never)]
pub unsafe fn copy_pixels(job: &Job) {
    let len = job.channels();
    // SAFETY: the job's contract.
    job.each_pixel(|src, dst| unsafe { copy_bytes(src, dst, len) });
}

/// As `memcpy`, which is large and slow on short runs. The reads are volatile so that the compiler does not call it after all.
#[inline(always)]
pub unsafe fn copy_bytes(mut src: *const u8, mut dst: *mut u8, len: usize) {
    /// Below this many bytes, a call costs more than it saves.
    const MIN_BLOCK_LEN: usize = 64;
    // SAFETY: each access is within the caller's `len` bytes, and words are aligned.
    unsafe {
        let (words_end, end) = (src.add(len & !3), src.add(len));
        if (src.addr() | dst.addr()).is_multiple_of(4) {
            if len >= MIN_BLOCK_LEN {
                move_down(src, dst, words_end);
                (src, dst) = (words_end, dst.add(len & !3));
            }
            while src != words_end {
                dst.cast::<u32>().write(src.cast::<u32>().read_volatile());
                (src, dst) = (src.add(4), dst.add(4));
            }
        }
        while src != end {
            dst.write(src.read_volatile());
            (src, dst) = (src.add(1), dst.add(1));
        }
    }
}

pub unsafe fn fill(job: &Job) {
    // SAFETY: the job's contract.
    unsafe { spread(job.dst, job.len, job.layer.zero_point) }
}

/// As `memset`, which takes twice the instructions on runs this short. The writes are volatile so that the
/// compiler does not call it after all.
#[inline(never)]
unsafe fn spread(mut at: *mut u8, mut len: usize, byte: u8) {
    let word = u32::from_ne_bytes([byte; 4]);
    // SAFETY: each write is within the caller's `len` bytes, and words are aligned.
    unsafe {
        while len != 0 && !at.cast::<u32>().is_aligned() {
            at.write_volatile(byte);
            (at, len) = (at.add(1), len - 1);
        }
        while len >= 16 {
            let words = at.cast::<u32>();
            words.write_volatile(word);
            words.add(1).write_volatile(word);
            words.add(2).write_volatile(word);
            words.add(3).write_volatile(word);
            (at, len) = (at.add(16), len - 16);
        }
        while len >= 4 {
            at.cast::<u32>().write_volatile(word);
            (at, len) = (at.add(4), len - 4);
        }
        (0..len).for_each(|index| at.add(index).write_volatile(byte));
    }
}

/// Writes the padding on both sides of the rows that `job` produced.
#[inline(never)]
pub unsafe fn margins(job: &Job) {
    let [before, after] = job.layer.margins.map(|len| len as usize);
    job.each_row(|_, row| {
        // SAFETY: margins are checked as part of every op's destination.
        unsafe {
            if before != 0 {
                spread(row.sub(before), before, job.layer.zero_point);
            }
            spread(row.add(job.cols * job.layer.dst_col as usize), after, job.layer.zero_point);
        }
    });
}
