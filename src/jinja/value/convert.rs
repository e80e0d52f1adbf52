//! Conversions from Rust's types, to and from JSON trees, and copying.

use std::borrow::Cow;
use std::sync::Arc;

use num_bigint::BigInt;
use serde_json::Value as Json;

use super::{Decimal, Dict, List, Value, walk};
use crate::jinja::check_memory;

macro_rules! value_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                let convert: fn($source) -> Value = $convert;
                convert(source)
            }
        }
    )*};
}

value_from! {
    () => |()| Value::None;
    bool => Value::Bool;
    i32 => |number| Value::Int(number.into());
    i64 => |number| Value::Int(number.into());
    u64 => |number| Value::Int(number.into());
    i128 => Value::Int;
    BigInt => |number| i128::try_from(&number).map_or_else(|_| Value::BigInt(number.into()), Value::Int);
    Decimal => |number| Value::Decimal(number.into());
    usize => |number| Value::Int(number as i128);
    f64 => Value::Float;
    char => |c| Value::from(&*c.encode_utf8(&mut [0; 4]));
    &str => |text| Value::Str(text.into());
    String => |text| Value::Str(text.into());
    &String => |text| Value::Str(text.as_str().into());
    Cow<'_, str> => |text| Value::Str(text.into());
    Arc<str> => Value::Str;
    Vec<Value> => |items| Value::List(List::new(items));
    List => Value::List;
    Dict => Value::Dict;
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Value {
        option.map_or(Value::None, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Value {
        Value::List(List::new(items.into_iter().map(Into::into).collect()))
    }
}

impl Value {
    pub fn from_json(json: &Json) -> Value {
        match json {
            Json::Null => Value::None,
            Json::Bool(yes) => Value::Bool(*yes),
            Json::Number(number) => {
                number.as_i128().map_or_else(|| number.as_f64().into(), Value::Int)
            }
            Json::String(text) => text.into(),
            Json::Array(items) => items.iter().map(Value::from_json).collect(),
            Json::Object(entries) => {
                Value::dict(entries.iter().map(|(key, value)| (key, Value::from_json(value))))
            }
        }
    }

    /// What is undefined, inside itself or nested past the limits becomes null. An integer of more
    /// than 64 bits becomes its digits.
    pub fn to_json(&self) -> Json {
        // Each use of a shared text becomes a copy. The render fails at its next step.
        if check_memory().is_err() {
            return Json::Null;
        }
        let convert = || match self {
            Value::Undefined(_) | Value::None => Json::Null,
            Value::Bool(yes) => Json::Bool(*yes),
            Value::Int(number) => serde_json::Number::from_i128(*number)
                .map_or_else(|| number.to_string().into(), Json::Number),
            Value::Float(_) | Value::Decimal(_) => self.as_f64().into(),
            Value::List(list) => list.to_vec().iter().map(Value::to_json).collect(),
            Value::Tuple(items) => items.iter().map(Value::to_json).collect(),
            Value::Dict(_) => self.entries_to_json().unwrap_or_default(),
            Value::Object(object) => {
                object.to_json().or_else(|| self.entries_to_json()).unwrap_or_else(|| {
                    let mut text = String::new();
                    object.write_str(&mut text);
                    text.into()
                })
            }
            Value::Str(_) | Value::Markup(_) | Value::BigInt(_) | Value::Function(_) => {
                self.to_text().into()
            }
        };
        walk::inside(self, convert).unwrap_or_default()
    }

    fn entries_to_json(&self) -> Option<Json> {
        let name = |key: &Value| match key {
            Value::None | Value::Bool(_) => key.to_json().to_string(),
            other => other.to_string(),
        };
        Some(self.entries()?.iter().map(|(key, value)| (name(key), value.to_json())).collect())
    }

    /// A copy to keep beside its JSON, if it has what JSON would lose: a key that is not a string,
    /// a date, a tuple, or a number of another kind.
    pub fn beyond_json(&self) -> Option<Value> {
        self.loses_in_json().then(|| self.to_data())
    }

    /// A fresh copy of what [`Value::beyond_json`] kept, or else the value of the JSON.
    pub fn restored(json: &Json, kept: Option<&Value>) -> Value {
        kept.map_or_else(|| Value::from_json(json), Value::deep_copy)
    }

    fn loses_in_json(&self) -> bool {
        let look = || match self {
            Value::Int(number) => serde_json::Number::from_i128(*number).is_none(),
            Value::Float(number) => !number.is_finite(),
            Value::BigInt(_) | Value::Decimal(_) | Value::Tuple(_) => true,
            Value::List(list) => list.to_vec().iter().any(Value::loses_in_json),
            Value::Dict(dict) => (dict.entries().iter())
                .any(|(key, value)| key.as_str().is_none() || value.loses_in_json()),
            other => other.is_temporal(),
        };
        walk::inside(self, look).unwrap_or(false)
    }

    /// A deep copy that holds on to nothing of the render that made it.
    fn to_data(&self) -> Value {
        let copy = match self {
            Value::List(list) => {
                walk::inside(self, || list.to_vec().iter().map(Value::to_data).collect())
            }
            Value::Tuple(items) => {
                walk::inside(self, || Value::tuple(items.iter().map(Value::to_data)))
            }
            Value::Dict(dict) => walk::inside(self, || {
                Value::dict(dict.entries().into_iter().map(|(key, value)| (key, value.to_data())))
            }),
            Value::Str(_) => Some(self.clone()),
            _ if self.is_number() || self.is_temporal() => Some(self.clone()),
            other => Some(Value::from_json(&other.to_json())),
        };
        copy.unwrap_or_default()
    }

    /// Copies lists, tuples and dicts all the way down. Objects stay shared.
    pub fn deep_copy(&self) -> Value {
        let copy = || match self {
            Value::List(list) => list.to_vec().iter().map(Value::deep_copy).collect(),
            Value::Tuple(items) => Value::tuple(items.iter().map(Value::deep_copy)),
            Value::Dict(dict) => {
                Value::dict(dict.entries().into_iter().map(|(key, value)| (key, value.deep_copy())))
            }
            other => other.clone(),
        };
        walk::inside(self, copy).unwrap_or_else(|| self.clone())
    }
}
