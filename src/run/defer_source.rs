//! Relations that another environment built: reading them in place of our own, never writing them.

use std::path::PathBuf;

use super::connect::{access_statements, attach_statement, extension_statements};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{RelationKind, Session};
use crate::graph::SavedState;
use crate::manifest::{Manifest, NodeId};
use crate::parse::{Parsed, Workspace};
use crate::project::{Target, TargetRole};
use crate::sql::RelationName;
use crate::{HashMap, bail, sql};

pub struct DeferSource {
    /// Where each of our nodes stands in the other environment.
    pub names: HashMap<NodeId, RelationName>,
    /// The targets that may own those databases, the likeliest first.
    owners: Vec<Target>,
    /// Saved state names databases, and not the files that they were in.
    is_owner_known: bool,
    /// `--favor-state`: read the other's relation even where we have our own.
    pub is_favoured: bool,
}

impl DeferSource {
    pub fn from_state(
        state: &SavedState,
        ours: &Parsed,
        workspace: &Workspace,
    ) -> Result<DeferSource> {
        let saved = state.nodes()?;
        let name = |id: &str| {
            let node = saved.get(id).filter(|node| node.relation_name.is_some())?;
            Some(RelationName::new(
                node.database.as_ref()?,
                node.schema.as_ref()?,
                node.alias.as_ref()?,
            ))
        };
        let others = workspace
            .profile
            .target_names()
            .into_iter()
            .filter(|name| *name != ours.globals.target.name);
        let mut owners: Vec<Target> =
            others.filter_map(|name| workspace.target(Some(name)).ok()).collect();
        owners.sort_by_key(|target| {
            workspace.project.settings.role(&target.name) != TargetRole::Prod
        });
        Ok(DeferSource {
            names: names_of(&ours.manifest, name),
            owners,
            is_owner_known: false,
            is_favoured: false,
        })
    }

    pub fn from_target(other: &Parsed, ours: &Parsed) -> Result<DeferSource> {
        let target = &other.globals.target;
        if !target.is_duckdb() || target.is_in_memory(&target.database) {
            let place =
                if target.is_duckdb() { "in memory" } else { &format!("on {}", target.adapter) };
            bail!(
                "the target `{}` is {place}, where pintail cannot read what it built",
                target.name
            );
        }
        let name = |id: &str| {
            Some(&other.manifest[other.manifest.id_of(id)?])
                .filter(|node| node.has_relation())
                .map(|node| node.relation())
        };
        Ok(DeferSource {
            names: names_of(&ours.manifest, name),
            owners: vec![target.clone()],
            is_owner_known: true,
            is_favoured: false,
        })
    }

