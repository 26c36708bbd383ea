//! WAV files: broken headers, and conversions that would discard the signal.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use sharpbit_model::random::{Purpose, stream};

use crate::recordings::wav;
use crate::support::{Desk, contents};

const PCM_16: [u16; 3] = [1, 16, 1];
const FLOAT_32: [u16; 3] = [3, 32, 1];
/// Where [`wav`] puts the number of channels, and the length of the samples.
const CHANNELS_OFFSET: usize = 22;
const DATA_LEN_OFFSET: usize = 52;

/// Returns a fifth of a second of a tone over noise.
fn create_samples(hertz: f64, rate: u32, rng: &mut ChaCha8Rng) -> Vec<f64> {
    Vec::from_fn(rate as usize / 5, |index| {
        0.2 * (TAU * hertz * index as f64 / f64::from(rate)).sin() + rng.random_range(-0.02..0.02)
    })
}

pub fn create_tone(hertz: f64, rate: u32, rng: &mut ChaCha8Rng) -> Vec<u8> {
    wav(&create_samples(hertz, rate, rng), rate, PCM_16)
}

fn create_stereo(left: &[f64], right: &[f64]) -> Vec<u8> {
    let mut bytes = wav(&vec![0.0; left.len()], 8000, [1, 16, 2]);
    let samples = left
        .iter()
        .zip(right)
        .flat_map(<[&f64; 2]>::from)
        .flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes());
    bytes.splice(DATA_LEN_OFFSET + 4.., samples);
    assert_eq!(bytes[CHANNELS_OFFSET], 2);
    bytes
}

/// Writes ten recordings of each of two classes into `train` and into `test`.
fn write_classes(create_file: impl Fn(bool, &mut ChaCha8Rng) -> Vec<u8>) -> Desk {
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 0));
    for index in 0..40 {
        let name = format!(
            "{}/{}/{index}.wav",
            ["train", "test"][index / 20],
            ["first", "second"][index % 2]
        );
        desk.write(&name, create_file(index % 2 == 1, rng));
    }
    desk
}

#[test]
fn all_samples_are_read_whatever_length_the_header_states() {
    let read_with_lengths = |lengths: Option<[u32; 2]>| {
        let desk = write_classes(|_, rng| {
            let mut bytes = create_tone(440.0, 8000, rng);
            for (offset, len) in [4, DATA_LEN_OFFSET].into_iter().zip(lengths.into_iter().flatten())
            {
                bytes[offset..][..4].copy_from_slice(&len.to_le_bytes());
            }
            bytes
        });
        contents(&desk.data("train", "").unwrap())
    };
    let expected = read_with_lengths(None);
    // A pipe's two forms, a recorder that lost power, and a header that was last updated after a tenth.
    for lengths in [[u32::MAX; 2], [0x8000_0024, 0x8000_0000], [36, 0], [0, 0], [368, 320]] {
        assert!(read_with_lengths(Some(lengths)) == expected, "{lengths:?}");
    }
}

#[test]
fn floats_far_from_full_scale_need_a_gain() {
    for (scale, cause, gain) in
        [(32768.0, "clipped", "1/32768"), (1e-5, "silent at 16 bits", "100000")]
    {
        let desk = write_classes(|is_second, rng| {
            let samples = create_samples(if is_second { 1900.0 } else { 400.0 }, 8000, rng);
            wav(&Vec::from_iter(samples.iter().map(|sample| sample * scale)), 8000, FLOAT_32)
        });
        desk.refuses("check train", &[cause, "--gain"]);
        assert_eq!(desk.train_and_score(&format!("train --gain {gain} --epochs 30"), "test"), 1.0);
    }
}

#[test]
fn channels_are_not_mixed_if_that_loses_the_signal() {
    let opposite = write_classes(|is_second, rng| {
        let left = create_samples(if is_second { 1900.0 } else { 400.0 }, 8000, rng);
        create_stereo(&left, &Vec::from_iter(left.iter().map(|sample| -sample)))
    });
    let one_sided = write_classes(|is_second, rng| {
        let (tone, noise) = (create_samples(900.0, 8000, rng), create_samples(0.0, 8000, rng));
        if is_second { create_stereo(&tone, &noise) } else { create_stereo(&noise, &tone) }
    });
    for desk in [opposite, one_sided] {
        desk.refuses("check train", &["--channel left"]);
        assert_eq!(desk.train_and_score("train --channel left --epochs 30", "test"), 1.0);
    }
}

#[test]
fn a_tone_above_the_default_rate_is_not_resampled_away() {
    let desk = write_classes(|is_second, rng| {
        let (hum, whine) = (
            create_samples(300.0, 48_000, rng),
            create_samples(if is_second { 12_000.0 } else { 0.0 }, 48_000, rng),
        );
        wav(
            &Vec::from_iter(hum.iter().zip(whine).map(|(hum, whine)| hum + whine / 4.0)),
            48_000,
            PCM_16,
        )
    });
    desk.refuses("check train", &["above 8000 Hz", "--rate 48000"]);
    assert_eq!(desk.train_and_score("train --rate 48000 --epochs 30", "test"), 1.0);
}

#[test]
fn a_recording_at_a_lower_rate_than_training_had_is_refused() {
    let desk = write_classes(|_, rng| create_tone(440.0, 16_000, rng));
    desk.text("train train --epochs 1 --max-macs 30000 -o m.sbit");
    desk.write("slow.wav", create_tone(440.0, 8000, &mut stream(0, Purpose::Scene, 0)));
    desk.refuses("predict m.sbit slow.wav", &["8000 Hz", "16000 Hz"]);
}

#[test]
fn the_clips_of_one_long_recording_are_split_by_time() {
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 0));
    let samples = Vec::from_iter(
        (0..20).flat_map(|clip| create_samples([400.0, 1900.0][clip % 2], 8000, rng)),
    );
    desk.write("day.wav", wav(&samples, 8000, PCM_16));
    // An Audacity label track.
    desk.write_table("day.txt", "", 20, |clip, _| {
        format!(
            "{:.6}\t{:.6}\t{}",
            0.2 * clip as f64,
            0.2 * (clip + 1) as f64,
            ["hum", "whine"][clip % 2]
        )
    });
    desk.write_table("clips.csv", "file,labels,start,end", 20, |clip, _| {
        format!(
            "day.wav,{},{:.1},{:.1}",
            ["hum", "whine"][clip % 2],
            0.2 * clip as f64,
            0.2 * (clip + 1) as f64
        )
    });
    for arguments in ["clips.csv", "day.wav --labels day.txt", "day.wav"] {
        desk.assert_summary(arguments, json!({ "input_count": 20, "labels": ["hum", "whine"] }));
    }
    assert_eq!(desk.train_and_score("clips.csv --epochs 30", "clips.csv"), 1.0);
}
