//! Transcripts spell JSON, line breaks and errors as Python does, since they were first recorded
//! from Python, beside dbt.

use std::{fmt, io};

use serde_json::Value;

/// The name of the exception that Python would raise.
pub struct Exception(String);

impl Exception {
    pub fn new(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<io::Error> for Exception {
    fn from(error: io::Error) -> Self {
        Self::new(match error.kind() {
            io::ErrorKind::NotFound => "FileNotFoundError",
            io::ErrorKind::PermissionDenied => "PermissionError",
            io::ErrorKind::IsADirectory => "IsADirectoryError",
            io::ErrorKind::NotADirectory => "NotADirectoryError",
            io::ErrorKind::InvalidData => "UnicodeDecodeError",
            io::ErrorKind::TimedOut => "TimeoutExpired",
            _ => "OSError",
        })
    }
}

impl From<serde_json::Error> for Exception {
    fn from(_: serde_json::Error) -> Self {
        Self::new("JSONDecodeError")
    }
}

impl From<duckdb::Error> for Exception {
    /// DuckDB's `Out of Range Error: ...` is Python's `OutOfRangeException`.
    fn from(error: duckdb::Error) -> Self {
        let message = error.to_string();
        match message.split_once(" Error:") {
            None => Self::new("Error"),
            Some(("TransactionContext", _)) => Self::new("TransactionException"),
            Some((kind, _)) => {
                let words = kind.split_whitespace().map(capitalized);
                Self(words.collect::<String>() + "Exception")
            }
        }
    }
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// `shlex.split`.
pub fn shell_words(text: &str) -> Result<Vec<String>, Exception> {
    shlex::split(text).ok_or(Exception::new("ValueError"))
}

pub fn universal_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `str.splitlines`.
pub fn lines(text: &str) -> Vec<String> {
    let is_break =
        |c| matches!(c, '\n'..='\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    universal_newlines(text).split_terminator(is_break).map(str::to_owned).collect()
}

/// `json.dumps`.
pub fn json(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| format!("{}: {}", string(key), json(value));
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        Value::String(text) => string(text),
        Value::Number(number) if number.is_f64() => float(number.as_f64().expect("it is a float")),
        _ => value.to_string(),
    }
}

fn string(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Value::from(text).to_string().encode_utf16().map(escape).collect()
}

/// Rust turns to an exponent at the same sizes as Python, but does not sign or pad it.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            format!("{digits}e{:+03}", exponent.parse::<i32>().expect("an exponent is an integer"))
        }
        None => text,
    }
}

#[test]
fn json_is_spelled_as_python_spells_it() {
    let value = serde_json::json!({"b": [1, 2.0, 1e16, 1.5e-5, null], "å": "🦆\n\"\x7f"});
    let expected = r#"{"b": [1, 2.0, 1e+16, 1.5e-05, null], "\u00e5": "\ud83e\udd86\n\"\u007f"}"#;
    assert_eq!(json(&value), expected);
}
