//! Python models, run by the user's own Python. A child process can open neither our locked file
//! nor our memory, so its inputs are copied to scratch databases under their usual names, and its
//! result is loaded from one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::json;

use super::executor::NodeRunner;
use super::materialize::{self, Part};
use crate::context::Relation;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Session;
use crate::jinja::Args;
use crate::manifest::{NodeResult, Status};
use crate::sql::{RelationName, identifier, literal};
use crate::{Json, JsonMap, bail};

const RUNNER: &str = include_str!("runner.py");
/// The child's DuckDB may be older or newer than ours, and every one reads this format.
const PORTABLE: &str = "(storage_version 'v1.0.0')";

pub fn build(runner: &mut NodeRunner) -> Result<NodeResult> {
    if runner.session.engine().gate.is_rehearsal() {
        return Ok(runner.result(Status::Skipped).saying("a Python model may write anywhere"));
    }

    runner.compile()?;
    let scratch = tempfile::Builder::new()
        .prefix("pintail-python-")
        .tempdir()
        .map_err(|error| Diagnostic::io("make", &std::env::temp_dir(), &error))?;
    let mut handover = Handover {
        session: Session::new(runner.session.engine()),
        folder: scratch.path(),
        tag: uuid::Uuid::new_v4().simple().to_string(),
        databases: IndexMap::new(),
    };
    let job = handover.prepare(runner)?;
    runner.session.note_lasting_write();
    run_child(runner, scratch.path(), &job)?;
    let result = handover.attach("result", "result", "(read_only)")?;
    runner.scope.define_sql(&format!("select * from {}.main.result", identifier(&result)));
    let rows = materialize::build(runner, Part::WHOLE);
    runner.session.close();
    runner.scope.write(runner.node.code.text());
    Ok(runner.built(rows?))
}

struct Handover<'h> {
    session: Session,
    folder: &'h Path,
    /// Keeps our scratch databases apart from those of other models that run now.
    tag: String,
    /// For each database that the child sees, its name here and its file.
    databases: IndexMap<String, (String, PathBuf)>,
}

impl Handover<'_> {
    fn prepare(&mut self, runner: &NodeRunner) -> Result<Json> {
        let (runtime, scope, node) = (&runner.executor.runtime, &runner.scope, runner.node);
        let mut inputs = JsonMap::new();
        for (wanted, _) in &node.refs {
            let Some(id) =
                runtime.manifest.resolve(wanted, runtime.globals.root_name(), &node.package)
            else {
                continue;
            };
            let query =
                format!("select * from {}", scope.call_ref(&mut scope.interpreter(), wanted)?);
            let name = runtime.manifest[id].relation();
            self.copy(&name, runner.executor.compiler.with_ephemerals(query, scope)?.sql())?;
            inputs.insert(wanted.to_string(), name.to_string().into());
        }
        let this = node.relation();
        if runner.session.find(&this)?.is_some() && node.code.text().contains("dbt.this") {
            self.copy(&this, &format!("select * from {this}"))?;
        }
        self.database(&runtime.globals.target.database)?;
        let mut setup: Vec<String> = self
            .databases
            .iter()
            .map(|(name, (_, file))| {
                format!("attach {} as {}", path_literal(file), identifier(name))
            })
            .collect();
        // The child's own memory is called `memory` too.
        if self.databases.contains_key("memory") {
            setup.insert(
                0,
                "attach ':memory:' as pintail_start; use pintail_start; detach memory".into(),
            );
        }
        setup.push(format!("use {}", identifier(&runtime.globals.target.database)));
        self.detach_all();
        let result = path_literal(&self.folder.join("result.duckdb"));
        Ok(json!({
            "file": node.place.file.name, "code": node.place.file.text, "inputs": inputs, "setup": setup, "config": node.config,
            "is_incremental": scope.call("is_incremental", Args::default())?.is_true(),
            "this": {
                "database": this.database, "schema": this.schema, "identifier": this.name,
                "rendered": Relation::of(node, &runtime.globals).render(),
            },
            "store": format!("attach {result} as pintail_result {PORTABLE}; create table pintail_result.main.result as select * from pintail_returned; detach pintail_result"),
        }))
    }

    fn copy(&mut self, name: &RelationName, query: &str) -> Result<()> {
        let copy = RelationName { database: self.database(&name.database)?, ..name.clone() };
        self.session.execute(&format!("create schema if not exists {}", copy.quoted_schema()))?;
        self.session
            .execute(&format!("create table if not exists {copy} as (\n{query}\n)"))
            .map(drop)
    }

    fn database(&mut self, name: &str) -> Result<String> {
        if let Some((alias, _)) = self.databases.get(name) {
            return Ok(alias.clone());
        }
        self.attach(name, &format!("input_{}", self.databases.len()), PORTABLE)
    }

    fn attach(&mut self, name: &str, stem: &str, options: &str) -> Result<String> {
        let (alias, file) =
            (format!("pintail_{}_{stem}", self.tag), self.folder.join(format!("{stem}.duckdb")));
        self.session.execute(&format!("attach {} as {alias} {options}", path_literal(&file)))?;
        self.databases.insert(name.to_owned(), (alias.clone(), file));
        Ok(alias)
    }

    fn detach_all(&mut self) {
        for (_, (alias, _)) in self.databases.drain(..) {
            // It fails only once the run is cut short, and then the instance is about to close.
            self.session.execute(&format!("detach {alias}")).ok();
        }
    }
}

