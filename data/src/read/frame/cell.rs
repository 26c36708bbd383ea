//! What one cell's text means.

use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

/// What tools write where there is no value.
pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 12] =
        ["", "?", "-", ".", "na", "n/a", "nan", "null", "none", "<na>", "#n/a", "\\n"];
    WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
        || (text.starts_with('#') && text.ends_with('!'))
}

/// Yes or no. −1 is no.
pub fn flag(text: &str) -> Option<bool> {
    let among = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match text {
        "0" => Some(false),
        "1" => Some(true),
        _ if among(&["true", "yes", "t", "y"]) => Some(true),
        _ if among(&["false", "no", "f", "n"]) => Some(false),
        _ => number(text)
            .filter(|(value, _)| [-1.0, 0.0, 1.0].contains(value))
            .map(|(value, _)| value > 0.0),
    }
}

/// What a number shows of how its file marks decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    None,
    Point,
    Comma,
    /// As in 1,234, which is read with a decimal comma.
    CommaOrThousands,
}

/// Whether it could be a whole number with this mark between its thousands.
pub fn has_thousands(text: &str, mark: char) -> bool {
    if text.len() <= 4 || text.chars().nth_back(3) != Some(mark) {
        return false;
    }
    let mut groups = text.trim_start_matches(['-', '+']).split(mark);
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
}

/// The mark that these cells leave for thousands, if just one of the two plainly marks decimals.
pub fn thousands_mark<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<char> {
    let plainly = |mark: Mark| {
        cells.clone().any(|text| {
            number(text).is_some_and(|number| number.1 == mark) && !has_thousands(text, '.')
        })
    };
    match [Mark::Point, Mark::Comma].map(plainly) {
        [true, false] => Some(','),
        [false, true] => Some('.'),
        _ => None,
    }
}

pub fn number(text: &str) -> Option<(f64, Mark)> {
    if let Ok(value) = text.parse::<f64>() {
        let mark = if value.fract() == 0.0 { Mark::None } else { Mark::Point };
        return (!value.is_nan()).then_some((value, mark));
    }
    if !text.ends_with(|c: char| c.is_ascii_digit())
        || !text.contains([',', '−', '.', '\u{a0}', '\u{202f}', ' ', '\''])
    {
        return None;
    }
    let text = text.replace('−', "-");
    let decimal =
        text.rfind([',', '.']).filter(|&index| text.matches(&text[index..=index]).count() == 1);
    let (whole, fraction) =
        decimal.map_or((&text[..], "0"), |index| (&text[..index], &text[index + 1..]));
    let separator = whole.chars().find(|c| ",.\u{a0}\u{202f} '".contains(*c));
    let digits = match separator {
        Some(separator) if has_thousands(whole, separator) => whole.replace(separator, ""),
        Some(_) => return None,
        None => whole.to_owned(),
    };
    let mark = match decimal.map(|index| &text[index..=index]) {
        None => Mark::None,
        Some(".") => Mark::Point,
        _ if has_thousands(&text, ',') => Mark::CommaOrThousands,
        _ => Mark::Comma,
    };
    Some((format!("{digits}.{fraction}").parse().ok()?, mark))
}

/// Whether it is a number with a unit or a currency sign.
pub fn has_unit(text: &str) -> bool {
    let bare = text.trim_start_matches(['$', '€', '£', '¥', '<', '>', ' ']);
    number(bare.trim_end_matches(|c: char| !c.is_ascii_digit())).is_some()
}

/// A value's spelling, without what differs from one saving to the next.
pub fn key(text: &str) -> String {
    let whole = [".0", ",0"]
        .iter()
        .find_map(|end| text.strip_suffix(end))
        .filter(|whole| whole.parse::<i64>().is_ok());
    normalize(whole.unwrap_or(text)).to_lowercase()
}

/// Returns a name in Unicode's composed form, with each line break or tab as a space.
pub fn normalize(name: &str) -> String {
    name.nfc().map(|letter| if letter.is_whitespace() { ' ' } else { letter }).collect()
}

pub fn group_hash(text: &str) -> u32 {
    xxh3_64(key(text).as_bytes()) as u32
}
