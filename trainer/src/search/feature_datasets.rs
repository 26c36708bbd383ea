//! Recordings are trained on as their features. The signal that makes those joins the model at the end.

use sharpbit_data::Data;
use sharpbit_model::input::Input;
use sharpbit_model::signal::Signal;
use sharpbit_model::thresholds::by_label;
use sharpbit_model::{Model, Result, error};
use sharpbit_runtime::reference::SCORE_UNIT;

use super::{Job, TrainOptions};
use crate::checkpoint::pretrained;
use crate::features::{extract_features, fit_novelty_detector, fit_signal};

/// The chances at which a stream turns a label on and off, unless the user says.
const THRESHOLDS: [f64; 2] = [0.8, 0.4];

/// A label, or all of them, and its two chances.
pub type Threshold = (Option<String>, [f64; 2]);

pub struct FeatureDatasets {
    pub signal: Signal,
    pub data: Data,
    pub valid: Option<Data>,
}

impl FeatureDatasets {
    /// `None` unless the data is of recordings.
    pub fn new(raw: &Data, valid: Option<&Data>, options: &TrainOptions) -> Result<Option<Self>> {
        let Some(fitted) = fit_signal(raw, options.seed)? else {
            let problem = || {
                error!(
                    Options,
                    [Threshold],
                    "a threshold is for streams, which need recordings with spectral features. Leave it out"
                )
            };
            return options.thresholds.is_empty().then_some(None).ok_or_else(problem);
        };
        let given = options
            .config
            .transfer
            .as_deref()
            .map(|path| pretrained::signal(path, raw))
            .transpose()?
            .flatten();
        let mut signal = Signal {
            thresholds: thresholds(&raw.label_names(), &options.thresholds)?,
            ..given.unwrap_or(fitted.clone())
        };
        signal.framing.hop = fitted.framing.hop.min(signal.framing.frames);
        let data = extract_features(&signal, raw, true, options.seed);
        fit_novelty_detector(&mut signal, raw.layout(), &data, options.seed);
        Ok(Some(Self {
            valid: valid.map(|valid| extract_features(&signal, valid, false, options.seed)),
            data,
            signal,
        }))
    }
}

fn thresholds(names: &[String], given: &[Threshold]) -> Result<Vec<[i32; 2]>> {
    let chances = by_label(names, given, THRESHOLDS)?;
    let score =
        |chance: f64| (libm::log(chance / (1.0 - chance)) * f64::from(SCORE_UNIT)).round() as i32;
    Ok(chances.into_iter().map(|pair| pair.map(score)).collect())
}

impl Job<'_> {
    /// What takes the user's raw inputs, where `input` takes those that were trained on.
    pub(super) fn raw_input(&self, input: &Input) -> Input {
        Input {
            layout: self.raw[0].layout(),
            signal: self.signal.cloned(),
            ranges: self.ranges.clone(),
            ..input.clone()
        }
    }

    pub(super) fn completed(&self, model: Model) -> Result<Model> {
        let model =
            Model { input: self.raw_input(&model.input), columns: self.raw[0].columns(), ..model };
        model.validate().map(|()| model)
    }
}
