//! Writing a schedule out as a device image.

use std::collections::HashMap;

use sharpbit_model::serialization::{append_words, serialize};
use sharpbit_model::target::Core;
use sharpbit_model::{Model, Result, error};
use sharpbit_runtime::envelope;
use sharpbit_runtime::image::{FORMAT, Header, Layer, ModelHash, Op, Summary, answer_bytes};
use sharpbit_runtime::kernels::{Kernel, KernelSet, SLACK};
use zerocopy::IntoBytes;

use super::arena::Arena;
use super::kernels::footprint;
use super::reads::{Pattern, Step};
use super::schedule::schedule;
use super::task::{BufferRef, Tasks, UnresolvedOp};
use super::{Image, NodePlan, Style};

pub fn emit(
    model: &Model,
    hash: ModelHash,
    core: Core,
    style: Style,
    mut tasks: Tasks,
    cycles: f64,
) -> Result<Image> {
    // Only Helium reads whole vectors past a window.
    let slack = if core == Core::M55 { SLACK } else { SLACK / 2 } as usize;
    let answer =
        answer_bytes(model.coding.outputs() as u32, model.coding.code.labels as u32) as usize;
    let schedule = schedule(&tasks, slack, answer);
    let mut arena = Arena::new(schedule.peak, slack);

    let (mut ops, mut steps, mut known) = (Vec::new(), Vec::new(), HashMap::new());
    let mut nodes = vec![NodePlan::default(); model.nodes.len() + 1];
    for entry in &schedule.entries {
        let (moves, scratch) = arena.prepare(entry);
        let moves = moves.into_iter().map(|step| UnresolvedOp {
            layer: tasks.add_layer(Kernel::Move, Layer::default(), &[]),
            rows: 1,
            cols: 1,
            src: BufferRef::Fixed(step.from),
            aux: BufferRef::Fixed(step.len),
            dst: BufferRef::Fixed(step.to),
        });
        let (moves, task): (Vec<UnresolvedOp>, _) = (moves.collect(), &tasks.tasks[entry.task]);
        for unresolved_op in moves.iter().chain(&task.bands[entry.band].unresolved_ops) {
            let [src, aux, dst] =
                [unresolved_op.src, unresolved_op.aux, unresolved_op.dst].map(|buffer_ref| {
                    match buffer_ref {
                        BufferRef::In { buffer, offset } => arena.address(buffer, offset) as u32,
                        BufferRef::Scratch => scratch as u32,
                        BufferRef::Fixed(value) => value as u32,
                    }
                });
            let [layer, node, rows, cols] =
                [unresolved_op.layer, task.node, unresolved_op.rows, unresolved_op.cols].map(index);
            let op = Op { layer: layer?, node: node?, rows: rows?, cols: cols?, src, aux, dst };
            steps.push(index(*known.entry(op).or_insert_with(|| {
                ops.push(op);
                ops.len() - 1
            }))?);
        }
        nodes[task.node].ram_bytes =
            nodes[task.node].ram_bytes.max(entry.holds.len() + entry.scratch);
        arena.release(entry);
    }

    let mut charged = vec![false; tasks.layers.len()];
    for op in &ops {
        let (layer, plan) =
            (&tasks.layers[usize::from(op.layer)], &mut nodes[usize::from(op.node)]);
        let kernel = Kernel::ALL[usize::from(layer.kernel)];
        plan.flash_bytes += size_of::<Op>();
        if !std::mem::replace(&mut charged[usize::from(op.layer)], true) {
            plan.flash_bytes += size_of::<Layer>() + tasks.get_needs(layer, op).params.0 as usize;
        }
        if !matches!(kernel, Kernel::Move | Kernel::Fill | Kernel::InitializeState) {
            plan.kernel.get_or_insert(kernel);
        }
    }

    let layout = model.input.layout;
    let (mut arena_bytes, mut feature_bytes, mut front) = (schedule.peak, 0, Vec::new());
    if let Some(extractor) = model.input.signal.as_ref().map(|signal| signal.extractor(layout)) {
        let (scratch, features) =
            (4 * extractor.front().plan.scratch_words(), extractor.layout().bytes());
        (arena_bytes, feature_bytes) =
            (arena_bytes.max(scratch) + 4 + features.next_multiple_of(4), features as u32);
        nodes[0] = NodePlan {
            kernel: Some(Kernel::Signal),
            ram_bytes: scratch + features,
            flash_bytes: nodes[0].flash_bytes + 4 * extractor.words.len(),
        };
        front = extractor.words;
    } else if !model.input.ranges.is_empty() {
        append_words(&mut front, model.input.ranges.as_bytes());
        arena_bytes = arena_bytes.next_multiple_of(4) + 4;
        nodes[0].flash_bytes += 4 * front.len();
    }
    let front_kernel = if feature_bytes > 0 { Kernel::Signal } else { Kernel::Ranges };
    let summary = Summary {
        hash,
        reading: layout.reading,
        input_bytes: layout.bytes() as u32,
        arena_bytes: arena_bytes as u32,
        labels: model.coding.code.labels as u32,
        outputs: model.coding.outputs() as u32,
        state_bytes: 4 * tasks.state_words as u32,
    };
    let header = Header {
        summary,
        calibration: model.calibration,
        layers: tasks.layers.len() as u32,
        ops: ops.len() as u32,
        steps: steps.len() as u32,
        front_words: front.len() as u32,
        feature_bytes,
        state_words: tasks.state_words as u32,
    };
    let layer_kernels = tasks.layers.iter().map(|layer| Kernel::ALL[usize::from(layer.kernel)]);
    let kernels =
        KernelSet::from_iter(layer_kernels.chain((!front.is_empty()).then_some(front_kernel)));
    let header = serialize(&header);
    let mut words = vec![0u32; envelope::LEN / 4];
    let [_, _, layers_start, ops_start, _, front_start, params_start] = [
        Vec::from_iter(kernels.iter_words()).as_bytes(),
        &header,
        tasks.layers.as_bytes(),
        ops.as_bytes(),
        steps.as_bytes(),
        front.as_bytes(),
        tasks.params.as_bytes(),
    ]
    .map(|section| {
        let start = 4 * words.len();
        append_words(&mut words, section);
        start
    });
    FORMAT.seal(words.as_mut_bytes()).expect("there is room for the envelope");

    let runtime = footprint(core, kernels.iter());
    let front_step = (!front.is_empty()).then_some(Step {
        node: 0,
        records: [0..0, 0..0],
        params: front_start..params_start,
        pattern: Pattern::Passes(1),
    });
    let op_steps = Vec::from_iter(ops.iter().enumerate().map(|(index, op)| {
        let locate =
            |start: usize, index: usize, len: usize| start + index * len..start + (index + 1) * len;
        let layer = &tasks.layers[usize::from(op.layer)];
        let params_len = tasks.get_needs(layer, op).params.0 as usize;
        Step {
            node: op.node.into(),
            records: [
                locate(ops_start, index, size_of::<Op>()),
                locate(layers_start, op.layer.into(), size_of::<Layer>()),
            ],
            params: locate(params_start + layer.params as usize, 0, params_len),
            pattern: Pattern::new(layer, op, style.tile),
        }
    }));
    let steps = steps.iter().map(|&step| op_steps[usize::from(step)].clone());
    let steps = front_step.into_iter().chain(steps).collect();
    let stream_bytes = model.input.signal.as_ref().map(|signal| {
        arena_bytes.next_multiple_of(4)
            + signal.framing.frame * layout.bytes() / layout.shape.height
    });
    Ok(Image { words, summary, runtime, stream_bytes, nodes, steps, cycles })
}

fn index(value: usize) -> Result<u16> {
    value.try_into().map_err(|_| {
        error!(
            InvalidModel,
            "its plan has more than 65,535 different steps. Use a smaller input or fewer layers"
        )
    })
}
