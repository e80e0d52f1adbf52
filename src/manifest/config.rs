//! A node's config: dbt's defaults, the settings laid over them, and where each came from.

use std::sync::{Arc, LazyLock};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::node::Kind;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::jinja::Value;
use crate::project::{Input, text_list};
use crate::{Json, JsonMap};

/// The mappings that merge key by key.
const MERGED: [&str; 6] =
    ["meta", "quoting", "column_types", "docs", "contract", "snapshot_meta_column_names"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    Project,
    Properties,
    /// A call of `config()`.
    Code,
}

/// One config key, given one value, in one place.
#[derive(Debug)]
pub struct Setting {
    pub key: String,
    pub value: Json,
    /// What a template sees, where JSON cannot hold that: a date, or a key that is a number.
    pub typed: Option<Value>,
    /// The value as written, where rendering changed it.
    pub written: Option<Json>,
    pub inputs: Vec<Input>,
    pub layer: Layer,
    pub place: Place,
}

impl Setting {
    /// Checks the value, and gives hooks' keys their one spelling.
    pub fn new(key: &str, value: Json, layer: Layer, place: &Place) -> Result<Setting> {
        let key = match key {
            "pre_hook" => "pre-hook",
            "post_hook" => "post-hook",
            other => other,
        };
        if let Some(expected) = mismatch(key, &value) {
            let error =
                Diagnostic::error(format!("`{key}` must be {expected}, and is {value}")).at(place);
            let is_text_for_bool = expected == "true or false" && value.is_string();
            return Err(if is_text_for_bool {
                error.hint("drop the quotes, or end the expression with `| as_bool`")
            } else {
                error
            });
        }
        Ok(Setting {
            key: key.to_owned(),
            value,
            typed: None,
            written: None,
            inputs: Vec::new(),
            layer,
            place: place.clone(),
        })
    }
}

/// What a value of this key must be, if `value` is not that.
fn mismatch(key: &str, value: &Json) -> Option<&'static str> {
    let one_of = |choices: &[&str]| {
        value.as_str().is_some_and(|text| choices.iter().any(|c| c.eq_ignore_ascii_case(text)))
    };
    let is_texts = || {
        value.is_string() || value.as_array().is_some_and(|items| items.iter().all(Json::is_string))
    };
    let (fits, expected) = match key {
        "enabled" => (value.is_boolean(), "true or false"),
        "materialized" => (value.is_string(), "text"),
        _ if value.is_null() => return None,
        "full_refresh" | "store_failures" | "quote_columns" => {
            (value.is_boolean(), "true or false")
        }
        "schema" | "database" | "alias" | "group" | "incremental_strategy" | "where" => {
            (value.is_string(), "text")
        }
        "tags" | "unique_key" => (is_texts(), "text or a list of texts"),
        "meta" | "column_types" | "persist_docs" | "contract" | "docs" | "grants" | "quoting" => {
            (value.is_object(), "a mapping")
        }
        "limit" | "lookback" => (value.is_u64(), "a whole number"),
        "severity" => (one_of(&["warn", "error"]), "warn or error"),
        "access" => (one_of(&["private", "protected", "public"]), "private, protected or public"),
        "store_failures_as" => {
            (one_of(&["table", "view", "ephemeral"]), "table, view or ephemeral")
        }
        _ => return None,
    };
    (!fits).then_some(expected)
}

#[derive(Clone)]
pub struct Config {
    defaults: &'static JsonMap,
    /// What differs from the defaults.
    values: Vec<(String, Json)>,
    /// In the order applied.
    settings: Vec<Arc<Setting>>,
}

impl Config {
    pub fn new(kind: Kind) -> Config {
        Config { defaults: defaults(kind), values: Vec::new(), settings: Vec::new() }
    }

    /// Lays a setting over what is there: most keys replace, tags and hooks add up, some mappings merge.
    pub fn apply(&mut self, setting: &Arc<Setting>) {
        let (key, new) = (setting.key.as_str(), &setting.value);
        let old = || self.get(key).cloned().unwrap_or_default();
        let appended = |items: Vec<Json>| {
            old().as_array().into_iter().flatten().cloned().chain(items).collect()
        };
        let value = match key {
            "tags" | "packages" => appended(text_list(new).into_iter().map(Json::from).collect()),
            "pre-hook" | "post-hook" => appended(hooks(new)),
            _ if MERGED.contains(&key) => merged(old(), new),
            "grants" => grants(old(), new),
            _ => new.clone(),
        };
        self.set(key, value);
        self.settings.push(setting.clone());
    }

