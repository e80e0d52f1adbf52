//! From what a query names to what that holds now: through views and macros, down to tables and files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalog::{self, Contents, Listed, Macro, Routines};
use super::digest::{Digest, Digester};
use super::memory::{Built, FILES};
use super::proofs::{Inputs, Order, View, key_of};
use super::{Ledger, Proved, Unprovable, files};
use crate::engine::duckdb::{DuckDb, Storage, TableFunction, instability_of, table_function};
use crate::engine::{RelationKind, Session};
use crate::paths::{is_remote, local_path};
use crate::sql::{Mentions, RelationName};
use crate::{HashSet, lock};

const DEEPEST_VIEWS: usize = 2000;

/// One question to the ledger, on a connection of its own.
pub struct Inquiry<'i> {
    ledger: &'i Ledger,
    duckdb: &'i DuckDb,
    session: Session,
    /// The views that are being worked out, outermost first.
    path: Vec<RelationName>,
}

/// What a query reads.
#[derive(Default)]
pub struct Read {
    contents: BTreeMap<String, Contents>,
    /// The relations' folded names, and `FILES` if there are files.
    names: Vec<String>,
    minds_order: bool,
}

impl Read {
    pub fn inputs(&self) -> Inputs {
        let digest =
            |it: &Contents| if self.minds_order { it.in_stored_order } else { it.in_any_order };
        self.contents.iter().map(|(label, contents)| (label.clone(), digest(contents))).collect()
    }

    pub fn order(&self) -> Order {
        let mut digester = Digester::default();
        for contents in self.contents.values() {
            digester.add_digest(contents.in_stored_order);
        }
        Order { of_inputs: digester.finish(), is_minded: self.minds_order }
    }

    /// For a query whose result keeps the order of its rows.
    pub fn minding_order(self) -> Read {
        Read { minds_order: true, ..self }
    }

    fn add_digest(&mut self, label: String, digest: Digest) {
        self.contents.insert(label, Contents { in_any_order: digest, in_stored_order: digest });
    }
}

pub fn label_of(name: &RelationName) -> String {
    let RelationName { database, schema, name } = name.folded();
    format!("{database}.{schema}.{name}")
}

