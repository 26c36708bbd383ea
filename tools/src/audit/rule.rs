//! The test of one category.
//!
//! A right answer in place of a wrong one never turns a pass into a failure. So of all categories below
//! alpha, one just below it is the likeliest to pass.

use super::bounds::tail;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// It gets all its inputs, and passes with `threshold` right. One that is above them means too few to judge.
    Fixed { instances: u64, threshold: u64 },
    /// Wald's test: a right answer adds `gain` and a wrong one takes `loss`, until the sum reaches `pass`
    /// or falls to `fail`. It also fails once it could not pass within `most` inputs.
    Sequential { gain: f64, loss: f64, pass: f64, fail: f64, most: u64 },
}

/// What a rule does to categories of one accuracy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Odds {
    pub pass: f64,
    /// The mean of its number of inputs, and of that number's square.
    pub inputs: f64,
    pub squares: f64,
}

impl Rule {
    /// Tells `alpha` from `better`, and decides at these likelihood ratios for and against.
    pub fn wald(alpha: f64, better: f64, [for_, against]: [f64; 2], most: u64) -> Self {
        let (gain, loss) = ((better / alpha).ln(), ((1.0 - alpha) / (1.0 - better)).ln());
        Self::Sequential { gain, loss, pass: for_.ln(), fail: -against.ln(), most }
    }

    /// Whether it has passed, once that is decided.
    pub fn verdict(self, right: u64, inputs: u64) -> Option<bool> {
        match self {
            Self::Fixed { instances, threshold } => {
                (inputs >= instances).then_some(right >= threshold)
            }
            Self::Sequential { gain, loss, pass, fail, most } => {
                let sum = |right_of_rest: u64| {
                    (right + right_of_rest) as f64 * gain - (inputs - right) as f64 * loss
                };
                if sum(0) >= pass {
                    Some(true)
                } else {
                    (sum(0) <= fail || sum(most - inputs) < pass).then_some(false)
                }
            }
        }
    }

    pub fn most_inputs(self) -> u64 {
        let (Self::Fixed { instances: most, .. } | Self::Sequential { most, .. }) = self;
        most
    }

    pub fn can_pass(self) -> bool {
        self.verdict(self.most_inputs(), self.most_inputs()) == Some(true)
    }

    /// Exact, by dynamic programming over the number of wrong answers.
    pub fn odds(self, accuracy: f64) -> Odds {
        if let Self::Fixed { instances, threshold } = self {
            let inputs = instances as f64;
            return Odds {
                pass: tail(accuracy, instances, threshold),
                inputs,
                squares: inputs * inputs,
            };
        }
        // The chance of being undecided with `fewest`, `fewest + 1`, … wrong answers.
        let (mut open, mut fewest, mut odds) = (vec![1.0], 0, Odds::default());
        for inputs in 0..=self.most_inputs() {
            let mut next = vec![0.0; open.len() + 1];
            for (index, probability) in open.into_iter().enumerate() {
                match self.verdict(inputs - fewest - index as u64, inputs) {
                    Some(passed) => {
                        odds.pass += f64::from(passed) * probability;
                        odds.inputs += probability * inputs as f64;
                        odds.squares += probability * (inputs as f64).powi(2);
                    }
                    None => {
                        next[index] += probability * accuracy;
                        next[index + 1] += probability * (1.0 - accuracy);
                    }
                }
            }
            let Some(first) = next.iter().position(|&probability| probability > 0.0) else { break };
            next.truncate(
                next.iter().rposition(|&probability| probability > 0.0).unwrap_or(first) + 1,
            );
            (open, fewest) = (next.split_off(first), fewest + first as u64);
        }
        odds
    }
}
