//! The WISDM laboratory's logs: records `user,activity,nanoseconds,x,y,z;` with no header.
//!
//! The published file has lines with two records, records that end in `,;`, and one record with no z.

use std::path::Path;

use sharpbit_model::Result;

use crate::read::frame::Frame;
use crate::read::request::Request;
use crate::read::source::read_lines;
use crate::summary::ExclusionReason;

const NAMES: [&str; 6] = ["user", "activity", "timestamp_ns", "x", "y", "z"];
const SAMPLE_RATE: f64 = 20.0;
/// Ten seconds, as the data set's authors cut it.
const WINDOW_LEN: usize = 200;

fn parse_record(record: &str) -> Option<[&str; 6]> {
    let cells: [&str; 6] =
        Vec::from_iter(record.trim_suffix(',').split(',').map(str::trim)).try_into().ok()?;
    let is_number = |text: &&str| text.parse::<f64>().is_ok();
    (is_number(&cells[0]) && !is_number(&cells[1]) && cells[2..].iter().all(is_number))
        .then_some(cells)
}

pub fn is_match<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> bool {
    2 * lines.clone().filter_map(|line| parse_record(line.split_once(';')?.0)).count()
        > lines.count()
}

pub fn read(path: &Path, request: Request) -> Result<Frame> {
    let mut frame = Frame::new(path, &NAMES.map(str::to_owned), request)?;
    (frame.declared_rates[0], frame.declarations.window_len) =
        (Some(SAMPLE_RATE), Some(WINDOW_LEN));
    for line in read_lines(path, request.options.encoding)? {
        let (number, line) = line?;
        for record in line.split(';').map(str::trim).filter(|record| !record.is_empty()) {
            match parse_record(record) {
                Some(cells) => frame.push_row(number, &cells)?,
                None => frame.exclude_line(ExclusionReason::IncompleteLine, number),
            }
        }
    }
    Ok(frame)
}
