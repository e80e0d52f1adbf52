//! Tells the executables where to find DuckDB's shared library when it is not compiled in.

use std::env;

/// Where the archive and the wheel put the library, from the folder that holds the program.
const PACKAGED_LIBRARY_DIR: &str = "../lib/pintail";

fn main() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=PINTAIL_PORTABLE");

    let Ok(library_dir) = env::var("DUCKDB_LIB_DIR") else { return };
    // Windows has no rpath: it looks beside the program and on PATH.
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() || env::var_os("CARGO_CFG_UNIX").is_none() {
        return;
    }

    let is_macos = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos");
    let program_dir = if is_macos { "@loader_path" } else { "$ORIGIN" };
    add_rpath(&format!("{program_dir}/{PACKAGED_LIBRARY_DIR}"));

    // A program that is handed to others must not search this machine's folders.
    if env::var_os("PINTAIL_PORTABLE").is_none() {
        let absolute = std::path::absolute(library_dir).expect("DUCKDB_LIB_DIR is a path");
        add_rpath(&absolute.to_string_lossy());
    }
}

fn add_rpath(folder: &str) {
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
}
