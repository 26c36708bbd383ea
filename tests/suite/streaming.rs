//! Imported models that remember earlier inputs, against the interpreters and through each interface.

use std::collections::BTreeSet;

use serde_json::json;
use sharpbit_compiler::import::{self, Interpreter, LstmState, Options, Rule};
use sharpbit_model::Model;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::Core;
use sharpbit_runtime::link::{Reply, Request, Responder, compress, frame};
use sharpbit_runtime::{Error, Kernels};

use crate::imports::{STREAMING_MODELS, file, read_outputs};
use crate::random::Case;
use crate::support::{Array, Desk};

fn import_with(seed: usize, interpreter: Interpreter) -> sharpbit_model::Result<Case> {
    let name = format!("streaming-{seed}");
    let lstm_state = Some(if seed.is_multiple_of(4) { LstmState::Reset } else { LstmState::Keep });
    let options =
        Options { answer: Some(Rule::None), lstm_state, interpreter, ..Options::default() };
    let model = import::from_bytes(&file(&name, "tflite"), &options)?.model;
    Ok(Case { model, members: Vec::new(), usual: Vec::new(), raw: file(&name, "inputs") })
}

/// A random model, with the sequence that the interpreter ran.
pub fn import_streaming_case(seed: usize) -> Case {
    import_with(seed, Interpreter::TfliteMicro)
        .unwrap_or_else(|error| panic!("model {seed}: {error}"))
}

/// Returns the seed of a model with these numbers of outputs, whose answers depend on its state.
pub fn find_streaming_seed(output_counts: std::ops::Range<usize>) -> usize {
    let is_suitable = |&seed: &usize| {
        let case = import_streaming_case(seed);
        let (host, inputs) =
            (Evaluator::new(&case.model), case.raw.chunks(case.model.input.layout.bytes()));
        let differing =
            inputs.zip(case.expected()).filter(|(raw, scores)| host.scores(raw) != *scores);
        output_counts.contains(&case.model.coding.outputs()) && differing.count() > 12
    };
    (0..STREAMING_MODELS).find(is_suitable).unwrap()
}

#[test]
fn every_way_to_run_a_sequence_gives_the_bits_of_tflite_micro() {
    let mut names = BTreeSet::new();
    for seed in 0..STREAMING_MODELS {
        let (case, expected) =
            (import_streaming_case(seed), read_outputs(format!("streaming-{seed}"), "outputs"));
        let (model, operators) = (
            &case.model,
            Vec::from_iter(case.model.nodes.iter().map(|node| node.operator.get_name())),
        );
        assert_eq!(case.expected().concat(), expected, "model {seed} {operators:?}");
        assert_eq!(Evaluator::new(model).scores(&case.raw), expected, "model {seed}");
        assert_eq!(&Model::from_bytes(&model.to_bytes()).unwrap(), model);
        for image in case.images(Core::Rv32, seed as u64) {
            let loaded = sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL).unwrap();
            let mut state = vec![0xdead_beef; image.summary.state_bytes as usize / 4];
            for _ in 0..2 {
                let run_step = |raw| {
                    let arena = &mut vec![0xdead_beef; image.summary.arena_bytes as usize / 4];
                    loaded.run_step_bytes(raw, &mut state, arena).unwrap().scores.to_vec()
                };
                let scores =
                    Vec::from_iter(case.raw.chunks(model.input.layout.bytes()).flat_map(run_step));
                assert_eq!(scores, expected, "model {seed} {operators:?}");
                state.fill(0);
            }
        }
        names.extend(operators);
    }
    assert!(
        ["history", "read-variable", "write-variable", "lstm", "svdf"]
            .iter()
            .all(|name| names.contains(name))
    );
}

#[test]
fn litert_rounding_gives_the_bits_of_litert_or_is_refused() {
    for seed in 0..STREAMING_MODELS {
        match import_with(seed, Interpreter::Litert) {
            Ok(case) => assert_eq!(
                case.expected().concat(),
                read_outputs(format!("streaming-{seed}"), "litert"),
                "model {seed}"
            ),
            Err(error) => {
                assert!(error.to_string().contains("LiteRT's rounding"), "{error}")
            }
        }
    }
}

