//! `run-operation`.

use super::open::{Connect, Opened, open};
use super::{Job, Loader, ParsedProject};
use crate::diagnostic::{Diagnostics, Result};
use crate::envs::ownership::{Opens, keep_off_others};
use crate::jinja::{Args, Dict};
use crate::manifest::NodeResult;
use crate::run::{self, Task};

pub struct Called {
    pub result: NodeResult,
    /// Whether the artifacts could be written. The result is worth telling either way.
    pub written: Result<()>,
}

pub fn run_operation(job: Job, name: &str, arguments: &Dict) -> Result<Called, Diagnostics> {
    let opened = open(job, Connect::AtFirstStatement)?;
    let ParsedProject { workspace, parsed, dag } = &opened.project;
    let request = opened.request(job, Task::Compile, dag.set_of([]))?;
    keep_off_others(workspace, parsed, &opened.engine, Opens::Perhaps)?;
    let mut args = Args::default();
    for (name, value) in arguments.entries() {
        args = args.with(&name.to_string(), value);
    }
    let result = run::run_operation(&request, &opened.engine, name, args)?;

    let Opened { project, engine } = opened;
    drop(engine);
    let written = write_artifacts(job.loader, &project, &result);
    Ok(Called { result, written })
}

fn write_artifacts(loader: &Loader, project: &ParsedProject, result: &NodeResult) -> Result<()> {
    if loader.invocation.options.write_json {
        loader.artifacts()?.write_run_results(&[result], &project.parsed.globals.target.name)?;
    }
    loader.write_manifest(project)
}
