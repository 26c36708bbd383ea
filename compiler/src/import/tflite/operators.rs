//! The TFLite operators that can be imported.

use sharpbit_model::function::Function;

use super::FileOperator;
use super::schema::OptionsRef;
use crate::import::fault::{Result, damaged};
use crate::import::offsets::{resolve_axis, to_amounts, to_sizes};
use crate::import::source::{
    Binary, Op, Padding, Reduction, SourceGraph, SourceOperator, UNBOUNDED,
};

pub fn to_bounds(activation: i8) -> Result<[f32; 2]> {
    let bounds = [UNBOUNDED, [0.0, f32::MAX], [-1.0, 1.0], [0.0, 6.0]];
    bounds.get(activation as usize).copied().ok_or("a fused activation that is no ReLU".into())
}

impl FileOperator<'_> {
    pub fn get_input(&self, index: usize) -> Result<usize> {
        self.inputs.get(index).copied().ok_or_else(|| damaged("an operator has too few inputs"))
    }

    pub fn get_integers(&self, graph: &SourceGraph, index: usize) -> Result<Vec<i64>> {
        graph.get_tensor(self.get_input(index)?)?.get_integers()
    }

    /// Returns the operation for the output at `slot`, and sets the inputs and the bounds of `translated`.
    pub fn translate(
        &self,
        graph: &mut SourceGraph,
        slot: usize,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        macro_rules! read_window {
            ($options:ident) => {{
                translated.bounds = to_bounds($options.activation()?)?;
                let padding = if $options.padding()? == 1 { Padding::Valid } else { Padding::Same };
                (padding, to_sizes([$options.stride_height()?, $options.stride_width()?])?)
            }};
        }
        macro_rules! read_conv {
            ($kind:ident, $is_depthwise:expr) => {{
                let options = get_options!(self, $kind);
                let (padding, stride) = read_window!(options);
                let dilation = to_sizes([options.dilation_height()?, options.dilation_width()?])?;
                Op::Conv { padding, stride, dilation, is_depthwise: $is_depthwise }
            }};
        }
        let name = &self.type_name[..];
        if let Some(
            OptionsRef::Add(options)
            | OptionsRef::Sub(options)
            | OptionsRef::Mul(options)
            | OptionsRef::Div(options),
        ) = self.options
        {
            translated.bounds = to_bounds(options.activation()?)?;
        }
        match name {
            "BATCH_MATMUL" => return self.translate_matrix_product(graph, translated),
            "CAST" => return self.translate_cast(graph, translated),
            "DIV" => return self.translate_division(graph, translated),
            "PRELU" => return self.translate_prelu(graph, translated),
            "SHAPE" => return self.translate_shape(graph, translated),
            "TRANSPOSE_CONV" => return self.translate_transposed_conv(graph, translated),
            "SVDF" => return self.translate_svdf(graph, translated),
            "UNIDIRECTIONAL_SEQUENCE_LSTM" => return self.translate_lstm(),
            _ => {}
        }
        let get_dims =
            |index: usize| Result::<_>::Ok(&graph.get_tensor(self.get_input(index)?)?.dims[..]);
        let get_integers = |index: usize| self.get_integers(graph, index);
        let get_reduction = |max_name: &str| match name {
            "SUM" => Reduction::Sum,
            _ if name == max_name => Reduction::Max,
            _ => Reduction::Mean,
        };
        let op = match name {
            "CONV_2D" => read_conv!(Conv, false),
            "DEPTHWISE_CONV_2D" => read_conv!(Depthwise, true),
            "FULLY_CONNECTED" => {
                if let Some(OptionsRef::Dense(options)) = self.options {
                    (options.weights_format()? == 0).ok_or("shuffled weights")?;
                    translated.bounds = to_bounds(options.activation()?)?;
                }
                Op::Dense
            }
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => {
                let options = get_options!(self, Pool);
                let (padding, stride) = read_window!(options);
                let size = to_sizes([options.filter_height()?, options.filter_width()?])?;
                Op::Pool { padding, stride, size, reduction: get_reduction("MAX_POOL_2D") }
            }
            "MEAN" | "REDUCE_MAX" | "SUM" => {
                let rank = get_dims(0)?.len();
                let axes = get_integers(1)?.into_iter().map(|axis| resolve_axis(axis, rank));
                Op::Reduce {
                    axes: axes.collect::<Result<_>>()?,
                    reduction: get_reduction("REDUCE_MAX"),
                }
            }
            "ADD" => Op::Binary(Binary::Add),
            "MAXIMUM" => Op::Binary(Binary::Maximum),
            "MINIMUM" => Op::Binary(Binary::Minimum),
            "MUL" => Op::Binary(Binary::Multiply),
            "SQUARED_DIFFERENCE" => Op::Binary(Binary::SquaredDifference),
            "SUB" => Op::Binary(Binary::Subtract),
            "ABS" => Op::Function(Function::Abs),
            "ELU" => Op::Function(Function::Elu(1.0)),
            "EXP" => Op::Function(Function::Exp),
            "HARD_SWISH" => Op::Function(Function::HardSwish),
            "LEAKY_RELU" => {
                Op::Function(Function::LeakyRelu(get_options!(self, LeakyRelu).alpha()?))
            }
            "LOGISTIC" => Op::Function(Function::Logistic),
            "NEG" => Op::Function(Function::Negate),
            "GELU" => Op::Function(Function::Gelu),
            "LOG" => Op::Function(Function::Log),
            "RSQRT" => Op::Function(Function::Power(-0.5)),
            "SQRT" => Op::Function(Function::Power(0.5)),
            "SQUARE" => Op::Function(Function::Power(2.0)),
            "RELU_0_TO_1" => {
                translated.bounds = [0.0, 1.0];
                Op::Function(Function::Identity)
            }
            "TANH" => Op::Function(Function::Tanh),
            _ if let Some(index) =
                ["RELU", "RELU_N1_TO_1", "RELU6"].iter().position(|&relu| relu == name) =>
            {
                translated.bounds = to_bounds(1 + index as i8)?;
                Op::Function(Function::Identity)
            }
            "QUANTIZE" | "DEQUANTIZE" => Op::Requantize,
            "SOFTMAX" => Op::Softmax(get_options!(self, Softmax).beta()?),
            "LOG_SOFTMAX" => Op::LogSoftmax,
            "ARG_MAX" => Op::ArgMax,
            "PADV2" if graph.get_tensor(self.get_input(2)?)?.get_reals()? != [0.0] => {
                return Err("a value that is not 0".into());
            }
            "PAD" | "PADV2" => Op::Pad(to_amounts(get_integers(1)?.as_chunks().0.iter().copied())?),
            // The output's size is known, so whatever computes it is not needed.
            "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" => Op::Reshape,
            "CONCATENATION" | "PACK" => {
                let axis = match self.options {
                    Some(OptionsRef::Concatenation(options)) if options.activation()? == 0 => {
                        options.axis()?
                    }
                    Some(OptionsRef::Concatenation(_)) => return Err("a fused activation".into()),
                    Some(OptionsRef::Pack(options)) => options.axis()?,
                    _ => 0,
                };
                let dims = &graph.get_tensor(translated.output)?.dims;
                Op::Concatenate {
                    run_count: dims[..resolve_axis(axis, dims.len())?].iter().product(),
                }
            }
            _ => self.translate_copy(graph, slot, translated)?,
        };
        let [min_count, max_count] = match op {
            Op::Conv { .. } | Op::Dense => [2, 3],
            Op::Binary(_) => [2, 2],
            Op::Concatenate { .. } => [1, usize::MAX],
            _ => [1, 1],
        };
        translated.inputs.truncate(max_count);
        self.get_input(min_count - 1).map(|_| op)
    }
}
