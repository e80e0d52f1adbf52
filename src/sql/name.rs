//! The one type that names a relation.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::identifier;

/// The full name of a relation, which prints quoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RelationName {
    pub database: String,
    pub schema: String,
    pub name: String,
}

impl RelationName {
    pub fn new(database: &str, schema: &str, name: &str) -> RelationName {
        RelationName { database: database.into(), schema: schema.into(), name: name.into() }
    }

    /// DuckDB takes names that differ only in the case of ASCII letters to be the same.
    pub fn folded(&self) -> RelationName {
        let [database, schema, name] =
            [&self.database, &self.schema, &self.name].map(|part| part.to_ascii_lowercase());
        RelationName { database, schema, name }
    }

    pub fn quoted_schema(&self) -> String {
        format!("{}.{}", identifier(&self.database), identifier(&self.schema))
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.quoted_schema(), identifier(&self.name))
    }
}
