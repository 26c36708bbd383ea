//! Audacity's label tracks: a line `start⇥end⇥label` for each region of one recording, in seconds.

use std::path::Path;

use sharpbit_model::{Location, Result, error};

use crate::read::frame::{Frame, cell};
use crate::read::request::Options;
use crate::read::source::read_lines;

/// A point label stands for this many seconds on each side of it.
const POINT_RADIUS: f64 = 0.5;

/// Returns a manifest of the regions of `recording` that the track at `path` labels.
pub fn read(path: &Path, recording: &Path, options: &Options) -> Result<Frame> {
    let mut frame =
        Frame::with_verbatim(path, &["start", "end", "label", "file"].map(str::to_owned), |_| {
            true
        })?;
    frame.declarations.has_literal_labels = true;
    for line in read_lines(path, options.encoding)? {
        let (number, line) = line?;
        // A line that starts with a backslash has the frequencies of the region above it.
        if line.trim().is_empty() || line.starts_with('\\') {
            continue;
        }
        let mut rest = line.trim();
        let times = [(); 2].map(|()| {
            let word;
            (word, rest) = rest
                .trim_start()
                .split_once(char::is_whitespace)
                .unwrap_or((rest.trim_start(), ""));
            cell::number(word).map(|number| number.0)
        });
        let [Some(mut start), Some(mut end)] = times else {
            let error = error!(
                Data,
                "{line:?} is not a start, an end and a label. Name a label track that Audacity exported"
            );
            return Err(error.at(path, Location::new(number, None)));
        };
        if start == end {
            (start, end) = ((start - POINT_RADIUS).max(0.0), end + POINT_RADIUS);
            frame
                .summary
                .add_note(format!("A point label stands for {POINT_RADIUS} s on each side of it."));
        }
        frame.push_row(
            number,
            &[&start.to_string(), &end.to_string(), rest.trim(), &recording.to_string_lossy()],
        )?;
    }
    Ok(frame)
}
