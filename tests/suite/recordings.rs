//! From a manifest of recordings to answers, events and audits.

use std::f64::consts::TAU;

use rand::RngExt;
use sharpbit_data::read::{Options, Span};
use sharpbit_data::scenes::Split;
use sharpbit_data::{Data, Generator};
use sharpbit_model::random::{Purpose, stream};

use crate::support::{Desk, contents, number};

const TONES: [(&str, f64); 3] = [("high", 1900.0), ("low", 300.0), ("middle", 800.0)];
const QUICK: &str = "network.layers = [{ kind = 'conv', channels = 12, kernel = 3 }, { kind = 'global-max' }]\ntraining.epochs = 60";

/// Written by hand, from the format's description. `format` is 1 for integers and 3 for floats.
pub fn wav(samples: &[f64], rate: u32, [format, bits, channels]: [u16; 3]) -> Vec<u8> {
    let encode = |&value: &f64| match (format, bits) {
        (3, 32) => (value as f32).to_le_bytes().to_vec(),
        (3, _) => value.to_le_bytes().to_vec(),
        (_, 8) => vec![(128.0 + 128.0 * value).round() as u8],
        _ => ((value * f64::from(1u32 << (bits - 1))).round() as i32).to_le_bytes()
            [..usize::from(bits / 8)]
            .to_vec(),
    };
    let (data, block) = (
        Vec::from_iter(samples.iter().flat_map(|value| encode(value).repeat(channels.into()))),
        channels * bits / 8,
    );
    let sized =
        |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_le_bytes(), body].concat();
    let fields = [
        &format.to_le_bytes()[..],
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &(rate * u32::from(block)).to_le_bytes(),
        &block.to_le_bytes(),
        &bits.to_le_bytes(),
    ];
    sized(
        b"RIFF",
        &[
            &b"WAVE"[..],
            &sized(b"fmt ", &fields.concat()),
            &sized(b"JUNK", b"abcd"),
            &sized(b"data", &data),
        ]
        .concat(),
    )
}

/// A tone that swells and fades, over a little noise.
fn beep(hertz: f64, seed: u64) -> Vec<f64> {
    let rng = &mut stream(seed, Purpose::Scene, hertz as u64);
    let (len, level, hertz) = (
        rng.random_range(1600..3200),
        rng.random_range(0.1..0.3),
        hertz * rng.random_range(0.95..1.05),
    );
    (0..len)
        .map(|at| {
            level
                * (TAU * 0.5 * f64::from(at) / f64::from(len)).sin()
                * (TAU * hertz * f64::from(at) / 8000.0).sin()
                + rng.random_range(-1e-3..1e-3)
        })
        .collect()
}

pub fn beeps() -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("clips")).unwrap();
    for (name, seeds) in [("train.csv", 0..30), ("test.csv", 30..60)] {
        let row = |(seed, (label, hertz)): (u64, (&str, f64))| {
            desk.write(
                &format!("clips/{label}{seed}.wav"),
                wav(&beep(hertz, seed), 8000, [1, 16, 1]),
            );
            format!("clips/{label}{seed}.wav,{label}\n")
        };
        desk.write(
            name,
            "file,labels\n".to_owned()
                + &seeds
                    .flat_map(|seed| TONES.map(|tone| (seed, tone)))
                    .map(row)
                    .collect::<String>(),
        );
    }
    desk.write("net.toml", QUICK);
    desk
}

#[test]
fn every_rate_width_and_channel_count_gives_the_same_samples() {
    let (desk, tone) = (Desk::new(), |rate: u32| {
        Vec::from_iter(
            (0..rate / 4).map(|at| 0.5 * (TAU * 440.0 * f64::from(at) / f64::from(rate)).sin()),
        )
    });
    desk.write("m.csv", "Recorded today\n\nFile;Labels\na.WAV;hum\n");
    for (rate, form) in [
        (8000, [1, 16, 1]),
        (8000, [1, 8, 1]),
        (8000, [1, 24, 2]),
        (8000, [1, 32, 6]),
        (8000, [3, 32, 1]),
        (8000, [3, 64, 2]),
        (44_100, [1, 16, 2]),
        (11_025, [1, 24, 1]),
        (4000, [1, 16, 1]),
    ] {
        desk.write("a.WAV", wav(&tone(rate), rate, form));
        let set = desk
            .data_with(
                "m.csv",
                Options {
                    rate: Some(8000.0),
                    window: Some(Span::Steps(1800)),
                    ..Options::default()
                },
            )
            .unwrap();
        let error = contents(&set)[0]
            .0
            .iter()
            .zip(&tone(8000)[100..])
            .map(|(found, expected)| (found / 32768.0 - expected).abs())
            .fold(0.0, f64::max);
        // Resampling may be late by part of a sample.
        assert!(
            set.len() == 1
                && error
                    < if rate != 8000 {
                        0.1
                    } else if form[1] == 8 {
                        0.005
                    } else {
                        1e-4
                    },
            "{rate} {form:?}: {error}"
        );
    }
}

