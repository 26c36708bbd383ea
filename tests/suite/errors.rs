//! The library's errors are typed, and only the command names flags.

use std::fs;

use heck::ToKebabCase;
use sharpbit::{ErrorKind, Location, OptionName};
use sharpbit_data::read::{Options, read};

use crate::support::{Desk, ROOT};

#[test]
fn an_error_has_its_file_location_and_hints_as_values() {
    let desk = Desk::new();
    desk.write_table("a.csv", "flow,leak", 50, |row, _| match row {
        7 => "1.5 bar,0".to_owned(),
        _ => format!("{},{}", (row as f64).sin(), row % 2),
    });
    let options = Options { labels: Some("leak".to_owned()), ..Options::default() };
    let error = read(&[desk.path("a.csv").display().to_string()], &options, None).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Data(_)));
    assert_eq!(error.path, Some(desk.path("a.csv")));
    let expected = Location { line: 9, column: Some(1), column_name: Some("flow".to_owned()) };
    assert_eq!(error.location.as_deref(), Some(&expected));
    assert_eq!(Vec::from_iter(error.hints.iter().map(|hint| hint.option)), [OptionName::Ignore]);
    assert!(!error.to_string().contains("--"));
    desk.refuses("check a.csv --labels leak", &["line 9, column 1", "\nhint: --ignore: Columns"]);
}

#[test]
fn a_column_name_in_a_hint_stays_text_in_a_shell() {
    let desk = Desk::new();
    desk.write_table("a.csv", "flow,$(date) x,leak", 200, |row, _| {
        format!("{},{},{}", (row as f64).sin(), row % 2, row % 2)
    });
    desk.refuses("check a.csv --labels leak", &["hint: --ignore '$(date) x'"]);
}

#[test]
fn every_option_that_a_hint_can_name_is_a_flag() {
    let source = fs::read_to_string(format!("{ROOT}/model/src/error/hint.rs")).unwrap();
    let variants = source.split("enum OptionName").nth(1).unwrap().split('}').next().unwrap();
    let names = Vec::from_iter(variants.lines().filter_map(|line| line.trim().strip_suffix(',')));
    let script = Desk::new().text("completions bash");
    assert!(names.len() > 30);
    for name in names.into_iter().filter(|&name| name != "OutputLabels") {
        assert!(script.contains(&format!(" --{} ", name.to_kebab_case())), "{name}");
    }
}

#[test]
fn the_library_names_no_flag() {
    // These also run other programs, and name their flags.
    let exempt = ["tools/src/cmd", "main.rs", "cross", "emulator", "probe.rs", "cuda.rs"];
    for package in ["model", "data", "compiler", "trainer", "tools"] {
        let entries = walkdir::WalkDir::new(format!("{ROOT}/{package}/src")).into_iter();
        for path in entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
            let source = fs::read_to_string(&path).unwrap();
            let mut code = source.lines().filter(|line| !line.trim().starts_with("//"));
            let flag = code.find(|line| {
                line.split("--").skip(1).any(|rest| rest.starts_with(char::is_lowercase))
            });
            let name = path.strip_prefix(ROOT).unwrap().to_str().unwrap();
            assert!(
                flag.is_none() || exempt.iter().any(|part| name.contains(part)),
                "{name}: {flag:?}"
            );
        }
    }
}
