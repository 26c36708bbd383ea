//! A [`Descriptor`] for each of the runtime's kernels.
//!
//! Sizes are a little above what the example firmware's profile gives, so that planning needs no compiler. The
//! emulator tests build the kernels for each core, and fail with the sizes if a bound is too low.

mod descriptor;
mod dsp;
mod helium;
mod m0;
mod packer;
mod portable;

pub use descriptor::{
    Banding, Cost, DENSE_CHUNK, Descriptor, Form, Request, SPARSE_GROUP, Traversal, Weighted,
};
pub use packer::{Channel, list_channels};
use sharpbit_model::target::Core;
use sharpbit_runtime::kernels::Kernel;

use super::requantization::RescaleKind::{Exact, General};

/// The loader and the executor, with the fill that every image has.
const BASE_CODE: descriptor::ByCore = [5830, 5690, 5690, 6330];

/// What the runtime takes, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub code: usize,
    pub stack: usize,
}

pub fn footprint(core: Core, kernels: impl IntoIterator<Item = Kernel>) -> Footprint {
    let (core, descriptors) = (core as usize, kernels.into_iter().map(get_descriptor));
    descriptors.fold(Footprint { code: BASE_CODE[core], stack: 0 }, |sum, descriptor| Footprint {
        code: sum.code + descriptor.code[core],
        stack: sum.stack.max(descriptor.stack[core]),
    })
}

