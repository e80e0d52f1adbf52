//! Tells the executables where DuckDB's shared library is, when it is not compiled in.

use std::env;
use std::error::Error;
use std::path::Path;

/// Where the archive and the wheel put the library, from the folder that holds the program.
/// `pip install --target` would drop a folder named `lib`.
const PACKAGED_LIBRARY_DIR: &str = "../libexec/pintail";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=PINTAIL_PORTABLE");

    let Some(library_dir) = env::var_os("DUCKDB_LIB_DIR") else { return Ok(()) };
    // Windows has no rpath: it looks beside the program and on PATH.
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() || env::var_os("CARGO_CFG_UNIX").is_none() {
        return Ok(());
    }

    let system = env::var("CARGO_CFG_TARGET_OS")?;
    let program_dir = if system == "macos" { "@loader_path" } else { "$ORIGIN" };
    add_rpath(&Path::new(program_dir).join(PACKAGED_LIBRARY_DIR));

    // A program that is handed to others must not search this machine's folders.
    if env::var_os("PINTAIL_PORTABLE").is_none() {
        add_rpath(&std::path::absolute(library_dir)?);
    }
    Ok(())
}

fn add_rpath(folder: &Path) {
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
}
