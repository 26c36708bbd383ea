//! The kernels in plain Rust, on byte weights. The first three take any layer.

use sharpbit_model::target::Core;
use sharpbit_runtime::image::Layer;

use super::descriptor::{
    ByCore, Cost, Descriptor, Form, Request, SPARSE_GROUP, Traversal, Weighted,
};
use super::packer::{Channel, Packer, iter_groups};
use crate::pack::requantization::RescaleKind;

const STACK: ByCore = [448, 400, 400, 360];

pub const CONV: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Conv, estimate_conv, pack_bytes::<8, true>)),
    stack: STACK,
    ..Descriptor::new([960, 880, 880, 1190])
};

pub const DEPTHWISE: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Depthwise, estimate_depthwise, pack_bytes::<4, true>)),
    stack: STACK,
    ..Descriptor::new([890, 740, 750, 930])
};

pub const DENSE: Descriptor = Descriptor {
    weighted: Some(Weighted::new(Form::Dense, estimate_dense, pack_bytes::<8, false>)),
    stack: STACK,
    ..Descriptor::new([710, 720, 710, 660])
};

pub const DOT: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 8,
        ..Weighted::new(Form::Dense, estimate_single_dots, pack_bytes::<1, false>)
    }),
    ..Descriptor::new([470, 440, 0, 460])
};

pub const SPARSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        traversal: Traversal::Sparse,
        ..Weighted::new(Form::Conv, estimate_sparse, pack_sparse::<true>)
    }),
    stack: STACK,
    ..Descriptor::new([1240, 0, 0, 1570])
};

pub const SPARSE_DENSE: Descriptor = Descriptor {
    weighted: Some(Weighted {
        run_unit: 4,
        traversal: Traversal::Sparse,
        ..Weighted::new(Form::Dense, estimate_sparse_dense, pack_sparse::<false>)
    }),
    stack: STACK,
    ..Descriptor::new([1010, 0, 0, 1100])
};

pub const SLIDING: Descriptor = Descriptor {
    weighted: Some(Weighted {
        traversal: Traversal::EachRow,
        ..Weighted::new(Form::Depthwise, estimate_sliding, pack_sliding)
    }),
    stack: STACK,
    ..Descriptor::new([0, 0, 0, 1570])
};

/// Returns about how many cycles the core takes for what is one instruction on RISC-V.
fn get_slowdown(core: Core) -> f64 {
    match core {
        Core::M0 => 2.8,
        Core::M4 => 1.3,
        Core::M55 | Core::Rv32 => 1.0,
    }
}

fn estimate_loop(request: &Request, per_mac: f64) -> Cost {
    request.estimate([per_mac, 25.0].map(|count| count * get_slowdown(request.core)), 1.0)
}

fn estimate_dot(request: &Request) -> Cost {
    let channels = request.stage.shape.channels;
    let padding = channels.next_multiple_of(8) as f64 / channels as f64;
    let cost = estimate_loop(request, padding * (0.7 + 3.0 * request.input_density));
    Cost { bytes: padding * cost.bytes, ..cost }
}

fn estimate_conv(request: &Request) -> Option<Cost> {
    (request.form == Form::Conv).then(|| estimate_dot(request))
}

fn estimate_depthwise(request: &Request) -> Option<Cost> {
    let is_general = request.requantization.get_kind() == RescaleKind::General;
    let is_needed = is_general || request.get_tuned_core() != Some(Core::M55);
    (request.form == Form::Depthwise && is_needed).then(|| estimate_loop(request, 5.5))
}

fn estimate_dense(request: &Request) -> Option<Cost> {
    match request.get_tuned_core() {
        _ if request.form != Form::Dense => None,
        Some(Core::M55) => None,
        // Another of the node's matrices may need it.
        Some(Core::M4) if request.can_pair_chunks() && !request.is_matrix => None,
        _ => Some(estimate_dot(request)),
    }
}

/// The other dense kernels compute channels in groups, which one or two do not fill.
fn estimate_single_dots(request: &Request) -> Option<Cost> {
    let per_mac = match request.core {
        Core::M0 => 7.0,
        Core::M4 => 2.7,
        Core::M55 => return None,
        Core::Rv32 => 4.8,
    };
    (request.form == Form::Dense && request.stage.shape.channels <= 2)
        .then(|| request.estimate([per_mac, 30.0], 1.0))
}

fn estimate_sparse(request: &Request) -> Option<Cost> {
    estimate_lists(request).filter(|_| request.is_convolution() && request.has_room_for_list())
}

fn estimate_sparse_dense(request: &Request) -> Option<Cost> {
    estimate_lists(request).filter(|_| request.form == Form::Dense && !request.is_one_pixel)
}

fn estimate_lists(request: &Request) -> Option<Cost> {
    // For a weight, a listed activation, its products, a segment and a group.
    let [per_k, per_listed, per_entry, per_segment, per_group] = match request.core {
        Core::M0 => [8.5, 4.0, 22.0, 62.0, 380.0],
        Core::Rv32 => [2.8, 6.0, 19.0, 15.0, 120.0],
        _ => return None,
    };
    let len = request.padded_fan_in as f64;
    let non_zero = len * request.input_density;
    let segment_len = (257.0 / request.mean_activation - 0.5).max(1.0);
    Some(request.estimate_sparse(
        per_k * len + per_listed * non_zero + 20.0 * per_k,
        non_zero * (per_entry + per_segment / segment_len) + per_group,
    ))
}

fn estimate_sliding(request: &Request) -> Option<Cost> {
    let stride = request.get_sliding_stride().filter(|_| request.core == Core::Rv32)? as f64;
    let count = 30.0 + 6.0 * stride + 45.0 / request.stage.shape.width as f64;
    Some(request.estimate([0.0, count], 12.0 / 9.0))
}

fn pack_sparse<const HAS_RESCALES: bool>(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    for group in iter_groups::<SPARSE_GROUP>(channels) {
        for k in 0..channels[0].weights.len() {
            out.put([0, 2, 1, 3, 4, 6, 5, 7].map(|lane| (group[lane].get_weight(k) + 128) as u8));
        }
        out.put_rescales(group.iter().filter(|_| HAS_RESCALES).map(|channel| channel.rescale));
    }
}

fn pack_sliding(out: &mut Packer, _: &mut Layer, channels: &[Channel]) {
    for channel in channels {
        let weights = &channel.weights;
        out.put((0..3).map(|col| [weights[col], weights[3 + col], weights[6 + col], 0]));
        out.put_rescales([channel.rescale]);
    }
}

fn pack_bytes<const GROUP_LEN: usize, const HAS_RESCALES: bool>(
    out: &mut Packer,
    _: &mut Layer,
    channels: &[Channel],
) {
    let len = channels[0].weights.len();
    for group in iter_groups::<GROUP_LEN>(channels) {
        out.put_rescales(group.iter().filter(|_| HAS_RESCALES).map(|channel| channel.rescale));
        out.put((0..len).map(|k| group.each_ref().map(|channel| channel.get_weight(k) as i8)));
    }
}
