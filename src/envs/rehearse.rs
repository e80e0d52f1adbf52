//! Builds a target's configuration in a throwaway database, on another target's sources, and then
//! runs its incremental models a second time: the run that otherwise first happens in prod.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use crate::context::Relation;
use crate::db::{Engine, Mode, Session};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Dag, NodeSet, members};
use crate::manifest::{Kind, NodeId, NodeResult, Status};
use crate::parse::Parsed;
use crate::project::{MEMORY, Target, database_name};
use crate::run::{self, Progress, Request, Task, attach_statement};
use crate::sql::{identifier, literal};
use crate::{HashMap, HashSet, counted};

/// The target under its own name and with its own names, as if it were on DuckDB.
pub fn on_duckdb(mut target: Target) -> Target {
    target.adapter = "duckdb".into();
    if target.database.is_empty() {
        target.database = "rehearsal".into();
    }
    target
}

pub struct Rehearsal<'r> {
    parsed: &'r Parsed,
    dag: &'r Dag,
    engine: Arc<Engine>,
    sources: HashMap<NodeId, Relation>,
    _scratch: tempfile::TempDir,
}

impl Drop for Rehearsal<'_> {
    fn drop(&mut self) {
        self.engine.close();
    }
}

impl<'r> Rehearsal<'r> {
    /// `parsed` is for the rehearsed target, and `data` for the one whose sources are read.
    pub fn new(parsed: &'r Parsed, dag: &'r Dag, data: &Parsed) -> Result<Rehearsal<'r>> {
        let (target, invocation, data_target) =
            (&parsed.globals.target, &parsed.globals.invocation, &data.globals.target);
        let scratch = tempfile::Builder::new()
            .prefix("pintail-rehearsal-")
            .tempdir()
            .map_err(|error| Diagnostic::io("make", &std::env::temp_dir(), &error))?;
        let nodes = parsed
            .manifest
            .nodes()
            .iter()
            .filter(|node| node.has_relation() || node.stores_failures(&invocation.options));
        let written: BTreeSet<String> = nodes
            .map(|node| &node.database)
            .chain([&target.database])
            .map(|name| name.to_lowercase())
            .collect();
        let file = |name: &str| {
            scratch.path().join(format!("{name}.duckdb")).to_string_lossy().into_owned()
        };

        let mut setup = run::setup_for(data_target, invocation)
            .map_err(|error| error.hint("name a DuckDB target with --data"))?;
        setup.path = file("pintail_rehearsal");
        setup.mode = Mode::Rehearsal(scratch.path().to_owned());
        setup.writable_files.clear();
        setup.options.retain(|(name, _)| name != "access_mode");
        // A profile's own log, profiling and spill files are real files too.
        let is_harmless = |name: &str| {
            !["log_query_path", "profiling_output", "profile_output", "temp_directory"]
                .contains(&name)
        };
        setup.options.retain(|(name, _)| is_harmless(name));
        setup.settings.retain(|(name, ..)| is_harmless(name));
        setup.secrets.iter_mut().for_each(|(statement, _)| {
            *statement = statement.replacen("replace persistent secret", "replace secret", 1)
        });
        setup.attachments.clear();
        let mut attach = |name: &str, attachment: &crate::Json, read_only| {
            attach_statement(name, attachment, read_only)
                .map(|sql| setup.attachments.push((sql, target.place.clone())))
        };
        for (at, name) in written.iter().enumerate() {
            attach(name, &json!({"path": file(&at.to_string())}), false)?;
        }
        // A real database keeps its name unless the rehearsal needs that for a throwaway one.
        let alias = |name: &str| {
            if written.contains(&name.to_lowercase()) {
                format!("{name}__{}", data_target.name)
            } else {
                name.to_owned()
            }
        };
        let main = json!({"path": data_target.path()});
        let of_data = [(database_name(data_target.path()), &main)]
            .into_iter()
            .chain(data_target.attachments())
            .map(|found| (data_target, found));
        let of_target = target
            .attachments()
            .filter(|(name, _)| !written.contains(&name.to_lowercase()))
            .map(|found| (target, found));
        let (mut names, mut files) = (HashSet::default(), HashSet::default());
        for (owner, (name, attachment)) in of_data.chain(of_target) {
            let real_file = owner.file_of(&name);
            // DuckDB opens a file once, whatever it is called.
            if !names.insert(alias(&name)) || real_file.clone().is_some_and(|at| !files.insert(at))
            {
                continue;
            }
            // Hooks may expect a database that the real run would have made.
            if owner.is_in_memory(&name) || real_file.is_some_and(|file| !file.exists()) {
                attach(&alias(&name), &json!({"path": MEMORY}), false)?;
            } else {
                attach(&alias(&name), attachment, true)?;
            }
        }

