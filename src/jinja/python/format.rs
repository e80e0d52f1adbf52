//! `str.format` and the `%` operator on strings.

use super::access::{attribute, item_or_undefined};
use super::numbers::truncate;
use super::spec::{Spec, take_number, take_one_of};
use super::unicode::escaped;
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::{Args, Value, limits};

/// Python's `str.format`.
pub fn format_text(template: &str, args: Args) -> Result<String> {
    Fields { args, next_position: 0 }.fill(template, Level::Template)
}

struct Fields {
    args: Args,
    next_position: usize,
}

/// Where a field stands. A field's spec may have fields of its own, but theirs may not.
#[derive(Clone, Copy)]
enum Level {
    Template,
    Spec,
}

impl Fields {
    fn fill(&mut self, mut rest: &str, level: Level) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            out.push_str(&rest[..at]);
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let ("{", Some(end)) = (brace, closing_brace(after)) else {
                bail!(
                    "the format string has a lone `{brace}`; to show one, write `{brace}{brace}`"
                );
            };
            out.push_str(&self.field(&after[..end], level)?);
            limits::check_text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, level: Level) -> Result<String> {
        let (path, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = match path.split_once('!') {
            None => self.find(path)?,
            Some((path, "s")) => self.find(path)?.to_text().into(),
            Some((path, "r")) => self.find(path)?.repr().into(),
            Some((path, "a")) => ascii(&self.find(path)?),
            Some((_, other)) => {
                bail!("`!{other}` is not a conversion; there are `!s`, `!r` and `!a`")
            }
        };
        let spec = match level {
            Level::Template => self.fill(spec, Level::Spec)?,
            Level::Spec => spec.to_owned(),
        };
        if spec.is_empty() {
            return Ok(value.to_text().into_owned());
        }
        let own_way = if let Value::Object(object) = &value { object.format(&spec) } else { None };
        own_way.unwrap_or_else(|| Spec::parse(&spec, &value)?.apply(&value))
    }

    fn find(&mut self, path: &str) -> Result<Value> {
        let (first, mut rest) = split_at_accessor(path);
        let position = first.parse().ok().or_else(|| {
            self.next_position += usize::from(first.is_empty());
            first.is_empty().then(|| self.next_position - 1)
        });
        let found = match position {
            Some(position) => self.args.positional.get(position),
            None => {
                self.args.named.iter().find(|(name, _)| **name == *first).map(|(_, value)| value)
            }
        };
        let mut value = found.cloned().ok_or_else(|| {
            Diagnostic::error(format!("`format` has no argument for `{{{first}}}`"))
        })?;
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix('.') {
                let (name, after) = split_at_accessor(after);
                (value, rest) =
                    (attribute(&value, name).unwrap_or_else(|| Value::undefined(name)), after);
            } else if let Some((key, after)) =
                rest.strip_prefix('[').and_then(|after| after.split_once(']'))
            {
                (value, rest) = (
                    item_or_undefined(&value, &key.parse().map_or_else(|_| key.into(), Value::Int)),
                    after,
                );
            } else {
                bail!("`{{{path}}}` is not a valid field of a format string");
            }
        }
        Ok(value)
    }
}

/// Python's `ascii()`.
fn ascii(value: &Value) -> Value {
    let spelled = |c: char| if c.is_ascii() { c.to_string() } else { escaped(c) };
    value.repr().chars().map(spelled).collect::<String>().into()
}

fn split_at_accessor(path: &str) -> (&str, &str) {
    path.split_at(path.find(['.', '[']).unwrap_or(path.len()))
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}

/// Python's `template % values`.
pub fn format_percent(mut template: &str, values: &Value) -> Result<String> {
    let values = &match values {
        Value::Object(_) => values.as_base_type().unwrap_or_else(|| values.clone()),
        _ => values.clone(),
    };
    let mut unused =
        if let Value::Tuple(items) = values { items } else { std::slice::from_ref(values) }.iter();
    let mut out = String::new();
    while let Some((before, mut rest)) = template.split_once('%') {
        out.push_str(before);
        if take_one_of(&mut rest, "%").is_some() {
            out.push('%');
        } else {
            let mut next = || {
                unused
                    .next()
                    .cloned()
                    .ok_or_else(|| Diagnostic::error("the format string needs more values"))
            };
            out.push_str(&percent_field(&mut rest, values, &mut next)?);
            limits::check_text(out.len())?;
        }
        template = rest;
    }
    // Python lets anything that could be subscripted go unused.
    if unused.next().is_some()
        && !values.is_mapping()
        && !matches!(values, Value::List(_) | Value::Undefined(_))
    {
        bail!("the format string does not use all of its values");
    }
    Ok(out + template)
}

fn percent_field(
    rest: &mut &str,
    values: &Value,
    next: &mut dyn FnMut() -> Result<Value>,
) -> Result<String> {
    let mut named = None;
    if let Some((key, after)) = rest.strip_prefix('(').and_then(|after| after.split_once(')')) {
        named = Some(
            values
                .attr(key)
                .ok_or_else(|| Diagnostic::error(format!("there is no value for `%({key})`")))?,
        );
        *rest = after;
    }
    let flags: String = std::iter::from_fn(|| take_one_of(rest, "-+ #0")).collect();
    let mut size = |rest: &mut &str| match take_one_of(rest, "*") {
        Some(_) => next()?.need_int(),
        None => Ok(take_number(rest).unwrap_or(0).try_into().unwrap_or(i64::MAX)),
    };
    let width = size(rest)?;
    let precision = take_one_of(rest, ".").map(|_| size(rest)).transpose()?;
    let precision = precision.map(|precision| precision.max(0) as usize);
    let is_left_aligned = flags.contains('-') || width < 0;
    take_one_of(rest, "hlL");
    let Some(kind) = take_one_of(rest, "sracdiuoxXeEfFgG") else {
        return Err(Diagnostic::error("a `%` in the format string has no valid type after it")
            .hint("to show one, write `%%`"));
    };
    let value = named.map_or_else(next, Ok)?;
    let (kind, value) = match kind {
        'r' => ('s', value.repr().into()),
        'a' => ('s', ascii(&value)),
        'c' if value.as_str().is_some() => ('c', value),
        'd' | 'i' | 'u' => ('d', truncate(&value)?),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (kind, value.need_float()?.into()),
        _ => (kind, value),
    };
    let zeros = flags.contains('0') && !is_left_aligned && !matches!(kind, 's' | 'c');
    let align = if is_left_aligned {
        '<'
    } else if zeros {
        '='
    } else {
        '>'
    };
    let sign = ['+', ' '].into_iter().find(|sign| flags.contains(*sign));
    let fill = zeros.then_some('0');
    let alternate = flags.contains('#');
    Spec {
        fill,
        align: Some(align),
        sign,
        alternate,
        width: width.unsigned_abs() as usize,
        grouping: None,
        precision,
        kind: Some(kind),
    }
    .apply(&value)
}
