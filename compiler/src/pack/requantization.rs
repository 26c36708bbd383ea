//! The form in which each node's sums become activations on a device.
//!
//! An imported node's [`Requant`]s become [`ExactRescale`]s, which every kernel can apply. Where one
//! channel has no such form, as with a scale of 1 or more, the node keeps its `Requant`s and a portable kernel.

use sharpbit_model::geometry::POINT;
use sharpbit_model::graph::operators::{Add, Depthwise, GlobalAverage, Multiply};
use sharpbit_model::graph::{Node, Operator, Rounding, Weights, get_sum_range};
use sharpbit_runtime::reference::Rescale;
use sharpbit_runtime::reference::imported::{
    ChannelScale, ExactRescale, Multiplication, Requant, multiply_centered,
};
use zerocopy::IntoBytes;

use super::exact::fit_exact_rescale;

/// A byte that is shifted left by this is still a sum that a rescale takes.
const MAX_GAIN_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RescaleKind {
    Native,
    Exact,
    General,
}

/// One channel's.
#[derive(Clone, Copy, Debug)]
pub enum ChannelRescale {
    Native(Rescale),
    Exact(ExactRescale),
    General(Requant),
}

/// One node's. It has no rescales if the node has no sums.
#[derive(Clone, Debug, Default)]
pub struct Requantization {
    /// All of one kind: one for each channel, or one for all.
    pub rescales: Vec<ChannelRescale>,
    /// As a `Layer` has it.
    pub clamp: [u8; 2],
    /// A depthwise layer of one tap may have these in place of rescales. It then needs no other kernel.
    pub channel_scales: Vec<ChannelScale>,
}

impl ChannelRescale {
    pub fn get_kind(self) -> RescaleKind {
        match self {
            Self::Native(_) => RescaleKind::Native,
            Self::Exact(_) => RescaleKind::Exact,
            Self::General(_) => RescaleKind::General,
        }
    }

    /// Returns one of the same kind that gives the zero point or 0 for every sum.
    pub fn to_blank(self) -> Self {
        match self {
            Self::Native(_) => Self::Native(Rescale::default()),
            Self::Exact(_) => Self::Exact(ExactRescale::default()),
            Self::General(_) => Self::General(Requant::default()),
        }
    }

    pub fn get_bias(self) -> i32 {
        match self {
            Self::Native(Rescale { bias, .. }) | Self::Exact(ExactRescale { bias, .. }) => bias,
            Self::General(requant) => requant.pivot.wrapping_neg(),
        }
    }

    /// Returns the one for sums that fall short by `shortfall`.
    pub fn add_bias(self, shortfall: i32) -> Self {
        let bias = self.get_bias().wrapping_add(shortfall);
        match self {
            Self::Native(rescale) => Self::Native(Rescale { bias, ..rescale }),
            Self::Exact(rescale) => Self::Exact(ExactRescale { bias, ..rescale }),
            Self::General(requant) => {
                Self::General(Requant { pivot: bias.wrapping_neg(), ..requant })
            }
        }
    }

    /// Returns the runtime's structure.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Native(rescale) => rescale.as_bytes(),
            Self::Exact(rescale) => rescale.as_bytes(),
            Self::General(requant) => requant.as_bytes(),
        }
    }

    /// Returns the words after the bias, for a kernel in assembly. It scales a `Rescale`'s multiplier by `2^native_shift`.
    pub fn get_factors(self, native_shift: u32) -> Vec<i32> {
        match self {
            Self::Native(rescale) => vec![rescale.multiplier << native_shift],
            Self::Exact(rescale) => vec![rescale.multiplier, rescale.offset, rescale.shift as i32],
            Self::General(_) => unreachable!("only portable kernels take a Requant"),
        }
    }
}

impl Requantization {
    /// For the [`Matrix`](sharpbit_model::graph::Matrix) that `weights` were made of.
    pub fn from_biases(weights: &Weights) -> Self {
        let rescales = weights.iter_channels().map(|(_, rescale)| ChannelRescale::Native(rescale));
        Self { rescales: rescales.collect(), ..Self::default() }
    }

