//! The options that say how to read data.

mod describe;
mod task;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
pub(super) use describe::{describe_data, describe_json, print_notes};
use sharpbit::evaluate::{open_test_data, read_labelled_model};
pub(super) use sharpbit::output::{Detail, first_of};
use sharpbit_data::Data;
use sharpbit_data::read::{Encoding, Options, Span};
use sharpbit_model::Model;
use sharpbit_model::columns::{Channel, Features};
pub(super) use task::TaskOptions;

#[derive(Clone, clap::Args)]
pub(super) struct Reading {
    /// Label columns with commas, one column that lists names, a Mulan XML file, a file of labels, or an Audacity label track
    #[arg(long, allow_hyphen_values = true)]
    pub labels: Option<String>,
    /// The column whose value is the same for rows that belong together, such as a run or a machine
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Columns that are no features
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Read only these published splits or folds, as in train or 1,2,3
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    split: Vec<String>,
    /// The column that names each row's recording or image
    #[arg(long, value_name = "COLUMN")]
    files: Option<String>,
    /// The encoding of text files, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The rate that the device samples at. WAV files are resampled to it [default: theirs, up to 16000 for sound]
    #[arg(long, value_name = "HERTZ", value_parser = rate)]
    rate: Option<f64>,
    /// The channel of WAV files to take, from 1, or their mean [default: mix, unless that loses the signal]
    #[arg(long, value_name = "NUMBER|mix", value_parser = parse_channel)]
    channel: Option<Channel>,
    /// Multiply the samples of WAV files by this
    #[arg(long, value_name = "FACTOR", value_parser = parse_gain)]
    gain: Option<f64>,
}

impl Reading {
    pub fn options(&self) -> Options {
        Options {
            labels: self.labels.clone(),
            group: self.group.clone(),
            ignore: self.ignore.clone(),
            splits: self.split.clone(),
            file_column: self.files.clone(),
            encoding: self.encoding,
            rate: self.rate,
            channel: self.channel,
            gain: self.gain,
            ..Options::default()
        }
    }
}

/// Training data, and how it becomes inputs.
#[derive(clap::Args)]
pub(super) struct TrainingData {
    /// Tables, logs or arrays, a directory or manifest of recordings or images, or a generator such as mix:MANIFEST
    #[arg(required = true, value_name = "DATA")]
    pub names: Vec<String>,
    #[command(flatten)]
    reading: Reading,
    /// Columns that are features, though they look like IDs, groups or times
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// Cut recordings, or a log with a row for each step, into windows of this many samples or seconds, as in 256 or 0.5s
    #[arg(long, value_name = "LENGTH", value_parser = span)]
    window: Option<Span>,
    /// From one window to the next [default: half a window]
    #[arg(long, value_name = "LENGTH", value_parser = span)]
    hop: Option<Span>,
    /// What the device makes of recordings [default: log-mel for WAV, bands for CSV, raw for short clips]
    #[arg(long, value_enum)]
    features: Option<Features>,
    /// The most clips that mix:MANIFEST adds together [default: 2]
    #[arg(long, value_name = "CLIPS")]
    mix: Option<NonZeroUsize>,
    /// Resize images to this [default: at most 64 on the longer side]
    #[arg(long, value_name = "HEIGHTxWIDTH", value_parser = size)]
    size: Option<[usize; 2]>,
}

impl TrainingData {
    pub fn get_options(&self) -> Options {
        let Self { window, hop, features, size, .. } = *self;

        Options {
            keep: self.keep.clone(),
            window,
            hop,
            features,
            mix: self.mix.map(usize::from),
            size,
            ..self.reading.options()
        }
    }
}

/// Parses `256`, `0.5s` or `500ms`.
fn span(text: &str) -> Result<Span, &'static str> {
    let (number, unit) =
        text.strip_suffix("ms").map_or((text.trim_end_matches('s'), 1.0), |number| (number, 1e-3));
    let seconds = || {
        number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|&count| count > 0.0 && count < 1e9)
            .map(|count| Span::Seconds(count * unit))
    };
    text.parse::<NonZeroUsize>()
        .ok()
        .map(|steps| Span::Steps(steps.get()))
        .or_else(seconds)
        .ok_or("give a number of samples, or a time such as 0.5s or 500ms")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.001..=768_000.0).contains(rate))
        .ok_or("give samples a second, up to 768000")
}

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("give a name such as windows-1252, windows-1251, shift_jis or gbk")
}

fn parse_channel(text: &str) -> Result<Channel, &'static str> {
    match text.to_lowercase().as_str() {
        "mix" => Ok(Channel::Mix),
        "left" => Ok(Channel::Index(0)),
        "right" => Ok(Channel::Index(1)),
        number => number
            .parse::<NonZeroUsize>()
            .map(|number| Channel::Index(number.get() - 1))
            .or(Err("give a channel's number from 1, left, right or mix")),
    }
}

fn parse_gain(text: &str) -> Result<f64, &'static str> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let gain = numerator
        .parse::<f64>()
        .ok()
        .zip(denominator.parse::<f64>().ok())
        .map(|(numerator, denominator)| numerator / denominator);
    gain.filter(|gain| gain.is_normal() && *gain > 0.0)
        .ok_or("give a positive factor, such as 100 or 1/32768")
}

/// A model, and the data to try it on.
#[derive(clap::Args)]
pub(super) struct Trial {
    /// A .sbit file
    pub model: PathBuf,
    /// A data file, a folder of images or WAV files, or a generator such as multi-digit:DIR, whose test images are used
    pub data: String,
    #[command(flatten)]
    pub reading: Reading,
    /// The seed of all that is drawn at random
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

impl Trial {
    pub fn open(&self, labelled: bool) -> Result<(Model, Data)> {
        let model =
            if labelled { read_labelled_model(&self.model)? } else { Model::read(&self.model)? };
        let data = open_test_data(&model, &self.data, self.reading.options(), labelled)?;
        print_notes(&data);
        Ok((model, data))
    }
}

/// Parses `64` or `48x64`.
fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
    let side = |side: &str| {
        side.trim()
            .parse::<NonZeroUsize>()
            .map(usize::from)
            .or(Err("give HEIGHTxWIDTH, such as 48x64"))
    };
    Ok([side(height)?, side(width)?])
}
