//! One command's copies, from taking them to publishing them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::exports::{self, Exports};
use super::files::{self, Stamp, log_of};
use super::journal::{Journal, Swap};
use super::store::{
    DATABASE, DatabaseFile, OWNER, Origin, PUBLICATION, Publication, ReplacedExport, Store,
};
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Invocation;
use crate::sql::RelationName;

const UNPUBLISHED: &str = "stage.json";
const REPLACED: &str = "replaced";

/// The relations that a stage has written.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    /// The nodes' own.
    pub replaced: BTreeSet<RelationName>,
    /// Those that a project's statement wrote, as a hook does a log. Others may write them too.
    pub amended: BTreeSet<RelationName>,
    /// What each of those held when it was published.
    pub row_sums: Vec<(RelationName, String)>,
}

/// What a failed build leaves for `retry`.
#[derive(Serialize, Deserialize)]
pub struct Unpublished {
    pub invocation_id: String,
    pub changes: Changes,
    /// Of each node that was built, by its id.
    pub checksums: BTreeMap<String, String>,
    originals: Vec<(PathBuf, Stamp)>,
    exports: exports::State,
}

struct Copy {
    of: DatabaseFile,
    /// Its name gives the database its own.
    path: PathBuf,
    /// Keeps writers out, whose work would be lost.
    lock: Option<File>,
    original: Stamp,
    /// Of the copy, before it was written.
    fresh: Option<Stamp>,
    /// Closing it would end DuckDB's lock on the copy.
    handle: Option<Arc<File>>,
}

/// Dropping it throws the copies away, unless they are kept for `retry`.
pub struct Stage {
    store: Store,
    folder_of: fn(&Store) -> PathBuf,
    copies: Vec<Copy>,
    pub exports: Arc<Exports>,
    invocation: Arc<Invocation>,
    _locks: Vec<File>,
}

impl Stage {
    /// For an atomic build or a rollback. Locks the files, and copies nothing yet.
    pub fn lock(
        store: &Store,
        databases: &[DatabaseFile],
        invocation: &Arc<Invocation>,
    ) -> Result<Stage> {
        Stage::lock_in(Store::unpublished, store, databases, invocation)
    }

    /// For a command that would write in place, but for readers. It leaves unpublished work alone.
    pub fn beside_readers(
        store: &Store,
        databases: &[DatabaseFile],
        invocation: &Arc<Invocation>,
    ) -> Result<Stage> {
        let mut stage =
            Stage::lock_in(|store| store.folder("aside"), store, databases, invocation)?;
        stage.copy()?;
        Ok(stage)
    }

    fn lock_in(
        folder_of: fn(&Store) -> PathBuf,
        store: &Store,
        databases: &[DatabaseFile],
        invocation: &Arc<Invocation>,
    ) -> Result<Stage> {
        let mut locks = vec![store.lock()?];
        Journal::recover(&store.journal(), &*invocation.listener)?;
        let mut copies = Vec::new();
        for database in databases {
            let real = &database.path;
            let is_own = database.store == *store;
            if !is_own {
                locks.push(database.store.lock()?);
            }
            let lock = files::lock_to_read(real)?;
            // A rename would get past the file's mode.
            if lock.is_some() {
                rustix::fs::access(real, Access::WRITE_OK)
                    .map_err(|error| Diagnostic::io("write", real, &error.into()))?;
            }
            let name = if is_own { format!("{}.duckdb", database.name) } else { DATABASE.into() };
            let path = folder_of(&database.store).join(name);
            copies.push(Copy {
                of: database.clone(),
                path,
                lock,
                original: Stamp::of(real),
                fresh: None,
                handle: None,
            });
        }
        let exports = Stage::exports_in(&folder_of(store), exports::State::default());
        Ok(Stage {
            store: store.clone(),
            folder_of,
            copies,
            exports,
            invocation: invocation.clone(),
            _locks: locks,
        })
    }

    fn exports_in(folder: &Path, state: exports::State) -> Arc<Exports> {
        let private = folder.ancestors().nth(2).unwrap_or(folder);
        Arc::new(Exports::new(folder.join("exports"), private.to_owned(), state))
    }

    pub fn folder(&self) -> PathBuf {
        (self.folder_of)(&self.store)
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        let others = self.copies.iter().map(|copy| &copy.of.store);
        [&self.store].into_iter().chain(others.filter(|store| **store != self.store))
    }

    /// Each database, and its copy.
    pub fn copies(&self) -> impl Iterator<Item = (&DatabaseFile, &Path)> {
        self.copies.iter().map(|copy| (&copy.of, &*copy.path))
    }

