//! What builds have shown: that this recipe, from these inputs, gives that. It stays true whoever
//! writes to the database, so nothing has to be forgotten before a write, and a kill can only cost a rebuild.

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use crate::HashMap;
use crate::sql::{Mentions, RelationName};

/// Each by the name that a message gives it, in order.
pub type Inputs = Vec<(String, Digest)>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Proofs {
    /// By `key_of` the relation.
    pub relations: HashMap<String, Proof>,
    /// By a test's id and environment, all that it last passed on.
    pub passes: HashMap<Digest, Digest>,
    /// By environment, when its reused relations were last entered in the records, in seconds since 1970.
    pub recorded_at: HashMap<Digest, i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Proof {
    /// The node's SQL, hooks and config.
    pub recipe: Digest,
    /// The programs' versions, and the settings.
    pub environment: Digest,
    pub inputs: Inputs,
    pub order: Order,
    /// What the relation held, as its readers see it.
    pub output: Digest,
    /// As the catalog lists it, which is asked once, when the run ends.
    pub definition: Option<Digest>,
    pub view: Option<View>,
}

/// How the rows that a query read were stored, which a table made from them may pass on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Order {
    pub of_inputs: Digest,
    /// Whether the query's own rows depend on it.
    pub is_minded: bool,
}

/// A view as its model has it, which DuckDB spells in another way.
#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    pub query: Digest,
    pub mentions: Mentions,
    /// An edit gave the same rows, so while its digest is the first of these, readers see the second.
    pub alias: Option<(Digest, Digest)>,
}

pub(super) fn key_of(name: &RelationName) -> String {
    name.folded().to_string()
}
