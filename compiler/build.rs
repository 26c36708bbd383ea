//! Generates the readers of the TFLite schema.

use std::path::PathBuf;
use std::{env, fs};

const SCHEMA_PATH: &str = "schemas/tflite.fbs";

fn main() {
    println!("cargo::rerun-if-changed={SCHEMA_PATH}");
    let declarations = planus_translation::translate_files(&[SCHEMA_PATH]).expect("a valid schema");
    let code = planus_codegen::generate_rust(&declarations, false).expect("a supported schema");
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(output_directory.join("tflite.rs"), code).expect("a writable directory");
}
