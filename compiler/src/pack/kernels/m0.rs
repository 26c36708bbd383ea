//! The kernels for the Cortex-M0.

use sharpbit_model::target::Core;
use sharpbit_runtime::image::Layer;

use super::descriptor::{Cost, Descriptor, Form, Request, Weighted};
use super::packer::{Channel, Packer, get_tap_offset, iter_groups};

pub const CONV: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        is_centred: true,
        ..Weighted::new(Form::Conv, estimate_conv, pack_pairs::<true>)
    }),
    ..Descriptor::new([1480, 0, 0, 0])
};

pub const DENSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        is_centred: true,
        ..Weighted::new(Form::Dense, estimate_dense, pack_pairs::<false>)
    }),
    ..Descriptor::new([1250, 0, 0, 0])
};

pub const DEPTHWISE: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Depthwise, estimate_depthwise, pack_depthwise)),
    ..Descriptor::new([920, 0, 0, 0])
};

fn estimate_conv(request: &Request) -> Option<Cost> {
    let (len, channels) = (request.padded_fan_in as f64, request.stage.shape.channels as f64);
    let padding = len / request.stage.fan_in as f64;
    let per_output = 38.0 + (4.5 * len + 150.0) / channels;
    request
        .is_convolution_for(Core::M0)
        .then(|| request.estimate([2.7 * padding, per_output], 2.0 * padding))
}

fn estimate_dense(request: &Request) -> Option<Cost> {
    request.is_for(Core::M0, Form::Dense).then(|| request.estimate([2.7, 70.0], 2.0))
}

fn estimate_depthwise(request: &Request) -> Option<Cost> {
    request.is_for(Core::M0, Form::Depthwise).then(|| request.estimate([7.1, 38.0], 2.0))
}

fn pack_pairs<const HAS_RESCALES: bool>(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    let len = channels[0].weights.len();
    for pair in iter_groups::<2>(channels) {
        let words = |channel: &Channel, k: usize| {
            [k, k + 1].map(|k| (channel.get_weight(k) << 16) + channel.get_weight(k + 2))
        };
        out.put((0..len).step_by(4).map(|k| pair.each_ref().map(|channel| words(channel, k))));
    }
    out.put_rescales(
        iter_groups::<2>(channels)
            .flatten()
            .filter(|_| HAS_RESCALES)
            .map(|channel| channel.get_centred_rescale()),
    );
}

/// This kernel finds its taps among the weights, and counts rounds of them in `runs`.
fn pack_depthwise(out: &mut Packer, layer: &mut Layer, channels: &[Channel]) {
    let taps = layer.runs * layer.run_len;
    for group in iter_groups::<4>(channels) {
        for tap in 0..taps.next_multiple_of(3) {
            out.put([get_tap_offset(layer, tap.min(taps - 1))]);
            out.put(group.iter().map(|channel| channel.get_weight(tap as usize) as i8));
        }
    }
    layer.runs = taps.div_ceil(3);
    out.put_rescales(iter_groups::<4>(channels).flatten().map(|channel| channel.rescale));
}
