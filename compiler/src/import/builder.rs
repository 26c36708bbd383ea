//! The nodes so far, and which of them holds each of the source's tensors.

use std::collections::HashMap;
use std::rc::Rc;

use sharpbit_model::geometry::Finish;
use sharpbit_model::graph::operators::{Input, Reshape};
use sharpbit_model::graph::{Node, Operator, TensorSpec};
use sharpbit_model::limits;
use sharpbit_model::network::Parameters;
use sharpbit_runtime::reference::layers::Shape;

use super::fault::{Fault, Faults, Result, damaged};
use super::fixed::Scale;
use super::source::{Op, SourceGraph, SourceOperator, Tensor};
use super::{Interpreter, LstmState};

pub struct Builder<'a> {
    pub source: &'a SourceGraph<'a>,
    /// Whose bits are kept. With none, the graph is a float one.
    pub interpreter: Option<Interpreter>,
    pub nodes: Vec<Node>,
    /// By node. They are empty in an int8 graph.
    pub float_parts: Vec<(Parameters, Finish)>,
    /// The real values that the file's own quantization allows the input.
    pub input_range: Option<[f32; 2]>,
    pub warnings: Vec<String>,
    pub lstm_state: Option<LstmState>,
    holders: HashMap<usize, Holder>,
    /// How many indices all orders have.
    pub order_len: usize,
}

/// Where a tensor's values are. A rearrangement costs nothing until an operator needs its order.
#[derive(Clone, Debug)]
pub struct Holder {
    pub node: usize,
    /// The index of each value among the node's, unless they are the node's values in order.
    pub order: Option<Rc<[u32]>>,
    /// Only one operator reads the node, and so may change it.
    pub is_exclusive: bool,
}

/// A tensor of activations.
#[derive(Clone, Debug)]
pub struct Value {
    pub index: usize,
    pub dims: Vec<usize>,
    /// It means nothing in a float graph.
    pub scale: Scale,
}

impl From<usize> for Holder {
    fn from(node: usize) -> Self {
        Self { node, order: None, is_exclusive: false }
    }
}

/// The shape for a tensor that no window is on.
pub fn shape_of(dims: &[usize]) -> Shape {
    let (&channels, rest) = dims.split_last().unwrap_or((&1, &[]));
    let sides = Vec::from_iter(rest.iter().copied().filter(|&len| len > 1));
    Shape {
        height: sides.first().copied().unwrap_or(1),
        width: sides.iter().skip(1).product(),
        channels,
    }
}

impl Value {
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Returns the activations that the fused activation of `operator` allows.
    pub fn get_bounds(&self, operator: &SourceOperator) -> [u8; 2] {
        operator.bounds.map(|real| self.scale.activation(real))
    }
}

impl<'a> Builder<'a> {
    /// Makes the first node, which holds the inputs one after another.
    pub fn new(source: &'a SourceGraph<'a>, interpreter: Option<Interpreter>) -> Result<Self> {
        let mut builder = Self {
            source,
            interpreter,
            nodes: Vec::new(),
            float_parts: Vec::new(),
            input_range: None,
            warnings: Vec::new(),
            lstm_state: None,
            holders: HashMap::new(),
            order_len: 0,
        };
        let values = source
            .inputs
            .iter()
            .map(|&index| builder.get_value(index))
            .collect::<Result<Vec<_>>>()?;
        let len = values.iter().map(Value::len).sum();
        (1..=limits::MAX_VALUES).contains(&len).ok_or("no values, or too many")?;
        let shape =
            if let [value] = &values[..] { shape_of(&value.dims) } else { Shape::flat(len) };
        let (node, mut end) = (builder.push(Input, &[], shape, values[0].scale.zero), 0);
        for value in &values {
            end += value.len() as u32;
            let holder = builder.reorder(&node.into(), end - value.len() as u32..end)?;
            builder.holders.insert(value.index, holder);
        }
        Ok(builder)
    }

    /// Adds every operator's nodes, and fails with a list of those that cannot be imported.
    pub fn add_operators(&mut self) -> sharpbit_model::Result<()> {
        let (mut use_counts, mut faults) = (HashMap::<usize, usize>::new(), Faults::default());
        let operands = self.source.operators.iter().flat_map(|operator| &operator.inputs);
        operands
            .chain(&self.source.outputs)
            .for_each(|&index| *use_counts.entry(index).or_default() += 1);
        for operator in &self.source.operators {
            let is_orphan = |index: &usize| {
                !self.holders.contains_key(index)
                    && !self.source.get_tensor(*index).is_ok_and(Tensor::is_constant)
            };
            let result = match operator.op.as_ref() {
                Err(fault) => Err(fault.clone()),
                Ok(_) if !faults.is_empty() && operator.inputs.iter().any(is_orphan) => {
                    Err(Fault::Inherited)
                }
                Ok(op) => self.add_operator(operator, op),
            };
            let mut holder = match (result, self.get_value(operator.output)) {
                (Ok(holder), _) => holder,
                (Err(fault), output) => {
                    faults.add(&operator.type_name, &operator.node_name, fault);
                    // A stand-in lets the later operators show their own faults.
                    let Ok(output) = output else { continue };
                    self.push(Input, &[], shape_of(&output.dims), output.scale.zero).into()
                }
            };
            holder.is_exclusive &= use_counts.get(&operator.output) == Some(&1);
            self.holders.insert(operator.output, holder);
        }
        faults.check()
    }

