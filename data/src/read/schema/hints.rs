//! What a column's name suggests. Its values must bear that out.

use crate::read::frame::names::split_words;

/// A lone column with such a name has the labels.
pub const LABEL_HEADINGS: [&str; 8] =
    ["labels", "label", "tags", "classes", "class", "target", "activity", "gesture"];

const SUBJECTS: [&str; 16] = [
    "subject",
    "subj",
    "machine",
    "speaker",
    "user",
    "participant",
    "patient",
    "person",
    "volunteer",
    "device",
    "engine",
    "animal",
    "asset",
    "vehicle",
    "individual",
    "client",
];
const SESSIONS: [&str; 8] =
    ["run", "group", "session", "recording", "experiment", "batch", "qid", "query"];
const TRIALS: [&str; 4] = ["trial", "take", "repetition", "rep"];
const ID_SUFFIXES: [&str; 10] =
    ["id", "no", "nr", "num", "number", "name", "code", "idx", "uuid", "serial"];
const LABEL_WORDS: [&str; 8] =
    ["label", "labels", "class", "classes", "category", "target", "activity", "gesture"];
/// A cell under such a name is empty when nothing happened.
const EVENTS: [&str; 14] = [
    "fault",
    "failure",
    "failed",
    "fail",
    "error",
    "defect",
    "alarm",
    "anomaly",
    "event",
    "tag",
    "faulty",
    "broken",
    "defective",
    "abnormal",
];
const QUANTITIES: [&str; 28] = [
    "temp",
    "temperature",
    "rpm",
    "speed",
    "pressure",
    "voltage",
    "volts",
    "current",
    "power",
    "torque",
    "force",
    "angle",
    "freq",
    "frequency",
    "hz",
    "flow",
    "humidity",
    "distance",
    "position",
    "level",
    "load",
    "weight",
    "adc",
    "lux",
    "altitude",
    "depth",
    "mv",
    "celsius",
];

/// The size of a unit whose rows belong together, coarsest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupLevel {
    Subject,
    Session,
    /// Any other identifier that repeats.
    Unspecified,
    Trial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    /// It names rows or, if it repeats, groups.
    Id(GroupLevel),
    /// A time that rises, with the seconds in its unit where the name gives that.
    Clock(Option<f64>),
    /// A date or a timestamp, whatever its order.
    Timestamp(Option<f64>),
    /// A published split or fold.
    Split,
    Label,
}

pub fn get_hint(name: &str) -> Option<Hint> {
    let words = split_words(name);
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let (stem, has_id_suffix) = match &words[..] {
        [stem @ .., last] if ID_SUFFIXES.contains(last) && !stem.is_empty() => (stem, true),
        [word]
            if let Some(stem) = word.strip_suffix("id").filter(|stem| {
                SUBJECTS.contains(stem) || SESSIONS.contains(stem) || LABEL_WORDS.contains(stem)
            }) =>
        {
            (&[stem][..], true)
        }
        words => (words, false),
    };
    let unit = words.iter().rev().find_map(|word| get_unit_seconds(word));
    let is_time_word = |word: &&str| {
        ["time", "t", "ts", "elapsed", "uptime", "clock", "epoch", "unix", "in"].contains(word)
            || get_unit_seconds(word).is_some()
    };
    Some(match (stem, &words[..]) {
        ([word], _) if SUBJECTS.contains(word) => Hint::Id(GroupLevel::Subject),
        (["unit"], _) if has_id_suffix => Hint::Id(GroupLevel::Subject),
        ([word], _) if SESSIONS.contains(word) => Hint::Id(GroupLevel::Session),
        ([word], _) if TRIALS.contains(word) => Hint::Id(GroupLevel::Trial),
        ([word], _) if LABEL_WORDS.contains(word) || *word == "tags" => Hint::Label,
        ([.., "file" | "filename" | "fname" | "filepath"] | ["path"], _) => {
            Hint::Id(GroupLevel::Session)
        }
        (_, ["fold" | "split" | "subset" | "partition"]) => Hint::Split,
        (
            _,
            []
            | ["index" | "idx" | "row" | "serial"]
            | ["unnamed", _]
            | [.., "id" | "uuid" | "guid"],
        ) => Hint::Id(GroupLevel::Unspecified),
        (["serial" | "row" | "sample"], _) if has_id_suffix => Hint::Id(GroupLevel::Unspecified),
        (_, ["date" | "datetime"] | ["date", "time"] | ["time", "stamp", ..]) => {
            Hint::Timestamp(unit)
        }
        _ if words.contains(&"timestamp") => Hint::Timestamp(unit),
        // A capital T is a temperature, and a lone `s` is no name of a time.
        _ if words.iter().all(is_time_word) && !["T", "s", "S", "in"].contains(&name) => {
            Hint::Clock(unit)
        }
        _ => return None,
    })
}

fn get_unit_seconds(word: &str) -> Option<f64> {
    match word {
        "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "ms" | "msec" | "millis" | "milliseconds" => Some(1e-3),
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => Some(1e-6),
        "ns" | "nanos" | "nanoseconds" => Some(1e-9),
        _ => None,
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    split_words(name)
        .iter()
        .any(|word| words.contains(&word.as_str()) || words.contains(&word.trim_suffix('s')))
}

/// Whether it names a physical quantity or has a unit, as `rpm` and `Torque [Nm]` do.
pub fn is_quantity(name: &str) -> bool {
    has_word(name, &QUANTITIES) || name.ends_with([']', ')'])
}

/// Whether it names what a model would predict.
pub fn is_outcome(name: &str) -> bool {
    has_word(name, &EVENTS) || has_word(name, &LABEL_WORDS)
}

pub fn is_event(name: &str) -> bool {
    has_word(name, &EVENTS)
}

pub fn is_plural(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with('s')
        && !["ss", "us", "is", "species"].iter().any(|ending| name.ends_with(ending))
}

/// Whether it names the one class of each row.
pub fn is_class(name: &str) -> bool {
    !is_plural(name) && has_word(name, &LABEL_WORDS)
}
