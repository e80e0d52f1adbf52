//! YAML as dbt reads it (version 1.1, later keys win), with the place of every key and value.

use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, Span};

use super::scalar::Scalar;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result, SourceFile};
use crate::jinja::Value;
use crate::{HashMap, Json};

pub const MAX_DEPTH: usize = 200;
/// How many values the aliases of one file may stand for, all told.
pub const MAX_ALIASED_VALUES: usize = 1_000_000;
/// Text counts as one more value for each so many bytes, since each use of it may be a copy.
const BYTES_PER_VALUE: usize = 32;
pub const DUPLICATE_KEY: &str = "DuplicateYAMLKeysDeprecation";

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

impl Yaml {
    /// Repeated keys are noted in `warnings`.
    pub fn parse(file: &Arc<SourceFile>, warnings: &mut Diagnostics) -> Result<Yaml> {
        let mut loader =
            Loader { file, warnings, open: Vec::new(), anchors: HashMap::default(), aliased: 0 };
        let mut document = None;
        // dbt trims the file, so a block scalar at its very end has no closing line break.
        for event in Parser::new_from_str(file.text.trim_end()) {
            let (event, span) = event.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(0);
                let place = Place::new(file, at..at + 1);
                let error = Diagnostic::error(format!("invalid YAML: {}", error.info())).at(&place);
                match file.text.lines().nth(place.line() - 1) {
                    Some(line) if line.contains(": {{") => {
                        error.hint("put quotes around a value that starts with Jinja")
                    }
                    Some(line) if line.starts_with('\t') => {
                        error.hint("indent YAML with spaces, not tabs")
                    }
                    _ => error,
                }
            })?;
            if let Some(whole) = loader.take(event, span)?.filter(|whole| !whole.is_null())
                && document.replace(whole.clone()).is_some()
            {
                return Err(Diagnostic::error(
                    "a second YAML document starts here; a file holds one",
                )
                .at(&whole.place));
            }
        }
        Ok(document.unwrap_or_else(|| Yaml::null(Place::new(file, 0..0))))
    }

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
            Shape::Map(entries) => Value::dict(entries.iter().map(|entry| {
                let key = entry
                    .typed_key
                    .as_ref()
                    .map_or_else(|| Value::from(&*entry.name), |key| key.to_value());
                (key, entry.value.to_value())
            })),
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

/// A value with what it would come to if its aliases were written out.
#[derive(Clone)]
struct Measured {
    yaml: Yaml,
    size: usize,
    depth: usize,
}

struct OpenCollection {
    /// For a mapping, keys and values in turn.
    items: Vec<Yaml>,
    anchor: usize,
    start: usize,
    size: usize,
    depth: usize,
}

struct Loader<'l> {
    file: &'l Arc<SourceFile>,
    warnings: &'l mut Diagnostics,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Measured>,
    aliased: usize,
}

