//! Builds a target's configuration in a throwaway database, on another target's sources. Then it runs
//! the incremental models as otherwise only prod would: a second time, and on the tables that prod has.

mod drift;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use self::drift::Drift;
use crate::context::Relation;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Column, Engine, Mode, RelationKind, Session};
use crate::graph::{Dag, NodeSet, members};
use crate::manifest::{Kind, Node, NodeId, NodeResult, Status};
use crate::parse::Parsed;
use crate::project::{MEMORY, Target, database_name};
use crate::run::{self, Progress, Request, Task, attach_statement};
use crate::sql::{RelationName, identifier, literal};
use crate::{HashMap, HashSet, counted};

/// Holds what the rehearsal keeps for itself.
const OWN_DATABASE: &str = "pintail_rehearsal";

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
    /// The name under which each real database is attached, by its identity.
    attached: HashMap<String, String>,
    reads_its_own_sources: bool,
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
        let nodes =
            parsed.manifest.nodes().iter().filter(|node| node.writes_relation(&invocation.options));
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
        setup.path = file(OWN_DATABASE);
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
        let mut attached = HashMap::default();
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
                attached.extend(owner.identity_of(&name).map(|identity| (identity, alias(&name))));
            }
        }

        let source = |(id, node): (NodeId, &Arc<Node>)| {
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
            attached,
            reads_its_own_sources: target.name == data_target.name,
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

    /// No source has changed, so a model whose rows do has failed.
    pub fn build_again(
        &self,
        selected: NodeSet,
        progress: &dyn Progress,
    ) -> Result<Vec<NodeResult>> {
        let session = Session::new(&self.engine);
        let models = members(&selected)
            .map(|id| &self.parsed.manifest[id])
            .filter(|node| node.is_incremental());
        let copy = |(at, node): (usize, &Arc<Node>)| {
            let copy = RelationName::new(OWN_DATABASE, "main", &format!("first_run_{at}"));
            session.execute(&format!("create table {copy} as from {}", node.relation()))?;
            Ok((node.id.clone(), copy))
        };
        let copies = models.enumerate().map(copy).collect::<Result<HashMap<_, _>>>()?;
        let mut results = self.build(selected, progress)?;
        for result in results.iter_mut().filter(|result| result.status == Status::Success) {
            let Some(before) = copies.get(&result.node.id) else { continue };
            let started = self.parsed.globals.invocation.started;
            let (change, hint) = match drift::between(
                before,
                &result.node.relation(),
                started,
                &session,
            )? {
                None => continue,
                Some(Drift::Count(before, after)) => (
                    format!("went from {} to {after}", counted(before, "row")),
                    "give it a `unique_key`, or make its is_incremental() filter leave out the rows that it has",
                ),
                Some(Drift::Values(rows, columns)) => (
                    format!("changed `{}` in {}", columns.join("`, `"), counted(rows, "row")),
                    "its is_incremental() filter must take in every source row of a key that it writes again",
                ),
            };
            fail(
                result,
                format!(
                    "`{}` {change} on a second run, though no source changed",
                    result.node.label()
                ),
                hint,
            );
        }
        Ok(results)
    }

    /// Puts a copy of the target's real table in place of each history that `first` built. Gives those
    /// nodes with the columns that a rebuild gives them, and says what could not be copied.
    pub fn copy_real_tables(
        &self,
        first: &[NodeResult],
    ) -> (HashMap<NodeId, Vec<Column>>, Vec<String>) {
        let (mut copied, mut problems) = (HashMap::default(), Vec::new());
        let mut aliases = HashMap::default();
        let built = first
            .iter()
            .filter(|result| result.status == Status::Success)
            .map(|result| &result.node);
        for node in built.filter(|node| node.is_incremental() || node.kind == Kind::Snapshot) {
            let alias = aliases.entry(&node.database).or_insert_with(|| {
                self.attach_real(&node.database).unwrap_or_else(|error| {
                    problems.push(error.message.clone());
                    None
                })
            });
            let Some(database) = alias.clone() else { continue };
            match self.copy_table(&RelationName { database, ..node.relation() }, &node.relation()) {
                Ok(columns) => copied.extend(self.parsed.manifest.id_of(&node.id).zip(columns)),
                Err(error) => problems.push(format!("{}: {}", node.label(), error.message)),
            }
        }
        (copied, problems)
    }

    /// None if the target has no such database yet, or keeps it in memory or on a warehouse.
    fn attach_real(&self, database: &str) -> Result<Option<String>> {
        let target = &self.parsed.globals.target;
        let is_there = target.file_of(database).is_none_or(|file| file.exists());
        let Some((identity, attachment)) =
            target.identity_of(database).zip(target.attachment_of(database)).filter(|_| is_there)
        else {
            return Ok(None);
        };
        if let Some(alias) = self.attached.get(&identity) {
            return Ok(Some(alias.clone()));
        }
        let alias = format!("{database}__real");
        self.engine.run_once(&attach_statement(&alias, &attachment, true)?)?;
        Ok(Some(alias))
    }

    /// Gives the columns that `ours` had, unless there is no `real` table.
    fn copy_table(&self, real: &RelationName, ours: &RelationName) -> Result<Option<Vec<Column>>> {
        let session = Session::new(&self.engine);
        if session.find(real)?.is_none_or(|found| found.kind != RelationKind::Table) {
            return Ok(None);
        }
        let columns = session.describe(&ours.to_string())?;
        // Foreign keys go: the parents that are not copied have other rows here.
        session.begin()?;
        for child in session.referencing_tables(ours)? {
            session.redefine_table(
                &child,
                &session.table_definition(&child)?.without_foreign_keys(),
            )?;
        }
        let definition = session.table_definition(real)?.without_foreign_keys();
        session.replace_table(ours, &definition, &real.to_string())?;
        session.commit()?;
        Ok(Some(columns))
    }

    /// Of what `first` ran, the nodes below the copies. On another target's sources, only those tests
    /// that look at each row by itself: the copies' rows need not fit that target's.
    fn below(&self, copied: &NodeSet, first: &[NodeResult]) -> NodeSet {
        let is_run_again = |node: &Node| match node.kind {
            Kind::Test => {
                self.reads_its_own_sources
                    || node
                        .generic_test()
                        .is_some_and(|test| matches!(&*test.name, "not_null" | "accepted_values"))
            }
            kind => kind.is_refable(),
        };
        let passed = first.iter().filter(|result| {
            matches!(result.status, Status::Success | Status::Pass | Status::Warn)
                && is_run_again(&result.node)
        });
        let passed = self
            .dag
            .set_of(passed.filter_map(|result| self.parsed.manifest.id_of(&result.node.id)));
        &passed & &self.dag.with_descendants(copied, usize::MAX)
    }

    /// Runs the nodes that `copy_real_tables` gave, and what lies below. One that still lacks a column has failed.
    pub fn build_on_copies(
        &self,
        copied: &HashMap<NodeId, Vec<Column>>,
        first: &[NodeResult],
        progress: &dyn Progress,
    ) -> Result<Vec<NodeResult>> {
        let mut results =
            self.build(self.below(&self.dag.set_of(copied.keys().copied()), first), progress)?;
        let target = &self.parsed.globals.target.name;
        for result in &mut results {
            let Some(wanted) =
                self.parsed.manifest.id_of(&result.node.id).and_then(|id| copied.get(&id))
            else {
                continue;
            };
            let hint = match result.node.kind {
                Kind::Snapshot => {
                    format!("this happened on a copy of the history that {target} has")
                }
                _ => format!(
                    "the table that {target} has needs `run --select {} --full-refresh`, or another `on_schema_change`",
                    result.node.name
                ),
            };
            if result.status != Status::Success {
                result.problem.iter_mut().for_each(|problem| problem.hint = Some(hint.clone()));
                continue;
            }
            let stored =
                Session::new(&self.engine).describe(&result.node.relation().to_string())?;
            if let Some(missing) = wanted
                .iter()
                .find(|new| !stored.iter().any(|old| old.name.eq_ignore_ascii_case(&new.name)))
            {
                fail(
                    result,
                    format!(
                        "in {target}, `{}` would still lack the column `{}`",
                        result.node.label(),
                        missing.name
                    ),
                    &hint,
                );
            }
        }
        Ok(results)
    }

    /// The statements that would have written outside the rehearsal.
    pub fn skipped_statements(&self) -> Vec<String> {
        self.engine.gate.skipped()
    }
}

fn fail(result: &mut NodeResult, message: String, hint: &str) {
    let place = result.node.place.narrowed_to("is_incremental");
    result.problem = Some(Diagnostic::error(&message).at(&place).hint(hint));
    (result.status, result.message) = (Status::Fail, Some(message));
}
