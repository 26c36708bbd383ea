//! `sharpbit predict`

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use anyhow::Result;
use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::json;
use sharpbit::audit::bounds::float;
use sharpbit::audit::design_options::share;
use sharpbit::output::escape_line;
use sharpbit_data::{Data, Dataset, Subset, Substitution};
use sharpbit_model::Model;
use sharpbit_runtime::reference::SCORE_UNIT;
use sharpbit_trainer::evaluation;

use super::{Outcome, SCENE_COUNT, Trial};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trial: Trial,
    /// How many inputs to answer [default: all rows, or 10,000 scenes]
    #[arg(long)]
    count: Option<NonZeroUsize>,
    /// Answer ? for "unsure" where the confidence is below this
    #[arg(long, value_parser = share, value_name = "CONFIDENCE")]
    unsure_below: Option<Decimal>,
    /// Add the integer scores, as the device gives them. An imported model's are its own outputs
    #[arg(long)]
    scores: bool,
}

/// What is written of one input.
struct Prediction {
    /// `None` where the model is unsure.
    labels: Option<Vec<usize>>,
    confidence: f32,
    unfamiliar: bool,
    scores: Vec<i32>,
}

/// The JSON output, with a place for each input in each list.
#[derive(Default, Serialize)]
struct Lists<'a> {
    labels: Vec<Option<Vec<&'a str>>>,
    confidence: Vec<f64>,
    rows: Vec<usize>,
    ids: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    starts: Vec<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfamiliar: Vec<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scores: Vec<Vec<i32>>,
}

pub fn run(args: Args, as_json: bool) -> Result<Outcome> {
    let (model, data) = args.trial.open(false)?;
    let part = data.part(args.count.map(usize::from), SCENE_COUNT, args.trial.seed);
    if model.coding.task.is_ranking() {
        return rank(&model, &data, &part);
    }
    let least = args.unsure_below.map_or(0.0, float) as f32;
    let with_scores = args.scores || model.label_names.is_empty();
    let answers = evaluation::answers(&model, &part, |answer| Prediction {
        labels: answer.if_sure(least).map(|labels| match model.coding.k {
            k @ 1.. => answer.ranked(&mut vec![0; k]).iter().map(|&class| class.into()).collect(),
            _ => labels.iter().collect(),
        }),
        confidence: answer.confidence(),
        unfamiliar: answer.unfamiliar,
        scores: if with_scores { answer.scores.to_vec() } else { Vec::new() },
    });
    let answers = answers.enumerate().map(|(index, prediction)| {
        match data.file().and_then(|file| file.get_substitution(index)) {
            Some(Substitution::Whole) => (
                index,
                Prediction { labels: None, confidence: 0.0, unfamiliar: true, ..prediction },
            ),
            Some(Substitution::Partial) => (index, Prediction { unfamiliar: true, ..prediction }),
            None => (index, prediction),
        }
    });
    let names = |labels: Vec<usize>| {
        Vec::from_iter(labels.into_iter().map(|label| &model.label_names[label][..]))
    };
    let row = |index: usize| data.file().map_or(index, |file| file.row(index));
    let get_id = |index: usize| data.file()?.get_id(index);
    let (is_heard, detects_unfamiliar) =
        (model.columns.recorded.is_some(), model.input.detects_unfamiliar());
    // The sample of its recording at which a window starts.
    let start = |index: usize| {
        let in_file = |file: &Dataset| {
            Some(i64::from(file.starts[index]) - file.clip(index)?.recording.start as i64)
        };
        data.file().and_then(in_file).unwrap_or(0)
    };

    if as_json {
        let mut lists = Lists::default();
        for (index, prediction) in answers {
            lists.labels.push(prediction.labels.map(names));
            lists.confidence.push(prediction.confidence.into());
            lists.rows.push(row(index));
            lists.ids.extend(get_id(index));
            lists.starts.extend(is_heard.then(|| start(index)));
            lists.unfamiliar.extend(detects_unfamiliar.then_some(prediction.unfamiliar));
            lists.scores.extend(with_scores.then_some(prediction.scores));
        }
        return Outcome::new(String::new(), lists);
    }
    let mut csv = csv::Writer::from_writer(Vec::new());
    let more = [is_heard.then_some("start"), detects_unfamiliar.then_some("unfamiliar")]
        .into_iter()
        .flatten();
    let header = ["row", "labels", "confidence"]
        .into_iter()
        .chain(data.file().and_then(|file| file.ids.first()).map(|_| "id"))
        .chain(more);
    let numbered =
        (0..model.coding.outputs()).filter(|_| with_scores).map(|at| format!("score_{at}"));
    csv.write_record(header.map(str::to_owned).chain(numbered))?;
    for (index, prediction) in answers {
        let cells = [
            row(index).to_string(),
            prediction.labels.map_or("?".to_owned(), |labels| format_labels(&names(labels))),
            format!("{:.4}", prediction.confidence),
        ];
        let id = get_id(index).map(|id| as_text(&escape_line(id)));
        let extras = [
            is_heard.then(|| start(index)),
            detects_unfamiliar.then_some(prediction.unfamiliar.into()),
        ];
        let numbers =
            extras.into_iter().flatten().chain(prediction.scores.into_iter().map(i64::from));
        csv.write_record(
            cells.into_iter().chain(id).chain(numbers.map(|number| number.to_string())),
        )?;
    }
    Outcome::new(String::from_utf8(csv.into_inner()?)?, ())
}

/// Each row's score, and its place from 1 in its query. Without queries, the file is one list.
fn rank(model: &Model, data: &Data, part: &Subset) -> Result<Outcome> {
    let scores: Vec<i32> = evaluation::scores(model, part).map(|scores| scores[0]).collect();
    let (mut order, mut ranks, mut csv) =
        (Vec::from_iter(0..scores.len()), vec![0; scores.len()], "row,score,rank\n".to_owned());
    order.sort_by_key(|&at| (part.group(at), Reverse(scores[at])));
    for list in order.chunk_by(|&a, &b| part.group(a) == part.group(b)) {
        list.iter().zip(1..).for_each(|(&at, rank)| ranks[at] = rank);
    }
    let logits: Vec<f64> =
        scores.iter().map(|&score| f64::from(score) / f64::from(SCORE_UNIT)).collect();
    let rows = data
        .file()
        .map_or_default(|file| Vec::from_iter((0..part.len()).map(|index| file.row(index))));
    csv.extend(
        rows.iter()
            .zip(&logits)
            .zip(&ranks)
            .map(|((row, logit), rank)| format!("{row},{logit:.4},{rank}\n")),
    );
    Outcome::new(csv, json!({ "rows": rows, "scores": logits, "ranks": ranks }))
}

/// Joins `names` with `;`. A backslash precedes each character of a name that would have another meaning.
fn format_labels(names: &[&str]) -> String {
    let escape_name = |name: &&str| {
        let escaped = escape_line(&name.replace('\\', r"\\").replace(';', r"\;"));
        if *name == "?" || name.starts_with('\'') { format!(r"\{escaped}") } else { escaped }
    };
    as_text(&Vec::from_iter(names.iter().map(escape_name)).join(";"))
}

/// Keeps a spreadsheet from running a cell as a formula.
fn as_text(cell: &str) -> String {
    format!("{}{cell}", if cell.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
}
