//! The methods of lists and tuples.

use super::access::{clamped, position};
use super::iter::Iter;
use super::methods::{MethodOf, no_arguments};
use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::jinja::value::sort_by_key;
use crate::jinja::{Args, Interpreter, List, Order, Value, limits};

/// Shifting items along a list is far quicker than visiting them.
const ITEMS_SHIFTED_PER_STEP: usize = 64;

pub fn method(name: &str) -> Option<MethodOf<List>> {
    Some(match name {
        "append" => |_, list, name, args| {
            let [item] = args.exactly(name, ["object"])?;
            limits::check_items(list.len() + 1)?;
            list.push(item);
            Ok(Value::None)
        },
        "extend" => |vm, list, name, args| {
            let [more] = args.exactly(name, ["iterable"])?;
            if more.is_generator() {
                // It may read the list, and must see each item that has been added so far.
                let mut more = Iter::over(&more)?;
                while let Some(item) = more.next(vm)? {
                    limits::check_items(list.len() + 1)?;
                    list.push(item);
                }
                return Ok(Value::None);
            }
            let more = vm.items_of(&more)?;
            limits::check_items(list.len() + more.len())?;
            list.write().extend(more);
            Ok(Value::None)
        },
        "insert" => |vm, list, name, args| {
            let [index, item] = args.exactly(name, ["index", "object"])?;
            limits::check_items(list.len() + 1)?;
            vm.spend(list.len() / ITEMS_SHIFTED_PER_STEP)?;
            let mut items = list.write();
            let index = clamped(index.need_int()?, items.len());
            items.insert(index, item);
            Ok(Value::None)
        },
        "pop" => |vm, list, name, args| {
            let [index] = args.or_none(name, 0, ["index"])?;
            remove_at(vm, list, index.int_or(-1)?)
        },
        "remove" => |vm, list, name, args| {
            let [item] = args.exactly(name, ["value"])?;
            vm.spend_on(&list.clone().into())?;
            remove_at(vm, list, list.position(&item).ok_or_else(|| absent(&item))? as i64)
                .map(|_| Value::None)
        },
        "copy" => {
            |vm, list, name, args| no_arguments(name, args, vm.items_of(&list.clone().into())?)
        }
        "clear" => |_, list, name, args| {
            list.write().clear();
            no_arguments(name, args, ())
        },
        "reverse" => |vm, list, name, args| {
            vm.spend_on(&list.clone().into())?;
            list.write().reverse();
            no_arguments(name, args, ())
        },
        "sort" => sort,
        _ => return None,
    })
}

/// Those that tuples have too.
pub fn search_method(name: &str) -> Option<MethodOf<Value>> {
    Some(match name {
        "count" => |vm, sequence, name, args| {
            let [wanted] = args.exactly(name, ["value"])?;
            Ok(vm.items_of(sequence)?.iter().filter(|item| **item == wanted).count().into())
        },
        "index" => |vm, sequence, name, args| {
            let [wanted, start, stop] = args.or_none(name, 1, ["value", "start", "stop"])?;
            let items = vm.items_of(sequence)?;
            let mut range = clamped(start.int_or(0)?, items.len())
                ..clamped(stop.int_or(i64::MAX)?, items.len());
            range
                .find(|index| items[*index] == wanted)
                .map(Value::from)
                .ok_or_else(|| absent(&wanted))
        },
        _ => return None,
    })
}

fn absent(item: &Value) -> Diagnostic {
    Diagnostic::error(format!("{} is not in the list", item.repr()))
}

fn remove_at(vm: &mut Interpreter, list: &List, index: i64) -> Result<Value> {
    let mut items = list.write();
    let Some(found) = position(index, items.len()) else {
        bail!("cannot take item {index} from a list of {}", items.len());
    };
    vm.spend((items.len() - found) / ITEMS_SHIFTED_PER_STEP)?;
    Ok(items.remove(found))
}

fn sort(vm: &mut Interpreter, list: &List, name: &str, args: Args) -> Result<Value> {
    let [key, reverse] = args.or_none(name, 0, ["key", "reverse"])?;
    let items = vm.items_of(&list.clone().into())?;
    let key_of = |item: &Value| {
        if key.is_none() { Ok(item.clone()) } else { vm.call(&key, Args::of([item.clone()])) }
    };
    let sorted = sort_by_key(items, Order::descending_if(reverse.is_true()), key_of)?;
    *list.write() = sorted;
    Ok(Value::None)
}
