//! Edge Impulse's exports: a sample in JSON or CBOR, and the `info.labels` file that lists the samples.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use sharpbit_model::{Context, Result, bail, error};

use crate::read::frame::Frame;
use crate::read::limits::MAX_DOCUMENT_BYTES;
use crate::read::source::{create_damage_error, open_bytes};

pub const MANIFEST_NAME: &str = "info.labels";

#[derive(Deserialize)]
struct Sample {
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    interval_ms: f64,
    sensors: Vec<Sensor>,
    values: Vec<Readings>,
}

#[derive(Deserialize)]
struct Sensor {
    name: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Readings {
    Several(Vec<f64>),
    One(f64),
}

#[derive(Deserialize)]
struct Manifest {
    files: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    #[serde(default)]
    category: String,
    label: Label,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Label {
    #[serde(rename = "label")]
    Single { label: String },
    #[serde(rename = "multi-label")]
    Segments { labels: Vec<Segment> },
    #[serde(other)]
    Unlabelled,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Segment {
    start_index: u64,
    /// Inclusive.
    end_index: u64,
    label: String,
}

fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_bytes(path)?
        .take(MAX_DOCUMENT_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| create_damage_error(path, error))?;
    let problem = || format!("it is over the limit of {MAX_DOCUMENT_BYTES} bytes. Split it");
    ((bytes.len() as u64) < MAX_DOCUMENT_BYTES).ok_or_else(problem).in_file(path)?;
    Ok(bytes.trim_prefix("\u{feff}".as_bytes()).to_vec())
}

pub fn read_sample(path: &Path) -> Result<Frame> {
    let bytes = read_document(path)?;
    let sample = match bytes.first().is_some_and(u8::is_ascii) {
        true => serde_json::from_slice(&bytes).map_err(|error| error.to_string()),
        false => ciborium::from_reader(&bytes[..]).map_err(|error| error.to_string()),
    };
    let Sample { payload } = sample.map_err(|error| {
        error!(
            File(path),
            "it is JSON or CBOR, and not an Edge Impulse sample ({error}). Save a table as CSV"
        )
    })?;
    let names = Vec::from_iter(payload.sensors.into_iter().map(|sensor| sensor.name));
    let mut frame = Frame::with_verbatim(path, &names, |_| false)?;
    frame.declared_rates[0] =
        Some(1e3 / payload.interval_ms).filter(|rate| rate.is_normal() && *rate > 0.0);
    for (index, readings) in payload.values.iter().enumerate() {
        let readings = match readings {
            Readings::Several(readings) => readings,
            Readings::One(reading) => std::slice::from_ref(reading),
        };
        if readings.len() != names.len() {
            bail!(
                File(path),
                "values[{index}] has {} readings for {} sensors. Export it again",
                readings.len(),
                names.len()
            );
        }
        frame
            .columns
            .iter_mut()
            .zip(readings)
            .for_each(|(column, &reading)| column.push_number(reading));
        frame.end_row(0, false)?;
    }
    Ok(frame)
}

pub fn read_manifest(path: &Path) -> Result<Frame> {
    let Manifest { files } = serde_json::from_slice(&read_document(path)?)
        .map_err(|error| create_damage_error(path, error))?;
    let names = ["file", "split", "label", "start sample", "end sample"].map(str::to_owned);
    let has_segments = files.iter().any(|entry| matches!(entry.label, Label::Segments { .. }));
    let mut frame =
        Frame::with_verbatim(path, &names[..if has_segments { 5 } else { 3 }], |_| true)?;
    // Its test split has samples from live classification, labelled "testing" or "unknown".
    (frame.declarations.has_literal_labels, frame.declarations.allows_new_labels) = (true, true);
    for Entry { path, category, label } in &files {
        match label {
            Label::Single { label } => frame.push_row(0, &[path, category, label, "", ""])?,
            Label::Unlabelled => frame.push_row(0, &[path, category, "", "", ""])?,
            Label::Segments { labels } => {
                labels.iter().try_for_each(|Segment { start_index, end_index, label }| {
                    frame.push_row(
                        0,
                        &[
                            path,
                            category,
                            label,
                            &start_index.to_string(),
                            &end_index.saturating_add(1).to_string(),
                        ],
                    )
                })?
            }
        }
    }
    Ok(frame)
}
