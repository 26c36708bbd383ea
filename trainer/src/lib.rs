//! Training: [`config`] → [`network`] → [`learn`] → a float model and its [`checkpoint`].
//!
//! [`search`] takes data along that path and through the compiler, with as many configurations as it needs to choose one.

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod calibrate;
pub mod checkpoint;
pub mod config;
pub mod evaluation;
pub mod events;
pub mod features;
pub mod learn;
pub mod network;
pub mod search;
