//! Statistics of one column's values.

use crate::read::frame::{Frame, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    pub number_count: usize,
    pub flag_count: usize,
    pub word_count: usize,
    pub missing_count: usize,
    pub zero_count: usize,
    pub min: f64,
    pub max: f64,
    pub has_fractions: bool,
    /// Steps between consecutive numbers of one file: up, down, level, and unlike the step before.
    pub rise_count: usize,
    pub fall_count: usize,
    pub repeat_count: usize,
    pub uneven_count: usize,
    pub first_word_row: Option<usize>,
    pub first_missing_row: Option<usize>,
}

impl Profile {
    pub fn new(frame: &Frame, column: usize) -> Self {
        let mut profile = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, ..Self::default() };
        let (mut previous, mut previous_step) = (None::<(u32, f64)>, None::<f64>);
        for (index, (value, row)) in
            frame.columns[column].iter_values().zip(&frame.rows).enumerate()
        {
            match value {
                Value::Flag(_) => profile.flag_count += 1,
                Value::Missing => {
                    profile.missing_count += 1;
                    profile.first_missing_row.get_or_insert(index);
                }
                Value::Word => {
                    profile.word_count += 1;
                    profile.first_word_row.get_or_insert(index);
                }
                Value::Number(number) => {
                    profile.number_count += 1;
                    profile.zero_count += usize::from(number == 0.0);
                    (profile.min, profile.max) = (profile.min.min(number), profile.max.max(number));
                    profile.has_fractions |= number as i64 as f64 != number && number.abs() < 1e15;
                    let before = previous
                        .replace((row.file_index, number))
                        .filter(|before| before.0 == row.file_index);
                    let step = before.map(|before| number - before.1);
                    if let Some(step) = step {
                        profile.rise_count += usize::from(step > 0.0);
                        profile.fall_count += usize::from(step < 0.0);
                        profile.repeat_count += usize::from(step == 0.0);
                        profile.uneven_count += usize::from(
                            previous_step.is_some_and(|other| (step - other).abs() > 0.05 * step),
                        );
                    }
                    previous_step = step;
                }
            }
        }
        profile
    }

    pub fn count_filled(&self) -> usize {
        self.number_count + self.flag_count + self.word_count
    }

    /// Whether every value that is not missing is 0 or 1, or yes or no.
    pub fn is_binary(&self) -> bool {
        self.word_count == 0 && !self.has_fractions && self.min >= 0.0 && self.max <= 1.0
    }

    /// Whether it holds yes or no, or numbers that are mostly 0.
    pub fn is_count(&self) -> bool {
        self.word_count == 0 && (self.is_binary() || 2 * self.zero_count > self.number_count)
    }

    pub fn is_strictly_rising(&self) -> bool {
        self.rise_count > 0 && self.fall_count + self.repeat_count == 0
    }

    /// A clock may restart, and may be slower than the rows.
    pub fn is_mostly_rising(&self) -> bool {
        3 * self.fall_count < self.rise_count
    }
}
