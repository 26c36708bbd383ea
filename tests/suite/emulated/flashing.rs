//! `flash`: its files, the probe, and uploads to emulated boards.

use std::collections::BTreeMap;

use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;
use sharpbit::link::Device;
use sharpbit::link::upload::{UploadError, Uploader};
use sharpbit_compiler::pack::{pack, pack_into};
use sharpbit_model::Model;
use sharpbit_model::code::Code;
use sharpbit_model::integer::evaluate::Evaluator;
use sharpbit_model::target::{Budget, Core};

use super::terminal::Terminal;
use crate::audits::generators::with_bias;
use crate::random::Case;
use crate::support::{Desk, SCENES, digits};
use crate::uploads::{Cut, generations};

fn start(desk: &Desk, board: Board, file: &str) -> EmulatedBoard {
    EmulatedBoard::start_file(board, &desk.path(file)).unwrap()
}

#[track_caller]
fn assert_runs(board: &mut EmulatedBoard, model: &Model, raw: &[u8]) {
    let answer = Device::connect(Box::new(Cut::never(board)), model).unwrap().infer(raw).unwrap();
    assert!(answer.agrees_with(&Evaluator::new(model), raw));
}

/// QEMU has the micro:bit's flash controller.
#[test]
fn an_upload_that_is_cut_at_any_frame_leaves_a_working_microbit() {
    let (desk, (models, raw)) = (Desk::new(), generations());
    desk.write("first.sbit", models[0].to_bytes());
    desk.text("flash first.sbit --board microbit --allow-upload -o first.hex");
    let mut board = start(&desk, Board::Microbit, "first.hex");
    for [old, new] in models.array_windows() {
        let image = pack(new, Core::M0, Budget::default()).unwrap();
        for frames in 0.. {
            assert_runs(&mut board, old, &raw);
            let mut uploader = Uploader::connect(Box::new(Cut::after(frames, &mut board))).unwrap();
            match uploader.send(&image, new.interface(), |_| ()) {
                Err(UploadError::Cut | UploadError::Unconfirmed) => {}
                outcome => {
                    assert!(outcome.is_ok() && frames >= 2 + image.bytes().len().div_ceil(256));
                    break;
                }
            }
        }
        assert_runs(&mut board, new, &raw);
    }
}

#[test]
fn the_command_uploads_only_where_the_firmware_allows_it() {
    let desk = Desk::with_digits();
    desk.write("old.sbit", generations().0[0].to_bytes());
    for board in [Board::Mps3An547, Board::Riscv32Virt, Board::Microbit] {
        desk.text(&format!("flash old.sbit --board {board} --allow-upload -o firmware.hex"));
        let Terminal { ref port, .. } = Terminal::to(start(&desk, board, "firmware.hex"));
        let (sent, packed) = (
            desk.json(&format!("flash digits.sbit --port {port}")),
            pack_into(digits(), board.core(), board.upload_bytes(), board.spec().buffer_bytes)
                .unwrap(),
        );
        assert!(sent["running"] == true && sent["image_bytes"] == packed.bytes().len(), "{sent}");
        assert_eq!(
            desk.json(&format!("audit digits.sbit {SCENES} --budget 20 --port {port}"))["mismatches"],
            0
        );
    }
    desk.text("flash digits.sbit --board stm32f405 -o firmware.hex");
    let Terminal { ref port, .. } = Terminal::to(start(&desk, Board::Stm32f405, "firmware.hex"));
    desk.refuses(&format!("flash old.sbit --port {port}"), &["takes no uploads", "--allow-upload"]);

    // QEMU has no flash controller for this one, so it is a board whose flash has failed.
    desk.text("flash digits.sbit --board stm32f405 --allow-upload -o firmware.hex");
    let Terminal { ref port, .. } = Terminal::to(start(&desk, Board::Stm32f405, "firmware.hex"));
    desk.refuses(&format!("flash old.sbit --port {port}"), &["did not keep", "keeps the one"]);
    assert_eq!(
        desk.json(&format!("audit digits.sbit {SCENES} --budget 20 --port {port}"))["mismatches"],
        0
    );
}

#[test]
fn c_firmware_takes_models_with_its_own_labels_and_shares_its_arena() {
    // Its scores take two replies, and the firmware uses the arena in between.
    let (desk, case) =
        (Desk::new(), Case::of("network.layers = []", [1, 1, 8], Code::identity(70)));
    let (raw, new) = (&case.raw[..8], with_bias(&case.model, 1, 9000));
    desk.write("model.sbit", case.model.to_bytes());
    desk.text("export model.sbit --board stm32f405 -o bundle");
    desk.shell(
        r#"cp "$ROOT/tests/firmware/uploads.c" bundle/example/main.c; make -C bundle/example"#,
    );
    let mut board = start(&desk, Board::Stm32f405, "bundle/example/firmware.elf");
    assert_runs(&mut board, &case.model, raw);

    let mut renamed = new.clone();
    renamed.label_names.swap(0, 1);
    let mut upload = |model: &Model| {
        let mut uploader = Uploader::connect(Box::new(Cut::never(&mut board))).unwrap();
        uploader.send(
            &pack(model, uploader.core(), Budget::default()).unwrap(),
            model.interface(),
            |_| (),
        )
    };
    assert!(matches!(upload(&renamed), Err(UploadError::OtherInterface)));
    assert!(upload(&new).unwrap());
    assert_runs(&mut board, &new, raw);
}

