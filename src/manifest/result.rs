//! What became of a node in a run.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::compiled::Compiled;
use super::node::Node;
use crate::Json;
use crate::diagnostic::Diagnostic;
use crate::engine::{Milestone, Rows};
use crate::invocation::Period;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Success,
    Pass,
    Warn,
    Fail,
    Error,
    /// A freshness query that could not be run.
    RuntimeError,
    /// Some batches of a microbatch model failed.
    PartialSuccess,
    Skipped,
    NoOp,
    /// It was not built, since it would have come out as it is.
    Reused,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Success => "success",
            Status::Pass => "pass",
            Status::Warn => "warn",
            Status::Fail => "fail",
            Status::Error => "error",
            Status::RuntimeError => "runtime error",
            Status::PartialSuccess => "partial success",
            Status::Skipped => "skipped",
            Status::NoOp => "no-op",
            Status::Reused => "reused",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Status::Fail | Status::Error | Status::RuntimeError | Status::PartialSuccess)
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub started: Timestamp,
    pub compiled: Timestamp,
    pub finished: Timestamp,
}

#[derive(Clone, Default)]
pub struct Batches {
    pub successful: Vec<Period>,
    pub failed: Vec<Period>,
}

/// How far a node had got when it stopped. A second turn or `retry` carries on from there.
#[derive(Clone, Default)]
pub struct Checkpoint {
    pub milestones: Vec<Milestone>,
    pub batches: Option<Batches>,
    /// The node's checksum and SQL at the time.
    pub checksum: Option<String>,
    pub sql: Option<String>,
}

#[derive(Clone)]
pub struct NodeResult {
    pub node: Arc<Node>,
    pub status: Status,
    pub message: Option<String>,
    /// What to show for a failure or a warning.
    pub problem: Option<Diagnostic>,
    pub failures: Option<i64>,
    pub rows_affected: Option<u64>,
    /// Whether its result was known from an earlier run. A test then still has the status `pass`.
    pub is_reused: bool,
    /// Whether this run made or changed the node's relation.
    pub is_written: bool,
    /// Whether it wrote anything, there or elsewhere, that no rollback took back.
    pub has_lasting_writes: bool,
    /// What it had committed, if it did not finish.
    pub milestones: Vec<Milestone>,
    pub timing: Option<Timing>,
    pub thread: String,
    pub compiled: Option<Arc<Compiled>>,
    pub batches: Option<Batches>,
    pub freshness: Option<Freshness>,
    /// The rows that `show` fetched, or a few of a failing test's.
    pub preview: Option<Arc<Rows>>,
}

/// When a source was last loaded, and when that was asked.
#[derive(Clone, Copy)]
pub struct Freshness {
    pub loaded_at: Timestamp,
    pub checked_at: Timestamp,
    pub age_in_seconds: f64,
}

impl NodeResult {
    pub fn new(node: &Arc<Node>, status: Status) -> NodeResult {
        NodeResult {
            node: node.clone(),
            status,
            message: None,
            problem: None,
            failures: None,
            rows_affected: None,
            is_reused: false,
            is_written: false,
            has_lasting_writes: false,
            milestones: Vec::new(),
            timing: None,
            thread: std::thread::current().name().unwrap_or("main").to_owned(),
            compiled: None,
            batches: None,
            freshness: None,
            preview: None,
        }
    }

    /// A node that is skipped for a broken ephemeral parent carries that one's error.
    pub fn is_failure(&self) -> bool {
        self.status.is_failure() || (self.status == Status::Skipped && self.problem.is_some())
    }

    pub fn saying(mut self, message: impl Into<String>) -> NodeResult {
        self.message = Some(message.into());
        self
    }

    pub fn elapsed(&self) -> Duration {
        self.timing.map_or(Duration::ZERO, |timing| {
            timing.finished.duration_since(timing.started).unsigned_abs()
        })
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            milestones: self.milestones.clone(),
            batches: self.batches.clone(),
            checksum: self.node.checksum.as_ref().map(|(_, sum)| sum.clone()),
            sql: self.compiled.as_ref().map(|compiled| compiled.sql().to_owned()),
        }
    }

    pub fn adapter_response(&self) -> Json {
        match (self.status, self.rows_affected) {
            // dbt's schema has room here, and nowhere else, for what `retry` must know.
            _ if !self.milestones.is_empty() => {
                json!({"committed": self.milestones, "checksum": self.checkpoint().checksum})
            }
            _ if self.is_reused => json!({"_message": "REUSED"}),
            (Status::Error | Status::Skipped | Status::NoOp, _) => json!({}),
            (_, Some(rows)) => json!({"_message": self.message, "rows_affected": rows}),
            (_, None) => json!({"_message": "OK"}),
        }
    }

    /// Each step's name, start and end.
    pub fn steps(&self) -> impl Iterator<Item = (&'static str, Timestamp, Timestamp)> {
        self.timing
            .into_iter()
            .flat_map(|t| [("compile", t.started, t.compiled), ("execute", t.compiled, t.finished)])
    }
}

pub fn iso_time(instant: Timestamp) -> String {
    format!("{instant:.6}")
}
