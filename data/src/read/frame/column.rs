//! One column's cells, at four bytes each: a number as an `f32`, and a text as an index into a dictionary.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use sharpbit_model::Location;

use super::cell::{
    Mark, {self},
};

/// In a column of numbers, a text's index is added to these bits, which makes a NaN.
const FIRST_TEXT_BITS: u32 = f32::NAN.to_bits();
const MAX_TEXTS_AMONG_NUMBERS: usize = 1 << 22;

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    /// A word for yes or no.
    Flag(bool),
    Missing,
    Word,
}

impl Value {
    /// Returns NaN for a missing value or a word.
    pub fn to_number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Flag(flag) => flag.into(),
            Self::Missing | Self::Word => f64::NAN,
        }
    }
}

/// Counts the changes between consecutive numbers that rounding to `f32` removes.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundingLoss {
    previous: f64,
    change_count: usize,
    lost_count: usize,
}

impl RoundingLoss {
    /// With more different values than a byte has steps, rounding loses nothing that a model could use.
    const ENOUGH_VALUES: usize = 256;

    pub fn push(&mut self, number: f64) {
        // Smaller changes are the noise of decimal arithmetic, as in 0.30000000000000004.
        if (number - self.previous).abs() > 1e-13 * number.abs() {
            self.change_count += 1;
            self.lost_count += usize::from(number as f32 == self.previous as f32);
        }
        self.previous = number;
    }

    /// Returns what is wrong and the remedy, if the `rounded` numbers have lost their differences.
    pub fn describe(self, rounded: impl Iterator<Item = f32>) -> Option<String> {
        let mut distinct = std::collections::HashSet::new();
        let is_lost = self.lost_count > 1
            && 5 * self.lost_count > self.change_count
            && rounded
                .map(f32::to_bits)
                .all(|bits| !distinct.insert(bits) || distinct.len() < Self::ENOUGH_VALUES);
        is_lost.then(|| format!(
            "a 32-bit float cannot hold the differences between its readings, which are near {0}. Subtract a constant such as {0} from it, here and in the firmware",
            self.previous as f32
        ))
    }
}

#[derive(Clone, Debug, Default)]
struct Dictionary {
    /// One after another.
    texts: String,
    /// The end of each text, and its value.
    entries: Vec<(usize, Value)>,
    indices: HashMap<Box<str>, usize>,
}

impl Dictionary {
    /// Past this many, texts are stored each time that they occur. A clock or an identifier never repeats one.
    const MAX_INDEXED_TEXTS: usize = 1 << 14;

    fn get_text(&self, index: usize) -> &str {
        &self.texts[index.checked_sub(1).map_or(0, |previous| self.entries[previous].0)
            ..self.entries[index].0]
    }

    /// Returns the index of `text`.
    fn insert(&mut self, text: &str, value: Value) -> usize {
        let (len, is_indexed) = (self.entries.len(), self.entries.len() < Self::MAX_INDEXED_TEXTS);
        if len > 0 && self.get_text(len - 1) == text {
            return len - 1;
        } else if (is_indexed || !matches!(value, Value::Number(_)))
            && let Some(&index) = self.indices.get(text)
        {
            return index;
        }
        self.indices.extend(is_indexed.then(|| (text.into(), len)));
        self.texts.push_str(text);
        self.entries.push((self.texts.len(), value));
        len
    }
}

/// A column's different texts in order of appearance, and which of them each row has.
pub struct Encoded {
    pub texts: Vec<String>,
    pub first_rows: Vec<usize>,
    pub codes: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// The format declares that even its numbers are names.
    pub is_nominal: bool,
    /// Numbers keep their text too, as labels, identifiers and clocks need.
    is_verbatim: bool,
    cells: Vec<u32>,
    dictionary: Option<Box<Dictionary>>,
    pub rounding_loss: RoundingLoss,
    /// The line and text of the first number with each [`Mark`] in the current file.
    pub(super) marks: [Option<Box<(u32, String)>>; 4],
    /// A file whose numbers in this column are ambiguous, with the problem.
    pub ambiguity: Option<(PathBuf, Location, String)>,
    /// A file that lacks this column.
    pub absent_from: Option<PathBuf>,
}

impl Column {
    pub fn new(name: &str, is_verbatim: bool) -> Self {
        Self { name: cell::normalize(name), is_verbatim, ..Self::default() }
    }

    pub fn set_nominal(&mut self) {
        (self.is_nominal, self.is_verbatim) = (true, true);
    }

