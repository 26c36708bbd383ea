//! Runs sharpbit models on a microcontroller: integers only, no allocator, no panics.
//!
//! The host packs a model into a device [`image`]. [`Model::load`] checks the image once, and
//! [`Model::run`] then reads it in place. A [`Stream`] answers samples as they arrive, and [`link`] lets the
//! host audit the device, and send it a new model. The crates that `sharpbit export` writes rest on [`typed`].
//!
//! ```
//! use sharpbit_runtime::{Error, Kernels, Model};
//!
//! fn third_label_is_set(image: &[u8], pixels: &[u8], arena: &mut [u32]) -> Result<bool, Error> {
//!     let model = Model::load(image, &Kernels::ALL)?;
//!     Ok(model.run(pixels, arena)?.labels.contains(2))
//! }
//!
//! assert_eq!(third_label_is_set(b"not an image", &[], &mut []), Err(Error::NotAModel));
//! ```
#![cfg_attr(not(test), no_std)]
#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(target_endian = "big")]
compile_error!("device images are read in place, and they are little-endian");

mod answer;
pub mod decode;
pub mod envelope;
mod error;
pub mod image;
#[allow(unsafe_code)]
pub mod kernels;
mod labels;
pub mod link;
mod model;
pub mod ranges;
pub mod reference;
pub mod signal;
mod stream;
pub mod typed;

pub use answer::{Answer, Calibration, confidence};
pub use error::Error;
pub use kernels::Kernels;
pub use labels::{LabelSet, MAX_LABELS};
pub use model::Model;
pub use reference::input::{Reading, ReadingType};
pub use stream::{Stream, Update};
pub use {embedded_io, embedded_storage};

/// Embeds a device image in flash, aligned as [`Model::load`] needs it.
///
/// ```
/// const BYTES: &[u8] = sharpbit_runtime::include_image!("lib.rs");
/// assert!(BYTES.as_ptr().cast::<u32>().is_aligned());
/// ```
#[macro_export]
macro_rules! include_image {
    ($path:expr) => {{
        #[repr(C, align(4))]
        struct Aligned<T: ?Sized>(T);
        const IMAGE: &Aligned<[u8]> = &Aligned(*include_bytes!($path));
        &IMAGE.0
    }};
}
