//! What a run knows of its databases just now. Each change that its statements make takes some of that away.

use std::sync::Arc;

use super::catalog::{Catalog, Contents};
use super::digest::Digest;
use super::proofs::View;
use crate::engine::Change;
use crate::engine::duckdb::Storage;
use crate::sql::RelationName;
use crate::{HashMap, HashSet};

/// Counts the changes that have been taken in. What was asked at one moment may be kept unless a
/// later change bears on it.
pub(super) type Moment = u64;

/// The name under which views that read files are filed.
pub(super) const FILES: &str = "";

#[derive(Default)]
pub(super) struct Memory {
    pub now: Moment,
    /// By folded name. None after a statement that may have attached one.
    pub databases: Option<HashMap<String, Storage>>,
    /// By the database's folded name.
    pub catalogs: HashMap<String, Catalog>,
    listed_at: HashMap<String, Moment>,
    /// What this run has built, by folded name, for as long as nothing else has changed it.
    built: HashMap<String, Vec<(RelationName, Built)>>,
    views: HashMap<String, Vec<(RelationName, Contents)>>,
    /// By a relation's folded name, or `FILES`: the names of the views whose contents depend on it.
    readers: HashMap<String, HashSet<String>>,
    pub patterns: HashMap<String, Digest>,
    pub environment: Option<Digest>,
    pub volatile_functions: Option<Arc<HashSet<String>>>,
    /// By folded name, and schema where that is known.
    changed_at: HashMap<String, HashMap<Option<String>, Moment>>,
    /// When a view of this name last lost its contents, or a relation of this name changed.
    disturbed_at: HashMap<String, Moment>,
    all_changed_at: Moment,
    /// Of routines, settings or anything.
    pub set_up_at: Moment,
    /// Whether `catalogs` differs from what was loaded.
    pub has_news: bool,
}

#[derive(Clone)]
pub enum Built {
    Table,
    View(Arc<View>),
}

impl Memory {
    pub fn take_in(&mut self, change: Change) {
        self.now += 1;
        let routines = self.catalogs.values().filter_map(|catalog| catalog.routines.as_ref());
        let has_triggers = routines.into_iter().any(|routines| routines.has_triggers);
        match change {
            Change::Relation { schema, name } if !has_triggers => {
                self.forget_relation(schema, name)
            }
            Change::Files => {
                self.patterns.clear();
                self.forget_readers_of(FILES);
            }
            Change::Configuration => {
                self.databases = None;
                self.volatile_functions = None;
                self.forget_set_up();
            }
            Change::Routine => {
                self.catalogs.values_mut().for_each(|catalog| catalog.routines = None);
                self.forget_set_up();
            }
            Change::Relation { .. } | Change::Anything => {
                self.all_changed_at = self.now;
                self.catalogs.clear();
                self.built.clear();
                self.databases = None;
                self.forget_set_up();
            }
        }
    }

    fn forget_set_up(&mut self) {
        self.set_up_at = self.now;
        self.environment = None;
        self.patterns.clear();
        self.views.clear();
        self.has_news = true;
    }

    fn forget_relation(&mut self, schema: Option<String>, name: String) {
        let is_another = |other: &String| schema.as_ref().is_some_and(|schema| schema != other);
        for rows in self.catalogs.values_mut().filter_map(|catalog| catalog.rows.get_mut(&name)) {
            rows.retain(|other, _| is_another(other));
        }
        if let Some(built) = self.built.get_mut(&name) {
            built.retain(|(other, _)| is_another(&other.schema));
        }
        self.forget_readers_of(&name);
        self.changed_at.entry(name).or_default().insert(schema, self.now);
        self.has_news = true;
    }

    fn forget_readers_of(&mut self, name: &str) {
        let mut waiting = vec![name.to_owned()];
        while let Some(name) = waiting.pop() {
            self.views.remove(&name);
            waiting.extend(self.readers.remove(&name).into_iter().flatten());
            self.disturbed_at.insert(name, self.now);
        }
    }

    /// `schema` is None for any.
    fn has_changed_since(&self, schema: Option<&str>, name: &str, moment: Moment) -> bool {
        let bears =
            |other: &Option<String>| schema.zip(other.as_deref()).is_none_or(|(a, b)| a == b);
        let mut changes = self.changed_at.get(name).into_iter().flatten();
        self.all_changed_at > moment || changes.any(|(other, at)| bears(other) && *at > moment)
    }

    /// Whether the database's listing is still true of relations of this name.
    pub fn is_listed(&self, database: &str, schema: Option<&str>, name: &str) -> bool {
        self.catalogs.get(database).is_some_and(|catalog| catalog.relations.is_some())
            && !self.has_changed_since(
                schema,
                name,
                self.listed_at.get(database).copied().unwrap_or(0),
            )
    }

    pub fn is_listing_whole(&self, database: &str) -> bool {
        self.changed_at.keys().all(|name| self.is_listed(database, None, name))
    }

    pub fn note_listing(&mut self, database: &str, asked_at: Moment) -> &mut Catalog {
        self.listed_at.insert(database.to_owned(), asked_at);
        self.has_news = true;
        self.catalogs.entry(database.to_owned()).or_default()
    }

    pub fn built(&self, name: &RelationName) -> Option<&Built> {
        self.built.get(&name.name)?.iter().find(|(known, _)| known == name).map(|(_, built)| built)
    }

    pub fn note_built(&mut self, name: RelationName, built: Built) {
        self.now += 1;
        self.forget_readers_of(&name.name);
        let namesakes = self.built.entry(name.name.clone()).or_default();
        namesakes.retain(|(known, _)| *known != name);
        namesakes.push((name, built));
    }

    pub fn contents(&self, name: &RelationName) -> Option<Contents> {
        let of_table =
            || self.catalogs.get(&name.database)?.rows.get(&name.name)?.get(&name.schema);
        let of_view = || self.views.get(&name.name)?.iter().find(|(known, _)| known == name);
        of_table().or_else(|| of_view().map(|(_, contents)| contents)).copied()
    }

    pub fn note_rows(&mut self, name: &RelationName, contents: Contents, asked_at: Moment) {
        if self.has_changed_since(Some(&name.schema), &name.name, asked_at) {
            return self.forget_readers_of_unsettled(&name.name);
        }
        let catalog = self.catalogs.entry(name.database.clone()).or_default();
        catalog.rows.entry(name.name.clone()).or_default().insert(name.schema.clone(), contents);
        self.has_news = true;
    }

    /// `read` are the names of what it reads.
    pub fn note_view(
        &mut self,
        name: &RelationName,
        contents: Contents,
        read: &[String],
        asked_at: Moment,
    ) {
        let is_disturbed =
            |name: &String| self.disturbed_at.get(name).is_some_and(|at| *at > asked_at);
        if self.set_up_at > asked_at || read.iter().chain([&name.name]).any(is_disturbed) {
            return self.forget_readers_of_unsettled(&name.name);
        }
        for input in read {
            self.readers.entry(input.clone()).or_default().insert(name.name.clone());
        }
        self.views.entry(name.name.clone()).or_default().push((name.clone(), contents));
    }

    /// So that a view that is being worked out from it is not kept either.
    fn forget_readers_of_unsettled(&mut self, name: &str) {
        self.now += 1;
        self.forget_readers_of(name);
    }

    pub fn note_pattern(&mut self, pattern: &str, digest: Digest, asked_at: Moment) {
        if self.set_up_at <= asked_at
            && self.disturbed_at.get(FILES).is_none_or(|at| *at <= asked_at)
        {
            self.patterns.insert(pattern.to_owned(), digest);
        }
    }
}
