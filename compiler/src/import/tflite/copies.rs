//! The TFLite operators that rearrange or resample the values of one tensor.

use sharpbit_model::graph::operators::Tap;

use super::FileOperator;
use super::schema::OptionsRef;
use crate::import::fault::{Fault, Result, damaged};
use crate::import::offsets::{self, copy_all, resolve_axis, to_amounts, to_sizes};
use crate::import::source::{Op, SourceGraph, SourceOperator};

impl FileOperator<'_> {
    pub fn translate_copy(
        &self,
        graph: &SourceGraph,
        slot: usize,
        translated: &mut SourceOperator,
    ) -> Result<Op> {
        let get_dims =
            |index: usize| Result::<_>::Ok(&graph.get_tensor(self.get_input(index)?)?.dims[..]);
        let (get_integers, output) =
            (|index: usize| self.get_integers(graph, index), translated.output);
        let get_output_dims = || graph.get_tensor(output).map(|tensor| &tensor.dims);
        Ok(match &self.type_name[..] {
            "SPLIT" => {
                translated.inputs = vec![self.get_input(1)?];
                self.translate_split(graph, get_dims(1)?, get_integers(0)?[0], slot)?
            }
            "SPLIT_V" => self.translate_split(graph, get_dims(0)?, get_integers(2)?[0], slot)?,
            "UNPACK" => {
                let mut offsets = copy_all(get_dims(0)?);
                let axis = resolve_axis(get_options!(self, Unpack).axis()?, offsets.len())?;
                offsets::select(&mut offsets, axis, [slot as i64]).map(|()| Op::Gather(offsets))?
            }
            "TRANSPOSE" => {
                let dims = get_dims(0)?;
                let axes = get_integers(1)?.into_iter().map(|axis| resolve_axis(axis, dims.len()));
                Op::Gather(offsets::transpose(dims, &axes.collect::<Result<Vec<_>>>()?)?)
            }
            "SLICE" => {
                let mut offsets = copy_all(get_dims(0)?);
                for (axis, (begin, len)) in
                    get_integers(1)?.into_iter().zip(get_integers(2)?).enumerate()
                {
                    let end = if len < 0 { i64::MAX } else { begin.saturating_add(len) };
                    offsets::slice(&mut offsets, axis, [begin, end], 1)?;
                }
                Op::Gather(offsets)
            }
            "STRIDED_SLICE" => self.translate_strided_slice(graph, get_dims(0)?)?,
            "GATHER" => {
                let (options, mut offsets) = (get_options!(self, Gather), copy_all(get_dims(0)?));
                (options.batch_dimensions()? == 0).ok_or("batch dimensions")?;
                let axis = resolve_axis(options.axis()?, offsets.len())?;
                offsets::select(&mut offsets, axis, get_integers(1)?)
                    .map(|()| Op::Gather(offsets))?
            }
            "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => self.translate_resize(
                get_dims(0)?,
                &get_integers(1)?,
                graph.get_tensor(translated.output)?.is_float(),
            )?,
            "BROADCAST_TO" => Op::Gather(offsets::broadcast(get_dims(0)?, get_output_dims()?)?),
            "TILE" => {
                let repeat = |(axis, &len): (Vec<usize>, &usize)| {
                    axis.into_iter().cycle().take(len).collect()
                };
                Op::Gather(
                    copy_all(get_dims(0)?)
                        .into_iter()
                        .zip(get_output_dims()?)
                        .map(repeat)
                        .collect(),
                )
            }
            "REVERSE_V2" => {
                let mut offsets = copy_all(get_dims(0)?);
                for axis in get_integers(1)? {
                    offsets[resolve_axis(axis, get_dims(0)?.len())?].reverse();
                }
                Op::Gather(offsets)
            }
            "MIRROR_PAD" => {
                // A symmetric one repeats the edge.
                let (mut offsets, shift) =
                    (copy_all(get_dims(0)?), i64::from(get_options!(self, MirrorPad).mode()? == 1));
                let amounts = to_amounts(get_integers(1)?.as_chunks().0.iter().copied())?;
                for (axis, ([before, after], &len)) in
                    amounts.into_iter().zip(get_dims(0)?).enumerate()
                {
                    let reflect = |index: i64| {
                        if index < 0 {
                            -index - shift
                        } else {
                            index.min(2 * (len as i64 - 1) + shift - index)
                        }
                    };
                    offsets::select(
                        &mut offsets,
                        axis,
                        (-(before as i64)..(len + after) as i64).map(reflect),
                    )?;
                }
                Op::Gather(offsets)
            }
            "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => {
                let (&[_, height, width, channels], &[_, rows, columns, output_channels]) =
                    (get_dims(0)?, &get_output_dims()?[..])
                else {
                    return Err("an input that is not one image".into());
                };
                let dims = match rows > height {
                    true => [height, width, rows / height, columns / width, output_channels],
                    false => [rows, height / rows, columns, width / columns, channels],
                };
                Op::Gather(offsets::transpose(&dims, &[0, 2, 1, 3, 4])?)
            }
            _ => return Err(Fault::UnknownOperator),
        })
    }

    fn translate_resize(&self, dims: &[usize], sizes: &[i64], is_float: bool) -> Result<Op> {
        let (aligns_corners, has_half_pixels) = match self.options {
            Some(OptionsRef::ResizeBilinear(options)) => {
                (options.align_corners()?, options.half_pixel_centers()?)
            }
            Some(OptionsRef::ResizeNearest(options)) => {
                (options.align_corners()?, options.half_pixel_centers()?)
            }
            _ => (false, false),
        };
        let (&[_, height, width, _], &[rows, columns]) = (dims, sizes) else {
            return Err("an input that is not one image".into());
        };
        let ([rows, columns], unit) = (to_sizes([rows, columns])?, f64::from(Tap::UNIT));
        Ok(Op::Resize([(height, rows), (width, columns)].map(|(len, output_len)| {
            let shared_count = usize::from(aligns_corners && output_len > 1);
            if self.type_name == "RESIZE_NEAREST_NEIGHBOR" {
                let ratio = (len - shared_count) as f32 / (output_len - shared_count) as f32;
                return Vec::from_fn(output_len, |index| {
                    let position = (index as f32 + if has_half_pixels { 0.5 } else { 0.0 }) * ratio;
                    Tap::new(
                        if aligns_corners { position.round() } else { position } as i64
                            * i64::from(Tap::UNIT),
                        len,
                    )
                });
            }
            let step = unit * (len - shared_count) as f64 / (output_len - shared_count) as f64;
            // The integer kernels round the step, and then its half down.
            let (step, half_step) = if is_float {
                (step, step / 2.0)
            } else {
                (step.round(), (step.round() / 2.0).floor())
            };
            let start = if has_half_pixels { half_step - unit / 2.0 } else { 0.0 };
            Vec::from_fn(output_len, |index| {
                Tap::new((start + index as f64 * step).round() as i64, len)
            })
        })))
    }

    fn translate_split(
        &self,
        graph: &SourceGraph,
        dims: &[usize],
        axis: i64,
        slot: usize,
    ) -> Result<Op> {
        let (axis, mut offsets, mut range) =
            (resolve_axis(axis, dims.len())?, copy_all(dims), 0..0);
        for &output in &self.outputs[..=slot] {
            let len = graph.get_tensor(output)?.dims.get(axis).copied().unwrap_or(0);
            range = range.end..range.end + len as i64;
        }
        offsets::select(&mut offsets, axis, range).map(|()| Op::Gather(offsets))
    }

    fn translate_strided_slice(&self, graph: &SourceGraph, dims: &[usize]) -> Result<Op> {
        let (options, mut offsets) = (get_options!(self, StridedSlice), copy_all(dims));
        (options.ellipsis_mask()? | options.new_axis_mask()? == 0 && !options.is_offset()?)
            .ok_or("an ellipsis, a new axis or relative ends")?;
        let [begins, ends, steps] = [1, 2, 3].map(|index| self.get_integers(graph, index));
        let axes = begins?.into_iter().zip(ends?).zip(steps?).take(dims.len());
        for (axis, ((begin, end), step)) in axes.enumerate() {
            let is_set = |mask: i32| mask >> axis & 1 == 1;
            let far_end = step.signum() * i64::from(i32::MAX);
            let begin = if is_set(options.begin_mask()?) { -far_end } else { begin };
            let is_single = is_set(options.shrink_axis_mask()?);
            let end = if is_single || is_set(options.end_mask()?) { far_end } else { end };
            offsets::slice(&mut offsets, axis, [begin, end], step)?;
            offsets[axis].truncate(if is_single { 1 } else { usize::MAX });
        }
        Ok(Op::Gather(offsets))
    }
}
