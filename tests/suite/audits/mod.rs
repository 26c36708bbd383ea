//! The audit: its mathematics, its inputs, and its link.

mod bounds;
mod false_claims;
mod faults;
mod files;
pub mod generators;
mod link;
#[cfg(unix)]
mod ports;
mod predictions;
mod reference;
mod report;
mod scenarios;
mod simulations;
mod training_rows;
