//! Everything about an audit that is fixed before the first answer.

use rust_decimal::Decimal;
use sharpbit_model::metrics::AccuracyCount;
use sharpbit_model::{Result, ensure, error};

use super::bounds::{
    census_bound, first_where, fixed_margin_confidence, float, sampled_bound, tail,
};
use super::design_options::{DesignOptions, MAX_COUNT, Method, threshold};
use super::pooled;
use super::rule::Rule;

const DEFAULT_CATEGORIES: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    pub method: Method,
    pub alpha: f64,
    pub confidence: f64,
    /// By trial.
    pub rules: Vec<Rule>,
    /// The most that a category below alpha has a chance to pass.
    pub false_pass: f64,
    /// Their number, or its mean for the sequential method.
    pub inferences: u64,
    /// Only for the fixed-margin method.
    pub eps2: Option<f64>,
    /// Only for the sequential method: the most inferences, and the claim that it should reach.
    pub budget: Option<u64>,
    pub likely_bound: Option<f64>,
    /// Only for a census: the fewest inputs with which a category is judged.
    pub inputs_needed: u64,
    /// Only for a census: over half the inputs are in categories that it cannot judge, so the [`pooled`] count replaces its own.
    pub is_pooled: bool,
    /// The trials after these are of categories outside the scope.
    pub counted_trial_count: usize,
}

impl Design {
    fn new(options: DesignOptions, method: Method, rules: Vec<Rule>) -> Self {
        let alpha = float(options.alpha);
        let different = rules.chunk_by(|a, b| a == b).map(|same| same[0]);
        Self {
            method,
            alpha,
            confidence: options.confidence(),
            false_pass: different.map(|rule| rule.odds(alpha).pass).fold(0.0, f64::max),
            inferences: rules.iter().map(|rule| rule.most_inputs()).sum(),
            is_pooled: false,
            counted_trial_count: rules.len(),
            rules,
            eps2: None,
            budget: None,
            likely_bound: None,
            inputs_needed: 0,
        }
    }

    /// For categories that are drawn at random, with a model of this `accuracy` on validation data.
    pub fn sampled(options: DesignOptions, accuracy: f64) -> Result<Self> {
        let method = options.method();
        ensure!(
            options.eps2.is_none() || method == Method::FixedMargin,
            Options,
            [Eps2, Method = "fixed-margin"],
            "`eps2` belongs to the method fixed-margin"
        );
        if method == Method::Sequential {
            return Self::sequential(options, accuracy);
        }
        let instances = options.instances.map_or_else(|| options.usual_instances(), Ok)?;
        let categories = options
            .budget
            .map(|budget| (budget / instances).min(MAX_COUNT))
            .or(options.categories)
            .unwrap_or(DEFAULT_CATEGORIES);
        ensure!(
            categories > 0,
            Options,
            [Budget],
            "the budget must cover one category at least, which takes {instances} inferences"
        );
        let eps1 = options.eps1.unwrap_or(Decimal::new(38, 2) * (Decimal::ONE - options.alpha));
        let rule = Rule::Fixed { instances, threshold: threshold(options.alpha, eps1, instances)? };
        let mut design = Self::new(options, method, vec![rule; categories as usize]);
        if method == Method::FixedMargin {
            let expected = design.confidence;
            let with = |eps2: Decimal| {
                (fixed_margin_confidence(design.false_pass, categories, eps2), Some(float(eps2)))
            };
            let found = match options.eps2 {
                Some(eps2) => Some(with(eps2))
                    .filter(|found| options.confidence.is_none() || found.0 >= expected),
                None => (1..100)
                    .map(|hundredths| with(Decimal::new(hundredths, 2)))
                    .find(|found| found.0 >= expected),
            };
            (design.confidence, design.eps2) =
                found.ok_or_else(|| error!(Options, [Categories, Eps2], "fixed-margin cannot reach a confidence of {expected} this way. Raise the number of categories or `eps2`"))?;
        }
        Ok(design)
    }

