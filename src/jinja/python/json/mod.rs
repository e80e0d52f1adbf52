//! Python's `json.dumps` and `json.loads`.

mod reader;

pub use reader::from_json_text;

use crate::diagnostic::Result;
use crate::jinja::value::{float_repr, sort_by_key, walk};
use crate::jinja::{Keys, Order, Value, limits};

pub fn to_json_text(value: &Value, keys: Keys) -> Result<String> {
    to_indented_json(value, keys, None)
}

pub fn to_indented_json(value: &Value, keys: Keys, indent: Option<&str>) -> Result<String> {
    let mut writer = Writer { out: String::new(), keys, indent };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    out: String,
    keys: Keys,
    indent: Option<&'a str>,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::Undefined(_) | Value::Function(_) => {
                return Err(value.is_not("a value that JSON can hold"));
            }
            Value::Str(text) | Value::Markup(text) => self.string(text),
            Value::List(_) | Value::Tuple(_) | Value::Dict(_) => {
                walk::inside(value, || self.container(value, depth))
                    .ok_or_else(walk::endless)??;
            }
            _ if let Some(base) = value.as_base_type() => self.value(&base, depth)?,
            _ if value.is_generator() => {
                let items = value.items()?.into();
                walk::inside(value, || self.value(&items, depth)).ok_or_else(walk::endless)??;
            }
            Value::Object(_) => self.value(&Value::from_json(&value.to_json()), depth)?,
            scalar => self.out.push_str(&scalar_text(scalar)),
        }
        limits::check_text(self.out.len())
    }

    fn container(&mut self, container: &Value, depth: usize) -> Result<()> {
        let (brackets, members): (_, Vec<_>) = match container.entries() {
            Some(entries) => {
                let entries = if self.keys == Keys::Sorted {
                    sort_by_key(entries, Order::Ascending, |(key, _)| Ok(key.clone()))?
                } else {
                    entries
                };
                (['{', '}'], entries.into_iter().map(|(key, value)| (Some(key), value)).collect())
            }
            None => (['[', ']'], container.items()?.into_iter().map(|item| (None, item)).collect()),
        };
        self.out.push(brackets[0]);
        for (index, (key, value)) in members.iter().enumerate() {
            if index > 0 {
                self.out.push_str(if self.indent.is_some() { "," } else { ", " });
            }
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(&scalar_text(key));
                self.out.push_str(": ");
            }
            self.value(value, depth + 1)?;
        }
        if !members.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(brackets[1]);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if let Some(indent) = self.indent {
            limits::check_text(indent.len() * depth)?;
            self.out.push('\n');
            self.out.push_str(&indent.repeat(depth));
        }
        Ok(())
    }

    /// Python writes only ASCII.
    fn string(&mut self, text: &str) {
        for c in serde_json::Value::from(text).to_string().chars() {
            if c < '\x7f' {
                self.out.push(c);
            } else {
                self.out.extend(
                    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
                );
            }
        }
    }
}

fn scalar_text(scalar: &Value) -> String {
    match scalar {
        Value::None => "null".to_owned(),
        Value::Bool(yes) => yes.to_string(),
        Value::Float(number) => {
            float_repr(*number).replace("inf", "Infinity").replace("nan", "NaN")
        }
        other => other.to_string(),
    }
}
