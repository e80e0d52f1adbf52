//! The methods of strings. Positions and widths count characters, not bytes.

use super::access::{clamped, item_or_undefined};
use super::bytes;
use super::format::format_text;
use super::methods::{MethodOf, no_arguments};
use super::unicode::{self, is_cased, is_space, is_title_case, push_lower_case, push_title_case};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::{Args, Interpreter, Value, limits};

pub fn method(name: &str) -> Option<MethodOf<str>> {
    Some(match name {
        "lower" => |_, text, name, args| no_arguments(name, args, text.to_lowercase()),
        "casefold" => |_, text, name, args| no_arguments(name, args, unicode::casefold(text)),
        "upper" => |_, text, name, args| no_arguments(name, args, text.to_uppercase()),
        "capitalize" => |_, text, name, args| no_arguments(name, args, capitalize(text)),
        "title" => |_, text, name, args| no_arguments(name, args, title(text)),
        "swapcase" => |_, text, name, args| no_arguments(name, args, swap_case(text)),
        "strip" | "lstrip" | "rstrip" => |_, text, name, args| strip(text, name, args),
        "startswith" | "endswith" => has_affix,
        "removeprefix" | "removesuffix" => |_, text, name, args| {
            let [affix] = args.exactly(name, ["affix"])?;
            let affix = affix.need_str()?;
            Ok(if name == "removeprefix" {
                text.strip_prefix(affix)
            } else {
                text.strip_suffix(affix)
            }
            .unwrap_or(text)
            .into())
        },
        "split" | "rsplit" => split,
        "splitlines" => |_, text, name, args| {
            let [keep_ends] = args.or_none(name, 0, ["keepends"])?;
            list_of(
                lines(text)
                    .map(|(line, whole)| if keep_ends.is_true() { whole } else { line })
                    .collect(),
            )
        },
        "partition" | "rpartition" => partition,
        "find" | "rfind" | "index" | "rindex" | "count" => search,
        "replace" => |_, text, name, args| {
            let [old, new, count] = args.or_none(name, 2, ["old", "new", "count"])?;
            replace(text, old.need_str()?, new.need_str()?, &count)
        },
        "join" => |vm, separator, name, args| {
            let [items] = args.exactly(name, ["iterable"])?;
            let items = vm.items_of(&items)?;
            match items.iter().find(|item| item.as_str().is_none()) {
                Some(other) => Err(other
                    .is_not("only strings to join")
                    .hint("the `join` filter takes any values")),
                None => join(&items, separator),
            }
        },
        "format" => |_, text, _, args| format_text(text, args).map(Value::from),
        "format_map" => |_, text, name, args| {
            let [mapping] = args.exactly(name, ["mapping"])?;
            let entries = mapping.entries().ok_or_else(|| mapping.is_not("a dict"))?.into_iter();
            let args = entries
                .fold(Args::default(), |args, (key, value)| args.with(&key.to_text(), value));
            format_text(text, args).map(Value::from)
        },
        "ljust" | "rjust" | "center" => |_, text, name, args| {
            let [width, fill] = args.or_none(name, 1, ["width", "fillchar"])?;
            justify(text, name, width.need_size()?, fill.str_or(" ")?)
        },
        "zfill" => |_, text, name, args| {
            let [width] = args.exactly(name, ["width"])?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            Ok(format!(
                "{sign}{}",
                justify(digits, "rjust", width.need_size()?.saturating_sub(sign.len()), "0")?
            )
            .into())
        },
        "encode" => bytes::encode,
        "expandtabs" => expand_tabs,
        "maketrans" => |_, _, name, args| translation_table(name, args),
        "translate" => translate,
        _ if classify("", name).is_some() => {
            |_, text, name, args| no_arguments(name, args, classify(text, name))
        }
        _ => return None,
    })
}

/// Answers `isdigit` and its like.
pub fn classify(text: &str, question: &str) -> Option<bool> {
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    let any = |test: fn(char) -> bool| text.chars().any(test);
    Some(match question {
        "isdecimal" => all(|c| unicode::DECIMALS.has(c)),
        "isdigit" => all(|c| unicode::DIGITS.has(c)),
        "isnumeric" => all(|c| unicode::NUMERALS.has(c)),
        "isalpha" => all(|c| unicode::LETTERS.has(c)),
        "isalnum" => all(|c| unicode::ALPHANUMERICS.has(c)),
        "isspace" => all(is_space),
        "isascii" => text.is_ascii(),
        "isprintable" => !any(|c| unicode::UNPRINTABLE.has(c)),
        "isidentifier" => {
            text.starts_with(|c| unicode::NAME_STARTS.has(c)) && all(|c| unicode::NAME_PARTS.has(c))
        }
        "islower" => any(char::is_lowercase) && !any(|c| c.is_uppercase() || is_title_case(c)),
        "isupper" => any(char::is_uppercase) && !any(|c| c.is_lowercase() || is_title_case(c)),
        "istitle" => {
            let words = text.split(|c| !is_cased(c));
            let mut letters = words.flat_map(|word| word.chars().enumerate());
            any(is_cased) && letters.all(|(index, c)| c.is_lowercase() == (index > 0))
        }
        _ => return None,
    })
}

