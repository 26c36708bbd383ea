//! A convolution between `SPACE_TO_BATCH_ND` and `BATCH_TO_SPACE_ND`, which is a dilated one.
//!
//! The first becomes its padding, and the last its crop. The tensors between them get the sizes of the whole image.

use std::collections::HashMap;

use super::FileOperator;
use crate::import::fault::{Result, damaged};
use crate::import::offsets::{self, copy_all, to_amounts, to_sizes};
use crate::import::source::{Op, Padding, SourceGraph, SourceOperator, Tensor};

/// The dilation of each tensor that lies between the two, and its dimensions in the file.
#[derive(Default)]
pub struct Dilations(HashMap<usize, ([usize; 2], Vec<usize>)>);

impl Dilations {
    /// Returns the operation of `operator`. Outside of the pattern, that is what `translate_plain` returns.
    pub fn translate(
        &mut self,
        operator: &FileOperator,
        graph: &mut SourceGraph,
        translated: &mut SourceOperator,
        translate_plain: impl FnOnce(&mut SourceGraph, &mut SourceOperator) -> Result<Op>,
    ) -> Result<Op> {
        let entry = operator.inputs.iter().find_map(|index| self.0.get(index)).cloned();
        let get_amounts =
            || to_amounts(operator.get_integers(graph, 2)?.as_chunks().0.iter().copied());
        let get_dims = || Result::<_>::Ok(graph.get_tensor(operator.get_input(0)?)?.dims.clone());
        let (op, dilation, dims) = match (&operator.type_name[..], entry) {
            ("SPACE_TO_BATCH_ND", None) => {
                // A series becomes an image of one row.
                let (dims, mut amounts) = (get_dims()?, get_amounts()?);
                let (block, [height, width, channels]) =
                    match (&operator.get_integers(graph, 1)?[..], &dims[..]) {
                        (&[rows, columns], &[1, height, width, channels]) => {
                            ([rows, columns], [height, width, channels])
                        }
                        (&[steps], &[1, len, channels]) => ([1, steps], [1, len, channels]),
                        _ => return Err("an input that is not one image or series".into()),
                    };
                (amounts.len() + 2 == dims.len())
                    .ok_or_else(|| damaged("its padding has the wrong size"))?;
                let [rows, columns] = [amounts.iter().rev().nth(1), amounts.last()]
                    .map(|pair| pair.map_or(0, |pair| pair[0] + pair[1]));
                amounts.insert(0, [0, 0]);
                amounts.push([0, 0]);
                translated.inputs.truncate(1);
                (
                    Op::Pad(amounts),
                    to_sizes(block)?,
                    vec![1, height + rows, width + columns, channels],
                )
            }
            ("BATCH_TO_SPACE_ND", Some(_)) => {
                let (mut offsets, crops) = (copy_all(&get_dims()?), get_amounts()?);
                for (axis, [before, after]) in [2, 1].into_iter().zip(crops.into_iter().rev()) {
                    let end = offsets.get(axis).map_or(0, Vec::len).saturating_sub(after);
                    offsets::select(&mut offsets, axis, before as i64..end as i64)?;
                }
                translated.inputs.truncate(1);
                return Ok(Op::Gather(offsets));
            }
            (_, None) => return translate_plain(graph, translated),
            (_, Some((dilation, file_dims))) => {
                let dims = get_dims()?;
                match (translate_plain(graph, translated)?, &dims[..]) {
                    (op @ (Op::Reshape | Op::Function(_) | Op::Requantize), dims) => {
                        (op, dilation, dims.to_vec())
                    }
                    (op @ Op::Binary(_), dims)
                        if graph.get_tensor(operator.get_input(1)?)?.dims.len() <= 1 =>
                    {
                        (op, dilation, dims.to_vec())
                    }
                    (
                        Op::Conv {
                            padding: Padding::Valid,
                            stride: [1, 1],
                            dilation: [1, 1],
                            is_depthwise,
                        },
                        &[1, height, width, _],
                    ) if let [_, rows, columns, _] =
                        graph.get_tensor(operator.get_input(1)?)?.dims[..]
                        && file_dims.get(1..3)
                            == Some(&[height / dilation[0], width / dilation[1]]) =>
                    {
                        let channels =
                            graph.get_tensor(translated.output)?.dims.last().copied().unwrap_or(1);
                        let [height, width] =
                            [(height, rows, dilation[0]), (width, columns, dilation[1])]
                                .map(|(len, size, step)| len.saturating_sub((size - 1) * step));
                        let op = Op::Conv {
                            padding: Padding::Valid,
                            stride: [1, 1],
                            dilation,
                            is_depthwise,
                        };
                        (op, dilation, vec![1, height, width, channels])
                    }
                    _ => return Err("a batch from SPACE_TO_BATCH_ND".into()),
                }
            }
        };
        let output = graph.get_tensor(translated.output)?.clone();
        graph.tensors[translated.output] =
            Ok(Tensor { dims: Tensor::new(dims, output.kind)?.dims, ..output.clone() });
        self.0.insert(translated.output, (dilation, output.dims));
        Ok(op)
    }
}
