//! A node's config: dbt's defaults, the settings laid over them, and where each came from.

use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::keys::{ConfigKey, KeySpec, Merging, ValueType, canonical_key, defaults};
use super::node::Kind;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::jinja::Value;
use crate::project::{Input, text_list};
use crate::{Json, JsonMap};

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
    pub fn has_hook(&self, sql: &str) -> bool {
        self.key.ends_with("-hook") && hooks(&self.value).iter().any(|hook| hook["sql"] == sql)
    }

    /// Checks the value, and gives hooks' keys their one spelling.
    pub fn new(key: &str, value: Json, layer: Layer, place: &Place) -> Result<Setting> {
        let key = canonical_key(key);
        let value = match value {
            Json::Bool(is_on) if key == ConfigKey::LatestVersionPointer.name() => {
                json!({"enabled": is_on})
            }
            // YAML reads a bare `off` as false.
            Json::Bool(false) if key == ConfigKey::StaticAnalysis.name() => "off".into(),
            value => value,
        };
        let KeySpec { value_type, is_required, .. } = *KeySpec::of(key);
        let is_unset = value.is_null() && !is_required;
        if !is_unset && !value_type.allows(&value) {
            let error = Diagnostic::error(format!("`{key}` must be {value_type}, and is {value}"))
                .at(place);
            return Err(if value_type == ValueType::Flag && value.is_string() {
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
        let key = setting.key.as_str();
        let new = &setting.value;
        let old = || self.get_by_name(key).cloned().unwrap_or_default();
        let appended = |items: Vec<Json>| {
            old().as_array().into_iter().flatten().cloned().chain(items).collect()
        };
        let value = match KeySpec::of(key).merging {
            Merging::Replace => new.clone(),
            Merging::AppendTexts => appended(text_list(new).into_iter().map(Json::from).collect()),
            Merging::AppendHooks => appended(hooks(new)),
            Merging::ByKey => merged(old(), new),
            Merging::ByPrivilege => grants(old(), new),
        };
        self.set_by_name(key, value);
        self.settings.push(setting.clone());
    }

    /// Whether settings of this key combine, where those of other keys replace each other.
    pub fn accumulates(key: &str) -> bool {
        KeySpec::of(key).merging != Merging::Replace
    }

    /// Sets a value that follows from others, and so has no origin of its own.
    pub fn set(&mut self, key: ConfigKey, value: Json) {
        self.set_by_name(key.name(), value);
    }

    fn set_by_name(&mut self, key: &str, value: Json) {
        match self.values.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value,
            None => self.values.push((key.to_owned(), value)),
        }
    }

    pub fn get(&self, key: ConfigKey) -> Option<&Json> {
        self.get_by_name(key.name())
    }

    /// For a key that a template, a selector or a saved manifest names.
    pub fn get_by_name(&self, key: &str) -> Option<&Json> {
        self.changed(key).or_else(|| self.defaults.get(key))
    }

    /// As a template sees it, in a copy that it may change.
    pub fn template_value(&self, key: &str) -> Option<Value> {
        self.typed(key).or_else(|| self.get_by_name(key).map(Value::from_json))
    }

    /// The value of `key`, if it has more in it than its JSON has.
    pub fn typed(&self, key: &str) -> Option<Value> {
        let settings = || self.settings.iter().filter(|setting| setting.key == key);
        if key == ConfigKey::Meta.name() && settings().any(|setting| setting.typed.is_some()) {
            let layers = settings().map(|s| Value::restored(&s.value, s.typed.as_ref()));
            return Some(Value::dict(layers.filter_map(|layer| layer.entries()).flatten()));
        }
        let last = settings().next_back()?;
        let typed = last.typed.as_ref()?;
        (self.get_by_name(key) == Some(&last.value)).then(|| typed.deep_copy())
    }

    fn changed(&self, key: &str) -> Option<&Json> {
        self.values.iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    /// Null where there is none.
    pub fn value(&self, key: ConfigKey) -> &Json {
        self.get(key).unwrap_or(&Json::Null)
    }

    pub fn text(&self, key: ConfigKey) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: ConfigKey) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    pub fn list(&self, key: ConfigKey) -> &[Json] {
        self.value(key).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn is_enabled(&self) -> bool {
        self.flag(ConfigKey::Enabled) != Some(false)
    }

    pub fn is_default(&self, key: ConfigKey) -> bool {
        let key = key.name();
        self.changed(key).is_none_or(|value| value == self.defaults.get(key).unwrap_or(&Json::Null))
    }

    pub fn has_contract(&self) -> bool {
        self.changed(ConfigKey::Contract.name())
            .is_some_and(|contract| contract["enforced"] == true)
    }

    pub fn settings(&self) -> &[Arc<Setting>] {
        &self.settings
    }

    /// The setting that had the last word on `key`.
    pub fn origin(&self, key: ConfigKey) -> Option<&Arc<Setting>> {
        self.origin_by_name(key.name())
    }

    pub fn origin_by_name(&self, key: &str) -> Option<&Arc<Setting>> {
        self.settings.iter().rev().find(|setting| setting.key == key)
    }

    /// An error at the place that set `key`.
    pub fn error(&self, key: ConfigKey, message: impl Into<String>) -> Diagnostic {
        let mut error = Diagnostic::error(message);
        error.place = self.origin(key).map(|setting| setting.place.clone());
        error
    }

    /// Each key's last setting as it was written, which is what `state:modified` compares.
    pub fn unrendered(&self) -> impl Iterator<Item = (&str, &Json)> {
        let is_last = |setting: &&Arc<Setting>| {
            self.origin_by_name(&setting.key).is_some_and(|last| Arc::ptr_eq(last, setting))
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
