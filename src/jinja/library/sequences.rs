//! Filters for lists and whatever else can be looped over.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::access::item_or_undefined;
use crate::jinja::python::dicts::pair;
use crate::jinja::python::iter::Iter;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::operators::{Operator, operate};
use crate::jinja::python::strings;
use crate::jinja::value::{NamedTuple, sort_by_key};
use crate::jinja::{Args, Interpreter, Order, Value, check_memory};

/// The part of each item that a filter's `attribute` names, such as `config.tags.0`.
pub struct Part {
    path: Vec<Value>,
    default: Value,
    folds_case: bool,
    lenient: bool,
}

impl Part {
    pub fn new(vm: &Interpreter, attribute: &Value) -> Part {
        let step = |name: &str| name.parse::<u64>().map_or_else(|_| name.into(), Value::from);
        let path = match attribute {
            Value::None => Vec::new(),
            Value::Str(path) => path.split('.').map(step).collect(),
            other => vec![other.clone()],
        };
        Part { path, default: Value::None, folds_case: false, lenient: vm.is_lenient() }
    }

    pub fn for_comparing(vm: &Interpreter, attribute: &Value, case_sensitive: &Value) -> Part {
        Part { folds_case: !case_sensitive.is_true(), ..Part::new(vm, attribute) }
    }

    /// With what stands in for a part that is missing.
    pub fn or(self, default: Value) -> Part {
        Part { default, ..self }
    }

    pub fn of(&self, item: &Value) -> Result<Value> {
        let mut part = item.clone();
        for step in &self.path {
            if part.is_undefined() && !self.lenient {
                return Err(part.is_not("defined"));
            }
            part = item_or_undefined(&part, step);
            if part.is_undefined() && !self.default.is_none() {
                part = self.default.clone();
            }
        }
        Ok(match part {
            Value::Str(text) | Value::Markup(text) if self.folds_case => {
                check_memory()?;
                text.to_lowercase().into()
            }
            other => other,
        })
    }

    fn of_each(&self, items: &[Value]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.of(item)).collect()
    }
}

pub fn length(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments(
        "length",
        args,
        value.length().ok_or_else(|| value.is_not("something with a length"))?,
    )
}

fn or_missing(item: Option<Value>, filter: &str) -> Value {
    item.unwrap_or_else(|| Value::undefined(&format!("[] | {filter}")))
}

pub fn first(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments("first", args, or_missing(Iter::over(&value)?.next(vm)?, "first"))
}

pub fn last(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let item = match &value {
        Value::List(list) => list.get(list.len().saturating_sub(1)),
        other => vm.items_of(other)?.pop(),
    };
    no_arguments("last", args, or_missing(item, "last"))
}

pub fn random(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let items = vm.items_of(&value)?;
    vm.note_chance();
    let index = (RandomState::new().hash_one(()) as usize).checked_rem(items.len());
    no_arguments("random", args, or_missing(index.map(|index| items[index].clone()), "random"))
}

fn pairs(vm: &mut Interpreter, mapping: &Value) -> Result<Vec<Value>> {
    vm.spend_on(mapping)?;
    Ok(mapping.entries().ok_or_else(|| mapping.is_not("a dict"))?.into_iter().map(pair).collect())
}

pub fn join(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [separator, attribute] = args.bind("join", 0, ["d", "attribute"])?;
    let mut items = vm.items_of(&value)?;
    if let Some(attribute) = attribute {
        items = Part::new(vm, &attribute).of_each(&items)?;
    }
    strings::join(&items, &separator.as_ref().map(Value::to_text).unwrap_or_default())
}

pub fn sum(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [attribute, start] = args.or_none("sum", 0, ["attribute", "start"])?;
    let mut total = if start.is_none() { Value::Int(0) } else { start };
    for item in Part::new(vm, &attribute).of_each(&vm.items_of(&value)?)? {
        total = operate(&total, Operator::Add, &item)?;
        vm.spend_on(&total)?;
    }
    Ok(total)
}

/// `min` or `max`.
pub fn extreme(vm: &mut Interpreter, value: Value, args: Args, name: &str) -> Result<Value> {
    let [case_sensitive, attribute] = args.or_none(name, 0, ["case_sensitive", "attribute"])?;
    let part = Part::for_comparing(vm, &attribute, &case_sensitive);
    let better = if name == "min" { Ordering::Less } else { Ordering::Greater };
    let mut best: Option<(Value, Value)> = None;
    for item in vm.items_of(&value)? {
        let key = part.of(&item)?;
        if best.as_ref().map_or(Ok(Some(better)), |(best, _)| key.compare(best))? == Some(better) {
            best = Some((key, item));
        }
    }
    Ok(or_missing(best.map(|(_, item)| item), name))
}

pub fn sort(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] =
        args.or_none("sort", 0, ["reverse", "case_sensitive", "attribute"])?;
    let attributes = attribute.as_str().map_or_else(
        || vec![attribute.clone()],
        |names| names.split(',').map(Value::from).collect(),
    );
    let parts: Vec<_> = attributes
        .iter()
        .map(|attribute| Part::for_comparing(vm, attribute, &case_sensitive))
        .collect();
    // A key is always a sequence, so that parts which are equal need no order, as two `None`s have none.
    let key = |item: &Value| {
        Ok(Value::tuple(parts.iter().map(|part| part.of(item)).collect::<Result<Vec<_>>>()?))
    };
    sort_by_key(vm.items_of(&value)?, Order::descending_if(reverse.is_true()), key).map(Value::from)
}

pub fn dictsort(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, by, reverse] =
        args.or_none("dictsort", 0, ["case_sensitive", "by", "reverse"])?;
    let Some(side) =
        ["key", "value"].iter().position(|side| by.str_or("key").is_ok_and(|by| by == *side))
    else {
        bail!("`dictsort` sorts by `key` or by `value`");
    };
    let part = Part::for_comparing(vm, &side.into(), &case_sensitive);
    sort_by_key(pairs(vm, &value)?, Order::descending_if(reverse.is_true()), |entry| part.of(entry))
        .map(Value::from)
}

pub fn groupby(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [attribute, default, case_sensitive] =
        args.or_none("groupby", 1, ["attribute", "default", "case_sensitive"])?;
    let key = Part::for_comparing(vm, &attribute, &case_sensitive).or(default.clone());
    let label = Part::new(vm, &attribute).or(default);
    let sorted = sort_by_key(vm.items_of(&value)?, Order::Ascending, |item| key.of(item))?;
    let group = |members: &[Value]| {
        let halves = [label.of(&members[0])?, members.to_vec().into()];
        Ok(NamedTuple::of(None, &["grouper", "list"], halves))
    };
    sorted.chunk_by(|a, b| key.of(a).ok() == key.of(b).ok()).map(group).collect()
}
