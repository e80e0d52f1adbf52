//! `envs`: a row for each model and a column for each target.

use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use serde_json::json;

use super::aligned;
use crate::HashSet;
use crate::cli::app::App;
use crate::cli::flags::words;
use crate::cli::progress::{BOLD, DIM, RED};
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::envs::matrix::{self, Row};
use crate::envs::{self, Environment};
use crate::graph::{Dag, members};
use crate::manifest::{ConfigKey, Kind, Node};
use crate::parse::Workspace;

const DIFFERS: Style = AnsiColor::Cyan.on_default().bold();

/// The targets that `--targets` names, or all. At least one has to resolve.
pub fn environments(app: &App, workspace: &Workspace) -> Result<Vec<Environment>, Diagnostics> {
    let names = if app.flags.targets.is_empty() {
        workspace.profile.target_names()
    } else {
        words(&app.flags.targets)
    };
    names.iter().try_for_each(|name| workspace.profile.output(name).map(drop))?;
    if app.given.contains_key("target") {
        app.invocation.listener.diagnostic(&Diagnostic::info(
            "--target has no effect here; --targets chooses among the targets",
        ));
    }
    let environments = envs::resolve(workspace, &names);
    let unresolved: Vec<_> =
        environments.iter().filter_map(|environment| environment.parsed.as_ref().err()).collect();
    if unresolved.len() == environments.len() && !unresolved.iter().all(|why| why.is_in_profile) {
        return Err(Diagnostics(
            unresolved.into_iter().flat_map(|why| why.errors.clone()).collect(),
        ));
    }
    Ok(environments)
}

/// The ids that the flags select in any target. None if they select everything.
pub fn selected_ids(
    app: &App,
    environments: &[Environment],
) -> Result<Option<HashSet<Arc<str>>>, Diagnostics> {
    if app.flags.select.is_empty() && app.flags.exclude.is_empty() && app.flags.selector.is_none() {
        return Ok(None);
    }
    let (state, mut ids) = (app.saved_state(app.flags.state.as_ref())?, HashSet::default());
    for (_, parsed) in envs::resolved(environments) {
        let dag = Dag::new(&parsed.manifest)?;
        let selected =
            app.selector(parsed, &dag, state.as_ref()).select_quietly(&app.spec(parsed)?)?;
        ids.extend(members(&selected).map(|id| parsed.manifest[id].id.clone()));
        ids.extend(
            parsed
                .manifest
                .disabled
                .iter()
                .filter(|node| app.flags.select.contains(&node.name))
                .map(|node| node.id.clone()),
        );
    }
    if ids.is_empty() {
        app.invocation.warn(Diagnostic::warning(
            "NoNodesForSelectionCriteria",
            "the selection matches nothing in any target",
        ))?;
    }
    Ok(Some(ids))
}

pub fn envs(app: &App) -> CommandResult {
    let workspace = app.workspace()?;
    let environments = environments(app, &workspace)?;
    let (ids, kinds) = (
        selected_ids(app, &environments)?,
        app.kinds(&[Kind::Model], &[Kind::Model, Kind::Seed, Kind::Snapshot, Kind::Source])?,
    );
    let rows = matrix::rows(&environments, &|node| {
        kinds.contains(&node.kind) && ids.as_ref().is_none_or(|ids| ids.contains(&node.id))
    });
    match app.flags.output.as_str() {
        "json" => as_json(app, &environments, &rows),
        "markdown" => as_markdown(app, &environments, &rows),
        _ => as_text(app, &environments, &rows),
    }
    drop(rows);
    app.leave_to_exit((workspace, environments));
    Ok(Exit::Success)
}

fn as_json(app: &App, environments: &[Environment], rows: &[Row]) {
    for environment in environments.iter().filter(|environment| environment.parsed.is_err()) {
        app.console.answer(&json!({"target": environment.name, "role": environment.role.name(), "error": environment.why_not(&app.invocation)}).to_string());
    }
    for (environment, node) in rows
        .iter()
        .flat_map(|row| environments.iter().zip(&row.cells))
        .filter_map(|(e, node)| Some((e, (*node)?)))
    {
        let line = json!({
            "unique_id": &*node.id, "name": node.name, "target": environment.name, "role": environment.role.name(),
            "database": node.database, "schema": node.schema, "alias": node.alias, "relation_name": node.relation_name,
            "materialized": node.config.value(ConfigKey::Materialized), "enabled": node.config.is_enabled(),
        });
        app.console.answer(&line.to_string());
    }
}

