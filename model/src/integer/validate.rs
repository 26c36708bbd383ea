//! The rules of a model. Evaluation and packing rely on them, and check nothing again.

use sharpbit_runtime::ReadingType;

use super::Model;
use crate::code::{Code, Decoding};
use crate::error::Result;
use crate::graph::rules::{RuleError, check_count, check_shape};
use crate::graph::{Node, Operator, Outlet};
use crate::{ensure, error, limits};

impl Model {
    /// Checks that shapes agree, that sizes are within [`limits`], and that no sum can overflow.
    pub fn validate(&self) -> Result<()> {
        Decoding::new(&self.coding)?;
        ensure!(
            self.label_names.len() == self.coding.code.labels,
            InvalidModel,
            "each label needs a name"
        );
        let layout = self.input.layout;
        let steps = if layout.reading == ReadingType::F32 && !self.input.steps.is_empty() {
            255
        } else {
            0
        };
        ensure!(
            self.input.steps.len() == steps && self.input.steps.is_sorted(),
            InvalidModel,
            "an imported model's floats need 255 rising steps"
        );
        let scalings = if self.input.taken().reading.size() == 1 || steps > 0 {
            0
        } else {
            self.input.shape().channels
        };
        let has_own_scores =
            |labels: usize| self.coding.code.subsets.starts_with(&Code::identity(labels).subsets);
        ensure!(
            self.input.signal.is_some() == self.columns.has_signal()
                && (self.input.signal.is_none() || self.input.ranges.is_empty())
                && self.input.signal.iter().all(|signal| {
                    signal.is_valid(layout)
                        && has_own_scores(signal.thresholds.len())
                        && self.columns.window.is_some_and(|[len, _]| len == layout.shape.height)
                }),
            InvalidModel,
            "the features of a recording must suit its input, and its code must start with each label alone"
        );
        let (features, window) = (self.columns.features.len(), self.columns.window);
        let steps = window.map_or(1, |[len, _]| len);
        ensure!(
            (features == 0 && window.is_some() == self.columns.recorded.is_some()
                || features.saturating_mul(steps) == layout.shape.values())
                && window.is_none_or(|[_, hop]| hop > 0),
            InvalidModel,
            "the columns do not make up the input"
        );
        ensure!(
            [0, 1, layout.shape.channels].contains(&self.input.ranges.len()),
            InvalidModel,
            "the channels of the input need one range, or one each"
        );
        ensure!(
            self.input.scalings.len() == scalings,
            InvalidModel,
            "each channel of the input needs a scaling"
        );

        ensure!(
            self.input.scalings.iter().all(|scaling| scaling.exponent.unsigned_abs() < 512),
            InvalidModel,
            "an exponent is out of range"
        );

        for (index, node) in self.nodes.iter().enumerate() {
            let is_readable = |outlet: &Outlet| {
                outlet.node < index
                    && outlet.slot == 0
                    && !self.nodes[outlet.node].operator.is_head()
                    && !matches!(self.nodes[outlet.node].operator, Operator::WriteVariable(_))
            };
            ensure!(
                node.inputs.len() == node.operator.count_inputs()
                    && node.inputs.iter().all(is_readable),
                InvalidModel,
                "a node must read earlier activations, one for each input of its operator"
            );
            ensure!(
                matches!(node.outputs[..], [output] if output.shape.values() > 0),
                InvalidModel,
                "a node must have one output, which is not empty"
            );
        }
        limits::check(&Vec::from_iter(self.nodes.iter().map(|node| node.get_stage(&self.nodes))))?;
        for (index, node) in self.nodes.iter().enumerate() {
            self.check_node(node).map_err(|error| {
                error!(InvalidModel, "node {index} ({}): {error}", node.operator.get_name())
            })?;
        }
        ensure!(
            !self.has_state() || self.input.signal.is_none() && self.input.ranges.is_empty(),
            InvalidModel,
            "a streaming model has no features and no ranges of readings"
        );
        let heads = self.nodes.iter().filter(|node| node.operator.is_head());
        ensure!(
            heads.map(|node| node.get_output().shape.values()).sum::<usize>()
                == self.coding.outputs(),
            InvalidModel,
            "each output needs a score"
        );
        Ok(())
    }

    fn check_node(&self, node: &Node) -> Result<(), RuleError> {
        if node.is_input() {
            return check_shape(node.get_output().shape, self.input.shape());
        }
        let get_source = |index: usize| Some(&self.nodes[node.inputs.get(index)?.node].operator);
        if let Operator::WriteVariable(_) = node.operator {
            check_count(
                "variables",
                matches!(get_source(1), Some(Operator::ReadVariable(_))).into(),
                1,
            )?;
        }
        // A global maximum is stored with no padding around it.
        if let Some(Operator::GlobalMax(_)) = get_source(0) {
            check_count("windows on a global maximum", node.operator.get_window().iter().len(), 0)?;
        }
        node.operator.check(&node.get_inputs(&self.nodes), node.get_output())
    }
}
