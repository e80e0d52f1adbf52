//! The integration tests, in one executable so that DuckDB is linked once.

mod cases;
mod command_line;
mod database;
mod deps;
mod docs_site;
mod example;
mod guide;
mod jinja;
mod sandbox;
mod watch;
