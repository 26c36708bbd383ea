//! What `export` writes for C.

use std::collections::HashSet;
use std::io::{ErrorKind, Read};
use std::time::{Duration, Instant};

use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;
use sharpbit_model::Model;
use sharpbit_model::code::Code;
use sharpbit_model::columns::Feature;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::integer::reference;
use sharpbit_runtime::{Answer, ReadingType, confidence};

use crate::random::Case;
use crate::support::{Desk, SCENES, number};

/// Names that would clash, end a comment or a string, or be no identifier at all.
pub fn awkward() -> Case {
    let names = [
        "leak",
        "Leak",
        "LEAK_0",
        "leak 1",
        "leak1",
        "a b",
        "a-b",
        "aB",
        "ab",
        "1",
        "label 1",
        "",
        " ",
        "+",
        "-",
        "self",
        "Self",
        "labels",
        "NAMES",
        "ALL",
        "int",
        "überhitzt",
        "温度",
        "🔥",
        "\u{202e}x",
        "*/ #error",
        "/*",
        "\"; x",
        "back\\",
        "line\nbreak",
        "??/",
        "nul\0",
        "{{ x }}",
        "```",
        "a1 b",
        "a 1b",
    ];
    let long = ["x".repeat(300), "x".repeat(301)];
    let names = Vec::from_iter(names.map(String::from).into_iter().chain(long));
    let mut case =
        Case::of("network.layers = []", [1, 1, names.len()], Code::identity(names.len()));
    case.model.columns.features =
        names.iter().map(|name| Feature { column: name.clone(), level: None }).collect();
    case.model.label_names = names;
    case
}

/// An imported model that has only outputs, as `outputs.sbit`.
pub fn write_unlabelled(desk: &Desk) {
    desk.write("outputs.tflite", crate::imports::file("softmax", "tflite"));
    desk.text("import outputs.tflite --answer none");
}

#[test]
fn a_program_from_the_bundle_alone_passes_an_audit() {
    let desk = Desk::with_digits();
    let audit = |venue: &str| desk.json(&format!("audit digits.sbit {SCENES} --budget 40 {venue}"));
    let simulated = audit("--host");
    for (index, (options, board)) in [
        ("--core m4", "stm32f405"),
        ("--core m4 --float-abi softfp", "stm32f405"),
        ("--board microbit", "microbit"),
        ("--core m33", "mps3-an547"),
        ("--core m55", "mps3-an547"),
    ]
    .into_iter()
    .enumerate()
    {
        let exported = desk.json(&format!("export digits.sbit {options} -o b{index}"));
        assert_eq!(desk.shell(&format!("make -s -C b{index}/example 2>&1")), "", "{options}");
        let firmware = format!("b{index}/example/firmware.elf");
        let emulated = audit(&format!("--emulate {board} --firmware {firmware}"));
        assert_eq!(
            (&emulated["trials"], number(&emulated, "mismatches")),
            (&simulated["trials"], 0.0),
            "{options}"
        );

        let symbols = desk.shell(&format!(
            "arm-none-eabi-nm --extern-only --just-symbols b{index}/libsharpbit.a"
        ));
        assert!(
            symbols.lines().count() > 70
                && symbols.lines().all(|name| name.starts_with("sharpbit_")),
            "{symbols}"
        );
        // All the kernels are over 30 KB. Beyond what `export` counts come the responder and the board.
        let sizes = desk.shell(&format!("arm-none-eabi-size {firmware}"));
        let linked: f64 = sizes.split_whitespace().nth(6).unwrap().parse().unwrap();
        assert!(
            linked < number(&exported["models"][0], "flash_bytes") + 13_000.0,
            "{options}: {sizes}"
        );
    }
}

#[test]
fn a_bundle_for_another_core_or_float_abi_does_not_compile() {
    let desk = Desk::with_digits();
    desk.text("export digits.sbit --core m4 -o bundle");
    for (flags, remedy) in
        [("-mcpu=cortex-m4 -mfloat-abi=softfp", "--float-abi"), ("-mcpu=cortex-m3", "--core m0")]
    {
        let built = desk.try_shell(&format!("make -C bundle/example CPU='{flags}'"));
        assert!(!built.status.success() && String::from_utf8_lossy(&built.stderr).contains(remedy));
    }
    desk.refuses("export digits.sbit --core m0 --float-abi hard -o bundle", &["no FPU"]);
}

#[test]
fn any_name_gives_an_identifier_and_keeps_its_text() {
    let (desk, model) = (Desk::new(), awkward().model);
    desk.write("2027-01.sbit", model.to_bytes());
    write_unlabelled(&desk);
    desk.text("export 2027-01.sbit outputs.sbit -o bundle");
    let header = String::from_utf8(desk.read("bundle/sharpbit_model_2027_01.h")).unwrap();
    let constants =
        header.split_whitespace().filter(|word| word.starts_with("MODEL_2027_01_LABEL_"));
    assert_eq!(HashSet::<&str>::from_iter(constants).len(), model.label_names.len());
    assert!(header.contains("LABEL_UBERHITZT = 21,"), "{header}");

    let strict = "-mcpu=cortex-m4 -mfloat-abi=hard -Wall -Wextra -Wpedantic -Werror -c bundle/*.c";
    desk.shell(&format!(
        "arm-none-eabi-gcc -x c++ -std=c++11 {strict}; arm-none-eabi-gcc -std=c99 {strict}"
    ));
    let object = desk.read("sharpbit_model_2027_01.o");
    for name in model.label_names {
        assert!(
            object.windows(name.len() + 1).any(|held| held == format!("{name}\0").as_bytes()),
            "{name}"
        );
    }
}

