//! The caller's arrays as slices.

use core::slice;

use crate::status::{Status, require_non_null};

/// # Safety
///
/// `start` is null, or `len` elements that nothing changes during `'a`.
pub unsafe fn borrow<'a, T>(start: *const T, len: usize) -> Result<&'a [T], Status> {
    // SAFETY: it is neither null nor misaligned, and the caller vouches for the rest.
    require_non_null(
        (!start.is_null() && start.is_aligned())
            .then(|| unsafe { slice::from_raw_parts(start, len) }),
    )
}

/// # Safety
///
/// `start` is null, or `len` integers that nothing else uses during `'a`.
pub unsafe fn borrow_mut<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T], Status> {
    // SAFETY: as above. What C left in them is some integer, since the compiler cannot see into its code.
    require_non_null(
        (!start.is_null() && start.is_aligned())
            .then(|| unsafe { slice::from_raw_parts_mut(start, len) }),
    )
}
