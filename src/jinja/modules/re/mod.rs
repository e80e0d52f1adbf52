//! `modules.re`, on `fancy-regex`.

mod found;
mod translate;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use fancy_regex::{Regex, RegexInput};
use foldhash::HashMap;

use self::found::Match;
use self::translate::{
    ASCII, EXACT_BOUNDARIES, FLAGS, MUST_ADVANCE, TO_THE_END, UNICODE, translate,
};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::python::iter::Generator;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::strings::byte_offset;
use crate::jinja::{Args, Interpreter, Object, Value, limits};

/// A pattern's methods, and how many arguments stand between `pattern` and `flags` in the function of that name.
const OPERATIONS: [(&str, usize); 8] = [
    ("match", 1),
    ("fullmatch", 1),
    ("search", 1),
    ("findall", 1),
    ("finditer", 1),
    ("split", 2),
    ("sub", 3),
    ("subn", 3),
];
const MOST_CACHED_PATTERNS: usize = 512;
/// Also bounds the copies that are made of groups which overlap.
const BYTES_MATCHED_PER_STEP: usize = 8;

pub fn member(name: &str) -> Option<Value> {
    match name {
        "compile" => Some(Value::Function(|_, args| {
            let [pattern, flags] = args.or_none("compile", 1, ["pattern", "flags"])?;
            Pattern::of(&pattern, &flags).map(Value::object)
        })),
        "escape" => Some(Value::Function(escape)),
        "purge" => Some(Value::Function(|_, args| no_arguments("purge", args, ()))),
        "NOFLAG" => Some(Value::Int(0)),
        _ => (OPERATIONS.iter().find(|(known, _)| *known == name))
            .map(|&(name, arguments)| Value::object(Operation { name, arguments }))
            .or_else(|| {
                FLAGS.iter().find(|flag| flag.names.contains(&name)).map(|flag| flag.bit.into())
            }),
    }
}

fn escape(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [text] = args.exactly("escape", ["pattern"])?;
    let escaped =
        |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c).then_some('\\').into_iter().chain([c]);
    Ok(text.need_str()?.chars().flat_map(escaped).collect::<String>().into())
}

/// A function of the module, which compiles its first argument and calls the method of the same name.
struct Operation {
    name: &'static str,
    arguments: usize,
}

impl Object for Operation {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn call(&self, vm: &mut Interpreter, mut args: Args) -> Result<Value> {
        let pattern = args
            .take("pattern")
            .or_else(|| (!args.positional.is_empty()).then(|| args.positional.remove(0)));
        let Some(pattern) = pattern else { bail!("`{}` needs the argument `pattern`", self.name) };
        let flags = if args.positional.len() == self.arguments + 1 {
            args.positional.pop()
        } else {
            args.take("flags")
        };
        Pattern::of(&pattern, &flags.unwrap_or_default())?.call_method(vm, self.name, args)
    }

    fn is_callable(&self) -> bool {
        true
    }
}

#[derive(Clone)]
struct Pattern {
    text: Arc<str>,
    flags: i64,
    compiled: Arc<Compiled>,
}

struct Compiled {
    regex: Regex,
    /// As `Pattern.flags` has them.
    flags: i64,
    closing_order: Vec<usize>,
}

/// A text, and the bytes of it that `pos` and `endpos` leave to be searched.
#[derive(Clone)]
struct Subject {
    text: Arc<str>,
    window: Range<usize>,
}

/// Where a match may begin, given the position from which it is sought.
#[derive(Clone, Copy)]
enum Start {
    There,
    ThereOrLater,
}

