//! Reads and changes a DuckDB file from outside the program under test.

use std::path::Path;

use duckdb::{AccessMode, Config, Connection, Result};

/// An open DuckDB file, locked against other processes until this is dropped.
///
/// The lock belongs to the whole test process, and closing any handle on the file gives it up. So
/// while a `Database` lives, do not open, read or copy its file in this process.
pub struct Database(Connection);

pub struct Relation {
    pub schema: String,
    pub name: String,
    /// `table` or `view`.
    pub kind: String,
}

impl Database {
    pub fn open(file: &Path, access: AccessMode) -> Result<Self> {
        let connection = Connection::open_with_flags(file, Config::default().access_mode(access)?)?;
        connection.execute_batch("set TimeZone = 'UTC'")?;
        Ok(Self(connection))
    }

    pub fn execute(&self, statements: &str) -> Result<()> {
        self.0.execute_batch(statements)
    }

    /// The query's rows, each as `cell | cell`, sorted.
    pub fn rows(&self, query: &str) -> Result<Vec<String>> {
        let cells = self.cells(query)?;
        let mut rows: Vec<_> =
            cells.iter().map(|row| row.join(" | ").replace('\n', "\\n")).collect();
        rows.sort();
        Ok(rows)
    }

    /// The query's columns, each as `name TYPE`.
    pub fn columns(&self, query: &str) -> Result<Vec<String>> {
        let described = self.cells(&format!("describe {query}"))?;
        Ok(described.iter().map(|column| column[..2].join(" ")).collect())
    }

    /// Every table and view except pintail's own records.
    pub fn relations(&self) -> Result<Vec<Relation>> {
        let mut statement = self.0.prepare(
            "select table_schema, table_name, if(table_type = 'VIEW', 'view', 'table')
             from information_schema.tables where not starts_with(table_schema, '_pintail')
             order by all",
        )?;
        statement
            .query_map([], |row| {
                Ok(Relation { schema: row.get(0)?, name: row.get(1)?, kind: row.get(2)? })
            })?
            .collect()
    }

    /// DuckDB spells the values, so that a transcript does not depend on the client library.
    fn cells(&self, query: &str) -> Result<Vec<Vec<String>>> {
        let mut statement =
            self.0.prepare(&format!("select columns(*)::varchar from ({query})"))?;
        statement
            .query_map([], |row| {
                (0..row.as_ref().column_count())
                    .map(|index| row.get::<_, Option<String>>(index))
                    .map(|cell| Ok(cell?.unwrap_or_else(|| "NULL".to_owned())))
                    .collect()
            })?
            .collect()
    }
}
