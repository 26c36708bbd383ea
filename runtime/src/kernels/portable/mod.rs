//! Kernels in plain Rust, for every core. Where a core has faster instructions for the same
//! packing, the innermost function is swapped for that core's.

pub mod decoders;
pub mod imported;
pub mod input;
pub mod memory;
pub mod pointwise;
pub mod pool;
pub mod requantizer;
pub mod sliding;
pub mod sparse;
pub mod state;
pub mod weighted;
