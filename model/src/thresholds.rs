//! Thresholds that the user gives for one label, or for all.

use crate::{Result, bail};
/// Each label gets the last that names it, or else the last that names none, or else `usual`.
pub fn by_label<T: Copy>(
    names: &[String],
    given: &[(Option<String>, T)],
    usual: T,
) -> Result<Vec<T>> {
    if let Some(label) =
        given.iter().flat_map(|entry| &entry.0).find(|label| !names.contains(label))
    {
        bail!(
            Options,
            [Threshold],
            "a threshold names {label:?}, and the labels are {names:?}. Name one of them"
        );
    }
    let last = |label: Option<&String>| {
        given.iter().rfind(|entry| entry.0.as_ref() == label).map(|entry| entry.1)
    };
    Ok(names.iter().map(|name| last(Some(name)).or(last(None)).unwrap_or(usual)).collect())
}
