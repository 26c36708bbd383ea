//! The integer model, which suits every core. [`format`] stores it.

pub mod evaluate;
mod format;
pub mod reference;
mod validate;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use format::{FORMAT, MODEL_FILE, MigrationSource};
use serde::{Deserialize, Serialize};
use sharpbit_runtime::image::ModelHash;
use sharpbit_runtime::{Calibration, LabelSet};

use crate::code::{Coding, Decoding};
use crate::columns::Columns;
use crate::error::{Context, Result};
use crate::graph::Node;
use crate::input::Input;
use crate::target::Budget;
use crate::{error, limits};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub label_names: Vec<String>,
    pub columns: Columns,
    pub input: Input,
    /// Each reads earlier ones. An ensemble is several chains from an `Input` to a `Scores`.
    pub nodes: Vec<Node>,
    pub coding: Coding,
    pub calibration: Calibration,
    /// The limits that every packing keeps to.
    pub budget: Budget,
    /// `None` if it was trained elsewhere, on data that is not known.
    pub training: Option<TrainingRecord>,
    #[serde(skip)]
    pub migration_source: Option<MigrationSource>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrainingRecord {
    /// The exact match on validation data, in ten-thousandths. Audits are planned with it.
    pub exact_match: u16,
}

/// A model's file in any format, as far as [`limits::MAX_FILE_BYTES`].
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::MAX_FILE_BYTES).read_to_end(&mut bytes))
        .in_file(path)?;
    Ok(bytes)
}

pub fn hex(hash: &ModelHash) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_bytes(&read_file(path)?).map_err(|problem| {
            let remedy = match problem {
                sharpbit_runtime::Error::NotAModel => {
                    "Name a file that `sharpbit train` or `sharpbit import` wrote"
                }
                sharpbit_runtime::Error::Version { found, supported } if found > supported => {
                    "Update sharpbit"
                }
                sharpbit_runtime::Error::Version { .. } => "Train it again",
                _ => "Copy it again, or train it again",
            };
            error!(File(path), "{problem}. {remedy}")
        })
    }

    pub fn decoding(&self) -> Decoding {
        Decoding::new(&self.coding).expect("the model is valid")
    }

    pub fn validated_accuracy(&self) -> Option<f64> {
        self.training.map(|training| f64::from(training.exact_match) / 1e4)
    }

    /// The names of the labels in `set`.
    pub fn names(&self, set: LabelSet) -> Vec<String> {
        crate::labels::names_in(&self.label_names, set)
    }

    /// Whether it is a streaming model, whose inputs are the steps of a sequence.
    pub fn has_state(&self) -> bool {
        crate::graph::has_state(&self.nodes)
    }

    pub fn macs(&self) -> usize {
        self.nodes.iter().map(|node| node.get_stage(&self.nodes).macs()).sum()
    }
}
