//! A model's input: its type, its shape, and what the network makes of its readings.

mod fit;
mod ranges;

pub use fit::{Missing, scaling};
pub use ranges::fit_ranges;
use serde::{Deserialize, Serialize};
use sharpbit_runtime::ranges::ReadingRange;
use sharpbit_runtime::reference::imported::{quantized, rank_of};
use sharpbit_runtime::reference::input::Scaling;
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{Reading, ReadingType};

use crate::layout::{Layout, read};
use crate::signal::Signal;
use crate::simd::vectorize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub layout: Layout,
    /// The network takes it as one row of features.
    pub flat: bool,
    /// One for each channel of its [shape](Self::shape). Bytes need none.
    pub scalings: Vec<Scaling>,
    /// For recordings. The network takes its features, which are bytes.
    pub signal: Option<Signal>,
    /// For an imported model's floats, in place of scalings: the rank at which each activation but 0 starts.
    pub steps: Vec<i32>,
    /// They repeat along the readings. An input outside them is unfamiliar. A model with a signal has none.
    pub ranges: Vec<ReadingRange>,
}

impl Input {
    /// Whether an answer's `unfamiliar` flag can be set.
    pub fn detects_unfamiliar(&self) -> bool {
        self.signal.is_some() || !self.ranges.is_empty()
    }

    /// Returns the floats beyond which an imported model clips a reading by more than its rounding.
    pub fn get_real_range(&self) -> Option<[f32; 2]> {
        let [first, last] = [self.steps.first()?, self.steps.last()?].map(|&rank| unrank(rank));
        let step = (last - first) / 254.0;
        Some([first - step, last + step])
    }

    /// With no scaling yet.
    pub fn bare(layout: Layout, flat: bool) -> Self {
        Self {
            layout,
            flat,
            scalings: Vec::new(),
            signal: None,
            steps: Vec::new(),
            ranges: Vec::new(),
        }
    }

    /// What is scaled for the network: the raw input, or its signal's features.
    pub fn taken(&self) -> Layout {
        self.signal.as_ref().map_or(self.layout, |signal| Layout {
            reading: ReadingType::U8,
            shape: signal.shape(),
        })
    }

    /// What the network takes.
    pub fn shape(&self) -> Shape {
        if self.flat { Shape::flat(self.taken().shape.values()) } else { self.taken().shape }
    }

    pub fn zero_point(&self) -> u8 {
        if self.taken().reading == ReadingType::U8 { 0 } else { Scaling::ZERO_POINT }
    }

    /// The first activations of any number of inputs, by the runtime's own code.
    pub fn activations(&self, raw: &[u8]) -> Vec<u8> {
        fn scale<R: Reading>(raw: &[u8], scalings: &[Scaling]) -> Vec<u8> {
            let readings = raw.chunks_exact(size_of::<R>()).map(read::<R>);
            readings
                .zip(scalings.iter().cycle())
                .map(|(reading, scaling)| reading.scaled(scaling))
                .collect()
        }
        match self.layout.reading {
            _ if let Some(signal) = &self.signal => signal.extractor(self.layout).features(raw),
            _ if let Ok(steps) = self.steps[..].try_into() => {
                raw.as_chunks::<4>().0.iter().map(|bytes| quantized(read(bytes), steps)).collect()
            }
            ReadingType::U8 => raw.to_vec(),
            ReadingType::I8 => scale::<i8>(raw, &[Scaling::default()]),
            ReadingType::I16 => scale::<i16>(raw, &self.scalings),
            ReadingType::I32 => scale::<i32>(raw, &self.scalings),
            ReadingType::F32 => scale::<f32>(raw, &self.scalings),
        }
    }

    /// What the float model sees: the activations about their zero point, unrounded, times `step`.
    pub fn floats(&self, raw: &[u8], step: f32) -> Vec<f32> {
        match self.layout.reading {
            _ if self.signal.is_some() => byte_floats(&self.activations(raw), step),
            ReadingType::U8 => byte_floats(raw, step),
            ReadingType::I8 => unreachable!("an imported model has no float form"),
            ReadingType::I16 => unrounded::<i16>(raw, &self.scalings, step),
            ReadingType::I32 => unrounded::<i32>(raw, &self.scalings, step),
            ReadingType::F32 => unrounded::<f32>(raw, &self.scalings, step),
        }
    }
}

