//! The JSON events by which Dagster, Cosmos and OpenLineage follow a node. Text output has none of
//! them, and pays for none.

use jiff::Timestamp;
use serde_json::json;

use super::console::{Console, LogLevel};
use super::log_event::LogEvent;
use crate::Json;
use crate::diagnostic::Diagnostic;
use crate::manifest::{ConfigKey, Kind, Node, NodeResult, Status, iso_time};

/// A node's place in the run, as in "3 of 8".
#[derive(Clone, Copy)]
pub struct Position {
    pub index: usize,
    pub total: usize,
}

pub fn started(console: &Console, node: &Node, Position { index, total }: Position) {
    let tell = |level, event, status| {
        console.record(level, event, || {
            let info = node_info(node, status, Timestamp::now());
            let data = json!({"index": index, "total": total, "node_info": info});
            (format!("{status} {}", node.id), data)
        });
    };
    if node.kind == Kind::Operation {
        tell(LogLevel::Info, LogEvent::LogHookStartLine, "started");
    } else {
        tell(LogLevel::Debug, LogEvent::NodeStart, "started");
        tell(LogLevel::Info, LogEvent::LogStartLine, "started");
        tell(LogLevel::Debug, LogEvent::NodeExecuting, "executing");
    }
}

pub fn compiled(console: &Console, node: &Node) {
    console.record(LogLevel::Debug, LogEvent::WritingInjectedSQLForNode, || {
        let info = node_info(node, "compiling", Timestamp::now());
        (format!("compiled {}", node.id), json!({"node_info": info}))
    });
}

/// For a node that is skipped without having been started: OpenLineage ends only what has begun.
pub fn passed_over(console: &Console, node: &Node) {
    if node.kind != Kind::Operation {
        console.record(LogLevel::Debug, LogEvent::NodeStart, || {
            let info = node_info(node, "started", Timestamp::now());
            (format!("reached {}", node.id), json!({"node_info": info}))
        });
    }
}

/// `line` is what text output says of the result.
pub fn finished(
    console: &Console,
    result: &NodeResult,
    Position { index, total }: Position,
    level: LogLevel,
    line: &str,
) {
    let (node, status) = (&result.node, result.status.name());
    let (seconds, failures) = (result.elapsed().as_secs_f64(), result.failures.unwrap_or(0));
    console.record(level, result_event(result), || {
        let data = json!({
            "index": index, "total": total, "status": status, "name": node.name,
            "num_failures": failures, "execution_time": seconds, "node_info": result_info(result),
        });
        (line.to_owned(), data)
    });
    if node.kind == Kind::Operation {
        return;
    }
    console.record(LogLevel::Debug, LogEvent::NodeFinished, || {
        let steps = result.steps().map(|(name, started, completed)| {
            json!({"name": name, "started_at": iso_time(started), "completed_at": iso_time(completed)})
        });
        let run_result = json!({
            "status": status, "message": result.message.as_deref().unwrap_or_default(),
            "num_failures": failures, "execution_time": seconds, "thread": result.thread,
            "adapter_response": result.adapter_response(), "timing_info": steps.collect::<Json>(),
        });
        let data = json!({"node_info": result_info(result), "run_result": run_result});
        (format!("finished {}", node.id), data)
    });
}

fn result_event(result: &NodeResult) -> LogEvent {
    match (result.node.kind, result.status) {
        (Kind::Operation, _) => LogEvent::LogHookEndLine,
        (_, Status::Skipped) => LogEvent::SkippingDetails,
        (_, Status::NoOp) => LogEvent::LogNodeNoOpResult,
        (Kind::Test | Kind::UnitTest, _) => LogEvent::LogTestResult,
        (Kind::Seed, _) => LogEvent::LogSeedResult,
        (Kind::Snapshot, _) => LogEvent::LogSnapshotResult,
        (Kind::Source, _) => LogEvent::LogFreshnessResult,
        _ => LogEvent::LogModelResult,
    }
}

/// As in dbt, one event names the node and the next says what is wrong with it.
pub fn problem(console: &Console, result: &NodeResult, problem: &Diagnostic) {
    let node = &result.node;
    let (level, word, heading, body) = if problem.is_error() {
        (LogLevel::Error, "Failure", LogEvent::RunResultFailure, LogEvent::RunResultError)
    } else {
        (LogLevel::Warn, "Warning", LogEvent::RunResultWarning, LogEvent::RunResultWarningMessage)
    };
    console.record(level, heading, || {
        let (kind, path) = (node.kind.name(), &node.place.file.name);
        let data = json!({
            "resource_type": kind, "node_name": node.name, "path": path, "node_info": result_info(result),
        });
        (format!("{word} in {kind} {} ({path})", node.name), data)
    });
    console.record(level, body, || {
        let text = console.render(problem);
        let data = json!({"msg": text, "node_info": result_info(result)});
        (text, data)
    });
}

fn result_info(result: &NodeResult) -> Json {
    let started = result.timing.map_or_else(Timestamp::now, |timing| timing.started);
    let mut info = node_info(&result.node, result.status.name(), started);
    if let Some(timing) = result.timing {
        info["node_finished_at"] = iso_time(timing.finished).into();
    }
    info
}

/// dbt's events are protocol buffers, which spell a missing text as an empty one.
pub fn node_info(node: &Node, status: &str, started: Timestamp) -> Json {
    let checksum = node.checksum.as_ref().map_or("", |(_, sum)| sum);
    json!({
        "unique_id": &*node.id, "node_name": node.name, "node_path": node.path,
        "resource_type": node.kind.name(), "node_checksum": checksum,
        "materialized": node.config.text(ConfigKey::Materialized).unwrap_or_default(),
        "meta": node.config.value(ConfigKey::Meta), "node_status": status,
        "node_started_at": iso_time(started), "node_finished_at": "",
        "node_relation": {
            "database": node.database, "schema": node.schema, "alias": node.alias,
            "relation_name": node.relation_name.as_deref().unwrap_or_default(),
        },
    })
}
