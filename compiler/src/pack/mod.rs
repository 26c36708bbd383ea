//! Packing a model into a device image for one core, as fast as its budget allows.
//!
//! [`prune_channels`] → [`requantization`] fits rescales → [`choice`] lists kernels → [`trade`] picks among them →
//! [`lower`] cuts layers into bands → [`schedule`] orders them →
//! [`arena`] places their rows → [`emit`] writes the image.

mod arena;
mod buffer;
mod choice;
mod emit;
mod exact;
mod kernels;
mod lower;
mod reads;
mod requantization;
mod schedule;
mod steps;
mod task;
mod time;
mod trade;

use choice::{Choice, list_choices};
use kernels::DENSE_CHUNK;
pub use kernels::{Footprint, footprint};
use rayon::prelude::*;
pub use reads::{ReadTracer, Step};
use requantization::Requantization;
use sharpbit_model::target::{Budget, Chip, Core};
use sharpbit_model::{ErrorKind, Model, Result};
use sharpbit_runtime::image::{ModelHash, Summary};
use sharpbit_runtime::kernels::Kernel;
pub use time::get_time_margin;
use trade::{Trader, is_worthwhile};
use zerocopy::IntoBytes;

use crate::prune::prune_channels;

/// A model packed for one core.
#[derive(Clone, Debug)]
pub struct Image {
    words: Vec<u32>,
    pub summary: Summary,
    /// Bounds for the runtime with this image's kernels.
    pub runtime: Footprint,
    /// The arena and one frame of samples, for a model of recordings.
    pub stream_bytes: Option<usize>,
    /// Each node of the model, and then the decoder.
    pub nodes: Vec<NodePlan>,
    /// In order, with a front end as the first.
    pub steps: Vec<Step>,
    /// The estimate for its layers with weights.
    cycles: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodePlan {
    pub kernel: Option<Kernel>,
    /// The most that its live rows and its scratch space take.
    pub ram_bytes: usize,
    pub flash_bytes: usize,
}

impl Image {
    /// Aligned as the runtime needs them.
    pub fn bytes(&self) -> &[u8] {
        self.words.as_bytes()
    }

    /// The input, the arena and any state.
    pub fn buffer_bytes(&self) -> usize {
        self.summary.buffer_bytes() as usize
    }

    /// At most this much RAM, the stack included.
    pub fn ram_bytes(&self) -> usize {
        self.buffer_bytes() + self.runtime.stack
    }

    /// At most this much flash, the runtime's code included.
    pub fn flash_bytes(&self) -> usize {
        self.bytes().len() + self.runtime.code
    }
}

/// Settings that trade speed for RAM.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Narrow rows are taken together up to this size, since each band has a fixed cost.
    pub band_bytes: usize,
    /// The most pixels that a DSP convolution gathers at once, from 1 to 3.
    pub tile: usize,
    /// Winograd works on two rows at a time.
    pub winograd: bool,
}

impl Style {
    const TALL: Self = Self { band_bytes: 1536, tile: 3, winograd: true };

    /// The default, then some that usually need less RAM, then some whose few steps need less flash.
    pub const ALL: [Self; 10] = [
        Self { band_bytes: 384, tile: 3, winograd: true },
        Self { band_bytes: 96, tile: 3, winograd: true },
        Self { band_bytes: 96, tile: 2, winograd: true },
        Self { band_bytes: 384, tile: 3, winograd: false },
        Self { band_bytes: 96, tile: 3, winograd: false },
        Self { band_bytes: 96, tile: 2, winograd: false },
        Self { band_bytes: 0, tile: 1, winograd: true },
        Self { band_bytes: 0, tile: 1, winograd: false },
        Self::TALL,
        Self { band_bytes: 6144, tile: 3, winograd: true },
    ];

    /// Returns how many rows of `row_bytes` make a band.
    fn count_band_rows(self, row_bytes: usize) -> usize {
        (self.band_bytes / row_bytes).max(1)
    }

    fn dense_chunk(self) -> usize {
        [DENSE_CHUNK / 16, DENSE_CHUNK / 4, DENSE_CHUNK][self.tile - 1]
    }
}

/// The most that one of an image's sizes may be.
#[derive(Clone, Copy)]
struct Limit {
    resource: &'static str,
    most: usize,
    size: fn(&Image) -> usize,
}

impl Limit {
    fn flash(most: Option<usize>) -> Self {
        Self { resource: "flash", most: most.unwrap_or(usize::MAX), size: Image::flash_bytes }
    }

    fn ram(most: Option<usize>) -> Self {
        Self { resource: "RAM", most: most.unwrap_or(usize::MAX), size: Image::ram_bytes }
    }

    /// By how much `image` is over the worst of `limits`. It is negative if there is room to spare.
    fn excess(limits: &[Self], image: &Image) -> f64 {
        let excesses = limits.iter().map(|limit| (limit.size)(image) as f64 - limit.most as f64);
        excesses.fold(f64::MIN, f64::max)
    }
}

/// A model and its target, with all that does not depend on the style worked out.
struct Prepared {
    /// After pruning.
    model: Model,
    hash: ModelHash,
    core: Core,
    chip: Option<Chip>,
    /// By node.
    requantizations: Vec<Requantization>,
}

