//! Whole audits of made-up categories, whose true sharpness is known.

use std::convert::Infallible;

use rand::RngExt;
use sharpbit::audit::bounds::rate_bound;
use sharpbit::audit::design::Design;
use sharpbit::audit::design_options::{DesignOptions, Method};
use sharpbit::audit::rule::Rule;
use sharpbit::audit::schedule;
use sharpbit::audit::shares::sum_shares;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_model::random::{Purpose, stream};

use crate::support::{Desk, number};

const RUNS: u64 = 2000;
/// 5% of the runs, and three standard deviations.
const ALLOWED: usize = 129;

fn design_options(method: Method, alpha: &str, budget: Option<u64>) -> DesignOptions {
    DesignOptions {
        method: Some(method),
        alpha: alpha.parse().unwrap(),
        budget,
        ..DesignOptions::default()
    }
}

/// Returns each trial's answers, where `accuracy` gives each trial's.
fn simulate(
    design: &Design,
    seed: u64,
    mut accuracy: impl FnMut(usize, f64) -> f64,
) -> Vec<AccuracyCount> {
    let rng = &mut stream(seed, Purpose::Audit, 0);
    let accuracies: Vec<f64> =
        (0..design.rules.len()).map(|trial| accuracy(trial, rng.random())).collect();
    let Ok(shares) = schedule::run::<Infallible>(design, |input_ids| {
        Ok(input_ids.iter().map(|input_id| rng.random_bool(accuracies[input_id.trial])).collect())
    });
    shares
}

/// The worst case: a share θ of the categories is perfect, and the rest are just below alpha.
#[test]
fn sampled_audits_overstate_no_more_often_than_they_say() {
    let mut most = 0;
    for (alpha, method, budget) in [
        ("0.5", Method::Sequential, Some(200)),
        ("0.5", Method::Sequential, None),
        ("0.1", Method::Sequential, Some(400)),
        ("0.9", Method::Sequential, Some(2000)),
        ("0.5", Method::Sampled, Some(1000)),
        ("0.5", Method::FixedMargin, None),
    ] {
        let budgeted = Design::sampled(design_options(method, alpha, budget), 0.98).unwrap();
        let bounds: Vec<f64> =
            (0..=budgeted.rules.len() as u64).map(|passed| budgeted.bound_sample(passed)).collect();
        // Running out of budget only lowers a claim, so no budget at all is the harder test.
        for (design, theta) in [
            (Design { budget: None, ..budgeted.clone() }, [0.0, 0.4, 0.8]),
            (budgeted, [0.7, 0.9, 0.97]),
        ]
        .iter()
        .flat_map(|(design, thetas)| thetas.map(|theta| (design, theta)))
        {
            let overstates =
                |&seed: &u64| {
                    let shares = simulate(design, seed, |_, draw| {
                        if draw < theta { 1.0 } else { design.alpha - 1e-9 }
                    });
                    let inferences = sum_shares(&shares).inputs as u64;
                    assert!(design.budget.is_none_or(|budget| inferences <= budget));
                    bounds[design.passed(&shares) as usize] > theta
                };
            let count = (0..RUNS).filter(overstates).count();
            assert!(count <= ALLOWED, "{method:?} at alpha {alpha}, θ {theta}: {count}");
            most = most.max(count);
        }
    }
    assert!(most > 70, "a bound that is never near its limit is not tested by this: {most}");
}

#[test]
fn a_census_overstates_no_more_often_than_it_says() {
    let mut most = 0;
    for (alpha, counts) in [
        ("0.5", vec![5; 64]),
        ("0.5", (1..40).collect()),
        ("0.8", vec![3, 9, 30, 100, 12, 12, 50, 7]),
        ("0.1", vec![1; 300]),
        ("0.5", vec![1; 60]),
    ] {
        let design =
            Design::census(design_options(Method::Census, alpha, None), 0.95, &counts).unwrap();
        for good in [0, counts.len() / 2, counts.len() - 2] {
            let run = |seed| {
                simulate(&design, seed, |trial, _| {
                    if trial + good >= counts.len() { 1.0 } else { design.alpha - 1e-9 }
                })
            };
            let count =
                (0..RUNS).filter(|&seed| design.count_accurate(&run(seed)) > good as u64).count();
            assert!(count <= ALLOWED, "{counts:?} with {good} good: {count}");
            most = most.max(count);
        }
    }
    assert!(most > 50, "{most}");
}

