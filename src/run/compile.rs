//! Renders a node when its turn comes, and puts in the ephemeral models that it uses.

use std::sync::{Arc, Mutex, OnceLock};

use super::Task;
use crate::artifacts::{Artifacts, SqlFile};
use crate::context::{Runtime, Scope, cte_name, hide_built_in_frames, test_arguments};
use crate::diagnostic::Result;
use crate::manifest::{Code, Compiled, ConfigKey, Kind, Node, NodeId};
use crate::{HashSet, lock, sql};

pub struct Compiler {
    runtime: Arc<Runtime>,
    pub artifacts: Option<Artifacts>,
    done: Vec<OnceLock<Arc<Compiled>>>,
    task: Task,
    /// Files that wait for the end of the run, when a core is idle as the database closes.
    held_back: Mutex<Vec<SqlFile>>,
    /// Files that the scheduler writes as soon as it is free, so that no node waits for its own.
    due: Mutex<Vec<SqlFile>>,
}

impl Compiler {
    pub fn new(runtime: &Arc<Runtime>, artifacts: Option<Artifacts>, task: Task) -> Compiler {
        Compiler {
            runtime: runtime.clone(),
            artifacts,
            task,
            held_back: Mutex::default(),
            due: Mutex::default(),
            done: runtime.manifest.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn all(&self) -> Vec<Option<Arc<Compiled>>> {
        self.done.iter().map(|slot| slot.get().cloned()).collect()
    }

    pub fn has_compiled(&self, id: NodeId) -> bool {
        self.done[id.index()].get().is_some()
    }

    /// Renders the node, keeps the result for the manifest, and writes it to `target/compiled`.
    pub fn compile(&self, id: NodeId, scope: &Arc<Scope>) -> Result<Arc<Compiled>> {
        let node = &self.runtime.manifest[id];
        if let Some(done) = self.done[id.index()].get().filter(|_| node.is_ephemeral()) {
            return Ok(done.clone());
        }
        if node.is_python() && node.materialized().is_only_a_query() {
            let error = node
                .config
                .error(ConfigKey::Materialized, "a Python model's rows have to be stored");
            return Err(error.hint("make it a table, incremental or external"));
        }
        let compiled = Arc::new(self.with_ephemerals(render(node, scope)?, scope)?);
        self.write(node, compiled.sql())?;
        self.done[id.index()].set(compiled.clone()).ok();
        Ok(compiled)
    }

    /// A model's file is there to read while it runs. A test's can wait.
    pub fn write(&self, node: &Node, sql: &str) -> Result<()> {
        let Some(artifacts) = &self.artifacts else { return Ok(()) };
        let file = SqlFile { stage: "compiled", path: node.output_path(), sql: sql.to_owned() };
        match (self.task, node.kind) {
            (Task::Execute, Kind::Test) => lock(&self.held_back).push(file),
            (Task::Execute, _) => lock(&self.due).push(file),
            _ => artifacts.write_sql(&file)?,
        }
        Ok(())
    }

    /// One that cannot be written is tried again at the end of the run, which tells of the failure.
    pub fn write_due(&self) {
        let mut due = std::mem::take(&mut *lock(&self.due));
        due.retain(|file| self.artifacts.as_ref().is_some_and(|all| all.write_sql(file).is_err()));
        lock(&self.held_back).append(&mut due);
    }

    pub fn hold_back(&self, stage: &'static str, node: &Node, sql: String) {
        if self.artifacts.is_some() {
            lock(&self.held_back).push(SqlFile { stage, path: node.output_path(), sql });
        }
    }

    pub fn take_held_back(&self) -> Vec<SqlFile> {
        self.write_due();
        std::mem::take(&mut lock(&self.held_back))
    }

    /// `body` has just been rendered in `scope`.
    pub fn with_ephemerals(&self, body: String, scope: &Scope) -> Result<Compiled> {
        let (mut ctes, mut known) = (Vec::new(), HashSet::default());
        for id in scope
            .take_ephemerals()
            .into_iter()
            .filter(|_| self.runtime.globals.invocation.options.inject_ephemeral_ctes)
        {
            if !known.contains(&id) {
                let inner = self.ephemeral(id, scope)?;
                ctes.extend(inner.ctes.iter().copied().chain([id]).filter(|id| known.insert(*id)));
            }
        }
        let cte = |id: &NodeId| {
            Ok(format!(
                " {} as (\n{}\n)",
                cte_name(&self.runtime.manifest[*id]),
                self.ephemeral(*id, scope)?.body
            ))
        };
        let texts = ctes.iter().map(cte).collect::<Result<Vec<_>>>()?;
        Ok(Compiled {
            injected: (!ctes.is_empty()).then(|| sql::with_ctes(&body, &texts)),
            body,
            ctes,
            macros: scope.take_macros(),
        })
    }

    /// On the connection of the node that needs it.
    pub fn ephemeral(&self, id: NodeId, user: &Scope) -> Result<Arc<Compiled>> {
        match self.done[id.index()].get() {
            Some(done) => Ok(done.clone()),
            None => self.compile(
                id,
                &Arc::new(Scope::running(
                    &self.runtime,
                    user.session()?,
                    Some(&self.runtime.manifest[id]),
                )),
            ),
        }
    }
}

pub fn render(node: &Node, scope: &Arc<Scope>) -> Result<String> {
    let mut vm = scope.interpreter();
    let rendered = match (&node.code, node.generic_test()) {
        (Code::Sql { template, .. }, _) => vm.render(template),
        (_, Some(test)) => test_arguments(scope, &mut vm, test, &node.place)
            .and_then(|args| scope.call_in(&mut vm, &test.macro_name(), args))
            .map(|sql| sql.to_string()),
        (code, _) => Ok(code.text().to_owned()),
    };
    rendered.map_err(|error| hide_built_in_frames(error, &node.place))
}
