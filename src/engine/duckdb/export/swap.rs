//! Puts newly written files in place of an export in one step, and back again if the node then fails.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::ExportFiles;
use crate::diagnostic::{Diagnostic, Result};

const SCRATCH_PREFIX: &str = ".pintail-export-";

pub struct Export {
    destination: PathBuf,
    /// Beside the destination, so that a rename reaches it.
    scratch: tempfile::TempDir,
    /// Held while we live, which is how a later run tells a killed one's scratch folder from ours.
    _lock: File,
    /// Each path that is in place now, and the one that holds what it replaced, if anything.
    swapped: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Export {
    pub fn new(destination: &Path) -> Result<Export> {
        let start = || {
            let destination =
                destination.canonicalize().or_else(|_| std::path::absolute(destination))?;
            let folder = destination.parent().unwrap_or(Path::new("/"));
            fs::create_dir_all(folder)?;
            let folder = &folder.canonicalize()?;
            let destination = folder.join(destination.file_name().unwrap_or_default());
            remove_abandoned(folder);
            let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(folder)?;
            let lock = File::open(scratch.path())?;
            lock.lock()?;
            Ok(Export { destination, scratch, _lock: lock, swapped: Vec::new() })
        };
        start().map_err(|error| Diagnostic::io("write", destination, &error))
    }

    /// Spelled the same for every path to it.
    pub fn destination(&self) -> &Path {
        &self.destination
    }

    /// Where DuckDB is to write. The name is the real one, since DuckDB takes compression from it.
    pub fn staging(&self) -> PathBuf {
        self.scratch.path().join(self.destination.file_name().unwrap_or_default())
    }

    /// Files of a folder that this run did not write stay if the export keeps others. If not they go,
    /// but only if each has a name that an earlier run may have given it.
    pub fn publish(&mut self, files: &ExportFiles) -> Result<()> {
        let staging = self.staging();
        let destination = self.destination.clone();
        let failed = |error: io::Error| Diagnostic::io("write", &destination, &error);
        if !staging.exists() {
            fs::create_dir(&staging).map_err(failed)?;
        }
        if files.keeps_others() && staging.is_dir() {
            let mut swap_file = |file: PathBuf| {
                self.swap(&file, &destination.join(file.strip_prefix(&staging).unwrap_or(&file)))
            };
            return files_below(&staging).into_iter().try_for_each(&mut swap_file).map_err(failed);
        }
        let is_export = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let mut folders =
                file.strip_prefix(&destination).unwrap_or(file).parent().into_iter().flatten();
            name == ".DS_Store"
                || (staging.is_dir()
                    && files.may_be_named(&name)
                    && folders.all(|folder| folder.to_string_lossy().contains('=')))
        };
        if let Some(other) = destination
            .is_dir()
            .then(|| files_below(&destination).into_iter().find(|file| !is_export(file)))
            .flatten()
        {
            let error = Diagnostic::error(format!(
                "{} would be replaced, and holds {}, which is no part of the export",
                destination.display(),
                other.display()
            ));
            return Err(error.hint("give the model a `location` of its own"));
        }
        self.swap(&staging, &destination).map_err(failed)
    }

    /// The new files are there to stay.
    pub fn keep(&mut self) {
        self.swapped.clear();
    }

    fn swap(&mut self, new: &Path, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let old = if !path.exists() {
            fs::rename(new, path)?;
            None
        } else if renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
            Some(new.to_owned())
        } else {
            // Some network file systems cannot exchange two names.
            let aside = self.scratch.path().join(format!("replaced-{}", self.swapped.len()));
            fs::rename(path, &aside)?;
            fs::rename(new, path).inspect_err(|_| drop(fs::rename(&aside, path)))?;
            Some(aside)
        };
        self.swapped.push((path.to_owned(), old));
        Ok(())
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        for (at, (path, old)) in std::mem::take(&mut self.swapped).into_iter().enumerate() {
            let undone = match old {
                Some(old) => self.swap(&old, &path),
                None => fs::rename(&path, self.scratch.path().join(format!("undone-{at}"))),
            };
            undone.ok();
        }
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
        .map(|entry| entry.path().to_owned())
        .collect()
}

fn remove_abandoned(folder: &Path) {
    // A folder that has only just been made may not be locked yet.
    let is_settled = |entry: &fs::DirEntry| {
        entry
            .metadata()
            .and_then(|about| about.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 0))
    };
    let scratches = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX));
    for entry in
        scratches.filter(|entry| is_settled(entry) || !files_below(&entry.path()).is_empty())
    {
        if File::open(entry.path()).is_ok_and(|scratch| scratch.try_lock().is_ok()) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
