//! Finding columns and labels by name.

use std::collections::HashMap;

use super::cell::normalize;

/// A list of names, indexed for look-ups.
pub struct Names<'a> {
    exact: HashMap<&'a str, usize>,
    /// `None` where two names fold alike.
    folded: HashMap<String, Option<usize>>,
}

impl<'a> Names<'a> {
    pub fn new<T: AsRef<str> + ?Sized + 'a>(names: impl IntoIterator<Item = &'a T>) -> Self {
        let (mut exact, mut folded) = (HashMap::new(), HashMap::new());
        for (index, name) in names.into_iter().map(T::as_ref).enumerate() {
            exact.entry(name).or_insert(index);
            folded.entry(fold(name)).and_modify(|entry| *entry = None).or_insert(Some(index));
        }
        Self { exact, folded }
    }

    /// Returns the index of the first equal name, or else of the only one that differs just in case and spacing.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.folded.get(&fold(name))?)
    }
}

/// Returns `name` without what differs between its spellings.
pub fn fold(name: &str) -> String {
    normalize(name.trim_start_matches("# ")).to_lowercase().replace([' ', '_', '-'], "")
}

/// Splits a name such as `time_ms`, `Time (ms)` or `sourceID` into lower-case words.
pub fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((previous.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter);
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns a few of `names`, for a message.
pub fn list_some<T: std::fmt::Debug>(names: &[T]) -> String {
    let list =
        |names: &[T]| Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", ");
    match names.len() {
        ..=16 => list(names),
        len => format!("{}, … {} ({len} in all)", list(&names[..4]), list(&names[len - 6..])),
    }
}
