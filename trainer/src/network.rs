//! A configuration's layers, expanded into a float graph.

use std::num::NonZeroUsize;

use sharpbit_model::geometry::Finish;
use sharpbit_model::graph::operators::{
    Add, Conv, Dense, Depthwise, GlobalAverage, GlobalMax, Input, MaxPool, Products, Scores,
};
use sharpbit_model::graph::{Node, Operator, Rounding, Weights};
use sharpbit_model::network::Graph;
use sharpbit_model::{Context, Result, bail, error, limits};
use sharpbit_runtime::reference::layers::{Shape, Window};
use zerocopy::FromZeros;

use crate::config::{Config, Ensemble, Extent, Head, Layer, Members};

const PLAIN: Finish = Finish { batch_norm: false, relu: false, function: None, bounds: None };
const RELU: Finish = Finish { relu: true, ..PLAIN };
const NORM: Finish = Finish { batch_norm: true, ..PLAIN };
const NORM_RELU: Finish = Finish { relu: true, ..NORM };

/// Expands `config` for inputs of this shape, and a code of `outputs` outputs.
pub fn build_graph(config: &Config, input: Shape, outputs: usize) -> Result<Graph> {
    let backbone = build_backbone(config, input)?;
    let (mut graph, shares) = (Graph::default(), config.shares(outputs));
    for (member, share) in shares.iter().enumerate() {
        let prefix = if shares.len() > 1 { format!("members.{member}.") } else { String::new() };
        let (first, whose) =
            if config.transfer.is_some() { (0, "") } else { (graph.stages.len(), &prefix[..]) };
        if first == graph.stages.len() {
            for (node, stage) in backbone.nodes.iter().zip(&backbone.stages) {
                let inputs = Vec::from_iter(node.inputs.iter().map(|outlet| first + outlet.node));
                graph.push(node.operator.clone(), &inputs, stage.shape, stage.finish);
            }
            graph.names.extend(backbone.names.iter().map(|name| format!("{whose}{name}")));
        }
        let features = matches!(config.head, Head::Quadratic { .. }).then_some("features");
        graph.names.extend(
            features.into_iter().chain(["logits"]).map(|part| format!("{prefix}head.{part}")),
        );
        let added = add_head(&mut graph, first + backbone.last().0, config.head, share.len())
            .and_then(|()| limits::check(&graph.stages));
        added.with_context(|| "the head")?;
    }
    Ok(graph)
}

/// One member alone.
pub fn build_member(config: &Config, input: Shape, outputs: usize) -> Result<Graph> {
    let ensemble = Ensemble { members: Some(Members::Count(NonZeroUsize::MIN)), ..config.ensemble };
    build_graph(&Config { ensemble, ..config.clone() }, input, outputs)
}

/// The network's layers, with no head.
pub fn build_backbone(config: &Config, input: Shape) -> Result<Graph> {
    let mut graph = Graph::default();
    graph.push(Input, &[], input, PLAIN);
    limits::check(&graph.stages).with_context(|| "the input")?;
    for (index, &layer) in config.network(input).layers.iter().enumerate() {
        let added = add_layer(&mut graph, layer).and_then(|()| limits::check(&graph.stages));
        added.with_context(|| format!("layer {} of the network", index + 1))?;
        let parts = if let Layer::Residual { .. } = layer {
            &[".first", ".second", ".shortcut"][..]
        } else {
            &[""]
        };
        let unnamed =
            graph.stages.iter().filter(|stage| stage.fan_in > 0).count() - graph.names.len();
        graph.names.extend(parts[..unnamed].iter().map(|part| format!("layers.{index}{part}")));
    }
    Ok(graph)
}