#[test]
fn a_subfolder_for_each_class_gives_what_a_manifest_does() {
    let (desk, mut manifest) = (Desk::new(), "file,labels\n".to_owned());
    for (label, hertz) in TONES {
        std::fs::create_dir_all(desk.path(&format!("clips/{label}"))).unwrap();
        for seed in 0..10 {
            let name = format!("clips/{label}/{seed}.wav");
            desk.write(&name, wav(&beep(hertz, seed), 8000, [1, 16, 1]));
            manifest += &format!("{name},{label}\n");
        }
    }
    desk.write("m.csv", manifest);
    let [listed, sorted] = ["m.csv", "clips"].map(|name| desk.data(name, "").unwrap());
    assert!(listed.label_names == sorted.label_names && contents(&listed) == contents(&sorted));

    desk.write("net.toml", QUICK);
    desk.text("train clips --config net.toml -o m.sbit");
    assert_eq!(desk.json("eval m.sbit clips"), desk.json("eval m.sbit m.csv"));
    let heard = desk.json("predict m.sbit clips/low");
    assert!(heard["ids"][9] == "9.wav" && heard["labels"][9][0] == "low", "{heard}");
}

#[test]
fn a_bad_recording_is_named_with_its_line_before_training() {
    let (desk, good) = (Desk::new(), wav(&beep(300.0, 0), 8000, [1, 16, 1]));
    for (name, bytes) in [
        ("good.wav", &good[..]),
        ("cut.wav", &good[..900]),
        ("text.wav", b"not a recording"),
        ("empty.wav", &wav(&[], 8000, [1, 16, 1])),
        ("log.csv", b"x\n1\n"),
    ] {
        desk.write(name, bytes);
    }
    for (row, words) in [
        ("gone.wav,a,,", "no such file"),
        ("cut.wav,a,,", "not a whole WAV"),
        ("text.wav,a,,", "not a whole WAV"),
        ("empty.wav,a,,", "no samples"),
        ("log.csv,a,,", "one kind of file"),
        ("good.wav,a,0,1600", "in seconds"),
        ("good.wav,a,0.2,0.1", "not a stretch"),
        ("good.wav,a,soon,", "not a time"),
        ("good.wav,a,#REF!,0.1", "not a time"),
    ] {
        desk.write("m.csv", format!("file,labels,start,end\ngood.wav,b,,\n\n{row}\n"));
        desk.refuses("train m.csv -o m.sbit", &["m.csv: line 4", words]);
    }
    desk.write("m.csv", "file,labels\ngood.wav,a\n");
    desk.refuses("train m.csv --window 1 -o m.sbit", &["0.5s"]);
    desk.refuses("train mix:m.csv -o m.sbit", &["good.wav", "3 recordings"]);
    desk.write("m.csv", "file,labels\ngone.wav,a\n");
    desk.refuses("train m.csv -o m.sbit", &["line 2", "gone.wav"]);
}

#[test]
fn sounds_are_learned_streamed_and_audited_and_noise_is_unfamiliar() {
    let desk = beeps();
    desk.text("train train.csv --config net.toml --window 0.5s --hop 100ms --threshold low=0.9,0.2 -o m.sbit");
    let (scores, signal) =
        (desk.json("eval m.sbit test.csv"), desk.json("inspect m.sbit")["signal"].clone());
    assert!(
        number(&scores, "exact_match") > 0.97 && number(&scores, "unfamiliar") <= 0.05,
        "{scores}"
    );
    assert_eq!(
        signal["thresholds"],
        serde_json::json!({ "high": [0.8, 0.4], "low": [0.9, 0.2], "middle": [0.8, 0.4] })
    );
    assert_eq!(desk.json("audit m.sbit test.csv --host --report r.html")["accurate_at_least"], 3);
    std::fs::copy(desk.path("clips/low0.wav"), desk.path("renamed.wav")).unwrap();
    desk.write("again.csv", "file,labels\nrenamed.wav,low\n");
    desk.refuses("audit m.sbit again.csv --host", &["1 were trained"]);

    let rng = &mut stream(0, Purpose::Noise, 0);
    let noise = (0..20)
        .flat_map(|step| [f64::from(step) / 40.0; 4000])
        .map(|level| level * rng.random_range(-1.0..1.0));
    desk.write("noise.wav", wav(&Vec::from_iter(noise), 8000, [1, 16, 1]));
    let heard = desk.json("predict m.sbit noise.wav");
    let flagged =
        heard["unfamiliar"].as_array().unwrap().iter().filter(|&flag| flag == true).count();
    assert!(
        flagged >= 92 && heard["unfamiliar"][0] == true && heard["starts"][95] == 95 * 800,
        "{heard}"
    );

    // A beep every two seconds. One is listed with the wrong label, and one is not listed.
    let (mut long, mut manifest) = (Vec::new(), "file,start,end,labels\n".to_owned());
    for at in 0..18 {
        let (label, hertz) = TONES[at % 3];
        long.resize(16_000 * at + 6000, 0.0);
        let start = long.len() as f64 / 8000.0;
        long.extend(beep(hertz, 100 + at as u64));
        manifest += &match at {
            4 => String::new(),
            _ => format!(
                "long.wav,{start},{},{}\n",
                long.len() as f64 / 8000.0,
                if at == 9 { "low" } else { label }
            ),
        };
    }
    long.resize(16_000 * 18, 0.0);
    desk.write("long.wav", wav(&long, 8000, [1, 16, 1]));
    desk.write("long.csv", manifest);
    let streamed = desk.json("eval m.sbit long.csv")["stream"].clone();
    assert_eq!(
        ["events", "missed", "false_alarms", "false_alarms_per_hour"]
            .map(|key| number(&streamed, key).round()),
        [17.0, 1.0, 2.0, 200.0],
        "{streamed}"
    );
}

