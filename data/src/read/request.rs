//! What the user and the model say of the data that is to be read.

use std::path::Path;

use sharpbit_model::columns::{Channel, Columns, Conversion, Features};
pub use sharpbit_model::labels::LabelKind;
use sharpbit_model::layout::Layout;
use sharpbit_model::{Model, Result, error};

use super::schema::labels;

/// What the user says of the data.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Column names with commas, or the file that has the labels or their names.
    pub labels: Option<String>,
    /// Inferred from the labels, where absent.
    pub label_kind: Option<LabelKind>,
    pub group: Option<String>,
    /// A column whose values limit a claim's scope, so that it is not the group.
    pub within: Option<String>,
    /// Columns that are no features.
    pub ignore: Vec<String>,
    /// Columns that are features, whatever they look like.
    pub keep: Vec<String>,
    /// The published splits or folds to read. All, if it is empty.
    pub splits: Vec<String>,
    /// The column that names each row's recording or image.
    pub file_column: Option<String>,
    /// UTF-8, where absent.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub window: Option<Span>,
    /// Half a window, where absent.
    pub hop: Option<Span>,
    /// In hertz: that of logs, or the one that WAV files are resampled to.
    pub rate: Option<f64>,
    pub features: Option<Features>,
    pub channel: Option<Channel>,
    /// The factor on the samples of WAV files.
    pub gain: Option<f64>,
    /// The most clips in a mixture.
    pub mix: Option<usize>,
    /// The height and width that images are resized to.
    pub size: Option<[usize; 2]>,
    /// The most bytes that an image should have, where its size is not given.
    pub image_bytes: Option<usize>,
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Span {
    /// Rows of a log, or samples.
    Steps(usize),
    Seconds(f64),
}

impl Span {
    pub(super) fn count_steps(self, rate: Option<f64>) -> Result<usize> {
        match (self, rate) {
            (Self::Steps(steps), _) => Ok(steps),
            (Self::Seconds(seconds), Some(rate)) => Ok(((seconds * rate).round() as usize).max(1)),
            _ => Err(error!(
                Options,
                [Rate, Window, Hop],
                "a time in seconds needs the data's rate. State the rate, or give the window and the hop in rows"
            )),
        }
    }
}

/// What a model requires of the data.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    pub layout: Layout,
    pub label_names: &'a [String],
    pub columns: &'a Columns,
    /// Without this, labels are not read, and no row is excluded for them.
    pub labelled: bool,
    /// It was trained elsewhere, so nothing is known of its data but the size of an input.
    pub imported: bool,
    /// The model clips floats to it.
    pub input_range: Option<[f32; 2]>,
}

/// Without `expected`, the data is for training.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub options: &'a Options,
    pub expected: Option<Expected<'a>>,
}

impl<'a> Request<'a> {
    pub fn needs_labels(self) -> bool {
        self.expected.is_none_or(|model| model.labelled)
    }

    pub fn get_label_kind(self) -> Option<LabelKind> {
        let of_model = |model: Expected| match model.columns.has_classes {
            true => LabelKind::Classes,
            false => LabelKind::Labels,
        };
        self.options.label_kind.or(self.expected.map(of_model))
    }

    /// Returns the conversions that the model's training data went through.
    pub fn get_conversion(self) -> Conversion {
        self.expected.map_or_default(|model| model.columns.conversion)
    }

    /// Returns `labels` if it names a file of labels.
    pub fn get_label_file(self) -> Option<&'a Path> {
        let labels = self.options.labels.as_deref().filter(|name| !is_xml(name))?;
        Some(Path::new(labels)).filter(|path| path.is_file())
    }

    /// Returns the label columns that the user names.
    pub fn get_named_labels(self) -> Result<Vec<String>> {
        match self.options.labels.as_deref() {
            Some(name) if is_xml(name) => labels::read_xml_names(Path::new(name)),
            Some(names) if self.get_label_file().is_none() => {
                let mut reader = csv::ReaderBuilder::new()
                    .has_headers(false)
                    .trim(csv::Trim::All)
                    .from_reader(names.as_bytes());
                let record = reader.records().flatten().next().unwrap_or_default();
                Ok(record.iter().filter(|name| !name.is_empty()).map(str::to_owned).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Returns the label columns that the user names, or else those of the model.
    pub fn get_label_columns(self) -> Result<Vec<String>> {
        let named = self.get_named_labels()?;
        Ok(match self.expected.filter(|_| named.is_empty()) {
            Some(model) if let Some(list) = &model.columns.list => vec![list.clone()],
            Some(model) => model.label_names.to_vec(),
            None => named,
        })
    }

    /// Returns the window's length and hop in steps. The model's take precedence.
    pub fn get_window(self, default_len: usize, rate: Option<f64>) -> Result<[usize; 2]> {
        if let Some(window) = self.expected.and_then(|model| model.columns.window) {
            return Ok(window);
        }
        let len = self.options.window.map_or(Ok(default_len), |len| len.count_steps(rate))?;
        Ok([len, self.options.hop.map_or(Ok(len.div_ceil(2)), |hop| hop.count_steps(rate))?])
    }
}

fn is_xml(name: &str) -> bool {
    name.to_lowercase().ends_with(".xml")
}

impl<'a> Expected<'a> {
    /// Returns what data must be like for `model`.
    pub fn for_model(model: &'a Model, labelled: bool) -> Self {
        Self {
            layout: model.input.layout,
            label_names: &model.label_names,
            columns: &model.columns,
            labelled,
            imported: model.training.is_none(),
            input_range: model.input.get_real_range(),
        }
    }
}
