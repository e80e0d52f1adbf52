//! Settles each flag: the command line beats `DBT_*` variables, which beat the project's `flags:`.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use super::flags::{BEHAVIOURS, FLAGS, Flag, Takes};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::invocation::{Options, Period, WarningPolicy, parse_time};
use crate::jinja::{Dict, Value};
use crate::project::yaml::Yaml;
use crate::project::{plain_text, text_list};
use crate::{Json, JsonMap, bail};

const DEFAULT_LOCK_TIMEOUT_SECONDS: f64 = 10.0;

/// Among a retry's arguments: when the command that it carries on began.
pub const FIRST_STARTED: &str = "first_started_at";

/// Where a mapping is kept as it was typed, if JSON has lost its dates or the types of its keys.
pub fn as_typed(key: &str) -> String {
    format!("{key}_as_typed")
}

pub struct Resolved {
    pub args: JsonMap,
    pub vars: Dict,
}

/// What has no effect is named in `notes`.
pub fn resolve(
    mut args: JsonMap,
    in_project: Option<&Yaml>,
    notes: &mut Diagnostics,
) -> Result<Resolved> {
    let which = args.get("which").map(plain_text).unwrap_or_default();
    if let Some(models) = args.shift_remove("models") {
        if args.contains_key("select") || args.contains_key("resource_types") {
            bail!("--models goes with neither --select nor --resource-type");
        }
        args.extend([("select".to_owned(), models), ("resource_types".to_owned(), "model".into())]);
    }
    let mut vars = Dict::default();
    for flag in FLAGS {
        let key = flag.key();
        if flag.is_for(&which) {
            // Consent to write or drop is given for one command, never for a project.
            let is_for_projects = flag.commands.is_empty() && key != "yes";
            let from_project =
                || in_project?.get(&key).filter(|_| is_for_projects).map(Yaml::to_json);
            let value =
                args.get(&key).cloned().or_else(|| from_environment(flag)).or_else(from_project);
            if let Some(value) = value.filter(|value| !value.is_null()) {
                if key == "vars" {
                    vars = dict(flag.name, &value)?;
                }
                let given = value.clone();
                let value = typed(flag, value)?;
                let shown =
                    |mapping: &Json| dict(flag.name, mapping).map(|all| Value::from(all).repr());
                if matches!(flag.takes, Takes::Mapping) && shown(&given)? != shown(&value)? {
                    args.insert(as_typed(&key), given);
                }
                if flag.help.is_empty() && value != false {
                    notes.push(Diagnostic::info(format!(
                        "--{} has no effect in pintail",
                        flag.name
                    )));
                }
                args.insert(key.clone(), value);
            }
        }
        if let Takes::Switch(default) = flag.takes {
            args.entry(key).or_insert(default.into());
        }
    }
    for (key, default) in [
        ("vars", Json::Object(JsonMap::new())),
        ("select", Json::Array(Vec::new())),
        ("exclude", Json::Array(Vec::new())),
    ] {
        args.entry(key).or_insert(default);
    }
    if let Some(sql) = args.get("inline_direct").map(plain_text) {
        args.insert("inline".into(), format!("{{% raw %}}{sql}{{% endraw %}}").into());
    }
    args.extend(BEHAVIOURS.map(|(key, default, _)| (key.to_owned(), default.into())));
    for entry in in_project
        .map_or(&[][..], Yaml::entries)
        .iter()
        .filter(|entry| !FLAGS.iter().any(|flag| flag.key() == *entry.name))
    {
        let (value, known) =
            (entry.value.to_json(), BEHAVIOURS.iter().find(|(key, ..)| **key == *entry.name));
        if known
            .map_or(value != false, |(_, default, is_honoured)| !is_honoured && value != *default)
        {
            notes.push(
                Diagnostic::info(format!("the flag `{}` has no effect in pintail", entry.name))
                    .at(&entry.place),
            );
        }
        args.insert(entry.name.to_string(), value);
    }
    Ok(Resolved { args, vars })
}

fn from_environment(flag: &Flag) -> Option<Json> {
    let key = flag.has_variable().then(|| flag.key())?;
    let text = variables_for(&key).find_map(|value| value.into_string().ok());
    text.map(Json::from).or_else(|| from_older_variable(flag))
}

/// The values of the variables that are set for a flag, the one that counts first.
pub fn variables_for(key: &str) -> impl Iterator<Item = OsString> {
    let names = ["DBT_ENGINE_", "DBT_"].map(|prefix| format!("{prefix}{}", key.to_uppercase()));
    names.into_iter().filter_map(std::env::var_os).filter(|value| !value.is_empty())
}

fn from_older_variable(flag: &Flag) -> Option<Json> {
    let read = |name| std::env::var(name).ok().filter(|value| !value.is_empty()).map(Json::from);
    match flag.name {
        "defer" => read("DBT_DEFER_TO_STATE"),
        "favor-state" => read("DBT_FAVOR_STATE_MODE"),
        "state" => read("DBT_ARTIFACT_STATE_PATH"),
        "print" => Some((typed(flag, read("DBT_NO_PRINT")?).ok()? == false).into()),
        _ => None,
    }
}

/// A flag's mapping with its dates and its keys' types, which JSON would lose.
pub fn dict(flag: &str, value: &Json) -> Result<Dict> {
    Ok(mapping(flag, value)?.to_value().as_dict().cloned().unwrap_or_default())
}

fn mapping(flag: &str, value: &Json) -> Result<Yaml> {
    let yaml = Yaml::parse_text(
        &format!("--{flag}"),
        &value.as_str().map_or_else(|| value.to_string(), String::from),
    )?;
    if !yaml.is_map() && !yaml.is_null() {
        return Err(yaml
            .error(format!("--{flag} takes a YAML mapping"))
            .hint("write one like '{name: value}', with a space after each colon"));
    }
    Ok(yaml)
}

