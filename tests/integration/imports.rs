//! A top-level module imports only from those that `src/lib.rs` declares before it.

use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::sandbox::in_repository;

fn declared_modules(lib: &str) -> Vec<&str> {
    let declaration = Regex::new(r"(?m)^(?:pub(?:\(crate\))? )?mod (\w+);").unwrap();
    declaration.captures_iter(lib).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// The first name of each path from the crate's root, in a file that is `depth` modules below it.
fn names_from_root(source: &str, depth: usize) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*$").unwrap().replace_all(source, "");
    let root = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})")).unwrap();
    let mut names = Vec::new();
    for found in root.find_iter(&code) {
        let path = &code[found.end()..];
        match path.strip_prefix('{') {
            Some(group) => names.extend(items_of(group).into_iter().map(first_name)),
            None => names.push(first_name(path)),
        }
    }
    names
}

/// `group` begins after an opening brace.
fn items_of(group: &str) -> Vec<&str> {
    let mut items = vec![group];
    let mut nesting = 0;
    for (at, character) in group.char_indices() {
        match character {
            '{' => nesting += 1,
            '}' if nesting == 0 => break,
            '}' => nesting -= 1,
            ',' if nesting == 0 => items.push(&group[at + 1..]),
            _ => {}
        }
    }
    items
}

fn first_name(path: &str) -> String {
    path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
}

/// The modules declared after its own that the file at `path`, below `src/`, imports.
fn forward_imports(order: &[&str], path: &str, source: &str) -> Vec<String> {
    let own_path: Vec<_> =
        path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let position = order.iter().position(|module| *module == own_path[0]);
    let later = &order[position.unwrap_or_else(|| panic!("lib.rs does not declare {path}")) + 1..];
    let mut names = names_from_root(source, own_path.len());
    names.retain(|name| later.contains(&name.as_str()));
    names
}

#[test]
fn each_module_imports_only_from_those_before_it() {
    let src = in_repository("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let order = declared_modules(&lib);
    let mut violations = Vec::new();
    for entry in WalkDir::new(&src).sort_by_file_name() {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&src).unwrap().to_str().unwrap();
        if !path.ends_with(".rs") || ["lib.rs", "main.rs"].contains(&path) {
            continue;
        }
        for module in forward_imports(&order, path, &fs::read_to_string(&file).unwrap()) {
            violations.push(format!("src/{path} imports `{module}`"));
        }
    }
    assert!(violations.is_empty(), "against the order of src/lib.rs:\n{}", violations.join("\n"));
}

#[test]
fn a_forward_import_is_found_however_it_is_spelled() {
    let order = declared_modules("pub mod sql;\n\nmod parse;\n\npub(crate) mod run;\n");
    assert_eq!(order, ["sql", "parse", "run"]);
    for (path, source) in [
        ("parse/mod.rs", "use crate::run::Task;"),
        ("parse/mod.rs", "use crate::{Json, run};"),
        ("parse/mod.rs", "use crate::{\n    sql::{self, Name},\n    run::{Task},\n};"),
        ("parse/link.rs", "fn task() { crate::run::Task::Execute }"),
        ("parse/link.rs", "use super::super::run::Task;"),
        ("sql.rs", "use super::run;"),
    ] {
        assert_eq!(forward_imports(&order, path, source), ["run"], "{source}");
    }
    for source in ["use crate::{sql::{run}, Json};", "// crate::run", "use super::run;"] {
        assert_eq!(forward_imports(&order, "parse/link.rs", source), [""; 0], "{source}");
    }
}
