//! Every answer as a line of JSON, written as it arrives, so that an interrupted audit can go on.
//!
//! A log is never replayed once it is finished, or for other firmware.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sharpbit_model::atomic::OutputKind;
use sharpbit_model::{Context, Error, Result, bail, error};
use sharpbit_runtime::LabelSet;
use xxhash_rust::xxh3::xxh3_64;

use super::schedule::InputId;

pub const LOG_FILE: OutputKind = OutputKind {
    description: "an audit's log",
    matches: |bytes| bytes.starts_with(br#"{"sharpbit-audit":"#),
};

/// What a device made of one input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InferenceRecord {
    /// The indices of those that are true. `None` if the device kept failing on the input.
    pub labels: Option<Vec<usize>>,
    /// Only a sharpbit model on a device has a confidence.
    pub log_odds: Option<i32>,
    pub ticks: u32,
    /// The host has the same scores.
    pub agrees: bool,
}

impl InferenceRecord {
    pub(super) fn untimed(labels: Option<LabelSet>) -> Self {
        let labels = labels.map(|labels| labels.iter().collect());
        Self { labels, log_odds: None, ticks: 0, agrees: true }
    }

    pub(super) fn category(&self) -> Option<LabelSet> {
        self.labels.as_ref().map(|labels| labels.iter().copied().collect())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    /// A hash of the model, the design, the inputs and the kind of device.
    SharpbitAudit(String),
    /// A hash of all that is known of the firmware.
    Firmware(String),
    Answer(InputId, InferenceRecord),
    /// The device restarted on this input, or refused it.
    Stalled(InputId),
    Finished(bool),
}

/// The default one keeps nothing.
#[derive(Default)]
pub struct Log {
    file: Option<(File, PathBuf)>,
    /// The audit's and the firmware's.
    digests: [String; 2],
    /// From earlier runs.
    answers: BTreeMap<InputId, InferenceRecord>,
    stalls: HashMap<InputId, usize>,
}

pub fn digest(of: &impl Debug) -> String {
    format!("{:016x}", xxh3_64(format!("{of:?}").as_bytes()))
}

impl Log {
    /// Starts a log of the audit and the firmware with these [`digest`]s, or goes on with their unfinished one.
    pub fn open(path: &Path, audit: &str, firmware: &str) -> Result<Self> {
        let create_error = |error| {
            error!(
                File(path),
                [Log],
                "cannot keep the audit's log there: {error}. Name another file"
            )
        };
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(create_error)?;
        if !file.metadata()?.is_file() || file.try_lock().is_err() {
            bail!(
                File(path),
                [Log],
                "it is not an ordinary file, or another audit is using it. Name another"
            );
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(create_error)?;
        // A line that was cut off is dropped with all that follows, and those inputs are asked for again.
        let parse = |line: &[u8]| {
            Some((serde_json::from_slice(line.strip_suffix(b"\n")?).ok()?, line.len()))
        };
        let (mut lines, lens): (Vec<Line>, Vec<usize>) =
            bytes.split_inclusive(|&byte| byte == b'\n').map_while(parse).unzip();
        match (lines.first(), lines.last()) {
            (Some(Line::SharpbitAudit(_)), Some(Line::Finished(_))) => lines.clear(),
            (Some(Line::SharpbitAudit(other)), _) if other == audit => {
                if !matches!(lines.get(1), Some(Line::Firmware(other)) if other == firmware) {
                    lines.clear();
                }
            }
            (Some(Line::SharpbitAudit(_)), _) => bail!(
                File(path),
                [Log],
                "it is the unfinished log of an audit with another model, data, seed or settings. Run that one again, or name another file"
            ),
            _ if bytes.is_empty() => {}
            _ => {
                bail!(File(path), [Log], "it is not an audit's log. Name another file")
            }
        }
        file.set_len(lens[..lines.len()].iter().sum::<usize>() as u64).map_err(create_error)?;
        let mut log = Self {
            file: Some((file, path.to_owned())),
            digests: [audit, firmware].map(str::to_owned),
            answers: BTreeMap::new(),
            stalls: HashMap::new(),
        };
        if lines.is_empty() {
            log.restart()?;
        }
        for line in lines {
            match line {
                Line::Answer(input_id, record) => drop(log.answers.insert(input_id, record)),
                Line::Stalled(input_id) => *log.stalls.entry(input_id).or_default() += 1,
                _ => {}
            }
        }
        Ok(log)
    }

    /// Discards all that earlier runs left.
    pub fn restart(&mut self) -> Result<()> {
        self.answers.clear();
        self.stalls.clear();
        self.file.iter().try_for_each(|(file, _)| file.set_len(0))?;
        let [audit, firmware] = self.digests.clone();
        self.write(Line::SharpbitAudit(audit))?;
        self.write(Line::Firmware(firmware))
    }

    /// Returns at most `count` of the answers of earlier runs, evenly spread.
    pub fn sample_answers(&self, count: usize) -> Vec<(InputId, InferenceRecord)> {
        let total = self.answers.len();
        let is_drawn = |index: usize| (index + 1) * count / total > index * count / total;
        let drawn = self.answers.iter().enumerate().filter(|(index, _)| is_drawn(*index));
        drawn.map(|(_, (input_id, record))| (*input_id, record.clone())).collect()
    }

    fn write(&mut self, line: Line) -> Result<()> {
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let text = serde_json::to_string(&line).map_err(Error::wrap)? + "\n";
        file.write_all(text.as_bytes())
            .with_context(|| format!("{}: cannot write the audit's log", path.display()))
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(_, path)| path.as_path())
    }

    /// How many answers earlier runs left.
    pub fn resumed(&self) -> usize {
        self.answers.len()
    }

    pub fn earlier(&self, input_id: InputId) -> Option<&InferenceRecord> {
        self.answers.get(&input_id)
    }

    pub fn answer(&mut self, input_id: InputId, record: &InferenceRecord) -> Result<()> {
        self.write(Line::Answer(input_id, record.clone()))
    }

    pub fn stalls(&self, input_id: InputId) -> usize {
        self.stalls.get(&input_id).copied().unwrap_or(0)
    }

    pub fn stalled(&mut self, input_id: InputId) -> Result<()> {
        *self.stalls.entry(input_id).or_default() += 1;
        self.write(Line::Stalled(input_id))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(Line::Finished(true))
    }
}

/// A process that is being started shares the file for a moment, and would hold its lock with it.
impl Drop for Log {
    fn drop(&mut self) {
        self.file.iter().for_each(|(file, _)| drop(file.unlock()));
    }
}
