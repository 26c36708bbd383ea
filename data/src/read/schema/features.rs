//! The role of a column that no option, label or model has claimed.

use sharpbit_model::{Result, hints};

use super::Usage;
use super::clock::parse_time_of_day;
use super::groups::{Identifier, is_function};
use super::hints::{GroupLevel, Hint, get_hint, is_quantity};
use super::labels::Labels;
use super::leakage::is_associated;
use super::profile::Profile;
use crate::read::frame::{Frame, Value, cell};
use crate::summary::Role;

/// The most values of a nominal feature, and the most of one that is kept by name.
const MAX_LEVELS: usize = 256;
const MAX_KEPT_LEVELS: usize = 1024;
/// With fewer rows, a column can rise or lack repeats by chance.
const MIN_TELLING_ROWS: usize = 20;
/// How many rows are searched for a repeated number.
const SAMPLE_ROW_COUNT: usize = 5000;

pub enum Kind {
    Number,
    /// A reading of 0 or 1 for each of these values.
    Nominal(Vec<String>),
    /// An identifier that repeats.
    GroupCandidate(Identifier),
    Other(Role, &'static str),
}

const ROW_NAMES: Kind = Kind::Other(Role::Identifier, "it names rows");

pub struct Inspection<'a> {
    pub frame: &'a Frame,
    pub column: usize,
    pub profile: Profile,
    pub usage: Usage,
    /// For training data only.
    pub labels: Option<&'a Labels>,
}

