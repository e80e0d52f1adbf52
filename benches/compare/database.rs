//! The benchmark's own use of DuckDB: making data, and summing up rows.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use duckdb::Connection;
use serde::{Deserialize, Serialize};

/// Runs in a process of its own: Linux counts a parent's peak memory as its child's, so the
/// process that starts the timed commands has to stay small.
#[derive(Serialize, Deserialize)]
pub enum Job {
    MakeSources(String),
    Execute(String),
    ExecuteFile(String),
    Digest(String),
    DigestTables,
}

impl Job {
    /// Does the job in a project's folder, and returns what it printed.
    pub fn run(&self, folder: &Path) -> Result<String> {
        let output = Command::new(env::current_exe()?)
            .args(["--database-job", &serde_json::to_string(self)?])
            .current_dir(folder)
            .output()?;
        let error = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}", error.lines().next().unwrap_or("DuckDB crashed"));
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// The child's side of [`Job::run`].
pub fn serve(job: &str) -> Result<()> {
    match serde_json::from_str(job)? {
        Job::MakeSources(file) => {
            Connection::open("../raw.duckdb")?.execute_batch(&fs::read_to_string(file)?)?;
        }
        Job::Execute(sql) => Connection::open("dev.duckdb")?.execute_batch(&sql)?,
        Job::ExecuteFile(file) => open_with_sources()?.execute_batch(&fs::read_to_string(file)?)?,
        Job::Digest(relation) => print_digest(&open_with_sources()?, &relation)?,
        Job::DigestTables => {
            let database = Connection::open("dev.duckdb")?;
            let tables = "select schema_name || '.' || table_name from duckdb_tables()
                where schema_name <> '_pintail'";
            for table in first_column(&database, tables)? {
                print_digest(&database, &table)?;
            }
        }
    }
    Ok(())
}

fn open_with_sources() -> Result<Connection> {
    let database = Connection::open("dev.duckdb")?;
    database.execute_batch("attach '../raw.duckdb' (read_only)")?;
    Ok(database)
}

fn print_digest(database: &Connection, relation: &str) -> Result<()> {
    let mut exact = Vec::new();
    let mut totals = vec!["count(*)".to_owned()];
    let mut describe = database.prepare(&format!("describe select * from {relation}"))?;
    for column in describe.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
        let (name, data_type): (String, String) = column?;
        let quoted = format!("\"{}\"", name.replace('"', "\"\""));
        if data_type == "DOUBLE" {
            // The last digits depend on the order in which threads added the numbers up.
            totals.push(format!("sum({quoted})::float"));
        } else {
            exact.push(format!("{quoted}::varchar"));
        }
    }
    totals.push(format!("sum(hash({}))", exact.join(", ")));
    let query = format!("select concat_ws(' ', {}) from {relation}", totals.join(", "));
    let label = if relation.starts_with('(') { "artifact" } else { relation };
    println!("{label}: {}", first_column(database, &query)?.concat());
    Ok(())
}

fn first_column(database: &Connection, query: &str) -> Result<Vec<String>> {
    let mut statement = database.prepare(query)?;
    Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}
