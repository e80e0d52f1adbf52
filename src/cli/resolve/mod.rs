//! Settles each flag: the command line beats `DBT_*` variables, which beat the project's `flags:`
//! and then the user's.

mod behaviours;
mod given;
mod idle;
mod options;
mod typed;
mod warnings;

use std::ffi::OsString;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

pub use given::Given;
pub use typed::{Flags, Output};

use super::flags::{FLAGS, Flag, Takes};
use crate::commands::{Command, words};
use crate::diagnostic::{Diagnostic, Diagnostics, Level, Result};
use crate::invocation::Options;
use crate::jinja::{Dict, Value};
use crate::project::yaml::Yaml;
use crate::project::{Files, Package, Profile, plain_text, text_list};
use crate::{Json, JsonMap, bail};

/// Where a mapping is kept as it was typed, if JSON has lost its dates or the types of its keys.
fn as_typed(key: &str) -> String {
    format!("{key}_as_typed")
}

pub struct Resolved {
    /// For templates and `run_results.json`.
    pub args: JsonMap,
    pub vars: Dict,
    pub options: Options,
    pub flags: Flags,
}

/// What has no effect is named in `notes`.
pub fn resolve(
    given: &Given,
    root: Option<&Package>,
    started: Timestamp,
    notes: &mut Diagnostics,
) -> Result<Resolved> {
    let in_project = root.and_then(|root| root.spec.get("flags").cloned()).or_else(|| {
        Profile::flags_in(&Profile::folder(given.folder("profiles_dir").as_deref()), notes)
    });
    let user_settings = user_settings(notes);
    let of_user = user_settings.as_ref().and_then(|settings| settings.get("flags"));
    let mut args = JsonMap::from_iter([("which".to_owned(), given.command.name().into())]);
    args.extend(given.flags.clone());
    respell_models(&mut args)?;
    for flag in FLAGS {
        if flag.is_for(given.command) {
            settle(flag, &mut args, [in_project.as_ref(), of_user], notes)?;
        }
        if let Takes::Switch(default) = flag.takes
            && !flag.has_default_in_settings()
        {
            args.entry(flag.key()).or_insert(default.into());
        }
    }
    let vars = settled_dict(&args, "vars")?;
    let macro_args = settled_dict(&args, "args")?;
    args.entry("vars").or_insert(JsonMap::new().into());
    for key in ["select", "exclude"] {
        args.entry(key).or_insert(Json::Array(Vec::new()));
    }
    if let Some(sql) = args.get("inline_direct").map(plain_text) {
        args.insert("inline".into(), format!("{{% raw %}}{sql}{{% endraw %}}").into());
    }
    behaviours::add(&mut args, root, in_project.as_ref(), notes);
    idle::name_idle_flags(given, Args(&args), notes);
    let flags = typed::flags(given, Args(&args), macro_args)?;
    let options = options::options(given.command, Args(&args), started)?;
    warnings::name_idle_warnings(Args(&args), notes);

    if let Some(root) = root {
        args.insert("project_dir".into(), root.root.to_string_lossy().into());
    }
    let profiles_dir = Profile::folder(flags.project.profiles_dir.as_deref());
    args.insert("profiles_dir".into(), profiles_dir.to_string_lossy().into());
    args.insert("invocation_command".into(), given.command_line.as_str().into());
    if let (Command::RunOperation, Some(name)) = (given.command, flags.names.first()) {
        args.insert("macro".into(), name.as_str().into());
    }
    Ok(Resolved { args, vars, options, flags })
}

fn respell_models(args: &mut JsonMap) -> Result<()> {
    let Some(models) = args.shift_remove("models") else { return Ok(()) };
    if args.contains_key("select") || args.contains_key("resource_types") {
        bail!("--models goes with neither --select nor --resource-type");
    }
    args.insert("select".into(), models);
    args.insert("resource_types".into(), "model".into());
    Ok(())
}

/// What is wrong with this file is nothing to stop for, as in dbt.
fn user_settings(notes: &mut Diagnostics) -> Option<Yaml> {
    let folder = std::env::home_dir()?.join(".dbt");
    let read = Files::on_disk().read_optional(&folder, "user_settings.yml", notes);
    read.unwrap_or_else(|mut error| {
        error.level = Level::Info;
        notes.push(error);
        None
    })
}

