//! Seeded random models of every layer kind, with awkward shapes.

use std::num::NonZeroUsize;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use sharpbit_compiler::pack::{Image, Style, pack_in_style};
use sharpbit_compiler::quantize;
use sharpbit_data::{Data, Dataset, Rows};
use sharpbit_model::Model;
use sharpbit_model::code::prior::prior;
use sharpbit_model::code::{Code, Coding, Count, Counts, Decoder, Decoding, Task};
use sharpbit_model::columns::{Columns, Features, Recorded};
use sharpbit_model::geometry::Stage;
use sharpbit_model::graph::operators::{Conv, Scores};
use sharpbit_model::graph::{Operator, Rounding};
use sharpbit_model::input::{Input, fit_ranges};
use sharpbit_model::integer::reference;
use sharpbit_model::layout::Layout;
use sharpbit_model::network::{FloatModel, Folded, Parameters};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::signal::Framing;
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::reference::layers::Shape;
use sharpbit_runtime::{Calibration, ReadingType};
use sharpbit_trainer::config::{Config, Ensemble, Extent, Head, Layer, Members, Network};
use sharpbit_trainer::features::{create_signal, fit_novelty_detector};
use sharpbit_trainer::network::build_graph;

pub struct Case {
    pub model: Model,
    /// Each member before quantization.
    pub members: Vec<Folded>,
    /// Inputs like those that it was calibrated on.
    pub usual: Vec<u8>,
    /// Two usual inputs, and one of extremes that saturates.
    pub raw: Vec<u8>,
}

fn pick<T: Copy>(rng: &mut impl Rng, options: &[T]) -> T {
    *options.choose(rng).unwrap()
}

pub fn counts(rng: &mut impl Rng, labels: usize) -> Counts {
    let category =
        |_| ((0..labels).filter(|_| rng.random_bool(0.3)).collect(), rng.random_range(1..9));
    (0..12).map(category).collect()
}

/// Every task, code and decoder.
fn coding(rng: &mut impl Rng) -> Coding {
    loop {
        let labels = pick(rng, &[2, 3, 5, 8, 10, 33, 70]);
        let seen = counts(rng, labels);
        let code = match rng.random_range(0..7) {
            0 => Code::sparse(labels, &seen),
            1 => Code::all_pairs(labels.min(8)),
            2 => Code::hamming(labels),
            3 => Code::repetition(labels, rng.random_range(2..=3)),
            _ => Code::identity(labels),
        };
        let mut coding = Coding {
            decoder: pick(rng, &[Decoder::Soft, Decoder::Soft, Decoder::Table, Decoder::Listed]),
            ..Coding::of(code)
        };
        let (least, most) = (rng.random_range(0..=2), rng.random_range(2..=labels));
        match rng.random_range(0..8) {
            0 | 1 => coding.prior = prior(labels, &seen, coding.decoder, 1.0),
            2 => coding.count = Some(Count::fixed(least, most, &seen)),
            3 => coding.count = Some(Count { least, most, prior: Vec::new() }),
            4 => (coding.task, coding.k) = (Task::TopK, most - 1),
            _ => {}
        }
        if Decoding::new(&coding).is_ok() {
            return coding;
        }
    }
}

fn layers(rng: &mut impl Rng, shape: Shape) -> Vec<Layer> {
    let count = |rng: &mut _, options: &[usize]| NonZeroUsize::new(pick(rng, options)).unwrap();
    let extent = |rng: &mut _, options: &[usize]| match shape.width > 1
        && pick(rng, &[true, false, false])
    {
        true => Extent::Each([count(rng, options), count(rng, options)]),
        false => Extent::Same(count(rng, options)),
    };
    let mut layers = Vec::new();
    for _ in 0..if shape.pixels() > 1 { rng.random_range(0..=4) } else { 0 } {
        let channels = count(rng, &[1, 2, 3, 4, 5, 7, 8, 10, 12, 13, 16, 19, 24, 33]);
        let (kernel, stride) =
            (extent(rng, &[1, 2, 3, 3, 3, 4, 5]), Some(extent(rng, &[1, 1, 1, 2, 3])));
        layers.push(match rng.random_range(0..8) {
            0..4 => Layer::Conv { channels, kernel, stride },
            4 | 5 => Layer::Depthwise { kernel, stride },
            6 => Layer::Residual { channels, stride },
            _ => Layer::MaxPool { kernel: Some(extent(rng, &[1, 2, 2, 3])), stride },
        });
    }
    if shape.pixels() > 1 {
        layers.extend(pick(
            rng,
            &[None, None, Some(Layer::GlobalMax {}), Some(Layer::GlobalAverage {})],
        ));
    }
    layers.extend(
        (0..pick(rng, &[0, 0, 1, 2]))
            .map(|_| Layer::Dense { units: count(rng, &[1, 3, 6, 9, 16, 37]) }),
    );
    layers
}

