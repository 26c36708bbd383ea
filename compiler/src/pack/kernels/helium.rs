//! The kernels for cores with Helium.

use sharpbit_model::target::Core;
use sharpbit_runtime::image::Layer;

use super::descriptor::{Cost, Descriptor, Form, Request, Weighted};
use super::packer::{Channel, Packer, iter_groups};
use crate::pack::requantization::ChannelRescale;

pub const CONV: Descriptor = Descriptor {
    weighted: Some(Weighted {
        is_centred: true,
        ..Weighted::new(Form::Conv, estimate_conv, pack_blocks::<true>)
    }),
    ..Descriptor::new([0, 0, 1520, 0])
};

pub const DENSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        is_centred: true,
        ..Weighted::new(Form::Dense, estimate_dense, pack_blocks::<false>)
    }),
    ..Descriptor::new([0, 0, 910, 0])
};

pub const DEPTHWISE: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Depthwise, estimate_depthwise, pack_depthwise)),
    ..Descriptor::new([0, 0, 1030, 0])
};

fn estimate_conv(request: &Request) -> Option<Cost> {
    let fan_in = request.stage.fan_in;
    let padded_len = if request.is_one_pixel { fan_in } else { fan_in.next_multiple_of(16) };
    request
        .is_convolution_for(Core::M55)
        .then(|| request.estimate([0.13, 4.0], padded_len as f64 / fan_in as f64))
}

fn estimate_dense(request: &Request) -> Option<Cost> {
    request.is_for(Core::M55, Form::Dense).then(|| request.estimate([0.15, 10.0], 1.0))
}

fn estimate_depthwise(request: &Request) -> Option<Cost> {
    request.is_for(Core::M55, Form::Depthwise).then(|| request.estimate([1.0, 3.0], 1.0))
}

/// Writes four channels' parameters as `requantize.s` reads them.
fn put_factors(out: &mut Packer, rescales: [ChannelRescale; 4]) {
    let factors = rescales.map(|rescale| rescale.get_factors(7));
    // A shift to the right is one to the left by a negative count.
    for (index, sign) in [1, 1, -1].into_iter().enumerate().take(factors[0].len()) {
        out.put(factors.iter().map(|factors| sign * factors[index]));
    }
}

fn pack_blocks<const HAS_RESCALES: bool>(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    let len = channels[0].weights.len();
    for group in iter_groups::<4>(channels) {
        let rescales = HAS_RESCALES.then(|| group.each_ref().map(Channel::get_centred_rescale));
        out.put(rescales.into_iter().flatten().map(ChannelRescale::get_bias));
        for block in (0..len).step_by(16) {
            out.put(
                group
                    .iter()
                    .flat_map(|channel| (block..block + 16).map(|k| channel.get_weight(k) as i8)),
            );
        }
        rescales.into_iter().for_each(|rescales| put_factors(out, rescales));
    }
}

fn pack_depthwise(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    let len = channels[0].weights.len().next_multiple_of(3);
    for group in iter_groups::<8>(channels) {
        let halves =
            [[0, 2, 4, 6], [1, 3, 5, 7]].map(|lanes| lanes.map(|lane| group[lane].rescale));
        out.put(halves.into_iter().flatten().map(ChannelRescale::get_bias));
        out.put((0..len).map(|tap| group.each_ref().map(|channel| channel.get_weight(tap) as i8)));
        halves.into_iter().for_each(|rescales| put_factors(out, rescales));
    }
}
