//! `retry`: the last command again, for what failed or was skipped. dbt may have run that command.

use std::collections::BTreeSet;

use super::execute::{Narrowing, execute};
use super::operation::run_operation;
use crate::cli::app::App;
use crate::cli::flags::FLAGS;
use crate::cli::resolve::{FIRST_STARTED, as_typed};
use crate::cli::{CommandResult, Exit};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::read_run_results;
use crate::invocation::{Listener, Period, parse_time};
use crate::manifest::{Batches, Checkpoint};
use crate::project::text_list;
use crate::secrets::MASK;
use crate::{Json, JsonMap, bail};

/// Among a retry's arguments: the nodes that earlier tries built.
pub const ALREADY_BUILT: &str = "already_built";

/// The flags that decide what is built. How to print, and where the project is, are for now to say.
const REPLAYED: &str = "target profile vars threads full_refresh empty sample event_time_start event_time_end store_failures defer \
    defer_to defer_state favor_state state from fail_fast warn_error warn_error_options args limit target_path";

pub fn retry(app: &App) -> CommandResult {
    let folder = app
        .saved_state(app.flags.state.as_ref())?
        .map_or_else(|| app.artifacts().map(|own| own.folder), |state| Ok(state.folder))?;
    let saved = read_run_results(&folder, "retry follows a command that wrote this file")?;
    let which = saved["args"]["which"].as_str().unwrap_or_default();
    if !"run build test seed snapshot clone compile run-operation"
        .split(' ')
        .any(|known| known == which)
    {
        bail!("the last command was `{which}`, which cannot be retried");
    }
    let unfinished: Vec<&Json> = unfinished(&saved).collect();
    if unfinished.iter().any(|result| id(result).contains(MASK)) {
        bail!("the last results name a node by an id that was masked, so run the command again");
    }
    if unfinished.is_empty() {
        let mut results = saved["results"].as_array().into_iter().flatten();
        if let Some(hook) = results.find(|result| result["status"] == "error") {
            let error = Diagnostic::error(format!(
                "only the hook `{}` failed, and `retry` does not run one by itself",
                id(hook)
            ));
            app.console.diagnostic(&error.hint("run the command again"));
            return Ok(Exit::Failures);
        }
        app.console.info("The last command left nothing to retry");
        return Ok(Exit::Success);
    }
    let given = flags(app, which, &saved)?;
    let starts_over = given
        .get("full_refresh")
        .is_some_and(|is_on| *is_on == true && saved["args"]["full_refresh"] != true);
    let checkpoints = unfinished
        .iter()
        .map(|result| (id(result), if starts_over { None } else { checkpoint(result) }));
    let narrowing = Narrowing::Exactly(checkpoints.collect());
    app.console.flush();
    Ok(App::run_with(given, &app.invocation.cancel, |app| {
        if which == "run-operation" { run_operation(app) } else { execute(app, narrowing) }
    }))
}

/// The results in `run_results.json` of the nodes that failed or were skipped.
pub fn unfinished(saved: &Json) -> impl Iterator<Item = &Json> {
    saved["results"].as_array().into_iter().flatten().filter(|result| {
        matches!(
            result["status"].as_str(),
            Some("error" | "fail" | "skipped" | "runtime error" | "partial success")
        ) && !id(result).starts_with("operation.")
    })
}

/// What a command and its earlier tries have built, where it defers and so could read that elsewhere.
pub fn already_built(saved: &Json) -> Option<(String, Json)> {
    let args = &saved["args"];
    let results = saved["results"].as_array().into_iter().flatten();
    let built = results.filter(|result| result["status"] == "success").map(id);
    let built: BTreeSet<String> =
        text_list(&args[ALREADY_BUILT]).into_iter().chain(built).collect();
    let defers = args["defer"] == true || args["defer_to"].is_string();
    defers.then(|| (ALREADY_BUILT.to_owned(), built.into_iter().collect()))
}

pub fn id(result: &Json) -> String {
    result["unique_id"].as_str().unwrap_or_default().to_owned()
}

/// Those of the last command, under those that `retry` itself was given.
fn flags(app: &App, which: &str, saved: &Json) -> Result<JsonMap> {
    let args = &saved["args"];
    let mut given: JsonMap = app.given.clone();
    given.shift_remove("state");
    for key in REPLAYED.split(' ').filter(|key| !args[key].is_null()) {
        if given.contains_key(key)
            || !FLAGS.iter().any(|flag| flag.key() == key && flag.is_for(which))
        {
            continue;
        }
        let value = args.get(as_typed(key)).unwrap_or(&args[key]);
        if value.to_string().contains(MASK) {
            let flag = key.replace('_', "-");
            let error = Diagnostic::error(format!(
                "the last command's --{flag} held a secret, which was not saved"
            ));
            return Err(error.hint(format!("pass --{flag} to `retry`, or run the command again")));
        }
        given.insert(key.to_owned(), value.clone());
    }
    given.insert("which".into(), which.into());
    given.extend(
        args.get("macro").map(|name| ("names".to_owned(), Json::Array(vec![name.clone()]))),
    );
    let started = args.get(FIRST_STARTED).or(saved["metadata"].get("invocation_started_at"));
    given.extend(started.map(|started| (FIRST_STARTED.to_owned(), started.clone())));
    given.extend(already_built(saved));
    Ok(given)
}

fn checkpoint(result: &Json) -> Option<Checkpoint> {
    let (response, batches) = (&result["adapter_response"], &result["batch_results"]);
    let period = |ends: &Json| {
        Some(Period { start: parse_time(ends[0].as_str()?)?, end: parse_time(ends[1].as_str()?)? })
    };
    let periods =
        |key: &str| batches[key].as_array().into_iter().flatten().filter_map(period).collect();
    let checkpoint = Checkpoint {
        milestones: serde_json::from_value(response["committed"].clone()).unwrap_or_default(),
        batches: batches
            .is_object()
            .then(|| Batches { successful: periods("successful"), failed: periods("failed") }),
        checksum: response["checksum"].as_str().map(String::from),
        sql: result["compiled_code"].as_str().map(String::from),
    };
    (!checkpoint.milestones.is_empty() || checkpoint.batches.is_some()).then_some(checkpoint)
}
