//! How a table's columns become a model's input. The model remembers it, so later files are read by name.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns {
    /// The readings of one input, in order, or of one step of a log. Empty if the data had no names.
    pub features: Vec<Feature>,
    /// The column that lists label names, if labels have no column each.
    pub list: Option<String>,
    pub group: Option<String>,
    /// A column that names each row.
    pub id: Option<String>,
    /// For a continuous log: the steps in a window, and those from one window to the next.
    pub window: Option<[usize; 2]>,
    /// Where the windows are cut from recordings.
    pub recorded: Option<Recorded>,
    /// Each training input had exactly one label, from a column or a directory that names its class.
    pub has_classes: bool,
    pub conversion: Conversion,
}

/// How the training files became readings, so that later files go the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversion {
    /// The sample rate of a continuous log.
    pub log_millihertz: Option<u64>,
    /// The rate that the logs' clocks showed, which a stated rate may have overruled.
    pub clock_millihertz: Option<u64>,
    /// In hertz, the lowest rate of the WAV files before they were resampled.
    pub min_wav_rate: Option<u32>,
    pub channel: Option<Channel>,
    /// The bits of the `f64` that WAV samples are multiplied by.
    pub gain_bits: Option<u64>,
    /// The grey level behind transparent pixels. Without one, transparency is ignored.
    pub background: Option<u8>,
}

/// Which of a WAV file's channels make the one that a model of sound takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Channel {
    Mix,
    /// From 0.
    Index(usize),
}

impl Columns {
    /// Whether the device computes features from the samples.
    pub fn has_signal(&self) -> bool {
        self.recorded.is_some_and(|recorded| recorded.features != Features::Raw)
    }

    /// In hertz, for recordings and continuous logs.
    pub fn get_sample_rate(&self) -> Option<f64> {
        let millihertz =
            self.recorded.map_or(self.conversion.log_millihertz, |recorded| recorded.millihertz);
        millihertz.map(|rate| rate as f64 / 1e3)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recorded {
    /// Samples in a thousand seconds, where that is known.
    pub millihertz: Option<u64>,
    pub features: Features,
    /// For mixtures: the most clips in one, and a hash of the manifest that they were from.
    pub mixed: Option<(usize, u64)>,
}

/// What the device makes of each frame of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Features {
    /// For sound, in one channel.
    LogMel,
    /// For vibration: even bands, the RMS and the mean of each channel.
    Bands,
    /// For gestures and other short clips: the network takes the samples.
    Raw,
}

impl Recorded {
    pub fn hertz(&self) -> Option<f64> {
        self.millihertz.map(|rate| rate as f64 / 1e3)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feature {
    pub column: String,
    /// The reading is 1 where the column has this value, and 0 elsewhere. Without, it is the number there.
    pub level: Option<String>,
}

impl std::fmt::Display for Feature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.column)?;
        self.level.iter().try_for_each(|level| write!(f, " = {level}"))
    }
}
