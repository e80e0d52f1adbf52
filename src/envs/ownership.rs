//! What protected and prod targets own where another target can reach it. The records tell what
//! pintail built for them; for what dbt built, and for exports, the project is parsed as they have it.

use std::sync::Arc;

use super::records::{self, PROTECTED, Record};
use crate::diagnostic::Result;
use crate::engine::{Engine, OffLimits, Session};
use crate::manifest::{Materialization, Node};
use crate::parse::{Parsed, Workspace};
use crate::paths::{FilePattern, is_remote, local_path};
use crate::project::{ProjectSettings, Target, TargetRole, database_name};
use crate::sql::RelationName;
use crate::{HashMap, HashSet, run};

/// What a command may write.
pub enum Writes<'w> {
    /// These nodes, for which it opens the database in any case.
    Nodes(Vec<&'w Node>),
    /// Whatever its templates or SQL say.
    Anything,
}

struct Ownership<'o> {
    ours: &'o Target,
    settings: &'o ProjectSettings,
    is_prod: bool,
    /// The profile's targets that outrank ours, as far as they resolve here.
    owners: Vec<Target>,
    workspace: &'o Workspace,
}

/// Tells the engine's gate what this target must leave alone.
pub fn keep_off_others(
    workspace: &Workspace,
    parsed: &Parsed,
    engine: &Arc<Engine>,
    writes: &Writes,
) -> Result<()> {
    let (ours, settings) = (&parsed.globals.target, &workspace.project.settings);
    if settings.is_protected(&ours.name) {
        return Ok(());
    }
    let mut ownership = Ownership {
        ours,
        settings,
        is_prod: is_prod(ours, workspace),
        owners: Vec::new(),
        workspace,
    };
    let outranking =
        workspace.profile.target_names().into_iter().filter(|name| ownership.is_outranked_by(name));
    ownership.owners = outranking
        .filter_map(|name| workspace.target(Some(name)).ok())
        .filter(Target::is_duckdb)
        .collect();
    let shares_a_database = ownership.owners.iter().any(|owner| {
        owner.databases().any(|theirs| ownership.our_name_for(owner, &theirs).is_some())
    });
    let has_exports = || {
        parsed.manifest.nodes().iter().any(|node| node.materialized() == Materialization::External)
    };

    let session = Session::new(engine);
    let mut off_limits =
        OffLimits { default_database: ours.database.clone(), ..OffLimits::default() };
    let mut recorded = HashSet::default();
    if shares_a_database || matches!(writes, Writes::Nodes(_)) {
        for (name, record) in ownership.records(&session, shares_a_database)? {
            if ownership.is_anothers(&record) && session.find(&name)?.is_some() {
                off_limits.relations.insert(name.folded(), record.owner.target);
            }
            recorded.insert(name.folded());
        }
    }
    let is_unexplained = |name: &RelationName| {
        !recorded.contains(&name.folded()) && session.find(name).is_ok_and(|found| found.is_some())
    };
    let may_meet_theirs = shares_a_database
        && match writes {
            Writes::Nodes(nodes) => {
                nodes.iter().any(|node| node.has_relation() && is_unexplained(&node.relation()))
            }
            Writes::Anything => true,
        };
    if may_meet_theirs || (!ownership.owners.is_empty() && has_exports()) {
        for theirs in
            ownership.owners.iter().filter_map(|owner| workspace.parse(owner.clone()).ok())
        {
            let owner = &theirs.globals.target.name;
            let relations = ownership.shared_relations(&theirs).filter(is_unexplained);
            off_limits.relations.extend(relations.map(|name| (name.folded(), owner.clone())));
            off_limits
                .files
                .extend(ownership.exports(&theirs).into_iter().map(|files| (files, owner.clone())));
        }
    }
    engine.gate.keep_off(off_limits);
    Ok(())
}

/// A target of no known role that has prod's own database and schema is prod by another name.
fn is_prod(ours: &Target, workspace: &Workspace) -> bool {
    let settings = &workspace.project.settings;
    let place = |target: &Target| {
        Some((target.identity_of(&target.database)?, target.schema.to_lowercase()))
    };
    settings.known_role(&ours.name).map_or_else(
        || {
            let prods = workspace
                .profile
                .target_names()
                .into_iter()
                .filter(|name| settings.role(name) == TargetRole::Prod);
            prods
                .filter_map(|name| place(&workspace.target(Some(name)).ok()?))
                .any(|theirs| Some(theirs) == place(ours))
        },
        |role| role == TargetRole::Prod,
    )
}

