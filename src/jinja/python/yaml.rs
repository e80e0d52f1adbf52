//! Writes YAML as PyYAML's `safe_dump` does: block style, ASCII only, lines folded after 80 columns.

use crate::jinja::limits::MAX_TEXT_BYTES;
use crate::jinja::value::{float_repr, sort_by_key, walk};
use crate::jinja::{Keys, Order, Value};

const WIDTH: usize = 80;
const INDENT: usize = 2;

/// A container that appears twice is written twice, and one inside itself becomes null.
pub fn to_yaml_text(value: &Value, keys: Keys) -> String {
    let mut writer = Writer { out: String::new(), keys };
    writer.node(value, 0, After::Indent);
    let is_bare_scalar = members(value).is_none() && !writer.out.starts_with(['\'', '"', '[', '{']);
    writer.out + if is_bare_scalar { "\n...\n" } else { "\n" }
}

/// The keys, if any, and the values of a container that is not empty.
fn members(value: &Value) -> Option<Vec<(Option<Value>, Value)>> {
    let members: Vec<_> = match value.entries() {
        Some(entries) => entries.into_iter().map(|(key, value)| (Some(key), value)).collect(),
        None if value.as_str().is_some() => return None,
        None => value.items().ok()?.into_iter().map(|item| (None, item)).collect(),
    };
    (!members.is_empty()).then_some(members)
}

/// What stands before a node on its line. A list's dash counts as indentation.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Indent,
    Key,
}

struct Writer {
    out: String,
    keys: Keys,
}

impl Writer {
    fn column(&self) -> usize {
        self.out.len() - self.out.rfind('\n').map_or(0, |at| at + 1)
    }

    fn new_line(&mut self, indent: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n(' ', indent));
    }

    fn node(&mut self, value: &Value, indent: usize, after: After) {
        let block = members(value)
            .and_then(|members| walk::inside(value, || self.block(members, indent, after)));
        if block.is_none() {
            self.out.push_str(if after == After::Key { " " } else { "" });
            self.scalar(value, Some(indent.max(INDENT)));
        }
    }

    fn block(&mut self, mut members: Vec<(Option<Value>, Value)>, indent: usize, after: After) {
        if self.keys == Keys::Sorted {
            members =
                sort_by_key(members.clone(), Order::Ascending, |(key, _)| Ok(key.clone().into()))
                    .unwrap_or(members);
        }
        for (index, (key, value)) in members.iter().enumerate() {
            if self.out.len() > MAX_TEXT_BYTES {
                return;
            }
            // A list stands directly under its key, not further in.
            let indent =
                if after == After::Key && key.is_none() { indent - INDENT } else { indent };
            if index > 0 || after == After::Key {
                self.new_line(indent);
            }
            if let Some(key) = key {
                self.scalar(key, None);
            }
            self.out.push_str(if key.is_some() { ":" } else { "- " });
            self.node(
                value,
                indent + INDENT,
                if key.is_some() { After::Key } else { After::Indent },
            );
        }
    }

    /// `fold` is the indent of further lines, if it may take more than one.
    fn scalar(&mut self, value: &Value, fold: Option<usize>) {
        let text = match value {
            Value::Str(text) | Value::Markup(text) => return self.string(text, fold),
            Value::Bool(yes) => yes.to_string(),
            Value::Float(number) => match float_repr(*number) {
                text if !text.contains('.') => {
                    text.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan")
                }
                text => text,
            },
            Value::Int(_) | Value::BigInt(_) | Value::Decimal(_) => value.to_string(),
            Value::Object(_) if matches!(value.type_name(), "date" | "datetime") => {
                value.to_string()
            }
            Value::Object(_) if value.length().is_none() => {
                return self.string(&value.to_text(), fold);
            }
            _ if value.is_nothing() || value.is_true() => "null".to_owned(),
            _ => if value.is_mapping() { "{}" } else { "[]" }.to_owned(),
        };
        self.out.push_str(&text);
    }

    fn string(&mut self, text: &str, fold: Option<usize>) {
        let is_unprintable = |c: char| !matches!(c, ' '..='~') && (c != '\n' || fold.is_none());
        if text.contains(is_unprintable) || text.contains(" \n") || text.contains("\n ") {
            self.double_quoted(text, fold);
        } else if can_be_plain(text) {
            self.folded(text, fold);
        } else {
            self.out.push('\'');
            self.folded(&text.replace('\'', "''"), fold);
            self.out.push('\'');
        }
    }

    fn folded(&mut self, text: &str, fold: Option<usize>) {
        let Some(indent) = fold else { return self.out.push_str(text) };
        let bytes = text.as_bytes();
        let mut column = self.column();
        for (at, c) in text.char_indices() {
            let before = bytes[..at].last();
            let after = bytes.get(at + 1);
            let is_lone_space = c == ' '
                && [before, after].iter().all(|byte| byte.is_some_and(|byte| *byte != b' '));
            if c == '\n' || (is_lone_space && column > WIDTH) {
                // A single line break reads as a space, so a real one is doubled.
                self.out.extend((c == '\n' && before != Some(&b'\n')).then_some('\n'));
                column = if after == Some(&b'\n') { 0 } else { indent };
                self.new_line(column);
            } else {
                self.out.push(c);
                column += 1;
            }
        }
    }

    fn double_quoted(&mut self, text: &str, fold: Option<usize>) {
        self.out.push('"');
        let mut column = self.column();
        let mut chars = text.chars().peekable();
        let mut follows_escape = false;
        while let Some(c) = chars.next() {
            let may_break = (c == ' ' || follows_escape) && chars.peek().is_some();
            if let Some(indent) = fold
                && may_break
                && column > WIDTH
            {
                self.out.push('\\');
                self.new_line(indent);
                self.out.extend((c == ' ').then_some('\\'));
                column = self.column();
            }
            let shown = escaped(c);
            follows_escape = shown.len() > 1;
            column += shown.len();
            self.out.push_str(&shown);
        }
        self.out.push('"');
    }
}

