//! An image's steps: proved safe once, then run with no checks.

use core::mem::take;
use core::num::Saturating;
use core::ops::Range;

use super::needs::{Aux, Needs, span};
use super::{Job, Kernel, Kernels};
use crate::error::Error;
use crate::image::{Layer, Op};

/// Steps that stay inside the arena, the state, the input and the parameters. Only [`Self::check`] makes one.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    kernels: &'a Kernels,
    layers: &'a [Layer],
    ops: &'a [Op],
    steps: &'a [u16],
    params: &'a [u32],
    input_bytes: u32,
    arena_bytes: u32,
    state_bytes: u32,
}

impl<'a> Program<'a> {
    pub fn check(
        [input_bytes, arena_bytes, state_bytes]: [u32; 3],
        kernels: &'a Kernels,
        layers: &'a [Layer],
        ops: &'a [Op],
        steps: &'a [u16],
        params: &'a [u32],
    ) -> Result<Self, Error> {
        if let Some(layer) = layers.iter().find(|layer| !kernels.has(layer.kernel)) {
            return Err(Error::MissingKernel { kernel: layer.kernel });
        }

        let program =
            Self { kernels, layers, ops, steps, params, input_bytes, arena_bytes, state_bytes };
        program.check_steps().map(|()| program).ok_or(Error::Malformed)
    }

    fn check_steps(&self) -> Option<()> {
        // A size that saturated must not pass for one that fits.
        (self.arena_bytes | self.input_bytes | self.state_bytes <= i32::MAX as u32).then_some(())?;
        let mut read = 0;
        for &step in self.steps {
            let op = self.ops.get(usize::from(step))?;
            let layer = self.layers.get(usize::from(op.layer))?;
            let params = self.params.get(layer.params as usize / 4..)?;
            let needs = (self.kernels.get(layer.kernel)?.needs)(layer, op, params);
            let fits = layer.params.is_multiple_of(4)
                && needs.params.0.div_ceil(4) as usize <= params.len();
            (fits && self.stays_in_bounds(layer, op, &needs)).then_some(())?;
            if let Some(range) = input_range(layer, op, read) {
                (range.end <= self.input_bytes).then_some(())?;
                read = range.end;
            }
        }
        Some(())
    }

    fn stays_in_bounds(&self, layer: &Layer, op: &Op, needs: &Needs) -> bool {
        let (rows, cols) = (u32::from(op.rows), u32::from(op.cols));
        let range = |start: u32, len: Saturating<u32>| start..(Saturating(start) + len).0;
        let mut src =
            range(op.src, span(rows, layer.src_row, span(cols, layer.src_col, needs.src)));

        let [before, after] = layer.margins;
        let margin_start = if layer.margins == [0, 0] { 0 } else { cols };
        let with_margin = Saturating(margin_start) * Saturating(layer.dst_col) + Saturating(after);
        let clamped = Saturating(if layer.clamp == [0, 0] { 0 } else { layer.channels });
        let row = span(cols, layer.dst_col, needs.dst.max(clamped)).max(with_margin);
        let end = range(op.dst, span(rows, layer.dst_row, row)).end;
        let Some(mut dst) = op.dst.checked_sub(before).map(|start| start..end) else {
            return false;
        };

        let (mut scratch, mut operand, mut state) = (0..0, 0..0, 0..0);
        match needs.aux {
            Aux::Scratch(len) => scratch = range(op.aux, len),
            Aux::Operand(len) => operand = range(op.aux, len),
            Aux::Input => src = 0..0,
            Aux::State(len) => state = range(op.aux, len),
            Aux::StateSource => state.end = op.aux.saturating_add(take(&mut src).end),
            Aux::StateTarget => state.end = op.aux.saturating_add(take(&mut dst).end),
            Aux::Unused | Aux::Move => {}
        }
        let apart = |a: &Range<u32>, b: &Range<u32>| a.start.max(b.start) >= a.end.min(b.end);
        let src_bits = op.src | layer.src_row | layer.src_col | layer.run_pitch | layer.tap;
        let dst_bits = op.dst | layer.dst_row | layer.dst_col;
        // Every pixel has a byte of its own. Pitches of 0 would let a few bytes ask for hours of work.
        (rows * cols).max(src.end).max(dst.end).max(scratch.end).max(operand.end)
            <= self.arena_bytes
            && state.end <= self.state_bytes
            && src_bits & u32::from(needs.src_mask) == 0
            && dst_bits & u32::from(needs.dst_mask) == 0
            && (scratch.start | operand.start | state.start).is_multiple_of(4)
            && (matches!(needs.aux, Aux::Move) || apart(&dst, &src))
            && apart(&dst, &operand)
            && apart(&scratch, &src)
            && apart(&scratch, &dst)
    }

    /// `observe` gets each step's node before it runs, and `inspect` the arena after it.
    #[inline(always)]
    pub fn run(
        &self,
        input: &[u8],
        state: &mut [u32],
        arena: &mut [u32],
        mut observe: impl FnMut(u16),
        mut inspect: impl FnMut(&Layer, &Op, &[u8]),
    ) -> Result<(), Error> {
        if input.len() < self.input_bytes as usize
            || size_of_val(state) < self.state_bytes as usize
            || size_of_val(arena) < self.arena_bytes as usize
        {
            return Err(Error::Malformed);
        }
        let (arena, mut read) = (arena.as_mut_ptr().cast::<u8>(), 0);
        for &step in self.steps {
            // SAFETY: `check_steps` found each index in range, and each op within buffers of the
            // sizes that were just compared. It read through the input just as this loop does.
            unsafe {
                let op = self.ops.get_unchecked(usize::from(step));
                observe(op.node);
                let layer = self.layers.get_unchecked(usize::from(op.layer));
                let mut job = Job {
                    layer,
                    rows: op.rows.into(),
                    cols: op.cols.into(),
                    src: arena.wrapping_add(op.src as usize),
                    aux: arena.wrapping_add(op.aux as usize),
                    dst: arena.add(op.dst as usize),
                    params: self.params.as_ptr().cast::<u8>().add(layer.params as usize),
                    state: state.as_mut_ptr().cast(),
                    len: op.aux as usize,
                };
                if let Some(range) = input_range(layer, op, read) {
                    (job.src, read) = (input.as_ptr().add(range.start as usize), range.end);
                }
                self.kernels.get(layer.kernel).unwrap_unchecked().run.unwrap_unchecked()(&job);
                if layer.clamp != [0, 0] {
                    super::portable::pointwise::clamp(&job);
                }
                if layer.margins != [0, 0] {
                    super::portable::memory::margins(&job);
                }
                inspect(layer, op, core::slice::from_raw_parts(arena, self.arena_bytes as usize));
            }
        }
        Ok(())
    }
}

/// The input bytes that an op reads, if any, where earlier ones stopped at `read`.
#[inline(always)]
fn input_range(layer: &Layer, op: &Op, read: u32) -> Option<Range<u32>> {
    Kernel::reads_input(layer.kernel).then(|| {
        let start = if op.src == 0 { 0 } else { read };
        let len = (u32::from(op.rows) * u32::from(op.cols)).saturating_mul(layer.src_col);
        start..start.saturating_add(len)
    })
}
