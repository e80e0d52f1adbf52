//! `debug`.

use super::aligned;
use crate::DBT_VERSION;
use crate::cli::app::App;
use crate::cli::progress::{GREEN, RED};
use crate::cli::{CommandResult, Exit};
use crate::commands::debug::{self, Examined, Fact};
use crate::engine::duckdb::library_version;
use crate::invocation::Listener;

pub fn debug(app: &App) -> CommandResult {
    let console = &app.console;
    if app.flags.config_dir {
        console.answer(&app.loader.profiles_folder().to_string_lossy());
        return Ok(Exit::Success);
    }
    let Examined { facts, problems } = debug::examine(&app.loader, app.flags.checks);
    let version = format!(
        "{}, as dbt-core {DBT_VERSION}, on DuckDB {}",
        env!("CARGO_PKG_VERSION"),
        library_version()
    );
    let mut rows = vec![vec!["pintail".to_owned(), version]];
    rows.extend(facts.into_iter().map(row));
    console.info(&aligned(&rows));
    let Some(problems) = problems else {
        console.info(&console.paint(GREEN, "All checks passed!"));
        return Ok(Exit::Success);
    };
    for problem in &problems.0 {
        console.diagnostic(problem);
    }
    console.info(&console.paint(RED, "A check failed"));
    Ok(Exit::Failures)
}

fn row(fact: Fact) -> Vec<String> {
    let (label, text) = match fact {
        Fact::Project(folder) => ("project", folder.display().to_string()),
        Fact::Profile { name, file } => ("profile", format!("{name}, in {}", file.display())),
        Fact::Target { name, role, is_protected } => {
            let protection = if is_protected { ", protected" } else { "" };
            ("target", format!("{name}, in the role {}{protection}", role.name()))
        }
        Fact::TargetField(key, value) => (key, value.to_string()),
        Fact::Connection { is_file_missing: true } => {
            ("connection", "OK; the first run will make the file".to_owned())
        }
        Fact::Connection { is_file_missing: false } => ("connection", "OK".to_owned()),
        Fact::Packages(names) => ("packages", names.join(", ")),
    };
    vec![label.to_owned(), text]
}
