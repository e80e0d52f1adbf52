//! Reading what another target built, by attaching its database read-only.

use std::path::PathBuf;

use super::DuckDb;
use super::setup::{Attachment, Secret};
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Reached, RelationKind, Session};
use crate::project::Target;
use crate::sql::{self, RelationName};

/// Whose the other relations are.
pub enum Owners {
    Known(Box<Target>),
    /// Saved state names databases, and not the files that they were in. The likeliest is first.
    Possible(Vec<Target>),
}

impl Owners {
    fn targets(&self) -> &[Target] {
        match self {
            Owners::Known(target) => std::slice::from_ref(target),
            Owners::Possible(targets) => targets,
        }
    }
}

impl DuckDb {
    /// The name by which `session` can read `theirs`, which stands for `ours` in the target `own`.
    pub fn reach(
        &self,
        session: &Session,
        theirs: &RelationName,
        ours: &RelationName,
        own: &Target,
        owners: &Owners,
    ) -> Result<Reached> {
        let database = &theirs.database;
        let here = |database: &str| {
            Ok(Reached {
                name: RelationName { database: database.to_owned(), ..theirs.clone() },
                is_foreign: false,
            })
        };
        let is_elsewhere =
            |owner: &Target| owner.identity_of(database) != own.identity_of(database);
        let has_it = |owner: &Target| {
            owner.is_duckdb() && owner.identity_of(database).is_some() && !owner.is_unmade(database)
        };
        let owner = owners.targets().iter().find(|owner| has_it(owner) && is_elsewhere(owner));
        let is_ours_too = own.path_of(database).is_some();
        let is_here = match owners {
            _ if !is_ours_too => false,
            Owners::Known(target) => !is_elsewhere(target),
            Owners::Possible(_) => {
                owner.is_none()
                    || (theirs.folded() != ours.folded() && session.find(theirs)?.is_some())
            }
        };
        if is_here {
            return here(database);
        }
        // DuckDB opens a file once, so one that we attach under another name is read by that.
        if let Some(file) = owner.and_then(|owner| owner.file_of(database))
            && let Some((name, _)) =
                own.attachments().find(|(name, _)| own.file_of(name).as_ref() == Some(&file))
        {
            return here(&name);
        }
        let alias = match is_ours_too {
            true => format!("{database}__{}", owner.map_or("saved", |owner| &owner.name)),
            false => database.clone(),
        };
        let path = match (owner, owners, file_beside(own, database)) {
            (Some(owner), ..) => self.attach_from(owner, database, &alias, own)?,
            (None, Owners::Possible(_), Some(file)) => {
                self.attach_read_only(Attachment::plain(&alias, &file.to_string_lossy()))?
            }
            _ => {
                let error = Diagnostic::error(format!(
                    "{theirs} is in the database `{database}`, and its file cannot be found"
                ));
                return Err(error.hint("build that target first, or add its file to this target's `attach` with `read_only: true`"));
            }
        };
        let name = RelationName { database: alias, ..theirs.clone() };
        if is_ours_too && is_view_over(&name, database, session)? {
            let error = Diagnostic::error(format!(
                "{theirs} is a view in {path}, and would read our own `{database}` in place of that file"
            ));
            return Err(
                error.hint("give the two targets' files different names, or select this model too")
            );
        }
        Ok(Reached { name, is_foreign: true })
    }

    /// Attaches `owner`'s `database` as `alias`, with what it needs. Gives its path.
    fn attach_from(
        &self,
        owner: &Target,
        database: &str,
        alias: &str,
        own: &Target,
    ) -> Result<String> {
        // One that cannot be had may not be needed, and if it is, attaching says so.
        for step in self.setup.steps_to_reach(owner)? {
            step.run(|statement| self.run_once(statement)).ok();
        }
        for secret in usable_secrets(owner, own) {
            self.run_once(&secret.statement())?;
        }
        let entry = owner.attachment_of(database).unwrap_or_default();
        let path = self.attach_read_only(Attachment::of(alias, &entry)?)?;
        // Its views may read what it attaches.
        for (name, entry) in owner.attachments() {
            if own.path_of(&name).is_none() && !owner.is_unmade(&name) {
                self.attach_read_only(Attachment::of(&name, entry)?)?;
            }
        }
        Ok(path)
    }

    /// Gives its path.
    pub(super) fn attach_read_only(&self, attachment: Attachment) -> Result<String> {
        let attachment = attachment.read_only();
        self.run_once(&attachment.statement())?;
        Ok(attachment.path)
    }
}

fn file_beside(own: &Target, database: &str) -> Option<PathBuf> {
    let folder = own.file_of(&own.database).and_then(|file| Some(file.parent()?.to_owned()));
    Some(folder.unwrap_or_default().join(format!("{database}.duckdb")))
        .filter(|file| file.is_file())
}

/// The secrets by which `owner` reaches its databases, but none that DuckDB could take in place of one
/// of our `own`: we must not come to write with another target's rights.
fn usable_secrets(owner: &Target, own: &Target) -> Vec<Secret> {
    let is_rival = |theirs: &Json, ours: &Json| {
        let name = &theirs["name"];
        let is_named_by_an_attachment = !name.is_null()
            && owner
                .attachments()
                .any(|(_, entry)| [&entry["secret"], &entry["options"]["secret"]].contains(&name));
        let has_same_use = theirs["type"] == ours["type"] && theirs["scope"] == ours["scope"];
        (!name.is_null() && *name == ours["name"]) || (has_same_use && !is_named_by_an_attachment)
    };
    let usable = owner
        .list("secrets")
        .iter()
        .filter(|theirs| !own.list("secrets").iter().any(|ours| is_rival(theirs, ours)));
    let secret = |(at, fields)| {
        let mut secret = Secret::of(fields, format!("_dbt_secret_{}_{at}", owner.name));
        secret.is_persistent = false;
        secret
    };
    usable.filter_map(Json::as_object).enumerate().map(secret).collect()
}

/// Whether it is a view that names `database`, itself or through the other views of its file.
fn is_view_over(relation: &RelationName, database: &str, session: &Session) -> Result<bool> {
    if session.find(relation)?.is_none_or(|found| found.kind != RelationKind::View) {
        return Ok(false);
    }
    let listing = format!(
        "select view_name, sql from duckdb_views() where database_name = {}",
        sql::literal(&relation.database)
    );
    let mut views: Vec<[String; 2]> = session.query(&listing)?.texts().collect();
    let mut names = vec![relation.name.clone()];
    while let Some(name) = names.pop() {
        for [_, text] in views.extract_if(.., |[view, _]| view.eq_ignore_ascii_case(&name)) {
            let words = sql::words(&text);
            if words.windows(2).any(|two| two[0].eq_ignore_ascii_case(database) && two[1] == ".") {
                return Ok(true);
            }
            names.extend(words);
        }
    }
    Ok(false)
}
