//! `--add-package`: the project's list of packages with one more, and its comments kept.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::spec::Kind;
use super::{InstallOptions, lock};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, SourceFile};
use crate::project::Files;
use crate::project::yaml::Yaml;
use crate::{Json, bail};

/// An edit that is not yet saved.
pub struct Addition {
    pub file: Arc<SourceFile>,
    pub entries: Vec<Yaml>,
    /// The locations of the entries that the new one takes the place of.
    pub replaced: Vec<String>,
}

impl Addition {
    pub fn plan(project: &Path, options: &InstallOptions) -> Result<Option<Addition>> {
        let Some(argument) = &options.add_package else { return Ok(None) };
        let (location, entry) = new_entry(argument, &options.source)?;
        let old = list_file(project)?;
        let (replaced, kept): (Vec<&Yaml>, Vec<&Yaml>) =
            old.list("packages")?.iter().partition(|entry| is_same_package(entry, location));

        let mut expected = if old.is_map() { old.to_json() } else { json!({}) };
        expected["packages"] =
            kept.iter().map(|kept| kept.to_json()).chain([entry.clone()]).collect();
        let name = &old.place.file.name;
        // A layout that editing by lines would get wrong, such as `[{...}]`, is written out anew.
        let edited = Yaml::parse_text(name, &edit_lines(&old, &replaced, &entry)?);
        let new = match edited.ok().filter(|edited| edited.to_json() == expected) {
            Some(edited) => edited,
            None => Yaml::parse_text(name, &lock::yaml(&expected))?,
        };
        Ok(Some(Addition {
            file: new.place.file.clone(),
            entries: new.list("packages")?.to_vec(),
            replaced: replaced.into_iter().filter_map(location_of).map(String::from).collect(),
        }))
    }
}

/// The location that the argument names, and the entry for it.
fn new_entry<'a>(argument: &'a str, source: &str) -> Result<(&'a str, Json)> {
    let (kind, version_key) = match source {
        "hub" => (Kind::Hub, "version"),
        "git" => (Kind::Git, "revision"),
        "local" => return Ok((argument, json!({"local": argument}))),
        other => bail!("--source is hub, git or local, not `{other}`"),
    };
    // The `@` of `git@host:path` or `https://user@host/path` does not start a version.
    let is_split = |(location, version): &(&str, &str)| {
        let has_path = location.split_once("://").is_none_or(|(_, rest)| rest.contains('/'));
        has_path && !version.is_empty() && !version.contains(':')
    };
    let Some((location, version)) = argument.rsplit_once('@').filter(is_split) else {
        let error =
            Diagnostic::error(format!("--add-package needs a {version_key} for `{argument}`"));
        return Err(error.hint(format!("put it after an @, as in {argument}@1.0.0")));
    };
    let is_list = kind == Kind::Hub && version.contains(',');
    let version: Json =
        if is_list { version.split(',').map(str::trim).collect() } else { version.into() };
    Ok((location, json!({kind.key(): location, version_key: version})))
}

/// The file that lists the project's packages, or an empty `packages.yml`.
fn list_file(project: &Path) -> Result<Yaml> {
    let read = |name| Files::on_disk().read_optional(project, name, &mut Diagnostics::default());
    match read("dependencies.yml")?.filter(|file| file.entry("packages").is_some()) {
        Some(file) => Ok(file),
        None => read("packages.yml")?.map_or_else(|| Yaml::parse_text("packages.yml", ""), Ok),
    }
}

fn location_of(entry: &Yaml) -> Option<&str> {
    Kind::ALL.iter().find_map(|kind| entry.get(kind.key())?.as_str())
}

/// `dbt-labs/dbt_utils` on the hub is the same package as `.../dbt-utils.git`.
fn is_same_package(entry: &Yaml, location: &str) -> bool {
    let short_name = |location: &str| {
        let last = location.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        last.trim_end_matches(".git").replace('-', "_")
    };
    let wanted = short_name(location);
    let names = location_of(entry).into_iter().chain(entry.get("name").and_then(Yaml::as_str));
    names.map(short_name).any(|name| name == wanted)
}

/// The file's text without the lines of `replaced`, and with `entry` at the end of the list.
fn edit_lines(file: &Yaml, replaced: &[&Yaml], entry: &Json) -> Result<String> {
    let old = &file.place.file.text;
    let mut text =
        if old.is_empty() || old.ends_with('\n') { old.clone() } else { format!("{old}\n") };
    let lines_of = |range: Range<usize>| {
        let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        start..text[range.end..].find('\n').map_or(text.len(), |at| range.end + at + 1)
    };
    let (at, added) = match (file.list("packages")?.last(), file.entry("packages")) {
        (Some(last), _) => {
            let lines = lines_of(last.place.range());
            let indent: String = text[lines.clone()].chars().take_while(|c| *c == ' ').collect();
            (lines.end, lock::list_item(entry, &indent))
        }
        (None, Some(key)) => (lines_of(key.place.range()).end, lock::list_item(entry, "  ")),
        (None, None) => (text.len(), format!("packages:\n{}", lock::list_item(entry, "  "))),
    };
    let removed: Vec<_> = replaced.iter().map(|entry| lines_of(entry.place.range())).collect();
    let added = if old.contains("\r\n") { added.replace('\n', "\r\n") } else { added };
    let is_kept = |start: &usize| !removed.iter().any(|lines| lines.contains(start));
    let before: String =
        text[..at].char_indices().filter(|(start, _)| is_kept(start)).map(|(_, c)| c).collect();
    text.replace_range(..at, &(before + &added));
    Ok(text)
}
