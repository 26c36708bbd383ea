//! What is printed about data, for the user to check.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use sharpbit::log;
use sharpbit::output::{Detail, first_of};
use sharpbit_data::summary::{Role, Summary};
use sharpbit_data::{Data, Dataset, Grouping};
use sharpbit_model::code::Task;
use sharpbit_model::columns::Features;
use sharpbit_trainer::config::Config;

use crate::cmd::category;
use crate::cmd::hints::format_hints;

/// A category or a label with fewer inputs is rare.
const RARE: usize = 5;

/// Prints what was excluded, converted or assumed.
pub fn print_notes(data: &Data) {
    data.source()
        .iter()
        .flat_map(|file| describe_notes(&file.summary, Detail::Brief))
        .for_each(|line| log!("{line}"));
}

fn describe_notes(summary: &Summary, detail: Detail) -> Vec<String> {
    let exclusions = summary.exclusions.iter().map(|(reason, exclusion)| {
        let is_consecutive = |a: &(PathBuf, Option<u32>), b: &(PathBuf, Option<u32>)| {
            a.0 == b.0 && a.1.map(|line| line + 1) == b.1
        };
        let mut previous_path = None;
        let format_run = |run: &[(PathBuf, Option<u32>)]| {
            let ((path, line), last) = (
                &run[0],
                run[1..].last().and_then(|last| last.1).map_or_default(|line| format!("-{line}")),
            );
            match (previous_path.replace(path.clone()).as_ref() == Some(path), line) {
                (true, Some(line)) => format!("{line}{last}"),
                (false, Some(line)) => format!("{} line {line}{last}", path.display()),
                (_, None) => path.display().to_string(),
            }
        };
        let runs = Vec::from_iter(exclusion.locations.chunk_by(is_consecutive).map(format_run));
        let count = runs.len() + exclusion.count - exclusion.locations.len();
        format!(
            "Excluded {}: {} ({}).",
            reason.describe(),
            exclusion.count,
            detail.join_items(runs.into_iter(), count)
        )
    });
    exclusions.chain(summary.notes.iter().cloned()).chain(format_hints(&summary.hints)).collect()
}

/// Returns a line for the columns of each role and reason.
fn describe_columns(summary: &Summary, detail: Detail) -> Vec<String> {
    let mut names = BTreeMap::<(Role, &str), Vec<String>>::new();
    for column in &summary.columns {
        names.entry((column.role, column.reason)).or_default().push(column.name.clone());
    }
    let lines = names.into_iter().map(|((role, reason), names)| {
        format!(
            "  {:<10}  {}: {reason}",
            format!("{role:?}").to_lowercase(),
            detail.format_list(names.into_iter())
        )
    });
    summary.columns.first().map(|_| "Columns:".to_owned()).into_iter().chain(lines).collect()
}

fn describe_clips(file: &Dataset) -> Option<String> {
    let (recorded, [len, hop]) = file.columns.recorded.zip(file.columns.window)?;
    let rate = recorded.hertz().map_or("an unknown rate".to_owned(), |rate| {
        format!("{rate} Hz, where a window is {:.3} s", len as f64 / rate)
    });
    let features = match recorded.features {
        Features::LogMel => "become log-mel features",
        Features::Bands => "become bands features",
        Features::Raw => "the network takes their samples",
    };
    Some(format!(
        "Clips: {}, at {rate}. Windows are {hop} samples apart, and {features}.",
        file.clips.len()
    ))
}

fn describe_inputs(file: &Dataset) -> String {
    let groups = match (&file.columns.group, file.grouping) {
        (Some(column), _) => format!(", in {} groups by {column:?}", file.group_count()),
        (None, Grouping::Groups) if !file.clips.is_empty() => {
            format!(", of {} recordings", file.group_count())
        }
        (None, Grouping::Stretches) => {
            format!(", in {} stretches of the same labels", file.group_count())
        }
        (None, _) => String::new(),
    };
    let unit = if file.span() > 1 { "Windows" } else { "Rows" };
    let rate = file
        .columns
        .get_sample_rate()
        .filter(|_| file.clips.is_empty())
        .map_or_default(|rate| format!(", at {rate} Hz"));
    format!("{unit}: {}{groups}.\nInputs: each is {}{rate}.", file.len(), file.layout)
}

/// Returns how many inputs have each label.
fn count_labels(file: &Dataset) -> Vec<usize> {
    let mut counts = vec![0; file.label_names.len()];
    (0..file.len())
        .filter_map(|index| file.true_labels(index))
        .for_each(|true_labels| true_labels.iter().for_each(|label| counts[label] += 1));
    counts
}