/// Gives title case where `begins_word` says so, given the character before, and lowers the rest.
fn recase(text: &str, begins_word: impl Fn(Option<char>) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = None;
    for (offset, c) in text.char_indices() {
        if begins_word(previous.replace(c)) {
            push_title_case(c, &mut out);
        } else {
            push_lower_case(text, offset, c, &mut out);
        }
    }
    out
}

pub fn capitalize(text: &str) -> String {
    recase(text, |previous| previous.is_none())
}

fn title(text: &str) -> String {
    recase(text, |previous| !previous.is_some_and(is_cased))
}

fn swap_case(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        match c {
            _ if c.is_uppercase() => push_lower_case(text, offset, c, &mut out),
            _ if c.is_lowercase() => out.extend(c.to_uppercase()),
            _ => out.push(c),
        }
    }
    out
}

fn code_of(c: char) -> Value {
    Value::Int(u32::from(c).into())
}

fn translation_table(name: &str, args: Args) -> Result<Value> {
    let [from, to, removed] = args.or_none(name, 1, ["x", "y", "z"])?;
    if let Some(entries) = from.entries() {
        let code = |key: Value| key.as_str().and_then(|c| c.parse().ok()).map_or(key, code_of);
        return Ok(Value::dict(entries.into_iter().map(|(key, value)| (code(key), value))));
    }
    if from.length() != to.length() {
        bail!("`{name}` needs two strings of the same length");
    }
    let swaps = from.need_str()?.chars().map(code_of).zip(to.need_str()?.chars().map(code_of));
    let removals = removed.str_or("")?.chars().map(|c| (code_of(c), Value::None));
    Ok(Value::dict(swaps.chain(removals)))
}

fn translate(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [table] = args.exactly(name, ["table"])?;
    if table.length().is_none() || table.is_undefined() {
        return Err(table.is_not("a dict"));
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match item_or_undefined(&table, &code_of(c)) {
            Value::Undefined(_) => out.push(c),
            Value::Int(code) => match u32::try_from(code).ok().and_then(char::from_u32) {
                Some(replacement) => out.push(replacement),
                None => bail!("{code} is not a character"),
            },
            replacement => out.push_str(replacement.str_or("")?),
        }
        limits::check_text(out.len())?;
    }
    Ok(out.into())
}

pub fn strip(text: &str, name: &str, args: Args) -> Result<Value> {
    let [chars] = args.or_none(name, 0, ["chars"])?;
    let chars = if chars.is_none() { None } else { Some(chars.need_str()?) };
    let goes = |c: char| chars.map_or_else(|| is_space(c), |chars| chars.contains(c));
    Ok(Value::from(match name {
        "lstrip" => text.trim_start_matches(goes),
        "rstrip" => text.trim_end_matches(goes),
        _ => text.trim_matches(goes),
    }))
}

/// `text[start:end]`, and how many characters come before it. Nothing is found, not even an empty
/// string, where the start is past the end.
fn window<'t>(text: &'t str, start: &Value, end: &Value) -> Result<Option<(&'t str, usize)>> {
    if start.is_none() && end.is_none() {
        return Ok(Some((text, 0)));
    }
    let length = text.chars().count();
    let is_beyond = start.int_or(0)? > length as i64;
    let start = clamped(start.int_or(0)?, length);
    let end = clamped(end.int_or(i64::MAX)?, length);
    if is_beyond || start > end {
        return Ok(None);
    }
    Ok(Some((&text[byte_offset(text, start)..byte_offset(text, end)], start)))
}

/// Where the character with this index begins, or else the end.
pub fn byte_offset(text: &str, index: usize) -> usize {
    text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset)
}

