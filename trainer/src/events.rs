//! Streaming long labelled recordings through the runtime, and counting what it misses and invents.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;
use sharpbit_compiler::pack::pack_for_host;
use sharpbit_data::{Clip, Dataset};
use sharpbit_model::{Model, Result};
use sharpbit_runtime::{Kernels, ReadingType, Stream, Update};

/// A recording is long from this many windows on.
const LONG: usize = 3;
const CHUNK_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Events {
    /// Clips with the label.
    pub events: usize,
    /// Those that it was on for in no window that they overlap.
    pub missed: usize,
    /// The times that it turned on, and off again, with no such clip in any of those windows.
    pub false_alarms: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Streamed {
    pub recordings: usize,
    pub samples: usize,
    /// By label.
    pub labels: Vec<Events>,
}

/// `None` unless some of the data's recordings are long.
pub fn stream(model: &Model, set: &Dataset) -> Result<Option<Streamed>> {
    let mut recordings = BTreeMap::<usize, Vec<&Clip>>::new();
    for clip in set.clips.iter().filter(|clip| clip.recording.len() >= LONG * set.span()) {
        recordings.entry(clip.recording.start).or_default().push(clip);
    }
    if recordings.is_empty() || model.input.signal.is_none() {
        return Ok(None);
    }
    let image = pack_for_host(model)?;
    let intervals: Vec<_> = recordings
        .par_iter()
        .map(|(_, clips)| find_active_intervals(image.bytes(), set, &clips[0].recording))
        .collect();
    let mut streamed = Streamed {
        recordings: recordings.len(),
        samples: 0,
        labels: vec![Events::default(); model.label_names.len()],
    };
    for (clips, intervals) in recordings.values().zip(intervals) {
        streamed.samples += clips[0].recording.len();
        for (label, (counts, intervals)) in streamed.labels.iter_mut().zip(intervals).enumerate() {
            let mut is_true = vec![false; intervals.len()];
            for clip in clips.iter().filter(|clip| set.labels_of(clip).contains(label)) {
                let overlapping = intervals
                    .partition_point(|interval| interval.end <= clip.samples.start)
                    ..intervals.partition_point(|interval| interval.start < clip.samples.end);
                counts.events += 1;
                counts.missed += usize::from(overlapping.is_empty());
                overlapping.for_each(|interval| is_true[interval] = true);
            }
            counts.false_alarms += is_true.iter().filter(|&&is_true| !is_true).count();
        }
    }
    Ok(Some(streamed))
}

/// For each label, the samples of each run of windows that it was on for.
fn find_active_intervals(
    image: &[u8],
    set: &Dataset,
    recording: &Range<usize>,
) -> Vec<Vec<Range<usize>>> {
    const PACKED: &str = "the image was just packed from a model of recordings";
    let model = sharpbit_runtime::Model::load(image, &Kernels::ALL).expect(PACKED);
    let mut memory = vec![0; Stream::memory_bytes(&model).expect(PACKED).div_ceil(4)];
    let mut stream = Stream::new(model, &mut memory).expect(PACKED);
    let mut intervals = vec![Vec::<Range<usize>>::new(); set.label_names.len()];
    let mut note = |update: Update| {
        let start = recording.start + update.start as usize;
        update.started.iter().for_each(|label| intervals[label].push(start..start));
        update.active.iter().for_each(|label| {
            intervals[label]
                .last_mut()
                .into_iter()
                .for_each(|interval| interval.end = start + set.span())
        });
    };
    for chunk in set.samples(recording.clone()).chunks(CHUNK_BYTES) {
        let numbers = set.layout.numbers(chunk);
        match set.layout.reading {
            ReadingType::F32 => {
                stream.push(&Vec::from_iter(numbers.map(|number| number as f32)), &mut note)
            }
            _ => stream.push(&Vec::from_iter(numbers.map(|number| number as i16)), &mut note),
        }
        .expect(PACKED);
    }
    intervals
}
