//! Names each key of a target that has no effect, and refuses those that cannot go without one.

use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Invocation;
use crate::project::{CatalogCapabilities, Target};
use crate::{Json, JsonMap};

const OF_A_TARGET: &str = "type path database schema threads attach settings extensions extension_repositories \
    secrets config_options external_root motherduck_token use_credential_provider keep_open is_ducklake \
    capabilities disable_transactions module_paths";
const OF_AN_ATTACHMENT: &str = "path type alias secret read_only options is_ducklake capabilities";
const FLAGS: [&str; 3] = ["is_ducklake", "disable_transactions", "read_only"];
const LISTS: [&str; 5] =
    ["attach", "extensions", "extension_repositories", "secrets", "module_paths"];
const MAPPINGS: [&str; 4] = ["settings", "config_options", "capabilities", "options"];
const PYTHON_ONLY: [(&str, &str); 3] = [
    (
        "plugins",
        "use DuckDB's own extensions: `excel`, `gsheets`, `iceberg`, `delta`, `postgres` and `sqlite` read through `external_location` or `attach`",
    ),
    ("filesystems", "use DuckDB's `httpfs` or `azure` extension, with `secrets`"),
    ("remote", "use a `md:` path, or attach the other database"),
];
const NOT_HONOURED: [(&str, &str); 2] = [
    (
        "retries",
        "--lock-timeout waits for a file that is in use, and DuckDB's `http_retries` setting repeats a request",
    ),
    ("flights", "a Python model runs in your own environment"),
];

pub fn check(target: &Target, invocation: &Invocation) -> Result<()> {
    let is_given = |key: &str| target.fields.get(key).is_some_and(has_content);
    if let Some((key, instead)) = PYTHON_ONLY.iter().find(|(key, _)| is_given(key)) {
        let message = format!("`{key}` needs dbt-duckdb's Python, which pintail does not run");
        return Err(target.error(key, &message).hint(*instead));
    }
    let provider = target.text("use_credential_provider");
    if provider.is_some_and(|provider| !["aws", ""].contains(&provider)) {
        let message = "`use_credential_provider` can only be `aws`";
        return Err(target.error("use_credential_provider", message).hint("use `secrets`"));
    }
    let checker = Checker { target, invocation };
    checker.mapping(&target.fields, OF_A_TARGET, None)?;
    for attachment in target.list("attach").iter().filter_map(Json::as_object) {
        checker.mapping(attachment, OF_AN_ATTACHMENT, Some("attach"))?;
    }
    Ok(())
}

fn has_content(value: &Json) -> bool {
    !matches!(value, Json::Null | Json::Bool(false))
        && value.as_array().is_none_or(|all| !all.is_empty())
}

struct Checker<'c> {
    target: &'c Target,
    invocation: &'c Invocation,
}

impl Checker<'_> {
    /// `under` is the key of the target that `fields` stand under, if they are not its own.
    fn mapping(&self, fields: &JsonMap, known: &str, under: Option<&str>) -> Result<()> {
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let shown_at = under.unwrap_or(key);
            if !known.split(' ').any(|name| name == key) {
                if under.is_some() || has_content(value) {
                    self.note(key, known, shown_at);
                }
            } else if let Some(wanted) = unmet_type(key, value) {
                return Err(self.target.error(shown_at, &format!("`{key}` must be {wanted}")));
            } else if let ("capabilities", Json::Object(flags)) = (key.as_str(), value) {
                self.mapping(flags, &CatalogCapabilities::keys().join(" "), Some(shown_at))?;
            }
        }
        Ok(())
    }

    fn note(&self, key: &str, known: &str, shown_at: &str) {
        let mut note = Diagnostic::info(format!("`{key}` in the profile has no effect in pintail"));
        if let Some((_, instead)) = NOT_HONOURED.iter().find(|(name, _)| *name == key) {
            note = note.hint(*instead);
        }
        let note = note.suggest(key, known.split(' ')).at(self.target.place_of(shown_at));
        self.invocation.listener.diagnostic(&note);
    }
}

/// What `key` takes, if `value` is something else.
fn unmet_type(key: &str, value: &Json) -> Option<&'static str> {
    if FLAGS.contains(&key) || CatalogCapabilities::keys().contains(&key) {
        (!value.is_boolean()).then_some("true or false")
    } else if LISTS.contains(&key) {
        (!value.is_array()).then_some("a list")
    } else {
        (MAPPINGS.contains(&key) && !value.is_object()).then_some("a mapping")
    }
}
