//! What must be settled before the first node runs: which parents are borrowed, which are built
//! because memory holds nothing yet, and which schemas are needed.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::compile::Compiler;
use super::executor::Executor;
use super::{Request, Task, materialize};
use crate::context::{Relation, Runtime};
use crate::diagnostic::Result;
use crate::engine::Session;
use crate::engine::duckdb::Reached;
use crate::graph::members;
use crate::manifest::{ConfigKey, Kind, Manifest, Materialization, Node, NodeId};
use crate::project::PackageId;
use crate::sql::RelationName;
use crate::{HashMap, HashSet, counted};

pub fn prepare(request: &mut Request) -> Result<Executor> {
    let (globals, manifest) = (&request.parsed.globals, &request.parsed.manifest);
    let session = Session::new(&request.engine);
    let (mut in_other_files, mut added, mut unbuilt_exports) =
        (HashSet::default(), Vec::new(), Vec::new());
    let fills_memory = request.task == Task::Execute || matches!(request.task, Task::Show(_));
    let is_scratch = |node: &Node| {
        globals.target.is_in_memory(&node.database) || request.engine.gate.mode.is_rehearsal()
    };

    let mut visited = request.selected.clone();
    let mut waiting: Vec<NodeId> =
        members(&request.selected).flat_map(|id| inputs(manifest, id)).collect();
    // Hooks and operations may name any node.
    let is_open_ended = request.selected.is_clear();
    waiting.extend(
        manifest
            .iter()
            .filter(|(_, n)| n.kind == Kind::Operation)
            .flat_map(|(_, n)| n.parents.clone())
            .filter(|_| request.defer_source.is_some()),
    );
    waiting.extend(manifest.iter().map(|(id, _)| id).filter(|_| is_open_ended));
    while let Some(id) = waiting.pop().filter(|_| request.task != Task::Clone) {
        let node = &manifest[id];
        if visited.put(id.index()) || request.redirects.contains_key(&id) {
            continue;
        }
        let borrowed = request
            .defer_source
            .as_ref()
            .filter(|_| !request.built.contains(id.index()))
            .and_then(|defer_source| Some((defer_source, defer_source.names.get(&id)?)));
        if node.is_ephemeral() {
            waiting.extend(&node.parents);
        } else if let Some((defer_source, theirs)) = borrowed {
            if defer_source.is_favoured || session.find(&node.relation())?.is_none() {
                let Reached { name: reached, is_foreign } =
                    defer_source.reach(theirs, &node.relation(), &globals.target, &session)?;
                request.redirects.insert(id, Relation::named(&reached));
                in_other_files.extend(is_foreign.then_some(id));
            }
        } else if fills_memory
            && node.has_relation()
            && is_scratch(node)
            && !request.excluded.contains(id.index())
        {
            if node.materialized() == Materialization::External
                && !request.engine.gate.mode.is_rehearsal()
            {
                unbuilt_exports.push(id);
            } else if session.find(&node.relation())?.is_none() {
                added.push(id);
                waiting.extend(&node.parents);
            }
        }
    }
    if !added.is_empty() {
        let names: Vec<String> = added.iter().take(5).map(|id| manifest[*id].label()).collect();
        let more = if added.len() > names.len() { ", ..." } else { "" };
        let count = counted(added.len(), "ancestor");
        globals.invocation.listener.info(&format!(
            "This database starts empty, so {count} will be built first: {}{more}",
            names.join(", ")
        ));
        request.selected.extend(added.iter().map(|id| id.index()));
    }
    let runtime = Arc::new(Runtime {
        globals: globals.clone(),
        manifest: manifest.clone(),
        engine: request.engine.clone(),
        selected: members(&request.selected).collect(),
        redirects: std::mem::take(&mut request.redirects),
        deferred: request
            .defer_source
            .as_ref()
            .map(|defer_source| defer_source.names.clone())
            .unwrap_or_default(),
        materialize: materialize::for_override,
        graph: OnceLock::new(),
    });
    Ok(Executor {
        compiler: Compiler::new(&runtime, request.artifacts.clone(), request.task),
        runtime,
        task: request.task,
        only_built: added.into_iter().collect(),
        in_other_files,
        unbuilt_exports,
        to_clone: request.defer_source.take().filter(|_| request.task == Task::Clone),
        checkpoints: std::mem::take(&mut request.checkpoints),
        unkeyed: Default::default(),
        scan_times: Default::default(),
    })
}

