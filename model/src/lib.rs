//! What a model is: its graph, codes, input schema, limits and stored formats, and how the host evaluates it.

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod atomic;
pub mod code;
pub mod columns;
mod error;
pub mod float;
pub mod function;
pub mod geometry;
pub mod graph;
pub mod input;
pub mod integer;
pub mod labels;
pub mod layout;
pub mod limits;
pub mod metrics;
pub mod network;
pub mod random;
pub mod ranking;
pub mod serialization;
pub mod signal;
pub mod simd;
pub mod target;
pub mod thresholds;

pub use error::{BoxedError, Context, Error, ErrorKind, Hint, Location, OptionName, Result};
pub use integer::Model;
