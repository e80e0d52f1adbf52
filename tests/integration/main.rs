//! The integration tests, in one executable so that DuckDB is linked once.

mod cases;
mod closing;
mod command_line;
mod crashes;
mod database;
mod deps;
mod differential;
mod docs_site;
mod environments;
mod example;
mod fixture;
mod fuzz;
mod guide;
mod jinja;
mod limits;
mod memory;
mod messages;
mod mishaps;
mod names;
mod properties;
mod reported;
mod sandbox;
mod secrets;
mod signals;
mod untidy_files;
mod watch;
