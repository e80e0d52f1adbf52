//! Filters for lists and whatever else can be looped over.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use super::{FILTERS, TESTS};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::access::{item_or_undefined, position};
use crate::jinja::python::dicts::pair;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::operators::{Operator, operate};
use crate::jinja::python::strings;
use crate::jinja::python::view::View;
use crate::jinja::value::sort_by_key;
use crate::jinja::{Args, Dict, Interpreter, List, Object, Value, limits};

/// The part of each item that a filter's `attribute` names, such as `config.tags.0`.
struct Part {
    path: Vec<Value>,
    default: Value,
    folds_case: bool,
    lenient: bool,
}

impl Part {
    fn new(vm: &Interpreter, attribute: &Value) -> Part {
        let step = |name: &str| name.parse::<u64>().map_or_else(|_| name.into(), Value::from);
        let path = match attribute {
            Value::None => Vec::new(),
            Value::Str(path) => path.split('.').map(step).collect(),
            other => vec![other.clone()],
        };
        Part { path, default: Value::None, folds_case: false, lenient: vm.is_lenient() }
    }

    fn for_comparing(vm: &Interpreter, attribute: &Value, case_sensitive: &Value) -> Part {
        Part { folds_case: !case_sensitive.is_true(), ..Part::new(vm, attribute) }
    }

    fn of(&self, item: &Value) -> Result<Value> {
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
            Value::Str(text) if self.folds_case => text.to_lowercase().into(),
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

/// `first` or `last`.
pub fn end(vm: &mut Interpreter, value: Value, args: Args, name: &str) -> Result<Value> {
    let list = if let Value::List(list) = value { list } else { List::new(vm.items_of(&value)?) };
    no_arguments(
        name,
        args,
        or_missing(list.get(if name == "first" { 0 } else { list.len().saturating_sub(1) }), name),
    )
}

pub fn random(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let items = vm.items_of(&value)?;
    let index = (RandomState::new().hash_one(()) as usize).checked_rem(items.len());
    no_arguments("random", args, or_missing(index.map(|index| items[index].clone()), "random"))
}

pub fn reverse(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let reversed = match value.as_str() {
        Some(text) => text.chars().rev().collect::<String>().into(),
        None => View::generator(vm.items_of(&value)?.into_iter().rev()),
    };
    no_arguments("reverse", args, reversed)
}

fn pairs(vm: &mut Interpreter, mapping: &Value) -> Result<Vec<Value>> {
    vm.spend_on(mapping)?;
    Ok(mapping.entries().ok_or_else(|| mapping.is_not("a dict"))?.into_iter().map(pair).collect())
}

pub fn items(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    no_arguments(
        "items",
        args,
        View::generator(if value.is_undefined() { Vec::new() } else { pairs(vm, &value)? }),
    )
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
    sort_by_key(vm.items_of(&value)?, reverse.is_true(), key).map(Value::from)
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
    sort_by_key(pairs(vm, &value)?, reverse.is_true(), |entry| part.of(entry)).map(Value::from)
}

pub fn unique(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.or_none("unique", 0, ["case_sensitive", "attribute"])?;
    let part = Part::for_comparing(vm, &attribute, &case_sensitive);
    let firsts = Dict::default();
    for item in vm.items_of(&value)? {
        let key = part.of(&item)?;
        if firsts.lookup(&key).is_none() {
            firsts.try_insert(key, item)?;
        }
    }
    Ok(View::generator(firsts.entries().into_iter().map(|(_, item)| item)))
}

pub fn groupby(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [attribute, default, case_sensitive] =
        args.or_none("groupby", 1, ["attribute", "default", "case_sensitive"])?;
    let key =
        Part { default: default.clone(), ..Part::for_comparing(vm, &attribute, &case_sensitive) };
    let label = Part { default, ..Part::new(vm, &attribute) };
    let sorted = sort_by_key(vm.items_of(&value)?, false, |item| key.of(item))?;
    let groups = sorted.chunk_by(|a, b| key.of(a).ok() == key.of(b).ok());
    groups
        .map(|members| {
            Ok(Value::object(Group(List::new(vec![
                label.of(&members[0])?,
                members.to_vec().into(),
            ]))))
        })
        .collect()
}

/// A pair whose halves also have the names `grouper` and `list`.
struct Group(List);

impl Object for Group {
    fn type_name(&self) -> &'static str {
        "group"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        self.0.get(["grouper", "list"].iter().position(|half| *half == name)?)
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.0.get(position(key.as_i64()?, 2)?)
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.0.to_vec())
    }

