//! The estimate that spares a device from searching the steps of a float input.

use sharpbit_model::input::unrank;
use sharpbit_runtime::reference::imported::{StepEstimate, quantized};

const UNIT: i64 = 1 << StepEstimate::FRACTION_BITS;
/// It is never certain.
const NO_ESTIMATE: StepEstimate =
    StepEstimate { multiplier: 0, shift: 0, offset: 0, margin: u32::MAX };

/// Returns an estimate that agrees with `steps` wherever it is certain.
pub fn create_estimate(steps: &[i32; 255]) -> StepEstimate {
    fit_estimate(steps).unwrap_or(NO_ESTIMATE)
}

fn fit_estimate(steps: &[i32; 255]) -> Option<StepEstimate> {
    let width = (f64::from(unrank(steps[254])) - f64::from(unrank(steps[0]))) / 254.0;
    let (fraction, exponent) = libm::frexp(width.recip());
    // A float is its 16 bits times 2^(biased exponent − 142). Only a finite one may have a position.
    let shift = u32::try_from(140 - exponent).ok().filter(|&shift| (32..255).contains(&shift))?;
    let offset = i64::from(quantized(0.0, steps)) * UNIT + UNIT / 2;
    let estimate = StepEstimate {
        multiplier: (fraction * 32768.0) as u32,
        shift,
        offset: offset as i32,
        margin: 0,
    };
    let mut max_error = 0;
    for (&step, level) in steps.iter().zip(1..) {
        for rank in [step.checked_sub(1)?, step] {
            max_error =
                max_error.max((i64::from(estimate.locate(unrank(rank))?) - level * UNIT).abs());
        }
    }
    (max_error < UNIT / 2).then(|| StepEstimate {
        offset: (offset + max_error) as i32,
        margin: 2 * max_error as u32 + 1,
        ..estimate
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use sharpbit_model::random::{Purpose, stream};
    use sharpbit_runtime::reference::imported::rank_of;

    use super::*;

    #[test]
    fn an_estimate_is_right_wherever_it_is_certain_and_is_mostly_certain() {
        let rng = &mut stream(0, Purpose::Noise, 0);
        for round in 0..200 {
            let (width, zero_point) =
                (2f32.powf(rng.random_range(-30.0..30.0)), rng.random_range(0..256));
            // Some have uneven steps, as a file may.
            let jitter = if round % 4 == 0 { 0.4 } else { 1e-9 };
            let steps = std::array::from_fn(|index| {
                rank_of(
                    width
                        * ((index as i32 - zero_point) as f32
                            + 0.5
                            + rng.random_range(-jitter..jitter)),
                )
            });
            let estimate = create_estimate(&steps);
            let typical = Vec::from_fn(1000, |_| width * rng.random_range(-300.0..300.0));
            let near_steps = steps.iter().flat_map(|step| {
                (0..20).flat_map(move |bit| [step - (1 << bit), step + (1 << bit) - 1])
            });
            let others = Vec::from_fn(2000, |_| f32::from_bits(rng.random()));
            let special = [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
            for reading in
                near_steps.map(unrank).chain(others).chain(special).chain(typical.clone())
            {
                assert!(
                    estimate
                        .quantize(reading)
                        .is_none_or(|value| value == quantized(reading, &steps)),
                    "{reading} of {width}"
                );
            }
            let certain_count =
                typical.iter().filter_map(|&reading| estimate.quantize(reading)).count();
            assert!(certain_count > 920 || round % 4 == 0, "{certain_count} for {width}");
        }
    }
}
