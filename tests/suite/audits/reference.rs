//! The bounds for files, against values from an independent implementation.

use sharpbit::audit::findings::Abstention;
use sharpbit::audit::order::compute_runs_score;
use sharpbit::audit::pooled::{compute_log_evidence, count_accurate};
use sharpbit::audit::rule::Rule;
use sharpbit::audit::shares::ShareBounds;
use sharpbit_model::metrics::AccuracyCount;

fn create_shares(counts: &[(usize, usize)]) -> Vec<AccuracyCount> {
    counts.iter().map(|&(right, inputs)| AccuracyCount { right, inputs }).collect()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8), "{actual:?}");
}

/// `expected` has the accuracy, the shares, and the accuracy of each category.
#[track_caller]
fn assert_share_bounds(counts: &[(usize, usize)], alphas: &[f64], risk: f64, expected: &[f64]) {
    let bounds = ShareBounds::new(&create_shares(counts), alphas, risk);
    assert_close(
        &[vec![bounds.accuracy], bounds.shares, bounds.category_accuracies].concat(),
        expected,
    );
}

#[test]
fn shares_of_inputs() {
    assert_share_bounds(
        &[(190, 200), (100, 150), (30, 30), (2, 5), (1, 1), (0, 1)],
        &[0.5, 0.8, 0.9],
        0.05,
        &[
            0.7878138467,
            0.9555780001,
            0.5262825124,
            0.4486259541,
            0.9040323948,
            0.5697493235,
            0.8120417216,
            0.0057159111,
            6.45995e-05,
            0.0,
        ],
    );
    assert_share_bounds(
        &[(1, 1), (2, 2), (3, 3), (3, 4), (5, 5), (2, 6), (7, 7), (8, 8)],
        &[0.5, 0.8, 0.9],
        0.05,
        &[
            0.6821833232,
            0.3643666463,
            0.0,
            0.0,
            0.0006944444,
            0.0372677996,
            0.1277182387,
            0.0906580118,
            0.3221970075,
            0.0170512981,
            0.4672331516,
            0.5225055849,
        ],
    );
    assert_share_bounds(
        &[(145, 150), (10, 60), (0, 60)],
        &[0.5, 0.8, 0.9],
        0.05,
        &[0.504126233, 0.4734895152, 0.4734895152, 0.4734895152, 0.9180985522, 0.0658823526, 0.0],
    );
    assert_share_bounds(&[(0, 3)], &[0.5, 0.8, 0.9], 0.05, &[0.0, 0.0, 0.0, 0.0, 0.0]);
    assert_share_bounds(
        &[(990, 1000), (470, 500)],
        &[0.5, 0.8, 0.9, 0.95],
        0.01,
        &[
            0.959442542,
            0.9950935701,
            0.9950935701,
            0.9950935701,
            0.6263082951,
            0.9780260555,
            0.9021982157,
        ],
    );
}

#[test]
fn pooled_counts() {
    let shares = create_shares(&[(1, 1), (0, 1), (5, 5), (19, 20), (3, 20), (4900, 5000)]);
    assert_close(
        &Vec::from_iter(shares.into_iter().map(|share| compute_log_evidence(share, 0.8))),
        &[
            0.1177830357,
            -std::f64::consts::LN_2,
            0.6491183265,
            1.0719823663,
            -1.6004512519,
            701.8273849162,
        ],
    );
    let count = |counts: &[(usize, usize)], alphas: [f64; 3], risk: f64| {
        alphas.map(|alpha| count_accurate(&create_shares(counts), alpha, risk))
    };
    assert_eq!(
        count(&[(190, 200), (100, 150), (30, 30), (2, 5), (1, 1), (0, 1)], [0.5, 0.8, 0.9], 0.05),
        [3, 1, 0]
    );
    assert_eq!(
        count(
            &[(1, 1), (2, 2), (3, 3), (3, 4), (5, 5), (2, 6), (7, 7), (8, 8)],
            [0.5, 0.8, 0.9],
            0.05
        ),
        [3, 0, 0]
    );
    assert_eq!(count(&[(5, 5); 16], [0.5, 0.8, 0.9], 0.05), [15, 12, 6]);
    assert_eq!(
        count(&[&[(1, 1); 38][..], &[(0, 1); 2]].concat(), [0.5, 0.8, 0.9], 0.05),
        [28, 1, 0]
    );
    assert_eq!(count(&[(30, 30), (29, 30), (27, 30), (0, 30)], [0.3, 0.5, 0.7], 0.01), [3, 3, 2]);
}

#[test]
fn abstention() {
    for (answered, right, expected) in [
        (700, 560, [0.664017249, 0.7613358129]),
        (300, 280, [0.2657080508, 0.8907785573]),
        (0, 0, [0.0; 2]),
    ] {
        let bounds = Abstention::new(0.5, 1000, answered, right, 0.05);
        assert_close(&[bounds.answered_at_least, bounds.right_at_least], &expected);
    }
}

#[test]
fn runs_scores() {
    let score = |texts: &[&str]| {
        compute_runs_score(&Vec::from_iter(
            texts.iter().map(|text| text.chars().map(|digit| digit == '1').collect()),
        ))
    };
    assert_close(
        &[
            score(&["11111111110000000000", "111", "0001111"]),
            score(&["101101", "1"]),
            score(&["111"]),
        ],
        &[-4.6179920505, std::f64::consts::SQRT_2, 0.0],
    );
}

#[test]
fn sequential_rules_with_low_pass_ratios() {
    for (alpha, better, ratios, accuracy, expected) in [
        (0.5, 0.9, [1.001, 1000.0], 0.5, [0.5824236213, 5.689199725]),
        (0.8, 0.96, [1.001, 1000.0], 0.95, [0.9984406502, 1.8170245158]),
        (0.9, 0.96, [1.5, 50.0], 0.9, [0.6239761114, 28.4366155941]),
    ] {
        let max_inputs = (10.0f64 / (alpha * (1.0 - alpha))).ceil() as u64;
        let odds = Rule::wald(alpha, better, ratios, max_inputs).odds(accuracy);
        assert_close(&[odds.pass, odds.inputs], &expected);
    }
}
