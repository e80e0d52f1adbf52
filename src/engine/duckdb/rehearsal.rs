//! A throwaway instance that has a target's databases by name, and the real ones read-only beside them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::DuckDb;
use super::setup::{Attachment, Setup, suits_a_scratch_instance};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Engine, Listing, Mode, OWN_SCHEMA, OwnedEngine, Session};
use crate::invocation::Invocation;
use crate::project::{MEMORY, Target};
use crate::sql::{RelationName, identifier, literal};
use crate::{HashMap, HashSet, lock};

/// Holds what the rehearsal keeps for itself.
const OWN_DATABASE: &str = "pintail_rehearsal";
const FEATURE: &str = "a rehearsal";

pub struct Scratch {
    // Before the folder, so that it closes before its files go.
    pub engine: OwnedEngine,
    /// The throwaway databases, in lower case.
    written: BTreeSet<String>,
    data_target: String,
    /// The name under which each real database is attached, by its identity.
    attached: HashMap<String, String>,
    _folder: tempfile::TempDir,
}

impl Scratch {
    /// `target` is the rehearsed one, which writes the databases `written`. `data` is the one whose sources are read.
    pub fn new(
        target: &Target,
        written: BTreeSet<String>,
        data: &Target,
        invocation: &Arc<Invocation>,
    ) -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("pintail-rehearsal-").tempdir();
        let folder =
            folder.map_err(|error| Diagnostic::io("make", &std::env::temp_dir(), &error))?;
        let file = |name: &str| {
            folder.path().join(format!("{name}.duckdb")).to_string_lossy().into_owned()
        };
        let throwaway = written
            .iter()
            .enumerate()
            .map(|(at, name)| Attachment::plain(name, &file(&at.to_string())));
        let mut attachments: Vec<Attachment> = throwaway.collect();

        let of_data = data.databases().map(|name| (data, name));
        let of_target = target.attachments().map(|(name, _)| (target, name));
        let of_target = of_target.filter(|(_, name)| !written.contains(&name.to_lowercase()));
        let mut aliases = HashSet::default();
        let mut attached = HashMap::default();
        for (owner, name) in of_data.chain(of_target) {
            let alias = real_name(&name, &written, &data.name);
            let identity = owner.identity_of(&name);
            // DuckDB opens a file once, whatever it is called.
            if !aliases.insert(alias.clone())
                || identity.as_ref().is_some_and(|it| attached.contains_key(it))
            {
                continue;
            }
            match identity.zip(owner.attachment_of(&name)) {
                Some((identity, entry)) if !owner.is_unmade(&name) => {
                    attachments.push(Attachment::of(&alias, &entry)?.read_only());
                    attached.insert(identity, alias);
                }
                // Hooks may expect a database that the real run would have made.
                _ => attachments.push(Attachment::plain(&alias, MEMORY)),
            }
        }
        let mut setup = Setup::of(data, invocation)?;
        setup.path = file(OWN_DATABASE);
        setup.attachments =
            attachments.into_iter().map(|attachment| (attachment, target.place.clone())).collect();
        // What it writes are DuckDB's own files, whatever they stand for.
        setup.capabilities.clear();
        keep_from_writing(&mut setup);
        let mode = Mode::Rehearsal(folder.path().to_owned());
        let engine = Engine::with_driver(DuckDb::new(setup, invocation), mode, invocation);
        Ok(Scratch { engine, written, data_target: data.name.clone(), attached, _folder: folder })
    }

    /// What one of the data's databases is called here.
    pub fn name_of_real(&self, database: &str) -> String {
        real_name(database, &self.written, &self.data_target)
    }

    /// A place for a table of the rehearsal's own.
    pub fn own_table(&self, name: &str) -> RelationName {
        RelationName::new(OWN_DATABASE, "main", name)
    }

    /// SQL that names `raw.orders` without `source()` still finds it in the database `data`, unless the
    /// project builds in a schema of that name.
    pub fn search_in(
        &self,
        home: &str,
        data: &str,
        is_built_in: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let relations = Session::new(&self.engine).list(Listing::Database(data))?;
        let schemas: BTreeSet<String> =
            relations.into_iter().map(|found| found.name.schema).collect();
        let mut path = format!("{}.main", identifier(home));
        for schema in schemas.iter().filter(|schema| {
            *schema != "main" && !schema.starts_with(OWN_SCHEMA) && !is_built_in(schema)
        }) {
            path += &format!(",{}.{}", identifier(data), identifier(schema));
        }
        let instance = self.engine.embedded(FEATURE)?.opened()?;
        lock(&instance.for_each_connection).push(format!("set search_path = {}", literal(&path)));
        Ok(())
    }

    /// The name under which `target`'s real database can be read. None if it has no such database yet,
    /// or keeps it in memory or on a warehouse.
    pub fn attach_real(&self, target: &Target, database: &str) -> Result<Option<String>> {
        let (Some(identity), Some(entry)) =
            (target.identity_of(database), target.attachment_of(database))
        else {
            return Ok(None);
        };
        if target.is_unmade(database) {
            return Ok(None);
        }
        if let Some(alias) = self.attached.get(&identity) {
            return Ok(Some(alias.clone()));
        }
        let alias = format!("{database}__real");
        self.engine.embedded(FEATURE)?.attach_read_only(Attachment::of(&alias, &entry)?)?;
        Ok(Some(alias))
    }
}

/// A real database keeps its name unless the rehearsal needs that for a throwaway one.
fn real_name(database: &str, written: &BTreeSet<String>, data_target: &str) -> String {
    match written.contains(&database.to_lowercase()) {
        true => format!("{database}__{data_target}"),
        false => database.to_owned(),
    }
}

/// A profile's own log, profiling, spill and secret files are real files too.
fn keep_from_writing(setup: &mut Setup) {
    setup.options.retain(|(name, _)| suits_a_scratch_instance(name));
    setup.settings.retain(|(setting, _)| suits_a_scratch_instance(&setting.name));
    for (secret, _) in &mut setup.secrets {
        secret.is_persistent = false;
    }
    setup.writable_files.clear();
}