    /// Starts from the real files, in place of any earlier work.
    pub fn copy(&mut self) -> Result<()> {
        for folder in self.stores().map(self.folder_of) {
            files::remove(&folder.join(UNPUBLISHED))
                .and_then(|()| files::remove(&folder))
                .and_then(|()| fs::create_dir_all(&folder))
                .map_err(|error| Diagnostic::io("make", &folder, &error))?;
        }
        for copy in &mut self.copies {
            let (Some(file), real) = (&copy.lock, &copy.of.path) else { continue };
            files::copy_database(file, real, &copy.path, &self.invocation)?;
            let log = log_of(real);
            if copy.original.log.is_some() {
                let file =
                    File::open(&log).map_err(|error| Diagnostic::io("read", &log, &error))?;
                files::copy_database(&file, &log, &log_of(&copy.path), &self.invocation)?;
            }
            // No write can then fall within the same tick of the clock.
            let Ok(file) = File::open(&copy.path).map(Arc::new) else { continue };
            if file.set_modified(std::time::UNIX_EPOCH).is_ok() {
                copy.fresh = Some(Stamp::of(&copy.path));
            }
            // The checkpoint at the end would wait for all of it to reach the disk.
            copy.handle = Some(file.clone());
            std::thread::Builder::new().spawn(move || file.sync_data()).ok();
        }
        Ok(())
    }

    pub fn unpublished(&self) -> Option<Unpublished> {
        files::read_json(&self.folder().join(UNPUBLISHED))
    }

    fn originals(&self) -> Vec<(PathBuf, Stamp)> {
        self.copies.iter().map(|copy| (copy.of.path.clone(), copy.original.clone())).collect()
    }

    /// Carries on with `work`, unless a real database has been written since it was copied.
    pub fn resume(&mut self, work: &Unpublished) -> bool {
        let is_current =
            work.originals == self.originals() && self.copies.iter().all(|copy| copy.path.exists());
        // From here on the copies no longer match their results, should this command be killed.
        let is_current = is_current && files::remove(&self.folder().join(UNPUBLISHED)).is_ok();
        if is_current {
            self.exports = Stage::exports_in(&self.folder(), work.exports.clone());
        }
        is_current
    }

    pub fn keep_unpublished(
        &self,
        changes: Changes,
        checksums: BTreeMap<String, String>,
    ) -> Result<()> {
        let work = Unpublished {
            invocation_id: self.invocation.id.clone(),
            changes,
            checksums,
            originals: self.originals(),
            exports: self.exports.state(),
        };
        files::write_json(&self.folder().join(UNPUBLISHED), &work)
    }

    /// Has the export become what it was. Files that others have put into its folder stay.
    pub fn stage_return(&self, export: &ReplacedExport) -> Result<()> {
        let ReplacedExport { real, old, published_files } = export;
        let staged = self.exports.stage(&real.to_string_lossy(), exports::Sharing::Linked)?;
        let of_others = |file: &PathBuf| real.is_dir() && !published_files.contains(file);
        let put_back = || {
            files::remove(&staged)?;
            old.iter().try_for_each(|old| files::duplicate(old, &staged, files::link_or_copy))?;
            files::files_in(real).filter(of_others).try_for_each(|file| {
                let kept = staged.join(&file);
                files::make_parent(&kept)?;
                files::remove(&kept)?;
                files::link_or_copy(&real.join(&file), &kept)
            })
        };
        put_back().map_err(|error| Diagnostic::io("stage", real, &error))
    }

    /// Has a database's copy, which is closed, become the file `old`.
    pub fn stage_whole_return(&self, database: &DatabaseFile, old: &Path) -> Result<()> {
        let file = File::open(old).map_err(|error| Diagnostic::io("read", old, &error))?;
        let mut copies = self.copies.iter().filter(|copy| copy.of.path == database.path);
        copies.try_for_each(|copy| files::copy_database(&file, old, &copy.path, &self.invocation))
    }

    /// Whether `publish` has swapped something, and has left the rest to the next command.
    pub fn is_half_published(&self) -> bool {
        self.store.journal().exists()
    }

