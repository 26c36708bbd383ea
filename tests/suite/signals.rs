//! The runtime's features against floats, and streams against whole windows.

use std::f64::consts::{PI, TAU};

use rand::RngExt;
use sharpbit_compiler::pack::pack;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::{Error, Kernels, LabelSet, Model, ReadingType, Stream};
use zerocopy::IntoBytes;

use crate::random::{Case, recorded_cases};
use crate::support::digits;

/// Each triangle's share of a frame's mean square, in decibels, by the definition of the transform.
fn band_levels(frame: &[f64], edges: &[f64]) -> Vec<f64> {
    let (len, mean) = (frame.len() as f64, frame.iter().sum::<f64>() / frame.len() as f64);
    let hann = |at: usize| (PI * at as f64 / len).sin().powi(2);
    let power = |bin: usize| {
        let part = |of: fn(f64) -> f64| {
            frame
                .iter()
                .enumerate()
                .map(|(at, x)| (x - mean) * hann(at) * of(TAU * (bin * at) as f64 / len))
                .sum::<f64>()
        };
        2.0 * (part(f64::cos).powi(2) + part(f64::sin).powi(2)) / (len * len * 0.375)
    };
    let powers = Vec::from_iter((0..frame.len() / 2).map(power));
    let level = |edges: &[f64]| {
        let weight = |bin: f64| {
            ((bin - edges[0]) / (edges[1] - edges[0]))
                .min((edges[2] - bin) / (edges[2] - edges[1]))
                .max(0.0)
        };
        10.0 * powers
            .iter()
            .enumerate()
            .map(|(bin, power)| power * weight(bin as f64))
            .sum::<f64>()
            .log10()
    };
    edges.windows(3).map(level).collect()
}

/// A tone and a chirp over noise, where full scale is 1. Above that it clips.
fn sound(len: usize, level: f64) -> Vec<f64> {
    let rng = &mut stream(0, Purpose::Scene, 0);
    let sample = |at: f64| {
        0.1 + level
            * ((0.3 * at).sin() + 0.3 * (1e-4 * at * at).sin() + 0.02 * rng.random_range(-1.0..1.0))
    };
    (0..len)
        .map(|at| at as f64)
        .map(sample)
        .map(|value| (32768.0 * value).round().clamp(-32768.0, 32767.0))
        .collect()
}

fn decibels(floor: i32, level: u8) -> f64 {
    f64::from(floor + i32::from(level)) * 10.0 * 2f64.log10() / 6.0
}

#[test]
fn log_mel_is_the_float_references_on_quiet_and_on_clipping_sound() {
    for (rate, frame) in [(8000, 256), (16_000, 512), (48_000, 1024)] {
        let input = Case::recorded(Some(rate), ReadingType::I16, [4 * frame, 1]).model.input;
        let (signal, mel) =
            (input.signal.as_ref().unwrap(), |hertz: f64| 2595.0 * (1.0 + hertz / 700.0).log10());
        let mels = (0..42)
            .map(|at| mel(20.0) + (mel(rate as f64 / 2.0) - mel(20.0)) * f64::from(at) / 41.0);
        let edges = Vec::from_iter(
            mels.map(|mel| 700.0 * (10f64.powf(mel / 2595.0) - 1.0) * frame as f64 / rate as f64),
        );
        for level in [1e-4, 1e-3, 0.03, 0.6, 3.0, 1000.0] {
            let samples = sound(4 * frame, level);
            let features = input.activations(
                Vec::from_iter(samples.iter().map(|&sample| sample as i16)).as_bytes(),
            );
            let mut worst = 0.0f64;
            for (at, found) in features.chunks(40).enumerate() {
                let expected = band_levels(&samples[at * rate as usize / 50..][..frame], &edges);
                // Below this lies the rounding of the samples themselves, or of the twiddles.
                let least =
                    expected.iter().fold(-20.0, |least: f64, level| least.max(level - 70.0));
                worst = found.iter().zip(expected).fold(worst, |worst, (&found, expected)| {
                    worst
                        .max((decibels(signal.floor, found).max(least) - expected.max(least)).abs())
                });
            }
            assert!((0.1..0.5).contains(&worst), "{worst} dB at {rate} Hz and {level}");
        }
    }
}

