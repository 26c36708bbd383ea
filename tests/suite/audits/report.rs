//! What a report says to a reader who knows no statistics.

use rand::RngExt;

use crate::support::{Desk, number};

#[test]
fn the_report_can_be_filed_and_says_what_would_strengthen_it() {
    let desk = Desk::new();
    let write_results = |run_count: usize| {
        desk.write_table("r.csv", "run,true_leak,pred_leak", 2 * run_count, |row, _| {
            format!(
                "r{},{},{}",
                row / 2,
                row / 2 % 2,
                (row / 2 % 2) ^ usize::from(row / 2 % 5 == 0)
            )
        })
    };
    write_results(40);
    let json = desk.json("audit --predictions r.csv --report r.html");
    let page = String::from_utf8(desk.read("r.html")).unwrap();
    let summary = json["summary"].as_str().unwrap();
    assert!(
        page.replace("&#34;", "\"").contains(&format!(r#"<p class="claim">{summary}</p>"#))
            && !summary.contains(". ")
    );
    for part in ["not on a device", "40 inputs from r.csv", "95% confidence", "proves nothing"] {
        assert!(summary.contains(part), "{summary}");
    }
    let [hash, date] = ["sha256sum r.csv", "date -u +%Y-%m"].map(|line| desk.shell(line));
    for part in [&hash[..64], date.trim(), concat!("sharpbit ", env!("CARGO_PKG_VERSION"))] {
        assert!(page.contains(part), "{part}");
    }
    assert!(
        page.contains(">4 of 20 (all rows: 8 of 40)</td>") && page.contains(">at most 40.2%</td>")
    );

    // Following the advice gives the bound that it names.
    let words = Vec::from_iter(json["advice"][0].as_str().unwrap().split([' ', '%']));
    let promised = words.iter().rev().find_map(|word| word.parse::<f64>().ok()).unwrap() / 100.0;
    assert!(words.contains(&"\"run\",") && promised > number(&json, "accuracy_lower_bound") + 0.05);
    write_results(40 + words[1].parse::<usize>().unwrap());
    let bound = number(&desk.json("audit --predictions r.csv"), "accuracy_lower_bound");
    assert!((bound - promised).abs() < 0.01, "{bound} and {promised}");
}

#[test]
fn abstention_counts_the_answers_that_predict_is_sure_of() {
    let desk = Desk::new();
    for name in ["train.csv", "test.csv"] {
        desk.write_table(name, "flow,leak", 400, |row, rng| {
            format!("{},{}", (row % 2) as f32 + rng.random::<f32>() + rng.random::<f32>(), row % 2)
        });
    }
    desk.text("train train.csv --labels leak -o m.sbit");
    let json = desk.json("audit m.sbit test.csv --host");
    let predicted = desk.text("predict m.sbit test.csv --unsure-below 0.9");
    let sure_count = predicted.lines().skip(1).filter(|line| !line.contains('?')).count();
    let strictest = &json["abstention"][2];
    assert!(strictest["answered"] == sure_count && (100..380).contains(&sure_count), "{strictest}");
    assert!(number(strictest, "right_at_least") > number(&json, "accuracy_lower_bound") + 0.05);
}

#[test]
fn confidence_is_even_at_the_boundary_of_separable_classes() {
    let desk = Desk::new();
    desk.write_table("train.csv", "a,b,fault", 200, |row, rng| {
        let [a, b] = [0; 2].map(|_| rng.random_range(-1.5..1.5f32));
        format!("{},{b},{}", a + 10.0 * (row % 2) as f32, row % 2)
    });
    desk.write_table("line.csv", "a,b", 101, |row, _| format!("{},0", row as f32 / 10.0));
    desk.text("train train.csv --labels fault -o m.sbit");
    let predicted = desk.text("predict m.sbit line.csv");
    let confidences = Vec::from_iter(
        predicted
            .lines()
            .skip(1)
            .map(|line| line.split(',').nth(2).unwrap().parse::<f64>().unwrap()),
    );
    let least = confidences.iter().copied().fold(1.0, f64::min);
    assert!(least < 0.56 && confidences[0] > 0.97 && confidences[100] > 0.97, "{confidences:?}");
}
