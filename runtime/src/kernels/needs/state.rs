//! The memory that copies and the kernels with a state touch.

use super::{Aux, NEVER, Needs, aligned, n, size};
use crate::image::{Layer, Op};
use crate::reference::recurrent::{GATE_COUNT, LogisticTable, LstmCell, SvdfFilter};

pub fn copy(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    Needs { src_mask: 0, dst_mask: 0, ..aligned(n(layer.channels), n(layer.channels), n(0)) }
}

pub fn load(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    Needs { aux: Aux::StateSource, ..copy(layer, op, params) }
}

/// Clamping and margins would apply to the arena.
pub fn store(layer: &Layer, op: &Op, params: &[u32]) -> Needs {
    if layer.clamp != [0, 0] || layer.margins != [0, 0] || op.dst != 0 {
        return NEVER;
    }
    Needs { aux: Aux::StateTarget, ..copy(layer, op, params) }
}

pub fn initialize_state(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let aux = Aux::State((n(layer.run_len) + n(1)) * n(4));
    Needs { aux, ..aligned(n(0), n(0), n(layer.runs) * n(8) + n(4)) }
}

pub fn lstm(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (units, sums) = (n(layer.channels), n(layer.channels) * size::<[[i32; GATE_COUNT]; 2]>());
    let params = size::<LstmCell>() + size::<LogisticTable>() + sums;
    Needs { aux: Aux::Scratch(sums + units * n(3)), ..aligned(n(0), units, params) }
}

pub fn svdf(layer: &Layer, _: &Op, _: &[u32]) -> Needs {
    let (channels, filters) = (n(layer.channels), n(layer.channels) * n(layer.runs));
    let memory = filters * n(layer.run_len) * n(2);
    let params = size::<SvdfFilter>() + (channels + filters) * n(4) + memory;
    Needs { aux: Aux::State(memory), ..aligned(filters * n(4), channels, params) }
}
