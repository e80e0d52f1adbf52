//! Targets listed under `protected:` are written only on purpose.

use std::io::{IsTerminal, Write};

use crate::cli::app::App;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Mode;
use crate::project::{ProjectSettings, Target};

/// A command that writes has to be confirmed. One that only reads gets the database read-only, so
/// that no macro or `--inline` statement can write by the way. `diff`, and `prune` without
/// `--yes`, get every target so.
pub fn guard(app: &App, target: &Target, settings: &ProjectSettings) -> Result<Mode> {
    if app.flags.which == "diff" || (app.flags.which == "prune" && !app.flags.yes) {
        return Ok(Mode::ReadOnly);
    }
    if !settings.is_protected(&target.name) || app.flags.yes {
        return Ok(Mode::Real);
    }
    let has_hooks = ["on-run-start", "on-run-end"]
        .iter()
        .any(|key| app.root().is_ok_and(|root| root.spec.get(key).is_some()));
    let writes = match app.flags.which.as_str() {
        "compile" | "show" | "generate" => false,
        "test" | "freshness" => has_hooks || app.invocation.options.store_failures,
        _ => true,
    };
    if !writes {
        return Ok(Mode::ReadOnly);
    }
    let refusal = Diagnostic::error(format!(
        "the target `{}` is protected, and nothing was written",
        target.name
    ));
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Err(refusal.hint("pass --yes to write to it"));
    }
    let place = app.invocation.secrets.mask(target.path());
    write!(
        std::io::stderr(),
        "The target `{}` is protected. Write to {place}? [y/N] ",
        target.name
    )
    .ok();
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok();
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        Ok(Mode::Real)
    } else {
        Err(refusal)
    }
}