#[test]
fn bounds_on_rates_hold_and_give_the_known_values() {
    // The rule of three's exact form, and a value from SciPy's beta distribution.
    assert!((rate_bound(0, 59, 0.95) - (1.0 - 0.05f64.powf(1.0 / 59.0))).abs() < 1e-9);
    assert!((rate_bound(3, 20, 0.95) - 0.343_663_8).abs() < 1e-6 && rate_bound(0, 0, 0.95) == 1.0);
    let (rng, bounds) = (
        &mut stream(0, Purpose::Audit, 0),
        (0..=40).map(|errors| rate_bound(errors, 40, 0.95)).collect::<Vec<_>>(),
    );
    for rate in bounds[..8].iter().map(|bound| bound + 1e-6) {
        let count = (0..RUNS)
            .filter(|_| bounds[(0..40).filter(|_| rng.random_bool(rate)).count()] < rate)
            .count();
        assert!((70..=ALLOWED).contains(&count), "{rate}: {count}");
    }
}

#[test]
fn a_sequential_rules_odds_are_those_of_every_sequence_of_answers() {
    fn walk(rule: Rule, accuracy: f64, right: u64, inputs: u64) -> [f64; 2] {
        match rule.verdict(right, inputs) {
            Some(passed) => [passed.into(), inputs as f64],
            None => {
                let [good, bad] = [1, 0].map(|gain| walk(rule, accuracy, right + gain, inputs + 1));
                // The false-pass rate is taken at alpha, which needs a right answer never to hurt.
                assert!(good[0] >= bad[0] - 1e-12);
                [0, 1].map(|at| accuracy * good[at] + (1.0 - accuracy) * bad[at])
            }
        }
    }
    for (alpha, better, ratios) in
        [(0.5, 0.9, [20.0, 10.0]), (0.1, 0.3, [5.0, 3.0]), (0.8, 0.95, [3.0, 1000.0])]
    {
        for accuracy in [alpha, better, 0.02] {
            let rule = Rule::wald(alpha, better, ratios, 18);
            let (odds, [pass, inputs]) = (rule.odds(accuracy), walk(rule, accuracy, 0, 0));
            assert!((odds.pass - pass).abs() < 1e-12 && (odds.inputs - inputs).abs() < 1e-9);
        }
    }
}

#[test]
fn a_plan_is_what_the_audit_then_does() {
    let desk = Desk::new();
    let plan = desk.json(
        "plan --require 0.74 --confidence 0.963 --accuracy 0.9 --baud 9600 --input-bytes 422",
    );
    let budget = number(&plan, "budget") as u64;
    let design = Design::sampled(
        DesignOptions {
            confidence: "0.963".parse().ok(),
            budget: Some(budget),
            ..DesignOptions::default()
        },
        0.9,
    )
    .unwrap();
    assert!(budget <= 200 && design.rules.len() as f64 == number(&plan, "categories"), "{plan}");
    assert!((number(&plan, "minutes") - number(&plan, "inferences") * 0.5 / 60.0).abs() < 1e-9);
    let reached = (0..500)
        .filter(|&seed| design.lower_bound(&simulate(&design, seed, |_, _| 0.9), 1.0) >= 0.74)
        .count();
    assert!(reached >= 400, "{reached}");
    assert!(number(&desk.json("plan --budget 2000 --accuracy 0.9"), "lower_bound") > 0.97);
    let plan = desk.json("plan --require 0.9 --alpha 0.8 --accuracy 0.95");
    assert!(number(&plan, "budget") <= 900.0, "{plan}");
    desk.refuses("plan --require 0.99 --accuracy 0.55", &["not likely"]);
}
