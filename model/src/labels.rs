//! The names and kinds of labels.

use sharpbit_runtime::LabelSet;

/// The names of the labels in `set`.
pub fn names_in(label_names: &[String], set: LabelSet) -> Vec<String> {
    let name =
        |label: usize| label_names.get(label).map_or("(unknown to the model)", String::as_str);
    set.iter().map(|label| name(label).to_owned()).collect()
}

/// Names for labels that have none.
pub fn numbered_labels(count: usize) -> Vec<String> {
    (0..count).map(|label| label.to_string()).collect()
}

/// The class or the grade of a row that has one label.
pub fn class_of(true_labels: LabelSet) -> usize {
    true_labels.iter().next().unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum LabelKind {
    /// Any number of labels may be true.
    Labels,
    /// Each input has exactly one.
    Classes,
    /// Each row has a grade, and each group is a list to rank.
    #[cfg_attr(feature = "clap", value(skip))]
    Grades,
}
