//! Which tables and views exist. Each database is listed once, since a listing costs as much for
//! one relation as for all of them.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use super::driver::{CatalogEntry, Listing, RelationKind};
use super::session::Session;
use super::statement::Effect;
use crate::diagnostic::Result;
use crate::sql::{self, RelationName};
use crate::{HashMap, HashSet, lock};

#[derive(Default)]
pub(super) struct RelationCache(Mutex<Listings>);

#[derive(Default)]
struct Listings {
    /// By database, then by folded name.
    databases: HashMap<String, HashMap<RelationName, CatalogEntry>>,
    /// The words of statements that may have made, dropped or renamed a relation.
    stale: HashSet<String>,
    /// Until then a new database needs no listing, and the first takes as long as a dozen small models.
    has_seen_a_write: bool,
}

impl RelationCache {
    pub fn note_write(&self) {
        lock(&self.0).has_seen_a_write = true;
    }

    pub fn forget_listings(&self) {
        let mut listings = lock(&self.0);
        listings.databases.clear();
        listings.has_seen_a_write = true;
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
                    // Marked, so that making a relation does not invalidate its whole schema.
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
        self.driver().open()?;
        let is_stale = {
            let stale = &lock(&self.engine.cache.0).stale;
            stale.contains(&key.name) || stale.contains(&format!("{}.", key.schema))
        };
        if is_stale || self.has_unknown_effects() {
            return Ok(self.list(Listing::Relation(name))?.pop());
        }
        self.with_listing(&name.database, |all| all.get(&key).cloned())
    }

    /// The folded names of a database's relations, before anything is built.
    pub fn relations_in(&self, database: &str) -> Result<Vec<RelationName>> {
        self.driver().open()?;
        self.with_listing(database, |all| all.keys().cloned().collect())
    }

    fn with_listing<T>(
        &self,
        database: &str,
        read: impl FnOnce(&HashMap<RelationName, CatalogEntry>) -> T,
    ) -> Result<T> {
        let mut listing = lock(&self.engine.cache.0);
        if !listing.has_seen_a_write
            && listing.databases.is_empty()
            && let Some(empty) = self.driver().new_database()
        {
            listing.databases.insert(empty.to_ascii_lowercase(), HashMap::default());
        }
        let all = match listing.databases.entry(database.to_ascii_lowercase()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                // On a connection of its own: this one's transaction may be older than others' commits.
                let all = self.sibling().list(Listing::Database(database))?;
                unknown.insert(all.into_iter().map(|found| (found.name.folded(), found)).collect())
            }
        };
        Ok(read(all))
    }

    /// As `find`, where taking a relation for absent would lose its rows: then the database itself
    /// has the last word.
    pub fn find_for_certain(&self, name: &RelationName) -> Result<Option<CatalogEntry>> {
        let is_there = || self.sibling().query(&format!("select 1 from {name} limit 0")).is_ok();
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
        lock(&self.engine.cache.0).databases.values().map(HashMap::len).sum()
    }

    /// Records what a statement of ours has made.
    pub fn cache_relation(&self, name: &RelationName, kind: RelationKind) {
        let key = name.folded();
        let mut listing = lock(&self.engine.cache.0);
        if let Some(all) = listing.databases.get_mut(&key.database) {
            all.insert(key, CatalogEntry { name: name.clone(), kind });
        } else {
            listing.stale.insert(key.name);
        }
    }

    /// What is known of this relation may be wrong: it was dropped, or its making rolled back.
    pub fn invalidate(&self, name: &RelationName) {
        lock(&self.engine.cache.0).stale.insert(name.name.to_ascii_lowercase());
    }

    /// Asks the database, whatever is known.
    pub fn list(&self, listing: Listing) -> Result<Vec<CatalogEntry>> {
        self.driver().list(self, listing)
    }
}