/// Macros run the same few patterns many times, and compiling one costs far more than matching it.
fn compile(text: &Arc<str>, flags: i64) -> Result<Arc<Compiled>> {
    type Cache = HashMap<(Arc<str>, i64), Arc<Compiled>>;
    thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        let key = (text.clone(), flags);
        if let Some(compiled) = cache.get(&key) {
            return Ok(compiled.clone());
        }
        let invalid = |cause: &dyn std::fmt::Display| {
            Diagnostic::error(format!("`{text}` is not a valid regular expression: {cause}"))
        };
        let translation = translate(text, flags).map_err(|error| invalid(&error.message))?;
        let flags = translation.flags % EXACT_BOUNDARIES;
        let compiled = Arc::new(Compiled {
            regex: Regex::new(&translation.text).map_err(|error| invalid(&error))?,
            flags: if flags & ASCII == 0 { flags | UNICODE } else { flags },
            closing_order: translation.closing_order,
        });
        if cache.len() >= MOST_CACHED_PATTERNS {
            cache.clear();
        }
        cache.insert(key, compiled.clone());
        Ok(compiled)
    })
}

impl Pattern {
    fn of(pattern: &Value, flags: &Value) -> Result<Pattern> {
        if let Some(compiled) = pattern.downcast::<Pattern>() {
            if flags.is_true() {
                bail!("a pattern that is compiled already cannot be given flags");
            }
            return Ok(compiled.clone());
        }
        let text = pattern.need_str()?.into();
        let flags = flags.int_or(0)?;
        Ok(Pattern { compiled: compile(&text, flags)?, text, flags })
    }

    /// The pattern to use in its place, if its `\b` could be wrong for a text among `args`.
    fn with_exact_boundaries(&self, args: &Args) -> Result<Option<Pattern>> {
        let flags = self.flags | EXACT_BOUNDARIES;
        let given = args.positional.iter().chain(args.named.iter().map(|(_, value)| value));
        let has_boundary = self.text.contains(r"\b") || self.text.contains(r"\B");
        if flags == self.flags
            || !has_boundary
            || given.filter_map(Value::as_str).all(str::is_ascii)
        {
            return Ok(None);
        }
        Pattern::of(&self.text.clone().into(), &flags.into()).map(Some)
    }

    fn find(&self, subject: &Subject, from: usize, start: Start) -> Result<Option<Match>> {
        if from > subject.window.end {
            return Ok(None);
        }
        let input = RegexInput::new(&subject.text[..subject.window.end]).from_pos(from);
        let anchored = matches!(start, Start::There);
        let captures = self.compiled.regex.captures_input(input.anchored(anchored));
        let captures = captures
            .map_err(|error| Diagnostic::error(format!("cannot match `{}`: {error}", self.text)))?;
        Ok(captures.map(|captures| Match {
            pattern: self.clone(),
            subject: subject.clone(),
            groups: captures.iter().map(|group| group.map(|group| group.range())).collect(),
        }))
    }

    /// A longer match at the same place, or else any further on.
    fn find_after_empty(&self, subject: &Subject, at: usize) -> Result<Option<Match>> {
        let Some(next) = subject.text[at..].chars().next() else { return Ok(None) };
        let compiled = compile(&self.text, self.flags | MUST_ADVANCE)?;
        match (Pattern { compiled, ..self.clone() }).find(subject, at, Start::There)? {
            None => self.find(subject, at + next.len_utf8(), Start::ThereOrLater),
            longer => Ok(longer),
        }
    }

    /// Up to `most` matches, or all if that is zero. As in Python, an empty one may directly follow another.
    fn find_all(&self, vm: &mut Interpreter, subject: &Subject, most: i64) -> Result<Vec<Match>> {
        let mut matches = Vec::<Match>::new();
        let mut from = subject.window.start;
        while most == 0 || (matches.len() as i64) < most {
            let is_after_empty = matches.last().is_some_and(|last| last.whole().is_empty());
            let found = if is_after_empty {
                self.find_after_empty(subject, from)?
            } else {
                self.find(subject, from, Start::ThereOrLater)?
            };
            let Some(found) = found else { break };
            from = found.whole().end;
            vm.spend(1 + found.groups.len() + found.captured_bytes() / BYTES_MATCHED_PER_STEP)?;
            matches.push(found);
            limits::check_items(matches.len())?;
        }
        Ok(matches)
    }

