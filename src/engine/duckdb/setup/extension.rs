//! A profile's `extensions`, and the repositories that they come from.

use super::Step;
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::project::plain_text;
use crate::sql::{identifier, literal};

const BUILT_IN_REPOSITORIES: [&str; 5] =
    ["core", "core_nightly", "community", "local_build_debug", "local_build_release"];

/// Loads one of a profile's `extensions`, and installs it first if it must.
pub fn load(entry: &Json) -> Step {
    let name = literal(&plain_text(entry.get("name").unwrap_or(entry)));
    let Some(given) = entry["repo"].as_str() else {
        return Step::first_of([format!("load {name}"), format!("install {name}; load {name}")]);
    };
    let is_name = given.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !given.starts_with('.');
    let repository = match is_name {
        true => identifier(&given.to_ascii_lowercase()),
        false => literal(given.trim_matches('\'')),
    };
    // DuckDB keeps the extensions of a declared repository apart from the others.
    let is_declared =
        is_name && !BUILT_IN_REPOSITORIES.iter().any(|known| known.eq_ignore_ascii_case(given));
    let from = if is_declared { format!(" from {repository}") } else { String::new() };
    // `install` fetches nothing that is there, and refuses a copy from another repository.
    Step::of(format!("install {name} from {repository}; load {name}{from}"))
}

/// Makes one of a profile's `extension_repositories` known to DuckDB, which keeps it for later runs.
pub fn declare_repository(entry: &Json) -> Result<Step> {
    let name = entry.get("name").unwrap_or(entry).as_str();
    let name = name
        .ok_or_else(|| Diagnostic::error("each of `extension_repositories` needs a `name`"))?
        .to_ascii_lowercase();
    let mut allow = "";
    let mut create = format!("create extension repository if not exists {}", identifier(&name));
    let mut is_as_declared = "true".to_owned();
    if let Some(prefix) = entry["prefix"].as_str().filter(|prefix| !prefix.is_empty()) {
        allow = "set allow_extension_repositories = 'allowed'; ";
        create += &format!(" with prefix {}", literal(prefix));
        is_as_declared +=
            &format!(" and rtrim(prefix, '/') = {}", literal(prefix.trim_end_matches('/')));
    }
    if let Some(key) = entry["public_key"].as_str() {
        create += &format!(" using public key {}", literal(key.trim()));
        let body: String =
            key.lines().map(str::trim).filter(|it| !it.starts_with("-----")).collect();
        is_as_declared += &format!(" and list_contains(public_keys, {})", literal(&body));
    }
    let conflict = literal(&format!(
        "DuckDB knows the repository `{name}` by another prefix or key; `drop extension repository` makes it forget that"
    ));
    Ok(Step::of(format!(
        "{allow}{create}; select error({conflict}) from duckdb_extension_repositories() \
         where repository_name = {} and ({is_as_declared}) is not true",
        literal(&name)
    )))
}
