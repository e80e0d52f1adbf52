//! Values of YAML and config as text.

use md5::{Digest, Md5};

use crate::Json;
use crate::jinja::Value;

/// A value as Python's `str()` prints it.
pub fn plain_text(json: &Json) -> String {
    match json {
        Json::String(text) => text.clone(),
        other => Value::from_json(other).to_string(),
    }
}

/// A config that may be one text or a list of them.
pub fn text_list(json: &Json) -> Vec<String> {
    match json {
        Json::Null => Vec::new(),
        Json::Array(items) => items.iter().map(plain_text).collect(),
        one => vec![plain_text(one)],
    }
}

pub fn md5_hex(text: &str) -> String {
    hex::encode(Md5::digest(text))
}
