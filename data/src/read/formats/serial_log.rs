//! What Arduino's serial monitor and plotter show: `12:34:56.789 -> 0.1,0.2` and `ax:0.1,ay:0.2`, or both at once.

use std::collections::HashMap;
use std::path::Path;

use sharpbit_model::{Location, Result, error};

use crate::read::frame::{Frame, cell};
use crate::read::request::Request;
use crate::read::source::{read_head, read_lines};
use crate::summary::ExclusionReason;

const STAMP_COLUMN: &str = "timestamp";
const SEPARATORS: [char; 5] = [';', '\t', ' ', '|', '"'];
/// With a larger share of incomplete lines, the log is not what its first lines suggest.
const MAX_INCOMPLETE_SHARE: f64 = 0.2;

struct Line<'a> {
    stamp: Option<&'a str>,
    /// Empty unless the readings are named.
    names: Vec<&'a str>,
    cells: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Self {
        let is_time =
            |text: &str| text.contains(':') && text.starts_with(|c: char| c.is_ascii_digit());
        let (stamp, rest) = match line.trim_start_matches('"').split_once(" ->") {
            Some((stamp, rest)) if is_time(stamp.trim()) => (Some(stamp.trim()), rest),
            _ => (None, line),
        };
        let has_decimal_commas = rest.trim_end_matches(';').contains(';')
            && !rest.contains('.')
            && rest.split(';').all(|field| field.matches(',').count() < 2);
        let words = Vec::from_iter(
            rest.split(|mark| SEPARATORS.contains(&mark) || mark == ',' && !has_decimal_commas)
                .flat_map(|word| word.split_inclusive([':', '=']))
                .filter(|word| !word.is_empty()),
        );
        let is_name = |word: &str| {
            word.ends_with([':', '='])
                && word.contains(char::is_alphabetic)
                && !word.starts_with("qid")
        };
        match words.as_chunks::<2>() {
            (pairs @ [_, ..], [])
                if pairs.iter().all(|[name, value]| is_name(name) && !is_name(value)) =>
            {
                Self {
                    stamp,
                    names: pairs
                        .iter()
                        .map(|[name, _]| name.trim_end_matches([':', '=']).trim_prefix('>'))
                        .collect(),
                    cells: pairs.iter().map(|[_, value]| *value).collect(),
                }
            }
            _ => Self { stamp, names: Vec::new(), cells: words },
        }
    }

    fn has_readings(&self) -> bool {
        let number_count = self
            .cells
            .iter()
            .filter(|text| cell::number(text).is_some() || text.eq_ignore_ascii_case("nan"))
            .count();
        2 * number_count >= self.cells.len().max(1)
            && !self.cells.iter().any(|text| text.ends_with([':', '=']))
    }
}

pub fn is_match<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let (mut line_count, mut match_count) = (0, 0);
    for text in lines {
        let line = text.contains([':', '=']).then(|| Line::parse(text));
        line_count += 1;
        match_count += usize::from(line.is_some_and(|line| {
            line.stamp.is_some() || (!line.names.is_empty() && line.has_readings())
        }));
    }
    2 * match_count > line_count
}

pub fn read(path: &Path, request: Request) -> Result<Frame> {
    let head = read_head(path, request.options.encoding)?;
    let first_lines = Vec::from_iter(head.lines().map(Line::parse));
    let mut form_counts = HashMap::new();
    for line in first_lines.iter().filter(|line| line.has_readings()) {
        *form_counts.entry((line.cells.len(), &line.names, line.stamp.is_some())).or_insert(0) += 1;
    }
    let (_, (cell_count, reading_names, is_stamped)) =
        form_counts.into_iter().map(|(form, count)| (count, form)).max().ok_or_else(|| {
            error!(File(path), "its first lines have no readings. Remove the messages at its start")
        })?;
    let is_complete = |line: &Line| {
        line.has_readings()
            && (line.cells.len(), line.names.len(), line.stamp.is_some())
                == (cell_count, reading_names.len(), is_stamped)
            && line
                .names
                .iter()
                .zip(reading_names)
                .all(|(name, expected)| name.eq_ignore_ascii_case(expected))
    };
    let is_header = |line: &&Line| {
        line.cells.len() == cell_count
            && line.cells.iter().all(|text| {
                cell::number(text).is_none() && text.len() < 16 && !text.ends_with(['.', '!'])
            })
    };
    let header = first_lines
        .iter()
        .take_while(|line| !is_complete(line))
        .filter(|line| !line.cells.is_empty())
        .last()
        .filter(is_header);
    let mut names = match header {
        _ if !reading_names.is_empty() => {
            Vec::from_iter(reading_names.iter().map(|name| name.to_string()))
        }
        Some(header) => Vec::from_iter(header.cells.iter().map(|name| name.to_string())),
        None => Vec::from_fn(cell_count, |index| format!("column {}", index + 1)),
    };
    let stamp_name =
        if names.iter().any(|name| name == STAMP_COLUMN) { "host timestamp" } else { STAMP_COLUMN };
    names.extend(is_stamped.then(|| stamp_name.to_owned()));

    let (mut frame, mut incomplete_lines) = (Frame::new(path, &names, request)?, Vec::new());
    for line in read_lines(path, request.options.encoding)? {
        let (number, text) = line?;
        let mut line = Line::parse(&text);
        if is_complete(&line) {
            line.cells.extend(line.stamp);
            frame.push_row(number, &line.cells)?;
        } else if line.cells.is_empty() || header.is_some_and(|header| header.cells == line.cells) {
            frame.is_after_blank = true;
        } else if line.has_readings() {
            frame.exclude_line(ExclusionReason::IncompleteLine, number);
            incomplete_lines.push(number);
        } else {
            frame.exclude_line(ExclusionReason::TextLine, number);
        }
    }
    if incomplete_lines.len() as f64 > 2.0 + MAX_INCOMPLETE_SHARE * frame.rows.len() as f64 {
        let error = error!(
            Data,
            "{} lines have other readings than {names:?}. Print every channel on each line",
            incomplete_lines.len()
        );
        return Err(error.at(path, Location::new(incomplete_lines[0], None)));
    }
    Ok(frame.finish_text())
}
