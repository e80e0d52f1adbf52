//! Python's `json.loads`, which takes `NaN`, and keeps every digit of an integer.

use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::limits::{self, MAX_VALUE_DEPTH};
use crate::jinja::python::numbers::parse_int;
use crate::jinja::{Dict, Value, check_memory};

pub fn from_json_text(text: &str) -> Result<Value> {
    let mut reader = Reader { rest: text };
    let value = reader.value(0)?;
    reader.skip_space();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.expected("the end")) }
}

struct Reader<'t> {
    rest: &'t str,
}

impl Reader<'_> {
    fn expected(&self, what: &str) -> Diagnostic {
        let found: String = self.rest.chars().take(20).collect();
        Diagnostic::error(format!("invalid JSON: expected {what} at `{found}`"))
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_VALUE_DEPTH {
            return Err(self.expected("less nesting"));
        }
        self.skip_space();
        let (word, value) = match self.rest.as_bytes() {
            [b'"', ..] => return self.string(),
            [b'[', ..] => return self.array(depth),
            [b'{', ..] => return self.object(depth),
            [b'n', ..] => ("null", Value::None),
            [b't', ..] => ("true", true.into()),
            [b'f', ..] => ("false", false.into()),
            [b'N', ..] => ("NaN", f64::NAN.into()),
            [b'I', ..] => ("Infinity", f64::INFINITY.into()),
            [b'-', b'I', ..] => ("-Infinity", f64::NEG_INFINITY.into()),
            _ => return self.number(),
        };
        if self.take(word) { Ok(value) } else { Err(self.expected("a value")) }
    }

    /// Reads what stands between two brackets, with commas between.
    fn members(
        &mut self,
        close: &str,
        mut read: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.rest = &self.rest[1..];
        let mut count = 0;
        while !self.take(close) {
            if count > 0 && !self.take(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            read(self)?;
            count += 1;
            limits::check_items(count)?;
        }
        check_memory()
    }

    fn array(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        self.members("]", |reader| reader.value(depth + 1).map(|item| items.push(item)))?;
        Ok(items.into())
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        let dict = Dict::default();
        self.members("}", |reader| {
            reader.skip_space();
            let key = reader.string()?;
            if !reader.take(":") {
                return Err(reader.expected("`:`"));
            }
            dict.insert(key, reader.value(depth + 1)?);
            Ok(())
        })?;
        Ok(dict.into())
    }

    fn string(&mut self) -> Result<Value> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { return Err(self.expected("a string")) };
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text.into())
    }

    fn number(&mut self) -> Result<Value> {
        let after =
            self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
        let text = &self.rest[..self.rest.len() - after.len()];
        // Ignoring it checks its form and not its size.
        let number = match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Ok(_) if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Value::Float),
            Ok(_) => parse_int(text, 10)?,
            Err(_) => None,
        };
        let number = number.ok_or_else(|| self.expected("a value"))?;
        self.rest = after;
        Ok(number)
    }
}
