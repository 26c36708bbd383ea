use rand::RngExt;
use sharpbit_model::network::{Graph, Parameters};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::reference::layers::Shape;

use super::augment::Augmenter;
use super::backend::{Adam, BETAS, Backend};
use super::fused::Fused;
use super::network::{Network, initial};
use super::portable::Portable;
use crate::config::Config;
use crate::network::build_graph;

const OUTPUTS: usize = 3;

struct Case {
    config: Config,
    graph: Graph,
    input: Vec<f32>,
    targets: Vec<f32>,
}

impl Case {
    /// Half the mean squared error, and its gradient for each variable.
    fn run<B: Backend>(
        &self,
        mut backend: B,
        parameters: &[Parameters],
        sparsity: f32,
        ranges: &[[f32; 2]],
    ) -> (f64, Vec<Vec<f32>>) {
        let mut network =
            Network::new(&self.graph, &[parameters], |values| backend.variable(values));
        (network.sparsity, network.ranges) = (sparsity, ranges);
        let mut augmenter = Augmenter::new(&backend, &self.config.training, 0);
        let input = backend.constant(&self.input);
        let count = self.targets.len();
        let logits =
            network.forward(&mut backend, input, Some((&mut augmenter, count / OUTPUTS))).output;
        let errors = Vec::from_iter(
            backend.values(&logits).iter().zip(&self.targets).map(|(logit, target)| logit - target),
        );
        backend.backward(logits, &Vec::from_iter(errors.iter().map(|error| error / count as f32)));
        // After one step, the first moment is a share of the gradient.
        let gradient = |variable: &mut B::Tensor| {
            let zeros = vec![0.0; backend.values(variable).len()];
            let mut moments = backend.moments(variable, &[zeros.clone(), zeros]);
            backend.update(variable, &mut moments, Adam { step: 1, rate: 0.0, decay: 0.0 });
            backend.saved_moments(variable, &moments)[0]
                .iter()
                .map(|moment| moment / (1.0 - BETAS[0]) as f32)
                .collect()
        };
        let loss = errors.iter().map(|&error| f64::from(error).powi(2) / 2.0 / count as f64).sum();
        (loss, network.parameters.iter_mut().flatten().map(gradient).collect())
    }
}

fn variables(parameters: &mut [Parameters]) -> impl Iterator<Item = &mut Vec<f32>> {
    parameters
        .iter_mut()
        .flat_map(|stage| [&mut stage.weight, &mut stage.bias, &mut stage.gain])
        .filter(|values| !values.is_empty())
}

fn norm(vector: &[f32]) -> f32 {
    vector.iter().map(|value| value * value).sum::<f32>().sqrt()
}