/// How it is built, and where. The database is left out where it is the target's own.
fn cell(node: &Node, environment: &Environment) -> (String, String) {
    let is_own = environment
        .parsed
        .as_ref()
        .is_ok_and(|parsed| parsed.globals.target.database == node.database);
    match node.kind {
        _ if !node.config.is_enabled() => ("disabled".into(), String::new()),
        _ if node.is_ephemeral() => ("ephemeral".into(), String::new()),
        kind => {
            let database = if is_own { String::new() } else { format!("{}.", node.database) };
            (
                if kind == Kind::Source { "source" } else { node.materialized().name() }.into(),
                format!("{database}{}.{}", node.schema, node.alias),
            )
        }
    }
}

fn is_built_differently(row: &Row) -> bool {
    row.differs_in(|node| (node.config.is_enabled(), node.materialized().to_string()))
}

/// Where a target writes, or why that is not known.
fn whereabouts(app: &App, environment: &Environment) -> String {
    match environment.parsed.as_ref().map(|parsed| &parsed.globals.target) {
        Ok(target) if target.attachments().any(|(name, _)| name == target.database) => {
            format!("attached {}", target.database)
        }
        Ok(target) if target.is_duckdb() => target
            .to_value()
            .attr("path")
            .unwrap_or_default()
            .to_string()
            .trim_start_matches("./")
            .to_owned(),
        Ok(target) => format!("{} {}", target.adapter, target.database),
        Err(_) => format!("not resolved: {}", environment.why_not(&app.invocation)),
    }
}

fn as_text(app: &App, environments: &[Environment], rows: &[Row]) {
    let (console, full) = (&app.console, table(app, environments, rows, false));
    let width = |line: &str| anstream::adapter::strip_str(line).to_string().chars().count();
    let is_too_wide = comfy_table::Table::new()
        .width()
        .is_some_and(|terminal| full.lines().any(|line| width(line) > terminal.into()));
    console.answer(&if is_too_wide { table(app, environments, rows, true) } else { full });
    if rows.iter().any(is_built_differently) {
        console.answer(&console.paint(DIM, "\n* built differently from one target to another"));
    }
}

/// A narrow table gives only the schema of a relation that has its model's name.
fn table(app: &App, environments: &[Environment], rows: &[Row], is_narrow: bool) -> String {
    let console = &app.console;
    let heading = |first: &str, cell: &dyn Fn(&Environment) -> String| {
        [first.to_owned()].into_iter().chain(environments.iter().map(cell)).collect::<Vec<_>>()
    };
    let mut lines = vec![
        heading(&console.paint(BOLD, "  model"), &|environment| {
            console.paint(BOLD, &environment.name)
        }),
        heading("", &|environment| {
            console.paint(
                if environment.parsed.is_ok() { DIM } else { RED },
                &whereabouts(app, environment),
            )
        }),
    ];
    let width = |at: usize| {
        rows.iter()
            .filter_map(|row| Some(cell(row.cells[at]?, &environments[at]).0.len()))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..environments.len()).map(width).collect();
    for row in rows {
        let (mark, style) = if is_built_differently(row) { ("*", DIFFERS) } else { (" ", DIM) };
        let cells =
            row.cells.iter().zip(environments).zip(&widths).map(|((node, environment), width)| {
                let (kind, relation) =
                    node.map_or(("?".into(), String::new()), |node| cell(node, environment));
                let schema = relation.strip_suffix(&format!(".{}", row.node.name));
                let relation = schema.filter(|_| is_narrow).unwrap_or(&relation);
                format!("{} {relation}", console.paint(style, &format!("{kind:width$}")))
            });
        lines.push(
            [format!("{} {}", console.paint(style, mark), row.node.label())]
                .into_iter()
                .chain(cells)
                .collect(),
        );
    }
    aligned(&lines)
}

fn as_markdown(app: &App, environments: &[Environment], rows: &[Row]) {
    let escaped = |text: &str| {
        text.replace('|', "\\|").replace('<', "&lt;").replace('\n', " ").replace('`', "'")
    };
    let line = |first: String, cells: Vec<String>| {
        app.console.answer(&format!("| {first} | {} |", cells.join(" | ")))
    };
    line(
        "Model".into(),
        environments
            .iter()
            .map(|environment| {
                escaped(&format!("{} ({})", environment.name, whereabouts(app, environment)))
            })
            .collect(),
    );
    line("---".into(), vec!["---".into(); environments.len()]);
    for row in rows {
        let emphasis = if is_built_differently(row) { "**" } else { "" };
        let shown = |(node, environment): (&Option<&Arc<Node>>, _)| match node
            .map(|node| cell(node, environment))
        {
            Some((kind, relation)) if relation.is_empty() => format!("{emphasis}{kind}{emphasis}"),
            Some((kind, relation)) => {
                format!("{emphasis}{}{emphasis} `{}`", escaped(&kind), escaped(&relation))
            }
            None => "?".into(),
        };
        line(
            format!("`{}`", escaped(&row.node.label())),
            row.cells.iter().zip(environments).map(shown).collect(),
        );
    }
}