    fn sequential(options: DesignOptions, accuracy: f64) -> Result<Self> {
        ensure!(
            options.instances.is_none() && options.eps1.is_none(),
            Options,
            [Instances, Eps1, Method],
            "`instances` and `eps1` belong to the methods sampled and fixed-margin"
        );
        let usual = DEFAULT_CATEGORIES * options.usual_instances()?;
        let planner = options.planner(accuracy);
        let (plan, budget) = match (options.categories, options.budget.unwrap_or(usual)) {
            (Some(categories), _) => {
                (planner.for_categories(&planner.candidates(), categories), None)
            }
            (None, budget) => (planner.for_budget(&planner.candidates(), budget), Some(budget)),
        };
        let plan = plan.ok_or_else(|| {
            error!(
                Options,
                [Budget],
                "the budget is too small to judge even one category at this alpha. Raise it"
            )
        })?;
        Ok(Self {
            inferences: plan.inferences.round() as u64,
            budget,
            likely_bound: Some(plan.likely_bound),
            ..Self::new(options, Method::Sequential, vec![plan.rule; plan.categories as usize])
        })
    }

    /// For categories that have these numbers of inputs.
    pub fn census(options: DesignOptions, accuracy: f64, counts: &[u64]) -> Result<Self> {
        ensure!(
            options.categories.is_none() && options.eps1.is_none() && options.eps2.is_none(),
            Options,
            [Categories, Eps1, Eps2],
            "a census tests every category, and sets its own thresholds. Leave out `categories`, `eps1` and `eps2`"
        );
        let (rules, level) = options.planner(accuracy).census(counts);
        let inputs_needed = first_where(u32::MAX.into(), |inputs| {
            tail(float(options.alpha), inputs, inputs) <= level
        });
        let unjudged = rules.iter().filter(|rule| !rule.can_pass());
        let is_pooled =
            2 * unjudged.map(|rule| rule.most_inputs()).sum::<u64>() > counts.iter().sum();
        Ok(Self { inputs_needed, is_pooled, ..Self::new(options, Method::Census, rules) })
    }

    /// Appends trials that get these numbers of inputs, and cannot pass.
    pub fn with_uncounted(mut self, counts: &[u64]) -> Self {
        let create_rule = |&instances: &u64| Rule::Fixed { instances, threshold: instances + 1 };
        self.rules.extend(counts.iter().map(create_rule));
        self.inferences += counts.iter().sum::<u64>();
        self
    }

    /// How many trials have enough inputs to pass. The others cannot do so falsely either.
    pub fn judged(&self) -> u64 {
        self.rules.iter().filter(|rule| rule.can_pass()).count() as u64
    }

    /// Whether each trial passed, unless it is undecided.
    pub fn verdicts(&self, shares: &[AccuracyCount]) -> Vec<Option<bool>> {
        self.rules
            .iter()
            .zip(shares)
            .map(|(rule, share)| rule.verdict(share.right as u64, share.inputs as u64))
            .collect()
    }

    pub fn passed(&self, shares: &[AccuracyCount]) -> u64 {
        self.verdicts(shares).into_iter().filter(|&verdict| verdict == Some(true)).count() as u64
    }

    /// How many of a census's categories are accurate at least.
    pub fn count_accurate(&self, shares: &[AccuracyCount]) -> u64 {
        if self.is_pooled {
            self.count_pooled(shares, self.alpha)
        } else {
            census_bound(self.false_pass, self.judged(), self.passed(shares), self.confidence)
        }
    }

    /// The same by the pooled evidence, which holds for every `alpha` at once.
    pub fn count_pooled(&self, shares: &[AccuracyCount], alpha: f64) -> u64 {
        pooled::count_accurate(&shares[..self.counted_trial_count], alpha, 1.0 - self.confidence)
    }

    /// The share of all categories that are accurate at least, when this many of the sampled ones passed.
    pub fn bound_sample(&self, passed: u64) -> f64 {
        let trials = self.rules.len() as u64;
        match self.eps2 {
            Some(eps2) => (passed as f64 / trials as f64 - eps2).max(0.0),
            None => sampled_bound(self.false_pass, trials, passed, self.confidence),
        }
    }

    /// The share of the `scope` categories that are accurate at least.
    pub fn lower_bound(&self, shares: &[AccuracyCount], scope: f64) -> f64 {
        match self.method {
            Method::Census => self.count_accurate(shares) as f64 / scope,
            _ => self.bound_sample(self.passed(shares)),
        }
    }
}
