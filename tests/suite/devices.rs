//! Training with CUDA's operations, against the CPU's fused ones.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rand::RngExt;
use sharpbit_compiler::quantize;
use sharpbit_data::scenes::Split;
use sharpbit_data::{Data, Dataset, Subset};
use sharpbit_model::code::Task;
use sharpbit_model::layout::Layout;
use sharpbit_model::network::FloatModel;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{LabelSet, ReadingType};
use sharpbit_trainer::config::Config;
use sharpbit_trainer::learn::{
    Device, Objective, OptimizerSnapshot, Progress, State, TrainingRun, Watcher,
};

use crate::support::SCENES;

const LABELS: usize = 6;
const ROWS: usize = 96;
const DENSE: &str = "network.layers = [{ kind = 'dense', units = 12 }]";
const IMAGE: &str = "network.layers = [
    { kind = 'conv', channels = 5, kernel = [4, 3], stride = [2, 1] }, { kind = 'depthwise', kernel = 3 },
    { kind = 'max-pool', stride = 1, kernel = 2 }, { kind = 'residual', channels = 6, stride = 2 }, { kind = 'global-max' }]";

/// Each epoch's loss for each member, and the state after the first epoch.
#[derive(Default)]
struct Record(Mutex<BTreeMap<[usize; 2], f64>>, Mutex<State>);

impl Watcher for Record {
    fn progress(&self, Progress { first_member, members, epoch, loss, .. }: Progress) {
        self.0
            .lock()
            .unwrap()
            .extend((first_member..first_member + members).map(|member| ([epoch, member], loss)));
    }

    fn epoch(
        &self,
        first: usize,
        stand: &dyn Fn() -> OptimizerSnapshot,
    ) -> sharpbit_model::Result<()> {
        self.1.lock().unwrap().entry(first).or_insert_with(stand);
        Ok(())
    }
}

/// Small images whose first pixels tell their labels. Lists have about a dozen.
fn rows(task: Task) -> Dataset {
    let (rng, shape) =
        (&mut stream(0, Purpose::Scene, 0), Shape { height: 8, width: 5, channels: 2 });
    let true_label_sets = Vec::from_iter((0..ROWS).map(|_| match task {
        Task::Labels => (0..LABELS).filter(|_| rng.random_bool(0.3)).collect(),
        _ => LabelSet::from_iter([rng.random_range(0..LABELS)]),
    }));
    let readings = true_label_sets
        .iter()
        .flat_map(|true_labels| (0..shape.values()).map(|at| f32::from(true_labels.contains(at))));
    let raw = readings.flat_map(|reading| (reading + rng.random::<f32>()).to_le_bytes()).collect();
    let mut set = Dataset::new(Layout { reading: ReadingType::F32, shape }, raw);
    set.groups = (0..ROWS).map(|_| rng.random_range(0..8)).collect();
    set.add_true_labels(true_label_sets);
    set
}

fn agree(device: Device, text: &str, data: &Subset, pretrained: Option<&FloatModel>) -> FloatModel {
    let config: &Config =
        &toml::from_str(&format!("{text}\ntraining.batch = 32\ntraining.learning-rate = 0.003"))
            .unwrap();
    let names = Vec::from_iter(
        (0..if let Subset::File(..) = data { LABELS } else { 10 }).map(|label| label.to_string()),
    );
    let objective = &Objective::new(config, &names, data.counts()).unwrap();
    let training_run =
        |device| TrainingRun { config, objective, data, pretrained, epochs: 2, seed: 1, device };
    let [(ours, expected), (theirs, found)] = [Device::Cpu, device].map(|device| {
        let record = Record::default();
        (training_run(device).train(&State::new(), &record).unwrap(), record)
    });
    let losses = |record: &Record| {
        [1, 2].map(|epoch| {
            record
                .0
                .lock()
                .unwrap()
                .range([epoch, 0]..[epoch + 1, 0])
                .map(|entry| entry.1)
                .sum::<f64>()
        })
    };
    let (expected_losses, found_losses) = (losses(&expected), losses(&found));
    println!("losses {expected_losses:.5?} on the CPU, {found_losses:.5?} on {device:?}");
    assert!(
        expected_losses.iter().zip(found_losses).all(|(a, b)| (a - b).abs() < 1e-3 * a),
        "{text}"
    );

    let sample = training_run(device).sample();
    let gap = |a: &FloatModel, b: &FloatModel| {
        let [a, b] = [a, b].map(|model| model.fold().scores(&sample.raw));
        // No ranking depends on a constant, so that bias wanders with the rounding of its gradient.
        let gaps = || a.iter().zip(&b).map(|(a, b)| f64::from(a - b));
        let constant =
            if config.task == Task::Rank { gaps().sum::<f64>() / a.len() as f64 } else { 0.0 };
        gaps().map(|gap| (gap - constant).abs()).sum::<f64>()
    };
    let learned = gap(
        &ours,
        &TrainingRun { epochs: 0, ..training_run(Device::Cpu) }.train(&State::new(), &()).unwrap(),
    );
    let resumed = training_run(device).train(&found.1.into_inner().unwrap(), &()).unwrap();
    assert!(
        gap(&ours, &theirs) < 0.02 * learned && gap(&theirs, &resumed) < 0.02 * learned,
        "{text}: {} and {} of {learned}",
        gap(&ours, &theirs),
        gap(&theirs, &resumed)
    );
    ours
}

