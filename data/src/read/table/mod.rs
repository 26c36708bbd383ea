//! From a frame to inputs: each row, or windows of a continuous log.

mod encode;
mod series;

use sharpbit_model::layout::Layout;
use sharpbit_model::{Context, Result, bail, hints};
use sharpbit_runtime::reference::layers::Shape;

use super::frame::Frame;
use super::request::Request;
use super::schema::clock::Clock;
use super::schema::sample_rate::{resolve_sample_rate, to_millihertz};
use super::schema::{Schema, Usage, infer_schema};
use crate::summary::ExclusionReason;
use crate::{Dataset, Grouping};

pub fn assemble(mut frame: Frame, request: Request) -> Result<Dataset> {
    let Request { options, expected } = request;
    let model = expected.filter(|model| !model.columns.features.is_empty());
    let is_log = options.window.is_some()
        || expected.map_or(frame.declarations.window_len.is_some(), |model| {
            model.columns.window.is_some()
        });
    if options.features.is_some() || (!is_log && (options.hop.is_some() || options.rate.is_some()))
    {
        bail!(
            Options,
            [Features, Hop, Rate, Window],
            "features are an option for recordings, and a hop and a rate are for those or for windows. Leave that option out"
        );
    } else if let Some(error) = frame.log_defect.take().filter(|_| !is_log) {
        return Err(error);
    }
    let mut schema =
        infer_schema(&mut frame, request, if is_log { Usage::Steps } else { Usage::Rows }, &[])?;
    schema.check_features(&frame)?;

    let mut set = Dataset::new(Layout::BYTE, Vec::new());
    set.starts = (0..frame.rows.len() as u32).collect();
    let stretches =
        is_log.then(|| cut_windows(&mut frame, &schema, request, &mut set)).transpose()?;
    let names =
        Vec::from_iter(schema.features.iter().map(|source| frame.columns[source.0].name.as_str()));
    let shape = match (model, set.columns.window) {
        (Some(model), _) => model.layout.shape,
        (None, Some([height, _])) => Shape { height, width: 1, channels: names.len() },
        (None, None) if let Some(model) = expected.filter(|model| model.imported) => {
            series::check_column_order(&names, model.layout.shape)
                .in_file(&frame.paths[0])
                .map(|()| Shape::flat(names.len()))?
        }
        (None, None) if let Some((order, channels)) = series::detect_series(&names) => {
            schema.features =
                order.into_iter().map(|index| schema.features[index].clone()).collect();
            Shape { height: names.len() / channels, width: 1, channels }
        }
        (None, None) => Shape::flat(names.len()),
    };
    set.columns.features = schema.list_features(&frame);
    set.columns.id = schema.id.map(|column| frame.columns[column].name.clone());
    if let Some(column) = schema.id.filter(|_| !request.needs_labels() && model.is_some()) {
        set.ids =
            Vec::from_fn(frame.rows.len(), |row| frame.columns[column].get_text(row).into_owned());
    }
    if frame.rows.last().is_some_and(|last| last.number as usize >= frame.rows.len()) {
        set.row_numbers = frame.rows.iter().map(|row| row.number).collect();
    }
    let reading = encode::encode_rows(&mut frame, &schema.features, request, &mut set)?;
    set.layout = Layout { reading, shape };
    let starts = set.starts.clone();
    schema.describe_inputs(&mut frame, starts.iter().map(|&row| row as usize), &mut set);
    if let Some(stretches) = stretches.filter(|_| set.groups.is_empty() && set.span() > 1) {
        (set.grouping, set.groups) = (Grouping::Stretches, stretches);
    }
    Ok(set)
}

/// Sets the windows' starts, and returns the first row of each one's stretch.
///
/// A window never spans a change of labels, of group or of file, nor a gap in the rows or the clock.
fn cut_windows(
    frame: &mut Frame,
    schema: &Schema,
    request: Request,
    set: &mut Dataset,
) -> Result<Vec<u32>> {
    let clock = Clock::new(frame, &schema.clocks);
    let rates = resolve_sample_rate(frame, clock.as_ref(), request)?;
    let [len, hop] =
        request.get_window(frame.declarations.window_len.unwrap_or(1), rates.device)?;
    set.columns.window = Some([len, hop]);
    set.columns.conversion.log_millihertz = rates.device.map(to_millihertz);
    set.columns.conversion.clock_millihertz = rates.clock.map(to_millihertz);

    let get_key = |row: usize| {
        let true_labels = schema.labels.as_ref().map(|labels| labels.true_label_sets[row]);
        (
            true_labels,
            schema.group.as_ref().map(|group| group.hashes[row]),
            frame.rows[row].file_index,
        )
    };
    let (mut stretches, mut start, mut stretch_start) = (Vec::new(), 0, 0);
    set.starts.clear();
    for end in 1..=frame.rows.len() {
        let is_change = end == frame.rows.len() || get_key(end) != get_key(end - 1);
        if !is_change
            && !frame.rows[end].follows_gap
            && !clock.as_ref().is_some_and(|clock| clock.has_gap_before(end))
        {
            continue;
        }
        let starts = (start..(end + 1).saturating_sub(len)).step_by(hop);
        let covered_end = starts.clone().next_back().map_or(start, |last| last + len);
        for row in &frame.rows[covered_end..end] {
            frame.summary.exclude(
                ExclusionReason::OutsideWindows,
                &frame.paths[row.file_index as usize],
                Some(row.line),
            );
        }
        set.starts.extend(starts.map(|row| row as u32));
        stretches.resize(set.starts.len(), stretch_start as u32);
        (start, stretch_start) = (end, if is_change { end } else { stretch_start });
    }
    if set.is_empty() {
        return Err(frame.create_error(format!("no {len} consecutive rows have the same labels and group, and no gap. Give a shorter window")).with_hints(hints![Window]));
    }
    Ok(stretches)
}
