//! The n-choose-k likelihoods, gradients and decoders, against enumeration.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit_model::code::choose::choose;
use sharpbit_model::code::loss::Loss;
use sharpbit_model::code::{Code, Coding, Count, Decoding, Task};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::ranking::Lists;
use sharpbit_runtime::LabelSet;
use sharpbit_runtime::decode::{log_add, rank};

fn log_sum(logs: impl Iterator<Item = f64>) -> f64 {
    let logs: Vec<f64> = logs.collect();
    let most = logs.iter().copied().fold(f64::MIN, f64::max);
    most + logs.iter().map(|log| (log - most).exp()).sum::<f64>().ln()
}

fn subsets(len: usize, k: usize) -> impl Iterator<Item = u32> + Clone {
    (0..1u32 << len).filter(move |subset| subset.count_ones() as usize == k)
}

fn total(scores: &[f64], subset: u32) -> f64 {
    scores.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|(_, score)| score).sum()
}

/// Whole steps of the device's scores, up to ±2 or ±80.
fn logits(rng: &mut ChaCha8Rng, len: usize) -> Vec<f32> {
    let reach = if rng.random() { 2 * 4096 } else { 80 * 4096 };
    (0..len).map(|_| rng.random_range(-reach..=reach) as f32 / 4096.0).collect()
}

fn top_k(logits: &[f32], class: usize, k: usize) -> Loss<'static> {
    let coding = Coding { k, ..Coding::of(Code::identity(logits.len())) };
    Task::TopK.create_loss(&coding, &[LabelSet::from_iter([class])], &[]).unwrap()
}

fn ordinal(grades: &[usize]) -> Loss<'static> {
    let true_label_sets = Vec::from_iter(grades.iter().map(|&grade| LabelSet::from_iter([grade])));
    let list = 0..grades.len();
    Task::Rank.create_loss(&Coding::of(Code::identity(1)), &true_label_sets, &[list]).unwrap()
}

/// The loss must give the value of `true_labels` at `logits`, and its slope downhill.
#[track_caller]
fn check(loss: Loss, logits: &[f32], true_labels: impl Fn(&[f64]) -> f64) {
    let (values, slope) = loss.assess(logits);
    let value: f32 = values.iter().sum();
    let at = |index: usize, step: f64| {
        true_labels(
            &logits
                .iter()
                .enumerate()
                .map(|(at, &logit)| f64::from(logit) + f64::from(at == index) * step)
                .collect::<Vec<_>>(),
        )
    };
    assert!(
        (f64::from(value) - at(0, 0.0)).abs() < 1e-3,
        "{value} against {} for {logits:?}",
        at(0, 0.0)
    );
    assert_eq!(slope.len(), logits.len());
    for (index, slope) in slope.into_iter().enumerate() {
        assert!(
            (f64::from(slope) - (at(index, -1e-5) - at(index, 1e-5)) / 2e-5).abs() < 1e-3,
            "slope {index} for {logits:?}"
        );
    }
}

