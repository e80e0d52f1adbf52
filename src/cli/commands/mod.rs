//! One file for each command, or family of commands.

mod check;
mod clean;
mod debug;
mod diff;
mod docs;
mod envs;
mod execute;
mod explain;
mod init;
mod list;
mod operation;
mod preview;
mod protect;
mod prune;
mod rehearse;
mod retry;
mod watch;

use super::app::App;
use super::{CommandResult, Exit};
use crate::deps;

pub fn dispatch(app: &App) -> CommandResult {
    match app.flags.which.as_str() {
        _ if app.flags.watch => watch::watch(app),
        "parse" => parse(app),
        "list" => list::list(app),
        "graph" => list::graph(app),
        "retry" => retry::retry(app),
        "run-operation" => operation::run_operation(app),
        "envs" => envs::envs(app),
        "explain" => explain::explain(app),
        "check" => check::check(app),
        "rehearse" => rehearse::rehearse(app),
        "diff" => diff::diff(app),
        "prune" => prune::prune(app),
        "generate" => docs::generate(app),
        "serve" => docs::serve(app),
        "deps" => install_packages(app),
        "init" => init::init(app),
        "debug" => debug::debug(app),
        "clean" => clean::clean(app),
        "completions" => completions(app),
        _ => execute::execute(app, execute::Narrowing::None),
    }
}

fn parse(app: &App) -> CommandResult {
    let workspace = app.workspace()?;
    let (parsed, dag) = app.parse(&workspace)?;
    execute::announce(app, &parsed);
    if app.flags.write_json {
        app.artifacts()?.write_manifest(&parsed, &dag, &[])?;
    }
    app.leave_to_exit((workspace, parsed));
    Ok(Exit::Success)
}

fn install_packages(app: &App) -> CommandResult {
    let request = deps::InstallOptions {
        upgrade: app.invocation.flag("upgrade"),
        lock_only: app.invocation.flag("lock"),
        add_package: app.flags.add_package.clone(),
        source: app.flags.source.clone().unwrap_or_else(|| "hub".into()),
    };
    deps::install(app.root()?, &request, &app.invocation)?;
    Ok(Exit::Success)
}

fn completions(app: &App) -> CommandResult {
    let mut script = Vec::new();
    let shell = app.flags.names.concat().parse().unwrap_or(clap_complete::Shell::Bash);
    clap_complete::generate(shell, &mut super::args::grammar(), "pintail", &mut script);
    app.console.answer(String::from_utf8_lossy(&script).trim_end());
    Ok(Exit::Success)
}

/// Columns without rules between them, as wide as their widest cell. Cells may be painted.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |cell: &String| anstream::adapter::strip_str(cell).to_string().chars().count();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns)
        .map(|at| rows.iter().filter_map(|row| row.get(at)).map(width).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, wanted)| format!("{cell}{}", " ".repeat(wanted + 2 - width(cell))))
            .collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
