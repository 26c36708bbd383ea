//! Recordings as tables, with a row for each sample and a column for each channel.

use std::ops::Range;

use sharpbit_model::columns::{Features, Recorded};
use sharpbit_model::{Result, bail, error, hints};
use sharpbit_runtime::ReadingType;

use super::{Files, Samples, create_sample_layout};
use crate::clips::push_sample;
use crate::read::formats::read_frame;
use crate::read::frame::Frame;
use crate::read::request::{Options, Request};
use crate::read::schema::clock::Clock;
use crate::read::schema::sample_rate::{resolve_sample_rate, to_millihertz};
use crate::read::schema::{Usage, infer_schema};
use crate::{Dataset, Grouping};

/// Blank lines separate captures only if those are usually this long. Otherwise they are spacing.
const MIN_CAPTURE_LEN: usize = 8;

pub fn read_files(files: &Files, request: Request, set: &mut Dataset) -> Result<Samples> {
    // These options are for the manifest.
    let options =
        &Options { labels: None, group: None, splits: Vec::new(), ..request.options.clone() };
    let request = Request { options, ..request };
    let frames = files.map_parallel(|_, entry| {
        let frame = read_frame(&entry.path, &[], request)?;
        let channels = request.expected.map_or_default(|model| {
            Vec::from_iter(model.columns.features.iter().map(|feature| feature.column.clone()))
        });
        frame.find_columns(&channels, "a channel")?;
        frame
            .rows
            .iter()
            .any(|row| !row.is_empty)
            .ok_or_else(|| error!(File(&entry.path), "it has no samples. Remove it"))?;
        Ok(frame)
    })?;
    let mut frame = Frame::concatenate(frames.into_iter().map(Ok))?;
    let schema = infer_schema(&mut frame, request, Usage::Samples, &[])?;
    schema.check_features(&frame)?;
    let clock = Clock::new(&frame, &schema.clocks);
    let rates = resolve_sample_rate(&mut frame, clock.as_ref(), request)?;

    let model = request
        .expected
        .and_then(|model| Some((model.layout.reading, model.columns.recorded?.features)));
    let is_whole = |number: f64| f64::from(number as i16) == number;
    let mut are_whole = true;
    for &(column, _) in &schema.features {
        for (row, number) in
            frame.columns[column].iter_values().map(|value| value.to_number()).enumerate()
        {
            are_whole &= is_whole(number);
            let create_error = |problem: &str| {
                let text = frame.columns[column].get_text(row);
                frame.create_cell_error(row, column, format!("{text:?} {problem}"))
            };
            let error = match model {
                _ if number.is_nan() => {
                    create_error("is not a reading. Fill it in, or leave the column out")
                        .with_hints(hints![Ignore])
                }
                Some((ReadingType::I16, _)) if !are_whole => create_error(
                    "is no i16, and the model takes i16 readings. Pass them raw, as in training",
                ),
                _ => continue,
            };
            return Err(files
                .manifest
                .add_location(files.first_entries[frame.rows[row].file_index as usize], error));
        }
    }
    let reading =
        model.map_or(if are_whole { ReadingType::I16 } else { ReadingType::F32 }, |model| model.0);
    let features = model.map(|model| model.1).or(options.features).unwrap_or(Features::Bands);
    let layout = create_sample_layout(reading, schema.features.len())?;
    if features == Features::LogMel
        && (rates.device.is_none() || layout.shape.channels > 1 || reading != ReadingType::I16)
    {
        bail!(
            Options,
            [Features = "bands"],
            "log-mel needs one channel of 16-bit samples at a known rate. Use WAV files, or other features"
        );
    }

    let has_times = files.entries.iter().any(|entry| entry.times != [None; 2]);
    let (mut raw_files, mut has_captures, mut gap_count) = (Vec::new(), false, 0);
    for rows in frame.iter_file_rows() {
        let is_gap = |row: usize| {
            row > rows.start && clock.as_ref().is_some_and(|clock| clock.has_gap_before(row))
        };
        if let Some(row) = rows.clone().find(|&row| has_times && is_gap(row)) {
            return Err(frame.create_row_error(row, "the clock jumps here, so the manifest's times cannot be placed. Split the file at this line"));
        }
        // A clock that runs on across a blank line shows that nothing is missing there.
        let captures =
            find_captures(&frame, rows.clone()).filter(|_| !has_times && clock.is_none());
        let is_captured = captures.is_some();
        let segments = captures.unwrap_or_else(|| split_rows(rows.clone(), is_gap));
        gap_count += if is_captured { 0 } else { segments.len() - 1 };
        has_captures |= is_captured;
        raw_files.push(Vec::from_iter(segments.into_iter().map(|rows| {
            let mut raw = Vec::with_capacity(rows.len() * layout.bytes());
            for row in rows {
                schema.features.iter().for_each(|source| {
                    push_sample(
                        &mut raw,
                        reading,
                        frame.columns[source.0].get_value(row).to_number() as f32,
                    )
                });
            }
            raw
        })));
    }
    if has_captures {
        frame.summary.add_note("Blank lines separate the clips of a file.");
    }
    if gap_count > 0 {
        frame.summary.add_note(format!(
            "The clock jumps {gap_count} times. A new clip starts at each jump."
        ));
    }
    if let Some(group) = schema.group.as_ref().filter(|_| set.groups.is_empty()) {
        let by_file = Vec::from_iter(frame.iter_file_rows().map(|rows| group.hashes[rows.start]));
        set.groups = files.entries.iter().map(|entry| by_file[entry.file_index]).collect();
        (set.grouping, set.columns.group) =
            (Grouping::Groups, Some(frame.columns[group.column].name.clone()));
    }
    set.columns.features = schema.list_features(&frame);
    set.columns.conversion.clock_millihertz = rates.clock.map(to_millihertz);
    set.summary.merge(frame.summary);
    let recorded = Recorded { millihertz: rates.device.map(to_millihertz), features, mixed: None };
    Ok(Samples { layout, recorded, files: raw_files, has_captures })
}

fn split_rows(rows: Range<usize>, is_start: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let ends = (rows.start + 1..=rows.end).filter(|&row| row == rows.end || is_start(row));
    ends.scan(rows.start, |start, end| Some(std::mem::replace(start, end)..end)).collect()
}

/// Returns the captures that blank lines divide the rows into, if there are three or more, or two of one length.
fn find_captures(frame: &Frame, rows: Range<usize>) -> Option<Vec<Range<usize>>> {
    let mut captures = split_rows(rows, |row| frame.rows[row].follows_blank);
    let mut lens = Vec::from_iter(captures.iter().map(Range::len));
    lens.sort_unstable();
    let usual_len = lens[(lens.len() - 1) / 2];
    // A stray blank line cuts a capture in two.
    captures.dedup_by(|next, previous| {
        let is_one = previous.len() + next.len() == usual_len;
        previous.end = if is_one { next.end } else { previous.end };
        is_one
    });
    ((lens.len() > 2 || matches!(lens[..], [a, b] if a == b)) && usual_len >= MIN_CAPTURE_LEN)
        .then_some(captures)
}
