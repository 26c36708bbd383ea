//! Whether clipping, rounding, mixing or resampling discards the signal of WAV files.

use std::collections::BTreeMap;
use std::f32::consts::PI;

use realfft::RealFftPlanner;
use sharpbit_model::labels::names_in;
use sharpbit_model::{Hint, Result, error, hints};

use super::Files;
use super::sound::FULL_SCALE;
use crate::Dataset;

const BAND_COUNT: usize = 16;
const FRAME_LEN: usize = 512;
/// A conversion has lost a recording if under this share of its energy is left.
const MIN_KEPT_SHARE: f64 = 0.1;
/// A recording is clipped if over this share of its samples is past full scale.
const MAX_CLIPPED_SHARE: f64 = 0.01;
/// With a larger share of lost recordings, reading stops. With a smaller one, they are counted.
const MAX_LOST_SHARE: f64 = 0.1;
/// Quiet recordings are ordinary, so more of them may round to silence.
const MAX_SILENT_SHARE: f64 = 0.25;
/// Two categories differ in what is discarded if Welch's t is this large there, and a third of it in what is kept.
const MIN_DISCARDED_T: f64 = 9.0;
const MAX_KEPT_T: f64 = 6.0;
/// Pairs are compared among at most this many categories.
const MAX_CATEGORIES: usize = 512;

/// What the conversion does to one recording. Levels are in decibels, and NaN where they were not measured.
pub struct Losses {
    /// Where full scale is 1.
    peak: f32,
    is_clipped: bool,
    is_silenced: bool,
    is_cancelled: bool,
    is_out_of_band: bool,
    /// The first channel over the last, and the energy that the mix removes.
    channel_levels: [f64; 2],
    kept_levels: [f64; BAND_COUNT],
    discarded_levels: [f64; BAND_COUNT],
}

fn compute_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = values.len().max(1) as f64;
    values.map(|value| f64::from(value).powi(2)).sum::<f64>() / count
}

/// The floor is the noise of rounding to 16 bits.
fn to_decibels(mean_square: f64) -> f64 {
    10.0 * (mean_square + 0.1).log10()
}

impl Losses {
    /// `values` are in steps of 16 bits, before they are rounded.
    pub fn measure_levels(values: &[f32]) -> Self {
        let clipped_count = values.iter().filter(|value| value.abs() > 1.01 * FULL_SCALE).count();
        let rounding_energy =
            compute_mean_square(values.iter().map(|value| value - value.round_ties_even()));
        let energy = compute_mean_square(values.iter().copied());
        Self {
            peak: values.iter().fold(0.0, |peak: f32, value| peak.max(value.abs())) / FULL_SCALE,
            is_clipped: clipped_count as f64 > MAX_CLIPPED_SHARE * values.len() as f64,
            is_silenced: rounding_energy > MIN_KEPT_SHARE * energy,
            is_cancelled: false,
            is_out_of_band: false,
            channel_levels: [f64::NAN; 2],
            kept_levels: [f64::NAN; _],
            discarded_levels: [f64::NAN; _],
        }
    }

    pub fn is_mixed(&self) -> bool {
        !self.channel_levels[0].is_nan()
    }

    pub fn measure_mixing(&mut self, source: &[f32], channel_count: usize, mix: &[f32]) {
        let energies = Vec::from_fn(channel_count, |channel| {
            compute_mean_square(
                source[channel..].iter().step_by(channel_count).map(|sample| sample * FULL_SCALE),
            )
        });
        let mean_energy = energies.iter().sum::<f64>() / channel_count as f64;
        let mix_energy = compute_mean_square(mix.iter().copied());
        // Unrelated channels keep one part in `channel_count`.
        self.is_cancelled = mix_energy < 2.0 * MIN_KEPT_SHARE * mean_energy / channel_count as f64;
        self.channel_levels = [
            to_decibels(energies[0]) - to_decibels(energies[channel_count - 1]),
            to_decibels((mean_energy - mix_energy).max(0.0)),
        ];
    }

