//! `--watch`: an invocation for each save.

use std::path::Path;

use super::execute::execute_and;
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::watch::{DataFiles, Watch};
use crate::engine::duckdb::locked_file;
use crate::invocation::Listener;

const MOST_FILES_NAMED: usize = 5;

pub fn watch(app: &App) -> CommandResult {
    let mut watch = Watch::start(app.job())?;
    let mut given = app.given.for_watch(&watch);
    loop {
        let (mut read, mut locked) = (None, None);
        let exit = App::run(given.clone(), &app.signals, |app| {
            execute_and(app, watch.narrowing(), |executed| {
                read = Some(DataFiles::read_by(executed))
            })
            .inspect_err(|errors| {
                locked = errors.0.iter().find_map(locked_file).map(Path::to_owned)
            })
        });
        if let Some(read) = read {
            watch.follow(read);
        }
        if exit != Exit::Error {
            given.carry_on_from(&watch.note_build());
        }
        app.console.info("Watching for changes; Ctrl-C stops");
        let Some(saved) = watch.wait(locked.as_deref()) else { return Ok(Exit::Success) };
        if saved.is_empty() {
            app.console.info("\nThe database is free again");
            continue;
        }
        let named: Vec<_> = saved.into_iter().take(MOST_FILES_NAMED).collect();
        app.console.info(&format!("\nSaved: {}", named.join(", ")));
    }
}
