//! The integration tests, in one executable so that DuckDB is linked once.

mod cases;
mod database;
mod deps;
mod docs_site;
mod example;
mod jinja;
mod sandbox;
