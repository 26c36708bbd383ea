//! A model run by the runtime's reference kernels alone. It is slow, and it defines the right answer.

use super::Model;
use crate::graph::{State, create_state};

/// The scores for one raw input.
pub fn scores(model: &Model, raw: &[u8]) -> Vec<i32> {
    trace(model, raw).1
}

/// Each node's activations, and the scores.
pub fn trace(model: &Model, raw: &[u8]) -> (Vec<Vec<u8>>, Vec<i32>) {
    trace_step(model, raw, &mut create_state(&model.nodes))
}

/// The same for the next input of a sequence.
pub fn trace_step(model: &Model, raw: &[u8], state: &mut State) -> (Vec<Vec<u8>>, Vec<i32>) {
    let (mut outputs, mut scores): (Vec<Vec<u8>>, _) = (Vec::new(), Vec::new());
    let first_activations = model.input.activations(raw);
    for (index, node) in model.nodes.iter().enumerate() {
        let values = node.inputs.iter().map(|outlet| &outputs[outlet.node]);
        let specs = node.get_inputs(&model.nodes).into_iter();
        let mut inputs =
            Vec::from_iter(specs.zip(values).map(|(spec, values)| spec.to_tensor(values)));
        if node.is_input() {
            inputs.push(node.get_output().to_tensor(&first_activations));
        }
        scores.extend(node.operator.compute_scores(&inputs));
        outputs.push(node.operator.evaluate(
            &inputs,
            node.get_output(),
            &mut state[node.get_state_owner(index)],
        ));
    }
    (outputs, scores)
}
