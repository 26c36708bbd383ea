//! The census of a test file, and the ways in which one could overstate.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Desk, number};

/// A row of each number, in runs of `run_len`. The labels are the two low bits of the run, and are easy.
fn rows(numbers: Range<usize>, run_len: usize) -> String {
    let row = |at: usize| {
        let (run, wobble) = (at / run_len, (at as f64).sin() / 5.0);
        format!(
            "{run},{},{},{},{}\n",
            (run % 2) as f64 + wobble,
            (run / 2 % 2) as f64 - wobble,
            run % 2,
            run / 2 % 2
        )
    };
    numbers.map(row).collect()
}

const HEADER: &str = "run,flow,heat,leak,wear\n";

fn trained() -> Desk {
    let desk = Desk::new();
    desk.write("train.csv", HEADER.to_owned() + &rows(0..200, 5));
    desk.text("train train.csv --labels leak,wear -o m.sbit");
    desk
}

fn census(desk: &Desk, body: &str, options: &str) -> Value {
    desk.write("test.csv", HEADER.to_owned() + body);
    desk.json(&format!("audit m.sbit test.csv --host {options}"))
}

#[test]
fn each_new_group_gives_one_row() {
    let desk = trained();
    let clean = census(&desk, &rows(1000..1400, 5), "--report r.html");
    assert_eq!(
        [80.0, 4.0, 1.0, 320.0],
        [
            number(&clean, "inferences"),
            number(&clean, "accurate_at_least"),
            number(&clean, "lower_bound"),
            number(&clean["left_out"], "same_group")
        ]
    );
    assert_eq!(clean["per_label"][0]["miss_rate"]["inputs"], 40);
    desk.exits(0, "audit m.sbit test.csv --host --require 1");
    assert_eq!(census(&desk, &rows(1000..1400, 5), "--budget 30")["inferences"], 30);

    // New rows in an old run, an old row in a run with a new name, and a copy in a run of its own.
    let old_run = "7,0.91,0.92,1,1\n";
    let renamed = format!("x{}x0,0.01,0.02,0,0\n", rows(0..1, 5));
    let copied = "y,0.03,0.04,0,0\nz,0.03,0.04,0,0\n";
    let json = census(&desk, &(rows(1000..1400, 5) + old_run + &renamed + copied), "");
    assert_eq!(
        json["left_out"],
        json!({ "seen": 3, "outside_scope": 0, "same_group": 320, "repeated": 1, "over_budget": 0 })
    );
    assert_eq!(["inferences", "repeats"].map(|key| number(&json, key)), [83.0, 2.0]);
}

#[test]
fn thin_categories_count_as_failed_and_say_what_they_need() {
    let desk = trained();
    let all = rows(1000..1400, 5);
    let lopsided: String = all
        .split_inclusive('\n')
        .filter(|row| row.ends_with(",0\n") || row.starts_with("202,"))
        .collect();
    let json = census(&desk, &lopsided, "");
    let needed = number(&json, "inputs_needed") as u64;
    assert_eq!(
        [2.0, 0.5, 1.0, 2.0],
        ["accurate_at_least", "lower_bound", "judged_lower_bound", "too_thin"]
            .map(|key| number(&json, key))
    );
    assert_eq!(
        json["thin"],
        json!([{ "labels": ["wear"], "inputs": 1, "needs_more": needed - 1 }, { "labels": ["leak", "wear"], "inputs": 0, "needs_more": needed }])
    );
    assert_eq!(desk.json("plan m.sbit test.csv")["lower_bound"], 0.5);
    assert!(desk.text("audit m.sbit test.csv --host").contains("--possible"));
    // Two rigs give two independent inputs, which judge nothing.
    desk.write(
        "two.csv",
        format!(
            "rig,{HEADER}{}",
            String::from_iter(
                lopsided.lines().enumerate().map(|(at, row)| format!("r{},{row}\n", at % 2))
            )
        ),
    );
    assert_eq!(desk.json("plan m.sbit two.csv --group rig")["categories"], 0);

    for possible in [
        "none\nLeak\n",
        "labels\n\"leak\"\n-\n",
        "note;wear;leak\na;0;1\nb;no;no\n",
        ",labels,note\n0,['leak'],seen twice\n1,[],wear\n",
    ] {
        desk.write("possible.csv", possible);
        let json = census(&desk, &lopsided, "--possible possible.csv");
        assert_eq!(
            [2.0, 1.0, 1.0],
            [
                number(&json, "scope"),
                number(&json, "lower_bound"),
                number(&json["left_out"], "outside_scope")
            ]
        );
        assert!(json["claim"].as_str().unwrap().contains("2 of the 2 possible"));
    }
    desk.write("possible.csv", "leak\nleak + tear\n");
    desk.refuses(
        "audit m.sbit test.csv --host --possible possible.csv",
        &["error: possible.csv", "line 2, column 2", "tear"],
    );
    desk.write("possible.csv", "leak,wear\nmaybe,0\n1,0\n");
    desk.refuses(
        "plan m.sbit test.csv --possible possible.csv",
        &["line 2, column 1", "Write 0 or 1"],
    );
}