    fn substitute(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        let [replacement, subject, most] = args.or_none(name, 2, ["repl", "string", "count"])?;
        let subject = subject_of(vm, subject)?;
        let matches = self.find_all(vm, &subject, most.int_or(0)?)?;
        let count = matches.len();
        let mut out = String::new();
        let mut copied = 0;
        for found in matches {
            out.push_str(subject.text.get(copied..found.whole().start).unwrap_or_default());
            copied = found.whole().end;
            match replacement.as_str() {
                Some(template) => found.expand(template, &mut out)?,
                None => out
                    .push_str(vm.call(&replacement, Args::of([Value::object(found)]))?.str_or("")?),
            }
            limits::check_text(out.len())?;
        }
        let text = Value::from(out + &subject.text[copied..]);
        Ok(if name == "subn" { Value::tuple([text, count.into()]) } else { text })
    }

    fn split(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        let [subject, most] = args.or_none("split", 1, ["string", "maxsplit"])?;
        let subject = subject_of(vm, subject)?;
        let mut parts = Vec::new();
        let mut copied = 0;
        for found in self.find_all(vm, &subject, most.int_or(0)?)? {
            parts.push(subject.text.get(copied..found.whole().start).unwrap_or_default().into());
            parts.extend(found.inner_groups(&Value::None));
            copied = found.whole().end;
        }
        parts.push(subject.text[copied..].into());
        Ok(Value::from(parts))
    }
}

fn subject_of(vm: &mut Interpreter, subject: Value) -> Result<Subject> {
    vm.spend_on(&subject)?;
    if let Value::Str(text) | Value::Markup(text) = subject {
        Ok(Subject { window: 0..text.len(), text })
    } else {
        Err(subject.is_not("a string to search"))
    }
}

impl Object for Pattern {
    fn type_name(&self) -> &'static str {
        "pattern"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "pattern" => Some(self.text.clone().into()),
            "flags" => Some(self.compiled.flags.into()),
            "groups" => Some((self.compiled.regex.captures_len() - 1).into()),
            "groupindex" => {
                let names = self.compiled.regex.capture_names().enumerate();
                Some(Value::dict(names.filter_map(|(index, name)| Some((name?, index.into())))))
            }
            _ => None,
        }
    }

    fn has_method(&self, name: &str) -> bool {
        OPERATIONS.iter().any(|(known, _)| *known == name)
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        if let Some(exact) = self.with_exact_boundaries(&args)? {
            return exact.call_method(vm, name, args);
        }
        match name {
            "sub" | "subn" => return self.substitute(vm, name, args),
            "split" => return self.split(vm, args),
            _ => {}
        }
        let [subject, pos, endpos] = args.or_none(name, 1, ["string", "pos", "endpos"])?;
        let mut subject = subject_of(vm, subject)?;
        let from = byte_offset(&subject.text, pos.size_or(0)?);
        subject.window.start = from;
        if !endpos.is_none() {
            subject.window.end = byte_offset(&subject.text, endpos.need_size()?);
        }
        Ok(match name {
            "findall" => self.find_all(vm, &subject, 0)?.iter().map(Match::summary).collect(),
            "finditer" => {
                Generator::over(self.find_all(vm, &subject, 0)?.into_iter().map(Value::object))
            }
            "fullmatch" => {
                let compiled = compile(&self.text, self.flags | TO_THE_END)?;
                let whole = Pattern { compiled, ..self.clone() };
                whole.find(&subject, from, Start::There)?.map(Value::object).into()
            }
            "match" => self.find(&subject, from, Start::There)?.map(Value::object).into(),
            _ => self.find(&subject, from, Start::ThereOrLater)?.map(Value::object).into(),
        })
    }

    fn repr(&self) -> String {
        let shown = FLAGS.iter().filter(|flag| self.compiled.flags & !UNICODE & flag.bit != 0);
        let names: Vec<_> = shown.map(|flag| format!("re.{}", flag.names[1])).collect();
        let comma = if names.is_empty() { "" } else { ", " };
        format!("re.compile({:?}{comma}{})", Value::Str(self.text.clone()), names.join("|"))
    }

    fn equals(&self, other: &Value) -> bool {
        other.downcast::<Pattern>().is_some_and(|other| {
            other.text == self.text && other.compiled.flags == self.compiled.flags
        })
    }
}
