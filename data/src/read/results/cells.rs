//! From the cells of true and predicted columns to categories.

use std::collections::{BTreeMap, HashMap, HashSet};

use sharpbit_model::{Context, Result, bail, hints};
use sharpbit_runtime::{LabelSet, MAX_LABELS};

use crate::read::frame::names::list_some;
use crate::read::frame::{Encoded, Frame, cell};
use crate::read::schema::label_text::{
    is_flag, natural, says_none, says_unknown, spelling, split_items, words,
};
use crate::read::schema::labels::parse_flag_columns;

pub struct Labelled {
    pub names: Vec<String>,
    /// The truths and the answers, by row.
    pub sets: [Vec<Option<LabelSet>>; 2],
    pub one_class: bool,
}

/// `pairs` are a true and a predicted column each, and `stems` the labels that their headings name.
pub fn parse_pairs(
    frame: &mut Frame,
    pairs: &[[usize; 2]],
    stems: Vec<String>,
    one_class: Option<bool>,
) -> Result<Labelled> {
    if let [pair] = pairs {
        let encoded = pair.map(|column| {
            frame.columns[column]
                .encode(usize::MAX, cell::normalize)
                .expect("the count has no limit")
        });
        if stems[0].is_empty()
            || one_class == Some(true)
            || !encoded[0].texts.iter().all(|text| is_flag(text))
        {
            let mut notes = Vec::new();
            let labelled = parse_names(frame, *pair, &encoded, one_class, &mut notes)?;
            notes.into_iter().for_each(|note| frame.summary.add_note(note));
            return Ok(labelled);
        }
    }
    let get_name = |(stem, &[true_labels, _]): (String, &[usize; 2])| {
        if stem.is_empty() { frame.columns[true_labels].name.clone() } else { stem }
    };
    let parse_side = |side: usize| {
        let (sets, codes) =
            parse_flag_columns(frame, &Vec::from_iter(pairs.iter().map(|pair| pair[side])))?;
        Result::<_>::Ok(codes.into_iter().map(|code| sets[code as usize]).collect())
    };
    let names = stems.into_iter().zip(pairs).map(get_name).collect();
    Ok(Labelled {
        names,
        sets: [parse_side(0)?, parse_side(1)?],
        one_class: one_class == Some(true),
    })
}

/// Whether it could be a 0 or 1 for each of several labels.
fn is_vector(text: &str) -> bool {
    let words = Vec::from_iter(split_items(text).flat_map(str::split_whitespace));
    words.len() > 1 && words.iter().all(|word| cell::flag(word).is_some())
}

