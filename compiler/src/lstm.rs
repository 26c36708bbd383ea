//! The integer parameters of an LSTM, from an int8 file's scales or from float weights.

use sharpbit_model::graph::Matrix;
use sharpbit_model::graph::operators::Lstm;
use sharpbit_runtime::reference::recurrent::{GATE_COUNT, Gain, LstmCell};

use crate::multiplier::Multiplier;

/// The step of a gate before its function.
const GATE_STEP: f64 = 1.0 / (1 << 12) as f64;
/// The step of the product of two functions' results.
const PRODUCT_STEP: f64 = 1.0 / (1 << 30) as f64;
const HALFWORD_BOUNDS: [i32; 2] = [i16::MIN as i32, i16::MAX as i32];
/// With this, no bias or term of a quantized gate comes near overflowing.
const MAX_TERM: i32 = 1 << 27;

fn create_gain(real: f64) -> Gain {
    Multiplier::new(real).to_gain()
}

/// Returns a cell with steps of `cell_step`, which is clipped at ±`clip` if that is positive. It still needs [`set_gains`].
pub fn create_cell(cell_step: f64, clip: f32) -> LstmCell {
    let (shift, max) = (
        libm::log2(cell_step / GATE_STEP).round() as i32,
        i32::from((f64::from(clip) / cell_step) as i16),
    );
    LstmCell {
        term_bounds: HALFWORD_BOUNDS,
        update_gain: create_gain(PRODUCT_STEP / cell_step),
        cell_bounds: if clip > 0.0 { [-max, max] } else { HALFWORD_BOUNDS },
        cell_shifts: [shift, -shift].map(|shift| shift.max(0) as u32),
        ..LstmCell::default()
    }
}

/// `sum_steps` are by matrix and gate.
pub fn set_gains(cell: &mut LstmCell, sum_steps: [[f64; GATE_COUNT]; 2], output_step: f64) {
    cell.gate_gains =
        std::array::from_fn(|gate| sum_steps.map(|steps| create_gain(steps[gate] / GATE_STEP)));
    cell.output_gain = create_gain(PRODUCT_STEP / output_step);
}

/// Gives `lstm` these float `weights`. `scales` are the step and the zero point of its input, and of its output.
pub fn quantize_lstm(
    lstm: &mut Lstm,
    weights: &[f32],
    input_count: usize,
    unit_count: usize,
    scales: [(f64, u8); 2],
) {
    let (row_len, mut sum_steps) = (input_count + unit_count + 1, [[0.0; GATE_COUNT]; 2]);
    for (side, columns) in [0..input_count, input_count..row_len - 1].into_iter().enumerate() {
        let ((step, zero_point), mut values, mut biases) = (scales[side], Vec::new(), Vec::new());
        for (gate, rows) in weights.chunks(unit_count * row_len).enumerate() {
            let reals = || {
                rows.chunks(row_len)
                    .flat_map(|row| &row[columns.clone()])
                    .map(|&weight| f64::from(weight) * step)
            };
            // The first matrix takes the bias.
            let real_biases = || {
                rows.chunks(row_len)
                    .map(|row| if side == 0 { row[row_len - 1].into() } else { 0.0 })
            };
            let least_steps = reals()
                .map(|real| real / 127.0)
                .chain(real_biases().map(|bias: f64| bias / f64::from(MAX_TERM)));
            let sum_step = least_steps.map(f64::abs).fold(1e-12, f64::max);
            values.extend(reals().map(|real| (real / sum_step).round() as i8));
            biases.extend(real_biases().map(|bias| (bias / sum_step).round() as i32));
            sum_steps[side][gate] = sum_step;
        }
        lstm.matrices[side] = Matrix::new(values, biases, zero_point);
    }
    set_gains(&mut lstm.cell, sum_steps, scales[1].0);
    lstm.cell.term_bounds = [-MAX_TERM, MAX_TERM];
}
