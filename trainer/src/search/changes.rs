//! What the search starts from, and what it tries. Changes that matter most come first.

use std::num::NonZeroUsize;

use sharpbit_model::code::Decoder;
use sharpbit_model::input::Missing;
use sharpbit_runtime::reference::layers::Shape;

use super::{Job, Select};
use crate::config::{CodeKind, Config, CountKind, CountRule, Loss, Network, Training};
use crate::learn::MAX_WHITENED_FEATURES;

/// With more labels, summing over every category of the all-pairs code is slow.
const FEW_LABELS: usize = 10;
/// With this many inputs, a network needs no regularisation to start from.
pub const PLENTY: usize = 20_000;

/// Augmentation slows a short trial, and prevents overfitting in the much longer training that follows.
const AUGMENTATION_TOLERANCE: f64 = 0.15;

/// It changes a configuration, and says how.
pub struct Change {
    pub(super) apply: Box<dyn Fn(&mut Config) -> String>,
    /// It is tried even when the search's allowance is spent.
    pub is_required: bool,
    /// It is kept even if its trial has this share more errors.
    pub tolerance: f64,
}

impl Change {
    fn new(apply: impl Fn(&mut Config) -> String + 'static) -> Self {
        Self { apply: Box::new(apply), is_required: false, tolerance: 0.0 }
    }

    pub fn named(name: impl Into<String>, apply: impl Fn(&mut Config) + 'static) -> Self {
        let name = name.into();
        Self::new(move |config| {
            apply(config);
            name.clone()
        })
    }

