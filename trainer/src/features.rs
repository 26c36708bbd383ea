//! Choosing a [`Signal`] for some recordings, and turning them into its features for training.

use rayon::prelude::*;
use sharpbit_data::{Data, Generator, Rows};
use sharpbit_model::Result;
use sharpbit_model::columns::{Features, Recorded};
use sharpbit_model::input::{self};
use sharpbit_model::layout::Layout;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::signal::{EDGE_SHIFT, Framing, NoveltyDetector, Signal};
use sharpbit_runtime::reference::input::Scaling;
use sharpbit_runtime::signal::Plan;

use crate::learn::GENERATED_EPOCH;

const MEL_BANDS: usize = 40;
const EVEN_BANDS: usize = 32;
const LOWEST_HERTZ: f64 = 20.0;
/// With this floor, a byte just reaches full scale.
const LOWEST_FLOOR: i32 = -75;
/// The share of levels that the floor hides.
const HIDDEN: f64 = 0.02;
/// Readings may go this many times as far from their median as any that was seen.
const HEADROOM: f64 = 4.0;
/// About how many bytes of windows the range and the floor are measured on.
const SAMPLE_BYTES: usize = 1 << 23;
const DESCRIBED: usize = 8192;
/// A small set gets more takes of each window, up to about this many in all.
const TAKEN: usize = 1 << 15;
const MAX_TAKES: usize = 32;

/// `None` unless the data is of recordings. It has no thresholds, and finds nothing unfamiliar.
pub fn fit_signal(data: &Data, seed: u64) -> Result<Option<Signal>> {
    let (columns, layout) = (data.columns(), data.layout());
    let Some((recorded, window)) =
        columns.recorded.filter(|recorded| recorded.features != Features::Raw).zip(columns.window)
    else {
        return Ok(None);
    };
    let sample =
        data.part(None, GENERATED_EPOCH, seed).sample(SAMPLE_BYTES.div_ceil(layout.bytes()), seed);
    let mut signal = create_signal(recorded, Framing::new(recorded, window)?, &sample);
    let (shape, bands) = (signal.shape(), signal.edges.len() - 2);
    let features = signal.extractor(layout).features(&sample.raw);
    let of_channels = features.chunks(shape.channels / layout.shape.channels);
    let mut levels = Vec::from_iter(
        of_channels.flat_map(|features| &features[..bands]).filter(|&&level| level > 0),
    );
    levels.sort_unstable();
    signal.floor +=
        levels.get((HIDDEN * levels.len() as f64) as usize).map_or(0, |&&level| level.into());
    Ok(Some(signal))
}

/// With the lowest floor, and with ranges for these windows.
pub fn create_signal(recorded: Recorded, framing: Framing, sample: &Rows) -> Signal {
    let (bins, layout) = (framing.frame / 2, sample.layout);
    let edge = |bin: f64| (bin * f64::from(1 << EDGE_SHIFT)).round() as u32;
    let (edges, scalings): (Vec<u32>, _) = match (recorded.features, recorded.hertz()) {
        (Features::LogMel, Some(rate)) => {
            let (bands, mel) =
                (MEL_BANDS.min(bins / 2), |hertz: f64| libm::log(1.0 + hertz / 700.0));
            let (low, high) = (mel(LOWEST_HERTZ.min(rate / 100.0)), mel(rate / 2.0));
            let hertz = |index: usize| {
                700.0 * (libm::exp(low + (high - low) * index as f64 / (bands + 1) as f64) - 1.0)
            };
            (
                (0..bands + 2)
                    .map(|index| edge(hertz(index) / rate * framing.frame as f64))
                    .collect(),
                Vec::new(),
            )
        }
        _ => {
            let bands = EVEN_BANDS.min(bins / 2);
            (
                (0..bands + 2)
                    .map(|index| edge((index * bins) as f64 / (bands + 1) as f64))
                    .collect(),
                scalings(layout, &sample.raw),
            )
        }
    };
    let plan = Plan {
        channels: layout.shape.channels as u16,
        bands: edges.len() as u16 - 2,
        scaled: u8::from(!scalings.is_empty()),
        ..Plan::default()
    };
    Signal {
        framing,
        edges,
        scalings,
        floor: LOWEST_FLOOR,
        familiar: NoveltyDetector::blank(plan.traits()),
        thresholds: Vec::new(),
    }
}

/// The same data with features for inputs. A file that is `for_training` gets more takes of each window.
pub fn extract_features(signal: &Signal, data: &Data, for_training: bool, seed: u64) -> Data {
    let extractor = signal.extractor(data.layout());
    match data {
        Data::File(file) => {
            let takes = if for_training { (TAKEN / file.len()).clamp(1, MAX_TAKES) } else { 1 };
            let features =
                |index: usize| match index < file.len() {
                    true => extractor.features(file.input(index)),
                    false => extractor.features(&file.retaken(
                        index % file.len(),
                        &mut stream(seed, Purpose::Scene, index as u64),
                    )),
                };
            Data::File(file.with_inputs(
                extractor.layout(),
                (0..takes * file.len()).into_par_iter().flat_map_iter(features).collect(),
            ))
        }
        Data::Scenes(Generator::Mixer(mixer)) => {
            Data::Scenes(Generator::Mixer(mixer.through(extractor)))
        }
        Data::Scenes(_) => data.clone(),
    }
}

/// Learns what is familiar from the `featured` form of inputs with this `layout`.
pub fn fit_novelty_detector(signal: &mut Signal, layout: Layout, featured: &Data, seed: u64) {
    let (extractor, all) = (signal.extractor(layout), featured.part(None, DESCRIBED, seed));
    let (front, Rows { raw, groups, .. }) = (extractor.front(), &all.sample(DESCRIBED, seed));
    let describe = |(index, features): (usize, &[u8])| {
        let traits = front
            .traits(features, &mut vec![0; front.plan.scratch_words()])
            .expect("the signal is valid")
            .to_vec();
        (groups.get(index).copied().unwrap_or(index as u32), traits)
    };
    signal.familiar = NoveltyDetector::fit(&Vec::from_iter(
        raw.chunks(signal.shape().values()).enumerate().map(describe),
    ));
}

fn scalings(layout: Layout, raw: &[u8]) -> Vec<Scaling> {
    let of_channel = |channel: usize| {
        let mut numbers =
            Vec::from_iter(layout.numbers(raw).skip(channel).step_by(layout.shape.channels));
        let middle = numbers.len() / 2;
        let median = *numbers.select_nth_unstable_by(middle, f64::total_cmp).1;
        let reach =
            numbers.iter().map(|number| HEADROOM * (number - median).abs()).fold(0.0, f64::max);
        let reach = if reach > 0.0 { reach } else { median.abs().max(1.0) };
        input::scaling(layout.reading, median, [reach * 127.0 / f64::from(i16::MAX), reach], false)
    };
    (0..layout.shape.channels).map(of_channel).collect()
}
