//! Python's `str()` and `repr()`.

use std::fmt::{self, Write};

use super::{Dict, List, Value, walk};
use crate::jinja::limits::MAX_TEXT_BYTES;
use crate::jinja::python::unicode::{UNPRINTABLE, escaped};

impl Value {
    /// Appends Python's `str()` of it.
    pub fn write_str(&self, out: &mut String) {
        match self {
            Value::Str(text) | Value::Markup(text) => out.push_str(text),
            Value::Undefined(_) => {}
            Value::Decimal(number) => append(out, number),
            Value::Object(object) => {
                walk::inside(self, || object.write_str(out)).unwrap_or_else(|| out.push_str("..."))
            }
            other => other.write_repr(out),
        }
    }

    /// A container that is inside itself, or nested past the limits, appears as `[...]`.
    pub fn repr(&self) -> String {
        let mut out = String::new();
        self.write_repr(&mut out);
        out
    }

    fn write_repr(&self, out: &mut String) {
        match self {
            Value::Undefined(_) => out.push_str("Undefined"),
            Value::None => out.push_str("None"),
            Value::Bool(yes) => out.push_str(if *yes { "True" } else { "False" }),
            Value::Int(number) => append(out, number),
            Value::BigInt(number) => append(out, number),
            Value::Float(number) => out.push_str(&float_repr(*number)),
            Value::Decimal(number) => append(out, format_args!("Decimal('{number}')")),
            Value::Str(text) => write_quoted(text, out),
            Value::Markup(text) => {
                out.push_str("Markup(");
                write_quoted(text, out);
                out.push(')');
            }
            Value::List(list) => {
                self.write_items("[", "]", out, || list.to_vec(), Value::write_repr)
            }
            Value::Tuple(items) => {
                let close = if items.len() == 1 { ",)" } else { ")" };
                self.write_items("(", close, out, || items.to_vec(), Value::write_repr);
            }
            Value::Dict(dict) => {
                let write_entry = |(key, value): &(Value, Value), out: &mut String| {
                    key.write_repr(out);
                    out.push_str(": ");
                    value.write_repr(out);
                };
                self.write_items("{", "}", out, || dict.entries(), write_entry);
            }
            Value::Function(_) => out.push_str("<function>"),
            Value::Object(object) => {
                out.push_str(walk::inside(self, || object.repr()).as_deref().unwrap_or("..."))
            }
        }
    }

    fn write_items<T>(
        &self,
        open: &str,
        close: &str,
        out: &mut String,
        items: impl FnOnce() -> Vec<T>,
        write_item: impl Fn(&T, &mut String),
    ) {
        out.push_str(open);
        let write_all = || {
            for (index, item) in items().iter().enumerate() {
                // Whoever uses the text refuses it at this length.
                if out.len() > MAX_TEXT_BYTES {
                    break;
                }
                out.push_str(if index == 0 { "" } else { ", " });
                write_item(item, out);
            }
        };
        walk::inside(self, write_all).unwrap_or_else(|| out.push_str("..."));
        out.push_str(close);
    }
}

fn append(out: &mut String, shown: impl fmt::Display) {
    let _ = write!(out, "{shown}");
}

fn write_quoted(text: &str, out: &mut String) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if c == quote || c == '\\' => out.extend(['\\', c]),
            c if UNPRINTABLE.has(c) => out.push_str(&escaped(c)),
            c => out.push(c),
        }
    }
    out.push(quote);
}

pub fn float_repr(number: f64) -> String {
    // Rust turns to an exponent at the same sizes as Python.
    let shortest = with_even_last_digit(format!("{number:?}"), number);
    match shortest.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ if number.is_nan() => "nan".to_owned(),
        _ => shortest,
    }
}

/// Where two last digits are equally near, Rust's shortest spelling has the greater and Python's
/// the even one. Rounding to as many places finds that.
fn with_even_last_digit(shortest: String, number: f64) -> String {
    let (digits, exponent) = shortest.split_once('e').unwrap_or((&shortest, ""));
    let Some((_, fraction)) = digits.split_once('.') else { return shortest };
    if digits.len() <= f64::DIGITS as usize {
        return shortest;
    }
    let places = fraction.len();
    let rounded = if exponent.is_empty() {
        format!("{number:.places$}")
    } else {
        format!("{number:.places$e}")
    };
    if rounded.parse() == Ok(number) { rounded } else { shortest }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_text())
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repr())
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&Value::List(self.clone()), f)
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&Value::Dict(self.clone()), f)
    }
}