impl Prepared {
    fn new(model: &Model, hash: ModelHash, core: Core, chip: Option<Chip>) -> Self {
        let model = prune_channels(model);
        let nodes = &model.nodes;
        let requantizations = nodes.iter().map(|node| Requantization::new(node, nodes)).collect();
        Self { model, hash, core, chip, requantizations }
    }

    fn pack(&self, style: Style, flash: &[Limit]) -> Result<Image> {
        let &Self { ref model, hash, core, chip, ref requantizations } = self;
        let choices = Vec::from_iter(model.nodes.iter().zip(requantizations).map(
            |(node, requantization)| {
                list_choices(&model.nodes, node, requantization, core, chip, style)
            },
        ));
        let build = |selected: &[Option<Choice>]| {
            let kernels =
                Vec::from_iter(selected.iter().map(|choice| Some(choice.as_ref()?.kernel)));
            let cycles = selected.iter().flatten().map(|choice| choice.cost.cycles).sum();
            let tasks = lower::lower(model, hash, requantizations, &kernels, style);
            emit::emit(model, hash, core, style, tasks, cycles)
        };
        Trader { choices: &choices, core }.build_within(build, |image| Limit::excess(flash, image))
    }

    /// Returns an image with taller bands in place of `default`, if it waits so much less for flash that it is worth its RAM.
    fn heighten_bands(&self, default: Image, limits: &[Limit]) -> Image {
        // Only a cache that holds a layer's weights makes the height of a band matter.
        let has_large_cache =
            self.chip.is_some_and(|chip| chip.data_cache.count_bytes() > Style::TALL.band_bytes);
        let is_better = |image: &Image| {
            let growth = image.ram_bytes() as f64 / default.ram_bytes() as f64;
            is_worthwhile(default.cycles / image.cycles, growth)
                && Limit::excess(limits, image) <= 0.0
        };
        let taller = has_large_cache.then(|| self.pack(Style::TALL, &[]).ok()).flatten();
        taller.filter(is_better).unwrap_or(default)
    }
}

/// The fastest image of `model` that keeps to its own budget and to `budget`, and spends no flash on a small gain.
pub fn pack(model: &Model, core: Core, budget: Budget) -> Result<Image> {
    let Budget { flash, ram, .. } = model.budget.within(budget);
    pack_within(model, core, budget.get_chip(core), &[Limit::flash(flash)], &[Limit::ram(ram)])
}

/// The same for firmware that is already built, and has so much room for an image, and for its input and arena.
/// It does not name its chip, so the plan is for the core's usual one.
pub fn pack_into(
    model: &Model,
    core: Core,
    image_bytes: usize,
    buffer_bytes: usize,
) -> Result<Image> {
    let flash = Limit {
        resource: "flash for its image",
        most: image_bytes,
        size: |image| image.bytes().len(),
    };
    let ram = Limit {
        resource: "RAM for its input and arena",
        most: buffer_bytes,
        size: Image::buffer_bytes,
    };
    pack_within(
        model,
        core,
        core.get_modelled_chip(),
        &[Limit::flash(model.budget.flash), flash],
        &[Limit::ram(model.budget.ram), ram],
    )
}

fn pack_within(
    model: &Model,
    core: Core,
    chip: Option<Chip>,
    flash: &[Limit],
    ram: &[Limit],
) -> Result<Image> {
    let (prepared, limits) =
        (Prepared::new(model, model.hash(), core, chip), [flash, ram].concat());
    let default = prepared.pack(Style::ALL[0], &[])?;
    if Limit::excess(&limits, &default) <= 0.0 {
        return Ok(prepared.heighten_bands(default, &limits));
    }
    // Very thin bands can take more steps than an image holds, and the default does not.
    let pack_styles = |flash: &[Limit]| -> Vec<Image> {
        Style::ALL.into_par_iter().filter_map(|style| prepared.pack(style, flash).ok()).collect()
    };
    let mut images = pack_styles(flash);
    let is_any_within =
        |limits: &[Limit]| images.iter().any(|image| Limit::excess(limits, image) <= 0.0);
    if is_any_within(flash) && !is_any_within(&limits) {
        // The kernels with the least flash may also have less scratch.
        images.extend(pack_styles(&[Limit::flash(Some(0))]));
    }
    for Limit { resource, most, size } in limits {
        let need = images.iter().map(size).min().unwrap_or(0);
        if need > most {
            return Err(ErrorKind::DoesNotFit { resource, core, need, limit: most }.into());
        }
        images.retain(|image| size(image) <= most);
    }
    // A later style has to gain a little more than the estimates' noise.
    let faster =
        |best: Image, image: Image| if image.cycles < 0.98 * best.cycles { image } else { best };
    Ok(images.into_iter().reduce(faster).expect("one is within the limits"))
}

/// An image for the runtime on this computer, which a chip's limits do not bind.
pub fn pack_for_host(model: &Model) -> Result<Image> {
    pack_in_style(model, model.hash(), Core::Rv32, Style::ALL[0], usize::MAX)
}

/// The fastest image that is found within `flash`, or else the smallest.
pub fn pack_in_style(
    model: &Model,
    hash: ModelHash,
    core: Core,
    style: Style,
    flash: usize,
) -> Result<Image> {
    Prepared::new(model, hash, core, core.get_modelled_chip())
        .pack(style, &[Limit::flash(Some(flash))])
}
