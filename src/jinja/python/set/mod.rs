//! Python's set. Numbers come out in Python's order. For other members Python has no order that
//! lasts from run to run, and they come out as they went in.

mod layout;

use std::cmp::Ordering;

use self::layout::{Layout, stable_hash};
use super::methods::{MethodOf, no_arguments};
use super::operators::Operator;
use super::view::View;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::value::Shared;
use crate::jinja::{Args, Dict, Interpreter, Object, Value, limits};

struct Set {
    /// The members are the keys.
    members: Dict,
    /// `None` from the first member that has no stable hash.
    layout: Shared<Option<Layout>>,
}

/// Python's `set(items)`.
pub fn set_of(items: &Value) -> Result<Value> {
    Set::of(items).map(Value::object)
}

pub fn is_set(value: &Value) -> bool {
    value.downcast::<Set>().is_some()
}

pub fn is_set_like(value: &Value) -> bool {
    is_set(value) || value.downcast::<View>().is_some_and(View::is_set_like)
}

/// `left - right`, where one is a dict's view.
pub fn difference(left: &Value, right: &Value) -> Result<Value> {
    let keys = left.downcast::<View>().filter(|view| view.part == super::view::Part::Keys);
    let set = Set::of(&keys.map_or_else(|| left.clone(), |view| view.dict.clone().into()))?;
    set.remove_all(right)?;
    Ok(Value::object(set))
}

/// A subset comes before its superset, and of two sets neither need be within the other.
pub fn compare(ours: &dyn Object, other: &Value) -> Option<Ordering> {
    let Value::Object(theirs) = other else { return None };
    if !is_set_like(other) {
        return None;
    }
    let order = ours.len().cmp(&theirs.len());
    let (smaller, larger) = if order.is_le() { (ours, &**theirs) } else { (&**theirs, ours) };
    smaller.items()?.iter().all(|member| larger.contains(member) == Some(true)).then_some(order)
}

// Which operand is walked, and what is copied first, follow Python, since the order depends on it.
impl Set {
    fn empty() -> Set {
        Set { members: Dict::default(), layout: Shared::new(Some(Layout::default())) }
    }

    fn of(items: &Value) -> Result<Set> {
        let set = Set::empty();
        set.add_all(items)?;
        Ok(set)
    }

    fn of_each(items: impl IntoIterator<Item = Value>) -> Result<Set> {
        let set = Set::empty();
        items.into_iter().try_for_each(|item| set.add(item))?;
        Ok(set)
    }

    fn copy(&self) -> Result<Set> {
        let copy = Set::empty();
        copy.merge(self)?;
        Ok(copy)
    }

    fn in_order(&self) -> Vec<Value> {
        self.layout.read().as_ref().map_or_else(|| self.members.keys(), Layout::members)
    }

    fn has(&self, item: &Value) -> bool {
        self.members.lookup(item).is_some()
    }

    fn rearrange(&self, change: impl FnOnce(&mut Layout)) {
        if let Some(layout) = &mut *self.layout.write() {
            change(layout);
        }
    }

    fn add(&self, item: Value) -> Result<()> {
        if self.has(&item) {
            return Ok(());
        }
        limits::check_items(self.members.len() + 1)?;
        self.members.try_insert(item.clone(), Value::None)?;
        match stable_hash(&item) {
            Some(hash) => self.rearrange(|layout| layout.insert(hash, item)),
            None => *self.layout.write() = None,
        }
        Ok(())
    }

    fn merge(&self, other: &Set) -> Result<()> {
        if std::ptr::eq(self, other) || other.members.is_empty() {
            return Ok(());
        }
        self.rearrange(|layout| layout.reserve(other.members.len()));
        let theirs = other.layout.read().clone();
        let copied = theirs
            .filter(|theirs| self.layout.read().as_ref().is_some_and(|ours| ours.can_copy(theirs)));
        other.in_order().into_iter().try_for_each(|member| self.add(member))?;
        if let Some(theirs) = copied {
            self.rearrange(|layout| layout.copy_slots(&theirs));
        }
        Ok(())
    }

