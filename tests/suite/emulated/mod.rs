//! Tests under QEMU, and of what is built for a device.

mod boards;
mod bundles;
pub mod callback;
mod crates;
mod flashing;
mod kernels;
mod sequences;
pub mod terminal;
mod time_limits;
