//! `clean`. It deletes nothing outside the project, none of its sources, and no database.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::cli::app::App;
use crate::cli::{Exit, Outcome};
use crate::db::is_database_file;
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Listener;
use crate::project::{Basics, FOLDERS, PROFILES_FILE, PROJECT_FILE, Usage};

pub fn clean(app: &App) -> Outcome {
    let (package, basics) = (app.root()?, app.basics());
    let root = package
        .root
        .canonicalize()
        .map_err(|error| Diagnostic::io("read", &package.root, &error))?;
    let listed = package.spec.get("clean-targets");
    let targets = if listed.is_some() {
        package.paths(&basics, "clean-targets", "")?
    } else {
        vec![app.artifacts()?.shown]
    };
    let mut kept: Vec<PathBuf> =
        [PROJECT_FILE, PROFILES_FILE, ".git"].map(|name| root.join(name)).to_vec();
    for basics in for_each_target(app)? {
        for (key, default) in FOLDERS {
            kept.extend(
                package.paths(&basics, key, default)?.iter().map(|folder| resolved(&root, folder)),
            );
        }
    }
    for name in &targets {
        let path = resolved(&root, name);
        let why = if !path.starts_with(&root) {
            "lies outside the project"
        } else if kept.iter().any(|source| {
            source.starts_with(&path) || (path.starts_with(source) && *source != root)
        }) {
            "holds the project's own files"
        } else {
            continue;
        };
        let mut error = Diagnostic::error(format!("`{name}` {why}, so nothing was deleted"));
        error.place = listed.map(|listed| listed.place.narrowed_to(name));
        return Err(error.into());
    }
    for name in targets {
        let path = resolved(&root, &name);
        if path.symlink_metadata().is_ok() {
            remove(app, &path, &root)?;
            app.console.info(&format!("Cleaned {name}"));
        }
    }
    Ok(Exit::Success)
}

/// What the paths of the project's folders are rendered with. Most projects need no profile for that.
fn for_each_target(app: &App) -> Result<Vec<Arc<Basics>>> {
    if !app.root()?.has_folders_for_each_target() {
        return Ok(vec![app.basics()]);
    }
    let profile = app.profile()?;
    let basics = |name| {
        let target = profile.target(Some(name), &app.invocation)?.to_value();
        Ok(Arc::new(Basics::new(&app.invocation, Usage::Yaml).with("target", target)))
    };
    profile.target_names().into_iter().map(basics).collect()
}

/// With the links above its last part followed: deleting a link leaves what it points at.
fn resolved(root: &Path, name: &str) -> PathBuf {
    root.join(name).components().fold(PathBuf::new(), |path, part| {
        let real = || path.canonicalize().unwrap_or(path.clone());
        match part {
            Component::ParentDir => real().parent().map_or_else(real, Path::to_owned),
            part => if path.as_os_str().is_empty() { PathBuf::new() } else { real() }.join(part),
        }
    })
}

fn remove(app: &App, path: &Path, root: &Path) -> Result<()> {
    let failed = |error: std::io::Error| Diagnostic::io("delete", path, &error);
    if path.symlink_metadata().map_err(failed)?.is_dir() {
        fs::read_dir(path)
            .map_err(failed)?
            .try_for_each(|entry| remove(app, &entry.map_err(failed)?.path(), root))?;
        return fs::remove_dir(path).or_else(|error| {
            if error.kind() == std::io::ErrorKind::DirectoryNotEmpty {
                Ok(())
            } else {
                Err(failed(error))
            }
        });
    }
    if is_database_file(path) {
        app.console.info(&format!(
            "Kept {}, which is a database",
            path.strip_prefix(root).unwrap_or(path).display()
        ));
    } else if path.extension().is_none_or(|extension| extension != "wal")
        || !is_database_file(&path.with_extension(""))
    {
        fs::remove_file(path).map_err(failed)?;
    }
    Ok(())
}
