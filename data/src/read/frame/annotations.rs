//! Rows that describe a table and are no part of its data.

use super::names::split_words;
use super::{Column, Frame, Value};
use crate::summary::ExclusionReason;

const TOTAL_WORDS: [&str; 12] = [
    "total", "totals", "subtotal", "sum", "average", "avg", "mean", "count", "summe", "gesamt",
    "totale", "totaal",
];
/// How many rows at the end may hold totals.
const LAST_ROW_COUNT: usize = 4;
/// How many rows show that a column holds numbers.
const SAMPLE_ROW_COUNT: usize = 20;

pub fn exclude_annotation_rows(frame: &mut Frame) {
    let filled_rows = || (0..frame.rows.len()).filter(|&row| !frame.rows[row].is_empty);
    let first_rows = Vec::from_iter(filled_rows().take(SAMPLE_ROW_COUNT));
    let total_rows = Vec::from_iter(
        filled_rows().rev().take(LAST_ROW_COUNT).take_while(|&row| is_total_row(frame, row)),
    );
    let units_row = first_rows
        .split_first()
        .filter(|(row, below)| is_units_row(frame, **row, below))
        .map(|(row, _)| *row);
    frame.exclude_rows(ExclusionReason::TotalRow, |_, row| total_rows.contains(&row));
    frame.exclude_rows(ExclusionReason::UnitsRow, |_, row| units_row == Some(row));
}

/// It has no number and no word that recurs below it, and has text or a dash above a column of numbers.
fn is_units_row(frame: &Frame, row: usize, below: &[usize]) -> bool {
    let is_number = |column: &Column, row: usize| matches!(column.get_value(row), Value::Number(_));
    let is_word = |column: &Column| matches!(column.get_value(row), Value::Word | Value::Flag(_));
    let is_data = |column: &Column| {
        is_number(column, row)
            || is_word(column)
                && below.iter().any(|&other| column.get_text(other) == column.get_text(row))
    };
    let has_unit = |column: &Column| {
        (is_word(column) || column.get_text(row) == "-")
            && below.iter().any(|&row| is_number(column, row))
            && below
                .iter()
                .all(|&row| is_number(column, row) || column.get_value(row) == Value::Missing)
    };
    !frame.columns.iter().any(is_data) && frame.columns.iter().any(has_unit)
}

/// Its first filled cell has a word such as "Total", which no row of data has in that column.
fn is_total_row(frame: &Frame, row: usize) -> bool {
    let Some(column) = frame.columns.iter().find(|column| !column.get_text(row).is_empty()) else {
        return false;
    };
    let text = column.get_text(row);
    let words = split_words(&text);
    let is_repeat =
        |other: usize| column.get_value(other) == Value::Word && column.get_text(other) == text;
    words.len() <= 2
        && words.iter().any(|word| TOTAL_WORDS.contains(&word.as_str()))
        && !(0..row).any(is_repeat)
}
