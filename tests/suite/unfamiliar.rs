//! Readings of a table that are outside their training range, or missing.

use rand::RngExt;
use serde_json::json;
use sharpbit_compiler::pack::pack_for_host;
use sharpbit_model::Model;
use sharpbit_model::input::fit_ranges;
use sharpbit_model::layout::Layout;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_runtime::ReadingType;
use sharpbit_runtime::ranges::{Familiarity, check_ranges};
use sharpbit_runtime::reference::layers::Shape;
use zerocopy::IntoBytes;

use crate::support::Desk;

#[test]
fn the_host_and_the_device_flag_the_same_rows_and_rows_keep_their_numbers() {
    let desk = Desk::new();
    desk.write_table("train.csv", "temp,flow,hot", 200, |row, rng| {
        let temp = rng.random_range(15.0..45.0);
        format!(
            "{temp:.2},{},{}",
            if row % 9 == 0 { String::new() } else { format!("{:.2}", rng.random::<f64>()) },
            u8::from(temp > 30.0)
        )
    });
    desk.text("train train.csv --labels hot --epochs 30 -o m.sbit");
    desk.write("new.csv", "temp,flow\n40,0.5\n77,0.5\n40,\n,0.5\n,\nNaN,NaN\n20,0.5\n");
    let (answers, expected) =
        (desk.json("predict m.sbit new.csv"), [false, true, false, true, true, true, false]);
    assert_eq!(
        (&answers["rows"], &answers["unfamiliar"]),
        (&json!([0, 1, 2, 3, 4, 5, 6]), &json!(expected))
    );
    assert_eq!((&answers["labels"][4], &answers["confidence"][5]), (&json!(null), &json!(0.0)));

    let image = pack_for_host(&Model::read(&desk.path("m.sbit")).unwrap()).unwrap();
    let (device, mut arena) = (
        sharpbit_runtime::Model::load(image.bytes(), &sharpbit_runtime::Kernels::ALL).unwrap(),
        vec![0; 4096],
    );
    let missing = f32::NAN;
    let rows = [
        [40.0, 0.5],
        [77.0, 0.5],
        [40.0, missing],
        [missing, 0.5],
        [missing; 2],
        [-missing; 2],
        [20.0, 0.5],
    ];
    for (row, is_unfamiliar) in rows.iter().zip(expected) {
        let answer = device.run(&row[..], &mut arena).unwrap();
        assert_eq!(answer.unfamiliar, is_unfamiliar, "{row:?}");
        assert_eq!(
            answer.confidence() < 0.01,
            row.iter().all(|reading| reading.is_nan()),
            "{row:?}"
        );
    }
}

#[test]
fn integer_keys_order_floats_as_floats_do() {
    let (rng, layout) = (
        &mut stream(0, Purpose::Scene, 0),
        Layout { reading: ReadingType::F32, shape: Shape { height: 1, width: 1, channels: 1 } },
    );
    for _ in 0..20_000 {
        let scale = 10f32.powi(rng.random_range(-9..9));
        let [first, second, reading] =
            [1.0, 1.0, 4.0].map(|reach| scale * rng.random_range(-reach..reach));
        let ranges = fit_ranges(layout, [[first, second].as_bytes()]);
        // The range extends half its width beyond each end.
        let excess = (reading - first.midpoint(second)).abs() - (first - second).abs();
        let is_familiar =
            check_ranges(layout.reading, reading.as_bytes(), &ranges) == Familiarity::Familiar;
        assert!(
            is_familiar == (excess < 0.0) || excess.abs() < 1e-5 * scale,
            "{first} {second} {reading}"
        );
    }
}
