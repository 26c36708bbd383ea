//! One parser for each file format, and the detection of a file's format from its content.

pub mod arff;
pub mod audacity;
pub mod delimited;
mod dialect;
pub mod edge_impulse;
pub mod idx;
pub mod libsvm;
pub mod npy;
mod serial_log;
pub mod wav;
mod wisdm;

use std::io::Read;
use std::path::Path;

use sharpbit_model::{Result, bail, error};

use super::frame::Frame;
use super::request::{Options, Request};
use super::source::{create_damage_error, open_bytes, read_head};

/// The first bytes, the name and the conversion step of each format that is not read.
const UNSUPPORTED: [(&[u8], &str, &str); 14] = [
    (
        b"MATLAB",
        "a MATLAB file",
        "In Python, numpy.savez(file, x=m['inputs'], y=m['labels']) converts m = scipy.io.loadmat(file). In MATLAB, writetable saves CSV",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel spreadsheet", SAVE_SHEET),
    (
        b"\x89HDF",
        "an HDF5 file",
        "Read it with h5py, and save it with numpy.savez(file, x=inputs, y=labels)",
    ),
    (
        b"PAR1",
        "a Parquet file",
        "Convert it with pandas.read_parquet(file).to_csv(other, index=False)",
    ),
    (
        b"ARROW1",
        "an Arrow file",
        "Convert it with pandas.read_feather(file).to_csv(other, index=False)",
    ),
    (b"SQLite", "an SQLite database", "Export the table as CSV"),
    (b"TDSm", "a LabVIEW TDMS file", "Export it as CSV"),
    (b"fLaC", "a FLAC file", CONVERT_SOUND),
    (b"OggS", "an Ogg file", CONVERT_SOUND),
    (b"ID3\x03", "an MP3 file", CONVERT_SOUND),
    (b"ID3\x04", "an MP3 file", CONVERT_SOUND),
    (b"\xfd7zXZ", "an XZ archive", UNPACK),
    (b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (b"SBIT", "a sharpbit model", "Name a data file"),
];
pub const SAVE_SHEET: &str = "Save the sheet as \"CSV UTF-8\"";
pub const CONVERT_SOUND: &str = "Convert it to WAV, as with `ffmpeg -i FILE FILE.wav`";
pub const UNPACK: &str = "Unpack it, and name the directory";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Directory,
    Npz,
    Npy,
    Idx,
    Wav,
    Image,
    Arff,
    Libsvm,
    Delimited,
    SerialLog,
    Wisdm,
    /// One sample in Edge Impulse's JSON or CBOR.
    EdgeImpulse,
}

impl Format {
    pub fn detect(path: &Path, options: &Options) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Directory);
        } else if path.exists() && !path.is_file() {
            bail!(
                File(path),
                "it is a pipe or a device, and must be read twice. Save it to a file"
            );
        }
        let mut magic = Vec::new();
        open_bytes(path)?
            .take(262)
            .read_to_end(&mut magic)
            .map_err(|error| create_damage_error(path, error))?;
        let is_tar = magic.get(257..) == Some(b"ustar");
        let unsupported = UNSUPPORTED.into_iter().find(|(start, ..)| magic.starts_with(start));
        if let Some((_, name, remedy)) =
            unsupported.or(is_tar.then_some((&[], "a tar archive", UNPACK)))
        {
            bail!(File(path), "it is {name}, which sharpbit does not read. {remedy}");
        }
        match magic[..] {
            [b'P', b'K', 3 | 5, ..] => return Ok(Self::Npz),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => return Ok(Self::Npy),
            [0, 0, 8..=14, 1..=4, ..] => return Ok(Self::Idx),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => {
                return Ok(Self::Wav);
            }
            [0xa1..=0xa4 | 0xbf, 0x67 | 0x69, b'p', ..] => return Ok(Self::EdgeImpulse),
            _ if super::directory::FileKind::of(path)
                == Some(super::directory::FileKind::Image) =>
            {
                return Ok(Self::Image);
            }
            _ => {}
        }
        let head = read_head(path, options.encoding)?;
        if head.trim().is_empty() {
            bail!(File(path), "it is empty. Save it again");
        } else if head.contains('\0') {
            bail!(
                File(path),
                [Encoding = "utf-16le"],
                "it is in no format that sharpbit reads. Save it as CSV in UTF-8, or name its encoding"
            );
        }
        let lines = head
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['#', '%']));
        let is_attribute =
            |line: &str| line.get(..10).is_some_and(|word| word.eq_ignore_ascii_case("@attribute"));
        Ok(match lines.clone().next() {
            None if head.trim_start().starts_with('%') => Self::Arff,
            _ if lines.clone().any(is_attribute) => Self::Arff,
            Some(line)
                if line.starts_with("{\"")
                    || ["{", "["].contains(&line)
                    || line.starts_with("[{") =>
            {
                Self::EdgeImpulse
            }
            _ if serial_log::is_match(lines.clone()) => Self::SerialLog,
            _ if wisdm::is_match(lines.clone()) => Self::Wisdm,
            _ if libsvm::is_match(lines) => Self::Libsvm,
            _ => Self::Delimited,
        })
    }
}

/// Reads a file of rows. `all_paths` are the files of the data set, whose widest decides LIBSVM's columns.
pub fn read_frame(path: &Path, all_paths: &[&Path], request: Request) -> Result<Frame> {
    match Format::detect(path, request.options)? {
        Format::Arff => arff::read(path, request),
        Format::Libsvm => libsvm::read(path, all_paths, request),
        Format::Delimited => delimited::read(path, request),
        Format::SerialLog => serial_log::read(path, request),
        Format::Wisdm => wisdm::read(path, request),
        Format::EdgeImpulse => edge_impulse::read_sample(path),
        _ => Err(error!(
            File(path),
            "it is not a table or a log, as the other data is. Name files of one kind"
        )),
    }
}
