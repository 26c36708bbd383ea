//! The operators that keep activations from one step to the next.

use sharpbit_model::graph::operators::{History, ReadVariable, WriteVariable};
use sharpbit_runtime::reference::layers::Shape;

use super::builder::{Builder, Value, shape_of};
use super::fault::{Result, damaged};
use super::source::SourceOperator;

impl Builder<'_> {
    /// Returns the last `len` values of the constant `index` as activations of `y`. With no constant they are real zeros.
    fn get_initial(&self, index: Option<&usize>, len: usize, y: &Value) -> Result<Vec<u8>> {
        let Some(&index) = index else { return Ok(vec![y.scale.zero; len]) };
        let tensor = self.source.get_tensor(index)?;
        let start = tensor
            .len()
            .checked_sub(len)
            .ok_or_else(|| damaged("a variable's first value is too short"))?;
        if self.interpreter.is_some() && tensor.kind == "int8" {
            return Ok(tensor.get_integers()?[start..]
                .iter()
                .map(|value| (value + 128) as u8)
                .collect());
        }
        let reals = &tensor.get_reals()?[start..];
        let is_exact = |&real: &f32| {
            real == 0.0
                || self.interpreter.is_some() && y.scale.real(y.scale.activation(real)) == real
        };
        reals.iter().all(is_exact).ok_or("floats that do not start as zeros")?;
        Ok(reals.iter().map(|&real| y.scale.activation(real)).collect())
    }

    pub fn add_history(&mut self, operator: &SourceOperator, [x, y]: [&Value; 2]) -> Result<usize> {
        let kept_len = y.len().checked_sub(x.len()).filter(|&len| len > 0);
        let initial = self.get_initial(
            operator.inputs.get(1),
            kept_len.ok_or_else(|| damaged("its inputs do not fill its output"))?,
            y,
        )?;
        let mut shape = shape_of(&y.dims);
        if !x.len().is_multiple_of(shape.width * shape.channels) {
            let is_common_divisor =
                |len: &usize| x.len().is_multiple_of(*len) && y.len().is_multiple_of(*len);
            let channels = (1..=x.len()).rfind(is_common_divisor).unwrap_or(1);
            shape = Shape { height: y.len() / channels, width: 1, channels };
        }
        let source = self
            .get_shaped(x, Shape { height: x.len() / (shape.width * shape.channels), ..shape })?;
        Ok(self.push(History { initial }, &[source], shape, y.scale.zero))
    }

    pub fn add_variable_read(&mut self, operator: &SourceOperator, y: &Value) -> Result<usize> {
        self.interpreter.ok_or("floats that are more than the last inputs of a layer")?;
        let initial = self.get_initial(operator.inputs.first(), y.len(), y)?;
        Ok(self.push(ReadVariable { initial }, &[], shape_of(&y.dims), y.scale.zero))
    }

    pub fn add_variable_write(&mut self, operator: &SourceOperator, x: &Value) -> Result<usize> {
        let variable = self.get_value(operator.inputs[1])?;
        (!self.source.get_tensor(x.index)?.is_float() || x.scale == variable.scale)
            .ok_or("floats of another scale than the variable's")?;
        let nodes = [self.get_node(x)?, self.get_holder(&variable)?.node];
        Ok(self.push_same_shape(WriteVariable, &nodes, x.scale.zero))
    }
}
