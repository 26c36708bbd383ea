//! The kernels that device images run on, a folder for each family of cores.
//!
//! A [`Kernel`] fixes how a layer's parameters are packed. Its `needs` function states every byte
//! that it touches, an image is checked against that when it loads, and the kernel itself then
//! works on raw pointers with no checks. The host sizes scratch space with the same function.

#[cfg(dsp)]
mod dsp;
pub mod headers;
#[cfg(helium)]
mod helium;
mod job;
#[cfg(m0)]
mod m0;
mod needs;
mod portable;
mod program;
#[cfg(rv32)]
mod rv32;
mod set;
mod table;

#[cfg(dsp)]
pub(crate) use dsp::fft;
use job::Job;
pub use needs::{Aux, MAX_SPARSE_WINDOW, MAX_TAPS, MAX_WINOGRAD_CHANNELS, Needs, SLACK};
pub(crate) use program::Program;
pub use set::KernelSet;
pub use table::{Entry, Kernels};

use crate::Model;
use crate::image::{Layer, Op};
use crate::reference::Rescale;
use crate::reference::imported::{ExactRescale, Requant};

type NeedsFn = fn(&Layer, &Op, &[u32]) -> Needs;
type RunFn = unsafe fn(&Job);
pub(crate) type FrontFn = fn(&Model, Option<(&[u8], &mut [u32])>) -> Option<()>;

/// What a kernel writes.
#[derive(Clone, Copy)]
enum Role {
    /// Padding, fresh sums, or values that it moves.
    Memory,
    /// Activations, from the caller's input.
    Input,
    Activations,
    Sums,
    /// Scores or labels.
    Answer,
    /// Nothing: it is no step, and brings in code that runs before them.
    Front,
}