    /// Measures even bands below half of `rate`, and above it if `is_band_cut`.
    pub fn measure_bands(
        &mut self,
        values: &[f32],
        source_rate: u32,
        rate: u32,
        is_band_cut: bool,
    ) {
        let fft = RealFftPlanner::<f32>::new().plan_fft_forward(FRAME_LEN);
        let window =
            Vec::from_fn(FRAME_LEN, |index| (PI * index as f32 / FRAME_LEN as f32).sin().powi(2));
        let (mut frame, mut spectrum, mut energies) =
            (fft.make_input_vec(), fft.make_output_vec(), [0.0; FRAME_LEN / 2 + 1]);
        for samples in values.chunks(FRAME_LEN) {
            frame.fill(0.0);
            frame
                .iter_mut()
                .zip(samples.iter().zip(&window))
                .for_each(|(slot, (sample, weight))| *slot = sample * weight);
            fft.process(&mut frame, &mut spectrum).expect("the buffers have the planned lengths");
            energies.iter_mut().zip(&spectrum).for_each(|(energy, bin)| {
                *energy += f64::from(bin.norm_sqr()) / (values.len() * FRAME_LEN) as f64
            });
        }
        let (kept, discarded) = energies
            .split_at((energies.len() * rate as usize / source_rate as usize).min(energies.len()));
        let list_levels = |bins: &[f64]| {
            std::array::from_fn(|band| {
                to_decibels(
                    bins[band * bins.len() / BAND_COUNT..(band + 1) * bins.len() / BAND_COUNT]
                        .iter()
                        .sum(),
                )
            })
        };
        self.kept_levels = list_levels(kept);
        if is_band_cut {
            self.discarded_levels = list_levels(discarded);
            self.is_out_of_band =
                kept.iter().sum::<f64>() < MIN_KEPT_SHARE * energies.iter().sum::<f64>();
        }
    }
}