#[test]
fn vibration_features_are_the_float_references() {
    for len in [64, 128, 256, 512, 1024] {
        let input = Case::recorded(None, ReadingType::I16, [len, 2]).model.input;
        let mut signal = input.signal.unwrap();
        let (frame, bands) = (len / 4, (len / 16).min(32));
        signal
            .scalings
            .iter_mut()
            .for_each(|scaling| (scaling.origin, scaling.multiplier) = (0, 1 << 24));
        let channels = [sound(len, 2e-3), sound(len, 2.0)];
        let raw = Vec::from_iter((0..2 * len).map(|at| channels[at % 2][at / 2] as i16));
        let edges =
            Vec::from_iter((0..bands + 2).map(|at| (at * frame / 2) as f64 / (bands + 1) as f64));
        for (at, found) in
            signal.extractor(input.layout).features(raw.as_bytes()).chunks(bands + 2).enumerate()
        {
            let own = &channels[at % 2][at / 2 * frame / 2..][..frame];
            let mean = own.iter().sum::<f64>() / frame as f64;
            let rms =
                10.0 * (own.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / frame as f64).log10();
            for (&found, expected) in
                found.iter().zip(band_levels(own, &edges).into_iter().chain([rms]))
            {
                assert!(
                    (decibels(signal.floor, found).max(-20.0) - expected.max(-20.0)).abs() < 0.5,
                    "{len}: {found} against {expected}"
                );
            }
            assert!(
                (f64::from(found[bands + 1]) - (128.0 + mean / 128.0).clamp(0.0, 255.0)).abs()
                    < 0.51
            );
        }
    }
}

#[test]
fn a_stream_gives_each_windows_answer_for_any_chunks_and_keeps_its_thresholds() {
    let (mut changes, mut unfamiliar) = (0, 0);
    for Case { mut model, usual, raw, .. } in recorded_cases() {
        let (layout, raw) = (
            model.input.layout,
            [&usual[..usual.len() / 2], &raw, &usual[usual.len() / 2..]].concat(),
        );
        let (each, framing) =
            (layout.bytes() / layout.shape.height, model.input.signal.as_ref().unwrap().framing);
        // Thresholds within the scores' own range, and every label answered.
        let mut scores = Vec::from_iter(
            sharpbit_model::integer::evaluate::Evaluator::new(&model)
                .scores(&usual)
                .into_iter()
                .step_by(3),
        );
        scores.sort_unstable();
        let [on, off] = [scores[28], scores[12]];
        model.input.signal.as_mut().unwrap().thresholds = vec![[on, off]; 3];
        let image = pack(&model, Core::Rv32, Budget::default()).unwrap();
        let device = Model::load(image.bytes(), &Kernels::ALL).unwrap();

        let (mut arena, mut was, mut expected) =
            (vec![0; image.summary.arena_bytes as usize / 4], LabelSet::default(), Vec::new());
        for start in
            (0..=raw.len() / each - layout.shape.height).step_by(framing.hop * framing.step)
        {
            let answer = device
                .run_observed(&raw[start * each..][..layout.bytes()], &mut arena, |_| ())
                .unwrap();
            let is_on = |&label: &usize| match was.contains(label) {
                _ if answer.unfamiliar => false,
                true => answer.scores[label] >= off,
                false => answer.scores[label] >= on && answer.labels.contains(label),
            };
            let active: LabelSet = (0..3).filter(is_on).collect();
            let started: LabelSet = active.iter().filter(|&label| !was.contains(label)).collect();
            (changes, unfamiliar, was) = (
                changes + usize::from(active != was),
                unfamiliar + usize::from(answer.unfamiliar),
                active,
            );
            expected.push(format!("{:?}", (start as u64, answer, active, started)));
        }
        for chunk in [1, 7, 160, 4099, usize::MAX] {
            let (mut memory, mut found) =
                (vec![u32::MAX; Stream::memory_bytes(&device).unwrap().div_ceil(4)], Vec::new());
            let mut stream = Stream::new(device, &mut memory).unwrap();
            for numbers in Vec::from_iter(layout.numbers(&raw)).chunks(chunk) {
                let note = |update: sharpbit_runtime::Update| {
                    found.push(format!(
                        "{:?}",
                        (update.start, update.answer, update.active, update.started)
                    ))
                };
                match layout.reading {
                    ReadingType::I16 => stream
                        .push(&Vec::from_iter(numbers.iter().map(|&number| number as i16)), note),
                    _ => stream
                        .push(&Vec::from_iter(numbers.iter().map(|&number| number as f32)), note),
                }
                .unwrap();
            }
            // A window's last samples may be in no frame, so a stream can have one more.
            assert!(
                found.starts_with(&expected) && found.len() <= expected.len() + 1,
                "{layout} in chunks of {chunk}"
            );
            assert!(matches!(stream.push(&[0u8], |_| ()), Err(Error::InputType { .. })));
            assert!(matches!(
                Stream::new(device, &mut memory[1..]),
                Err(Error::BufferTooSmall { .. })
            ));
        }
    }
    assert!(changes > 30 && unfamiliar > 7, "{changes}, {unfamiliar}");
    let image = pack(digits(), Core::Rv32, Budget::default()).unwrap();
    assert_eq!(
        Stream::memory_bytes(&Model::load(image.bytes(), &Kernels::ALL).unwrap()),
        Err(Error::NoStream)
    );
}