impl Drop for Handover<'_> {
    fn drop(&mut self) {
        self.detach_all();
    }
}

fn path_literal(path: &Path) -> String {
    literal(&path.to_string_lossy())
}

fn interpreter(runner: &NodeRunner) -> PathBuf {
    let project = &runner.executor.runtime.globals.project;
    match (&project.settings.python, std::env::var_os("VIRTUAL_ENV")) {
        (Some(path), _) if path.contains('/') => project.root().root.join(path),
        (Some(command), _) => command.into(),
        (None, Some(environment)) => Path::new(&environment).join("bin/python"),
        (None, None) => "python3".into(),
    }
}

fn run_child(runner: &NodeRunner, folder: &Path, job: &Json) -> Result<()> {
    let (python, job_path, log_path) =
        (interpreter(runner), folder.join("job.json"), folder.join("output.log"));
    let wait = || {
        std::fs::write(&job_path, job.to_string())?;
        let log = File::create(&log_path)?;
        let mut child = Command::new(&python)
            .args(["-c", RUNNER])
            .arg(&job_path)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        loop {
            match child.try_wait()? {
                Some(status) => return Ok(status),
                None if runner.session.engine().is_cancelled() => child.kill()?,
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    };
    let how_to_choose = "activate an environment with `pip install duckdb`, or name its Python as `python:` in pintail.yml";
    let status =
        wait().map_err(|error| Diagnostic::io("run", &python, &error).hint(how_to_choose))?;
    let output = String::from_utf8_lossy(&std::fs::read(&log_path).unwrap_or_default())
        .trim_end()
        .to_owned();
    let listener = &runner.executor.runtime.globals.invocation.listener;
    if status.success() {
        output.lines().for_each(|line| listener.info(line));
        return Ok(());
    }
    listener.debug(&output);
    if runner.session.engine().is_cancelled() {
        bail!("interrupted");
    }
    let Ok(failure) = crate::graph::read_artifact::<Json>(&folder.join("failure.json")) else {
        let last_words = output.lines().last().map_or(status.to_string(), String::from);
        return Err(Diagnostic::error(format!(
            "{} could not run the model: {last_words}",
            python.display()
        ))
        .hint(how_to_choose));
    };
    let file = crate::diagnostic::Place::whole(&runner.node.place.file);
    let mut lines = file
        .text()
        .split_inclusive('\n')
        .scan(0, |start, line| Some((std::mem::replace(start, *start + line.len()), line)));
    let mut error = Diagnostic::error(failure["message"].as_str().unwrap_or_default());
    error.place = failure["line"]
        .as_u64()
        .and_then(|number| lines.nth((number as usize).checked_sub(1)?))
        .map(|(start, line)| file.slice(start..start + line.len()).narrowed_to(line.trim()));
    Err(error)
}
