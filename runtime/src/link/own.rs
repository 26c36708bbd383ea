//! A sharpbit model behind a responder.

use super::responder::{Clock, Engine};
use super::sequence::Sequence;
use super::{MAX_SCORES, Reply, Request, Scores};
use crate::envelope::CRC;
use crate::image::Summary;
use crate::kernels::Kernel;
use crate::{Error, Model};

impl Engine for Model<'_> {
    fn summary(&self) -> &Summary {
        Model::summary(self)
    }

    fn answer(
        &mut self,
        input: &[u8],
        sequence: &mut Sequence,
        arena: &mut [u32],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error> {
        if sequence.state.is_empty() || sequence.start_step()? {
            let start = clock.now();
            self.run_step_bytes(input, sequence.state, arena)?;
            sequence.ticks = clock.now().wrapping_sub(start);
            sequence.answer.iter_mut().zip(&*arena).for_each(|(copy, &word)| *copy = word);
        }
        let answer = self.last_answer(sequence.get_answer(arena))?;
        Ok(Reply::Answer {
            labels: answer.labels,
            log_odds: answer.log_odds,
            unfamiliar: answer.unfamiliar,
            scores: first_of(answer.scores),
            ticks: sequence.ticks,
        })
    }

    fn inspect(
        &mut self,
        request: Request,
        input: Option<&[u8]>,
        sequence: &mut Sequence,
        arena: &mut [u32],
        clock: &mut impl Clock,
    ) -> Result<Reply, Error> {
        let input = input.ok_or(Error::BadRequest)?;
        match request {
            Request::Scores(from) => {
                let scores = self.last_answer(sequence.get_answer(arena))?.scores;
                Ok(Reply::Scores(first_of(scores.get(from as usize..).ok_or(Error::BadRequest)?)))
            }
            Request::Time(node) => time(self, input, sequence.reset(), arena, node, clock),
            Request::Checksum(node) => checksum(self, input, sequence.reset(), arena, node),
            _ => Err(Error::BadRequest),
        }
    }
}

fn time(
    model: &Model,
    input: &[u8],
    state: &mut [u32],
    arena: &mut [u32],
    node: u16,
    clock: &mut impl Clock,
) -> Result<Reply, Error> {
    let (mut ticks, mut since) = (0u32, None);
    let mut switch = |inside: bool| match since {
        None if inside => since = Some(clock.now()),
        Some(start) if !inside => {
            ticks = ticks.wrapping_add(clock.now().wrapping_sub(start));
            since = None;
        }
        _ => {}
    };
    model.run_step_observed(input, state, arena, |next| switch(next == node))?;
    switch(false);
    Ok(Reply::Ticks(ticks))
}

fn checksum(
    model: &Model,
    input: &[u8],
    state: &mut [u32],
    arena: &mut [u32],
    node: u16,
) -> Result<Reply, Error> {
    let (mut len, mut digest) = (0u32, CRC.digest());
    model.run_program(
        input,
        state,
        arena,
        |_| (),
        |layer, op, arena| {
            let kernel = Kernel::ALL.get(usize::from(layer.kernel));
            if op.node != node || !kernel.is_some_and(|kernel| kernel.writes_activations()) {
                return;
            }
            // A global maximum writes its one pixel again for each band.
            let mut sides = [op.rows, op.cols];
            if kernel == Some(&Kernel::GlobalMax) {
                (len, digest, sides) = (0, CRC.digest(), [1, 1]);
            }
            for row in 0..u32::from(sides[0]) {
                for col in 0..u32::from(sides[1]) {
                    let start = op
                        .dst
                        .wrapping_add(row.wrapping_mul(layer.dst_row))
                        .wrapping_add(col.wrapping_mul(layer.dst_col));
                    digest.update(
                        arena
                            .get(start as usize..start.wrapping_add(layer.channels) as usize)
                            .unwrap_or_default(),
                    );
                    len = len.wrapping_add(layer.channels);
                }
            }
        },
    )?;
    Ok(Reply::Checksum { len, crc: digest.finalize() })
}

fn first_of(scores: &[i32]) -> Scores {
    scores.iter().copied().take(MAX_SCORES).collect()
}
