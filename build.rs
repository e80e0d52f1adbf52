//! Prepares DuckDB's shared library when it is not compiled in, and tells the executables where it is.

use std::error::Error;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::{env, fs};

use object::Endianness;
use object::elf::{STV_HIDDEN, Sym64};
use object::read::elf::{ElfFile64, SectionHeader, Sym};

/// Where the archive and the wheel put the library, from the folder that holds the program.
const PACKAGED_LIBRARY_DIR: &str = "../lib/pintail";
const LINUX_LIBRARY: &str = "libduckdb.so";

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

    let mut folders = vec![std::path::absolute(library_dir)?];
    if system == "linux" {
        let (original, out_dir) = (folders[0].join(LINUX_LIBRARY), env::var("OUT_DIR")?);
        println!("cargo::rerun-if-changed={}", original.display());
        let library = with_own_symbols_hidden(fs::read(original)?)?;
        // Renamed into place, since a program that is running may have the old copy mapped.
        let scratch = Path::new(&out_dir).join("partial");
        fs::write(&scratch, library)?;
        fs::rename(&scratch, scratch.with_file_name(LINUX_LIBRARY))?;
        folders.insert(0, PathBuf::from(out_dir));
    }

    // A program that is handed to others must not search this machine's folders.
    if env::var_os("PINTAIL_PORTABLE").is_none() {
        folders.iter().for_each(|folder| add_rpath(folder));
    }
    Ok(())
}

fn add_rpath(folder: &Path) {
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
}

/// The library exports over 60,000 C++ symbols, so at each start the loader looks up by name
/// the library's calls to itself, for a tenth of a small run's time. It binds a hidden symbol
/// with no search. No code changes, and the C API stays exported, which is all that we call.
fn with_own_symbols_hidden(mut library: Vec<u8>) -> object::Result<Vec<u8>> {
    let file = ElfFile64::<Endianness>::parse(&*library)?;
    let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
    let table = file.elf_section_table().section(symbols.section())?.sh_offset(endian) as usize;
    let is_duckdbs_own = |symbol: &Sym64<Endianness>| {
        let name = symbols.symbol_name(endian, symbol).map(String::from_utf8_lossy);
        !symbol.is_undefined(endian)
            && name.is_ok_and(|name| name.starts_with("_Z") && name.contains("duckdb"))
    };
    let visibilities: Vec<usize> = (symbols.iter().enumerate())
        .filter(|(_, symbol)| is_duckdbs_own(symbol))
        .map(|(at, _)| {
            table + at * size_of::<Sym64<Endianness>>() + offset_of!(Sym64<Endianness>, st_other)
        })
        .collect();
    visibilities.into_iter().for_each(|at| library[at] |= STV_HIDDEN.0);
    Ok(library)
}
