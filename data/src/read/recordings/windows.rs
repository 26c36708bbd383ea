//! From a manifest's rows to clips, and from clips to windows.

use std::mem;
use std::ops::Range;

use sharpbit_model::columns::Features;
use sharpbit_model::layout::Layout;
use sharpbit_model::signal::Framing;
use sharpbit_model::{Error, Result, bail, hints, limits};
use sharpbit_runtime::LabelSet;
use sharpbit_runtime::reference::layers::Shape;
use xxhash_rust::xxh3::xxh3_64;

use super::Samples;
use crate::read::limits::check_size;
use crate::read::manifest::{Entry, Manifest};
use crate::read::request::Request;
use crate::{Clip, Dataset, Grouping};

/// The default window is a second of sound, or this many samples of vibration.
const VIBRATION_WINDOW_LEN: usize = 1024;
/// A shorter window holds under two frames, so it has no spectral features.
const MIN_SPECTRAL_WINDOW_LEN: usize = 24;
/// Captures of gestures up to this long go to the network as they are.
const MAX_GESTURE_LEN: usize = 256;
/// An end may be this far past the recording's, in seconds, since times are rounded.
const END_TOLERANCE: f64 = 0.1;

/// A labelled range of one segment of a recording.
struct ClipRange {
    entry: usize,
    segment: usize,
    samples: Range<usize>,
}

/// `set` has the labels and groups of the manifest's entries.
pub fn cut_windows(
    mut set: Dataset,
    manifest: &Manifest,
    entries: &[Entry],
    samples: Samples,
    request: Request,
) -> Result<Dataset> {
    let Samples { layout, mut recorded, ref files, .. } = samples;
    let (sample_bytes, rate) = (layout.bytes(), recorded.hertz());
    let ranges = list_clip_ranges(&mut set, manifest, entries, &samples)?;

    let mut lens = Vec::from_iter(ranges.iter().map(|range| range.samples.len()));
    lens.sort_unstable();
    let default_len = match recorded.features {
        Features::LogMel => (rate.unwrap_or(0.0) as usize).min(lens[lens.len() - 1]),
        _ if samples.has_captures => VIBRATION_WINDOW_LEN.min(lens[(lens.len() - 1) / 2]),
        _ => VIBRATION_WINDOW_LEN.min(lens[lens.len() / 10]),
    };
    let [len, mut hop] = request.get_window(default_len, rate)?;
    if len.saturating_mul(layout.shape.channels) > limits::MAX_VALUES {
        bail!(
            Options,
            [Window],
            "a window would have over {} values. Give a shorter window",
            limits::MAX_VALUES
        );
    }
    if request.expected.is_none() {
        let is_short =
            len < MIN_SPECTRAL_WINDOW_LEN || (samples.has_captures && len <= MAX_GESTURE_LEN);
        if is_short && recorded.features == Features::Bands && request.options.features.is_none() {
            recorded.features = Features::Raw;
        }
        if recorded.features != Features::Raw {
            // A stream answers after whole frames.
            let framing = Framing::new(recorded, [len, hop])?;
            hop = framing.hop * framing.step;
        }
    }

    let padded_count =
        files.iter().flatten().map(|raw| (raw.len() / sample_bytes).max(len) as u64).sum::<u64>();
    check_size(padded_count * layout.shape.channels as u64 + 1, layout.reading.size() as u64)?;
    set.raw.reserve_exact(padded_count as usize * sample_bytes);
    let mut append_segment = |raw: Vec<u8>| {
        let (sample_count, first) = (raw.len() / sample_bytes, set.raw.len() / sample_bytes);
        let padding = len.saturating_sub(sample_count) / 2;
        // Sound is padded with silence, and other readings stay as they were.
        let edges = [&raw[..sample_bytes], &raw[raw.len() - sample_bytes..]].map(|edge| {
            if recorded.features == Features::LogMel {
                vec![0; sample_bytes]
            } else {
                edge.to_vec()
            }
        });
        for part in [
            &edges[0].repeat(padding),
            &raw,
            &edges[1].repeat(len.saturating_sub(sample_count + padding)),
        ] {
            set.raw.extend(part);
        }
        (
            first..first + sample_count.max(len),
            first + padding..first + padding + sample_count,
            xxh3_64(&raw),
        )
    };
    let segments = Vec::from_iter(
        samples
            .files
            .into_iter()
            .map(|file| Vec::from_iter(file.into_iter().map(&mut append_segment))),
    );

    let [categories, groups, training_groups] =
        [&mut set.true_label_sets, &mut set.groups, &mut set.training_groups].map(mem::take);
    (set.starts, set.grouping) = (Vec::new(), Grouping::Groups);
    (set.columns.window, set.columns.recorded) = (Some([len, hop]), Some(recorded));
    set.layout = Layout { shape: Shape { height: len, ..layout.shape }, ..layout };
    for (clip_index, range) in ranges.into_iter().enumerate() {
        let (entry, file_segments) =
            (&entries[range.entry], &segments[entries[range.entry].file_index]);
        let (padded, recording, hash) = file_segments[range.segment].clone();
        let samples = recording.start + range.samples.start..recording.start + range.samples.end;
        // With no group column, the file is the coarsest unit that is known to repeat.
        let group = groups.get(range.entry).copied().unwrap_or(file_segments[0].2 as u32);
        // The windows are centred on the clip. A short one has what was recorded around it.
        let hop_count = samples.len().saturating_sub(len) / hop;
        let first = ((samples.start + samples.end).saturating_sub(len + hop_count * hop) / 2)
            .clamp(padded.start, padded.end - len);
        set.starts.extend((0..=hop_count).map(|number| (first + number * hop) as u32));
        set.clip_of.resize(set.starts.len(), clip_index as u32);
        set.groups.resize(set.starts.len(), group);
        set.ids.push(entry.id.clone());
        set.clips.push(Clip {
            samples,
            recording,
            hash,
            category: categories.get(range.entry).copied(),
            group: training_groups.get(range.entry).copied().unwrap_or(group),
            row: manifest.frame.rows[range.entry].number as usize,
        });
    }
    if !categories.is_empty() {
        let true_label_sets = true_label_sets(&set);
        set.add_true_labels(true_label_sets);
    }
    Ok(set)
}