    fn add_all(&self, items: &Value) -> Result<()> {
        if let Some(other) = items.downcast::<Set>() {
            return self.merge(other);
        }
        if let Value::Dict(dict) = items {
            self.rearrange(|layout| layout.reserve(dict.len()));
        }
        items.items()?.into_iter().try_for_each(|item| self.add(item))
    }

    fn vacate(&self, item: &Value) {
        if let Some(hash) = stable_hash(item) {
            self.rearrange(|layout| layout.remove(hash, item));
        }
    }

    fn remove(&self, item: &Value) -> bool {
        self.vacate(item);
        self.members.remove(item).is_some()
    }

    /// Removing members one by one would shift the rest each time.
    fn forget(&self, unwanted: &Set) {
        let kept = self.members.entries().into_iter().filter(|(member, _)| !unwanted.has(member));
        let kept: Dict = kept.collect();
        std::mem::swap(&mut *self.members.write(), &mut *kept.write());
    }

    fn remove_all(&self, items: &Value) -> Result<()> {
        let unwanted = Set::of(items)?;
        unwanted.in_order().iter().for_each(|item| self.vacate(item));
        self.forget(&unwanted);
        self.rearrange(Layout::tidy);
        Ok(())
    }

    /// Adds those that are missing, and removes the others.
    fn toggle_all(&self, items: Vec<Value>) -> Result<()> {
        let shared = Set::empty();
        for item in items {
            if self.has(&item) {
                self.vacate(&item);
                shared.add(item)?;
            } else {
                self.add(item)?;
            }
        }
        self.forget(&shared);
        Ok(())
    }

    fn intersection(&self, items: &Value) -> Result<Set> {
        match items.downcast::<Set>() {
            Some(other) if std::ptr::eq(self, other) => self.copy(),
            Some(other) if other.members.len() > self.members.len() => {
                Set::of_each(self.in_order().into_iter().filter(|member| other.has(member)))
            }
            _ => Set::of_each(items.items()?.into_iter().filter(|item| self.has(item))),
        }
    }

    fn difference(&self, items: &Value) -> Result<Set> {
        let can_be_searched = is_set(items) || items.as_dict().is_some();
        if can_be_searched && Some(self.members.len() / 4) <= items.length() {
            let unwanted = Set::of(items)?;
            return Set::of_each(self.in_order().into_iter().filter(|kept| !unwanted.has(kept)));
        }
        let rest = self.copy()?;
        rest.remove_all(items)?;
        Ok(rest)
    }

    fn replace_with(&self, other: Set) {
        std::mem::swap(&mut *self.members.write(), &mut *other.members.write());
        *self.layout.write() = other.layout.write().take();
    }

