//! What a profile's target asks of DuckDB: extensions, secrets, attachments and settings.

use std::path::PathBuf;

use crate::diagnostic::{Diagnostic, Place, Result};
use crate::invocation::Invocation;
use crate::project::{MEMORY, Target, database_name, plain_text};
use crate::sql::{identifier, literal, of_json};
use crate::{Json, JsonMap};

const HONOURED: &str = "type path database schema threads attach settings extensions secrets config_options external_root \
    motherduck_token use_credential_provider keep_open is_ducklake";
const PYTHON_ONLY: [(&str, &str); 3] = [
    (
        "plugins",
        "use DuckDB's own extensions: `excel`, `gsheets`, `iceberg`, `delta`, `postgres` and `sqlite` read through `external_location` or `attach`",
    ),
    ("filesystems", "use DuckDB's `httpfs` or `azure` extension, with `secrets`"),
    ("remote", "use a `md:` path, or attach the other database"),
];

/// How to open a database. Each entry has the place that asked for it.
pub struct Setup {
    pub path: String,
    /// The file on this machine that `path` names.
    pub file: Option<PathBuf>,
    /// That file and the attached ones, unless they are opened read-only.
    pub writable_files: Vec<PathBuf>,
    /// Whether any of its databases is in memory, and so is lost if the instance is opened again.
    pub uses_memory: bool,
    /// Whether opening reaches no network, and makes no file but its own.
    pub opens_at_once: bool,
    pub options: Vec<(String, String)>,
    pub extensions: Vec<(Extension, Place)>,
    pub secrets: Vec<(Secret, Place)>,
    pub attachments: Vec<(Attachment, Place)>,
    pub settings: Vec<(String, String, Place)>,
}

impl Setup {
    pub fn of(target: &Target, invocation: &Invocation) -> Result<Setup> {
        name_what_is_not_honoured(target, invocation)?;
        let mapping =
            |key: &str| target.fields.get(key).and_then(Json::as_object).into_iter().flatten();
        let place =
            |key: &str| target.origin(key).map_or(&target.place, |origin| &origin.place).clone();
        let mut options: Vec<_> = mapping("config_options")
            .map(|(name, value)| (name.clone(), plain_text(value)))
            .collect();
        // MotherDuck reads its token as it connects, so it cannot wait for the other settings.
        let token = target
            .fields
            .get("motherduck_token")
            .or_else(|| target.fields.get("settings")?.get("motherduck_token"));
        options.extend(token.map(|token| ("motherduck_token".to_owned(), plain_text(token))));
        let settings = mapping("settings").filter(|(name, _)| *name != "motherduck_token");

        let mut secrets = Vec::new();
        let from_provider = target
            .text("use_credential_provider")
            .map(|_| serde_json::json!({"type": "s3", "provider": "credential_chain"}));
        for (number, entry) in (1..).zip(target.list("secrets").iter().chain(&from_provider)) {
            let fields = entry
                .as_object()
                .ok_or_else(|| target.error("secrets", "each of `secrets` is a mapping"))?;
            secrets.push((Secret::of(fields, format!("_dbt_secret_{number}")), place("secrets")));
        }
        let mut attachments = Vec::new();
        for (name, entry) in target.attachments() {
            attachments.push((
                Attachment::of(&name, entry).map_err(|error| error.at(&place("attach")))?,
                place("attach"),
            ));
        }
        let file = target.file_of(&database_name(target.path()));
        let plain_files =
            attachments.iter().filter(|(attachment, _)| attachment.options.is_empty());
        let is_at_hand = |name: String| {
            target.is_in_memory(&name) || target.file_of(&name).is_some_and(|file| file.is_file())
        };
        Ok(Setup {
            path: target.path().to_owned(),
            writable_files: file
                .iter()
                .cloned()
                .chain(plain_files.filter_map(|(it, _)| target.file_of(&it.name)))
                .collect(),
            uses_memory: target.databases().any(|name| target.is_in_memory(&name)),
            opens_at_once: (file.is_some() || target.path().starts_with(MEMORY))
                && target.databases().skip(1).all(is_at_hand),
            extensions: target
                .list("extensions")
                .iter()
                .map(|entry| (Extension::of(entry), place("extensions")))
                .collect(),
            settings: settings
                .map(|(name, value)| (name.clone(), plain_text(value), place("settings")))
                .collect(),
            file,
            options,
            secrets,
            attachments,
        })
    }

    /// Nothing that the target names can be written then, and no file is made.
    pub fn make_read_only(&mut self, target: &Target) {
        match &self.file {
            Some(file) if !file.exists() => self.path = MEMORY.into(),
            _ if self.path.starts_with(MEMORY) => {}
            _ => self.options.push(("access_mode".into(), "read_only".into())),
        }
        self.attachments.retain(|(attachment, _)| {
            target.file_of(&attachment.name).is_none_or(|file| file.exists())
        });
        for (attachment, _) in &mut self.attachments {
            *attachment = attachment.clone().read_only();
        }
        self.writable_files.clear();
    }
}

