//! The float model on disk, as safetensors.
//!
//! Beside its [`tensors`], the metadata key `sharpbit` holds a [`Header`] in TOML, whose first line is a checksum
//! of all else. `seen.groups` (`u32`) and `seen.inputs` (`u64`) hold [`TrainingHashes`]. The latter has the hashes, and then
//! the bits of the sketches.

pub mod member;
pub(crate) mod pretrained;
mod tensors;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use sharpbit_data::seen::TrainingHashes;
use sharpbit_data::sketch::{Channel, Sketch, SketchIndex};
use sharpbit_model::atomic::{Draft, OutputKind};
use sharpbit_model::integer::{MODEL_FILE, hex};
use sharpbit_model::network::FloatModel;
use sharpbit_model::{Context, Model, Result, bail, error};
use sharpbit_runtime::LabelSet;
use tensors::{Reader, Writer, create_damage_error};
use zerocopy::{FromBytes, IntoBytes, transmute};

use crate::config::Config;
use crate::network::build_graph;

const KEY: &str = "sharpbit";
const MEAN: &str = "input.mean";
const DEVIATION: &str = "input.std";
const SEEN_INPUTS: &str = "seen.inputs";
const SEEN_GROUPS: &str = "seen.groups";
const VERSION: u32 = 3;
/// It has no checksum, categories or sketches.
const OLDEST_VERSION: u32 = 2;
/// More would overflow the size limit of a safetensors header, and none are stored.
const MAX_STORED_CATEGORIES: usize = 50_000;

/// Also a member's file. The JSON header follows its length, a `u64`.
pub const CHECKPOINT_FILE: OutputKind = OutputKind {
    description: "a sharpbit checkpoint",
    matches: |bytes| {
        bytes
            .get(size_of::<u64>()..)
            .is_some_and(|json| json.starts_with(br#"{"__metadata__":{"sharpbit"#))
    },
};

type SketchWords = [u64; size_of::<Sketch>() / size_of::<u64>()];

#[derive(Serialize, Deserialize)]
struct Header {
    /// The writer adds it.
    checksum: Option<String>,
    version: u32,
    /// The hash of the model that was quantized from it.
    model: String,
    input_step: f32,
    /// The label indices of each category in the training and validation data.
    #[serde(default)]
    categories: Vec<Vec<u8>>,
    #[serde(default)]
    sketch_indexes: Vec<SketchHeader>,
    config: Config,
}

#[derive(Serialize, Deserialize)]
struct SketchHeader {
    sketch_count: usize,
    channels: Vec<Channel>,
}

/// Where the checkpoint of the model at `model_path` is kept.
pub fn path_for(model_path: &Path) -> PathBuf {
    model_path.with_added_extension("safetensors")
}

/// Writes `model` and its checkpoint. Neither replaces an earlier file until both are on disk.
pub fn write(
    model_path: &Path,
    model: &Model,
    float: &FloatModel,
    config: &Config,
    seen: &TrainingHashes,
    categories: &[LabelSet],
) -> Result<()> {
    let path = &path_for(model_path);
    let config = Config { network: Some(config.network(float.input.shape())), ..config.clone() };
    let categories = if categories.len() > MAX_STORED_CATEGORIES { &[] } else { categories };
    let describe_index = |index: &SketchIndex| SketchHeader {
        sketch_count: index.sketches.len(),
        channels: index.channels.clone(),
    };
    let header = Header {
        checksum: None,
        categories: categories
            .iter()
            .map(|category| category.iter().map(|label| label as u8).collect())
            .collect(),
        sketch_indexes: seen.sketch_indexes.iter().map(describe_index).collect(),
        version: VERSION,
        model: hex(&model.hash()),
        input_step: float.input_step,
        config,
    };
    let mut file = Writer::default();
    file.add_parameters(&float.graph, &float.parameters);
    let sketches = seen.sketch_indexes.iter().flat_map(|index| &index.sketches);
    let sketch_words = sketches.flat_map(|&sketch| -> SketchWords { transmute!(sketch) });
    let words = Vec::from_iter(seen.inputs.iter().copied().chain(sketch_words));
    file.add(SEEN_INPUTS, Dtype::U64, &words);
    file.add(SEEN_GROUPS, Dtype::U32, &seen.groups);
    if let Some(moments) = float.input.moments(float.input_step) {
        for (part, name) in [MEAN, DEVIATION].into_iter().enumerate() {
            file.add(
                name,
                Dtype::F32,
                &Vec::from_iter(moments.iter().map(|moments| moments[part])),
            );
        }
    }
    let bytes = file.bytes(path, KEY, &header)?;
    Draft::commit_all([
        CHECKPOINT_FILE.create_draft(path, |file| file.write_all(&bytes))?,
        MODEL_FILE.create_draft(model_path, |file| file.write_all(&model.to_bytes()))?,
    ])
}

pub struct Checkpoint {
    pub float: FloatModel,
    pub config: Config,
    pub seen: TrainingHashes,
    /// Those of the training and validation data, if they are known.
    pub categories: Option<Vec<LabelSet>>,
}

/// Reads the checkpoint that `model` was quantized from.
pub fn read(path: &Path, model: &Model) -> Result<Checkpoint> {
    let bytes = fs::read(path).in_file(path)?;
    let file = Reader::new(path, &bytes)?;
    let header: Header =
        file.header(KEY)?.ok_or_else(|| error!(File(path), "it is not a sharpbit checkpoint"))?;
    if !(OLDEST_VERSION..=VERSION).contains(&header.version) {
        bail!(
            File(path),
            "it has version {}, and this build reads versions {OLDEST_VERSION} to {VERSION}",
            header.version
        );
    } else if header.version > OLDEST_VERSION && header.checksum.is_none() {
        return Err(create_damage_error(path));
    }
    if header.model != hex(&model.hash()) {
        bail!(File(path), "it is the checkpoint of another model");
    }
    let graph =
        build_graph(&header.config, model.input.shape(), model.coding.outputs()).in_file(path)?;
    let float = FloatModel {
        parameters: file.parameters(&graph)?,
        graph,
        input: model.input.clone(),
        input_step: header.input_step,
    };
    let seen = read_seen(&file, header.sketch_indexes)?;
    let categories =
        header.categories.iter().map(|labels| labels.iter().copied().map(usize::from).collect());
    let categories = Some(Vec::from_iter(categories)).filter(|categories| !categories.is_empty());
    Ok(Checkpoint { float, config: header.config, seen, categories })
}

fn read_seen(file: &Reader, sketch_headers: Vec<SketchHeader>) -> Result<TrainingHashes> {
    let mut seen = TrainingHashes {
        inputs: file.numbers(SEEN_INPUTS)?,
        groups: file.numbers(SEEN_GROUPS)?,
        sketch_indexes: Vec::new(),
    };
    for SketchHeader { sketch_count, channels } in sketch_headers.into_iter().rev() {
        let (hashes, sketches) =
            <[Sketch]>::ref_from_suffix_with_elems(seen.inputs.as_bytes(), sketch_count)
                .map_err(|_| create_damage_error(file.path))?;
        seen.sketch_indexes.insert(0, SketchIndex { channels, sketches: sketches.to_vec() });
        seen.inputs.truncate(hashes.len() / size_of::<u64>());
    }
    // Without a checksum, only their order shows damage to the hashes.
    if !seen.inputs.is_sorted_by(|a, b| a < b) || !seen.groups.is_sorted_by(|a, b| a < b) {
        return Err(create_damage_error(file.path));
    }
    Ok(seen)
}
