//! The names that every template has.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::eval::return_function;
use crate::jinja::python::class::Class;
use crate::jinja::python::dicts;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::view::Range;
use crate::jinja::{Args, Dict, Interpreter, List, NativeFn, Object, Value};

pub fn global(name: &str) -> Option<Value> {
    Some(Value::Function(match name {
        "return" => return_function,
        "range" => range,
        "dict" => {
            let construct: NativeFn = |vm, args| filled(vm, "dict", args).map(Value::Dict);
            return Some(Class::named("dict", construct, dicts::class_member));
        }
        "namespace" => {
            |vm, args| Ok(Value::object(Namespace { attributes: filled(vm, "namespace", args)? }))
        }
        "cycler" => cycler,
        "joiner" => |_, args| {
            let [separator] = args.or_none("joiner", 0, ["sep"])?;
            Ok(Value::object(Joiner {
                separator: separator.str_or(", ")?.into(),
                used: AtomicBool::new(false),
            }))
        },
        _ => return None,
    }))
}

fn range(_: &mut Interpreter, args: Args) -> Result<Value> {
    let bound =
        |given: &Value| given.as_int().map_or_else(|| given.need_int().map(|_| i128::MAX), Ok);
    match args.unnamed("range")?.iter().map(bound).collect::<Result<Vec<_>>>()?[..] {
        [stop] => Range::between(0, stop, 1),
        [start, stop] => Range::between(start, stop, 1),
        [start, stop, step] => Range::between(start, stop, step),
        _ => bail!("`range` takes a stop, or a start, a stop and perhaps a step"),
    }
}

fn filled(vm: &mut Interpreter, name: &str, args: Args) -> Result<Dict> {
    let dict = Dict::default();
    dicts::update(vm, &dict, name, args)?;
    Ok(dict)
}

/// The one thing whose attributes `set` can change.
pub struct Namespace {
    pub attributes: Dict,
}

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "namespace"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        self.attributes.get(name)
    }

    fn repr(&self) -> String {
        format!("<Namespace {:?}>", self.attributes)
    }
}

struct Cycler {
    items: List,
    turns: AtomicUsize,
}

fn cycler(_: &mut Interpreter, args: Args) -> Result<Value> {
    let items = List::new(args.unnamed("cycler")?);
    if items.is_empty() {
        bail!("`cycler` needs values to cycle through");
    }
    Ok(Value::object(Cycler { items, turns: AtomicUsize::new(0) }))
}

impl Object for Cycler {
    fn type_name(&self) -> &'static str {
        "cycler"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let position = self.turns.load(Relaxed) % self.items.len();
        match name {
            "current" => self.items.get(position),
            "items" => Some(Value::tuple(self.items.to_vec())),
            "pos" => Some(position.into()),
            _ => None,
        }
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "next" | "reset")
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        if name == "reset" {
            self.turns.store(0, Relaxed);
            return no_arguments(name, args, ());
        }
        no_arguments(
            name,
            args,
            self.items.get(self.turns.fetch_add(1, Relaxed) % self.items.len()),
        )
    }
}

struct Joiner {
    separator: Value,
    used: AtomicBool,
}

impl Object for Joiner {
    fn type_name(&self) -> &'static str {
        "joiner"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        match name {
            "sep" => Some(self.separator.clone()),
            "used" => Some(self.used.load(Relaxed).into()),
            _ => None,
        }
    }

    fn call(&self, _: &mut Interpreter, args: Args) -> Result<Value> {
        no_arguments(
            "joiner",
            args,
            if self.used.swap(true, Relaxed) { self.separator.clone() } else { "".into() },
        )
    }

    fn is_callable(&self) -> bool {
        true
    }
}
