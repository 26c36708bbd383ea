//! All that the planner knows of a kernel: when it applies, its cost, its packing, and its code and stack.
//!
//! The memory that it touches is stated in the runtime, whose loader checks it too.

use sharpbit_model::geometry::Stage;
use sharpbit_model::graph::{PAIRED_SUM_LIMIT, Weights, sums_fit};
use sharpbit_model::target::Core;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::MAX_SPARSE_WINDOW;

use super::packer::{Channel, Packer};
use crate::pack::requantization::{ChannelRescale, Requantization, RescaleKind};

/// The most inputs that a dense kernel takes at once. It bounds the scratch space.
pub const DENSE_CHUNK: usize = 512;

/// The channels that a sparse kernel computes at once.
pub const SPARSE_GROUP: usize = 8;

/// Bytes on m0, m4, m55 and rv32.
pub type ByCore = [usize; 4];

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// An upper bound on the code that it adds to a firmware. It is 0 where the planner does not use it.
    pub code: ByCore,
    /// The same for an inference's stack while it runs.
    pub stack: ByCore,
    pub banding: Banding,
    pub weighted: Option<Weighted>,
}

/// How a kernel's output is cut into bands of rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Banding {
    Any,
    /// Narrow rows come in multiples of the tile.
    Tiles,
    /// It computes 2 × 2 outputs at a time, from aligned pixels.
    RowPairs,
    /// One band has all rows.
    Whole,
    /// It is told the first row of each band.
    NumberedRows,
}

/// For a kernel that multiplies by weights.
#[derive(Clone, Copy)]
pub struct Weighted {
    pub form: Form,
    /// Returns `None` where the kernel does not apply.
    pub estimate: fn(&Request) -> Option<Cost>,
    pub pack: fn(&mut Packer, &mut Layer, &[Channel]),
    /// Each run of weights is padded to a multiple of this.
    pub run_unit: usize,
    /// It takes 128 off each activation.
    pub is_centred: bool,
    /// What it applies to its sums. A dense kernel leaves that to another.
    pub rescale_kind: RescaleKind,
    pub traversal: Traversal,
}

/// How often a kernel reads through its parameters, which is what waits for flash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    EachPixel,
    /// For each pixel it reads all rescales, and [`SPARSE_GROUP`] bytes of each group for an activation that is not 0.
    Sparse,
    /// Once for each tile of adjacent pixels in a row.
    EachTile,
    /// Once for each 2 × 2 pixels.
    EachSquare,
    EachRow,
}

impl Traversal {
    pub fn count_passes(self, [rows, cols]: [usize; 2], max_tile: usize) -> usize {
        match self {
            Self::EachPixel | Self::Sparse => rows * cols,
            Self::EachTile => rows * cols.div_ceil(max_tile),
            Self::EachSquare => rows.div_ceil(2) * cols.div_ceil(2),
            Self::EachRow => rows,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Conv,
    Depthwise,
    /// It adds to sums, a chunk of its input at a time.
    Dense,
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Counted from the kernel's loops, under the model that `sharpbit profile` uses. Instructions where it has none.
    pub cycles: f64,
    /// Of parameters, without their rescales.
    pub bytes: f64,
}

/// A layer that needs a kernel.
pub struct Request<'a> {
    pub core: Core,
    pub form: Form,
    pub stage: Stage,
    pub weights: &'a Weights,
    pub requantization: &'a Requantization,
    /// It has a weight of −128, which does not fit the packings that put two weights together.
    pub needs_portable: bool,
    /// It is a short dense layer, which a convolution can run as one pixel with no sums in RAM.
    pub is_one_pixel: bool,
    /// It is one of the matrices of a layer with a memory.
    pub is_matrix: bool,
    /// The share of inputs that are not 0.
    pub input_density: f64,
    /// A guess at their mean.
    pub mean_activation: f64,
    /// The weights of one output, with each run padded to whole words.
    pub padded_fan_in: usize,
    /// The rows and columns in which the kernel gets its output pixels.
    pub grid: [usize; 2],
    /// The most pixels that a kernel may gather at once.
    pub max_tile: usize,
    pub allows_winograd: bool,
}

impl Descriptor {
    pub const fn new(code: ByCore) -> Self {
        Self { code, stack: [384, 360, 360, 304], banding: Banding::Any, weighted: None }
    }

