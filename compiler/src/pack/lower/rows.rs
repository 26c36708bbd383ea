//! Tasks that make their output a band of rows at a time.

use sharpbit_model::Model;
use sharpbit_model::geometry::POINT;
use sharpbit_model::graph::Weights;
use sharpbit_model::graph::operators::Resize;
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::image::Layer;
use sharpbit_runtime::kernels::Kernel;
use sharpbit_runtime::reference::layers::Window;
use zerocopy::IntoBytes;

use super::{Lowering, get_weighted, output_layer, ranges};
use crate::pack::buffer::Buffer;
use crate::pack::kernels::{Banding, Form, get_descriptor, list_channels};
use crate::pack::requantization::Requantization;
use crate::pack::steps::create_estimate;
use crate::pack::task::{Band, BufferRef, Task, UnresolvedOp};

impl Lowering {
    pub(super) fn window_layer(&self, source: usize, window: Window, out: Buffer) -> Layer {
        let source = self.buffer(source);
        Layer {
            runs: window.size[0] as u32,
            run_len: window.size[1] as u32,
            run_pitch: source.pitch() as u32,
            tap: source.pixel as u32,
            src_col: (window.stride[1] * source.pixel) as u32,
            src_row: (window.stride[0] * source.pitch()) as u32,
            ..output_layer(out)
        }
    }

    pub(super) fn input(&mut self, model: &Model, out: Buffer) {
        let layout = model.input.taken();
        let kernel = match layout.reading {
            _ if !model.input.steps.is_empty() => Kernel::InputSteps,
            ReadingType::U8 => Kernel::InputU8,
            ReadingType::I8 => Kernel::InputI8,
            ReadingType::I16 => Kernel::InputI16,
            ReadingType::I32 => Kernel::InputI32,
            ReadingType::F32 => Kernel::InputF32,
        };
        let src_col = (out.shape.channels * layout.reading.size()) as u32;
        let layer =
            Layer { src_col, src_row: src_col * out.shape.width as u32, ..output_layer(out) };
        let params = match model.input.steps.as_array() {
            Some(steps) => [create_estimate(steps).as_bytes(), steps.as_bytes()].concat(),
            None => model.input.scalings.as_bytes().to_vec(),
        };
        self.rows(kernel, layer, &params, &[], POINT, out);
    }

    /// `kernel` is a convolution's or a depthwise one's.
    pub(super) fn weighted(
        &mut self,
        kernel: Kernel,
        source: usize,
        window: Window,
        weights: &Weights,
        requantization: &Requantization,
        out: Buffer,
    ) {
        let (input, weighted) = (self.buffer(source), get_weighted(kernel));
        let mut layer =
            Layer { clamp: requantization.clamp, ..self.window_layer(source, window, out) };
        let mut channels = list_channels(weights, requantization);
        if weighted.form != Form::Depthwise {
            layer.run_len *= layer.tap;
            // A window as wide as its rows, as in a series, is one long run.
            if layer.run_len == layer.run_pitch {
                (layer.runs, layer.run_len) = (1, layer.runs * layer.run_len);
            }
            let spread = |tap: &[i8]| [tap, &vec![0; input.pixel - tap.len()]].concat();
            for channel in &mut channels {
                channel.weights =
                    channel.weights.chunks(input.shape.channels).flat_map(spread).collect();
            }
        }
        let params = weighted.pack_parameters(&mut layer, &channels, self.style.tile);
        self.rows(kernel, layer, &params, &[source], window, out);
    }

    pub(super) fn add_windows(
        &mut self,
        kernel: Kernel,
        params: &[u8],
        source: usize,
        window: Window,
        out: Buffer,
    ) {
        self.rows(kernel, self.window_layer(source, window, out), params, &[source], window, out);
    }

    /// For a kernel that combines two tensors of one shape. Its parameters are these parts in turn.
    pub(super) fn add_binary(
        &mut self,
        kernel: Kernel,
        params: &[&[u8]],
        clamp: [u8; 2],
        sources: &[usize],
        out: Buffer,
    ) {
        let run_pitch = self.buffer(sources[1]).pitch() as u32;
        let layer = Layer { run_pitch, clamp, ..self.window_layer(sources[0], POINT, out) };
        self.rows(kernel, layer, &params.concat(), sources, POINT, out);
    }

    pub(super) fn add_average_pool(&mut self, source: usize, window: Window, out: Buffer) {
        let input = self.buffer(source);
        let count_unpadded = |axis: usize, len: usize, output_len: usize| {
            (0..output_len).map(move |index| {
                let (start, before) = (index * window.stride[axis], window.before[axis]);
                ((start + window.size[axis]).min(before + len) - start.max(before)) as u16
            })
        };
        let mut params = vec![u16::from(input.zero_point)];
        params.extend(count_unpadded(1, input.shape.width, out.shape.width));
        params.extend(count_unpadded(0, input.shape.height, out.shape.height));
        self.add_windows(Kernel::AveragePool, params.as_bytes(), source, window, out);
    }

