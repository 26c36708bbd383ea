//! Files that could pass a gate which the model does not meet.

use rand::RngExt;
use serde_json::{Value, json};

use crate::support::{Desk, number};

fn run_failing(desk: &Desk, line: &str) -> Value {
    serde_json::from_slice(&desk.exits(1, &format!("{line} --json")).stdout).unwrap()
}

#[test]
fn independent_rows_that_are_nearly_always_right_pass_every_gate() {
    let desk = Desk::new();
    desk.write_table("r.csv", "time,true,predicted", 600, |row, rng| {
        let true_labels = rng.random_range(0..2);
        let [true_labels, answer] = [true_labels, true_labels ^ usize::from(row % 100 == 7)]
            .map(|class| ["ok", "leak"][class]);
        format!("{row},{true_labels},{answer}")
    });
    desk.write("classes.txt", "ok\nleak\n");
    let json = desk.json(
        "audit --predictions r.csv --possible classes.txt --require 1 --require-accuracy 0.97 --require-share 0.98 --require-miss-rate 0.05",
    );
    // At this accuracy, 594 or more of 600 have a chance of 0.0125.
    assert!((number(&json, "accuracy_lower_bound") - 0.97647675).abs() < 1e-7, "{json}");
    desk.exits(1, "audit --predictions r.csv --require-accuracy 0.98");
    let strict = run_failing(&desk, "audit --predictions r.csv --alpha 0.99 --require-share 0.1");
    assert!(
        strict["share_lower_bounds"].as_object().unwrap().keys().eq(["0.5", "0.8", "0.9", "0.99"])
    );
}

#[test]
fn the_misses_of_a_stuck_sensor_count() {
    let desk = Desk::new();
    for (name, row_count, stuck_rate) in [("train.csv", 100, 0.0), ("test.csv", 320, 0.7)] {
        desk.write_table(name, "flow,heat,leak", row_count, |row, rng| {
            let [flow, heat] = [0; 2].map(|_| 5.0 + 4.0 * (row % 2) as f32 + rng.random::<f32>());
            match row % 2 == 1 && rng.random_bool(stuck_rate) {
                true => "0,0,1".to_owned(),
                false => format!("{flow},{heat},{}", row % 2),
            }
        });
    }
    desk.text("train train.csv --labels leak -o m.sbit");
    let json = run_failing(&desk, "audit m.sbit test.csv --host --require-miss-rate 0.1");
    let misses = &json["per_label"][0]["miss_rate"];
    assert_eq!(
        [number(misses, "inputs"), number(misses, "errors")],
        [160.0, number(&json, "repeats") + 1.0]
    );
    assert!(number(&json, "accuracy_lower_bound") < 0.65 && json["passed"] == 1);
}

#[test]
fn copies_of_a_few_right_rows_prove_no_more_than_those_rows() {
    let desk = Desk::new();
    desk.write_table("train.csv", "flow,leak", 100, |row, rng| {
        format!("{},{}", 4.0 * (row % 2) as f32 + rng.random::<f32>(), row % 2)
    });
    desk.write_table("test.csv", "flow,leak", 400, |row, _| {
        format!("{}.{},{}", row % 2 * 4, 3 + row % 4, row % 2)
    });
    desk.text("train train.csv --labels leak -o m.sbit");
    let json = run_failing(&desk, "audit m.sbit test.csv --host --require-accuracy 0.5");
    assert_eq!(json["accuracy_sample"], json!({ "right": 4, "inputs": 4 }));
}

#[test]
fn two_machines_are_two_inputs_unless_the_claim_is_about_them() {
    let desk = Desk::new();
    desk.write_table("r.csv", "machine_id,true_leak,pred_leak", 120, |row, _| {
        format!("{},{1},{1}", ["A", "B"][row / 60], row % 2)
    });
    assert_eq!(run_failing(&desk, "audit --predictions r.csv --require 1")["inferences"], 2);
    let json = desk.json("audit --predictions r.csv --require 1 --within machine_id");
    assert!(json["summary"].as_str().unwrap().contains(r#"from "machine_id" A, B"#), "{json}");
    desk.refuses("audit --predictions r.csv --within site", &["\"site\"", "--within"]);
}

#[test]
fn a_model_can_be_audited_within_the_machines_that_it_was_trained_on() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "machine,flow,leak", 120, |row, rng| {
            format!("m{},{},{}", row / 20, 4.0 * (row % 2) as f32 + rng.random::<f32>(), row % 2)
        });
    }
    desk.text("train train.csv --labels leak -o m.sbit");
    desk.refuses("audit m.sbit test.csv --host", &["--within machine"]);
    assert_eq!(desk.json("audit m.sbit test.csv --host --within machine")["inferences"], 120);
    desk.refuses("audit m.sbit train.csv --host --within machine", &["120 were trained"]);
}

