//! The example firmware, through its UART.

use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;
use sharpbit::link::Device;
use sharpbit::profile;
use sharpbit_compiler::pack::pack;
use sharpbit_model::code::{Code, Decoder};
use sharpbit_model::target::{Budget, Core};

use super::terminal::Terminal;
use crate::audits::generators::{image, with_bias};
use crate::random::Case;
use crate::support::{Desk, SCENES, digits, number};

#[test]
fn each_board_gives_the_simulated_devices_audit() {
    let desk = Desk::with_digits();
    let audit = |venue: &str| desk.json(&format!("audit digits.sbit {SCENES} --budget 70 {venue}"));
    let simulated = audit("--host");
    for board in ["stm32f405", "microbit", "mps3-an547", "riscv32-virt"] {
        let emulated = audit(&format!("--emulate {board}"));
        assert_eq!(
            (&emulated["trials"], number(&emulated, "mismatches")),
            (&simulated["trials"], 0.0)
        );
        assert_eq!(emulated["tested"], serde_json::json!({ "kind": "emulator", "name": board }));
        let traced = desk.json(&format!("profile digits.sbit {SCENES} --board {board}"));
        let ratio = number(&emulated["latency"], "median") / number(&traced, "instructions");
        assert!((0.85..1.15).contains(&ratio), "{board}: {ratio}");
    }
    desk.refuses(&format!("audit digits.sbit {SCENES} --emulate pico"), &["QEMU has no pico"]);
}

#[test]
fn firmware_with_an_embedded_model_is_audited_on_its_port() {
    let desk = Desk::with_digits();
    desk.text("pack digits.sbit --board stm32f405 -o image.bin");
    // The cache has the dependencies built, and the lock keeps other tests from taking our output's name.
    desk.shell(
        r#"cache="$SHARPBIT_CACHE/sharpbit"; mkdir -p "$cache"; exec 9>"$cache/lock"; flock 9
        SHARPBIT_IMAGE="$PWD/image.bin" "$SHARPBIT" cargo build --release --locked --manifest-path "$ROOT/firmware-example/Cargo.toml" \
            --target thumbv7em-none-eabihf --features stm32f405 --target-dir "$cache/target"
        cp "$cache/target/thumbv7em-none-eabihf/release/stm32f405" ."#,
    );
    let board =
        Terminal::to(EmulatedBoard::start_file(Board::Stm32f405, &desk.path("stm32f405")).unwrap());
    let line = format!("{SCENES} --categories 1 --port {}", board.port);
    assert_eq!(desk.json(&format!("audit digits.sbit {line}"))["mismatches"], 0);

    let mut other = digits().clone();
    other.coding.decoder = Decoder::Table;
    desk.write("other.sbit", other.to_bytes());
    desk.refuses(&format!("audit other.sbit {line}"), &["another model"]);
}

#[test]
fn each_board_finds_the_first_layer_that_differs() {
    let layers = "network.layers = [{ kind = 'conv', channels = 7, kernel = 3 }, { kind = 'residual', channels = 7 }, { kind = 'depthwise', kernel = 3, stride = 2 }, { kind = 'max-pool' }, { kind = 'dense', units = 9 }, { kind = 'dense', units = 5 }]";
    let case = Case::of(layers, [9, 7, 3], Code::identity(2));
    for (board, node) in
        [(Board::Stm32f405, 0), (Board::Stm32f405, 3), (Board::Microbit, 0), (Board::Microbit, 7)]
    {
        let emulated = EmulatedBoard::start(
            board,
            image(&case.model, &with_bias(&case.model, node, 9000), board.core()).bytes(),
        )
        .unwrap();
        let mut device = Device::connect(Box::new(emulated), &case.model).unwrap();
        assert_eq!(device.hello().queue_bytes > 0, board == Board::Stm32f405);
        assert_eq!(
            device.first_difference(&case.model, &case.raw[..189]).unwrap(),
            (node > 0).then_some(node)
        );
    }
}

#[test]
fn a_board_says_why_it_cannot_run_its_image() {
    let desk = Desk::with_digits();
    let board = Terminal::to(
        EmulatedBoard::start(
            Board::Microbit,
            pack(digits(), Core::M4, Budget::default()).unwrap().bytes(),
        )
        .unwrap(),
    );
    desk.refuses(
        &format!("audit digits.sbit {SCENES} --port {}", board.port),
        &["needs kernel", "Pack the model for this board"],
    );
}

/// QEMU's clocks advance by a fixed time for each instruction, which checks the trace from outside.
#[test]
fn the_boards_clocks_agree_with_the_trace() {
    let desk = Desk::with_digits();
    // QEMU runs the STM32's timer at 1 GHz.
    for (board, ticks_per_nanosecond) in [(Board::Stm32f405, 1.0), (Board::Microbit, 0.016)] {
        let traced = desk.json(&format!("profile digits.sbit {SCENES} --count 2 --board {board}"));
        let emulated = Terminal::to(
            EmulatedBoard::start(
                board,
                pack(digits(), board.core(), board.budget()).unwrap().bytes(),
            )
            .unwrap(),
        );
        let timed =
            desk.json(&format!("profile digits.sbit {SCENES} --count 2 --port {}", emulated.port));
        let ratio = |ticks: f64, instructions: f64| {
            ticks / ticks_per_nanosecond / f64::from(EmulatedBoard::NANOSECONDS) / instructions
        };
        let whole = ratio(number(&timed, "ticks"), number(&traced, "instructions"));
        let layer = ratio(
            number(&timed["layers"][2]["ticks"], "mean"),
            number(&traced["layers"][2]["instructions"], "mean"),
        );
        // The board links every kernel, so the Rust around their loops is compiled a little differently.
        assert!(
            (whole - 1.0).abs() < 0.02 && (layer - 1.0).abs() < 0.02,
            "{board}: {whole}, {layer}"
        );
        assert_eq!((number(&traced, "mismatches"), number(&timed, "mismatches")), (0.0, 0.0));

        let planned = desk.json(&format!("inspect digits.sbit --board {board}"));
        assert!(
            ["ram_bytes", "flash_bytes"]
                .iter()
                .all(|key| number(&traced, key) <= number(&planned, key)),
            "{traced}\n{planned}"
        );
    }
}

#[test]
fn soft_decoding_of_ten_labels_keeps_to_its_instruction_budget() {
    let case = Case::of("network.layers = []", [1, 1, 40], Code::all_pairs(10));
    let image = pack(&case.model, Core::M4, Budget::default()).unwrap();
    let profile = profile::measure(&case.model, Core::M4, &image, &case.usual).unwrap();
    let decoder = profile.layers.last().unwrap().instructions;
    assert!(profile.mismatches == 0 && decoder.worst < 15_000, "{decoder:?}");
}