        let source = |(id, node): (NodeId, &Arc<crate::manifest::Node>)| {
            let theirs = &data.manifest
                [data.manifest.id_of(&node.id).filter(|_| node.kind == Kind::Source)?];
            // With no data to read, a source can only be one that the project's own hooks load.
            let is_unmade = theirs.database == data_target.database
                && data_target.file_of(&theirs.database).is_some_and(|file| !file.exists());
            let database = if is_unmade || data_target.is_in_memory(&theirs.database) {
                target.database.clone()
            } else {
                alias(&theirs.database)
            };
            Some((id, Relation::readable(theirs, &data.globals).ok()?.in_database(&database)))
        };
        let sources = parsed.manifest.iter().filter_map(source).collect();
        let rehearsal = Rehearsal {
            parsed,
            dag,
            engine: Engine::new(setup, invocation),
            sources,
            _scratch: scratch,
        };
        rehearsal.set_search_path(&alias(&data_target.database))?;
        Ok(rehearsal)
    }

    /// SQL that names `raw.orders` without `source()` still finds it among the data.
    fn set_search_path(&self, data: &str) -> Result<()> {
        let own = &self.parsed.globals.target.database;
        let is_built_in = |schema: &str| {
            self.parsed
                .manifest
                .nodes()
                .iter()
                .any(|node| node.has_relation() && node.schema.eq_ignore_ascii_case(schema))
        };
        let relations =
            Session::new(&self.engine).list(&format!("database_name = {}", literal(data)))?;
        let schemas: BTreeSet<String> =
            relations.into_iter().map(|found| found.name.schema).collect();
        let of_data = schemas.iter().filter(|schema| {
            *schema != "main" && !schema.starts_with("_pintail") && !is_built_in(schema)
        });
        let path = of_data.fold(format!("{}.main", identifier(own)), |path, schema| {
            format!("{path},{}.{}", identifier(data), identifier(schema))
        });
        self.engine.run_on_each_connection(format!("set search_path = {}", literal(&path)))
    }

    pub fn build(&self, selected: NodeSet, progress: &dyn Progress) -> Result<Vec<NodeResult>> {
        let mut request =
            Request::new(self.parsed, self.dag, &self.engine, Task::Execute, selected);
        (request.tests_gate, request.redirects) = (true, self.sources.clone());
        Ok(run::execute(request, progress)?.results)
    }

    /// The incremental models that `first` built, and the tests below them that it ran.
    pub fn to_repeat(&self, first: &[NodeResult]) -> NodeSet {
        let manifest = &self.parsed.manifest;
        let those = |is_it: &dyn Fn(&NodeResult) -> bool| {
            self.dag.set_of(
                first
                    .iter()
                    .filter(|result| is_it(result))
                    .filter_map(|result| manifest.id_of(&result.node.id)),
            )
        };
        let models =
            those(&|result| result.node.is_incremental() && result.status == Status::Success);
        let tests = those(&|result| {
            result.node.kind == Kind::Test && matches!(result.status, Status::Pass | Status::Warn)
        });
        &models | &(&tests & &self.dag.with_descendants(&models, usize::MAX))
    }

    /// No source has changed, so a model whose row count does has failed.
    pub fn build_again(
        &self,
        selected: NodeSet,
        progress: &dyn Progress,
    ) -> Result<Vec<NodeResult>> {
        let models = members(&selected)
            .map(|id| &self.parsed.manifest[id])
            .filter(|node| node.is_incremental());
        let count = |node: &crate::manifest::Node| {
            Session::new(&self.engine)
                .query(&format!("select count(*) from {}", node.relation()))
                .map(|rows| rows.scalar())
        };
        let before = models
            .map(|node| Ok((node.id.clone(), count(node)?)))
            .collect::<Result<HashMap<_, _>>>()?;
        let mut results = self.build(selected, progress)?;
        for result in results.iter_mut().filter(|result| result.status == Status::Success) {
            let Some(before) = before.get(&result.node.id) else { continue };
            let after = count(&result.node)?;
            if after != *before {
                let rows = counted(before.as_i64().unwrap_or(0) as usize, "row");
                let message = format!(
                    "`{}` went from {rows} to {after} on a second run, though no source changed",
                    result.node.label()
                );
                let hint = "give it a `unique_key`, or make its is_incremental() filter leave out the rows that it has";
                result.problem = Some(
                    Diagnostic::error(&message)
                        .at(&result.node.place.narrowed_to("is_incremental"))
                        .hint(hint),
                );
                (result.status, result.message) = (Status::Fail, Some(message));
            }
        }
        Ok(results)
    }

    /// The statements that would have written outside the rehearsal.
    pub fn skipped_statements(&self) -> Vec<String> {
        self.engine.gate.skipped()
    }
}
