//! The direction of imports between the host's packages, and between the top-level modules of each.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::ROOT;

/// Each may depend only on those before it.
const PACKAGES: [&str; 5] = ["model", "data", "compiler", "trainer", "tools"];

type Imports = BTreeMap<String, BTreeSet<String>>;

/// Returns the first name of each path that follows `prefix` in `source`, as in `crate::{a::B, c}`.
fn list_path_starts(source: &str, prefix: &str) -> Vec<String> {
    let get_name = |text: &str| {
        String::from_iter(text.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_'))
    };
    let mut names = Vec::new();
    for (offset, _) in source.match_indices(prefix) {
        let rest = &source[offset + prefix.len()..];
        names.push(get_name(rest));
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(get_name(&rest[index + 1..])),
                _ => {}
            }
        }
    }
    names
}

/// Returns the modules that each module in `directory` names. A name that `root_source` re-exports counts for its module.
fn read_imports(directory: &Path, root_source: &str) -> Imports {
    let mut owners = BTreeMap::new();
    for line in root_source.split(';').filter_map(|item| item.trim().strip_prefix("pub use ")) {
        let module = line.split("::").next().unwrap();
        let names = list_path_starts(line, &format!("{module}::"));
        owners.extend(names.into_iter().map(|name| (name, module.to_owned())));
    }
    let mut imports = Imports::new();
    for entry in walkdir::WalkDir::new(directory).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(directory).unwrap();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let module = Path::new(path.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        let source = fs::read_to_string(entry.path()).unwrap();
        let code =
            Vec::from_iter(source.lines().filter(|line| !line.trim().starts_with("//"))).join("\n");
        let depth = entry.depth() - usize::from(path.ends_with("mod.rs"));
        let names = ["crate::".to_owned(), format!(" {}", "super::".repeat(depth))]
            .into_iter()
            .flat_map(|prefix| list_path_starts(&code, &prefix));
        let modules = names.map(|name| owners.get(&name).cloned().unwrap_or(name));
        imports.entry(module.to_owned()).or_default().extend(modules.filter(|name| name != module));
    }
    imports
}

/// Returns the modules that are in a cycle, or between two.
fn find_cyclic_modules(mut imports: Imports) -> Vec<String> {
    while let Some(module) = imports.keys().find(|module| {
        imports[*module].iter().all(|other| !imports.contains_key(other))
            || imports.values().all(|names| !names.contains(*module))
    }) {
        imports.remove(&module.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn no_module_imports_one_that_imports_it() {
    let cycles = PACKAGES.map(|package| {
        let directory = Path::new(ROOT).join(package).join("src");
        let root_source = fs::read_to_string(directory.join("lib.rs")).unwrap();
        find_cyclic_modules(read_imports(&directory, &root_source))
    });
    assert!(cycles.iter().all(Vec::is_empty), "{cycles:?}");
}

#[test]
fn a_cycle_through_a_reexport_and_a_parent_path_is_found() {
    let directory = crate::support::Desk::new();
    directory.write("a.rs", "use crate::{c::{X, d}, Thing};");
    directory.write("b/inner.rs", "use super::super::a::Y;");
    directory.write("c.rs", "// crate::a\n");
    let imports = read_imports(&directory.path(""), "mod b;\npub use b::{Other, Thing};");
    assert_eq!(find_cyclic_modules(imports), ["a", "b"]);
}

#[test]
fn packages_depend_only_on_earlier_ones_and_only_the_trainer_on_dfdx() {
    for (index, package) in PACKAGES.into_iter().enumerate() {
        let text = fs::read_to_string(format!("{ROOT}/{package}/Cargo.toml")).unwrap();
        let dependencies = &text.parse::<toml::Table>().unwrap()["dependencies"];
        let has = |name: &str| dependencies.get(name).is_some();
        assert_eq!(has("dfdx"), package == "trainer");
        assert!(PACKAGES[index..].iter().all(|later| !has(&format!("sharpbit-{later}"))));
        assert!(package != "compiler" || !has("sharpbit-data"));
    }
}