fn inputs(rng: &mut impl Rng, layout: Layout, count: usize, extreme: bool) -> Vec<u8> {
    let reading = |at: usize| {
        let share: f64 =
            if extreme { pick(rng, &[-1e4, 1e4]) } else { rng.random_range(-1.0..1.0) };
        let channel = (at % layout.shape.channels) as f64;
        // Some channels have a long tail.
        let share =
            if at % layout.shape.channels % 3 == 1 && !extreme { share.powi(5) } else { share };
        match layout.reading {
            ReadingType::U8 | ReadingType::I8 => vec![(100.0 + 90.0 * share) as u8],
            ReadingType::I16 => ((channel + 900.0 * share) as i16).to_le_bytes().to_vec(),
            ReadingType::I32 => ((1e6 * (channel + share)) as i32).to_le_bytes().to_vec(),
            ReadingType::F32 => {
                (((share + 3.0) * 1e3f64.powf(channel % 5.0 - 2.0)) as f32).to_le_bytes().to_vec()
            }
        }
    };
    (0..count * layout.shape.values()).flat_map(reading).collect()
}

impl Case {
    pub fn random(seed: u64) -> Self {
        let rng = &mut stream(seed, Purpose::Weights, 0);
        let [height, width, channels] = match rng.random_range(0..6) {
            0 => [1, 1, pick(rng, &[1, 5, 64, 131, 700])],
            1 => [rng.random_range(2..70), 1, rng.random_range(1..10)],
            _ => [rng.random_range(1..16), rng.random_range(2..16), pick(rng, &[1, 1, 2, 3, 4, 8])],
        };
        let shape = Shape { height, width, channels };
        let reading = pick(
            rng,
            &[
                ReadingType::U8,
                ReadingType::U8,
                ReadingType::I16,
                ReadingType::I32,
                ReadingType::F32,
            ],
        );
        let flatten = rng.random_bool(0.05);
        let taken = if flatten { Shape::flat(shape.values()) } else { shape };
        let coding = coding(rng);
        let members = (0..pick(rng, &[1, 1, 1, 2])).map(|_| {
            loop {
                let head = if rng.random_bool(0.2) {
                    Head::Quadratic { features: rng.random_range(2..12) }
                } else {
                    Head::default()
                };
                let shared = rng.random_bool(0.15);
                let config = Config {
                    transfer: shared.then(Default::default),
                    ensemble: Ensemble {
                        members: NonZeroUsize::new(2).filter(|_| shared).map(Members::Count),
                        ..Ensemble::default()
                    },
                    network: Some(Network { layers: layers(rng, taken) }),
                    flatten,
                    head,
                    ..Config::default()
                };
                if build_graph(&config, taken, coding.outputs()).is_ok_and(|graph| {
                    graph.stages.iter().map(Stage::weights).sum::<usize>() < 80_000
                }) {
                    break config;
                }
            }
        });
        let members: Vec<Config> = members.collect();
        Self::new(rng, Layout { reading, shape }, &members, coding)
    }

