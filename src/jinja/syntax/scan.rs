//! A quick scan for where tags begin and end, which steps over comments, raw blocks and strings.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

use super::tree::Source;
use crate::diagnostic::Result;

/// Whether the text opens any expression, statement or comment.
pub fn has_jinja(text: &str) -> bool {
    next_opening(text.as_bytes(), 0).is_some()
}

fn next_opening(bytes: &[u8], from: usize) -> Option<usize> {
    memchr_iter(b'{', &bytes[from..])
        .map(|at| from + at)
        .find(|at| matches!(bytes.get(at + 1), Some(b'{' | b'%' | b'#')))
}

pub struct Tag<'t> {
    /// The first word of a `{% %}` tag, and `None` for `{{ }}`.
    pub keyword: Option<&'t str>,
    pub whole: Range<usize>,
    /// From after the keyword to before the closing marks.
    pub rest: Range<usize>,
    pub trims_before: bool,
    pub trims_after: bool,
}

impl Tag<'_> {
    /// The opening marks and the keyword.
    pub fn head(&self) -> Range<usize> {
        self.whole.start..self.rest.start
    }
}

pub struct Tags<'t> {
    text: &'t str,
    source: &'t Source,
    position: usize,
}

impl<'t> Tags<'t> {
    pub fn new(text: &'t str, source: &'t Source) -> Self {
        Self { text, source, position: 0 }
    }

    pub fn next_tag(&mut self) -> Result<Option<Tag<'t>>> {
        let bytes = self.text.as_bytes();
        while let Some(start) = next_opening(bytes, self.position) {
            if bytes[start + 1] == b'#' {
                let length = memmem::find(&bytes[start + 2..], b"#}");
                let unclosed =
                    || self.source.error("this comment is never closed by `#}`", start..start + 2);
                self.position = start + 2 + length.ok_or_else(unclosed)? + 2;
                continue;
            }
            let tag = self.tag_at(start)?;
            self.position = tag.whole.end;
            if tag.keyword != Some("raw") {
                return Ok(Some(tag));
            }
            self.position =
                self.end_of_raw().ok_or_else(|| self.source.unclosed("raw", tag.head()))?;
        }
        Ok(None)
    }

    fn tag_at(&self, start: usize) -> Result<Tag<'t>> {
        let bytes = self.text.as_bytes();
        let is_statement = bytes[start + 1] == b'%';
        let is_marker = |at: usize| matches!(bytes.get(at), Some(b'-' | b'+'));
        let mut inside = start + 2 + usize::from(is_marker(start + 2));
        let keyword = is_statement.then(|| {
            let word = word_at(self.text, inside);
            inside = word.end;
            &self.text[word]
        });
        let close = self.closing_marks(start, inside, if is_statement { "%}" } else { "}}" })?;
        let end_of_rest = if close > inside && is_marker(close - 1) { close - 1 } else { close };
        Ok(Tag {
            keyword,
            whole: start..close + 2,
            rest: inside..end_of_rest,
            trims_before: bytes[start + 2] == b'-',
            trims_after: bytes[end_of_rest] == b'-',
        })
    }

    fn closing_marks(&self, start: usize, mut at: usize, marks: &str) -> Result<usize> {
        let bytes = self.text.as_bytes();
        let mut open_braces = 0usize;
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'}' if open_braces > 0 => open_braces -= 1,
                b'}' | b'%' if bytes[at..].starts_with(marks.as_bytes()) => return Ok(at),
                b'\'' | b'"' => {
                    let unclosed = || self.source.error("this string is never closed", at..at + 1);
                    at = end_of_string(bytes, at).ok_or_else(unclosed)? - 1;
                }
                b'{' => open_braces += 1,
                _ => {}
            }
            at += 1;
        }
        Err(self.source.error(format!("this tag is never closed by `{marks}`"), start..start + 2))
    }

    fn end_of_raw(&self) -> Option<usize> {
        memmem::find_iter(&self.text.as_bytes()[self.position..], b"{%").find_map(|at| {
            let inside = &self.text[self.position + at + 2..];
            let after = inside
                .strip_prefix(['-', '+'])
                .unwrap_or(inside)
                .trim_ascii_start()
                .strip_prefix("endraw")?
                .trim_ascii_start();
            let rest = after.strip_prefix(['-', '+']).unwrap_or(after).strip_prefix("%}")?;
            Some(self.text.len() - rest.len())
        })
    }
}

/// The name or number that follows any white space at `from`. It may be empty.
pub fn word_at(text: &str, from: usize) -> Range<usize> {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    start..start + rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())
}

/// The position after the quote that closes the string which opens at `start`.
pub fn end_of_string(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr(bytes[start], &bytes[at..])? + 1;
        let backslashes =
            bytes[start..at - 1].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}