    /// Puts the copies, which are closed, in place of the real files. With `kept`, what they
    /// replace becomes the previous state.
    pub fn publish(&self, kept: Option<(Origin, Changes)>) -> Result<()> {
        let mut journal =
            Journal { spent: self.stores().map(self.folder_of).collect(), ..Journal::default() };
        let replaced = |store: &Store| (self.folder_of)(store).join(REPLACED);
        for folder in self.stores().map(replaced) {
            files::remove(&folder)
                .and_then(|()| fs::create_dir(&folder))
                .and_then(|()| fs::write(folder.join(OWNER), &self.invocation.id))
                .map_err(|error| Diagnostic::io("make", &folder, &error))?;
        }
        let mut databases = Vec::new();
        let mut locks = Vec::new();
        for copy in &self.copies {
            let stamp = Stamp::of(&copy.path);
            if stamp.file.is_none() || copy.fresh.as_ref() == Some(&stamp) {
                continue;
            }
            locks.push(self.ensure_it_may_replace(copy, &stamp)?);
            let (real, old) = (&copy.of.path, replaced(&copy.of.store).join(DATABASE));
            // DuckDB would take the old file's log for the new one's.
            if files::exists(&log_of(real)) {
                let slot = copy.path.with_added_extension("old-wal");
                journal.swaps.push(Swap::new(log_of(real), slot, log_of(&old)));
            }
            journal.swaps.push(Swap::new(real.clone(), copy.path.clone(), old));
            journal.originals.push((real.clone(), copy.original.clone()));
            databases.push((copy.of.name.clone(), stamp));
        }
        let written = self.exports.written()?;
        for (at, real) in written.iter().enumerate() {
            let slot =
                self.slot_for(real).map_err(|error| Diagnostic::io("write", real, &error))?;
            journal.swaps.push(Swap::new(
                real.clone(),
                slot,
                replaced(&self.store).join(at.to_string()),
            ));
        }
        // A build that has replaced nothing leaves the way back from the one before it.
        let is_worth_keeping =
            |(_, changes): &(Origin, Changes)| !(changes.replaced.is_empty() && written.is_empty());
        if let Some((origin, changes)) = kept.filter(is_worth_keeping) {
            let exports = written
                .iter()
                .map(|real| self.store.published_export(real, &self.exports.mirrored(real)))
                .collect();
            let published_at = format!("{:.0}", Timestamp::now());
            let new_copies = self.copies.iter().filter(|copy| copy.original.file.is_none());
            let new_databases = new_copies.map(|copy| copy.of.name.clone()).collect();
            let id = self.invocation.id.clone();
            let publication = Publication {
                id,
                origin,
                published_at,
                changes,
                exports,
                databases,
                new_databases,
            };
            files::write_json(&replaced(&self.store).join(PUBLICATION), &publication)?;
            journal.kept = self.stores().map(|store| (replaced(store), store.previous())).collect();
        }
        journal.commit(&self.store.journal())
    }

    /// Gives a new lock, since this process may have ended the first by opening the file again.
    fn ensure_it_may_replace(&self, copy: &Copy, stamp: &Stamp) -> Result<Option<File>> {
        let real = &copy.of.path;
        if stamp.log.is_some() {
            let message = format!("the copy of {} could not be checkpointed", real.display());
            return Err(Diagnostic::error(message).hint("see that the disk has room"));
        }
        let lock = files::lock_to_read(real).ok().filter(|_| Stamp::of(real) == copy.original);
        let Some(lock) = lock else {
            let message = format!(
                "another program has written {} meanwhile, and its work would be lost",
                real.display()
            );
            return Err(Diagnostic::error(message).hint("run the command again"));
        };
        if real.metadata().is_ok_and(|about| about.nlink() > 1) {
            let note = format!("{} has other hard links, which keep the old rows", real.display());
            self.invocation
                .listener
                .diagnostic(&Diagnostic::info(note).hint("a symbolic link follows the file"));
        }
        Ok(lock)
    }

    /// Where the staged export is, or has been copied to, so that a rename reaches `real`.
    fn slot_for(&self, real: &Path) -> io::Result<PathBuf> {
        let staged = self.exports.mirrored(real);
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let beside = real.with_file_name(format!(".{name}.pintail-new"));
        files::make_parent(real)?;
        files::make_parent(&staged)?;
        files::remove(&beside)?;
        if let (Ok(old), true) = (real.metadata(), staged.is_file())
            && old.is_file()
        {
            fs::set_permissions(&staged, old.permissions()).ok();
        }
        // Only trying tells: two mounts of one device refuse it too.
        let probe = self.folder().join("probe");
        File::create(&probe)?;
        if fs::rename(&probe, &beside).is_ok() {
            return fs::remove_file(beside).map(|()| staged);
        }
        files::duplicate(&staged, &beside, files::copy)?;
        Ok(beside)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.is_half_published() && !self.folder().join(UNPUBLISHED).exists() {
            for folder in self.stores().map(self.folder_of) {
                files::remove(&folder).ok();
            }
        }
    }
}
