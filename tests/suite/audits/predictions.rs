//! Audits of a file of true and predicted labels.

use serde_json::{Value, json};

use crate::support::{Desk, number};

const NAMES: [&str; 3] = ["heat", "leak", "wear"];

/// Thirty rows of each combination, as bits. A leak hides wear.
fn pump() -> impl Iterator<Item = [usize; 2]> {
    (0..240).map(|row| row % 8).map(|true_labels| {
        [true_labels, if true_labels & 2 == 0 { true_labels } else { true_labels & 3 }]
    })
}

fn names(bits: usize) -> Vec<&'static str> {
    (0..3).filter(|label| bits >> label & 1 == 1).map(|label| NAMES[label]).collect()
}

fn table(header: &str, row: impl Fn([usize; 2]) -> String) -> String {
    pump().fold(format!("{header}\n"), |text, pair| text + &row(pair) + "\n")
}

fn joined(header: &str, with: &str, between: &str) -> String {
    let cell = |bits: usize| if bits == 0 { "none".to_owned() } else { names(bits).join(with) };
    table(header, |pair| pair.map(cell).join(between))
}

fn lists() -> String {
    joined("true,predicted", ";", ",")
}

fn flags(bits: usize, words: [&str; 2]) -> String {
    [0, 1, 2].map(|label| words[bits >> label & 1]).join(",")
}

fn audit(text: &str, options: &str) -> Value {
    let desk = Desk::new();
    desk.write("r.csv", text);
    let mut json = desk.json(&format!("audit --predictions r.csv {options}"));
    json["provenance"].take();
    json
}

#[test]
fn a_hidden_label_fails_its_categories() {
    let desk = Desk::new();
    desk.write("r.csv", lists());
    let json = desk.json("audit --predictions r.csv --report r.html");
    assert_eq!(
        ["scope", "passed", "accurate_at_least", "inferences"].map(|key| number(&json, key)),
        [8.0, 6.0, 5.0, 240.0]
    );
    // If only five were accurate, one of the other three would pass by luck too often to rule that out.
    assert!(1.0 - (1.0 - number(&json, "false_pass")).powi(3) > 0.05);
    assert_eq!(
        [&json["weakest"][0]["labels"], &json["weakest"][1]["labels"]],
        [&json!(["leak", "wear"]), &json!(["heat", "leak", "wear"])]
    );
    let row = number(&json["weakest"][0]["examples"][0], "row") as usize;
    assert_eq!(pump().nth(row), Some([6, 2]));
    // With no error in n inputs, the exact bound solves (1 − p)ⁿ = 0.05.
    let (leak, wear) = (&json["per_label"][1]["miss_rate"], &json["per_label"][2]["miss_rate"]);
    assert!((number(leak, "at_most") - (1.0 - 0.05f64.powf(1.0 / 120.0))).abs() < 1e-6);
    assert_eq!([number(wear, "errors"), number(wear, "inputs")], [60.0, 120.0]);

    assert!(json["mismatches"].is_null() && json["model"].is_null());
    let page = String::from_utf8(desk.read("r.html")).unwrap();
    for text in [page, desk.text("audit --predictions r.csv --require 0.625")] {
        assert!(text.contains("5 of the 8 label combinations") && !text.contains("equalled"));
        assert!(text.contains("training data is not known") && text.contains("no comparison"));
    }
    desk.exits(1, "audit --predictions r.csv --require 0.7");
    desk.exits(1, "audit --predictions r.csv --require-miss-rate wear=0.1");
    desk.exits(0, "audit --predictions r.csv --require-miss-rate leak=0.1");
    desk.refuses("audit --predictions r.csv --report r.csv", &["also an input"]);
    desk.write("possible.txt", "none\nleak\nwear\n");
    assert_eq!(desk.json("audit --predictions r.csv --possible possible.txt")["lower_bound"], 1.0);
}

#[test]
fn every_form_gives_the_same_audit() {
    let numbered =
        |pair: [usize; 2]| format!("0.5,{}", pair.map(|bits| names(bits).join(";")).join(","));
    let paired = |header: &str, words: [&str; 2]| {
        table(header, |pair| pair.map(|bits| flags(bits, words)).join(","))
    };
    let python = |pair: [usize; 2]| {
        pair.map(|bits| {
            format!("\"{:?}\"", names(bits))
                .replace("\"]", "']")
                .replace("[\"", "['")
                .replace("\", \"", "', '")
        })
        .join(",")
    };
    let forms = [
        (format!("Results of May\n\n{}", joined("Actual;Prediction", "|", ";")), ""),
        (joined("labels,predicted_labels", " + ", ","), ""),
        (joined("y_true,y_pred", " ", ","), ""),
        (table("y_test,y_pred", python), ""),
        (table("score,y_true,y_pred", numbered), ""),
        (joined("a,b", ";", ","), "--labels a --predicted b"),
        (paired("true_heat,true_leak,true_wear,pred_heat,pred_leak,pred_wear", ["0", "1"]), ""),
        (paired("heat,leak,wear,HeatPred,Leak (predicted),wear_pred", ["false", "TRUE"]), ""),
        (
            paired("heat,leak,wear,a,b,c", ["no", "yes"]),
            "--labels heat,leak,wear --predicted a,b,c",
        ),
    ];
    let clean = audit(&lists(), "");
    for (text, options) in forms {
        assert_eq!(audit(&text, options), clean, "{}", &text[..120]);
    }
}

