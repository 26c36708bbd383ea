//! The C interface. cbindgen generates `include/sharpbit.h` from it, with the comments on each item. After a change, run
//! `cargo test --test suite write_header -- --ignored`.
//!
//! Every function that C calls is `unsafe` for the same reason: each of its pointers must be null or as the
//! header describes it.
#![no_std]
#![allow(clippy::missing_safety_doc)]

mod buffers;
mod callback;
mod kernels;
mod model;
mod responder;
mod status;
mod stream;
mod upload;

// A static library must name a handler, though nothing here panics.
use panic_halt as _;

/// The header's opaque structures grow with the size of a pointer. This is 1 on every device.
const POINTER_WORDS: usize = size_of::<usize>() / 4;

/// Whether a `T` fits a structure that the header declares with `SHARPBIT_OPAQUE(words)`.
const fn fits<T>(words: usize) -> bool {
    size_of::<T>() <= 8 * words * POINTER_WORDS && align_of::<T>() <= align_of::<u64>()
}
