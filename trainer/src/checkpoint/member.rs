//! One member of an ensemble that was trained alone, until it is assembled.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sharpbit_model::network::{Graph, Parameters};
use sharpbit_model::{Context, Result, error};

use super::CHECKPOINT_FILE;
use super::tensors::{Reader, Writer};

const KEY: &str = "sharpbit-member";

/// All that decides what a member learns.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// From 1.
    pub number: usize,
    pub release: String,
    /// Hashes.
    pub data: String,
    pub config: String,
    pub seed: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    origin: Origin,
    /// The writer adds it, and the reader verifies it.
    checksum: Option<String>,
}

pub fn path_for(model_path: &Path, number: usize) -> PathBuf {
    model_path.with_added_extension(format!("member-{number}.safetensors"))
}

pub fn write(
    model_path: &Path,
    origin: Origin,
    graph: &Graph,
    parameters: &[Parameters],
) -> Result<()> {
    let (path, mut file) = (path_for(model_path, origin.number), Writer::default());
    file.add_parameters(graph, parameters);
    CHECKPOINT_FILE.write(&path, &file.bytes(&path, KEY, &Header { origin, checksum: None })?)
}

/// Fails for any other member than that of `expected`.
pub fn read(model_path: &Path, expected: &Origin, graph: &Graph) -> Result<Vec<Parameters>> {
    let (number, path) = (expected.number, &path_for(model_path, expected.number));
    let create_error = |problem: &str| {
        error!(
            File(path),
            [Member = number],
            "{problem}. Train member {number} again, and then assemble"
        )
    };
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(create_error("this member is missing"));
        }
        other => other.in_file(path)?,
    };
    let file = Reader::new(path, &bytes)?;
    let header = file.header::<Header>(KEY).map_err(|_| create_error("it is damaged"))?;
    let origin = header
        .filter(|header| header.checksum.is_some())
        .ok_or_else(|| create_error("it is not a member from this release"))?
        .origin;
    let differences = [
        (origin.number != number, format!("it is member {}", origin.number)),
        (
            origin.release != expected.release,
            format!("it was trained by sharpbit {}", origin.release),
        ),
        (
            origin.data != expected.data,
            "it was trained on other data, or with other validation data".to_owned(),
        ),
        (
            origin.config != expected.config,
            "it was trained with another configuration, backbone or number of epochs".to_owned(),
        ),
        (origin.seed != expected.seed, format!("it was trained with the seed {}", origin.seed)),
    ];
    if let Some((_, difference)) = differences.iter().find(|difference| difference.0) {
        return Err(create_error(difference));
    }
    file.parameters(graph)
}
