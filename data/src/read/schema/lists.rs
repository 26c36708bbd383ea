//! A lone label column whose cells list names, name one class, or hold grades.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use sharpbit_model::labels::numbered_labels;
use sharpbit_model::{Error, Result, hints};
use sharpbit_runtime::{LabelSet, MAX_LABELS};

use super::hints::{is_class, is_event, is_plural};
use super::label_text::{natural, says_none, says_unknown, spelling, split_items, words};
use super::labels::Labels;
use crate::read::frame::cell::{
    Mark, {self},
};
use crate::read::frame::names::{Names, list_some};
use crate::read::frame::{Encoded, Frame};
use crate::read::request::{LabelKind, Request};

/// The most different cells in a column that lists labels.
pub const MAX_LISTS: usize = 1 << 20;
const MAX_GRADE: usize = 31;
/// With this many different numbers, a column may hold a quantity.
const MIN_QUANTITY_VALUE_COUNT: usize = 16;
const NEGATIONS: [&str; 6] = ["no", "not", "non", "without", "kein", "keine"];

struct ListColumn<'a> {
    frame: &'a Frame,
    column: usize,
    encoded: &'a Encoded,
    /// The model's names, unless they are to be found here.
    model_names: Option<&'a [String]>,
    /// As the user or the model states it.
    kind: Option<LabelKind>,
    is_literal: bool,
}

/// Returns the names and kind of the labels, and the category of each of `encoded`'s texts where it is known.
pub fn parse_column(
    frame: &mut Frame,
    column: usize,
    encoded: &Encoded,
    request: Request,
) -> Result<(Labels, Vec<Option<LabelSet>>)> {
    let list = ListColumn {
        frame,
        column,
        encoded,
        model_names: request.expected.map(|model| model.label_names),
        kind: request.get_label_kind(),
        is_literal: frame.declarations.has_literal_labels,
    };
    let mut notes = Vec::new();
    let (names, sets) = if list.kind == Some(LabelKind::Grades) {
        list.parse_grades()?
    } else {
        list.parse_names(&mut notes)?
    };
    let has_one_each = names.len() > 1 && sets.iter().flatten().all(|set| set.iter().count() == 1);
    let kind = list.kind.or(has_one_each.then_some(LabelKind::Classes));
    let labels =
        Labels { names, list: Some(frame.columns[column].name.clone()), kind, ..Labels::default() };
    notes.into_iter().for_each(|note| frame.summary.add_note(note));
    Ok((labels, sets))
}

type Parsed = (Vec<String>, Vec<Option<LabelSet>>);

impl<'a> ListColumn<'a> {
    fn get_name(&self) -> &str {
        &self.frame.columns[self.column].name
    }

    fn iter_texts(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.encoded.texts.iter().map(String::as_str)
    }

    fn create_error(&self, text: &str, problem: String) -> Error {
        let row =
            self.encoded.first_rows[self.iter_texts().position(|other| other == text).unwrap_or(0)];
        match self.is_literal {
            true => self.frame.create_row_error(row, problem),
            false => self.frame.create_cell_error(row, self.column, problem),
        }
    }

    /// Label `n` stands for grade `n`. LETOR writes −1 for a candidate that nobody judged.
    fn parse_grades(&self) -> Result<Parsed> {
        let parse_grade = |text: &str| match cell::key(text).parse::<usize>() {
            Ok(grade @ ..=MAX_GRADE) => Ok(Some(grade)),
            _ if text == "-1" || cell::is_missing(text) => Ok(None),
            _ => Err(self.create_error(
                text,
                format!("{text:?} is not a grade. Write a whole number from 0 to {MAX_GRADE}"),
            )),
        };
        let grades = self.iter_texts().map(parse_grade).collect::<Result<Vec<_>>>()?;
        let names = numbered_labels(grades.iter().flatten().max().unwrap_or(&0) + 1);
        Ok((names, grades.into_iter().map(|grade| Some(LabelSet::from_iter([grade?]))).collect()))
    }

