//! Choosing the tests that should give the strongest claim, before any answer.
//!
//! It rests on a guess of the model's accuracy. A wrong guess makes the claim weaker, and never false.

use statrs::distribution::{Beta, ContinuousCDF};

use super::bounds::{census_bound, first_where, sampled_bound, tail};
use super::design_options::MAX_COUNT;
use super::rule::{Odds, Rule};

/// Categories' accuracies are taken to be as spread as estimates from this many inputs.
const CONCENTRATION: f64 = 16.0;
const QUANTILES: usize = 24;
/// A plan's claim is one that this share of audits should reach.
pub const LIKELY: f64 = 0.8;
/// The false-pass rates that a census chooses from. Of those that promise the same, it takes the first.
const LEVELS: [f64; 11] = [0.05, 0.07, 0.03, 0.11, 0.02, 0.13, 0.011, 0.2, 0.26, 0.003, 0.0011];
/// The likelihood ratios at which a category may pass. At 1.001 its first right answer is enough, and only errors
/// cost more inputs. The bound holds for any test whose false-pass rate is exact, however high that is.
const PASS_RATIOS: [f64; 9] = [20.0, 3.0, 5.0, 10.0, 50.0, 2.0, 1.5, 1.2, 1.001];

/// A sequential audit, and what to expect of it.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub rule: Rule,
    pub categories: u64,
    /// Their mean number.
    pub inferences: f64,
    pub likely_bound: f64,
}

pub struct Planner {
    alpha: f64,
    confidence: f64,
    accuracies: Vec<f64>,
}

/// A rule, its false-pass rate, and its odds on a category drawn at random.
pub struct Candidate(Rule, f64, Odds);

fn count_likely_passes(odds: Odds, categories: u64) -> u64 {
    first_where(categories, |passed| tail(odds.pass, categories, passed + 1) < LIKELY)
}

impl Planner {
    pub fn new(alpha: f64, confidence: f64, accuracy: f64) -> Self {
        let accuracy = accuracy.clamp(0.01, 0.9999);
        // Near 1, a category's error rate still differs from the mean by a factor, not by all or nothing.
        let weight = CONCENTRATION.max(2.0 / (1.0 - accuracy));
        let spread =
            Beta::new(weight * accuracy, weight * (1.0 - accuracy)).expect("positive shapes");
        let quantile = |index: usize| {
            first_where(1 << 20, |step| {
                spread.cdf(step as f64 / f64::from(1 << 20))
                    >= (index as f64 + 0.5) / QUANTILES as f64
            })
        };
        Self {
            alpha,
            confidence,
            accuracies: (0..QUANTILES)
                .map(|index| (quantile(index) as f64 - 0.5) / f64::from(1 << 20))
                .collect(),
        }
    }

    fn odds(&self, rule: Rule) -> Odds {
        let (all, share) =
            (self.accuracies.iter().map(|&accuracy| rule.odds(accuracy)), 1.0 / QUANTILES as f64);
        all.fold(Odds::default(), |sum, odds| Odds {
            pass: (sum.pass + share * odds.pass).min(1.0),
            inputs: sum.inputs + share * odds.inputs,
            squares: sum.squares + share * odds.squares,
        })
    }

    pub fn candidates(&self) -> Vec<Candidate> {
        let alpha = self.alpha;
        let max = ((10.0 / (alpha * (1.0 - alpha))).ceil() as u64).min(MAX_COUNT);
        let mut candidates = Vec::new();
        for better in [0.8, 0.6, 0.4, 0.2].map(|share| alpha + share * (1.0 - alpha)) {
            for ratios in PASS_RATIOS
                .into_iter()
                .flat_map(|pass| [10.0, 3.0, 50.0, 1000.0].map(|fail| [pass, fail]))
            {
                // A test that passes early is cheap, and can give a category with errors twice as long to recover.
                let max = if ratios[0] < 3.0 { (2 * max).min(MAX_COUNT) } else { max };
                let rule = Rule::wald(alpha, better, ratios, max);
                candidates.extend(
                    rule.can_pass()
                        .then(|| Candidate(rule, rule.odds(alpha).pass, self.odds(rule))),
                );
            }
        }
        candidates
    }

    fn plan(&self, &Candidate(rule, false_pass, odds): &Candidate, categories: u64) -> Plan {
        let passed = count_likely_passes(odds, categories);
        let likely_bound = sampled_bound(false_pass, categories, passed, self.confidence);
        Plan { rule, categories, inferences: odds.inputs * categories as f64, likely_bound }
    }

    /// The strongest audit that should end within `budget`.
    pub fn for_budget(&self, candidates: &[Candidate], budget: u64) -> Option<Plan> {
        let plan = |candidate: &Candidate| {
            let Odds { inputs, squares, .. } = candidate.2;
            let need = |count: f64| {
                count * inputs + 2.0 * (count * (squares - inputs * inputs).max(0.0)).sqrt()
            };
            let categories =
                first_where(MAX_COUNT, |count| need(count as f64 + 1.0) > budget as f64);
            // The likely claim drops wherever one more failure becomes likely, so fewer categories can be stronger.
            let failures = categories - count_likely_passes(candidate.2, categories);
            let fewer = first_where(categories, |count| {
                tail(candidate.2.pass, count + 1, (count + 2).saturating_sub(failures)) < LIKELY
            });
            let counts = [fewer, categories].into_iter().filter(|&count| count > 0);
            Vec::from_iter(counts.map(|count| self.plan(candidate, count)))
        };
        candidates
            .iter()
            .rev()
            .flat_map(plan)
            .max_by(|a, b| a.likely_bound.total_cmp(&b.likely_bound))
    }

    /// The cheapest audit of this many categories that is nearly as strong as any.
    pub fn for_categories(&self, candidates: &[Candidate], categories: u64) -> Option<Plan> {
        let plans: Vec<Plan> =
            candidates.iter().map(|candidate| self.plan(candidate, categories)).collect();
        let best = plans.iter().map(|plan| plan.likely_bound).fold(0.0, f64::max);
        let near = |plan: &Plan| plan.likely_bound >= best - 0.1 * (1.0 - best).min(best);
        plans.into_iter().filter(near).min_by(|a, b| a.inferences.total_cmp(&b.inferences))
    }

    /// A rule for each category that has this many inputs, and the false-pass rate that they keep to.
    pub fn census(&self, counts: &[u64]) -> (Vec<Rule>, f64) {
        let mut sizes = counts.to_vec();
        sizes.sort_unstable();
        let rule = |instances: u64, level: f64| Rule::Fixed {
            instances,
            threshold: first_where(instances + 1, |threshold| {
                tail(self.alpha, instances, threshold) <= level
            }),
        };
        let promise = |level: f64| {
            let (mut judged, mut passed, mut false_pass) = (0, 0.0, 0.0);
            for same in sizes.chunk_by(|a, b| a == b) {
                let rule = rule(same[0], level);
                judged += u64::from(rule.can_pass()) * same.len() as u64;
                passed += self.odds(rule).pass * same.len() as f64;
                false_pass = rule.odds(self.alpha).pass.max(false_pass);
            }
            census_bound(false_pass, judged, (passed.round() as u64).min(judged), self.confidence)
        };
        let level =
            LEVELS.into_iter().rev().max_by_key(|&level| promise(level)).unwrap_or(LEVELS[0]);
        (counts.iter().map(|&count| rule(count, level)).collect(), level)
    }
}