macro_rules! kernels {
    ($($(#[doc = $doc:literal])* $name:ident: $role:ident, $needs:ident $(<$rescale:ty>)?, $(if $cfg:ident)? => $run:path;)*) => {
        /// An operation in one packing. Its number is its place in this list, so a change to the order needs a new
        /// [version](crate::image::FORMAT) of the image.
        ///
        /// Parameters are stored for a group of channels at a time, and `k` counts along a window.
        /// A kernel whose name ends in `Exact` has an `ExactRescale` where its twin has a `Rescale`, and one
        /// whose name ends in `General` has a `Requant`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kernel {
            $($(#[doc = $doc])* $name,)*
        }

        impl Kernel {
            /// Every kernel, by number.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            const fn get_role(self) -> Role {
                match self {
                    $(Self::$name => Role::$role,)*
                }
            }

            /// Whether the kernel of this number has [`Role::Input`]. It compiles to comparisons with constants.
            #[inline(always)]
            const fn reads_input(number: u8) -> bool {
                $((matches!(Role::$role, Role::Input) && number == Self::$name as u8))||*
            }

            const fn needs_fn(self) -> NeedsFn {
                match self {
                    $(Self::$name => needs::$needs $(::<$rescale>)?,)*
                }
            }

            /// Each is a constant of its own, so that the linker can drop it.
            #[allow(unreachable_patterns)] // Helium cores lack only the Cortex-M0 kernels, and so on.
            const fn entry(self) -> Option<&'static Entry> {
                match self {
                    $($(#[cfg($cfg)])? Self::$name => Some(&const { Entry::new(Self::$name, $run) }),)*
                    _ => None,
                }
            }
        }
    };
}

kernels! {
    /// Moves words within the arena.
    Move: Memory, move_words, => portable::memory::move_words;
    /// Writes the zero point: a row of padding, or fresh sums.
    Fill: Memory, fill, => portable::memory::fill;
    /// Copies byte readings.
    InputU8: Input, input_u8, => portable::input::copy::<0>;
    /// Scales readings. Parameters: a `Scaling` for each channel.
    InputI16: Input, input_i16, => portable::input::scale::<i16>;
    /// As [`Self::InputI16`].
    InputI32: Input, input_32, => portable::input::scale::<i32>;
    /// As [`Self::InputI16`].
    InputF32: Input, input_32, => portable::input::scale::<f32>;
    /// For 8 channels: their `Rescale`s, then their 8 weights for each `k`.
    Conv: Activations, conv<Rescale>, => portable::weighted::conv::<Rescale>;
    /// As [`Self::Conv`] for 4 channels, with a tap for a `k`.
    Depthwise: Activations, depthwise<Rescale>, => portable::weighted::depthwise::<Rescale>;
    /// Adds one run's products to sums. Packed as [`Self::Conv`] without the `Rescale`s.
    Dense: Sums, dense, => portable::weighted::dense;
    /// The largest activation in each window.
    MaxPool: Activations, max_pool, => portable::pool::max;
    /// Raises one output pixel to the largest activations of a band.
    GlobalMax: Activations, global_max, => portable::pool::global_max;
    /// Adds a band's activations to a sum for each channel.
    GlobalSum: Sums, global_sum, => portable::pool::global_sum;
    /// Parameters: an `Addition`.
    Add: Activations, add, => portable::pointwise::add;
    /// Parameters: `Products`.
    Products: Activations, products, => portable::pointwise::products;
    /// Turns sums into activations. Parameters: a `Rescale` for each channel.
    Activations: Activations, activations, => portable::pointwise::activations;
    /// Turns sums into scores. Parameters: a `Rescale` for each channel.
    Scores: Answer, scores, => portable::pointwise::scores;
    /// Decodes `run_len` scores by their signs.
    DecodeSigns: Answer, decode_signs, => portable::decoders::signs;
    /// Decodes `run_len` scores to `channels` labels. Parameters: the codewords.
    DecodeTable: Answer, decode_table, => portable::decoders::table;
    /// Decodes `run_len` scores to `channels` labels. Parameters: a `Pair` for each score.
    DecodePairs: Answer, decode_pairs, => portable::decoders::pairs;
    /// A `TileHeader`, then as in `dsp/conv.s`.
    DspConv: Activations, dsp_conv<Rescale>, if dsp => dsp::conv::<Rescale>;
    /// See `dsp/winograd_multiply.s`.
    DspWinograd: Activations, dsp_winograd<Rescale>, if dsp => dsp::winograd::<Rescale>;
    /// See `dsp/sparse.s`.
    DspSparse: Activations, sparse<Rescale>, if dsp => dsp::sparse::<Rescale>;
    /// See `dsp/depthwise.s`.
    DspDepthwise: Activations, dsp_depthwise<Rescale>, if dsp => dsp::depthwise::<Rescale>;
    /// See `dsp/sliding.s`.
    DspSliding: Activations, dsp_sliding, if dsp => dsp::sliding::<Rescale>;
    /// See `dsp/dense.s`.
    DspDense: Sums, dsp_dense, if dsp => dsp::dense;
    /// All weights as in `m0/dot.s`, then a `Rescale` for each channel.
    M0Conv: Activations, m0_conv<Rescale>, if m0 => m0::conv::<Rescale>;
    /// See `m0/dot.s`.
    M0Dense: Sums, m0_dense, if m0 => m0::dense;
    /// All weights as in `m0/depthwise.s`, then a `Rescale` for each channel.
    M0Depthwise: Activations, m0_depthwise<Rescale>, if m0 => m0::depthwise::<Rescale>;
    /// See `helium/conv.s`.
    HeliumConv: Activations, helium_conv<Rescale>, if helium => helium::conv::<Rescale>;
    /// See `helium/conv.s`.
    HeliumDense: Sums, helium_dense, if helium => helium::dense;
    /// See `helium/depthwise.s`.
    HeliumDepthwise: Activations, helium_depthwise<Rescale>, if helium => helium::depthwise::<Rescale>;
    /// Decodes `run_len` scores to `channels` labels. Parameters: a `Branch` for each label but one.
    DecodeTree: Answer, decode_tree, => portable::decoders::tree;
    /// The same. Parameters: a `ListHeader`, then a list of `runs` words.
    DecodeList: Answer, decode_with<headers::ListHeader>, => portable::decoders::list;
    /// The same for a repetition code. Parameters: a `VotesHeader`.
    DecodeVotes: Answer, decode_with<headers::VotesHeader>, => portable::decoders::votes;
    /// The same. Parameters: a syndrome table of `runs` words.
    DecodeSyndrome: Answer, decode_list, => portable::decoders::syndrome;
    /// The same for any code. Parameters: its flips, in `runs` words.
    DecodeWalk: Answer, decode_walk, => portable::decoders::walk;
    /// The same, taking the highest scores. Parameters: a `CountHeader`.
    DecodeTop: Answer, decode_with<headers::CountHeader>, => portable::decoders::top;
    /// The same for n-choose-k. Parameters: a `CountHeader`, then a table of `runs` words.
    DecodeCount: Answer, decode_count, => portable::decoders::count;
    /// Brings in the [front end](crate::signal), which runs before the steps. It is no step itself.
    Signal: Front, never, => portable::memory::fill;
    /// Takes signed bytes.
    InputI8: Input, input_u8, => portable::input::copy::<0x80>;
    /// Takes floats. Parameters: a `StepEstimate`, and their 255 steps.
    InputSteps: Input, input_steps, => portable::input::stepped;
    /// Turns sums into activations. Parameters: a `RequantizeHeader`, then an `ExactRescale` for each channel or for all.
    RequantizeExact: Activations, requantize<ExactRescale>, => portable::imported::requantize::<ExactRescale>;
    /// As [`Self::RequantizeExact`].
    RequantizeGeneral: Activations, requantize<Requant>, => portable::imported::requantize::<Requant>;
    /// Parameters: two tables of terms, then an `ExactRescale`.
    AddExact: Activations, add_terms<ExactRescale>, => portable::imported::add_exact;
    /// As [`Self::AddExact`].
    AddGeneral: Activations, add_terms<Requant>, => portable::imported::add_general::<false>;
    /// Parameters: an activation for each of the 256.
    Lookup: Activations, lookup, => portable::imported::lookup;
    /// Parameters: each channel's place among the `run_len` of the input. Any other gives the zero point.
    Select: Activations, select, => portable::imported::select;
    /// Copies a whole tensor in order. Parameters: the number of its channels.
    Reshape: Activations, reshape, => portable::imported::reshape;
    /// Parameters: what padding holds, the window's real columns for each column, then its real rows for each row.
    /// `aux` is the first row.
    AveragePool: Activations, average_pool, => portable::imported::average_pool;
    /// Parameters: 256 powers.
    Softmax: Activations, softmax, => portable::imported::softmax;
    /// Turns activations into scores. Parameters: an `OutputsHeader`.
    Outputs: Answer, outputs, => portable::imported::outputs;
    /// Decodes `run_len` outputs. Parameters: the gain and the limits, in `runs` words.
    DecodeOutputs: Answer, decode_list, => portable::decoders::outputs;
    /// Convolution that skips activations of 0. See `portable/sparse.rs`.
    Sparse: Activations, sparse<Rescale>, => portable::sparse::conv::<Rescale>;
    /// As [`Self::Dense`], packed as [`Self::Sparse`] without the `Rescale`s.
    SparseDense: Sums, sparse_dense, => portable::sparse::dense;
    /// Depthwise convolution of 3 × 3. See `portable/sliding.rs`.
    Sliding: Activations, sliding<Rescale>, => portable::sliding::depthwise::<Rescale>;
    /// As [`Self::Conv`].
    ConvExact: Activations, conv<ExactRescale>, => portable::weighted::conv::<ExactRescale>;
    /// As [`Self::Conv`].
    ConvGeneral: Activations, conv<Requant>, => portable::weighted::conv::<Requant>;
    /// As [`Self::Depthwise`].
    DepthwiseExact: Activations, depthwise<ExactRescale>, => portable::weighted::depthwise::<ExactRescale>;
    /// As [`Self::Depthwise`].
    DepthwiseGeneral: Activations, depthwise<Requant>, => portable::weighted::depthwise::<Requant>;
    /// As [`Self::Sparse`].
    SparseExact: Activations, sparse<ExactRescale>, => portable::sparse::conv::<ExactRescale>;
    /// As [`Self::Sliding`].
    SlidingExact: Activations, sliding<ExactRescale>, => portable::sliding::depthwise::<ExactRescale>;
    /// As [`Self::DspConv`].
    DspConvExact: Activations, dsp_conv<ExactRescale>, if dsp => dsp::conv::<ExactRescale>;
    /// As [`Self::DspWinograd`].
    DspWinogradExact: Activations, dsp_winograd<ExactRescale>, if dsp => dsp::winograd::<ExactRescale>;
    /// As [`Self::DspSparse`].
    DspSparseExact: Activations, sparse<ExactRescale>, if dsp => dsp::sparse::<ExactRescale>;
    /// As [`Self::DspDepthwise`].
    DspDepthwiseExact: Activations, dsp_depthwise<ExactRescale>, if dsp => dsp::depthwise::<ExactRescale>;
    /// As [`Self::DspSliding`].
    DspSlidingExact: Activations, dsp_sliding, if dsp => dsp::sliding::<ExactRescale>;
    /// As [`Self::M0Conv`].
    M0ConvExact: Activations, m0_conv<ExactRescale>, if m0 => m0::conv::<ExactRescale>;
    /// As [`Self::M0Depthwise`].
    M0DepthwiseExact: Activations, m0_depthwise<ExactRescale>, if m0 => m0::depthwise::<ExactRescale>;
    /// As [`Self::HeliumConv`].
    HeliumConvExact: Activations, helium_conv<ExactRescale>, if helium => helium::conv::<ExactRescale>;
    /// As [`Self::HeliumDepthwise`].
    HeliumDepthwiseExact: Activations, helium_depthwise<ExactRescale>, if helium => helium::depthwise::<ExactRescale>;
    /// Brings in the [check of the readings' ranges](crate::ranges). Like [`Self::Signal`], it is no step.
    Ranges: Front, never, => portable::memory::fill;
    /// As [`Self::AddGeneral`], with each sum squared.
    SquareTerms: Activations, add_terms<Requant>, => portable::imported::add_general::<true>;
    /// As [`Self::Add`]. Parameters: both zero points, then an `ExactRescale`.
    MultiplyExact: Activations, multiply<ExactRescale>, => portable::imported::multiply::<ExactRescale>;
    /// As [`Self::MultiplyExact`].
    MultiplyGeneral: Activations, multiply<Requant>, => portable::imported::multiply::<Requant>;
    /// Parameters: a `ChannelScale` for each channel.
    ScaleChannels: Activations, scale_channels, => portable::imported::scale_channels;
    /// One row of a bilinear resize, where `aux` is the weight of the lower row. Parameters: for each column, the
    /// offset of its left pixel and the weight of its right one.
    Resize: Activations, resize, => portable::imported::resize;
    /// As [`Self::Dense`] for one channel at a time. Parameters: each channel's weights, in multiples of 8.
    Dot: Sums, dot, => portable::weighted::dot_each_channel;
    /// Copies `channels` bytes for each pixel.
    Copy: Memory, copy, => portable::memory::copy_pixels;
    /// As [`Self::Copy`], from the state.
    Load: Memory, load, => portable::state::load;
    /// As [`Self::Copy`], to the state.
    Store: Memory, store, => portable::state::store;
    /// Unless the state starts with a tag, writes the tag and `run_len` words. Parameters: the tag, then a count
    /// and a word for each of `runs`.
    InitializeState: Memory, initialize_state, => portable::state::initialize;
    /// One step. `aux` has the sums, the cells and the last output. Parameters: an `LstmCell`, a `LogisticTable`, and
    /// a bias for each sum.
    Lstm: Activations, lstm, => portable::state::lstm;
    /// One step from sums, with `runs` filters of `run_len` weights to a channel. Parameters: an `SvdfFilter`, a
    /// bias for each channel, one for each filter, and the weights.
    Svdf: Activations, svdf, => portable::state::svdf;
}

impl Kernel {
    /// The memory that `op` touches. `params` starts at the layer's parameters.
    pub fn needs(self, layer: &Layer, op: &Op, params: &[u32]) -> Needs {
        self.needs_fn()(layer, op, params)
    }

    /// Whether its outputs are its node's activations, and not padding, sums or an answer.
    pub(crate) fn writes_activations(self) -> bool {
        matches!(self.get_role(), Role::Input | Role::Activations)
    }
}