fn add_layer(graph: &mut Graph, layer: Layer) -> Result<()> {
    let (last, input) = graph.last();
    let is_flat = |node: &Node| {
        matches!(
            node.operator,
            Operator::Dense(_) | Operator::GlobalMax(_) | Operator::GlobalAverage(_)
        )
    };
    let flat = graph.stages[0].shape.pixels() == 1 || graph.nodes.iter().any(is_flat);
    if flat && !matches!(layer, Layer::Dense { .. }) {
        bail!(
            Options,
            "it needs an image or a series, and its input is flat. Only `dense` fits here"
        );
    }
    let series = graph.stages[0].shape.width == 1;
    let extent = |extent: Option<Extent>, default: usize| match extent {
        Some(Extent::Each([_, cols])) if series && cols.get() > 1 => {
            bail!(Options, "the input is a series, so a kernel or stride is one number, along time")
        }
        Some(Extent::Each(each)) => Ok(each.map(usize::from)),
        Some(Extent::Same(side)) => Ok([side.get(), if series { 1 } else { side.get() }]),
        None => Ok([default, if series { 1 } else { default }]),
    };
    let conv = |graph: &mut Graph, source: usize, channels: usize, size, stride, finish| {
        let (window, shape) = same(graph.stages[source].shape, channels, size, stride);
        graph.push(Conv { window, weights: Weights::default() }, &[source], shape, finish)
    };
    match layer {
        Layer::Conv { channels, kernel, stride } => conv(
            graph,
            last,
            channels.get(),
            extent(Some(kernel), 1)?,
            extent(stride, 1)?,
            NORM_RELU,
        ),
        Layer::Depthwise { kernel, stride } => {
            let (window, shape) =
                same(input, input.channels, extent(Some(kernel), 1)?, extent(stride, 1)?);
            graph.push(Depthwise { window, weights: Weights::default() }, &[last], shape, NORM_RELU)
        }
        Layer::Residual { channels, stride } => {
            let (channels, size, stride) = (channels.get(), extent(None, 3)?, extent(stride, 1)?);
            let first = conv(graph, last, channels, size, stride, NORM_RELU);
            let second = conv(graph, first, channels, size, [1, 1], NORM);
            let shape = graph.stages[second].shape;
            let shortcut = if shape == input {
                last
            } else {
                conv(graph, last, channels, [1, 1], stride, NORM)
            };
            graph.push(Add::Native(FromZeros::new_zeroed()), &[second, shortcut], shape, RELU)
        }
        Layer::Dense { units } => graph.push(
            Dense { weights: Weights::default() },
            &[last],
            Shape::flat(units.get()),
            RELU,
        ),
        Layer::MaxPool { kernel, stride } => {
            let (size, stride) = (extent(kernel.or(stride), 2)?, extent(stride.or(kernel), 2)?);
            let side =
                |len: usize, axis: usize| Some(len.checked_sub(size[axis])? / stride[axis] + 1);
            let (height, width) =
                side(input.height, 0).zip(side(input.width, 1)).ok_or_else(|| {
                    error!(
                        Options,
                        "its window is larger than its {} × {} input. Remove it",
                        input.height,
                        input.width
                    )
                })?;
            let window = Window { size, stride, before: [0, 0] };
            graph.push(MaxPool { window }, &[last], Shape { height, width, ..input }, PLAIN)
        }
        Layer::GlobalMax {} => graph.push(GlobalMax, &[last], Shape::flat(input.channels), PLAIN),
        Layer::GlobalAverage {} => graph.push(
            GlobalAverage { rounding: Rounding::default() },
            &[last],
            Shape::flat(input.channels),
            PLAIN,
        ),
    };
    Ok(())
}

fn add_head(graph: &mut Graph, mut last: usize, head: Head, outputs: usize) -> Result<()> {
    let input = graph.stages[last].shape;
    if let Head::Quadratic { features } = head {
        if !(2..=128).contains(&features) {
            bail!(Options, "`features` is {features}, and must be from 2 to 128");
        }
        // A 1×1 convolution and an average commute, and this order is far cheaper.
        if input.pixels() > 1 {
            last = graph.push(
                GlobalAverage { rounding: Rounding::default() },
                &[last],
                Shape::flat(input.channels),
                PLAIN,
            );
        }
        last =
            graph.push(Dense { weights: Weights::default() }, &[last], Shape::flat(features), NORM);
        last = graph.push(
            Products(FromZeros::new_zeroed()),
            &[last],
            Shape::flat(features * (features - 1) / 2),
            PLAIN,
        );
    }
    graph.push(Scores { weights: Weights::default() }, &[last], Shape::flat(outputs), PLAIN);
    Ok(())
}

/// Pads so that each side of the output is ⌈input / stride⌉. An odd pixel of padding goes at the end.
fn same(input: Shape, channels: usize, size: [usize; 2], stride: [usize; 2]) -> (Window, Shape) {
    let sides = [input.height, input.width];
    let out = [0, 1].map(|axis| sides[axis].div_ceil(stride[axis]));
    let reach = |axis: usize| ((out[axis] - 1) * stride[axis]).saturating_add(size[axis]);
    let before = [0, 1].map(|axis| reach(axis).saturating_sub(sides[axis]) / 2);
    (Window { size, stride, before }, Shape { height: out[0], width: out[1], channels })
}
