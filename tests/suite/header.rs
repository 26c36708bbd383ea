//! `sharpbit.h` is what cbindgen makes of the C interface's source.

use std::fs;

use crate::support::ROOT;

fn generate_header() -> String {
    let config = cbindgen::Config::from_file(format!("{ROOT}/c/cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut header = Vec::new();
    builder.with_src(format!("{ROOT}/c/src/lib.rs")).generate().unwrap().write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn the_header_matches_the_source() {
    let header = fs::read_to_string(format!("{ROOT}/c/include/sharpbit.h")).unwrap();
    assert!(header == generate_header(), "run `cargo test --test suite write_header -- --ignored`");
}

#[test]
#[ignore = "it writes to the source tree"]
fn write_header() {
    fs::write(format!("{ROOT}/c/include/sharpbit.h"), generate_header()).unwrap();
}
