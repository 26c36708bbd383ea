//! IDX files, the format of MNIST.

use std::fs;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use npyz::NpyFile;
use sharpbit_model::{Context, Result, bail, error};

use crate::read::limits::check_size;
use crate::read::source;

const MAX_BYTES: usize = 1 << 31;
const BYTE: &str = "|u1";

pub struct Idx {
    pub path: PathBuf,
    /// As NumPy names it. Its last digit is its size.
    dtype: &'static str,
    sides: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Idx {
    /// Reads the file in `folder` that has this name, in any letter case, with dots for dashes, gzipped or not.
    pub fn find(directory: &Path, name: &str) -> Result<Self> {
        let entries =
            fs::read_dir(directory).in_file(directory)?.flatten().map(|entry| entry.path());
        let matches = |path: &PathBuf| {
            let found = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            path.is_file() && found.trim_end_matches(".gz").replace('.', "-") == name
        };
        let missing = || {
            error!(
                File(directory),
                "it has no {name} or {name}.gz. Name the folder with the four IDX files"
            )
        };
        Self::read(&entries.filter(matches).min().ok_or_else(missing)?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut reader = source::open_bytes(path)?;
        let bad = |problem: String| error!(File(path), "{problem}. Download it again");
        let mut word = || {
            let mut word = [0; 4];
            reader
                .read_exact(&mut word)
                .map_err(|error| bad(format!("its header cannot be read: {error}")))?;
            Result::<_>::Ok(word)
        };
        let (dtype, size, axes) = match word()? {
            [0, 0, 0x08, axes] => (BYTE, 1, axes),
            [0, 0, 0x09, axes] => ("|i1", 1, axes),
            [0, 0, 0x0b, axes] => (">i2", 2, axes),
            [0, 0, 0x0c, axes] => (">i4", 4, axes),
            [0, 0, 0x0d, axes] => (">f4", 4, axes),
            [0, 0, 0x0e, axes] => (">f8", 8, axes),
            _ => return Err(bad("its header is not that of an IDX file".into())),
        };
        let sides = (0..axes)
            .map(|_| Ok(u32::from_be_bytes(word()?) as usize))
            .collect::<Result<Vec<_>>>()?;
        let len = sides.iter().fold(size, |len: usize, &side| len.saturating_mul(side));
        if len > MAX_BYTES {
            bail!(File(path), "it has {len} bytes, and the limit is {MAX_BYTES}");
        }
        check_size(len as u64, 2).in_file(path)?;
        let mut bytes = Vec::new();
        // Reading past the end makes gzip check its CRC.
        reader
            .take(len as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| bad(error.to_string()))?;
        if bytes.len() != len {
            return Err(bad(format!("its length does not match its header's {sides:?}")));
        }
        Ok(Self { path: path.to_owned(), dtype, sides, bytes })
    }

    pub fn sides_of_bytes<const AXES: usize>(&self) -> Result<[usize; AXES]> {
        let sides = self.sides[..].try_into().ok().filter(|_| self.dtype == BYTE);
        sides.ok_or(format!("it is not an IDX file of bytes with {AXES} axes")).in_file(&self.path)
    }

    /// The same array behind NumPy's header, so that one reader serves both formats.
    pub fn into_npy(self) -> Result<NpyFile<Box<dyn Read>>> {
        let shape: String = self.sides.iter().map(|side| format!("{side},")).collect();
        let text =
            format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({shape})}}\n", self.dtype);
        let header =
            [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()]
                .concat();
        NpyFile::new(Box::new(Cursor::new(header).chain(Cursor::new(self.bytes))) as _)
            .in_file(&self.path)
    }
}
