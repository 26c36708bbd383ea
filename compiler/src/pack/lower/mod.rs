//! From nodes to tasks: each layer's geometry, cut into bands of rows.

mod convert;
mod copy;
mod recurrent;
mod reduce;
mod rows;
mod state;

use std::ops::Range;

use sharpbit_model::Model;
use sharpbit_model::code::Search;
use sharpbit_model::geometry::{POINT, whole};
use sharpbit_model::graph::Operator;
use sharpbit_model::graph::operators::{Add, Conv, Dense, Depthwise, MaxPool, Scores};
use sharpbit_runtime::image::{Layer, ModelHash};
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::kernels::headers::{CountHeader, ListHeader, VotesHeader};
use sharpbit_runtime::reference::layers::Window;
use zerocopy::IntoBytes;

use super::Style;
use super::buffer::Buffer;
use super::kernels::{Form, Weighted, get_descriptor};
use super::requantization::{Requantization, RescaleKind};
use super::task::{Band, BufferRef, Task, Tasks, UnresolvedOp};

/// `kernels` has the choice for each node with weights. The decoder counts as one more node.
pub fn lower(
    model: &Model,
    hash: ModelHash,
    requantizations: &[Requantization],
    kernels: &[Option<Kernel>],
    style: Style,
) -> Tasks {
    let mut lowering = Lowering { out: Tasks::default(), style, node: 0 };
    let state_offsets = lowering.add_initial_state(&model.nodes, hash);
    let (mut task_of, mut scores): (Vec<usize>, _) = (Vec::new(), 0);
    for (index, (node, buffer)) in
        model.nodes.iter().zip(Buffer::of_nodes(model, kernels)).enumerate()
    {
        lowering.node = index;
        let sources = Vec::from_iter(node.inputs.iter().map(|input| task_of[input.node]));
        let (source, score_address) = (sources.first().copied().unwrap_or(0), 4 * scores);
        let requantization = &requantizations[index];
        let get_kernel = || kernels[index].expect("a kernel for each node with weights");
        let state_offset = state_offsets[node.get_state_owner(index)];
        match &node.operator {
            Operator::Input(_) => lowering.input(model, buffer),
            Operator::Depthwise(_) if let scales @ [_, ..] = &requantization.channel_scales[..] => {
                let layer = Layer {
                    clamp: requantization.clamp,
                    ..lowering.window_layer(source, POINT, buffer)
                };
                lowering.rows(
                    Kernel::ScaleChannels,
                    layer,
                    scales.as_bytes(),
                    &sources,
                    POINT,
                    buffer,
                );
            }
            Operator::Conv(Conv { window, weights })
            | Operator::Depthwise(Depthwise { window, weights }) => {
                lowering.weighted(get_kernel(), source, *window, weights, requantization, buffer)
            }
            Operator::Dense(Dense { weights }) if get_weighted(get_kernel()).form == Form::Conv => {
                lowering.weighted(get_kernel(), source, POINT, weights, requantization, buffer)
            }
            Operator::Dense(Dense { weights }) => {
                let requantization = lowering.dense(get_kernel(), source, weights, requantization);
                lowering.requantize(requantization, buffer);
            }
            Operator::Scores(Scores { weights }) => {
                let params =
                    lowering.dense(get_kernel(), source, weights, requantization).to_bytes();
                let layer = Layer { channels: buffer.shape.channels as u32, ..Layer::default() };
                let sums = Some(lowering.next() - 1);
                lowering.answer(Kernel::Scores, layer, &params, sums, score_address);
            }
            Operator::Outputs(outputs) => lowering.outputs(source, outputs.offset, score_address),
            Operator::MaxPool(MaxPool { window }) => {
                lowering.add_windows(Kernel::MaxPool, &[], source, *window, buffer)
            }
            Operator::AveragePool(pool) => lowering.add_average_pool(source, pool.window, buffer),
            Operator::GlobalMax(_) => lowering.pool(Kernel::GlobalMax, source, buffer),
            Operator::GlobalAverage(_) => {
                lowering.pool(Kernel::GlobalSum, source, Buffer::sums(buffer.shape.channels));
                lowering.requantize(requantization.clone(), buffer);
            }
            Operator::Add(Add::Native(addition)) => {
                lowering.add_binary(Kernel::Add, &[addition.as_bytes()], [0, 0], &sources, buffer)
            }
            Operator::Add(Add::Exact { terms, .. }) => {
                let is_exact = requantization.get_kind() == RescaleKind::Exact;
                let kernel = if is_exact { Kernel::AddExact } else { Kernel::AddGeneral };
                let params = [terms.as_bytes(), &requantization.to_bytes()];
                lowering.add_binary(kernel, &params, requantization.clamp, &sources, buffer)
            }
            Operator::SquaredDifference(square) => {
                let params = [square.terms.as_bytes(), square.requant.as_bytes()];
                lowering.add_binary(Kernel::SquareTerms, &params, [0, 0], &sources, buffer)
            }
            Operator::Multiply(multiply) => {
                let is_exact = requantization.get_kind() == RescaleKind::Exact;
                let kernel = if is_exact { Kernel::MultiplyExact } else { Kernel::MultiplyGeneral };
                let params = [multiply.0.zero_points.as_bytes(), &requantization.to_bytes()];
                lowering.add_binary(kernel, &params, requantization.clamp, &sources, buffer)
            }
            Operator::Resize(resize) => lowering.add_resize(resize, source, buffer),
            Operator::Products(products) => {
                let run_len = lowering.buffer(source).shape.channels as u32;
                let layer = Layer { run_len, ..output_layer(buffer) };
                lowering.rows(
                    Kernel::Products,
                    layer,
                    products.0.as_bytes(),
                    &sources,
                    POINT,
                    buffer,
                );
            }
            Operator::Lookup(lookup) => {
                lowering.add_windows(Kernel::Lookup, &lookup.table, source, POINT, buffer)
            }
            Operator::Softmax(softmax) => lowering.add_windows(
                Kernel::Softmax,
                softmax.powers.as_bytes(),
                source,
                POINT,
                buffer,
            ),
            Operator::Select(select) => {
                let run_len = lowering.buffer(source).shape.channels as u32;
                let layer = Layer { run_len, ..lowering.window_layer(source, POINT, buffer) };
                lowering.rows(
                    Kernel::Select,
                    layer,
                    select.indices.as_bytes(),
                    &sources,
                    POINT,
                    buffer,
                );
            }
            Operator::Join(join) => lowering.add_join(join, &sources, buffer),
            Operator::History(_) => lowering.add_history(source, state_offset, buffer),
            Operator::ReadVariable(_) => lowering.add_variable_read(state_offset, buffer),
            Operator::WriteVariable(_) => {
                lowering.add_variable_write([source, sources[1]], state_offset)
            }
            Operator::Lstm(lstm) => {
                lowering.add_lstm(lstm, get_kernel(), source, state_offset, buffer)
            }
            Operator::Svdf(svdf) => {
                lowering.add_svdf(svdf, get_kernel(), source, state_offset, buffer)
            }
            Operator::Reshape(_) => {
                let shape = lowering.buffer(source).shape;
                let (window, channel_count) =
                    (Window { stride: [0, 0], ..whole(shape) }, shape.channels as u32);
                lowering.add_windows(
                    Kernel::Reshape,
                    channel_count.as_bytes(),
                    source,
                    window,
                    buffer,
                );
            }
        }
        if node.operator.is_head() {
            scores += buffer.shape.values();
        }
        task_of.push(lowering.next() - 1);
    }

    lowering.node = model.nodes.len();
    let layer = Layer {
        run_len: scores as u32,
        channels: model.coding.code.labels as u32,
        ..Layer::default()
    };
    let decoding = model.decoding();
    let mut add_decoder = |kernel: Kernel, header: &[u8], table: &[u8]| {
        let layer = Layer { runs: table.len() as u32 / 4, ..layer };
        lowering.answer(kernel, layer, &[header, table].concat(), None, 4 * scores);
    };
    let create_count_header = |max_labels: usize| CountHeader { max_labels: max_labels as u32 };
    match &decoding.search {
        None => {}
        Some(Search::Signs) => add_decoder(Kernel::DecodeSigns, &[], &[]),
        Some(Search::Votes { hard }) => add_decoder(
            Kernel::DecodeVotes,
            VotesHeader { is_hard: (*hard).into() }.as_bytes(),
            &[],
        ),
        Some(Search::Table { codewords }) => {
            add_decoder(Kernel::DecodeTable, &[], codewords.as_bytes())
        }
        Some(Search::Syndrome { table }) => {
            add_decoder(Kernel::DecodeSyndrome, &[], table.as_bytes())
        }
        Some(Search::Pairs { pairs }) => add_decoder(Kernel::DecodePairs, &[], pairs.as_bytes()),
        Some(Search::Tree { branches }) => {
            add_decoder(Kernel::DecodeTree, &[], branches.as_bytes())
        }
        Some(Search::Walk { flips }) => add_decoder(Kernel::DecodeWalk, &[], flips.as_bytes()),
        Some(Search::Count { most, table }) => add_decoder(
            Kernel::DecodeCount,
            create_count_header(*most).as_bytes(),
            table.as_bytes(),
        ),
        Some(Search::Top { k }) => {
            add_decoder(Kernel::DecodeTop, create_count_header(*k).as_bytes(), &[])
        }
        Some(Search::Outputs { table }) => {
            add_decoder(Kernel::DecodeOutputs, &[], table.as_bytes())
        }
    }
    if !decoding.list.is_empty() {
        let header = ListHeader { follows_search: decoding.search.is_some().into() };
        add_decoder(Kernel::DecodeList, header.as_bytes(), decoding.list.as_bytes());
    }
    lowering.out
}