#[test]
fn a_matrix_is_not_taken_for_lists_of_numbered_labels() {
    let desk = Desk::new();
    desk.write("possible.csv", "0,1,2\n1,0,0\n0,0,1\n");
    desk.write("r.csv", format!("true,pred\n{}", "0,0\n1;2,1;2\n".repeat(9)));
    desk.refuses(
        "audit --predictions r.csv --possible possible.csv",
        &["line 2, column 3", "twice"],
    );
}

#[test]
fn what_would_overstate_is_refused() {
    let desk = trained();
    desk.refuses(
        "audit m.sbit train.csv --host",
        &["train.csv", "200 were trained or validated on"],
    );
    census(&desk, &rows(1000..1100, 5), "");
    desk.refuses("audit m.sbit test.csv --host --method sampled", &["test.csv", "generator"]);

    let without_runs = |row: &str| row.split_once(',').unwrap().1.to_owned();
    desk.write(
        "bare.csv",
        (HEADER.to_owned() + &rows(1000..1100, 5))
            .split_inclusive('\n')
            .map(without_runs)
            .collect::<String>(),
    );
    desk.refuses("audit m.sbit bare.csv --host", &["\"run\"", "--assume-independent"]);
    assert!(
        desk.text("audit m.sbit bare.csv --host --assume-independent")
            .contains("rows are taken to be independent")
    );

    // A test file's own groups count, and so does what a rival has seen.
    desk.write(
        "more.csv",
        (HEADER.to_owned() + &rows(1000..1050, 5))
            .split_inclusive('\n')
            .map(without_runs)
            .collect::<String>(),
    );
    desk.text("train more.csv --labels leak,wear -o rival.sbit");
    assert_eq!(desk.json("audit rival.sbit train.csv --host")["inferences"], 40);
    let json = desk.json("audit m.sbit test.csv --host --against rival.sbit");
    assert_eq!([&json["accuracy_sample"]["inputs"], &json["comparison"]["inputs"]], [10, 10]);

    std::fs::remove_file(desk.path("m.sbit.safetensors")).unwrap();
    desk.refuses("audit m.sbit test.csv --host", &["checkpoint", "--assume-unseen"]);
    assert!(desk.text("audit m.sbit test.csv --host --assume-unseen").contains("not checked"));
}

#[test]
fn a_log_gives_one_window_a_stretch_and_none_that_overlaps_training() {
    let desk = Desk::new();
    let log = |steps: Range<usize>| {
        "sway,loose\n".to_owned()
            + &steps
                .map(|step| {
                    format!("{},{}\n", (step as f64).sin() + (step / 50 % 2) as f64, step / 50 % 2)
                })
                .collect::<String>()
    };
    desk.write("train.csv", log(0..520));
    desk.write("test.csv", log(403..1000));
    desk.text("train train.csv --labels loose --window 12 --epochs 3 -o m.sbit");
    let json = desk.json("audit m.sbit test.csv --host");
    assert_eq!(number(&json, "inferences") - number(&json, "repeats"), 9.0);
}
