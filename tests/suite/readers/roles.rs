//! The role that each column gets: feature, group, identifier or outcome.

use rand::RngExt;
use serde_json::json;

use super::sound::create_tone;
use crate::support::{Desk, number};

#[test]
fn the_group_is_the_coarsest_unit_that_repeats() {
    for (header, group) in [
        ("subject,trial", "subject"),
        ("Speaker ID,take", "Speaker ID"),
        ("user,session", "user"),
        ("site_id,machine_id", "site_id"),
    ] {
        let desk = Desk::new();
        desk.write_table("rows.csv", &format!("{header},ax,ill"), 120, |row, rng| {
            // Trials are numbered within each subject, and machines across all sites.
            let finer = if group == "site_id" { row / 4 } else { row / 4 % 3 };
            format!("{},{},{:.3},{}", 1 + row / 12, 1 + finer, rng.random::<f64>(), row / 12 % 2)
        });
        desk.assert_summary(
            "rows.csv --labels ill",
            json!({ "group_column": group, "group_count": 10, "features": ["ax"] }),
        );
    }
}

#[test]
fn a_manifest_has_groups_too_and_an_audit_recognises_them() {
    let desk = Desk::new();
    for name in ["train", "test"] {
        desk.write_table(&format!("{name}.csv"), "file,labels,machine_id", 24, |row, rng| {
            desk.write(
                &format!("{name}/{row}.wav"),
                create_tone(300.0 * (1 + row / 4) as f64, 8000, rng),
            );
            format!("{name}/{row}.wav,{},m{}", ["none", "worn"][row / 4 % 2], row / 4)
        });
    }
    desk.assert_summary("train.csv", json!({ "group_column": "machine_id", "group_count": 6 }));
    desk.text("train train.csv --epochs 1 --max-macs 30000 -o m.sbit");
    desk.refuses("audit m.sbit test.csv --host", &["no input is left"]);
}

#[test]
fn groups_that_only_the_test_file_has_count_in_an_audit() {
    let desk = Desk::new();
    desk.write_table("train.csv", "temp,hot", 60, |row, rng| {
        format!("{},{}", (row % 2 * 9) as f64 + rng.random::<f64>(), row % 2)
    });
    desk.write_table("test.csv", "machine_id,temp,hot", 200, |row, rng| {
        format!("M{},{},{}", row / 50, (row / 100 * 9) as f64 + rng.random::<f64>(), row / 100)
    });
    desk.text("train train.csv --labels hot --epochs 5 -o m.sbit");
    assert!(number(&desk.json("audit m.sbit test.csv --host"), "inferences") <= 4.0);
}

#[test]
fn a_column_that_reveals_the_labels_needs_a_decision() {
    let desk = Desk::new();
    desk.write_table("rows.csv", "temp,failed,wear,heat", 80, |_, rng| {
        let [wear, heat] = [(); 2].map(|()| u8::from(rng.random_bool(0.3)));
        format!("{:.3},{},{wear},{heat}", rng.random::<f64>(), wear | heat)
    });
    desk.refuses(
        "train rows.csv --labels wear,heat -o m.sbit",
        &["\"failed\"", "--ignore", "--keep"],
    );
    desk.assert_summary(
        "rows.csv --labels wear,heat --ignore failed",
        json!({ "features": ["temp"] }),
    );
    desk.assert_summary(
        "rows.csv --labels wear,heat --keep failed",
        json!({ "features": ["temp", "failed"] }),
    );
}

#[test]
fn a_sensor_that_looks_like_an_identifier_is_a_feature() {
    let desk = Desk::new();
    desk.write_table("unique.csv", "reading,ticket,vib,fast", 300, |row, rng| {
        let reading = 1000 + row * 1237 % 2003;
        format!(
            "{reading},{},{:.3},{}",
            5000 + row * 611 % 997,
            rng.random::<f64>(),
            u8::from(reading > 2000)
        )
    });
    desk.refuses("check unique.csv --labels fast", &["--keep reading"]);
    desk.assert_summary(
        "unique.csv --labels fast --keep reading",
        json!({ "features": ["reading", "vib"] }),
    );
    desk.write_table("sweep.csv", "temp,vib,hot", 400, |row, rng| {
        format!("{:.1},{:.3},{}", 20.0 + 0.1 * row as f64, rng.random::<f64>(), u8::from(row > 200))
    });
    desk.assert_summary("sweep.csv --labels hot", json!({ "features": ["temp", "vib"] }));
}

