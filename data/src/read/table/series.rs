//! Tables in which each row holds a whole window, in numbered columns.

use std::collections::HashMap;

use sharpbit_model::{Result, ensure};
use sharpbit_runtime::reference::layers::Shape;

const MIN_STEP_COUNT: usize = 8;
/// These number features, not steps.
const GENERIC_STEMS: [&str; 16] = [
    "",
    "a",
    "att",
    "attr",
    "attribute",
    "c",
    "col",
    "column",
    "dim",
    "f",
    "feat",
    "feature",
    "pixel",
    "v",
    "var",
    "x",
];

/// An imported model takes the columns in their order. Fails if the `names` are its steps and channels in another one.
pub fn check_column_order(names: &[&str], shape: Shape) -> Result<()> {
    let Some((order, channel_count)) = detect_series(names) else { return Ok(()) };
    ensure!(
        order.is_sorted() || shape.pixels() == 1 || shape.channels != channel_count,
        Data,
        "the model takes {} steps of {channel_count} channels, and the columns are not in that order. Save them as {}, …",
        shape.pixels(),
        Vec::from_iter(order[..=channel_count].iter().map(|&index| names[index])).join(", ")
    );
    Ok(())
}

/// For names such as `flow_0 … flow_59, heat_0 … heat_59`: returns their indices step by step, and the sensor count.
pub fn detect_series(names: &[&str]) -> Option<(Vec<usize>, usize)> {
    let (mut sensors, mut columns) = (HashMap::new(), Vec::new());
    for (index, name) in names.iter().enumerate() {
        let name = name.trim_end_matches(']');
        let (stem, next_sensor) =
            (name.trim_end_matches(|c: char| c.is_ascii_digit()), sensors.len());
        columns.push((
            name[stem.len()..].parse::<u32>().ok()?,
            *sensors.entry(stem).or_insert(next_sensor),
            index,
        ));
    }
    let is_generic = |stem: &&str| {
        GENERIC_STEMS
            .contains(&stem.trim_end_matches(['_', '.', '[', ' ', '-']).to_lowercase().as_str())
    };
    columns.sort_unstable();
    let (sensor_count, first_step) = (sensors.len(), columns.first()?.0);
    let is_complete = columns.iter().enumerate().all(|(rank, &(step, sensor, _))| {
        ((step - first_step) as usize, sensor) == (rank / sensor_count, rank % sensor_count)
    });
    let is_series = is_complete
        && columns.len().is_multiple_of(sensor_count)
        && columns.len() >= MIN_STEP_COUNT * sensor_count
        && (sensor_count > 1 || !sensors.keys().any(is_generic));
    is_series.then(|| (columns.into_iter().map(|column| column.2).collect(), sensor_count))
}