    /// Whether settings of this key combine, where those of other keys replace each other.
    pub fn accumulates(key: &str) -> bool {
        matches!(key, "tags" | "packages" | "pre-hook" | "post-hook" | "grants")
            || MERGED.contains(&key)
    }

    /// Sets a value that follows from others, and so has no origin of its own.
    pub fn set(&mut self, key: &str, value: Json) {
        match self.values.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value,
            None => self.values.push((key.to_owned(), value)),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.changed(key).or_else(|| self.defaults.get(key))
    }

    /// As a template sees it, in a copy that it may change.
    pub fn template_value(&self, key: &str) -> Option<Value> {
        self.typed(key).or_else(|| self.get(key).map(Value::from_json))
    }

    /// The value of `key`, if it has more in it than its JSON has.
    pub fn typed(&self, key: &str) -> Option<Value> {
        let settings = || self.settings.iter().filter(|setting| setting.key == key);
        if key == "meta" && settings().any(|setting| setting.typed.is_some()) {
            let layers = settings().map(|s| Value::restored(&s.value, s.typed.as_ref()));
            return Some(Value::dict(layers.filter_map(|layer| layer.entries()).flatten()));
        }
        let last = settings().next_back()?;
        let typed = last.typed.as_ref()?;
        (self.get(key) == Some(&last.value)).then(|| typed.deep_copy())
    }

