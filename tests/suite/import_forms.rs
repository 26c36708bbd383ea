//! Float models, C arrays, and the data files that imported models are given.

use std::fs;

use serde_json::json;
use sharpbit_compiler::import::{Options, Rule, read_calibrated};
use sharpbit_compiler::pack::pack;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::{Kernels, Model};

use crate::imports::{FLOAT_MODELS, FOLDER, STREAMING_MODELS, desk, file};
use crate::support::Array;

fn read_floats(name: &str, extension: &str) -> Vec<f32> {
    file(name, extension).as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn a_float_model_gives_outputs_near_those_of_its_own_runtime() {
    let (options, mut errors) =
        (Options { answer: Some(Rule::None), ..Options::default() }, Vec::new());
    let names = (0..FLOAT_MODELS)
        .flat_map(|seed| ["tflite", "onnx"].map(|extension| format!("float-{seed}.{extension}")));
    let streaming = (0..STREAMING_MODELS / 4).map(|seed| format!("float-streaming-{seed}.tflite"));
    for name in names.chain(streaming) {
        let (raw, expected) = (file(&name, "inputs"), read_floats(&name, "outputs"));
        let imported =
            read_calibrated(&FOLDER.join(&name), &options, &|_, _| Ok(Some(raw.clone())))
                .unwrap_or_else(|error| panic!("{error}"));
        let (evaluator, output) = (Evaluator::new(&imported.model), &imported.outputs[0]);
        let scores = evaluator.scores(&raw);
        assert_eq!(scores.len(), expected.len(), "{name}");
        let squares = scores.iter().zip(&expected).map(|(score, expected)| {
            ((score - output.zero_point) as f32 * output.scale - expected).powi(2)
        });
        let rms_error = (squares.sum::<f32>() / expected.len() as f32).sqrt();
        let reported = imported.agreement.unwrap().rms_error as f32;
        assert!((reported / rms_error - 1.0).abs() < 0.01, "{name}: {reported} for {rms_error}");
        errors.push((rms_error / output.scale, name));

        let image = pack(&imported.model, Core::Rv32, Budget::default()).unwrap();
        let mut arena = vec![0xdead_beef; image.summary.arena_bytes as usize / 4];
        let (loaded, first) = (
            Model::load(image.bytes(), &Kernels::ALL).unwrap(),
            &raw[..imported.model.input.layout.bytes()],
        );
        let state = &mut vec![0; image.summary.state_bytes as usize / 4];
        assert!(evaluator.agrees(first, loaded.run_step_bytes(first, state, &mut arena).unwrap()));
    }
    // In steps of the output, of which there are 255.
    errors.sort_by(|a, b| b.0.total_cmp(&a.0));
    assert!(errors[0].0 < 4.0 && errors[FLOAT_MODELS].0 < 1.0, "{:?}", &errors[..10]);
}

#[test]
fn a_damaged_float_model_is_refused_or_imported() {
    let (desk, mut refused_count) = (desk(), 0);
    for round in 0..4000 {
        let name = format!("float-{}.{}", round / 2 % FLOAT_MODELS, ["tflite", "onnx"][round % 2]);
        let mut bytes = fs::read(FOLDER.join(&name)).unwrap();
        // The graph precedes the weights in ONNX, and follows them in TFLite.
        let offset = round * 7919 % bytes.len().min(900);
        let index = if round % 2 == 0 && round % 3 > 0 { bytes.len() - 1 - offset } else { offset };
        bytes[index] ^= 1 << (round % 7);
        desk.write("damaged", bytes);
        let result = read_calibrated(&desk.path("damaged"), &Options::default(), &|layout, _| {
            Ok(Some(vec![0x3f; layout.bytes()]))
        });
        refused_count += usize::from(result.is_err());
    }
    assert!((1000..3500).contains(&refused_count), "{refused_count}");
}

#[test]
fn a_probability_can_exceed_any_of_the_calibration_data() {
    let desk = desk();
    desk.write("bytes.tflite", file("bytes", "tflite"));
    desk.write("normal.csv", "a,b\n10,20\n200,180\n0,50\n");
    desk.text("import bytes.tflite --calibrate normal.csv -o m.sbit");
    desk.write("new.csv", "a,b\n250,20\n110,20\n");
    assert_eq!(desk.json("predict m.sbit new.csv")["labels"], json!([["0"], []]));
}

#[test]
fn the_command_calibrates_on_a_data_file_and_reports_the_agreement() {
    let desk = desk();
    desk.write("typical.csv", "a,b,c,name\n0.5,0,-1,x\n-5,3,2,y\n-9,2,6,z\n");
    let text = desk.text("import float.tflite --calibrate typical.csv --ignore name -o m.sbit");
    assert!(text.contains("on 3 of 3 calibration inputs"), "{text}");
    desk.write("new.csv", "a,b,c\n1,4,3\n2,-7,1\n");
    assert_eq!(desk.json("predict m.sbit new.csv")["labels"], json!([["1"], ["0"]]));
}

#[test]
fn a_c_array_imports_as_the_model_in_it() {
    let (desk, bytes) = (desk(), file("softmax", "tflite"));
    let expected = desk.json("import softmax.tflite")["hash"].clone();
    let join = |format: fn(&u8) -> String| String::from_iter(bytes.iter().map(format));
    for source in [
        format!(
            "unsigned char model[] = {{\r\n{}}};\r\nunsigned int model_len = 5;",
            join(|byte| format!("0x{byte:02x}, "))
        ),
        format!(
            "// {{1, 2}}\nconst int shape[] = {{1, 3}};\nalignas(8) const uint8_t m[] = {{ /* 7, */ {} }};",
            join(|byte| format!("{byte},\n"))
        ),
    ] {
        desk.write("model.h", source);
        assert_eq!(desk.json("import model.h")["hash"], expected);
    }
    desk.write("declaration.h", "extern const unsigned char g_model[];\n");
    desk.refuses("import declaration.h", &["declaration.h", "array"]);
}

#[test]
fn numbered_columns_are_inputs_and_clipped_readings_are_counted() {
    let desk = desk();
    let imported = desk.json("import softmax.tflite --input f32 -o m.sbit");
    assert_eq!(imported["input_tensors"][0]["range"], json!([-8.0, 7.9375]));
    desk.write("numbered.csv", "0,1,2\n0.5,-1,7.9375\n-8,2,1\n");
    let output = desk.exits(0, "predict m.sbit numbered.csv --scores");
    assert!(String::from_utf8(output.stdout).unwrap().contains(",8,-16,127\n"));
    assert!(!String::from_utf8(output.stderr).unwrap().contains("clipped"));

    desk.npz("bytes.npz", &[Array::new("x", "<f4", &[2, 3], [0.0, 9.0, 255.0, 7.0, -8.5, 1.0])]);
    let notes = String::from_utf8(desk.exits(0, "predict m.sbit bytes.npz").stderr).unwrap();
    assert!(notes.contains("3 of 6 readings are outside"), "{notes}");
}

#[test]
fn columns_are_never_reordered() {
    let (desk, values) = (desk(), Vec::from_iter(1..=16));
    let write_table = |name: &str, get_name: fn(usize) -> String| {
        let cells = Vec::from_iter(values.iter().map(i32::to_string));
        desk.write(
            name,
            format!("{}\n{}\n", Vec::from_fn(16, get_name).join(","), cells.join(",")),
        );
    };
    write_table("by_sensor.csv", |index| {
        format!("{}_{}", ["level", "slope"][index / 8], index % 8)
    });
    write_table("by_step.csv", |index| format!("{}_{}", ["level", "slope"][index % 2], index / 2));
    for (model, table) in [("row", "by_sensor"), ("row", "by_step"), ("series", "by_step")] {
        desk.text(&format!("import {model}.tflite --answer none"));
        assert_eq!(
            desk.json(&format!("predict {model}.sbit {table}.csv"))["scores"],
            json!([values])
        );
    }
    desk.refuses(
        "predict series.sbit by_sensor.csv",
        &["by_sensor.csv", "level_0, slope_0, level_1"],
    );
}
