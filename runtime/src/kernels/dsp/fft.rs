//! The FFT's twiddled loops, with the bits of those in [`signal`](crate::signal).

use core::arch::naked_asm;

type Point = [i32; 2];

macro_rules! part {
    ($name:ident, $part:literal) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name(
            points: *mut Point,
            twiddles: *const u32,
            end: *const u32,
            other: *mut Point,
        ) {
            naked_asm!(
                concat!(".set PART, ", $part),
                include_str!("target.s"),
                include_str!("fft.s"),
                options(raw)
            )
        }
    };
}

part!(stage_groups, 0);
part!(untangle_pairs, 1);

pub fn stage(points: &mut [Point], twiddles: &[[u32; 3]]) {
    if points.len().checked_rem(4 * twiddles.len()) == Some(0) && !points.is_empty() {
        let (points, twiddles) =
            (points.as_mut_ptr_range(), twiddles.as_flattened().as_ptr_range());
        // SAFETY: there is a twiddle, and the points are one or more whole groups.
        unsafe { stage_groups(points.start, twiddles.start, twiddles.end, points.end) }
    }
}

pub fn untangle(points: &mut [Point], turns: &[u32]) {
    if points.len() == 2 * turns.len() + 2 && !turns.is_empty() {
        let (points, turns) = (points.as_mut_ptr_range(), turns.as_ptr_range());
        // SAFETY: there is a turn, and each has a point from the second on, and one from the last back.
        unsafe { untangle_pairs(points.start.add(1), turns.start, turns.end, points.end.sub(1)) }
    }
}
