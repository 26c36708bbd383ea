//! Values as postcard bytes.

use serde::Serialize;
use sharpbit_runtime::envelope::{
    Format, {self},
};
use zerocopy::IntoBytes;

pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("every sequence has a known length")
}

/// Returns `value` in the envelope of `format`, which has its version and checksum.
pub fn serialize_in_envelope(format: Format, value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serialize(&([0u8; envelope::LEN], value));
    format.seal(&mut bytes).expect("the bytes start with space for the envelope");
    bytes
}

/// Appends `bytes`, padded with zeros to whole words.
pub fn append_words(words: &mut Vec<u32>, bytes: &[u8]) {
    let start = words.len();
    words.resize(start + bytes.len().div_ceil(4), 0);
    words[start..].as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
}
