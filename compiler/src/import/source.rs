//! Another framework's model, in the few operations that every frontend translates to. Images have their channels last.

use std::borrow::Cow;
use std::collections::BTreeSet;

use half::f16;
use sharpbit_model::function::Function;
use sharpbit_model::graph::operators::Tap;
use sharpbit_model::limits;

use super::fault::{Result, damaged};
use super::offsets::{Offsets, get_dims, list_indices};
pub use crate::quantize::UNBOUNDED;

const MAX_RANK: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Tensor<'a> {
    pub dims: Vec<usize>,
    /// As in "int8".
    pub kind: &'static str,
    /// Empty unless it is constant.
    pub data: Cow<'a, [u8]>,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    /// The axis that has a scale for each index.
    pub scaled_axis: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Padding {
    Same,
    Valid,
    /// The rows and columns before the input. The output's size gives those after it.
    Before([usize; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Max,
    Mean,
    Sum,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Maximum,
    Minimum,
    Multiply,
    SquaredDifference,
    Subtract,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Its weights are by output channel, row, column and input channel. A depthwise one's have one output channel first.
    Conv {
        padding: Padding,
        stride: [usize; 2],
        dilation: [usize; 2],
        is_depthwise: bool,
    },
    /// Its weights are by output and input.
    Dense,
    /// The same, but LiteRT rounds it as it does a convolution.
    MatrixProduct,
    Pool {
        padding: Padding,
        stride: [usize; 2],
        size: [usize; 2],
        reduction: Reduction,
    },
    Reduce {
        axes: Vec<usize>,
        reduction: Reduction,
    },
    Binary(Binary),
    Function(Function),
    /// To the output's scale or type.
    Requantize,
    /// These three are over the last axis. The first has its β.
    Softmax(f32),
    LogSoftmax,
    ArgMax,
    /// The zeros before and after each axis.
    Pad(Vec<[usize; 2]>),
    /// Zeros after each row and each column of an image, to so many times as many.
    Spread([usize; 2]),
    /// With a tap for each row and each column of the output. Those of a nearest neighbour have no weights.
    Resize([Vec<Tap>; 2]),
    Reshape,
    Gather(Offsets),
    /// Each input has this many runs of values, and the output takes one run from each in turn.
    Concatenate {
        run_count: usize,
    },
    /// The last values of earlier steps, and then its operand. A second input ends with the values before the first step.
    History,
    /// Any input is the value before the first step.
    ReadVariable,
    /// Its inputs are the new value and the variable's read.
    WriteVariable,
    /// Its operand, weights for that, weights for its last output and biases, each by gate. Then its last output and its cells.
    Lstm {
        cell_clip: f32,
        /// Its framework keeps its memory until that is reset.
        has_variables: bool,
    },
    /// Its operand, weights of features, weights over time, its memory, and any bias. It is int8.
    Svdf,
}

#[derive(Clone, Debug)]
pub struct SourceOperator {
    /// As the file has them.
    pub type_name: String,
    pub node_name: String,
    pub op: Result<Op>,
    /// Its operands, then any weights and bias.
    pub inputs: Vec<usize>,
    pub output: usize,
    /// What a fused activation clamps the output to.
    pub bounds: [f32; 2],
}

#[derive(Debug, Default)]
pub struct SourceGraph<'a> {
    pub tensors: Vec<Result<Tensor<'a>>>,
    /// Each reads the outputs of earlier ones.
    pub operators: Vec<SourceOperator>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

impl Op {
    /// Whether it computes nothing, and so suits any type.
    pub fn is_copy(&self) -> bool {
        matches!(
            self,
            Self::Requantize | Self::Reshape | Self::Gather(_) | Self::Concatenate { .. }
        )
    }

    /// Whether it only moves values from one step to another.
    fn is_delay(&self) -> bool {
        matches!(self, Self::History | Self::ReadVariable | Self::WriteVariable)
    }
}

impl<'a> Tensor<'a> {
    /// Fails unless it has a size that can be imported.
    pub fn new(
        dims: impl IntoIterator<Item = impl TryInto<usize>>,
        kind: &'static str,
    ) -> Result<Self> {
        let dims = Vec::from_iter(
            dims.into_iter().take(MAX_RANK + 1).map(|len| len.try_into().unwrap_or(0)),
        );
        let value_count = dims.iter().copied().fold(1, usize::saturating_mul);
        (dims.len() <= MAX_RANK && (1..=limits::MAX_WEIGHTS).contains(&value_count))
            .ok_or("a tensor that is empty, too large or of no fixed size")?;
        Ok(Self { dims, kind, ..Self::default() })
    }

    pub fn from_reals(dims: &[usize], reals: impl IntoIterator<Item = f32>) -> Result<Self> {
        let data = reals.into_iter().flat_map(f32::to_le_bytes).collect();
        Ok(Self { data, ..Self::new(dims.iter().copied(), "float32")? })
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn is_constant(&self) -> bool {
        !self.data.is_empty()
    }

    pub fn is_float(&self) -> bool {
        self.kind.starts_with("float")
    }

    fn decode<const N: usize, T>(&self, from_bytes: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        self.is_constant().ok_or("weights or settings that are not constant")?;
        (self.data.len() == N * self.len())
            .ok_or_else(|| damaged("a constant has the wrong size"))?;
        Ok(self.data.as_chunks().0.iter().copied().map(from_bytes).collect())
    }

    /// Returns a constant's integers, as they are stored.
    pub fn get_integers(&self) -> Result<Vec<i64>> {
        match self.kind {
            "int8" => self.decode(|bytes| i8::from_le_bytes(bytes).into()),
            "uint8" => self.decode(|bytes| u8::from_le_bytes(bytes).into()),
            "int16" => self.decode(|bytes| i16::from_le_bytes(bytes).into()),
            "int32" => self.decode(|bytes| i32::from_le_bytes(bytes).into()),
            "int64" => self.decode(i64::from_le_bytes),
            kind => Err(format!("{kind} values in place of integers").into()),
        }
    }

    /// Returns a constant's real values, by its scales if it has any.
    pub fn get_reals(&self) -> Result<Vec<f32>> {
        let reals = match self.kind {
            "float16" => self.decode(|bytes| f16::from_le_bytes(bytes).to_f32())?,
            "float32" => self.decode(f32::from_le_bytes)?,
            "float64" => self.decode(|bytes| f64::from_le_bytes(bytes) as f32)?,
            _ => {
                let run_len: usize =
                    self.dims.iter().skip(self.scaled_axis.saturating_add(1)).product();
                let dequantize = |(index, integer): (usize, i64)| {
                    let get_index = |len: usize| index / run_len % len.max(1);
                    let zero_point = self.zero_points.get(get_index(self.zero_points.len()));
                    let scale = self.scales.get(get_index(self.scales.len())).unwrap_or(&1.0);
                    integer.saturating_sub(*zero_point.unwrap_or(&0)) as f32 * scale
                };
                self.get_integers()?.into_iter().enumerate().map(dequantize).collect()
            }
        };
        reals.iter().all(|real| !real.is_nan()).ok_or("a constant that is not a number")?;
        Ok(reals)
    }

    /// Returns a constant's values at `offsets`, with the same scales.
    pub fn gather(&self, offsets: &Offsets) -> Result<Self> {
        let elements = Vec::from_iter(self.data.chunks((self.data.len() / self.len()).max(1)));
        self.is_constant().ok_or("weights or settings that are not constant")?;
        let data = list_indices(offsets, elements.len())?
            .into_iter()
            .flat_map(|index| elements[index as usize])
            .copied()
            .collect();
        Ok(Self { dims: get_dims(offsets), data, ..self.clone() })
    }

    /// Returns the real values that a quantized tensor can hold.
    pub fn get_range(&self) -> Option<[f32; 2]> {
        let [min, max] = match self.kind {
            "int8" => [-128.0, 127.0],
            "uint8" => [0.0, 255.0],
            "int16" => [-32768.0, 32767.0],
            _ => return None,
        };
        let (&[scale], zero_point) = (&self.scales[..], *self.zero_points.first()? as f32) else {
            return None;
        };
        (scale.is_normal() && scale > 0.0 && (min..=max).contains(&zero_point))
            .then(|| [min, max].map(|end| (end - zero_point) * scale))
    }
}

impl<'a> SourceGraph<'a> {
    pub fn get_tensor(&self, index: usize) -> Result<&Tensor<'a>> {
        let tensor = self.tensors.get(index).ok_or_else(|| damaged("an index is out of range"))?;
        tensor.as_ref().map_err(Clone::clone)
    }

    pub fn add_tensor(&mut self, tensor: Result<Tensor<'a>>) -> usize {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// Appends `operator`, unless it only copies constants. Its output is then a constant.
    pub fn push(&mut self, operator: SourceOperator) {
        match self.fold_constants(&operator) {
            Ok(Some(tensor)) => self.tensors[operator.output] = Ok(tensor),
            Ok(None) => self.operators.push(operator),
            Err(fault) => self.operators.push(SourceOperator { op: Err(fault), ..operator }),
        }
    }

    /// Appends a part of the operator `whole`, and returns its `output`.
    pub fn push_part(
        &mut self,
        whole: &SourceOperator,
        (op, bounds): (Op, [f32; 2]),
        inputs: &[usize],
        output: Result<Tensor<'a>>,
    ) -> usize {
        let output = self.add_tensor(output);
        self.push(SourceOperator {
            op: Ok(op),
            inputs: inputs.to_vec(),
            output,
            bounds,
            ..whole.clone()
        });
        output
    }

    fn fold_constants(&self, operator: &SourceOperator) -> Result<Option<Tensor<'a>>> {
        let Some(op) = operator.op.as_ref().ok().filter(|op| op.is_copy()) else { return Ok(None) };
        let inputs = operator
            .inputs
            .iter()
            .map(|&index| self.get_tensor(index))
            .collect::<Result<Vec<_>>>()?;
        let Some(first) =
            inputs.first().filter(|_| inputs.iter().all(|tensor| tensor.is_constant()))
        else {
            return Ok(None);
        };
        let output = self.get_tensor(operator.output)?;
        let data: Cow<[u8]> = match op {
            Op::Requantize => {
                let [min, max] = output.get_range().unwrap_or(UNBOUNDED);
                let reals = first.get_reals()?.into_iter().map(|real| real.clamp(min, max));
                return Tensor::from_reals(&output.dims, reals).map(Some);
            }
            _ if first.scales.len() > 1 => {
                return Err("weights with a scale for each channel".into());
            }
            Op::Gather(offsets) => first.gather(offsets)?.data,
            &Op::Concatenate { run_count } => {
                let get_run = |tensor: &'_ Tensor, run: usize| {
                    let len = tensor.data.len() / run_count;
                    tensor.data[run * len..][..len].to_vec()
                };
                (0..run_count)
                    .flat_map(|run| inputs.iter().flat_map(move |tensor| get_run(tensor, run)))
                    .collect()
            }
            _ => first.data.clone(),
        };
        Ok(Some(Tensor { dims: output.dims.clone(), data, ..(*first).clone() }))
    }

    /// Removes the operators that no output depends on.
    pub fn remove_unused(&mut self) {
        let (mut used, mut used_count) = (BTreeSet::from_iter(self.outputs.iter().copied()), 0);
        // A variable's write is needed if its read is, and may need other variables in turn.
        while used.len() > std::mem::replace(&mut used_count, used.len()) {
            for operator in self.operators.iter().rev() {
                let is_write = matches!(operator.op, Ok(Op::WriteVariable));
                if used.contains(if is_write { &operator.inputs[1] } else { &operator.output }) {
                    used.extend(operator.inputs.iter().chain([&operator.output]));
                }
            }
        }
        self.operators.retain(|operator| used.contains(&operator.output));
    }

    /// Returns the operator that writes the tensor `index`.
    pub fn find_producer(&self, index: usize) -> Option<&SourceOperator> {
        self.operators.iter().find(|operator| operator.output == index)
    }

    /// Has each convolution of a padded image pad for itself, so that the image is not copied.
    pub fn fold_padding(&mut self) {
        for index in 0..self.operators.len() {
            if let Some((before, image)) = self.find_foldable_padding(&self.operators[index])
                && let SourceOperator { op: Ok(Op::Conv { padding, .. }), inputs, .. } =
                    &mut self.operators[index]
            {
                (*padding, inputs[0]) = (Padding::Before(before), image);
            }
        }
    }

    /// Returns the rows and columns before the image that `operator` convolves, and that image.
    fn find_foldable_padding(&self, operator: &SourceOperator) -> Option<([usize; 2], usize)> {
        let Ok(Op::Conv {
            padding: Padding::Valid | Padding::Before([0, 0]),
            stride,
            dilation,
            ..
        }) = operator.op
        else {
            return None;
        };
        let pad = self.find_producer(operator.inputs[0])?;
        let Ok(Op::Pad(amounts)) = &pad.op else { return None };
        let [[0, 0], rows, columns, [0, 0]] = amounts[..] else { return None };
        let [image, padded, filter, output] =
            [pad.inputs[0], pad.output, operator.inputs[1], operator.output]
                .map(|index| self.get_tensor(index).ok().filter(|tensor| tensor.dims.len() == 4));
        let (image, padded, filter, output) = (image?, padded?, filter?, output?);
        let is_overlapping = |(axis, [before, after]): (usize, [usize; 2])| {
            let (size, len) = (
                (filter.dims[1 + axis] - 1) * dilation[axis] + 1,
                before + image.dims[1 + axis] + after,
            );
            before.max(after) < size && (output.dims[1 + axis] - 1) * stride[axis] + size <= len
        };
        let is_same_scale =
            (&image.scales, &image.zero_points) == (&padded.scales, &padded.zero_points);
        (is_same_scale && [rows, columns].into_iter().enumerate().all(is_overlapping))
            .then_some(([rows[0], columns[0]], pad.inputs[0]))
    }

    /// Returns the last operator that computes anything of the tensor `index`.
    pub fn find_last_operator(&self, mut index: usize) -> Option<&SourceOperator> {
        self.operators.iter().rev().find(|operator| {
            let is_producer = operator.output == index;
            let is_copy = matches!(operator.op, Ok(Op::Requantize | Op::Reshape));
            if is_producer && is_copy {
                index = operator.inputs[0];
            }
            is_producer && !is_copy
        })
    }

    /// Whether all that it computes is in int8, so that its interpreter's bits can be kept.
    pub fn is_int8(&self) -> bool {
        let is_int8 =
            |index: usize| self.get_tensor(index).map_or(true, |tensor| tensor.kind == "int8");
        let computing = self.operators.iter().filter(|operator| {
            operator.op.as_ref().is_ok_and(|op| !op.is_copy() && !op.is_delay())
        });
        computing.map(|operator| operator.output).all(is_int8)
            && self.tensors.iter().flatten().any(|tensor| tensor.get_range().is_some())
    }

    /// Gives each float tensor of an int8 graph the scale of the tensor that it is copied from, or else to.
    pub fn propagate_scales(&mut self) {
        let mut pairs = Vec::new();
        for SourceOperator { op, inputs, output, .. } in &self.operators {
            match op {
                Ok(Op::History) => pairs.push([inputs[0], *output]),
                Ok(Op::WriteVariable) => {
                    pairs.extend([[inputs[0], inputs[1]], [inputs[0], *output]])
                }
                Ok(op) if op.is_copy() => {
                    pairs.extend(inputs.iter().map(|&input| [input, *output]))
                }
                _ => {}
            }
        }
        // A variable is read before it is written, so its scale takes a second pass.
        for [from, to] in pairs
            .repeat(2)
            .into_iter()
            .chain(pairs.iter().rev().map(|&[input, output]| [output, input]))
        {
            if let Ok([Ok(from), Ok(to)]) = self.tensors.get_disjoint_mut([from, to])
                && to.is_float()
                && to.scales.is_empty()
            {
                let offset = if from.kind == "uint8" { 128 } else { 0 };
                to.scales = from.scales.clone();
                to.zero_points =
                    from.zero_points.iter().map(|zero| zero.saturating_sub(offset)).collect();
            }
        }
    }
}