/// A pair whose cells hold one class, or list labels.
fn parse_names<'a>(
    frame: &Frame,
    columns: [usize; 2],
    pair: &'a [Encoded; 2],
    given: Option<bool>,
    notes: &mut Vec<String>,
) -> Result<Labelled> {
    let list_texts = |side: usize| pair[side].texts.iter().map(String::as_str);
    let all = || list_texts(0).chain(list_texts(1));
    let has_lists = all().any(|text| split_items(text).count() > 1);
    // Stricter than for training data, where a row may have several labels unless told otherwise.
    let by_spaces = !has_lists && {
        let lone: HashSet<String> = all().flat_map(split_items).map(cell::key).collect();
        all().flat_map(split_items).any(|item| {
            item.contains(' ')
                && item.split_whitespace().all(|word| lone.contains(&cell::key(word)))
        })
    };
    let one_class =
        given.unwrap_or(!has_lists && !by_spaces && !all().any(|text| text.starts_with('[')));
    // Where "no label" is spelled out, an empty cell is one that nobody filled in.
    let spelled = all().any(says_none);
    // Keyword spotters have a class of this name.
    let unknown_is_class = (0..2).all(|side| list_texts(side).any(says_unknown));
    let none_is_class = list_texts(0).any(says_none);
    let vectors = list_texts(0).filter(|text| !text.is_empty()).all(is_vector);
    // Rows of only empty cells say "no label" twice if an empty cell says that in another row. Otherwise they are spacing.
    let has_empty_cell =
        |row: usize| pair.iter().any(|column| column.texts[column.codes[row] as usize].is_empty());
    let filled_rows = || (0..frame.rows.len()).filter(|&row| !frame.rows[row].is_empty);
    let is_empty_used = given == Some(false) || filled_rows().any(has_empty_cell);
    let has_empty_truth =
        filled_rows().any(|row| pair[0].texts[pair[0].codes[row] as usize].is_empty());
    let last_filled_row = filled_rows().next_back().unwrap_or(0);
    if let Some(row) = frame.rows[..last_filled_row]
        .iter()
        .position(|row| row.is_empty)
        .filter(|_| !one_class && !spelled && !is_empty_used)
    {
        return Err(frame.create_row_error(row, "a row of empty cells could be a right answer of no label, or spacing. Choose the task `labels` to count such rows, or remove them").with_hints(hints![Task = "labels"]));
    }

    let parse_text = |side: usize, text: &'a str, row: usize| {
        let create_error = |problem: &str| {
            frame.create_cell_error(row, columns[side], format!("{text:?} {problem}"))
        };
        let words = match text {
            _ if vectors => {
                return Err(create_error(
                    "has a 0 or 1 for each label. Give each label a pair of columns, such as true_leak and predicted_leak, or list the labels' names",
                ));
            }
            "" if side == 0 && has_empty_truth && one_class && !spelled && given.is_none() => {
                let problem =
                    "could mean no label or an unknown class. Write none or ?, or name the task";
                return Err(create_error(problem).with_hints(hints![Task]));
            }
            "" if one_class || spelled => return Ok(None),
            _ if says_none(text) && one_class && none_is_class => vec!["none"],
            _ if says_none(text) && one_class => return Ok(None),
            _ if text.is_empty() || says_none(text) => Vec::new(),
            _ if cell::is_missing(text) || (says_unknown(text) && !unknown_is_class) => {
                return Ok(None);
            }
            _ if one_class && split_items(text).count() != 1 => vec![text],
            _ => words(text, by_spaces && !one_class).collect(),
        };
        match words.iter().all(|word| spelling(word).is_some()) {
            true => Ok(Some(words)),
            false => Err(create_error(
                "is a score, not a label. Write the labels that the classifier chose",
            )),
        }
    };
    let parse_side = |side: usize| {
        let texts = list_texts(side).zip(&pair[side].first_rows);
        texts.map(|(text, &row)| parse_text(side, text, row)).collect::<Result<Vec<_>>>()
    };
    let parsed = [parse_side(0)?, parse_side(1)?];
    let (names, indices) = match_names(&parsed, notes).in_file(&frame.paths[0])?;
    if !(1..=MAX_LABELS).contains(&names.len()) && !frame.rows.is_empty() {
        return Err(frame.create_error(format!(
            "it names {} labels, and an audit takes 1 to {MAX_LABELS}. Check the columns, or merge the rare labels",
            names.len()
        )));
    }
    if one_class && given.is_none() {
        notes.push("No row has two labels, so each category is one class. The task `labels` allows several at once.".to_owned());
    }
    if !one_class && !spelled && is_empty_used {
        notes.push(
            "An empty cell means no label, so a row of empty cells is a right answer.".to_owned(),
        );
    }

    let set = |words: &Option<Vec<&str>>| -> Option<LabelSet> {
        Some(words.as_ref()?.iter().map(|word| indices[word]).collect())
    };
    let sets = [0, 1].map(|side| {
        let sets = Vec::from_iter(parsed[side].iter().map(set));
        let rows = pair[side].codes.iter().zip(&frame.rows);
        rows.map(|(&code, row)| sets[code as usize].filter(|_| is_empty_used || !row.is_empty))
            .collect()
    });
    Ok(Labelled { names, sets, one_class })
}

/// The labels' names in order, and the label that each word of the truths and the answers stands for.
fn match_names<'a>(
    parsed: &[Vec<Option<Vec<&'a str>>>; 2],
    notes: &mut Vec<String>,
) -> Result<(Vec<String>, HashMap<&'a str, usize>)> {
    let sides = parsed.each_ref().map(|texts| {
        let mut seen = HashSet::new();
        Vec::from_iter(texts.iter().flatten().flatten().copied().filter(|word| seen.insert(*word)))
    });
    let name = |word: &'a str| spelling(word).unwrap_or(word.into());
    // One column may have booleans where the other has 0 and 1.
    let is_all = |side: usize, these: [&str; 2]| {
        sides[side].iter().all(|word| {
            these.iter().any(|word_of_flag| word_of_flag.eq_ignore_ascii_case(&name(word)))
        })
    };
    let as_flags =
        (0..2).any(|side| is_all(side, ["0", "1"]) && is_all(1 - side, ["false", "true"]));
    let key = |word: &'a str| match cell::flag(word) {
        Some(flag) if as_flags => flag.to_string(),
        _ => name(word).to_lowercase(),
    };

    // The first spelling of a name stands for those that differ in case.
    let [mut names, answered] = sides.each_ref().map(|words| {
        BTreeMap::from_iter(words.iter().rev().map(|word| (key(word), name(word).into_owned())))
    });
    let never_true: Vec<_> = answered.iter().filter(|(key, _)| !names.contains_key(*key)).collect();
    let shown = list_some(&Vec::from_iter(never_true.iter().map(|name| name.1)));
    if !never_true.is_empty() && never_true.len() == answered.len() && !names.is_empty() {
        bail!(
            Data,
            "its true labels are {}, and its predicted ones {shown}. Use the same names in both columns",
            list_some(&Vec::from_iter(names.values()))
        );
    } else if !never_true.is_empty() {
        notes.push(format!("Predicted, but never true: {shown}."));
    }
    names.extend(never_true.into_iter().map(|(key, name)| (key.clone(), name.clone())));

    let mut names = Vec::from_iter(names);
    names.sort_by_cached_key(|(_, name)| natural(name));
    let labels: HashMap<&String, usize> = names.iter().map(|(key, _)| key).zip(0..).collect();
    let indices = sides.iter().flatten().map(|&word| (word, labels[&key(word)])).collect();
    Ok((names.into_iter().map(|(_, name)| name).collect(), indices))
}
