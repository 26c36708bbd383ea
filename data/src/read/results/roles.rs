//! Which columns of a file of results are true and predicted labels.

use sharpbit_model::{Context, Result, bail, hints};

use super::Options;
use crate::read::frame::Frame;
use crate::read::frame::names::list_some;

const TRUE: [&str; 7] = ["true", "truth", "actual", "expected", "target", "gt", "reference"];
const PREDICTED: [&str; 6] = ["predicted", "pred", "preds", "prediction", "predictions", "answer"];
/// These name no label.
const FILLERS: [&str; 6] = ["y", "label", "labels", "class", "classes", "ground"];
const REMEDY: &str = "Name the true columns and the predicted ones";

/// Places in the header.
pub struct Roles {
    /// A true column, and its predicted one.
    pub pairs: Vec<[usize; 2]>,
    /// The label that each pair is about. It is empty for headings such as `y_true`.
    pub stems: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    True,
    Predicted,
    Unmarked,
}

/// Headings to know the header by.
pub fn headings(true_names: &[String], options: &Options) -> Vec<String> {
    let usual = PREDICTED
        .into_iter()
        .chain(["y_pred", "predicted_label", "predicted_labels", "predicted_class"])
        .map(str::to_owned);
    usual.chain(true_names.iter().chain(&options.predicted).cloned()).collect()
}

/// Splits `leak_pred` or `TrueLeak` into its side and its label.
fn split(heading: &str) -> (Side, String) {
    // What scikit-learn's examples call the truth. Elsewhere, "test" marks nothing.
    if heading.eq_ignore_ascii_case("y_test") {
        return (Side::Unmarked, String::new());
    }
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(heading.chars()).zip(heading.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter);
    }
    let among =
        |word: &str, list: &[&str]| list.iter().any(|other| other.eq_ignore_ascii_case(word));
    let mut words: Vec<&str> =
        spaced.split([' ', '_', '.', ':', '(', ')']).filter(|word| !word.is_empty()).collect();
    let marked = |list: &[&str]| words.iter().position(|word| among(word, list));
    let (side, mark) = match (marked(&PREDICTED), marked(&TRUE)) {
        (Some(index), _) => (Side::Predicted, Some(index)),
        (_, Some(index)) => (Side::True, Some(index)),
        _ => (Side::Unmarked, None),
    };
    words.drain(mark.map_or(0..0, |index| index..index + 1));
    if words.iter().all(|word| among(word, &FILLERS)) {
        words.clear();
    }
    (side, words.join("_"))
}

impl Roles {
    pub fn new(frame: &Frame, true_names: &[String], options: &Options) -> Result<Self> {
        let all = Vec::from_iter(frame.columns.iter().map(|column| column.name.clone()));
        let true_labels = frame.find_columns(true_names, "a true label")?;
        let predicted = frame.find_columns(&options.predicted, "a prediction")?;
        let pairs = match (true_labels.len(), predicted.len()) {
            (0, 0) => by_headings(&all, &frame.find_columns(&options.reading.ignore, "ignoring")?)
                .in_file(&frame.paths[0])?,
            (a, b) if a == b => true_labels.into_iter().zip(predicted).map(Into::into).collect(),
            (a, b) => {
                return Err(frame.create_error(format!(
                    "{a} true columns are named, and {b} predicted ones. Name a predicted column for each true one, in the same order"
                )).with_hints(hints![Labels, Predicted]));
            }
        };
        let used = pairs.as_flattened();
        for (rank, &index) in used.iter().enumerate() {
            if used[..rank].contains(&index)
                || all.iter().filter(|&name| *name == all[index]).count() > 1
            {
                return Err(frame.create_error(format!(
                    "the column {:?} comes twice. Give each true and predicted column a name of its own",
                    all[index]
                )));
            }
        }
        let stems = pairs.iter().map(|&[true_labels, _]| split(&all[true_labels]).1).collect();
        Ok(Self { pairs, stems })
    }
}

fn by_headings(all: &[String], ignored: &[usize]) -> Result<Vec<[usize; 2]>> {
    let headings: Vec<(usize, (Side, String))> = (0..all.len())
        .filter(|index| !ignored.contains(index) && !all[*index].is_empty())
        .map(|index| (index, split(&all[index])))
        .map(|(index, (side, stem))| (index, (side, stem.to_lowercase())))
        .collect();
    let with = |side: Side, stem: &str| -> Vec<usize> {
        let same = headings.iter().filter(|(_, other)| other.0 == side && other.1 == stem);
        same.map(|heading| heading.0).collect()
    };
    let (mut pairs, mut alone, mut whole) = (Vec::new(), Vec::new(), false);
    for (index, (side, stem)) in headings.iter().filter(|(_, (side, _))| *side != Side::Unmarked) {
        let true_labels = Some(with(Side::True, stem)).filter(|marked| !marked.is_empty());
        let true_labels = true_labels.unwrap_or_else(|| with(Side::Unmarked, stem));
        match (&true_labels[..], &with(Side::Predicted, stem)[..]) {
            ([], _) | (_, []) => alone.push(&all[*index]),
            (&[true_labels], &[predicted]) if *side == Side::Predicted => {
                pairs.push([true_labels, predicted]);
                whole |= stem.is_empty();
            }
            ([_], [_]) => {}
            (true_labels, predicted) => {
                let rivals =
                    Vec::from_iter(true_labels.iter().chain(predicted).map(|&index| &all[index]));
                bail!(
                    Data,
                    [Labels, Predicted],
                    "{} pair up in several ways. {REMEDY}",
                    list_some(&rivals)
                );
            }
        }
    }
    match (pairs.len(), whole) {
        (0, _) => bail!(
            Data,
            [Labels, Predicted],
            "it has no columns such as \"true\" and \"predicted\", or \"true_leak\" and \"predicted_leak\", only {}. {REMEDY}",
            list_some(all)
        ),
        (1, true) => Ok(pairs),
        (_, true) => bail!(
            Data,
            [Labels, Predicted],
            "it has both a list of labels and a pair for each. {REMEDY}"
        ),
        // To go on without a label would narrow the claim's scope unseen.
        _ if !alone.is_empty() => bail!(
            Data,
            [Ignore],
            "{} has no partner with the same label's name. Rename it, or leave it out",
            list_some(&alone)
        ),
        _ => Ok(pairs),
    }
}
