//! A long short-term memory layer over the rows of a series.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};
use sharpbit_runtime::reference::recurrent::{GATE_COUNT, LogisticTable, LstmCell};
use zerocopy::IntoBytes;

use super::Operation;
use crate::function::Function;
use crate::geometry::Stage;
use crate::graph::rules::{RuleError, check_count, check_shape};
use crate::graph::{Matrix, TensorSpec};

/// TFLite's table. Each entry is raised by half the error that interpolation would have beside it.
pub static LOGISTIC_TABLE: LazyLock<LogisticTable> = LazyLock::new(|| {
    let logistic = |index: f64| 65536.0 / (1.0 + libm::exp(-index / 24.0));
    let mut table = std::array::from_fn(|index| {
        let [before, value, after] = [-1.0, 0.0, 1.0].map(|offset| logistic(index as f64 + offset));
        (value + (value - before.midpoint(after)) / 8.0).round() as u16
    });
    table[255] = u16::MAX;
    table
});

/// In a float graph, its weights are those of each gate and unit in turn: for the input, for the last output, and a bias.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lstm {
    /// For the input, and for the last output. Their rows are by gate and unit.
    pub matrices: [Matrix; 2],
    pub cell: LstmCell,
    /// Otherwise each input starts from zeros.
    pub keeps_state: bool,
}

impl Lstm {
    /// Returns the bytes of its cells and then its last output, before any row.
    pub fn create_memory(output: TensorSpec) -> Vec<u8> {
        let unit_count = output.shape.channels;
        [vec![0; 2 * unit_count], vec![output.zero_point; unit_count]].concat()
    }
}

impl Operation for Lstm {
    fn get_name(&self) -> &'static str {
        "lstm"
    }

    fn check(&self, inputs: &[TensorSpec], output: TensorSpec) -> Result<(), RuleError> {
        let (input, unit_count) = (inputs[0].shape, output.shape.channels);
        check_count("columns", input.width, 1)?;
        check_shape(output.shape, Shape { channels: unit_count, ..input })?;
        self.matrices[0].check(GATE_COUNT * unit_count, input.channels)?;
        self.matrices[1].check(GATE_COUNT * unit_count, unit_count)
    }

    fn evaluate(&self, inputs: &[Tensor], output: TensorSpec, state: &mut [u8]) -> Vec<u8> {
        let (len, mut fresh) = (output.shape.channels, Self::create_memory(output));
        let (cell_bytes, last_output) =
            if self.keeps_state { state } else { &mut fresh }.split_at_mut(2 * len);
        let (mut cells, mut outputs) = (vec![0i16; len], Vec::new());
        cells.as_mut_bytes().copy_from_slice(cell_bytes);
        let biases = self.matrices.each_ref().map(|matrix| &matrix.biases[..]).concat();
        for row in inputs[0].values.chunks(inputs[0].shape.channels) {
            let mut sums =
                [self.matrices[0].multiply(row), self.matrices[1].multiply(last_output)].concat();
            self.cell.step(
                (&LOGISTIC_TABLE, &biases),
                &mut sums,
                &mut cells,
                (last_output, output.zero_point),
            );
            outputs.extend_from_slice(last_output);
        }
        cell_bytes.copy_from_slice(cells.as_bytes());
        outputs
    }

    fn create_state(&self, output: TensorSpec) -> Vec<u8> {
        if self.keeps_state { Self::create_memory(output) } else { Vec::new() }
    }

    fn get_matrices(&self) -> &[Matrix] {
        &self.matrices
    }

    fn create_stage(&self, input: Shape, output: Shape) -> Stage {
        let fan_in = input.channels.saturating_add(output.channels).saturating_mul(GATE_COUNT);
        Stage { fan_in, term_count: fan_in, ..Stage::new(input, output, None) }
    }

    fn evaluate_float(
        &self,
        stage: &Stage,
        inputs: &[&[f32]],
        weights: &[f32],
    ) -> Option<Vec<f32>> {
        let (len, [left_shift, right_shift]) = (stage.shape.channels, self.cell.cell_shifts);
        let cell_step = libm::scalbnf(1.0, left_shift as i32 - right_shift as i32 - 12);
        let [min, max] = self.cell.cell_bounds.map(|bound| bound as f32 * cell_step);
        let (mut cells, mut last_output, mut outputs) =
            (vec![0.0; len], vec![0.0; len], Vec::new());
        for (index, row) in inputs[0].chunks(stage.input.channels).enumerate() {
            if !self.keeps_state && index % stage.shape.height == 0 {
                (cells, last_output) = (vec![0.0; len], vec![0.0; len]);
            }
            let terms = [row, &last_output, &[1.0]].concat();
            let dot = |weights: &[f32]| weights.iter().zip(&terms).map(|(a, b)| a * b).sum::<f32>();
            let sums = Vec::from_iter(weights.chunks(terms.len()).map(dot));
            for (unit, (cell, output)) in cells.iter_mut().zip(&mut last_output).enumerate() {
                let get_gate = |gate: usize| Function::Logistic.apply(sums[gate * len + unit]);
                let candidate = Function::Tanh.apply(sums[2 * len + unit]);
                *cell = (get_gate(1) * *cell + get_gate(0) * candidate).clamp(min, max);
                *output = get_gate(3) * Function::Tanh.apply(*cell);
            }
            outputs.extend(&last_output);
        }
        Some(outputs)
    }
}