#[test]
fn the_binary_model_and_its_decoder_match_enumeration() {
    for seed in 0..300 {
        let rng = &mut stream(seed, Purpose::Weights, 0);
        let labels = rng.random_range(1..=7);
        let code = [Code::identity(labels), Code::all_pairs(labels), Code::hamming(labels)]
            [seed as usize % 3]
            .clone();
        let least = rng.random_range(0..=labels);
        let most = rng.random_range(least..=labels);
        let count = Count {
            least,
            most,
            prior: (least..=most)
                .filter(|_| seed / 3 % 2 == 0)
                .map(|_| rng.random_range(-9000..=0))
                .collect(),
        };
        let z = logits(rng, code.outputs() + count.head_outputs());
        let likelihood = |z: &[f64], category: u32| {
            let sum = |category: u32| {
                code.codeword(LabelSet::from_words(&[category]))
                    .zip(z)
                    .map(|(bit, z)| f64::from(bit) * z)
                    .sum::<f64>()
            };
            let counts: Vec<f64> = count
                .prior
                .iter()
                .map(|&score| f64::from(score) / 4096.0)
                .chain(z[code.outputs()..].iter().copied())
                .collect();
            let k = category.count_ones() as usize;
            counts[k - least] - log_sum(counts.iter().copied()) + sum(category)
                - log_sum(subsets(labels, k).map(sum))
        };
        let allowed: Vec<u32> = (least..=most).flat_map(|k| subsets(labels, k)).collect();
        let true_labels = allowed[rng.random_range(0..allowed.len())];
        check(Loss::counted(&code, &count, &[LabelSet::from_words(&[true_labels])]), &z, |z| {
            likelihood(z, true_labels)
        });

        let exact: Vec<f64> = z.iter().map(|&z| z.into()).collect();
        let mut merits: Vec<f64> =
            allowed.iter().map(|&category| likelihood(&exact, category)).chain([-1e9]).collect();
        merits.sort_by(|a, b| b.total_cmp(a));
        let decoding =
            Decoding::new(&Coding { count: Some(count.clone()), ..Coding::of(code.clone()) })
                .unwrap();
        let (answer, margin) =
            decoding.decode(&z.iter().map(|z| (z * 4096.0) as i32).collect::<Vec<_>>());
        assert!(merits[0] - likelihood(&exact, answer.words()[0]) < 0.01, "seed {seed}");
        assert!(
            ((merits[0] - merits[1]).min(256.0) - f64::from(margin) / 4096.0).abs() < 0.01,
            "seed {seed}"
        );
    }
}

#[test]
fn top_k_and_the_ordinal_model_match_enumeration() {
    for seed in 0..200 {
        let rng = &mut stream(seed, Purpose::Weights, 0);
        let len = rng.random_range(2..=8);
        let (z, class, k) = (logits(rng, len), rng.random_range(0..len), rng.random_range(1..len));
        check(top_k(&z, class, k), &z, |z| {
            let all = subsets(len, k);
            log_sum(
                all.clone()
                    .filter(|subset| subset >> class & 1 == 1)
                    .map(|subset| total(z, subset)),
            ) - log_sum(all.map(|subset| total(z, subset)))
        });
        let scores: Vec<i32> = z.iter().map(|z| (z * 4096.0) as i32).collect();
        let answer =
            Decoding::new(&Coding { task: Task::TopK, k, ..Coding::of(Code::identity(len)) })
                .unwrap()
                .decode(&scores)
                .0;
        let exact: Vec<f64> = z.iter().map(|&z| z.into()).collect();
        assert_eq!(
            (answer.iter().count(), total(&exact, answer.words()[0])),
            (k, subsets(len, k).map(|subset| total(&exact, subset)).fold(f64::MIN, f64::max))
        );

        let grades: Vec<usize> = (0..len).map(|_| rng.random_range(0..4)).collect();
        let having = |wanted: &dyn Fn(usize) -> bool| {
            (0..len).filter(|&at| wanted(grades[at])).map(|at| 1u32 << at).sum::<u32>()
        };
        check(ordinal(&grades), &z, |z| {
            let of_grade = |grade: usize| {
                let (chosen, left) =
                    (having(&|other| other == grade), having(&|other| other <= grade));
                total(z, chosen)
                    - log_sum(
                        subsets(len, chosen.count_ones() as usize)
                            .filter(|subset| subset & !left == 0)
                            .map(|subset| total(z, subset)),
                    )
            };
            (0..4).map(of_grade).sum()
        });
    }
}

#[test]
fn logistic_softmax_and_plackett_luce_are_special_cases() {
    let z = [0.5, -1.25, 2.0, 0.0, -0.75f32];
    check(top_k(&z, 2, 1), &z, |z| z[2] - log_sum(z.iter().copied()));
    check(ordinal(&[4, 3, 2, 1, 0]), &z, |z| {
        (0..5).map(|first| z[first] - log_sum(z[first..].iter().copied())).sum()
    });
    // With p(k) in proportion to Z_k, the labels are independent.
    let with_head: Vec<f32> =
        z.into_iter().chain((0..=5).map(|k| choose(&z, k).0 as f32)).collect();
    for category in 0..32 {
        let own = Loss::counted(
            &Code::identity(5),
            &Count { least: 0, most: 5, prior: Vec::new() },
            &[LabelSet::from_words(&[category])],
        )
        .assess(&with_head)
        .0[0];
        let logistic = |at: usize| f32::from(category >> at & 1 == 1) * z[at] - z[at].exp().ln_1p();
        assert!((own - (0..5).map(logistic).sum::<f32>()).abs() < 1e-5);
    }
}

