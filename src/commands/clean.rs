//! `clean`. It deletes nothing outside the project, none of its own files, no local package, no
//! database, and no file that a source reads.

use std::cell::OnceCell;
use std::fs::{self, FileType};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Loader;
use crate::context::Relation;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::duckdb::is_database_file;
use crate::envs;
use crate::manifest::Kind;
use crate::paths::{FilePattern, real_path};
use crate::project::{
    self, BaseContext, FOLDERS, PROFILES_FILE, PROJECT_FILE, SETTINGS_FILES, VARS_FILE,
};

const OWN_FILES: [&str; 8] = [
    PROJECT_FILE,
    PROFILES_FILE,
    VARS_FILE,
    ".env",
    "packages.yml",
    "dependencies.yml",
    "selectors.yml",
    ".git",
];

pub enum Cleaning<'c> {
    /// One of the `clean-targets` is done.
    Cleaned(&'c str),
    Kept(&'c Path, KeptBecause),
}

pub enum KeptBecause {
    InLocalPackage,
    Database,
    ReadBySource,
    /// The project does not parse for every target.
    PerhapsReadBySource,
}

pub fn clean(loader: &Loader, on_step: &dyn Fn(Cleaning)) -> Result<()> {
    let package = loader.root()?;
    let root = package
        .root
        .canonicalize()
        .map_err(|error| Diagnostic::io("read", &package.root, &error))?;
    let mut targets = clean_targets(loader, &root)?;
    let cleaner = Cleaner::new(loader, &root, on_step)?;
    // Sources are looked for while the packages are still there.
    targets.sort_by_key(|name| cleaner.installed_packages.starts_with(resolved(&root, name)));
    for name in targets {
        let path = resolved(&root, &name);
        if path.symlink_metadata().is_ok() {
            cleaner.remove(&path)?;
            on_step(Cleaning::Cleaned(&name));
        }
    }
    Ok(())
}

/// Fails if any of them may not be deleted.
fn clean_targets(loader: &Loader, root: &Path) -> Result<Vec<String>> {
    let package = loader.root()?;
    let listed = package.spec.get("clean-targets");
    let targets = if listed.is_some() {
        package.paths(&loader.base_context(), "clean-targets", "")?
    } else {
        vec![loader.artifacts()?.shown]
    };
    let mut kept: Vec<PathBuf> =
        OWN_FILES.iter().chain(&SETTINGS_FILES).map(|name| root.join(name)).collect();
    for base_context in for_each_target(loader)? {
        for (key, default) in FOLDERS {
            let folders = package.paths(&base_context, key, default)?;
            kept.extend(folders.iter().map(|folder| resolved(root, folder)));
        }
    }
    for name in &targets {
        let path = resolved(root, name);
        let overlaps =
            |own: &PathBuf| own.starts_with(&path) || (path.starts_with(own) && own != root);
        let why = if !path.starts_with(root) {
            "lies outside the project"
        } else if kept.iter().any(overlaps) {
            "holds the project's own files"
        } else {
            continue;
        };
        let mut error = Diagnostic::error(format!("`{name}` {why}, so nothing was deleted"));
        error.place = listed.map(|listed| listed.place.narrowed_to(name));
        return Err(error);
    }
    Ok(targets)
}

/// What the paths of the project's folders are rendered with. Most projects need no profile for that.
fn for_each_target(loader: &Loader) -> Result<Vec<Arc<BaseContext>>> {
    if !loader.root()?.has_folders_for_each_target() {
        return Ok(vec![loader.base_context()]);
    }
    let profile = loader.profile()?;
    let base_context = |name| {
        let target = profile.target(Some(name), &loader.invocation)?.to_value();
        Ok(Arc::new(loader.root()?.spec_context(&loader.invocation).with("target", target)))
    };
    profile.target_names().into_iter().map(base_context).collect()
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

struct Cleaner<'c> {
    loader: &'c Loader,
    on_step: &'c dyn Fn(Cleaning),
    root: &'c Path,
    artifacts: PathBuf,
    installed_packages: PathBuf,
    /// Those inside the project.
    local_packages: Vec<PathBuf>,
    /// Most cleans meet no file that makes it worth parsing the project for this.
    read_by_sources: OnceCell<SourceFiles>,
}

#[derive(Default)]
struct SourceFiles {
    patterns: Vec<FilePattern>,
    /// Whether the project could be parsed for every target.
    is_complete: bool,
}

/// The folders of the local packages that lie inside the project, at any depth of declaration.
fn local_packages(root: &Path, base_context: &Arc<BaseContext>) -> Vec<PathBuf> {
    let mut packages = vec![root.to_owned()];
    let mut visited = 0;
    while let Some(package) = packages.get(visited).cloned() {
        visited += 1;
        let declared =
            project::declared_packages(&package, &mut Diagnostics::default()).unwrap_or_default();
        for path in declared.iter().filter_map(|entry| base_context.field(entry, "local").ok()?) {
            // A package's own local packages are found from its folder or from the root's.
            for base in [&*package, root] {
                let folder = real_path(&base.join(&path).to_string_lossy());
                if folder.is_dir() && !packages.contains(&folder) {
                    packages.push(folder);
                }
            }
        }
    }
    packages.retain(|path| path.starts_with(root) && path != root);
    packages
}

impl<'c> Cleaner<'c> {
    fn new(
        loader: &'c Loader,
        root: &'c Path,
        on_step: &'c dyn Fn(Cleaning),
    ) -> Result<Cleaner<'c>> {
        let base_context = loader.base_context();
        let local_packages = local_packages(root, &base_context);
        let artifacts = resolved(root, &loader.artifacts()?.shown);
        let install_path = project::install_path(loader.root()?, &base_context).unwrap_or_default();
        Ok(Cleaner {
            loader,
            root,
            on_step,
            artifacts,
            installed_packages: resolved(root, &install_path),
            local_packages,
            read_by_sources: OnceCell::new(),
        })
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let failed = |error: std::io::Error| Diagnostic::io("delete", path, &error);
        let file_type = path.symlink_metadata().map_err(failed)?.file_type();
        if let Some(why) = self.reason_to_keep(path, file_type) {
            (self.on_step)(Cleaning::Kept(path.strip_prefix(self.root).unwrap_or(path), why));
        } else if file_type.is_dir() {
            for entry in fs::read_dir(path).map_err(failed)? {
                self.remove(&entry.map_err(failed)?.path())?;
            }
            match fs::remove_dir(path) {
                Err(error) if error.kind() != std::io::ErrorKind::DirectoryNotEmpty => {
                    return Err(failed(error));
                }
                _ => {}
            }
        } else if path.extension().is_none_or(|ending| ending != "wal")
            || !is_database_file(&path.with_extension(""))
        {
            fs::remove_file(path).map_err(failed)?;
        }
        Ok(())
    }

    fn reason_to_keep(&self, path: &Path, file_type: FileType) -> Option<KeptBecause> {
        const DATA: [&str; 10] =
            ["csv", "tsv", "txt", "parquet", "json", "jsonl", "ndjson", "xlsx", "gz", "zst"];
        let is_in_local_package = |package: &PathBuf| {
            let is_output = |below: &Path| {
                ["target", "logs", "dbt_packages"].iter().any(|name| below.starts_with(name))
            };
            path.strip_prefix(package).is_ok_and(|below| !is_output(below))
        };
        if self.local_packages.iter().any(is_in_local_package) {
            return Some(KeptBecause::InLocalPackage);
        } else if file_type.is_dir() {
            return None;
        } else if is_database_file(path) {
            return Some(KeptBecause::Database);
        } else if self.is_generated(path) {
            return None;
        }
        let read = self.read_by_sources.get_or_init(|| self.files_of_sources());
        let is_data = DATA.iter().any(|ending| path.extension().is_some_and(|own| own == *ending));
        if read.patterns.iter().any(|files| files.matches(path)) {
            Some(KeptBecause::ReadBySource)
        } else {
            (is_data && !read.is_complete).then_some(KeptBecause::PerhapsReadBySource)
        }
    }

    fn is_generated(&self, path: &Path) -> bool {
        const ARTIFACTS: [&str; 13] = [
            "compiled",
            "run",
            "manifest.json",
            "run_results.json",
            "sources.json",
            "catalog.json",
            "index.html",
            "static_index.html",
            "semantic_manifest.json",
            "graph_summary.json",
            "perf_info.json",
            "graph.gpickle",
            "partial_parse.msgpack",
        ];
        let is_artifact = |below: &Path| ARTIFACTS.iter().any(|name| below.starts_with(name));
        (self.installed_packages != self.root && path.starts_with(&self.installed_packages))
            || path.strip_prefix(&self.artifacts).is_ok_and(is_artifact)
            || path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("dbt.log"))
    }

    fn files_of_sources(&self) -> SourceFiles {
        let Ok(workspace) = self.loader.load() else { return SourceFiles::default() };
        let environments = envs::resolve(&workspace, &workspace.profile.target_names());
        let mut patterns = Vec::new();
        for (_, parsed) in envs::resolved(&environments) {
            let sources = parsed
                .manifest
                .nodes()
                .iter()
                .chain(&parsed.manifest.disabled)
                .filter(|node| node.kind == Kind::Source);
            let files = sources
                .filter_map(|source| Relation::readable(source, &parsed.globals).ok())
                .filter(Relation::is_external);
            patterns
                .extend(files.flat_map(|files| FilePattern::all_in(&files.render(), self.root)));
        }
        // With no source that is a file here, another target is not likely to have one.
        let resolved = envs::resolved(&environments).count();
        let is_complete = resolved == environments.len() || (resolved > 0 && patterns.is_empty());
        SourceFiles { patterns, is_complete }
    }
}
