//! Hands relations to a child process and takes its result back, through scratch databases.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::diagnostic::Result;
use crate::engine::Session;
use crate::sql::{RelationName, identifier, literal};

/// The child's program.
pub const PYTHON_RUNNER: &str = include_str!("runner.py");
/// The child's DuckDB may be older or newer than ours, and every one reads this format.
const PORTABLE: &str = "(storage_version 'v1.0.0')";

pub struct Handover<'h> {
    session: Session,
    folder: &'h Path,
    /// Keeps our scratch databases apart from those of other models that run now.
    tag: String,
    /// For each database that the child sees, its name here and its file.
    databases: IndexMap<String, (String, PathBuf)>,
}

impl<'h> Handover<'h> {
    pub fn new(session: Session, folder: &'h Path) -> Result<Handover<'h>> {
        session.engine().embedded("a Python model")?;
        let tag = uuid::Uuid::new_v4().simple().to_string();
        Ok(Handover { session, folder, tag, databases: IndexMap::new() })
    }

    /// Lets go of the copies, and gives the statements by which the child opens them and uses `home`.
    pub fn release(&mut self, home: &str) -> Result<Vec<String>> {
        self.database(home)?;
        let mut setup = Vec::new();
        // The child's own memory is called `memory` too.
        if self.databases.contains_key("memory") {
            setup.push(
                "attach ':memory:' as pintail_start; use pintail_start; detach memory".to_owned(),
            );
        }
        for (name, (_, file)) in &self.databases {
            setup.push(format!("attach {} as {}", path_literal(file), identifier(name)));
        }
        setup.push(format!("use {}", identifier(home)));
        self.detach_all();
        Ok(setup)
    }

    /// By which the child stores what the model returned.
    pub fn store_statement(&self) -> String {
        let result = path_literal(&self.folder.join("result.duckdb"));
        format!(
            "attach {result} as pintail_result {PORTABLE}; create table pintail_result.main.result as select * from pintail_returned; detach pintail_result"
        )
    }

    /// For that, once the child has ended.
    pub fn result_query(&mut self) -> Result<String> {
        let result = self.attach("result", "result", "(read_only)")?;
        Ok(format!("select * from {}.main.result", identifier(&result)))
    }

    /// Gives the child the rows of `query` under this name.
    pub fn copy(&mut self, name: &RelationName, query: &str) -> Result<()> {
        let copy = RelationName { database: self.database(&name.database)?, ..name.clone() };
        self.session.execute(&format!("create schema if not exists {}", copy.quoted_schema()))?;
        self.session
            .execute(&format!("create table if not exists {copy} as (\n{query}\n)"))
            .map(drop)
    }

    fn database(&mut self, name: &str) -> Result<String> {
        if let Some((alias, _)) = self.databases.get(name) {
            return Ok(alias.clone());
        }
        self.attach(name, &format!("input_{}", self.databases.len()), PORTABLE)
    }

    fn attach(&mut self, name: &str, stem: &str, options: &str) -> Result<String> {
        let alias = format!("pintail_{}_{stem}", self.tag);
        let file = self.folder.join(format!("{stem}.duckdb"));
        self.session.execute(&format!("attach {} as {alias} {options}", path_literal(&file)))?;
        self.databases.insert(name.to_owned(), (alias.clone(), file));
        Ok(alias)
    }

    fn detach_all(&mut self) {
        for (_, (alias, _)) in self.databases.drain(..) {
            // It fails only once the run is cut short, and then the instance is about to close.
            self.session.execute(&format!("detach {alias}")).ok();
        }
    }
}

impl Drop for Handover<'_> {
    fn drop(&mut self) {
        self.detach_all();
    }
}

fn path_literal(path: &Path) -> String {
    literal(&path.to_string_lossy())
}