#[test]
fn a_step_needs_the_whole_state() {
    let case = import_streaming_case(find_streaming_seed(1..999));
    let [image, ..] = case.images(Core::Rv32, 0);
    let (model, need) = (
        sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL).unwrap(),
        image.summary.state_bytes,
    );
    let (raw, arena) =
        (&case.raw[..case.model.input.layout.bytes()], &mut vec![0; image.buffer_bytes()]);
    assert_eq!(model.run_bytes(raw, arena), Err(Error::NeedsState));
    assert_eq!(
        model.run_step_bytes(raw, &mut [0], arena),
        Err(Error::BufferTooSmall { have: 4, need })
    );
}

#[test]
fn a_repeated_request_advances_no_state_while_the_firmware_runs_its_own_sequence() {
    let case = import_streaming_case(find_streaming_seed(1..64));
    let [image, ..] = case.images(Core::Rv32, 0);
    let (mut memory, mut own_state) =
        (vec![0; image.buffer_bytes() / 4], vec![0; image.buffer_bytes() / 4]);
    let mut responder = Responder::new(
        sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL),
        &mut memory,
        (),
    );
    let inputs = Vec::from_iter(case.raw.chunks(case.model.input.layout.bytes()));
    let mut send = |request: Request| {
        responder.run_step_bytes(inputs[2], &mut own_state).unwrap();
        let (frame, mut reader) = (frame::encode(1, &request).unwrap(), frame::Reader::default());
        let reply =
            frame.iter().find_map(|&byte| responder.receive(byte).map(<[u8]>::to_vec)).unwrap();
        reply.into_iter().find_map(|byte| reader.push::<Reply>(byte)).unwrap().unwrap().1
    };
    assert_eq!(send(Request::Sequence(1)), Reply::Refused(Error::BadRequest));
    for ((index, raw), expected) in (0..).zip(&inputs).zip(case.expected()) {
        for _ in 0..2 {
            assert_eq!(send(Request::Sequence(index)), Reply::Stored);
            for _ in 0..2 {
                let Reply::Answer { scores, .. } =
                    send(Request::Input { offset: 0, packed: &compress::pack(raw).0 })
                else {
                    panic!()
                };
                assert_eq!(scores[..], expected, "step {index}");
            }
        }
        assert_eq!(send(Request::Sequence(index + 2)), Reply::Refused(Error::BadRequest));
    }
}

/// Writes m.sbit, and data.csv with two interleaved copies of the interpreter's sequence. Returns that one's scores.
pub fn write_sequences(desk: &Desk, seed: usize) -> Vec<Vec<i32>> {
    let case = import_streaming_case(seed);
    let (len, expected) = (case.model.input.layout.bytes(), case.expected());
    desk.write("m.tflite", file(format!("streaming-{seed}"), "tflite"));
    desk.text("import m.tflite --lstm-state keep -o m.sbit");
    let mut text = String::from_iter((0..len).map(|index| format!("x{index},"))) + "label,run\n";
    for (raw, scores) in case.raw.chunks(len).zip(&expected) {
        let cells = String::from_iter(raw.iter().map(|byte| format!("{},", byte.cast_signed())));
        let label = scores.iter().position(|score| Some(score) == scores.iter().max()).unwrap();
        text.extend(["a", "b"].map(|run| format!("{cells}{label},{run}\n")));
    }
    desk.write("data.csv", text);
    expected
}

#[test]
fn the_commands_take_the_rows_of_each_group_as_consecutive_steps() {
    let (desk, seed) = (Desk::new(), find_streaming_seed(3..64));
    let expected = write_sequences(&desk, seed);
    let raw = file(format!("streaming-{seed}"), "inputs");
    desk.npz(
        "steps.npz",
        &[Array::new(
            "x",
            "|i1",
            &[expected.len(), raw.len() / expected.len()],
            raw.iter().map(|byte| byte.cast_signed().into()),
        )],
    );
    assert_eq!(desk.json("predict m.sbit steps.npz --scores")["scores"], json!(expected));
    let doubled = Vec::from_iter(expected.iter().flat_map(|scores| [scores; 2]));
    assert_eq!(
        desk.json("predict m.sbit data.csv --scores --labels label --group run")["scores"],
        json!(doubled)
    );
    assert_eq!(desk.json("eval m.sbit data.csv --labels label --group run")["exact_match"], 1.0);
    assert_eq!(
        desk.json("audit m.sbit data.csv --host --labels label --group run")["mismatches"],
        0
    );
}
