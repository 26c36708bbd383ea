//! The kernels for cores with the DSP extension.

use sharpbit_model::target::Core;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::MAX_WINOGRAD_CHANNELS;
use sharpbit_runtime::kernels::headers::TileHeader;
use sharpbit_runtime::reference::layers::Window;

use super::descriptor::{
    Banding, Cost, Descriptor, Form, Request, SPARSE_GROUP, Traversal, Weighted,
};
use super::packer::{Channel, Packer, get_tap_offset, iter_groups};
use crate::pack::requantization::{ChannelRescale, RescaleKind};

pub const CONV: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        traversal: Traversal::EachTile,
        ..Weighted::new(Form::Conv, estimate_conv, pack_conv)
    }),
    banding: Banding::Tiles,
    stack: [0, 384, 0, 0],
    ..Descriptor::new([0, 2500, 0, 0])
};

pub const WINOGRAD: Descriptor = Descriptor {
    weighted: Some(Weighted {
        traversal: Traversal::EachSquare,
        ..Weighted::new(Form::Conv, estimate_winograd, pack_winograd)
    }),
    banding: Banding::RowPairs,
    stack: [0, 616, 0, 0],
    ..Descriptor::new([0, 3520, 0, 0])
};

pub const SPARSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        traversal: Traversal::Sparse,
        ..Weighted::new(Form::Conv, estimate_sparse, pack_sparse)
    }),
    stack: [0, 376, 0, 0],
    ..Descriptor::new([0, 1310, 0, 0])
};

pub const DEPTHWISE: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Depthwise, estimate_depthwise, pack_depthwise)),
    ..Descriptor::new([0, 740, 0, 0])
};

pub const DENSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 8,
        ..Weighted::new(Form::Dense, estimate_dense, pack_dense)
    }),
    ..Descriptor::new([0, 930, 0, 0])
};

pub const SLIDING: Descriptor = Descriptor {
    weighted: Some(Weighted {
        traversal: Traversal::EachRow,
        ..Weighted::new(Form::Depthwise, estimate_sliding, pack_sliding)
    }),
    ..Descriptor::new([0, 1720, 0, 0])
};

fn estimate_conv(request: &Request) -> Option<Cost> {
    (request.is_for(Core::M4, Form::Conv) && request.has_short_sums(true)).then_some(())?;
    let shape = request.stage.shape;
    let (pixels, words) = (shape.pixels() as f64, (request.padded_fan_in / 4) as f64);
    let tiles = Traversal::EachTile.count_passes(request.grid, request.max_tile) as f64;
    let pair_count = shape.channels.div_ceil(2) as f64;
    let per_tile =
        45.0 + 5.0 * words + pair_count * (request.select_by_kind(23.0, 32.0) + 6.0 * words);
    let per_pixel = 5.0 * words + pair_count * (request.select_by_kind(7.0, 13.0) + 6.3 * words);
    Some(Cost { cycles: tiles * per_tile + pixels * per_pixel, bytes: 8.0 * pair_count * words })
}

fn estimate_winograd(request: &Request) -> Option<Cost> {
    let stage = &request.stage;
    let (Some(Window { size: [3, 3], stride: [1, 1], .. }), false) =
        (stage.window, stage.is_depthwise)
    else {
        return None;
    };
    let has_depth = (4..=MAX_WINOGRAD_CHANNELS as usize).contains(&stage.input.channels);
    (request.is_for(Core::M4, Form::Conv) && request.allows_winograd && has_depth).then_some(())?;
    let tiles = (stage.shape.height.div_ceil(2) * stage.shape.width.div_ceil(2)) as f64;
    let (depth, channels) = (
        stage.input.channels.next_multiple_of(8) as f64,
        stage.shape.channels.next_multiple_of(4) as f64,
    );
    let cycles = tiles
        * (channels * (20.5 * depth + request.select_by_kind(115.0, 128.0)) + 75.0 * depth + 150.0);
    Some(Cost { cycles, bytes: 32.0 * depth * channels })
}

fn estimate_sparse(request: &Request) -> Option<Cost> {
    let is_applicable =
        request.core == Core::M4 && request.is_convolution() && request.has_room_for_list();
    (is_applicable && request.has_short_sums(false)).then_some(())?;
    let len = request.padded_fan_in as f64;
    let non_zero = len * request.input_density;
    let group_cycles = 12.4 * non_zero + request.select_by_kind(115.0, 145.0);
    Some(request.estimate_sparse(5.7 * len + 2.0 * non_zero + 75.0, group_cycles))
}

fn estimate_depthwise(request: &Request) -> Option<Cost> {
    let cycles = [2.6, request.select_by_kind(8.0, 13.0)];
    request.is_for(Core::M4, Form::Depthwise).then(|| request.estimate(cycles, 3.1))
}

fn estimate_sliding(request: &Request) -> Option<Cost> {
    let stride = request.get_sliding_stride().filter(|_| request.core == Core::M4)?;
    let per_row = [52.0, 47.0][stride - 1] / request.stage.shape.width as f64;
    let per_output = [20.5, 26.5][stride - 1] + request.select_by_kind(0.0, 2.0);
    Some(request.estimate([0.0, per_row + per_output], request.select_by_kind(24.0, 16.0) / 9.0))
}

