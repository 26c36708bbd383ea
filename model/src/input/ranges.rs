//! The range of each channel's readings in the training data.

use sharpbit_runtime::ReadingType;
use sharpbit_runtime::ranges::{ReadingRange, get_float_key};

use crate::layout::Layout;

/// New readings may lie this share of a channel's range outside it, and still be familiar.
const MARGIN: f64 = 0.5;

/// Returns a range for each channel of the readings in `parts`, or one for all if they are equal.
///
/// Returns none where every possible reading is in range, and for images of bytes.
pub fn fit_ranges<'a>(
    layout: Layout,
    parts: impl IntoIterator<Item = &'a [u8]>,
) -> Vec<ReadingRange> {
    if layout.reading == ReadingType::U8 && layout.shape.height > 1 && layout.shape.width > 1 {
        return Vec::new();
    }
    let mut channels = vec![(f64::INFINITY, f64::NEG_INFINITY, false); layout.shape.channels];
    for step in parts
        .into_iter()
        .flat_map(|raw| raw.chunks_exact(layout.shape.channels * layout.reading.size()))
    {
        for ((min, max, has_missing), number) in channels.iter_mut().zip(layout.numbers(step)) {
            (*min, *max, *has_missing) =
                (min.min(number), max.max(number), *has_missing || number.is_nan());
        }
    }
    let [lowest, highest]: [f64; 2] = match layout.reading {
        ReadingType::U8 | ReadingType::I8 => [0.0, u8::MAX.into()],
        ReadingType::I16 => [i16::MIN, i16::MAX].map(f64::from),
        ReadingType::I32 => [i32::MIN, i32::MAX].map(f64::from),
        ReadingType::F32 => [f32::MIN, f32::MAX].map(f64::from),
    };
    // A flag that was never set in training is still a flag.
    let are_flags =
        layout.reading == ReadingType::U8 && channels.iter().all(|channel| channel.1 <= 1.0);
    let to_range = |&(min, max, has_missing): &(f64, f64, bool)| {
        let margin = MARGIN * (max - min);
        let [min, max] = match min <= max {
            _ if are_flags => [0.0, 1.0],
            true => [(min - margin).max(lowest), (max + margin).min(highest)],
            false => [0.0; 2],
        };
        if layout.reading != ReadingType::F32 {
            return ReadingRange {
                min: min.ceil() as i32,
                span: (max.floor() - min.ceil()) as u32,
            };
        }
        // Two keys more on each side cover −0, and the bit that is taken for `has_missing`.
        let [min, max] = [(min, -2), (max, 2)]
            .map(|(bound, step)| get_float_key((bound as f32).clamp(-3e38, 3e38).to_bits()) + step);
        ReadingRange { min, span: max.abs_diff(min) & !1 | u32::from(has_missing) }
    };
    let mut ranges = Vec::from_iter(channels.iter().map(to_range));
    if ranges.iter().all(|range| *range == ranges[0]) {
        ranges.truncate(usize::from(f64::from(ranges[0].span) != highest - lowest));
    }
    ranges
}
