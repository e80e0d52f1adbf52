//! The filters that give a generator. Each reads its subject no sooner than Jinja2's does.

use super::sequences::Part;
use super::{FILTERS, Filter, TESTS};
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::iter::{Generator, Iter};
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::view::{self, View};
use crate::jinja::python::{markup, set};
use crate::jinja::{Args, Dict, Interpreter, Value, limits};

/// `map` and `select` take anything false, even `None`, as an empty list, and then ignore their arguments.
fn unless_false<S>(
    value: Value,
    start: impl FnOnce(&mut Interpreter, Iter) -> Result<S> + Send + Sync + 'static,
) -> Value
where
    S: FnMut(&mut Interpreter) -> Result<Option<Value>> + Send + Sync + 'static,
{
    Generator::deferred(move |vm| {
        let mut step = if value.is_true() { Some(start(vm, Iter::over(&value)?)?) } else { None };
        Ok(move |vm: &mut Interpreter| step.as_mut().map_or(Ok(None), |step| step(vm)))
    })
}

fn take_first(args: &mut Args) -> Option<Value> {
    (!args.positional.is_empty()).then(|| args.positional.remove(0))
}

enum Mapping {
    Attribute(Part),
    Filter(Result<Filter>, Args),
}

pub fn map(_: &mut Interpreter, value: Value, mut args: Args) -> Result<Value> {
    Ok(unless_false(value, move |vm, mut items| {
        let mapping = match take_first(&mut args) {
            Some(name) => {
                Mapping::Filter(FILTERS.find(name.need_str()?).map(|(_, filter)| filter), args)
            }
            None => {
                let [attribute, default] = args.or_none("map", 1, ["attribute", "default"])?;
                Mapping::Attribute(Part::new(vm, &attribute).or(default))
            }
        };
        Ok(move |vm: &mut Interpreter| {
            let Some(item) = items.next(vm)? else { return Ok(None) };
            Ok(Some(match &mapping {
                Mapping::Attribute(part) => part.of(&item)?,
                Mapping::Filter(filter, args) => {
                    vm.apply_filter(filter.clone()?, item, args.clone())?
                }
            }))
        })
    }))
}

/// `select`, `reject`, `selectattr` or `rejectattr`.
pub fn select(value: Value, mut args: Args, name: &'static str) -> Result<Value> {
    Ok(unless_false(value, move |vm, mut items| {
        let attribute =
            if name.ends_with("attr") { take_first(&mut args) } else { Some(Value::None) };
        let Some(attribute) = attribute else { bail!("`{name}` needs the name of an attribute") };
        let test = take_first(&mut args).map(|test| TESTS.find(test.need_str()?));
        let part = Part::new(vm, &attribute);
        let wanted = name.starts_with("select");
        Ok(move |vm: &mut Interpreter| {
            while let Some(item) = items.next(vm)? {
                let subject = part.of(&item)?;
                let passes = match test.clone().transpose()? {
                    Some((name, test)) => test.check(name, &subject, args.clone())?,
                    None => subject.is_true(),
                };
                if passes == wanted {
                    return Ok(Some(item));
                }
            }
            Ok(None)
        })
    }))
}

pub fn unique(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.or_none("unique", 0, ["case_sensitive", "attribute"])?;
    let part = Part::for_comparing(vm, &attribute, &case_sensitive);
    Ok(Generator::deferred(move |_| {
        let mut items = Iter::over(&value)?;
        let seen = Dict::default();
        Ok(move |vm: &mut Interpreter| {
            while let Some(item) = items.next(vm)? {
                let key = part.of(&item)?;
                if seen.lookup(&key).is_none() {
                    seen.try_insert(key, Value::None)?;
                    return Ok(Some(item));
                }
            }
            Ok(None)
        })
    }))
}

pub fn items(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let pairs = Generator::deferred(move |_| {
        if !value.is_mapping() && !value.is_undefined() {
            return Err(value.is_not("a dict"));
        }
        let mut pairs = Iter::over(&View::of(&value, view::Part::Items))?;
        Ok(move |vm: &mut Interpreter| pairs.next(vm))
    });
    no_arguments("items", args, pairs)
}

pub fn reverse(vm: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [] = args.exactly("reverse", [])?;
    if let Some(text) = value.as_str() {
        return Ok(markup::like(&value, text.chars().rev().collect::<String>().into()));
    }
    if let Value::List(list) = value {
        let mut positions = (0..list.len()).rev();
        return Ok(Generator::of(move |_| Ok(positions.next().and_then(|at| list.get(at)))));
    }
    if let Some(View { dict, part }) = value.downcast() {
        let dict = dict.clone();
        let part = *part;
        let mut keys = dict.keys();
        return Ok(Generator::of(move |_| {
            Ok(keys.pop().and_then(|key| Some(part.of(&key, &dict.lookup(&key)?))))
        }));
    }
    let mut items = vm.items_of(&value)?;
    items.reverse();
    // What Python cannot walk backwards, Jinja2 makes into a list.
    let becomes_a_list = value.is_generator() || set::is_set(&value);
    Ok(if becomes_a_list { items.into() } else { Generator::over(items) })
}

fn count_of(count: &Value, filter: &str) -> Result<usize> {
    match count.need_size()? {
        0 => bail!("`{filter}` needs a count of at least 1"),
        count => limits::check_items(count).map(|()| count),
    }
}

pub fn batch(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [size, filler] = args.or_none("batch", 1, ["linecount", "fill_with"])?;
    let size = count_of(&size, "batch")?;
    Ok(Generator::deferred(move |_| {
        let mut items = Iter::over(&value)?;
        let mut batch = Vec::new();
        Ok(move |vm: &mut Interpreter| {
            // A full batch is given only once the first item of the next has been read.
            while let Some(item) = items.next(vm)? {
                if batch.len() == size {
                    return Ok(Some(std::mem::replace(&mut batch, vec![item]).into()));
                }
                batch.push(item);
            }
            if batch.is_empty() {
                return Ok(None);
            }
            if !filler.is_none() {
                vm.spend(size)?;
                batch.resize(size, filler.clone());
            }
            Ok(Some(std::mem::take(&mut batch).into()))
        })
    }))
}

pub fn slice(_: &mut Interpreter, value: Value, args: Args) -> Result<Value> {
    let [count, filler] = args.or_none("slice", 1, ["slices", "fill_with"])?;
    let count = count_of(&count, "slice")?;
    Ok(Generator::deferred(move |vm| {
        let mut items = vm.items_of(&value)?.into_iter();
        let least = items.len() / count;
        let longer = items.len() % count;
        let mut indices = 0..count;
        Ok(move |_: &mut Interpreter| {
            Ok(indices.next().map(|index| {
                let padding = (index >= longer && !filler.is_none()).then(|| filler.clone());
                items.by_ref().take(least + usize::from(index < longer)).chain(padding).collect()
            }))
        })
    }))
}
