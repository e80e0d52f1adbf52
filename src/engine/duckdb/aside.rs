//! Opening a stage's copies in place of a target's files, for an atomic build or beside readers.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::instance::Instance;
use super::raw::{Database, OpenConnections};
use super::sandbox::harmless_attach;
use super::setup::Setup;
use super::views::{Comments, StoredView};
use super::{DuckDb, Routine};
use crate::diagnostic::{Cause, Diagnostic, Result};
use crate::engine::Session;
use crate::engine::staging::cannot_be_staged;
use crate::lock;
use crate::project::{MEMORY, Target, database_name};
use crate::publish::{DatabaseFile, Exports, Stage, Store, has_readers, log_of};
use crate::sql::{self, Token, literal};

pub struct Aside {
    target: Target,
    /// How the copies of an atomic build are opened.
    staged: OnceLock<Setup>,
    beside_readers: Mutex<Option<Stage>>,
}

impl Aside {
    pub fn new(target: &Target) -> Aside {
        Aside { target: target.clone(), staged: OnceLock::new(), beside_readers: Mutex::default() }
    }
}

/// Opening and closing a database moves its log into it, unless somebody else has it open.
fn fold_log(database: &Path) {
    if log_of(database).exists() && database.exists() {
        drop(Database::open(&database.to_string_lossy(), &[], &OpenConnections::default()));
    }
}

/// DuckDB's own refusal, which names the program that has the file.
fn writer_of(database: &DatabaseFile) -> Option<Diagnostic> {
    let options = [("access_mode".to_owned(), "read_only".to_owned())];
    let opened =
        Database::open(&database.path.to_string_lossy(), &options, &OpenConnections::default());
    opened.err().filter(|error| error.cause == Cause::Locked)
}

impl DuckDb {
    /// Waits for the writers of `databases`, and keeps the next ones out.
    pub fn lock_stage(&self, store: &Store, databases: &[DatabaseFile]) -> Result<Stage> {
        self.when_unlocked(|| {
            store.recover(&*self.invocation.listener)?;
            // A file without a log is replaced by one rename.
            databases.iter().for_each(|database| fold_log(&database.path));
            Stage::lock(store, databases, &self.invocation).map_err(|error| match error.cause {
                Cause::Locked => databases.iter().find_map(writer_of).unwrap_or(error),
                _ => error,
            })
        })
    }

    /// From now on it opens the stage's copies, and all else read-only.
    pub fn use_stage(&self, stage: &Stage) -> Result<()> {
        let Some(Aside { target, staged, .. }) = &self.aside else { return Ok(()) };
        let mut setup = self.setup_for(stage, target)?;
        let is_staged = |name: &str| stage.copies().any(|(database, _)| database.name == name);
        setup.attachments.retain(|(it, _)| is_staged(&it.name) || !target.is_unmade(&it.name));
        for (attachment, _) in setup.attachments.iter_mut().filter(|(it, _)| !is_staged(&it.name)) {
            *attachment = attachment.clone().read_only();
        }
        staged.set(setup).ok();
        Ok(())
    }

    /// Leaves each copy whole in one file.
    pub fn close_stage(&self, stage: &Stage) {
        lock(&self.instance).take();
        stage.copies().for_each(|(_, copy)| fold_log(copy));
    }

    fn setup_for(&self, stage: &Stage, target: &Target) -> Result<Setup> {
        let mut setup = Setup::of(target, &self.invocation)?;
        setup.writable_files = stage.copies().map(|(_, copy)| copy.to_owned()).collect();
        for (database, copy) in stage.copies() {
            let path = copy.to_string_lossy().into_owned();
            if database.name == database_name(target.path()) {
                (setup.path, setup.file) = (path, Some(copy.to_owned()));
            } else if let Some((it, _)) =
                setup.attachments.iter_mut().find(|(it, _)| it.name == database.name)
            {
                it.path = path;
            }
        }
        Ok(setup)
    }

    pub(super) fn open_with(&self, setup: &Setup) -> Result<Arc<Instance>> {
        Instance::open(setup, &self.invocation.secrets, &self.connections).map(Arc::new)
    }

    /// None if it is the real files that are to be opened, which are then in a whole state.
    pub(super) fn open_copies(&self) -> Result<Option<Arc<Instance>>> {
        let Some(Aside { target, staged, beside_readers }) = &self.aside else { return Ok(None) };
        if let Some(setup) = staged.get() {
            return self.open_with(setup).map(Some);
        }
        if let Some(stage) = &*lock(beside_readers) {
            return self.open_with(&self.setup_for(stage, target)?).map(Some);
        }
        Store::of(target).recover(&*self.invocation.listener).map(|()| None)
    }

