//! How large a model may be. Each limit is far above what a microcontroller holds.

use crate::geometry::Stage;
use crate::{ErrorKind, Result};

pub const MAX_FILE_BYTES: u64 = 1 << 28;
pub const MAX_STAGES: usize = 4096;
pub const MAX_SIDE: usize = 1 << 15;
pub const MAX_VALUES: usize = 1 << 22;
pub const MAX_WEIGHTS: usize = 1 << 25;
pub const MAX_MACS: usize = 1 << 32;
pub const MAX_TAPS: usize = sharpbit_runtime::kernels::MAX_TAPS as usize;

fn check_limit(name: &'static str, count: usize, max: usize) -> Result<()> {
    (count <= max).ok_or_else(|| ErrorKind::LimitExceeded { name, count, max }.into())
}

/// Says which limit a network breaks, if any.
pub fn check(stages: &[Stage]) -> Result<()> {
    check_limit("stages", stages.len(), MAX_STAGES)?;
    for Stage { window, shape, .. } in stages {
        if let Some(window) = window {
            check_limit("pixels in a window", window.taps(), MAX_TAPS)?;
            check_limit("pixels in a stride", window.stride[0].max(window.stride[1]), MAX_TAPS)?;
        }
        check_limit("rows or columns", shape.height.max(shape.width), MAX_SIDE)?;
        check_limit("values in a tensor", shape.values(), MAX_VALUES)?;
    }
    let sum = |count: fn(&Stage) -> usize| stages.iter().map(count).fold(0, usize::saturating_add);
    check_limit("weights", sum(Stage::weights), MAX_WEIGHTS)?;
    check_limit("multiply-adds", sum(Stage::macs), MAX_MACS)
}