    /// Returns the descriptor of its twin for another kind of rescale.
    pub const fn for_kind(self, rescale_kind: RescaleKind, code: ByCore) -> Self {
        let weighted = self.weighted.expect("only a kernel with weights has twins");
        Self { code, weighted: Some(Weighted { rescale_kind, ..weighted }), ..self }
    }
}

impl Weighted {
    pub const fn new(
        form: Form,
        estimate: fn(&Request) -> Option<Cost>,
        pack: fn(&mut Packer, &mut Layer, &[Channel]),
    ) -> Self {
        Self {
            form,
            estimate,
            pack,
            run_unit: 1,
            is_centred: false,
            rescale_kind: RescaleKind::Native,
            traversal: Traversal::EachPixel,
        }
    }

    /// Returns the rescale for the sums that a dense kernel leaves.
    pub fn get_rescale(&self, channel: &Channel) -> ChannelRescale {
        if self.is_centred { channel.get_centred_rescale() } else { channel.rescale }
    }

    /// Returns the parameters of `layer`.
    pub fn pack_parameters(
        &self,
        layer: &mut Layer,
        channels: &[Channel],
        max_tile: usize,
    ) -> Vec<u8> {
        let channels = Vec::from_iter(
            channels.iter().map(|channel| channel.pad_runs(layer.run_len, self.run_unit)),
        );
        let mut packer = Packer { bytes: Vec::new(), max_tile };
        (self.pack)(&mut packer, layer, &channels);
        packer.bytes
    }
}

impl Request<'_> {
    /// Returns the core, unless the weights rule its own kernels out.
    pub fn get_tuned_core(&self) -> Option<Core> {
        (!self.needs_portable).then_some(self.core)
    }

    pub fn is_for(&self, core: Core, form: Form) -> bool {
        self.get_tuned_core() == Some(core) && self.form == form
    }

    pub fn is_convolution_for(&self, core: Core) -> bool {
        self.get_tuned_core() == Some(core) && self.is_convolution()
    }

    pub fn is_convolution(&self) -> bool {
        self.form == Form::Conv || self.is_one_pixel
    }

    pub fn estimate(
        &self,
        [cycles_per_mac, cycles_per_output]: [f64; 2],
        bytes_per_weight: f64,
    ) -> Cost {
        Cost {
            cycles: self.stage.macs() as f64 * cycles_per_mac
                + self.stage.shape.values() as f64 * cycles_per_output,
            bytes: self.stage.weights() as f64 * bytes_per_weight,
        }
    }

    /// Returns the cycles for a native rescale, or else those for an exact one.
    pub fn select_by_kind(&self, native: f64, exact: f64) -> f64 {
        if self.requantization.get_kind() == RescaleKind::Native { native } else { exact }
    }

    /// Returns the cost of a sparse kernel, from its cycles for a pixel's list and for each group of channels.
    pub fn estimate_sparse(&self, list_cycles: f64, group_cycles: f64) -> Cost {
        let shape = self.stage.shape;
        let group_count = shape.channels.div_ceil(SPARSE_GROUP);
        Cost {
            cycles: shape.pixels() as f64 * (list_cycles + group_count as f64 * group_cycles),
            bytes: (group_count * SPARSE_GROUP * self.padded_fan_in) as f64,
        }
    }

    /// Whether a sparse convolution may have its list, which is four times the size of a window.
    pub fn has_room_for_list(&self) -> bool {
        (self.max_tile > 1 || self.is_one_pixel) && self.padded_fan_in <= MAX_SPARSE_WINDOW as usize
    }

    /// Returns the horizontal stride, if a sliding kernel suits the layer.
    pub fn get_sliding_stride(&self) -> Option<usize> {
        let window = self.stage.window.filter(|_| self.stage.is_depthwise)?;
        (window.size == [3, 3] && window.stride[1] <= 2 && self.stage.shape.width > 1)
            .then_some(window.stride[1])
    }

    /// Whether its sums fit in 24 bits, with their biases if `is_biased`.
    pub fn has_short_sums(&self, is_biased: bool) -> bool {
        self.weights.iter_channels().zip(&self.requantization.rescales).all(
            |((values, _), rescale)| {
                sums_fit(values, if is_biased { rescale.get_bias() } else { 0 }, PAIRED_SUM_LIMIT)
            },
        )
    }

    /// The same for any chunk of a dense layer, wherever it starts.
    pub fn can_pair_chunks(&self) -> bool {
        self.weights.iter_channels().all(|(values, _)| {
            (0..values.len()).step_by(DENSE_CHUNK / 4).all(|start| {
                let end = values.len().min(start + DENSE_CHUNK * 5 / 4);
                sums_fit(&values[start..end], 0, PAIRED_SUM_LIMIT)
            })
        })
    }
}
