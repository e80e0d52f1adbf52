//! Which tables and views exist. Each database is listed once, since a listing costs as much for
//! one relation as for all of them.

use std::sync::Mutex;

use super::session::Session;
use super::statement::Effect;
use crate::diagnostic::Result;
use crate::sql::{self, RelationName, literal};
use crate::{HashMap, HashSet, lock};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RelationKind {
    Table,
    View,
}

impl RelationKind {
    pub fn as_str(self) -> &'static str {
        match self {
            RelationKind::Table => "table",
            RelationKind::View => "view",
        }
    }
}

impl RelationName {
    /// A condition on the columns of `duckdb_tables()` and its like, where `column` holds the name.
    pub fn condition(&self, column: &str) -> String {
        let same =
            |column: &str, value: &str| format!("lower({column}) = lower({})", literal(value));
        let parts = [
            ("database_name", &self.database),
            ("schema_name", &self.schema),
            (column, &self.name),
        ];
        parts.map(|(column, value)| same(column, value)).join(" and ")
    }
}

/// A relation that exists, with its name as the database spells it.
#[derive(Clone, Debug)]
pub struct CatalogEntry {
    pub name: RelationName,
    pub kind: RelationKind,
}

#[derive(Default)]
pub(super) struct Catalog(Mutex<Listing>);

#[derive(Default)]
struct Listing {
    /// By database, then by folded name.
    databases: HashMap<String, HashMap<RelationName, CatalogEntry>>,
    /// The words of statements that may have made, dropped or renamed a relation.
    stale: HashSet<String>,
    /// A database that was made as it was opened, while no statement can have put anything in it.
    /// It needs no listing, and DuckDB's first takes as long as building a dozen small models.
    untouched: Option<String>,
}

impl Catalog {
    pub fn forget_all(&self) {
        *lock(&self.0) = Listing::default();
    }

    pub fn note_untouched(&self, database: Option<String>) {
        lock(&self.0).untouched = database;
    }

    pub fn forget_listings(&self) {
        let mut listing = lock(&self.0);
        listing.databases.clear();
        listing.untouched = None;
    }

    /// Stops trusting whatever a project's statement may have changed.
    pub fn invalidate_after(&self, statement: &str, effect: Effect) {
        const ENOUGH_FOR_A_RENAME: usize = 16;
        let word = |token: sql::Token| {
            token.string().unwrap_or_else(|| sql::unquoted(token.text)).to_ascii_lowercase()
        };
        let opening = || sql::tokens(statement).take(ENOUGH_FOR_A_RENAME).map(word);
        match effect {
            Effect::Unknown => self.forget_listings(),
            Effect::Configure if opening().any(|word| word == "attach" || word == "detach") => {
                self.forget_listings()
            }
            Effect::Define => {
                let words: Vec<String> = opening().collect();
                let stale = &mut lock(&self.0).stale;
                match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                    // Marked, so that making a relation does not cast doubt on its whole schema.
                    ["drop" | "alter", "schema", ..] => {
                        stale.extend(words.iter().map(|word| format!("{word}.")))
                    }
                    _ => stale.extend(words),
                }
            }
            _ => {}
        }
    }
}

impl Session {
    pub fn find(&self, name: &RelationName) -> Result<Option<CatalogEntry>> {
        let key = name.folded();
        self.engine.open()?;
        let is_private = self.has_unknown_effects();
        let mut listing = lock(&self.engine.catalog.0);
        if let Some(empty) = listing.untouched.take() {
            listing.databases.insert(empty.to_ascii_lowercase(), HashMap::default());
        }
        if is_private
            || listing.stale.contains(&key.name)
            || listing.stale.contains(&format!("{}.", key.schema))
        {
            drop(listing);
            return Ok(self.list(&name.condition("name"))?.pop());
        }
        if !listing.databases.contains_key(&key.database) {
            // On a connection of its own: this one's transaction may be older than others' commits.
            let all = self
                .sibling()
                .list(&format!("lower(database_name) = lower({})", literal(&name.database)))?;
            let all = all.into_iter().map(|found| (found.name.folded(), found)).collect();
            listing.databases.insert(key.database.clone(), all);
        }
        Ok(listing.databases.get(&key.database).and_then(|all| all.get(&key)).cloned())
    }

    /// As `find`, where taking a relation for absent would lose its rows: then the database itself
    /// has the last word.
    pub fn find_for_certain(&self, name: &RelationName) -> Result<Option<CatalogEntry>> {
        let is_there = || self.sibling().query(&format!("from {name} limit 0")).is_ok();
        match self.find(name)? {
            None if is_there() => {
                self.invalidate(name);
                self.find(name)
            }
            found => Ok(found),
        }
    }

    /// How many relations the databases that have been listed hold.
    pub fn known_relations(&self) -> usize {
        lock(&self.engine.catalog.0).databases.values().map(HashMap::len).sum()
    }

    /// Records what a statement of ours has made.
    pub fn cache_relation(&self, name: &RelationName, kind: RelationKind) {
        let key = name.folded();
        let mut listing = lock(&self.engine.catalog.0);
        match listing.databases.get_mut(&key.database) {
            Some(all) => drop(all.insert(key, CatalogEntry { name: name.clone(), kind })),
            None => drop(listing.stale.insert(key.name)),
        }
    }

    /// What is known of this relation may be wrong: it was dropped, or its making rolled back.
    pub fn invalidate(&self, name: &RelationName) {
        lock(&self.engine.catalog.0).stale.insert(name.name.to_ascii_lowercase());
    }

    /// The relations that meet a condition on `database_name`, `schema_name` and `name`.
    pub fn list(&self, condition: &str) -> Result<Vec<CatalogEntry>> {
        let rows = self.query(&format!(
            "from (select database_name, schema_name, table_name as name, 'table' from duckdb_tables() union all \
             select database_name, schema_name, view_name, 'view' from duckdb_views() where not internal) where {condition}"
        ))?;
        let found = rows.texts().map(|[database, schema, name, kind]| CatalogEntry {
            name: RelationName { database, schema, name },
            kind: if kind == "view" { RelationKind::View } else { RelationKind::Table },
        });
        Ok(found.collect())
    }

    /// Makes these schemas, which are all of one database.
    pub fn create_schemas(&self, schemas: &[&RelationName]) -> Result<()> {
        let create =
            |name: &&RelationName| format!("create schema if not exists {};", name.quoted_schema());
        let statements: String = schemas.iter().map(create).collect();
        self.run(&format!("begin; {statements} commit"), false).map(drop)
    }

    /// Each schema, after the name of its database.
    pub fn schemas(&self) -> Result<Vec<[String; 2]>> {
        Ok(self.query("select database_name, schema_name from duckdb_schemas()")?.texts().collect())
    }
}