    /// The name by which `session` can read `theirs`, after attaching its file read-only if need be.
    /// Also says whether that is a file which our own target does not know.
    pub fn reach(
        &self,
        theirs: &RelationName,
        ours: &RelationName,
        own: &Target,
        session: &Session,
    ) -> Result<(RelationName, bool)> {
        let database = &theirs.database;
        let is_ours_too = own.path_of(database).is_some();
        let is_elsewhere =
            |owner: &Target| owner.identity_of(database) != own.identity_of(database);
        let is_foreign = |owner: &&Target| {
            let is_there = owner.file_of(database).is_none_or(|file| file.is_file());
            owner.is_duckdb()
                && owner.identity_of(database).is_some()
                && is_there
                && is_elsewhere(owner)
        };
        let owner = self.owners.iter().find(is_foreign);
        if is_ours_too {
            let is_plainly_here = !self.is_owner_known
                && theirs.folded() != ours.folded()
                && session.find(theirs)?.is_some();
            let is_known_to_be_here = !self.is_owner_known || !self.owners.iter().any(is_elsewhere);
            if is_plainly_here || (owner.is_none() && is_known_to_be_here) {
                return Ok((theirs.clone(), false));
            }
        }
        // DuckDB opens a file once, so one that we attach under another name is read by that.
        let file = owner.and_then(|owner| owner.file_of(database));
        let mut attached = own.attachments().map(|(name, _)| name);
        if let Some(name) = attached.find(|name| file.is_some() && own.file_of(name) == file) {
            return Ok((RelationName { database: name, ..theirs.clone() }, false));
        }
        let beside_ours = || {
            Some(
                own.file_of(&own.database)
                    .and_then(|file| Some(file.parent()?.to_owned()))
                    .unwrap_or_default()
                    .join(format!("{database}.duckdb")),
            )
        };
        let guessed = beside_ours().filter(|file: &PathBuf| !self.is_owner_known && file.is_file());
        let guessed = guessed.map(|file| serde_json::json!({"path": file}));
        let Some(attachment) = owner.and_then(|owner| owner.attachment_of(database)).or(guessed)
        else {
            let error = Diagnostic::error(format!(
                "{theirs} is in the database `{database}`, and its file cannot be found"
            ));
            return Err(error.hint("build that target first, or add its file to this target's `attach` with `read_only: true`"));
        };
        let alias = if is_ours_too {
            format!("{database}__{}", owner.map_or("saved", |owner| &owner.name))
        } else {
            database.clone()
        };
        let mut statements = owner.map(|owner| access_statements(owner, own)).unwrap_or_default();
        statements.push(attach_statement(&alias, &attachment, true)?);
        // Its views may read what it attaches.
        for (name, attachment) in owner
            .iter()
            .flat_map(|owner| owner.attachments())
            .filter(|(name, _)| own.path_of(name).is_none())
        {
            let is_there =
                owner.and_then(|owner| owner.file_of(&name)).is_none_or(|file| file.is_file());
            statements
                .extend(is_there.then(|| attach_statement(&name, attachment, true)).transpose()?);
        }
        // One that cannot be had may not be needed, and if it is, attaching says so.
        for (load, install) in owner.into_iter().flat_map(extension_statements) {
            let run = |statement: &str| session.engine().run_once(statement);
            run(&load).or_else(|_| run(&format!("{install}; {load}"))).ok();
        }
        statements.iter().try_for_each(|statement| session.engine().run_once(statement))?;
        let reached = RelationName { database: alias, ..theirs.clone() };
        if is_ours_too && is_view_over(&reached, database, session)? {
            let path = attachment["path"].as_str().unwrap_or_default();
            let error = Diagnostic::error(format!(
                "{theirs} is a view in {path}, and would read our own `{database}` in place of that file"
            ));
            return Err(
                error.hint("give the two targets' files different names, or select this model too")
            );
        }
        Ok((reached, true))
    }
}

/// Whether it is a view that names `database`, itself or through the other views of its file.
fn is_view_over(relation: &RelationName, database: &str, session: &Session) -> Result<bool> {
    if session.find(relation)?.is_none_or(|found| found.kind != RelationKind::View) {
        return Ok(false);
    }
    let mut views: Vec<[String; 2]> = session
        .query(&format!(
            "select view_name, sql from duckdb_views() where database_name = {}",
            sql::literal(&relation.database)
        ))?
        .texts()
        .collect();
    let mut names = vec![relation.name.clone()];
    while let Some(name) = names.pop() {
        for [_, text] in views.extract_if(.., |[view, _]| view.eq_ignore_ascii_case(&name)) {
            let words: Vec<_> = sql::tokens(&text).map(|token| sql::unquoted(token.text)).collect();
            if words.windows(2).any(|two| two[0].eq_ignore_ascii_case(database) && two[1] == ".") {
                return Ok(true);
            }
            names.extend(words);
        }
    }
    Ok(false)
}

fn names_of(
    manifest: &Manifest,
    name: impl Fn(&str) -> Option<RelationName>,
) -> HashMap<NodeId, RelationName> {
    manifest
        .iter()
        .filter(|(_, node)| node.has_relation())
        .filter_map(|(id, node)| Some((id, name(&node.id)?)))
        .collect()
}
