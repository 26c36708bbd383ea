//! Running the command, and making files for it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use sharpbit_data::Dataset;
use sharpbit_data::read::{Options, read};
use sharpbit_model::Model;
use sharpbit_model::random::{Purpose, stream};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const SCENES: &str = "multi-digit:built-in";

/// A folder that commands run in.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the shared digits model as `digits.sbit`.
    pub fn with_digits() -> Self {
        let desk = Self::new();
        desk.write("digits.sbit", digits().to_bytes());
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Writes a line for each row below `header`. The random numbers are seeded by `name`.
    pub fn write_table(
        &self,
        name: &str,
        header: &str,
        row_count: usize,
        mut format_row: impl FnMut(usize, &mut ChaCha8Rng) -> String,
    ) {
        let rng = &mut stream(xxh3_64(name.as_bytes()), Purpose::Scene, 0);
        let rows = (0..row_count).map(|row| format_row(row, rng) + "\n");
        self.write(
            name,
            String::from_iter(
                (!header.is_empty()).then(|| format!("{header}\n")).into_iter().chain(rows),
            ),
        );
    }

    /// `check` must report these keys with these values.
    #[track_caller]
    pub fn assert_summary(&self, arguments: &str, expected: Value) {
        let summary = self.json(&format!("check {arguments}"));
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&summary[key], value, "{key} of {arguments}");
        }
    }

    /// Returns the share of `test` that a model trained with `arguments` gets right. The model is `m.sbit`.
    #[track_caller]
    pub fn train_and_score(&self, arguments: &str, test: &str) -> f64 {
        self.text(&format!("train {arguments} --max-macs 60000 -o m.sbit"));
        number(&self.json(&format!("eval m.sbit {test}")), "exact_match")
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sharpbit"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(status),
            "{line}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        output
    }

    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        String::from_utf8(self.exits(0, line).stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    /// Runs a line of the shell, which must succeed, and gives what it printed.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let output = self.try_shell(line);
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn try_shell(&self, line: &str) -> Output {
        Command::new("sh")
            .args(["-ec", line])
            .current_dir(self.0.path())
            .env("ROOT", ROOT)
            .env("SHARPBIT", env!("CARGO_BIN_EXE_sharpbit"))
            .env("SCRATCH", env!("CARGO_TARGET_TMPDIR"))
            .output()
            .unwrap()
    }

    /// The command must fail with a message that has all these parts.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let message = String::from_utf8(self.exits(2, line).stderr).unwrap();
        assert!(parts.iter().all(|part| message.contains(part)), "{line}\n{message}");
    }

    /// Reads a data file as `train` does with these `--labels`.
    pub fn data(&self, name: &str, labels: &str) -> Result<Dataset, String> {
        self.data_with(
            name,
            Options {
                labels: Some(labels.to_owned()).filter(|labels| !labels.is_empty()),
                ..Options::default()
            },
        )
    }

    pub fn data_with(&self, name: &str, options: Options) -> Result<Dataset, String> {
        read(&[self.path(name).display().to_string()], &options, None)
            .map_err(|error| error.to_string())
    }

    /// Writes an NPZ file by hand, from the format's description.
    pub fn npz(&self, name: &str, arrays: &[Array]) {
        let mut zip = ZipWriter::new(File::create(self.path(name)).unwrap());
        for array in arrays {
            zip.start_file(format!("{}.npy", array.name), SimpleFileOptions::default()).unwrap();
            zip.write_all(&array.npy()).unwrap();
        }
        zip.finish().unwrap();
    }
}

#[derive(Clone)]
pub struct Array {
    pub name: &'static str,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub fortran: bool,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn new(
        name: &'static str,
        dtype: &str,
        shape: &[usize],
        numbers: impl IntoIterator<Item = f64>,
    ) -> Self {
        let encode = |number: f64| {
            let mut bytes = match &dtype[1..] {
                "f4" => (number as f32).to_le_bytes().to_vec(),
                "f8" => number.to_le_bytes().to_vec(),
                _ => (number as i64).to_le_bytes()[..dtype[2..].parse().unwrap()].to_vec(),
            };
            if dtype.starts_with('>') {
                bytes.reverse();
            }
            bytes
        };
        Self {
            name,
            dtype: dtype.to_owned(),
            shape: shape.to_vec(),
            fortran: false,
            bytes: numbers.into_iter().flat_map(encode).collect(),
        }
    }

    pub fn npy(&self) -> Vec<u8> {
        let shape: String = self.shape.iter().map(|side| format!("{side},")).collect();
        let order = if self.fortran { "True" } else { "False" };
        let header = format!(
            "{{'descr': '{}', 'fortran_order': {order}, 'shape': ({shape})}}\n",
            self.dtype
        );
        [
            b"\x93NUMPY\x01\x00",
            &(header.len() as u16).to_le_bytes()[..],
            header.as_bytes(),
            &self.bytes,
        ]
        .concat()
    }

    pub fn labels(names: &[&str]) -> Self {
        let padded = |name: &&str| {
            name.chars()
                .chain(std::iter::repeat('\0'))
                .take(40)
                .flat_map(|c| u32::from(c).to_le_bytes())
                .collect::<Vec<_>>()
        };
        Self {
            name: "labels",
            dtype: "<U40".to_owned(),
            shape: vec![names.len()],
            fortran: false,
            bytes: names.iter().flat_map(padded).collect(),
        }
    }
}

/// A model of the built-in digits that is often right and often wrong, trained once for all tests.
pub fn digits() -> &'static Model {
    static MODEL: LazyLock<Model> = LazyLock::new(|| {
        let desk = Desk::new();
        desk.write("net.toml", "training.epochs = 2");
        desk.text(&format!("train {SCENES} --config net.toml -o digits.sbit"));
        Model::read(&desk.path("digits.sbit")).unwrap()
    });
    &MODEL
}

#[track_caller]
pub fn number(json: &Value, key: &str) -> f64 {
    json[key].as_f64().unwrap_or_else(|| panic!("no number {key} in {json}"))
}

/// Each input's readings, and its labels as bits. A missing reading is −999.
pub fn contents(set: &Dataset) -> Vec<(Vec<f64>, u32)> {
    let readings = |index| {
        set.layout
            .numbers(set.input(index))
            .map(|number| if number.is_nan() { -999.0 } else { number })
            .collect()
    };
    (0..set.len())
        .map(|index| (readings(index), set.true_labels(index).unwrap_or_default().words()[0]))
        .collect()
}
