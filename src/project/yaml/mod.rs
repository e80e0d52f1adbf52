//! YAML as dbt reads it (version 1.1, later keys win), with the place of every key and value.

mod loader;

use std::sync::Arc;

pub use loader::DUPLICATE_KEY;

use super::scalar::Scalar;
use crate::Json;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result, SourceFile};
use crate::jinja::Value;

#[derive(Clone, Debug)]
pub struct Yaml {
    pub shape: Shape,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Scalar),
    List(Arc<[Yaml]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// The key as text, whatever its type.
    pub name: Box<str>,
    /// The key itself, where it is not text.
    typed_key: Option<Box<Scalar>>,
    pub place: Place,
    pub value: Yaml,
}

impl Entry {
    pub fn has_text_key(&self) -> bool {
        self.typed_key.is_none()
    }

    /// As a template sees it.
    pub fn key(&self) -> Value {
        self.typed_key.as_ref().map_or_else(|| Value::from(&*self.name), |key| key.to_value())
    }
}

impl Yaml {
    /// YAML that is no file of the project: a flag's value, a template's string.
    pub fn parse_text(name: &str, text: &str) -> Result<Yaml> {
        Self::parse(&SourceFile::new(name, text), &mut Diagnostics::default())
    }

    pub fn null(place: Place) -> Yaml {
        Yaml { shape: Shape::Scalar(Scalar::Null), place }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Scalar::Null))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar(Scalar::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// Its entries if it is a mapping, and otherwise none.
    pub fn entries(&self) -> &[Entry] {
        match &self.shape {
            Shape::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| &*entry.name == key)
    }

    /// The value of `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    pub fn require(&self, key: &str, owner: &str) -> Result<&Yaml> {
        self.get(key).ok_or_else(|| match self.is_map() {
            true => self.error(format!("{owner} needs `{key}`")),
            false => self.error(format!("{owner} must be a mapping with `{key}`")),
        })
    }

    /// The list under `key`, empty if there is none.
    pub fn list(&self, key: &str) -> Result<&[Yaml]> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Yaml { shape: Shape::List(items), .. }) => Ok(items),
            Some(other) => Err(other
                .error(format!("`{key}` must be a list"))
                .hint("start each item with `- `")),
        }
    }

    /// The entries under `key`, none if it is absent.
    pub fn map(&self, key: &str) -> Result<&[Entry]> {
        match self.get(key) {
            Some(other) if !other.is_map() => {
                Err(other.error(format!("`{key}` must be a mapping")))
            }
            found => Ok(found.map_or(&[], Yaml::entries)),
        }
    }

    /// Refuses anything but a mapping with these keys at most.
    pub fn allow_keys(&self, known: &[&str]) -> Result<()> {
        let listed = || format!("the keys here are {}", known.join(", "));
        if !self.is_map() && !self.is_null() {
            return Err(self.error("expected a mapping").hint(listed()));
        }
        let Some(entry) = self.entries().iter().find(|entry| !known.contains(&&*entry.name)) else {
            return Ok(());
        };
        let error = Diagnostic::error(format!("unknown key `{}`", entry.name)).at(&entry.place);
        Err(error.hint(listed()).suggest(&entry.name, known))
    }

    /// Its items if it is a list, and otherwise itself alone.
    pub fn one_or_many(&self) -> &[Yaml] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Scalar(Scalar::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// This mapping with `other`'s entries in place of its own.
    pub fn overlaid(&self, other: &Yaml) -> Yaml {
        let kept = self.entries().iter().filter(|entry| other.entry(&entry.name).is_none());
        Yaml {
            shape: Shape::Map(kept.chain(other.entries()).cloned().collect()),
            place: self.place.clone(),
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(&self.place)
    }

    /// As written, with no Jinja rendered.
    pub fn to_json(&self) -> Json {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.to_json(),
            Shape::List(items) => items.iter().map(Yaml::to_json).collect(),
            Shape::Map(entries) => {
                entries.iter().map(|entry| (&*entry.name, entry.value.to_json())).collect()
            }
        }
    }

    /// As a template sees it: dates are dates, and keys keep their types.
    pub fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.to_value(),
            Shape::List(items) => items.iter().map(Yaml::to_value).collect(),
            Shape::Map(entries) => {
                Value::dict(entries.iter().map(|entry| (entry.key(), entry.value.to_value())))
            }
        }
    }

    /// Calls `visit` with each text value at any depth.
    pub fn each_text<'y>(&'y self, visit: &mut impl FnMut(&'y str, &'y Place)) {
        match &self.shape {
            Shape::Scalar(Scalar::Text(text)) => visit(text, &self.place),
            Shape::Scalar(_) => {}
            Shape::List(items) => items.iter().for_each(|item| item.each_text(visit)),
            Shape::Map(entries) => entries.iter().for_each(|entry| entry.value.each_text(visit)),
        }
    }
}
