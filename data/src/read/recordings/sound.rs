//! From WAV files to 16-bit samples at one rate.

use std::path::Path;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};
use sharpbit_model::columns::{Channel, Features, Recorded};
use sharpbit_model::{Context, Result, bail, error};
use sharpbit_runtime::ReadingType;

use super::losses::{Losses, check_losses};
use super::{Files, Samples, create_sample_layout};
use crate::Dataset;
use crate::clips::push_sample;
use crate::read::formats::wav::Wav;
use crate::read::limits::check_size;
use crate::read::request::Request;

/// Sound at a higher rate is resampled to this.
const MAX_DEFAULT_RATE: u32 = 16_000;
pub const FULL_SCALE: f32 = 32768.0;

struct Header {
    rate: u32,
    channel_count: usize,
    len: u64,
    is_unfinished: bool,
}

pub fn read_files(files: &Files, request: Request, set: &mut Dataset) -> Result<Samples> {
    let (Request { options, expected }, remembered) = (request, request.get_conversion());
    let headers = files.map_parallel(|_, entry| {
        let Wav { rate, channel_count, len, is_unfinished, .. } = Wav::open(&entry.path)?;
        if let Some(min_rate) = remembered.min_wav_rate.filter(|&min_rate| rate < min_rate && options.rate.is_none()) {
            bail!(File(&entry.path), [Rate], "its sample rate is {rate} Hz, and the model was trained at {min_rate} Hz, so it lacks the upper frequencies. Record at that rate, or give the model's rate to resample it");
        }
        (len > 0).ok_or_else(|| error!(File(&entry.path), "it has no samples. Remove it"))?;
        Ok(Header { rate, channel_count, len, is_unfinished })
    })?;
    let model = expected.and_then(|model| model.columns.recorded);
    let features =
        model.map(|recorded| recorded.features).or(options.features).unwrap_or(Features::LogMel);
    let channel = options.channel.or(remembered.channel);
    let gain = options.gain.or(remembered.gain_bits.map(f64::from_bits));
    let is_mono = features == Features::LogMel || channel.is_some();
    let mut rates = Vec::from_iter(headers.iter().map(|header| header.rate));
    rates.sort_unstable();
    let default_rate = rates[rates.len() / 2].min(if features == Features::LogMel {
        MAX_DEFAULT_RATE
    } else {
        u32::MAX
    });
    let [model_rate, stated_rate] = [model.and_then(|recorded| recorded.hertz()), options.rate]
        .map(|rate| rate.map(|rate| (rate.round() as u32).max(1)));
    if let Some((stated, of_model)) =
        stated_rate.zip(model_rate).filter(|(stated, of_model)| stated != of_model)
    {
        bail!(
            Options,
            [Rate],
            "the stated rate is {stated} Hz, and the model's sample rate is {of_model} Hz. Leave it out"
        );
    }
    let rate = model_rate.or(stated_rate).unwrap_or(default_rate);
    let channel_count = expected
        .map_or(if is_mono { 1 } else { headers[0].channel_count }, |model| {
            model.layout.shape.channels
        });
    let value_counts = headers.iter().map(|header| {
        header.len.saturating_mul(u64::from(rate) * channel_count as u64) / u64::from(header.rate)
    });
    check_size(value_counts.fold(0, u64::saturating_add), 4)?;

    let mut add_count = |what: &str, is_counted: &dyn Fn(&&Header) -> bool| {
        if let count @ 1.. = headers.iter().filter(is_counted).count() {
            set.summary.add_note(format!("{what}: {count} recordings."));
        }
    };
    add_count(&format!("Resampled to {rate} Hz"), &|header| header.rate != rate);
    add_count("Mixed down to one channel", &|header| {
        is_mono && header.channel_count > 1 && !matches!(channel, Some(Channel::Index(_)))
    });
    add_count("Read to the end of the file, since the header has another length", &|header| {
        header.is_unfinished
    });

    let converted = files.map_parallel(|_, entry| {
        let wav = Wav::open(&entry.path)?;
        let (source_rate, source_channel_count) = (wav.rate, wav.channel_count);
        let mut source = wav.read_samples()?;
        source.iter_mut().for_each(|sample| *sample *= gain.unwrap_or(1.0) as f32);
        let frames = source.chunks_exact(source_channel_count);
        let values: Vec<f32> = match channel.unwrap_or(Channel::Mix) {
            _ if !is_mono || source_channel_count == 1 => source.iter().map(|sample| sample * FULL_SCALE).collect(),
            Channel::Mix => frames.map(|frame| frame.iter().sum::<f32>() * FULL_SCALE / source_channel_count as f32).collect(),
            Channel::Index(index) if index < source_channel_count => frames.map(|frame| frame[index] * FULL_SCALE).collect(),
            Channel::Index(index) => {
                bail!(File(&entry.path), [Channel], "it has {source_channel_count} channels, so no channel {}. Name another", index + 1);
            }
        };
        if !is_mono && source_channel_count != channel_count {
            bail!(File(&entry.path), [Channel], "it has {source_channel_count} channels, and the others have {channel_count}. Save it like them, or choose one");
        }
        let mut losses = Losses::measure_levels(&values);
        if is_mono && channel.is_none() && source_channel_count > 1 {
            losses.measure_mixing(&source, source_channel_count, &values);
        }
        let is_band_cut = options.rate.is_none() && source_rate > rate;
        if is_mono && expected.is_none() && (is_band_cut || losses.is_mixed()) {
            losses.measure_bands(&values, source_rate, rate, is_band_cut);
        }
        let mut raw = Vec::new();
        resample(&entry.path, values, channel_count, source_rate, rate)?.into_iter().for_each(|value| push_sample(&mut raw, ReadingType::I16, value));
        (!raw.is_empty()).ok_or_else(|| error!(File(&entry.path), "it has no samples. Remove it"))?;
        Ok((vec![raw], losses))
    })?;
    let (raw_files, losses): (Vec<_>, Vec<_>) = converted.into_iter().unzip();
    check_losses(
        files,
        &losses,
        set,
        options.gain.is_some(),
        gain.unwrap_or(1.0),
        [rates[rates.len() - 1], rate],
    )?;

    let conversion = &mut set.columns.conversion;
    (conversion.channel, conversion.gain_bits, conversion.min_wav_rate) =
        (channel, gain.map(f64::to_bits), Some(rates[0].min(rate)));
    let recorded = Recorded { millihertz: Some(u64::from(rate) * 1000), features, mixed: None };
    Ok(Samples {
        layout: create_sample_layout(ReadingType::I16, channel_count)?,
        recorded,
        files: raw_files,
        has_captures: false,
    })
}

fn resample(
    path: &Path,
    values: Vec<f32>,
    channel_count: usize,
    source_rate: u32,
    rate: u32,
) -> Result<Vec<f32>> {
    if source_rate == rate {
        return Ok(values);
    }
    let len = values.len() / channel_count;
    let mut resampler =
        Fft::<f32>::new(source_rate as usize, rate as usize, 2048, channel_count, FixedSync::Input)
            .in_file(path)?;
    let input = InterleavedSlice::new(&values, channel_count, len).in_file(path)?;
    Ok(resampler.process_all(&input, len, None).in_file(path)?.take_data())
}
