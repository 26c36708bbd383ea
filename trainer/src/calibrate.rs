//! From a decoder's margin to the chance that its answer is right.

use sharpbit_model::code::{Coding, Decoder};
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_runtime::reference::{MAX_SCORE, SCORE_UNIT};
use sharpbit_runtime::{Calibration, confidence};

/// How many ranges of confidence are compared with their accuracy.
const BINS: usize = 10;

/// A margin of the mean size adds at least this to the log-odds, so that no model's confidence is a constant.
const MIN_LOG_ODDS_GAIN: f64 = 0.25;
/// Far beyond the log-odds that any validation set supports.
const MAX_OFFSET: f64 = 64.0;

/// Returns the highest log-odds that an answer with a margin of 0 can have.
///
/// Validation data need not have inputs near the decision boundary, so the fit cannot find this by itself.
fn get_max_offset(coding: &Coding) -> f64 {
    match (coding.k, coding.decoder) {
        // The k named classes tie with one more.
        (k @ 1.., _) => (k as f64).ln(),
        // Its margin counts the outputs that disagree with the answer, so 0 is the best.
        (_, Decoder::Table) => MAX_OFFSET,
        _ => 0.0,
    }
}

/// Platt's logistic regression of being right on the margin, with a positive slope and a limited offset.
pub fn fit(margins: &[(i32, bool)], coding: &Coding) -> Calibration {
    // Targets stop short of 0 and 1, so that a few answers, all right, do not make it certain.
    let right = margins.iter().filter(|margin| margin.1).count() as f64;
    let targets = [1.0 / (margins.len() as f64 - right + 2.0), (right + 1.0) / (right + 2.0)];
    let unit = f64::from(SCORE_UNIT);
    let points = || {
        margins.iter().map(|&(margin, right)| {
            (f64::from(margin.clamp(-MAX_SCORE, MAX_SCORE)) / unit, targets[usize::from(right)])
        })
    };
    // The loss is convex, so each of its derivatives rises, and bisection finds where it is zero.
    let root = |mut low: f64, mut high: f64, derivative: &dyn Fn(f64) -> f64| {
        for _ in 0..18 {
            let middle = (low + high) / 2.0;
            *(if derivative(middle) < 0.0 { &mut low } else { &mut high }) = middle;
        }
        low
    };
    let errors = |slope: f64, offset: f64| {
        points().map(move |(x, target)| (x, 1.0 / (1.0 + (-slope * x - offset).exp()) - target))
    };
    let max_offset = get_max_offset(coding);
    let offset = |slope: f64| {
        root(-MAX_OFFSET, max_offset, &|offset| errors(slope, offset).map(|(_, error)| error).sum())
    };
    let max_slope = f64::from(Calibration::MAX_SLOPE / Calibration::UNIT);
    let count = margins.len() as f64;
    let mean = points().map(|(x, _)| x).sum::<f64>() / count;
    let mean_size = points().map(|(x, _)| x.abs()).sum::<f64>() / count;
    let min_slope = (MIN_LOG_ODDS_GAIN / mean_size.max(1.0 / unit)).min(max_slope);
    let slope = root(min_slope, max_slope, &|slope| {
        // Where the offset is free the errors sum to zero, and centring removes the bisection's residue.
        let offset = offset(slope);
        let centre = if offset < max_offset - 1e-3 { mean } else { 0.0 };
        errors(slope, offset).map(|(x, error)| (x - centre) * error).sum()
    });
    let slope = (slope * f64::from(Calibration::UNIT)).round().max(1.0);
    Calibration {
        slope: slope as i32,
        offset: (offset(slope / f64::from(Calibration::UNIT)) * unit) as i32,
    }
}

/// The mean gap between confidence and accuracy, over ten ranges of confidence.
pub fn error(margins: &[(i32, bool)], calibration: Calibration) -> f64 {
    let mut bins = [(0.0, AccuracyCount::default()); BINS];
    for &(margin, right) in margins {
        let confidence = f64::from(confidence(calibration.log_odds(margin)));
        let (sum, share) = &mut bins[((confidence * BINS as f64) as usize).min(BINS - 1)];
        *sum += confidence;
        share.add(right);
    }
    bins.iter().map(|(sum, share)| (sum - share.right as f64).abs()).sum::<f64>()
        / margins.len() as f64
}
