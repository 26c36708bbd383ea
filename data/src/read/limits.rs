//! How large a data set may be.

use sharpbit_model::{Result, bail, error};
/// The most values in one data set.
pub const MAX_VALUES: u64 = 1 << 32;
pub const MAX_ROWS: usize = 1 << 31;
pub const MAX_COLUMNS: usize = 1 << 20;
/// The most entries that are visited in a directory.
pub const MAX_FILES: usize = 1 << 22;
pub const MAX_LINE_BYTES: usize = 1 << 24;
/// The most bytes in a file that is parsed whole, such as JSON.
pub const MAX_DOCUMENT_BYTES: u64 = 1 << 30;

/// Fails if `value_count` values of `value_bytes` each are over the limit, or more than the process may allocate.
pub fn check_size(value_count: u64, value_bytes: u64) -> Result<()> {
    const REMEDY: &str = "Use fewer rows or files, or fewer values in each";
    if value_count > MAX_VALUES {
        bail!(
            Data,
            "the data comes to {value_count} values, and the limit is {MAX_VALUES}. {REMEDY}"
        );
    }
    let bytes = value_count * value_bytes;
    // Pages that are never written cost nothing, so this only probes the allocator's limit.
    let mut probe = Vec::<u8>::new();
    let result = probe.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX));
    std::hint::black_box(&probe);
    result.map_err(|_| {
        error!(
            Data,
            "the data needs {} MB, which is over the memory limit. {REMEDY}",
            bytes.div_ceil(1_000_000)
        )
    })
}
