//! How label cells are written, in training data and in files of results alike.

use std::borrow::Cow;

use crate::read::frame::cell;

pub fn says_none(text: &str) -> bool {
    text.eq_ignore_ascii_case("none") || ["[]", "()", "{}", "-"].contains(&text)
}

pub fn says_unknown(text: &str) -> bool {
    text.eq_ignore_ascii_case("unknown")
}

/// Whether it says yes, no, or that nobody knows.
pub fn is_flag(text: &str) -> bool {
    cell::flag(text).is_some() || cell::is_missing(text) || says_unknown(text)
}

/// Reads cells that say yes or no to a label, and refuses those that could also mean "unknown".
/// `P` is a cell's place, which comes back with a complaint.
#[derive(Debug)]
pub struct Flags<P> {
    any_no: bool,
    any_zero: bool,
    first_minus_one: Option<P>,
    first_blank: Option<P>,
}

impl<P> Default for Flags<P> {
    fn default() -> Self {
        Self { any_no: false, any_zero: false, first_minus_one: None, first_blank: None }
    }
}

impl<P: Copy> Flags<P> {
    /// `None` where the label is not known.
    pub fn read(&mut self, text: &str, index: P) -> Result<Option<bool>, (P, String)> {
        let flag = cell::flag(text);
        match flag {
            Some(true) => {}
            Some(false) if text == "0" => (self.any_no, self.any_zero) = (true, true),
            Some(false) => {
                self.any_no = true;
                match cell::number(text) {
                    Some((0.0, _)) => self.any_zero = true,
                    Some(_) => _ = self.first_minus_one.get_or_insert(index),
                    None => {}
                }
            }
            None if text == "?" || says_unknown(text) => {}
            None if cell::is_missing(text) => _ = self.first_blank.get_or_insert(index),
            None => {
                let remedy = match cell::number(text) {
                    Some((value, _)) if value.fract() != 0.0 => "Apply a threshold to a score",
                    _ => {
                        "Remove any row of totals. Names of labels go in one column that lists them"
                    }
                };
                return Err((
                    index,
                    format!(
                        "{text:?} is not a label's value. Write 0 or 1, yes or no, true or false, or ? if it is unknown. {remedy}"
                    ),
                ));
            }
        }
        Ok(flag)
    }

    /// What shows only once every cell is read.
    pub fn finish(self) -> Result<(), (P, String)> {
        match (self.first_minus_one, self.first_blank) {
            (Some(index), _) if self.any_zero => Err((index, "the labels have both 0 and -1, so -1 could mean no or unknown. Write 0 for no, and ? for unknown".into())),
            (_, Some(index)) if !self.any_no => Err((index, "no label is ever 0 or no, so an empty cell could mean no or unknown. Write 0 where a label is false".into())),
            _ => Ok(()),
        }
    }
}

/// The names in a cell such as `a;b`, `a, b`, `a|b`, `a + b` or `['a', 'b']`.
pub fn split_items(text: &str) -> impl Iterator<Item = &str> {
    let inner = [('[', ']'), ('(', ')'), ('{', '}')]
        .iter()
        .find_map(|&(open, close)| text.strip_circumfix(open, close));
    let pieces = inner.unwrap_or(text).split([';', ',', '|']).flat_map(|item| item.split(" + "));
    pieces
        .map(|item| item.trim().trim_matches(['\'', '"']))
        .filter(|item| !item.is_empty() && !says_none(item))
}

/// The same, where spaces may separate names too.
pub fn words(text: &str, by_spaces: bool) -> impl Iterator<Item = &str> {
    let words =
        split_items(text).flat_map(move |item| item.split(move |c: char| by_spaces && c == ' '));
    words.filter(|word| !word.is_empty())
}

/// A name, with a whole number written one way however it was saved. A fraction is no name.
pub fn spelling(word: &str) -> Option<Cow<'_, str>> {
    match word.parse::<f64>() {
        Ok(number) if number.is_finite() && number.fract() != 0.0 => None,
        Ok(number) if number.abs() < 1e15 => Some((number as i64).to_string().into()),
        _ => Some(word.into()),
    }
}

/// A key that sorts `pump2` before `pump10`.
pub fn natural(name: &str) -> (String, Option<u64>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.to_lowercase(), name[stem.len()..].parse().ok())
}
