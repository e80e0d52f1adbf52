//! `build`, `run`, `test`, `seed`, `snapshot`, `clone`, `compile`, `show` and `source freshness`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::retry::ALREADY_BUILT;
use super::{preview, protect};
use crate::cli::app::App;
use crate::cli::progress::{self, BOLD, Display};
use crate::cli::{CommandResult, Exit, end_gently_on_signals, resolve};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, OwnedEngine, ensure_it_has_an_engine};
use crate::envs::ownership::{Opens, keep_off_others};
use crate::graph::{Dag, NodeSet, SavedState, Spec, members};
use crate::invocation::Listener;
use crate::manifest::{Checkpoint, ConfigKey, Kind, Materialization, Node, NodeResult, Status};
use crate::parse::{Parsed, Workspace};
use crate::project::{PROFILES_FILE, PROJECT_FILE, text_list};
use crate::run::{self, DeferSource, Request, Task};
use crate::state::records::Recorder;
use crate::{Json, counted};

/// A limit on the selection, beyond what the flags say.
pub enum Narrowing<'n> {
    None,
    /// For `retry`: these nodes, whatever was selected, each with how far it had got.
    Exactly(Vec<(String, Option<Checkpoint>)>),
    /// For `--watch`: what has changed, and what lies below.
    Changed(&'n Changes),
}

/// What `--watch` has seen since its last build.
pub struct Changes {
    /// As of that build.
    pub state: SavedState,
    /// The nodes that it failed or skipped.
    pub unfinished: Vec<String>,
    pub saved_files: BTreeSet<String>,
}

pub fn execute(app: &App, narrowing: Narrowing) -> CommandResult {
    let task = task(app)?;
    let Opened { workspace, parsed, dag, engine } = open_and_parse(app, task != Task::Compile)?;
    let mut request = Request::new(&parsed, &dag, task, dag.set_of([]));
    select(app, &mut request, narrowing)?;
    request.tests_gate = app.flags.which == "build";
    request.defer_source = defer_source(app, &workspace, &parsed)?;
    request.artifacts = Some(app.artifacts()?);
    if !matches!(task, Task::Compile | Task::Show(_)) {
        announce(app, &parsed);
    }
    if !request.selected.is_clear() {
        let opens = match task {
            Task::Compile => Opens::Seldom,
            Task::Show(_) => Opens::Perhaps,
            _ => Opens::Always,
        };
        keep_off_others(&workspace, &parsed, &engine, opens)?;
    }

    let mut recorder = Recorder::new(&parsed);
    let outcome = run::execute(
        &request,
        &engine,
        &mut (&mut Display::new(&app.console, task), &mut recorder),
    )?;

    let close = || {
        recorder.write(&engine).unwrap_or_else(|error| app.console.debug(&error.message));
        drop(engine);
    };
    let ((), written) = rayon::join(close, || write_artifacts(app, &parsed, &dag, &outcome, task));
    let exit = report(app, &parsed, &outcome, task);
    written?;
    app.leave_to_exit((workspace, parsed, outcome));
    exit
}

pub struct Opened {
    pub workspace: Workspace,
    pub parsed: Parsed,
    pub dag: Dag,
    pub engine: OwnedEngine,
}

/// With `opens_ahead`, the database opens while the project is read, unless that would reach
/// a network or make a file to attach.
pub fn open_and_parse(app: &App, opens_ahead: bool) -> Result<Opened, Diagnostics> {
    let profile = app.profile()?;
    let (target, settings) =
        (profile.target(app.flags.target.as_deref(), &app.invocation)?, app.settings(&profile)?);
    ensure_it_has_an_engine(&target, &app.invocation)?;
    let mode = protect::guard(app, &target, &settings)?;
    let engine = Engine::for_target(&target, mode, &app.invocation)?;

    end_gently_on_signals(&app.invocation.cancel);
    let ((parsed, dag), workspace) = std::thread::scope(|scope| {
        if opens_ahead {
            scope.spawn(|| engine.driver().open_ahead());
        }
        app.load(profile, settings).and_then(|workspace| Ok((app.parse(&workspace)?, workspace)))
    })?;
    Ok(Opened { workspace, parsed, dag, engine })
}

fn task(app: &App) -> Result<Task> {
    Ok(match app.flags.which.as_str() {
        "compile" => Task::Compile,
        "show" => Task::Show(
            usize::try_from(resolve::number::<i64>(&app.invocation.args, "limit")?.unwrap_or(5))
                .ok(),
        ),
        "clone" => Task::Clone,
        "freshness" => Task::Freshness,
        _ => Task::Execute,
    })
}

