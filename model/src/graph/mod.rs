//! The nodes of a model, whichever frontend made them. In a float graph, the operators' integer parameters are empty.

pub mod operators;
pub(crate) mod rules;
mod weights;

pub use operators::Operator;
pub use rules::is_inside;
use serde::{Deserialize, Serialize};
use sharpbit_runtime::reference::layers::{Shape, Tensor};
pub use weights::{
    Matrix, PAIRED_SUM_LIMIT, Rounding, SUM_LIMIT, Weights, get_sum_range, sums_fit,
};

use crate::geometry::Stage;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub operator: Operator,
    pub inputs: Vec<Outlet>,
    /// Every operator so far has one.
    pub outputs: Vec<TensorSpec>,
}

/// One output of an earlier node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outlet {
    pub node: usize,
    pub slot: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorSpec {
    pub shape: Shape,
    /// The activation that padding holds.
    pub zero_point: u8,
    /// The percentage of its activations that were not 0 in calibration. It guides the choice of kernels.
    pub density: u8,
}

impl TensorSpec {
    /// With no activation known to be 0.
    pub fn new(shape: Shape, zero_point: u8) -> Self {
        Self { shape, zero_point, density: 100 }
    }

    pub fn to_tensor(self, values: &[u8]) -> Tensor<'_> {
        Tensor { values, shape: self.shape, zero_point: self.zero_point }
    }
}

impl Node {
    /// Creates a node with one output, which reads the first output of each of `input_nodes`.
    pub fn new(operator: impl Into<Operator>, input_nodes: &[usize], output: TensorSpec) -> Self {
        let inputs = input_nodes.iter().map(|&node| Outlet { node, slot: 0 }).collect();
        Self { operator: operator.into(), inputs, outputs: vec![output] }
    }

    pub fn get_output(&self) -> TensorSpec {
        self.outputs[0]
    }

    pub fn is_input(&self) -> bool {
        matches!(self.operator, Operator::Input(_))
    }

    /// Returns the node whose state it evaluates with, where its own index is `index`.
    pub fn get_state_owner(&self, index: usize) -> usize {
        if let Operator::WriteVariable(_) = self.operator { self.inputs[1].node } else { index }
    }

    pub fn create_state(&self) -> Vec<u8> {
        self.operator.create_state(self.get_output())
    }

    /// `nodes` has at least those before this one.
    pub fn get_inputs(&self, nodes: &[Self]) -> Vec<TensorSpec> {
        self.inputs.iter().map(|outlet| nodes[outlet.node].outputs[outlet.slot]).collect()
    }

    /// `nodes` has at least those before this one.
    pub fn get_stage(&self, nodes: &[Self]) -> Stage {
        let input = self.get_inputs(nodes).first().copied().unwrap_or(self.get_output());
        self.operator.create_stage(input.shape, self.get_output().shape)
    }
}

/// What each node of a streaming model remembers between steps.
pub type State = Vec<Vec<u8>>;

/// Returns the state at the start of a sequence.
pub fn create_state(nodes: &[Node]) -> State {
    nodes.iter().map(Node::create_state).collect()
}

/// Whether a step's outputs can depend on earlier steps.
pub fn has_state(nodes: &[Node]) -> bool {
    nodes.iter().any(|node| !node.create_state().is_empty())
}
