//! One NumPy array's values, whatever its dtype and order.

use std::io::Read;

use npyz::{DType, NpyFile, Order, TypeChar};
use sharpbit_model::{Error, Result, bail, error};
use sharpbit_runtime::ReadingType;

use crate::dataset::push_reading;
use crate::read::frame::RoundingLoss;
use crate::read::limits::{MAX_VALUES, check_size};

pub fn kind(array: &NpyFile<impl Read>) -> Option<(TypeChar, u64)> {
    let DType::Plain(plain) = array.dtype() else { return None };
    Some((plain.type_char(), plain.size_field()))
}

pub fn sides(array: &NpyFile<impl Read>, name: &str) -> Result<Vec<usize>> {
    let sides = array.shape();
    match sides.iter().fold(1, |len: u64, &side| len.saturating_mul(side)) {
        0 => bail!(Data, "{name} is empty: its shape is {sides:?}"),
        1..=MAX_VALUES => Ok(sides.iter().map(|&side| side as usize).collect()),
        len => {
            bail!(Data, "{name} has {len} values, and the limit is {MAX_VALUES}. Use fewer rows")
        }
    }
}

/// The array as readings of one type, in C order.
pub fn values(
    array: NpyFile<impl Read>,
    name: &str,
    reading: ReadingType,
    remedy: &str,
) -> Result<Vec<u8>> {
    let (sides, order) = (sides(&array, name)?, array.order());
    let (rows, len) = (sides.first().copied().unwrap_or(1), array.len() as usize);
    let kind = kind(&array);
    check_size(len as u64, reading.size() as u64 * if order == Order::C { 1 } else { 2 })?;
    let mut raw = Vec::with_capacity(len * reading.size());
    // Only doubles are rounded. A channel is the last axis.
    let channel_count = if sides.len() > 1 { sides[sides.len() - 1] } else { 1 };
    let is_rounded = kind == Some((TypeChar::Float, 8)) && reading == ReadingType::F32;
    let mut losses = vec![RoundingLoss::default(); if is_rounded { channel_count } else { 0 }];
    let mut push = |index: usize, number: f64| {
        if is_rounded && !number.is_nan() {
            losses[if order == Order::C {
                index % channel_count
            } else {
                index / (len / channel_count)
            }]
            .push(number);
        }
        let row = if order == Order::C { index / (len / rows) } else { index % rows };
        push_reading(&mut raw, reading, number)
            .ok_or_else(|| error!(Data, "{name}[{row}] holds {number}. {remedy}"))
    };
    macro_rules! each {
        ($type:ty, $to_f64:expr) => {
            for (index, value) in array.data::<$type>().map_err(Error::wrap)?.enumerate() {
                push(
                    index,
                    $to_f64(value.map_err(|error| {
                        error!(Data, "{name} is damaged or cut short: {error}")
                    })?),
                )?;
            }
        };
    }
    match kind {
        Some((TypeChar::Bool, 1)) => each!(bool, f64::from),
        Some((TypeChar::Uint, 1)) => each!(u8, f64::from),
        Some((TypeChar::Uint, 2)) => each!(u16, f64::from),
        Some((TypeChar::Uint, 4)) => each!(u32, f64::from),
        Some((TypeChar::Uint, 8)) => each!(u64, |value| value as f64),
        Some((TypeChar::Int, 1)) => each!(i8, f64::from),
        Some((TypeChar::Int, 2)) => each!(i16, f64::from),
        Some((TypeChar::Int, 4)) => each!(i32, f64::from),
        Some((TypeChar::Int, 8)) => each!(i64, |value| value as f64),
        Some((TypeChar::Float, 2)) => each!(npyz::half::f16, f64::from),
        Some((TypeChar::Float, 4)) => each!(f32, f64::from),
        Some((TypeChar::Float, 8)) => each!(f64, f64::from),
        _ => {
            bail!(
                Data,
                "{name} has dtype {}. Convert it with .astype('float32')",
                array.dtype().descr()
            );
        }
    }
    let raw = if order == Order::C { raw } else { to_c_order(&raw, &sides, reading.size()) };
    for (channel, loss) in losses.into_iter().enumerate() {
        let rounded = raw.as_chunks().0[channel..].iter().step_by(channel_count);
        if let Some(problem) = loss.describe(rounded.map(|&bytes| f32::from_le_bytes(bytes))) {
            bail!(Data, "{name}[…, {channel}]: {problem}");
        }
    }
    Ok(raw)
}

fn to_c_order(raw: &[u8], sides: &[usize], size: usize) -> Vec<u8> {
    let position = |mut index: usize| {
        sides.iter().rfold(0, |position, &side| {
            let coordinate = index % side;
            index /= side;
            position * side + coordinate
        })
    };
    (0..raw.len() / size)
        .flat_map(|index| &raw[position(index) * size..][..size])
        .copied()
        .collect()
}