fn name_what_is_not_honoured(target: &Target, invocation: &Invocation) -> Result<()> {
    let is_given = |value: &Json| {
        !matches!(value, Json::Null | Json::Bool(false))
            && value.as_array().is_none_or(|all| !all.is_empty())
    };
    for (key, _) in target
        .fields
        .iter()
        .filter(|(key, value)| is_given(value) && !HONOURED.split(' ').any(|known| known == *key))
    {
        if let Some((_, instead)) = PYTHON_ONLY.iter().find(|(known, _)| known == key) {
            return Err(target
                .error(
                    key,
                    &format!("`{key}` needs dbt-duckdb's Python, which pintail does not run"),
                )
                .hint(*instead));
        }
        let note = Diagnostic::info(format!("`{key}` in the profile has no effect in pintail"))
            .suggest(key, HONOURED.split(' '));
        invocation
            .listener
            .diagnostic(&note.at(target.origin(key).map_or(&target.place, |origin| &origin.place)));
    }
    Ok(())
}

pub struct Extension {
    name: String,
    repository: Option<String>,
}

impl Extension {
    /// `entry` is one of a profile's `extensions`.
    pub fn of(entry: &Json) -> Extension {
        Extension {
            name: plain_text(entry.get("name").unwrap_or(entry)),
            repository: entry["repo"].as_str().map(String::from),
        }
    }

    /// Installs it first if it must.
    pub fn load(&self, execute: impl Fn(&str) -> Result<()>) -> Result<()> {
        let name = literal(&self.name);
        let from = match &self.repository {
            Some(url) if url.contains('/') => format!(" from {}", literal(url)),
            Some(known) => format!(" from {}", identifier(known)),
            None => String::new(),
        };
        execute(&format!("load {name}"))
            .or_else(|_| execute(&format!("install {name}{from}; load {name}")))
    }
}

pub struct Secret {
    name: String,
    pub is_persistent: bool,
    options: JsonMap,
}

impl Secret {
    /// `fields` are those of one of a profile's `secrets`.
    pub fn of(fields: &JsonMap, default_name: String) -> Secret {
        let mut options = fields.clone();
        options.retain(|_, value| !value.is_null());
        let name = options.shift_remove("name").map_or(default_name, |name| plain_text(&name));
        let is_persistent = options.shift_remove("persistent") == Some(Json::Bool(true));
        Secret { name, is_persistent, options }
    }

    pub fn statement(&self) -> String {
        let option = |(key, value): (&String, &Json)| match value {
            Json::Object(_) => format!("{key} map {}", of_json(value)),
            Json::Array(_) => format!("{key} {}", of_json(value)),
            _ if matches!(key.as_str(), "type" | "provider" | "extra_http_headers") => {
                format!("{key} {}", plain_text(value))
            }
            _ => format!("{key} {}", literal(&plain_text(value))),
        };
        let persistent = if self.is_persistent { "persistent " } else { "" };
        let options: Vec<String> = self.options.iter().map(option).collect();
        format!(
            "create or replace {persistent}secret {} ({})",
            identifier(&self.name),
            options.join(", ")
        )
    }
}

#[derive(Clone)]
pub struct Attachment {
    name: String,
    pub path: String,
    /// MotherDuck names its own databases, and `md:` alone attaches them all.
    is_named_for_us: bool,
    options: JsonMap,
}

impl Attachment {
    /// `entry` is one of a profile's `attach`.
    pub fn of(name: &str, entry: &Json) -> Result<Attachment> {
        let path = entry["path"]
            .as_str()
            .ok_or_else(|| Diagnostic::error("each of `attach` needs a `path`"))?;
        let mut options = entry["options"].as_object().cloned().unwrap_or_default();
        options.extend(
            ["type", "secret", "read_only"]
                .into_iter()
                .filter_map(|key| Some((key.to_owned(), entry.get(key)?.clone()))),
        );
        options.retain(|key, value| !(value.is_null() || (key == "read_only" && *value == false)));
        let is_named_for_us = path.starts_with("md:") && entry["alias"].is_null();
        Ok(Attachment { is_named_for_us, options, ..Attachment::plain(name, path) })
    }

    pub fn plain(name: &str, path: &str) -> Attachment {
        Attachment {
            name: name.to_owned(),
            path: path.to_owned(),
            is_named_for_us: false,
            options: JsonMap::new(),
        }
    }

    pub fn read_only(mut self) -> Attachment {
        if !self.path.starts_with(MEMORY) {
            self.options.insert("read_only".into(), true.into());
        }
        self
    }

    pub fn statement(&self) -> String {
        let option = |(key, value): (&String, &Json)| match value {
            Json::Bool(true) => key.clone(),
            Json::String(text)
                if !matches!(key.as_str(), "type" | "secret") && !text.starts_with(['\'', '"']) =>
            {
                format!("{key} {}", literal(text))
            }
            other => format!("{key} {}", plain_text(other)),
        };
        let options: Vec<String> = self.options.iter().map(option).collect();
        let options =
            if options.is_empty() { String::new() } else { format!(" ({})", options.join(", ")) };
        let alias = if self.is_named_for_us {
            String::new()
        } else {
            format!(" as {}", identifier(&self.name))
        };
        format!("attach if not exists {}{alias}{options}", literal(&self.path))
    }
}
