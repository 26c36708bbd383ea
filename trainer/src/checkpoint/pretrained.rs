//! The backbone that `transfer` names: another model's, or one that was trained elsewhere.

use std::fs;
use std::path::{Path, PathBuf};

use sharpbit_data::seen::TrainingHashes;
use sharpbit_data::{Data, Rows};
use sharpbit_model::columns::Columns;
use sharpbit_model::input::Input;
use sharpbit_model::network::FloatModel;
use sharpbit_model::signal::Signal;
use sharpbit_model::{Context, Model, Result, bail, error};

use super::tensors::Reader;
use super::{Checkpoint, DEVIATION, KEY, MEAN, path_for};
use crate::config::Config;
use crate::network::build_backbone;

/// The model that `path` names or is the checkpoint of, unless it is only weights. It must take inputs like `data`'s.
fn model_of(path: &Path, data: &Data) -> Result<Option<(PathBuf, Model)>> {
    let mut path = path.to_owned();
    if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("safetensors")) {
        if Reader::new(&path, &fs::read(&path).in_file(&path)?)?
            .header::<toml::Table>(KEY)?
            .is_none()
        {
            return Ok(None);
        }
        path.set_extension("");
    }
    let (model, ours) = (Model::read(&path)?, data.columns());
    let (theirs, signal) = (&model.columns, |columns: &Columns| {
        columns.recorded.map(|recorded| (recorded.millihertz, recorded.features))
    });
    let are_named = !theirs.features.is_empty() && !ours.features.is_empty();
    if model.input.layout != data.layout()
        || (are_named && theirs.features != ours.features)
        || signal(theirs) != signal(&ours)
    {
        bail!(
            File(&path),
            "it takes {}, and the data has {}, or other columns or another rate. Transfer from a model of the same inputs",
            model.input.layout,
            data.layout()
        );
    }
    Ok(Some((path, model)))
}

/// The features that its backbone was trained on, if it is a model of recordings.
pub fn signal(path: &Path, data: &Data) -> Result<Option<Signal>> {
    Ok(model_of(path, data)?.and_then(|(_, model)| model.input.signal))
}

/// `sample` is some of `data`, as the network takes it.
pub fn read(path: &Path, config: &Config, data: &Data, sample: &Rows) -> Result<Checkpoint> {
    let Some((path, model)) = model_of(path, data)? else {
        return imported(&Reader::new(path, &fs::read(path).in_file(path)?)?, config, sample);
    };
    let mut checkpoint = super::read(&path_for(&path), &model)?;
    checkpoint.float.input = Input { layout: model.input.taken(), signal: None, ..model.input };
    Ok(checkpoint)
}

fn imported(file: &Reader, config: &Config, sample: &Rows) -> Result<Checkpoint> {
    if config.network.is_none() {
        bail!(
            File(file.path),
            "it has only weights. Describe its layers under [network] in the configuration"
        );
    }
    let shape = Input::bare(sample.layout, config.flatten).shape();
    let graph = build_backbone(config, shape)?;
    let parameters = file.parameters(&graph)?;
    let is_used = |name: &&str| {
        graph
            .names
            .iter()
            .any(|prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.')))
    };
    if let Some(name) = file
        .tensors
        .names()
        .into_iter()
        .filter(|name| name.starts_with("layers.") && !is_used(name))
        .min()
    {
        bail!(
            File(file.path),
            "[network] has no place for its {name}. Add that layer, or remove the tensor"
        );
    }

    let each = |name: &str| match file
        .tensors
        .tensor(name)
        .map(|view| view.shape().iter().product())
    {
        Err(_) => bail!(
            File(file.path),
            "it has no tensor {name}. Save {MEAN} and {DEVIATION}, where the network takes (reading − mean) / std"
        ),
        Ok(1) => file.floats(name, &[]).map(|one| one.repeat(shape.channels)),
        Ok(_) => file.floats(name, &[shape.channels]),
    };
    let moments =
        Vec::from_iter(each(MEAN)?.into_iter().zip(each(DEVIATION)?).map(<[f32; 2]>::from));
    if moments.iter().any(|[_, deviation]| *deviation <= 0.0) {
        bail!(
            File(file.path),
            "{DEVIATION} must be above 0. Use 1 for a channel that never changes"
        );
    }
    let (input, input_step) = Input::standardised(sample.layout, config.flatten, &sample.raw, &moments).ok_or_else(|| {
        error!(File(file.path), "the device takes bytes as they are, so {MEAN} must be 0 and {DEVIATION} one number, such as 255. Train it so, or give the data as floats")
    })?;
    Ok(Checkpoint {
        float: FloatModel { graph, input, input_step, parameters },
        config: config.clone(),
        seen: TrainingHashes::default(),
        categories: None,
    })
}
