//! No output replaces a user's file, and none leaves a temporary file.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::support::{Desk, SCENES, digits};

const USER_TEXT: &str = "day,flow\n1,2.5\n";

fn create_desk() -> Desk {
    let desk = Desk::with_digits();
    desk.write_table("a.csv", "x,class", 40, |row, _| {
        format!("{}.5,{}", row % 2 * 50 + row, ["run", "sit"][row % 2])
    });
    desk.write("results.csv", format!("true,pred\n{}", "a,a\nb,b\n".repeat(9)));
    desk.write("net.toml", "training.epochs = 1");
    desk
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let study =
        "study a.csv --test a.csv --config net.toml --seeds 1 --members 2 --parts ablation -o out";
    for (line, outputs) in [
        (
            "train a.csv --epochs 1 -o day1.csv",
            &["day1.csv", "day1.csv.safetensors", "day1.csv.resume"][..],
        ),
        ("pack digits.sbit -o out.bin", &["out.bin"]),
        (&format!("generate {SCENES} --split test --count 3 -o out.npz"), &["out.npz"]),
        ("audit --predictions results.csv --report out.html", &["out.html", "out.json"]),
        (
            &format!("audit digits.sbit {SCENES} --host --budget 200 --log out.jsonl"),
            &["out.jsonl"],
        ),
        ("export digits.sbit --lang rust -o out", &["out/sharpbit-export.json", "out/Cargo.toml"]),
        (study, &["out/study.md", "out/study.json", "out/successive-addition.svg"]),
    ] {
        let desk = create_desk();
        for output in outputs {
            desk.write(output, USER_TEXT);
            desk.refuses(line, &[output]);
            assert_eq!(desk.read(output), USER_TEXT.as_bytes());
            fs::remove_file(desk.path(output)).unwrap();
        }
        (0..2).for_each(|_| drop(desk.text(line)));
    }
}

#[test]
fn implied_outputs_are_checked_before_any_work() {
    let desk = create_desk();
    desk.write("net.tflite", "");
    for (line, output) in [
        ("import net.tflite", "net.sbit"),
        ("demo", "sharpbit-demo/report.json"),
        ("demo --out other", "other/model.sbit"),
        ("flash digits.sbit --board microbit -o notes.hex", "notes.hex"),
    ] {
        desk.write(output, USER_TEXT);
        desk.refuses(line, &[output, "not replaced"]);
    }
}

#[test]
fn generated_scenes_do_not_replace_an_archive_of_other_data() {
    let desk = Desk::new();
    desk.npz("rows.npz", &[crate::support::Array::new("x", "|u1", &[1], [1.0])]);
    desk.refuses(
        &format!("generate {SCENES} --split test --count 3 -o rows.npz"),
        &["not replaced"],
    );
}

#[test]
fn a_model_that_the_configuration_names_is_an_input() {
    let desk = Desk::with_digits();
    symlink("digits.sbit", desk.path("link.sbit")).unwrap();
    for pretrained in ["digits.sbit", "link.sbit", "digits.sbit.safetensors"] {
        desk.write("net.toml", format!("transfer = '{pretrained}'"));
        desk.refuses(
            &format!("train {SCENES} --config net.toml -o ./digits.sbit"),
            &["also an input"],
        );
    }
    assert!(desk.read("digits.sbit") == digits().to_bytes());
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_its_symlink() {
    let desk = Desk::with_digits();
    desk.write("store/image.bin", "");
    fs::set_permissions(desk.path("store/image.bin"), fs::Permissions::from_mode(0o640)).unwrap();
    for (link, target) in [("link.bin", "store/image.bin"), ("dangling.bin", "store/new.bin")] {
        symlink(target, desk.path(link)).unwrap();
        desk.text(&format!("pack digits.sbit -o {link}"));
        assert!(desk.path(link).is_symlink() && desk.read(target).starts_with(b"SBIM"));
    }
    assert_eq!(fs::metadata(desk.path("link.bin")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_leaves_no_temporary_file() {
    let desk = Desk::new();
    let count_files = || fs::read_dir(desk.path("")).unwrap().count();
    // A shell starts a background job with SIGINT ignored, and the tests may be one.
    let mut command = std::process::Command::new("env");
    command
        .args(["--default-signal", env!("CARGO_BIN_EXE_sharpbit"), "generate", SCENES])
        .args("--split test --count 3000000 -o scenes.npz".split(' '));
    let mut child = command.current_dir(desk.path("")).stdout(Stdio::null()).spawn().unwrap();
    while count_files() == 0 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    desk.shell(&format!("kill -INT {}", child.id()));
    assert_eq!((child.wait().unwrap().code(), count_files()), (Some(130), 0));
}
