//! The training configuration, as users write it in TOML.

mod coding;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub use coding::{CodeKind, CountKind, CountRule, Ensemble, Label, Members};
use serde::{Deserialize, Serialize};
use sharpbit_model::code::{Decoder, Task};
use sharpbit_model::input::Missing;
use sharpbit_model::{Context, Result, bail, error};
use sharpbit_runtime::reference::layers::Shape;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub task: Task,
    /// For top-k.
    pub k: Option<NonZeroUsize>,
    pub code: CodeKind,
    /// For the repetition code.
    pub repeats: Option<NonZeroUsize>,
    /// For a custom code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subsets: Vec<Vec<Label>>,
    pub decoder: Decoder,
    /// The power that each category's count is raised to, for a prior.
    pub prior: Option<f64>,
    /// Take a series or an image as one row of features.
    pub flatten: bool,
    pub missing: Missing,
    /// A model whose backbone is taken over, frozen, in place of `network`.
    pub transfer: Option<PathBuf>,
    pub count: Option<CountRule>,
    pub ensemble: Ensemble,
    /// Chosen from the input's shape where absent.
    pub network: Option<Network>,
    pub head: Head,
    pub training: Training,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Each output's binary cross-entropy.
    #[default]
    Outputs,
    /// The likelihood of the true category under the soft decoder.
    Decoder,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Layer {
    Conv {
        channels: NonZeroUsize,
        kernel: Extent,
        stride: Option<Extent>,
    },
    Depthwise {
        kernel: Extent,
        stride: Option<Extent>,
    },
    Residual {
        channels: NonZeroUsize,
        stride: Option<Extent>,
    },
    Dense {
        units: NonZeroUsize,
    },
    MaxPool {
        #[serde(alias = "size")]
        kernel: Option<Extent>,
        stride: Option<Extent>,
    },
    GlobalMax {},
    GlobalAverage {},
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a kernel or stride must be a positive whole number, or [rows, columns]"
)]
pub enum Extent {
    Same(NonZeroUsize),
    Each([NonZeroUsize; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Head {
    Linear {},
    Quadratic {
        #[serde(default = "default_features")]
        features: usize,
    },
}

const fn default_features() -> usize {
    24
}

impl Head {
    pub const QUADRATIC: Self = Self::Quadratic { features: default_features() };
}

impl Default for Head {
    fn default() -> Self {
        Self::Linear {}
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Training {
    /// Chosen from the data's size where absent.
    pub epochs: Option<NonZeroUsize>,
    pub batch: NonZeroUsize,
    /// The peak of the schedule.
    pub learning_rate: f64,
    pub weight_decay: f64,
    /// The weight, in the loss, of each convolution's mean activation.
    pub sparsity: f64,
    pub loss: Loss,
    /// Each output's 0s and 1s weigh the same in all.
    pub frequency_weighted: bool,
    /// The chance that a dense layer's unit is off for an input.
    pub dropout: f64,
    pub input_dropout: f64,
    /// Its standard deviation, where scaled inputs have 1.
    pub noise: f64,
    /// The most pixels or steps that an input is moved by.
    pub shift: usize,
    /// Half of the images are mirrored from left to right.
    pub flip: bool,
    /// Train on decorrelated features, and fold that map into the first layer.
    pub whiten: bool,
    /// The size of an ensemble to distil.
    pub teachers: usize,
}

impl Default for Training {
    fn default() -> Self {
        let batch = NonZeroUsize::new(64).expect("not zero");
        Self {
            epochs: None,
            batch,
            learning_rate: 0.01,
            weight_decay: 0.1,
            sparsity: 0.0,
            loss: Loss::default(),
            frequency_weighted: false,
            dropout: 0.0,
            input_dropout: 0.0,
            noise: 0.0,
            shift: 0,
            flip: false,
            whiten: false,
            teachers: 0,
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).in_file(path)?;
        if text.trim().is_empty() {
            bail!(
                File(path),
                [Config],
                "it is empty. Save it again, or name no configuration for the defaults"
            );
        }
        let mut config: Self = toml::from_str(&text).in_file(path)?;
        config.transfer =
            config.transfer.map(|pretrained| path.with_file_name("").join(pretrained));
        let unused = [
            ("k", config.k.is_some() && config.get_k() == 0, "task = \"top-k\""),
            (
                "repeats",
                config.repeats.is_some() && config.code != CodeKind::Repetition,
                "code = \"repetition\"",
            ),
            (
                "subsets",
                !config.subsets.is_empty() && config.code != CodeKind::Custom,
                "code = \"custom\"",
            ),
        ];
        if let Some((key, _, needed)) = unused.into_iter().find(|key| key.1) {
            bail!(File(path), "`{key}` belongs to `{needed}`. Add that, or remove it");
        }
        let training = config.training;
        let numbers = [
            ("learning-rate", training.learning_rate, 1e-9, 1.0),
            ("weight-decay", training.weight_decay, 0.0, 10.0),
            ("sparsity", training.sparsity, 0.0, 1.0),
            ("dropout", training.dropout, 0.0, 0.9),
            ("input-dropout", training.input_dropout, 0.0, 0.9),
            ("noise", training.noise, 0.0, 10.0),
            ("teachers", training.teachers as f64, 0.0, 64.0),
            ("repeats", config.repeats.map_or(1, usize::from) as f64, 1.0, 512.0),
            ("share", config.ensemble.share, 0.01, 1.0),
            ("prior", config.prior.unwrap_or(0.0), 0.0, 1.0),
        ];
        match numbers.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value))
        {
            Some((name, value, least, most)) => {
                Err(error!(File(path), "`{name}` is {value}. Give a number from {least} to {most}"))
            }
            None => Ok(config),
        }
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("every field has a TOML form")
    }

    /// The code, the decoder, the prior and the loss, in words.
    pub fn coding(&self) -> String {
        match self.get_k() {
            0 if self.task.has_code() => {}
            0 => return self.task.get_name().to_owned(),
            k => return format!("top {k}"),
        }
        let word = |value: std::result::Result<toml::Value, _>| {
            value.ok().and_then(|value| Some(value.as_str()?.to_owned())).unwrap_or_default()
        };
        let [code, decoder, loss] = [
            toml::Value::try_from(self.code),
            toml::Value::try_from(self.decoder),
            toml::Value::try_from(self.training.loss),
        ]
        .map(word);
        let prior = self.prior.map_or("no prior".to_owned(), |power| format!("prior {power}"));
        match self.count {
            Some(rule) => format!(
                "{code}, n-choose-k with a count {}",
                word(toml::Value::try_from(rule.kind))
            ),
            None => format!("{code}, {decoder}, {prior}, {loss} loss"),
        }
    }

    /// The same with every layer's width multiplied, and rounded to a multiple of 4.
    pub fn widened(&self, factor: f64) -> Self {
        let mut config = self.clone();
        for layer in config.network.iter_mut().flat_map(|network| &mut network.layers) {
            if let Layer::Conv { channels: width, .. }
            | Layer::Residual { channels: width, .. }
            | Layer::Dense { units: width } = layer
            {
                let groups = (width.get() as f64 * factor / 4.0).round() as usize;
                *width = NonZeroUsize::new(4 * groups.max(1)).unwrap_or(*width);
            }
        }
        config
    }

    /// The configured network, or the default for images, series or flat inputs.
    pub fn network(&self, input: Shape) -> Network {
        self.network.clone().unwrap_or_else(|| {
            let text = match input {
                Shape { width: 2.., .. } => include_str!("../../networks/image.toml"),
                Shape { height: 2.., .. } => include_str!("../../networks/series.toml"),
                _ => include_str!("../../networks/flat.toml"),
            };
            toml::from_str::<Self>(text)
                .ok()
                .and_then(|config| config.network)
                .expect("a built-in network")
        })
    }
}