fn all_agree(device: Device) {
    for text in [
        format!(
            "{IMAGE}\nhead = {{ kind = 'quadratic', features = 5 }}\ntraining.sparsity = 0.2\ntraining.shift = 2"
        ),
        format!(
            "{IMAGE}\ncode = 'hamming'\nensemble = {{ members = 4, bagging = true }}\ntraining.shift = 1\ntraining.teachers = 2"
        ),
        format!(
            "{DENSE}\ncode = 'repetition'\ntraining.frequency-weighted = true\ntraining.dropout = 0.3\ntraining.noise = 0.3\ntraining.input-dropout = 0.1"
        ),
        format!("{DENSE}\ntraining.loss = 'decoder'\nprior = 0.5"),
        format!("{DENSE}\ntraining.loss = 'decoder'\ncode = 'repetition'\nensemble.members = 1"),
        format!("{DENSE}\ntraining.loss = 'decoder'\ncode = 'sparse'\nprior = 1.0"),
        format!("{DENSE}\ntraining.loss = 'decoder'\ncode = 'all-pairs'"),
        format!("{DENSE}\ntraining.loss = 'decoder'\ncode = 'all-pairs'\ndecoder = 'listed'"),
        format!("{DENSE}\ncount.kind = 'head'"),
        format!("{DENSE}\ncount.kind = 'prior'\ncode = 'hamming'"),
        format!("{DENSE}\ntask = 'top-k'\nk = 1"),
        format!("{DENSE}\ntask = 'top-k'\ntraining.teachers = 1"),
        format!("{DENSE}\ntask = 'rank'"),
    ] {
        let set = rows(toml::from_str::<Config>(&text).unwrap().task);
        agree(device, &text, &Subset::File(&set, (0..ROWS as u32).collect()), None);
    }
    let scenes = Data::open(&[SCENES.to_owned()], Split::Train, &Default::default(), None).unwrap();
    let layers = "network.layers = [{ kind = 'conv', channels = 4, kernel = 4, stride = 4 }, { kind = 'dense', units = 8 }]\nensemble.members = 2\ntraining.noise = 0.1";
    let data = &scenes.part(None, 64, 0);
    let pretrained = agree(device, layers, data, None);
    let float =
        agree(device, &format!("{layers}\ntransfer = 'donor'"), data, Some(&pretrained)).fold();

    let config = &Config::default();
    let objective = &Objective::new(config, &scenes.label_names(), data.counts()).unwrap();
    let training_run = |device| TrainingRun {
        config,
        objective,
        data,
        pretrained: None,
        epochs: 2,
        seed: 1,
        device,
    };
    let ranges = quantize::tight_ranges(&float, &training_run(device).sample().raw);
    let [before, ours, theirs] = [
        float.clone(),
        training_run(Device::Cpu).fine_tune(&float, &ranges).unwrap(),
        training_run(device).fine_tune(&float, &ranges).unwrap(),
    ]
    .map(|model| {
        Vec::from_iter(model.model().parameters.iter().flat_map(|stage| stage.weight.clone()))
    });
    let gap = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>();
    assert!(
        gap(&ours, &theirs) < 0.1 * gap(&ours, &before),
        "{} of {}",
        gap(&ours, &theirs),
        gap(&ours, &before)
    );
}

#[test]
fn the_portable_operations_train_every_model_as_the_fused_ones_do() {
    all_agree(Device::Portable);
}

#[cfg(feature = "cuda")]
#[test]
fn the_gpu_trains_every_model_as_the_cpu_does() {
    all_agree(Device::Cuda);
}

#[cfg(not(feature = "cuda"))]
#[test]
fn asking_for_cuda_without_it_says_how_to_get_it() {
    crate::support::Desk::new()
        .refuses("train missing.csv --device cuda -o m.sbit", &["--features cuda", "--device cpu"]);
}
