//! The methods of dicts.

use super::class::unbound_method;
use super::methods::{MethodOf, no_arguments};
use super::view::{Part, View};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Args, Dict, Interpreter, Value, limits};

/// Those that any mapping has.
pub fn reading_method(name: &str) -> Option<MethodOf<Value>> {
    Some(match name {
        "get" => |_, mapping, name, args| {
            let [key, default] = args.or_none(name, 1, ["key", "default"])?;
            let found = match mapping {
                Value::Object(object) => object.item(&key),
                other => other.as_dict().and_then(|dict| dict.lookup(&key)),
            };
            Ok(found.unwrap_or(default))
        },
        "keys" => |_, mapping, name, args| no_arguments(name, args, View::of(mapping, Part::Keys)),
        "values" => {
            |_, mapping, name, args| no_arguments(name, args, View::of(mapping, Part::Values))
        }
        "items" => {
            |_, mapping, name, args| no_arguments(name, args, View::of(mapping, Part::Items))
        }
        _ => return None,
    })
}

pub fn pair((key, value): (Value, Value)) -> Value {
    Value::tuple([key, value])
}

pub fn method(name: &str) -> Option<MethodOf<Dict>> {
    Some(match name {
        "update" => |vm, dict, name, args| update(vm, dict, name, args).map(Value::from),
        "setdefault" => |_, dict, name, args| {
            let [key, default] = args.or_none(name, 1, ["key", "default"])?;
            limits::check_items(dict.len())?;
            dict.lookup(&key)
                .map_or_else(|| dict.try_insert(key, default.clone()).map(|()| default), Ok)
        },
        "pop" => |vm, dict, name, args| {
            let [key, default] = args.bind(name, 1, ["key", "default"])?;
            let key = key.unwrap_or_default();
            vm.spend_on(&dict.clone().into())?;
            dict.remove(&key)
                .or(default)
                .ok_or_else(|| Diagnostic::error(format!("the dict has no key {}", key.repr())))
        },
        "popitem" => |_, dict, name, args| {
            let Some(last) = dict.write().pop() else {
                bail!("cannot take an item from an empty dict")
            };
            no_arguments(name, args, pair(last))
        },
        "copy" => |vm, dict, name, args| {
            vm.spend(dict.len())?;
            no_arguments(name, args, Value::dict(dict.entries()))
        },
        "clear" => |_, dict, name, args| {
            dict.write().clear();
            no_arguments(name, args, ())
        },
        "fromkeys" => |vm, _, _, args| from_keys(vm, args),
        _ => return None,
    })
}

/// Those of the class `dict`.
pub fn class_member(name: &str) -> Option<Value> {
    match name {
        "fromkeys" => Some(Value::Function(from_keys)),
        _ => unbound_method(&Dict::default().into(), name),
    }
}

fn from_keys(vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [keys, value] = args.or_none("fromkeys", 1, ["iterable", "value"])?;
    let dict = Dict::default();
    vm.items_of(&keys)?.into_iter().try_for_each(|key| dict.try_insert(key, value.clone()))?;
    Ok(dict.into())
}

/// Adds a mapping or a list of pairs, and then the named arguments, as `dict()` and `update` do.
pub fn update(vm: &mut Interpreter, dict: &Dict, name: &str, mut args: Args) -> Result<()> {
    let named = std::mem::take(&mut args.named);
    if let [Some(source)] = args.bind(name, 0, ["entries"])? {
        let entries = match source.entries() {
            Some(entries) => entries,
            None if source.is_nothing() => return Err(source.is_not("a dict or a list of pairs")),
            None => vm.items_of(&source)?.iter().map(as_pair).collect::<Result<_>>()?,
        };
        vm.spend(entries.len())?;
        entries.into_iter().try_for_each(|(key, value)| dict.try_insert(key, value))?;
    }
    named.into_iter().for_each(|(key, value)| dict.insert(key, value));
    limits::check_items(dict.len())
}

pub fn as_pair(item: &Value) -> Result<(Value, Value)> {
    match <[Value; 2]>::try_from(item.items()?) {
        Ok([key, value]) => Ok((key, value)),
        Err(items) => {
            bail!("expected pairs of a key and a value, but one has {} items", items.len())
        }
    }
}
