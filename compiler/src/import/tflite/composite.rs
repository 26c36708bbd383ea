//! The TFLite operators that become several of ours, or one with other weights.

use sharpbit_model::function::Function;

use super::FileOperator;
use super::operators::to_bounds;
use super::schema::OptionsRef;
use crate::import::fault::{Result, damaged};
use crate::import::offsets::{copy_all, to_sizes, transpose};
use crate::import::source::{Binary, Op, Padding, SourceGraph, SourceOperator, Tensor, UNBOUNDED};

impl FileOperator<'_> {
    /// The positive part of its input, plus the product of the negative part and the slopes.
    pub fn translate_prelu(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let (x, slopes) = (self.get_input(0)?, self.get_input(1)?);
        let [like_input, like_output] =
            [x, translated.output].map(|index| graph.get_tensor(index).cloned());
        let clamp = |bounds| (Op::Function(Function::Identity), bounds);
        let positive =
            graph.push_part(translated, clamp([0.0, f32::MAX]), &[x], like_output.clone());
        let negative = graph.push_part(translated, clamp([f32::MIN, 0.0]), &[x], like_input);
        let product = graph.push_part(
            translated,
            (Op::Binary(Binary::Multiply), UNBOUNDED),
            &[negative, slopes],
            like_output,
        );
        translated.inputs = vec![positive, product];
        Ok(Op::Binary(Binary::Add))
    }

    /// A convolution with reversed weights, of an image with zeros between its pixels.
    pub fn translate_transposed_conv(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let (Some(OptionsRef::TransposeConv(options)), &[_, weights, mut x, ref bias @ ..]) =
            (self.options, &self.inputs[..])
        else {
            return Err(damaged("an operator has too few inputs"));
        };
        let [input, filter, output] =
            [x, weights, translated.output].map(|index| graph.get_tensor(index).cloned());
        let (input, filter, output, stride) = (
            input?,
            filter?,
            output?,
            to_sizes([options.stride_height()?, options.stride_width()?])?,
        );
        let (&[count, height, width, channels], 4, 4) =
            (&input.dims[..], filter.dims.len(), output.dims.len())
        else {
            return Err("an input that is not one image".into());
        };
        let is_padded = options.padding()? != 1;
        let before = [0, 1].map(|axis| {
            let (len, size, step) = (output.dims[1 + axis], filter.dims[1 + axis], stride[axis]);
            let cropped = if is_padded {
                ((len.div_ceil(step) - 1) * step + size).saturating_sub(len)
            } else {
                0
            };
            size - 1 - cropped / 2
        });
        if stride != [1, 1] {
            let dims =
                Tensor::new([count, height * stride[0], width * stride[1], channels], input.kind)?
                    .dims;
            x = graph.push_part(
                translated,
                (Op::Spread(stride), UNBOUNDED),
                &[x],
                Ok(Tensor { dims, ..input }),
            );
        }
        let mut offsets = copy_all(&filter.dims);
        offsets[1..3].iter_mut().for_each(|axis| axis.reverse());
        translated.inputs = [&[x, graph.add_tensor(filter.gather(&offsets))], bias].concat();
        translated.bounds = to_bounds(options.activation()?)?;
        Ok(Op::Conv {
            padding: Padding::Before(before),
            stride: [1, 1],
            dilation: [1, 1],
            is_depthwise: false,
        })
    }

    /// By a constant matrix, it is a dense layer.
    pub fn translate_matrix_product(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let (is_input_transposed, is_by_output) = match self.options {
            Some(OptionsRef::BatchMatMul(options)) => {
                (options.transposes_first()?, options.transposes_second()?)
            }
            _ => (false, false),
        };
        let weights = graph.get_tensor(self.get_input(1)?)?;
        let Some(dims) =
            weights.dims.last_chunk::<2>().filter(|dims| dims[0] * dims[1] == weights.len())
        else {
            return Err("a batch of matrices".into());
        };
        (!is_input_transposed && weights.scales.len() <= 1)
            .ok_or("a transposed input, or a scale for each channel")?;
        let matrix =
            weights.gather(&transpose(dims, if is_by_output { &[0, 1] } else { &[1, 0] })?)?;
        translated.inputs = vec![self.get_input(0)?, graph.add_tensor(Ok(matrix))];
        Ok(Op::MatrixProduct)
    }

    /// By float constants, it is a product.
    pub fn translate_division(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let divisor = graph.get_tensor(self.get_input(1)?)?;
        (divisor.is_constant() && divisor.is_float())
            .ok_or("a divisor that is not a float constant")?;
        let factor =
            Tensor::from_reals(&divisor.dims, divisor.get_reals()?.into_iter().map(f32::recip));
        translated.inputs = vec![self.get_input(0)?, graph.add_tensor(factor)];
        Ok(Op::Binary(Binary::Multiply))
    }

    /// It is a constant, so slices and packs of it are too.
    pub fn translate_shape(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let dims = &graph.get_tensor(self.get_input(0)?)?.dims;
        let data = dims.iter().flat_map(|&len| (len as i32).to_le_bytes()).collect();
        let shape = Tensor { data, ..Tensor::new([dims.len()], "int32")? };
        translated.inputs = vec![graph.add_tensor(Ok(shape))];
        Ok(Op::Reshape)
    }

    /// A float model may take bytes, each of which is its own real number.
    pub fn translate_cast(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let (x, gives_floats) =
            (self.get_input(0)?, graph.get_tensor(translated.output)?.is_float());
        let input = graph.tensors[x].as_mut().map_err(|fault| fault.clone())?;
        (gives_floats && input.scales.is_empty())
            .ok_or("quantized values, or a result that is not float")?;
        if !input.is_float() {
            (input.scales, input.zero_points) = (vec![1.0], vec![0]);
        }
        translated.inputs = vec![x];
        Ok(Op::Requantize)
    }
}
