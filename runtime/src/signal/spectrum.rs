//! One channel of one frame: its mean, its power, and its energy in bands.
//!
//! Samples less their mean get 7 more bits and a Hann window. Two real samples make one complex point of a
//! radix-4 FFT, whose twiddles have 16 bits. Each twiddled stage halves its result, so nothing overflows in a
//! frame of up to [`MAX_FRAME`](super::MAX_FRAME).

use zerocopy::little_endian::I16;

#[cfg(dsp)]
use crate::kernels::fft::stage;
#[cfg(dsp)]
pub use crate::kernels::fft::untangle;

/// The real and the imaginary part.
pub type Point = [i32; 2];
/// The same for a point on the unit circle, times 2¹⁵: the real part is the low half.
pub type Twiddle = u32;

/// `value · factor / 2¹⁶`, rounded down. It is one instruction on a DSP core.
#[inline(always)]
fn half(value: i32, factor: i32) -> i32 {
    if cfg!(m0) {
        // That core has no long multiplication.
        (value >> 16).wrapping_mul(factor).wrapping_add((value & 0xffff).wrapping_mul(factor) >> 16)
    } else {
        ((i64::from(value) * i64::from(factor)) >> 16) as i32
    }
}

#[inline(always)]
fn halves(word: u32) -> [i32; 2] {
    [(word as i16).into(), word.cast_signed() >> 16]
}

/// Half of their product.
#[cfg(not(dsp))]
#[inline(always)]
fn turned([re, im]: Point, twiddle: Twiddle) -> Point {
    let [cos, sin] = halves(twiddle);
    [half(re, cos).wrapping_sub(half(im, sin)), half(re, sin).wrapping_add(half(im, cos))]
}

#[inline(always)]
fn sum_and_difference(a: Point, b: Point) -> (Point, Point) {
    (
        [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])],
        [a[0].wrapping_sub(b[0]), a[1].wrapping_sub(b[1])],
    )
}

/// The transform of four points that are in bit-reversed order.
#[inline(always)]
fn butterfly([a, b, c, d]: [Point; 4]) -> [Point; 4] {
    let ((even, even_gap), (odd, [re, im])) = (sum_and_difference(a, b), sum_and_difference(c, d));
    let ((first, third), (second, fourth)) =
        (sum_and_difference(even, odd), sum_and_difference(even_gap, [im, re.wrapping_neg()]));
    [first, second, third, fourth]
}

#[inline(never)]
pub fn total(samples: &[I16]) -> i32 {
    let of_four = |[a, b, c, d]: &[I16; 4]| {
        i32::from(a.get()) + i32::from(b.get()) + i32::from(c.get()) + i32::from(d.get())
    };
    samples.as_chunks().0.iter().map(of_four).fold(0, i32::wrapping_add)
}

/// The variance, times the square of the number of samples.
pub fn spread(samples: &[I16], total: i32) -> u64 {
    let squares = samples.iter().fold(0u64, |sum, sample| {
        sum.wrapping_add(u64::from(i32::from(sample.get()).pow(2).cast_unsigned()))
    });
    squares.wrapping_mul(samples.len() as u64).wrapping_sub(i64::from(total).pow(2).cast_unsigned())
}

/// Writes the windowed samples in bit-reversed order. `mean` has 8 fraction bits, and `window` two weights a word.
#[inline(never)]
pub fn load(samples: &[I16], mean: i32, window: &[u32], points: &mut [Point]) {
    let (step, mut place) = (1u32.unbounded_shl(32 - points.len().trailing_zeros()), 0u32);
    for (&[first, second], &weights) in samples.as_chunks().0.iter().zip(window) {
        let (weights, centred) =
            (halves(weights), |sample: I16| (i32::from(sample.get()) << 8).wrapping_sub(mean));
        if let Some(point) = points.get_mut(place.reverse_bits() as usize) {
            *point = [half(centred(first), weights[0]), half(centred(second), weights[1])];
        }
        place = place.wrapping_add(step);
    }
}

/// The complex transform. Each stage after the first has three `twiddles` for each point of a quarter.
pub fn transform(points: &mut [Point], mut twiddles: &[[Twiddle; 3]]) {
    let mut quarter = first_stage(points);
    while let Some(own) = twiddles.split_off(..quarter) {
        stage(points, own);
        quarter *= 4;
    }
}

/// Gives the length of the transforms that it leaves.
#[inline(never)]
fn first_stage(points: &mut [Point]) -> usize {
    if points.len().trailing_zeros() % 2 == 1 {
        points
            .as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|[a, b]| (*a, *b) = sum_and_difference(*a, *b));
        return 2;
    }
    points.as_chunks_mut().0.iter_mut().for_each(|four| *four = butterfly(*four));
    4
}

#[cfg(not(dsp))]
#[inline(never)]
fn stage(mut points: &mut [Point], twiddles: &[[Twiddle; 3]]) {
    let mut quarter =
        || points.split_off_mut(..twiddles.len()).filter(|quarter| !quarter.is_empty());
    while let (Some(a), Some(b), Some(c), Some(d)) = (quarter(), quarter(), quarter(), quarter()) {
        for (((a, b), (c, d)), &[for_b, for_c, for_d]) in
            a.iter_mut().zip(b).zip(c.iter_mut().zip(d)).zip(twiddles)
        {
            [*a, *b, *c, *d] = butterfly([
                [a[0] >> 1, a[1] >> 1],
                turned(*b, for_b),
                turned(*c, for_c),
                turned(*d, for_d),
            ]);
        }
    }
}

/// Turns the transform of the pairs into that of the real samples, up to signs. Bin 0 is left as it is.
#[cfg(not(dsp))]
#[inline(never)]
pub fn untangle(points: &mut [Point], turns: &[Twiddle]) {
    let Some(([_, low @ ..], [_, high @ ..])) = points.split_at_mut_checked(points.len() / 2)
    else {
        return;
    };
    for ((low, high), &turn) in low.iter_mut().zip(high.iter_mut().rev()).zip(turns) {
        let ([even_re, odd_re], [odd_im, even_im]) = sum_and_difference(*low, *high);
        (*low, *high) = sum_and_difference(
            [even_re >> 1, even_im >> 1],
            turned([odd_re, odd_im.wrapping_neg()], turn),
        );
    }
}

/// Of some bins: the sum of their powers times their `weights`, and times 256 less those.
#[inline(never)]
pub fn slopes(bins: &[Point], weights: &[u16]) -> [u64; 2] {
    let (mut rising, mut total) = (0u64, 0u64);
    for (&[re, im], &weight) in bins.iter().zip(weights) {
        let power = (i64::from(re) * i64::from(re))
            .wrapping_add(i64::from(im) * i64::from(im))
            .cast_unsigned();
        (rising, total) =
            (rising.wrapping_add(power.wrapping_mul(weight.into())), total.wrapping_add(power));
    }
    [rising, (total << 8).wrapping_sub(rising)]
}

/// `6 · log₂(energy) + offset / 256`, as a byte. A step is half a decibel.
#[inline(always)]
pub fn level(energy: u64, offset: i32) -> u8 {
    let Some(octave) = energy.checked_ilog2() else { return 0 };
    // A parabola is within 0.008 of the logarithm across an octave.
    let fraction = (energy << (63 - octave) >> 55) as i32 & 255;
    let log = octave as i32 * 256 + fraction + ((fraction * (256 - fraction) * 89) >> 16);
    crate::reference::saturate((6 * log + 128).wrapping_add(offset) >> 8)
}
