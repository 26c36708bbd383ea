//! What one inference costs on an emulated core, layer by layer.

use std::ops::Range;
use std::slice::Chunks;

use serde::Serialize;
use sharpbit_compiler::pack::{Image, ReadTracer};
use sharpbit_compiler::prune::prune_channels;
use sharpbit_model::graph::{State, create_state};
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::{Chip, Core};
use sharpbit_model::{Model, Result};
use sharpbit_runtime::kernels::KernelSet;

use crate::board::Machine;
use crate::emulator::flash::Flash;
use crate::emulator::meter::{Cost, Meter, PREAMBLE_SEGMENTS, Run, WaitModel};

/// A count over the inputs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean: u64,
    pub worst: u64,
}

impl Spread {
    pub fn of(counts: impl ExactSizeIterator<Item = u64>) -> Self {
        let len = counts.len() as u64;
        let (total, worst) =
            counts.fold((0, 0), |(total, worst), count| (total + count, count.max(worst)));
        Self { mean: total.div_ceil(len), worst }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct LayerProfile {
    pub name: &'static str,
    pub kernel: Option<String>,
    pub instructions: Spread,
    pub cycles: Option<Spread>,
    pub cycles_with_waits: Option<Spread>,
    pub latency_ms: Option<f64>,
    pub ram_bytes: usize,
    pub flash_bytes: usize,
}

/// Counts are means over the inputs, unless they say otherwise. Cycles are modelled.
#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    pub core: String,
    pub machine: &'static str,
    /// The chip whose flash and clock are modelled.
    pub chip: Option<&'static str>,
    pub megahertz: Option<u32>,
    pub inputs: usize,
    pub instructions: u64,
    pub worst_instructions: u64,
    pub cycles_with_waits: Option<u64>,
    pub latency_ms: Option<f64>,
    /// The planner's estimate of `cycles_with_waits`, or of `instructions` on a core with no cycle model.
    pub estimated_cycles: Option<usize>,
    /// Without input scaling and decoding.
    pub network_instructions: u64,
    pub network_cycles: Option<u64>,
    pub ram_bytes: usize,
    pub stack_bytes: usize,
    pub flash_bytes: usize,
    pub code_bytes: usize,
    pub mismatches: usize,
    pub layers: Vec<LayerProfile>,
}

/// The name of each node of an image, the last being the decoder.
pub fn layer_names(model: &Model) -> impl Iterator<Item = &'static str> {
    model.nodes.iter().map(|node| node.operator.get_name()).chain(["decoder"])
}

/// The waits of the meter's inferences, with the image in flash straight after the code.
struct ImageWaits<'a> {
    flash: Flash,
    /// After pruning.
    model: &'a Model,
    image: &'a Image,
    image_address: usize,
    inputs: Chunks<'a, u8>,
    /// For the inference in progress.
    state: State,
    tracer: Option<ReadTracer<'a>>,
    finished_segments: usize,
}

impl WaitModel for ImageWaits<'_> {
    fn fetch_code(&mut self, addresses: Range<usize>, is_target: bool) -> u64 {
        self.flash.fetch_code(addresses, is_target)
    }

    fn finish_segment(&mut self) -> u64 {
        let index = self.finished_segments % (PREAMBLE_SEGMENTS + self.image.steps.len());
        self.finished_segments += 1;
        if index == 0 {
            self.tracer =
                self.inputs.next().map(|raw| ReadTracer::new(self.model, raw, &mut self.state));
        }
        let mut waits = 0;
        if let (Some(tracer), Some(step)) = (&mut self.tracer, index.checked_sub(PREAMBLE_SEGMENTS))
        {
            tracer.trace_step(&self.image.steps[step], |Range { start, end }| {
                waits += self.flash.read_data(self.image_address + start..self.image_address + end);
            });
        }
        waits
    }
}

/// Runs `image` on the inputs in `raw`, in firmware that links only its kernels.
pub fn measure(model: &Model, core: Core, image: &Image, raw: &[u8]) -> Result<Profile> {
    measure_on_chip(model, core, core.get_modelled_chip(), image, raw)
}

