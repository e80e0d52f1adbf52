//! What compiling a node gives: its SQL, where each part was written, and all that the render read.

use std::sync::{Arc, Mutex};

use indexmap::IndexSet;

use super::node::NodeId;
use crate::diagnostic::Place;
use crate::jinja::{SourceMap, Value};
use crate::lock;
use crate::project::Input;
use crate::sql::MappedSql;

#[derive(Default)]
pub struct Compiled {
    /// Without the CTEs of the ephemeral models that it uses.
    pub body: String,
    /// Of the body, until `release_map`.
    pub map: Mutex<SourceMap>,
    /// Where the node is written.
    pub origin: Option<Place>,
    /// Those models, each after the ones that it uses itself.
    pub ctes: Vec<Cte>,
    /// With them, where there are any.
    pub injected: Option<String>,
    /// By the body. Each CTE has its own.
    pub reads: Reads,
}

#[derive(Clone)]
pub struct Cte {
    pub node: NodeId,
    pub compiled: Arc<Compiled>,
}

/// All that a render read besides its own text. While none of it changes, neither does the SQL.
#[derive(Default)]
pub struct Reads {
    /// The ids of the macros that the node itself called, some of which parsing may not have reached.
    pub direct_macros: Vec<Arc<str>>,
    /// The ids of those called at any depth.
    pub macros: Vec<Arc<str>>,
    /// What `ref` and `source` named.
    pub nodes: IndexSet<NodeId>,
    pub inputs: Vec<Input>,
    pub ambient: Vec<Ambient>,
    pub database_calls: Vec<DatabaseCall>,
}

/// What can differ between two commands that have the same files, variables and target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ambient {
    Clock,
    Chance,
    /// The command's id, thread, flags or selection.
    Invocation,
    /// Other nodes, through `graph`.
    Graph,
}

/// A method of `adapter` that needs the database. A query is a call of `execute`.
pub struct DatabaseCall {
    pub method: String,
    pub arguments: Vec<Value>,
}

impl Compiled {
    pub fn sql(&self) -> &str {
        self.injected.as_ref().unwrap_or(&self.body)
    }

    /// A map can be many times the size of its SQL, which a run keeps to its end.
    pub fn release_map(&self) {
        *lock(&self.map) = SourceMap::default();
    }

    /// The body, and that of each CTE.
    pub fn parts(&self) -> impl Iterator<Item = MappedSql<'_>> {
        let all = std::iter::once(self).chain(self.ctes.iter().map(|cte| &*cte.compiled));
        all.map(|part| MappedSql {
            text: &part.body,
            map: lock(&part.map).clone(),
            origin: part.origin.as_ref(),
        })
    }
}