fn typed(flag: &Flag, value: Json) -> Result<Json> {
    let text = plain_text(&value);
    Ok(match flag.takes {
        Takes::Switch(_) => match text.to_lowercase().trim() {
            "true" | "t" | "yes" | "y" | "on" | "1" => true.into(),
            "false" | "f" | "no" | "n" | "off" | "0" => false.into(),
            _ => bail!("DBT_{} must be true or false, and is `{text}`", flag.key().to_uppercase()),
        },
        Takes::Choice(choices) if choices.contains(&text.to_lowercase().as_str()) => {
            text.to_lowercase().into()
        }
        Takes::Choice(choices) => {
            bail!("--{} is one of {}, and not `{text}`", flag.name, choices.join(", "))
        }
        Takes::Many(_) => text_list(&value).into(),
        Takes::Mapping => Some(mapping(flag.name, &value)?.to_json())
            .filter(Json::is_object)
            .unwrap_or(Json::Object(JsonMap::new())),
        Takes::One("COUNT" | "ROWS") => text.parse::<i64>().map_or(value, Json::from),
        Takes::One(_) if value.is_object() => value,
        Takes::One(_) => text.into(),
    })
}

pub fn number<T: FromStr>(args: &JsonMap, key: &str) -> Result<Option<T>> {
    let parse = |text: String| {
        text.parse().map_err(|_| {
            Diagnostic::error(format!("--{} cannot be `{text}`", key.replace('_', "-")))
        })
    };
    args.get(key).map(plain_text).map(parse).transpose()
}

pub fn options(args: &JsonMap, started: Timestamp) -> Result<Options> {
    let first_started = args.get(FIRST_STARTED).and_then(Json::as_str).and_then(parse_time);
    let as_of = first_started.unwrap_or(started);
    let is_on = |key: &str| args.get(key) == Some(&Json::Bool(true));
    let timeout = number(args, "lock_timeout")?.unwrap_or(DEFAULT_LOCK_TIMEOUT_SECONDS);
    Ok(Options {
        full_refresh: is_on("full_refresh"),
        empty: is_on("empty"),
        fail_fast: is_on("fail_fast"),
        store_failures: is_on("store_failures"),
        introspect: is_on("introspect"),
        inject_ephemeral_ctes: is_on("inject_ephemeral_ctes"),
        version_check: is_on("version_check"),
        as_of,
        sample: args.get("sample").map(|sample| sample_period(sample, as_of)).transpose()?,
        event_time: match (args.get("event_time_start"), args.get("event_time_end")) {
            (None, None) => None,
            (Some(start), Some(end)) => Some(period(start, end)?),
            _ => bail!("--event-time-start and --event-time-end go together"),
        },
        threads: number::<std::num::NonZeroUsize>(args, "threads")?.map(usize::from),
        lock_timeout: Duration::try_from_secs_f64(timeout)
            .map_err(|_| Diagnostic::error("--lock-timeout takes seconds, from 0 up"))?,
        warnings: warning_policy(
            args.get("warn_error_options").unwrap_or(&Json::Null),
            is_on("warn_error"),
        )?,
    })
}

fn period(start: &Json, end: &Json) -> Result<Period> {
    let time = |value: &Json| {
        parse_time(&plain_text(value)).ok_or_else(|| {
            Diagnostic::error(format!("{value} is no time"))
                .hint("write 2024-01-31 or '2024-01-31 06:00:00'")
        })
    };
    let period = Period { start: time(start)?, end: time(end)? };
    if period.start >= period.end {
        bail!("the period from {start} to {end} is empty");
    }
    Ok(period)
}

/// `3 days`, or `{start: ..., end: ...}`.
fn sample_period(sample: &Json, now: Timestamp) -> Result<Period> {
    let sample = sample.as_str().map_or_else(
        || Ok(sample.clone()),
        |text| Yaml::parse_text("--sample", text).map(|yaml| yaml.to_json()),
    )?;
    if sample.is_object() {
        return period(&sample["start"], &sample["end"]);
    }
    let span = plain_text(&sample)
        .to_lowercase()
        .parse::<jiff::Span>()
        .ok()
        .filter(|span| span.is_positive());
    let start = span.and_then(|span| {
        parse_time(&jiff::tz::TimeZone::UTC.to_datetime(now).checked_sub(span).ok()?.to_string())
    });
    let unreadable = || {
        Diagnostic::error(format!("--sample cannot be {sample}"))
            .hint("write '3 days', or '{start: 2024-01-01, end: 2024-02-01}'")
    };
    Ok(Period { start: start.ok_or_else(unreadable)?, end: now })
}

fn warning_policy(options: &Json, warn_error: bool) -> Result<WarningPolicy> {
    let keys = ["error", "include", "warn", "exclude", "silence"];
    if let Some(unknown) = options
        .as_object()
        .into_iter()
        .flat_map(JsonMap::keys)
        .find(|key| !keys.contains(&key.as_str()))
    {
        bail!("--warn-error-options has `error`, `warn` and `silence`, and no `{unknown}`");
    }
    let names =
        |key: &str, older: &str| [text_list(&options[key]), text_list(&options[older])].concat();
    let error = names("error", "include");
    let error_on_all = warn_error || error.iter().any(|name| name == "all" || name == "*");
    Ok(WarningPolicy {
        error_on_all,
        error,
        warn: names("warn", "exclude"),
        silence: text_list(&options["silence"]),
    })
}
