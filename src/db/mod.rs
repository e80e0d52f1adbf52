//! DuckDB: opening it, talking to it, and knowing what is in it. The only importer of `duckdb`.

mod catalog;
mod cells;
mod engine;
mod error;
mod guard;
mod raw;
mod session;

pub use catalog::{Found, Name, RelationKind};
pub use engine::{Engine, Setup};
pub use error::{Cause, SqlError};
pub use guard::Guard;
pub use raw::{Rows, library_version};
pub use session::{Column, Session};

use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Stops every running query and refuses new ones: the process has been told to end.
pub fn interrupt_everything() {
    INTERRUPTED.store(true, Ordering::SeqCst);
    raw::interrupt_all();
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}
