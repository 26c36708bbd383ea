//! The sample rate of logs, which must be the same in every file and in the model.

use sharpbit_model::{Result, bail, hints};

use super::clock::{Clock, MeasuredRate};
use crate::read::frame::Frame;
use crate::read::request::Request;

/// In hertz.
pub struct Rates {
    /// The rate that the device samples at.
    pub device: Option<f64>,
    /// The rate that the files show.
    pub clock: Option<f64>,
}

pub fn to_millihertz(hertz: f64) -> u64 {
    (hertz * 1e3).round() as u64
}

fn format_hertz(hertz: f64) -> String {
    format!("{} Hz", (hertz * 100.0).round() / 100.0)
}

/// Fails if a file's rate differs from the others' or the model's.
pub fn resolve_sample_rate(
    frame: &mut Frame,
    clock: Option<&Clock>,
    request: Request,
) -> Result<Rates> {
    let measure_file = |rows: std::ops::Range<usize>| {
        let file_index = frame.rows[rows.start].file_index as usize;
        let declared = frame.declared_rates[file_index].map(MeasuredRate::exact);
        Some((file_index, declared.or_else(|| clock?.measure_rate(rows))?))
    };
    let mut measured = Vec::from_iter(frame.iter_file_rows().filter_map(measure_file));
    let median = (measured.len() / 2, |a: &(usize, MeasuredRate), b: &(usize, MeasuredRate)| {
        a.1.hertz.total_cmp(&b.1.hertz)
    });
    let usual = (!measured.is_empty())
        .then(|| measured.clone().select_nth_unstable_by(median.0, median.1).1.1.hertz);
    let (stated, model_rate) =
        (request.options.rate, request.expected.and_then(|model| model.columns.get_sample_rate()));
    let model_clock = request.get_conversion().clock_millihertz.map(|rate| rate as f64 / 1e3);

    if let Some((stated, model_rate)) = stated.zip(model_rate) {
        let problem = || {
            format!(
                "its sample rate is {}, and the model's is {}. Record at the model's rate",
                format_hertz(stated),
                format_hertz(model_rate)
            )
        };
        MeasuredRate::exact(stated)
            .matches(model_rate)
            .ok_or_else(|| frame.create_error(problem()))?;
        measured.clear();
    }
    // A model that stores no clock's rate may have taken the clock's unit for another.
    let factors: &[f64] = if model_rate.is_some()
        && model_clock.is_none()
        && clock.is_some_and(|clock| clock.assumed_unit.is_some())
    {
        &[1.0, 1e3, 1e6, 1e9]
    } else {
        &[1.0]
    };
    let (expected, owner) =
        model_rate.map_or((usual, "that of the other files"), |rate| (Some(rate), "the model's"));
    for (file_index, rate) in measured {
        let expected = expected.expect("a file has a rate");
        if !factors
            .iter()
            .map(|factor| expected * factor)
            .chain(model_clock)
            .any(|hertz| rate.matches(hertz))
        {
            // With a stated rate in training, the clock's unit is the one that gave that rate.
            let shown = rate.hertz * model_clock.map_or(1.0, |clock_rate| expected / clock_rate);
            bail!(
                File(&frame.paths[file_index]),
                [Ignore],
                "its sample rate is {}, and {owner} is {}. Record it at that rate. If its column of times is wrong, ignore that",
                format_hertz(shown),
                format_hertz(expected)
            );
        }
    }
    if let Some(unit) = clock
        .and_then(|clock| clock.assumed_unit)
        .filter(|_| stated.or(model_rate).is_none() && usual.is_some())
    {
        frame.summary.add_note(format!("The times name no unit, and are taken for {unit}."));
        frame.summary.hints.extend(hints![Rate]);
    }
    Ok(Rates { device: request.expected.map_or(stated.or(usual), |_| model_rate), clock: usual })
}
