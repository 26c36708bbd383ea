//! A table of some classifier's results: each row's true and predicted labels, and perhaps its group.
//!
//! [`roles`] reads the header → [`cells`] turns the label columns into categories.

mod cells;
mod roles;

use std::path::Path;

use roles::Roles;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Context, Result, bail, error};
use sharpbit_runtime::{LabelSet, MAX_LABELS, ReadingType};
use zerocopy::IntoBytes;

use super::formats::Format;
use super::formats::delimited::{HeaderNames, read_verbatim};
use super::frame::Frame;
use super::request::{
    LabelKind, Request, {self},
};
use super::schema::{Usage, infer_schema};
use crate::Dataset;
use crate::summary::{ExclusionReason, Role};

/// What the user says of the file. Columns that are not named are found by their headings.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `labels` names the true columns.
    pub reading: request::Options,
    pub predicted: Vec<String>,
}

pub struct Results {
    /// The truths and groups. The inputs are not known, so each row's number stands for its input.
    pub file: Dataset,
    /// By row. `None` where the classifier gave no answer.
    pub answers: Vec<Option<LabelSet>>,
    pub one_class: bool,
}

pub fn read(path: &Path, options: &Options) -> Result<Results> {
    let request = Request { options: &options.reading, expected: None };
    if !matches!(Format::detect(path, request.options)?, Format::Delimited | Format::Libsvm) {
        bail!(File(path), "it is not a table of text. Save the results as CSV");
    }
    let true_names = request.get_named_labels()?;
    let read_frame = |headings: &[String]| -> Result<(Roles, Frame)> {
        let frame = read_verbatim(path, request.options, &HeaderNames::new(&[], headings, &[]))?;
        Ok((Roles::new(&frame, &true_names, options)?, frame))
    };
    // A class may be named like a heading, and its row be taken for the header.
    let (Roles { pairs, stems }, mut frame) = read_frame(&roles::headings(&true_names, options))
        .or_else(|error| read_frame(&[]).or(Err(error)))?;
    if let Some(error) = frame.log_defect.take() {
        return Err(error);
    } else if pairs.len() > MAX_LABELS {
        bail!(
            File(path),
            [Labels, Predicted],
            "it has {} labels, and the limit is {MAX_LABELS}. Name fewer",
            pairs.len()
        );
    }
    let one_class = request.options.label_kind.map(|kind| kind == LabelKind::Classes);
    let cells::Labelled { names, sets: [true_label_sets, answers], one_class } =
        cells::parse_pairs(&mut frame, &pairs, stems, one_class)?;
    let get_true_labels =
        |frame: &Frame, row: usize| true_label_sets[frame.rows[row].number as usize];
    frame.exclude_rows(ExclusionReason::EmptyRow, |frame, row| {
        frame.rows[row].is_empty && get_true_labels(frame, row).is_none()
    });
    frame.exclude_rows(ExclusionReason::UnknownLabel, |frame, row| {
        get_true_labels(frame, row).is_none()
    });
    (!frame.rows.is_empty()).ok_or_else(|| {
        error!(File(path), "it has no row with a true label. Fill in that column")
    })?;
    frame.rows.iter_mut().for_each(|row| row.is_empty = false);

    let claims = pairs.iter().flat_map(|&[true_labels, predicted]| {
        [
            (true_labels, Role::Label, "it has the true labels"),
            (predicted, Role::Label, "it has the predicted labels"),
        ]
    });
    let schema = infer_schema(&mut frame, request, Usage::Annotations, &Vec::from_iter(claims))?;
    let numbers = Vec::from_iter(0..true_label_sets.len() as u32);
    let mut file = Dataset::new(
        Layout { reading: ReadingType::I32, ..Layout::BYTE },
        numbers.as_bytes().to_vec(),
    );
    (file.label_names, file.starts) = (names, frame.rows.iter().map(|row| row.number).collect());
    file.add_true_labels((0..frame.rows.len()).filter_map(|row| get_true_labels(&frame, row)));
    schema.describe_inputs(&mut frame, 0..file.len(), &mut file);
    super::check_options_used(&file, request.options).in_file(path)?;
    Ok(Results { file, answers, one_class })
}
