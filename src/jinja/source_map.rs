//! Which part of a template wrote each part of its output.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Value;
use super::limits::{MAX_CALL_DEPTH, MAX_MAPPED_BYTES};
use super::syntax::tree::{Source, Span};
use crate::HashMap;
use crate::diagnostic::Place;

/// Leads from rendered text back to the files. The default one knows no places.
#[derive(Clone, Default)]
pub struct SourceMap {
    output: Option<Arc<MappedOutput>>,
    /// How much has been trimmed from the start of that output.
    offset: usize,
}

/// What one template, macro or block wrote.
struct MappedOutput {
    source: Source,
    writes: Vec<Write>,
    /// How many maps lie one inside another here.
    depth: usize,
}

pub(super) struct Write {
    /// Bytes of the output.
    pub output: Span,
    /// Bytes of the template.
    pub template: Span,
    pub writer: Writer,
}

pub(super) enum Writer {
    Literal,
    /// With the map of the expression's value.
    Expression(SourceMap),
}

impl SourceMap {
    pub(super) fn new(source: &Source, writes: Vec<Write>) -> Self {
        let inner_depths = writes.iter().map(|write| match &write.writer {
            Writer::Literal => 0,
            Writer::Expression(inner) => inner.depth(),
        });
        let depth = 1 + inner_depths.max().unwrap_or(0);
        let output = MappedOutput { source: source.clone(), writes, depth };
        Self { output: Some(Arc::new(output)), offset: 0 }
    }

    /// The innermost of [`Self::places_of`].
    pub fn place_of(&self, range: Range<usize>) -> Option<Place> {
        self.places_of(range).into_iter().next()
    }

    /// What wrote these bytes of the rendered text, innermost first: the literal text or the
    /// expression, and then each expression that passed it on. A range that several writes
    /// share is cut to the first.
    pub fn places_of(&self, range: Range<usize>) -> Vec<Place> {
        let Some(output) = &self.output else { return Vec::new() };
        let start = range.start + self.offset;
        let begun = output.writes.partition_point(|write| write.output.start as usize <= start);
        let Some(write) = output.writes[..begun].last() else { return Vec::new() };
        let written = Range::from(write.output);
        if start > written.end {
            return Vec::new();
        }
        let end = (range.end + self.offset).clamp(start, written.end);
        let within = start - written.start..end - written.start;
        match &write.writer {
            Writer::Literal => vec![output.source.place_in_literal(write.template, within)],
            Writer::Expression(inner) => {
                let mut places = inner.places_of(within);
                places.push(output.source.place(write.template));
                places
            }
        }
    }

    fn depth(&self) -> usize {
        self.output.as_ref().map_or(0, |output| output.depth)
    }
}

impl fmt::Debug for SourceMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SourceMap({:?})", self.place_of(0..0))
    }
}

/// The maps of the strings that macros and blocks have made. A string is known by its address,
/// so that values carry nothing extra.
#[derive(Default)]
pub(super) struct SourceMaps {
    /// Each holds its string, whose address so cannot pass to another.
    by_address: HashMap<usize, (Arc<str>, SourceMap)>,
    bytes_held: usize,
}

impl SourceMaps {
    pub fn get(&self, value: &Value) -> Option<&SourceMap> {
        let (_, map) = self.by_address.get(&value.as_str()?.as_ptr().addr())?;
        Some(map)
    }

    pub fn insert(&mut self, value: &Value, map: SourceMap) {
        let (Value::Str(text), Some(output)) = (value, &map.output) else { return };
        // A loop can wrap a text in itself without end, and maps are read and dropped by recursion.
        if output.depth > MAX_CALL_DEPTH {
            return;
        }
        if self.bytes_held > MAX_MAPPED_BYTES {
            *self = Self::default();
        }
        self.bytes_held +=
            text.len() + size_of::<MappedOutput>() + output.writes.capacity() * size_of::<Write>();
        self.by_address.insert(text.as_ptr().addr(), (text.clone(), map));
    }

    /// Gives `trimmed` its part of the map of `whole`.
    pub fn insert_trimmed(&mut self, whole: &Value, trimmed: &Value) {
        let Some(mut map) = self.get(whole).cloned() else { return };
        map.offset += whole.to_text().find(&*trimmed.to_text()).unwrap_or(0);
        self.insert(trimmed, map);
    }
}