fn describe_labels(data: &Data, file: &Dataset, detail: Detail) -> Vec<String> {
    let names = &file.label_names;
    let labels = Vec::from_iter(count_labels(file).into_iter().zip(names.iter().cloned()));
    let format_count = |(count, name): &(usize, String)| format!("{name} ({count})");
    let format_rare = |counts: &[(usize, String)]| {
        let mut rare = Vec::from_iter(counts.iter().filter(|(count, _)| *count < RARE));
        rare.sort_by_key(|(count, _)| count);
        (!rare.is_empty()).then(|| (rare.len(), first_of(rare.into_iter().map(format_count))))
    };
    let noun = match file.columns.has_classes {
        _ if file.graded => "Grades",
        true => "Classes",
        false => "Labels",
    };
    let mut lines = vec![format!(
        "{noun}: {}, with how often each is true: {}.",
        names.len(),
        detail.format_list(labels.iter().map(format_count))
    )];
    lines.extend(
        format_rare(&labels)
            .filter(|_| !file.graded)
            .map(|(_, list)| format!("Rare {}: {list}.", noun.to_lowercase())),
    );
    if !file.graded && !file.columns.has_classes {
        let counts = data.part(None, 0, 0).counts();
        let possible = 1u32
            .checked_shl(names.len() as u32)
            .map_or(format!("2^{}", names.len()), |count| count.to_string());
        lines.push(format!("Categories seen: {} of {possible}.", counts.len()));
        let categories = counts.iter().map(|(set, &count)| {
            (count, category(&Vec::from_iter(set.iter().map(|label| names[label].clone()))))
        });
        lines.extend(format_rare(&Vec::from_iter(categories)).map(|(count, list)| {
            format!("Rare categories, with under {RARE} inputs: {count}: {list}.")
        }));
    }
    lines
}

/// Says what was understood, before any training.
pub fn describe_data(data: &Data, detail: Detail) -> String {
    let mut lines = Vec::from_iter(data.source().and_then(describe_clips));
    if let Some(file) = data.file() {
        let features = &file.columns.features;
        lines.push(describe_inputs(file));
        lines.extend(features.first().map(|_| {
            format!("Features: {}.", detail.format_list(features.iter().map(ToString::to_string)))
        }));
        lines.extend(describe_labels(data, file, detail));
    } else {
        lines.push(format!(
            "Inputs: generated, each {}.\nLabels: {}.",
            data.layout(),
            data.label_names().len()
        ));
    }
    if let Some(Dataset { summary, .. }) = data.source() {
        lines.extend(describe_columns(summary, detail));
        lines.extend(describe_notes(summary, detail));
    }
    lines.join("\n")
}

pub fn describe_json(data: &Data, config: &Config) -> Value {
    let (columns, shape, file) = (data.columns(), data.layout().shape, data.source());
    let input_type = match (shape.height, shape.width) {
        _ if columns.recorded.is_some() => "recording",
        (1, 1) => "table",
        (1, _) | (_, 1) => "series",
        _ => "image",
    };
    let has_classes = config.get_k() == 1 || config.task == Task::Labels && columns.has_classes;
    let task = if has_classes { "classes" } else { config.task.get_name() };
    let mut features = Vec::from_iter(columns.features.iter().map(|feature| &feature.column));
    features.dedup();
    let summary = file.map_or_default(|file| file.summary.clone());
    let exclusions = || summary.exclusions.iter();
    json!({
        "input_type": input_type,
        "task": task,
        "input_count": file.map(|file| if file.clips.is_empty() { file.len() } else { file.clips.len() }),
        "window_count": data.file().filter(|file| file.span() > 1).map(Dataset::len),
        "input": data.layout(),
        "labels": data.label_names(),
        "label_counts": data.file().map(count_labels),
        "features": features,
        "group_column": columns.group,
        "group_count": file.filter(|file| file.grouping != Grouping::None).map(Dataset::group_count),
        "sample_rate": columns.get_sample_rate(),
        "columns": summary.columns,
        "excluded_counts": BTreeMap::from_iter(exclusions().map(|(reason, exclusion)| (reason, exclusion.count))),
        "excluded": Vec::from_iter(exclusions().flat_map(|(reason, exclusion)| {
            exclusion.locations.iter().map(move |(path, line)| json!({ "reason": reason, "file": path.to_string_lossy(), "line": line }))
        })),
        "notes": summary.notes,
    })
}
