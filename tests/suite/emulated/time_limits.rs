//! `train --max-cycles` and `--max-latency`, against counts from the emulator.

use crate::support::{Desk, number};

#[test]
fn a_model_uses_most_of_its_time_limit_and_no_more() {
    let desk = Desk::new();
    desk.text("generate multi-digit:built-in --split train --count 600 -o d.npz");
    desk.text("generate multi-digit:built-in --split test --count 50 -o valid.npz");
    let cases = [
        ("m4", "--max-latency 4ms", "cycles_with_waits", 4.0 * 168e3),
        ("m0", "--max-cycles 3000000", "cycles_with_waits", 3e6),
        ("rv32", "--max-cycles 1500000", "instructions", 1.5e6),
    ];
    for (core, option, key, limit) in cases {
        let trained = desk.json(&format!(
            "train d.npz --valid valid.npz --epochs 1 --core {core} {option} -o m.sbit"
        ));
        assert!(number(&trained["trials"][0]["usage"], "cycles") > 0.6 * limit, "{trained}");
        let measured =
            number(&desk.json(&format!("profile m.sbit valid.npz --core {core} --count 4")), key);
        let error = number(&trained["usage"], "cycles") / measured - 1.0;
        assert!(measured <= limit && error.abs() < 0.15, "{core}: {measured}, error {error}");
    }
}

#[test]
fn an_impossible_time_limit_is_refused_before_training() {
    let desk = Desk::new();
    let command = "train multi-digit:built-in -o m.sbit";
    desk.refuses(&format!("{command} --max-cycles 1000"), &["the limit is 1000", "--max-cycles"]);
    desk.refuses(
        &format!("{command} --core m55 --max-latency 1ms"),
        &["no cycle model", "--max-cycles"],
    );
}
