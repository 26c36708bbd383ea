//! The ONNX operators that take images or series with their channels first.

use sharpbit_model::graph::operators::Tap;

use super::Translator;
use crate::import::fault::{Result, damaged};
use crate::import::offsets::{to_amounts, to_sizes};
use crate::import::source::{Op, Padding, Reduction};

/// A window's geometry on an image. A series is an image of one row.
struct Geometry {
    stride: [usize; 2],
    dilation: [usize; 2],
    /// Before and after each axis.
    amounts: [[usize; 2]; 2],
    output_sides: [usize; 2],
}

impl Translator<'_> {
    /// Returns `input` as an image with its channels last, and its dimensions.
    fn move_channels_last(&mut self, input: usize) -> Result<(usize, [usize; 4])> {
        let (count, channels, height, width) = match self.get_dims(input)?[..] {
            [count, channels, len] => (count, channels, 1, len),
            [count, channels, height, width] => (count, channels, height, width),
            _ => return Err("an input that is not an image or a series".into()),
        };
        let image = self.add_reshape(input, &[count, channels, height, width])?;
        Ok((self.add_transpose(image, &[0, 2, 3, 1])?, [count, height, width, channels]))
    }

    /// Undoes [`Self::move_channels_last`] for the output of this node.
    fn move_channels_first(&mut self, image: usize) -> Result<usize> {
        let output = self.add_transpose(image, &[0, 3, 1, 2])?;
        let mut dims = self.get_dims(output)?;
        if self.get_dims(self.get_input(0)?)?.len() == 3 {
            dims.remove(2);
        }
        self.add_reshape(output, &dims)
    }

    /// Returns a list with a value for each axis of an image.
    fn get_pair(&self, name: &str) -> Result<[usize; 2]> {
        to_sizes(match self.find_attribute(name).map_or(&[][..], |attribute| &attribute.integers) {
            [] => [1, 1],
            &[value] => [1, value],
            &[rows, columns, ..] => [rows, columns],
        })
    }

    fn get_geometry(&self, sides: [usize; 2], size: [usize; 2]) -> Result<Geometry> {
        let (stride, dilation) = (self.get_pair("strides")?, self.get_pair("dilations")?);
        let amounts = to_amounts(
            match *self.find_attribute("pads").map_or(&[][..], |attribute| &attribute.integers) {
                [left, right] => [[0, 0], [left, right]],
                [top, left, bottom, right] => [[top, bottom], [left, right]],
                _ => [[0, 0]; 2],
            },
        )?;
        let mut geometry =
            Geometry { stride, dilation, amounts: [amounts[0], amounts[1]], output_sides: [0; 2] };
        for axis in 0..2 {
            let (len, step, reach) =
                (sides[axis], stride[axis], (size[axis] - 1) * dilation[axis] + 1);
            let total = ((len.div_ceil(step) - 1) * step + reach).saturating_sub(len);
            match self.find_attribute("auto_pad").map_or(&[][..], |attribute| &attribute.text) {
                b"SAME_UPPER" => geometry.amounts[axis] = [total / 2, total.div_ceil(2)],
                b"SAME_LOWER" => geometry.amounts[axis] = [total.div_ceil(2), total / 2],
                _ => {}
            }
            let [before, after] = geometry.amounts[axis];
            let slack = (len + before + after)
                .checked_sub(reach)
                .ok_or("a window that is larger than its input")?;
            // A last window that is partly outside still starts within the input.
            geometry.output_sides[axis] = match self.get_integer("ceil_mode", 0) {
                0 => slack / step + 1,
                _ => (slack.div_ceil(step) + 1).min((len + before).div_ceil(step)),
            };
        }
        Ok(geometry)
    }

    pub fn translate_resize(&mut self) -> Result<usize> {
        let input = self.get_input(0)?;
        let (dims, (x, [count, height, width, channels])) =
            (self.get_dims(input)?, self.move_channels_last(input)?);
        let get_text = |name: &str, default: &'static [u8]| {
            self.find_attribute(name).map_or(default, |attribute| &attribute.text).to_vec()
        };
        let (mode, rounding) =
            (get_text("mode", b"nearest"), get_text("nearest_mode", b"round_prefer_floor"));
        let transformation = get_text("coordinate_transformation_mode", b"half_pixel");
        let is_plain = self.version > 10
            && self.get_integer("antialias", 0) == 0
            && self.find_attribute("axes").is_none()
            && get_text("keep_aspect_ratio_policy", b"stretch") == b"stretch";
        // For each axis, its factor and its new length.
        let mut sides = match self.find_integers("sizes", 3)? {
            Some(sizes) => Vec::from_iter(
                sizes.iter().zip(&dims).map(|(&size, &len)| (size as f32 / len as f32, size)),
            ),
            None => self
                .find_reals(2)?
                .iter()
                .flatten()
                .zip(&dims)
                .map(|(&factor, &len)| (factor, (len as f32 * factor) as i64))
                .collect(),
        };
        if dims.len() == 3 && sides.len() == 3 {
            sides.insert(2, (1.0, 1));
        }
        let (&[(1.0, _), (1.0, _), rows, columns], true) = (&sides[..], is_plain) else {
            return Err("settings other than a new height and width".into());
        };
        let (output_sides, mut positions) =
            (to_sizes([rows.1, columns.1])?, [Vec::new(), Vec::new()]);
        for (axis, (factor, len)) in [(rows.0, height), (columns.0, width)].into_iter().enumerate()
        {
            let output_len = output_sides[axis];
            let locate = |index: usize| match &transformation[..] {
                b"asymmetric" => Ok(index as f32 / factor),
                b"align_corners" | b"pytorch_half_pixel" if output_len == 1 => Ok(0.0),
                b"align_corners" => Ok((index * (len - 1)) as f32 / (output_len - 1) as f32),
                b"half_pixel" | b"pytorch_half_pixel" => Ok((index as f32 + 0.5) / factor - 0.5),
                _ => Err("this transformation of coordinates"),
            };
            positions[axis] = (0..output_len).map(locate).collect::<Result<_, _>>()?;
        }
        let round: fn(f32) -> f32 = match (&mode[..], &rounding[..]) {
            (b"linear", _) => |position| position,
            (b"nearest", b"floor") => f32::floor,
            (b"nearest", b"ceil") => f32::ceil,
            (b"nearest", b"round_prefer_ceil") => |position| (position + 0.5).floor(),
            (b"nearest", _) => |position| (position - 0.5).ceil(),
            _ => return Err("a cubic mode".into()),
        };
        let taps = [0, 1].map(|axis| {
            let to_tap = |&position: &f32| {
                Tap::new((round(position) * Tap::UNIT as f32).round() as i64, [height, width][axis])
            };
            Vec::from_iter(positions[axis].iter().map(to_tap))
        });
        let y =
            self.add(Op::Resize(taps), &[x], &[count, output_sides[0], output_sides[1], channels])?;
        self.move_channels_first(y)
    }

    pub fn translate_conv(&mut self) -> Result<usize> {
        let (x, [count, height, width, _]) = self.move_channels_last(self.get_input(0)?)?;
        let (weights, [channels, rows, columns, _]) =
            self.move_channels_last(self.get_input(1)?)?;
        let Geometry { stride, dilation, amounts, output_sides } =
            self.get_geometry([height, width], [rows, columns])?;
        let op = Op::Conv {
            padding: Padding::Before(amounts.map(|pair| pair[0])),
            stride,
            dilation,
            is_depthwise: false,
        };
        let inputs = Vec::from_iter([x, weights].into_iter().chain(self.find_input(2)));
        let y = self.add(op, &inputs, &[count, output_sides[0], output_sides[1], channels])?;
        self.move_channels_first(y)
    }

    pub fn translate_pool(&mut self, reduction: Reduction) -> Result<usize> {
        let (mut x, [count, height, width, channels]) =
            self.move_channels_last(self.get_input(0)?)?;
        let size = self.get_pair("kernel_shape")?;
        let Geometry { stride, dilation, mut amounts, output_sides } =
            self.get_geometry([height, width], size)?;
        (dilation == [1, 1]).ok_or("dilation")?;
        if self.get_integer("count_include_pad", 0) == 1 && amounts != [[0; 2]; 2] {
            let [rows, columns] = std::mem::take(&mut amounts);
            let dims =
                [count, height + rows[0] + rows[1], width + columns[0] + columns[1], channels];
            x = self.add(Op::Pad(vec![[0, 0], rows, columns, [0, 0]]), &[x], &dims)?;
        }
        let op = Op::Pool {
            padding: Padding::Before(amounts.map(|pair| pair[0])),
            stride,
            size,
            reduction,
        };
        let y = self.add(op, &[x], &[count, output_sides[0], output_sides[1], channels])?;
        self.move_channels_first(y)
    }

    pub fn translate_global_pool(&mut self, reduction: Reduction) -> Result<usize> {
        let (x, [count, .., channels]) = self.move_channels_last(self.get_input(0)?)?;
        let y =
            self.add(Op::Reduce { axes: vec![1, 2], reduction }, &[x], &[count, 1, 1, channels])?;
        self.move_channels_first(y)
    }

    pub fn translate_pad(&mut self) -> Result<usize> {
        let (x, all) = (self.get_input(0)?, self.find_integers("pads", 1)?.unwrap_or_default());
        let is_zero =
            self.find_reals(2)?.map_or(self.get_real("value", 0.0), |reals| reals[0]) == 0.0;
        let is_constant = self.find_attribute("mode").is_none_or(|mode| mode.text == b"constant");
        (is_zero && is_constant && self.find_input(3).is_none())
            .ok_or("padding that is not zeros, or a list of axes")?;
        let (before, after) = all.split_at(all.len() / 2);
        let amounts =
            to_amounts(before.iter().zip(after).map(|(&before, &after)| [before, after]))?;
        (amounts.len() == self.get_dims(x)?.len())
            .ok_or_else(|| damaged("its padding has the wrong size"))?;
        let (x, amounts, is_image) = match amounts[..] {
            [[0, 0], [0, 0], steps] => {
                (self.move_channels_last(x)?.0, vec![[0, 0], [0, 0], steps, [0, 0]], true)
            }
            [[0, 0], [0, 0], rows, columns] => {
                (self.move_channels_last(x)?.0, vec![[0, 0], rows, columns, [0, 0]], true)
            }
            _ => (x, amounts, false),
        };
        let dims = Vec::from_iter(
            self.get_dims(x)?
                .iter()
                .zip(&amounts)
                .map(|(len, [before, after])| len + before + after),
        );
        let y = self.add(Op::Pad(amounts), &[x], &dims)?;
        if is_image { self.move_channels_first(y) } else { Ok(y) }
    }

    /// Joins images or series by their channels.
    pub fn translate_channel_concatenation(&mut self, inputs: &[usize]) -> Result<usize> {
        let images = inputs
            .iter()
            .map(|&input| Ok(self.move_channels_last(input)?.0))
            .collect::<Result<Vec<_>>>()?;
        let y = self.add_concatenation(&images, 3)?;
        self.move_channels_first(y)
    }
}
