//! Priors and the decoders' distribution, against sums over every category.

use rand::RngExt;
use sharpbit_model::code::loss::Loss;
use sharpbit_model::code::posterior::Posterior;
use sharpbit_model::code::prior::{label_rates, prior};
use sharpbit_model::code::{Code, Coding, Counts, Decoder, Decoding};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;

fn set(bits: u32) -> LabelSet {
    LabelSet::from_words(&[bits])
}

#[test]
fn likelihoods_mean_codewords_and_answers_match_brute_force() {
    for seed in 0..270 {
        let rng = &mut stream(seed, Purpose::Weights, 0);
        let labels = rng.random_range(1..=8);
        let counts = draw_counts(rng, labels);
        let code = [
            Code::identity(labels),
            Code::all_pairs(labels),
            Code::sparse(labels, &counts),
            Code::hamming(labels),
            Code::repetition(labels, 3),
        ][seed as usize % 5]
            .clone();
        let decoder = if seed / 3 % 3 == 0 { Decoder::Listed } else { Decoder::Soft };
        let prior =
            if seed / 3 % 3 == 1 { Vec::new() } else { prior(labels, &counts, decoder, 0.7) };
        let reach = [4096, 80 * 4096][seed as usize / 9 % 2];
        let scores: Vec<i32> =
            (0..code.outputs()).map(|_| rng.random_range(-reach..reach)).collect();
        let merit = |category: LabelSet| {
            let bonus =
                prior.iter().find(|bonus| bonus.category == category).map(|bonus| bonus.score);
            let sum: i32 = code
                .codeword(category)
                .zip(&scores)
                .map(|(bit, score)| i32::from(bit) * score)
                .sum();
            bonus
                .or((decoder == Decoder::Soft).then_some(0))
                .map_or(f64::NEG_INFINITY, |bonus| f64::from(sum + bonus) / 4096.0)
        };
        let all = || (0..1 << labels).map(set);
        let best = all().map(merit).fold(f64::MIN, f64::max);
        let normaliser =
            best + all().map(|category| (merit(category) - best).exp()).sum::<f64>().ln();
        assert_eq!(
            merit(
                Decoding::new(&Coding {
                    decoder,
                    prior: prior.clone(),
                    ..Coding::of(code.clone())
                })
                .unwrap()
                .decode(&scores)
                .0
            ),
            best
        );

        let (true_labels, logits) = (
            *counts.keys().last().unwrap(),
            scores.iter().map(|&score| score as f32 / 4096.0).collect::<Vec<_>>(),
        );
        let posterior = Posterior::new(&code, decoder, &prior).unwrap();
        let (likelihoods, slope) = Loss::decoder(&posterior, &[true_labels], None).assess(&logits);
        let means = Vec::from_iter(
            slope.iter().zip(code.codeword(true_labels)).map(|(slope, bit)| slope + f32::from(bit)),
        );
        assert!(
            (f64::from(likelihoods[0]) - merit(true_labels) + normaliser).abs() < 1e-3,
            "seed {seed}"
        );
        for (output, &mean) in means.iter().enumerate() {
            let odd = all().filter(|&category| code.codeword(category).nth(output).unwrap());
            assert!(
                (odd.map(|category| (merit(category) - normaliser).exp()).sum::<f64>()
                    - f64::from(mean))
                .abs()
                    < 1e-3,
                "seed {seed}"
            );
        }
        let total: f32 =
            all().map(|category| posterior.log_likelihoods(&logits, &[category])[0].exp()).sum();
        assert!((total - 1.0).abs() < 1e-3, "seed {seed}: {total}");
    }
}

#[test]
fn codes_have_their_published_lengths_and_distances() {
    let codes = [
        Code::identity(10),
        Code::repetition(10, 5),
        Code::hamming(4),
        Code::hamming(10),
        Code::hamming(247),
        Code::all_pairs(10),
    ];
    assert_eq!(
        codes.map(|code| (code.outputs(), code.distance().unwrap())),
        [(10, 1), (50, 5), (7, 3), (14, 3), (255, 3), (55, 10)]
    );
}