fn has_affix(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [affix, start, end] = args.or_none(name, 1, ["affix", "start", "end"])?;
    let Some((text, _)) = window(text, &start, &end)? else { return Ok(false.into()) };
    let choices =
        if let Value::Tuple(choices) = &affix { choices } else { std::slice::from_ref(&affix) };
    for choice in choices {
        let choice = choice.need_str()?;
        if if name == "startswith" { text.starts_with(choice) } else { text.ends_with(choice) } {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn search(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [wanted, start, end] = args.or_none(name, 1, ["sub", "start", "end"])?;
    let needle = wanted.need_str()?;
    let window = window(text, &start, &end)?;
    if name == "count" {
        return Ok(window.map_or(0, |(text, _)| text.matches(needle).count()).into());
    }
    let found = window.and_then(|(text, skipped)| {
        let offset = if name.starts_with('r') { text.rfind(needle) } else { text.find(needle) }?;
        Some(skipped + text[..offset].chars().count())
    });
    match found {
        Some(index) => Ok(index.into()),
        None if name.ends_with("find") => Ok(Value::Int(-1)),
        None => bail!("{} is not in the string", wanted.repr()),
    }
}

fn list_of(parts: Vec<&str>) -> Result<Value> {
    limits::check_items(parts.len())?;
    Ok(parts.into_iter().collect())
}

fn separator_of(separator: &Value) -> Result<&str> {
    match separator.need_str()? {
        "" => bail!("the separator cannot be empty"),
        separator => Ok(separator),
    }
}

fn split(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [separator, most] = args.or_none(name, 0, ["sep", "maxsplit"])?;
    let pieces = usize::try_from(most.int_or(-1)?).unwrap_or(usize::MAX).min(limits::MAX_ITEMS) + 1;
    let from_end = name == "rsplit";
    let mut parts = match (separator.is_none(), from_end) {
        (true, _) => split_at_spaces(text, pieces, from_end),
        (false, false) => text.splitn(pieces, separator_of(&separator)?).collect(),
        (false, true) => text.rsplitn(pieces, separator_of(&separator)?).collect(),
    };
    if from_end {
        parts.reverse();
    }
    list_of(parts)
}

fn split_at_spaces(mut rest: &str, pieces: usize, from_end: bool) -> Vec<&str> {
    let mut parts = Vec::new();
    loop {
        rest = if from_end {
            rest.trim_end_matches(is_space)
        } else {
            rest.trim_start_matches(is_space)
        };
        let next = if from_end {
            rest.rsplit_once(is_space).map(|(rest, word)| (word, rest))
        } else {
            rest.split_once(is_space)
        };
        let Some((word, remaining)) = next else { break };
        if parts.len() + 1 >= pieces {
            break;
        }
        parts.push(word);
        rest = remaining;
    }
    parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
    parts
}

/// Each line, without and with its ending.
pub fn lines(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends_line = |c| {
        matches!(
            c,
            '\n' | '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}'
        )
    };
    std::iter::from_fn(move || {
        let end = rest.find(ends_line).unwrap_or(rest.len());
        let ending = if rest[end..].starts_with("\r\n") { 2 } else { byte_offset(&rest[end..], 1) };
        let (whole, after) = rest.split_at(end + ending);
        rest = after;
        (!whole.is_empty()).then(|| (&whole[..end], whole))
    })
}

fn partition(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [separator] = args.exactly(name, ["sep"])?;
    let separator = separator_of(&separator)?;
    let around = |(before, after)| [before, separator, after];
    let parts = match name {
        "partition" => text.split_once(separator).map_or([text, "", ""], around),
        _ => text.rsplit_once(separator).map_or(["", "", text], around),
    };
    Ok(Value::tuple(parts.map(Value::from)))
}

pub fn replace(text: &str, old: &str, new: &str, count: &Value) -> Result<Value> {
    let count = usize::try_from(count.int_or(-1)?).unwrap_or(usize::MAX);
    if (text.len() + 1).saturating_mul(new.len()) > limits::MAX_TEXT_BYTES {
        limits::check_text(text.matches(old).take(count).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, count).into())
}

pub fn join(items: &[Value], separator: &str) -> Result<Value> {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { separator });
        item.write_str(&mut text);
        limits::check_text(text.len())?;
    }
    Ok(text.into())
}

/// `ljust`, `rjust` or `center`.
pub fn justify(text: &str, how: &str, width: usize, fill: &str) -> Result<Value> {
    if fill.chars().count() != 1 {
        bail!("the fill must be exactly one character");
    }
    limits::check_text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let before = match how {
        "ljust" => 0,
        "rjust" => missing,
        // Python puts an odd one out on the left when the width is odd.
        _ => missing / 2 + (missing & width & 1),
    };
    Ok([&fill.repeat(before), text, &fill.repeat(missing - before)].concat().into())
}

fn expand_tabs(_: &mut Interpreter, text: &str, name: &str, args: Args) -> Result<Value> {
    let [size] = args.or_none(name, 0, ["tabsize"])?;
    let size = size.size_or(8)?;
    let mut out = String::new();
    let mut column = 0usize;
    for c in text.chars() {
        let (shown, times) =
            if c == '\t' { (' ', size - column.checked_rem(size).unwrap_or(0)) } else { (c, 1) };
        limits::check_text(out.len() + times)?;
        out.extend(std::iter::repeat_n(shown, times));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + times };
    }
    Ok(out.into())
}