    /// Copies the files that others only read. `refusal` is what opening in place has come to.
    pub(super) fn open_beside_readers(&self, refusal: Diagnostic) -> Result<Arc<Instance>> {
        let may_write = !self.setup.writable_files.is_empty() && self.to_read.get().is_none();
        let Some(aside) =
            self.aside.as_ref().filter(|_| may_write && refusal.cause == Cause::Locked)
        else {
            return Err(refusal);
        };
        if aside.staged.get().is_some() || lock(&aside.beside_readers).is_some() {
            return Err(refusal);
        }
        let (read, others): (Vec<_>, Vec<_>) =
            DatabaseFile::all_of(&aside.target).into_iter().partition(|it| has_readers(&it.path));
        if read.is_empty() || others.iter().any(|it| crate::publish::has_writer(&it.path)) {
            // They may just have left.
            return self.try_open();
        }
        let stage = Stage::beside_readers(&Store::of(&aside.target), &read, &self.invocation)?;
        let instance = self.open_with(&self.setup_for(&stage, &aside.target)?)?;
        for database in &read {
            self.invocation.listener.info(&format!(
                "Another program is reading {}, so a copy is built aside and swapped in; readers see it when they reconnect",
                aside.target.path_of(&database.name).unwrap_or_default()
            ));
        }
        *lock(&aside.beside_readers) = Some(stage);
        Ok(instance)
    }

    /// After the instance has closed.
    pub(super) fn swap_for_readers(&self) -> Result<()> {
        let Some(stage) = self.aside.as_ref().and_then(|it| lock(&it.beside_readers).take()) else {
            return Ok(());
        };
        self.close_stage(&stage);
        stage.publish(None).map_err(|mut error| {
            error.message =
                format!("what was built aside has not been swapped in: {}", error.message);
            error
        })
    }

    /// Has the views that are there already read the staged exports.
    pub fn redirect_views(&self, session: &Session, stage: &Stage) -> Result<()> {
        // The gate redirects each as it is made again.
        let is_due = |sql: &str| stage.exports.redirected(sql).is_ok_and(|it| it != sql);
        for (database, _) in stage.copies().filter(|_| !stage.exports.is_empty()) {
            for routine in self.routines(session, &database.name)? {
                if let Routine::Macro { name, body, .. } = routine
                    && is_due(&body)
                {
                    return Err(cannot_be_staged(&format!(
                        "the macro `{name}`, which reads an export by its path"
                    )));
                }
            }
        }
        self.remake_views(session, stage, |sql| is_due(sql).then(|| sql.to_owned()))
    }

    /// Has all views read the real exports, for when those are published.
    pub fn restore_views(&self, session: &Session, stage: &Stage) -> Result<()> {
        if stage.exports.is_empty() {
            return Ok(());
        }
        for (database, _) in stage.copies() {
            let mut views = StoredView::all_in(&database.name, session)?.into_iter();
            if let Some(view) = views
                .find(|view| stage.exports.redirected(&view.sql).is_ok_and(|it| it != view.sql))
            {
                let what = format!(
                    "the file that {} reads, since only running showed its path",
                    view.name
                );
                return Err(cannot_be_staged(&what));
            }
        }
        session.engine().gate.end_staging();
        // A comment on a column makes DuckDB read the file, which may be only in the stage so far.
        let here = stage.exports.mirrored(&std::env::current_dir().unwrap_or_default());
        session
            .execute(&format!("set file_search_path = {}", literal(&here.to_string_lossy())))
            .ok();
        self.remake_views(session, stage, |sql| changed(&stage.exports, sql))
    }

    fn remake_views(
        &self,
        session: &Session,
        stage: &Stage,
        remade: impl Fn(&str) -> Option<String>,
    ) -> Result<()> {
        if stage.exports.is_empty() {
            return Ok(());
        }
        for (database, _) in stage.copies() {
            let views = StoredView::all_in(&database.name, session)?.into_iter();
            let due: Vec<_> = views
                .filter_map(|view| Some(StoredView { sql: remade(&view.sql)?, ..view }))
                .collect();
            if !due.is_empty() {
                let comments = Comments::all_in(&database.name, session)?;
                due.iter().try_for_each(|view| view.create(&comments, session))?;
            }
        }
        Ok(())
    }
}

fn changed(exports: &Exports, sql: &str) -> Option<String> {
    match exports.restored(sql) {
        Cow::Owned(restored) => Some(restored),
        Cow::Borrowed(_) => None,
    }
}

/// A project's `attach`, as an atomic build can have it: in memory, or read-only.
pub fn attach_for_stage(tokens: &[Token]) -> Result<Option<String>> {
    let path = tokens.iter().find_map(Token::string).unwrap_or_default();
    if path.is_empty() || path.starts_with(MEMORY) {
        return Ok(None);
    }
    match harmless_attach(tokens) {
        Some(attach) if !sql::tokens(&attach).any(|it| it.string().as_deref() == Some(MEMORY)) => {
            Ok(Some(attach))
        }
        _ => Err(cannot_be_staged(&format!(
            "a statement that attaches `{}` to write it",
            database_name(&path)
        ))),
    }
}
