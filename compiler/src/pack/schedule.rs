//! The order of the bands, and which rows must be in RAM for each.
//!
//! A band runs only when a later one needs its rows, so each buffer holds just the few rows between
//! its writer and its slowest reader. Where tensors have become small, that costs more than finishing
//! one layer before the next, so the search may cut the pipeline there.

use std::ops::Range;

use super::task::{Band, Task, Tasks};

const MOST_CUTS: usize = 6;

/// One band's turn.
#[derive(Clone, Debug)]
pub struct ScheduleEntry {
    pub task: usize,
    pub band: usize,
    pub scratch: usize,
    /// The bytes at the start of the arena that are the answer's by now.
    pub reserved: usize,
    /// The bytes of its own buffer that are in RAM during it, in whole words.
    pub holds: Range<usize>,
    /// The bytes that buffers keep after it, for those that it touched.
    pub keeps: Vec<(usize, Range<usize>)>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub entries: Vec<ScheduleEntry>,
    /// The most bytes of buffers, scratch and the answer at any time.
    pub peak: usize,
}

/// The room that a buffer takes for `bytes`, where kernels may read `slack` past them.
pub fn room(bytes: &Range<usize>, slack: usize) -> usize {
    if bytes.is_empty() { 0 } else { bytes.len() + slack }
}

/// The answer takes its `answer_bytes` only from the first task that writes any of it.
pub fn schedule(tasks: &Tasks, slack: usize, answer_bytes: usize) -> Schedule {
    let list_scratch = |task: &Task| task.bands.iter().map(|band| tasks.scratch(band)).collect();
    let scratch: Vec<Vec<usize>> = tasks.tasks.iter().map(list_scratch).collect();
    let simulate = |cuts: &[usize], record: &mut Option<Vec<ScheduleEntry>>| {
        simulate(tasks, &scratch, cuts, slack, answer_bytes, record)
    };
    let (mut cuts, mut peak) = (Vec::new(), simulate(&[], &mut None));
    while cuts.len() < MOST_CUTS {
        let helps = |&task: &usize| {
            tasks.tasks[task]
                .buffer
                .is_some_and(|buffer| buffer.rows() > 1 && buffer.rows() * buffer.pitch() < peak)
        };
        let tried = (0..tasks.tasks.len())
            .filter(helps)
            .map(|cut| (simulate(&[&cuts[..], &[cut]].concat(), &mut None), cut));
        let Some((lower_peak, cut)) = tried.filter(|tried| tried.0 < peak).min() else { break };
        cuts.push(cut);
        peak = lower_peak;
    }
    let mut entries = Some(Vec::new());
    simulate(&cuts, &mut entries);
    Schedule { entries: entries.unwrap_or_default(), peak }
}

/// Returns the peak where each task in `cuts` finishes before any later one starts. `scratch` is by task and band.
///
/// Most calls only compare peaks, so entries are made only if there is a `record` for them.
fn simulate(
    tasks: &Tasks,
    scratch: &[Vec<usize>],
    cuts: &[usize],
    slack: usize,
    answer_bytes: usize,
    record: &mut Option<Vec<ScheduleEntry>>,
) -> usize {
    let band = |(task, band): (usize, usize)| -> &Band { &tasks.tasks[task].bands[band] };
    let mut order = Order { tasks, done: vec![0; tasks.tasks.len()], entries: Vec::new() };
    for (index, task) in tasks.tasks.iter().enumerate() {
        if task.buffer.is_none() || cuts.contains(&index) {
            order.pull(index, usize::MAX);
        }
    }
    for (index, _) in tasks.tasks.iter().enumerate().filter(|(_, task)| task.writes_state) {
        order.pull(index, usize::MAX);
    }

    // Going backwards finds the first row of each buffer that is still to be read.
    let mut next_read = vec![usize::MAX; tasks.tasks.len()];
    let mut still_needed = Vec::new();
    for &entry in order.entries.iter().rev() {
        let touched = band(entry).reads.iter().map(|read| read.0).chain([entry.0]);
        still_needed.extend(touched.map(|buffer| (buffer, next_read[buffer])));
        band(entry)
            .reads
            .iter()
            .for_each(|(buffer, rows)| next_read[*buffer] = next_read[*buffer].min(rows.start));
    }

    let bytes = |buffer: usize, rows: &Range<usize>| match tasks.tasks[buffer].buffer {
        Some(buffer) if !rows.is_empty() => {
            (rows.start * buffer.pitch()) & !3..(rows.end * buffer.pitch()).next_multiple_of(4)
        }
        _ => 0..0,
    };
    let (mut live, mut total) = (vec![0..0; tasks.tasks.len()], 0);
    let mut resize = |live: &mut [Range<usize>], buffer: usize, rows: Range<usize>| {
        total =
            total + room(&bytes(buffer, &rows), slack) - room(&bytes(buffer, &live[buffer]), slack);
        live[buffer] = rows;
        (bytes(buffer, &live[buffer]), total)
    };
    let (mut peak, mut reserved, mut keeps) = (0, 0, Vec::new());
    for &(task, index) in &order.entries {
        let (Band { reads, writes, .. }, scratch) = (band((task, index)), scratch[task][index]);
        let grown = live[task].start.min(writes.start)..writes.end;
        let (holds, total) = resize(&mut live, task, grown);
        if tasks.tasks[task].buffer.is_none() && !tasks.tasks[task].writes_state {
            reserved = answer_bytes;
        }
        peak = peak.max(reserved + total + scratch);
        keeps.clear();
        for (buffer, first) in still_needed.drain(still_needed.len() - reads.len() - 1..) {
            let kept = first.min(live[buffer].end)..live[buffer].end;
            keeps.push((buffer, resize(&mut live, buffer, kept).0));
        }
        if let Some(entries) = record {
            entries.push(ScheduleEntry {
                task,
                band: index,
                scratch,
                reserved,
                holds,
                keeps: keeps.clone(),
            });
        }
    }
    peak
}

struct Order<'a> {
    tasks: &'a Tasks,
    /// The bands done, by task.
    done: Vec<usize>,
    entries: Vec<(usize, usize)>,
}

impl Order<'_> {
    /// Runs bands of `task`, and first those that they read, until it has `rows` final rows or is done.
    fn pull(&mut self, task: usize, rows: usize) {
        let bands = &self.tasks.tasks[task].bands;
        while let Some(band) = bands.get(self.done[task])
            && self.done[task].checked_sub(1).is_none_or(|last| bands[last].ready < rows)
        {
            band.reads.iter().for_each(|(buffer, rows)| self.pull(*buffer, rows.end));
            self.entries.push((task, self.done[task]));
            self.done[task] += 1;
        }
    }
}