/// The kinds of node that a command works on.
pub fn kinds_of(command: &str) -> &'static [Kind] {
    match command {
        "run" => &[Kind::Model],
        "seed" => &[Kind::Seed],
        "snapshot" => &[Kind::Snapshot],
        "test" => &[Kind::Test, Kind::UnitTest],
        "clone" => &[Kind::Model, Kind::Seed, Kind::Snapshot],
        "freshness" => &[Kind::Source],
        "compile" | "generate" => {
            &[Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Test, Kind::Analysis, Kind::Operation]
        }
        "show" => &[Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Test, Kind::Analysis],
        _ => &[
            Kind::Model,
            Kind::Seed,
            Kind::Snapshot,
            Kind::Test,
            Kind::UnitTest,
            Kind::Exposure,
            Kind::SavedQuery,
        ],
    }
}

fn select(app: &App, request: &mut Request, narrowing: Narrowing) -> Result<()> {
    let (parsed, dag, flags) = (request.parsed, request.dag, &app.flags);
    let those = |is_wanted: &dyn Fn(&Node) -> bool| {
        dag.set_of(parsed.manifest.iter().filter(|(_, node)| is_wanted(node)).map(|(id, _)| id))
    };
    if flags.inline.is_some() {
        request.selected = those(&|node| node.kind == Kind::Inline);
        return Ok(());
    }
    let built = text_list(app.invocation.args.get(ALREADY_BUILT).unwrap_or(&Json::Null));
    request.built = dag.set_of(built.iter().filter_map(|id| parsed.manifest.id_of(id)));
    if let Narrowing::Exactly(unfinished) = narrowing {
        for (id, checkpoint) in unfinished {
            let Some(id) = parsed.manifest.id_of(&id) else { continue };
            request.selected.insert(id.index());
            request.checkpoints.extend(checkpoint.map(|checkpoint| (id, checkpoint)));
        }
        return Ok(());
    }
    if flags.which == "show" && flags.select.is_empty() && flags.selector.is_none() {
        return Err(Diagnostic::error("there is nothing to show")
            .hint("pass --select MODEL or --inline SQL"));
    }
    let usual = kinds_of(&flags.which);
    let selected = app.select(parsed, dag, &app.kinds(usual, usual)?)?;
    request.selected = dag.set_of(members(&selected).filter(|id| !parsed.manifest[*id].is_blank()));
    let state = app.saved_state(flags.state.as_ref())?;
    for spec in app.spec(parsed)?.exclusions() {
        request
            .excluded
            .union_with(&app.selector(parsed, dag, state.as_ref()).select_quietly(spec)?);
    }
    match request.task {
        Task::Freshness => {
            request.selected &= those(&|node| {
                ["warn_after", "error_after"]
                    .iter()
                    .any(|key| node.config.value(ConfigKey::Freshness)[key]["count"].is_number())
            })
        }
        Task::Clone => request.selected &= those(&Node::has_relation),
        // The tests that come along with a model are not what was asked to be seen.
        Task::Show(_)
            if !(&request.selected & &those(&|node| node.kind != Kind::Test)).is_clear() =>
        {
            request.selected &= those(&|node| node.kind != Kind::Test)
        }
        _ => {}
    }
    if let Narrowing::Changed(changes) = narrowing {
        request.selected &= changed(app, request, changes)?;
    }
    Ok(())
}

fn changed(app: &App, request: &Request, changes: &Changes) -> Result<NodeSet> {
    let Changes { state, unfinished, saved_files: files } = changes;
    let (parsed, dag) = (request.parsed, request.dag);
    // Variables and the profile reach any node, in ways that no manifest records.
    let is_for_all = |file: &String| [PROJECT_FILE, PROFILES_FILE].contains(&file.as_str());
    // With no manifest from an earlier build, everything is new.
    let spec = if state.nodes().is_ok() && !files.iter().any(is_for_all) {
        Spec::from_arguments(&["state:modified".into()], &[])?
    } else {
        Spec::All
    };
    let mut changed = app.selector(parsed, dag, Some(state)).select_quietly(&spec)?;
    let reads = |node: &Node, file: &String| match node.kind {
        Kind::Source => {
            node.relation_name.as_ref().is_some_and(|location| names_file(location, file))
        }
        Kind::Test => node.generic_test().is_none() && node.file == *file,
        // An export names its own file, and would be built over and over.
        kind => {
            kind.is_refable()
                && (node.file == *file
                    || (node.materialized() != Materialization::External
                        && node.code.text().contains(file.as_str())))
        }
    };
    changed.extend(
        parsed
            .manifest
            .iter()
            .filter(|(_, node)| files.iter().any(|file| reads(node, file)))
            .map(|(id, _)| id.index()),
    );
    // What a project's hook sets up, any node may use.
    if members(&changed).any(|id| parsed.manifest[id].kind == Kind::Operation) {
        changed.insert_range(..);
    }
    let mut due = dag.with_descendants(&changed, usize::MAX);
    due.extend(unfinished.iter().filter_map(|id| parsed.manifest.id_of(id)).map(|id| id.index()));
    Ok(dag.set_of(members(&due)))
}

