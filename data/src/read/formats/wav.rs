//! WAV files of any rate, width and number of channels.

use std::fs::File;
use std::io::{
    Cursor, Read, Seek, SeekFrom, {self},
};
use std::path::Path;

use sharpbit_model::{Context, Error, Result, error};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoderOptions};
use symphonia::core::formats::{FormatOptions, FormatReader, TrackType};
use symphonia::core::io::{MediaSourceStream, MediaSourceStreamOptions, ReadOnlySource};
use symphonia::default::formats::WavReader;

const RATES: std::ops::RangeInclusive<u32> = 100..=768_000;
/// A recorder that writes to a pipe declares at least this many bytes, since it cannot know their number.
const MIN_PLACEHOLDER_BYTES: u64 = 0x7000_0000;
const MAX_HEADER_BYTES: u64 = 1 << 26;

pub struct Wav<'a> {
    path: &'a Path,
    reader: WavReader<'static>,
    parameters: AudioCodecParameters,
    /// In samples of each channel.
    pub len: u64,
    pub rate: u32,
    pub channel_count: usize,
    /// Its header gave another length than that of its samples.
    pub is_unfinished: bool,
}

fn create_error(path: &Path, problem: impl std::fmt::Display) -> Error {
    error!(
        File(path),
        "it is not a whole WAV file ({problem}). Copy it again, or save it as 16-bit PCM"
    )
}

/// Returns the bytes before the samples with the true sizes in them, and whether those differ from the file's.
///
/// A recorder writes the sizes when it stops. After a pipe or a power cut they are placeholders, zero or stale.
fn read_repaired_header(file: &mut File) -> io::Result<(Vec<u8>, bool)> {
    let (file_len, mut header) = (file.metadata()?.len(), Vec::new());
    let read_chunk_header = |file: &mut File, offset: u64| {
        let mut bytes = [[0; 4]; 2];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytes.as_flattened_mut())?;
        io::Result::Ok((bytes[0], u64::from(u32::from_le_bytes(bytes[1]))))
    };
    let mut data_start = 12;
    let declared = loop {
        let (name, len) = read_chunk_header(file, data_start)?;
        data_start += 8;
        if name == *b"data" {
            break len;
        }
        data_start += len.next_multiple_of(2);
        (data_start < MAX_HEADER_BYTES).ok_or_else(|| io::Error::other("it has no data chunk"))?;
    };
    let (available, declared_end) =
        (file_len - data_start, data_start + declared.next_multiple_of(2));
    let is_chunk = |(name, len): ([u8; 4], u64)| {
        let is_tag = name.starts_with(b"ID3") || name.starts_with(b"TAG");
        is_tag
            || name.iter().all(|byte| byte.is_ascii_alphanumeric() || b" _".contains(byte))
                && declared_end + len <= file_len
    };
    let is_unfinished = match declared > available {
        true => declared >= MIN_PLACEHOLDER_BYTES,
        false => read_chunk_header(file, declared_end).is_ok_and(|next| !is_chunk(next)),
    };
    let data_len = if is_unfinished { available } else { declared };
    file.rewind()?;
    file.take(data_start).read_to_end(&mut header)?;
    let to_field = |len: u64| {
        u32::try_from(len).map(u32::to_le_bytes).map_err(|_| io::Error::other("it is over 4 GiB"))
    };
    header[4..8].copy_from_slice(&to_field(data_start - 8 + data_len.next_multiple_of(2))?);
    header[data_start as usize - 4..].copy_from_slice(&to_field(data_len)?);
    Ok((header, is_unfinished))
}

impl<'a> Wav<'a> {
    /// Reads only the header.
    pub fn open(path: &'a Path) -> Result<Self> {
        let mut file = File::open(path).in_file(path)?;
        let (header, is_unfinished) =
            read_repaired_header(&mut file).map_err(|error| create_error(path, error))?;
        let source = MediaSourceStream::new(
            Box::new(ReadOnlySource::new(Cursor::new(header).chain(file))),
            MediaSourceStreamOptions::default(),
        );
        let reader = WavReader::try_new(source, FormatOptions::default())
            .map_err(|error| create_error(path, error))?;
        let described = reader.default_track(TrackType::Audio).and_then(|track| {
            let parameters = track.codec_params.as_ref()?.audio()?.clone();
            let channel_count =
                Some(parameters.channels.as_ref()?.count()).filter(|&count| count > 0)?;
            Some((
                track.num_frames?,
                parameters.sample_rate.filter(|rate| RATES.contains(rate))?,
                channel_count,
                parameters,
            ))
        });
        let (len, rate, channel_count, parameters) = described.ok_or_else(|| {
            create_error(path, format!("it has no channel at a rate in {RATES:?}"))
        })?;
        Ok(Self { path, reader, parameters, len, rate, channel_count, is_unfinished })
    }

    /// Returns the samples with their channels interleaved, where full scale is 1.
    pub fn read_samples(mut self) -> Result<Vec<f32>> {
        let path = self.path;
        let mut decoder = symphonia::default::get_codecs()
            .make_audio_decoder(&self.parameters, &AudioDecoderOptions::default())
            .map_err(|error| create_error(path, error))?;
        let (mut samples, mut block) = (Vec::new(), Vec::<f32>::new());
        while let Some(packet) =
            self.reader.next_packet().map_err(|error| create_error(path, error))?
        {
            decoder
                .decode(&packet)
                .map_err(|error| create_error(path, error))?
                .copy_to_vec_interleaved(&mut block);
            samples.extend(&block);
        }
        if self.len > (samples.len() / self.channel_count) as u64
            || samples.iter().any(|sample: &f32| !sample.is_finite())
        {
            return Err(create_error(path, "it is cut short, or a sample is not a number"));
        }
        Ok(samples)
    }
}