    pub(super) fn add_resize(&mut self, resize: &Resize, source: usize, out: Buffer) {
        let (input, [rows, columns]) = (self.buffer(source), &resize.taps);
        let params = Vec::from_iter(
            columns.iter().map(|tap| [(tap.index * input.pixel) as u32, tap.weight]),
        );
        let layer = Layer { src_col: 0, margins: [0; 2], ..self.window_layer(source, POINT, out) };
        let layer = self.out.add_layer(Kernel::Resize, layer, params.as_bytes());
        self.add_bands(out, 1, false, |lowering, band, ys| {
            let tap = rows[ys.start];
            band.reads.push((
                source,
                input.before[0] + tap.index..input.before[0] + tap.get_last_index() + 1,
            ));
            let src = BufferRef::In { buffer: source, offset: input.start_of(tap.index) };
            let dst = BufferRef::In { buffer: lowering.next(), offset: out.start_of(ys.start) };
            let aux = BufferRef::Fixed(tap.weight as usize);
            band.unresolved_ops.push(UnresolvedOp {
                layer,
                rows: 1,
                cols: columns.len(),
                src,
                aux,
                dst,
            });
        });
    }

    /// A task whose output rows each come from a few rows of its `sources`. An input has none.
    pub(super) fn rows(
        &mut self,
        kernel: Kernel,
        mut layer: Layer,
        params: &[u8],
        sources: &[usize],
        window: Window,
        out: Buffer,
    ) {
        let (height, width, pitch) = (out.shape.height, out.shape.width, out.pitch());
        let banding = get_descriptor(kernel).banding;
        let has_row_pairs = banding == Banding::RowPairs;
        let (adds, counts_rows) = (sources.len() == 2, banding == Banding::NumberedRows);
        let tight = out.margins() == [0, 0] && !has_row_pairs && !counts_rows;
        if tight && width == 1 && !adds {
            layer.src_col = layer.src_row;
        }
        // Rows that follow on from each other are one long row, which tiles better.
        let follows = |row: u32| row as usize == width * layer.src_col as usize;
        let joined = tight && follows(layer.src_row) && (!adds || follows(layer.run_pitch));

        // Input is cheap to take in a little at a time, and would only wait.
        let read_bytes = if sources.is_empty() { 2 * pitch } else { layer.src_row as usize };
        let step = self.style.count_band_rows(pitch.max(read_bytes));
        let step = match banding {
            Banding::RowPairs => step.next_multiple_of(2),
            Banding::Whole => height,
            Banding::Tiles if joined && width < 3 => step.next_multiple_of(self.style.tile),
            _ => step,
        };
        let (layer, task) = (self.out.add_layer(kernel, layer, params), self.next());
        let mut bands = Vec::new();
        for ys in ranges(height, step) {
            let mut band = Band {
                writes: out.before[0] + ys.start..out.before[0] + ys.end,
                ..Band::default()
            };
            let aux = if counts_rows { BufferRef::Fixed(ys.start) } else { BufferRef::Scratch };
            let mut buffer_refs = [BufferRef::Fixed(usize::from(ys.start > 0)), aux];
            for (buffer_ref, &buffer) in buffer_refs.iter_mut().zip(sources) {
                let source = self.buffer(buffer);
                let top = |y: usize| source.before[0] - window.before[0] + y * window.stride[0];
                let last = if has_row_pairs { ys.end.next_multiple_of(2) } else { ys.end } - 1;
                band.reads.push((buffer, top(ys.start)..top(last) + window.size[0]));
                let offset = top(ys.start) * source.pitch()
                    + (source.before[1] - window.before[1]) * source.pixel;
                *buffer_ref = BufferRef::In { buffer, offset };
            }
            let (rows, cols) = if joined { (1, ys.len() * width) } else { (ys.len(), width) };
            let dst = BufferRef::In { buffer: task, offset: out.start_of(ys.start) };
            band.unresolved_ops.push(UnresolvedOp {
                layer,
                rows,
                cols,
                src: buffer_refs[0],
                aux: buffer_refs[1],
                dst,
            });
            let above = if ys.start == 0 { 0..band.writes.start } else { 0..0 };
            let below = if ys.end == height { band.writes.end..out.rows() } else { 0..0 };
            for padding in [above, below].into_iter().filter(|padding| !padding.is_empty()) {
                band.unresolved_ops
                    .push(self.fill(padding.start * pitch..padding.end * pitch, out.zero_point));
                band.writes =
                    band.writes.start.min(padding.start)..band.writes.end.max(padding.end);
            }
            bands.push(Band { ready: band.writes.end, ..band });
        }
        self.out.tasks.push(Task::new(self.node, Some(out), bands));
    }
}
