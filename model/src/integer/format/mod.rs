//! The `.sbit` file: the runtime's envelope around a model in postcard.
//!
//! The current version stores [`Model`] as it is. Each released version has a module of frozen types, which never
//! change, and a conversion to [`Model`]. To release a version, copy the types that differ into a new module.

mod v2;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sharpbit_runtime::Error;
use sharpbit_runtime::envelope::{
    Format, {self},
};
use sharpbit_runtime::image::ModelHash;

use super::Model;
use crate::atomic::OutputKind;
use crate::serialization::{serialize, serialize_in_envelope};

pub const FORMAT: Format = Format { magic: *b"SBIT", version: 3 };
pub const MODEL_FILE: OutputKind = OutputKind {
    description: "a sharpbit model",
    matches: |bytes| bytes.starts_with(&FORMAT.magic),
};

/// The file that a model was migrated from. Checkpoints and firmware know the model by that file's hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationSource {
    file_hash: ModelHash,
    /// Of the model in the current version. A model that has changed since is another model.
    migrated_hash: ModelHash,
}

/// Converts between a frozen type and the current one, for as long as both have the same bytes.
fn convert_unchanged<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, Error> {
    postcard::from_bytes_exact(&serialize(value)).or(Err(Error::Malformed))
}

fn deserialize<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(body).or(Err(Error::Malformed))
}

impl Model {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let model = match FORMAT.open(bytes) {
            Err(Error::Version { found: version @ 2, .. }) => {
                let body = Format { version, ..FORMAT }.open(bytes)?;
                let model = deserialize::<v2::Model>(body)?.migrate()?;
                let file_hash = Sha256::digest(&bytes[..envelope::LEN + body.len()]).into();
                Self {
                    migration_source: Some(MigrationSource {
                        file_hash,
                        migrated_hash: model.hash(),
                    }),
                    ..model
                }
            }
            body => deserialize(body?)?,
        };
        model.validate().map(|()| model).or(Err(Error::Malformed))
    }

    /// Always in the current version.
    pub fn to_bytes(&self) -> Vec<u8> {
        serialize_in_envelope(FORMAT, self)
    }

    /// The SHA-256 of the model's file.
    pub fn hash(&self) -> ModelHash {
        let hash = Sha256::digest(self.to_bytes()).into();
        self.migration_source
            .filter(|source| source.migrated_hash == hash)
            .map_or(hash, |source| source.file_hash)
    }

    /// Stands for all that a firmware's own code relies on. Firmware keeps it, so it hashes frozen types.
    pub fn interface(&self) -> u32 {
        let rate = self.columns.recorded.and_then(|recorded| recorded.millihertz);
        let parts = (&self.label_names, self.input.layout, &self.columns.features, rate);
        let frozen: v2::Interface =
            convert_unchanged(&parts).expect("these types are as in version 2");
        // A task is stored as its index, followed by any k.
        let k = Some(self.coding.k).filter(|&k| k > 0).map_or_default(|k| serialize(&k));
        // Firmware calls a streaming model in another way.
        let streaming_mark = if self.has_state() { b"state".to_vec() } else { Vec::new() };
        let hash: ModelHash =
            Sha256::digest([serialize(&(frozen, self.coding.task)), k, streaming_mark].concat())
                .into();
        u32::from_le_bytes(hash.as_chunks().0[0])
    }
}
