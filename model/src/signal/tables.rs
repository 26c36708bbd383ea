//! A [`Signal`] as the words that the runtime reads. `libm` gives the same ones on every host.

use std::f64::consts::TAU;

use sharpbit_runtime::signal::Plan;
use zerocopy::IntoBytes;

use super::{EDGE_SHIFT, Framing, Signal};
use crate::layout::Layout;

fn fixed(value: f64) -> i16 {
    (value * 32768.0).round() as i16
}

/// `exp(−2πi · turns / of)`
fn twiddle(turns: usize, of: usize) -> [i16; 2] {
    let (sin, cos) = libm::sincos(-TAU * turns as f64 / of as f64);
    [fixed(cos), fixed(sin)]
}

pub fn words(signal: &Signal, layout: Layout) -> Vec<u32> {
    let Signal { framing: Framing { frame, step, frames, hop }, edges, familiar, .. } = signal;
    let bin = |edge: u32| edge.div_ceil(1 << EDGE_SHIFT).max(1);
    let mut plan = Plan {
        frame: *frame as u16,
        step: *step as u16,
        frames: *frames as u16,
        hop: *hop as u16,
        channels: layout.shape.channels as u16,
        sample_bytes: layout.reading.size() as u8,
        scaled: u8::from(!signal.scalings.is_empty()),
        bands: edges.len() as u16 - 2,
        first_bin: bin(edges[0]) as u16,
        offsets: [0; 2],
        labels: signal.thresholds.len() as u32,
        limit: familiar.limit,
    };
    // Both levels are of a mean square. A bin has 7 more bits less one for each stage, its weight has 8, and
    // the window leaves 3/8 of the power, which the bins of positive frequencies have half of.
    let (bits, stages) = (f64::from(frame.ilog2()), plan.quarters().count() as f64);
    let to_power = [libm::log2(16.0 / 3.0) - 2.0 * bits - 2.0 * (7.0 - stages) - 8.0, -2.0 * bits];
    plan.offsets =
        to_power.map(|octaves| (6.0 * 256.0 * octaves).round() as i32 - 256 * signal.floor);

    let window = Vec::from_iter(
        (0..*frame).map(|index| fixed(0.5 - 0.5 * libm::cos(TAU * index as f64 / *frame as f64))),
    );
    let twiddles = Vec::from_iter(plan.quarters().flat_map(|quarter| {
        (0..quarter).map(move |index| [2, 1, 3].map(|times| twiddle(times * index, 4 * quarter)))
    }));
    let turns = Vec::from_iter((1..frame / 4).map(|index| twiddle(index, *frame)));
    let runs = Vec::from_iter(edges.windows(2).map(|run| (bin(run[1]) - bin(run[0])) as u16));
    let along = |run: &[u32]| {
        let (low, len) = (run[0], run[1] - run[0]);
        (bin(run[0])..bin(run[1]))
            .map(move |bin| ((((bin << EDGE_SHIFT) - low) * 256 + len / 2) / len) as u16)
    };
    let mut weights = Vec::from_iter(edges.windows(2).flat_map(along));
    weights.resize(frame / 2, 0);

    let mut words = Vec::new();
    for table in [
        plan.as_bytes(),
        signal.scalings.as_bytes(),
        window.as_bytes(),
        twiddles.as_bytes(),
        turns.as_bytes(),
        runs.as_bytes(),
        weights.as_bytes(),
        signal.thresholds.as_bytes(),
        familiar.centre.as_bytes(),
        familiar.whitening.as_bytes(),
    ] {
        crate::serialization::append_words(&mut words, table);
    }
    words
}
