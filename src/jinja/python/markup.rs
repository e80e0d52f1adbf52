//! Text that `escape`, `safe` or `tojson` has marked as HTML. It is a string that is not escaped
//! again, and that escapes the plain strings which are put into it.

use pulldown_cmark::{Event, Parser};

use super::methods::{MethodOf, no_arguments};
use super::unicode::is_space;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Value, check_memory};

const ENTITIES: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")];

pub fn is_markup(value: &Value) -> bool {
    matches!(value, Value::Markup(_))
}

pub fn escape_text(text: &str) -> Value {
    let escaped =
        ENTITIES.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity));
    Value::Markup(escaped.into())
}

pub fn escape(value: &Value) -> Value {
    if is_markup(value) { value.clone() } else { escape_text(&value.to_text()) }
}

/// The methods that a plain string lacks.
pub fn method(name: &str) -> Option<MethodOf<Value>> {
    Some(match name {
        "striptags" => |_, text, name, args| no_arguments(name, args, strip_tags(&text.to_text())),
        "unescape" => |_, text, name, args| no_arguments(name, args, unescape(&text.to_text())),
        "escape" => |_, _, name, args| Ok(escape(&args.exactly(name, ["s"])?[0])),
        _ => return None,
    })
}

/// Also folds white space, and decodes entities.
pub fn strip_tags(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some((before, tag)) = rest.split_once('<')
        && let Some((_, after)) = tag.split_once(if tag.starts_with("!--") { "-->" } else { ">" })
    {
        kept.push_str(before);
        rest = after;
    }
    kept.push_str(rest);
    let words: Vec<_> = kept.split(is_space).filter(|word| !word.is_empty()).collect();
    unescape(&words.join(" "))
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '#');
        let Some((name, rest)) = piece.split_once(';').filter(|(name, _)| is_name(name)) else {
            out.extend(["&", piece]);
            continue;
        };
        // Markdown has all of HTML's entities.
        for event in Parser::new(&format!("&{name};")) {
            if let Event::Text(decoded) = event {
                out.push_str(&decoded);
            }
        }
        out.push_str(rest);
    }
    out
}

/// What was made from `source`: if that is markup, so are the strings in `result`.
pub fn like(source: &Value, result: Value) -> Value {
    let marked = |part: &Value| like(source, part.clone());
    match result {
        _ if !is_markup(source) => result,
        Value::Str(text) => Value::Markup(text),
        Value::List(parts) => parts.to_vec().iter().map(marked).collect(),
        Value::Tuple(parts) => Value::tuple(parts.iter().map(marked)),
        other => other,
    }
}

/// Refuses to format into markup what would come out escaped, which no SQL is meant to have.
pub fn check_inserted<'v>(values: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    for value in values.into_iter().filter(|value| !is_markup(value)) {
        if value.to_text().contains(['&', '<', '>', '\'', '"']) {
            bail!("{} would be escaped as HTML here; join `~ ''` to the text first", value.repr());
        }
    }
    Ok(())
}

/// The arguments with which the string method `name` does what markup's does.
pub fn method_arguments(name: &str, mut args: Args) -> Result<Args> {
    match (name, &mut args.positional[..]) {
        ("replace" | "ljust" | "rjust" | "center", [_, inserted, ..]) => {
            *inserted = escape(inserted)
        }
        ("join", [items]) => {
            let escaped = |item: &Value| check_memory().map(|()| escape(item));
            *items = items.items()?.iter().map(escaped).collect::<Result<_>>()?;
        }
        ("format" | "format_map", given) => {
            check_inserted(given.iter().chain(args.named.iter().map(|(_, value)| value)))?;
        }
        _ => {}
    }
    Ok(args)
}
