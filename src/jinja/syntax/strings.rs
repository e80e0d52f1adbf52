//! Reads text and string literals as Jinja2 does: with Python's escapes and one kind of line ending.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

use super::scan::end_of_string;

pub fn normalize_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

/// The value of one or more adjacent quoted strings, or `None` if an escape is malformed.
pub fn decode_literals(mut written: &str) -> Option<String> {
    let mut value = String::new();
    while written.starts_with(['\'', '"']) {
        let end = end_of_string(written.as_bytes(), 0)?;
        unescape(&normalize_newlines(&written[1..end - 1]), &mut value)?;
        written = written[end..].trim_start();
    }
    Some(value)
}

/// The character that a backslash and this letter stand for.
pub fn control_escape(letter: char) -> Option<char> {
    let index = "abfnrtv\\".find(letter)?;
    Some(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into())
}

pub fn unescape(text: &str, out: &mut String) -> Option<()> {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' {
            out.push(c);
            continue;
        }
        match chars.next()? {
            '\n' => {}
            quote @ ('\'' | '"') => out.push(quote),
            'N' if chars.peek() == Some(&'{') => return None,
            'x' => out.push(hex_escape(&mut chars, 2)?),
            'u' => out.push(hex_escape(&mut chars, 4)?),
            'U' => out.push(hex_escape(&mut chars, 8)?),
            first @ '0'..='7' => {
                let digits = std::iter::once(first)
                    .chain(std::iter::from_fn(|| chars.next_if(|c| c.is_digit(8))).take(2));
                out.push(char::from_u32(
                    digits.filter_map(|c| c.to_digit(8)).fold(0, |code, digit| code * 8 + digit),
                )?);
            }
            other => match control_escape(other) {
                Some(control) => out.push(control),
                None => out.extend(['\\', other]),
            },
        }
    }
    Some(())
}

fn hex_escape(chars: &mut Peekable<Chars>, digits: usize) -> Option<char> {
    let code = (0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}
