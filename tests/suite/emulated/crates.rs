//! What `export` writes for Rust.

use sharpbit_model::integer::evaluate::Evaluator;

use super::bundles::{awkward, write_unlabelled};
use crate::support::Desk;

pub const CARGO: &str = r#"CARGO_TARGET_DIR="$SCRATCH/crates" cargo"#;
const DEVICE_CARGO: &str = r#"CARGO_TARGET_DIR="$SCRATCH/crates" "$SHARPBIT" cargo"#;

#[test]
fn a_few_lines_run_a_model_and_too_small_an_arena_fails_the_build() {
    let (desk, case) = (Desk::new(), awkward());
    let input = &case.raw[..case.model.input.layout.bytes()];
    desk.write("type.sbit", case.model.to_bytes());
    write_unlabelled(&desk);
    desk.shell("cargo init --name firmware --vcs none");
    // Any processor runs this core's images.
    desk.text("export type.sbit outputs.sbit --lang rust --core rv32 -o models");
    desk.shell("cargo add --path models");
    let program = |words: &str| {
        format!(
        "use models::model_type::{{self as model, Label}};
        use models::runtime::typed::Label as _;

        fn main() {{
            let mut arena = [0; {words}];
            let answer = model::load().unwrap().run(&{input:?}, &mut arena).unwrap();
            let names = Vec::from_iter(answer.iter().map(Label::name));
            let best = answer.best::<1>().map(usize::from).next();
            print!(\"{{:?}}\", (names, answer.has(Label::Uberhitzt), answer.scores, best, model::feature::UBERHITZT));
        }}"
    )
    };
    desk.write("src/main.rs", program("model::ARENA_WORDS"));
    let host = Evaluator::new(&case.model);
    let scores = host.scores(input);
    let (labels, best) =
        (host.answer(&scores).0, (0..scores.len()).rev().max_by_key(|&at| scores[at]));
    assert!(labels.iter().count() > 3);
    assert_eq!(
        desk.shell(&format!("{CARGO} run --quiet")),
        format!("{:?}", (case.model.names(labels), labels.contains(21), &scores, best, 21))
    );
    desk.shell(&format!("{CARGO} clippy --package models -- -D warnings"));

    let fails = |line: &str, message: &str| {
        let built = desk.try_shell(line);
        let said = String::from_utf8_lossy(&built.stderr);
        assert!(!built.status.success() && said.contains(message), "{said}");
    };
    desk.write("src/main.rs", program("model::ARENA_WORDS - 1"));
    fails(&format!("{CARGO} build"), "the arena is too small");
    let responder = |less: usize| {
        format!(
            "use models::model_type::*; fn main() {{ assert_eq!(load().unwrap().responder(&mut [0; RESPONDER_WORDS - {less}], ()).error(), None) }}"
        )
    };
    desk.write("src/main.rs", responder(0));
    desk.shell(&format!("{CARGO} run"));
    desk.write("src/main.rs", responder(1));
    fails(&format!("{CARGO} build"), "the memory is too small");

    let check = &format!("{DEVICE_CARGO} check --package models --target thumbv6m-none-eabi");
    desk.write("type.sbit", crate::support::digits().to_bytes());
    desk.text("export type.sbit --lang rust --core m0 -o models");
    desk.shell(check);
    desk.text("export type.sbit --lang rust --core m4 -o models");
    fails(check, "exported for m4");
}
