//! `clean`. It deletes nothing outside the project, none of its own files, no local package, no
//! database, and no file that a source reads.

use std::cell::OnceCell;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::context::Relation;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::duckdb::is_database_file;
use crate::envs;
use crate::invocation::Listener;
use crate::manifest::Kind;
use crate::paths::{FilePattern, real_path};
use crate::project::{
    self, BaseContext, FOLDERS, PROFILES_FILE, PROJECT_FILE, SETTINGS_FILES, Usage,
};

const OWN_FILES: [&str; 6] =
    [PROJECT_FILE, PROFILES_FILE, "packages.yml", "dependencies.yml", "selectors.yml", ".git"];

pub fn clean(app: &App) -> CommandResult {
    let (package, base_context) = (app.root()?, app.base_context());
    let root = package
        .root
        .canonicalize()
        .map_err(|error| Diagnostic::io("read", &package.root, &error))?;
    let listed = package.spec.get("clean-targets");
    let targets = if listed.is_some() {
        package.paths(&base_context, "clean-targets", "")?
    } else {
        vec![app.artifacts()?.shown]
    };
    let mut kept: Vec<PathBuf> =
        OWN_FILES.iter().chain(&SETTINGS_FILES).map(|name| root.join(name)).collect();
    for base_context in for_each_target(app)? {
        for (key, default) in FOLDERS {
            kept.extend(
                package
                    .paths(&base_context, key, default)?
                    .iter()
                    .map(|folder| resolved(&root, folder)),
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
    let cleaner = Cleaner::new(app, &root)?;
    // Sources are looked for while the packages are still there.
    let (mut targets, installed) = (targets, &cleaner.installed_packages);
    targets.sort_by_key(|name| installed.starts_with(resolved(&root, name)));
    for name in targets {
        let path = resolved(&root, &name);
        if path.symlink_metadata().is_ok() {
            cleaner.remove(&path)?;
            app.console.info(&format!("Cleaned {name}"));
        }
    }
    Ok(Exit::Success)
}

/// What the paths of the project's folders are rendered with. Most projects need no profile for that.
fn for_each_target(app: &App) -> Result<Vec<Arc<BaseContext>>> {
    if !app.root()?.has_folders_for_each_target() {
        return Ok(vec![app.base_context()]);
    }
    let profile = app.profile()?;
    let base_context = |name| {
        let target = profile.target(Some(name), &app.invocation)?.to_value();
        Ok(Arc::new(BaseContext::new(&app.invocation, Usage::Yaml).with("target", target)))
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
    app: &'c App,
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

impl<'c> Cleaner<'c> {
    fn new(app: &'c App, root: &'c Path) -> Result<Cleaner<'c>> {
        let base_context = app.base_context();
        let (mut packages, mut at) = (vec![root.to_owned()], 0);
        while let Some(package) = packages.get(at).cloned() {
            at += 1;
            let declared = project::declared_packages(&package, &mut Diagnostics::default())
                .unwrap_or_default();
            for path in
                declared.iter().filter_map(|entry| base_context.field(entry, "local").ok()?)
            {
                // A package's own local packages are found from its folder or from the root's.
                for folder in [&package, &packages[0].clone()]
                    .map(|from| real_path(&from.join(&path).to_string_lossy()))
                {
                    if folder.is_dir() && !packages.contains(&folder) {
                        packages.push(folder);
                    }
                }
            }
        }
        Ok(Cleaner {
            app,
            root,
            artifacts: resolved(root, &app.artifacts()?.shown),
            installed_packages: resolved(
                root,
                &project::install_path(app.root()?, &base_context).unwrap_or_default(),
            ),
            local_packages: packages
                .into_iter()
                .filter(|path| path.starts_with(root) && path != root)
                .collect(),
            read_by_sources: OnceCell::new(),
        })
    }

    fn remove(&self, path: &Path) -> Result<()> {
        let failed = |error: std::io::Error| Diagnostic::io("delete", path, &error);
        let is_folder = path.symlink_metadata().map_err(failed)?.is_dir();
        if let Some(why) = self.reason_to_keep(path, is_folder) {
            let shown = path.strip_prefix(self.root).unwrap_or(path).display();
            self.app.console.info(&format!("Kept {shown}, which {why}"));
        } else if is_folder {
            fs::read_dir(path)
                .map_err(failed)?
                .try_for_each(|entry| self.remove(&entry.map_err(failed)?.path()))?;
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

    fn reason_to_keep(&self, path: &Path, is_folder: bool) -> Option<&'static str> {
        const DATA: [&str; 10] =
            ["csv", "tsv", "txt", "parquet", "json", "jsonl", "ndjson", "xlsx", "gz", "zst"];
        let is_in_local_package = |package: &PathBuf| {
            let is_output = |below: &Path| {
                ["target", "logs", "dbt_packages"].iter().any(|name| below.starts_with(name))
            };
            path.strip_prefix(package).is_ok_and(|below| !is_output(below))
        };
        if self.local_packages.iter().any(is_in_local_package) {
            return Some("belongs to a local package");
        } else if is_folder {
            return None;
        } else if is_database_file(path) {
            return Some("is a database");
        } else if self.is_generated(path) {
            return None;
        }
        let read = self.read_by_sources.get_or_init(|| self.files_of_sources());
        let is_data = DATA.iter().any(|ending| path.extension().is_some_and(|own| own == *ending));
        if read.patterns.iter().any(|files| files.matches(path)) {
            Some("a source reads")
        } else {
            (is_data && !read.is_complete)
                .then_some("a source may read; the project must parse for every target to tell")
        }
    }

    fn is_generated(&self, path: &Path) -> bool {
        const ARTIFACTS: &str = "compiled run manifest.json run_results.json sources.json catalog.json index.html static_index.html \
            semantic_manifest.json graph_summary.json perf_info.json graph.gpickle partial_parse.msgpack";
        let is_artifact = |below: &Path| ARTIFACTS.split(' ').any(|name| below.starts_with(name));
        (self.installed_packages != self.root && path.starts_with(&self.installed_packages))
            || path.strip_prefix(&self.artifacts).is_ok_and(is_artifact)
            || path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("dbt.log"))
    }

    fn files_of_sources(&self) -> SourceFiles {
        let Ok(workspace) = self.app.workspace() else { return SourceFiles::default() };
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