    fn changed(&self, key: &str) -> Option<&Json> {
        self.values.iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    /// Null where there is none.
    pub fn value(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    pub fn list(&self, key: &str) -> &[Json] {
        self.value(key).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is_enabled(&self) -> bool {
        self.flag("enabled") != Some(false)
    }

    pub fn is_default(&self, key: &str) -> bool {
        self.changed(key).is_none_or(|value| value == self.defaults.get(key).unwrap_or(&Json::Null))
    }

    pub fn has_contract(&self) -> bool {
        self.changed("contract").is_some_and(|contract| contract["enforced"] == true)
    }

    pub fn settings(&self) -> &[Arc<Setting>] {
        &self.settings
    }

    /// The setting that had the last word on `key`.
    pub fn origin(&self, key: &str) -> Option<&Arc<Setting>> {
        self.settings.iter().rev().find(|setting| setting.key == key)
    }

    /// An error at the place that set `key`.
    pub fn error(&self, key: &str, message: impl Into<String>) -> Diagnostic {
        let mut error = Diagnostic::error(message);
        error.place = self.origin(key).map(|setting| setting.place.clone());
        error
    }

    /// Each key's last setting as it was written, which is what `state:modified` compares.
    pub fn unrendered(&self) -> impl Iterator<Item = (&str, &Json)> {
        let is_last = |setting: &&Arc<Setting>| {
            self.origin(&setting.key).is_some_and(|last| Arc::ptr_eq(last, setting))
        };
        self.settings
            .iter()
            .filter(is_last)
            .map(|s| (s.key.as_str(), s.written.as_ref().unwrap_or(&s.value)))
    }

    /// The keys that dbt does not define for this kind of node.
    pub fn extras(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.values
            .iter()
            .filter(|(key, _)| !self.defaults.contains_key(key))
            .map(|(key, value)| (key, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.defaults
            .iter()
            .map(|(key, default)| (key, self.changed(key).unwrap_or(default)))
            .chain(self.extras())
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

/// A hook is SQL, a mapping, or that mapping as JSON text (from `after_commit()` and its like).
fn hooks(value: &Json) -> Vec<Json> {
    let hook = |one: &Json| {
        let parsed = one
            .as_str()
            .and_then(|text| serde_json::from_str::<Json>(text).ok())
            .filter(Json::is_object);
        let given = parsed
            .unwrap_or_else(|| if one.is_object() { one.clone() } else { json!({"sql": one}) });
        merged(json!({"sql": "", "transaction": true, "index": null}), &given)
    };
    match value {
        Json::Null => Vec::new(),
        Json::Array(items) => items.iter().map(hook).collect(),
        one => vec![hook(one)],
    }
}

fn merged(old: Json, new: &Json) -> Json {
    let mut all = if let Json::Object(all) = old { all } else { JsonMap::new() };
    all.extend(
        new.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())),
    );
    Json::Object(all)
}

/// `+select` adds to those who have a privilege, and `select` replaces them.
fn grants(old: Json, new: &Json) -> Json {
    let mut all = merged(old, &Json::Null);
    for (privilege, grantees) in new.as_object().into_iter().flatten() {
        let kept = privilege.strip_prefix('+').map_or(Vec::new(), |name| text_list(&all[name]));
        all[privilege.trim_start_matches('+')] =
            kept.into_iter().chain(text_list(grantees)).collect();
    }
    all
}

pub(super) fn defaults(kind: Kind) -> &'static JsonMap {
    fn built(kind: Kind) -> JsonMap {
        let named = json!({
            "enabled": true, "alias": null, "schema": null, "database": null, "tags": [], "meta": {}, "group": null,
            "static_analysis": null,
        });
        let relation = || {
            let more = json!({
                "materialized": "view", "incremental_strategy": null, "batch_size": null, "lookback": 1, "begin": null,
                "persist_docs": {}, "post-hook": [], "pre-hook": [], "quoting": {}, "column_types": {},
                "full_refresh": null, "unique_key": null, "on_schema_change": "ignore",
                "on_configuration_change": "apply", "grants": {}, "packages": [],
                "docs": {"show": true, "node_color": null}, "contract": {"enforced": false, "alias_types": true},
                "event_time": null, "concurrent_batches": null,
            });
            merged(named.clone(), &more)
        };
        let all = match kind {
            Kind::Analysis | Kind::Operation | Kind::Inline => relation(),
            Kind::Model => merged(relation(), &json!({"access": "protected", "freshness": null})),
            Kind::Seed => merged(
                relation(),
                &json!({"materialized": "seed", "delimiter": ",", "quote_columns": null}),
            ),
            Kind::Snapshot => {
                let more = json!({
                    "materialized": "snapshot", "strategy": null, "target_schema": null, "target_database": null,
                    "updated_at": null, "check_cols": null, "dbt_valid_to_current": null,
                    "snapshot_meta_column_names": {
                        "dbt_valid_to": null, "dbt_valid_from": null, "dbt_scd_id": null, "dbt_updated_at": null,
                        "dbt_is_deleted": null,
                    },
                });
                merged(relation(), &more)
            }
            Kind::Test => {
                let more = json!({
                    "schema": "dbt_test__audit", "materialized": "test", "severity": "ERROR", "store_failures": null,
                    "store_failures_as": null, "where": null, "limit": null, "fail_calc": "count(*)", "warn_if": "!= 0",
                    "error_if": "!= 0",
                });
                merged(named.clone(), &more)
            }
            Kind::Source => json!({
                "enabled": true, "event_time": null,
                "freshness": {
                    "warn_after": {"count": null, "period": null}, "error_after": {"count": null, "period": null},
                    "filter": null,
                },
                "loaded_at_field": null, "loaded_at_query": null, "meta": {}, "tags": [], "static_analysis": null,
            }),
            Kind::UnitTest => {
                json!({"tags": [], "meta": {}, "enabled": true, "static_analysis": null})
            }
            Kind::Exposure => json!({"enabled": true, "tags": [], "meta": {}}),
            Kind::Metric | Kind::SemanticModel => {
                json!({"enabled": true, "group": null, "meta": {}})
            }
            Kind::SavedQuery => json!({
                "enabled": true, "group": null, "meta": {}, "export_as": null, "schema": null, "cache": {"enabled": false},
            }),
        };
        if let Json::Object(all) = all { all } else { JsonMap::new() }
    }
    static DEFAULTS: LazyLock<Vec<JsonMap>> = LazyLock::new(|| Kind::all().map(built).collect());
    &DEFAULTS[kind as usize]
}

/// Of all that a template read, what the `config()` argument at `place` can have depended on: what
/// it names itself, or, where it goes through a variable or macro of its own, any of it.
pub fn inputs_behind(place: &Place, read: &[Input]) -> Vec<Input> {
    let expression = place.text().split_once(['=', ':']).map_or("", |(_, expression)| expression);
    let names = |input: &&Input| match input {
        Input::Env(name) | Input::Var(name) => expression.contains(name.as_str()),
        Input::Target => expression.contains("target"),
    };
    let named: Vec<Input> = read.iter().filter(names).cloned().collect();
    let is_constant = |token: crate::sql::Token| {
        token.kind != crate::sql::TokenKind::Word
            || ["true", "false", "none"].iter().any(|word| token.is(word))
            || token.text.starts_with(|c: char| c.is_ascii_digit())
    };
    if named.is_empty() && !read.is_empty() && !crate::sql::tokens(expression).all(is_constant) {
        read.to_vec()
    } else {
        named
    }
}
