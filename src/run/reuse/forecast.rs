//! What a run with reuse would do with one node, found without building anything.

use std::sync::Arc;

use super::{Verdict, examine};
use crate::diagnostic::Result;
use crate::engine::Engine;
use crate::graph::members;
use crate::manifest::{Kind, NodeId};
use crate::run::executor::Executor;
use crate::run::{Request, open_ledger, plan_for};

pub enum Forecast {
    Reused,
    Built {
        why: String,
    },
    /// It is up to date with its parents as they are, but this ancestor would be built.
    DependsOn {
        ancestor: String,
        why: String,
    },
    /// The database cannot be asked.
    Unknown {
        why: String,
    },
}

/// The request selects the node and its ancestors.
pub fn forecast(request: &Request, engine: &Arc<Engine>, id: NodeId) -> Result<Forecast> {
    let plan = plan_for(request, engine)?;
    let executor = Executor::new(request, &plan, engine, open_ledger(request, engine)?);
    if let Some(why) = why_built(&executor, id) {
        return Ok(Forecast::Built { why });
    }
    let manifest = &request.parsed.manifest;
    let ancestors =
        members(&request.selected).filter(|other| *other != id && manifest[*other].has_relation());
    for ancestor in ancestors {
        if let Some(why) = why_built(&executor, ancestor) {
            return Ok(Forecast::DependsOn { ancestor: manifest[ancestor].label(), why });
        }
    }
    Ok(Forecast::Reused)
}

fn why_built(executor: &Executor, id: NodeId) -> Option<String> {
    let mut runner = executor.runner(id, &executor.session());
    if runner.node.kind != Kind::Seed
        && let Err(error) = runner.compile()
    {
        return Some(format!("it does not compile as things stand: {}", error.message));
    }
    match examine(&runner)? {
        Verdict::Reuse => None,
        Verdict::Build { why, .. } => Some(why),
    }
}
