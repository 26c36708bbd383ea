//! The operands of TFLite's LSTM and SVDF operators.

use super::FileOperator;
use super::operators::to_bounds;
use super::schema::OptionsRef;
use crate::import::fault::{Result, damaged};
use crate::import::source::{Op, Padding, SourceGraph, SourceOperator, Tensor, UNBOUNDED};

/// The inputs of a plain LSTM. The others are for peepholes, a projection and layer normalization.
const LSTM_SLOTS: [usize; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 14, 15, 18, 19];
const TANH_ACTIVATION: i8 = 4;

impl FileOperator<'_> {
    pub fn translate_lstm(&self) -> Result<Op> {
        let Some(OptionsRef::SequenceLstm(options)) = self.options else {
            return Err(damaged("an operator has no options"));
        };
        (self.input_slots == LSTM_SLOTS)
            .ok_or("peepholes, a projection, layer normalization or no input gate")?;
        (options.activation()? == TANH_ACTIVATION).ok_or("an activation that is not tanh")?;
        Ok(Op::Lstm { cell_clip: options.cell_clip()?, has_variables: true })
    }

    /// A float one becomes a dense layer, a history, and a convolution in groups, which this appends.
    pub fn translate_svdf(
        &self,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let (&[x, features, time_weights, ref bias @ .., memory], Some(OptionsRef::Svdf(options))) =
            (&self.inputs[..], self.options)
        else {
            return Err(damaged("an operator has too few inputs"));
        };
        if !graph.get_tensor(x)?.is_float() {
            translated.inputs = [&[x, features, time_weights, memory], bias].concat();
            return Ok(Op::Svdf);
        }
        let (weights, channel_count) =
            (graph.get_tensor(time_weights)?, graph.get_tensor(translated.output)?.len());
        let (reals, &[filter_count, len]) = (weights.get_reals()?, &weights.dims[..]) else {
            return Err("weights that do not suit its channels".into());
        };
        filter_count
            .is_multiple_of(channel_count)
            .ok_or("weights that do not suit its channels")?;
        let rank = filter_count / channel_count;
        let reordered = (0..reals.len()).map(|index| {
            reals[(index / rank / len * rank + index % rank) * len + index / rank % len]
        });
        let filter =
            graph.add_tensor(Tensor::from_reals(&[channel_count, len, 1, rank], reordered));
        let mut append = |op: Op, inputs: Vec<usize>, dims: [usize; 4], bounds: [f32; 2]| {
            graph.push_part(translated, (op, bounds), &inputs, Tensor::new(dims, "float32"))
        };
        let mut y = append(Op::Dense, vec![x, features], [1, 1, 1, filter_count], UNBOUNDED);
        if len > 1 {
            y = append(Op::History, vec![y], [1, len, 1, filter_count], UNBOUNDED);
        }
        let conv = Op::Conv {
            padding: Padding::Valid,
            stride: [1; 2],
            dilation: [1; 2],
            is_depthwise: false,
        };
        y = append(
            conv,
            [&[y, filter], bias].concat(),
            [1, 1, 1, channel_count],
            to_bounds(options.activation()?)?,
        );
        translated.inputs = vec![y];
        Ok(Op::Reshape)
    }
}
