//! Labelled inputs: readers, schema inference, generators and splits.

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

mod clips;
mod data;
mod dataset;
mod generator;
pub mod mixer;
pub mod read;
mod rows;
pub mod scenes;
pub mod seen;
pub mod sketch;
pub mod split;
mod subset;
pub mod summary;
pub mod write;

pub use data::Data;
pub use dataset::{Clip, Dataset, Grouping, Substitution};
pub use generator::Generator;
pub use rows::Rows;
pub use subset::Subset;
