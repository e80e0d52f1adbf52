//! `--watch`: builds, then builds again what each save changes. Each build is an invocation of its
//! own, so the database is closed in between and an error ends only that build.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use notify::EventKind::{Create, Modify};
use notify::event::ModifyKind;
use notify::{Event, RecursiveMode, Watcher};
use walkdir::WalkDir;

use super::execute::{Changes, Narrowing, execute};
use super::{protect, retry};
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit, end_gently_on_signals};
use crate::diagnostic::Diagnostic;
use crate::graph::{SavedState, read_run_results};
use crate::invocation::Listener;
use crate::project::PROFILES_FILE;

/// An editor's save is several events, and a checkout is many saves.
const QUIET: Duration = Duration::from_millis(25);

pub fn watch(app: &App) -> CommandResult {
    let (root, artifacts) = (&app.root()?.root, app.artifacts()?.folder);
    let profile = app.profile()?;
    let target = profile.target(app.flags.target.as_deref(), &app.invocation)?;
    let settings = app.settings(&profile)?;
    protect::guard(app, &target, &settings)?;
    let mut given = app.given.clone();
    // Consent is asked once and for this target alone, whatever a save makes the default.
    given.insert("target".into(), target.name.as_str().into());
    if settings.is_protected(&target.name) {
        given.insert("yes".into(), true.into());
    }
    // The manifest of each build is what the next is compared with.
    given.insert("write_json".into(), true.into());

    let (sender, events) = mpsc::channel::<notify::Result<Event>>();
    let unwatchable = |error: notify::Error| {
        Diagnostic::error(format!("cannot watch {}: {error}", root.display()))
    };
    let mut watcher = notify::recommended_watcher(sender).map_err(unwatchable)?;
    watcher.watch(root, RecursiveMode::NonRecursive).map_err(unwatchable)?;
    for folder in std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        if is_source_folder(&folder, &artifacts) {
            watcher.watch(&folder, RecursiveMode::Recursive).map_err(unwatchable)?;
        }
    }
    if let Some(folder) = profile.path.parent().filter(|folder| !folder.starts_with(root)) {
        watcher.watch(folder, RecursiveMode::NonRecursive).map_err(unwatchable)?;
    }
    end_gently_on_signals(&app.invocation.cancel);
    let mut changes: Option<Changes> = None;
    loop {
        let narrowing = changes.as_ref().map_or(Narrowing::None, Narrowing::Changed);
        // After a build that could not start, its saves are still to be built.
        if App::run_with(given.clone(), &app.invocation.cancel, |app| execute(app, narrowing))
            != Exit::Error
        {
            // Read now, since another command may write to the folder before the next save.
            let state = SavedState::new(artifacts.clone(), artifacts.clone());
            state.nodes().ok();
            let results = read_run_results(&artifacts, "").unwrap_or_default();
            given.extend(retry::already_built(&results));
            let unfinished = retry::unfinished(&results).map(retry::id).collect();
            changes = Some(Changes { state, unfinished, saved_files: BTreeSet::new() });
        }
        app.console.info("Watching for changes; Ctrl-C stops");
        let mut fresh = BTreeSet::new();
        loop {
            match events.recv_timeout(QUIET) {
                _ if app.invocation.cancel.is_cancelled() => return Ok(Exit::Success),
                Ok(Ok(event)) if !event.kind.is_access() => {
                    for path in &event.paths {
                        fresh.extend(source_file(root, path));
                        fresh.extend((*path == profile.path).then(|| PROFILES_FILE.to_owned()));
                        // A checkout may bring a folder, with files that were saved unseen.
                        let is_new = matches!(event.kind, Create(_) | Modify(ModifyKind::Name(_)));
                        if is_new && is_source_folder(path, &artifacts) {
                            if path.parent() == Some(root) {
                                watcher.watch(path, RecursiveMode::Recursive).ok();
                            }
                            let files = WalkDir::new(path).into_iter().flatten();
                            fresh.extend(files.filter_map(|file| source_file(root, file.path())));
                        }
                    }
                }
                Ok(_) => {}
                Err(_) if fresh.is_empty() => {}
                Err(_) => break,
            }
        }
        app.console.info(&format!(
            "\nSaved: {}",
            fresh.iter().take(5).cloned().collect::<Vec<_>>().join(", ")
        ));
        changes.iter_mut().for_each(|changes| changes.saved_files.extend(fresh.clone()));
    }
}

fn is_source_folder(folder: &Path, artifacts: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    folder.is_dir()
        && !artifacts.starts_with(folder)
        && !name.starts_with('.')
        && !["logs", "node_modules"].contains(&&*name)
        && !name.ends_with(".tmp")
        && !folder.join("pyvenv.cfg").exists()
}

fn source_file(root: &Path, path: &Path) -> Option<String> {
    let relative = path.strip_prefix(root).ok()?.to_str()?;
    let is_hidden = relative.split('/').any(|part| part.starts_with(['.', '#']));
    let is_read = [
        "sql", "yml", "yaml", "py", "csv", "md", "json", "parquet", "tsv", "txt", "jsonl",
        "ndjson", "xlsx", "gz", "zst",
    ]
    .contains(&path.extension()?.to_str()?);
    (is_read && !is_hidden).then(|| relative.to_owned())
}
