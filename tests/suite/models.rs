//! Quantization, the host's evaluation and the model file.

use rand::RngExt;
use sharpbit_compiler::pack::pack;
use sharpbit_model::Model;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::integer::{FORMAT, reference};
use sharpbit_model::metrics::Tally;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::LabelSet;

use crate::random::{Case, edge_cases};

#[test]
fn the_fast_evaluator_gives_the_reference_bits() {
    for (index, case) in (0..300).map(Case::random).chain(edge_cases()).enumerate() {
        assert_eq!(
            Evaluator::new(&case.model).scores(&case.raw),
            case.expected().concat(),
            "case {index}"
        );
    }
}

#[test]
fn integer_scores_follow_the_float_ones() {
    let mut errors = Vec::new();
    for case in (0..200).map(Case::random).filter(|case| case.members.len() == 1) {
        let (float, integer) =
            (case.members[0].scores(&case.usual), Evaluator::new(&case.model).scores(&case.usual));
        let squares = |values: &mut dyn Iterator<Item = i32>| {
            values.map(|value| f64::from(value).powi(2)).sum::<f64>()
        };
        errors.push(
            (squares(&mut float.iter().zip(&integer).map(|(a, b)| a - b))
                / squares(&mut float.iter().copied()))
            .sqrt(),
        );
    }
    errors.sort_by(f64::total_cmp);
    let (median, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
    assert!(median < 0.01 && worst < 0.06, "relative errors: median {median}, worst {worst}");
}

#[test]
fn a_model_survives_its_file() {
    for model in (0..30).map(|seed| Case::random(seed).model) {
        assert_eq!(Model::from_bytes(&model.to_bytes()), Ok(model));
    }
}

/// With the checksum made good again, only validation stands between a bad model and a panic.
#[test]
fn an_altered_model_is_refused_or_runs() {
    let (mut rng, mut outcomes) = (stream(0, Purpose::Weights, 1), [0; 2]);
    let small = (0..400)
        .map(Case::random)
        .map(|case| case.model.to_bytes())
        .filter(|file| file.len() < 900);
    for file in small.take(25) {
        for _ in 0..200 {
            let mut file = file.clone();
            let at = rng.random_range(16..file.len());
            file[at] = if rng.random() { rng.random_range(0..8) } else { rng.random() };
            FORMAT.seal(&mut file).unwrap();
            let model = Model::from_bytes(&file);
            outcomes[usize::from(model.is_ok())] += 1;
            if let Ok(model) = model {
                let raw = vec![77; model.input.layout.bytes()];
                assert_eq!(Evaluator::new(&model).scores(&raw), reference::scores(&model, &raw));
                // The change may have given it a limit.
                let model = Model { budget: Budget::default(), ..model };
                pack(&model, Core::ALL[at % 4], Budget::default()).unwrap();
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 200), "{outcomes:?}");
}

#[test]
fn metrics_match_an_example_worked_by_hand() {
    let mut tally = Tally::new(false, 3);
    for (true_labels, answer) in [(0b01, 0b01), (0b01, 0b01), (0b01, 0b10), (0b11, 0b01)] {
        tally.add(
            LabelSet::from_words(&[true_labels]),
            (LabelSet::from_words(&[answer]), answer == true_labels),
            &[],
            Some(true_labels),
        );
    }
    let metrics = tally.metrics();
    assert_eq!((metrics.exact_match, metrics.mean_category_accuracy), (0.5, 1.0 / 3.0));
    assert_eq!(metrics.mean_group_accuracy, Some(1.0 / 3.0));
    assert_eq!((metrics.mean_wrong_labels, metrics.hamming_loss), (0.75, 0.25));
    assert_eq!((metrics.micro_f1, metrics.macro_f1), (6.0 / 9.0, 3.0 / 7.0));
}
