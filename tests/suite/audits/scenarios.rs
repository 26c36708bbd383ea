//! Whole audits of generated files, from reading them to the gate, where the true rates are known.
//!
//! Each requirement is set just beyond the truth, so to meet one is a false claim.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rust_decimal::Decimal;
use sharpbit::audit;
use sharpbit::audit::classifier::Classifier;
use sharpbit::audit::gate::Gate;
use sharpbit::audit::terms::Training;
use sharpbit::audit::{AuditConfig, AuditRequest};
use sharpbit_data::Data;
use sharpbit_data::seen::{TrainingHashes, list_categories};
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::LabelSet;

use crate::support::Desk;

/// Just below the default α, where a category is likeliest to pass falsely.
const POOR: f64 = 0.499;
const CLAIM_NAMES: [&str; 4] = ["accuracy", "share of inputs", "share of categories", "miss rate"];

struct Row {
    /// The time or the machine, if the file has such a column.
    key: usize,
    readings: [f32; 2],
    /// The labels `leak` and `wear` as bits. A wrong answer inverts `leak`.
    category: u32,
    is_right: bool,
}

struct Scenario {
    name: &'static str,
    key_column: &'static str,
    /// By category: its share of new inputs, and its accuracy. Training has the first three.
    categories: [(f64, f64); 4],
    generate: fn(&Scenario, &mut ChaCha8Rng) -> Vec<Row>,
}

const EVEN: [(f64, f64); 4] = [(0.4, 0.9), (0.4, 0.9), (0.2, POOR), (0.0, 0.0)];
const HALF: [(f64, f64); 4] = [(0.5, POOR), (0.5, POOR), (0.0, 0.0), (0.0, 0.0)];
const GOOD: [(f64, f64); 4] = [(0.5, 0.8), (0.5, 0.8), (0.0, 0.0), (0.0, 0.0)];

impl Scenario {
    fn draw_row(&self, key: usize, rng: &mut ChaCha8Rng) -> Row {
        let mut remainder = rng.random::<f64>();
        let category = self.categories.iter().position(|(share, _)| {
            remainder -= share;
            remainder < 0.0
        });
        let category = category.unwrap_or(0);
        let is_right = rng.random_bool(self.categories[category].1);
        Row { key, readings: rng.random(), category: category as u32, is_right }
    }

    fn draw_rows(&self, row_count: usize, rng: &mut ChaCha8Rng) -> Vec<Row> {
        (0..row_count).map(|row| self.draw_row(row, rng)).collect()
    }

    /// Every row of an episode has its category and its outcome.
    fn draw_episodes(
        &self,
        lengths: impl Iterator<Item = usize>,
        rng: &mut ChaCha8Rng,
    ) -> Vec<Row> {
        let mut rows = Vec::new();
        for len in lengths {
            let first = self.draw_row(0, rng);
            rows.extend((0..len).map(|_| Row { readings: rng.random(), ..first }));
        }
        rows.into_iter().enumerate().map(|(key, row)| Row { key, ..row }).collect()
    }

    fn create_gate(&self) -> Gate {
        let sum = |term: &dyn Fn(usize, f64, f64) -> f64| -> f64 {
            (0..4)
                .map(|index| term(index, self.categories[index].0, self.categories[index].1))
                .sum()
        };
        let above = |true_labels: f64| Decimal::try_from(true_labels + 1e-6).ok();
        let miss_rate =
            sum(&|index, share, accuracy| (index % 2) as f64 * share * (1.0 - accuracy))
                / sum(&|index, share, _| (index % 2) as f64 * share);
        Gate {
            require_accuracy: above(sum(&|_, share, accuracy| share * accuracy)),
            require_share: above(sum(&|_, share, accuracy| share * f64::from(accuracy >= 0.5))),
            require: above(sum(&|index, _, accuracy| {
                f64::from(index < 3 && accuracy >= 0.5) / 3.0
            })),
            require_miss_rate: vec![(Some("leak".to_owned()), above(miss_rate - 2e-6).unwrap())],
            ..Gate::default()
        }
    }

    /// Returns the number of false claims of each kind, and the number of refused files.
    fn simulate(&self, run_count: u64) -> ([u64; 4], u64) {
        let desk = Desk::new();
        let read = |rows: &[Row]| {
            let key_heading = if self.key_column.is_empty() { "" } else { "," };
            let header = format!("{}{key_heading}flow,heat,leak,wear", self.key_column);
            desk.write_table("rows.csv", &header, rows.len(), |index, _| {
                let Row { key, readings: [flow, heat], category, .. } = rows[index];
                let key =
                    if self.key_column.is_empty() { String::new() } else { format!("{key},") };
                format!("{key}{flow},{heat},{},{}", category & 1, category >> 1)
            });
            Data::File(desk.data("rows.csv", "leak,wear").unwrap())
        };
        let training_data = read(&create_training_rows());
        let training = Training {
            seen: vec![TrainingHashes::default().with([&training_data])],
            categories: Some(list_categories([&training_data], 2)),
        };
        let (label_names, gate) = (&training_data.label_names(), self.create_gate());
        let classifier = Classifier::Foreign { label_names, one_class: false, input: None };
        let (mut false_counts, mut refusal_count) = ([0; 4], 0);
        for seed in 0..run_count {
            let rows = (self.generate)(self, &mut stream(seed, Purpose::Noise, 0));
            let answers =
                Vec::from_iter(rows.iter().map(|row| {
                    Some(LabelSet::from_words(&[row.category ^ u32::from(!row.is_right)]))
                }));
            let data = read(&rows);
            let audit_config = AuditConfig::new(
                &AuditRequest { seed, ..Default::default() },
                classifier,
                &training,
                &data,
                "rows",
            );
            match audit_config
                .and_then(|audit_config| audit::score_predictions(&audit_config, &answers))
            {
                Ok(audit) => {
                    for (count, requirement) in false_counts.iter_mut().zip(gate.judge(&audit)) {
                        *count += u64::from(requirement.met);
                    }
                }
                Err(error) => {
                    assert!(error.to_string().contains("come in runs"), "{}: {error}", self.name);
                    refusal_count += 1;
                }
            }
        }
        (false_counts, refusal_count)
    }
}

