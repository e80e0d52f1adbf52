//! `rehearse`.

use serde_json::json;

use super::execute::kinds_of;
use crate::cli::app::App;
use crate::cli::progress::{self, BOLD, Display, GREEN, RED};
use crate::cli::{CommandResult, Exit, end_gently_on_signals};
use crate::counted;
use crate::diagnostic::{Cause, Diagnostic};
use crate::envs::rehearse::{Rehearsal, on_duckdb};
use crate::graph::Dag;
use crate::invocation::Listener;
use crate::manifest::{Kind, NodeResult, Status};
use crate::project::TargetRole;
use crate::run::Task;

pub fn rehearse(app: &App) -> CommandResult {
    let (workspace, console) = (app.workspace()?, &app.console);
    let prod = workspace
        .profile
        .target_names()
        .into_iter()
        .find(|name| workspace.project.settings.role(name) == TargetRole::Prod);
    let target = workspace.target(app.flags.target.as_deref().or(prod))?;
    let warehouse = Some(target.adapter.clone()).filter(|_| !target.is_duckdb());
    let (parsed, data) = (
        workspace.parse(on_duckdb(target))?,
        workspace.parse(workspace.target(app.flags.data.as_deref())?)?,
    );
    let dag = Dag::new(&parsed.manifest)?;
    let selected = app.select(&parsed, &dag, kinds_of("build"))?;
    end_gently_on_signals(&app.invocation.cancel);
    let rehearsal = Rehearsal::new(&parsed, &dag, &data)?;
    let [name, data_name] =
        [&parsed, &data].map(|parsed| console.paint(BOLD, &parsed.globals.target.name));
    console
        .info(&format!("Rehearsing {name} in a throwaway database, on the sources of {data_name}"));

    let display = || Display::new(console, Task::Execute);
    let mut runs = [rehearsal.build(selected, &mut display())?, Vec::new(), Vec::new()];
    let again = rehearsal.to_repeat(&runs[0]);
    if !again.is_clear() && !app.invocation.cancel.is_cancelled() {
        console.info("Running the incremental models again");
        runs[1] = rehearsal.build_again(again, &mut display())?;
    }
    let (copied, unread) = rehearsal.copy_real_tables(&runs[0]);
    if !copied.is_empty() && !app.invocation.cancel.is_cancelled() {
        console.info(&format!(
            "Running the incremental models and snapshots on copies of the tables that {name} has"
        ));
        runs[2] = rehearsal.build_on_copies(&copied, &runs[0], &mut display())?;
    }
    for why in unread {
        let message =
            format!("not tried on the tables that {} has: {why}", parsed.globals.target.name);
        app.invocation.warn(Diagnostic::warning("UnreadTables", message))?;
    }
    for (number, results) in runs.iter_mut().enumerate() {
        results.iter_mut().for_each(|result| explain_failure(result, number, warehouse.as_deref()));
        progress::show_problems(console, results);
    }
    let python = runs[0]
        .iter()
        .filter(|result| result.node.is_python() && result.status == Status::Skipped)
        .map(|result| format!("the Python model {}", result.node.name));
    let skipped: Vec<String> = python.chain(rehearsal.skipped_statements()).collect();
    if app.wants_json() {
        for (number, result) in runs
            .iter()
            .enumerate()
            .flat_map(|(number, results)| results.iter().map(move |result| (number + 1, result)))
        {
            console.answer(&json!({"unique_id": &*result.node.id, "run": number, "status": result.status.name(), "message": result.message}).to_string());
        }
        skipped.iter().for_each(|what| {
            console.answer(&json!({"status": "skipped", "statement": what}).to_string())
        });
    }
    if !skipped.is_empty() {
        let listed: String = skipped
            .iter()
            .map(|what| format!("\n  {}", &what[..what.floor_char_boundary(300)]))
            .collect();
        console.info(&format!("Skipped, since each could write outside the rehearsal:{listed}"));
    }
    if app.invocation.cancel.is_cancelled() {
        return Err(Diagnostic::interrupted().into());
    }
    let failures = runs.iter().flatten().filter(|result| result.status.is_failure()).count();
    let has_run = |result: &NodeResult| {
        result.node.kind != Kind::Operation
            && !matches!(result.status, Status::Skipped | Status::NoOp)
    };
    let has_passed = failures == 0 && runs[0].iter().any(has_run);
    let verdict = match failures {
        _ if has_passed => console.paint(GREEN, "The rehearsal passed."),
        0 => console.paint(RED, "The rehearsal ran no node, and shows nothing."),
        _ => console.paint(RED, &format!("The rehearsal had {}.", counted(failures, "failure"))),
    };
    let engine = warehouse.map(|warehouse| format!(" It ran on DuckDB, and not on {warehouse}."));
    console.info(&format!("{verdict}{} Nothing real was written.", engine.unwrap_or_default()));
    Ok(Exit::failing_if(!has_passed))
}

fn explain_failure(result: &mut NodeResult, earlier_runs: usize, warehouse: Option<&str>) {
    let Some(problem) = &mut result.problem else { return };
    let is_dialect = problem.cause == Cause::UnknownSql;
    if let Some(warehouse) = warehouse.filter(|_| is_dialect) {
        problem.hint = Some(format!(
            "SQL that only {warehouse} understands cannot be rehearsed on DuckDB; leave it out with --exclude {}+",
            result.node.name
        ));
    }
    let when = [
        "on the second run, when is_incremental() is true",
        "on copies of the target's own tables",
    ];
    if let Some(when) = earlier_runs.checked_sub(1).and_then(|at| when.get(at)) {
        problem.hint.get_or_insert_with(|| format!("this happened {when}"));
    }
}