/// Fails if the conversion loses many recordings, or all that tells two categories apart. Fewer losses are counted.
pub fn check_losses(
    files: &Files,
    losses: &[Losses],
    set: &mut Dataset,
    is_gain_stated: bool,
    gain: f64,
    [source_rate, rate]: [u32; 2],
) -> Result<()> {
    let peak = f64::from(losses.iter().fold(0.0, |peak: f32, losses| peak.max(losses.peak)));
    let fitting_gain = match (gain / peak).log2().floor() {
        _ if (1000.0..=32768.0).contains(&peak) => "1/32768".to_owned(),
        exponent if exponent < 0.0 => format!("1/{}", (-exponent).exp2()),
        exponent => exponent.exp2().to_string(),
    };
    let create_band_remedy = || {
        let remedy = format!(
            "State the rate: {source_rate} Hz if the device can sample that fast, or else {rate} Hz"
        );
        (remedy, hints![Rate = source_rate, Rate = rate].to_vec())
    };
    let channel_hints = hints![Channel = "left", Channel = "right", Channel = "mix"];
    /// Whether a recording is lost, the largest share that may be, the cause and the remedy.
    type Check = (fn(&Losses) -> bool, f64, String, (String, Vec<Hint>));
    let checks: [Check; 4] = [
        (
            |losses| losses.is_cancelled,
            MAX_LOST_SHARE,
            "the channels cancel when they are mixed".into(),
            ("Take one, or confirm the mix".into(), channel_hints.to_vec()),
        ),
        (
            |losses| losses.is_clipped,
            if is_gain_stated { 1.0 } else { 0.0 },
            format!("the float samples reach {peak:.1}, where full scale is 1, and are clipped"),
            (
                "Give a gain that scales them, or a gain of 1 to clip them".into(),
                hints![Gain = fitting_gain, Gain = 1].to_vec(),
            ),
        ),
        (
            |losses| losses.is_silenced,
            if is_gain_stated { 1.0 } else { MAX_SILENT_SHARE },
            "the sound is nearly silent at 16 bits".into(),
            (
                "Give a gain, and scale the samples likewise in the firmware".into(),
                hints![Gain = fitting_gain].to_vec(),
            ),
        ),
        (
            |losses| losses.is_out_of_band,
            0.5,
            format!("the sound is above {} Hz, which resampling to {rate} Hz removes", rate / 2),
            create_band_remedy(),
        ),
    ];
    for (is_lost, max_share, cause, (remedy, hints)) in checks {
        let lost = Vec::from_iter(
            files
                .first_entries
                .iter()
                .zip(losses)
                .filter(|file| is_lost(file.1))
                .map(|file| &files.entries[*file.0].path),
        );
        let Some(first) = lost.first() else { continue };
        let problem = format!("in {} of {} recordings {cause}", lost.len(), losses.len());
        if lost.len() as f64 > max_share * losses.len() as f64 {
            return Err(error!(File(first), "{problem}. {remedy}").with_hints(hints));
        }
        set.summary.add_note(format!("Conversion: {problem}, first in {}.", first.display()));
    }

    let mut by_category = BTreeMap::<u32, Vec<&Losses>>::new();
    for (&entry, losses) in
        files.first_entries.iter().zip(losses).filter(|file| !file.1.kept_levels[0].is_nan())
    {
        by_category.entry(set.true_label_sets[entry]).or_default().push(losses);
    }
    let categories =
        by_category.into_iter().filter(|(_, members)| members.len() > 2).take(MAX_CATEGORIES);
    let categories = Vec::from_iter(categories.map(|(true_labels, members)| {
        let summarize = |get_levels: fn(&Losses) -> &[f64]| {
            Vec::from_fn(get_levels(members[0]).len(), |index| {
                compute_moments(members.iter().map(|losses| get_levels(losses)[index]))
            })
        };
        (
            true_labels,
            [
                summarize(|losses| &losses.kept_levels),
                summarize(|losses| &losses.discarded_levels),
                summarize(|losses| &losses.channel_levels),
            ],
        )
    }));
    for (index, (first_truth, first)) in categories.iter().enumerate() {
        for (second_truth, second) in &categories[..index] {
            let [kept, bands, channels] = [0, 1, 2].map(|part| {
                first[part]
                    .iter()
                    .zip(&second[part])
                    .map(|(a, b)| (a[0] - b[0]).abs() / (a[1] + b[1]).sqrt())
                    .fold(0.0, f64::max)
            });
            let (cause, (remedy, hints)) = match bands.max(channels) {
                discarded if kept > MAX_KEPT_T || discarded < MIN_DISCARDED_T.max(3.0 * kept) => {
                    continue;
                }
                _ if bands > channels => (
                    format!("above {} Hz, which resampling to {rate} Hz removes", rate / 2),
                    create_band_remedy(),
                ),
                _ => (
                    "between their channels, which are mixed".to_owned(),
                    (
                        "Take one, confirm the mix, or keep all as bands".into(),
                        [&channel_hints[..], &hints![Features = "bands"]].concat(),
                    ),
                ),
            };
            let [first, second] = [first_truth, second_truth].map(|&true_labels| {
                names_in(&set.label_names, set.categories[true_labels as usize])
            });
            return Err(files
                .manifest
                .frame
                .create_error(format!(
                    "the recordings of {first:?} and {second:?} differ only {cause}. {remedy}"
                ))
                .with_hints(hints));
        }
    }
    Ok(())
}

/// Returns the mean and its squared standard error. Levels vary by a decibel at least.
fn compute_moments(levels: impl Iterator<Item = f64>) -> [f64; 2] {
    let levels = Vec::from_iter(levels.filter(|level| !level.is_nan()));
    let (count, mean) = (levels.len() as f64, levels.iter().sum::<f64>() / levels.len() as f64);
    let variance = levels.iter().map(|level| (level - mean).powi(2)).sum::<f64>() / (count - 1.0);
    [mean, (variance + 1.0) / count]
}
