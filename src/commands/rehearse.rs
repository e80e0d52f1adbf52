//! `rehearse`: up to three runs in a throwaway database, and what they show.

use super::Job;
use crate::diagnostic::{Cause, Diagnostic, Diagnostics};
use crate::envs::rehearse::{Rehearsal, on_duckdb};
use crate::graph::Dag;
use crate::manifest::{Kind, NodeResult, Status};
use crate::project::TargetRole;
use crate::run::Task;

/// A run that is about to begin.
pub enum Stage<'s> {
    /// Of `target`, on the sources of `data`.
    FromNothing {
        target: &'s str,
        data: &'s str,
    },
    IncrementalAgain,
    OnCopies {
        target: &'s str,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    RanNothing,
    Failures(usize),
    Interrupted,
}

pub struct Rehearsed {
    /// The results of each stage, in their order. One that was not needed has none.
    pub runs: [Vec<NodeResult>; 3],
    /// What could have written outside the rehearsal.
    pub skipped: Vec<String>,
    /// The target's own adapter, if DuckDB stood in for it.
    pub warehouse: Option<String>,
    pub verdict: Verdict,
}

/// Rehearses the chosen target, or else the first in the role `prod`, on the sources of `data`.
pub fn rehearse(
    job: Job,
    data: Option<&str>,
    on_stage: impl Fn(Stage),
) -> Result<Rehearsed, Diagnostics> {
    let invocation = &job.loader.invocation;
    let workspace = job.loader.load()?;
    let is_prod = |name: &&str| workspace.project.settings.role(name) == TargetRole::Prod;
    let prod = workspace.profile.target_names().into_iter().find(is_prod);
    let target = workspace.target(job.loader.options.target.as_deref().or(prod))?;
    let warehouse = (!target.is_duckdb()).then(|| target.adapter.clone());
    let parsed = workspace.parse(on_duckdb(target))?;
    let data = workspace.parse(workspace.target(data)?)?;
    let dag = Dag::new(&parsed.manifest)?;
    let selected = job.selection.nodes(job.loader, &parsed, &dag, job.command.kinds())?;
    job.frontend.work_begins();
    let rehearsal = Rehearsal::new(&parsed, &dag, &data)?;
    let target = &parsed.globals.target.name;
    let observer = || job.frontend.observer(Task::Execute);

    on_stage(Stage::FromNothing { target, data: &data.globals.target.name });
    let mut first = rehearsal.build(selected, &mut *observer())?;

    let mut second = Vec::new();
    let to_repeat = rehearsal.to_repeat(&first);
    if !to_repeat.is_clear() && !invocation.cancel.is_cancelled() {
        on_stage(Stage::IncrementalAgain);
        second = rehearsal.build_again(to_repeat, &mut *observer())?;
    }

    let mut third = Vec::new();
    let (copied, unread) = rehearsal.copy_real_tables(&first);
    if !copied.is_empty() && !invocation.cancel.is_cancelled() {
        on_stage(Stage::OnCopies { target });
        third = rehearsal.build_on_copies(&copied, &first, &mut *observer())?;
    }
    for why in unread {
        let message = format!("not tried on the tables that {target} has: {why}");
        invocation.warn(Diagnostic::warning("UnreadTables", message))?;
    }

    if let Some(warehouse) = &warehouse {
        for result in first.iter_mut().chain(&mut second).chain(&mut third) {
            blame_dialect(result, warehouse);
        }
    }
    say_when(&mut second, "on the second run, when is_incremental() is true");
    say_when(&mut third, "on copies of the target's own tables");
    let python = first
        .iter()
        .filter(|result| result.node.is_python() && result.status == Status::Skipped)
        .map(|result| format!("the Python model {}", result.node.name));
    let skipped = python.chain(rehearsal.skipped_statements()).collect();
    let runs = [first, second, third];
    let verdict =
        if invocation.cancel.is_cancelled() { Verdict::Interrupted } else { verdict(&runs) };
    Ok(Rehearsed { runs, skipped, warehouse, verdict })
}

fn verdict(runs: &[Vec<NodeResult>; 3]) -> Verdict {
    let has_run = |result: &NodeResult| {
        result.node.kind != Kind::Operation
            && !matches!(result.status, Status::Skipped | Status::NoOp)
    };
    match runs.iter().flatten().filter(|result| result.status.is_failure()).count() {
        0 if runs[0].iter().any(has_run) => Verdict::Passed,
        0 => Verdict::RanNothing,
        failures => Verdict::Failures(failures),
    }
}

fn blame_dialect(result: &mut NodeResult, warehouse: &str) {
    if let Some(problem) = &mut result.problem
        && problem.cause == Cause::UnknownSql
    {
        problem.hint = Some(format!(
            "SQL that only {warehouse} understands cannot be rehearsed on DuckDB; leave it out with --exclude {}+",
            result.node.name
        ));
    }
}

fn say_when(results: &mut [NodeResult], when: &str) {
    for problem in results.iter_mut().filter_map(|result| result.problem.as_mut()) {
        problem.hint.get_or_insert_with(|| format!("this happened {when}"));
    }
}
