//! `run-operation`.

use super::open::{Connect, Opened, open};
use super::{Job, Loader, ParsedProject};
use crate::bail;
use crate::diagnostic::{Diagnostics, Result};
use crate::envs::ownership::{Opens, keep_off_others};
use crate::jinja::{Args, Dict};
use crate::manifest::{Kind, NodeResult};
use crate::run::{self, Task};

pub struct Called {
    pub result: NodeResult,
    /// Whether the artifacts could be written. The result is worth telling either way.
    pub written: Result<()>,
}

/// Calls the macro `name`, or runs the statements of `--sql`.
pub fn run_operation(
    job: Job,
    name: Option<&str>,
    arguments: &Dict,
) -> Result<Called, Diagnostics> {
    match (name, &job.selection.inline) {
        (None, None) => bail!("run-operation needs a macro's name, or --sql"),
        (Some(_), Some(_)) => bail!("run-operation takes a macro's name or --sql, and not both"),
        (None, _) if !arguments.entries().is_empty() => {
            bail!("--args is for a macro, and not for --sql")
        }
        _ => {}
    }
    let opened = open(job, Connect::AtFirstStatement)?;
    let ParsedProject { workspace, parsed, dag } = &opened.project;
    let inline =
        parsed.manifest.iter().find(|(_, node)| node.kind == Kind::Inline).map(|(id, _)| id);
    let request = opened.request(job, Task::Compile, dag.set_of(inline))?;
    keep_off_others(workspace, parsed, &opened.engine, Opens::Perhaps)?;
    let result = match inline {
        Some(id) => run::run_statements(&request, &opened.engine, id)?,
        None => {
            let mut args = Args::default();
            for (name, value) in arguments.entries() {
                args = args.with(&name.to_string(), value);
            }
            run::run_operation(&request, &opened.engine, name.unwrap_or_default(), args)?
        }
    };

    let Opened { project, engine, .. } = opened;
    engine.close()?;
    let written = write_artifacts(job.loader, &project, &result);
    Ok(Called { result, written })
}

fn write_artifacts(loader: &Loader, project: &ParsedProject, result: &NodeResult) -> Result<()> {
    if loader.invocation.options.write_json {
        loader.artifacts()?.write_run_results(&[result], &project.parsed.globals.target.name)?;
    }
    loader.write_manifest(project)
}