/// `blocks` are the `flags:` of the project and of the user.
fn settle(
    flag: &Flag,
    args: &mut JsonMap,
    blocks: [Option<&Yaml>; 2],
    notes: &mut Diagnostics,
) -> Result<()> {
    let key = flag.key();
    let mut found = args.get(&key).cloned().or_else(|| from_environment(flag));
    if found.is_none() && flag.may_stand_in_project() {
        found = blocks.into_iter().flatten().find_map(|flags| flags.get(&key)).map(Yaml::to_json);
    }
    let Some(written) = found.filter(|value| !value.is_null()) else { return Ok(()) };
    let value = normalized(flag, written.clone())?;
    let shown = |mapping: &Json| dict(flag.name, mapping).map(|all| Value::from(all).repr());
    if matches!(flag.takes, Takes::Mapping) && shown(&written)? != shown(&value)? {
        args.insert(as_typed(&key), written);
    }
    if !flag.has_effect() && value != false {
        notes.push(Diagnostic::info(format!("--{} has no effect in pintail", flag.name)));
    }
    args.insert(key, value);
    Ok(())
}

fn settled_dict(args: &JsonMap, key: &str) -> Result<Dict> {
    match args.get(&as_typed(key)).or(args.get(key)) {
        Some(mapping) => dict(key, mapping),
        None => Ok(Dict::default()),
    }
}

fn from_environment(flag: &Flag) -> Option<Json> {
    let key = flag.has_variable().then(|| flag.key())?;
    let text = variables_for(&key).find_map(|value| value.into_string().ok());
    text.map(Json::from).or_else(|| from_older_variable(flag))
}

/// The values of the variables that are set for a flag, the one that counts first.
fn variables_for(key: &str) -> impl Iterator<Item = OsString> {
    let names = ["DBT_ENGINE_", "DBT_"].map(|prefix| format!("{prefix}{}", key.to_uppercase()));
    names.into_iter().filter_map(std::env::var_os).filter(|value| !value.is_empty())
}

fn from_older_variable(flag: &Flag) -> Option<Json> {
    let read = |name| std::env::var(name).ok().filter(|value| !value.is_empty()).map(Json::from);
    match flag.name {
        "defer" => read("DBT_DEFER_TO_STATE"),
        "favor-state" => read("DBT_FAVOR_STATE_MODE"),
        "state" => read("DBT_ARTIFACT_STATE_PATH"),
        "print" => Some((normalized(flag, read("DBT_NO_PRINT")?).ok()? == false).into()),
        _ => None,
    }
}

/// A flag's mapping with its dates and its keys' types, which JSON would lose.
fn dict(flag: &str, value: &Json) -> Result<Dict> {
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

/// In the form that dbt saves.
fn normalized(flag: &Flag, value: Json) -> Result<Json> {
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
        Takes::Mapping => match mapping(flag.name, &value)?.to_json() {
            Json::Object(entries) => entries.into(),
            _ => JsonMap::new().into(),
        },
        Takes::Integer(_) => text.parse::<i64>().map_or(value, Json::from),
        Takes::One(_) if value.is_object() => value,
        Takes::One(_) => text.into(),
    })
}

/// The settled flags, to be read by key in this module alone.
#[derive(Clone, Copy)]
struct Args<'a>(&'a JsonMap);

impl<'a> Args<'a> {
    fn json(self, key: &str) -> Option<&'a Json> {
        self.0.get(key)
    }

    fn is_on(self, key: &str) -> bool {
        self.json(key) == Some(&Json::Bool(true))
    }

    fn get<T: DeserializeOwned + Default>(self, key: &str) -> Result<T> {
        let Some(value) = self.json(key) else { return Ok(T::default()) };
        T::deserialize(value).map_err(|error| Diagnostic::error(format!("invalid flags: {error}")))
    }

    fn text(self, key: &str) -> Result<Option<String>> {
        self.get(key)
    }

    /// None if the flag was not given.
    fn words(self, key: &str) -> Result<Option<Vec<String>>> {
        let list: Vec<String> = self.get(key)?;
        Ok((!list.is_empty()).then(|| words(&list)))
    }

    fn number<T: FromStr>(self, key: &str) -> Result<Option<T>> {
        let Some(text) = self.json(key).map(plain_text) else { return Ok(None) };
        match text.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => bail!("--{} cannot be `{text}`", key.replace('_', "-")),
        }
    }
}
