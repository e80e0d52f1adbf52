//! The renames that publish a stage. They are written down first, and made back to back. Once one
//! is made, the next command makes whichever a kill has left.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use super::files::{self, Stamp, exists, inode, log_of};
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Listener;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    pub swaps: Vec<Swap>,
    /// Each database that is swapped, as it was when it was copied.
    pub originals: Vec<(PathBuf, Stamp)>,
    /// Each folder of replaced files that `rollback` is to find, and where.
    pub kept: Vec<(PathBuf, PathBuf)>,
    /// The folders that go at the end.
    pub spent: Vec<PathBuf>,
}

/// Of a file or a folder.
#[derive(Serialize, Deserialize)]
pub struct Swap {
    real: PathBuf,
    /// On the same file system. It has the new one before, and the old one after.
    slot: PathBuf,
    /// Of the new one. None if the old one only goes.
    inode: Option<u64>,
    /// Where the old one ends up.
    replaced: PathBuf,
}

impl Swap {
    pub fn new(real: PathBuf, slot: PathBuf, replaced: PathBuf) -> Swap {
        Swap { inode: inode(&slot), real, slot, replaced }
    }

    fn is_due(&self) -> bool {
        match self.inode {
            Some(_) => inode(&self.slot) == self.inode,
            None => !exists(&self.slot) && !exists(&self.replaced),
        }
    }

    fn spare(&self) -> PathBuf {
        self.slot.with_added_extension("replaced")
    }

    fn make(&self) -> io::Result<()> {
        let Swap { real, slot, .. } = self;
        if self.inode.is_none() {
            return if exists(real) { fs::rename(real, slot) } else { Ok(()) };
        }
        if renameat_with(CWD, slot, CWD, real, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
        // Some network file systems cannot exchange two names.
        let spare = self.spare();
        if exists(real) && !exists(&spare) && fs::hard_link(real, &spare).is_err() {
            fs::rename(real, &spare)?;
        }
        fs::rename(slot, real)
    }

    fn put_old_away(&self) -> io::Result<()> {
        let places = [self.slot.clone(), self.spare()];
        places
            .iter()
            .filter(|old| exists(old))
            .try_for_each(|old| files::relocate(old, &self.replaced))
    }
}

impl Journal {
    /// After an error, `path` is still there only if something has been swapped.
    pub fn commit(&self, path: &Path) -> Result<()> {
        files::write_json(path, self)?;
        self.carry_out(path).inspect_err(|_| {
            if !self.has_begun() {
                fs::remove_file(path).ok();
            }
        })
    }

    /// Ends what a killed command has left at `path`.
    pub fn recover(path: &Path, listener: &dyn Listener) -> Result<()> {
        let Some(mut journal) = files::read_json::<Journal>(path).filter(Journal::has_begun) else {
            return files::remove(path).map_err(|error| Diagnostic::io("delete", path, &error));
        };
        let mut locks = Vec::new();
        for (database, original) in &journal.originals {
            if !journal.swaps.iter().any(|swap| swap.real == *database && swap.is_due()) {
                continue;
            }
            locks.push(files::lock_to_read(database)?);
            let now = Stamp::of(database);
            if now.file != original.file || (now.log.is_some() && now.log != original.log) {
                journal.swaps.retain(|swap| ![database, &log_of(database)].contains(&&swap.real));
                listener.diagnostic(&Diagnostic::info(format!(
                    "{} lacks the build that was cut short, since it has been written meanwhile",
                    database.display()
                )).hint("build again"));
            }
        }
        journal.carry_out(path)?;
        listener.info("Finished publishing what an earlier command had begun to");
        Ok(())
    }

    fn has_begun(&self) -> bool {
        self.swaps.is_empty()
            || self.swaps.iter().any(|swap| !swap.is_due() || exists(&swap.spare()))
    }

    fn carry_out(&self, path: &Path) -> Result<()> {
        let due: Vec<&Swap> = self.swaps.iter().filter(|swap| swap.is_due()).collect();
        for swap in due {
            swap.make().map_err(|error| Diagnostic::io("replace", &swap.real, &error))?;
        }
        let tidy = || {
            self.swaps.iter().try_for_each(Swap::put_old_away)?;
            // From here on, a swap's traces no longer tell whether it was made.
            let rest = Journal {
                kept: self.kept.clone(),
                spent: self.spent.clone(),
                ..Journal::default()
            };
            files::write_json(path, &rest)
                .map_err(|error| io::Error::other(error.message.clone()))?;
            for (replaced, previous) in self.kept.iter().filter(|(replaced, _)| exists(replaced)) {
                files::remove(previous)?;
                fs::rename(replaced, previous)?;
            }
            self.spent.iter().try_for_each(|folder| files::remove(folder))?;
            fs::remove_file(path)
        };
        tidy().map_err(|error| Diagnostic::io("finish", path, &error))
    }
}