    /// A small network behind the features of sound at this rate, or else of vibration.
    pub fn recorded(rate: Option<u64>, reading: ReadingType, [len, channels]: [usize; 2]) -> Self {
        let (rng, layout) = (
            &mut stream(len as u64, Purpose::Weights, 0),
            Layout { reading, shape: Shape { height: len, width: 1, channels } },
        );
        let features = if rate.is_some() { Features::LogMel } else { Features::Bands };
        let (recorded, window) = (
            Recorded { millihertz: rate.map(|rate| 1000 * rate), features, mixed: None },
            [len, len / 3],
        );
        let usual = Rows {
            layout,
            raw: inputs(rng, layout, 2, false),
            true_label_sets: Vec::new(),
            groups: Vec::new(),
        };
        let mut signal = create_signal(recorded, Framing::new(recorded, window).unwrap(), &usual);
        let taken = signal.extractor(layout).layout();
        let config = toml::from_str("network.layers = [{ kind = 'conv', channels = 5, kernel = 3 }, { kind = 'global-max' }]").unwrap();
        let mut model = Self::new(rng, taken, &[config], Coding::of(Code::identity(3))).model;
        // The usual inputs are familiar, and the extreme one is not.
        let windows = Rows { raw: inputs(rng, layout, 40, false), ..usual.clone() };
        let mut set = Dataset::new(
            taken,
            signal.extractor(layout).features(&[&windows.raw[..], &usual.raw].concat()),
        );
        set.add_true_labels(vec![Default::default(); 42]);
        fit_novelty_detector(&mut signal, layout, &Data::File(set), 0);
        signal.thresholds = vec![[500, -500]; 3];
        (model.input.layout, model.input.signal, model.input.ranges) =
            (layout, Some(signal), Vec::new());
        (model.columns.recorded, model.columns.window) = (Some(recorded), Some(window));
        model.validate().unwrap();
        let raw = [usual.raw, inputs(rng, layout, 1, true)].concat();
        Self { model, members: Vec::new(), usual: windows.raw, raw }
    }

    /// One member on bytes, from the layers of a configuration.
    pub fn of(layers: &str, [height, width, channels]: [usize; 3], code: Code) -> Self {
        let layout = Layout { reading: ReadingType::U8, shape: Shape { height, width, channels } };
        Self::new(
            &mut stream(0, Purpose::Weights, 0),
            layout,
            &[toml::from_str(layers).unwrap()],
            Coding::of(code),
        )
    }

    fn new(rng: &mut impl Rng, layout: Layout, configs: &[Config], coding: Coding) -> Self {
        let calibration = Rows {
            layout,
            raw: inputs(rng, layout, 48, false),
            true_label_sets: Vec::new(),
            groups: Vec::new(),
        };
        let mut input =
            Input::fit(layout, configs[0].flatten, configs[0].missing, &calibration.raw);
        if layout.shape.values().is_multiple_of(2) {
            // Ranges from few inputs leave some of the others unfamiliar.
            input.ranges = fit_ranges(layout, [&calibration.raw[..4 * layout.bytes()]]);
        }
        let (mut nodes, mut members) = (Vec::new(), Vec::new());
        for (member, config) in configs.iter().enumerate() {
            let outputs = (coding.outputs() + member) / configs.len();
            let graph = build_graph(config, input.shape(), outputs).unwrap();
            let mut uniform = |len: usize, reach: f32| {
                (0..len).map(|_| reach * rng.random_range(-1.0..1.0)).collect()
            };
            let parameters = graph.stages.iter().map(|stage| Parameters {
                weight: uniform(stage.weights(), (5.0 / stage.fan_in as f32).sqrt()),
                bias: uniform(stage.shape.channels.min(stage.weights()), 0.3),
                ..Parameters::default()
            });
            let parameters = parameters.collect();
            let float =
                FloatModel { graph, input: input.clone(), input_step: 0.01, parameters }.fold();
            let first = nodes.len();
            for mut node in quantize::nodes(&float, &calibration.raw, &[]) {
                node.inputs.iter_mut().for_each(|input| input.node += first);
                // Only a hint, so any value must give the same bits.
                node.outputs[0].density = pick(rng, &[0, node.outputs[0].density, 100]);
                nodes.push(node);
            }
            members.push(float);
        }
        let label_names = (0..coding.code.labels).map(|label| label.to_string()).collect();
        let model = Model {
            calibration: Calibration {
                slope: rng.random_range(0..=Calibration::MAX_SLOPE),
                offset: -999,
            },
            columns: Columns::default(),
            label_names,
            input,
            nodes,
            coding,
            budget: Budget::default(),
            training: Some(Default::default()),
            migration_source: None,
        };
        model.validate().unwrap();
        let raw = [inputs(rng, layout, 2, false), inputs(rng, layout, 1, true)].concat();
        Self { model, members, usual: calibration.raw, raw }
    }