#[test]
fn a_class_is_a_category() {
    let rows = "yes,Yes\nno,no\nunknown,unknown\nnone,none\ngo left,no\ngo,go\n".repeat(20);
    let text = format!("label,prediction\n{rows}");
    let json = audit(&text, "");
    assert_eq!(["scope", "accurate_at_least"].map(|key| number(&json, key)), [6.0, 5.0]);
    assert!(json["claim"].as_str().unwrap().contains("5 of the 6 classes (83.3%) are recognised"));
    assert_eq!(json["weakest"][0]["labels"], json!(["go left"]));
    assert_eq!(audit(&text, "--task labels")["scope"], 32);

    // To name every class is no right answer.
    let all = format!("true,pred\n{}", "0,0;1\n1.0,1\n".repeat(20));
    let json = audit(&all, "--task classes");
    assert_eq!(json["passed"], 1);
}

#[test]
fn booleans_are_compared_with_zeros_and_ones() {
    let json = audit(&format!("actual,predicted\n{}", "True,1.0\nFalse,1\n".repeat(20)), "");
    assert_eq!(["scope", "passed"].map(|key| number(&json, key)), [2.0, 1.0]);
    assert_eq!(json["weakest"][0]["labels"], json!(["False"]));
}

#[test]
fn a_missing_prediction_is_wrong_and_a_missing_truth_is_left_out() {
    let json = audit(&format!("true,pred\n{}", "a,a\n?,b\nb,\nb,NaN\n".repeat(20)), "");
    assert_eq!(["inferences", "passed"].map(|key| number(&json, key)), [60.0, 1.0]);
    assert_eq!(json["failed_inputs"].as_array().unwrap().len(), 40);
}

#[test]
fn a_group_gives_one_row() {
    let rows: String =
        (0..200).map(|row| format!("{row},m{},{1},{1}\n", row / 5, row / 100)).collect();
    for (column, options, inputs) in [
        ("Run", "", 40),
        ("machine_id", "", 40),
        ("machine", "", 40),
        ("rig", "--group rig", 40),
        ("rig", "", 200),
        ("run", "--ignore run", 200),
    ] {
        let json = audit(&format!("id,{column},true,pred\n{rows}"), options);
        assert_eq!(json["inferences"], inputs, "{column} {options}");
    }
}

#[test]
fn names_stay_text_in_the_report() {
    let desk = Desk::new();
    desk.write("r.csv", format!("true,pred\n{}", "<b>a,c\nc,c\n".repeat(9)));
    desk.text("audit --predictions r.csv --report r.html");
    let page = String::from_utf8(desk.read("r.html")).unwrap();
    assert!(!page.contains("<b>") && page.contains("&#60;b&#62;a"));
}

#[test]
fn what_is_ambiguous_is_refused() {
    let desk = Desk::new();
    for (text, parts) in [
        ("a,b\nx,x\n", &["r.csv", "--labels", "--predicted"][..]),
        ("true,pred\n", &["no row"]),
        ("true,pred\ncat,0\ndog,1\n", &["\"cat\"", "same names"]),
        ("true,pred\n0,0\n1,0.93\n", &["line 3, column 2", "score"]),
        ("true,pred\na,a\n,b\n", &["line 3, column 1", "no label or an unknown class"]),
        ("true,pred\n\"[0, 1]\",\"[1, 0]\"\n", &["line 2", "0 or 1 for each label"]),
        ("true_a,true_b,pred_a,pred_b\n0,1,0,0.7\n", &["line 2, column 4", "threshold"]),
        ("true_a,true_b,pred_a,pred_b\n0,1,0,-1\n", &["line 2, column 4", "no or unknown"]),
        ("true_a,true_b,pred_a,pred_b\n0,1,0.0,-1.0\n", &["line 2, column 4", "no or unknown"]),
        ("true_a,true_b,pred_a\n0,1,0\n", &["\"true_b\" has no partner"]),
        ("true,expected,pred\na,a,a\n", &["several ways"]),
    ] {
        desk.write("r.csv", text);
        desk.refuses("audit --predictions r.csv", parts);
    }
    desk.refuses("audit --predictions r.csv --labels true --predicted true", &["comes twice"]);
    desk.refuses("audit m.sbit --predictions r.csv", &["cannot be used with"]);
    desk.refuses("audit r.csv --host", &[".sbit", "--firmware"]);
}
