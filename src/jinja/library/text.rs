//! Filters that make text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::json::to_indented_json;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::numbers::to_float;
use crate::jinja::python::operators::{Operator, operate};
use crate::jinja::python::strings::{self, byte_offset};
use crate::jinja::python::unicode::{is_space, is_word_part};
use crate::jinja::python::{dicts, markup};
use crate::jinja::{Args, Interpreter, Keys, Value, limits};

pub fn replace(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [old, new, count] = args.or_none("replace", 2, ["old", "new", "count"])?;
    strings::replace(&value.to_text(), &old.to_text(), &new.to_text(), &count)
}

pub fn recased(value: Value, args: Args, name: &str, recase: fn(&str) -> String) -> Result<Value> {
    no_arguments(name, args, markup::like(&value, recase(&value.to_text()).into()))
}

pub fn trim(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let trimmed = markup::like(&value, strings::strip(&value.to_text(), "trim", args)?);
    if let Some(maps) = &mut vm.source_maps {
        maps.insert_trimmed(&value, &trimmed);
    }
    Ok(trimmed)
}

/// Unlike the method, it begins a word only after a space, a hyphen or an opening bracket.
pub fn title(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let mut out = String::new();
    for word in value.to_text().split_inclusive(|c| is_space(c) || "-({[<".contains(c)) {
        let (initial, rest) = word.split_at(byte_offset(word, 1));
        out.extend([initial.to_uppercase(), rest.to_lowercase()]);
    }
    no_arguments("title", args, out)
}

pub fn center(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [width] = args.or_none("center", 0, ["width"])?;
    Ok(markup::like(&value, strings::justify(&value.to_text(), "center", width.size_or(80)?, " ")?))
}

pub fn format(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let values = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => Value::tuple(args.positional),
        (true, false) => Value::dict(args.named),
        (false, false) => bail!("`format` takes values by position or by name, but not both"),
    };
    operate(&markup::like(&value, value.to_text().into()), Operator::Remainder, &values)
}

/// An indent is given as its text or as a number of spaces.
fn indentation(width: &Value) -> Result<Value> {
    if width.as_str().is_some() {
        Ok(width.clone())
    } else {
        strings::justify("", "ljust", width.size_or(4)?, " ")
    }
}

pub fn indent(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [width, first, blank] = args.or_none("indent", 0, ["width", "first", "blank"])?;
    let indentation = indentation(&width)?;
    let text = value.to_text() + "\n";
    let mut out = String::new();
    for (index, (line, _)) in strings::lines(&text).enumerate() {
        out.push_str(if index == 0 { "" } else { "\n" });
        if if index == 0 { first.is_true() } else { blank.is_true() || !line.is_empty() } {
            indentation.write_str(&mut out);
        }
        out.push_str(line);
        limits::check_text(out.len())?;
    }
    Ok(markup::like(&value, out.into()))
}

pub fn truncate(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [length, cuts_words, end, leeway] =
        args.or_none("truncate", 0, ["length", "killwords", "end", "leeway"])?;
    let text = value.to_text();
    let length = length.size_or(255)?;
    let end = end.str_or("...")?;
    let Some(room) = length.checked_sub(end.chars().count()) else {
        bail!("`truncate` needs room for `{end}`")
    };
    if text.chars().count() <= length + leeway.size_or(5)? {
        return Ok(value.clone());
    }
    let kept = &text[..byte_offset(&text, room)];
    let kept = match kept.rsplit_once(' ') {
        Some((whole_words, _)) if !cuts_words.is_true() => whole_words,
        _ => kept,
    };
    operate(&markup::like(&value, kept.into()), Operator::Add, &end.into())
}

pub fn wordcount(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let text = value.to_text();
    no_arguments(
        "wordcount",
        args,
        text.split(|c| !is_word_part(c)).filter(|word| !word.is_empty()).count(),
    )
}

const ESCAPED_IN_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_QUERY.remove(b'/');

pub fn urlencode(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let quote = |value: &Value, escaped| utf8_percent_encode(&value.to_text(), escaped).to_string();
    if value.as_str().is_some() || value.length().is_none() {
        return no_arguments("urlencode", args, quote(&value, ESCAPED_IN_PATH));
    }
    let pairs = match value.entries() {
        Some(entries) => entries,
        None => vm.items_of(&value)?.iter().map(dicts::as_pair).collect::<Result<_>>()?,
    };
    let mut query = String::new();
    for (key, value) in pairs {
        let [key, value] = [key, value].map(|part| quote(&part, ESCAPED_IN_QUERY));
        query.extend([if query.is_empty() { "" } else { "&" }, &key, "=", &value]);
        limits::check_text(query.len())?;
    }
    no_arguments("urlencode", args, query.replace("%20", "+"))
}

pub fn filesizeformat(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [binary] = args.or_none("filesizeformat", 0, ["binary"])?;
    let bytes = to_float(&value)?.ok_or_else(|| value.is_not("a number"))?;
    let (base, prefixes, unit) =
        if binary.is_true() { (1024f64, b"KMGTPEZY", "iB") } else { (1000f64, b"kMGTPEZY", "B") };
    Ok(Value::from(match (1..=8).take_while(|power| bytes >= base.powi(*power)).last() {
        None if bytes == 1.0 => "1 Byte".to_owned(),
        None => format!("{} Bytes", bytes as i64),
        Some(power) => format!(
            "{:.1} {}{unit}",
            bytes / base.powi(power),
            char::from(prefixes[power as usize - 1])
        ),
    }))
}

/// Jinja's filter sorts keys, and escapes what would be markup in HTML.
pub fn tojson(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [indent] = args.or_none("tojson", 0, ["indent"])?;
    let indent = if indent.is_none() { indent } else { indentation(&indent)? };
    let json = to_indented_json(&value, Keys::Sorted, indent.as_str())?;
    let escape = |json: String, c| json.replace(c, &format!("\\u{:04x}", c as u32));
    Ok(Value::Markup("<>&'".chars().fold(json, escape).into()))
}
