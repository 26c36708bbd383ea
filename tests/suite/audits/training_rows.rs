//! Recognising what a model was trained on.

use rand::RngExt;
use sharpbit_data::Data;
use sharpbit_data::seen::TrainingHashes;
use sharpbit_model::random::{Purpose, stream};

use crate::support::{Desk, ROOT};

type Format = fn(f64) -> String;

const FULL: Format = |value| value.to_string();

/// Writes the `rows` of one seeded table of noise, whose columns have different scales.
fn write_noise(
    desk: &Desk,
    name: &str,
    column_count: usize,
    rows: std::ops::Range<usize>,
    format: Format,
) {
    let header = String::from_iter((0..column_count).map(|column| format!("s{}x,", column * 7)));
    desk.write_table(name, &format!("{header}bad"), rows.len(), |row, _| {
        let rng = &mut stream(0, Purpose::Noise, (rows.start + row) as u64);
        let cells = (0..column_count)
            .map(|column| format(rng.random_range(-2.0..2.0) * [1.0, 30.0, 4.0][column % 3]) + ",");
        String::from_iter(cells) + ["0", "1"][(rows.start + row) / 25 % 2]
    });
}

fn find_rows(desk: &Desk) -> Vec<bool> {
    let training = Data::File(desk.data("train.csv", "bad").unwrap());
    TrainingHashes::default().with([&training]).find_inputs(&desk.data("test.csv", "bad").unwrap())
}

#[test]
fn rows_are_recognised_with_any_rounding_and_new_ones_are_not() {
    let desk = Desk::new();
    let formats: [Format; 6] = [
        |value| format!("{value:.8}"),
        |value| format!("{value:.6}"),
        |value| format!("{value:.3}"),
        |value| format!("{value:.1}"),
        |value| format!("{value:.5e}"),
        |value| format!("{value:.2e}"),
    ];
    let pairs = formats.into_iter().flat_map(|format| [[FULL, format], [format, FULL]]);
    for (index, [training, test]) in pairs.chain([[formats[1], formats[2]]]).enumerate() {
        for column_count in [12, 300] {
            write_noise(&desk, "train.csv", column_count, 0..300, training);
            write_noise(&desk, "test.csv", column_count, 200..400, test);
            let expected = (200..400).map(|row| row < 300);
            assert!(
                find_rows(&desk).into_iter().eq(expected),
                "formats {index}, {column_count} columns"
            );
        }
    }
}

#[test]
fn a_coarse_file_is_not_taken_for_a_dense_training_set() {
    let desk = Desk::new();
    write_noise(&desk, "train.csv", 1, 0..2000, FULL);
    write_noise(&desk, "test.csv", 1, 2000..2200, |value| format!("{value:.2}"));
    assert!(!find_rows(&desk).contains(&true));
}

#[test]
fn a_rounded_copy_of_a_table_or_a_log_is_refused() {
    let desk = Desk::new();
    for (options, rows) in [("", 0..200), ("--window 16", 3..200)] {
        write_noise(&desk, "train.csv", 6, 0..200, FULL);
        write_noise(&desk, "test.csv", 6, rows, |value| format!("{value:.4}"));
        desk.text(&format!("train train.csv --labels bad --epochs 1 -o m.sbit {options}"));
        desk.refuses("audit m.sbit test.csv --host --assume-independent", &["no input is left"]);
    }
}

#[test]
fn damage_anywhere_in_a_checkpoint_is_detected() {
    let desk = Desk::new();
    write_noise(&desk, "train.csv", 3, 0..200, FULL);
    desk.text("train train.csv --labels bad --epochs 1 -o m.sbit");
    let intact = desk.read("m.sbit.safetensors");
    let rng = &mut stream(0, Purpose::Noise, 0);
    for offset in (0..40).map(|step| step * intact.len() / 40).chain([intact.len() - 1]) {
        let mut bytes = intact.clone();
        bytes[offset] ^= 1 << rng.random_range(0..8);
        desk.write("m.sbit.safetensors", bytes);
        desk.refuses(
            "audit m.sbit train.csv --host --assume-independent",
            &["m.sbit.safetensors", "damaged"],
        );
    }
}

#[test]
fn zeroed_hashes_are_detected_in_a_checkpoint_with_no_checksum() {
    let (desk, stem) = (Desk::new(), format!("{ROOT}/tests/formats/2/table.sbit"));
    let mut bytes = std::fs::read(format!("{stem}.safetensors")).unwrap();
    // Tensors are stored by falling size of their type, so the hashes come first.
    let start = 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    bytes[start + 16..][..32].fill(0);
    desk.write("m.sbit.safetensors", bytes);
    desk.write("m.sbit", std::fs::read(stem).unwrap());
    desk.write("test.csv", "run,flow,mode,leak,hot\n99,3,low,0,0\n");
    desk.refuses("audit m.sbit test.csv --host", &["damaged"]);
}
