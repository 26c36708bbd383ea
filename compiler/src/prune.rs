//! Removing the channels of an imported model that cannot change its scores.
//!
//! Each channel's range of activations is propagated forwards. A channel is then kept only if some kept channel
//! depends on it: a constant one goes into the requantization of its readers. Every node keeps its index.

use sharpbit_model::Model;
use sharpbit_model::graph::operators::{Add, Conv, Dense, Depthwise, GlobalAverage};
use sharpbit_model::graph::{Node, Operator, Rounding, Weights, is_inside};
use sharpbit_runtime::reference::imported::Requant;

/// The least and the greatest activation of a channel.
type Interval = [u8; 2];

const ANY_ACTIVATION: Interval = [0, u8::MAX];

/// How an operator's output channels depend on its inputs' channels.
enum Dependence<'a> {
    /// Each is a weighted sum over all of them.
    Mixed(&'a Weights),
    /// Each depends on the channel of the same index.
    Separate,
    /// No channel of its inputs or its output can be removed.
    Fixed,
}

/// Returns a model with the same scores for every input, and no more channels. Its hash differs if any was removed.
pub fn prune_channels(model: &Model) -> Model {
    let mut intervals: Vec<Vec<Interval>> = Vec::new();
    for node in &model.nodes {
        intervals.push(compute_intervals(node, &model.nodes, &intervals));
    }
    let kept = find_kept_channels(&model.nodes, &intervals);
    let mut pruned = model.clone();
    for (index, node) in pruned.nodes.iter_mut().enumerate() {
        if let Some(source) = node.inputs.first().map(|input| input.node) {
            remove_weights(&mut node.operator, &kept[index], &kept[source], &intervals[source]);
        }
        let output = &mut node.outputs[0];
        let channel_count = kept[index].iter().filter(|&&is_kept| is_kept).count();
        let removed = kept[index].iter().zip(&intervals[index]).filter(|(is_kept, _)| !**is_kept);
        let zero_count = removed.filter(|(_, interval)| **interval == [0, 0]).count();
        let density = usize::from(output.density) * output.shape.channels
            / (output.shape.channels - zero_count);
        (output.shape.channels, output.density) = (channel_count, density.min(100) as u8);
    }
    pruned
}

/// Whether `requant` never falls over these sums. An importer's does not, but a file may hold any.
pub(crate) fn is_monotonic(requant: &Requant, sums: [i64; 2]) -> bool {
    let upper_offset = requant.line.offset[1].cast_signed();
    requant.line.multiplier >= 0
        && upper_offset.unsigned_abs() <= 1 << 30
        && sums.iter().all(|sum| (sum - i64::from(requant.pivot)).abs() < 1 << 30)
}

fn get_dependence(operator: &Operator) -> Dependence<'_> {
    let is_exact = |rounding: &Rounding| rounding.get_requants().is_some();
    match operator {
        Operator::Conv(Conv { weights, .. }) | Operator::Dense(Dense { weights })
            if is_exact(&weights.rounding) =>
        {
            Dependence::Mixed(weights)
        }
        Operator::Depthwise(Depthwise { weights: Weights { rounding, .. }, .. })
        | Operator::GlobalAverage(GlobalAverage { rounding })
            if is_exact(rounding) =>
        {
            Dependence::Separate
        }
        Operator::Add(Add::Exact { .. })
        | Operator::AveragePool(_)
        | Operator::GlobalMax(_)
        | Operator::Lookup(_)
        | Operator::MaxPool(_) => Dependence::Separate,
        _ => Dependence::Fixed,
    }
}

/// Returns the intervals of what `node` reads from its first input, whose padding holds the zero point.
fn get_read_intervals(node: &Node, nodes: &[Node], intervals: &[Vec<Interval>]) -> Vec<Interval> {
    let (input, shape) = (node.get_inputs(nodes)[0], node.get_output().shape);
    let reads_padding =
        node.operator.get_window().is_some_and(|window| !is_inside(window, [input.shape, shape]));
    let widen = |&[min, max]: &Interval| match reads_padding {
        true => [min.min(input.zero_point), max.max(input.zero_point)],
        false => [min, max],
    };
    intervals[node.inputs[0].node].iter().map(widen).collect()
}

