//! ONNX's LSTM, as PyTorch exports it.

use super::Translator;
use crate::import::fault::Result;
use crate::import::offsets::{self, copy_all};
use crate::import::source::{Op, Tensor};

/// Where ONNX has each of our gates: input, forget, candidate and output.
const GATE_INDICES: [usize; 4] = [0, 2, 3, 1];

impl Translator<'_> {
    /// Returns every step's output for `slot` 0, and the last for 1.
    pub fn translate_lstm(&mut self, slot: usize) -> Result<usize> {
        (slot < 2).ok_or("its cells as an output")?;
        let is_plain = self.node.attributes.iter().all(|attribute| match &attribute.name[..] {
            "hidden_size" => true,
            "direction" => attribute.text == b"forward",
            "input_forget" | "layout" => attribute.integer == 0,
            _ => false,
        });
        (is_plain && self.find_input(4).or(self.find_input(7)).is_none())
            .ok_or("another direction, layout or activation, a clip, lengths or peepholes")?;
        for index in [5, 6] {
            let initial = self.find_reals(index).or(Err("a first state that varies"))?;
            initial
                .iter()
                .flatten()
                .all(|&real| real == 0.0)
                .ok_or("a first state that is not 0")?;
        }
        let (x, unit_count) =
            (self.get_input(0)?, self.get_dims(self.get_input(2)?)?.pop().unwrap_or(1));
        let [step_count, 1, _] = self.get_dims(x)?[..] else {
            return Err("a batch of several sequences".into());
        };
        let biases = self.find_reals(3)?.unwrap_or(vec![0.0; 8 * unit_count]);
        let (first, second) = biases.split_at(biases.len() / 2);
        let biases = first.iter().zip(second).map(|(a, b)| a + b).collect();
        let mut inputs = vec![x];
        for reals in [self.find_reals(1)?, self.find_reals(2)?, Some(biases)].into_iter().flatten()
        {
            let len = reals.len() / GATE_INDICES.len();
            inputs.extend(
                GATE_INDICES.map(|gate| {
                    self.add_constant(&[len], reals[gate * len..][..len].iter().copied())
                }),
            );
        }
        inputs.extend([self.graph.add_tensor(Tensor::new([unit_count], "float32")); 2]);
        let dims = [step_count, 1, 1, unit_count];
        let outputs =
            self.add(Op::Lstm { cell_clip: 0.0, has_variables: false }, &inputs, &dims)?;
        if slot == 0 {
            return Ok(outputs);
        }
        let mut last = copy_all(&[step_count, 1, unit_count]);
        offsets::select(&mut last, 0, [step_count as i64 - 1])?;
        self.add_gather(outputs, last)
    }
}