    /// The arguments of a method that takes any number of collections, with the work accounted for.
    fn operands(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Vec<Value>> {
        let operands = args.unnamed(name)?;
        for operand in &operands {
            vm.spend(self.members.len() + operand.length().unwrap_or(0))?;
        }
        Ok(operands)
    }

    fn intersection_of_all(&self, operands: &[Value]) -> Result<Set> {
        let Some((first, others)) = operands.split_first() else { return self.copy() };
        others.iter().try_fold(self.intersection(first)?, |common, next| common.intersection(next))
    }
}

fn method(name: &str) -> Option<MethodOf<Set>> {
    Some(match name {
        "union" | "copy" => |vm, set, name, args| {
            vm.spend(set.members.len())?;
            let all = set.copy()?;
            set.operands(vm, name, args)?.iter().try_for_each(|items| all.add_all(items))?;
            Ok(Value::object(all))
        },
        "update" => |vm, set, name, args| {
            let operands = set.operands(vm, name, args)?;
            operands.iter().try_for_each(|items| set.add_all(items)).map(Value::from)
        },
        "intersection" => |vm, set, name, args| {
            set.intersection_of_all(&set.operands(vm, name, args)?).map(Value::object)
        },
        "intersection_update" => |vm, set, name, args| {
            set.replace_with(set.intersection_of_all(&set.operands(vm, name, args)?)?);
            Ok(Value::None)
        },
        "difference" => |vm, set, name, args| {
            let operands = set.operands(vm, name, args)?;
            let rest =
                operands.first().map_or_else(|| set.copy(), |first| set.difference(first))?;
            operands.iter().skip(1).try_for_each(|items| rest.remove_all(items))?;
            Ok(Value::object(rest))
        },
        "difference_update" => |vm, set, name, args| {
            let operands = set.operands(vm, name, args)?;
            operands.iter().try_for_each(|items| set.remove_all(items)).map(Value::from)
        },
        "symmetric_difference" => |vm, set, name, args| {
            let [other] = args.exactly(name, ["other"])?;
            let result = Set::of(&other)?;
            vm.spend(set.members.len() + result.members.len())?;
            result.toggle_all(set.in_order())?;
            Ok(Value::object(result))
        },
        "symmetric_difference_update" => |vm, set, name, args| {
            let [other] = args.exactly(name, ["other"])?;
            let is_distinct = is_set(&other) || other.as_dict().is_some();
            let distinct = if is_distinct { other } else { set_of(&other)? };
            vm.spend(set.members.len())?;
            set.toggle_all(vm.items_of(&distinct)?).map(Value::from)
        },
        "issubset" | "issuperset" | "isdisjoint" => |vm, set, name, args| {
            let [other] = args.exactly(name, ["other"])?;
            let other = Set::of_each(vm.items_of(&other)?)?;
            let shared = other.members.keys().iter().filter(|member| set.has(member)).count();
            Ok(Value::Bool(match name {
                "issubset" => shared == set.members.len(),
                "issuperset" => shared == other.members.len(),
                _ => shared == 0,
            }))
        },
        "add" => |_, set, name, args| {
            let [item] = args.exactly(name, ["item"])?;
            set.add(item).map(Value::from)
        },
        "remove" | "discard" => |vm, set, name, args| {
            let [item] = args.exactly(name, ["item"])?;
            vm.spend_on(&set.members.clone().into())?;
            if !set.remove(&item) && name == "remove" {
                bail!("{} is not in the set", item.repr());
            }
            Ok(Value::None)
        },
        "pop" => |vm, set, name, args| {
            vm.spend_on(&set.members.clone().into())?;
            let by_layout = set.layout.write().as_mut().and_then(Layout::next_to_pop);
            let latest = || set.members.read().last().map(|(member, _)| member.clone());
            let Some(member) = by_layout.or_else(latest) else {
                bail!("cannot take a member from an empty set")
            };
            set.remove(&member);
            no_arguments(name, args, member)
        },
        "clear" => |_, set, name, args| {
            set.replace_with(Set::empty());
            no_arguments(name, args, ())
        },
        _ => return None,
    })
}

impl Object for Set {
    fn type_name(&self) -> &'static str {
        "set"
    }

    fn has_method(&self, name: &str) -> bool {
        method(name).is_some()
    }

    fn call_method(&self, vm: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        method(name).map_or(Ok(Value::None), |method| method(vm, self, name, args))
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(self.in_order())
    }

    fn len(&self) -> Option<usize> {
        Some(self.members.len())
    }

    fn contains(&self, needle: &Value) -> Option<bool> {
        Some(self.has(needle))
    }

    fn is_sequence(&self) -> bool {
        false
    }

    fn is_hashable(&self) -> bool {
        false
    }

    fn repr(&self) -> String {
        let as_list = Value::from(self.in_order()).repr();
        if self.members.is_empty() {
            "set()".to_owned()
        } else {
            format!("{{{}}}", &as_list[1..as_list.len() - 1])
        }
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        compare(self, other)
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        let left = left.downcast::<Set>()?;
        (is_set(right) && operator == Operator::Subtract)
            .then(|| left.difference(right).map(Value::object))
    }

    fn to_json(&self) -> Option<serde_json::Value> {
        Some(Value::from(self.in_order()).to_json())
    }
}
