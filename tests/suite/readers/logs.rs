//! Recordings in text: clocks, serial logs, directories and gestures.

use rand::RngExt;
use serde_json::json;

use crate::support::{Desk, contents};

/// Writes ten logs of 128 steps, and their manifest `NAME.csv`. `format_step` takes the step and two readings.
fn write_logs(
    desk: &Desk,
    name: &str,
    header: &str,
    format_step: impl Fn(usize, f64, f64) -> String,
) {
    desk.write_table(&format!("{name}.csv"), "file,labels", 10, |file, _| {
        let get_reading =
            |step: usize, phase: f64| ((1 + file % 2) as f64 * step as f64 + phase).sin();
        desk.write_table(&format!("{name}/{file}.csv"), header, 128, |step, _| {
            format_step(step, get_reading(step, file as f64), get_reading(step, 0.5))
        });
        format!("{name}/{file}.csv,{}", ["none", "worn"][file % 2])
    });
}

#[test]
fn every_form_of_an_arduino_log_gives_the_same_samples() {
    type Form = (&'static str, fn(usize, f64, f64) -> String, Option<f64>);
    let forms: [Form; 8] = [
        (
            "",
            |step, x, y| {
                format!(
                    "12:34:{:06.3} -> {}",
                    56.0 + 0.01 * step as f64,
                    format!("{x:.2};{y:.2}").replace('.', ",")
                )
            },
            Some(100.0),
        ),
        ("", |_, x, y| format!("{x:.2},{y:.2}"), None),
        ("", |_, x, y| format!("ax:{x:.2},ay:{y:.2}"), None),
        ("", |_, x, y| format!("ax:{x:.2}\tay:{y:.2}"), None),
        (
            "",
            |step, x, y| format!("12:34:{:06.3} -> {x:.2},{y:.2}", 56.0 + 0.01 * step as f64),
            Some(100.0),
        ),
        ("micros,ax,ay", |step, x, y| format!("{},{x:.2},{y:.2}", 10_000 * step), Some(100.0)),
        ("time,ax,ay", |step, x, y| format!("{},{x:.2},{y:.2}", 10 * step), Some(100.0)),
        (
            "time,seconds_elapsed,x,y",
            |step, x, y| {
                format!(
                    "{},{:.2},{x:.2},{y:.2}",
                    1_700_000_000_000_000_000 + 10_000_000 * step,
                    0.01 * step as f64
                )
            },
            Some(100.0),
        ),
    ];
    let samples = forms.map(|(header, format_step, rate)| {
        let desk = Desk::new();
        write_logs(&desk, "logs", header, format_step);
        desk.assert_summary(
            "logs.csv",
            json!({ "input_type": "recording", "input_count": 10, "sample_rate": rate }),
        );
        contents(&desk.data("logs.csv", "").unwrap())
    });
    assert!(samples[0][0].0.len() == 256 && samples.iter().all(|form| *form == samples[0]));
}

#[test]
fn a_last_line_that_was_cut_off_is_counted() {
    let desk = Desk::new();
    write_logs(&desk, "logs", "", |step, x, y| {
        if step == 127 { format!("{x:.1}") } else { format!("{x:.2},{y:.2}") }
    });
    desk.assert_summary(
        "logs.csv",
        json!({ "input_count": 10, "excluded_counts": { "incomplete_line": 10 } }),
    );
}

#[test]
fn a_motor_current_named_id_is_a_channel() {
    let desk = Desk::new();
    write_logs(&desk, "logs", "time,Id,Iq", |step, d, q| {
        format!("{},{d:.3},{q:.3}", step as f64 / 1e3)
    });
    desk.assert_summary("logs.csv", json!({ "features": ["Id", "Iq"], "sample_rate": 1000.0 }));
}

#[test]
fn another_sample_rate_is_refused_in_any_unit() {
    for (heading, period) in [("timestamp", 1.0), ("time", 0.001), ("micros", 1000.0)] {
        let desk = Desk::new();
        for (name, factor) in [("train", 1.0), ("new", 2.0)] {
            write_logs(&desk, name, &format!("{heading},x"), |step, x, _| {
                format!("{},{x:.3}", step as f64 * period * factor)
            });
        }
        desk.text("train train.csv --epochs 1 --max-macs 30000 -o m.sbit");
        desk.refuses("predict m.sbit new.csv", &["500 Hz", "1000 Hz"]);
    }
}

#[test]
fn a_continuous_log_remembers_its_rate_and_no_window_spans_a_gap() {
    let desk = Desk::new();
    for (name, period) in [("log.csv", 10), ("slow.csv", 20)] {
        desk.write_table(name, "time_ms,sway,loose", 400, |step, rng| {
            format!(
                "{},{:.3},{}",
                period * step + step / 105 * 60_000,
                rng.random::<f64>(),
                step / 210
            )
        });
    }
    desk.assert_summary(
        "log.csv --labels loose --window 10 --hop 10",
        json!({ "input_type": "series", "input_count": 38, "sample_rate": 100.0 }),
    );
    desk.text("train log.csv --labels loose --window 10 --epochs 1 -o m.sbit");
    desk.refuses("eval m.sbit slow.csv", &["50 Hz", "100 Hz"]);
}

#[test]
fn directories_and_file_names_give_recordings_their_classes() {
    let desk = Desk::new();
    for (index, class) in (0..5).flat_map(|index| [(index, "fast"), (index, "slow")]) {
        for name in
            [format!("directories/{class}/{index}.csv"), format!("names/{class}.{index}.csv")]
        {
            desk.write_table(&name, "timestamp,x", 32, |step, rng| {
                format!("{},{:.3}", 10 * step, rng.random::<f64>())
            });
        }
    }
    for directory in ["directories", "names"] {
        desk.assert_summary(directory, json!({ "input_count": 10, "labels": ["fast", "slow"], "features": ["x"], "sample_rate": 100.0 }));
    }
}

#[test]
fn blank_lines_separate_gestures() {
    let desk = Desk::new();
    for (name, direction) in
        [("up.csv", 1.0), ("down.csv", -1.0), ("test/up.csv", 1.0), ("test/down.csv", -1.0)]
    {
        // The two have the same spectrum, so only the samples tell them apart.
        desk.write_table(name, "aX,aY,aZ", 12 * 20, |row, rng| {
            let reading = direction * ((row % 20) as f64 - 9.5) + rng.random_range(-2.0..2.0);
            format!(
                "{reading:.3},{:.3},{:.3}{}",
                rng.random::<f64>(),
                rng.random::<f64>(),
                if row % 20 == 19 || row == 3 { "\n" } else { "" }
            )
        });
    }
    let shape = json!({ "reading": "F32", "shape": { "height": 20, "width": 1, "channels": 3 } });
    desk.assert_summary(
        "up.csv down.csv",
        json!({ "input_count": 24, "labels": ["down", "up"], "input": shape }),
    );
    assert!(desk.train_and_score("up.csv down.csv", "test") > 0.9);
}
