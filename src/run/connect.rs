//! What a profile's target asks of DuckDB: extensions, secrets, attachments and settings.

use crate::diagnostic::{Diagnostic, Place, Result};
use crate::engine::Setup;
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

pub fn setup_for(target: &Target, invocation: &Invocation) -> Result<Setup> {
    if !target.is_duckdb() {
        let (name, command) =
            (&target.name, invocation.args.get("which").map(plain_text).unwrap_or_default());
        let error = target.error(
            "type",
            &format!("the target `{name}` is on {}, and pintail runs only DuckDB", target.adapter),
        );
        return Err(error.hint(format!("use `dbt {command} --target {name}`, or try it here with `pintail rehearse --target {name}`")));
    }
    name_what_is_not_honoured(target, invocation)?;
    let mapping =
        |key: &str| target.fields.get(key).and_then(Json::as_object).into_iter().flatten();
    let place =
        |key: &str| target.origin(key).map_or(&target.place, |origin| &origin.place).clone();
    let file = target.file_of(&database_name(target.path()));
    let mut setup = Setup { path: target.path().to_owned(), file, ..Setup::default() };
    setup
        .options
        .extend(mapping("config_options").map(|(name, value)| (name.clone(), plain_text(value))));
    // MotherDuck reads its token as it connects, so it cannot wait for the other settings.
    let token = target
        .fields
        .get("motherduck_token")
        .or_else(|| target.fields.get("settings")?.get("motherduck_token"));
    setup.options.extend(token.map(|token| ("motherduck_token".to_owned(), plain_text(token))));
    let settings = mapping("settings").filter(|(name, _)| *name != "motherduck_token");
    setup
        .settings
        .extend(settings.map(|(name, value)| (name.clone(), plain_text(value), place("settings"))));

    let extensions = extension_statements(target);
    setup.extensions =
        extensions.map(|(load, install)| (load, install, place("extensions"))).collect();
    let from_provider = target
        .text("use_credential_provider")
        .map(|_| serde_json::json!({"type": "s3", "provider": "credential_chain"}));
    for (at, secret) in target.list("secrets").iter().chain(&from_provider).enumerate() {
        let fields = secret
            .as_object()
            .ok_or_else(|| target.error("secrets", "each of `secrets` is a mapping"))?;
        setup.secrets.push((secret_statement(fields, at), place("secrets")));
    }
    setup.attachments = attachments(target, false)?;
    let is_writable = |(_, attachment): &(String, &Json)| {
        attachment["type"].is_null()
            && attachment["read_only"] != true
            && attachment["options"].is_null()
    };
    let attached =
        target.attachments().filter(is_writable).filter_map(|(name, _)| target.file_of(&name));
    setup.writable_files = setup.file.iter().cloned().chain(attached).collect();
    setup.uses_memory = setup.path.starts_with(MEMORY)
        || target.attachments().any(|(name, _)| target.is_in_memory(&name));
    Ok(setup)
}

/// For each of the target's extensions, how to load it and how to install it.
pub fn extension_statements(target: &Target) -> impl Iterator<Item = (String, String)> {
    target.list("extensions").iter().map(|extension| {
        let name = literal(&plain_text(extension.get("name").unwrap_or(extension)));
        let repository = extension["repo"]
            .as_str()
            .map(|repo| if repo.contains('/') { literal(repo) } else { identifier(repo) });
        let from = repository.map(|repository| format!(" from {repository}")).unwrap_or_default();
        (format!("load {name}"), format!("install {name}{from}"))
    })
}

/// Makes the secrets by which `owner` reaches its databases, but none that DuckDB could take in place
/// of one of our `own`: we must not come to write with another target's rights.
pub fn access_statements(owner: &Target, own: &Target) -> Vec<String> {
    let is_rival = |theirs: &Json, ours: &Json| {
        let is_named_by_an_attachment = !theirs["name"].is_null()
            && owner.attachments().any(|(_, entry)| {
                [&entry["secret"], &entry["options"]["secret"]].contains(&&theirs["name"])
            });
        let has_same_use = theirs["type"] == ours["type"] && theirs["scope"] == ours["scope"];
        (!theirs["name"].is_null() && theirs["name"] == ours["name"])
            || (has_same_use && !is_named_by_an_attachment)
    };
    let usable = owner
        .list("secrets")
        .iter()
        .filter(|theirs| !own.list("secrets").iter().any(|ours| is_rival(theirs, ours)));
    let statement = |(at, fields): (usize, &JsonMap)| {
        let mut fields = fields.clone();
        fields.shift_remove("persistent");
        fields.entry("name").or_insert(format!("_dbt_secret_{}_{at}", owner.name).into());
        secret_statement(&fields, at)
    };
    usable.filter_map(Json::as_object).enumerate().map(statement).collect()
}

