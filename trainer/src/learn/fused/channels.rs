//! The vectorised passes over a tensor that have a number for each channel.
//!
//! Those numbers are repeated to a long run, so that few channels fill vectors as well as many do.

use sharpbit_model::float::buffer::Buffer;
use sharpbit_model::simd::vectorize;

const SHORTEST_RUN: usize = 256;

/// The length of the run for this many channels.
pub fn run(channels: usize) -> usize {
    channels * SHORTEST_RUN.div_ceil(channels).next_power_of_two()
}

pub fn repeated(channels: usize, value: impl Fn(usize) -> f32) -> Buffer {
    let mut run = Buffer::used(run(channels));
    let (first, rest) = run.split_at_mut(channels);
    first.iter_mut().enumerate().for_each(|(channel, slot)| *slot = value(channel));
    rest.chunks_mut(channels).for_each(|again| again.copy_from_slice(first));
    run
}

/// One channel's total over a run of sums.
pub fn total(sums: &[f32], channels: usize, channel: usize) -> f64 {
    sums[channel..].iter().step_by(channels).map(|&sum| f64::from(sum)).sum()
}

/// `y = max(scale · (z − mean) + bias, floor)`
pub struct Affine {
    pub scale: Buffer,
    pub mean: Buffer,
    pub bias: Buffer,
    pub floor: f32,
}

impl Affine {
    /// For each value of `z`: its distance from the mean, its scale, and its `y` before the floor.
    #[inline(always)]
    fn over<'a>(&'a self, z: &'a [f32]) -> impl Iterator<Item = [f32; 3]> + 'a {
        let numbers = self.scale.iter().zip(self.mean.iter()).zip(self.bias.iter());
        z.iter()
            .zip(numbers)
            .map(|(z, ((&scale, mean), bias))| [z - mean, scale, scale * (z - mean) + bias])
    }
}

pub fn add(sums: &mut [f32], terms: &[f32]) {
    vectorize! {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

/// Adds up the distances from `origin`, and their squares.
pub fn moments(z: &[f32], origin: &[f32], plain: &mut [f32], squares: &mut [f32]) {
    vectorize! {
        for z in z.chunks(origin.len()) {
            for ((plain, square), (z, origin)) in
                plain.iter_mut().zip(&mut *squares).zip(z.iter().zip(origin))
            {
                *plain += z - origin;
                *square += (z - origin) * (z - origin);
            }
        }
    }
}

pub fn activate(affine: &Affine, z: &[f32], y: &mut [f32]) {
    vectorize! {
        let (run, floor) = (affine.bias.len(), affine.floor);
        for (y, z) in y.chunks_mut(run).zip(z.chunks(run)) {
            y.iter_mut().zip(affine.over(z)).for_each(|(y, [.., value])| *y = value.max(floor));
        }
    }
}

/// Adds up `dy + penalty` where the ReLU was on, and that times `z − mean`.
pub fn sum_gradients(
    affine: &Affine,
    penalty: f32,
    z: &[f32],
    dy: &[f32],
    plain: &mut [f32],
    centred: &mut [f32],
) {
    vectorize! {
        let (run, floor) = (affine.bias.len(), affine.floor);
        for (dy, z) in dy.chunks(run).zip(z.chunks(run)) {
            for ((plain, centred), (&dy, [distance, _, value])) in
                plain.iter_mut().zip(&mut *centred).zip(dy.iter().zip(affine.over(z)))
            {
                let passed = if value > floor { dy + penalty } else { 0.0 };
                *plain += passed;
                *centred += passed * distance;
            }
        }
    }
}

/// The gradient of `z`. Through batch norm, `line` is the part of `dy` that only moves the mean and the variance.
pub fn through(
    affine: &Affine,
    penalty: f32,
    line: [&[f32]; 2],
    z: &[f32],
    dy: &[f32],
    dz: &mut [f32],
) {
    vectorize! {
        let (run, floor) = (affine.bias.len(), affine.floor);
        for (dz, (dy, z)) in dz.chunks_mut(run).zip(dy.chunks(run).zip(z.chunks(run))) {
            let line = line[0].iter().zip(line[1]);
            for ((dz, (offset, slope)), (&dy, [distance, scale, value])) in
                dz.iter_mut().zip(line).zip(dy.iter().zip(affine.over(z)))
            {
                let passed = if value > floor { dy + penalty } else { 0.0 };
                *dz = scale * (passed - offset - slope * distance);
            }
        }
    }
}