impl Ownership<'_> {
    fn is_outranked_by(&self, target: &str) -> bool {
        let is_prod = self.settings.role(target) == TargetRole::Prod;
        self.settings.is_protected(target) || (is_prod && !self.is_prod)
    }

    fn our_name_for(&self, owner: &Target, database: &str) -> Option<String> {
        let identity = owner.identity_of(database)?;
        self.ours.databases().find(|name| self.ours.identity_of(name).as_ref() == Some(&identity))
    }

    /// Those in the databases that we can write, each with our name for its relation.
    fn records(
        &self,
        session: &Session,
        wants_our_own: bool,
    ) -> Result<Vec<(RelationName, Record)>> {
        let is_writable = |name: &String| {
            let entry = self.ours.attachment_of(name).unwrap_or_default();
            let is_local = self.ours.file_of(name).is_some() && entry["type"].is_null();
            *name == self.ours.database || (is_local && entry["read_only"] != true)
        };
        let mut found = Vec::new();
        for database in
            self.ours.databases().filter(is_writable).filter(|name| !self.ours.is_in_memory(name))
        {
            let skipped = Some(self.ours.name.as_str()).filter(|_| !wants_our_own);
            let mut places = HashMap::default();
            for record in records::read_known(&database, skipped, session)? {
                let key = (record.owner.clone(), record.name.database.clone());
                let place =
                    places.entry(key).or_insert_with(|| self.database_of(&record, &database));
                found.extend(
                    place
                        .clone()
                        .map(|database| (RelationName { database, ..record.name.clone() }, record)),
                );
            }
        }
        Ok(found)
    }

    /// Our name for the database of a record that was read from `found_in`. None if we do not have it,
    /// as when our file is only a copy of the one that the record was written to.
    fn database_of(&self, record: &Record, found_in: &str) -> Option<String> {
        let Record { owner, name, .. } = record;
        let is_in_profile =
            owner.profile.as_ref().is_none_or(|profile| *profile == self.ours.profile);
        let theirs = self.owners.iter().find(|target| is_in_profile && target.name == owner.target);
        if let Some(theirs) = theirs.filter(|theirs| theirs.path_of(&name.database).is_some()) {
            return self.our_name_for(theirs, &name.database);
        }
        let is_the_original = match &record.home {
            Some(home) => records::home(self.ours, found_in).as_ref() == Some(home),
            None => database_name(self.ours.path_of(found_in)?) == owner.database,
        };
        let database = if name.database == owner.database { found_in } else { &name.database };
        is_the_original.then(|| database.to_owned())
    }

    /// What this profile says of a target counts for more than what was recorded of it.
    fn is_anothers(&self, record: &Record) -> bool {
        let owner = &record.owner;
        let is_in_profile =
            owner.profile.as_ref().is_none_or(|profile| *profile == self.ours.profile)
                && self.workspace.profile.target_names().contains(&owner.target.as_str());
        let did_outrank =
            record.role == PROTECTED || (record.role == TargetRole::Prod.name() && !self.is_prod);
        self.is_outranked_by(&owner.target) || (did_outrank && !is_in_profile)
    }

    fn shared_relations<'p>(
        &'p self,
        theirs: &'p Parsed,
    ) -> impl Iterator<Item = RelationName> + 'p {
        let mut our_names = HashMap::default();
        theirs.manifest.nodes().iter().filter(|node| node.has_relation()).filter_map(move |node| {
            let database = our_names
                .entry(&node.database)
                .or_insert_with(|| self.our_name_for(&theirs.globals.target, &node.database));
            Some(RelationName { database: database.clone()?, ..node.relation() })
        })
    }

    fn exports(&self, theirs: &Parsed) -> Vec<FilePattern> {
        let target = &theirs.globals.target;
        let has_never_run = target.file_of(&target.database).is_some_and(|file| !file.exists());
        if has_never_run && !self.settings.is_protected(&target.name) {
            return Vec::new();
        }
        let exports = theirs
            .manifest
            .nodes()
            .iter()
            .filter(|node| node.materialized() == Materialization::External);
        exports
            .filter_map(|node| run::export_location(node, &theirs.globals).ok())
            .filter(|location| is_remote(location) || local_path(location).exists())
            .map(|location| FilePattern::new(&location))
            .collect()
    }
}
