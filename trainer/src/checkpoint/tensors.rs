//! A graph's parameters in a safetensors file, with PyTorch's layout. `docs/pytorch.md` lists the names.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sharpbit_model::geometry::Stage;
use sharpbit_model::network::{Graph, Parameters};
use sharpbit_model::{Context, Error, Result, bail, error};
use xxhash_rust::xxh3::Xxh3;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The endings of a stage's names, in the order of [`Parameters`]' fields.
fn endings(stage: &Stage) -> &'static [&'static str] {
    match stage.finish.batch_norm {
        true => &["weight", "norm.bias", "norm.weight", "norm.running_mean", "norm.running_var"],
        false => &["weight", "bias"],
    }
}

fn weight_shape(stage: &Stage) -> Vec<usize> {
    let channels = stage.shape.channels;
    match stage.window {
        Some(window) => {
            vec![channels, stage.fan_in / window.taps(), window.size[0], window.size[1]]
        }
        None => vec![channels, stage.fan_in],
    }
}

/// Where each stored weight is among ours, which go by tap, input channel and output channel.
fn indices(shape: &[usize]) -> impl Iterator<Item = usize> + use<> {
    let (outputs, inputs, taps) = (shape[0], shape[1], shape[2..].iter().product::<usize>());
    (0..outputs * inputs * taps).map(move |index| {
        (index % taps * inputs + index / taps % inputs) * outputs + index / taps / inputs
    })
}

/// How a header starts. The rest of that line is the checksum of the header's other lines and of the tensors.
const CHECKSUM_PREFIX: &str = "checksum = ";

fn format_checksum<'a>(
    header: &str,
    tensors: impl Iterator<Item = (&'a str, TensorView<'a>)>,
) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(header.as_bytes());
    for (name, view) in BTreeMap::from_iter(tensors) {
        hasher.update(format!("{name} {} {:?}", view.dtype(), view.shape()).as_bytes());
        hasher.update(view.data());
    }
    format!("{CHECKSUM_PREFIX}\"{:016x}\"", hasher.digest())
}

pub fn create_damage_error(path: &Path) -> Error {
    error!(
        File(path),
        "it is damaged, or was changed after training. Restore it from a copy, or train again"
    )
}

#[derive(Default)]
pub struct Writer(Vec<(String, Dtype, Vec<usize>, Vec<u8>)>);

impl Writer {
    pub fn add<T: IntoBytes + Immutable>(&mut self, name: &str, dtype: Dtype, values: &[T]) {
        self.0.push((name.to_owned(), dtype, vec![values.len()], values.as_bytes().to_vec()));
    }

    pub fn add_parameters(&mut self, graph: &Graph, parameters: &[Parameters]) {
        let weighted = graph.stages.iter().zip(parameters).filter(|(stage, _)| stage.fan_in > 0);
        for ((stage, Parameters { weight, bias, gain, mean, variance }), name) in
            weighted.zip(&graph.names)
        {
            let shape = weight_shape(stage);
            let stored = Vec::from_iter(indices(&shape).map(|index| weight[index]));
            self.0.push((format!("{name}.weight"), Dtype::F32, shape, stored.as_bytes().to_vec()));
            for (ending, values) in endings(stage)[1..].iter().zip([bias, gain, mean, variance]) {
                self.add(&format!("{name}.{ending}"), Dtype::F32, values);
            }
        }
    }

    /// The file for `path`, with `header` as TOML under the metadata's `key`.
    pub fn bytes(&self, path: &Path, key: &str, header: &impl Serialize) -> Result<Vec<u8>> {
        let views = self.0.iter().map(|(name, dtype, shape, bytes)| {
            Ok((name.as_str(), TensorView::new(*dtype, shape.clone(), bytes).in_file(path)?))
        });
        let (views, header) =
            (views.collect::<Result<Vec<_>>>()?, toml::to_string(header).in_file(path)?);
        let checksum = format_checksum(&header, views.iter().cloned());
        let metadata = HashMap::from([(key.to_owned(), format!("{checksum}\n{header}"))]);
        safetensors::serialize(views, Some(metadata)).in_file(path)
    }
}