fn escaped(c: char) -> String {
    let short = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\N_LP".chars());
    match (short.into_iter().find(|(special, _)| *special == c), c as u32) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (_, 0x20..=0x7e) => c.to_string(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}

/// Whether it would be read back as the same string without quotes.
fn can_be_plain(text: &str) -> bool {
    let has_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.ends_with([' ', ':'])
        || [": ", " #", "\n"].iter().any(|mark| text.contains(mark));
    !has_syntax && !matches!(text, "" | "-" | "?") && !reads_as_another_type(text)
}

/// By the rules of YAML 1.1.
fn reads_as_another_type(text: &str) -> bool {
    const PATTERN: &str = r"(?x)^(?:
        ~ | << | = | [Nn]ull | NULL | [Yy]es | YES | [Nn]o | NO | [Oo]n | ON | [Oo]ff | OFF | [Tt]rue | TRUE | [Ff]alse | FALSE
        | [-+]? (?: 0b[01_]+ | 0x[0-9a-fA-F_]+ | 0[0-7_]* | [1-9][0-9_]* (?::[0-5]?[0-9])* | \.(?:inf|Inf|INF) )
        | (?: [-+]?[0-9][0-9_]* (?::[0-5]?[0-9])* \.[0-9_]* | \.[0-9][0-9_]* ) (?:[eE][-+][0-9]+)? | \.(?:nan|NaN|NAN)
        | [0-9]{4}-[0-9]{2}-[0-9]{2}
        | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} (?:[Tt]|\x20+) [0-9]{1,2}:[0-9]{2}:[0-9]{2} (?:\.[0-9]*)?
          (?:\x20*(?:Z|[-+][0-9]{1,2}(?::[0-9]{2})?))?
    )$";
    static OTHER_TYPES: std::sync::LazyLock<Option<fancy_regex::Regex>> =
        std::sync::LazyLock::new(|| fancy_regex::Regex::new(PATTERN).ok());
    OTHER_TYPES.as_ref().is_none_or(|pattern| pattern.is_match(text).unwrap_or(true))
}
