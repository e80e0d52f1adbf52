//! Seeded dbt projects, with their source data and the same work as plain SQL.

pub mod features;
pub mod layered;
pub mod shapes;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::database::Job;

pub const STATUSES: &str = "'placed', 'shipped', 'returned', 'lost'";
/// The rows of a source in the workloads that vary something else.
pub const FEW_ROWS: usize = 1_000;
pub const EVENTS: &str = "{{ source('raw', 'events_0') }}";
pub const ATTACH: &str = "attach '../raw.duckdb' (read_only);\n";

const PROJECT: &str = "name: bench\nprofile: bench\n";
const PROFILES: &str = "\
bench:
  target: dev
  outputs:
    dev: &dev
      type: duckdb
      path: dev.duckdb
      threads: 4
      attach: [{path: ../raw.duckdb, read_only: true}]
    ci: {<<: *dev, path: ':memory:'}
    prod: {<<: *dev, schema: prod}
";
const SOURCES: &str = "\
sources:
  - name: raw
    database: raw
    schema: main
    tables:
";

#[derive(Clone, Copy)]
pub struct Input {
    pub size: usize,
    pub seed: u64,
}

/// Files by their path. Beside dbt's own, `sources.sql` makes the source data, `earlier.sql`
/// stands for an earlier run, and `run.sql` and `build.sql` are for DuckDB's shell.
pub struct Project(BTreeMap<String, String>);

impl Project {
    pub fn new() -> Self {
        let mut project = Self(BTreeMap::new());
        project.add("dbt_project.yml", PROJECT).add("profiles.yml", PROFILES);
        project.add("sources.sql", "select 1;\n").add("run.sql", ATTACH);
        project
    }

    /// A project with the sources `events_0`, `events_1` and so on, which span 30 days.
    pub fn with_events(tables: usize, rows: usize, seed: u64) -> Self {
        let mut project = Self::new();
        project.add("models/sources.yml", SOURCES);
        for table in 0..tables {
            let create = format!("create table events_{table} as {};\n", events(rows, seed, table));
            project.add("sources.sql", create);
            project.add("models/sources.yml", format!("      - name: events_{table}\n"));
        }
        project
    }

    /// Appends to a file.
    pub fn add(&mut self, path: impl Into<String>, text: impl AsRef<str>) -> &mut Self {
        self.0.entry(path.into()).or_default().push_str(text.as_ref());
        self
    }

    pub fn model(&mut self, name: &str, config: &str, sql: &str) -> &mut Self {
        self.add(format!("models/{name}.sql"), format!("{{{{ config({config}) }}}}\n{sql}\n"))
    }

    /// A table model, and the statement that builds it in the shell.
    pub fn table(&mut self, name: &str, sql: &str) -> &mut Self {
        self.add("run.sql", format!("create or replace table {name} as {};\n", plain(sql)));
        self.model(name, "materialized='table'", sql)
    }

    pub fn write(self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder.join("seeds"))?;
        for (path, text) in self.0 {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        Job::MakeSources("sources.sql".to_owned()).run(folder).map(drop)
    }
}

pub fn events(rows: usize, seed: u64, table: usize) -> String {
    let customers = rows.div_ceil(20);
    let random = |column, bound| format!("(hash(range, '{column} {table} {seed}') % {bound})::int");
    format!(
        "select range as id, {} as customer_id, upper([{STATUSES}][1 + {}]) || ' ' as status,
            timestamp '2026-01-01' + to_minutes(range * 43200 // {rows}) as created_at, {} as cents
        from range({rows})",
        random("customer", customers),
        random("status", 4),
        random("cents", 100_000),
    )
}

pub fn reference(model: &str) -> String {
    format!("{{{{ ref('{model}') }}}}")
}

/// A model's SQL with plain names for its refs and sources.
pub fn plain(sql: &str) -> String {
    sql.replace("{{ ref('", "").replace("{{ source('raw', '", "raw.main.").replace("') }}", "")
}
