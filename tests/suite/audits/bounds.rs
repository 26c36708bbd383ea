//! The bounds against values that were computed independently, and against their own promise.

use sharpbit::audit::bounds::tail;
use sharpbit::audit::design::Design;
use sharpbit::audit::design_options::{DesignOptions, Method};

use crate::support::{Desk, number};

#[test]
fn fixed_margin_gives_the_reference_values() {
    let cases = [
        ("0.5", 100, 20, "0.19", "0.19", 14.0, 0.0576591, 0.963091),
        ("0.1", 100, 10, "0.2", "0.2", 3.0, 0.0701908, 0.900341),
        ("0.1", 100, 10, "0.3", "0.2", 4.0, 0.0127952, 0.971426),
        ("0.8", 200, 50, "0.1", "0.15", 45.0, 0.0480272, 0.965884),
        ("0.7", 60, 30, "0.2", "0.25", 27.0, 0.0093166, 0.964887),
    ];
    for (alpha, categories, instances, eps1, eps2, threshold, false_pass, confidence) in cases {
        let json = Desk::new().json(&format!("bound --alpha {alpha} --categories {categories} --instances {instances} --eps1 {eps1} --eps2 {eps2}"));
        for (key, expected) in
            [("threshold", threshold), ("false_pass", false_pass), ("confidence", confidence)]
        {
            assert!(
                (number(&json, key) - expected).abs() < 1e-6,
                "{key} is not {expected} in {json}"
            );
        }
    }
}

#[test]
fn exact_bounds_give_the_reference_values() {
    let sampled = [
        (0.5, 100, 20, 14, 65, 0.963, 0.529715),
        (0.5, 100, 20, 14, 83, 0.963, 0.734337),
        (0.5, 100, 20, 14, 93, 0.963, 0.85934),
        (0.5, 100, 20, 14, 100, 0.963, 0.965585),
        (0.5, 100, 20, 14, 93, 0.95, 0.864743),
        (0.5, 100, 20, 14, 0, 0.95, 0.0),
        (0.9, 1000, 100, 95, 950, 0.95, 0.933296),
        (0.8, 57, 33, 30, 41, 0.99, 0.521498),
    ];
    let census = [
        (0.5, 16, 20, 14, 16, 0.95, 15.0),
        (0.5, 16, 20, 14, 12, 0.95, 11.0),
        (0.5, 16, 20, 14, 1, 0.95, 0.0),
        (0.5, 1024, 20, 14, 950, 0.95, 942.0),
        (0.6, 31, 12, 11, 23, 0.9, 22.0),
    ];
    for (cases, flag, key) in
        [(&sampled[..], "", "lower_bound"), (&census, "--census", "accurate_at_least")]
    {
        for (alpha, categories, instances, threshold, passed, confidence, expected) in cases {
            let sizes =
                format!("--alpha {alpha} --categories {categories} --instances {instances}");
            let json = Desk::new().json(&format!("bound {sizes} --threshold {threshold} --passed {passed} --confidence {confidence} {flag}"));
            assert!(
                (number(&json, key) - expected).abs() < 1e-6,
                "{key} is not {expected} in {json}"
            );
        }
    }
}

/// The worst case: a share θ of the categories is perfect, and the rest are just below alpha.
#[test]
fn default_designs_overstate_no_more_often_than_they_say() {
    for (method, alpha) in [Method::Sequential, Method::Sampled, Method::FixedMargin]
        .into_iter()
        .flat_map(|method| ["0.1", "0.5", "0.9"].map(|alpha| (method, alpha)))
    {
        let design = Design::sampled(
            DesignOptions {
                method: Some(method),
                alpha: alpha.parse().unwrap(),
                ..DesignOptions::default()
            },
            0.98,
        )
        .unwrap();
        let categories = design.rules.len() as u64;
        assert!(design.confidence >= 0.95 && design.bound_sample(categories) > 0.6);
        let bounds: Vec<f64> = (0..=categories).map(|passed| design.bound_sample(passed)).collect();
        for theta in (0..1000).map(|thousandths| f64::from(thousandths) / 1000.0) {
            let overstating = bounds.partition_point(|&bound| bound <= theta) as u64;
            let chance = tail(theta + (1.0 - theta) * design.false_pass, categories, overstating);
            assert!(
                chance <= 1.0 - design.confidence + 1e-9,
                "{method:?}, {alpha} at {theta}: {chance}"
            );
        }
    }
}

#[test]
fn impossible_settings_are_refused() {
    let (desk, sizes) = (Desk::new(), "--categories 10 --instances 5");
    desk.refuses(&format!("bound --alpha 1.5 {sizes} --eps1 0.1 --eps2 0.1"), &["between 0 and 1"]);
    desk.refuses(&format!("bound --alpha 0.9 {sizes} --eps1 0.2 --eps2 0.1"), &["more than 1"]);
    desk.refuses(&format!("bound --alpha 0.5 {sizes} --threshold 6 --passed 1"), &["--threshold"]);
    desk.refuses(&format!("bound --alpha 0.5 {sizes} --threshold 4 --passed 11"), &["--passed"]);
    desk.refuses(&format!("bound --alpha 0.5 {sizes}"), &["--eps1", "--threshold"]);
}