fn estimate_dense(request: &Request) -> Option<Cost> {
    let channels = request.stage.shape.channels;
    let padding = channels.next_multiple_of(4) as f64 / channels as f64;
    (request.is_for(Core::M4, Form::Dense) && request.can_pair_chunks())
        .then(|| request.estimate([1.3 * padding, 30.0], padding))
}

/// Returns the factor by which a kernel scales a sum before `requantize.s` gets it.
fn get_sum_factor(channel: &Channel) -> i32 {
    if channel.rescale.get_kind() == RescaleKind::Exact { 2 } else { 1 }
}

fn pack_conv(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    let len = channels[0].weights.len();
    out.put([TileHeader { max_pixels: out.max_tile as u32 }]);
    for [a, b] in iter_groups(channels) {
        let mixed = |k: usize| 256 * a.get_weight(k) + b.get_weight(k);
        let biases = [a.rescale.get_bias(), b.rescale.get_bias()];
        out.put_halfwords(0..4, mixed);
        out.put([biases[0].wrapping_mul(256).wrapping_add(biases[1]), biases[1]]);
        out.put_halfwords(4..len, mixed);
        out.put(a.rescale.get_factors(0));
        out.put(b.rescale.get_factors(8));
    }
}

fn pack_sparse(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    const SHORTFALLS: [i32; 4] = [-1 << 23, 0, -1 << 23, 1 << 15];
    for group in iter_groups::<SPARSE_GROUP>(channels) {
        for k in (0..channels[0].weights.len()).rev() {
            out.put(group.iter().map(|channel| (channel.get_weight(k) + 128) as u8));
        }
        for (channel, &shortfall) in group.iter().zip(SHORTFALLS.iter().cycle()) {
            out.put([channel.rescale.add_bias(shortfall).get_bias() * get_sum_factor(channel)]);
            out.put(channel.rescale.get_factors(8));
        }
    }
}

fn pack_sliding(out: &mut Packer, layer: &mut Layer, channels: &[Channel]) {
    for channel in channels {
        let (factor, factors) = (get_sum_factor(channel), channel.rescale.get_factors(8));
        let (offset, shift) = match channel.rescale {
            ChannelRescale::Exact(rescale) => (rescale.offset, rescale.shift as i16),
            _ => (layer.zero_point.into(), 0),
        };
        let get_weight = |tap: usize| (factor * channel.get_weight(tap)) as i16;
        out.put([factors[0], offset, factor * channel.rescale.get_bias()]);
        out.put([0, 3, 1, 4, 2, 5, 6, 7].map(get_weight));
        out.put([shift, get_weight(8)]);
    }
}

fn pack_dense(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    let len = channels[0].weights.len();
    for group in iter_groups::<4>(channels) {
        for step in (0..len).step_by(8) {
            for [a, b] in group.as_chunks().0 {
                out.put_halfwords(step..step + 8, |k| 256 * a.get_weight(k) + b.get_weight(k));
            }
        }
    }
}

fn pack_winograd(out: &mut Packer, layer: &mut Layer, channels: &[Channel]) {
    iter_groups(channels).for_each(|group| pack_winograd_group(out, layer.tap as usize, &group));
}

fn pack_winograd_group(out: &mut Packer, inputs: usize, group: &[Channel; 4]) {
    const TRANSFORM: [[i32; 3]; 4] = [[1, -1, 1], [2, 0, 0], [1, 1, 1], [0, 0, 2]];
    for (down, across) in
        TRANSFORM.into_iter().flat_map(|down| TRANSFORM.map(|across| (down, across)))
    {
        for step in (0..inputs).step_by(8) {
            for channel in group {
                let transformed = |input: usize| {
                    (0..9)
                        .map(|tap| {
                            down[tap / 3]
                                * across[tap % 3]
                                * channel.get_weight(tap * inputs + input)
                        })
                        .sum()
                };
                out.put_halfwords(step..step + 8, |input| {
                    if input < inputs { transformed(input) } else { 0 }
                });
            }
        }
    }
    for channel in group {
        out.put([channel.rescale.get_bias().wrapping_mul(4)]);
        out.put(channel.rescale.get_factors(6));
    }
}

/// This kernel finds its taps among the weights, and counts rounds of them in `runs`.
fn pack_depthwise(out: &mut Packer, layer: &mut Layer, channels: &[Channel]) {
    let taps = layer.runs * layer.run_len;
    let offset = |tap: u32| if tap < taps { get_tap_offset(layer, tap) } else { 0 };
    let rounds = (taps - 1).div_ceil(4).max(1);
    let factor = get_sum_factor(&channels[0]);
    let get_weight = |channel: &Channel, tap: u32| factor * channel.get_weight(tap as usize);
    for group in iter_groups::<4>(channels) {
        out.put(group.iter().map(|channel| factor * channel.rescale.get_bias()));
        out.put(group.iter().map(|channel| get_weight(channel, 0)));
        for pair in (1..4 * rounds).step_by(2).map(|tap| [tap, tap + 1]) {
            out.put(pair.map(offset));
            out.put(group.iter().map(|channel| pair.map(|tap| get_weight(channel, tap) as i16)));
        }
        out.put(group.iter().flat_map(|channel| channel.rescale.get_factors(8)));
    }
    layer.runs = rounds;
}
