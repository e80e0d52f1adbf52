//! `retry`: the last command again, as an invocation of its own.

use super::execute::{execute, run_operation};
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::Command;
use crate::commands::execute::Narrowing;
use crate::commands::retry::{self, LastRun, Retry};
use crate::diagnostic::Diagnostic;
use crate::invocation::Listener;

pub fn retry(app: &App) -> CommandResult {
    match retry::examine(app.job())? {
        Retry::NothingLeft => {
            app.console.info("The last command left nothing to retry");
            Ok(Exit::Success)
        }
        Retry::OnlyHookFailed(hook) => {
            let message =
                format!("only the hook `{hook}` failed, and `retry` does not run one by itself");
            app.console.diagnostic(&Diagnostic::error(message).hint("run the command again"));
            Ok(Exit::Failures)
        }
        Retry::Due(command, last) => run_again(app, command, &last),
    }
}

fn run_again(app: &App, command: Command, last: &LastRun) -> CommandResult {
    let given = app.given.for_retry(command, last)?;
    let nodes = if given.has_full_refresh() { last.to_refresh() } else { last.to_resume() };
    app.console.flush();
    Ok(App::run(given, &app.signals, |app| match command {
        Command::RunOperation => run_operation(app),
        _ => execute(app, Narrowing::Exactly(nodes, last)),
    }))
}
