//! Where a template's text goes.

use crate::diagnostic::Result;
use crate::jinja::limits::{self, MAX_MAPPED_WRITES};
use crate::jinja::source_map::{Write, Writer};
use crate::jinja::syntax::tree::Span;
use crate::jinja::{SourceMap, Value};

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub native: bool,
    /// What wrote each piece, if it is to have a source map.
    pub writes: Option<Vec<Write>>,
    pieces: usize,
    /// In native rendering, the first piece if it was a value.
    first_value: Option<Value>,
}

impl Output {
    pub fn native() -> Self {
        Self { native: true, ..Self::default() }
    }

    pub fn mapped() -> Self {
        Self { writes: Some(Vec::new()), ..Self::default() }
    }

    pub fn write_text(&mut self, text: &str, literal: Span) -> Result<()> {
        let start = self.text.len();
        self.pieces += 1;
        self.text.push_str(text);
        self.record(start, literal, || Writer::Literal);
        limits::check_text(self.text.len())
    }

    pub fn write_value(
        &mut self,
        value: Value,
        expression: Span,
        map_of_value: Option<&SourceMap>,
    ) -> Result<()> {
        let start = self.text.len();
        self.pieces += 1;
        value.write_str(&mut self.text);
        self.record(start, expression, || {
            Writer::Expression(map_of_value.cloned().unwrap_or_default())
        });
        if self.native && self.pieces == 1 {
            self.first_value = Some(value);
        }
        limits::check_text(self.text.len())
    }

    #[inline]
    fn record(&mut self, start: usize, template: Span, writer: impl FnOnce() -> Writer) {
        if let Some(writes) = &mut self.writes
            && start < self.text.len()
            && writes.len() < MAX_MAPPED_WRITES
        {
            let output = Span { start: start as u32, end: self.text.len() as u32 };
            writes.push(Write { output, template, writer: writer() });
        }
    }

    pub fn into_value(self) -> Value {
        match self.first_value {
            Some(only) if self.pieces == 1 => only,
            _ => self.text.into(),
        }
    }
}
