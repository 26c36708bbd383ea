//! What a study finds out about one integer model, on test data.

use serde::{Deserialize, Serialize};
use sharpbit_data::Subset;
use sharpbit_model::Model;
use sharpbit_model::code::{Code, Coding, Decoder, Decoding};
use sharpbit_model::graph::Operator;
use sharpbit_model::metrics::{Metrics, Tally};
use sharpbit_runtime::LabelSet;
use sharpbit_trainer::evaluation;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measures {
    pub macs: usize,
    pub soft: Option<Metrics>,
    pub hard: Option<Metrics>,
    /// The soft decoder's, with the first one, two, … members alone, where they can tell the categories apart.
    pub by_members: Vec<Option<Metrics>>,
    /// The mean correlation, over two members, between the numbers of their outputs that are wrong.
    pub likeness: Option<f64>,
    /// An audit's claim, on the host.
    pub sharpness: Option<f64>,
}

impl Measures {
    pub fn new(model: &Model, test: &Subset, sharpness: Option<f64>) -> Self {
        let scores: Vec<Vec<i32>> = evaluation::scores(model, test).collect();
        let true_label_sets: Vec<LabelSet> =
            (0..test.len()).flat_map(|index| test.rows(index..index + 1).true_label_sets).collect();
        let code = &model.coding.code;
        let decoded = |outputs: usize, decoder: Decoder| {
            let code =
                Some(Code { labels: code.labels, subsets: code.subsets[..outputs].to_vec() })
                    .filter(Code::tells_apart)?;
            let mut tally = Tally::new(false, code.labels);
            let decoding = Decoding::new(&Coding { decoder, ..Coding::of(code) }).ok()?;
            scores.iter().zip(&true_label_sets).for_each(|(scores, &true_labels)| {
                let answer = decoding.decode(&scores[..outputs]).0;
                tally.add(true_labels, (answer, answer == true_labels), &[], None)
            });
            Some(tally.metrics())
        };
        let heads = model.nodes.iter().filter(|node| matches!(node.operator, Operator::Scores(_)));
        let members: Vec<_> = heads
            .scan(0, |end, node| {
                Some(std::mem::replace(end, *end + node.get_output().shape.channels)..*end)
            })
            .collect();
        let wrong: Vec<Vec<bool>> = scores
            .iter()
            .zip(&true_label_sets)
            .map(|(scores, &true_labels)| {
                code.codeword(true_labels)
                    .zip(scores)
                    .map(|(bit, &score)| bit != (score > 0))
                    .collect()
            })
            .collect();
        let errors: Vec<Vec<f64>> = members
            .iter()
            .map(|outputs| {
                wrong
                    .iter()
                    .map(|wrong| wrong[outputs.clone()].iter().copied().map(f64::from).sum())
                    .collect()
            })
            .collect();
        let pairs = (0..errors.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let correlations: Vec<f64> = pairs
            .map(|(a, b)| correlation(&errors[a], &errors[b]))
            .filter(|value| value.is_finite())
            .collect();
        Self {
            macs: model.macs(),
            soft: decoded(code.outputs(), Decoder::Soft),
            hard: decoded(code.outputs(), Decoder::Table),
            by_members: members.iter().map(|outputs| decoded(outputs.end, Decoder::Soft)).collect(),
            likeness: (!correlations.is_empty())
                .then(|| correlations.iter().sum::<f64>() / correlations.len() as f64),
            sharpness,
        }
    }
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    use statrs::statistics::Statistics;
    a.covariance(b) / (a.std_dev() * b.std_dev())
}
