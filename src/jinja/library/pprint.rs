//! The `pprint` filter: a value's `repr` with sorted keys, broken into lines where it is too wide.

use crate::diagnostic::Result;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::set::is_set;
use crate::jinja::python::strings::lines;
use crate::jinja::python::unicode::is_space;
use crate::jinja::value::{sort_by_key, walk};
use crate::jinja::{Args, Interpreter, Order, Value, limits};

const WIDTH: usize = 80;

pub fn pprint(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let mut out = String::new();
    write(vm, &with_sorted_keys(&value), Margins { left: 0, right: 0 }, &mut out)?;
    no_arguments("pprint", args, out)
}

/// The columns before a value, and those that must stay free after its last line.
#[derive(Clone, Copy)]
struct Margins {
    left: usize,
    right: usize,
}

impl Margins {
    fn fit(self, text: &str) -> bool {
        self.left + text.chars().count() + self.right <= WIDTH
    }
}

/// What has no order stays as it is.
fn sorted<T: Clone>(items: Vec<T>, key: fn(&T) -> &Value) -> Vec<T> {
    sort_by_key(items.clone(), Order::Ascending, |item| Ok(key(item).clone())).unwrap_or(items)
}

fn with_sorted_keys(value: &Value) -> Value {
    let copy = || match value {
        Value::List(list) => list.to_vec().iter().map(with_sorted_keys).collect(),
        Value::Tuple(items) => Value::tuple(items.iter().map(with_sorted_keys)),
        Value::Dict(dict) => {
            let entries = sorted(dict.entries(), |(key, _)| key).into_iter();
            Value::dict(entries.map(|(key, value)| (key, with_sorted_keys(&value))))
        }
        other => other.clone(),
    };
    walk::inside(value, copy).unwrap_or_else(|| value.clone())
}

fn write(vm: &mut Interpreter, value: &Value, margins: Margins, out: &mut String) -> Result<()> {
    let whole = value.repr();
    vm.spend(whole.len())?;
    limits::check_text(out.len())?;
    let unlabelled = |items: Vec<Value>| items.into_iter().map(|item| (String::new(), item));
    let (open, close, items): (_, _, Vec<_>) = match value {
        _ if margins.fit(&whole) || value.length() == Some(0) => (&*whole, "", Vec::new()),
        Value::Str(text) => {
            write_text(text, margins, out);
            return Ok(());
        }
        Value::List(list) => ("[", "]", unlabelled(list.to_vec()).collect()),
        Value::Tuple(items) => {
            ("(", if items.len() == 1 { ",)" } else { ")" }, unlabelled(items.to_vec()).collect())
        }
        Value::Dict(dict) => {
            let entries = dict.entries().into_iter();
            ("{", "}", entries.map(|(key, item)| (format!("{key:?}: "), item)).collect())
        }
        _ if is_set(value) => ("{", "}", unlabelled(sorted(value.items()?, |item| item)).collect()),
        _ => (&*whole, "", Vec::new()),
    };
    out.push_str(open);
    for (index, (label, item)) in items.iter().enumerate() {
        if index > 0 {
            out.extend([",\n", &" ".repeat(margins.left + 1)]);
        }
        out.push_str(label);
        let inner = Margins {
            left: margins.left + 1 + label.chars().count(),
            right: if index + 1 == items.len() { margins.right + close.len() } else { 1 },
        };
        let write_item = || write(vm, item, inner, out);
        walk::inside(value, write_item).unwrap_or_else(|| {
            out.push_str("...");
            Ok(())
        })?;
    }
    out.push_str(close);
    Ok(())
}

/// As adjacent literals, cut after line breaks and spaces. Outside a container they get brackets.
fn write_text(text: &str, margins: Margins, out: &mut String) {
    let brackets = usize::from(margins.left == 0);
    let left = margins.left + brackets;
    let quoted = |part: &str| Value::from(part).repr();
    let mut literals = Vec::new();
    let mut done = 0;
    for (_, line) in lines(text) {
        let mut literal = String::new();
        let mut rest = line;
        while !rest.is_empty() {
            let after = rest.trim_start_matches(|c| !is_space(c)).trim_start_matches(is_space);
            let word = &rest[..rest.len() - after.len()];
            rest = after;
            done += word.len();
            let right = if done == text.len() { margins.right + brackets } else { 0 };
            let fits = Margins { left, right }.fit(&quoted(&format!("{literal}{word}")));
            if !fits && !literal.is_empty() {
                literals.push(quoted(&std::mem::take(&mut literal)));
            }
            literal.push_str(word);
        }
        literals.push(quoted(&literal));
    }
    let joined = literals.join(&format!("\n{}", " ".repeat(left)));
    if brackets > 0 && literals.len() > 1 {
        out.extend(["(", &joined, ")"]);
    } else {
        out.push_str(&joined);
    }
}
