//! `config`: called while parsing to set values, and asked while running to read them.

use std::sync::Arc;

use super::scope::{Phase, Scope};
use super::text;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::jinja::{Args, Interpreter, Object, Value};
use crate::manifest::{Layer, Setting};
use crate::{bail, lock};

pub(super) struct ConfigValue(pub Arc<Scope>);

impl ConfigValue {
    fn value(&self, key: &str) -> Option<Value> {
        let config = &self.0.node.as_ref()?.config;
        config.template_value(key).or_else(|| config.template_value(&key.replace("_hook", "-hook")))
    }

    fn record(&self, vm: &Interpreter, pairs: Vec<(String, Value)>) -> Result<()> {
        let (Some(node), Phase::Parse(parsing)) = (&self.0.node, &self.0.phase) else {
            return Ok(());
        };
        let call = vm.place().unwrap_or_else(|| node.place.clone());
        for (key, value) in pairs {
            let place = argument_place(&call, &key);
            let mut setting = Setting::new(&key, value.to_json(), Layer::Code, &place)?;
            setting.typed = value.beyond_json();
            lock(&parsing.declared).settings.push(setting);
        }
        Ok(())
    }
}

/// `key=...` within a call of `config`, up to the comma or bracket that ends it.
fn argument_place(call: &Place, key: &str) -> Place {
    let text = call.text();
    let is_key = |(at, _): &(usize, &str)| {
        let after = text[at + key.len()..].trim_start_matches(['\'', '"']).trim_start();
        !text[..*at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c))
            && after.starts_with(['=', ':'])
            && !after.starts_with("==")
    };
    let Some((start, _)) = text.match_indices(key).find(is_key) else { return call.clone() };
    let value = start + text[start..].find(['=', ':']).unwrap_or(0);
    let (mut depth, mut quote) = (0, None);
    let length = text[value..].find(|c: char| {
        match (quote, c) {
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        quote.is_none() && (depth < 0 || (depth == 0 && c == ','))
    });
    call.slice(start..length.map_or(text.len(), |length| text[..value + length].trim_end().len()))
}

impl Object for ConfigValue {
    fn type_name(&self) -> &'static str {
        "config"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let node = self.0.node.as_ref().filter(|_| name == "model")?;
        Some(Value::object(super::NodeView::new(node)))
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let pairs = match (&args.positional[..], args.named.is_empty()) {
            ([Value::Dict(dict)], true) => {
                dict.entries().into_iter().map(|(key, value)| (key.to_string(), value)).collect()
            }
            ([], _) => {
                args.named.into_iter().map(|(key, value)| (key.to_string(), value)).collect()
            }
            _ => bail!("config() takes named arguments, or one mapping"),
        };
        self.record(vm, pairs)?;
        Ok("".into())
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(
            name,
            "get"
                | "require"
                | "meta_get"
                | "meta_require"
                | "set"
                | "persist_relation_docs"
                | "persist_column_docs"
        )
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let persists = |part: &str| {
            let wanted = self.value("persist_docs").and_then(|parts| parts.attr(part));
            Ok(matches!(wanted, Some(Value::Bool(true))).into())
        };
        let (key, default) = match name {
            "persist_relation_docs" => return persists("relation"),
            "persist_column_docs" => return persists("columns"),
            "set" => {
                let [key, value] = args.bind(name, 2, ["name", "value"])?;
                self.record(vm, vec![(text(key), value.unwrap_or_default())])?;
                return Ok("".into());
            }
            // dbt knows no value yet while it parses, and says so with an empty text.
            _ if self.0.run().is_none() => return Ok("".into()),
            "get" | "meta_get" => {
                let [key, default, _] = args.bind(name, 1, ["name", "default", "validator"])?;
                (key.unwrap_or_default(), Some(default.unwrap_or_default()))
            }
            _ => (args.bind(name, 1, ["name", "validator"])?[0].take().unwrap_or_default(), None),
        };
        let found = if name.starts_with("meta_") {
            self.value("meta").and_then(|meta| meta.as_dict()?.lookup(&key))
        } else {
            self.value(&key.to_text())
        };
        found.or(default).ok_or_else(|| {
            Diagnostic::error(format!("the config `{key}` is required, and is not set"))
        })
    }
}

/// `validation.any[...]`, which materializations pass to `config.get`. Nothing is checked by it.
pub(super) fn validation() -> Value {
    struct AnyOf;
    impl Object for AnyOf {
        fn type_name(&self) -> &'static str {
            "validator"
        }

        fn item(&self, _: &Value) -> Option<Value> {
            Some(Value::None)
        }
    }
    Value::dict([("any", Value::object(AnyOf))])
}
