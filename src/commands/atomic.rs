//! `build --atomic`: the run goes to a stage, which is published only if nothing fails.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::execute::Chosen;
use super::open::Opened;
use super::retry::LastRun;
use super::{Command, Job, ParsedProject};
use crate::artifacts::Artifacts;
use crate::context::{Globals, Scope};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::{Engine, Session, Staging, cannot_be_staged, unstageable_in};
use crate::event::{Event, Observer};
use crate::graph::{members, read_run_results};
use crate::jinja::has_jinja;
use crate::lock;
use crate::manifest::{ConfigKey, Kind, Manifest, Materialization, Node, NodeResult, Status};
use crate::parse::Parsed;
use crate::paths::is_remote;
use crate::project::{ProjectSettings, Target, database_name, render_text};
use crate::publish::{Changes, DatabaseFile, Origin, Sharing, Stage, Store};
use crate::run::{self, Task};

const FEATURE: &str = "an atomic build";
/// The message of a result that would have been a success.
const WITHHELD: &str = "built aside, and not published";

pub fn applies(job: Job, target: &Target, settings: &ProjectSettings) -> bool {
    job.command == Command::Build
        && job.loader.invocation.options.atomic.unwrap_or_else(|| settings.is_atomic(&target.name))
}

/// How an atomic build has ended.
pub enum Verdict {
    Published,
    /// With the files in which the work can be queried.
    Withheld(Vec<PathBuf>),
}

pub struct AtomicBuild {
    stage: Stage,
    staging: Arc<Staging>,
    /// What earlier tries have finished in this stage.
    earlier: Vec<NodeResult>,
}

/// Tells of each result as one that does not count yet.
pub struct Provisional<'p>(pub Box<dyn Observer + 'p>);

impl Observer for Provisional<'_> {
    fn observe(&mut self, event: &Event) {
        match event {
            Event::Finished(result) => self.0.observe(&Event::Staged(result)),
            other => self.0.observe(other),
        }
    }
}

impl AtomicBuild {
    /// On a retry of `last`, `chosen` becomes what the stage still lacks.
    pub(super) fn begin(
        job: Job,
        opened: &Opened,
        chosen: &mut Chosen,
        last: Option<&LastRun>,
    ) -> Result<AtomicBuild, Diagnostics> {
        let parsed = &opened.project.parsed;
        let (target, invocation) = (&parsed.globals.target, &job.loader.invocation);
        let duckdb = opened.engine.embedded(FEATURE)?;
        let mut databases = DatabaseFile::all_of(target);
        // A file that no node writes is only attached for reading, and needs no copy.
        databases.retain(|database| {
            let is_written = |node: &Arc<Node>| {
                node.database.eq_ignore_ascii_case(&database.name)
                    && node.writes_relation(&invocation.options)
            };
            [&database_name(target.path()), &target.database].contains(&&database.name)
                || parsed.manifest.nodes().iter().any(is_written)
        });
        let exports = survey(parsed, chosen, &databases)?;

        let mut stage = duckdb.lock_stage(&Store::of(target), &databases)?;
        let resumed = last.and_then(|last| resume(job, &mut stage, last, &parsed.manifest, chosen));
        if resumed.is_none() {
            stage.copy()?;
        }
        let (changes, earlier) = resumed.unwrap_or_default();
        let staging =
            Arc::new(Staging { exports: stage.exports.clone(), changes: Mutex::new(changes) });
        for location in exports {
            staging.stage_file(&location, Sharing::Linked)?;
        }
        duckdb.use_stage(&stage)?;
        opened.engine.gate.begin_staging(&staging);
        duckdb.redirect_views(&Session::new(&opened.engine), &stage)?;
        Ok(AtomicBuild { stage, staging, earlier })
    }

    /// Closes the stage, and readies it for publishing if the run `is_sound`.
    pub fn close(&self, engine: &Arc<Engine>, is_sound: bool) -> Result<()> {
        let duckdb = engine.embedded(FEATURE)?;
        let restored = if is_sound {
            duckdb.restore_views(&Session::shielded(engine), &self.stage)
        } else {
            Ok(())
        };
        duckdb.close_stage(&self.stage);
        restored
    }