/// Checked against the UF2 specification and the RP2040's data sheet, since no emulator here runs it.
#[test]
fn the_picos_file_is_what_its_boot_rom_takes() {
    let desk = Desk::with_digits();
    desk.text("flash digits.sbit --board pico -o digits.UF2");
    let (file, mut flash) = (desk.read("digits.UF2"), BTreeMap::new());
    for (index, block) in file.chunks(512).enumerate() {
        let word = |at: usize| u32::from_le_bytes(block.as_chunks().0[at]) as usize;
        assert_eq!(
            [0, 1, 2, 4, 5, 6, 7, 127].map(word),
            [
                0x0a32_4655,
                0x9e5d_5157,
                0x2000,
                256,
                index,
                file.len() / 512,
                0xe48b_ff56,
                0x0ab1_6f30
            ]
        );
        assert_eq!(word(3) % 4096, index % 16 * 256, "sectors are whole");
        flash.extend((word(3)..).zip(block[32..288].iter().copied()));
    }
    let bytes =
        |start: usize, len: usize| Vec::from_iter((start..start + len).map(|at| flash[&at]));
    let word = |at| u32::from_le_bytes(bytes(at, 4).try_into().unwrap());
    let shift = |crc: u32, _| crc << 1 ^ (0x04c1_1db7 * (crc >> 31));
    let crc = bytes(0x1000_0000, 252)
        .into_iter()
        .fold(u32::MAX, |crc, byte| (0..8).fold(crc ^ u32::from(byte) << 24, shift));
    assert_eq!(
        (word(0x1000_00fc), word(0x1000_0100), word(0x1000_0104) & !0xfffe),
        (crc, 0x2004_0000, 0x1000_0001)
    );
    let image = pack(digits(), Core::M0, Board::Pico.budget()).unwrap();
    assert_eq!(bytes(Board::Pico.spec().slot, image.bytes().len()), image.bytes());
    desk.refuses("flash digits.sbit --board microbit -o digits.uf2", &[".hex"]);
}

/// A mock stands in for probe-rs.
#[test]
fn the_probe_is_given_firmware_that_runs_and_its_absence_has_a_remedy() {
    let desk = Desk::with_digits();
    let flash = |mock: &str| {
        desk.write("probe-rs", format!("#!/bin/sh\n[ $1 = --version ] && exit\n{mock}"));
        let program = env!("CARGO_BIN_EXE_sharpbit");
        desk.try_shell(&format!(r#"chmod +x probe-rs; PATH="$PWD:$PATH" '{program}' flash digits.sbit --board stm32f405"#))
    };
    let flashed = flash(
        r#"echo "$*" >> calls; for last; do :; done; [ $1 = reset ] || cp "$last" given.hex"#,
    );
    assert!(flashed.status.success(), "{flashed:?}");
    let calls = String::from_utf8(desk.read("calls")).unwrap();
    assert!(
        calls.starts_with("download")
            && calls.contains("--verify")
            && calls.ends_with("reset --non-interactive --chip STM32F405RG\n"),
        "{calls}"
    );
    let audit =
        format!("audit digits.sbit {SCENES} --budget 20 --emulate stm32f405 --firmware given.hex");
    assert_eq!(desk.json(&audit)["mismatches"], 0);

    let unplugged = flash("echo 'Error: No connected probes were found.' >&2; exit 1");
    assert!(String::from_utf8_lossy(&unplugged.stderr).contains("`probe-rs list`"));
    desk.write("bad.hex", ":not hex");
    desk.refuses(&audit.replace("given", "bad"), &["QEMU"]);
}

#[test]
fn whatever_is_missing_is_named_with_the_command_that_installs_it() {
    let desk = Desk::with_digits();
    let refusal = |line: &str, path: std::ffi::OsString| {
        let output = desk
            .command(line)
            .env("PATH", path)
            .env("RUSTUP_HOME", desk.path("rustup"))
            .env("SHARPBIT_CACHE", desk.path("cache"))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        String::from_utf8(output.stderr).unwrap()
    };
    for (line, remedy) in [
        ("flash digits.sbit --board pico", "`cargo install probe-rs-tools --locked`"),
        ("demo --emulate riscv32-virt", "install qemu"),
        ("export digits.sbit -o bundle", "rustup.rs"),
    ] {
        let said = refusal(line, desk.path("").into());
        assert!(said.contains(remedy), "{said}");
    }
}

#[test]
fn with_its_prebuilt_folder_the_program_needs_no_rust() {
    let desk = Desk::with_digits();
    std::fs::copy(env!("CARGO_BIN_EXE_sharpbit"), desk.path("sharpbit")).unwrap();
    desk.text("prebuild . --board microbit");
    let audit = desk.shell(&format!(
        r#"mkdir bin; ln -s "$(command -v sh)" "$(command -v qemu-system-arm)" "$PWD/sharpbit" bin; PATH="$PWD/bin"
        sharpbit export digits.sbit --core m0 -o bundle >&2
        sharpbit flash digits.sbit --board microbit --allow-upload -o digits.hex >&2
        sharpbit audit digits.sbit {SCENES} --budget 20 --emulate microbit --json"#
    ));
    assert!(audit.contains(r#""mismatches":0"#), "{audit}");
}