impl Inspection<'_> {
    fn get_name(&self) -> &str {
        &self.frame.columns[self.column].name
    }

    fn is_sampled(&self) -> bool {
        matches!(self.usage, Usage::Steps | Usage::Samples)
    }

    /// Returns what the column is if its values bear out its name.
    pub fn classify_by_name(&self) -> Option<Kind> {
        let Self { frame, column, profile, .. } = self;
        if profile.count_filled() == 0 {
            return Some(Kind::Other(Role::Ignored, "it is empty"));
        }
        let is_time =
            |row: usize| parse_time_of_day(&frame.columns[*column].get_text(row)).is_some();
        match get_hint(self.get_name()) {
            // Beside features, it could be a power source.
            None if self.usage == Usage::References
                && self.get_name().eq_ignore_ascii_case("source")
                && profile.word_count == 0 =>
            {
                let identifier = Identifier::new(frame, *column, GroupLevel::Session);
                Some(if identifier.is_repeating() {
                    Kind::GroupCandidate(identifier)
                } else {
                    ROW_NAMES
                })
            }
            Some(Hint::Id(_)) => self.classify_identifier(),
            Some(Hint::Label) if self.usage == Usage::Samples => Some(Kind::Other(
                Role::Ignored,
                "a recording's labels come from its manifest or its name",
            )),
            Some(Hint::Label) if self.labels.is_some_and(|labels| self.is_copy_of(labels)) => {
                Some(Kind::Other(Role::Ignored, "it is another form of the labels"))
            }
            Some(Hint::Split) if !profile.has_fractions => {
                Some(Kind::Other(Role::Ignored, "it names published splits"))
            }
            Some(Hint::Timestamp(_)) if !profile.is_count() => {
                Some(Kind::Other(Role::Timestamp, "its name says so"))
            }
            Some(Hint::Clock(_))
                if profile.first_word_row.map_or(profile.is_mostly_rising(), is_time) =>
            {
                Some(Kind::Other(Role::Timestamp, "its name says so, and its values are times"))
            }
            _ => None,
        }
    }

    fn classify_identifier(&self) -> Option<Kind> {
        let identifier = Identifier::detect(self.frame, self.column, &self.profile)?;
        let has_q_axis = || {
            self.get_name().eq_ignore_ascii_case("id")
                && self.frame.columns.iter().any(|column| column.name.eq_ignore_ascii_case("iq"))
        };
        let change_count = self.profile.rise_count + self.profile.fall_count;
        // A sensor's whole readings repeat too, but change from one sample to the next.
        let is_signal = self.is_sampled() && 8 * change_count > self.profile.number_count;
        if self.profile.is_strictly_rising()
            || !identifier.is_repeating() && !is_signal && !has_q_axis()
        {
            Some(ROW_NAMES)
        } else {
            (!is_signal && !has_q_axis()).then_some(Kind::GroupCandidate(identifier))
        }
    }

    fn is_copy_of(&self, labels: &Labels) -> bool {
        let hashes = self.frame.columns[self.column].hash_rows();
        is_function(&hashes, &labels.true_label_sets)
            && is_function(&labels.true_label_sets, &hashes)
    }

    /// Returns what the column is by its values alone. A column that `is_kept` is a feature or an error.
    pub fn classify_by_values(&self, is_kept: bool) -> Result<Kind> {
        let (column, profile) = (&self.frame.columns[self.column], &self.profile);
        let Some(word_row) = profile.first_word_row else {
            // Filling in the median would make such a column a constant.
            if profile.missing_count > 0
                && self.usage != Usage::Samples
                && !self.frame.declarations.is_indexed
                && let Some(levels @ [_]) = self.list_levels(16).as_deref()
            {
                return Ok(Kind::Nominal(levels.to_vec()));
            }
            return if is_kept { Ok(Kind::Number) } else { self.classify_numbers() };
        };
        let (text, filled_count) = (column.get_text(word_row), profile.count_filled());
        let text_count = filled_count - profile.number_count;
        let levels = self.list_levels(MAX_KEPT_LEVELS);
        let level_count = levels.as_ref().map_or(usize::MAX, Vec::len);
        let is_varied = level_count > MAX_LEVELS
            || (filled_count >= MIN_TELLING_ROWS && 2 * level_count > filled_count);
        let is_stray = profile.number_count > 0
            && (level_count > 32
                || profile.has_fractions
                || 5 * text_count < filled_count.max(MIN_TELLING_ROWS));
        if is_stray && profile.number_count >= text_count
            || cell::has_unit(&text) && (level_count > 32 || is_varied || is_stray)
        {
            return Err(self.frame.create_cell_error(word_row, self.column, format!(
                "{text:?} is not a number. Write the number alone, leave the cell empty if it is missing, or leave the column out"
            )).with_hints(hints![Ignore]));
        }
        Ok(match levels {
            Some(_) if self.usage == Usage::Samples && !is_varied => {
                Kind::Other(Role::Ignored, "it is text, and a channel is numbers")
            }
            Some(levels) if is_kept || !is_varied => Kind::Nominal(levels),
            None if is_kept => {
                let problem = format!(
                    "the column has over {MAX_KEPT_LEVELS} different texts, so it cannot be a feature. Do not keep it"
                );
                return Err(self
                    .frame
                    .create_cell_error(word_row, self.column, problem)
                    .with_hints(hints![Keep]));
            }
            _ if parse_time_of_day(&text).is_some() => {
                Kind::Other(Role::Timestamp, "its values are times")
            }
            _ if level_count >= filled_count.min(MAX_KEPT_LEVELS) => ROW_NAMES,
            _ => Kind::Other(Role::Ignored, "it is free text"),
        })
    }

    /// Returns the column's different values in order, unless there are over `max_count`.
    fn list_levels(&self, max_count: usize) -> Option<Vec<String>> {
        let column = &self.frame.columns[self.column];
        let encoded = column.encode(max_count, cell::key)?;
        let filled = encoded
            .texts
            .into_iter()
            .zip(encoded.first_rows)
            .filter(|&(_, row)| column.get_value(row) != Value::Missing);
        let mut levels = Vec::from_iter(filled.map(|(text, _)| text));
        levels.sort();
        Some(levels)
    }

    /// Numbers that only count the rows are no feature, but a sensor can look the same.
    fn classify_numbers(&self) -> Result<Kind> {
        let profile = &self.profile;
        let count = profile.number_count.min(SAMPLE_ROW_COUNT);
        if count < MIN_TELLING_ROWS || profile.flag_count > 0 || is_quantity(self.get_name()) {
            return Ok(Kind::Number);
        }
        let is_even = 10 * profile.uneven_count < profile.number_count;
        let is_rising = profile.is_strictly_rising() && (is_even || !profile.has_fractions);
        let is_counter = is_rising
            && !profile.has_fractions
            && profile.max - profile.min < profile.number_count as f64
            && profile.min.abs() <= 1.0;
        let is_crowded =
            !profile.has_fractions && 20.0 * (profile.max - profile.min) < (count * count) as f64;
        let has_no_repeat = || {
            let mut seen = std::collections::HashSet::new();
            let numbers = self.frame.columns[self.column].iter_values().map(Value::to_number);
            numbers
                .filter(|number| !number.is_nan())
                .take(count)
                .all(|number| seen.insert(number.to_bits()))
        };
        if is_counter && (self.column == 0 || self.is_sampled()) {
            Ok(Kind::Other(Role::Identifier, "it counts the rows"))
        } else if self.is_sampled() {
            Ok(if is_rising {
                Kind::Other(Role::Timestamp, "it rises like a clock")
            } else {
                Kind::Number
            })
        } else if !(is_rising || is_crowded && has_no_repeat()) {
            Ok(Kind::Number)
        } else if self
            .labels
            .is_some_and(|labels| is_associated(&self.frame.columns[self.column], labels))
        {
            let name = self.get_name();
            Err(self.frame.create_error(format!(
                "column {} ({name:?}) never repeats a value, like an ID or a clock, and yet it predicts the labels. Keep it if it is a sensor, or else ignore it",
                self.column + 1
            )).with_hints(hints![Keep = name, Ignore = name]))
        } else {
            Ok(Kind::Other(
                Role::Identifier,
                "it never repeats a value, and says nothing of the labels",
            ))
        }
    }
}