    /// Fails if the `known` texts are the values of a quantity.
    fn check_not_quantity(&self, known: &[&str]) -> Result<()> {
        let Some(numbers) = known.iter().map(|text| cell::number(text)).collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        if self.is_literal || self.model_names.is_some() || self.kind == Some(LabelKind::Classes) {
            return Ok(());
        }
        let is_listed =
            self.kind.is_some() || self.frame.declarations.is_indexed || is_plural(self.get_name());
        let is_decimal = |&(value, mark): &(f64, Mark)| {
            value.fract() != 0.0 && (mark == Mark::Point || !is_listed)
        };
        if let Some(index) = numbers.iter().position(is_decimal) {
            let text = known[index];
            let (task, condition) = match text.contains(',') {
                true => ("labels", "the comma separates labels"),
                false => ("classes", "each value is a class"),
            };
            return Err(self.create_error(text, format!(
                "{text:?} is a measurement, not a label, and sharpbit does not train a regression. Cut the column into classes, or name other columns. Choose the task `{task}` if {condition}"
            )).with_hints(hints![Labels, Task = task]));
        }
        let is_numbering =
            numbers.iter().all(|number| (0.0..=known.len() as f64).contains(&number.0));
        let are_classes = is_listed || is_numbering && is_class(self.get_name());
        if known.len() >= MIN_QUANTITY_VALUE_COUNT && !are_classes {
            return Err(self.create_error(known[0], format!(
                "the column has {} different numbers, which may be a measurement, and sharpbit does not train a regression. Choose the task `classes` if each is a class, or cut the column into classes", known.len()
            )).with_hints(hints![Task = "classes"]));
        }
        Ok(())
    }

    /// Whether spaces separate names, where no other mark does.
    fn splits_at_spaces(&self, known: &[&str]) -> Result<bool> {
        if let Some(names) = self.model_names {
            return Ok(!self.is_literal
                && self.kind != Some(LabelKind::Classes)
                && !names.iter().any(|name| name.contains(' ')));
        } else if self.is_literal
            || self.kind == Some(LabelKind::Classes)
            || known.iter().any(|text| split_items(text).count() > 1)
        {
            return Ok(false);
        }
        let lone = HashSet::<String>::from_iter(
            known.iter().flat_map(|text| split_items(text)).map(str::to_lowercase),
        );
        let phrases = || known.iter().filter(|text| text.contains(' '));
        let is_lone = |word: &str| lone.contains(&word.to_lowercase());
        let Some(example) = phrases().find(|text| words(text, true).any(is_lone)) else {
            return Ok(false);
        };
        let is_negated = |text: &&&str| {
            words(text, true).any(|word| NEGATIONS.contains(&word.to_lowercase().as_str()))
        };
        if phrases().all(|text| words(text, true).all(is_lone)) {
            Ok(true)
        } else if phrases().any(|text| is_negated(&text)) {
            Ok(false)
        } else if self.kind.is_some() || self.get_name().eq_ignore_ascii_case("tags") {
            Ok(true)
        } else if is_plural(self.get_name()) {
            Err(self.create_error(example, format!(
                "{example:?} could be one class or a list of labels. Choose the task `classes`, or `labels` to split it at its spaces"
            )).with_hints(hints![Task = "classes", Task = "labels"]))
        } else {
            Ok(false)
        }
    }

    /// Whether an empty cell is one that nobody filled in. Otherwise it lists no label.
    fn is_empty_unknown(&self, known: &[&str], by_spaces: bool) -> Result<bool> {
        if self.is_literal
            || self.kind == Some(LabelKind::Classes)
            || self.iter_texts().any(says_none)
        {
            return Ok(true);
        }
        let name = self.get_name();
        let is_list = self.kind.is_some()
            || self.frame.declarations.is_indexed
            || known.len() < 2
            || by_spaces
            || known.iter().any(|text| split_items(text).count() > 1 || text.starts_with('['))
            || is_plural(name)
            || is_event(name);
        if is_list || is_class(name) || !self.iter_texts().any(str::is_empty) {
            return Ok(!is_list);
        }
        Err(self.create_error("", "an empty cell could mean an unknown class or no label. Choose the task `classes` to exclude such rows, or `labels` to use them".into()).with_hints(hints![Task = "classes", Task = "labels"]))
    }