impl Loader<'_> {
    /// Takes one event, and returns the document if that completes it.
    fn take(&mut self, event: Event, span: Span) -> Result<Option<Yaml>> {
        let range = span.start.byte_offset().unwrap_or(0)..span.end.byte_offset().unwrap_or(0);
        let (done, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = match tag {
                    Some(tag) => tag.suffix() == "str",
                    None => !matches!(style, ScalarStyle::Plain { .. }),
                };
                let size = 1 + value.len() / BYTES_PER_VALUE;
                // The parser ends a block with a line break even where the trimmed file has none.
                let is_last_block =
                    matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. })
                        && range.end >= self.file.text.trim_end().len();
                let scalar = match (is_text, is_last_block) {
                    (false, _) => Scalar::from_plain(&value),
                    (true, true) => Scalar::Text(value.trim_end_matches('\n').into()),
                    (true, false) => Scalar::Text(value.into()),
                };
                let yaml =
                    Yaml { shape: Shape::Scalar(scalar), place: Place::new(self.file, range) };
                (Measured { yaml, size, depth: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                (self.alias(anchor_id, &Place::new(self.file, range))?, 0)
            }
            Event::SequenceStart { anchor_id: anchor, .. }
            | Event::MappingStart { anchor_id: anchor, .. } => {
                self.check_depth(1, &Place::new(self.file, range.clone()))?;
                self.open.push(OpenCollection {
                    items: Vec::new(),
                    anchor,
                    start: range.start,
                    size: 1,
                    depth: 0,
                });
                return Ok(None);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(None) };
                let end = open
                    .items
                    .last()
                    .map_or(range.end, |last| last.place.range().end)
                    .max(open.start);
                let shape = match event {
                    Event::SequenceEnd { .. } => Shape::List(open.items.into()),
                    _ => Shape::Map(self.entries(open.items)?.into()),
                };
                let yaml = Yaml { shape, place: Place::new(self.file, open.start..end) };
                (Measured { yaml, size: open.size, depth: open.depth + 1 }, open.anchor)
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, done.clone());
        }
        let Some(parent) = self.open.last_mut() else { return Ok(Some(done.yaml)) };
        parent.size += done.size;
        parent.depth = parent.depth.max(done.depth);
        parent.items.push(done.yaml);
        Ok(None)
    }

    fn alias(&mut self, anchor: usize, place: &Place) -> Result<Measured> {
        let Some(found) = self.anchors.get(&anchor).cloned() else {
            return Err(
                Diagnostic::error("this alias stands inside the value that it names").at(place)
            );
        };
        self.aliased += found.size;
        if self.aliased > MAX_ALIASED_VALUES {
            let message =
                format!("this file's aliases expand past the limit of {MAX_ALIASED_VALUES} values");
            return Err(Diagnostic::error(message).at(place));
        }
        self.check_depth(found.depth, place)?;
        Ok(found)
    }

    fn check_depth(&self, more: usize, place: &Place) -> Result<()> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(Diagnostic::error(format!(
                "YAML is nested past the limit of {MAX_DEPTH} levels"
            ))
            .at(place));
        }
        Ok(())
    }

    fn entries(&mut self, items: Vec<Yaml>) -> Result<Vec<Entry>> {
        let (mut merged, mut own) = (Vec::new(), Vec::with_capacity(items.len() / 2));
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            let Shape::Scalar(scalar) = key.shape else {
                let error = key.error("a key must be text, not a list or mapping");
                return Err(error.hint("put quotes around a value that starts with Jinja"));
            };
            match scalar {
                // Of several merged mappings the first wins, so it goes last.
                Scalar::Text(name) if &*name == "<<" => {
                    merged
                        .extend(value.one_or_many().iter().rev().flat_map(Yaml::entries).cloned());
                }
                Scalar::Text(name) => {
                    own.push(Entry { name, typed_key: None, place: key.place, value })
                }
                other => {
                    let name = key.place.text().into();
                    own.push(Entry {
                        name,
                        typed_key: Some(Box::new(other)),
                        place: key.place,
                        value,
                    });
                }
            }
        }
        let own = keep_last(own, |earlier, later| {
            let message =
                format!("the key '{}' stands twice, and only the later one counts", later.name);
            let warning = Diagnostic::warning(DUPLICATE_KEY, message).at(&later.place);
            self.warnings.push(
                warning
                    .also("this one is lost", &earlier.place)
                    .hint("merge the two under one key"),
            );
        });
        if merged.is_empty() {
            return Ok(own);
        }
        merged.extend(own);
        Ok(keep_last(merged, |_, _| {}))
    }
}

/// One entry for each key: the last one's value in the first one's position.
fn keep_last(entries: Vec<Entry>, mut repeated: impl FnMut(&Entry, &Entry)) -> Vec<Entry> {
    const FEW: usize = 12;
    let is_first = |(at, entry): (usize, &Entry)| {
        entries[..at].iter().all(|earlier| earlier.name != entry.name)
    };
    if entries.len() <= FEW && entries.iter().enumerate().all(is_first) {
        return entries;
    }
    let mut kept = indexmap::IndexMap::<Box<str>, Entry>::new();
    for entry in entries {
        if let Some(earlier) = kept.get(&entry.name) {
            repeated(earlier, &entry);
        }
        kept.insert(entry.name.clone(), entry);
    }
    kept.into_values().collect()
}
