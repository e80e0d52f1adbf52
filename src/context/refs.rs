//! `ref`, `source` and `metric`: noted while parsing, resolved while running.

use std::sync::Arc;

use super::relation::Relation;
use super::scope::{Phase, RunScope, Scope};
use super::text;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::jinja::{Args, Interpreter, Value};
use crate::manifest::{ConfigKey, Kind, Node, Ref};
use crate::{bail, lock, sql};

pub(super) fn reference(scope: &Arc<Scope>, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let version = args
        .named
        .iter()
        .find(|(key, value)| matches!(&**key, "v" | "version") && !value.is_nothing());
    let version = version.map(|(_, version)| version.to_json());
    let name = |value: &Value| match value.as_str() {
        Some(name) => Ok(name.to_owned()),
        None => Err(Diagnostic::error(format!(
            "ref() takes a model's name as text, and got {}",
            value.repr()
        ))),
    };
    let wanted = match &args.positional[..] {
        [model] | [Value::None, model] => Ref::Node { package: None, name: name(model)?, version },
        [package, model] => {
            Ref::Node { package: Some(name(package)?), name: name(model)?, version }
        }
        _ => bail!("ref() takes a model's name, or a package's and a model's"),
    };
    resolve(scope, vm, wanted)
}

pub(super) fn source(scope: &Arc<Scope>, vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [source, table] = args.bind("source", 2, ["source_name", "table_name"])?;
    resolve(scope, vm, Ref::Source { source: text(source), table: text(table) })
}

pub(super) fn metric(scope: &Arc<Scope>, vm: &mut Interpreter, mut args: Args) -> Result<Value> {
    let name = text(args.positional.pop());
    if scope.run().is_none() {
        resolve(scope, vm, Ref::Metric { name: name.clone() })?;
    }
    Ok(name.into())
}

fn resolve(scope: &Arc<Scope>, vm: &Interpreter, wanted: Ref) -> Result<Value> {
    match &scope.phase {
        Phase::Parse(parsing) => {
            let written_at = vm.outermost_place().filter(Place::is_in_a_file);
            let place = written_at.or_else(|| scope.node.as_ref().map(|node| node.place.clone()));
            lock(&parsing.declared).refs.extend(place.map(|place| (wanted, place)));
            // As in dbt, which cannot know the answer yet either.
            Ok(Value::object(scope.this().unwrap_or_else(|| Relation::in_target(&scope.globals))))
        }
        Phase::Run(running) => relation_of(scope, running, &wanted),
    }
}

fn relation_of(scope: &Scope, running: &RunScope, wanted: &Ref) -> Result<Value> {
    let runtime = &running.runtime;
    let (globals, manifest) = (&scope.globals, &runtime.manifest);
    let package = &globals.project.packages[scope.package].name;
    let Some(id) = manifest.resolve(wanted, globals.root_name(), package) else {
        return Err(manifest.not_found(wanted));
    };
    let target = &manifest[id];
    if let Some(fixtures) = &running.variation.fixtures {
        return fixtures.get(&id).cloned().map(Value::object).ok_or_else(|| {
            Diagnostic::error(format!("the unit test gives no rows for {wanted}"))
                .hint(format!("add `- {{input: \"{wanted}\", rows: []}}` under `given`"))
        });
    }
    let is_unknown_to =
        |node: &&Arc<Node>| target.kind != Kind::Source && !node.parents.contains(&id);
    if let Some(node) = scope.node.as_ref().filter(is_unknown_to) {
        let message = format!(
            "{wanted} was not reached while `{}` was parsed, so it is no dependency",
            node.name
        );
        return Err(Diagnostic::error(message)
            .hint(format!("add the line `-- depends_on: {{{{ {wanted} }}}}`")));
    }
    let mut relation = match runtime.redirects.get(&id) {
        Some(defer_source) => defer_source.clone(),
        None if target.is_ephemeral() => {
            if scope.node.is_none() {
                bail!("`{}` is ephemeral, and an operation has no query to put it in", target.name);
            }
            Relation::cte(cte_name(target), globals)
        }
        None => Relation::readable(target, globals)?,
    };
    lock(&running.reads).nodes.insert(id);
    let options = &globals.invocation.options;
    relation.is_emptied = options.empty;
    let is_sampled =
        scope.node.as_ref().is_some_and(|node| matches!(node.kind, Kind::Model | Kind::Snapshot));
    let periods = scope
        .batch()
        .map(|(_, period)| *period)
        .into_iter()
        .chain(options.sample.filter(|_| is_sampled));
    let overlap = periods.reduce(|a, b| crate::invocation::Period {
        start: a.start.max(b.start),
        end: a.end.min(b.end),
    });
    relation.period = target.config.text(ConfigKey::EventTime).map(String::from).zip(overlap);
    Ok(Value::object(relation))
}

/// What an ephemeral model is called inside the queries that use it.
pub fn cte_name(node: &Node) -> String {
    let name = format!("__dbt__cte__{}", node.alias);
    if sql::is_plain_name(&name) { name } else { sql::identifier(&name) }
}