impl<'i> Inquiry<'i> {
    pub(super) fn new(ledger: &'i Ledger, duckdb: &'i DuckDb, session: Session) -> Inquiry<'i> {
        Inquiry { ledger, duckdb, session, path: Vec::new() }
    }

    /// `home` is the database in which the query's view is, or its node is built.
    pub fn read(&mut self, mentions: &Mentions, home: &str) -> Proved<Read> {
        let mut read = Read::default();
        self.add(mentions, &home.to_ascii_lowercase(), &mut read)?;
        Ok(read)
    }

    fn add(&mut self, mentions: &Mentions, home: &str, read: &mut Read) -> Proved<()> {
        read.minds_order |= mentions.minds_order;
        let macros = self.add_functions(mentions, home, read)?;
        for (function, argument) in &mentions.table_functions {
            match (table_function(function), argument) {
                (TableFunction::Pure, _) => {}
                (TableFunction::ReadsFiles, Some(patterns)) => {
                    patterns.iter().try_for_each(|pattern| self.add_files(pattern, read))?
                }
                (TableFunction::ReadsFiles, None) => {
                    return Err(Unprovable(format!(
                        "it gives `{function}` a path that is computed"
                    )));
                }
                (TableFunction::Unknown, _) if macros.contains(function) => {}
                (TableFunction::Unknown, _) => {
                    return Err(Unprovable(format!("pintail cannot tell what `{function}` reads")));
                }
            }
        }
        for text in &mentions.files {
            // DuckDB takes a text for a relation's name first.
            if !self.add_relations(std::slice::from_ref(text), home, read)? {
                self.add_files(text, read)?;
            }
        }
        for parts in &mentions.perhaps_relations {
            self.add_relations(parts, home, read)?;
        }
        for parts in &mentions.relations {
            if !self.add_relations(parts, home, read)? {
                let whole = parts.join(".");
                if !is_remote(&whole)
                    && self.duckdb.files_matching(&self.session, &whole)?.is_empty()
                {
                    return Err(Unprovable(format!(
                        "it reads {whole}, which is no stored table or view"
                    )));
                }
                self.add_files(&whole, read)?;
            }
        }
        Ok(())
    }

    /// Gives those that are the database's own macros.
    fn add_functions(
        &mut self,
        mentions: &Mentions,
        home: &str,
        read: &mut Read,
    ) -> Proved<HashSet<String>> {
        let mut macros = HashSet::default();
        let volatile = self.volatile_functions()?;
        for (function, &arguments) in &mentions.functions {
            let cause = instability_of(function, arguments);
            if let Some(cause) =
                cause.or(volatile.contains(function).then_some("a volatile function"))
            {
                return Err(Unprovable(format!("it depends on {cause}, through `{function}`")));
            }
        }
        for database in self.databases_in_reach(home, &mentions.qualifiers)? {
            for (function, known) in self.macros_among(&database, mentions)? {
                if mentions.functions[&function] < known.most_parameters {
                    let why = format!(
                        "it may use a default of the macro `{function}`, which DuckDB does not tell"
                    );
                    return Err(Unprovable(why));
                }
                let label = format!("the macro {database}.{function}");
                macros.insert(function);
                if !read.contents.contains_key(&label) {
                    read.add_digest(label, known.definition);
                    self.add(&known.mentions, &database, read)?;
                }
            }
        }
        Ok(macros)
    }

    fn add_files(&mut self, pattern: &str, read: &mut Read) -> Proved<()> {
        let digest = self.files(pattern)?;
        read.add_digest(pattern.to_owned(), digest);
        read.names.push(FILES.to_owned());
        Ok(())
    }

    /// The names and bytes of the files that a path, a glob or a folder stands for.
    pub fn files(&mut self, pattern: &str) -> Proved<Digest> {
        if is_remote(pattern) {
            return Err(Unprovable("it reads remote files".into()));
        }
        if self.ledger.engine.gate.redirects_files() {
            return Err(Unprovable("it reads files in an atomic build that stages some".into()));
        }
        let asked_at = {
            let memory = self.ledger.memory();
            if let Some(digest) = memory.patterns.get(pattern) {
                return Ok(*digest);
            }
            memory.now
        };
        let glob = match local_path(pattern).is_dir() {
            true => &format!("{}/**", pattern.trim_end_matches('/')),
            false => pattern,
        };
        let mut paths = self.duckdb.files_matching(&self.session, glob)?;
        if paths.is_empty() {
            return Err(Unprovable(format!("no file matches {pattern}")));
        }
        paths.sort();
        let mut digester = Digester::default();
        for path in paths {
            let contents = self.file(&local_path(&path).to_string_lossy())?;
            digester.add(path).add_digest(contents);
        }
        self.ledger.memory().note_pattern(pattern, digester.finish(), asked_at);
        Ok(digester.finish())
    }

    pub fn file(&self, path: &str) -> Proved<Digest> {
        files::digest(path, &self.ledger.files)
            .map_err(|error| Unprovable(format!("{path} cannot be read: {error}")))
    }

    /// Adds every relation that the name could mean, and says whether there is any.
    fn add_relations(&mut self, parts: &[String], home: &str, read: &mut Read) -> Proved<bool> {
        let parts: Vec<String> = parts.iter().map(|part| part.to_ascii_lowercase()).collect();
        let mut meant = Vec::new();
        match &parts[..] {
            [database, schema, name] => meant.push(RelationName::new(database, schema, name)),
            [qualifier @ .., name] if qualifier.len() < 2 => {
                for database in self.databases_in_reach(home, qualifier)? {
                    let fits = |schema: &String| {
                        qualifier.iter().all(|it| it == schema || *it == database)
                    };
                    let schemas =
                        self.listed(&database, None, name)?.into_iter().map(|it| it.schema);
                    meant.extend(
                        schemas
                            .filter(fits)
                            .map(|schema| RelationName::new(&database, &schema, name)),
                    );
                }
            }
            _ => {}
        }
        read.names.extend(parts.last().cloned());
        let mut is_any = false;
        for name in meant {
            if let Some(contents) = self.contents(&name)? {
                read.contents.insert(label_of(&name), contents);
                is_any = true;
            }
        }
        Ok(is_any)
    }

    /// Those in which DuckDB may look for a name that is not spelled out.
    fn databases_in_reach<'q>(
        &self,
        home: &str,
        qualifiers: impl IntoIterator<Item = &'q String>,
    ) -> Proved<Vec<String>> {
        self.environment()?;
        let mut databases = vec![home.to_owned()];
        let candidates = lock(&self.ledger.search_path).clone();
        for name in candidates.into_iter().chain(qualifiers.into_iter().cloned()) {
            if !databases.contains(&name) && self.storage(&name)?.is_some() {
                databases.push(name);
            }
        }
        Ok(databases)
    }

    fn storage(&self, database: &str) -> Proved<Option<Storage>> {
        if let Some(known) = &self.ledger.memory().databases {
            return Ok(known.get(database).cloned());
        }
        let attached = self.duckdb.attached_databases(&self.session)?.into_iter();
        let all: crate::HashMap<_, _> =
            attached.map(|it| (it.name.to_ascii_lowercase(), it.storage)).collect();
        let storage = all.get(database).cloned();
        self.ledger.note_databases(all);
        Ok(storage)
    }

    fn ensure_it_is_ours_alone(&self, database: &str) -> Proved<()> {
        match self.storage(database)? {
            Some(Storage::Foreign) => {
                Err(Unprovable(format!("`{database}` is no local DuckDB file")))
            }
            _ => Ok(()),
        }
    }

    /// The relations of this name, in `schema` or in any.
    fn listed(&self, database: &str, schema: Option<&str>, name: &str) -> Proved<Vec<Listed>> {
        self.ensure_it_is_ours_alone(database)?;
        let _one_at_a_time = lock(&self.ledger.listing);
        if !self.ledger.memory().is_listed(database, schema, name) {
            self.list(database)?;
        }
        let memory = self.ledger.memory();
        let all = memory.catalogs.get(database).and_then(|it| it.relations.as_ref()?.get(name));
        let is_wanted = |listed: &&Listed| schema.is_none_or(|schema| schema == listed.schema);
        Ok(all.into_iter().flatten().filter(is_wanted).cloned().collect())
    }

    pub(super) fn list(&self, database: &str) -> Proved<()> {
        let asked_at = self.ledger.memory().now;
        let relations = catalog::by_name(
            self.duckdb.definitions(&self.session, &self.ledger.spelling_of(database)?)?,
        );
        self.ledger.memory().note_listing(database, asked_at).relations = Some(relations);
        Ok(())
    }

    fn with_routines<T>(&self, database: &str, ask: impl FnOnce(&Routines) -> T) -> Proved<T> {
        self.ensure_it_is_ours_alone(database)?;
        let is_known =
            self.ledger.memory().catalogs.get(database).is_some_and(|it| it.routines.is_some());
        let _one_at_a_time = (!is_known).then(|| lock(&self.ledger.listing));
        let asked_at = {
            let memory = self.ledger.memory();
            if let Some(routines) =
                memory.catalogs.get(database).and_then(|it| it.routines.as_ref())
            {
                return Ok(ask(routines));
            }
            memory.now
        };
        let routines =
            Routines::of(self.duckdb.routines(&self.session, &self.ledger.spelling_of(database)?)?);
        let answer = ask(&routines);
        let mut memory = self.ledger.memory();
        if memory.set_up_at <= asked_at {
            memory.catalogs.entry(database.to_owned()).or_default().routines = Some(routines);
            memory.has_news = true;
        }
        Ok(answer)
    }

    fn macros_among(&self, database: &str, mentions: &Mentions) -> Proved<Vec<(String, Macro)>> {
        self.with_routines(database, |routines| {
            let known = |name: &String| Some((name.clone(), routines.macros.get(name)?.clone()));
            mentions.functions.keys().filter_map(known).collect()
        })
    }

    /// Only an extension can have one that `instability_of` does not know.
    fn volatile_functions(&self) -> Proved<Arc<HashSet<String>>> {
        if let Some(known) = &self.ledger.memory().volatile_functions {
            return Ok(known.clone());
        }
        let all = Arc::new(self.duckdb.volatile_functions(&self.session)?.into_iter().collect());
        Ok(self.ledger.memory().volatile_functions.insert(all).clone())
    }

    /// The programs' versions, DuckDB's settings and the databases' own types.
    pub fn environment(&self) -> Proved<Digest> {
        let asked_at = {
            let memory = self.ledger.memory();
            if let Some(known) = memory.environment {
                return Ok(known);
            }
            memory.now
        };
        let mut digester = Digester::default();
        digester.add(env!("CARGO_PKG_VERSION"));
        let mut search_path = vec![self.ledger.first_database.clone()];
        for [name, value] in self.duckdb.settings(&self.session)? {
            if name == "search_path" {
                search_path.extend(
                    value
                        .split([',', '.'])
                        .map(|part| part.trim().trim_matches('"').to_ascii_lowercase()),
                );
            }
            digester.add(name).add(value);
        }
        for (database, _) in
            self.ledger.attached.iter().filter(|(it, _)| it.storage != Storage::Foreign)
        {
            if let Some(types) =
                self.with_routines(&database.name.to_ascii_lowercase(), |routines| routines.types)?
            {
                digester.add_digest(types);
            }
        }
        let digest = digester.finish();
        *lock(&self.ledger.search_path) = search_path;
        let mut memory = self.ledger.memory();
        if memory.set_up_at <= asked_at {
            memory.environment = Some(digest);
        }
        Ok(digest)
    }

    /// How the catalog lists it now.
    pub fn definition(&self, name: &RelationName) -> Proved<Option<Digest>> {
        let name = name.folded();
        Ok(self
            .listed(&name.database, Some(&name.schema), &name.name)?
            .pop()
            .map(|it| it.definition))
    }

    /// As the catalog spells it now.
    pub fn listed_view(&self, name: &RelationName) -> Proved<Option<View>> {
        let name = name.folded();
        let listed = self.listed(&name.database, Some(&name.schema), &name.name)?.pop();
        Ok(listed.and_then(|it| {
            Some(View { query: it.definition, mentions: it.mentions?, alias: None })
        }))
    }

    /// None if there is no such relation.
    pub fn contents(&mut self, name: &RelationName) -> Proved<Option<Contents>> {
        let name = &name.folded();
        let (asked_at, built) = {
            let memory = self.ledger.memory();
            if let Some(known) = memory.contents(name) {
                return Ok(Some(known));
            }
            (memory.now, memory.built(name).cloned())
        };
        if self.storage(&name.database)?.is_none() {
            return Ok(None);
        }
        let built = match built {
            Some(built) => Some(built),
            None => self.look_up(name)?,
        };
        let view = match built {
            None => return Ok(None),
            Some(Built::Table) => return self.table_contents(name).map(Some),
            Some(Built::View(view)) => view,
        };
        if self.path.len() > DEEPEST_VIEWS || self.path.contains(name) {
            return Err(Unprovable(format!("the view {} reads itself", label_of(name))));
        }
        self.path.push(name.clone());
        let read = self.read(&view.mentions, &name.database);
        self.path.pop();
        let read = read.map_err(|why| if self.path.is_empty() { why.behind(name) } else { why })?;
        let contents = view.contents(&read);
        self.ledger.memory().note_view(name, contents, &read.names, asked_at);
        Ok(Some(contents))
    }

    /// For what this run has not built.
    fn look_up(&self, name: &RelationName) -> Proved<Option<Built>> {
        self.ensure_it_is_ours_alone(&name.database)?;
        // A table that this run has changed is not worth a new listing of all.
        let is_listed =
            self.ledger.memory().is_listed(&name.database, Some(&name.schema), &name.name);
        if !is_listed && self.ledger.has_listed(&name.database) {
            let found = self.session.find(name)?;
            if found.as_ref().is_none_or(|found| found.kind == RelationKind::Table) {
                return Ok(found.map(|_| Built::Table));
            }
        }
        let Some(listed) = self.listed(&name.database, Some(&name.schema), &name.name)?.pop()
        else {
            return Ok(None);
        };
        if listed.is_unstable {
            return Err(Unprovable(format!(
                "{} has a generated column that is not stable",
                label_of(name)
            )));
        }
        let Some(mentions) = listed.mentions else { return Ok(Some(Built::Table)) };
        let proofs = lock(&self.ledger.proofs);
        let proof = proofs
            .relations
            .get(&key_of(name))
            .filter(|it| it.definition == Some(listed.definition));
        let view = proof.and_then(|proof| proof.view.clone());
        Ok(Some(Built::View(Arc::new(view.unwrap_or(View {
            query: listed.definition,
            mentions,
            alias: None,
        })))))
    }

    fn table_contents(&self, name: &RelationName) -> Proved<Contents> {
        // Many views may ask for one large source at once.
        let turn = lock(&self.ledger.turns).entry(name.clone()).or_default().clone();
        let _turn = lock(&turn);
        let asked_at = {
            let memory = self.ledger.memory();
            if let Some(known) = memory.contents(name) {
                return Ok(known);
            }
            memory.now
        };
        let contents = self.sum_rows(name, RelationKind::Table)?;
        self.ledger.memory().note_rows(name, contents, asked_at);
        Ok(contents)
    }

    /// It reads them all.
    pub fn sum_rows(&self, name: &RelationName, kind: RelationKind) -> Proved<Contents> {
        let sums = self.duckdb.row_sums(&self.session, name, kind)?;
        Ok(Contents {
            in_any_order: Digest::of(&sums.in_any_order),
            in_stored_order: Digest::of(sums.in_any_order + &sums.in_stored_order),
        })
    }
}

impl View {
    /// As its readers see it, given what it reads.
    pub fn contents(&self, read: &Read) -> Contents {
        let mut in_any_order = Digester::default();
        let mut in_stored_order = Digester::default();
        for ((label, digest), contents) in read.inputs().iter().zip(read.contents.values()) {
            in_any_order.add(label).add_digest(*digest);
            in_stored_order.add(label).add_digest(contents.in_stored_order);
        }
        let own = in_any_order.add_digest(self.query).finish();
        Contents {
            in_any_order: self
                .alias
                .filter(|(while_it_is, _)| *while_it_is == own)
                .map_or(own, |(_, seen)| seen),
            in_stored_order: in_stored_order.add_digest(self.query).finish(),
        }
    }
}