/// Whether a path or pattern in the SQL that reads a source takes in `file`.
fn names_file(location: &str, file: &str) -> bool {
    let matches = |text: &str| {
        let pattern = globset::Glob::new(text.trim_start_matches("./"));
        pattern.is_ok_and(|pattern| pattern.compile_matcher().is_match(file))
    };
    location.contains(file) || location.split(['\'', '"']).any(matches)
}

/// The environment to defer to, or to clone.
pub fn defer_source(
    app: &App,
    workspace: &Workspace,
    parsed: &Parsed,
) -> Result<Option<DeferSource>, Diagnostics> {
    let flags = &app.flags;
    let is_needed = flags.defer || flags.which == "clone";
    let mut defer_source = match (
        flags.defer_to.as_ref().or(flags.from.as_ref()),
        app.saved_state(flags.defer_state.as_ref().or(flags.state.as_ref()))?,
    ) {
        (Some(name), _) => {
            DeferSource::from_target(&workspace.parse(workspace.target(Some(name))?)?, parsed)?
        }
        (None, Some(state)) if is_needed => DeferSource::from_state(&state, parsed, workspace)?,
        (None, None) if is_needed => {
            let other = if flags.which == "clone" { "--from" } else { "--defer-to" };
            return Err(Diagnostic::error("which environment is meant?")
                .hint(format!("pass {other} TARGET, or --state with a saved manifest"))
                .into());
        }
        _ => return Ok(None),
    };
    defer_source.is_favoured = flags.favor_state;
    Ok(Some(defer_source))
}

pub fn announce(app: &App, parsed: &Parsed) {
    let kinds = [Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Source, Kind::Test, Kind::UnitTest];
    let counts = kinds.map(|kind| {
        (kind, parsed.manifest.nodes().iter().filter(|node| node.kind == kind).count())
    });
    let found: Vec<_> = counts
        .iter()
        .filter(|(kind, count)| *count > 0 || *kind == Kind::Model)
        .map(|(kind, count)| counted(*count, &kind.name().replace('_', " ")))
        .collect();
    let (project, target) =
        (parsed.globals.root_name(), app.console.paint(BOLD, &parsed.globals.target.name));
    app.console.info(&format!("{project}, target {target}: {}", found.join(", ")));
}

fn write_artifacts(
    app: &App,
    parsed: &Parsed,
    dag: &Dag,
    outcome: &run::RunResult,
    task: Task,
) -> Result<()> {
    let artifacts = app.artifacts()?;
    let files = artifacts.write_sql_files(&outcome.files);
    if !app.flags.write_json {
        return files;
    }
    let target = &parsed.globals.target.name;
    let results = || match task {
        Task::Freshness if app.flags.output.is_empty() => {
            artifacts.write_freshness("sources.json", &outcome.results)
        }
        Task::Freshness => artifacts.write_freshness(
            &std::path::absolute(&app.flags.output).unwrap_or_default().to_string_lossy(),
            &outcome.results,
        ),
        Task::Compile => {
            let listed = outcome
                .results
                .iter()
                .filter(|result| !result.node.is_ephemeral() || !app.flags.select.is_empty());
            artifacts.write_run_results(&listed.collect::<Vec<_>>(), target)
        }
        _ => artifacts.write_run_results(&outcome.results.iter().collect::<Vec<_>>(), target),
    };
    let (results, manifest) =
        rayon::join(results, || artifacts.write_manifest(parsed, dag, &outcome.compiled));
    results.and(manifest).and(files)
}

fn report(app: &App, parsed: &Parsed, outcome: &run::RunResult, task: Task) -> CommandResult {
    let (console, results) = (&app.console, &outcome.results);
    if matches!(task, Task::Compile | Task::Show(_)) {
        return preview::show(app, results, task);
    }
    progress::show_problems(console, results);
    progress::show_written(console, results, &parsed.globals.target);
    progress::show_totals(
        console,
        results,
        Timestamp::now().duration_since(app.invocation.started).unsigned_abs(),
    );
    if app.invocation.cancel.is_cancelled() {
        return Err(interruption(results).hint("`pintail retry` carries on from here").into());
    }
    Ok(Exit::failing_if(outcome.has_failures()))
}

fn interruption(results: &[NodeResult]) -> Diagnostic {
    let named = |is_one: fn(&NodeResult) -> bool| {
        let those = results.iter().filter(|result| is_one(result));
        those.map(|result| format!("`{}`", result.node.label())).collect::<Vec<_>>().join(", ")
    };
    let half_done = named(|result| result.status.is_failure() && result.is_written);
    let with_traces = named(|result| result.status == Status::Skipped && result.has_lasting_writes);
    Diagnostic::error(if !half_done.is_empty() {
        format!("interrupted after {half_done} had committed rows, which stay")
    } else if !with_traces.is_empty() {
        format!(
            "interrupted; what was running has been rolled back, except what {with_traces} wrote outside a transaction"
        )
    } else {
        "interrupted; what was running has been rolled back".to_owned()
    })
}