/// The same with the flash and the clock of `chip`.
pub fn measure_on_chip(
    model: &Model,
    core: Core,
    chip: Option<Chip>,
    image: &Image,
    raw: &[u8],
) -> Result<Profile> {
    let machine = Machine::roomy(core);
    let meter = Meter::build(machine.clone(), KernelSet::from_image(image.bytes()))?;
    let pruned = prune_channels(model);
    let mut waits = chip.map(|chip| ImageWaits {
        flash: Flash::new(chip),
        model: &pruned,
        image,
        image_address: meter.code_end.next_multiple_of(chip.data_cache.line_bytes),
        inputs: raw.chunks(model.input.layout.bytes()),
        state: create_state(&pruned.nodes),
        tracer: None,
        finished_segments: 0,
    });
    let runs = meter.trace((image, raw), waits.as_mut().map(|waits| waits as _))?;

    let (host, inputs) = (Evaluator::new(model), raw.chunks(model.input.layout.bytes()));
    let state = &mut host.create_state();
    let mismatches = runs
        .iter()
        .zip(inputs)
        .filter(|(run, raw)| !host.agrees_on_step(raw, state, run.answer()))
        .count();

    let spread = |counts: &dyn Fn(usize) -> bool, of: fn(&Cost) -> u64| {
        Spread::of(runs.iter().map(|run: &Run| {
            run.costs.iter().enumerate().filter(|cost| counts(cost.0)).map(|cost| of(cost.1)).sum()
        }))
    };
    let instructions = |counts: &dyn Fn(usize) -> bool| spread(counts, |cost| cost.instructions);
    let cycles = |counts: &dyn Fn(usize) -> bool| {
        Some(spread(counts, |cost| cost.cycles)).filter(|cycles| cycles.worst > 0)
    };
    let cycles_with_waits = |counts: &dyn Fn(usize) -> bool| {
        chip.map(|_| spread(counts, |cost| cost.cycles + cost.waits))
    };
    let to_milliseconds =
        |cycles: Option<Spread>| Some(cycles?.mean as f64 / (1e3 * f64::from(chip?.megahertz)));
    // Bytes need no scaling. Copying them into padded rows is the network's own cost.
    let scaled = model.input.layout.reading.size() > 1;
    let in_network =
        |node: usize| model.nodes.get(node).is_some_and(|node| !(scaled && node.is_input()));

    let layers = layer_names(model).zip(&image.nodes).enumerate().map(|(index, (name, plan))| {
        let cycles_with_waits = cycles_with_waits(&|node| node == index);
        LayerProfile {
            name,
            kernel: plan.kernel.map(|kernel| format!("{kernel:?}")),
            instructions: instructions(&|node| node == index),
            cycles: cycles(&|node| node == index),
            cycles_with_waits,
            latency_ms: to_milliseconds(cycles_with_waits),
            ram_bytes: plan.ram_bytes,
            flash_bytes: plan.flash_bytes,
        }
    });
    let (all, stack_bytes) =
        (instructions(&|_| true), runs.iter().map(|run| run.stack_bytes).max().unwrap_or(0));
    let total_cycles = cycles_with_waits(&|_| true);
    Ok(Profile {
        core: core.to_string(),
        machine: machine.name,
        chip: chip.map(|chip| chip.name),
        megahertz: chip.map(|chip| chip.megahertz),
        inputs: runs.len(),
        instructions: all.mean,
        worst_instructions: all.worst,
        cycles_with_waits: total_cycles.map(|cycles| cycles.mean),
        latency_ms: to_milliseconds(total_cycles),
        estimated_cycles: image.estimate_cycles(&pruned, core),
        network_instructions: instructions(&in_network).mean,
        network_cycles: cycles(&in_network).map(|cycles| cycles.mean),
        ram_bytes: image.buffer_bytes() + stack_bytes,
        stack_bytes,
        flash_bytes: image.bytes().len() + meter.code_bytes,
        code_bytes: meter.code_bytes,
        mismatches,
        layers: layers.collect(),
    })
}