    fn repr(&self) -> String {
        Value::tuple(self.0.to_vec()).repr()
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::List(self.0.clone()).to_json())
    }
}

/// `map` and `select` take anything false, even `None`, as an empty list.
fn items_if_true(vm: &mut Interpreter, value: &Value) -> Result<Vec<Value>> {
    if value.is_true() { vm.items_of(value) } else { Ok(Vec::new()) }
}

fn take_first(args: &mut Args) -> Option<Value> {
    (!args.positional.is_empty()).then(|| args.positional.remove(0))
}

pub fn map(vm: &mut Interpreter, value: Value, mut args: Args) -> Result<Value> {
    let items = items_if_true(vm, &value)?;
    let mapped = match take_first(&mut args) {
        _ if items.is_empty() => items,
        None => {
            let [attribute, default] = args.or_none("map", 1, ["attribute", "default"])?;
            Part { default, ..Part::new(vm, &attribute) }.of_each(&items)?
        }
        Some(name) => {
            let (_, filter) = FILTERS.find(name.need_str()?)?;
            vm.nested("map", |vm| {
                items.into_iter().map(|item| vm.apply_filter(filter, item, args.clone())).collect()
            })?
        }
    };
    Ok(View::generator(mapped))
}

/// `select`, `reject`, `selectattr` or `rejectattr`.
pub fn select(vm: &mut Interpreter, value: Value, mut args: Args, name: &str) -> Result<Value> {
    let items = items_if_true(vm, &value)?;
    if items.is_empty() {
        return Ok(View::generator(items));
    }
    let attribute = if name.ends_with("attr") { take_first(&mut args) } else { Some(Value::None) };
    let Some(attribute) = attribute else { bail!("`{name}` needs the name of an attribute") };
    let test = take_first(&mut args).map(|test| TESTS.find(test.need_str()?)).transpose()?;
    let part = Part::new(vm, &attribute);
    let mut kept = Vec::new();
    for item in items {
        let subject = part.of(&item)?;
        let passes = test.map_or(Ok(subject.is_true()), |(name, test)| {
            test.check(name, &subject, args.clone())
        })?;
        if passes == name.starts_with("select") {
            kept.push(item);
        }
    }
    Ok(View::generator(kept))
}

fn count_of(count: &Value, filter: &str) -> Result<usize> {
    match count.need_size()? {
        0 => bail!("`{filter}` needs a count of at least 1"),
        count => limits::check_items(count).map(|()| count),
    }
}

pub fn batch(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [size, filler] = args.or_none("batch", 1, ["linecount", "fill_with"])?;
    let (size, mut items) = (count_of(&size, "batch")?, vm.items_of(&value)?);
    if !filler.is_none() {
        vm.spend(size)?;
        items.resize(items.len().next_multiple_of(size), filler);
    }
    Ok(View::generator(items.chunks(size).map(|chunk| chunk.to_vec().into())))
}

pub fn slice(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [count, filler] = args.or_none("slice", 1, ["slices", "fill_with"])?;
    let (count, items) = (count_of(&count, "slice")?, vm.items_of(&value)?);
    vm.spend(count)?;
    let (least, longer) = (items.len() / count, items.len() % count);
    let mut items = items.into_iter();
    Ok(View::generator((0..count).map(|index| {
        let padding = (index >= longer && !filler.is_none()).then(|| filler.clone());
        items.by_ref().take(least + usize::from(index < longer)).chain(padding).collect()
    })))
}