#[test]
fn episodes_that_are_logged_many_times_count_once() {
    let desk = Desk::new();
    let sorted_errors = (0..200)
        .map(|row| format!("{},{}\n", row / 100, (row / 100) ^ usize::from(row % 100 < 15)));
    let format_episodes = |has_clock: bool, episode_len: fn(usize) -> usize| {
        let labels = (0..6).flat_map(|episode| vec![episode % 2; episode_len(episode)]);
        String::from_iter(labels.enumerate().map(|(row, label)| match has_clock {
            true => format!("{label},{label},{row}\n"),
            false => format!("{label},{label}\n"),
        }))
    };
    desk.write("r.csv", format!("true_leak,pred_leak\n{}", String::from_iter(sorted_errors)));
    desk.refuses(
        "audit --predictions r.csv --require 1",
        &["r.csv", "come in runs", "--group", "--assume-independent"],
    );
    assert!(desk.text("audit --predictions r.csv --assume-independent").contains("vouches"));
    for (header, rows) in [
        ("", format_episodes(false, |_| 20)),
        (",time", format_episodes(true, |episode| 5 + 8 * episode)),
    ] {
        desk.write("r.csv", format!("true_leak,pred_leak{header}\n{rows}"));
        assert_eq!(run_failing(&desk, "audit --predictions r.csv --require 1")["inferences"], 6);
        desk.exits(0, "audit --predictions r.csv --require 1 --assume-independent");
    }
    desk.write_table("sorted.csv", "true,predicted", 300, |row, _| format!("{0},{0}", row / 100));
    desk.exits(0, "audit --predictions sorted.csv --require-accuracy 0.95");
}

#[test]
fn a_gate_fails_if_the_rate_over_all_rows_misses_it() {
    let desk = Desk::new();
    // Sixty short runs are right, and one long run is missed.
    desk.write_table("r.csv", "run,true_leak,pred_leak", 400, |row, _| {
        format!("r{},1,{}", (row / 2).min(60), u8::from(row < 120))
    });
    desk.write("possible.txt", "leak\n");
    for gate in
        ["--require-miss-rate 0.1", "--require-accuracy 0.8", "--require-share 0.8", "--require 1"]
    {
        let json = run_failing(
            &desk,
            &format!("audit --predictions r.csv --possible possible.txt {gate}"),
        );
        assert!(
            json["requirements"][0]["requirement"].as_str().unwrap().contains("over all rows"),
            "{gate}"
        );
        assert_eq!(
            json["per_label"][0]["miss_rate"]["all_rows"],
            json!({ "errors": 280, "inputs": 400 })
        );
    }
}

#[test]
fn rows_outside_the_scope_count_in_every_rate() {
    let desk = Desk::new();
    desk.write_table("r.csv", "true_leak,pred_leak,true_wear,pred_wear", 130, |row, _| {
        (match row {
            ..30 => "1,1,0,0",
            30..60 => "0,0,1,1",
            _ => "1,0,1,1",
        })
        .to_owned()
    });
    desk.write("possible.txt", "leak\nwear\n");
    let json = run_failing(
        &desk,
        "audit --predictions r.csv --possible possible.txt --require-miss-rate 0.1",
    );
    assert_eq!(json["per_label"][0]["miss_rate"]["errors"], 70);
    assert_eq!(json["accuracy_sample"], json!({ "right": 60, "inputs": 130 }));
    assert!(
        json["lower_bound"] == 1.0 && (0.6..0.62).contains(&number(&json, "outside_scope_at_most"))
    );
}

#[test]
fn a_class_that_the_file_lacks_counts_as_failed() {
    let desk = Desk::new();
    desk.write("r.csv", format!("true,predicted\n{}", "ok,ok\n".repeat(50)));
    desk.refuses("audit --predictions r.csv --require 1", &["--possible"]);
    desk.write("classes.txt", "OK\nleak\n");
    let json = run_failing(&desk, "audit --predictions r.csv --possible classes.txt --require 1");
    assert_eq!(["scope", "lower_bound"].map(|key| number(&json, key)), [2.0, 0.5]);
}

#[test]
fn the_default_scope_is_the_categories_of_training() {
    let desk = Desk::new();
    for (name, category_count) in [("train.csv", 3), ("test.csv", 4)] {
        desk.write_table(name, "a,b,c,leak,wear,hot", 120, |row, rng| {
            let labels = [0, 1, 2].map(|label| u8::from(row % category_count % 4 == label));
            let [a, b, c] = labels.map(|label| 4.0 * f32::from(label) + rng.random::<f32>());
            format!("{a},{b},{c},{},{},{}", labels[0], labels[1], labels[2])
        });
    }
    desk.text("train train.csv --labels leak,wear,hot --task labels -o m.sbit");
    let json = desk.json("audit m.sbit test.csv --host");
    assert!(
        json["claim"].as_str().unwrap().contains("3 of the 3 label combinations seen in training")
    );
    assert_eq!([&json["inferences"], &json["left_out"]["outside_scope"]], [120, 30]);
}

#[test]
fn thin_categories_are_pooled() {
    let desk = Desk::new();
    desk.write_table("r.csv", "true,predicted", 40, |row, _| format!("c{row},c{}", row.min(37)));
    let json = desk.json("audit --predictions r.csv");
    assert_eq!([&json["is_pooled"], &json["accurate_at_least"]], [&json!(true), &json!(28)]);
    assert_eq!(json["lower_bound_by_alpha"][39], json!({ "alpha": 0.8, "share": 0.025 }));
}
