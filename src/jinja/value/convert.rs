//! Conversions from Rust's types, to and from JSON trees, and copying.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Dict, List, Value, walk};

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

    /// What is undefined, inside itself or nested past the limits becomes null.
    pub fn to_json(&self) -> Json {
        let convert = || match self {
            Value::Undefined(_) | Value::None => Json::Null,
            Value::Bool(yes) => Json::Bool(*yes),
            Value::Int(number) => {
                serde_json::Number::from_i128(*number).map_or((*number as f64).into(), Json::Number)
            }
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
            Value::Str(_) | Value::Function(_) => self.to_text().into(),
        };
        walk::inside(self, convert).unwrap_or_default()
    }

    fn entries_to_json(&self) -> Option<Json> {
        Some(self.entries()?.iter().map(|(key, value)| (key.to_text(), value.to_json())).collect())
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
