//! One of a profile's `attach`.

use crate::diagnostic::{Diagnostic, Result};
use crate::project::{MEMORY, is_motherduck, plain_text};
use crate::sql::{identifier, literal};
use crate::{Json, JsonMap};

#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub path: String,
    /// MotherDuck names its own databases, and `md:` alone attaches them all.
    is_named_for_us: bool,
    options: JsonMap,
}

impl Attachment {
    /// `entry` is one of a profile's `attach`.
    pub fn of(name: &str, entry: &Json) -> Result<Attachment> {
        let path = entry["path"]
            .as_str()
            .ok_or_else(|| Diagnostic::error("each of `attach` needs a `path`"))?;
        let given = entry["options"].as_object().into_iter().flatten();
        let mut options: JsonMap =
            given.map(|(key, value)| (key.to_ascii_lowercase(), value.clone())).collect();
        for key in ["type", "secret", "read_only"] {
            let is_given = |value: &Json| !(value.is_null() || *value == false || *value == "");
            let value =
                [entry.get(key), options.get(key)].into_iter().flatten().find(|it| is_given(it));
            options.insert(key.to_owned(), value.cloned().unwrap_or_default());
        }
        options.retain(|_, value| !value.is_null());
        let is_named_for_us = is_motherduck(path) && entry["alias"].is_null();
        // MotherDuck's settings may follow its path, and `attach` does not take them.
        let path =
            path.split_once('?').filter(|_| is_motherduck(path)).map_or(path, |(bare, _)| bare);
        Ok(Attachment { is_named_for_us, options, ..Attachment::plain(name, path) })
    }

    pub fn plain(name: &str, path: &str) -> Attachment {
        Attachment {
            name: name.to_owned(),
            path: path.to_owned(),
            is_named_for_us: false,
            options: JsonMap::new(),
        }
    }

    pub fn has_options(&self) -> bool {
        !self.options.is_empty()
    }

    pub fn read_only(mut self) -> Attachment {
        if !self.path.starts_with(MEMORY) {
            self.options.insert("read_only".into(), true.into());
        }
        self
    }

    pub fn statement(&self) -> String {
        let option = |(key, value): (&String, &Json)| match value {
            Json::Bool(true) => key.clone(),
            Json::String(text)
                if !matches!(key.as_str(), "type" | "secret") && !is_quoted(text) =>
            {
                format!("{key} {}", literal(text))
            }
            other => format!("{key} {}", plain_text(other)),
        };
        let options: Vec<String> = self.options.iter().map(option).collect();
        let options =
            if options.is_empty() { String::new() } else { format!(" ({})", options.join(", ")) };
        let alias = if self.is_named_for_us {
            String::new()
        } else {
            format!(" as {}", identifier(&self.name))
        };
        format!("attach if not exists {}{alias}{options}", literal(&self.path))
    }
}

fn is_quoted(text: &str) -> bool {
    let text = text.trim();
    text.len() > 1
        && ['\'', '"'].iter().any(|mark| text.starts_with(*mark) && text.ends_with(*mark))
}
