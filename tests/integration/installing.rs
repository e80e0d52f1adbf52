//! What the ways of installing give.

use std::fs;

use regex::Regex;

use crate::sandbox::{Sandbox, in_repository};

fn versions_in(text: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found: Vec<_> = pattern.captures_iter(text).map(|found| found[1].to_owned()).collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[test]
fn every_way_gives_the_duckdb_that_the_docs_name() {
    let read = |path| fs::read_to_string(in_repository(path)).unwrap();
    let named = &versions_in(&read("docs/install.md"), r"gives DuckDB (\d+\.\d+\.\d+)")[0];

    let linked = Sandbox::new(&[]).run("--version").stdout;
    assert_eq!(&versions_in(&linked, r"DuckDB v?(\d+\.\d+\.\d+)")[0], named, "the linked library");
    for prebuilt in versions_in(&read("tools/duckdb-checksums.txt"), r"@(\d+\.\d+\.\d+)") {
        assert_eq!(&prebuilt, named, "tools/duckdb-checksums.txt");
    }
    // The crate 1.20304.x holds DuckDB 2.3.4.
    let in_lock = versions_in(&read("Cargo.lock"), r#""libduckdb-sys"\nversion = "1\.(\d+)\."#);
    let in_manifest = versions_in(&read("Cargo.toml"), r#"\nduckdb = \{ version = "~1\.(\d+)\."#);
    for packed in in_lock.iter().chain(&in_manifest) {
        let packed: u32 = packed.parse().unwrap();
        let bundled = format!("{}.{}.{}", packed / 10_000, packed / 100 % 100, packed % 100);
        assert_eq!(&bundled, named, "the crate");
    }
}

/// A small program stands in for pintail, which takes long to compress. It finds its library by the
/// path that `build.rs` gives pintail.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_wheel_asks_for_the_glibc_that_it_needs_and_runs_from_any_folder() {
    let build_script = fs::read_to_string(in_repository("build.rs")).unwrap();
    let (_, rest) = build_script.split_once("PACKAGED_LIBRARY_DIR: &str = \"").unwrap();
    let (library_dir, _) = rest.split_once('"').unwrap();
    let mut folder = Sandbox::new(&[
        ("duckdb/LICENSE", ""),
        ("library.c", "int answer(void) { return 42; }"),
        ("main.c", "int answer(void); int main(void) { return answer(); }"),
    ]);
    folder.set_env("REPOSITORY", &in_repository("").to_string_lossy());
    folder.set_env("LIBRARY_DIR", library_dir);
    let installed = folder.shell(
        r#"set -e
        unset LD_LIBRARY_PATH
        for name in Cargo.toml LICENSE README.md .venv; do ln -s "$REPOSITORY/$name" .; done
        cc -shared -fPIC library.c -o duckdb/libduckdb.so
        cc main.c -Lduckdb -lduckdb -Wl,-rpath,"\$ORIGIN/$LIBRARY_DIR" -o pintail
        DUCKDB_LIB_DIR=duckdb "$REPOSITORY/tools/package.sh" wheel pintail
        .venv/bin/pip install --no-index --disable-pip-version-check --target there dist/*.whl
        there/bin/pintail"#,
    );
    installed.assert_exit(42);
    // Starting a program is all that it asks of glibc, and that last changed in 2.34.
    let minor: u32 = versions_in(&installed.stdout, r"manylinux_2_(\d+)_")[0].parse().unwrap();
    assert!(minor <= 34, "{}", installed.stdout);
}
