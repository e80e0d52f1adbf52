//! Where new packages and files wait, and the renames that put them in place.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use super::fetch::{Contents, Pinned};
use crate::diagnostic::{Diagnostic, Result};
use crate::project::PROJECT_FILE;

/// dbt takes every folder among the packages for one, unless its name starts with `__`.
const PREFIX: &str = "__pintail-staging-";

pub struct Staging {
    // Dropped in this order: the staging folder must be gone before the one around it can go.
    folder: TempDir,
    destination: Option<InstallFolder>,
}

struct InstallFolder {
    path: PathBuf,
    is_new: bool,
    _lock: Option<File>,
}

impl Staging {
    pub fn without_installing() -> Result<Staging> {
        Ok(Staging { folder: staging_folder(&std::env::temp_dir())?, destination: None })
    }

    /// Inside the install folder, so that a rename reaches it even if it is a mounted volume.
    pub fn within(project: &Path, install_path: &str) -> Result<Staging> {
        let destination = InstallFolder::open(project, install_path)?;
        Ok(Staging { folder: staging_folder(&destination.path)?, destination: Some(destination) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Swaps the installed packages for these. What is no package, such as a `.gitkeep`, stays.
    pub fn install(&self, packages: &[Pinned]) -> Result<()> {
        let Some(destination) = &self.destination else { return Ok(()) };
        let mut renames = Vec::new();
        for (number, old) in entries(&destination.path)?.into_iter().enumerate() {
            let is_in_the_way = packages.iter().any(|package| old.ends_with(&package.name));
            if is_in_the_way
                || old.join(PROJECT_FILE).is_file()
                || (old.is_symlink() && !old.exists())
            {
                renames.push((old, self.path().join(format!("old-{number}"))));
            }
        }
        for package in packages {
            let staged = match &package.contents {
                Contents::Staged(folder) => folder.clone(),
                Contents::Local(folder) if !folder.starts_with(&destination.path) => {
                    let link = self.path().join(format!("link-{}", package.name));
                    super::link(folder, &link).map(|()| link)?
                }
                Contents::Local(_) => {
                    let message =
                        format!("{package} is inside the folder whose packages `deps` replaces");
                    return Err(package
                        .spec
                        .blame(Diagnostic::error(message))
                        .hint("move it out of there"));
                }
                Contents::Listed { .. } => crate::bail!("{package} has not been downloaded"),
            };
            renames.push((staged, destination.path.join(&package.name)));
        }
        rename_all_or_none(&renames)
    }
}

impl InstallFolder {
    fn open(project: &Path, install_path: &str) -> Result<InstallFolder> {
        let path = resolved(&project.join(install_path));
        if project.starts_with(&path) {
            let message = format!(
                "`packages-install-path` is `{install_path}`, which holds the project itself"
            );
            return Err(Diagnostic::error(message)
                .hint("name a folder for packages alone, such as dbt_packages"));
        }
        let is_new = !path.exists();
        fs::create_dir_all(&path).map_err(|error| Diagnostic::io("create", &path, &error))?;
        // Two runs take turns, where the file system has locks. Whoever holds the lock knows that
        // any staging folder was left by a run that was killed.
        let lock = File::open(&path).ok().filter(|folder| folder.lock().is_ok());
        // The run before may have removed the folder that it had made.
        fs::create_dir_all(&path).map_err(|error| Diagnostic::io("create", &path, &error))?;
        for entry in entries(&path)? {
            if lock.is_some()
                && entry.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
            {
                fs::remove_dir_all(&entry)
                    .map_err(|error| Diagnostic::io("remove", &entry, &error))?;
            }
        }
        Ok(InstallFolder { path, is_new, _lock: lock })
    }
}

impl Drop for InstallFolder {
    fn drop(&mut self) {
        if self.is_new {
            // Fails, as it should, once something is installed.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// A path without links or `..`, though its end need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, step| {
        match step {
            Component::ParentDir => drop(so_far.pop()),
            step => so_far.push(step),
        }
        so_far.canonicalize().unwrap_or(so_far)
    })
}

fn staging_folder(within: &Path) -> Result<TempDir> {
    tempfile::Builder::new()
        .prefix(PREFIX)
        .tempdir_in(within)
        .map_err(|error| Diagnostic::io("write in", within, &error))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(|error| Diagnostic::io("list", folder, &error))
}

fn rename_all_or_none(renames: &[(PathBuf, PathBuf)]) -> Result<()> {
    for (done, (from, to)) in renames.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            for (from, to) in renames[..done].iter().rev() {
                // The first failure is the one to report, and the rest should still go back.
                let _ = fs::rename(to, from);
            }
            return Err(Diagnostic::io("move", from, &error));
        }
    }
    Ok(())
}

/// A file's new text, written beside it.
pub struct PendingFile {
    name: String,
    path: PathBuf,
    new: NamedTempFile,
}

impl PendingFile {
    pub fn new(project: &Path, name: &str, text: &str) -> Result<PendingFile> {
        let path = resolved(&project.join(name));
        let write = || {
            // Made like any other file, since a temporary one is for its owner's eyes only.
            let folder = path.parent().unwrap_or(project);
            let mut new =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            if let Ok(old) = path.metadata() {
                new.as_file().set_permissions(old.permissions())?;
            }
            new.write_all(text.as_bytes()).map(|()| new)
        };
        let new = write().map_err(|error| Diagnostic::io("write", &path, &error))?;
        Ok(PendingFile { name: name.into(), path, new })
    }

    /// Returns the file's name.
    pub fn commit(self) -> Result<String> {
        self.new
            .persist(&self.path)
            .map_err(|failure| Diagnostic::io("write", &self.path, &failure.error))?;
        Ok(self.name)
    }
}
