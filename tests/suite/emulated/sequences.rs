//! A streaming model in exported C and Rust, and in an audit of an emulated board.

use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;

use super::bundles::printed_by;
use super::crates::CARGO;
use crate::streaming::{find_streaming_seed, import_streaming_case, write_sequences};
use crate::support::Desk;

#[test]
fn exported_code_keeps_and_resets_the_state() {
    let (desk, seed) = (Desk::new(), find_streaming_seed(3..64));
    let (expected, case) =
        (write_sequences(&desk, seed).concat().repeat(2), import_streaming_case(seed));
    let readings = format!("{:?}", Vec::from_iter(case.raw.iter().map(|byte| byte.cast_signed())));
    let readings = readings.trim_matches(['[', ']']);

    desk.text("export m.sbit --core m4 -o bundle");
    desk.shell("make -s -C bundle/example && cp bundle/example/firmware.elf responder.elf");
    for target in ["--emulate stm32f405 --firmware responder.elf", "--emulate microbit"] {
        let audit = desk
            .json(&format!("audit m.sbit data.csv --labels label --assume-independent {target}"));
        assert_eq!(audit["mismatches"], 0, "{target}");
    }
    desk.write("bundle/example/readings.h", readings);
    desk.shell(r#"cp "$ROOT/tests/firmware/steps.c" bundle/example/main.c && make -s -B -C bundle/example"#);
    let board =
        EmulatedBoard::start_file(Board::Stm32f405, &desk.path("bundle/example/firmware.elf"))
            .unwrap();
    let hex = String::from_iter(expected.iter().map(|score| format!("{:02x}", *score as u8)));
    assert_eq!(printed_by(board), hex + "end\n");

    desk.shell("cargo init --name firmware --vcs none");
    desk.text("export m.sbit --lang rust --core rv32 -o models");
    desk.shell("cargo add --path models");
    let program = "fn main() {
        let (model, mut arena, mut scores) = (load().unwrap(), [0; ARENA_WORDS], Vec::<i32>::new());
        for _ in 0..2 {
            let mut state = [0; STATE_WORDS];
            for input in READINGS.as_chunks().0 {
                scores.extend(model.run_step(input, &mut state, &mut arena).unwrap().scores);
            }
        }
        print!(\"{scores:?}\");
    }";
    desk.write(
        "src/main.rs",
        format!("use models::m::*; const READINGS: &[i8] = &[{readings}]; {program}"),
    );
    assert_eq!(desk.shell(&format!("{CARGO} run --quiet")), format!("{expected:?}"));
}
