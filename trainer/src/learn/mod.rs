//! Training: the members of an ensemble side by side, each on its own outputs and its own share of the data.

mod augment;
mod backend;
mod cuda;
mod feed;
mod fused;
mod network;
mod objective;
mod optimiser;
mod portable;
#[cfg(all(test, feature = "portable"))]
mod tests;
mod train_loop;
mod whitening;

use std::collections::BTreeMap;
use std::ops::Range;

pub use backend::Device;
pub use objective::Objective;
pub use optimiser::OptimizerSnapshot;
use rayon::prelude::*;
use sharpbit_data::{Rows, Subset};
use sharpbit_model::Result;
use sharpbit_model::input::Input;
use sharpbit_model::network::{FloatModel, Folded, Graph, Parameters};
use sharpbit_model::random::{Purpose, stream};
use train_loop::TrainLoop;
pub use whitening::MAX_WHITENED_FEATURES;
use whitening::Whitening;

use crate::config::{Config, Network as Layers, Training};
use crate::network::{build_backbone, build_graph, build_member};

/// The scenes in a generator's epoch.
pub const GENERATED_EPOCH: usize = 50_000;
/// How many inputs set the input scaling, batch norm's statistics and the activations' ranges.
const SAMPLE: usize = 2048;
/// How much of each target comes from the teachers.
const TAUGHT: f32 = 0.7;

/// Where some members that train together have got to.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// From 1, like the epoch.
    pub first_member: usize,
    pub members: usize,
    pub epoch: usize,
    pub epochs: usize,
    /// The share of this epoch.
    pub epoch_done: f64,
    /// The mean over it so far.
    pub loss: f64,
}

/// All that training needs to go on, by the index of the first member of those that train together.
pub type State = BTreeMap<usize, OptimizerSnapshot>;

/// Who follows a run.
pub trait Watcher: Sync {
    fn progress(&self, _: Progress) {}

    fn epoch(&self, _first: usize, _snapshot: &dyn Fn() -> OptimizerSnapshot) -> Result<()> {
        Ok(())
    }
}

impl Watcher for () {}

impl Device {
    /// Fails now if training on it would.
    pub fn check(self) -> Result<()> {
        if self == Self::Cuda { cuda::with_gpu(|_| Ok(())) } else { Ok(()) }
    }

    /// Does jobs on the CPU's cores at once, or in turn on a GPU, which one of them fills.
    pub fn map_parallel<J: Send, T: Send, E: Send>(
        self,
        jobs: Vec<J>,
        work: impl Fn(J) -> std::result::Result<T, E> + Sync + Send,
    ) -> std::result::Result<Vec<T>, E> {
        match self {
            Self::Cuda => jobs.into_iter().map(work).collect(),
            _ => jobs.into_par_iter().with_max_len(1).map(work).collect(),
        }
    }
}

/// One model's training. The same one gives the same model on the same kind of processor.
#[derive(Clone, Copy)]
pub struct TrainingRun<'a> {
    pub config: &'a Config,
    pub objective: &'a Objective,
    pub data: &'a Subset<'a>,
    /// The model whose backbone is taken over, frozen.
    pub pretrained: Option<&'a FloatModel>,
    pub epochs: usize,
    pub seed: u64,
    pub device: Device,
}

