//! A TFLite model as an array in C or C++ source, as `xxd -i` and TFLite Micro's tools write it.

use regex_lite::Regex;
use sharpbit_model::{Result, bail};

use super::tflite::has_identifier;

/// Returns the bytes of the one array in `source` that holds a model, if there is any.
pub fn extract_model(source: &str) -> Result<Option<Vec<u8>>> {
    let comment = Regex::new(r"(?s)/\*.*?\*/|//[^\n]*").expect("a valid pattern");
    let code = comment.replace_all(source, " ");
    let mut models = Vec::new();
    for initializer in code.split('{').skip(1) {
        let (list, is_closed) =
            initializer.split_once('}').map_or((initializer, false), |(list, _)| (list, true));
        let mut items = list.split(',').map(str::trim).filter(|item| !item.is_empty()).peekable();
        let bytes = Vec::from_iter(std::iter::from_fn(|| {
            let byte = parse_byte(items.peek()?)?;
            items.next().map(|_| byte)
        }));
        match items.next() {
            _ if !has_identifier(&bytes) => {}
            Some(item) => bail!(
                Data,
                "element {} of its array is {:?}, which is no byte. Correct it, or export the model again",
                bytes.len(),
                format!("{item:.20}")
            ),
            None if !is_closed => bail!(Data, "its array is cut short. Copy or export it again"),
            None => models.push(bytes),
        }
    }
    models.dedup();
    if models.len() > 1 {
        bail!(Data, "it has {} models. Save the array of one in a file of its own", models.len());
    }
    Ok(models.pop())
}

fn parse_byte(literal: &str) -> Option<u8> {
    let literal = literal.trim_end_matches(['u', 'U']);
    let value = match literal.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => i16::from_str_radix(digits, 16),
        _ if literal.starts_with('0') => i16::from_str_radix(literal, 8),
        _ => literal.parse(),
    };
    value.ok().filter(|value| (-128..=255).contains(value)).map(|value| value as u8)
}