    pub fn push_text(&mut self, text: &str, thousands: Option<char>, line: u32) {
        let number = match thousands.filter(|&mark| cell::has_thousands(text, mark)) {
            _ if self.is_nominal => None,
            Some(mark) => cell::number(&text.replace(mark, "")),
            None => cell::number(text),
        };
        let value = match number.filter(|(number, _)| (*number as f32).is_finite()) {
            Some((number, mark)) => {
                if mark != Mark::None {
                    self.marks[mark as usize]
                        .get_or_insert_with(|| Box::new((line, text.to_owned())));
                }
                self.rounding_loss.push(number);
                Value::Number(number)
            }
            None if cell::is_missing(text) => Value::Missing,
            None if self.is_nominal => Value::Word,
            None => cell::flag(text).map_or(Value::Word, Value::Flag),
        };
        self.push_value(text, value);
    }

    /// NaN is a missing value.
    pub fn push_number(&mut self, number: f64) {
        if self.is_verbatim || !(number as f32).is_finite() {
            return self.push_text(&number.to_string(), None, 0);
        }
        self.rounding_loss.push(number);
        self.push_value("", Value::Number(number));
    }

    fn push_value(&mut self, text: &str, value: Value) {
        let bits = match value {
            // Adding zero turns −0 into 0.
            Value::Number(number) if !self.is_verbatim => (number as f32 + 0.0).to_bits(),
            _ => {
                let index = self.dictionary.get_or_insert_default().insert(text, value);
                if index == MAX_TEXTS_AMONG_NUMBERS && !self.is_verbatim {
                    let numbers = std::mem::replace(self, Self::new(&self.name.clone(), true));
                    self.append(numbers);
                    return self.push_value(text, value);
                }
                index as u32 + if self.is_verbatim { 0 } else { FIRST_TEXT_BITS }
            }
        };
        self.cells.push(bits);
    }

    pub(super) fn append(&mut self, mut other: Self) {
        if other.dictionary.is_none() && !self.is_verbatim {
            self.cells.append(&mut other.cells);
        }
        for row in 0..other.cells.len() {
            self.push_value(&other.get_text(row), other.get_value(row));
        }
        self.rounding_loss.change_count += other.rounding_loss.change_count;
        self.rounding_loss.lost_count += other.rounding_loss.lost_count;
        self.ambiguity = self.ambiguity.take().or(other.ambiguity);
    }

    fn get_text_index(&self, row: usize) -> Option<usize> {
        match self.cells[row] {
            index if self.is_verbatim => Some(index as usize),
            bits => f32::from_bits(bits).is_nan().then(|| (bits - FIRST_TEXT_BITS) as usize),
        }
    }

    pub fn get_value(&self, row: usize) -> Value {
        match self.get_text_index(row).zip(self.dictionary.as_ref()) {
            Some((index, dictionary)) => dictionary.entries[index].1,
            None => Value::Number(f32::from_bits(self.cells[row]).into()),
        }
    }

    pub fn get_text(&self, row: usize) -> Cow<'_, str> {
        match self.get_text_index(row).zip(self.dictionary.as_ref()) {
            Some((index, dictionary)) => dictionary.get_text(index).into(),
            None => f32::from_bits(self.cells[row]).to_string().into(),
        }
    }

    pub fn iter_values(&self) -> impl ExactSizeIterator<Item = Value> + Clone {
        (0..self.cells.len()).map(|row| self.get_value(row))
    }

    /// Encodes the rows by `canonicalize` of their text. Returns `None` past `max_count` different texts.
    pub fn encode(
        &self,
        max_count: usize,
        canonicalize: impl Fn(&str) -> String,
    ) -> Option<Encoded> {
        let (mut by_cell, mut by_text) = (HashMap::new(), HashMap::new());
        let (mut texts, mut first_rows, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        for (row, cell) in self.cells.iter().enumerate() {
            codes.push(*by_cell.entry(cell).or_insert_with(|| {
                *by_text.entry(canonicalize(&self.get_text(row))).or_insert_with_key(|text| {
                    texts.push(text.clone());
                    first_rows.push(row);
                    texts.len() as u32 - 1
                })
            }));
            if texts.len() > max_count {
                return None;
            }
        }
        Some(Encoded { texts, first_rows, codes })
    }

    /// Returns a hash of each row's text, which is the same in every file.
    pub fn hash_rows(&self) -> Vec<u32> {
        let mut previous = None;
        Vec::from_fn(self.cells.len(), |row| {
            previous.take_if(|(cell, _)| *cell != self.cells[row]);
            previous
                .get_or_insert_with(|| (self.cells[row], cell::group_hash(&self.get_text(row))))
                .1
        })
    }

    pub(super) fn retain(&mut self, is_kept: &[bool]) {
        let mut is_kept = is_kept.iter();
        self.cells.retain(|_| is_kept.next() == Some(&true));
    }

    /// Frees the cells from `row_count` on.
    pub fn truncate(&mut self, row_count: usize) {
        self.cells.truncate(row_count);
        self.cells.shrink_to_fit();
    }
}