impl TrainingRun<'_> {
    /// Inputs drawn evenly from the data.
    pub fn sample(&self) -> Rows {
        self.data.sample(SAMPLE, self.seed)
    }

    /// The outputs of each member.
    pub fn shares(&self) -> Vec<Range<usize>> {
        self.config.shares(self.objective.coding.outputs())
    }

    /// Trains from where an earlier attempt at this run had got to, if anywhere.
    pub fn train(&self, from: &State, watcher: &dyn Watcher) -> Result<FloatModel> {
        let sample = self.sample();
        let start = self.start(&sample)?;
        let members = self.train_members(&start, &sample, 0..self.shares().len(), from, watcher)?;
        self.assemble(start, members)
    }

    /// What all members share: the input's scaling, and any frozen backbone.
    pub fn start(&self, sample: &Rows) -> Result<FloatModel> {
        if let Some(pretrained) = self.pretrained {
            let graph = build_backbone(self.config, pretrained.input.shape())?;
            let parameters = pretrained.parameters[..graph.stages.len()].to_vec();
            return Ok(FloatModel { graph, parameters, ..pretrained.clone() });
        }
        let input =
            Input::fit(sample.layout, self.config.flatten, self.config.missing, &sample.raw);
        Ok(FloatModel {
            graph: Graph::default(),
            input_step: unit_step(&input, sample),
            input,
            parameters: Vec::new(),
        })
    }

    /// What a member with this many outputs learns: its whole network, or its head on a frozen backbone.
    pub fn member_graph(&self, start: &FloatModel, outputs: usize) -> Result<Graph> {
        if self.pretrained.is_none() {
            return build_member(self.config, start.input.shape(), outputs);
        }
        let head = Config { network: Some(Layers { layers: Vec::new() }), ..self.config.clone() };
        build_member(&head, start.graph.last().1, outputs)
    }

    pub fn assemble(
        &self,
        mut model: FloatModel,
        members: Vec<Vec<Parameters>>,
    ) -> Result<FloatModel> {
        // A head on a frozen backbone has no input stage of its own in the whole.
        model.parameters.extend(
            members
                .into_iter()
                .flat_map(|member| member.into_iter().skip(self.pretrained.iter().len())),
        );
        Ok(FloatModel {
            graph: build_graph(self.config, model.input.shape(), self.objective.coding.outputs())?,
            ..model
        })
    }

    /// The learned values of some members. Each is the same whatever others it trains beside.
    pub fn train_members(
        &self,
        start: &FloatModel,
        sample: &Rows,
        which: Range<usize>,
        from: &State,
        watcher: &dyn Watcher,
    ) -> Result<Vec<Vec<Parameters>>> {
        let (shares, ensemble) = (self.shares(), self.config.ensemble);
        let fit_whitening = || Whitening::fit(start, &self.member_graph(start, 1)?, sample);
        let whitening = self.config.training.whiten.then(fit_whitening).transpose()?;
        let frozen = whitening
            .as_ref()
            .map(|whitening| whitening.to_network(start))
            .or_else(|| self.pretrained.map(|_| start.fold()));
        let mut teams = Vec::new();
        for alike in Vec::from_iter(which).chunk_by(|&a, &b| shares[a].len() == shares[b].len()) {
            let graph = self.member_graph(start, shares[alike[0]].len())?;
            let size = match self.device {
                Device::Cpu => 1,
                _ => portable::team_size(&[&start.graph, &graph], self.config.training.batch.get()),
            };
            teams.extend(
                alike.chunks(size).map(|team| (team[0]..team[0] + team.len(), graph.clone())),
            );
        }
        let train = |(team, graph): (Range<usize>, Graph)| {
            let bag = |member: usize| match ensemble.bagging {
                true => self.data.bag([member, shares.len()], ensemble.share, self.seed),
                false => self.data.clone(),
            };
            let train_loop = TrainLoop {
                training_run: *self,
                scaled: start,
                frozen: frozen.as_ref(),
                graph: &graph,
                first: team.start,
                data: &Vec::from_iter(team.clone().map(bag)),
                shares: &shares[team.clone()],
                teachers: &[],
                taught: TAUGHT,
                ranges: &[],
                sample,
            };
            self.train_team(
                train_loop,
                from.get(&team.start).unwrap_or(&OptimizerSnapshot::default()),
                watcher,
            )
        };
        let mut members = self.device.map_parallel(teams, train)?.concat();
        if let Some(whitening) = whitening {
            members.iter_mut().for_each(|stages| whitening.fold_into(&mut stages[1]));
        }
        Ok(members)
    }

    fn train_team(
        &self,
        train_loop: TrainLoop,
        from: &OptimizerSnapshot,
        watcher: &dyn Watcher,
    ) -> Result<Vec<Vec<Parameters>>> {
        let base_logits = self.objective.base_logits();
        let initial = |seed: u64| {
            let of_member = |(share, member): (&Range<usize>, usize)| {
                network::initial(
                    train_loop.graph,
                    &base_logits[share.clone()],
                    &mut stream(seed, Purpose::Weights, member as u64),
                )
            };
            Vec::from_iter(train_loop.shares.iter().zip(train_loop.first..).map(of_member))
        };
        // Teachers share the scaling. They differ in all else that is random.
        let teacher = |number: usize| {
            let training_run = TrainingRun {
                seed: self.seed ^ (number as u64 + 1) << 48,
                ..train_loop.training_run
            };
            let members = TrainLoop { training_run, ..train_loop }.run(
                &initial(training_run.seed),
                &OptimizerSnapshot::default(),
                &(),
            )?;
            let folded = |parameters| {
                FloatModel {
                    graph: train_loop.graph.clone(),
                    parameters,
                    ..train_loop.scaled.clone()
                }
                .fold()
            };
            Result::<_>::Ok(members.into_iter().map(folded).collect())
        };
        let needed = if from.epochs_done < self.epochs { self.config.training.teachers } else { 0 };
        let teachers = self.device.map_parallel((0..needed).collect(), teacher)?;
        TrainLoop { teachers: &teachers, ..train_loop }.run(&initial(self.seed), from, watcher)
    }

    /// Trains a copy of `float` to give its answers while weights are rounded, and activations to `ranges`.
    pub fn fine_tune(&self, float: &Folded, ranges: &[[f32; 2]]) -> Result<Folded> {
        let (model, batch) = (float.model(), self.config.training.batch);
        let training =
            Training { learning_rate: 3e-4, weight_decay: 0.0, batch, ..Training::default() };
        let train_loop = TrainLoop {
            training_run: TrainingRun {
                config: &Config { training, ..self.config.clone() },
                ..*self
            },
            scaled: model,
            frozen: None,
            graph: &model.graph,
            first: 0,
            data: std::slice::from_ref(self.data),
            shares: &Config::default().shares(self.objective.coding.outputs()),
            teachers: &[vec![float.clone()]],
            taught: 1.0,
            ranges,
            sample: &self.data.rows(0..0),
        };
        let parameters = train_loop
            .run(std::slice::from_ref(&model.parameters), &OptimizerSnapshot::default(), &())?
            .concat();
        Ok(FloatModel { parameters, ..model.clone() }.fold())
    }
}

/// The step that gives the network's inputs a mean square of 1, or a flag a size of 1.
fn unit_step(input: &Input, sample: &Rows) -> f32 {
    if sample.are_flags() {
        return input
            .floats(&sample.raw, 1.0)
            .iter()
            .fold(1.0, |most: f32, value| most.max(value.abs()))
            .recip();
    }
    let squares = |raw: &[u8]| {
        input.floats(raw, 1.0).iter().map(|&value| f64::from(value * value)).sum::<f64>()
    };
    let mean_square = sample.inputs().map(squares).sum::<f64>()
        / (sample.len() * sample.layout.shape.values()) as f64;
    mean_square.sqrt().max(1.0).recip() as f32
}