    fn add_operator(&mut self, operator: &SourceOperator, op: &Op) -> Result<Holder> {
        let (y, first_new_node) = (&self.get_value(operator.output)?, self.nodes.len());
        let get_input = || self.get_value(operator.inputs[0]);
        let holder = match *op {
            Op::Binary(binary) => self.add_binary(operator, binary, y)?,
            Op::Concatenate { run_count } => self.add_concatenation(operator, run_count, y)?.into(),
            Op::Conv { padding, stride, dilation, is_depthwise } => self
                .add_conv(operator, (padding, stride), dilation, is_depthwise, [&get_input()?, y])?
                .into(),
            Op::Dense | Op::MatrixProduct => self.add_dense(operator, [&get_input()?, y])?.into(),
            Op::Pool { padding, stride, size, reduction } => self
                .add_pool(operator, (padding, stride), size, reduction, [&get_input()?, y])?
                .into(),
            Op::Reduce { ref axes, reduction } => {
                self.add_reduction(axes, reduction, [&get_input()?, y])?.into()
            }
            Op::Function(function) => self.add_function(operator, function, [&get_input()?, y])?,
            Op::Requantize => self.add_requantization([&get_input()?, y])?,
            Op::Softmax(beta) => self.add_softmax(beta, [&get_input()?, y])?.into(),
            Op::LogSoftmax | Op::ArgMax => {
                return Err("an output that is not just the largest class".into());
            }
            Op::Pad(ref amounts) => self.add_pad(amounts, [&get_input()?, y])?.into(),
            Op::Spread(factors) => self.add_spread(factors, [&get_input()?, y])?.into(),
            Op::Resize(ref taps) => self.add_resize(taps, [&get_input()?, y])?,
            Op::History => self.add_history(operator, [&get_input()?, y])?.into(),
            Op::ReadVariable => self.add_variable_read(operator, y)?.into(),
            Op::WriteVariable => self.add_variable_write(operator, &get_input()?)?.into(),
            Op::Lstm { cell_clip, has_variables } => {
                self.add_lstm(operator, cell_clip, has_variables, [&get_input()?, y])?
            }
            Op::Svdf => self.add_svdf(operator, [&get_input()?, y])?.into(),
            Op::Reshape => self.add_copy(None, [&get_input()?, y])?,
            Op::Gather(ref offsets) => self.add_copy(Some(offsets), [&get_input()?, y])?,
        };
        (self.count_values(&holder) == y.len())
            .ok_or_else(|| damaged("an output's size does not follow from its input's"))?;
        let holder =
            Holder { is_exclusive: holder.is_exclusive || holder.node >= first_new_node, ..holder };
        if self.interpreter.is_some() {
            return Ok(holder);
        }
        let holder = self.clamp_reals(holder, operator.bounds);
        Ok(self
            .source
            .get_tensor(y.index)?
            .get_range()
            .into_iter()
            .fold(holder, |holder, range| self.note_range(holder, range)))
    }

    pub fn get_value(&self, index: usize) -> Result<Value> {
        let tensor = self.source.get_tensor(index)?;
        (!tensor.is_constant()).ok_or("only constant operands")?;
        (tensor.len() <= limits::MAX_VALUES).ok_or_else(|| {
            format!("{} values, where the limit is {}", tensor.len(), limits::MAX_VALUES)
        })?;
        let scale = match self.interpreter {
            Some(_) => Scale::of(tensor)?,
            None if tensor.is_float() || tensor.get_range().is_some() => {
                Scale { scale: 1.0, zero: 0 }
            }
            None => return Err(format!("{} values with no scale", tensor.kind).into()),
        };
        Ok(Value { index, dims: tensor.dims.clone(), scale })
    }

    pub fn get_holder(&self, value: &Value) -> Result<Holder> {
        self.holders
            .get(&value.index)
            .cloned()
            .ok_or_else(|| damaged("a tensor is read before it is written"))
    }

    pub fn count_values(&self, holder: &Holder) -> usize {
        holder
            .order
            .as_ref()
            .map_or(self.get_output(holder.node).shape.values(), |order| order.len())
    }

    pub fn get_output(&self, node: usize) -> TensorSpec {
        self.nodes[node].get_output()
    }

    /// Appends a node, and returns its index.
    pub fn push(
        &mut self,
        operator: impl Into<Operator>,
        inputs: &[usize],
        shape: Shape,
        zero_point: u8,
    ) -> usize {
        let (operator, mut inputs): (Operator, _) = (operator.into(), inputs.to_vec());
        // A global maximum is stored with no padding around it.
        if operator.get_window().is_some()
            && matches!(self.nodes[inputs[0]].operator, Operator::GlobalMax(_))
        {
            inputs[0] =
                self.push_same_shape(Reshape, &inputs, self.get_output(inputs[0]).zero_point);
        }
        self.nodes.push(Node::new(operator, &inputs, TensorSpec::new(shape, zero_point)));
        self.float_parts.push(Default::default());
        self.nodes.len() - 1
    }

    /// Appends a node whose output has the shape of its first input.
    pub fn push_same_shape(
        &mut self,
        operator: impl Into<Operator>,
        inputs: &[usize],
        zero_point: u8,
    ) -> usize {
        self.push(operator, inputs, self.get_output(inputs[0]).shape, zero_point)
    }
}
