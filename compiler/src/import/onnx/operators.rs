//! The ONNX operators that can be imported.

use sharpbit_model::function::Function;

use super::{Translator, get_type, read_constant};
use crate::import::fault::{Fault, Result, damaged};
use crate::import::offsets::{self, copy_all, resolve_axis};
use crate::import::source::{Binary, Op, Reduction, Tensor, UNBOUNDED};

/// Returns the dimensions that two tensors broadcast to.
fn join_dims(a: &[usize], b: &[usize]) -> Vec<usize> {
    let get_len = |dims: &[usize], index: usize| dims.iter().rev().nth(index).copied().unwrap_or(1);
    (0..a.len().max(b.len())).rev().map(|index| get_len(a, index).max(get_len(b, index))).collect()
}

impl Translator<'_> {
    /// Appends the operators that compute the output at `slot`, and returns its tensor.
    pub fn translate(&mut self, slot: usize) -> Result<usize> {
        (slot == 0 || ["Split", "LSTM"].contains(&&self.node.type_name[..]))
            .ok_or("a second output")?;
        match &self.node.type_name[..] {
            "Conv" => self.translate_conv(),
            "Gemm" | "MatMul" => self.translate_product(),
            "MaxPool" => self.translate_pool(Reduction::Max),
            "AveragePool" => self.translate_pool(Reduction::Mean),
            "GlobalMaxPool" => self.translate_global_pool(Reduction::Max),
            "GlobalAveragePool" => self.translate_global_pool(Reduction::Mean),
            "ReduceMax" => self.translate_reduction(Reduction::Max),
            "ReduceMean" => self.translate_reduction(Reduction::Mean),
            "ReduceSum" => self.translate_reduction(Reduction::Sum),
            "BatchNormalization" => self.translate_batch_norm(),
            "Add" => self.translate_binary(Binary::Add),
            "Sub" => self.translate_binary(Binary::Subtract),
            "Mul" | "Div" => self.translate_binary(Binary::Multiply),
            "Max" => self.translate_binary(Binary::Maximum),
            "Min" => self.translate_binary(Binary::Minimum),
            "Relu" => self.add_clamp([0.0, f32::MAX]),
            "Clip" => {
                let get_end = |index, name, default| {
                    Result::<_>::Ok(
                        self.find_reals(index)?
                            .map_or(self.get_real(name, default), |reals| reals[0]),
                    )
                };
                self.add_clamp([
                    get_end(1, "min", f32::MIN)?.max(f32::MIN),
                    get_end(2, "max", f32::MAX)?.min(f32::MAX),
                ])
            }
            "Abs" => self.add_function(Function::Abs),
            "Elu" => self.add_function(Function::Elu(self.get_real("alpha", 1.0))),
            "Exp" => self.add_function(Function::Exp),
            "HardSigmoid" => self.add_function(Function::HardSigmoid {
                slope: self.get_real("alpha", 0.2),
                offset: self.get_real("beta", 0.5),
            }),
            "HardSwish" => self.add_function(Function::HardSwish),
            "LeakyRelu" => self.add_function(Function::LeakyRelu(self.get_real("alpha", 0.01))),
            "Gelu" => self.add_function(Function::Gelu),
            "Log" => self.add_function(Function::Log),
            "Sqrt" => self.add_function(Function::Power(0.5)),
            "Pow" => match self.find_reals(1)?.as_deref() {
                Some(&[exponent]) => self.add_function(Function::Power(exponent)),
                _ => Err("several exponents".into()),
            },
            "PRelu" => {
                let (positive, negative) =
                    (self.add_clamp([0.0, f32::MAX])?, self.add_clamp([f32::MIN, 0.0])?);
                let product = self.add_binary(Binary::Multiply, [negative, self.get_input(1)?])?;
                self.add_binary(Binary::Add, [positive, product])
            }
            "Resize" => self.translate_resize(),
            "LSTM" => self.translate_lstm(slot),
            "ConstantOfShape" => {
                let value =
                    self.find_attribute("value").and_then(|attribute| attribute.tensor.as_ref());
                let value = value.map_or(Tensor::from_reals(&[], [0.0]), read_constant);
                let value = self.graph.add_tensor(value);
                self.add_expansion(value, 0)
            }
            "Expand" => self.add_expansion(self.get_input(0)?, 1),
            "Neg" => self.add_function(Function::Negate),
            "Sigmoid" => self.add_function(Function::Logistic),
            "Tanh" => self.add_function(Function::Tanh),
            "Softmax" => self.translate_softmax(Op::Softmax(1.0)),
            "LogSoftmax" => self.translate_softmax(Op::LogSoftmax),
            "ArgMax" => {
                let (x, mut dims) = self.get_operand()?;
                let axis = resolve_axis(self.get_integer("axis", 0), dims.len())?;
                dims[axis] = 1;
                self.add(Op::ArgMax, &[x], &dims)
            }
            "QuantizeLinear" | "DequantizeLinear" => self.translate_quantization(),
            "Identity" | "Dropout" => self.get_input(0),
            "Cast" => self.translate_cast(),
            "Constant" => self.translate_constant(),
            "Shape" => {
                let (_, dims) = self.get_operand()?;
                let mut axes = copy_all(&[dims.len()]);
                offsets::slice(
                    &mut axes,
                    0,
                    [self.get_integer("start", 0), self.get_integer("end", i64::MAX)],
                    1,
                )?;
                self.add_integers(&[axes[0].len()], axes[0].iter().map(|&axis| dims[axis] as i64))
            }
            "Pad" => self.translate_pad(),
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
                let (x, dims) = self.get_operand()?;
                self.add_reshape(x, &self.compute_reshaped_dims(dims)?)
            }
            "Transpose" => {
                let (x, dims) = self.get_operand()?;
                let axes = self.find_axes("perm", dims.len())?;
                self.add_transpose(x, &axes.unwrap_or((0..dims.len()).rev().collect()))
            }
            "Concat" => {
                let inputs = (0..self.inputs.len().max(1))
                    .map(|index| self.get_input(index))
                    .collect::<Result<Vec<_>>>()?;
                let rank = self.get_dims(inputs[0])?.len();
                match resolve_axis(self.get_integer("axis", 0), rank)? {
                    1 if (3..=4).contains(&rank) => self.translate_channel_concatenation(&inputs),
                    axis => self.add_concatenation(&inputs, axis),
                }
            }
            "Gather" => self.translate_gather(),
            "Slice" => self.translate_slice(),
            "Split" => self.translate_split(slot),
            _ => Err(Fault::UnknownOperator),
        }
    }

    /// Returns the first input and its dimensions.
    fn get_operand(&self) -> Result<(usize, Vec<usize>)> {
        let x = self.get_input(0)?;
        Ok((x, self.get_dims(x)?))
    }

    fn find_axes(&self, name: &str, rank: usize) -> Result<Option<Vec<usize>>> {
        let axes = self.find_integers(name, 1)?;
        axes.map(|axes| axes.into_iter().map(|axis| resolve_axis(axis, rank)).collect()).transpose()
    }

    /// Broadcasts `x` with the shape in the input `shape_index`.
    fn add_expansion(&mut self, x: usize, shape_index: usize) -> Result<usize> {
        let shape = Tensor::new(
            self.graph.get_tensor(self.get_input(shape_index)?)?.get_integers()?,
            "float32",
        )?
        .dims;
        let dims = self.get_dims(x)?;
        let output_dims = Tensor::new(join_dims(&dims, &shape), "float32")?.dims;
        self.add_gather(x, offsets::broadcast(&dims, &output_dims)?)
    }

    fn add_function(&mut self, function: Function) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        self.add(Op::Function(function), &[x], &dims)
    }

    fn add_clamp(&mut self, bounds: [f32; 2]) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        Ok(self.push(
            Ok(Op::Function(Function::Identity)),
            vec![x],
            Tensor::new(dims, "float32"),
            bounds,
        ))
    }

    fn add_binary(&mut self, binary: Binary, operands: [usize; 2]) -> Result<usize> {
        let dims = join_dims(&self.get_dims(operands[0])?, &self.get_dims(operands[1])?);
        self.add(Op::Binary(binary), &operands, &dims)
    }

    pub fn add_concatenation(&mut self, inputs: &[usize], axis: usize) -> Result<usize> {
        let mut dims = self.get_dims(inputs[0])?;
        for &input in &inputs[1..] {
            dims[axis] += self.get_dims(input)?.get(axis).copied().unwrap_or(0);
        }
        self.add(Op::Concatenate { run_count: dims[..axis].iter().product() }, inputs, &dims)
    }

    fn translate_binary(&mut self, binary: Binary) -> Result<usize> {
        let (mut operands, is_division) =
            ([self.get_input(0)?, self.get_input(1)?], self.node.type_name == "Div");
        (self.inputs.len() == 2).ok_or("more than two operands")?;
        let [a, b] = [self.graph.get_tensor(operands[0])?, self.graph.get_tensor(operands[1])?];
        // This is arithmetic on sizes.
        if let (Ok(left), Ok(right)) = (a.get_integers(), b.get_integers()) {
            let dims = if left.len() < right.len() { b.dims.clone() } else { a.dims.clone() };
            let compute =
                |index: usize| match (binary, left[index % left.len()], right[index % right.len()])
                {
                    (Binary::Add, a, b) => a.checked_add(b),
                    (Binary::Subtract, a, b) => a.checked_sub(b),
                    (Binary::Multiply, a, b) => {
                        if is_division {
                            a.checked_div(b)
                        } else {
                            a.checked_mul(b)
                        }
                    }
                    _ => None,
                };
            let results = (0..left.len().max(right.len())).map(compute).collect::<Option<Vec<_>>>();
            return self.add_integers(&dims, results.ok_or("these integers")?);
        }
        if is_division {
            let (dims, divisors) =
                (b.dims.clone(), b.get_reals().or(Err("a divisor that varies"))?);
            operands[1] = self.add_constant(&dims, divisors.into_iter().map(f32::recip));
        }
        self.add_binary(binary, operands)
    }

    fn translate_product(&mut self) -> Result<usize> {
        let ((x, mut dims), mut weights) = (self.get_operand()?, self.get_input(1)?);
        let is_plain = self.get_integer("transA", 0) == 0
            && ["alpha", "beta"].map(|name| self.get_real(name, 1.0)) == [1.0; 2];
        (is_plain && self.get_dims(weights)?.len() == 2)
            .ok_or("a transposed input, a factor or a batch of weights")?;
        if self.get_integer("transB", 0) == 0 {
            weights = self.add_transpose(weights, &[1, 0])?;
        }
        dims.pop();
        dims.push(self.get_dims(weights)?[0]);
        let y = self.add(Op::Dense, &[x, weights], &dims)?;
        self.find_input(2).map_or(Ok(y), |bias| self.add_binary(Binary::Add, [y, bias]))
    }

    fn translate_batch_norm(&mut self) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        let get_reals = |index: usize| {
            let reals = self.find_reals(index)?.filter(|reals| Some(&reals.len()) == dims.get(1));
            reals.ok_or_else(|| damaged("its statistics do not suit its channels"))
        };
        let (gains, biases, means, variances) =
            (get_reals(1)?, get_reals(2)?, get_reals(3)?, get_reals(4)?);
        let epsilon = self.get_real("epsilon", 1e-5);
        let factors = Vec::from_fn(gains.len(), |channel| {
            gains[channel] / (variances[channel] + epsilon).sqrt()
        });
        let terms = Vec::from_fn(gains.len(), |channel| {
            biases[channel] - means[channel] * factors[channel]
        });
        let constant_dims =
            Vec::from_fn(dims.len() - 1, |axis| if axis == 0 { gains.len() } else { 1 });
        let [factors, terms] =
            [factors, terms].map(|reals| self.add_constant(&constant_dims, reals));
        let scaled = self.add_binary(Binary::Multiply, [x, factors])?;
        self.add_binary(Binary::Add, [scaled, terms])
    }

    fn translate_reduction(&mut self, reduction: Reduction) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        let mut axes = self.find_axes("axes", dims.len())?.unwrap_or(Vec::from_iter(0..dims.len()));
        axes.sort_unstable();
        let kept_len = (self.get_integer("keepdims", 1) == 1).then_some(1);
        let output_dims = Vec::from_iter(
            (0..dims.len())
                .filter_map(|axis| if axes.contains(&axis) { kept_len } else { Some(dims[axis]) }),
        );
        let y = match (dims.len(), &axes[..]) {
            (3, [2]) | (4, [2, 3]) => self.translate_global_pool(reduction)?,
            _ => self.add(Op::Reduce { axes, reduction }, &[x], &output_dims)?,
        };
        self.add_reshape(y, &output_dims)
    }

    fn translate_softmax(&mut self, op: Op) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        // Before version 13, it is over all axes from this one on.
        let is_old = self.version < 13;
        let axis = resolve_axis(self.get_integer("axis", if is_old { 1 } else { -1 }), dims.len())?;
        let row_len = dims[axis..].iter().product();
        (is_old || row_len == dims[axis]).ok_or("an axis that is not the last")?;
        let row_dims = [dims[..axis].iter().product(), row_len];
        let rows = self.add_reshape(x, &row_dims)?;
        let y = self.add(op, &[rows], &row_dims)?;
        self.add_reshape(y, &dims)
    }

    /// Quantized weights become floats, and a quantized activation gives its range.
    fn translate_quantization(&mut self) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        (self.get_integer("block_size", 0) == 0).ok_or("a quantization in blocks")?;
        let zero_point =
            self.find_input(2).map(|index| self.graph.get_tensor(index)).transpose()?;
        let mut quantized = Tensor {
            scales: self.find_reals(1)?.ok_or_else(|| damaged("a node lacks its scale"))?,
            zero_points: zero_point.map_or(Ok(vec![0]), Tensor::get_integers)?,
            scaled_axis: resolve_axis(self.get_integer("axis", 1), dims.len()).unwrap_or(0),
            ..Tensor::new(dims.iter().copied(), zero_point.map_or("uint8", |tensor| tensor.kind))?
        };
        if self.node.type_name == "QuantizeLinear" {
            return Ok(self.push(Ok(Op::Requantize), vec![x], Ok(quantized), UNBOUNDED));
        }
        // A stored integer, or an integer input, gets its scale here.
        let input = self.graph.get_tensor(x)?;
        if !input.is_float() && (input.is_constant() || input.scales.is_empty()) {
            (quantized.kind, quantized.data) = (input.kind, input.data.clone());
            self.graph.tensors[x] = Ok(quantized);
        }
        self.add(Op::Requantize, &[x], &dims)
    }

    fn translate_cast(&mut self) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        let (tensor, is_to_float) = (
            self.graph.get_tensor(x)?,
            get_type(self.get_integer("to", 0) as i32)?.0.starts_with("float"),
        );
        match (tensor.is_constant(), is_to_float) {
            (true, true) => Ok(self.add_constant(&dims, tensor.get_reals()?)),
            (true, false) if !tensor.is_float() => self.add_integers(&dims, tensor.get_integers()?),
            (false, true) if tensor.is_float() => Ok(x),
            (false, true) if self.graph.inputs.contains(&x) && tensor.scales.is_empty() => {
                self.graph.tensors[x] =
                    Ok(Tensor { scales: vec![1.0], zero_points: vec![0], ..tensor.clone() });
                self.add(Op::Requantize, &[x], &dims)
            }
            _ => Err("a conversion between floats and integers".into()),
        }
    }

    fn translate_constant(&mut self) -> Result<usize> {
        let attribute =
            self.node.attributes.first().ok_or_else(|| damaged("a constant has no value"))?;
        match (&attribute.name[..], &attribute.tensor) {
            (_, Some(tensor)) => Ok(self.graph.add_tensor(read_constant(tensor))),
            ("value_float", _) => Ok(self.add_constant(&[], [attribute.real])),
            ("value_floats", _) => {
                Ok(self.add_constant(&[attribute.reals.len()], attribute.reals.clone()))
            }
            ("value_int", _) => self.add_integers(&[], [attribute.integer]),
            ("value_ints", _) => {
                self.add_integers(&[attribute.integers.len()], attribute.integers.clone())
            }
            _ => Err("a value that is no number".into()),
        }
    }

    fn compute_reshaped_dims(&self, mut dims: Vec<usize>) -> Result<Vec<usize>> {
        match &self.node.type_name[..] {
            "Flatten" => {
                let axis = self.get_integer("axis", 1);
                let axis = if axis == dims.len() as i64 {
                    dims.len()
                } else {
                    resolve_axis(axis, dims.len())?
                };
                dims = vec![dims[..axis].iter().product(), dims[axis..].iter().product()];
            }
            "Squeeze" => {
                let axes = self.find_axes("axes", dims.len())?;
                let is_kept = |axis: &usize| {
                    axes.as_ref().map_or(dims[*axis] > 1, |axes| !axes.contains(axis))
                };
                dims = (0..dims.len()).filter(is_kept).map(|axis| dims[axis]).collect();
            }
            "Unsqueeze" => {
                let rank = dims.len() + self.find_integers("axes", 1)?.map_or(0, |axes| axes.len());
                let (axes, mut lens) =
                    (self.find_axes("axes", rank)?.unwrap_or_default(), dims.into_iter());
                dims = Vec::from_fn(rank, |axis| {
                    if axes.contains(&axis) { 1 } else { lens.next().unwrap_or(1) }
                });
            }
            _ => {
                // 0 keeps an axis, and −1 takes the rest.
                let sizes = self.find_integers("shape", 1)?.unwrap_or_default();
                let get_len = |axis: usize| {
                    if sizes[axis] == 0 {
                        dims.get(axis).copied().unwrap_or(1)
                    } else {
                        sizes[axis].max(1) as usize
                    }
                };
                let rest = dims.iter().product::<usize>()
                    / (0..sizes.len()).map(get_len).fold(1, usize::saturating_mul);
                dims =
                    Vec::from_fn(
                        sizes.len(),
                        |axis| if sizes[axis] < 0 { rest } else { get_len(axis) },
                    );
            }
        }
        Ok(dims)
    }

    fn translate_gather(&mut self) -> Result<usize> {
        let (x, mut dims) = self.get_operand()?;
        let (axis, indices) = (
            resolve_axis(self.get_integer("axis", 0), dims.len())?,
            self.graph.get_tensor(self.get_input(1)?)?,
        );
        let (mut offsets, len) = (copy_all(&dims), dims[axis] as i64);
        offsets::select(
            &mut offsets,
            axis,
            indices
                .get_integers()?
                .into_iter()
                .map(|index| if index < 0 { index + len } else { index }),
        )?;
        dims.splice(axis..=axis, indices.dims.clone());
        self.add(Op::Gather(offsets), &[x], &dims)
    }

    fn translate_slice(&mut self) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        let [begins, ends, axes, steps] = [("starts", 1), ("ends", 2), ("axes", 3), ("steps", 4)]
            .map(|(name, index)| self.find_integers(name, index));
        let (axes, steps, mut offsets) =
            (axes?.unwrap_or_default(), steps?.unwrap_or_default(), copy_all(&dims));
        for (index, range) in
            begins?.into_iter().flatten().zip(ends?.into_iter().flatten()).enumerate()
        {
            let axis = resolve_axis(axes.get(index).copied().unwrap_or(index as i64), dims.len())?;
            offsets::slice(
                &mut offsets,
                axis,
                range.into(),
                steps.get(index).copied().unwrap_or(1),
            )?;
        }
        self.add_gather(x, offsets)
    }

    fn translate_split(&mut self, slot: usize) -> Result<usize> {
        let (x, dims) = self.get_operand()?;
        let (axis, count) =
            (resolve_axis(self.get_integer("axis", 0), dims.len())?, self.node.outputs.len());
        let lens = self
            .find_integers("split", 1)?
            .unwrap_or(vec![dims[axis].div_ceil(count) as i64; count]);
        let range =
            [slot, slot + 1].map(|end| lens.iter().take(end).copied().fold(0, i64::saturating_add));
        let mut offsets = copy_all(&dims);
        offsets::slice(&mut offsets, axis, range, 1)?;
        self.add_gather(x, offsets)
    }
}