/// `intervals` has those of the nodes before `node`.
fn compute_intervals(node: &Node, nodes: &[Node], intervals: &[Vec<Interval>]) -> Vec<Interval> {
    let unknown = vec![ANY_ACTIVATION; node.get_output().shape.channels];
    if node.inputs.is_empty() {
        return unknown;
    }
    let inputs = get_read_intervals(node, nodes, intervals);
    match &node.operator {
        Operator::Conv(Conv { weights, .. }) | Operator::Dense(Dense { weights }) => {
            bound_outputs(weights, |_| &inputs).unwrap_or(unknown)
        }
        Operator::Depthwise(Depthwise { weights, .. }) => {
            bound_outputs(weights, |channel| &inputs[channel..=channel]).unwrap_or(unknown)
        }
        Operator::GlobalAverage(GlobalAverage { rounding: Rounding::Exact(requants) }) => {
            let pixel_count = node.get_inputs(nodes)[0].shape.pixels() as i64;
            let sums = |interval: Interval| interval.map(|value| pixel_count * i64::from(value));
            inputs.into_iter().map(|interval| bound_output(&requants[0], sums(interval))).collect()
        }
        Operator::Lookup(lookup) => {
            let bound = |[min, max]: Interval| {
                let outputs = lookup.table[min.into()..=max.into()].iter();
                outputs.fold([u8::MAX, 0], |[min, max], &value| [min.min(value), max.max(value)])
            };
            inputs.into_iter().map(bound).collect()
        }
        Operator::AveragePool(_) | Operator::GlobalMax(_) | Operator::MaxPool(_) => inputs,
        _ => unknown,
    }
}

/// `get_inputs` gives the intervals that an output channel's weights meet in turn, repeating.
fn bound_outputs<'a>(
    weights: &Weights,
    get_inputs: impl Fn(usize) -> &'a [Interval],
) -> Option<Vec<Interval>> {
    let channels = weights.iter_channels().zip(weights.rounding.get_requants()?).enumerate();
    let bounds = channels.map(|(channel, ((values, _), requant))| {
        let terms = values.iter().zip(get_inputs(channel).iter().cycle());
        let sums = terms.fold([0, 0], |[min, max], (&weight, interval)| {
            let [first, last] = interval.map(|value| i64::from(weight) * i64::from(value));
            [min + first.min(last), max + first.max(last)]
        });
        bound_output(requant, sums)
    });
    Some(bounds.collect())
}

fn bound_output(requant: &Requant, sums: [i64; 2]) -> Interval {
    if is_monotonic(requant, sums) {
        sums.map(|sum| requant.apply(sum as i32))
    } else {
        ANY_ACTIVATION
    }
}

/// Returns whether each channel of each node is needed. Every node keeps at least one.
fn find_kept_channels(nodes: &[Node], intervals: &[Vec<Interval>]) -> Vec<Vec<bool>> {
    let mut kept = Vec::from_iter(intervals.iter().map(|channels| vec![false; channels.len()]));
    // A kept channel of an input keeps that of every separate reader too, so one pass may not be enough.
    loop {
        let previous = kept.clone();
        for (index, node) in nodes.iter().enumerate().rev() {
            let dependence = get_dependence(&node.operator);
            if matches!(dependence, Dependence::Fixed) {
                kept[index].fill(true);
            } else if !kept[index].contains(&true) {
                kept[index][0] = true;
            }
            for input in &node.inputs {
                let [source, output] =
                    kept.get_disjoint_mut([input.node, index]).expect("a node reads earlier ones");
                match dependence {
                    Dependence::Fixed => source.fill(true),
                    Dependence::Separate => {
                        for (source, output) in source.iter_mut().zip(output) {
                            *source |= *output;
                            *output = *source;
                        }
                    }
                    Dependence::Mixed(weights) => {
                        let read = get_read_intervals(node, nodes, intervals);
                        let channels = weights.iter_channels().zip(&*output);
                        for ((values, _), _) in channels.filter(|(_, is_kept)| **is_kept) {
                            for (k, _) in values.iter().enumerate().filter(|term| *term.1 != 0) {
                                let [min, max] = read[k % read.len()];
                                source[k % read.len()] |= min != max;
                            }
                        }
                    }
                }
            }
        }
        if kept == previous {
            return kept;
        }
    }
}

/// A removed input channel is constant, or else meets only zero weights.
fn remove_weights(
    operator: &mut Operator,
    kept_outputs: &[bool],
    kept_inputs: &[bool],
    input_intervals: &[Interval],
) {
    let (weights, is_mixed) = match operator {
        Operator::Conv(Conv { weights, .. }) | Operator::Dense(Dense { weights }) => {
            (weights, true)
        }
        Operator::Depthwise(Depthwise { weights, .. }) => (weights, false),
        _ => return,
    };
    let Some(requants) = weights.rounding.get_requants() else { return };
    let (mut kept_values, mut kept_requants) = (Vec::new(), Vec::new());
    let channels = weights.iter_channels().zip(requants).zip(kept_outputs);
    for (((values, _), requant), _) in channels.filter(|(_, is_kept)| **is_kept) {
        let mut pivot = requant.pivot;
        for (k, &weight) in values.iter().enumerate() {
            let input = k % kept_inputs.len();
            if !is_mixed || kept_inputs[input] {
                kept_values.push(weight);
            } else {
                pivot =
                    pivot.wrapping_sub(i32::from(weight) * i32::from(input_intervals[input][0]));
            }
        }
        kept_requants.push(Requant { pivot, ..*requant });
    }
    *weights = Weights { values: kept_values, rounding: Rounding::Exact(kept_requants) };
}