    /// Publishes the stage or keeps it, and makes `results` say what is so in the real database.
    /// `closed` is None after a run that was not sound.
    pub fn conclude(
        mut self,
        job: Job,
        project: &ParsedProject,
        results: &mut Vec<NodeResult>,
        closed: Option<Result<()>>,
    ) -> (Verdict, Result<()>) {
        let options = &job.loader.invocation.options;
        let mut changes = lock(&self.staging.changes).clone();
        for result in results.iter() {
            let has_run = matches!(result.status, Status::Pass | Status::Warn | Status::Fail);
            if result.is_written || (has_run && result.node.stores_failures(options)) {
                changes.replaced.extend(result.node.relations().map(|name| name.folded()));
            }
        }
        results.splice(0..0, std::mem::take(&mut self.earlier));
        let (verdict, outcome) = match closed {
            Some(closed) => {
                match closed.and_then(|()| self.stage.publish(Some((Origin::Build, changes)))) {
                    Ok(()) => (Verdict::Published, Ok(())),
                    Err(error) if self.stage.is_half_published() => (
                        Verdict::Published,
                        Err(error.hint("mend that, and the next command finishes publishing")),
                    ),
                    Err(error) => (Verdict::Withheld(Vec::new()), Err(error)),
                }
            }
            None => match self.keep(job, project, results, changes) {
                Ok(()) => {
                    let copies =
                        self.stage.copies().map(|(_, copy)| copy).filter(|copy| copy.exists());
                    (Verdict::Withheld(copies.map(Path::to_owned).collect()), Ok(()))
                }
                Err(error) => (Verdict::Withheld(Vec::new()), Err(error)),
            },
        };
        if matches!(verdict, Verdict::Withheld(_)) {
            results.iter_mut().for_each(withhold);
        }
        let mut observer = job.frontend.observer(Task::Execute);
        for result in results.iter() {
            observer.observe(&Event::Settled { result, total: results.len() });
        }
        (verdict, outcome)
    }

    /// The stage has results of its own, which say how far each node has got in it.
    fn keep(
        &self,
        job: Job,
        project: &ParsedProject,
        results: &[NodeResult],
        changes: Changes,
    ) -> Result<()> {
        let artifacts = Artifacts { folder: self.stage.folder(), ..job.loader.artifacts()? };
        artifacts.write_run_results(
            &results.iter().collect::<Vec<_>>(),
            &project.parsed.globals.target.name,
        )?;
        let built = results
            .iter()
            .filter(|it| it.status == Status::Success && it.node.kind != Kind::Operation);
        let checksums: BTreeMap<_, _> =
            built.map(|it| (it.node.id.to_string(), checksum(&it.node))).collect();
        self.stage.keep_unpublished(changes, checksums)
    }
}

fn checksum(node: &Node) -> String {
    node.checksum.as_ref().map(|(_, sum)| sum.clone()).unwrap_or_default()
}

fn withhold(result: &mut NodeResult) {
    match result.status {
        Status::Success => {
            result.status = Status::Skipped;
            result.message = Some(WITHHELD.into());
        }
        Status::PartialSuccess => result.status = Status::Error,
        _ => {}
    }
    result.is_written = false;
    result.has_lasting_writes = false;
    result.rows_affected = None;
    result.batches = None;
    result.milestones.clear();
}

/// Takes up the stage that `last` left, if it still fits the real files and the project.
fn resume(
    job: Job,
    stage: &mut Stage,
    last: &LastRun,
    manifest: &Manifest,
    chosen: &mut Chosen,
) -> Option<(Changes, Vec<NodeResult>)> {
    let invocation = &job.loader.invocation;
    let work = stage
        .unpublished()
        .filter(|work| last.0["metadata"]["invocation_id"] == *work.invocation_id);
    let staged = read_run_results(&stage.folder(), "").ok().map(LastRun);
    let is_edited = |(id, sum): (&String, &String)| {
        manifest.id_of(id).is_none_or(|id| checksum(&manifest[id]) != *sum)
    };
    let differs = |flag: &&str| invocation.args.get(*flag) != last.args().get(*flag);
    let why_not = match (work, staged) {
        (Some(work), Some(staged)) => {
            let unfinished = staged.to_resume();
            if work.checksums.iter().any(is_edited) || ["vars", "full_refresh"].iter().any(differs)
            {
                "what was built aside has been edited, or its flags have changed"
            } else if !unfinished.iter().any(|(id, _)| manifest.id_of(id).is_some()) {
                "no node is left for the project's hooks to run with"
            } else if !stage.resume(&work) {
                "the database has been written since"
            } else {
                let result =
                    |(id, status)| Some(NodeResult::new(&manifest[manifest.id_of(id)?], status));
                let mut earlier: Vec<_> = staged.finished().filter_map(result).collect();
                for built in earlier.iter_mut().filter(|it| it.status == Status::Success) {
                    built.is_written = true;
                    chosen.built.extend(manifest.id_of(&built.node.id).map(|id| id.index()));
                }
                chosen.selected.clear();
                chosen.checkpoints.clear();
                chosen.add(manifest, unfinished);
                invocation.listener.info("Carrying on with the unpublished work");
                return Some((work.changes, earlier));
            }
        }
        _ if last.has_message(WITHHELD) => "the unpublished work is gone",
        _ => return None,
    };
    invocation.listener.info(&format!("Starting over: {why_not}"));
    // They passed, or were reused, on rows that are now built again.
    let tests = last
        .finished()
        .filter(|(_, status)| matches!(status, Status::Pass | Status::Warn | Status::Reused));
    chosen.add(manifest, tests.map(|(id, _)| (id.to_owned(), None)).collect());
    None
}