    /// The fastest image, and the smallest in one of the other styles.
    pub fn images(&self, core: Core, seed: u64) -> [Image; 3] {
        let other = Style::ALL[1 + seed as usize % (Style::ALL.len() - 1)];
        [(Style::ALL[0], usize::MAX), (other, usize::MAX), (other, 0)].map(|(style, flash)| {
            pack_in_style(&self.model, self.model.hash(), core, style, flash).unwrap()
        })
    }

    /// The reference kernels' scores for each input.
    pub fn expected(&self) -> Vec<Vec<i32>> {
        let state = &mut sharpbit_model::graph::create_state(&self.model.nodes);
        self.raw
            .chunks(self.model.input.layout.bytes())
            .map(|raw| reference::trace_step(&self.model, raw, state).1)
            .collect()
    }
}

/// Every size of frame, and every type of sample.
pub fn recorded_cases() -> Vec<Case> {
    let sounds = [(8000, 900), (16_000, 1500), (44_100, 2000)]
        .map(|(rate, len)| Case::recorded(Some(rate), ReadingType::I16, [len, 1]));
    let shakes = [
        (ReadingType::I16, [50, 1]),
        (ReadingType::F32, [140, 3]),
        (ReadingType::I16, [256, 5]),
        (ReadingType::F32, [515, 1]),
    ];
    sounds
        .into_iter()
        .chain(shakes.map(|(reading, sides)| Case::recorded(None, reading, sides)))
        .collect()
}

/// Shapes at the edges of the kernels: the longest unrolled loops, sums that need every bit, many pixels.
pub fn edge_cases() -> Vec<Case> {
    let conv =
        |channels: usize| format!(r#"{{ kind = "conv", channels = {channels}, kernel = 3 }}"#);
    let network = |layers: &[String]| format!("network.layers = [{}]", layers.join(","));
    let mut cases = vec![
        Case::of(&network(&[conv(128), conv(9)]), [4, 5, 4], Code::identity(3)),
        Case::of(&network(&[conv(5)]), [3, 4, 300], Code::identity(256)),
        Case::of(
            &network(&[]),
            [1, 1, 9],
            Code::sparse(256, &counts(&mut stream(0, Purpose::Scene, 0), 256)),
        ),
        Case::of(
            r#"network.layers = [{ kind = "global-average" }]"#,
            [2, 700, 5],
            Code::all_pairs(12),
        ),
        Case::of(
            r#"network.layers = [{ kind = "depthwise", kernel = [9, 7] }]"#,
            [8, 8, 6],
            Code::identity(1),
        ),
    ];
    // The brightest input fills the halfwords that an average is summed in.
    cases[3].raw.extend(vec![255; 2 * 700 * 5]);
    // Weights of one sign and full size break the bound that paired weights need, and that exact floats need.
    for (layers, shape) in [(network(&[conv(3)]), [3, 3, 70]), (network(&[]), [1, 1, 1500])] {
        let mut case = Case::of(&layers, shape, Code::identity(2));
        if let Operator::Conv(Conv { weights, .. }) | Operator::Scores(Scores { weights }) =
            &mut case.model.nodes[1].operator
        {
            weights.values.fill(127);
            let rescale = sharpbit_runtime::reference::Rescale { bias: 1, multiplier: 200 };
            weights.rounding = Rounding::Native(vec![rescale; weights.rounding.count_channels()]);
        }
        case.raw.extend(vec![255; case.model.input.layout.bytes()]);
        cases.push(case);
    }
    cases.extend(recorded_cases());
    cases
}
