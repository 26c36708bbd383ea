//! From a float graph or a TFLite file to an integer model, and from that to a device image.
//!
//! [`quantize`] or [`import`] → [`sharpbit_model::Model`] → [`pack`]

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod import;
mod lstm;
mod multiplier;
pub mod pack;
pub mod prune;
pub mod quantize;
