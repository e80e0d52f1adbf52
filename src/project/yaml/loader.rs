//! Builds the tree from the parser's events: anchors, merge keys, repeated keys, and the limits.

use std::borrow::Cow;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span};

use super::{Entry, Shape, Yaml};
use crate::HashMap;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result, SourceFile};
use crate::project::scalar::Scalar;

const MAX_DEPTH: usize = 200;
/// Each costs a fresh start on the file.
const MAX_MENDS: usize = 100;
/// How many values the aliases of one file may stand for, all told.
const MAX_ALIASED_VALUES: usize = 1_000_000;
/// Text counts as one more value for each so many bytes, since each use of it may be a copy.
const BYTES_PER_VALUE: usize = 32;
pub const DUPLICATE_KEY: &str = "DuplicateYAMLKeysDeprecation";

impl Yaml {
    /// Repeated keys are noted in `warnings`.
    pub fn parse(file: &Arc<SourceFile>, warnings: &mut Diagnostics) -> Result<Yaml> {
        // dbt trims the file, so a block scalar at its very end has no closing line break.
        let mut text = Cow::Borrowed(file.text.trim_end());
        let known = warnings.0.len();
        let mut mends_left = MAX_MENDS;
        loop {
            let error = match Yaml::load(file, &text, warnings)? {
                Ok(yaml) => return Ok(yaml),
                Err(error) => error,
            };
            if mends_left == 0 || !mend(text.to_mut(), &error) {
                return Err(invalid(file, &error));
            }
            mends_left -= 1;
            warnings.0.truncate(known);
        }
    }

    fn load(
        file: &Arc<SourceFile>,
        text: &str,
        warnings: &mut Diagnostics,
    ) -> Result<Result<Yaml, ScanError>> {
        let mut loader =
            Loader { file, warnings, open: Vec::new(), anchors: HashMap::default(), aliased: 0 };
        let mut document = None;
        for event in Parser::new_from_str(text) {
            let (event, span) = match event {
                Ok(read) => read,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(whole) = loader.take(event, span)?.filter(|whole| !whole.is_null())
                && document.replace(whole.clone()).is_some()
            {
                return Err(Diagnostic::error(
                    "a second YAML document starts here; a file holds one",
                )
                .at(&whole.place));
            }
        }
        Ok(Ok(document.unwrap_or_else(|| Yaml::null(Place::new(file, 0..0)))))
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
                    // As the file has it, since `mend` may have put another character in its place.
                    (false, _) if range.len() == 1 => {
                        Scalar::from_plain(&self.file.text[range.clone()])
                    }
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
        let mut merged = Vec::new();
        let mut own = Vec::with_capacity(items.len() / 2);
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

/// Rewrites, to the same length, what dbt's reader takes and the standard does not: a comment with
/// no space before it, and a lone `-` in brackets. Says whether `error` was one of these.
fn mend(text: &mut String, error: &ScanError) -> bool {
    let at = error.marker().byte_offset().unwrap_or(0);
    let line = text.get(at..).and_then(|rest| rest.lines().next()).unwrap_or_default();
    let mended = match error.kind() {
        ErrorKind::CommentNotSeparated if line.starts_with('#') => " ".repeat(line.len()),
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if line.starts_with('-') => "_".into(),
        _ => return false,
    };
    text.replace_range(at..at + mended.len(), &mended);
    true
}

fn invalid(file: &Arc<SourceFile>, error: &ScanError) -> Diagnostic {
    let at = error.marker().byte_offset().unwrap_or(0);
    let place = Place::new(file, at..at + 1);
    let error = Diagnostic::error(format!("invalid YAML: {}", error.info())).at(&place);
    match file.text.lines().nth(place.line() - 1) {
        Some(line) if line.contains(": {{") => {
            error.hint("put quotes around a value that starts with Jinja")
        }
        Some(line) if line.starts_with('\t') => error.hint("indent YAML with spaces, not tabs"),
        _ => error,
    }
}
