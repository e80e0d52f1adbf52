//! `prune`.

use serde_json::json;

use super::aligned;
use super::execute::{Opened, open_and_parse};
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Session;
use crate::envs::prune::{Leftover, Pruning};
use crate::invocation::Listener;
use crate::{counted, envs};

pub fn prune(app: &App) -> CommandResult {
    let age = |text: &String| {
        humantime::parse_duration(text).map_err(|_| {
            Diagnostic::error(format!("--older-than cannot be `{text}`"))
                .hint("write the likes of 30d or 12h")
        })
    };
    let older_than = app.flags.older_than.as_ref().map(age).transpose()?;
    let Opened { workspace, parsed, engine, .. } = open_and_parse(app, false)?;
    let target = &parsed.globals.target;
    let others: Vec<&str> =
        workspace.profile.target_names().into_iter().filter(|name| *name != target.name).collect();
    let others = envs::resolve(&workspace, &others);
    for unknown in others.iter().filter(|other| other.parsed.is_err()) {
        app.console.diagnostic(&Diagnostic::info(format!(
            "only the records tell what `{}` owns, since it cannot be resolved: {}",
            unknown.name,
            unknown.why_not(&app.invocation)
        )));
    }
    let pruning =
        Pruning { current: &parsed, others: &others, older_than, names: &app.flags.names };
    let carry_out = || -> Result<Vec<Leftover>> {
        if target.file_of(&target.database).is_some_and(|file| !file.exists()) {
            return Ok(Vec::new());
        }
        let session = Session::new(&engine);
        let leftovers = pruning.survey(&session)?;
        if app.flags.yes {
            pruning.drop_all(&leftovers, &session)?;
        }
        Ok(leftovers)
    };
    let leftovers = carry_out();
    drop(engine);
    show(app, &leftovers?);
    Ok(Exit::Success)
}

fn show(app: &App, leftovers: &[Leftover]) {
    let console = &app.console;
    let mut seen = crate::HashSet::default();
    let dropped: Vec<_> = leftovers
        .iter()
        .filter(|one| one.is_dropped() && seen.insert(one.record.name.folded()))
        .filter_map(|one| Some((one, one.found.as_ref()?)))
        .collect();
    let mut lines = Vec::new();
    for (Leftover { record, reason, .. }, found) in &dropped {
        let (name, kind) = (&found.name, found.kind.as_str());
        let line = json!({
            "database": name.database, "schema": name.schema, "name": name.name, "kind": kind, "unique_id": record.node,
            "target": record.owner.target, "reason": reason, "dropped": app.flags.yes,
        });
        lines.push(if app.wants_json() {
            vec![line.to_string()]
        } else {
            vec![kind.into(), format!("{}.{}", name.schema, name.name), reason.clone()]
        });
    }
    if !lines.is_empty() {
        console.answer(&aligned(&lines));
    }
    for (record, why) in leftovers
        .iter()
        .filter(|one| one.found.is_some())
        .filter_map(|one| Some((&one.record, one.kept_because.as_ref()?)))
    {
        console.info(&format!("Kept {}.{}: {why}", record.name.schema, record.name.name));
    }
    for name in &app.flags.names {
        if !leftovers.iter().any(|one| one.record.answers_to(name)) {
            console.info(&format!(
                "`{name}` is no leftover: a model still owns it, or this environment did not build it"
            ));
        }
    }
    console.info(&match (dropped.len(), app.flags.yes) {
        (0, _) => "Nothing to drop".into(),
        (count, true) => format!("Dropped {}", counted(count, "relation")),
        (count, false) => format!("Run again with --yes to drop {}", counted(count, "relation")),
    });
}
