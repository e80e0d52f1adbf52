//! Answers the built-in tests of a relation's columns all in one scan.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::data_test::{counting_sql, passed};
use super::executor::{Executor, NodeRunner};
use crate::context::{Globals, test_arguments};
use crate::diagnostic::Result;
use crate::jinja::{Args, Value};
use crate::manifest::{ConfigKey, Node, NodeId, NodeResult};
use crate::{Json, bail, lock, sql};

/// How many scans a run has made, and how long they took.
#[derive(Default)]
pub struct ScanTimes(Mutex<(u32, Duration)>);

impl ScanTimes {
    fn add(&self, took: Duration) {
        let mut times = lock(&self.0);
        *times = (times.0 + 1, times.1 + took);
    }

    /// Whether the relations have proved so small that asking for a type costs more than it saves.
    fn are_quick(&self) -> bool {
        const QUICK: Duration = Duration::from_millis(8);
        let (count, total) = *lock(&self.0);
        total < QUICK * count
    }
}

/// Whether it is one of our tests of a plain column, with nothing set that changes what it counts.
pub fn can_share_scan(node: &Node, globals: &Globals) -> bool {
    let Some(test) =
        node.generic_test().filter(|test| test.namespace.is_none() && node.parents.len() == 1)
    else {
        return false;
    };
    let own_arguments: &[&str] = match test.name.as_str() {
        "unique" | "not_null" => &["model", "column_name"],
        "accepted_values" => &["model", "column_name", "values", "quote"],
        _ => return false,
    };
    let is_column = |name: &str| matches!(&sql::tokens(name).collect::<Vec<_>>()[..], [only] if only.is_name() && !name.starts_with(|c: char| c.is_ascii_digit()));
    let package = globals.package_index(&node.package);
    test.kwargs.get("column_name").and_then(Json::as_str).is_some_and(is_column)
        && test.kwargs.keys().all(|key| own_arguments.contains(&key.as_str()))
        && [
            ConfigKey::Where,
            ConfigKey::Limit,
            ConfigKey::FailCalc,
            ConfigKey::WarnIf,
            ConfigKey::ErrorIf,
            ConfigKey::Materialized,
            ConfigKey::SqlHeader,
        ]
        .iter()
        .all(|key| node.config.is_default(*key))
        && !node.stores_failures(&globals.invocation.options)
        && globals.has_only_our_tests(package)
}

/// One scan shows which of these tests pass. It claims nothing of the others, nor of any if it
/// fails: those are run alone, so each test ends just as it would have by itself.
pub fn passes_of_one_scan(executor: &Executor, ids: &[NodeId]) -> Vec<Option<NodeResult>> {
    let (session, started) = (executor.session(), Instant::now());
    let mut runners: Vec<NodeRunner> =
        ids.iter().map(|id| executor.runner(*id, &session)).collect();
    let found = scan_sql(executor, &mut runners).and_then(|query| session.query(&query));
    let holds = found.ok().and_then(|mut found| found.rows.pop()).unwrap_or_default();
    session.close();
    executor.scan_times.add(started.elapsed());
    runners
        .iter()
        .zip(holds)
        .map(|(runner, holds)| holds.is_true().then(|| runner.conclude(Ok(passed(runner)))))
        .collect()
}

/// A query for one row that says of each test whether it holds.
fn scan_sql(executor: &Executor, runners: &mut [NodeRunner]) -> Result<String> {
    let (mut conditions, mut keys, mut relation) = (Vec::new(), Vec::new(), String::new());
    for runner in runners.iter_mut() {
        let compiled = runner.compile()?;
        let (scope, node) = (&runner.scope, runner.node);
        counting_sql(scope, node, compiled.sql().to_owned(), Value::None)?;
        let Some(test) = node.generic_test() else { bail!("not a generic test") };
        let mut vm = scope.interpreter();
        let mut args = test_arguments(scope, &mut vm, test, &node.place)?;
        relation = args.take("model").unwrap_or_default().to_string();
        let column = test.kwargs["column_name"].as_str().filter(|_| test.name == "unique");
        keys.extend(column.map(|column| (conditions.len(), column)));
        let args = args.with("test", &test.name);
        conditions.push(scope.call_in(&mut vm, "pintail_test_holds", args)?.to_string());
    }
    let query = match keys[..] {
        [(at, key)]
            if !executor.scan_times.are_quick() && is_integer(&runners[0], &relation, key) =>
        {
            conditions.remove(at);
            let args = [relation.into(), key.into(), conditions.into_iter().collect(), at.into()];
            runners[0].scope.call("pintail_scan_by_bits", Args::of(args))?.to_string()
        }
        _ => format!("select {} from {relation}", conditions.join(", ")),
    };
    Ok(executor.compiler.complete(query, &runners[0].scope)?.sql().to_owned())
}

fn is_integer(runner: &NodeRunner, relation: &str, column: &str) -> bool {
    if runner.executor.runtime.manifest[runner.node.parents[0]].is_ephemeral() {
        return false;
    }
    let described = runner.session.describe(&format!("select {column} from {relation}"));
    described.is_ok_and(|columns| {
        columns.iter().all(|column| matches!(&*column.data_type, "INTEGER" | "BIGINT"))
    })
}