/// Returns the float that has this rank among all floats. Ranking is its own inverse.
pub fn unrank(rank: i32) -> f32 {
    f32::from_bits(rank_of(f32::from_bits(rank as u32)) as u32)
}

/// [`Input::floats`] where the network takes bytes.
pub fn byte_floats(bytes: &[u8], step: f32) -> Vec<f32> {
    bytes.iter().map(|&byte| f32::from(byte) * step).collect()
}

/// The reading at a scaling's origin, and its steps for each unit of a reading.
fn line(scaling: &Scaling) -> [f64; 2] {
    let unit = f64::from_bits(((1023 + scaling.exponent) as u64) << 52);
    [
        f64::from(scaling.origin) / unit,
        unit * f64::from(scaling.multiplier) / f64::from(1 << Scaling::SHIFT),
    ]
}

fn unrounded<R: Reading + Into<f64>>(raw: &[u8], scalings: &[Scaling], step: f32) -> Vec<f32> {
    vectorize! {
        // Few channels are repeated, to fill the vectors.
        let run = scalings.repeat(64usize.div_ceil(scalings.len()));
        let [origins, gains] =
            [0, 1].map(|part| Vec::from_iter(run.iter().map(|scaling| line(scaling)[part])));
        let curves = Vec::from_iter(run.iter().map(|scaling| scaling.curve != 0));
        let mut values = vec![0.0; raw.len() / size_of::<R>()];
        for (values, raw) in values.chunks_mut(run.len()).zip(raw.chunks(run.len() * size_of::<R>())) {
            let lines = origins.iter().zip(&gains).zip(&curves);
            for ((value, bytes), ((origin, gain), &curve)) in
                values.iter_mut().zip(raw.chunks_exact(size_of::<R>())).zip(lines)
            {
                let steps = ((read::<R>(bytes).into() - origin) * gain) as f32;
                let clipped = if curve {
                    curved(steps.abs()).min(127.0).copysign(steps)
                } else {
                    steps.clamp(-128.0, 127.0)
                };
                *value = if steps.is_nan() { 0.0 } else { step * clipped };
            }
        }
        values
    }
}

/// The runtime's curve. A float's bits are its logarithm, with a chord across each octave.
fn curved(steps: f32) -> f32 {
    let octave = Scaling::OCTAVE as f32;
    ((steps + octave).to_bits() - octave.to_bits()) as f32 * (octave / (1 << 23) as f32)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sharpbit_runtime::Reading;
    use sharpbit_runtime::reference::input::Scaling;
    use zerocopy::IntoBytes;

    use crate::simd::testing::{check_each_width, random_len};

    #[test]
    fn unrounded_values_round_to_the_runtime_activations() {
        fn check<R: Reading + Into<f64>>(readings: &[R], scalings: &[Scaling]) {
            let values = super::unrounded::<R>(readings.as_bytes(), scalings, 1.0);
            assert_eq!(values.len(), readings.len());
            for (index, (value, reading)) in values.iter().zip(readings).enumerate() {
                let expected = f32::from(reading.scaled(&scalings[index % scalings.len()])) - 128.0;
                assert!((value - expected).abs() < 0.55, "{value} against {expected}");
            }
        }
        check_each_width(30, |rng| {
            let scalings = Vec::from_fn(1 + random_len(rng, 80), |_| Scaling {
                origin: rng.random_range(-500..500),
                multiplier: rng.random_range(0..1 << 23),
                exponent: 0,
                curve: rng.random_range(0..2),
            });
            let readings = Vec::from_fn(random_len(rng, 400), |_| rng.random_range(-999..999i16));
            let to_float =
                |&reading: &i16| if reading % 9 == 0 { f32::NAN } else { reading.into() };
            check(&readings, &scalings);
            check(&Vec::from_iter(readings.iter().copied().map(i32::from)), &scalings);
            check(&Vec::from_iter(readings.iter().map(to_float)), &scalings);
        });
    }
}
