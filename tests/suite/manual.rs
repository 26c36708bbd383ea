//! The manual's commands and code, and the examples in `--help`, on small made-up data.

use std::fs;

use rand::RngExt;
use sharpbit::board::Board;
use sharpbit::emulator::EmulatedBoard;
use sharpbit_model::random::{Purpose, stream};

use crate::emulated::callback::readings;
use crate::emulated::terminal::Terminal;
use crate::recordings::beeps;
use crate::support::{Array, Desk, ROOT};

/// Other tests run the first five. The rest need a GPU, or data that is not ours.
const NOT_RUN: [&str; 8] = [
    "tests/run.sh",
    "tests/quick.sh",
    "scripts/targets.sh",
    "cargo install",
    "SHARPBIT_IMAGE=",
    "--device cuda",
    "check-gpu.sh",
    "cargo bench",
];
const PORT: &str = "/dev/ttyACM0";

/// The command with less training, a probe that takes anything, and a cluster that runs its jobs in turn.
const STAND_INS: &str = r#"
sharpbit() {
    case "$*" in
        study*) "$SHARPBIT" "$@" --epochs 1 --seeds 2 --members 3 ;;
        train*--config*) "$SHARPBIT" "$@" --epochs 1 ;;
        train*-digit:*|train*mix:*) "$SHARPBIT" "$@" --epochs 1 --config configs/study-digits.toml ;;
        train*|demo*) "$SHARPBIT" "$@" --epochs 1 ;;
        plan*digits*) "$SHARPBIT" "$@" --accuracy 0.9 ;;
        *) "$SHARPBIT" "$@" ;;
    esac
}
sbatch() {
    for job; do :; done
    case "$*" in
        *--array=1-5*) for SLURM_ARRAY_TASK_ID in 1 2 3 4 5; do eval "$job" >&2; done ;;
        *) eval "$job" ;;
    esac
}
mkdir -p bin configs; ln -sf /bin/true bin/probe-rs; PATH="$PWD/bin:$PATH"
echo 'network.layers = []' > configs/study-digits.toml
printf 'network.layers = []\nensemble.members = 5' > configs/paper-digits.toml
"#;

fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(format!("{ROOT}/docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let names = docs.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]);
    names
        .map(|name| (fs::read_to_string(format!("{ROOT}/{name}")).unwrap(), name))
        .map(|(text, name)| (name, text))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn table(seed: u64, rows: usize) -> String {
    let rng = &mut stream(seed, Purpose::Scene, 0);
    let row = |row: usize| {
        let labels = [0, 1, 2, 3].map(|label| row >> label & 1);
        let [a, b, c, d] = labels.map(|label| 4.0 * label as f32 + rng.random::<f32>());
        format!(
            "{seed}-{row},{a},{b},{c},{d},{}\n",
            labels.map(|label| label.to_string()).join(",")
        )
    };
    format!(
        "run,flow,heat,pressure,noise,cooler,valve,pump,accumulator\n{}",
        String::from_iter((0..rows).map(row))
    )
}

/// Every file that a page takes its reader to have.
fn readers_files() -> Desk {
    let (desk, rng) = (Desk::new(), &mut stream(0, Purpose::Scene, 1));
    desk.shell("mkdir mnist faces; cargo init --lib --name firmware --vcs none");
    desk.write("src/lib.rs", "#![no_std]");
    for (name, text) in [
        ("faults.csv", table(1, 96)),
        ("train.csv", table(2, 96)),
        ("test.csv", table(3, 48)),
        ("new.csv", table(4, 3)),
        ("readings.csv", readings()),
    ] {
        desk.write(name, text);
    }
    desk.write(
        "results.csv",
        "true,predicted\n".to_owned() + &"cat,cat\ndog,dog\ndog,cat\n".repeat(9),
    );
    let log = (0..4000)
        .map(|row| format!("{},{},{}\n", rng.random::<f32>(), row / 250 % 2, row / 500 % 2));
    let log = String::from_iter(log);
    desk.write("log.csv", format!("shake,loose,worn\n{log}"));
    for part in 1..=5 {
        let line = |row: u32| {
            format!("{} qid:{part}{} 1:{} 2:{}\n", row % 3, row / 6, row % 3, rng.random::<f32>())
        };
        desk.write(&format!("S{part}.txt"), String::from_iter((0..60).map(line)));
    }
    for (name, width, classes) in [("shapes.npz", 6, 5), ("inputs.npz", 3, 3), ("test.npz", 3, 3)] {
        let x = Array::new(
            "x",
            "|i1",
            &[40, width],
            (0..40 * width).map(|_| rng.random_range(-99..99).into()),
        );
        desk.npz(
            name,
            &[x, Array::new("y", "<i4", &[40], (0..40).map(|row| (row % classes).into()))],
        );
    }
    let attributes = "@relation scene\n@attribute shake numeric\n@attribute loose {0,1}\n@attribute worn {0,1}\n";
    desk.write("scene-train.arff", format!("{attributes}@data\n{log}"));
    desk.write("scene.xml", r#"<labels><label name="loose"/><label name="worn"/></labels>"#);
    desk.write("keywords.tflite", crate::imports::file("softmax", "tflite"));
    desk.write("labels.txt", "0\n1\n2\n");
    for prefix in ["train", "t10k"] {
        let pixels = Vec::from_iter(
            (0..200 * 64)
                .map(|at| if at % 64 == at / 64 % 10 { 255 } else { rng.random_range(0..9) }),
        );
        desk.write(
            &format!("mnist/{prefix}-images-idx3-ubyte"),
            [&[0, 0, 8, 3, 0, 0, 0, 200, 0, 0, 0, 8, 0, 0, 0, 8], &pixels[..]].concat(),
        );
        desk.write(
            &format!("mnist/{prefix}-labels-idx1-ubyte"),
            Vec::from_iter(
                [0, 0, 8, 1, 0, 0, 0, 200].into_iter().chain((0..200).map(|at| at % 10)),
            ),
        );
    }
    let face = |at: u8| {
        image::GrayImage::from_fn(8, 8, |_, _| [rng.random()].into())
            .save(desk.path(&format!("faces/{at}.png")))
            .unwrap();
        format!("{at}.png,{},{}\n", at % 2, at / 2 % 2)
    };
    desk.write(
        "faces/labels.csv",
        format!("file,Male,Eyeglasses\n{}", String::from_iter((0..24).map(face))),
    );
    run(
        &desk,
        "gzip -k train.csv test.csv
        sharpbit train faults.csv --labels cooler,valve,pump --ignore run,accumulator -o faults.sbit
        sharpbit train multi-digit:mnist -o digits.sbit",
    );
    desk
}

#[track_caller]
fn run(desk: &Desk, lines: &str) {
    let lines = lines
        .replace("cargo run --release --", "sharpbit")
        .replace("--budget 200 ", "--budget 10 ");
    let done = desk.try_shell(&format!("{STAND_INS}\n{lines}"));
    assert!(done.status.success(), "{lines}\n{}", String::from_utf8_lossy(&done.stderr));
}

/// A line that names a port gets an emulated board on it, which holds what the line is about.
fn follow(desk: &Desk, block: &str) {
    let lines = block.lines().map(|line| line.split(" # ").next().unwrap());
    let lines =
        Vec::from_iter(lines.filter(|line| !NOT_RUN.iter().any(|words| line.contains(words))));
    for lines in lines.chunk_by(|a, b| !a.contains(PORT) && !b.contains(PORT)) {
        let lines = lines.join("\n").replace("pump.elf", "own/example/firmware.elf");
        if !lines.contains(".sbit") && (lines.contains(PORT) || lines.contains("own/")) {
            run(desk, "sharpbit export --board stm32f405 -o own; make -C own/example");
        }
        let board = lines.contains(PORT).then(|| {
            match lines.split(' ').find(|word| word.ends_with(".sbit")) {
                Some(model) => {
                    desk.text(&format!(
                        "flash {model} --board microbit --allow-upload -o held.hex"
                    ));
                    EmulatedBoard::start_file(Board::Microbit, &desk.path("held.hex"))
                }
                None => EmulatedBoard::start_file(
                    Board::Stm32f405,
                    &desk.path("own/example/firmware.elf"),
                ),
            }
        });
        let terminal = board.map(|board| Terminal::to(board.unwrap()));
        run(desk, &lines.replace(PORT, terminal.as_ref().map_or("", |terminal| &terminal.port)));
    }
}

fn copy(of: &Desk) -> Desk {
    let desk = Desk::new();
    desk.shell(&format!("cp -R '{}/.' .", of.path("").display()));
    desk
}

#[test]
fn every_command_runs() {
    let (files, mut count) = (readers_files(), 0);
    for (name, page) in pages() {
        let desk = if name.ends_with("recordings.md") { beeps() } else { copy(&files) };
        desk.shell("[ ! -d clips ] || cp clips/low0.wav new.wav");
        for block in blocks(&page, "sh") {
            follow(&desk, block);
            count += 1;
        }
    }
    assert!(count > 30, "{count}");

    let help = files.text("--help");
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .filter_map(|line| line.split_whitespace().next());
    for command in commands.take_while(|command| *command != "help") {
        let help = files.text(&format!("{command} --help"));
        let (_, examples) = help.split_once("Examples:\n").unwrap();
        assert!(examples.lines().all(|line| line.starts_with(&format!("  sharpbit {command}"))));
        follow(&copy(&files), examples);
    }
}

#[test]
fn every_piece_of_c_and_rust_builds() {
    let desk = Desk::new();
    desk.write("faults.csv", table(1, 96));
    run(&desk, "sharpbit train faults.csv --labels cooler,valve,pump --ignore run -o faults.sbit
        sharpbit export faults.sbit --core m0 -o bundle
        cargo init --lib --name firmware --vcs none; sharpbit pack faults.sbit --core m0 -o src/faults.bin
        sharpbit export faults.sbit --core m0 --lang rust -o models
        cargo add --path models; cargo add --path models/sharpbit-runtime");
    let (pages, mut library) =
        (pages(), "#![no_std]\nconst _: usize = models::faults::feature::FLOW;\n".to_owned());
    let all = |language| pages.iter().flat_map(move |page| blocks(&page.1, language)).enumerate();
    for (index, code) in all("rust") {
        library += &format!("pub mod piece{index} {{\n{code}}}\n");
    }
    desk.write("src/lib.rs", library);
    desk.shell(r#"CARGO_TARGET_DIR="$SCRATCH/crates" "$SHARPBIT" cargo clippy --target thumbv6m-none-eabi -- -D warnings"#);
    for (index, code) in all("c") {
        desk.write(&format!("piece{index}.c"), code);
    }
    desk.shell(
        "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Wall -Wextra -Werror -I bundle -c piece*.c",
    );
    assert!(all("rust").count() > 4 && all("c").count() > 2);
}

#[test]
fn every_link_leads_somewhere() {
    for (name, page) in pages() {
        let here = std::path::Path::new(ROOT).join(&name);
        for link in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { here.clone() } else { here.with_file_name(file) };
            let is_heading = |line: &str| {
                let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && words.replace(|c: char| !c.is_alphanumeric() && c != '-', "") == anchor
            };
            assert!(
                target.exists()
                    && (anchor.is_empty()
                        || fs::read_to_string(&target).unwrap().lines().any(is_heading)),
                "{name}: {link}"
            );
        }
    }
}
