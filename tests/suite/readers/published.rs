//! The layouts of public data sets, filled with generated data.

use rand::RngExt;
use serde_json::json;
use sharpbit_model::random::{Purpose, stream};

use super::sound::create_tone;
use crate::support::Desk;

/// `check` must report `expected`, and `train` must then succeed.
#[track_caller]
fn assert_trains(desk: &Desk, arguments: &str, expected: serde_json::Value) {
    desk.assert_summary(arguments, expected);
    desk.write("net.toml", "network.layers = []\ntraining.epochs = 1");
    desk.text(&format!("train {arguments} --config net.toml -o m.sbit"));
}

#[test]
fn esc_50() {
    let desk = Desk::new();
    desk.write_table(
        "set/meta/esc50.csv",
        "filename,fold,target,category,esc10,src_file,take",
        20,
        |row, rng| {
            let (fold, class, source, take) =
                (1 + row / 4, row / 2 % 2, 100_032 + 17 * (row / 2), ["A", "B"][row % 2]);
            let name = format!("{fold}-{source}-{take}-{class}.wav");
            desk.write(
                &format!("set/audio/{name}"),
                create_tone(400.0 + 900.0 * class as f64, 8000, rng),
            );
            format!("{name},{fold},{class},{},True,{source},{take}", ["dog", "rooster"][class])
        },
    );
    for name in ["set", "set/meta/esc50.csv"] {
        assert_trains(
            &desk,
            name,
            json!({ "input_type": "recording", "input_count": 20, "labels": ["dog", "rooster"], "group_column": "src_file" }),
        );
    }
    desk.assert_summary(
        "set --split 1,2",
        json!({ "input_count": 8, "excluded_counts": { "other_split": 12 } }),
    );
    std::fs::remove_dir_all(desk.path("set/audio")).unwrap();
    desk.refuses("check set/meta/esc50.csv", &["1-100032-A-0.wav", "set/meta"]);
}

#[test]
fn urban_sound_8k() {
    let desk = Desk::new();
    desk.write_table(
        "set/metadata/UrbanSound8K.csv",
        "slice_file_name,fsID,start,end,salience,fold,classID,class",
        20,
        |row, rng| {
            let (fold, class, source) = (1 + row / 4, row / 2 % 2, 100_263 + 9 * (row / 2));
            let name = format!("{source}-{class}-0-{row}.wav");
            desk.write(
                &format!("set/audio/fold{fold}/{name}"),
                create_tone(400.0 + 900.0 * class as f64, [8000, 11_025][row % 2], rng),
            );
            // The times are those of the slice in its source, which is not published.
            format!(
                "{name},{source},{0}.5,{0}.7,1,{fold},{class},{1}",
                58 + row,
                ["car_horn", "siren"][class]
            )
        },
    );
    desk.shell("sed '1s/class$/class_name/' set/metadata/UrbanSound8K.csv > renamed.csv");
    for name in ["set", "set/metadata/UrbanSound8K.csv", "renamed.csv"] {
        assert_trains(
            &desk,
            name,
            json!({ "input_count": 20, "labels": ["car_horn", "siren"], "group_column": "fsID" }),
        );
    }
}

#[test]
fn speech_commands() {
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 0));
    let get_name = |word: &str, speaker: u32, take: u32| {
        format!("{word}/{:08x}_nohash_{take}.wav", 0x0a7c_2a8d + speaker)
    };
    for index in 0..24 {
        desk.write(
            &format!(
                "set/{}",
                get_name(["no", "yes"][index as usize % 2], index / 4, index / 2 % 2)
            ),
            create_tone(400.0 + 900.0 * f64::from(index % 2), 8000, rng),
        );
    }
    desk.write("set/_background_noise_/white_noise.wav", create_tone(0.0, 8000, rng));
    desk.write("set/_background_noise_/README.md", "Noise.");
    for (list, speaker) in [("testing_list.txt", 0), ("validation_list.txt", 1)] {
        desk.write_table(&format!("set/{list}"), "", 4, |row, _| {
            get_name(["no", "yes"][row % 2], speaker, row as u32 / 2)
        });
    }
    assert_trains(
        &desk,
        "set",
        json!({ "input_count": 25, "labels": ["no", "yes"], "group_column": "speaker" }),
    );
    desk.assert_summary(
        "set --split test,validation",
        json!({ "input_count": 8, "group_count": 2 }),
    );
}

#[test]
fn edge_impulse() {
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 0));
    let entries = Vec::from_fn(12, |index| {
        let (label, category) = (["idle", "wave"][index % 2], ["training", "testing"][index / 10]);
        let values =
            Vec::from_fn(64, |_| [(); 2].map(|()| f64::from(rng.random_range(-99..99)) / 8.0));
        let sensors =
            json!([{ "name": "accX", "units": "m/s2" }, { "name": "accY", "units": "m/s2" }]);
        let path = format!("{category}/{label}.3r7u{index}.ingestion-5c4b-wpszz.json");
        desk.write(&format!("json/{path}"), json!({ "protected": { "ver": "v1" }, "payload": { "interval_ms": 16, "sensors": sensors, "values": values } }).to_string());
        desk.write_table(
            &format!("csv/{category}/{label}.{index}.csv"),
            "timestamp,accX,accY",
            64,
            |step, _| format!("{},{},{}", 16 * step, values[step][0], values[step][1]),
        );
        json!({ "path": path, "name": label, "category": category, "label": { "type": "label", "label": label } })
    });
    desk.write("json/info.labels", json!({ "version": 1, "files": entries }).to_string());
    for (arguments, input_count) in [
        ("json", 12),
        ("json --split train", 10),
        ("json/training", 10),
        ("csv", 12),
        ("csv/training", 10),
    ] {
        assert_trains(
            &desk,
            arguments,
            json!({ "input_count": input_count, "labels": ["idle", "wave"], "features": ["accX", "accY"], "sample_rate": 62.5 }),
        );
    }
    desk.assert_summary(
        "json/training/wave.3r7u1.ingestion-5c4b-wpszz.json",
        json!({ "input_count": 1, "labels": ["wave"] }),
    );
}

