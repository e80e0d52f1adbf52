//! Python's match object.

use std::ops::Range;

use super::{Pattern, Subject};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::syntax::strings::control_escape;
use crate::jinja::{Args, Interpreter, Object, Value, limits};

pub(super) struct Match {
    pub pattern: Pattern,
    pub subject: Subject,
    /// The whole match, then each group that took part.
    pub groups: Vec<Option<Range<usize>>>,
}

impl Match {
    pub fn whole(&self) -> Range<usize> {
        self.groups[0].clone().unwrap_or_default()
    }

    pub fn captured_bytes(&self) -> usize {
        self.groups.iter().flatten().map(Range::len).sum()
    }

    fn text(&self, index: usize) -> Option<&str> {
        self.subject.text.get(self.groups[index].clone()?)
    }

    fn text_or(&self, index: usize, default: &Value) -> Value {
        self.text(index).map_or_else(|| default.clone(), Value::from)
    }

    pub fn inner_groups(&self, default: &Value) -> Vec<Value> {
        (1..self.groups.len()).map(|index| self.text_or(index, default)).collect()
    }

    /// What `findall` gives for it.
    pub fn summary(&self) -> Value {
        match self.groups.len() {
            count @ (1 | 2) => self.text_or(count - 1, &"".into()),
            _ => Value::tuple(self.inner_groups(&"".into())),
        }
    }

    fn group_names(&self) -> impl Iterator<Item = Option<&str>> {
        self.pattern.compiled.regex.capture_names()
    }

    /// The group that was the last to close.
    fn last_index(&self) -> Option<usize> {
        let indices = self.pattern.compiled.closing_order.iter();
        let ends =
            indices.filter_map(|index| Some((*index, self.groups.get(*index)?.clone()?.end)));
        ends.max_by_key(|(_, end)| *end).map(|(index, _)| index)
    }

    fn position(&self, offset: usize) -> Value {
        self.subject.text[..offset].chars().count().into()
    }

    fn index_of(&self, group: &Value) -> Result<usize> {
        let index = match group {
            Value::Str(name) => self.group_names().position(|known| known == Some(name)),
            number => {
                usize::try_from(number.int_or(0)?).ok().filter(|index| *index < self.groups.len())
            }
        };
        index.ok_or_else(|| Diagnostic::error(format!("the pattern has no group {}", group.repr())))
    }

    /// In characters, and -1 for a group that took no part.
    fn span(&self, index: usize) -> [Value; 2] {
        self.groups[index].as_ref().map_or([Value::Int(-1), Value::Int(-1)], |range| {
            [range.start, range.end].map(|offset| self.position(offset))
        })
    }

    /// Appends a replacement, with `\1`, `\g<name>` and escapes filled in.
    pub fn expand(&self, mut template: &str, out: &mut String) -> Result<()> {
        while let Some((before, rest)) = template.split_once('\\') {
            out.push_str(before);
            if let Some((c, after)) = octal_escape(rest) {
                out.push(c);
                template = after;
                continue;
            }
            let digits = rest.bytes().take(2).take_while(u8::is_ascii_digit).count();
            let named = rest.strip_prefix("g<").and_then(|rest| rest.split_once('>'));
            if let Some((group, after)) = named.or((digits > 0).then(|| rest.split_at(digits))) {
                let group = group.parse().map_or_else(|_| group.into(), Value::Int);
                out.push_str(self.text(self.index_of(&group)?).unwrap_or_default());
                limits::check_text(out.len())?;
                template = after;
                continue;
            }
            let mut after = rest.chars();
            match after.next().map(|c| (c, control_escape(c))) {
                Some((_, Some(control))) => out.push(control),
                Some((c, None)) if !c.is_ascii_alphabetic() => out.extend(['\\', c]),
                _ => bail!(
                    "the replacement has a backslash that escapes nothing known; to show one, double it"
                ),
            }
            template = after.as_str();
        }
        out.push_str(template);
        Ok(())
    }
}

/// Digits after a backslash are a character's code if there are three, or the first is zero.
fn octal_escape(text: &str) -> Option<(char, &str)> {
    let count = text.chars().take(3).take_while(|c| c.is_digit(8)).count();
    let (digits, after) = text.split_at(count);
    let code = u8::from_str_radix(digits, 8).ok()?;
    (count == 3 || digits.starts_with('0')).then_some((code.into(), after))
}

impl Object for Match {
    fn type_name(&self) -> &'static str {
        "match"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        Some(match name {
            "string" => self.subject.text.clone().into(),
            "re" => Value::object(self.pattern.clone()),
            "pos" => self.position(self.subject.window.start),
            "endpos" => self.position(self.subject.window.end),
            "lastindex" => self.last_index().into(),
            "lastgroup" => self.last_index().and_then(|last| self.group_names().nth(last)?).into(),
            "regs" => Value::tuple((0..self.groups.len()).map(|at| Value::tuple(self.span(at)))),
            _ => return None,
        })
    }

    fn item(&self, group: &Value) -> Option<Value> {
        Some(self.text(self.index_of(group).ok()?).into())
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "group" | "groups" | "groupdict" | "start" | "end" | "span" | "expand")
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let group = |group: &Value| Ok(Value::from(self.text(self.index_of(group)?)));
        if name == "group" && args.positional.len() > 1 {
            return Ok(Value::tuple(
                args.positional.iter().map(group).collect::<Result<Vec<_>>>()?,
            ));
        }
        let [given] = args.or_none(name, 0, ["default"])?;
        Ok(match name {
            "group" => group(&given)?,
            "groups" => Value::tuple(self.inner_groups(&given)),
            "groupdict" => {
                let names = self.group_names().enumerate();
                Value::dict(
                    names.filter_map(|(index, name)| Some((name?, self.text_or(index, &given)))),
                )
            }
            "expand" => {
                let mut text = String::new();
                self.expand(given.need_str()?, &mut text)?;
                text.into()
            }
            "span" => Value::tuple(self.span(self.index_of(&given)?)),
            _ => self.span(self.index_of(&given)?)[usize::from(name == "end")].clone(),
        })
    }

    fn repr(&self) -> String {
        format!(
            "<re.Match object; span={}, match={}>",
            Value::tuple(self.span(0)),
            self.text_or(0, &Value::None).repr()
        )
    }
}
