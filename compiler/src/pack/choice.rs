//! The kernels that could run each layer, with estimates to choose by.

use sharpbit_model::geometry::{POINT, Stage};
use sharpbit_model::graph::{Node, Operator, Weights};
use sharpbit_model::target::{Chip, Core};
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::layers::{Shape, Window};

use super::Style;
use super::kernels::{Cost, Form, Request, SPARSE_GROUP, Traversal, get_descriptor};
use super::requantization::Requantization;

/// A typical activation after a ReLU, of those that are not 0.
const MEAN_RECTIFIED: f64 = 40.0;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub kernel: Kernel,
    /// Its cycles include the waits for flash.
    pub cost: Cost,
}

/// Returns the choices for a node with weights, fastest first. Other nodes have none.
pub fn list_choices(
    nodes: &[Node],
    node: &Node,
    requantization: &Requantization,
    core: Core,
    chip: Option<Chip>,
    style: Style,
) -> Vec<Choice> {
    let list_for = |weights: &Weights, requantization: &Requantization, stage: Stage| {
        list_weighted_choices(nodes, node, (weights, requantization, stage), core, chip, style)
    };
    let mut choices = match node.operator.get_weights() {
        Some(_) if !requantization.channel_scales.is_empty() => Vec::new(),
        Some(weights) => list_for(weights, requantization, node.get_stage(nodes)),
        None => {
            let by_matrix = node.operator.get_matrices().iter().map(|matrix| {
                let (weights, row_count) = (matrix.to_weights(), matrix.biases.len());
                let stage = Stage::new(
                    Shape::flat(matrix.values.len() / row_count),
                    Shape::flat(row_count),
                    None,
                );
                let mut choices = list_for(
                    &weights,
                    &Requantization::from_biases(&weights),
                    stage.with_weights(false),
                );
                choices
                    .iter_mut()
                    .for_each(|choice| choice.cost.cycles *= node.get_output().shape.height as f64);
                choices
            });
            by_matrix.reduce(add_costs).unwrap_or_default()
        }
    };
    choices.sort_by(|a, b| a.cost.cycles.total_cmp(&b.cost.cycles));
    choices
}

/// Returns the kernels that are in both lists, with the sums of their costs.
fn add_costs(first: Vec<Choice>, second: Vec<Choice>) -> Vec<Choice> {
    let add = |Choice { kernel, cost }| {
        let other = second.iter().find(|other| other.kernel == kernel)?.cost;
        Some(Choice {
            kernel,
            cost: Cost { cycles: cost.cycles + other.cycles, bytes: cost.bytes + other.bytes },
        })
    };
    first.into_iter().filter_map(add).collect()
}

fn list_weighted_choices(
    nodes: &[Node],
    node: &Node,
    (weights, requantization, stage): (&Weights, &Requantization, Stage),
    core: Core,
    chip: Option<Chip>,
    style: Style,
) -> Vec<Choice> {
    let (form, window) = match stage.window {
        Some(window) if stage.is_depthwise => (Form::Depthwise, window),
        Some(window) => (Form::Conv, window),
        None => (Form::Dense, Window { size: [1, stage.input.pixels()], ..POINT }),
    };
    let (input, shape) = (node.get_inputs(nodes)[0], stage.shape);
    let is_raw = nodes[node.inputs[0].node].is_input();
    let pixel_bytes = stage.input.channels.next_multiple_of(if is_raw { 1 } else { 4 });
    let matrices = node.operator.get_matrices();
    let request = Request {
        core,
        form,
        stage,
        weights,
        requantization,
        // One kernel runs all of a node's matrices.
        needs_portable: weights.values.contains(&i8::MIN)
            || matrices.iter().any(|matrix| matrix.values.contains(&i8::MIN)),
        is_one_pixel: matches!(node.operator, Operator::Dense(_))
            && stage.input.pixels() == 1
            && stage.fan_in <= style.dense_chunk(),
        is_matrix: !matrices.is_empty(),
        input_density: if matrices.is_empty() { f64::from(input.density) / 100.0 } else { 1.0 },
        mean_activation: if is_raw { 128.0 } else { MEAN_RECTIFIED.max(input.zero_point.into()) },
        padded_fan_in: window.size[0] * (window.size[1] * pixel_bytes).next_multiple_of(4),
        // A series is one long row.
        grid: if shape.width == 1 { [1, shape.height] } else { [shape.height, shape.width] },
        max_tile: style.tile,
        allows_winograd: style.winograd,
    };
    let row_bytes =
        (shape.width * shape.channels).max(window.stride[0] * input.shape.width * pixel_bytes);
    let band_count = shape.height.div_ceil(style.count_band_rows(row_bytes));
    Vec::from_iter(Kernel::ALL.iter().filter_map(|&kernel| {
        let weighted = get_descriptor(kernel).weighted.filter(|weighted| {
            weighted.form == Form::Dense || weighted.rescale_kind == requantization.get_kind()
        })?;
        let mut cost = (weighted.estimate)(&request)?;
        if let Some(chip) = chip {
            cost.cycles +=
                estimate_waits(&request, chip, weighted.traversal, cost.bytes, band_count);
        }
        Some(Choice { kernel, cost })
    }))
}

/// Returns the cycles that a kernel waits for its parameters. Other layers evict them between its bands.
fn estimate_waits(
    request: &Request,
    chip: Chip,
    traversal: Traversal,
    weight_bytes: f64,
    band_count: usize,
) -> f64 {
    let (cache, rescales) = (chip.data_cache, &request.requantization.rescales);
    let rescale_bytes = (rescales.len() * rescales[0].as_bytes().len()) as f64;
    let read_share = match traversal {
        Traversal::Sparse => {
            1.0 - (1.0 - request.input_density).powi((cache.line_bytes / SPARSE_GROUP) as i32)
        }
        _ => 1.0,
    };
    let (bytes, pass_bytes) =
        (weight_bytes + rescale_bytes, weight_bytes * read_share + rescale_bytes);
    let streamed = traversal.count_passes(request.grid, request.max_tile) as f64 * pass_bytes;
    // Up to half the cache stays in it, beside code. From one and a half times its size, nothing does.
    let miss_rate = (bytes / cache.count_bytes() as f64 - 0.5).clamp(0.0, 1.0);
    let missed = (streamed * miss_rate).max(streamed.min(band_count as f64 * bytes));
    missed / cache.line_bytes as f64 * chip.miss_cycles as f64
}
