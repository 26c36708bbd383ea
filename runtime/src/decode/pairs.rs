//! Exact soft decoding of codes whose outputs are single labels and pairs.
//!
//! As `a ⊕ b = a + b − 2ab`, a category's score `Σ zₙ·cₙ(y)` is `Σ lᵢ·yᵢ + Σ Jᵢⱼ·yᵢ·yⱼ`. The search
//! counts through the high labels and keeps what each lower label would add. Each setting of labels
//! 1 to 4 then takes a few additions, and label 0 is set if it adds anything.

use core::num::Wrapping;

use super::{Decision, write};

/// The most labels that [`soft`] searches.
pub const MAX_PAIR_LABELS: usize = 16;
const LOW: usize = 5;
const ZERO: Score = Wrapping(0);
/// The gain of a label that the model lacks. It is beyond any margin that counts, and five do not overflow.
const ABSENT: Score = Wrapping(-1 << 27);

/// The labels whose parity an output predicts. A single label is given twice.
pub type Pair = [u8; 2];

type Score = Wrapping<i32>;

/// Row `j` of the triangle of `J` holds `Jᵢⱼ` for `i < j`, and starts here.
const fn row(j: usize) -> usize {
    (j * j - j) / 2
}

struct Search {
    /// What setting each label would add, given the higher ones.
    gains: [Score; MAX_PAIR_LABELS],
    couplings: [Score; row(MAX_PAIR_LABELS)],
    /// For each setting of labels 1 to 4, what their couplings add, and what they add to label 0's gain.
    low: [[Score; 2]; 1 << (LOW - 1)],
    best: u32,
    highest: Score,
    second: Score,
}

/// Finds the category that maximises the sum of the scores whose codeword bit is 1.
///
/// ```
/// // Label 1 leans to "no", but label 0 and their parity are sure that it is set.
/// let mut words = [0];
/// sharpbit_runtime::decode::soft(&[90, -5, -80], &[[0, 0], [1, 1], [0, 1]], 2, &mut words);
/// assert_eq!(words, [0b11]);
/// ```
pub fn soft(scores: &[i32], outputs: &[Pair], labels: usize, words: &mut [u32]) -> Decision {
    let mut search = Search {
        gains: [ZERO; _],
        couplings: [ZERO; _],
        low: [[ZERO; 2]; _],
        best: 0,
        highest: Wrapping(i32::MIN),
        second: Wrapping(i32::MIN),
    };
    search.gains.iter_mut().take(LOW).skip(labels).for_each(|gain| *gain = ABSENT);
    for (&score, &[a, b]) in scores.iter().zip(outputs) {
        search.add_output(
            score,
            usize::from(a.min(b)) % MAX_PAIR_LABELS,
            usize::from(a.max(b)) % MAX_PAIR_LABELS,
        );
    }
    search.tabulate_low();
    let (mut high, mut base) = (0u32, ZERO);
    loop {
        search.try_low(high, base);
        high += 1 << LOW;
        if high >> labels.min(MAX_PAIR_LABELS) != 0 {
            write(words, search.best);
            return Decision {
                total: search.highest.0,
                margin: (search.highest - search.second).0,
            };
        }
        // Counting up clears a run of labels, and sets the next.
        let set = high.trailing_zeros() as usize;
        for label in LOW..set {
            base += search.flip(label, Wrapping(-1));
        }
        base += search.flip(set, Wrapping(1));
    }
}

impl Search {
    #[inline(always)]
    fn add_output(&mut self, score: i32, i: usize, j: usize) {
        self.gains[i] += score;
        if i != j
            && let Some(coupling) = self.couplings.get_mut(row(j) + i)
        {
            self.gains[j] += score;
            *coupling -= score.wrapping_mul(2);
        }
    }

    fn tabulate_low(&mut self) {
        for setting in 1..self.low.len() {
            let top = setting.ilog2() as usize;
            let rest = (setting ^ 1 << top) % self.low.len();
            let [mut coupled, mut with_first] = self.low[rest];
            if let Some([first, others @ ..]) = self.couplings.get(row(top + 1)..row(top + 2)) {
                with_first += first;
                coupled += others
                    .iter()
                    .enumerate()
                    .filter(|(bit, _)| rest >> bit & 1 == 1)
                    .map(|other| other.1)
                    .sum::<Score>();
            }
            self.low[setting] = [coupled, with_first];
        }
    }

    /// Sets or clears `label` while no lower one is set, and gives the change in the score.
    #[inline(always)]
    fn flip(&mut self, label: usize, sign: Score) -> Score {
        let label = label % MAX_PAIR_LABELS;
        let coupled = self.couplings.get(row(label)..row(label) + label).unwrap_or_default();
        self.gains.iter_mut().zip(coupled).for_each(|(gain, coupling)| *gain += sign * coupling);
        sign * self.gains[label]
    }

    /// Takes in the better and the worse setting of label 0, whose gain is `first`, under `others`.
    #[inline(never)]
    fn rank(&mut self, others: u32, total: Score, first: Score) {
        if total > self.highest {
            self.second = self.highest.max(total - first.max(-first));
            (self.best, self.highest) = (others | u32::from(first > ZERO), total);
        } else {
            self.second = total;
        }
    }

    /// Tries every setting of the low labels under the `high` ones, whose score is `base`.
    #[inline(never)]
    fn try_low(&mut self, high: u32, base: Score) {
        // A macro unrolls this at any optimisation level.
        macro_rules! visit {
            ($sum:expr, $setting:expr, []) => {
                let [coupled, with_first] = self.low[$setting];
                let first = self.gains[0] + with_first;
                let total = $sum + coupled + first.max(ZERO);
                if total > self.second {
                    self.rank(high | $setting << 1, total, first);
                }
            };
            ($sum:expr, $setting:expr, [$label:literal $($lower:literal)*]) => {
                visit!($sum, $setting, [$($lower)*]);
                let sum = $sum + self.gains[$label];
                visit!(sum, $setting | 1 << ($label - 1), [$($lower)*]);
            };
        }
        visit!(base, 0, [4 3 2 1]);
    }
}
