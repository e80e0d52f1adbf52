//! `rehearse`.

use serde_json::json;

use crate::cli::app::App;
use crate::cli::console::Console;
use crate::cli::progress::{self, BOLD, GREEN, RED};
use crate::cli::{CommandResult, Exit};
use crate::commands::rehearse::{self, Rehearsed, Stage, Verdict};
use crate::counted;
use crate::diagnostic::Diagnostic;
use crate::invocation::Listener;

const LONGEST_STATEMENT_SHOWN: usize = 300;

pub fn rehearse(app: &App) -> CommandResult {
    let console = &app.console;
    let rehearsed =
        rehearse::rehearse(app.job(), app.flags.data.as_deref(), |stage| announce(console, stage))?;
    for results in &rehearsed.runs {
        progress::show_problems(console, results);
    }
    if app.wants_json() {
        as_json(console, &rehearsed);
    }
    if !rehearsed.skipped.is_empty() {
        let line = |what: &String| {
            format!("\n  {}", &what[..what.floor_char_boundary(LONGEST_STATEMENT_SHOWN)])
        };
        let listed: String = rehearsed.skipped.iter().map(line).collect();
        console.info(&format!("Skipped, since each could write outside the rehearsal:{listed}"));
    }
    let verdict = match rehearsed.verdict {
        Verdict::Interrupted => return Err(Diagnostic::interrupted().into()),
        Verdict::Passed => console.paint(GREEN, "The rehearsal passed."),
        Verdict::RanNothing => console.paint(RED, "The rehearsal ran no node, and shows nothing."),
        Verdict::Failures(count) => {
            console.paint(RED, &format!("The rehearsal had {}.", counted(count, "failure")))
        }
    };
    let engine = match rehearsed.warehouse {
        Some(warehouse) => format!(" It ran on DuckDB, and not on {warehouse}."),
        None => String::new(),
    };
    console.info(&format!("{verdict}{engine} Nothing real was written."));
    Ok(Exit::failing_if(rehearsed.verdict != Verdict::Passed))
}

fn announce(console: &Console, stage: Stage) {
    let bold = |name| console.paint(BOLD, name);
    console.info(&match stage {
        Stage::FromNothing { target, data } => format!(
            "Rehearsing {} in a throwaway database, on the sources of {}",
            bold(target),
            bold(data)
        ),
        Stage::IncrementalAgain => "Running the incremental models again".to_owned(),
        Stage::OnCopies { target } => format!(
            "Running the incremental models and snapshots on copies of the tables that {} has",
            bold(target)
        ),
    });
}

fn as_json(console: &Console, rehearsed: &Rehearsed) {
    for (number, results) in (1..).zip(&rehearsed.runs) {
        for result in results {
            let line = json!({
                "unique_id": &*result.node.id, "run": number, "status": result.status.name(),
                "message": result.message,
            });
            console.answer(&line.to_string());
        }
    }
    for statement in &rehearsed.skipped {
        console.answer(&json!({"status": "skipped", "statement": statement}).to_string());
    }
}
