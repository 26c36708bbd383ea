//! Scoring a model on labelled data.

use std::cmp::Reverse;
use std::path::Path;

use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use sharpbit_data::Data;
use sharpbit_data::read::{Expected, LabelKind, Options};
use sharpbit_data::scenes::Split;
use sharpbit_model::metrics::Metrics;
use sharpbit_model::network::Folded;
use sharpbit_model::ranking::{DEPTHS, Ranking, TOPS};
use sharpbit_model::{Model, Result, ensure};
use sharpbit_trainer::calibrate;
use sharpbit_trainer::evaluation::{Scores, Scoring};
use sharpbit_trainer::events::{
    Events, {self},
};

/// How many scenes a generator gives for a score, by default.
pub const SCENE_COUNT: usize = 10_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct EvaluateOptions {
    /// How many inputs to score. By default all rows, or [`SCENE_COUNT`] scenes.
    pub count: Option<usize>,
    pub seed: u64,
    pub ndcg: Ndcg,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Ndcg {
    /// A discount of 1 / log2(rank + 1)
    #[default]
    Usual,
    /// The LETOR script's: no discount for ranks 1 and 2, and 0 for a list that is too short
    Letor,
}

impl Ndcg {
    fn of(self, ranking: Ranking) -> [f64; 4] {
        match self {
            Self::Usual => ranking.ndcg,
            Self::Letor => ranking.letor_ndcg,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    #[serde(flatten)]
    pub figures: Figures,
    /// A ranking model has none.
    #[serde(flatten)]
    pub details: Option<Details>,
}

/// The overall scores. They serialise as one flat object.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub scores: Scores,
    pub ndcg: Ndcg,
}

/// Its lists have the worst first.
#[derive(Clone, Debug, Serialize)]
pub struct Details {
    pub calibration_error: f64,
    pub per_label: Vec<LabelResult>,
    /// The share of inputs that are flagged, if the model has that flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfamiliar: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<StreamResult>,
    pub per_category: Vec<CategoryResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LabelResult {
    pub label: String,
    pub hits: usize,
    pub misses: usize,
    pub false_alarms: usize,
    pub f1: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CategoryResult {
    pub labels: Vec<String>,
    pub inputs: usize,
    pub right: usize,
    pub accuracy: f64,
}

/// The events in long recordings that the model was streamed through.
#[derive(Clone, Debug, Serialize)]
pub struct StreamResult {
    #[serde(flatten)]
    pub total: EventRates,
    pub hours: Option<f64>,
    #[serde(serialize_with = "serialize_pairs")]
    pub per_label: Vec<(String, EventRates)>,
    #[serde(skip)]
    pub recording_count: usize,
    #[serde(skip)]
    pub sample_count: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct EventRates {
    #[serde(flatten)]
    pub counts: Events,
    pub missed_per_hour: Option<f64>,
    pub false_alarms_per_hour: Option<f64>,
}

fn serialize_pairs<S: Serializer>(
    pairs: &[(String, EventRates)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(label, rates)| (label, rates)))
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Scores { integer, float, log_likelihood }, mut map) =
            (self.scores, serializer.serialize_map(None)?);
        if let Some(ranking) = integer.ranking {
            map.serialize_entry("inputs", &integer.inputs)?;
            map.serialize_entry("queries", &ranking.queries)?;
        } else {
            let fields = serde_json::to_value(integer).map_err(S::Error::custom)?;
            for (key, value) in fields.as_object().into_iter().flatten() {
                if !["tops", "ranking"].contains(&key.as_str()) {
                    map.serialize_entry(key, value)?;
                }
            }
            map.serialize_entry("float_exact_match", &float.map(|float| float.exact_match))?;
            map.serialize_entry("log_likelihood", &log_likelihood)?;
        }
        for (prefix, metrics) in [("", Some(integer)), ("float_", float)] {
            for (key, value) in
                metrics.map_or_default(|metrics| list_order_metrics(metrics, self.ndcg))
            {
                map.serialize_entry(&format!("{prefix}{key}"), &value)?;
            }
        }
        map.end()
    }
}

/// The figures that only classes and lists have, by their JSON keys.
pub fn list_order_metrics(metrics: Metrics, ndcg: Ndcg) -> Vec<(String, f64)> {
    let tops = metrics
        .tops
        .into_iter()
        .flat_map(|tops| TOPS.map(|top| format!("top{top}")).into_iter().zip(tops));
    let lists = metrics
        .ranking
        .into_iter()
        .flat_map(|ranking| [("ndcg", ndcg.of(ranking)), ("precision", ranking.precision)]);
    tops.chain(lists.flat_map(|(name, means)| {
        DEPTHS.map(|depth| format!("{name}_at_{depth}")).into_iter().zip(means)
    }))
    .collect()
}

/// Reads a model whose answers are to be judged.
pub fn read_labelled_model(path: &Path) -> Result<Model> {
    let model = Model::read(path)?;
    ensure!(
        !model.label_names.is_empty(),
        File(path),
        [OutputLabels],
        "the model has no labels to score. Import it with their names"
    );
    Ok(model)
}

/// Reads `name` as the inputs of `model`, with their labels if `is_labelled`.
pub fn open_test_data(
    model: &Model,
    name: &str,
    reading: Options,
    is_labelled: bool,
) -> Result<Data> {
    let label_kind = model.coding.task.is_ranking().then_some(LabelKind::Grades);
    let (reading, expected) =
        (Options { label_kind, ..reading }, Expected::for_model(model, is_labelled));
    Data::open(&[name.to_owned()], Split::Test, &reading, Some(expected))
}

/// Scores `model` in integers, and `float` on the same inputs.
pub fn evaluate_model(
    model: &Model,
    float: Option<&Folded>,
    data: &Data,
    options: EvaluateOptions,
) -> Result<Evaluation> {
    let part = data.part(options.count, SCENE_COUNT, options.seed);
    let scoring = Scoring::of(model, float, &part);
    let figures = Figures { scores: scoring.scores(), ndcg: options.ndcg };
    if model.coding.task.is_ranking() {
        return Ok(Evaluation { figures, details: None });
    }
    let labels = model.label_names.iter().zip(&scoring.integer.labels);
    let mut per_label = Vec::from_iter(labels.map(|(label, counts)| LabelResult {
        label: label.clone(),
        hits: counts.hits,
        misses: counts.misses,
        false_alarms: counts.false_alarms,
        f1: counts.f1(),
    }));
    per_label.sort_by(|a, b| a.f1.unwrap_or(f64::MAX).total_cmp(&b.f1.unwrap_or(f64::MAX)));
    let mut per_category =
        Vec::from_iter(scoring.integer.categories.iter().map(|(&category, share)| {
            CategoryResult {
                labels: model.names(category),
                inputs: share.inputs,
                right: share.right,
                accuracy: share.accuracy(),
            }
        }));
    per_category.sort_by(|a, b| a.accuracy.total_cmp(&b.accuracy).then(b.inputs.cmp(&a.inputs)));
    let details = Details {
        calibration_error: calibrate::error(&scoring.margins, model.calibration),
        per_label,
        unfamiliar: model
            .input
            .detects_unfamiliar()
            .then(|| scoring.unfamiliar as f64 / part.len() as f64),
        stream: measure_stream(model, data)?,
        per_category,
    };
    Ok(Evaluation { figures, details: Some(details) })
}

fn measure_stream(model: &Model, data: &Data) -> Result<Option<StreamResult>> {
    let Some(streamed) = data.file().map(|file| events::stream(model, file)).transpose()?.flatten()
    else {
        return Ok(None);
    };
    let rate = model.columns.recorded.and_then(|recorded| recorded.hertz());
    let hours = rate.map(|rate| streamed.samples as f64 / rate / 3600.0);
    let compute_rates = |counts: Events| EventRates {
        counts,
        missed_per_hour: hours.map(|hours| counts.missed as f64 / hours),
        false_alarms_per_hour: hours.map(|hours| counts.false_alarms as f64 / hours),
    };
    let total = streamed.labels.iter().fold(Events::default(), |sum, counts| Events {
        events: sum.events + counts.events,
        missed: sum.missed + counts.missed,
        false_alarms: sum.false_alarms + counts.false_alarms,
    });
    let rates = streamed.labels.into_iter().map(compute_rates);
    let mut per_label = Vec::from_iter(model.label_names.iter().cloned().zip(rates));
    per_label.sort_by_key(|(_, rates)| Reverse(rates.counts.missed + rates.counts.false_alarms));
    Ok(Some(StreamResult {
        total: compute_rates(total),
        hours,
        per_label,
        recording_count: streamed.recordings,
        sample_count: streamed.samples,
    }))
}
