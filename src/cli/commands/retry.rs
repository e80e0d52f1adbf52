//! `retry`: the last command again, for what failed or was skipped. dbt may have run that command.

use super::execute::{Narrowing, execute};
use super::operation::run_operation;
use crate::cli::app::App;
use crate::cli::flags::FLAGS;
use crate::cli::{Exit, Outcome};
use crate::graph::read_artifact;
use crate::invocation::{Listener, Period, parse_time};
use crate::{Json, JsonMap, bail};

/// The flags that decide what is built. How to print, and where the project is, are for now to say.
const REPLAYED: &str = "target profile vars threads full_refresh empty sample event_time_start event_time_end store_failures defer \
    defer_to defer_state favor_state state from fail_fast warn_error warn_error_options args limit target_path";

pub fn retry(app: &App) -> Outcome {
    let folder = app
        .saved_state(app.flags.state.as_ref())?
        .map_or_else(|| app.artifacts().map(|own| own.folder), |state| Ok(state.folder))?;
    let saved: Json = read_artifact(&folder.join("run_results.json"))
        .map_err(|error| error.hint("retry follows a command that wrote this file"))?;
    let which = saved["args"]["which"].as_str().unwrap_or_default();
    if !"run build test seed snapshot clone compile run-operation"
        .split(' ')
        .any(|known| known == which)
    {
        bail!("the last command was `{which}`, which cannot be retried");
    }
    let is_unfinished = |result: &&Json| {
        matches!(
            result["status"].as_str(),
            Some("error" | "fail" | "skipped" | "runtime error" | "partial success")
        ) && !result["unique_id"].as_str().is_some_and(|id| id.starts_with("operation."))
    };
    let unfinished: Vec<&Json> =
        saved["results"].as_array().into_iter().flatten().filter(is_unfinished).collect();
    if unfinished.is_empty() {
        app.console.info("The last command left nothing to retry");
        return Ok(Exit::Success);
    }
    let is_replayed = |key: &String| {
        REPLAYED.split(' ').any(|known| known == key)
            && FLAGS.iter().any(|flag| flag.key() == *key && flag.is_for(which))
    };
    let mut given: JsonMap = saved["args"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| is_replayed(key) && !value.is_null())
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
    given.extend(
        app.given
            .iter()
            .filter(|(key, _)| *key != "state")
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    given.insert("which".into(), which.into());
    given.extend(
        saved["args"]
            .get("macro")
            .map(|name| ("names".to_owned(), Json::Array(vec![name.clone()]))),
    );

    let id = |result: &Json| result["unique_id"].as_str().unwrap_or_default().to_owned();
    let batches = unfinished
        .iter()
        .map(|result| (id(result), failed_batches(result)))
        .filter(|(_, failed)| !failed.is_empty());
    let narrowing =
        Narrowing::Exactly(unfinished.iter().map(|result| id(result)).collect(), batches.collect());
    app.console.flush();
    Ok(App::run_with(given, |app| {
        if which == "run-operation" { run_operation(app) } else { execute(app, narrowing) }
    }))
}

/// None where no batch succeeded: the model then starts over.
fn failed_batches(result: &Json) -> Vec<Period> {
    let batches = &result["batch_results"];
    let period = |ends: &Json| {
        Some(Period { start: parse_time(ends[0].as_str()?)?, end: parse_time(ends[1].as_str()?)? })
    };
    let has_progressed = batches["successful"].as_array().is_some_and(|done| !done.is_empty());
    batches["failed"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|_| has_progressed)
        .filter_map(period)
        .collect()
}