    pub fn require(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn applied_to(&self, config: &Config) -> (Config, String) {
        let mut config = config.clone();
        let name = (self.apply)(&mut config);
        (config, name)
    }
}

/// One change that moves a setting to its next higher rung, and one to its next lower.
fn ladder(
    name: &'static str,
    rungs: &'static [f64],
    of: fn(&mut Config) -> Option<&mut f64>,
) -> [Change; 2] {
    [true, false].map(|up| {
        Change::new(move |config| {
            let Some(value) = of(config) else { return String::new() };
            let next = if up {
                rungs.iter().find(|&rung| rung > value)
            } else {
                rungs.iter().rfind(|&rung| rung < value)
            };
            *value = *next.unwrap_or(value);
            format!("{name} {value}")
        })
    })
}

macro_rules! network {
    ($name:literal) => {{
        let text = include_str!(concat!("../../networks/", $name, ".toml"));
        let from: Config = toml::from_str(text).expect("a built-in network");
        Change::named(concat!("network ", $name), move |config| {
            (config.network, config.flatten) = (from.network.clone(), from.flatten)
        })
    }};
}

fn create_linear_change(job: &Job) -> Change {
    let (flags, labels) = (job.flags, job.label_names.len());
    Change::named("network linear", move |config| {
        (config.network, config.flatten, config.training.dropout) =
            (Some(Network { layers: Vec::new() }), true, 0.0);
        // Each output has a weight for every feature, so many pairs would seldom fit.
        if labels > FEW_LABELS {
            config.code = CodeKind::Identity;
        }
        // With no layer between, one flag needs a large weight to decide a label.
        if flags {
            (config.training.learning_rate, config.training.weight_decay) = (0.1, 0.01);
        }
    })
}

fn networks(job: &Job) -> Vec<Change> {
    let linear = create_linear_change(job);
    match job.data.layout().shape {
        _ if job.signal.is_some() => {
            vec![network!("spectrum"), network!("series"), network!("series-peaks")]
        }
        Shape { width: 2.., .. } if job.data.file().is_none() => {
            vec![network!("image-separable"), network!("image"), network!("image-narrow")]
        }
        Shape { width: 2.., .. } => {
            vec![
                network!("image-whole"),
                network!("image-fine"),
                network!("image-separable"),
                network!("image"),
                network!("flat-wide"),
                linear,
            ]
        }
        Shape { height: 2.., .. } => {
            vec![
                network!("series"),
                network!("flat-wide"),
                network!("series-peaks"),
                network!("flat-deep"),
                linear,
            ]
        }
        _ => vec![network!("flat-wide"), linear, network!("flat-deep")],
    }
}

/// A change of the coding, named by its result.
fn described(apply: impl Fn(&mut Config) + 'static) -> Change {
    Change::new(move |config| {
        apply(config);
        config.coding()
    })
}

fn coding(code: CodeKind, decoder: Decoder, prior: Option<f64>, loss: Loss) -> Change {
    described(move |config| {
        (config.code, config.decoder, config.prior, config.training.loss) =
            (code, decoder, prior, loss)
    })
}

/// The last is the smallest.
fn codings(job: &Job) -> Vec<Change> {
    let (labels, inputs) = (job.label_names.len(), job.len());
    if !job.options.config.task.has_code() {
        return vec![Change::named("", |_| ())];
    }
    if let Some(rule) = job.options.config.count {
        let parity = (labels <= FEW_LABELS).then_some((CodeKind::AllPairs, CountKind::Head));
        let kinds = [(CodeKind::Identity, CountKind::Head)]
            .into_iter()
            .chain(parity)
            .chain([(CodeKind::Identity, CountKind::Prior)]);
        let with = |(code, kind)| {
            described(move |config| {
                (config.code, config.count) = (code, Some(CountRule { kind, ..rule }))
            })
        };
        return kinds.map(with).collect();
    }
    let prior = Some(if job.options.select == Select::Sharpness { 0.0 } else { 1.0 });
    let plain = coding(CodeKind::Identity, Decoder::Soft, None, Loss::Outputs);
    // A generator of every category, equally often, has labels that do not depend on each other.
    if job.data.file().is_none() && job.counts.len() >> labels == 1 {
        return vec![plain];
    }
    // A stream's thresholds are chances for each label, which only this loss gives.
    if job.signal.is_some() {
        return vec![coding(CodeKind::Identity, Decoder::Soft, prior, Loss::Outputs), plain];
    }
    let richest = if labels <= FEW_LABELS { CodeKind::AllPairs } else { CodeKind::Sparse };
    let mut codings = vec![
        coding(richest, Decoder::Soft, prior, Loss::Decoder),
        coding(CodeKind::Identity, Decoder::Soft, prior, Loss::Decoder),
    ];
    // A list cannot answer a new category, so it is for data where those are rare.
    if job.counts.values().filter(|&&count| count == 1).count() * 5 < inputs {
        codings.push(coding(CodeKind::AllPairs, Decoder::Listed, prior, Loss::Decoder));
    }
    codings.extend([coding(richest, Decoder::Soft, None, Loss::Decoder), plain]);
    codings
}

/// In order of preference. Later ones are for when the earlier do not fit.
pub fn starts(job: &Job) -> Vec<Config> {
    let mut config = job.options.config.clone();
    let (training, flat) = (&mut config.training, job.data.layout().shape.pixels() == 1);
    if job.len() < PLENTY {
        training.dropout = if flat { 0.5 } else { 0.2 };
        if flat && !job.flags {
            (training.noise, training.weight_decay) = (0.6, 1.0);
        }
    } else if flat {
        training.batch = NonZeroUsize::new(256).expect("not zero");
    }
    let (codings, networks) = (codings(job), networks(job));
    let with = |coding: &Change| {
        networks
            .iter()
            .map(|network| network.applied_to(&coding.applied_to(&config).0).0)
            .collect::<Vec<_>>()
    };
    [&codings[0], &codings[codings.len() - 1]].map(with).concat()
}

/// Each is made again for as long as it helps.
pub fn list(job: &Job) -> Vec<Change> {
    let mut changes = networks(job);
    if job.data.file().is_none() {
        changes.extend(codings(job));
        return changes;
    }
    if job.has_missing {
        changes.insert(
            0,
            Change::named("missing distinct", |config| config.missing = Missing::Distinct)
                .require(),
        );
    }
    let shape = job.data.layout().shape;
    let mut augmentations = Vec::new();
    if shape.width > 1 {
        augmentations.push(Change::named("flip", |config| config.training.flip = true));
    }
    if shape.pixels() > 1 && job.signal.is_none() {
        let shift = shape.height.div_ceil(if shape.width > 1 { 32 } else { 16 });
        augmentations.push(Change::named(format!("shift {shift}"), move |config| {
            config.training.shift = shift
        }));
    }
    changes.extend(augmentations.into_iter().map(|change| match job.trains_longer() {
        true => Change { tolerance: AUGMENTATION_TOLERANCE, ..change.require() },
        false => change,
    }));
    changes.extend(match job.flags {
        true => ladder("input-dropout", &[0.0, 0.1, 0.25, 0.5], |config| {
            Some(&mut config.training.input_dropout)
        }),
        false => ladder("noise", &[0.0, 0.1, 0.3, 0.6, 0.9, 1.3], |config| {
            Some(&mut config.training.noise)
        }),
    });
    changes.extend(ladder("weight-decay", &[0.01, 0.1, 1.0, 3.0], |config| {
        Some(&mut config.training.weight_decay)
    }));
    changes.extend(codings(job));
    changes
        .extend(ladder("dropout", &[0.0, 0.2, 0.5], |config| Some(&mut config.training.dropout)));
    // The best network may be another one now, or one that did not fit may do so.
    changes.extend(networks(job));
    changes.extend(ladder("learning-rate", &[0.001, 0.003, 0.01, 0.03, 0.1], |config| {
        Some(&mut config.training.learning_rate)
    }));
    changes.extend(ladder("prior", &[0.0, 0.5, 1.0], |config| config.prior.as_mut()));
    if job.options.epochs.is_none() && job.len() < PLENTY {
        let usual = job.epochs(&Config::default());
        changes.push(Change::new(move |config| {
            let epochs = (3 * config.training.epochs.map_or(usual, usize::from)).min(27 * usual);
            config.training.epochs = NonZeroUsize::new(epochs);
            format!("epochs {epochs}")
        }));
    }
    changes.push(Change::named("teachers 3", |config| config.training.teachers = 3));
    if job.signal.is_none() {
        changes.extend(list_plain_models(job));
    }
    changes
}

/// Returns models with hardly any regularisation. Single steps from a strongly regularised start may never reach them.
fn list_plain_models(job: &Job) -> Vec<Change> {
    let shape = job.data.layout().shape;
    let whiten = !job.flags && shape.values() <= MAX_WHITENED_FEATURES;
    let create_change = |name: &str, network: Change, learning_rate: f64| {
        Change::named(name, move |config| {
            *config = network.applied_to(config).0;
            let Training { epochs, batch, loss, .. } = config.training;
            config.training = Training {
                epochs,
                batch,
                loss,
                learning_rate,
                weight_decay: 0.01,
                whiten,
                ..Training::default()
            };
        })
        .require()
    };
    let mut changes = vec![create_change("plain linear", create_linear_change(job), 0.1)];
    if shape.pixels() == 1 && whiten {
        changes.push(create_change("plain network", network!("flat"), 0.01));
    }
    changes
}