/// Compares the fused gradients with central differences along their own direction and a random one,
/// and then with the portable ones, on inputs that are partly blank so that maxima tie.
fn check_gradients(config: &str, [height, width, channels]: [usize; 3], samples: usize) {
    let (config, shape): (Config, _) =
        (toml::from_str(config).unwrap(), Shape { height, width, channels });
    let (graph, mut rng) =
        (build_graph(&config, shape, OUTPUTS).unwrap(), stream(1, Purpose::Weights, 0));
    let mut parameters = initial(&graph, &[0.1; OUTPUTS], &mut rng);
    let mut noise =
        |len: usize| -> Vec<f32> { (0..len).map(|_| rng.random_range(-1.0..1.0)).collect() };
    for values in parameters.iter_mut().flat_map(|stage| [&mut stage.bias, &mut stage.gain]) {
        *values = values
            .iter()
            .zip(noise(values.len()))
            .map(|(value, noise)| value.abs() + 0.3 * noise)
            .collect();
    }
    let mut case = Case {
        config,
        graph,
        input: noise(samples * shape.values()),
        targets: noise(samples * OUTPUTS),
    };

    let mut checked = 0;
    for (index, gradient) in
        case.run(Fused::default(), &parameters, 0.0, &[]).1.into_iter().enumerate()
    {
        for direction in [gradient.clone(), noise(gradient.len())] {
            let unit =
                Vec::from_iter(direction.iter().map(|part| part / norm(&direction).max(1e-12)));
            let at = |step: f32| {
                let mut moved = parameters.clone();
                variables(&mut moved)
                    .nth(index)
                    .unwrap()
                    .iter_mut()
                    .zip(&unit)
                    .for_each(|(value, unit)| *value += step * unit);
                case.run(Fused::default(), &moved, 0.0, &[]).0
            };
            let numeric = ((at(1e-3) - at(-1e-3)) / 2e-3) as f32;
            let analytic: f32 = gradient.iter().zip(&unit).map(|(slope, unit)| slope * unit).sum();
            let tolerance = 0.03 * norm(&gradient) + 1e-4;
            assert!(
                (numeric - analytic).abs() < tolerance,
                "variable {index}: {numeric} against {analytic}"
            );
            checked += usize::from(analytic.abs() > 5.0 * tolerance);
        }
    }
    assert!(checked >= 4, "the gradients are too small for the comparison to mean anything");

    case.input
        .chunks_mut(shape.values())
        .for_each(|input| input[..shape.values() * 2 / 3].fill(0.0));
    // Steps are coarse, so that no value is close enough to half of one for the two to round it apart.
    let ranges = vec![[-30.0, 0.9]; case.graph.stages.len()];
    for (sparsity, ranges) in [(0.0, &[][..]), (0.5, &[]), (0.0, &ranges)] {
        let (loss, fused) = case.run(Fused::default(), &parameters, sparsity, ranges);
        let (again, portable) =
            case.run(Portable::new(dfdx::tensor::Cpu::default()), &parameters, sparsity, ranges);
        assert!(
            (loss - again).abs() < 1e-4 * loss,
            "{loss} against {again}, with {sparsity} and {ranges:?}"
        );
        for (index, (fused, portable)) in fused.iter().zip(portable).enumerate() {
            let gaps = Vec::from_iter(fused.iter().zip(portable).map(|(a, b)| a - b));
            assert!(
                norm(&gaps) < 2e-3 * norm(fused) + 1e-6,
                "variable {index}: {} of {}, with {sparsity}",
                norm(&gaps),
                norm(fused)
            );
        }
    }
}

#[test]
fn image_gradients_match_finite_differences() {
    let config = r#"network.layers = [
        { kind = "conv", channels = 5, kernel = [4, 3], stride = [2, 1] },
        { kind = "depthwise", kernel = 3, stride = 2 },
        { kind = "conv", channels = 4, kernel = 1 },
        { kind = "max-pool", kernel = 2, stride = 1 },
        { kind = "global-max" },
    ]"#;
    check_gradients(config, [11, 7, 2], 5);
}

#[test]
fn residual_and_quadratic_gradients_match_finite_differences() {
    let config = r#"
        network.layers = [{ kind = "residual", channels = 3 }, { kind = "residual", channels = 6, stride = 2 }]
        head = { kind = "quadratic", features = 4 }"#;
    check_gradients(config, [6, 5, 3], 8);
}

#[test]
fn series_and_dense_gradients_match_finite_differences() {
    let config = r#"network.layers = [{ kind = "conv", channels = 4, kernel = 5, stride = 2 }, { kind = "dense", units = 7 }]
        training.dropout = 0.25"#;
    check_gradients(config, [13, 1, 3], 6);
}

#[test]
fn gradients_match_when_a_batch_is_cut_into_pieces() {
    let config = r#"network.layers = [
        { kind = "conv", channels = 20, kernel = 3 },
        { kind = "conv", channels = 18, kernel = 3 },
        { kind = "global-average" },
    ]"#;
    check_gradients(config, [20, 20, 2], 3);
}

#[test]
fn gradients_match_through_several_heads() {
    check_gradients(
        "network.layers = [{ kind = 'dense', units = 9 }]\nensemble.members = 2",
        [1, 1, 5],
        6,
    );
}

#[test]
fn gradients_match_for_strides_longer_than_kernels_and_inputs() {
    let config = r#"network.layers = [
        { kind = "conv", channels = 3, kernel = 1 },
        { kind = "conv", channels = 33, kernel = [2, 5], stride = [3, 2] },
        { kind = "depthwise", kernel = [3, 1] },
        { kind = "conv", channels = 7, kernel = 3, stride = 5 },
    ]"#;
    check_gradients(config, [10, 4, 1], 9);
}
