//! `rollback`, and the words for what an atomic build leaves.

use std::path::Path;

use indicatif::HumanBytes;

use super::aligned;
use crate::cli::app::App;
use crate::cli::{CommandResult, Exit};
use crate::commands::atomic::Verdict;
use crate::commands::rollback::{self, Rollback};
use crate::counted;
use crate::diagnostic::Diagnostic;
use crate::engine::duckdb::Restoration;
use crate::invocation::Listener;
use crate::publish::Origin;

const HOW_TO_FREE: &str = "`pintail prune --previous --yes` frees it";

fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

pub fn rollback(app: &App) -> CommandResult {
    let Rollback { origin, published_at, relations, left, is_written_since, exports, bytes } =
        rollback::rollback(app.job())?;
    let console = &app.console;
    let label = |it: &Restoration| format!("{}.{}", it.name.schema, it.name.name);
    let action = |was_there: bool| if was_there { "put back" } else { "remove" }.to_owned();
    let of_relations = relations.iter().map(|it| {
        let kind = it.then.or(it.now).map_or("", |kind| kind.name());
        vec![action(it.then.is_some()), kind.to_owned(), label(it)]
    });
    let of_exports =
        exports.iter().map(|it| vec![action(it.old.is_some()), "export".into(), shown(&it.real)]);
    console.answer(&aligned(&of_relations.chain(of_exports).collect::<Vec<_>>()));
    if is_written_since {
        console.info("The database has been written since. Only what is listed goes back, with any later change to it");
    }
    for relation in &left {
        console.info(&format!(
            "Kept {}: a hook changed it, and so has another since",
            label(relation)
        ));
    }
    let counts = format!(
        "{} and {}",
        counted(relations.len(), "relation"),
        counted(exports.len(), "export")
    );
    let undone = format!(
        "the {} of {published_at}",
        if origin == Origin::Build { "build" } else { "rollback" }
    );
    console.info(&match app.flags.yes {
        true => {
            format!("Rolled back {undone}: {counts}. Another `pintail rollback --yes` undoes this")
        }
        false => format!("Run again with --yes to roll back {undone}: {counts}"),
    });
    console.info(&format!("The previous state takes {} of disk; {HOW_TO_FREE}", HumanBytes(bytes)));
    Ok(Exit::Success)
}

/// `prune --previous`.
pub fn free_previous(app: &App) -> CommandResult {
    let bytes = rollback::kept_bytes(app.job())?;
    let size = HumanBytes(bytes);
    if app.flags.yes {
        rollback::free_kept(app.job())?;
    }
    app.console.info(&match (bytes, app.flags.yes) {
        (0, _) => "No previous state is kept".into(),
        (_, true) => format!("Freed {size}; there is nothing to roll back to now"),
        (_, false) => format!(
            "Run again with --yes to free {size}, after which there is nothing to roll back to"
        ),
    });
    Ok(Exit::Success)
}

/// Under a plain `prune`.
pub fn offer_to_free(app: &App) {
    if let Ok(bytes @ 1..) = rollback::kept_bytes(app.job()) {
        let size = HumanBytes(bytes);
        app.console
            .info(&format!("What atomic builds have kept takes {size} of disk; {HOW_TO_FREE}"));
    }
}

pub fn show_verdict(app: &App, verdict: &Verdict) {
    let Verdict::Withheld(copies) = verdict else {
        return app.console.info("Published in one step; `pintail rollback` can undo it");
    };
    let mut message = "nothing was published".to_owned();
    if !copies.is_empty() {
        let copies: Vec<_> = copies.iter().map(|copy| shown(copy)).collect();
        message += &format!("; the unpublished work can be queried in {}", copies.join(" and "));
    }
    let hint = "`pintail retry` carries on with it, and publishes once all has passed";
    let error = Diagnostic::error(message);
    app.console.diagnostic(&if copies.is_empty() { error } else { error.hint(hint) });
}