    pub fn new(node: &Node, nodes: &[Node]) -> Self {
        let zero_point = node.get_output().zero_point;
        let (rounding, sums) = match &node.operator {
            Operator::Add(Add::Exact { terms, requant }) => {
                let bound = |select: fn(i32, i32) -> i32| {
                    let tables =
                        terms.chunks(256).filter_map(|table| table.iter().copied().reduce(select));
                    tables.map(i64::from).sum()
                };
                return Self::from_requants(
                    &[*requant],
                    &[[bound(i32::min), bound(i32::max)]],
                    zero_point,
                );
            }
            Operator::Multiply(Multiply(Multiplication { zero_points, requant })) => {
                let corners = [(0, 0), (0, 255), (255, 0), (255, 255)]
                    .map(|(a, b)| multiply_centered(*zero_points, a, b).into());
                let sums = [i64::min, i64::max].map(|select| corners.into_iter().fold(0, select));
                return Self::from_requants(&[*requant], &[sums], zero_point);
            }
            Operator::GlobalAverage(GlobalAverage { rounding }) => {
                (rounding, vec![[0, 255 * node.get_inputs(nodes)[0].shape.pixels() as i64]])
            }
            Operator::Depthwise(Depthwise { window: POINT, weights })
                if let Some(scales) = Self::scale_channels(weights) =>
            {
                return scales;
            }
            operator => {
                let Some(weights) = operator.get_weights() else { return Self::default() };
                let sums = weights.iter_channels().map(|(values, _)| get_sum_range(values, 0));
                (&weights.rounding, sums.collect())
            }
        };
        match rounding {
            Rounding::Native(rescales) => Self {
                rescales: rescales.iter().copied().map(ChannelRescale::Native).collect(),
                ..Self::default()
            },
            Rounding::Exact(requants) => Self::from_requants(requants, &sums, zero_point),
        }
    }

    fn scale_channels(weights: &Weights) -> Option<Self> {
        let requants = weights.rounding.get_requants()?;
        let bounds = requants[0].bounds;
        let fit_channel = |(&weight, requant): (&i8, &Requant)| {
            (0..=MAX_GAIN_BITS).filter(|_| requant.bounds == bounds).find_map(|gain_bits| {
                let rescale = fit_exact_rescale(requant, get_sum_range(&[weight], 0), gain_bits)?;
                Some(ChannelScale { weight: i32::from(weight) << gain_bits, rescale })
            })
        };
        let channel_scales =
            weights.values.iter().zip(requants).map(fit_channel).collect::<Option<_>>()?;
        Some(Self { rescales: Vec::new(), clamp: [bounds[0], u8::MAX - bounds[1]], channel_scales })
    }

    /// `sums` has each channel's least and greatest.
    pub fn from_requants(requants: &[Requant], sums: &[[i64; 2]], zero_point: u8) -> Self {
        let bounds = requants[0].bounds;
        let exact = requants.iter().zip(sums).map(|(requant, &sums)| {
            (requant.bounds == bounds).then_some(())?;
            let rescale = fit_exact_rescale(requant, sums, 0)?;
            // With a zero point of 0, a kernel may write 0 for this sum and all below it.
            let last_negative = -1 - i64::from(rescale.bias);
            let allows_shortcut = last_negative < sums[0]
                || requant.apply(last_negative.min(sums[1]) as i32) == bounds[0];
            (zero_point != 0 || allows_shortcut).then_some(ChannelRescale::Exact(rescale))
        });
        match exact.collect() {
            Some(rescales) => {
                Self { rescales, clamp: [bounds[0], u8::MAX - bounds[1]], ..Self::default() }
            }
            None => Self {
                rescales: requants.iter().copied().map(ChannelRescale::General).collect(),
                ..Self::default()
            },
        }
    }

    pub fn get_kind(&self) -> RescaleKind {
        self.rescales[0].get_kind()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.rescales.iter().flat_map(ChannelRescale::as_bytes).copied().collect()
    }
}
