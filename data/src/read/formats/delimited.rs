//! CSV, TSV and their kin.

use std::path::Path;

use csv::StringRecord;
use sharpbit_model::{Error, Location, Result, error};

pub use super::dialect::HeaderNames;
use super::dialect::{CsvDialect, create_reader, get_extent, split_cells};
use crate::read::frame::{Frame, cell};
use crate::read::request::{Options, Request};
use crate::read::schema::hints::LABEL_HEADINGS;
use crate::read::source::{create_damage_error, create_encoding_error, open_text, read_head};
use crate::summary::ExclusionReason;

/// Enough of a model's features to recognise a header by.
const HEADER_FEATURE_COUNT: usize = 20;

pub fn read(path: &Path, request: Request) -> Result<Frame> {
    read_with(path, request.options, &list_header_names(request)?, |names| {
        Frame::new(path, names, request)
    })
}

/// Returns the names by which the header of the requested data is recognised.
pub fn list_header_names(request: Request) -> Result<HeaderNames> {
    let features = request.expected.map_or_default(|model| &model.columns.features[..]);
    let has_named_columns = !features.is_empty() || request.options.labels.is_some();
    let features = Vec::from_iter(
        features.iter().take(HEADER_FEATURE_COUNT).map(|feature| feature.column.clone()),
    );
    let headings = if has_named_columns { &[][..] } else { &LABEL_HEADINGS };
    Ok(HeaderNames::new(headings, &request.get_label_columns()?, &features))
}

/// Reads a table in which every cell keeps its text.
pub fn read_verbatim(path: &Path, options: &Options, known: &HeaderNames) -> Result<Frame> {
    read_with(path, options, known, |names| Frame::with_verbatim(path, names, |_| true))
}

fn read_with(
    path: &Path,
    options: &Options,
    known: &HeaderNames,
    create_frame: impl FnOnce(&[String]) -> Result<Frame>,
) -> Result<Frame> {
    let dialect = CsvDialect::detect(&read_head(path, options.encoding)?, known)
        .ok_or_else(|| error!(File(path), "it has no cells. Save it again"))?;
    let (names, mut frame) = (&dialect.names, create_frame(&dialect.names)?);
    (frame.thousands, frame.declarations.is_headerless) = (dialect.thousands, !dialect.has_header);

    let mut reader = create_reader(open_text(path, options.encoding)?, dialect.separator);
    let (mut record, min_len, mut previous_line) = (StringRecord::new(), get_extent(names), 0);
    // A short row is an error unless it is the last.
    let mut short_row = None;
    for record_index in 0.. {
        let result = reader.read_record(&mut record);
        let line = reader.position().line() as u32 - 1;
        match result {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) if matches!(error.kind(), csv::ErrorKind::Utf8 { .. }) => {
                return Err(create_encoding_error(path, line));
            }
            Err(error) => return Err(create_damage_error(path, error)),
        }
        frame.is_after_blank |= line > std::mem::replace(&mut previous_line, line) + 1;
        let mut cells = split_cells(&record, dialect.separator);
        let extent = get_extent(&cells);
        if let Some((_, problem)) = short_row.take_if(|_| extent > 0) {
            return Err(Error::file(path, problem));
        }
        if record_index < dialect.title_count + usize::from(dialect.has_header) {
            if record_index < dialect.title_count && extent > 0 {
                frame.exclude_line(ExclusionReason::Title, line);
            }
        } else if extent == 0 && cells.len() < names.len().max(2) {
            frame.is_after_blank = true;
        } else if is_comment(&cells, min_len) {
            frame.exclude_line(ExclusionReason::Comment, line);
        } else if cells.len() >= min_len && cells.iter().zip(names).all(|(cell, name)| cell == name)
        {
            frame.exclude_line(ExclusionReason::RepeatedHeader, line);
            frame.is_after_blank = true;
        } else if cells.len() >= min_len && extent <= names.len() {
            cells.resize(names.len(), "");
            frame.push_row(line, &cells)?;
        } else if cells.iter().all(|text| cell::number(text).is_none() && !text.contains('\n')) {
            frame
                .log_defect
                .get_or_insert_with(|| create_ragged_row_error(path, line, &cells, names.len()));
            frame.exclude_line(ExclusionReason::TextLine, line);
        } else if cells.len() < min_len {
            short_row = Some((line, create_ragged_row_error(path, line, &cells, names.len())));
        } else {
            return Err(create_ragged_row_error(path, line, &cells, names.len()));
        }
    }
    if let Some((line, error)) = short_row {
        frame.log_defect.get_or_insert(error);
        frame.exclude_line(ExclusionReason::IncompleteLine, line);
    }
    Ok(frame.finish_text())
}

/// A full row that starts with `#` is data, such as `#1003,19.5,`.
fn is_comment(cells: &[&str], min_len: usize) -> bool {
    cells[0].starts_with('#')
        && !cell::is_missing(cells[0])
        && (cells.len() < min_len
            || get_extent(cells) == 1
            || cells[0].starts_with("# ") && cell::number(&cells[0][2..]).is_none())
}

fn create_ragged_row_error(path: &Path, line: u32, cells: &[&str], column_count: usize) -> Error {
    let remedy = match cells.iter().any(|cell| cell.contains('\n')) {
        true => "Close the quotation mark that opens on an earlier line",
        false if cells.len() > column_count => {
            "Put quotation marks around a cell that has the separator in it"
        }
        false => "Complete the row, or remove it",
    };
    error!(Data, "the row has {} cells, and the header has {column_count}. {remedy}", cells.len())
        .at(path, Location::new(line, Some(cells.len().min(column_count) + 1)))
}