    fn parse_names(&self, notes: &mut Vec<String>) -> Result<Parsed> {
        // A model may have a class that is called "none", "unknown" or "tench, Tinca tinca".
        let model_names = HashSet::<String>::from_iter(
            self.model_names.iter().copied().flatten().map(|name| cell::key(name)),
        );
        let cells = HashSet::<&str>::from_iter(self.iter_texts());
        let lists_other_cells = |text: &str| {
            split_items(text).count() > 1 && split_items(text).all(|item| cells.contains(item))
        };
        let is_whole_name = |text: &str| match self.model_names {
            Some(_) => model_names.contains(&cell::key(text)),
            None => {
                self.kind == Some(LabelKind::Classes)
                    && !lists_other_cells(text)
                    && cell::number(text).is_none()
                    && (says_none(text) || !cell::is_missing(text))
            }
        };
        let is_marked_unknown = |text: &str| {
            !self.is_literal
                && !is_whole_name(text)
                && ((cell::is_missing(text) && !says_none(text)) || says_unknown(text))
        };
        let known = Vec::from_iter(
            self.iter_texts().filter(|text| !text.is_empty() && !is_marked_unknown(text)),
        );
        self.check_not_quantity(&known)?;
        let by_spaces = self.splits_at_spaces(&known)?;
        let is_empty_unknown = self.is_empty_unknown(&known, by_spaces)?;
        if !is_empty_unknown && self.iter_texts().any(str::is_empty) {
            notes.push(
                "A row with an empty list has no label. Write ? where the labels are unknown."
                    .to_owned(),
            );
        }
        let spell_name = |word: &'a str| match spelling(word) {
            // A code such as 007 keeps its zeros.
            Some(number) if word.parse::<i64>().is_err() && !is_whole_name(word) => number,
            _ => word.into(),
        };
        let split_names = |text: &'a str| -> Vec<Cow<'a, str>> {
            if is_whole_name(text) {
                vec![text.into()]
            } else {
                words(text, by_spaces).map(spell_name).collect()
            }
        };

        let mut names = self.model_names.map_or_default(<[String]>::to_vec);
        if self.model_names.is_none() {
            let mut found = HashSet::new();
            for &text in &known {
                names.extend(
                    split_names(text)
                        .into_iter()
                        .filter(|name| found.insert(name.to_lowercase()))
                        .map(Cow::into_owned),
                );
                if names.len() > MAX_LABELS {
                    let problem = format!(
                        "the column lists over {MAX_LABELS} labels, which is the limit. Merge or remove the rare ones"
                    );
                    return Err(self.create_error(text, problem));
                }
            }
            names.sort_by_cached_key(|name| natural(name));
        }

        let (index, mut foreign, mut sets) = (Names::new(&names), BTreeSet::new(), Vec::new());
        // A file that numbers its labels from 0 can be read with a model that names them.
        let is_numbered = self.model_names.is_some()
            && known.iter().flat_map(|text| split_items(text)).any(|item| item == "0")
            && names.iter().all(|name| name.parse::<i64>().is_err());
        let mut is_any_found = false;
        for text in self.iter_texts() {
            if if text.is_empty() { is_empty_unknown } else { is_marked_unknown(text) } {
                sets.push(None);
                continue;
            }
            let mut set = Vec::new();
            for word in split_names(text) {
                let label = match word.parse::<i64>() {
                    Ok(number) if is_numbered => {
                        usize::try_from(number).ok().filter(|&label| label < names.len())
                    }
                    Ok(_) => names.iter().position(|name| *name == word),
                    Err(_) => index.find(&word).or_else(|| {
                        names.iter().position(|name| cell::key(name) == cell::key(&word))
                    }),
                };
                if label.is_none()
                    && (self.is_literal && !self.frame.declarations.allows_new_labels
                        || names.len() == MAX_LABELS)
                {
                    let problem = format!(
                        "the model has no label {word:?}, only {}. Use the same names",
                        list_some(&names)
                    );
                    return Err(self.create_error(text, problem));
                }
                is_any_found |= label.is_some();
                set.push(label.unwrap_or(names.len()));
                foreign.extend(label.is_none().then_some(word));
            }
            sets.push(Some(set.into_iter().collect()));
        }
        let foreign = Vec::from_iter(foreign);
        if !is_any_found && !foreign.is_empty() {
            let problem = format!(
                "its labels are {}, and the model's are {}. Use the same names",
                list_some(&foreign),
                list_some(&names)
            );
            return Err(self.create_error(known[0], problem));
        } else if !foreign.is_empty() {
            notes.push(format!(
                "The model has no label {}. Rows with one count as wrong.",
                list_some(&foreign)
            ));
        }
        Ok((names, sets))
    }
}
