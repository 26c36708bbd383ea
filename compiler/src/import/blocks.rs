//! Finding the few blocks that a rearrangement copies, if it is that regular.

use sharpbit_model::graph::operators::Block;
use sharpbit_runtime::reference::layers::Shape;

/// Beyond one for each input. Each costs a step for each band of rows.
const MAX_EXTRA_BLOCKS: usize = 32;
/// The distances between a block's rows or columns that are tried. An enlarged image needs more than 1.
const SPACINGS: [usize; 5] = [1, 2, 3, 4, 8];

/// Gives an output's input and its index there, or nothing for padding.
pub type FindSource<'a> = &'a dyn Fn(usize) -> Option<(usize, usize)>;

/// Returns the fewest blocks that make a tensor of `shape` from inputs of these shapes.
pub fn find_blocks(inputs: &[Shape], shape: Shape, find_source: FindSource) -> Option<Vec<Block>> {
    let mut best: Option<Vec<Block>> = None;
    for spacing in SPACINGS.into_iter().flat_map(|rows| SPACINGS.map(|columns| [rows, columns])) {
        let max_count = best
            .as_ref()
            .map_or(inputs.len() + MAX_EXTRA_BLOCKS, |blocks| blocks.len().saturating_sub(1));
        if spacing[0] <= shape.height && spacing[1] <= shape.width && max_count >= inputs.len() {
            best = Search { inputs, shape, find_source, spacing, max_count }.list_blocks().or(best);
        }
    }
    best
}

struct Search<'a> {
    inputs: &'a [Shape],
    shape: Shape,
    find_source: FindSource<'a>,
    spacing: [usize; 2],
    max_count: usize,
}

impl Search<'_> {
    fn list_blocks(&self) -> Option<Vec<Block>> {
        let mut blocks = Vec::new();
        for y in 0..self.shape.height {
            let mut row = Vec::new();
            for x in 0..self.shape.width {
                self.list_runs(y, x)
                    .into_iter()
                    .try_for_each(|run| self.append(&mut row, run, 1))?;
            }
            row.into_iter().try_for_each(|block| self.append(&mut blocks, block, 0))?;
        }
        Some(blocks)
    }

    /// Returns a block for each run of a pixel's channels that are adjacent in one pixel of an input.
    fn list_runs(&self, y: usize, x: usize) -> Vec<Block> {
        let (mut runs, start) =
            (Vec::<Block>::new(), (y * self.shape.width + x) * self.shape.channels);
        for channel in 0..self.shape.channels {
            let Some((input, index)) = (self.find_source)(start + channel) else { continue };
            let Shape { width, channels, .. } = self.inputs[input];
            let origin = [index / channels / width, index / channels % width, index % channels];
            match runs.last_mut() {
                Some(run)
                    if (run.input, run.target[2] + run.size[2]) == (input, channel)
                        && [run.origin[0], run.origin[1], run.origin[2] + run.size[2]]
                            == origin =>
                {
                    run.size[2] += 1
                }
                _ => runs.push(Block {
                    input,
                    size: [1; 3],
                    target: [y, x, channel],
                    origin,
                    spacing: self.spacing,
                    steps: [[0; 3]; 2],
                }),
            }
        }
        runs
    }

    /// Adds `next`, which is one row or column along `axis`. Fails if that makes too many blocks.
    fn append(&self, blocks: &mut Vec<Block>, next: Block, axis: usize) -> Option<()> {
        match blocks.iter_mut().find_map(|block| Some((extend(*block, next, axis)?, block))) {
            Some((extended, block)) => *block = extended,
            None => blocks.push(next),
        }
        (blocks.len() <= self.max_count).then_some(())
    }
}

/// Returns `block` with `next` as its last row or column along `axis`, if `next` continues it.
fn extend(mut block: Block, next: Block, axis: usize) -> Option<Block> {
    if block.size[axis] == 1 {
        let [y, x, channel] =
            [0, 1, 2].map(|side| next.origin[side].checked_sub(block.origin[side]));
        block.steps[axis] = [y?, x?, channel?];
    }
    let [row, column] = [0, 1].map(|side| if side == axis { block.size[axis] } else { 0 });
    let mut expected = Block {
        origin: block.locate_source(row, column),
        target: block.locate_target(row, column),
        ..block
    };
    (expected.size[axis], expected.steps[axis]) = (1, [0; 3]);
    block.size[axis] += 1;
    (expected == next).then_some(block)
}