/// The plain recursion in logarithms is slow, and cannot lose precision.
#[test]
fn the_normaliser_is_accurate_for_thousands_of_extreme_scores() {
    let recursion = |scores: &[f32]| {
        let mut logs = vec![0.0];
        for &score in scores {
            let below = [f64::NEG_INFINITY]
                .into_iter()
                .chain(logs.iter().map(|log| log + f64::from(score)));
            logs = logs
                .iter()
                .copied()
                .chain([f64::NEG_INFINITY])
                .zip(below)
                .map(|(a, b)| a.max(b) + (-(a - b).abs()).exp().ln_1p())
                .collect();
        }
        logs
    };
    let rng = &mut stream(0, Purpose::Weights, 0);
    let kinds: [fn(&mut ChaCha8Rng) -> f32; 4] = [
        |rng| rng.random_range(-80.0..80.0),
        |rng| if rng.random() { 80.0 } else { -80.0 },
        |rng| rng.random_range(-1.0..1.0),
        |_| -80.0,
    ];
    for kind in kinds {
        let scores: Vec<f32> = (0..3000).map(|_| kind(rng)).collect();
        let (all, without_first) = (recursion(&scores), recursion(&scores[1..]));
        for k in [1, 7, 300, 1500, 2999] {
            let (log, chances) = choose(&scores, k);
            assert!((log - all[k]).abs() < 1e-6, "{k}: {log} against {}", all[k]);
            assert!(
                (f64::from(chances[0])
                    - (f64::from(scores[0]) + without_first[k - 1] - all[k]).exp())
                .abs()
                    < 1e-5
            );
            assert!(
                (chances.iter().map(|&chance| f64::from(chance)).sum::<f64>() - k as f64).abs()
                    < 1e-2
            );
        }
    }
}

#[test]
fn the_devices_logarithms_and_order_are_right() {
    for gap in 0..50_000 {
        let exact = 4096.0 * (-f64::from(gap) / 4096.0).exp().ln_1p();
        assert!((f64::from(log_add(-7, gap - 7) - gap + 7) - exact).abs() <= 3.0, "{gap}");
    }
    let rng = &mut stream(0, Purpose::Weights, 0);
    for _ in 0..500 {
        let (scores, room): (Vec<i32>, _) = (
            (0..rng.random_range(0..12)).map(|_| rng.random_range(-3..3)).collect(),
            rng.random_range(0..14),
        );
        let mut sorted: Vec<u16> = (0..scores.len() as u16).collect();
        sorted.sort_by_key(|&at| -scores[usize::from(at)]);
        assert_eq!(rank(&scores, &mut vec![99; room]), &sorted[..room.min(scores.len())]);
    }
}

#[test]
fn ndcg_and_precision_match_an_example_worked_by_hand() {
    // By score, the first query's grades are 0, 2, 1. The second has nothing relevant.
    let ranking = Lists([(1, vec![(5, 1), (9, 0), (7, 2)]), (2, vec![(1, 0), (2, 0)])].into())
        .ranking()
        .unwrap();
    let log3 = 3f64.log2();
    let (usual, letor) =
        ((3.0 / log3 + 0.5) / (3.0 + 1.0 / log3) / 2.0, (3.0 + 1.0 / log3) / 4.0 / 2.0);
    let expected = [[0.0, usual, usual, usual], [0.0, letor, 0.0, 0.0], [0.0, 1.0 / 3.0, 0.2, 0.1]];
    assert!(
        [ranking.ndcg, ranking.letor_ndcg, ranking.precision]
            .concat()
            .iter()
            .zip(expected.concat())
            .all(|(a, b)| (a - b).abs() < 1e-12),
        "{ranking:?}"
    );
}
