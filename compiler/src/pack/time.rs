//! An estimate of an inference's time, with no emulator.
//!
//! A model is a list of amounts of [`Work`], whose costs are fitted to the counts of `sharpbit profile`.

use sharpbit_model::Model;
use sharpbit_model::code::Search;
use sharpbit_model::graph::operators::Add;
use sharpbit_model::graph::{Node, Operator};
use sharpbit_model::input::Input;
use sharpbit_model::target::Core;
use sharpbit_runtime::ReadingType;

use super::Image;

#[derive(Clone, Copy, Debug)]
enum Work {
    /// What every inference does once, with a cold cache.
    Start,
    /// One cycle of a kernel's own estimate for its multiply-adds.
    KernelCycle,
    /// Starting a kernel on a band of rows.
    Step,
    CopyByte,
    ScaleReading,
    CheckRange,
    /// One sample in one stage of a frame's Fourier transform.
    Butterfly,
    PoolTap,
    GlobalMax,
    GlobalSum,
    Add,
    Product,
    /// From a sum to an activation or a score.
    Rescale,
    ReadScore,
    PairCategory,
    /// One output that changes between two categories.
    Flip,
    CompareWord,
    LogAdd,
    ListWord,
}

impl Work {
    /// Returns the cycles with flash waits on m0 and m4, and the instructions on m55 and rv32.
    fn get_cost(self, core: Core) -> f64 {
        let costs: [f64; 4] = match self {
            Self::CopyByte => [12.3, 8.2, 4.2, 7.03],
            Self::ScaleReading => [189.0, 55.4, 35.0, 57.0],
            Self::CheckRange => [69.8, 34.9, 30.6, 21.7],
            Self::Butterfly => [50.4, 10.9, 7.78, 17.5],
            Self::Start => [13900.0, 1380.0, 685.0, 891.0],
            Self::ReadScore => [164.0, 52.5, 51.5, 33.4],
            Self::PairCategory => [21.5, 12.6, 5.99, 12.4],
            Self::Flip => [34.1, 21.8, 16.3, 15.6],
            Self::CompareWord => [114.0, 55.2, 37.1, 39.9],
            Self::LogAdd => [64.2, 44.0, 28.8, 29.0],
            Self::ListWord => [57.8, 28.5, 17.0, 16.5],
            Self::PoolTap => [16.2, 7.28, 3.88, 7.12],
            Self::GlobalMax => [11.7, 3.22, 0.748, 5.51],
            Self::GlobalSum => [6.53, 3.99, 1.6, 3.41],
            Self::Add => [35.3, 10.3, 3.64, 18.3],
            Self::Product => [84.0, 16.7, 14.0, 21.5],
            Self::KernelCycle => [0.963, 0.989, 1.16, 1.1],
            Self::Step => [14.3, 99.6, 46.9, 45.8],
            Self::Rescale => [33.2, 10.7, 7.46, 7.0],
        };
        costs[core as usize]
    }
}

/// Returns a factor on an estimate that covers its largest shortfall on the networks that the costs were fitted to.
pub fn get_time_margin(core: Core) -> f64 {
    if core == Core::M4 { 1.1 } else { 1.16 }
}

impl Image {
    /// Returns the cycles of an average inference with the waits for flash, or the instructions on a core with no cycle model.
    /// It is `None` if `model` has an operator that training never makes.
    pub fn estimate_cycles(&self, model: &Model, core: Core) -> Option<usize> {
        let mut amounts = vec![
            (Work::Start, 1),
            (Work::KernelCycle, self.cycles as usize),
            (Work::Step, self.steps.len()),
        ];
        amounts.extend(list_input_work(&model.input));
        for node in &model.nodes {
            amounts.extend(list_node_work(&model.nodes, node)?);
        }
        amounts.extend(list_decoder_work(model));
        Some(
            amounts.into_iter().map(|(work, count)| work.get_cost(core) * count as f64).sum::<f64>()
                as usize,
        )
    }
}

fn list_input_work(input: &Input) -> Vec<(Work, usize)> {
    let taken = input.taken();
    let conversion = match taken.reading {
        ReadingType::U8 | ReadingType::I8 => Work::CopyByte,
        ReadingType::I16 | ReadingType::I32 | ReadingType::F32 => Work::ScaleReading,
    };
    let mut amounts = vec![(conversion, taken.shape.values())];
    amounts.extend((!input.ranges.is_empty()).then_some((Work::CheckRange, taken.shape.values())));
    amounts.extend(input.signal.as_ref().map(|signal| {
        let (frame_len, frame_count) = (signal.framing.frame, signal.framing.frames);
        (
            Work::Butterfly,
            input.layout.shape.channels * frame_count * frame_len * frame_len.ilog2() as usize,
        )
    }));
    amounts
}

fn list_node_work(nodes: &[Node], node: &Node) -> Option<Vec<(Work, usize)>> {
    let output_count = node.get_output().shape.values();
    let count_inputs = || node.get_inputs(nodes)[0].shape.values();
    Some(match &node.operator {
        Operator::Input(_) | Operator::Conv(_) | Operator::Depthwise(_) => vec![],
        Operator::Dense(_) | Operator::Scores(_) => vec![(Work::Rescale, output_count)],
        Operator::MaxPool(pool) => vec![(Work::PoolTap, output_count * pool.window.taps())],
        Operator::GlobalMax(_) => vec![(Work::GlobalMax, count_inputs())],
        Operator::GlobalAverage(_) => {
            vec![(Work::GlobalSum, count_inputs()), (Work::Rescale, output_count)]
        }
        Operator::Add(Add::Native(_)) => vec![(Work::Add, output_count)],
        Operator::Products(_) => vec![(Work::Product, output_count)],
        _ => return None,
    })
}

fn list_decoder_work(model: &Model) -> Vec<(Work, usize)> {
    let (code, decoding) = (&model.coding.code, model.decoding());
    let count_categories = || 1usize << code.labels;
    // In a Gray code, label `index` changes in one category of 2^(index + 1).
    let count_flips = || {
        let labels = code.subsets.iter().flatten();
        count_categories() + labels.map(|&index| count_categories() >> (index + 1)).sum::<usize>()
    };
    let mut amounts = match &decoding.search {
        None | Some(Search::Signs | Search::Outputs { .. }) => vec![],
        Some(Search::Votes { .. } | Search::Syndrome { .. } | Search::Tree { .. }) => {
            vec![(Work::ReadScore, 2 * code.outputs())]
        }
        Some(Search::Top { k }) => vec![(Work::ReadScore, k * code.outputs())],
        Some(Search::Table { codewords }) => vec![(Work::CompareWord, codewords.len())],
        Some(Search::Pairs { .. }) => {
            vec![(Work::PairCategory, count_categories()), (Work::ReadScore, code.outputs())]
        }
        Some(Search::Walk { .. }) => vec![(Work::Flip, count_flips())],
        Some(Search::Count { most, .. }) if code.is_identity() => {
            vec![(Work::LogAdd, code.labels * (most + 1))]
        }
        Some(Search::Count { .. }) => {
            vec![(Work::Flip, count_flips()), (Work::LogAdd, count_categories())]
        }
    };
    amounts.extend([(Work::ReadScore, code.outputs()), (Work::ListWord, decoding.list.len())]);
    amounts
}