/// Where a hook writes beyond the stage. It is rendered as in a parse, if that may change the answer.
fn foreign_write(
    hook: &str,
    node: &Arc<Node>,
    globals: &Arc<Globals>,
    foreign: &mut Vec<String>,
) -> Option<String> {
    if !has_jinja(hook) || (foreign.is_empty() && !hook.contains("{%")) {
        return unstageable_in(hook, foreign);
    }
    let scope = Scope::parsing(globals, globals.package_index(&node.package), node);
    unstageable_in(&render_text(&mut scope.interpreter(), hook).ok()?, foreign)
}

/// Gives the locations of the exports, or refuses each node and hook that would write beyond the stage.
fn survey(
    parsed: &Parsed,
    chosen: &Chosen,
    staged: &[DatabaseFile],
) -> Result<Vec<String>, Diagnostics> {
    let (globals, manifest) = (&parsed.globals, &parsed.manifest);
    let target = &globals.target;
    let is_stageable = |name: &str| {
        target.is_in_memory(name) || staged.iter().any(|it| it.name.eq_ignore_ascii_case(name))
    };
    let own = database_name(target.path());
    if !is_stageable(&own) {
        return Err(cannot_be_staged(&format!("the database `{own}`, which is no DuckDB file"))
            .at(target.place_of("path"))
            .into());
    }
    let mut foreign: Vec<String> = target.databases().filter(|name| !is_stageable(name)).collect();
    let mut refusals = Diagnostics::default();
    let mut exports = Vec::new();
    let hooks = manifest.nodes().iter().filter(|node| node.kind == Kind::Operation);
    for node in hooks.chain(members(&chosen.selected).map(|id| &manifest[id])) {
        let mut refuse = |what: String, key: ConfigKey| {
            let place = node.config.origin(key).map_or(&node.place, |setting| &setting.place);
            refusals.push(cannot_be_staged(&what).at(place));
        };
        let label = node.label();
        if node.kind == Kind::Operation {
            if let Some(place) = foreign_write(node.code.text(), node, globals, &mut foreign) {
                refuse(format!("the hook `{label}`, which writes to {place}"), ConfigKey::Database);
            }
            continue;
        }
        if node.writes_relation(&globals.invocation.options) && !is_stageable(&node.database) {
            let database = &node.database;
            refuse(
                format!(
                    "`{label}`: its database `{database}` is no DuckDB file that the profile lets it write"
                ),
                ConfigKey::Database,
            );
        }
        for key in ConfigKey::HOOKS {
            for hook in node.config.list(key) {
                if let Some(place) = foreign_write(
                    hook["sql"].as_str().unwrap_or_default(),
                    node,
                    globals,
                    &mut foreign,
                ) {
                    refuse(format!("a {} of `{label}`, which writes to {place}", key.name()), key);
                }
            }
        }
        // What is wrong with a location is told when the model's turn comes.
        if node.materialized() == Materialization::External
            && let Ok(location) = run::export_location(node, globals)
        {
            if is_remote(&location) {
                refuse(format!("`{label}`, which exports to {location}"), ConfigKey::Location);
            }
            exports.push(location);
        }
    }
    if refusals.0.iter().any(Diagnostic::is_error) { Err(refusals) } else { Ok(exports) }
}
