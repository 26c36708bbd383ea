//! Trains multi-label models for microcontrollers, and audits the flashed device. The `sharpbit` command is a thin layer on this.
//!
//! The entry points are [`train::train_model`], [`import::import_model`], [`evaluate::evaluate_model`],
//! [`audit::AuditRequest`] and [`export::export_models`].
//!
//! ```
//! use sharpbit::audit::AuditRequest;
//! use sharpbit::cpu::Cpu;
//! use sharpbit::evaluate::{EvaluateOptions, evaluate_model};
//! use sharpbit::export::{ExportOptions, Language, export_models};
//! use sharpbit::train::{TrainingSet, TrainOptions, train_model};
//!
//! # let directory = tempfile::tempdir()?;
//! # std::env::set_current_dir(&directory)?;
//! # for (name, rows) in [("train.csv", 0..200), ("test.csv", 200..400)] {
//! #     let lines = rows.map(|row| format!("{},{}\n", f64::from(row).sin() + f64::from(row % 2 * 5), ["ok", "leak"][row as usize % 2]));
//! #     std::fs::write(name, format!("flow,label\n{}", String::from_iter(lines)))?;
//! # }
//! let mut options = TrainOptions::default();
//! let training = TrainingSet::open(&["train.csv".into()], sharpbit::ReadOptions::default(), &mut options)?;
//! let trained = train_model(&training.data, None, &options, "pump.sbit".as_ref(), |_event| ())?;
//!
//! let test_data = training.open_matching("test.csv")?;
//! let evaluation = evaluate_model(&trained.model, None, &test_data, EvaluateOptions::default())?;
//! assert!(evaluation.figures.scores.integer.exact_match > 0.99);
//!
//! let audit = AuditRequest::default().audit_model("pump.sbit".as_ref(), "test.csv", |_event| ())?;
//! assert!(audit.headline.accuracy_lower_bound > 0.95);
//! // The library has the command's safeguards.
//! let error = AuditRequest::default().audit_model("pump.sbit".as_ref(), "train.csv", |_| ()).unwrap_err();
//! assert!(matches!(error.kind(), sharpbit::ErrorKind::UnsoundAudit(_)));
//!
//! let options = ExportOptions::new(Language::Rust, Cpu::M4);
//! let export = export_models(&["pump.sbit".into()], &options, "models".as_ref())?;
//! assert!(export.models[0].ram_bytes < 2000);
//! # Ok::<(), sharpbit::Error>(())
//! ```

// These macros panic when the stream is closed.
#![deny(clippy::print_stderr, clippy::print_stdout)]

pub mod audit;
pub mod board;
pub mod cpu;
pub mod cross;
pub mod emulator;
pub mod evaluate;
pub mod export;
pub mod flash;
pub mod import;
pub mod link;
pub mod output;
pub mod profile;
pub mod study;
pub mod train;

pub use sharpbit_data::read::Options as ReadOptions;
pub use sharpbit_model::{Error, ErrorKind, Hint, Location, OptionName, Result};