#[test]
fn an_export_replaces_only_its_own_files() {
    let desk = Desk::with_digits();
    desk.shell("cp digits.sbit other.sbit; mkdir bundle; echo mine > bundle/notes.txt; echo mine > CMakeLists.txt");
    desk.refuses("export digits.sbit -o .", &["CMakeLists.txt", "another folder"]);
    assert!(!desk.path("sharpbit.h").exists());
    desk.refuses("export digits.sbit ./digits.sbit -o bundle", &["Rename"]);

    desk.text("export digits.sbit -o bundle");
    desk.text("export other.sbit -o bundle");
    assert!(
        !desk.path("bundle/sharpbit_digits.c").exists()
            && desk.path("bundle/sharpbit_other.c").exists()
    );
    desk.write("bundle/example/main.c", "mine\n");
    desk.refuses("export digits.sbit -o bundle", &["main.c", "Move it"]);
    assert_eq!(
        desk.shell("cat CMakeLists.txt bundle/notes.txt bundle/example/main.c"),
        "mine\n".repeat(3)
    );
}

/// As `show` prints an answer.
fn shown(model: &Model, raw: &[u8]) -> String {
    let scores = reference::scores(model, raw);
    let evaluator = Evaluator::new(model);
    let Answer { labels, log_odds, unfamiliar, .. } =
        evaluator.create_answer(&scores, evaluator.run(raw).familiarities[0]);
    let list = |numbers: &mut dyn Iterator<Item = i32>| {
        String::from_iter(numbers.map(|number| format!(" {number}")))
    };
    format!(
        "{} /{} / {log_odds} {} {}",
        list(&mut labels.iter().map(|label| label as i32)),
        list(&mut scores.into_iter()),
        u8::from(unfamiliar),
        (1000.0 * f64::from(confidence(log_odds))) as i32
    )
}

pub fn printed_by(mut board: EmulatedBoard) -> String {
    let (mut printed, mut buffer, start) = (Vec::new(), [0; 256], Instant::now());
    while !printed.ends_with(b"end\n") && start.elapsed() < Duration::from_secs(60) {
        match board.read(&mut buffer) {
            Ok(len) => printed.extend(&buffer[..len]),
            Err(error) => assert_eq!(error.kind(), ErrorKind::TimedOut),
        }
    }
    String::from_utf8(printed).unwrap()
}

#[test]
fn each_function_gives_the_hosts_answers_beside_newlib_and_picolibc() {
    let desk = Desk::new();
    let table =
        Case::of("network.layers = [{ kind = 'dense', units = 9 }]", [1, 1, 7], Code::identity(5));
    let sound = Case::recorded(Some(8000), ReadingType::I16, [900, 1]);
    let (rows, samples) = (&table.usual[..6 * 7], &sound.raw[..]);
    desk.write("table.sbit", table.model.to_bytes());
    desk.write("sound.sbit", sound.model.to_bytes());
    let array = |name, bytes: &[u8]| {
        format!(
            "static const uint8_t {name}[] = {{{}}};\n",
            format!("{bytes:?}").trim_matches(['[', ']'])
        )
    };
    desk.write("inputs.h", array("rows", rows) + &array("samples", samples));
    desk.text("export table.sbit sound.sbit --core m4 -o bundle");

    let mut expected = vec![String::new(), "status 0 no error".to_owned()];
    let descending = |keys: Vec<i32>| {
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&at| -keys[at]);
        order.into_iter().map(|at| format!(" {at}"))
    };
    for row in rows.chunks(7) {
        let best = String::from_iter(descending(reference::scores(&table.model, row)).take(2));
        expected.push(format!("row{}{best}", shown(&table.model, row)));
    }
    let ranked =
        descending(rows.chunks(7).map(|row| reference::scores(&table.model, row)[0]).collect());
    expected.extend([
        format!("status 0 no error{}", String::from_iter(ranked)),
        "status 0 no error".to_owned(),
    ]);

    for (libc, specs) in [("libc_nano.a", "nano"), ("picolibc", "picolibc")] {
        desk.shell(&format!(
            r#"cp "$ROOT/tests/firmware/api.c" "$ROOT/tests/firmware/CMakeLists.txt" .
            cmake -B {specs} -DCMAKE_C_FLAGS='-mcpu=cortex-m4 -mthumb -mfloat-abi=hard --specs={specs}.specs' && cmake --build {specs}"#
        ));
        let map = String::from_utf8(desk.read(&format!("{specs}/api.map"))).unwrap();
        assert!(map.lines().any(|line| line.contains(libc) && line.contains("strlen")), "{map}");

        let printed = printed_by(
            EmulatedBoard::start_file(Board::Stm32f405, &desk.path(&format!("{specs}/api.elf")))
                .unwrap(),
        );
        let lines = Vec::from_iter(printed.lines());
        assert_eq!(lines[..expected.len()], expected);
        let windows = Vec::from_iter(
            lines.iter().filter_map(|line| line.strip_prefix("at ")?.split_once(" window")),
        );
        assert!(windows.len() >= 5, "{printed}");
        for (start, answer) in &windows {
            assert_eq!(
                *answer,
                shown(&sound.model, &samples[2 * start.parse::<usize>().unwrap()..][..1800])
            );
        }
        let errors = &lines[expected.len() + windows.len()..];
        let codes = Vec::from_iter(errors.iter().filter_map(|line| line.split(' ').nth(1)));
        assert_eq!(codes, ["-1", "-7", "-3", "-1", "-3", "-8", "-1", "-6", "-4", "-1", "1"]);
        assert!(
            errors[0].ends_with("and / / -2147483648 0 0")
                && errors[5].ends_with("recordings")
                && errors[10].ends_with("not a status"),
            "{printed}"
        );
    }
}