fn get_weighted(kernel: Kernel) -> Weighted {
    get_descriptor(kernel).weighted.expect("only a kernel with weights is chosen")
}

fn output_layer(out: Buffer) -> Layer {
    Layer {
        zero_point: out.zero_point,
        channels: out.shape.channels as u32,
        dst_col: out.pixel as u32,
        dst_row: out.pitch() as u32,
        margins: out.margins().map(|len| len as u32),
        ..Layer::default()
    }
}

fn ranges(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

struct Lowering {
    out: Tasks,
    style: Style,
    node: usize,
}

impl Lowering {
    fn next(&self) -> usize {
        self.out.tasks.len()
    }

    fn buffer(&self, task: usize) -> Buffer {
        self.out.tasks[task].buffer.expect("nothing reads scores")
    }

    /// Sets these bytes of the task being made.
    fn fill(&mut self, bytes: Range<usize>, value: u8) -> UnresolvedOp {
        let layer =
            self.out.add_layer(Kernel::Fill, Layer { zero_point: value, ..Layer::default() }, &[]);
        let dst = BufferRef::In { buffer: self.next(), offset: bytes.start };
        UnresolvedOp {
            layer,
            rows: 1,
            cols: 1,
            src: BufferRef::Fixed(0),
            aux: BufferRef::Fixed(bytes.len()),
            dst,
        }
    }

    /// A task that writes at `address` from a buffer of sums, or else from the scores.
    fn answer(
        &mut self,
        kernel: Kernel,
        layer: Layer,
        params: &[u8],
        sums: Option<usize>,
        address: usize,
    ) {
        let src = sums.map_or(BufferRef::Fixed(0), |buffer| BufferRef::In { buffer, offset: 0 });
        let layer = self.out.add_layer(kernel, layer, params);
        let unresolved_op = UnresolvedOp {
            layer,
            rows: 1,
            cols: 1,
            src,
            aux: if matches!(kernel, Kernel::DecodeTree | Kernel::DecodeWalk | Kernel::DecodeCount)
            {
                BufferRef::Scratch
            } else {
                BufferRef::Fixed(0)
            },
            dst: BufferRef::Fixed(address),
        };
        let band = Band {
            reads: Vec::from_iter(sums.map(|buffer| (buffer, 0..1))),
            writes: 0..0,
            ready: 1,
            unresolved_ops: vec![unresolved_op],
        };
        self.out.tasks.push(Task::new(self.node, None, vec![band]));
    }
}