/// What a node reads. A unit test reads the inputs of its model, and not the model.
pub fn inputs(manifest: &Manifest, id: NodeId) -> Vec<NodeId> {
    let node = &manifest[id];
    match node.kind {
        Kind::UnitTest => {
            node.parents.iter().flat_map(|model| manifest[*model].parents.clone()).collect()
        }
        _ => node.parents.clone(),
    }
}

/// Whether the node may write where it is to. Asked of all before any is built.
fn admit(node: &Arc<Node>, executor: &Executor) -> Result<()> {
    let (gate, globals) = (&executor.runtime.engine.gate, &executor.runtime.globals);
    if !gate.has_off_limits() {
        return Ok(());
    }
    let mut admitted = gate.admit_relation(&node.relation());
    let is_only_read = executor
        .unbuilt_exports
        .iter()
        .any(|id| Arc::ptr_eq(&executor.runtime.manifest[*id], node));
    if node.materialized() == Materialization::External
        && executor.task == Task::Execute
        && !is_only_read
    {
        // What is wrong with a location is told when the model's turn comes.
        let location = materialize::export_location(node, globals);
        admitted = admitted
            .and(location.iter().try_for_each(|location| gate.admit_file(location).map(drop)));
    }
    admitted.map_err(|mut error| {
        error.message =
            format!("`{}` cannot be built, so nothing was: {}", node.label(), error.message);
        error
    })
}

pub fn schemas_and_exports(executor: &Executor, request: &Request) -> Result<()> {
    let (globals, manifest) = (&request.parsed.globals, &request.parsed.manifest);
    request.engine.driver().open()?;
    let is_written =
        |id: &NodeId| !matches!(executor.task_for(*id), Task::Show(_) | Task::Freshness);
    let written = members(&request.selected)
        .filter(is_written)
        .chain(executor.unbuilt_exports.iter().copied())
        .map(|id| &manifest[id]);
    let written: Vec<&Arc<Node>> =
        written.filter(|node| node.writes_relation(&globals.invocation.options)).collect();
    written.iter().try_for_each(|node| admit(node, executor))?;
    let wanted: HashMap<RelationName, &Arc<Node>> = written
        .into_iter()
        .map(|node| (RelationName::new(&node.database, &node.schema, ""), node))
        .collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let session = Session::new(&request.engine);
    let existing: BTreeSet<RelationName> = session
        .driver()
        .schemas(&session)?
        .iter()
        .map(|[database, schema]| RelationName::new(database, schema, "").folded())
        .collect();
    let missing: BTreeSet<&RelationName> =
        wanted.keys().filter(|schema| !existing.contains(&schema.folded())).collect();
    if let Some(schema) = missing.iter().find(|schema| {
        !existing.iter().any(|known| known.database.eq_ignore_ascii_case(&schema.database))
    }) {
        let (node, target) = (wanted[*schema], &globals.target.name);
        let message = format!(
            "`{}` is to be built in the database `{}`, which the target `{target}` does not have",
            node.name, schema.database
        );
        return Err(node
            .config
            .error(ConfigKey::Database, message)
            .at(&node.place)
            .hint("add it to the target's `attach`"));
    }
    let missing: Vec<&RelationName> = missing.into_iter().collect();
    for schemas in missing.chunk_by(|a, b| a.database == b.database) {
        if globals.macros.is_ours(PackageId::ROOT, "create_schema") {
            session.driver().create_schemas(&session, schemas).map_err(|mut error| {
                error.place = None;
                error
            })?;
        } else {
            schemas.iter().try_for_each(|schema| executor.create_schema_by_macro(schema))?;
        }
    }
    executor.unbuilt_exports.iter().try_for_each(|id| executor.register_export(*id))
}