#[test]
fn clips_are_split_and_then_mixed_into_combinations_that_nobody_recorded() {
    let desk = beeps();
    desk.text("train mix:train.csv --config net.toml --window 0.5s --epochs 1 -o m.sbit");
    for (data, pool) in [("mix:train.csv", 18), ("mix:test.csv", 90)] {
        let audit = desk.json(&format!("audit m.sbit {data} --host"));
        assert!(
            number(&audit, "lower_bound") > 0.8
                && audit["assumptions"][0].as_str().unwrap().contains("synthetic mixtures")
        );
        assert_eq!([&audit["scope"], &audit["pool"], &audit["mismatches"]], [6, pool, 0]);
    }
    desk.write(
        "some.csv",
        String::from_utf8(desk.read("train.csv"))
            .unwrap()
            .lines()
            .take(40)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    desk.refuses("audit m.sbit mix:some.csv --host", &["trained or validated on"]);
    desk.write("possible.txt", "low;middle;high\n");
    desk.refuses("audit m.sbit mix:test.csv --host --possible possible.txt", &["cannot be mixed"]);
    let three = Data::open(
        &[format!("mix:{}", desk.path("test.csv").display())],
        Split::Train,
        &Options { mix: Some(3), ..Options::default() },
        None,
    )
    .unwrap();
    assert!(
        matches!(three, Data::Scenes(generator @ Generator::Mixer(_)) if generator.scope().len() == 7)
    );
}

#[test]
fn vibration_in_tables_gets_bands_and_each_recording_stays_on_one_side() {
    let desk = Desk::new();
    for (name, seeds) in [("train.csv", 0..24), ("test.csv", 24..48)] {
        let mut manifest = "file,rattle,tilt\n".to_owned();
        for seed in seeds {
            let (rng, rattle, tilt) =
                (&mut stream(seed, Purpose::Scene, 0), seed % 2, seed / 2 % 2);
            let mut sample = |at: u32| {
                let mut noise = || rng.random_range(-0.02..0.02);
                [
                    f64::from(at) * 2.5,
                    0.05 * rattle as f64 * (1.3 * f64::from(at)).sin() + noise(),
                    9.81 - 0.5 * tilt as f64 + noise(),
                ]
            };
            // The test files have other separators, decimal marks, cases and orders, and a row of units.
            let rows = (0..600 + 20 * seed as u32).map(&mut sample).map(|[t, x, z]| {
                if seed < 24 {
                    format!("{t},{x},{z}\n")
                } else {
                    format!("{z};{x};{t}\n").replace('.', ",")
                }
            });
            desk.write(
                &format!("{seed}.csv"),
                if seed < 24 { "time_ms,x,z\n" } else { "Z;X;Time (ms)\n-;g;-\n" }.to_owned()
                    + &rows.collect::<String>(),
            );
            manifest += &format!("{seed}.csv,{rattle},{tilt}\n");
        }
        desk.write(name, manifest);
    }
    desk.write("net.toml", QUICK);
    desk.text("train train.csv --config net.toml --window 256 -o m.sbit");
    let signal = desk.json("inspect m.sbit")["signal"].clone();
    assert_eq!(
        (&signal["features"], number(&signal, "hertz"), number(&signal, "width")),
        (&"bands".into(), 400.0, 36.0)
    );
    assert!(number(&desk.json("eval m.sbit test.csv"), "exact_match") > 0.95);
    assert_eq!(desk.json("audit m.sbit test.csv --host")["inferences"], 24);

    let set = desk
        .data_with("train.csv", Options { window: Some(Span::Steps(256)), ..Options::default() })
        .unwrap();
    for fold in sharpbit_data::split::folds(&set, 5, 0) {
        let [ours, theirs] = [fold.training, fold.validation].map(|part| {
            Vec::from_iter(part.indices().iter().map(|&index| set.row(index as usize)))
        });
        assert!(theirs.len() > 10 && ours.iter().all(|row| !theirs.contains(row)));
    }
    desk.write_table("30.csv", "time_ms,x,z", 600, |ms, _| format!("{ms},1,2"));
    desk.refuses("eval m.sbit test.csv", &["30.csv", "1000 Hz", "400 Hz"]);
    desk.write("30.csv", "x,z\n1,2\n1,?\n");
    desk.refuses("eval m.sbit test.csv", &["30.csv: line 3, column \"Z\""]);
}