#[test]
fn uci_har() {
    let desk = Desk::new();
    desk.write("set/activity_labels.txt", "1 WALKING\n2 SITTING\n");
    desk.write(
        "set/features.txt",
        "1 tBodyAcc-mean()-X\n2 bandsEnergy()-1,8\n3 bandsEnergy()-1,8\n",
    );
    for (split, first_subject) in [("train", 1), ("test", 7)] {
        let write_matrix = |name: &str, column_count: usize| {
            desk.write_table(&format!("set/{split}/{name}_{split}.txt"), "", 24, |_, rng| {
                String::from_iter(
                    (0..column_count)
                        .map(|_| format!(" {:>10.7}e-001", rng.random_range(-9.0..9.0))),
                )
            });
        };
        write_matrix("X", 3);
        ["body_acc_x", "body_gyro_x"]
            .into_iter()
            .for_each(|name| write_matrix(&format!("Inertial Signals/{name}"), 16));
        desk.write_table(&format!("set/{split}/y_{split}.txt"), "", 24, |row, _| {
            (1 + row / 2 % 2).to_string()
        });
        desk.write_table(&format!("set/{split}/subject_{split}.txt"), "", 24, |row, _| {
            (first_subject + row / 4).to_string()
        });
    }
    for (arguments, input_type, input_count) in [
        ("set/train/X_train.txt --labels set/train/y_train.txt", "table", 24),
        ("set/train/X_train.txt", "table", 24),
        ("set/train", "table", 24),
        ("set", "table", 48),
    ] {
        assert_trains(
            &desk,
            arguments,
            json!({ "input_type": input_type, "input_count": input_count, "labels": ["SITTING", "WALKING"], "group_column": "subject" }),
        );
    }
    assert_eq!(desk.json("eval m.sbit set/test")["inputs"], 24);
    let signals = desk.data("set/train/Inertial Signals", "").unwrap();
    assert_eq!(signals.layout.to_string(), "a series of 16 steps × 2 channels (f32)");
}

#[test]
fn wisdm() {
    let desk = Desk::new();
    desk.write_table("WISDM_ar_v1.1_raw.txt", "Phone in the front pocket", 6000, |row, rng| {
        let format_record = |x: f64| {
            format!(
                "{},{},{},{x:.6},9.8,0.5",
                33 - row / 1000,
                ["Jogging", "Walking"][row / 500 % 2],
                49_105_962_326_000 + 50_000_000 * row
            )
        };
        match row {
            100 => format!("{};{};", format_record(1.0), format_record(2.0)),
            700 => format!("{},;", format_record(1.0)),
            900 => "33,Walking,1867172313000,4.4,4.4,;".to_owned(),
            _ => format!("{};", format_record(rng.random_range(-5.0..5.0))),
        }
    });
    assert_trains(
        &desk,
        "WISDM_ar_v1.1_raw.txt",
        json!({ "labels": ["Jogging", "Walking"], "features": ["x", "y", "z"], "group_column": "user", "sample_rate": 20.0 }),
    );
    assert_eq!(desk.json("check WISDM_ar_v1.1_raw.txt")["excluded_counts"]["incomplete_line"], 2);
}

#[test]
fn ai4i_2020() {
    let desk = Desk::new();
    let header = "\u{feff}UDI,Product ID,Type,Air temperature [K],Rotational speed [rpm],Tool wear [min],Machine failure,TWF,HDF";
    desk.write_table("ai4i2020.csv", header, 300, |row, rng| {
        let (kind, [wear, heat]) =
            (["L", "M", "H"][row % 3], [(); 2].map(|()| u8::from(rng.random_bool(0.1))));
        format!(
            "{},{kind}{},{kind},{:.1},{},{},{},{wear},{heat}",
            row + 1,
            47_181 + row,
            rng.random_range(295.0..305.0),
            rng.random_range(1200..2900),
            row * 3 % 240,
            wear | heat
        )
    });
    desk.refuses("check ai4i2020.csv", &["--labels 'Machine failure,TWF,HDF'"]);
    let features =
        json!(["Type", "Air temperature [K]", "Rotational speed [rpm]", "Tool wear [min]"]);
    let summary =
        desk.shell("$SHARPBIT check ai4i2020.csv --labels 'Machine failure,TWF,HDF' --json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&summary).unwrap()["features"], features);
}

#[test]
fn other_formats_are_refused_by_name() {
    let desk = Desk::new();
    desk.write("run.mat", [&b"MATLAB 5.0 MAT-file, Platform: PCWIN64"[..], &[0; 200]].concat());
    desk.refuses("check run.mat", &["MATLAB", "savez"]);
    desk.write("old.xls", [&b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"[..], &[0; 200]].concat());
    desk.refuses("check old.xls", &["spreadsheet", "CSV"]);
}
