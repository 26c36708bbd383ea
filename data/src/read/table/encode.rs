//! From a frame's columns to rows of readings.

use std::collections::{BTreeSet, HashMap};

use sharpbit_model::{Context, Result};
use sharpbit_runtime::ReadingType;

use crate::read::frame::names::list_some;
use crate::read::frame::{Frame, Value, cell};
use crate::read::limits::check_size;
use crate::read::request::Request;
use crate::read::schema::FeatureSource;
use crate::read::schema::profile::Profile;
use crate::{Dataset, Substitution};

/// Rows are transposed in blocks of this many, which stay in cache.
const BLOCK_ROW_COUNT: usize = 64;
/// The columns are freed in this many steps, so that the data is never in memory twice.
const RELEASE_COUNT: usize = 32;

/// Writes each row's readings to `set`, and empties the frame's columns. They are bytes if all are 0 or 1.
pub fn encode_rows(
    frame: &mut Frame,
    sources: &[FeatureSource],
    request: Request,
    set: &mut Dataset,
) -> Result<ReadingType> {
    // A model of flags has no way to be told that one is missing.
    let takes_flags = request.expected.is_some_and(|model| {
        model.layout.reading == ReadingType::U8 && !model.columns.features.is_empty()
    });
    let (mut are_flags, mut missing_count, mut first_missing_row) = (true, 0, usize::MAX);
    // For each run of sources with one column: its first reading, its column, and each row's level if it is nominal.
    let mut runs = Vec::new();
    for (offset, run) in sources
        .chunk_by(|a, b| a.0 == b.0)
        .scan(0, |end, run| Some((std::mem::replace(end, *end + run.len()), run)))
    {
        let column = run[0].0;
        if run[0].1.is_some() {
            runs.push((offset, column, Some(encode_levels(frame, run, set))));
            continue;
        }
        let profile = Profile::new(frame, column);
        if let Some(row) = profile.first_word_row {
            return Err(frame.create_cell_error(row, column, format!(
                "{:?} is not a number, and the model was trained on numbers here. Correct it, or leave the cell empty", frame.columns[column].get_text(row)
            )));
        }
        are_flags &= profile.is_binary() && (profile.missing_count == 0 || takes_flags);
        missing_count += profile.missing_count;
        first_missing_row = first_missing_row.min(profile.first_missing_row.unwrap_or(usize::MAX));
        runs.push((offset, column, None));
    }
    if let Some(row) = frame.rows.get(first_missing_row) {
        let substitute = if takes_flags {
            "0"
        } else {
            "their column's median, or as a value of their own if that validates better"
        };
        frame.summary.add_note(format!(
            "Missing cells: {missing_count}, the first on line {}. They count as {substitute}.",
            row.line
        ));
    }

    let reading = if are_flags { ReadingType::U8 } else { ReadingType::F32 };
    let (row_count, row_bytes) = (frame.rows.len(), sources.len() * reading.size());
    check_size(row_count as u64 * sources.len() as u64, reading.size() as u64)
        .in_file(&frame.paths[0])?;
    set.raw = vec![0; row_count * row_bytes];
    let block_count = row_count.div_ceil(BLOCK_ROW_COUNT);
    for (block_index, block) in set.raw.chunks_mut(BLOCK_ROW_COUNT * row_bytes).enumerate().rev() {
        let (first_row, mut filled_counts) = (block_index * BLOCK_ROW_COUNT, [0; BLOCK_ROW_COUNT]);
        for (offset, column, levels) in &runs {
            for ((row, readings), filled_count) in
                (first_row..).zip(block.chunks_mut(row_bytes)).zip(&mut filled_counts)
            {
                let value = frame.columns[*column].get_value(row);
                *filled_count += usize::from(value != Value::Missing);
                let (index, number) = match levels {
                    Some(levels) => levels[row]
                        .map_or((*offset, 0.0), |level| (offset + usize::from(level), 1.0)),
                    None if value == Value::Missing && takes_flags => {
                        set.substitutions.insert(row as u32, Substitution::Partial);
                        continue;
                    }
                    None => (*offset, value.to_number() as f32 + 0.0),
                };
                match reading {
                    ReadingType::U8 => readings[index] = number as u8,
                    _ => {
                        readings.as_chunks_mut().0[index] =
                            if number.is_nan() { f32::NAN } else { number }.to_le_bytes()
                    }
                }
            }
        }
        let empty_rows = (first_row..row_count)
            .zip(filled_counts)
            .filter(|(_, filled_count)| *filled_count == 0);
        set.substitutions.extend(empty_rows.map(|(row, _)| (row as u32, Substitution::Whole)));
        if block_index.is_multiple_of(block_count.div_ceil(RELEASE_COUNT).max(16)) {
            frame.columns.iter_mut().for_each(|column| column.truncate(first_row));
        }
    }
    Ok(reading)
}

/// Returns each row's index among the levels of `run`, which are those of one column.
fn encode_levels(frame: &mut Frame, run: &[FeatureSource], set: &mut Dataset) -> Vec<Option<u16>> {
    let column = &frame.columns[run[0].0];
    let to_key = |text: &str| {
        text.parse::<f32>().map_or_else(|_| cell::key(text), |number| number.to_string())
    };
    let exact = HashMap::<String, u16>::from_iter(
        run.iter().filter_map(|source| source.1.as_deref()).map(cell::key).zip(0..),
    );
    let numeric =
        HashMap::<String, u16>::from_iter(exact.iter().map(|(text, &level)| (to_key(text), level)));
    let encoded = column.encode(usize::MAX, cell::key).expect("the count has no limit");
    let levels = Vec::from_iter(
        encoded
            .texts
            .iter()
            .map(|text| exact.get(text).or_else(|| numeric.get(&to_key(text))).copied()),
    );
    let mut new_texts = BTreeSet::new();
    for (row, &code) in encoded.codes.iter().enumerate() {
        if levels[code as usize].is_none() && column.get_value(row) != Value::Missing {
            new_texts.insert(&encoded.texts[code as usize]);
            set.substitutions.insert(row as u32, Substitution::Partial);
        }
    }
    if !new_texts.is_empty() {
        let note = format!(
            "Training had no {} in {:?}. It counts as none of that column's values.",
            list_some(&Vec::from_iter(new_texts)),
            column.name
        );
        frame.summary.add_note(note);
    }
    encoded.codes.iter().map(|&code| levels[code as usize]).collect()
}
