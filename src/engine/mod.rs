//! DuckDB: opening it, talking to it, and knowing what is in it. The only importer of `duckdb`.

mod casts;
mod catalog;
mod cells;
mod engine;
mod error;
mod gate;
mod instance;
mod raw;
mod script;
mod session;
mod statement;
mod tables;

pub use casts::{is_text, round_trip_differs};
pub use catalog::{CatalogEntry, RelationKind};

pub use engine::Engine;
pub use error::{Cause, SqlError};
pub use gate::{Admission, Gate, Mode, OffLimits};
pub use instance::Setup;
pub use raw::{Rows, library_version};
pub use script::Skip;
pub use session::{Column, Milestone, Session};
pub use tables::TableDefinition;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

/// Where pintail keeps what it notes in a database.
pub const OWN_SCHEMA: &str = "_pintail";

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Stops every running query and refuses new ones: the process has been told to end.
pub fn interrupt_everything() {
    INTERRUPTED.store(true, Ordering::SeqCst);
    raw::interrupt_all();
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

/// By its header. Not for a file that this process has open: closing it here would release its lock.
pub fn is_database_file(path: &Path) -> bool {
    let mut header = [0; 16];
    let is_read = path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok();
    is_read && (&header[8..12] == b"DUCK" || header.starts_with(b"SQLite format 3"))
}
