//! `debug`: is the project there, does the profile resolve, does the database open?

use super::aligned;
use crate::DBT_VERSION;
use crate::cli::app::App;
use crate::cli::progress::{GREEN, RED};
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::{Diagnostics, Result};
use crate::engine::duckdb::{DuckDb, library_version};
use crate::engine::{Engine, Mode, Session, ensure_it_has_an_engine};
use crate::invocation::Listener;
use crate::project::{Profile, Target};

pub fn debug(app: &App) -> CommandResult {
    if app.invocation.flag("config_dir") {
        app.console.answer(&Profile::folder(app.flags.profiles_dir.as_deref()).to_string_lossy());
        return Ok(Exit::Success);
    }
    let version = format!(
        "{}, as dbt-core {DBT_VERSION}, on DuckDB {}",
        env!("CARGO_PKG_VERSION"),
        library_version()
    );
    let mut facts = vec![vec!["pintail".to_owned(), version]];
    let outcome =
        examine(app, &mut |name: &str, value: String| facts.push(vec![name.to_owned(), value]));
    app.console.info(&aligned(&facts));
    outcome
        .as_ref()
        .err()
        .into_iter()
        .flat_map(|problems| &problems.0)
        .for_each(|problem| app.console.diagnostic(problem));
    app.console.info(&if outcome.is_ok() {
        app.console.paint(GREEN, "All checks passed!")
    } else {
        app.console.paint(RED, "A check failed")
    });
    Ok(Exit::failing_if(outcome.is_err()))
}

fn examine(app: &App, tell: &mut dyn FnMut(&str, String)) -> Result<(), Diagnostics> {
    tell("project", app.root()?.root.display().to_string());
    let profile = app.profile()?;
    tell("profile", format!("{}, in {}", profile.name, profile.path.display()));
    let target = profile.target(app.flags.target.as_deref(), &app.invocation)?;
    let settings = app.settings(&profile)?;
    tell(
        "target",
        format!(
            "{}, in the role {}{}",
            target.name,
            settings.role(&target.name).name(),
            if settings.is_protected(&target.name) { ", protected" } else { "" }
        ),
    );
    let public = target.to_value();
    for key in ["type", "path", "database", "schema", "threads", "attach", "extensions", "settings"]
    {
        public
            .attr(key)
            .filter(|value| !value.is_nothing())
            .into_iter()
            .for_each(|value| tell(key, value.to_string()));
    }
    tell("connection", connect(app, &target)?);
    if !app.invocation.flag("connection") {
        let workspace = app.load(profile, settings)?;
        tell(
            "packages",
            workspace
                .project
                .packages
                .iter()
                .map(|package| &*package.name)
                .collect::<Vec<_>>()
                .join(", "),
        );
    }
    Ok(())
}

/// Makes no file where there is none yet.
fn connect(app: &App, target: &Target) -> Result<String> {
    ensure_it_has_an_engine(target, &app.invocation)?;
    let driver = DuckDb::for_trial(target, &app.invocation)?;
    let engine = Engine::with_driver(driver, Mode::Real, &app.invocation);
    Session::new(&engine).query("select 1")?;
    let is_new = target.file_of(&target.database).is_some_and(|file| !file.exists());
    Ok(if is_new { "OK; the first run will make the file" } else { "OK" }.to_owned())
}
