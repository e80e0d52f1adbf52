//! Targets listed under `protected:` are written only on purpose.

use super::command::Writes;
use super::{Consent, Job};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Mode;
use crate::project::{ProjectSettings, Target};

/// A command that writes has to be confirmed. One that only reads gets the database read-only, so
/// that no macro or `--inline` statement can write by the way.
pub fn mode(job: Job, target: &Target, settings: &ProjectSettings) -> Result<Mode> {
    let is_allowed = job.is_confirmed || !settings.is_protected(&target.name);
    match job.command.writes() {
        Writes::Never => Ok(Mode::ReadOnly),
        Writes::IfConfirmed if !job.is_confirmed => Ok(Mode::ReadOnly),
        _ if is_allowed => Ok(Mode::Real),
        Writes::Incidentally => Ok(Mode::ReadOnly),
        Writes::ThroughHooks if !has_side_effects(job) => Ok(Mode::ReadOnly),
        Writes::Always | Writes::ThroughHooks | Writes::IfConfirmed => ask(job, target),
    }
}

fn has_side_effects(job: Job) -> bool {
    let has_hooks = job.loader.root().is_ok_and(|root| {
        ["on-run-start", "on-run-end"].iter().any(|key| root.spec.get(key).is_some())
    });
    has_hooks || job.loader.invocation.options.store_failures
}

fn ask(job: Job, target: &Target) -> Result<Mode> {
    let refusal = Diagnostic::error(format!(
        "the target `{}` is protected, and nothing was written",
        target.name
    ));
    match job.frontend.ask_to_write(target) {
        Consent::Given => Ok(Mode::Real),
        Consent::Refused => Err(refusal),
        Consent::NobodyToAsk => Err(refusal.hint("pass --yes to write to it")),
    }
}
