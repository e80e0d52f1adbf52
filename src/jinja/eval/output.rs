//! Where a template's text goes.

use crate::diagnostic::Result;
use crate::jinja::{Value, limits};

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub native: bool,
    pieces: usize,
    /// In native rendering, the first piece if it was a value.
    first_value: Option<Value>,
}

impl Output {
    pub fn native() -> Self {
        Self { native: true, ..Self::default() }
    }

    pub fn write_text(&mut self, text: &str) -> Result<()> {
        self.pieces += 1;
        self.text.push_str(text);
        limits::check_text(self.text.len())
    }

    pub fn write_value(&mut self, value: Value) -> Result<()> {
        self.pieces += 1;
        value.write_str(&mut self.text);
        if self.native && self.pieces == 1 {
            self.first_value = Some(value);
        }
        limits::check_text(self.text.len())
    }

    pub fn into_value(self) -> Value {
        self.first_value.filter(|_| self.pieces == 1).unwrap_or_else(|| self.text.into())
    }
}
