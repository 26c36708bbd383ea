//! What a kernel is handed.

use core::slice;

use zerocopy::FromBytes;

use crate::image::Layer;

/// An op with its offsets turned into addresses.
///
/// Every kernel is an `unsafe fn(&Job)` with one contract: the memory that its `Needs` describes is
/// valid and aligned, nothing that it writes overlaps anything else, and `rows` and `cols` are not 0.
pub struct Job<'a> {
    pub layer: &'a Layer,
    pub rows: usize,
    pub cols: usize,
    pub src: *const u8,
    pub aux: *mut u8,
    pub dst: *mut u8,
    pub params: *const u8,
    /// The start of the caller's state.
    pub state: *mut u8,
    /// The length of a move or a fill, or an offset into the state.
    pub len: usize,
}

impl Job<'_> {
    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.layer.channels as usize
    }

    /// Returns the [header](super::headers) of the parameters, and the address of those after it.
    ///
    /// # Safety
    /// The kernel's `Needs` counts a header of type `T`.
    #[inline(always)]
    pub unsafe fn split_header<T: FromBytes>(&self) -> (T, *const u8) {
        // SAFETY: the caller's promise. Parameters are aligned to 4, as every header is.
        unsafe { (self.params.cast::<T>().read(), self.params.add(size_of::<T>())) }
    }

    /// Calls `visit` with the first window and the first output of each row.
    #[inline(always)]
    pub fn each_row(&self, mut visit: impl FnMut(*const u8, *mut u8)) {
        let (mut src, mut dst) = (self.src, self.dst);
        for _ in 0..self.rows {
            visit(src, dst);
            src = src.wrapping_add(self.layer.src_row as usize);
            dst = dst.wrapping_add(self.layer.dst_row as usize);
        }
    }

    /// Calls `visit` with each pixel's window and output.
    #[inline(always)]
    pub fn each_pixel(&self, mut visit: impl FnMut(*const u8, *mut u8)) {
        self.each_row(|mut src, mut dst| {
            for _ in 0..self.cols {
                visit(src, dst);
                src = src.wrapping_add(self.layer.src_col as usize);
                dst = dst.wrapping_add(self.layer.dst_col as usize);
            }
        });
    }

    /// The start of each run of the window at `src`.
    #[inline(always)]
    pub fn runs(&self, src: *const u8) -> impl Iterator<Item = *const u8> {
        let pitch = self.layer.run_pitch as usize;
        (0..self.layer.runs as usize).map(move |run| src.wrapping_add(run * pitch))
    }

    /// Calls `visit` with each pixel of the window at `src`.
    #[inline(always)]
    pub fn each_tap(&self, src: *const u8, mut visit: impl FnMut(*const u8)) {
        for mut tap in self.runs(src) {
            for _ in 0..self.layer.run_len {
                visit(tap);
                tap = tap.wrapping_add(self.layer.tap as usize);
            }
        }
    }
}

/// # Safety
/// As [`slice::from_raw_parts`], with `T` valid for any bits.
#[inline(always)]
pub unsafe fn view<'a, T>(at: *const u8, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(at.cast(), len) }
}

/// # Safety
/// As [`slice::from_raw_parts_mut`], with `T` valid for any bits.
#[inline(always)]
pub unsafe fn view_mut<'a, T>(at: *mut u8, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(at.cast(), len) }
}