fn list_clip_ranges(
    set: &mut Dataset,
    manifest: &Manifest,
    entries: &[Entry],
    samples: &Samples,
) -> Result<Vec<ClipRange>> {
    let count_samples = |entry: &Entry, segment: usize| {
        samples.files[entry.file_index][segment].len() / samples.layout.bytes()
    };
    let rate = match entries.iter().any(|entry| entry.times != [None; 2]) {
        true if manifest.has_sample_times => Some(1.0),
        true => Some(samples.recorded.hertz().ok_or_else(|| {
            manifest
                .frame
                .create_error("its times need the recordings' rate. State it when training")
                .with_hints(hints![Rate])
        })?),
        false => None,
    };
    // UrbanSound8K's times say where each file was cut from a longer recording.
    let describes_source = |rate: &f64| {
        let list_spans = || {
            entries.iter().filter_map(|entry| {
                Some((entry.times[0]?, entry.times[1]?, count_samples(entry, 0) as f64 / rate))
            })
        };
        let whole_count = list_spans()
            .filter(|(start, end, duration)| (end - start - duration).abs() <= END_TOLERANCE)
            .count();
        manifest.frame.columns[manifest.file_column].name.to_lowercase().contains("slice")
            || 10 * whole_count > 9 * entries.len()
                && list_spans().any(|(_, end, duration)| end > duration + 2.0 * END_TOLERANCE)
    };
    if rate.as_ref().is_some_and(describes_source) {
        set.summary.add_note("Each file is a slice, whose start and end refer to a longer source. Whole files are used.");
    }
    let (rate, mut ranges) = (rate.filter(|rate| !describes_source(rate)), Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        let Some(rate) = rate else {
            let segments = 0..samples.files[entry.file_index].len();
            ranges.extend(segments.map(|segment| ClipRange {
                entry: index,
                segment,
                samples: 0..count_samples(entry, segment),
            }));
            continue;
        };
        let len = count_samples(entry, 0);
        let [start, end] = entry.times.map(|time| time.map(|time| (time * rate).round() as usize));
        let (range, duration) =
            (start.unwrap_or(0)..end.unwrap_or(len).min(len), len as f64 / rate);
        if range.is_empty()
            || (!manifest.frame.declarations.has_literal_labels
                && entry.times[1].is_some_and(|end| end > duration + END_TOLERANCE))
        {
            let problem = format!(
                "it lasts {duration:.3} s, and the row's times are not a stretch of that. Give its start and end in seconds"
            );
            return Err(manifest.add_location(index, Error::file(&entry.path, problem)));
        }
        ranges.push(ClipRange { entry: index, segment: 0, samples: range });
    }
    Ok(ranges)
}

/// A window has the labels of each clip that fills half of it, or has half of itself in it.
fn true_label_sets(set: &Dataset) -> Vec<LabelSet> {
    let mut true_label_sets = Vec::from_iter(
        (0..set.len())
            .map(|index| set.clip(index).map(|clip| set.labels_of(clip)).unwrap_or_default()),
    );
    let (mut order, len) = (Vec::from_iter(0..set.len()), set.span());
    let start = |index: usize| set.starts[index] as usize;
    order.sort_by_key(|&index| start(index));
    for clip in &set.clips {
        let near =
            &order[order.partition_point(|&index| start(index) + len <= clip.samples.start)..];
        for &index in near.iter().take_while(|&&index| start(index) < clip.samples.end) {
            let shared =
                (start(index) + len).min(clip.samples.end) - start(index).max(clip.samples.start);
            if 2 * shared >= len.min(clip.samples.len()) {
                true_label_sets[index] =
                    true_label_sets[index].iter().chain(set.labels_of(clip).iter()).collect();
            }
        }
    }
    true_label_sets
}