pub struct Reader<'a> {
    pub path: &'a Path,
    pub tensors: SafeTensors<'a>,
    metadata: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    pub fn new(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let broken = |error| {
            error!(
                File(path),
                "it is damaged, or not a whole safetensors file ({error}). Save or copy it again"
            )
        };
        let metadata = SafeTensors::read_metadata(bytes)
            .map_err(broken)?
            .1
            .metadata()
            .clone()
            .unwrap_or_default();
        Ok(Self { path, tensors: SafeTensors::deserialize(bytes).map_err(broken)?, metadata })
    }

    /// Fails if the header has a checksum that does not match the file.
    pub fn header<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(text) = self.metadata.get(key) else { return Ok(None) };
        if let Some((checksum, rest)) = text.split_once('\n')
            && checksum.starts_with(CHECKSUM_PREFIX)
            && checksum != format_checksum(rest, self.tensors.iter())
        {
            return Err(create_damage_error(self.path));
        }
        toml::from_str(text).map(Some).in_file(self.path)
    }

    pub fn numbers<T: FromBytes>(&self, name: &str) -> Result<Vec<T>> {
        let bytes = self.tensors.tensor(name).in_file(self.path)?.data();
        Ok(bytes.chunks_exact(size_of::<T>()).flat_map(T::read_from_bytes).collect())
    }

    /// Sides of 1 do not count, so a series' weights may be those of a 1-D convolution.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let long = |side: &&usize| **side != 1;
        let Ok(view) = self.tensors.tensor(name) else {
            let mut names = self.tensors.names();
            names.sort_unstable();
            bail!(
                File(self.path),
                "it has no tensor {name}. Give that name to the one of shape {shape:?}. Its names start with {:?}",
                &names[..names.len().min(6)]
            );
        };
        if view.dtype() != Dtype::F32 {
            bail!(File(self.path), "{name} is {}. Save it as float32", view.dtype());
        }
        if view.shape().iter().filter(long).ne(shape.iter().filter(long)) {
            bail!(
                File(self.path),
                "{name} has the shape {:?}, and the network needs {shape:?}. Make [network] and the data match it",
                view.shape()
            );
        }
        let values: Vec<f32> = self.numbers(name)?;
        if values
            .iter()
            .any(|value| !value.is_finite() || (name.ends_with("running_var") && *value < 0.0))
        {
            bail!(
                File(self.path),
                "{name} has a value that is infinite, not a number, or a negative variance. Train it again"
            );
        }
        Ok(values)
    }

    pub fn parameters(&self, graph: &Graph) -> Result<Vec<Parameters>> {
        let mut names = graph.names.iter();
        let of_stage = |stage: &Stage| {
            let Some(name) = (stage.fan_in > 0).then(|| names.next()).flatten() else {
                return Ok(Parameters::default());
            };
            let shape = weight_shape(stage);
            let mut parameters =
                Parameters { weight: vec![0.0; stage.weights()], ..Parameters::default() };
            indices(&shape)
                .zip(self.floats(&format!("{name}.weight"), &shape)?)
                .for_each(|(index, value)| parameters.weight[index] = value);
            for (ending, field) in endings(stage)[1..].iter().zip([
                &mut parameters.bias,
                &mut parameters.gain,
                &mut parameters.mean,
                &mut parameters.variance,
            ]) {
                *field = self.floats(&format!("{name}.{ending}"), &shape[..1])?;
            }
            // PyTorch gives a convolution a bias by default. Before batch norm, that only moves the mean.
            if stage.finish.batch_norm && self.tensors.tensor(&format!("{name}.bias")).is_ok() {
                parameters
                    .mean
                    .iter_mut()
                    .zip(self.floats(&format!("{name}.bias"), &shape[..1])?)
                    .for_each(|(mean, bias)| *mean -= bias);
            }
            Ok(parameters)
        };
        graph.stages.iter().map(of_stage).collect()
    }
}
