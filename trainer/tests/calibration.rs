//! The confidence that is fitted to a decoder's margins.

use rand::RngExt;
use sharpbit_model::code::{Code, Coding};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_trainer::calibrate;

#[test]
fn calibration_recovers_a_known_curve_and_stays_modest_on_little_data() {
    let rng = &mut stream(0, Purpose::Audit, 0);
    let mut draw = |margin: i32| {
        (margin, rng.random_bool(1.0 / (1.0 + (0.8 - 0.5 * f64::from(margin) / 4096.0).exp())))
    };
    let margins: Vec<_> = (0..40_000).map(&mut draw).collect();
    let coding = Coding::of(Code::identity(1));
    let found = calibrate::fit(&margins, &coding);
    assert!((found.slope - 512).abs() < 25 && (found.offset + 3277).abs() < 300, "{found:?}");
    assert!(
        calibrate::error(&margins, found) < 0.01
            && calibrate::error(&margins, Default::default()) > 0.2
    );
    let few = calibrate::fit(&[(4096, true), (9000, true), (30_000, true)], &coding);
    assert!((0.6..0.95).contains(&sharpbit_runtime::confidence(few.log_odds(30_000))));
}

#[test]
fn confidence_falls_toward_the_boundary_whatever_the_validation_accuracy() {
    let (rng, coding) = (&mut stream(1, Purpose::Audit, 0), Coding::of(Code::identity(1)));
    for (accuracy, max_margin) in [(1.0, 40_000), (0.9, 40_000), (0.5, 40_000), (0.1, 900)] {
        // The margin says nothing here, and none is near the boundary.
        let margins =
            Vec::from_iter((0..500).map(|_| {
                (rng.random_range(max_margin / 2..max_margin), rng.random_bool(accuracy))
            }));
        let calibration = calibrate::fit(&margins, &coding);
        let [at_boundary, typical] = [0, max_margin * 3 / 4]
            .map(|margin| f64::from(sharpbit_runtime::confidence(calibration.log_odds(margin))));
        assert!(at_boundary <= 0.5 && typical > 1.1 * at_boundary, "{accuracy}: {calibration:?}");
        assert!((typical - accuracy).abs() < 0.05, "{accuracy}: {typical}");
    }
}