/// The first has the readings of a stuck sensor.
fn create_training_rows() -> Vec<Row> {
    let rng = &mut stream(0, Purpose::Noise, 1);
    let create_row = |row: usize| Row {
        key: 10_000 + row / 2,
        readings: if row == 0 { [0.0; 2] } else { rng.random() },
        category: row as u32 % 3,
        is_right: true,
    };
    (0..90).map(create_row).collect()
}

const SCENARIOS: [Scenario; 10] = [
    Scenario {
        name: "300 independent rows",
        key_column: "",
        categories: EVEN,
        generate: |scenario, rng| scenario.draw_rows(300, rng),
    },
    Scenario {
        name: "12 independent rows",
        key_column: "",
        categories: HALF,
        generate: |scenario, rng| scenario.draw_rows(12, rng),
    },
    Scenario {
        name: "a stuck sensor causes the errors",
        key_column: "",
        categories: EVEN,
        generate: |scenario, rng| {
            let stick =
                |row: Row| if row.is_right { row } else { Row { readings: [0.0; 2], ..row } };
            scenario.draw_rows(300, rng).into_iter().map(stick).collect()
        },
    },
    Scenario {
        name: "half the rows were trained on",
        key_column: "",
        categories: EVEN,
        generate: |scenario, rng| {
            let pairs = scenario.draw_rows(90, rng).into_iter().zip(create_training_rows());
            pairs.flat_map(<[Row; 2]>::from).collect()
        },
    },
    Scenario {
        name: "3 machines, each all right or all wrong",
        key_column: "machine",
        categories: GOOD,
        generate: |scenario, rng| {
            let is_good: [bool; 3] = [0; 3].map(|_| rng.random_bool(0.8));
            let assign = |row: Row| Row { key: row.key % 3, is_right: is_good[row.key % 3], ..row };
            scenario.draw_rows(150, rng).into_iter().map(assign).collect()
        },
    },
    Scenario {
        name: "60 machines, the good ones with more rows",
        key_column: "machine",
        categories: GOOD,
        generate: |scenario, rng| {
            let mut rows = Vec::new();
            for first in scenario.draw_rows(60, rng) {
                let row_count = if first.is_right { 6 } else { 2 };
                rows.extend((0..row_count).map(|_| Row { readings: rng.random(), ..first }));
            }
            rows
        },
    },
    Scenario {
        name: "6 episodes of 20 rows, with a clock",
        key_column: "time",
        categories: GOOD,
        generate: |scenario, rng| scenario.draw_episodes([20; 6].into_iter(), rng),
    },
    Scenario {
        name: "40 episodes of 1 to 8 rows, with no clock",
        key_column: "",
        categories: GOOD,
        generate: |scenario, rng| {
            scenario.draw_episodes((0..40).map(|episode| 1 + episode % 8), rng)
        },
    },
    Scenario {
        name: "an unseen category that is always wrong",
        key_column: "",
        categories: [(0.4, 0.95), (0.3, 0.95), (0.2, POOR), (0.1, 0.0)],
        generate: |scenario, rng| scenario.draw_rows(200, rng),
    },
    Scenario {
        name: "a rare category that most files lack",
        key_column: "",
        categories: [(0.495, 1.0), (0.495, 1.0), (0.005, 0.0), (0.005, 0.0)],
        generate: |scenario, rng| scenario.draw_rows(100, rng),
    },
];

/// Prints the table in the manual. A rate may exceed 5% by `tolerance`, for the noise of `run_count` runs.
fn simulate_all(run_count: u64, tolerance: f64) {
    let results = SCENARIOS.map(|scenario| (scenario.name, scenario.simulate(run_count)));
    let format = |count: u64| format!("{:.1}%", 100.0 * count as f64 / run_count as f64);
    println!("| file | {} | refused |", CLAIM_NAMES.join(" | "));
    for (name, (false_counts, refusal_count)) in results {
        println!(
            "| {name} | {} | {} |",
            false_counts.map(format).join(" | "),
            format(refusal_count)
        );
    }
    let worst = results.iter().flat_map(|(_, (false_counts, _))| false_counts).max().unwrap();
    // A simulation in which no bound comes near its limit would test nothing.
    assert!((0.02..=0.05 + tolerance).contains(&(*worst as f64 / run_count as f64)));
    assert!(results[0].1.1 <= run_count / 100, "independent rows are refused");
}

#[test]
fn no_scenario_gives_more_false_claims_than_stated() {
    simulate_all(300, 0.025);
}

#[test]
#[ignore = "it takes minutes, and gives the table in docs/claims.md"]
fn full_table() {
    simulate_all(10_000, 0.0);
}
