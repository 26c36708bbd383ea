//! Opening a file as bytes or as text, gzipped or not.

use std::fs::File;
use std::io::{
    BufRead, BufReader, ErrorKind, Read, {self},
};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use sharpbit_model::{Context, Error, Location, Result, error};

use super::limits::MAX_LINE_BYTES;

const HEAD_LINES: usize = 200;
/// A head of long lines ends after this many bytes, once it has `MIN_HEAD_LINES`.
const HEAD_BYTES: usize = 1 << 18;
const MIN_HEAD_LINES: usize = 12;

pub fn create_damage_error(path: &Path, error: impl std::fmt::Display) -> Error {
    error!(File(path), "it is damaged or cut short: {error}. Copy it again")
}

pub fn create_encoding_error(path: &Path, line: u32) -> Error {
    error!(
        Data,
        [Encoding = "windows-1252"],
        "it is not UTF-8. Save it as UTF-8 (\"CSV UTF-8\" in Excel), or name its encoding"
    )
    .at(path, Location::new(line, None))
}

pub fn open_bytes(path: &Path) -> Result<Box<dyn BufRead>> {
    let mut file = BufReader::new(File::open(path).in_file(path)?);
    Ok(if file.fill_buf().in_file(path)?.starts_with(&[0x1f, 0x8b]) {
        Box::new(BufReader::new(MultiGzDecoder::new(file)))
    } else {
        Box::new(file)
    })
}

/// Returns the file's text with a line feed at the end of every line. The caller checks that it is valid UTF-8.
pub fn open_text(path: &Path, encoding: Option<&'static Encoding>) -> Result<impl BufRead + use<>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .utf8_passthru(true)
        .bom_override(true)
        .strip_bom(true)
        .build(open_bytes(path)?);
    Ok(BufReader::with_capacity(1 << 16, LineFeeds { inner: decoded, last: b'\n', line_len: 0 }))
}

/// Returns each line with its number.
pub fn read_lines(
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> Result<impl Iterator<Item = Result<(u32, String)>>> {
    Ok((1..=u32::MAX).zip(open_text(path, encoding)?.lines()).map(|(number, line)| match line {
        Ok(line) => Ok((number, line)),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(create_encoding_error(path, number))
        }
        Err(error) => Err(create_damage_error(path, error)),
    }))
}

/// Returns the first lines, from which the format is detected. Invalid bytes are replaced.
pub fn read_head(path: &Path, encoding: Option<&'static Encoding>) -> Result<String> {
    let (mut text, mut head) = (open_text(path, encoding)?, Vec::new());
    for line_count in 0..HEAD_LINES {
        if (line_count >= MIN_HEAD_LINES && head.len() > HEAD_BYTES)
            || head.len() > 4 * MAX_LINE_BYTES
        {
            break;
        }
        text.read_until(b'\n', &mut head).map_err(|error| create_damage_error(path, error))?;
    }
    Ok(String::from_utf8_lossy_owned(head))
}

/// Makes line ends uniform, so that line numbers in messages are the editor's.
struct LineFeeds<R> {
    inner: R,
    last: u8,
    line_len: usize,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let len = self.inner.read(buffer)?;
            if len == 0 {
                buffer[0] = b'\n';
                return Ok(usize::from(
                    !b"\r\n".contains(&std::mem::replace(&mut self.last, b'\n')),
                ));
            }
            if self.last != b'\r' && !buffer[..len].contains(&b'\r') {
                (kept, self.last) = (len, buffer[len - 1]);
                break;
            }
            for index in 0..len {
                let byte = buffer[index];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from([self.last, byte] != *b"\r\n");
                self.last = byte;
            }
        }
        let after_end = buffer[..kept].iter().rev().position(|&byte| byte == b'\n');
        self.line_len = after_end.unwrap_or(self.line_len + kept);
        if self.line_len > MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "a line is over the limit of {MAX_LINE_BYTES} bytes"
            )));
        }
        Ok(kept)
    }
}