pub fn get_descriptor(kernel: Kernel) -> Descriptor {
    let new = Descriptor::new;
    match kernel {
        Kernel::Move => new([200, 230, 230, 250]),
        Kernel::Fill => new([0, 0, 0, 0]),
        Kernel::InputU8 => new([420, 460, 460, 410]),
        Kernel::InputI16 => new([610, 580, 590, 660]),
        Kernel::InputI32 => new([630, 570, 580, 680]),
        Kernel::InputF32 => new([870, 700, 710, 900]),
        Kernel::Conv => portable::CONV,
        Kernel::Depthwise => portable::DEPTHWISE,
        Kernel::Dense => portable::DENSE,
        Kernel::MaxPool => new([710, 610, 580, 670]),
        Kernel::GlobalMax => new([420, 370, 370, 380]),
        Kernel::GlobalSum => new([450, 480, 360, 450]),
        Kernel::Add => new([520, 540, 490, 560]),
        Kernel::Products => new([440, 350, 360, 360]),
        Kernel::Activations => new([400, 400, 360, 360]),
        Kernel::Scores => new([360, 330, 330, 330]),
        Kernel::DecodeSigns => new([460, 430, 430, 450]),
        Kernel::DecodeTable => new([1330, 860, 860, 960]),
        Kernel::DecodePairs => {
            Descriptor { stack: [1024, 968, 968, 976], ..new([2120, 1760, 1760, 2210]) }
        }
        Kernel::DspConv => dsp::CONV,
        Kernel::DspWinograd => dsp::WINOGRAD,
        Kernel::DspSparse => dsp::SPARSE,
        Kernel::DspDepthwise => dsp::DEPTHWISE,
        Kernel::DspDense => dsp::DENSE,
        Kernel::DspSliding => dsp::SLIDING,
        Kernel::M0Conv => m0::CONV,
        Kernel::M0Dense => m0::DENSE,
        Kernel::M0Depthwise => m0::DEPTHWISE,
        Kernel::HeliumConv => helium::CONV,
        Kernel::HeliumDense => helium::DENSE,
        Kernel::HeliumDepthwise => helium::DEPTHWISE,
        Kernel::DecodeVotes => new([680, 680, 680, 620]),
        Kernel::DecodeSyndrome => new([610, 630, 630, 660]),
        Kernel::DecodeWalk => new([780, 770, 770, 620]),
        Kernel::DecodeTop => new([730, 740, 750, 690]),
        Kernel::DecodeCount => {
            Descriptor { stack: [464, 424, 424, 400], ..new([2060, 1970, 2000, 1870]) }
        }
        Kernel::Signal => {
            Descriptor { stack: [848, 656, 656, 736], ..new([7310, 5320, 5360, 7260]) }
        }
        Kernel::Ranges => new([1220, 1120, 1120, 1050]),
        Kernel::InputI8 => new([440, 480, 480, 470]),
        Kernel::InputSteps => new([550, 580, 580, 650]),
        Kernel::RequantizeExact => new([530, 500, 500, 470]),
        Kernel::RequantizeGeneral => new([690, 580, 580, 700]),
        Kernel::AddExact => new([640, 600, 500, 560]),
        Kernel::AddGeneral => new([760, 660, 660, 790]),
        Kernel::SquareTerms => new([750, 660, 660, 790]),
        Kernel::MultiplyExact => new([610, 560, 560, 540]),
        Kernel::MultiplyGeneral => new([750, 670, 670, 750]),
        Kernel::Resize => new([550, 580, 580, 590]),
        Kernel::ScaleChannels => new([500, 450, 450, 440]),
        Kernel::Dot => portable::DOT,
        Kernel::Copy => new([420, 470, 470, 460]),
        Kernel::Load => new([460, 530, 530, 520]),
        Kernel::Store => new([500, 560, 560, 570]),
        Kernel::InitializeState => new([330, 380, 380, 340]),
        Kernel::Lstm => new([1730, 1520, 1520, 1650]),
        Kernel::Svdf => new([850, 770, 770, 820]),
        Kernel::Lookup => new([330, 340, 340, 280]),
        Kernel::Select => new([380, 390, 390, 340]),
        Kernel::Reshape => Descriptor { banding: Banding::Whole, ..new([610, 540, 540, 540]) },
        Kernel::AveragePool => {
            Descriptor { banding: Banding::NumberedRows, ..new([1140, 650, 650, 690]) }
        }
        Kernel::Softmax => new([950, 710, 710, 970]),
        Kernel::Outputs => new([340, 340, 340, 300]),
        Kernel::DecodeOutputs => new([930, 920, 920, 880]),
        Kernel::Sparse => portable::SPARSE,
        Kernel::SparseDense => portable::SPARSE_DENSE,
        Kernel::Sliding => portable::SLIDING,
        Kernel::ConvExact => portable::CONV.for_kind(Exact, [1000, 940, 920, 1280]),
        Kernel::ConvGeneral => portable::CONV.for_kind(General, [1100, 1030, 1020, 1100]),
        Kernel::DepthwiseExact => portable::DEPTHWISE.for_kind(Exact, [890, 800, 800, 1000]),
        Kernel::DepthwiseGeneral => portable::DEPTHWISE.for_kind(General, [1040, 900, 900, 1000]),
        Kernel::SparseExact => portable::SPARSE.for_kind(Exact, [1240, 0, 0, 1620]),
        Kernel::SlidingExact => portable::SLIDING.for_kind(Exact, [0, 0, 0, 1620]),
        Kernel::DspConvExact => dsp::CONV.for_kind(Exact, [0, 2640, 0, 0]),
        Kernel::DspWinogradExact => dsp::WINOGRAD.for_kind(Exact, [0, 3710, 0, 0]),
        Kernel::DspSparseExact => dsp::SPARSE.for_kind(Exact, [0, 1390, 0, 0]),
        Kernel::DspDepthwiseExact => dsp::DEPTHWISE.for_kind(Exact, [0, 790, 0, 0]),
        Kernel::DspSlidingExact => dsp::SLIDING.for_kind(Exact, [0, 1840, 0, 0]),
        Kernel::M0ConvExact => m0::CONV.for_kind(Exact, [1450, 0, 0, 0]),
        Kernel::M0DepthwiseExact => m0::DEPTHWISE.for_kind(Exact, [890, 0, 0, 0]),
        Kernel::HeliumConvExact => helium::CONV.for_kind(Exact, [0, 0, 1560, 0]),
        Kernel::HeliumDepthwiseExact => helium::DEPTHWISE.for_kind(Exact, [0, 0, 1070, 0]),
        Kernel::DecodeTree => new([1130, 1160, 1160, 960]),
        Kernel::DecodeList => new([860, 870, 880, 860]),
    }
}
