//! `prune`.

use serde_json::json;

use super::aligned;
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::prune;
use crate::envs::prune::Leftover;
use crate::invocation::Listener;
use crate::{HashSet, counted};

pub fn prune(app: &App) -> CommandResult {
    let leftovers = prune::prune(app.job(), &app.flags.names, app.flags.older_than.clone()?)?;
    show(app, &leftovers);
    super::rollback::offer_to_free(app);
    Ok(Exit::Success)
}

fn show(app: &App, leftovers: &[Leftover]) {
    let console = &app.console;
    // Several environments may have a record of one relation.
    let mut dropped = HashSet::default();
    let mut lines = Vec::new();
    for leftover in leftovers.iter().filter(|one| one.is_dropped()) {
        let Leftover { record, reason, found: Some(found), .. } = leftover else { continue };
        if !dropped.insert(record.name.folded()) {
            continue;
        }
        let name = &found.name;
        let kind = found.kind.as_str();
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
    for leftover in leftovers {
        if let Leftover { record, found: Some(_), kept_because: Some(why), .. } = leftover {
            console.info(&format!("Kept {}.{}: {why}", record.name.schema, record.name.name));
        }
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
