//! One of a profile's `secrets`.

use crate::project::plain_text;
use crate::sql::{identifier, literal, of_json};
use crate::{Json, JsonMap};

pub struct Secret {
    name: String,
    pub is_persistent: bool,
    options: JsonMap,
}

impl Secret {
    /// `fields` are those of one of a profile's `secrets`.
    pub fn of(fields: &JsonMap, default_name: String) -> Secret {
        let mut options = fields.clone();
        options.retain(|_, value| !value.is_null());
        let name = options.shift_remove("name").map_or(default_name, |name| plain_text(&name));
        let is_persistent = options.shift_remove("persistent") == Some(Json::Bool(true));
        Secret { name, is_persistent, options }
    }

    pub fn statement(&self) -> String {
        let as_text = |value: &Json| Json::from(plain_text(value));
        let option = |(key, value): (&String, &Json)| match value {
            Json::Object(entries) => {
                let texts = entries.iter().map(|(name, value)| (name, as_text(value))).collect();
                format!("{key} map {}", of_json(&texts))
            }
            Json::Array(items) => {
                format!("{key} {}", of_json(&items.iter().map(as_text).collect()))
            }
            _ if matches!(key.as_str(), "type" | "provider" | "extra_http_headers") => {
                format!("{key} {}", plain_text(value))
            }
            _ => format!("{key} {}", literal(&plain_text(value))),
        };
        let persistent = if self.is_persistent { "persistent " } else { "" };
        let options: Vec<String> = self.options.iter().map(option).collect();
        format!(
            "create or replace {persistent}secret {} ({})",
            identifier(&self.name),
            options.join(", ")
        )
    }
}
