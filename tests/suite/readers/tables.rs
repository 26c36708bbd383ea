//! CSV, ARFF, LIBSVM and logs.

use std::io::Write;

use sharpbit_data::read::{Options, Span};
use sharpbit_data::split::folds;
use sharpbit_data::{Dataset, Grouping, Subset};

use crate::support::{Desk, contents, number};

const CLEAN: &str = "flow,heat,leak,wear\n1.5,-20,1,0\n0,1200,0,0\n2.25,7,1,1\n";

fn clean() -> Vec<(Vec<f64>, u32)> {
    vec![(vec![1.5, -20.0], 1), (vec![0.0, 1200.0], 0), (vec![2.25, 7.0], 3)]
}

fn read(bytes: impl AsRef<[u8]>, labels: &str) -> Result<Dataset, String> {
    let desk = Desk::new();
    desk.write("rows.txt", bytes);
    desk.data("rows.txt", labels)
}

fn features(set: &Dataset) -> Vec<String> {
    set.columns.features.iter().map(ToString::to_string).collect()
}

#[test]
fn ordinary_ways_of_saving_a_table_give_the_same_rows() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.trim().replace('\n', "\r").to_uppercase(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', ";").replace('.', ",").replace("1200", "1.200"),
        CLEAN.replace("1200", "\"1,200\""),
        CLEAN.replace(',', " | "),
        format!("Exported at 12:30\n{CLEAN}"),
        format!("# {}", CLEAN.replace(',', "   ")),
        CLEAN.replace('\n', ",\n\n,,,,\n"),
        format!("sep=,\n\"Rig 4, leak and wear\",,,\n\n{CLEAN}# the end\nTotal,1187,,\n"),
        ",\"flow\", \"heat\",id,leak,wear\n0,1.5,-2e1,a,TRUE,no\n1,-0,\"1,200.0\",b,False,N\n2,2.25,+7,c,1.0,Yes\n".to_owned(),
        "wear,flow,leak,heat\n,l/s,,C\n-1,1.5,1,-20\n?,9,1,9\n-1,0,-1,1200\nwear,flow,leak,heat\n1,2.25,1,7".to_owned(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([gzip.finish().unwrap(), utf16]) {
        let set = read(&bytes, "leak, wear").unwrap();
        assert_eq!(contents(&set), clean(), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_list_of_labels_and_the_other_formats_give_those_rows_too() {
    let attributes = "@attribute 'flow rate' NUMERIC\n@ATTRIBUTE heat real % in C\n";
    let labels = "@attribute leak {0,1}\n@attribute wear{ no, yes }\n";
    let files = [
        ("flow,heat,faults\n1.5,-20,leak\n0,1200,\n2.25,7,Wear; leak\n".to_owned(), "faults"),
        (
            "flow,heat,labels\n1.5,-20,['leak']\n0,1200,[]\n5,5,\n2.25,7,\"['leak', 'wear']\"\n"
                .to_owned(),
            "",
        ),
        ("flow,heat,tags\n1.5,-20,leak\n0,1200,none\n5,5,?\n2.25,7,leak wear\n".to_owned(), ""),
        (
            format!(
                "% rig\n@relation r\n{attributes}{labels}@data\n1.5,-20,1,no\n0, 1200,0,'no'\n1,1,?,no\n2.25,7,1,yes\n"
            ),
            "leak,wear",
        ),
        (
            format!(
                "@relation 'r: -C 2'\n{labels}{attributes}@data\n{{0 1,2 1.5,3 -20}}\n{{3 1200}}\n{{0 1, 1 yes, 2 2.25, 3 7 }}\n"
            ),
            "",
        ),
        (
            format!(
                "@relation 'r: -C -2'\n{attributes}{labels}@data\n1.5,-20,1,0\n0,1200,0,0\n2.25,7,1,1\n"
            ),
            "",
        ),
        ("flow,heat,labels\n1.5,-20,leak\n0,1200,(none)\n2.25,7,leak + wear\n".to_owned(), ""),
        ("flow,heat,labels\n1.5,-20,2.000e+00\n0,1200,none\n2.25,7,2;3.00\n".to_owned(), ""),
        ("flow;heat;labels\n1,5;-20,0;leak\n0,0;1200,0;none\n2,25;7,0;leak|wear\n".to_owned(), ""),
        ("0 1:1.5 2:-20\n 2:1200\n0,1 1:2.25 2:7 # last\n".to_owned(), ""),
        ("3 2 2\n2 0:1.5 1:-20\n1:1200\n10, 2 1:7 0:2.25\n".to_owned(), ""),
    ];
    for (text, labels) in files {
        assert_eq!(contents(&read(&text, labels).unwrap()), clean(), "{text}");
    }
    let desk = Desk::new();
    desk.write(
        "rig-train.arff",
        format!(
            "@relation 'r: -C 2'\n{attributes}{labels}@data\n1.5,-20,1,0\n0,1200,0,0\n2.25,7,1,1\n"
        ),
    );
    desk.write(
        "rig.xml",
        "<labels xmlns='m'><label name='leak'><label name=\"wear\"/></label></labels>",
    );
    assert_eq!(contents(&desk.data("rig-train.arff", "").unwrap()), clean());
}

#[test]
fn a_broken_or_ambiguous_table_is_refused_with_its_place() {
    let arff = |relation: &str, row: &str| {
        format!(
            "@relation {relation}\n@attribute leak {{0,1}}\n@attribute wear {{0,1}}\n@attribute x real\n@data\n{row}\n"
        )
    };
    let cases = [
        (
            CLEAN.replace("1200", "12O0").replace('\n', "\r\n\r\n"),
            "leak,wear",
            "line 5, column 2 (\"heat\"): \"12O0\"",
        ),
        (CLEAN.replace("1200", "\"1,200\"").replace('.', ""), "leak,wear", "decimals or thousands"),
        (CLEAN.replace(',', ";").replace("1.5", "1,5"), "leak,wear", "both \"1,5\" and \"2.25\""),
        (CLEAN.replace("1200", "inf"), "leak,wear", "line 3, column 2"),
        (CLEAN.replace("1200,", ""), "leak,wear", "line 3, column 4: the row has 3 cells"),
        (CLEAN.replace("1,1", "1,2"), "leak,wear", "line 4, column 4"),
        (CLEAN.replace("1,1", "1,-1"), "leak,wear", "no or unknown"),
        (CLEAN.replace(",0", ","), "leak,wear", "no or unknown"),
        (CLEAN.replace("heat", "flow"), "leak,wear", "columns 1 and 2"),
        (CLEAN.to_owned(), "leak,tear", "no column \"tear\""),
        (CLEAN.to_owned(), "flow", "a measurement"),
        (CLEAN.to_owned(), "", "name its label columns"),
        ("flow,leak,wear\n".to_owned(), "leak,wear", "no rows"),
        (arff("r", "1,0"), "leak,wear", "line 6: column 3"),
        (arff("r", "{3 1}"), "leak,wear", "line 6"),
        (arff("'r: -C 2 -weka.filters.Remove'", "1,0,1"), "", "filtered"),
        ("1 1:2 2:3\n1 1:2 2-3\n".to_owned(), "", "line 2, column 3"),
        ("1 1:2 99999999999:3\n".to_owned(), "", "limit"),
    ];
    for (text, labels, words) in cases {
        let message = read(&text, labels).unwrap_err();
        assert!(message.contains("rows.txt") && message.contains(words), "{text}\n{message}");
    }
}

/// Sixty rows whose labels follow from `kind` and `flow`, among columns that are no features.
fn rig(columns: &[&str]) -> String {
    let cell = |name: &str, row: usize| match name.to_lowercase().as_str() {
        "ticket" => (1000 + row * 37 % 61).to_string(),
        "run" => format!("r{}", row / 6),
        "when" => format!("2026-03-01 10:{row:02}"),
        "clock" => format!("{:.2}", row as f64 * 0.25),
        "id" => (row % 2).to_string(),
        "kind" => ["gear", "Vane", "piston"][row % 3].to_owned(),
        "flow" if row == 7 => "NA".to_owned(),
        "flow" => format!("{}.5", row * 7 % 10),
        "leak" => (row % 3 == 1).to_string(),
        _ => (row * 7 % 10 > 4).to_string(),
    };
    let row = |row: usize| {
        columns.iter().map(|name| cell(name, row)).collect::<Vec<_>>().join(",") + "\n"
    };
    columns.join(",") + "\n" + &(0..60).map(row).collect::<String>()
}

#[test]
fn ids_times_and_groups_are_not_features_and_later_files_are_read_by_name() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        rig(&["ticket", "run", "when", "clock", "id", "kind", "flow", "leak", "wear"]),
    );
    let set = desk.data("a.csv", "leak,wear").unwrap();
    assert_eq!(features(&set), ["id", "kind = gear", "kind = piston", "kind = vane", "flow"]);
    assert_eq!(
        (contents(&set)[7].clone(), set.group_count()),
        ((vec![1.0, 0.0, 0.0, 1.0, -999.0], 3), 10)
    );
    desk.write("units.csv", rig(&["kind", "flow", "leak", "wear"]).replacen('\n', "\n,l/s,,\n", 1));
    assert_eq!(features(&desk.data("units.csv", "leak,wear").unwrap()), features(&set)[1..]);
    let options = Options {
        labels: Some("leak,wear".into()),
        keep: vec!["clock".into()],
        ignore: vec!["kind".into()],
        ..Options::default()
    };
    assert_eq!(features(&desk.data_with("a.csv", options).unwrap()), ["clock", "id", "flow"]);

    let told = String::from_utf8(
        desk.exits(0, "train a.csv --labels leak,wear --epochs 60 -o m.sbit").stderr,
    )
    .unwrap();
    assert!(
        [
            "Rows: 60, in 10 groups",
            "Categories seen: 4 of 4",
            "identifier  ticket",
            "Missing cells: 1"
        ]
        .iter()
        .all(|part| told.contains(part)),
        "{told}"
    );
    desk.write("b.csv", rig(&["WEAR", "Flow", "run", "kind", "leak", "id"]));
    let json = desk.json("eval m.sbit a.csv");
    assert!(number(&json, "exact_match") > 0.9 && json == desk.json("eval m.sbit b.csv"), "{json}");
    desk.write("new.csv", rig(&["flow", "kind", "id", "ticket"]).replace("piston", "screw"));
    assert!(
        desk.text("predict m.sbit new.csv")
            .lines()
            .nth(2)
            .is_some_and(|line| line.starts_with("1,leak;wear,0.") && line.ends_with(",1037,0"))
    );
    desk.refuses("eval m.sbit new.csv", &["new.csv", "no column \"leak\""]);
    desk.write("short.csv", rig(&["flow", "id", "leak", "wear"]));
    desk.refuses("predict m.sbit short.csv", &["short.csv", "no column \"kind\""]);
}

#[test]
fn a_label_that_training_never_had_counts_as_wrong() {
    let desk = Desk::new();
    desk.write("a.svm", "1 1:1\n2 2:1\n".repeat(20));
    desk.write("b.svm", "1 1:1 7:1\n2 2:1\n2,3 2:1\n2 2:1\n");
    desk.write("from-zero.svm", "1 0:1\n2 1:1\n");
    desk.text("train a.svm -o m.sbit");
    assert_eq!(
        ["b.svm", "from-zero.svm"]
            .map(|name| number(&desk.json(&format!("eval m.sbit {name}")), "exact_match")),
        [0.75, 1.0]
    );
}

#[test]
fn numbered_columns_of_sensors_become_a_series() {
    let table = |stems: &[&str]| {
        let names: Vec<String> = stems
            .iter()
            .flat_map(|stem| (0..8).map(move |step| format!("{stem}_{step}")))
            .collect();
        let values: Vec<String> = (0..names.len()).map(|at| at.to_string()).collect();
        read(format!("{},leak\n{},1\n", names.join(","), values.join(",")), "leak").unwrap()
    };
    let set = table(&["PS1", "flow"]);
    assert_eq!(
        (set.layout.to_string().as_str(), &contents(&set)[0].0[..4]),
        ("a series of 8 steps × 2 channels (f32)", &[0.0, 8.0, 1.0, 9.0][..])
    );
    assert_eq!(table(&["feature"]).layout.shape.pixels(), 1);
}

#[test]
fn a_log_is_cut_into_windows_that_stay_apart_in_validation() {
    let desk = Desk::new();
    let row = |step: usize| {
        format!(
            "{},{},{}\n",
            step * 10,
            if step < 205 { 0.5 } else { 1.5 } * (step as f64).sin(),
            u8::from(step >= 205)
        )
    };
    desk.write("log.csv", "time,sway,loose\n".to_owned() + &(0..400).map(row).collect::<String>());
    let set = desk
        .data_with(
            "log.csv",
            Options {
                labels: Some("loose".into()),
                window: Some(Span::Steps(10)),
                hop: Some(Span::Steps(4)),
                ..Options::default()
            },
        )
        .unwrap();
    let starts: Vec<u32> = (0..=195).step_by(4).chain((205..=390).step_by(4)).collect();
    assert_eq!(
        (&set.starts, set.grouping, features(&set)),
        (&starts, Grouping::Stretches, vec!["sway".to_owned()])
    );
    assert_eq!(
        contents(&set)[49],
        ((205..215).map(|step| f64::from((1.5 * f64::from(step).sin()) as f32)).collect(), 1)
    );
    for fold in folds(&set, 5, 0) {
        let (Subset::File(_, training), Subset::File(_, validation)) =
            (&fold.training, &fold.validation)
        else {
            panic!("not a file")
        };
        let apart = |a: &u32| {
            validation.iter().all(|&b| starts[*a as usize].abs_diff(starts[b as usize]) >= 10)
        };
        assert!(
            training.len() > 60
                && training.iter().all(apart)
                && fold.validation.counts().len() == 2
        );
    }
    desk.text("train log.csv --labels loose --window 10 --hop 4 --epochs 30 -o m.sbit");
    assert!(number(&desk.json("eval m.sbit log.csv"), "exact_match") > 0.95);
    assert_eq!(desk.json("predict m.sbit log.csv")["rows"][97], 388);
}

#[test]
fn every_group_is_validated_whole_and_once() {
    let set = read(rig(&["run", "flow", "leak", "wear"]), "leak,wear").unwrap();
    let mut validated = Vec::new();
    for fold in folds(&set, 5, 3) {
        let groups =
            |part: &Subset| (0..part.len()).map(|at| part.group(at).unwrap()).collect::<Vec<_>>();
        assert!(
            groups(&fold.training).iter().all(|group| !groups(&fold.validation).contains(group))
        );
        assert_eq!((fold.training.len(), fold.validation.len()), (48, 12));
        validated.extend(groups(&fold.validation));
    }
    validated.dedup();
    assert_eq!(validated.len(), 10);
}