#[test]
fn differences_that_a_float_cannot_hold_are_refused() {
    let desk = Desk::new();
    desk.write_table("rows.csv", "clock_hz,fast", 100, |row, rng| {
        format!("{:.3},{}", 32e6 + rng.random_range(-0.6..0.6), row % 2)
    });
    desk.refuses("check rows.csv --labels fast", &["clock_hz", "Subtract a constant"]);
}

#[test]
fn a_row_whose_identifier_starts_with_a_hash_is_no_comment() {
    let desk = Desk::new();
    desk.write_table("rows.csv", "id,temp,faults", 200, |row, rng| {
        format!("#{},{:.2},{}", 1001 + row, rng.random::<f64>(), ["", "leak"][row % 2])
    });
    desk.assert_summary(
        "rows.csv --labels faults",
        json!({ "input_count": 200, "excluded_counts": {} }),
    );
}

#[test]
fn dashes_below_the_header_are_units_and_a_damaged_first_row_is_not() {
    let desk = Desk::new();
    let rows = "1.5,leak\n2.5,\n3.5,leak;wear\n";
    desk.write("rows.csv", format!("flow,labels\n-,\n{rows}"));
    desk.assert_summary(
        "rows.csv",
        json!({ "input_count": 3, "excluded_counts": { "units_row": 1 } }),
    );
    desk.write("rows.csv", format!("flow,labels\nabout 2,leak\n{rows}"));
    desk.refuses("check rows.csv", &["line 2", "not a number"]);
}

#[test]
fn every_excluded_row_is_counted_and_located() {
    let desk = Desk::new();
    desk.write(
        "rows.csv",
        "Rig 4\nflow,heat,leak\nl/s,C,\n1.5,2,1\n,,\n2.5,3,?\n3.5,4,0\n4.5,9,0\nTotal,18,\n",
    );
    let counts =
        json!({ "title": 1, "units_row": 1, "total_row": 1, "empty_row": 1, "unknown_label": 1 });
    desk.assert_summary("rows.csv --labels leak", json!({ "input_type": "table", "task": "labels", "input_count": 3, "sample_rate": null, "excluded_counts": counts }));
    assert!(
        desk.text("check rows.csv --labels leak").contains("unknown label: 1 (rows.csv line 6)")
    );
}

#[test]
fn a_word_in_a_bag_of_words_is_a_feature_whatever_it_spells() {
    let desk = Desk::new();
    let mut words = Vec::from_iter(["device", "patient", "time", "-", "fold"].map(str::to_owned));
    words.extend((0..60).map(|index| format!("w{}x", 7 * index)));
    for (first_heading, expected_group) in [("", json!(null)), ("machine_id,", json!("machine_id"))]
    {
        let header = format!("{first_heading}{},label", words.join(","));
        desk.write_table("t.csv", &header, 200, |row, rng| {
            let machine = if first_heading.is_empty() { "" } else { ["0,", "1,"][row / 100] };
            let counts = words.iter().map(|_| ["1,", "0,", "0,", "0,"][rng.random_range(0..4)]);
            format!("{machine}{}{}", String::from_iter(counts), ["ok", "bad"][row % 2])
        });
        desk.assert_summary(
            "t.csv --labels label",
            json!({ "features": words, "group_column": expected_group }),
        );
    }
}

#[test]
fn the_row_names_that_r_writes_need_no_heading() {
    let desk = Desk::new();
    for (separator, quote) in [(',', "\""), ('\t', "\""), (',', "")] {
        let header = format!("\"flow\"{separator}\"label\"");
        desk.write_table("t.csv", &header, 40, |row, rng| {
            let (flow, label) = (rng.random::<f32>(), ["ok", "bad"][row % 2]);
            format!("{quote}{}{quote}{separator}{flow}{separator}{label}", row + 140)
        });
        match quote {
            "" => desk.refuses("check t.csv", &["has 3 cells"]),
            _ => desk.assert_summary("t.csv", json!({ "features": ["flow"], "input_count": 40 })),
        }
    }
}
