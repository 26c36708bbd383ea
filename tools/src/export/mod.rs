//! Bundles: all that a firmware project needs in order to run some models.

pub mod c;
pub mod folder;
pub mod names;
pub mod rust;

use std::path::{
    Path, PathBuf, {self},
};

use folder::Files;
use names::Item;
use serde::Serialize;
use sharpbit_compiler::pack::{Image, pack};
use sharpbit_model::integer::hex;
use sharpbit_model::target::Budget;
use sharpbit_model::{Model, Result, ensure};

use crate::board::Board;
use crate::cpu::{Abi, Cpu, FloatAbi};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Language {
    #[default]
    C,
    Rust,
}

#[derive(Clone, Copy, Debug)]
pub struct ExportOptions {
    pub language: Language,
    pub cpu: Cpu,
    /// The board that a C bundle's example is for, if it has one.
    pub board: Option<Board>,
    pub budget: Budget,
    /// By default, the usual one of `cpu`.
    pub float_abi: Option<FloatAbi>,
}

impl ExportOptions {
    /// With no board and no limits.
    pub fn new(language: Language, cpu: Cpu) -> Self {
        Self { language, cpu, board: None, budget: Budget::default(), float_abi: None }
    }
}

/// What an export wrote.
#[derive(Serialize)]
pub struct Export {
    pub core: String,
    pub models: Vec<ModelSizes>,
    pub files: Vec<String>,
    #[serde(skip)]
    pub bundle: Bundle,
}

#[derive(Serialize)]
pub struct ModelSizes {
    pub name: String,
    pub arena_bytes: u32,
    pub ram_bytes: usize,
    pub flash_bytes: usize,
}

pub enum Bundle {
    C { abi: Abi, example_board: Option<Board> },
    Rust { crate_name: String },
}

/// Writes a bundle of these models to `output_directory`. Their file names become the names in the code.
pub fn export_models(
    model_paths: &[PathBuf],
    options: &ExportOptions,
    output_directory: &Path,
) -> Result<Export> {
    let cpu = options.cpu;
    let abi = options.float_abi.map_or(Ok(cpu.usual_abi()), |float| cpu.abi(float))?;
    ensure!(
        !output_directory.is_file(),
        File(output_directory),
        "it is a file. Name a folder to write"
    );
    let get_stem =
        |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut models = Vec::<Exported>::new();
    for path in model_paths {
        let model = Model::read(path)?;
        let image = pack(&model, cpu.core(), options.budget)?;
        let model = Exported::new(&get_stem(path), model, image);
        ensure!(
            models.iter().all(|other| other.name != model.name),
            File(path),
            "another model is also called {} in the code. Rename one of the files",
            model.name
        );
        models.push(model);
    }
    let (files, bundle) = match options.language {
        Language::C => {
            let example_board = c::example_board(cpu, options.board);
            (c::bundle(&models, abi, example_board)?, Bundle::C { abi, example_board })
        }
        Language::Rust => {
            let crate_name = names::module(&get_stem(&path::absolute(output_directory)?));
            (rust::bundle(&crate_name, &models, cpu), Bundle::Rust { crate_name })
        }
    };
    let sizes = models.into_iter().map(|Exported { name, image, .. }| ModelSizes {
        name,
        arena_bytes: image.summary.arena_bytes,
        ram_bytes: image.ram_bytes(),
        flash_bytes: image.flash_bytes(),
    });
    let export = Export {
        core: cpu.to_string(),
        models: sizes.collect(),
        files: files.keys().cloned().collect(),
        bundle,
    };
    folder::write(output_directory, files).map(|()| export)
}

/// A packed model, as its generated code describes it.
pub struct Exported {
    pub name: String,
    pub image: Image,
    model: Model,
    labels: Vec<Item>,
    features: Vec<Item>,
}

impl Exported {
    pub fn new(name: &str, model: Model, image: Image) -> Self {
        let labels = names::items(model.label_names.clone(), "label");
        let features =
            names::items(model.columns.features.iter().map(ToString::to_string), "feature");
        Self { name: names::module(name), image, model, labels, features }
    }

    fn hash(&self) -> String {
        hex(&self.image.summary.hash)
    }

    fn input(&self) -> String {
        let rate = self.model.columns.get_sample_rate();
        format!(
            "{}{}",
            self.model.input.layout,
            rate.map_or_default(|hertz| format!(", at {hertz} Hz"))
        )
    }

    fn readings(&self) -> usize {
        self.model.input.layout.shape.values()
    }

    fn arena_words(&self) -> u32 {
        self.image.summary.arena_bytes.div_ceil(4)
    }

    fn responder_words(&self) -> usize {
        self.image.buffer_bytes().div_ceil(4)
    }

    fn count_state_words(&self) -> Option<u32> {
        Some(self.image.summary.state_bytes / 4).filter(|&words| words > 0)
    }

    fn stream_words(&self) -> Option<usize> {
        self.image.stream_bytes.map(|bytes| bytes.div_ceil(4))
    }
}

/// The licences go with our code.
fn licences(folder: &str) -> Files {
    crate::cross::sources_in("LICENSE")
        .map(|(rest, bytes)| (format!("{folder}LICENSE{rest}"), bytes.to_vec()))
        .collect()
}

fn rendered(template: impl askama::Template) -> Vec<u8> {
    (template.render().expect("writing to a string") + "\n").into_bytes()
}
