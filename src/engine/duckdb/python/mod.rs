//! Hands relations to a child process and takes its result back, through scratch databases.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;

use super::library_version;
use super::setup::{Step, suits_a_scratch_instance};
use crate::diagnostic::Result;
use crate::engine::Session;
use crate::sql::{self, RelationName, identifier, literal};

/// The child's program.
pub const PYTHON_RUNNER: &str = include_str!("runner.py");
const FEATURE: &str = "a Python model";
/// The child's DuckDB may be older than ours, and every one reads this format.
const OLDEST_FORMAT: &str = "v1.0.0";
/// The types that it refuses or changes, each with the first format that holds it. The newest is first.
const NEWER_TYPES: [(&str, &str); 3] =
    [("tuple", "v2.0.0"), ("variant", "v1.5.0"), ("geometry", "v1.5.0")];
/// They may name a schema that the child does not have.
const NAMING_SCHEMAS: [&str; 2] = ["search_path", "schema"];

pub struct Handover<'h> {
    session: Session,
    folder: &'h Path,
    /// Keeps our scratch databases apart from those of other models that run now.
    tag: String,
    /// The name under which the child is to find the rows of each query.
    inputs: Vec<(RelationName, String)>,
    /// For each database that the child sees, its name here and its file.
    databases: IndexMap<String, (String, PathBuf)>,
}

/// How the child makes its session like the target's, and stores what the model returned.
#[derive(Serialize)]
pub struct ChildSession {
    options: IndexMap<String, String>,
    setup: Vec<Step>,
    store: Vec<Step>,
}

impl<'h> Handover<'h> {
    pub fn new(session: Session, folder: &'h Path) -> Result<Handover<'h>> {
        session.engine().embedded(FEATURE)?;
        let tag = uuid::Uuid::new_v4().simple().to_string();
        Ok(Handover { session, folder, tag, inputs: Vec::new(), databases: IndexMap::new() })
    }

    /// The child is to have the rows of `query` under this name.
    pub fn add_input(&mut self, name: RelationName, query: String) {
        self.inputs.push((name, query));
    }

    /// Copies the inputs and lets go of the copies. The child will use the database `home`.
    pub fn release(&mut self, home: &str) -> Result<ChildSession> {
        let format = self.format_for_inputs()?;
        for (name, query) in std::mem::take(&mut self.inputs) {
            let copy = RelationName { database: self.database(&name.database, format)?, ..name };
            self.session
                .execute(&format!("create schema if not exists {}", copy.quoted_schema()))?;
            self.session.execute(&format!("create table if not exists {copy} as (\n{query}\n)"))?;
        }
        self.database(home, format)?;
        let child = self.child_session(home);
        self.detach_all();
        child
    }

    /// For what the model returned, once the child has ended.
    pub fn result_query(&mut self) -> Result<String> {
        let result = self.attach("result", "result", "(read_only)")?;
        Ok(format!("select * from {}.main.result", identifier(&result)))
    }

    /// The oldest that keeps their types.
    fn format_for_inputs(&self) -> Result<&'static str> {
        let mut words = Vec::new();
        for (_, query) in &self.inputs {
            let columns = self.session.describe(&format!("(\n{query}\n)"))?;
            words.extend(columns.iter().flat_map(|column| sql::words(&column.data_type)));
        }
        let newest = NEWER_TYPES.iter().find(|(name, _)| words.iter().any(|word| word == name));
        Ok(newest.map_or(OLDEST_FORMAT, |(_, format)| format))
    }

    fn child_session(&self, home: &str) -> Result<ChildSession> {
        let profile = &self.session.engine().embedded(FEATURE)?.setup;
        let mut setup: Vec<Step> = profile.extensions.iter().map(|(it, _)| it.clone()).collect();
        // It reads the persistent ones from where we have stored them.
        let secrets = profile.secrets.iter().filter(|(secret, _)| !secret.is_persistent);
        setup.extend(secrets.map(|(secret, _)| Step::of(secret.statement())));
        // The child's own memory is called `memory` too.
        if self.databases.contains_key("memory") {
            let rename = "attach ':memory:' as pintail_start; use pintail_start; detach memory";
            setup.push(Step::of(rename.to_owned()));
        }
        for (name, (_, file)) in &self.databases {
            setup.push(Step::of(format!("attach {} as {}", path_literal(file), identifier(name))));
        }
        let use_home = format!("use {}", identifier(home));
        setup.push(Step::of(use_home.clone()));
        for (setting, _) in &profile.settings {
            let set = format!("set {}", setting.assignment());
            if NAMING_SCHEMAS.iter().any(|name| name.eq_ignore_ascii_case(&setting.name)) {
                setup.push(Step::first_of([set, use_home.clone()]));
            } else if suits_a_scratch_instance(&setting.name) {
                setup.push(Step::of(set));
            }
        }
        let options = profile.options.iter().filter(|(name, _)| suits_a_scratch_instance(name));
        Ok(ChildSession { options: options.cloned().collect(), setup, store: self.store() })
    }

    /// In our own format, or in the child's if it is too old to know ours.
    fn store(&self) -> Vec<Step> {
        let version = library_version();
        let ours = format!("{}.0", version.rsplit_once('.').map_or(&*version, |(minor, _)| minor));
        let result = path_literal(&self.folder.join("result.duckdb"));
        let attach = |format| format!("attach {result} as pintail_result {}", in_format(format));
        let fill = "create table pintail_result.main.result as select * from pintail_returned; detach pintail_result";
        vec![Step::first_of([attach(&ours), attach("latest")]), Step::of(fill.to_owned())]
    }

    fn database(&mut self, name: &str, format: &str) -> Result<String> {
        if let Some((alias, _)) = self.databases.get(name) {
            return Ok(alias.clone());
        }
        self.attach(name, &format!("input_{}", self.databases.len()), &in_format(format))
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

fn in_format(format: &str) -> String {
    format!("(storage_version {})", literal(format))
}