/// Nothing that the target names can be written then, and no file is made.
pub fn make_read_only(setup: &mut Setup, target: &Target) -> Result<()> {
    match &setup.file {
        Some(file) if !file.exists() => setup.path = MEMORY.into(),
        _ if setup.path.starts_with(MEMORY) => {}
        _ => setup.options.push(("access_mode".into(), "read_only".into())),
    }
    setup.attachments = attachments(target, true)?;
    setup.writable_files.clear();
    Ok(())
}

fn attachments(target: &Target, read_only: bool) -> Result<Vec<(String, Place)>> {
    let place = target.origin("attach").map_or(&target.place, |origin| &origin.place);
    let is_attachable = |(name, _): &(String, &Json)| {
        !read_only || target.file_of(name).is_none_or(|file| file.exists())
    };
    let statement = |(name, attachment): (String, &Json)| {
        Ok((
            attach_statement(&name, attachment, read_only).map_err(|error| error.at(place))?,
            place.clone(),
        ))
    };
    target.attachments().filter(is_attachable).map(statement).collect()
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

fn secret_statement(fields: &JsonMap, position: usize) -> String {
    let name =
        fields.get("name").map_or_else(|| format!("_dbt_secret_{}", position + 1), plain_text);
    let option = |(key, value): (&String, &Json)| {
        let value = match value {
            Json::Object(_) => format!("map {}", of_json(value)),
            Json::Array(_) => of_json(value),
            _ if matches!(key.as_str(), "type" | "provider" | "extra_http_headers") => {
                plain_text(value)
            }
            _ => literal(&plain_text(value)),
        };
        format!("{key} {value}")
    };
    let options = fields
        .iter()
        .filter(|(key, value)| !matches!(key.as_str(), "name" | "persistent") && !value.is_null());
    let persistent =
        if fields.get("persistent") == Some(&Json::Bool(true)) { "persistent " } else { "" };
    format!(
        "create or replace {persistent}secret {} ({})",
        identifier(&name),
        options.map(option).collect::<Vec<_>>().join(", ")
    )
}

/// `attachment` is an entry of a profile's `attach`.
pub fn attach_statement(name: &str, attachment: &Json, read_only: bool) -> Result<String> {
    let path = attachment["path"]
        .as_str()
        .ok_or_else(|| Diagnostic::error("each of `attach` needs a `path`"))?;
    let mut options = attachment["options"].as_object().cloned().unwrap_or_default();
    options.extend(
        ["type", "secret", "read_only"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), attachment.get(key)?.clone()))),
    );
    if read_only && !path.starts_with(MEMORY) {
        options.insert("read_only".into(), true.into());
    }
    let option = |(key, value): (&String, &Json)| match value {
        Json::Null => None,
        Json::Bool(false) if key == "read_only" => None,
        Json::Bool(true) => Some(key.clone()),
        Json::String(text)
            if !matches!(key.as_str(), "type" | "secret") && !text.starts_with(['\'', '"']) =>
        {
            Some(format!("{key} {}", literal(text)))
        }
        other => Some(format!("{key} {}", plain_text(other))),
    };
    let options: Vec<String> = options.iter().filter_map(option).collect();
    let options =
        if options.is_empty() { String::new() } else { format!(" ({})", options.join(", ")) };
    // MotherDuck names its own databases, and `md:` alone attaches them all.
    let is_named_for_us = path.starts_with("md:") && attachment["alias"].is_null();
    let alias = if is_named_for_us { String::new() } else { format!(" as {}", identifier(name)) };
    Ok(format!("attach if not exists {}{alias}{options}", literal(path)))
}
