//! What identifies an audit once its report is filed.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use sha2::{Digest, Sha256};
use sharpbit_model::integer::hex;
use sharpbit_model::{Context, Result};

use crate::audit::{AuditConfig, AuditTarget};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Provenance {
    /// In UTC.
    pub date: String,
    pub version: &'static str,
    pub model_file: Option<String>,
    pub data: String,
    /// Of the file's bytes, unless the data is a directory or a generator.
    pub data_sha256: Option<String>,
    /// Of the readings, labels and groups, which a manifest's own bytes do not cover.
    pub data_fingerprint: String,
    pub firmware_sha256: Option<String>,
}

fn hash_file(path: &Path) -> Result<String> {
    let mut reader = BufReader::new(File::open(path).in_file(path)?);
    let mut hasher = Sha256::new();
    while let bytes @ [_, ..] = reader.fill_buf().in_file(path)? {
        hasher.update(bytes);
        let len = bytes.len();
        reader.consume(len);
    }
    Ok(hex(&hasher.finalize().into()))
}

impl AuditTarget {
    /// Returns the SHA-256 of the user's firmware file, if one runs.
    pub fn hash_firmware(&self) -> Result<Option<String>> {
        if let Self::Firmware { file, .. } = self { hash_file(file).map(Some) } else { Ok(None) }
    }
}

impl Provenance {
    pub fn new(config: &AuditConfig) -> Result<Self> {
        let mut date = humantime::format_rfc3339(SystemTime::now()).to_string();
        date.truncate("YYYY-MM-DD".len());
        let data_path = Path::new(&config.data_name);
        Ok(Self {
            date,
            version: env!("CARGO_PKG_VERSION"),
            model_file: config.model_path.as_ref().map(|path| path.display().to_string()),
            data: config.data_name.clone(),
            data_sha256: data_path.is_file().then(|| hash_file(data_path)).transpose()?,
            data_fingerprint: format!("{:016x}", config.inputs.hash_data()),
            firmware_sha256: config.tested.hash_firmware()?,
        })
    }
}
