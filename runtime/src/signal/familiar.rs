//! Whether a window's features are like the training data's, whatever the network makes of them.
//!
//! The window is summed up in four numbers for each zone of neighbouring features, and three for all of it. Their
//! Mahalanobis distance from the training data's mean is then compared with a limit.

/// The numbers for each zone.
pub const TRAITS: usize = 4;
/// The numbers for the whole window.
pub const OVERALL: usize = 3;
/// The most zones.
pub const MAX_ZONES: usize = 16;
/// The fraction bits of a weight of the whitening.
pub const WEIGHT_SHIFT: u32 = 17;

/// A frame is active if its mean level is within this many steps of the loudest's.
const ACTIVE: u32 = 24;

/// How many features make a zone.
pub fn zone_len(width: usize) -> usize {
    width.div_ceil(MAX_ZONES).max(8)
}

/// Writes, for each zone, in sixteenths of a step: its mean level, its mean in active frames, its mean
/// distance from that there, and how rough the active frames' mean spectrum is. `sums` has a word for each feature.
///
/// `overall` gets the percentage of active frames, and how far two peaks stand above their mean level: that of their
/// mean spectrum, and the window's highest level. Noise has no such peaks, however like the data each zone is.
pub fn describe(
    features: &[u8],
    sums: &mut [u32],
    traits: &mut [[i32; TRAITS]],
    overall: &mut [i32; OVERALL],
) {
    let width = sums.len().max(1);
    let (zone, frames) = (zone_len(width), || features.chunks_exact(width));
    let least =
        frames().map(total).max().unwrap_or(0).saturating_sub(ACTIVE.saturating_mul(width as u32));
    let (active, mut count) = (|| frames().filter(|frame| total(frame) >= least), 0u32);
    sums.fill(0);
    traits.fill([0; TRAITS]);
    for frame in active() {
        sums.iter_mut().zip(frame).for_each(|(sum, &level)| *sum = sum.wrapping_add(level.into()));
        count += 1;
    }
    let mean = |sum: u32, of: usize| (sum.wrapping_mul(16) / (of as u32).max(1)) as i32;
    let level =
        mean(sums.iter().copied().fold(0, u32::wrapping_add), width.wrapping_mul(count as usize));
    *overall = [
        mean(count.wrapping_mul(100), frames().len()),
        mean(sums.iter().copied().fold(0, u32::max), count as usize).wrapping_sub(level),
        (16 * i32::from(features.iter().copied().fold(0, u8::max))).wrapping_sub(level),
    ];
    let mut before = sums.first().copied().unwrap_or(0);
    for (traits, sums) in traits.iter_mut().zip(sums.chunks(zone)) {
        let gaps = sums.iter().map(|&sum| core::mem::replace(&mut before, sum).abs_diff(sum));
        let of = sums.len().wrapping_mul(count as usize);
        traits[3] = mean(gaps.fold(0, u32::wrapping_add).wrapping_mul(2), of);
        traits[1] = mean(sums.iter().copied().fold(0, u32::wrapping_add), of);
    }
    for frame in frames() {
        let is_active = total(frame) >= least;
        for (traits, levels) in traits.iter_mut().zip(frame.chunks(zone)) {
            let level = mean(total(levels), levels.len());
            traits[0] = traits[0].wrapping_add(level);
            traits[2] = traits[2].wrapping_add(if is_active {
                level.abs_diff(traits[1]) as i32
            } else {
                0
            });
        }
    }
    for traits in traits {
        traits[0] = (traits[0].cast_unsigned() / (frames().len() as u32).max(1)) as i32;
        traits[2] = (traits[2].cast_unsigned().wrapping_mul(2) / count.max(1)) as i32;
    }
}

#[inline(never)]
fn total(levels: &[u8]) -> u32 {
    let (words, rest) = levels.as_chunks::<4>();
    let of_word = |&word: &[u8; 4]| {
        let pairs = (u32::from_le_bytes(word) & 0x00ff_00ff)
            + (u32::from_le_bytes(word) >> 8 & 0x00ff_00ff);
        (pairs & 0xffff) + (pairs >> 16)
    };
    words
        .iter()
        .map(of_word)
        .chain(rest.iter().map(|&level| level.into()))
        .fold(0, u32::wrapping_add)
}

/// The squared length of `whitening · (traits − centre)`, times 256. That matrix is a lower triangle, by rows.
pub fn distance(traits: &[i32], centre: &[i32], mut whitening: &[i16]) -> u32 {
    let row = |len: usize| {
        let terms = whitening.split_off(..len)?.iter().zip(traits.iter().zip(centre));
        let sum = terms.fold(0i64, |sum, (&weight, (own, centre))| {
            sum.wrapping_add(i64::from(weight) * i64::from(own.wrapping_sub(*centre)))
        });
        Some(((sum >> (WEIGHT_SHIFT - 4)).unsigned_abs().min(0xffff) as u32).pow(2))
    };
    (1..=traits.len()).map_while(row).fold(0, u32::saturating_add)
}
