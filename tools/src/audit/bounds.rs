//! The audit's arithmetic. `T(p, n, x)` is the chance of at least `x` successes in `n` trials.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use statrs::distribution::{Binomial, DiscreteCDF};

/// `T(p, n, x)`
pub fn tail(p: f64, n: u64, x: u64) -> f64 {
    match x {
        0 => 1.0,
        _ if x > n => 0.0,
        _ => Binomial::new(p, n).expect("a probability").sf(x - 1),
    }
}

pub fn float(decimal: Decimal) -> f64 {
    decimal.to_f64().expect("every decimal is near a float")
}

/// `⌈share · count⌉`, on the decimal as it was typed. In floating point, (0.1 + 0.2) · 10 rounds up to 4.
pub fn ceil_of(share: Decimal, count: u64) -> u64 {
    (share * Decimal::from(count)).ceil().to_u64().expect("a share of a count")
}

/// The confidence of the paper's claim, `θ ≥ passed / categories − eps2`.
///
/// It is the infimum over `θ` of `1 − T(p, N − ⌊u⌋, ⌈ε₂N/2⌉) − T(θ, N, ⌈u⌉)`, with `u = (θ + ε₂/2)N`.
/// Between whole values of `u` only `θ` changes, and the last term grows with it. So the infimum is
/// just left of a whole `u`.
pub fn fixed_margin_confidence(false_pass: f64, categories: u64, eps2: Decimal) -> f64 {
    let half = eps2 / Decimal::TWO;
    let (slack, lucky) = (half * Decimal::from(categories), ceil_of(half, categories));
    let below = |u: u64| {
        let theta = float(Decimal::from(u) - slack) / categories as f64;
        1.0 - tail(false_pass, categories - (u - 1), lucky) - tail(theta, categories, u)
    };
    (1..=categories).filter(|&u| Decimal::from(u) > slack).map(below).fold(1.0, f64::min).max(0.0)
}

/// The least number below `end` of which a test that stays true holds, or else `end`.
pub fn first_where(mut end: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let mut start = 0;
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if holds(middle) { (start, middle) } else { (middle + 1, end) };
    }
    end
}

/// The one-sided Clopper–Pearson limit, rounded down. The true rate is below it with a chance of at most `risk`.
pub fn lower_limit(successes: u64, trials: u64, risk: f64) -> f64 {
    const STEPS: u64 = 1 << 40;
    let above =
        first_where(STEPS, |step| tail(step as f64 / STEPS as f64, trials, successes) > risk);
    above.saturating_sub(1) as f64 / STEPS as f64
}

/// The exact upper bound on the rate of errors.
pub fn rate_bound(errors: u64, inputs: u64, confidence: f64) -> f64 {
    1.0 - lower_limit(inputs - errors, inputs, 1.0 - confidence)
}

/// The exact lower bound on sharpness, for categories drawn with replacement.
///
/// A drawn category passes with probability at most `θ + (1 − θ)p`, and the Clopper–Pearson limit
/// bounds that probability from below.
pub fn sampled_bound(false_pass: f64, categories: u64, passed: u64, confidence: f64) -> f64 {
    let low = lower_limit(passed, categories, 1.0 - confidence);
    if low > false_pass { (low - false_pass) / (1.0 - false_pass) } else { 0.0 }
}

/// How many categories are accurate at least, where each was tested once.
pub fn census_bound(false_pass: f64, categories: u64, passed: u64, confidence: f64) -> u64 {
    first_where(passed, |good| {
        tail(false_pass, categories - good, passed - good) > 1.0 - confidence
    })
}
