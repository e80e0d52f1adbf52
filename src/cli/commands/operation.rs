//! `run-operation`.

use super::execute::{Opened, defer_source, open_and_parse};
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit, progress, resolve};
use crate::envs::ownership::{Opens, keep_off_others};
use crate::jinja::Args;
use crate::run::{self, Request, Task};

pub fn run_operation(app: &App) -> CommandResult {
    let Opened { workspace, parsed, dag, engine } = open_and_parse(app, false)?;
    let mut request = Request::new(&parsed, &dag, Task::Compile, dag.set_of([]));
    request.defer_source = defer_source(app, &workspace, &parsed)?;
    request.artifacts = Some(app.artifacts()?);
    keep_off_others(&workspace, &parsed, &engine, Opens::Perhaps)?;
    let given = app.given.get("args").map(|args| resolve::dict("args", args)).transpose()?;
    let given = given.unwrap_or_default().entries().into_iter();
    let args =
        given.fold(Args::default(), |args, (name, value)| args.with(&name.to_string(), value));
    let result = run::run_operation(&request, &engine, &app.flags.names.concat(), args);
    drop(engine);
    let result = result?;
    progress::show_problems(&app.console, std::slice::from_ref(&result));
    if app.flags.write_json {
        let artifacts = app.artifacts()?;
        artifacts.write_run_results(&[&result], &parsed.globals.target.name)?;
        artifacts.write_manifest(&parsed, &dag, &[])?;
    }
    Ok(Exit::failing_if(result.status.is_failure()))
}
