//! What a user can ask of an audit's statistics.

use clap::ValueEnum;
use rust_decimal::Decimal;
use serde::Serialize;
use sharpbit_model::{Result, ensure};

use super::bounds::{ceil_of, float};
use super::planner::Planner;

/// The most categories, and the most inputs of each.
pub const MAX_COUNT: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The paper's estimator
    FixedMargin,
    /// The exact bound for sampled categories
    Sampled,
    /// The same, with each category tested only until it is decided
    Sequential,
    /// Each category once, on inputs of its own
    Census,
}

/// What the user asked for.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct DesignOptions {
    /// [default: sequential for a generator, census for a file]
    #[arg(long, value_enum)]
    pub method: Option<Method>,
    /// A category counts if it is answered right at least this often
    #[arg(long, default_value = "0.5", value_parser = share)]
    pub alpha: Decimal,
    /// How sure the claim must be [default: 0.95]
    #[arg(long, value_parser = share)]
    pub confidence: Option<Decimal>,
    /// Categories to draw, instead of a budget
    #[arg(long, value_parser = count())]
    pub categories: Option<u64>,
    /// Get the strongest claim from this many inferences [default: 1,000 / (1 − alpha), or all of a file]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "categories", value_name = "INFERENCES")]
    pub budget: Option<u64>,
    /// The share of right answers to plan for [default: the model's on validation data]
    #[arg(long, value_parser = share)]
    pub accuracy: Option<Decimal>,
    /// A fixed number of inputs of each category [default: 10 / (1 − alpha)]
    #[arg(long, value_parser = count())]
    pub instances: Option<u64>,
    /// A category passes with a share of alpha + eps1 right [default: 0.38 · (1 − alpha)]
    #[arg(long, value_parser = share)]
    pub eps1: Option<Decimal>,
    /// What fixed-margin takes off the share that passed [default: the least that gives the confidence]
    #[arg(long, value_parser = share)]
    pub eps2: Option<Decimal>,
}

impl Default for DesignOptions {
    fn default() -> Self {
        let alpha = Decimal::new(5, 1);
        Self {
            method: None,
            accuracy: None,
            alpha,
            confidence: None,
            categories: None,
            budget: None,
            instances: None,
            eps1: None,
            eps2: None,
        }
    }
}

/// Parses a decimal strictly between 0 and 1.
pub fn share(text: &str) -> Result<Decimal, &'static str> {
    let inside = |share: &Decimal| *share > Decimal::ZERO && *share < Decimal::ONE;
    Decimal::from_str_exact(text)
        .ok()
        .filter(inside)
        .ok_or("give a decimal between 0 and 1, such as 0.95")
}

/// Splits an option of the form `[LABEL=]VALUE`.
pub fn label_and_value(text: &str) -> (Option<String>, &str) {
    text.rsplit_once('=').map_or((None, text), |(label, value)| (Some(label.to_owned()), value))
}

pub fn count() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(1..=MAX_COUNT)
}

/// The right answers, out of `instances`, that a category needs.
pub fn threshold(alpha: Decimal, eps1: Decimal, instances: u64) -> Result<u64> {
    ensure!(
        alpha + eps1 <= Decimal::ONE,
        Options,
        [Alpha, Eps1],
        "`alpha` and `eps1` add up to more than 1, so no category could pass. Lower one"
    );
    Ok(ceil_of(alpha + eps1, instances))
}

impl DesignOptions {
    /// For a generator. A fixed number of inputs, or a margin, asks for a method that has them.
    pub fn method(self) -> Method {
        self.method.unwrap_or(if self.instances.is_some() || self.eps1.is_some() {
            Method::Sampled
        } else {
            Method::Sequential
        })
    }

    pub(super) fn confidence(self) -> f64 {
        self.confidence.map_or(0.95, float)
    }

    /// `accuracy` is the one to plan for, unless the user gave one.
    pub fn planner(self, accuracy: f64) -> Planner {
        Planner::new(float(self.alpha), self.confidence(), self.accuracy.map_or(accuracy, float))
    }

    /// The paper's number at alpha 0.5. It grows as the room above alpha shrinks.
    pub(super) fn usual_instances(self) -> Result<u64> {
        let instances =
            ceil_of(Decimal::ONE / (Decimal::ONE - self.alpha).max(Decimal::new(1, 9)), 10);
        ensure!(
            instances <= MAX_COUNT,
            Options,
            [Alpha],
            "an alpha of {} needs over {MAX_COUNT} inputs of each category. Lower it",
            self.alpha
        );
        Ok(instances)
    }

    /// How many inputs a generator makes for each of these categories in a census.
    pub fn census_instances(self, categories: u64) -> Result<u64> {
        let budget = self.budget.map(|budget| (budget / categories).min(MAX_COUNT));
        let instances = [self.instances, budget]
            .into_iter()
            .flatten()
            .min()
            .map_or_else(|| self.usual_instances(), Ok)?;
        ensure!(
            instances > 0,
            Options,
            [Budget],
            "the budget must cover one input for each of the {categories} categories"
        );
        Ok(instances)
    }
}