#[test]
fn distances_and_hard_decoders_match_brute_force() {
    let mut kinds = std::collections::BTreeSet::new();
    for seed in 0..400 {
        let rng = &mut stream(seed, Purpose::Weights, 0);
        let labels = rng.random_range(1..=9);
        let mut code = [
            Code::identity(labels),
            Code::hamming(labels),
            Code::repetition(labels, 4),
            Code { labels, subsets: Vec::new() },
        ][seed as usize % 4]
            .clone();
        for _ in 0..[3, 0, 0, labels + 2][seed as usize % 4] {
            code.subsets.push(
                set(rng.random_range(1..1 << labels)).iter().map(|label| label as u8).collect(),
            );
        }
        let apart = |bits: &[bool], category: LabelSet| {
            code.codeword(category).zip(bits).filter(|(a, b)| a != *b).count()
        };
        let least =
            (1..1 << labels).map(|category| apart(&[false; 99], set(category))).min().unwrap();
        assert_eq!((code.distance(), code.tells_apart()), (Some(least), least > 0), "{code:?}");

        let decoding =
            Decoding::new(&Coding { decoder: Decoder::Table, ..Coding::of(code.clone()) }).unwrap();
        let scores: Vec<i32> = (0..code.outputs()).map(|_| rng.random_range(-900..900)).collect();
        let signs: Vec<bool> = scores.iter().map(|&score| score > 0).collect();
        assert_eq!(
            Some(apart(&signs, decoding.decode(&scores).0)),
            (0..1 << labels).map(|category| apart(&signs, set(category))).min(),
            "{code:?}"
        );
        kinds.insert(decoding.search.unwrap().name());
    }
    assert_eq!(Vec::from_iter(kinds), ["codeword table", "syndrome table", "votes"]);
}

#[test]
fn a_long_hamming_code_corrects_any_one_error() {
    let (code, category) = (Code::hamming(200), (0..200).step_by(7).collect());
    let decoding =
        Decoding::new(&Coding { decoder: Decoder::Table, ..Coding::of(code.clone()) }).unwrap();
    for wrong in 0..code.outputs() {
        let scores: Vec<i32> = code
            .codeword(category)
            .enumerate()
            .map(|(at, bit)| i32::from(bit != (at == wrong)))
            .collect();
        assert_eq!(decoding.decode(&scores).0, category);
    }
}

#[test]
fn with_no_evidence_the_prior_gives_the_counts_and_some_room_for_new_categories() {
    let counts = Counts::from([(set(0b001), 60), (set(0b110), 37), (set(0b111), 1)]);
    let rates = label_rates(3, &counts);
    let logits: Vec<f32> = rates.iter().map(|rate| (rate / (1.0 - rate)).ln() as f32).collect();
    let posterior =
        Posterior::new(&Code::identity(3), Decoder::Soft, &prior(3, &counts, Decoder::Soft, 1.0))
            .unwrap();
    for bits in 0..8 {
        let alone: f64 = (0..3)
            .map(|label| if bits >> label & 1 == 1 { rates[label] } else { 1.0 - rates[label] })
            .product();
        let expected = 0.02 * alone + 0.98 * *counts.get(&set(bits)).unwrap_or(&0) as f64 / 98.0;
        assert!(
            (f64::from(posterior.log_likelihoods(&logits, &[set(bits)])[0]) - expected.ln()).abs()
                < 1e-3
        );
    }
    // In training, a category that was seen once is as new.
    let left_out = Loss::decoder(&posterior, &[set(0b111)], Some(&counts)).assess(&logits).0[0];
    assert!(
        (f64::from(left_out) - (0.02 * rates.iter().product::<f64>() / 0.99).ln()).abs() < 1e-3
    );
}

#[test]
fn the_sparse_code_pairs_the_labels_that_depend_on_each_other() {
    // Label 3 copies 0, and 2 is never with 1.
    let counts: Counts = [0b1011, 0b1101, 0b0010, 0b0100].map(|bits| (set(bits), 5)).into();
    let code = Code::sparse(4, &counts);
    assert!(
        code.name() == "sparse"
            && code.subsets.contains(&vec![0, 3])
            && code.subsets.contains(&vec![1, 2])
    );
}

fn draw_counts(rng: &mut impl rand::Rng, label_count: usize) -> Counts {
    let draw_entry =
        |_| ((0..label_count).filter(|_| rng.random_bool(0.3)).collect(), rng.random_range(1..9));
    (0..12).map(draw_entry).collect()
}
