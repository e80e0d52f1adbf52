//! Runs a selection. `run`, `build`, `test`, `seed` and `snapshot` are different plans for one
//! executor. Nothing here prints.

mod clone;
mod compile;
mod concurrency;
mod data_test;
mod defer_source;
mod executor;
mod freshness;
mod locate;
mod materialize;
mod microbatch;
mod operation;
mod plan;
mod prepare;
mod python;
mod scheduler;
mod seed;
mod shared_scan;
mod unit_test;

use std::sync::Arc;

use rayon::prelude::*;

pub use defer_source::DeferSource;
pub use materialize::export_location;
pub use operation::run_operation;
pub use seed::columns_unlike_dbts;

use crate::HashMap;
use crate::artifacts::{Artifacts, SqlFile};
use crate::context::Relation;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Engine;
use crate::graph::{Dag, NodeSet, members};
use crate::manifest::{Checkpoint, Compiled, Kind, Node, NodeId, NodeResult, Status};
use crate::parse::Parsed;

/// What is done with each selected node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Build it, or run it if it is a test.
    Execute,
    Compile,
    /// Fetch up to this many of its rows.
    Show(Option<usize>),
    Clone,
    Freshness,
}

pub struct Request<'r> {
    pub parsed: &'r Parsed,
    pub dag: &'r Dag,
    pub engine: Arc<Engine>,
    pub task: Task,
    pub selected: NodeSet,
    /// What was left out on purpose, and so is not built even where it is missing.
    pub excluded: NodeSet,
    /// Whether a failed test holds back what lies below its subject, as in `build`.
    pub tests_gate: bool,
    /// Where unselected parents may be read from, or what is cloned.
    pub defer_source: Option<DeferSource>,
    /// Nodes that are read from another relation, whatever else holds.
    pub redirects: HashMap<NodeId, Relation>,
    /// On a retry, how far each node had got.
    pub checkpoints: HashMap<NodeId, Checkpoint>,
    /// On a retry, what the command has built already, which is never read from elsewhere.
    pub built: NodeSet,
    /// Without these, no SQL files are written.
    pub artifacts: Option<Artifacts>,
}

impl<'r> Request<'r> {
    pub fn new(
        parsed: &'r Parsed,
        dag: &'r Dag,
        engine: &Arc<Engine>,
        task: Task,
        selected: NodeSet,
    ) -> Request<'r> {
        let (defer_source, redirects, checkpoints, artifacts) = Default::default();
        let (engine, excluded) = (engine.clone(), dag.set_of([]));
        Request {
            parsed,
            dag,
            engine,
            task,
            selected,
            excluded,
            tests_gate: false,
            defer_source,
            redirects,
            checkpoints,
            built: dag.set_of([]),
            artifacts,
        }
    }
}

/// How a run reports as it goes. Called from one thread only.
pub trait Progress {
    fn planned(&self, total: usize);
    fn started(&self, node: &Node);
    fn finished(&self, result: &NodeResult);
    /// Nothing more has happened for now.
    fn idle(&self);
}

#[derive(Default)]
pub struct RunResult {
    pub results: Vec<NodeResult>,
    /// By node.
    pub compiled: Vec<Option<Arc<Compiled>>>,
    /// The SQL files that are still to be written.
    pub files: Vec<SqlFile>,
}

impl RunResult {
    pub fn has_failures(&self) -> bool {
        self.results.iter().any(|result| result.status.is_failure())
    }
}

pub fn execute(mut request: Request, progress: &dyn Progress) -> Result<RunResult> {
    let invocation = &request.parsed.globals.invocation;
    if request.selected.is_clear() {
        invocation.warn(Diagnostic::warning(
            "NothingToDo",
            "nothing is selected, so there is nothing to do",
        ))?;
        return Ok(RunResult::default());
    }
    request.artifacts.as_ref().map_or(Ok(()), Artifacts::ensure_writable)?;
    let executor = prepare::prepare(&mut request)?;
    let results = match request.task {
        Task::Compile => {
            let ids: Vec<NodeId> = members(&request.selected).collect();
            ids.into_par_iter().map(|id| executor.node(id)).collect()
        }
        _ => run_in_order(&executor, &request, progress)?,
    };
    match request.engine.driver().failure() {
        Some(error) => Err(error),
        None => Ok(RunResult {
            results,
            compiled: executor.compiler.all(),
            files: executor.compiler.take_held_back(),
        }),
    }
}

fn run_in_order(
    executor: &executor::Executor,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Vec<NodeResult>> {
    let plan = plan::Plan::new(request);
    let invocation = &request.parsed.globals.invocation;
    let has_hooks = match request.task {
        Task::Freshness => invocation.options.behaviours.source_freshness_run_project_hooks,
        task => task == Task::Execute,
    };
    let hooks = |moment: &str| {
        let is_due = |node: &Node| {
            has_hooks
                && node.kind == Kind::Operation
                && node.tags.first().is_some_and(|tag| tag == moment)
        };
        let mut due: Vec<_> =
            request.parsed.manifest.iter().filter(|(_, node)| is_due(node)).collect();
        // Packages go first, by name, and the root project last.
        due.sort_by_key(|(_, node)| {
            (node.package == *request.parsed.globals.root_name(), node.package.clone())
        });
        due.into_iter().map(|(id, _)| id).collect::<Vec<_>>()
    };
    let (opening, closing) = (hooks("on-run-start"), hooks("on-run-end"));
    progress.planned(opening.len() + plan.len() + closing.len());
    prepare::schemas_and_exports(executor, request)?;
    if let (Some(artifacts), Task::Execute | Task::Clone) = (&request.artifacts, request.task) {
        artifacts.mark_run_unfinished()?;
    }

    let mut results = operation::run_hooks(executor, &opening, None, progress);
    let is_called_off = results.iter().any(|result| result.status == Status::Error)
        && (invocation.options.behaviours.skip_nodes_if_on_run_start_fails
            || invocation.options.fail_fast);
    results.extend(scheduler::run(plan, executor, is_called_off, progress)?);
    request.engine.resume();
    if results.iter().any(|result| result.status.is_failure()) {
        request.engine.recover();
    }
    materialize::restore_foreign_keys(executor);
    if !invocation.cancel.is_cancelled() {
        executor.compile_unused_ephemerals();
        results.extend(operation::run_hooks(executor, &closing, Some(&results), progress));
    }
    Ok(results)
}
